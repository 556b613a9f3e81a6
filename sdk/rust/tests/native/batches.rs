use std::io::Read;

use sinkhost::batch::{Builder, Date, Interval, Values};
use sinkhost::json::Json;
use sinkhost::{testing, Batch, Encoder, Encoding, ErrorKind, Field, Op, Result, Schema, Type, Value};

use crate::Random;

const FOLDER: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../abi/testdata");

struct Vector {
    json: Json,
    schema: Schema,
    bytes: Vec<u8>,
}

fn vector(name: &str) -> Vector {
    let json = Json::parse(&std::fs::read(format!("{FOLDER}/{name}")).unwrap()).unwrap();
    let hex = json["batch"].text();
    let bytes = (0..hex.len()).step_by(2).map(|at| u8::from_str_radix(&hex[at..at + 2], 16).unwrap()).collect();
    Vector { schema: Schema::from_json(&json["schema"]).unwrap(), bytes, json }
}

fn vectors() -> Vec<Vector> {
    let names = sinkhost::fs::list(FOLDER).unwrap();
    let all: Vec<_> = names.iter().filter(|name| name.starts_with("batch_")).map(|name| vector(name)).collect();
    assert!(all.len() >= 5);
    all
}

fn encode(rows: &Batch, encoding: &Encoding) -> Result<String> {
    let (mut encoder, mut text) = (Encoder::new(rows.schema(), encoding)?, String::new());
    encoder.write(rows)?;
    encoder.read_to_string(&mut text)?;
    Ok(text)
}

/// The native encoder reads each slot through `Row::value`.
fn assert_rows(rows: &Batch, vector: &Vector) -> Result<()> {
    let (text, wanted) = (encode(rows, &Encoding::json())?, vector.json["rows"].elements());
    assert_eq!((rows.len(), text.lines().count()), (wanted.len(), wanted.len()));
    for ((row, line), wanted) in rows.rows().zip(text.lines()).zip(wanted) {
        assert_eq!(row.op().to_string(), wanted["op"].text());
        assert_eq!(line, wanted["values"].to_string());
        let unchanged = row.values().zip(&vector.schema.columns).filter(|(value, _)| *value == Value::Unchanged);
        assert!(unchanged
            .map(|(_, field)| field.name.as_str())
            .eq(wanted["unchanged"].elements().iter().map(Json::text)));
    }
    Ok(())
}

#[test]
fn every_slot_of_every_vector() -> Result<()> {
    for vector in vectors() {
        let rows = Batch::from_bytes(&vector.schema, &vector.bytes)?;
        assert_eq!(Some(rows.bucket()), vector.json["bucket"].number());
        assert_eq!(Schema::from_json(&vector.schema.to_json())?, vector.schema);
        assert_rows(&rows, &vector)?;

        let mut builder = Builder::new(&vector.schema)?;
        for _ in 0..2 {
            rows.clone().rows().try_for_each(|row| builder.push_row(row))?;
            assert_rows(&builder.finish()?, &vector)?;
        }
    }
    Ok(())
}

#[test]
fn the_header_and_the_nodes_may_grow() -> Result<()> {
    for vector in vectors() {
        let word = |bytes: &[u8]| u32::from_le_bytes(bytes.try_into().unwrap());
        let records = 1 + word(&vector.bytes[24..28]) as usize;
        let shift = (16 + 8 * (records - 1)) as u32;
        let mut grown = Vec::new();
        for (i, record) in vector.bytes.chunks(32).take(records).enumerate() {
            let mut words: Vec<_> = record.chunks(4).map(word).collect();
            for &position in if i == 0 { &[2, 5][..] } else { &[2, 3, 4, 5] } {
                words[position] += if words[position] == 0 { 0 } else { shift };
            }
            if i == 0 {
                (words[0], words[7]) = (48, 40);
            }
            words.resize(if i == 0 { 12 } else { 10 }, u32::MAX);
            grown.extend(words.into_iter().flat_map(u32::to_le_bytes));
        }
        grown.extend(&vector.bytes[32 * records..]);
        assert_rows(&Batch::from_bytes(&vector.schema, &grown)?, &vector)?;
    }
    Ok(())
}

