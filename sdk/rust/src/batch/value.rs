use std::fmt;
use std::ops::Range;

use super::{Column, Date, Int256, Interval, Time, Timestamp, Timestamptz};
use crate::Type;

/// What is in a slot. Text, bytes and nested values are borrowed from the batch.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
#[allow(missing_docs)]
pub enum Value<'a> {
    Null,
    /// The source left it out, because the update did not touch it. Only a connector whose manifest has the
    /// feature `unchanged` gets this.
    Unchanged,
    Boolean(bool),
    Int16(i16),
    Int32(i32),
    Int64(i64),
    Float32(f32),
    Float64(f64),
    /// Text of any length that keeps its scale: `-1.50`, `NaN`, `Infinity`, `-Infinity`.
    Decimal(&'a str),
    Varchar(&'a str),
    Bytea(&'a [u8]),
    /// JSON text.
    Jsonb(&'a str),
    Date(Date),
    Time(Time),
    Timestamp(Timestamp),
    Timestamptz(Timestamptz),
    Interval(Interval),
    Serial(i64),
    Int256(Int256),
    List(Values<'a>),
    /// A value for each of [`Field::fields`](crate::Field::fields).
    Struct(Values<'a>),
    /// A `Struct` of key and value for each entry.
    Map(Values<'a>),
    /// A `Float32` for each dimension.
    Vector(Values<'a>),
    /// Opaque bytes.
    Variant(&'a [u8]),
}

impl Value<'_> {
    /// Its type, which `Null` and `Unchanged` lack.
    pub fn ty(&self) -> Option<Type> {
        macro_rules! types {
            ($($ty:ident)*) => {
                match self {
                    Self::Null | Self::Unchanged => None,
                    $(Self::$ty(_) => Some(Type::$ty),)*
                }
            };
        }
        types!(Boolean Int16 Int32 Int64 Float32 Float64 Decimal Varchar Bytea Jsonb Date Time Timestamp Timestamptz
            Interval Serial Int256 List Struct Map Vector Variant)
    }
}

/// The parts of a nested value. For a [`Builder`](super::Builder), make them from a slice or an array.
#[derive(Clone, Copy)]
pub struct Values<'a>(Parts<'a>);

#[derive(Clone, Copy)]
enum Parts<'a> {
    Slots { column: Column<'a>, start: usize, count: usize },
    Fields { column: Column<'a>, slot: usize },
    Given(&'a [Value<'a>]),
}

impl<'a> Values<'a> {
    pub(super) fn slots(column: Column<'a>, span: Range<usize>) -> Self {
        Self(Parts::Slots { column, start: span.start, count: span.len() })
    }

    pub(super) fn fields(column: Column<'a>, slot: usize) -> Self {
        Self(Parts::Fields { column, slot })
    }

    /// How many there are.
    pub fn len(self) -> usize {
        match self.0 {
            Parts::Slots { count, .. } => count,
            Parts::Fields { column, .. } => column.field().fields.len(),
            Parts::Given(values) => values.len(),
        }
    }

    /// Whether there are none.
    pub fn is_empty(self) -> bool {
        self.len() == 0
    }

    /// The one at a position.
    pub fn value(self, position: usize) -> Value<'a> {
        assert!(position < self.len(), "part {position} of a value of {}", self.len());
        match self.0 {
            Parts::Slots { column, start, .. } => column.value(start + position),
            Parts::Fields { column, slot } => column.child(position).value(slot),
            Parts::Given(values) => values[position],
        }
    }

    /// All of them, in order.
    pub fn iter(self) -> impl ExactSizeIterator<Item = Value<'a>> {
        (0..self.len()).map(move |position| self.value(position))
    }
}

impl<'a> From<&'a [Value<'a>]> for Values<'a> {
    fn from(values: &'a [Value<'a>]) -> Self {
        Self(Parts::Given(values))
    }
}

impl<'a, const N: usize> From<&'a [Value<'a>; N]> for Values<'a> {
    fn from(values: &'a [Value<'a>; N]) -> Self {
        Self(Parts::Given(values))
    }
}

impl PartialEq for Values<'_> {
    fn eq(&self, other: &Self) -> bool {
        self.iter().eq(other.iter())
    }
}

impl fmt::Debug for Values<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.iter()).finish()
    }
}
