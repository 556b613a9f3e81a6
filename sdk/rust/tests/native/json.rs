use sinkhost::json::Json;

use crate::Random;

#[test]
fn valid_texts() {
    for (text, canonical) in [
        (" [ 1 , -0.5e+10,18446744073709551615 ,true,null, {} ]\r\n", "[1,-0.5e+10,18446744073709551615,true,null,{}]"),
        (r#"{"a": {"": []}, "a": false}"#, r#"{"a":{"":[]},"a":false}"#),
        (r#""\u0026\/\b\f\n\r\t\"\\\u0000é""#, r#""&/\b\f\n\r\t\"\\\u0000é""#),
        (r#""\ud83c\uDF0A \ud83c \udf0a\u0041""#, "\"🌊 \u{fffd} \u{fffd}A\""),
    ] {
        assert_eq!(Json::parse(text.as_bytes()).unwrap().to_string(), canonical);
    }
}

#[test]
fn invalid_texts() {
    let words =
        r#"[ [1,] [,1] [1 {"a"} {"a":} {"a":1,} {1:1} 01 - 1. .5 1e +1 nul truex " "\ "\x" "\u12" "\u+123" "\é" é []]"#;
    let deep = "[".repeat(257) + &"]".repeat(257);
    for text in words.split(' ').chain(["", "1 2", "[1 2]", "\"\n\"", &deep, &"[".repeat(1 << 20)]) {
        assert!(Json::parse(text.as_bytes()).is_err(), "{text}");
    }
    assert!(Json::parse(b"\"\xff\"").is_err());
    assert!(Json::parse(&deep.as_bytes()[1..deep.len() - 1]).is_ok());
}

#[test]
fn base64() {
    for (text, bytes) in [("", &b""[..]), ("AA==", b"\0"), ("AP8=", b"\0\xff"), ("+/+/Zm9v", b"\xfb\xff\xbffoo")] {
        assert_eq!(Json::from(text).base64().unwrap(), bytes);
    }
    for text in ["A", "AP8", "A===", "====", "A=A=", "AA-_"] {
        assert!(Json::from(text).base64().is_err(), "{text}");
    }
}

fn text(random: &mut Random) -> String {
    let limit = [0x20, 0x80, 0x11_0000][random.below(3)];
    (0..random.below(6)).filter_map(|_| char::from_u32(random.below(limit) as u32)).collect()
}

fn value(random: &mut Random, depth: usize) -> Json {
    match random.below(if depth < 4 { 7 } else { 5 }) {
        0 => Json::Null,
        1 => (random.below(2) == 0).into(),
        2 => (random.0 as i64).into(),
        3 => Json::Number(format!("{}.{}e-{}", random.below(20), random.below(20), random.below(20))),
        4 => text(random).into(),
        5 => (0..random.below(4)).map(|_| value(random, depth + 1)).collect(),
        _ => Json::Object((0..random.below(4)).map(|_| (text(random), value(random, depth + 1))).collect()),
    }
}

#[test]
fn fuzz() {
    const BYTES: &[u8] = b"\"\\{}[],:u0d8eE.-+ \n\0\xc3\xa9\xff";
    let mut random = Random(1);
    let mut accepted = 0;
    for _ in 0..20_000 {
        let original = value(&mut random, 0);
        let mut bytes = original.to_string().into_bytes();
        assert_eq!(Json::parse(&bytes), Ok(original));
        for _ in 0..3 {
            let at = random.below(bytes.len() + 1);
            let end = bytes.len().min(at + random.below(3));
            bytes.splice(at..end, (0..random.below(3)).map(|_| BYTES[random.below(BYTES.len())]));
            if let Ok(mutant) = Json::parse(&bytes) {
                assert_eq!(Json::parse(mutant.to_string().as_bytes()), Ok(mutant));
                accepted += 1;
            }
        }
    }
    assert!((2_000..40_000).contains(&accepted), "{accepted} of the mutants are valid");
}
