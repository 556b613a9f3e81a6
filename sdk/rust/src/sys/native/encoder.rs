//! JSON as the host spells it by default.

use std::collections::VecDeque;
use std::fmt::{Display, LowerExp};
use std::io::{Read, Write};
use std::ops::Range;

use super::needs_host;
use crate::batch::Values;
use crate::fs::File;
use crate::json::Json;
use crate::{base64, Batch, Error, Field, Result, Row, Schema, Value};

pub struct Encoder {
    request: Json,
    schema: Schema,
    columns: Vec<usize>,
    file: Option<File>,
    unread: VecDeque<u8>,
    size: u64,
    rows: u64,
}

impl Encoder {
    pub fn open(request: Json, file: Option<File>) -> Result<Self> {
        for (name, value) in request.members() {
            match (name.as_str(), value.text()) {
                ("schema" | "columns" | "sized" | "op_field" | "max_bytes" | "delimiter" | "header", _) => {}
                ("format", "json") | (_, "string" | "utc_string") => {}
                _ => return needs_host(&format!("encoding with {name} {value}")),
            }
        }
        let schema = Schema::from_json(&request["schema"])?;
        let mut columns: Vec<usize> = request["columns"].elements().iter().filter_map(Json::number).collect();
        if columns.is_empty() {
            columns.extend(0..schema.columns.len());
        } else if columns.iter().any(|&position| position >= schema.columns.len()) {
            return Err(Error::fatal("the encoder's columns are not all in its schema"));
        }
        Ok(Self { request, schema, columns, file, unread: VecDeque::new(), size: 0, rows: 0 })
    }

    pub fn write(&mut self, rows: &Batch, range: Range<usize>) -> Result<usize> {
        // As for the host, the batch must have the schema's types, under any names.
        let rows = Batch::from_bytes(&self.schema, rows.as_bytes())?;
        let limit = self.request["max_bytes"].number().filter(|&limit| limit > 0).unwrap_or(u64::MAX);
        for index in range.clone() {
            if self.size >= limit {
                return Ok(index - range.start);
            }
            let record = self.record(rows.row(index));
            match &mut self.file {
                Some(file) => file.write_all(&record)?,
                None => self.unread.extend(&record),
            }
            self.size += record.len() as u64;
            self.rows += 1;
        }
        Ok(range.len())
    }

    fn record(&self, row: Row<'_>) -> Vec<u8> {
        let op_field = Some(self.request["op_field"].text()).filter(|name| !name.is_empty());
        let op = op_field.map(|name| (name.to_owned(), row.op().to_string().into()));
        let values = self.columns.iter().map(|&position| member(&self.schema.columns[position], row.value(position)));
        let text = Json::Object(op.into_iter().chain(values).collect()).to_string();
        if self.request["sized"].is_true() {
            [&(text.len() as u32).to_le_bytes(), text.as_bytes()].concat()
        } else {
            [text.as_bytes(), b"\n"].concat()
        }
    }

    pub fn check(&mut self, _: &Batch, _: Range<usize>) -> Result<Option<(usize, Json)>> {
        Ok(None)
    }

    pub fn finish(&mut self, _: &Json) -> Result<Json> {
        Ok(Json::object().with("size", self.size).with("rows", self.rows))
    }

    pub fn size(&self) -> Result<u64> {
        Ok(self.size)
    }

    pub fn read(&mut self, bytes: &mut [u8]) -> Result<usize> {
        Ok(self.unread.read(bytes)?)
    }
}

fn member(field: &Field, value: Value<'_>) -> (String, Json) {
    (field.name.clone(), spell(field, value))
}

fn spell(field: &Field, value: Value<'_>) -> Json {
    match value {
        Value::Null | Value::Unchanged => Json::Null,
        Value::Boolean(v) => v.into(),
        Value::Int16(v) => i32::from(v).into(),
        Value::Int32(v) => v.into(),
        Value::Int64(v) => v.into(),
        Value::Float32(v) => float(v),
        Value::Float64(v) => float(v),
        Value::Decimal(v) | Value::Varchar(v) | Value::Jsonb(v) => v.into(),
        Value::Bytea(v) | Value::Variant(v) => base64::encode(v).into(),
        Value::Date(v) => v.to_string().into(),
        Value::Time(v) => v.to_string().into(),
        Value::Timestamp(v) => v.to_string().into(),
        Value::Timestamptz(v) => v.to_string().into(),
        Value::Interval(v) => v.to_string().into(),
        Value::Serial(v) => format!("{v:#018x}").into(),
        Value::Int256(v) => v.to_string().into(),
        Value::List(parts) | Value::Vector(parts) => parts.iter().map(|part| spell(&field.fields[0], part)).collect(),
        Value::Struct(parts) => {
            Json::Object(field.fields.iter().zip(parts.iter()).map(|(f, v)| member(f, v)).collect())
        }
        Value::Map(entries) => Json::Object(entries.iter().filter_map(|e| entry(&field.fields[0].fields, e)).collect()),
    }
}

fn entry(fields: &[Field], entry: Value<'_>) -> Option<(String, Json)> {
    let pair = <Values<'_> as crate::batch::Scalar<'_>>::from_value(entry)?;
    let key = match spell(&fields[0], pair.value(0)) {
        Json::String(text) => text,
        other => other.to_string(),
    };
    Some((key, spell(&fields[1], pair.value(1))))
}

fn float<T: Copy + Display + LowerExp + Into<f64>>(value: T) -> Json {
    match value.into() {
        wide if wide.is_nan() => "NaN".into(),
        wide if wide.is_infinite() => if wide > 0.0 { "Infinity" } else { "-Infinity" }.into(),
        wide if wide != 0.0 && !(1e-5..1e16).contains(&wide.abs()) => Json::Number(format!("{value:e}")),
        wide if wide.fract() == 0.0 => Json::Number(format!("{value}.0")),
        _ => Json::Number(value.to_string()),
    }
}
