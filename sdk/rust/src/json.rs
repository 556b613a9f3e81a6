//! The JSON that the ABI's messages need, which also serves for a stage's metadata and a server's answers.
//!
//! ```
//! use sinkhost::json::Json;
//!
//! let text = Json::object().with("rows", 3).with("file", "a.json").to_string();
//! let json = Json::parse(text.as_bytes())?;
//! assert_eq!(json["rows"].number::<u64>(), Some(3));
//! assert!(json["absent"][0].is_null());
//! # Ok::<(), sinkhost::Error>(())
//! ```

use std::fmt::{self, Write};
use std::ops::Index;
use std::str::FromStr;

use crate::{base64, Error, Result};

/// Enough for a schema of 64 levels, and little enough for the stack.
const MAX_DEPTH: usize = 256;

/// A JSON value. Indexing gives `Null` for what is absent, and `Display` gives one line of JSON.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum Json {
    #[default]
    Null,
    Bool(bool),
    /// The number as it was written, so that no digit is lost.
    Number(String),
    String(String),
    Array(Vec<Json>),
    /// The members in order. Of two with one name, indexing finds the last.
    Object(Vec<(String, Json)>),
}

impl Json {
    /// Reads one value, of up to 256 levels. Half a surrogate pair becomes U+FFFD.
    pub fn parse(text: &[u8]) -> Result<Self> {
        let text = std::str::from_utf8(text).map_err(|error| Error::fatal(error).context("invalid JSON"))?;
        let mut parser = Parser { text, at: 0 };
        match parser.value(0) {
            Some(value) if parser.peek().is_none() => Ok(value),
            _ => Err(Error::fatal(format_args!("invalid JSON at byte {}", parser.at))),
        }
    }

    /// An object without members.
    pub fn object() -> Self {
        Self::Object(Vec::new())
    }

    /// Sets an object's member. `Null`, and so `None`, leaves it out.
    ///
    /// # Panics
    /// If this is no object.
    #[must_use]
    pub fn with(mut self, name: &str, value: impl Into<Self>) -> Self {
        let members = match &mut self {
            Self::Object(members) => members,
            _ => panic!("only a JSON object has members"),
        };
        members.retain(|member| member.0 != name);
        members.extend(Some((name.to_owned(), value.into())).filter(|member| !member.1.is_null()));
        self
    }

    /// Whether this is `Null`, or was absent.
    pub fn is_null(&self) -> bool {
        *self == Self::Null
    }

    /// Whether this is `true`.
    pub fn is_true(&self) -> bool {
        *self == Self::Bool(true)
    }

    /// A string's text, and nothing for any other value.
    pub fn text(&self) -> &str {
        match self {
            Self::String(text) => text,
            _ => "",
        }
    }

    /// A number, if the type can hold it.
    pub fn number<T: FromStr>(&self) -> Option<T> {
        match self {
            Self::Number(text) => text.parse().ok(),
            _ => None,
        }
    }

    /// The bytes that a string holds as padded base64, and none for any other value.
    pub fn base64(&self) -> Result<Vec<u8>> {
        base64::decode(self.text())
    }

    /// An array's elements, and none for any other value.
    pub fn elements(&self) -> &[Self] {
        match self {
            Self::Array(elements) => elements,
            _ => &[],
        }
    }

    /// An object's members, and none for any other value.
    pub fn members(&self) -> &[(String, Self)] {
        match self {
            Self::Object(members) => members,
            _ => &[],
        }
    }
}

static NULL: Json = Json::Null;

impl Index<&str> for Json {
    type Output = Self;

    fn index(&self, name: &str) -> &Self {
        self.members().iter().rev().find(|member| member.0 == name).map_or(&NULL, |member| &member.1)
    }
}

impl Index<usize> for Json {
    type Output = Self;

    fn index(&self, position: usize) -> &Self {
        self.elements().get(position).unwrap_or(&NULL)
    }
}

macro_rules! convert {
    ($variant:ident, $how:path, $($from:ty),*) => {$(
        impl From<$from> for Json {
            fn from(value: $from) -> Self {
                Self::$variant($how(&value))
            }
        }
    )*};
}
convert!(Bool, Clone::clone, bool);
convert!(Number, ToString::to_string, i32, i64, u32, u64, usize);
convert!(String, ToString::to_string, &str, String);

impl<T: Into<Json>> From<Option<T>> for Json {
    fn from(value: Option<T>) -> Self {
        value.map_or(Self::Null, Into::into)
    }
}

/// Collects an array.
impl<T: Into<Json>> FromIterator<T> for Json {
    fn from_iter<I: IntoIterator<Item = T>>(elements: I) -> Self {
        Self::Array(elements.into_iter().map(Into::into).collect())
    }
}

