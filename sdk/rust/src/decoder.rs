use std::io::{Read, Seek, SeekFrom};
use std::sync::Arc;

use crate::batch::Aligned;
use crate::json::Json;
use crate::{sys, Batch, Error, Result, Schema};

/// The most that is fetched at once, since the host takes the start of what it wants.
const PIECE: u64 = 4 << 20;

/// What the host's decoder has next.
#[cfg_attr(not(target_arch = "wasm32"), allow(dead_code))]
pub enum Next {
    Batch(Aligned, usize),
    Wanted { offset: u64, length: u64 },
    End,
}

/// Reads a Parquet file, as an iterator over batches of inserts that ends after an error. Without a host
/// it is `Unsupported`.
pub struct Decoder<R> {
    inner: Option<sys::Decoder>,
    schema: Arc<Schema>,
    source: R,
}

impl<R: Read + Seek> Decoder<R> {
    /// The source is a [`File`](crate::fs::File), a `Cursor`, or anything that fetches ranges. Columns and
    /// fields of structs are found by name, and one that the file lacks is NULL.
    pub fn parquet(schema: &Schema, mut source: R) -> Result<Self> {
        let request = Json::object().with("format", "parquet").with("size", source.seek(SeekFrom::End(0))?);
        let inner = sys::Decoder::open(&request.with("schema", schema.to_json()))?;
        Ok(Self { inner: Some(inner), schema: Arc::new(schema.clone()), source })
    }

    fn decode(&mut self, inner: &mut sys::Decoder) -> Result<Option<Batch>> {
        loop {
            match inner.next()? {
                Next::Batch(mut buffer, size) => return Batch::load(self.schema.clone(), &mut buffer, size).map(Some),
                Next::End => return Ok(None),
                Next::Wanted { offset, length } => {
                    let mut piece = vec![0; length.min(PIECE) as usize];
                    self.source.seek(SeekFrom::Start(offset))?;
                    self.source.read_exact(&mut piece).map_err(|e| Error::from(e).context("reading Parquet"))?;
                    inner.feed(&piece)?;
                }
            }
        }
    }
}

impl<R: Read + Seek> Iterator for Decoder<R> {
    type Item = Result<Batch>;

    fn next(&mut self) -> Option<Result<Batch>> {
        let mut inner = self.inner.take()?;
        let batch = self.decode(&mut inner).transpose()?;
        self.inner = batch.is_ok().then_some(inner);
        Some(batch)
    }
}