#[test]
fn a_damaged_batch_is_refused_or_can_be_read() {
    let mut random = Random(2);
    for Vector { schema, bytes, .. } in vectors() {
        assert!((0..bytes.len()).all(|end| Batch::from_bytes(&schema, &bytes[..end]).is_err()));
        for _ in 0..2000 {
            let mut damaged = bytes.clone();
            for _ in 0..=random.below(2) {
                damaged[random.below(bytes.len())] = [0, 1, 8, 255, random.0 as u8][random.below(5)];
            }
            if let Ok(rows) = Batch::from_bytes(&schema, &damaged) {
                assert_eq!(encode(&rows, &Encoding::json()).unwrap().lines().count(), rows.len());
            }
        }
    }
}

#[test]
fn typed_columns() -> Result<()> {
    let Vector { schema, bytes, .. } = vector("batch_scalars.json");
    let rows = Batch::from_bytes(&schema, &bytes)?;
    let at = |name| schema.position(name).unwrap();
    let wide: Vec<_> = rows.column(at("int16")).typed::<i64>()?.iter().collect();
    assert_eq!(wide, [Some(258), Some(-32768), None, Some(0)]);
    let row = rows.row(0);
    assert_eq!(row.get(at("decimal"))?, Some("-1.50"));
    assert_eq!(row.get(at("bytea"))?, Some(&[0, 255][..]));
    assert_eq!(row.get(at("interval"))?, Some(Interval { months: 14, days: 3, micros: 4_500_000 }));
    assert_eq!(row.get(at("date"))?.and_then(Date::civil), Some((2021, 4, 1)));
    assert_eq!(Date { days: i32::MIN }.civil(), None);

    let error = rows.row(2).get::<i32>(at("int64")).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::TargetMismatch);
    assert_eq!(error.to_string(), "column \"int64\" is int64 and must be int32");
    Ok(())
}

#[test]
fn a_row_that_does_not_fit_leaves_nothing() -> Result<()> {
    let map = Field::map("map", Field::new("", Type::Int32), Field::list("", Field::new("", Type::Varchar)));
    let mut builder = Builder::new(&Schema::new(vec![map, Field::vector("vector", 1)], &[]))?;
    let (list, one) = ([Value::Varchar("a"), Value::Null], [Value::Float32(1.0)]);
    let pair = [Value::Int32(5), Value::List((&list).into())];
    let entries = [Value::Struct((&pair).into())];
    let (map, vector) = (Value::Map((&entries).into()), Value::Vector((&one).into()));
    let wrong = [Value::Vector(Values::from(&[])), Value::Vector(Values::from(&[Value::Int32(1)])), Value::Int32(1)];
    assert!(wrong.into_iter().all(|value| builder.push(Op::Insert, &[map, value]).is_err()));
    assert!(builder.push(Op::Insert, &[map]).is_err() && builder.is_empty());

    builder.push(Op::Delete, &[map, vector])?;
    let rows = builder.finish()?;
    assert_eq!(rows.row(0).values().collect::<Vec<_>>(), [map, vector]);
    let encoding = Encoding::json().op_field("op").columns(&[0]);
    assert_eq!(encode(&rows, &encoding)?, "{\"op\":\"Delete\",\"map\":{\"5\":[\"a\",null]}}\n");
    assert!(Builder::new(&Schema::new(vec![Field::new("bare", Type::List)], &[])).is_err());
    Ok(())
}

#[test]
fn without_a_host() -> Result<()> {
    let Vector { schema, bytes, .. } = vector("batch_small.json");
    let rows = Batch::from_bytes(&schema, &bytes)?;
    assert_eq!(encode(&rows, &Encoding::json().columns(&[0]).sized(true).max_bytes(1))?, "\x08\0\0\0{\"id\":7}");
    for encoding in [Encoding::csv(), Encoding::json().time("milli")] {
        assert_eq!(encode(&rows, &encoding).unwrap_err().kind(), ErrorKind::Unsupported);
    }

    let reject = || rows.row(1).reject(Some("id"), "it is NULL");
    let (outcome, aside) = testing::setting_aside(reject);
    assert_eq!((outcome, aside.len(), aside[0].row, aside[0].column.as_deref()), (Ok(()), 1, 1, Some("id")));
    assert_eq!(reject().unwrap_err().kind(), ErrorKind::BadData);
    Ok(())
}

#[test]
fn an_unknown_type_is_refused() -> Result<()> {
    let json = Json::parse(br#"{"columns": [{"name": "a", "type": "list", "fields": [{"type": "uuid"}]}]}"#)?;
    assert!(Schema::from_json(&json).unwrap_err().to_string().contains("uuid"));
    Ok(())
}
