//! Rows, which lie in columns and are read in place. A position that is out of range panics, as in a slice.
//!
//! ```
//! use sinkhost::batch::Builder;
//! use sinkhost::{Field, Op, Schema, Type, Value};
//!
//! let schema = Schema::new(vec![Field::new("id", Type::Int64), Field::new("name", Type::Varchar)], &[0]);
//! let mut builder = Builder::new(&schema)?;
//! builder.push(Op::Insert, &[Value::Int64(7), Value::Varchar("hi")])?;
//! builder.push(Op::Delete, &[Value::Int64(8), Value::Null])?;
//! let rows = builder.finish()?;
//!
//! assert_eq!(rows.column(0).typed::<i64>()?.iter().flatten().sum::<i64>(), 15);
//! assert_eq!(rows.row(0).get::<&str>(1)?, Some("hi"));
//! assert_eq!(rows.row(1).value(1), Value::Null);
//! # Ok::<(), sinkhost::Error>(())
//! ```

mod aligned;
mod builder;
mod column;
mod layout;
mod scalar;
mod value;

use std::fmt;
use std::sync::Arc;

pub(crate) use aligned::Aligned;
pub use builder::Builder;
pub use column::{Column, Scalar, Typed};
pub use scalar::{Date, Int256, Interval, Time, Timestamp, Timestamptz};
pub use value::{Value, Values};

use crate::json::Json;
use crate::{sys, Result, Schema};

/// What a row does. Apply rows in order. `Display` spells it as an encoder's `op_field` does.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Op {
    /// Writes the row.
    Insert = 1,
    /// Removes the row's key.
    Delete,
    /// The new half of an update, which may come alone.
    UpdateInsert,
    /// The old half of an update.
    UpdateDelete,
}

impl Op {
    /// Whether the row's key is removed, and not written.
    pub fn removes(self) -> bool {
        matches!(self, Self::Delete | Self::UpdateDelete)
    }
}

impl fmt::Display for Op {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(self, f)
    }
}

/// Rows of one schema. Clone it to keep those of a `write` beyond the call.
pub struct Batch {
    schema: Arc<Schema>,
    buffer: Aligned,
    layout: layout::Layout,
}

impl Batch {
    /// Checks and copies what [`as_bytes`](Self::as_bytes) gave.
    pub fn from_bytes(schema: &Schema, bytes: &[u8]) -> Result<Self> {
        Self::load(Arc::new(schema.clone()), &mut Aligned::copy_of(bytes), bytes.len())
    }

    /// Takes the buffer, unless it fails.
    pub(crate) fn load(schema: Arc<Schema>, buffer: &mut Aligned, size: usize) -> Result<Self> {
        let layout = layout::parse(&schema, &buffer.bytes()[..size]).map_err(|error| error.context("invalid batch"))?;
        Ok(Self { schema, buffer: std::mem::take(buffer), layout })
    }

    pub(crate) fn into_buffer(self) -> Aligned {
        self.buffer
    }

    /// The batch as the ABI lays it out.
    pub fn as_bytes(&self) -> &[u8] {
        &self.buffer.bytes()[..self.layout.size]
    }

    /// Its columns.
    pub fn schema(&self) -> &Schema {
        &self.schema
    }

    /// The number of rows.
    pub fn len(&self) -> usize {
        self.layout.rows
    }

    /// Whether it has no rows.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The id of its [bucket](crate::Buckets), or 0. Within an epoch, equal ids mean the same bucket.
    pub fn bucket(&self) -> u32 {
        self.layout.bucket
    }

    /// The column at a position of the schema.
    pub fn column(&self, position: usize) -> Column<'_> {
        Column::new(self.buffer.bytes(), &self.schema.columns[position], &self.layout.columns[position])
    }

    /// A row, counted from 0.
    pub fn row(&self, index: usize) -> Row<'_> {
        assert!(index < self.len(), "row {index} of a batch of {}", self.len());
        Row { batch: self, index }
    }

    /// All rows, in order.
    pub fn rows(&self) -> impl ExactSizeIterator<Item = Row<'_>> {
        (0..self.len()).map(|index| Row { batch: self, index })
    }
}

impl Clone for Batch {
    fn clone(&self) -> Self {
        Self { schema: self.schema.clone(), buffer: Aligned::copy_of(self.as_bytes()), layout: self.layout.clone() }
    }
}

impl fmt::Debug for Batch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.rows()).finish()
    }
}

/// One row of a batch.
#[derive(Clone, Copy)]
pub struct Row<'a> {
    batch: &'a Batch,
    index: usize,
}

impl<'a> Row<'a> {
    /// Its place in the batch, from 0.
    pub fn index(self) -> usize {
        self.index
    }

    /// What it does.
    pub fn op(self) -> Op {
        let number = self.batch.buffer.bytes()[self.batch.layout.ops + self.index];
        [Op::Insert, Op::Delete, Op::UpdateInsert, Op::UpdateDelete][usize::from(number) - 1]
    }

    /// The value of the column at a position.
    pub fn value(self, position: usize) -> Value<'a> {
        self.batch.column(position).value(self.index)
    }

    /// All its values.
    pub fn values(self) -> impl ExactSizeIterator<Item = Value<'a>> {
        (0..self.batch.schema.columns.len()).map(move |position| self.value(position))
    }

    /// A value as a Rust type, or `None` for NULL. It fails as [`Column::typed`] does.
    pub fn get<T: Scalar<'a>>(self, position: usize) -> Result<Option<T>> {
        Ok(self.batch.column(position).typed()?.get(self.index))
    }

    /// Reports a row that the target cannot hold, from `write`, `barrier` or `commit`.
    ///
    /// On `Ok`, the host has set the row aside: go on without it. Otherwise return the error, which names
    /// the row, its key and the column.
    pub fn reject(self, column: Option<&str>, reason: impl fmt::Display) -> Result<()> {
        let rejection = Json::object().with("column", column).with("reason", reason.to_string());
        sys::reject(self.batch, self.index, &rejection.with("schema", self.batch.schema.to_json()))
    }
}

impl fmt::Debug for Row<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} ", self.op())?;
        f.debug_list().entries(self.values()).finish()
    }
}
