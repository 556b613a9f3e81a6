use std::io::{self, Read};
use std::ops::Range;

use crate::fs::File;
use crate::json::Json;
use crate::{sys, Batch, Encoding, Result, Schema};

/// Turns rows into JSON, CSV, text or Parquet, in the host and at native speed. Dropping it discards unread
/// output. Without a host, only JSON with the default spellings is supported.
pub struct Encoder(sys::Encoder);

impl Encoder {
    /// An encoder whose output is fetched through [`Read`], which gives 0 bytes while there is none.
    pub fn new(schema: &Schema, encoding: &Encoding) -> Result<Self> {
        sys::Encoder::open(encoding.0.clone().with("schema", schema.to_json()), None).map(Self)
    }

    /// An encoder whose output is in the file when `write` returns, and never passes through the module.
    pub fn to_file(schema: &Schema, encoding: &Encoding, file: &File) -> Result<Self> {
        sys::Encoder::open(encoding.0.clone().with("schema", schema.to_json()), Some(file.clone())).map(Self)
    }

    /// Encodes a batch of the encoder's schema. It gives the number of rows taken, which is all of them
    /// unless [`max_bytes`](Encoding::max_bytes) is reached.
    pub fn write(&mut self, rows: &Batch) -> Result<usize> {
        self.write_range(rows, 0..rows.len())
    }

    /// As `write`, for some of the rows.
    pub fn write_range(&mut self, rows: &Batch, range: Range<usize>) -> Result<usize> {
        assert_within(rows, &range);
        self.0.write(rows, range)
    }

    /// Finds the first row that Parquet would refuse. Writing that one would spoil the file.
    pub fn check(&mut self, rows: &Batch, range: Range<usize>) -> Result<Option<Misfit>> {
        assert_within(rows, &range);
        Ok(self.0.check(rows, range)?.map(|(row, why)| {
            let column = Some(why["column"].text().to_owned()).filter(|name| !name.is_empty());
            Misfit { row, column, reason: why["reason"].text().to_owned() }
        }))
    }

    /// Ends the output, which only Parquet needs. The pairs go into its footer.
    pub fn finish(&mut self, metadata: &[(&str, &str)]) -> Result<Written> {
        let metadata = metadata.iter().fold(Json::object(), |all, &(key, value)| all.with(key, value));
        let written = self.0.finish(&Json::object().with("metadata", metadata))?;
        Ok(Written {
            size: count(&written["size"]),
            rows: count(&written["rows"]),
            row_groups: written["row_groups"].elements().iter().map(count).collect(),
            columns: written["columns"].elements().iter().map(Statistics::from_json).collect::<Result<_>>()?,
        })
    }

    /// The bytes of output so far, read or not, with an estimate of an open row group.
    pub fn size(&self) -> Result<u64> {
        self.0.size()
    }
}

impl Read for Encoder {
    fn read(&mut self, bytes: &mut [u8]) -> io::Result<usize> {
        Ok(self.0.read(bytes)?)
    }
}

fn assert_within(rows: &Batch, range: &Range<usize>) {
    assert!(range.start <= range.end && range.end <= rows.len(), "rows {range:?} of a batch of {}", rows.len());
}

fn count(json: &Json) -> u64 {
    json.number().unwrap_or(0)
}

/// A row that an encoder would refuse, in the terms of [`Row::reject`](crate::Row::reject).
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Misfit {
    /// Its place in the batch.
    pub row: usize,
    /// The column at fault, if one is.
    pub column: Option<String>,
    /// What is wrong.
    pub reason: String,
}

/// What an encoder has written.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Written {
    /// In bytes.
    pub size: u64,
    /// The number of rows.
    pub rows: u64,
    /// Where each row group starts.
    pub row_groups: Vec<u64>,
    /// The leaf columns, depth first.
    pub columns: Vec<Statistics>,
}

/// The values of one leaf column of a Parquet file.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Statistics {
    /// Its field id, or 0.
    pub id: u32,
    /// In bytes.
    pub size: u64,
    /// Includes NULLs and NaNs.
    pub values: u64,
    /// An empty list or map counts as one.
    pub nulls: u64,
    /// The number of NaNs.
    pub nans: u64,
    /// The least value other than NaN, in Parquet's plain encoding without a length. One of 1,024 bytes may
    /// be only the start of its value.
    pub lower: Option<Vec<u8>>,
    /// The greatest, likewise.
    pub upper: Option<Vec<u8>>,
}

impl Statistics {
    fn from_json(json: &Json) -> Result<Self> {
        let bound = |name: &str| (!json[name].is_null()).then(|| json[name].base64()).transpose();
        Ok(Self {
            id: json["id"].number().unwrap_or(0),
            size: count(&json["size"]),
            values: count(&json["values"]),
            nulls: count(&json["nulls"]),
            nans: count(&json["nans"]),
            lower: bound("lower")?,
            upper: bound("upper")?,
        })
    }
}