impl fmt::Display for Json {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let comma = |i| if i == 0 { "" } else { "," };
        match self {
            Self::Null => f.write_str("null"),
            Self::Bool(value) => write!(f, "{value}"),
            Self::Number(text) => f.write_str(text),
            Self::String(text) => quote(f, text),
            Self::Array(elements) => {
                f.write_char('[')?;
                for (i, element) in elements.iter().enumerate() {
                    write!(f, "{}{element}", comma(i))?;
                }
                f.write_char(']')
            }
            Self::Object(members) => {
                f.write_char('{')?;
                for (i, (name, value)) in members.iter().enumerate() {
                    f.write_str(comma(i))?;
                    quote(f, name)?;
                    write!(f, ":{value}")?;
                }
                f.write_char('}')
            }
        }
    }
}

fn quote(f: &mut fmt::Formatter<'_>, mut text: &str) -> fmt::Result {
    f.write_char('"')?;
    while let Some(at) = text.bytes().position(needs_escape) {
        f.write_str(&text[..at])?;
        match text.as_bytes()[at] {
            b'\n' => f.write_str("\\n"),
            b'\r' => f.write_str("\\r"),
            b'\t' => f.write_str("\\t"),
            8 => f.write_str("\\b"),
            12 => f.write_str("\\f"),
            byte @ (b'"' | b'\\') => write!(f, "\\{}", char::from(byte)),
            byte => write!(f, "\\u{byte:04x}"),
        }?;
        text = &text[at + 1..];
    }
    write!(f, "{text}\"")
}

fn needs_escape(byte: u8) -> bool {
    byte < b' ' || byte == b'"' || byte == b'\\'
}

/// Its methods give `None` at the first byte that is wrong.
struct Parser<'a> {
    text: &'a str,
    at: usize,
}

impl Parser<'_> {
    fn rest(&self) -> &[u8] {
        &self.text.as_bytes()[self.at..]
    }

    fn skip(&mut self, wanted: impl Fn(u8) -> bool) -> usize {
        let count = self.rest().iter().take_while(|&&byte| wanted(byte)).count();
        self.at += count;
        count
    }

    fn take(&mut self, word: &str) -> bool {
        let found = self.rest().starts_with(word.as_bytes());
        self.at += if found { word.len() } else { 0 };
        found
    }

    fn peek(&mut self) -> Option<u8> {
        self.skip(|byte| b" \t\r\n".contains(&byte));
        self.rest().first().copied()
    }

    fn token(&mut self, word: &str) -> Option<()> {
        self.peek()?;
        self.take(word).then_some(())
    }

    fn value(&mut self, depth: usize) -> Option<Json> {
        match self.peek()? {
            b'n' => self.token("null").map(|()| Json::Null),
            b't' => self.token("true").map(|()| Json::Bool(true)),
            b'f' => self.token("false").map(|()| Json::Bool(false)),
            b'"' => self.string().map(Json::String),
            b'[' if depth < MAX_DEPTH => self.sequence("]", |parser| parser.value(depth + 1)).map(Json::Array),
            b'{' if depth < MAX_DEPTH => self.sequence("}", |parser| parser.member(depth + 1)).map(Json::Object),
            _ => self.number(),
        }
    }

    fn member(&mut self, depth: usize) -> Option<(String, Json)> {
        let name = self.string()?;
        self.token(":")?;
        Some((name, self.value(depth)?))
    }

    fn sequence<T>(&mut self, end: &str, item: impl Fn(&mut Self) -> Option<T>) -> Option<Vec<T>> {
        self.at += 1;
        let mut items = Vec::new();
        while self.token(end).is_none() {
            if !items.is_empty() {
                self.token(",")?;
            }
            items.push(item(self)?);
        }
        Some(items)
    }

    fn digits(&mut self) -> Option<()> {
        (self.skip(|byte| byte.is_ascii_digit()) > 0).then_some(())
    }

    fn number(&mut self) -> Option<Json> {
        let start = self.at;
        self.take("-");
        if !self.take("0") {
            self.digits()?;
        }
        if self.take(".") {
            self.digits()?;
        }
        if self.take("e") || self.take("E") {
            let _ = self.take("+") || self.take("-");
            self.digits()?;
        }
        Some(Json::Number(self.text[start..self.at].to_owned()))
    }

    fn string(&mut self) -> Option<String> {
        self.token("\"")?;
        let mut text = String::new();
        loop {
            let start = self.at;
            self.skip(|byte| !needs_escape(byte));
            text.push_str(&self.text[start..self.at]);
            if self.take("\"") {
                return Some(text);
            }
            let mut units = Vec::new();
            while self.take("\\u") {
                let digits = self.rest().get(..4)?;
                units.push(
                    digits.iter().try_fold(0, |n, &digit| Some(n << 4 | char::from(digit).to_digit(16)? as u16))?,
                );
                self.at += 4;
            }
            if units.is_empty() {
                self.take("\\").then_some(())?;
                let letter = *self.rest().first()?;
                text.push(b"\"\\/\x08\x0c\n\r\t"[b"\"\\/bfnrt".iter().position(|&known| known == letter)?].into());
                self.at += 1;
            }
            text.extend(char::decode_utf16(units).map(|c| c.unwrap_or(char::REPLACEMENT_CHARACTER)));
        }
    }
}
