use std::marker::PhantomData;

use super::layout::Node;
use super::{Date, Int256, Interval, Time, Timestamp, Timestamptz, Value, Values};
use crate::{Error, ErrorKind, Field, Result, Type};

/// A column of a batch, which has a slot for each row.
#[derive(Clone, Copy)]
pub struct Column<'a> {
    bytes: &'a [u8],
    field: &'a Field,
    node: &'a Node,
}

impl<'a> Column<'a> {
    pub(super) fn new(bytes: &'a [u8], field: &'a Field, node: &'a Node) -> Self {
        Self { bytes, field, node }
    }

    /// Its name and type.
    pub fn field(self) -> &'a Field {
        self.field
    }

    /// The number of slots.
    pub fn len(self) -> usize {
        self.node.slots
    }

    /// Whether it has no slots.
    pub fn is_empty(self) -> bool {
        self.len() == 0
    }

    /// The column as values of a Rust type. It fails with `TargetMismatch` unless that is a [`Scalar`] for it.
    pub fn typed<T: Scalar<'a>>(self) -> Result<Typed<'a, T>> {
        if !T::TYPES.contains(&self.field.ty) {
            let (Field { name, ty, .. }, wanted) = (self.field, T::TYPES[0]);
            return Err(Error::new(ErrorKind::TargetMismatch, format!("column {name:?} is {ty} and must be {wanted}")));
        }
        Ok(Typed { column: self, values: PhantomData })
    }

    /// The value in a slot.
    pub fn value(self, slot: usize) -> Value<'a> {
        assert!(slot < self.len(), "slot {slot} of a column of {}", self.len());
        if self.node.is_unchanged(self.bytes, slot) {
            return Value::Unchanged;
        } else if self.node.is_null(self.bytes, slot) {
            return Value::Null;
        }
        let int32 = |at| i32::from_le_bytes(self.fixed(at));
        let int64 = |at| i64::from_le_bytes(self.fixed(at));
        let bytes = || &self.bytes[self.node.data..][self.node.span(self.bytes, slot)];
        let text = || std::str::from_utf8(bytes()).expect("text is checked when a batch is loaded");
        let elements = || Values::slots(self.child(0), self.node.span(self.bytes, slot));
        match self.field.ty {
            Type::Boolean => Value::Boolean(self.fixed(slot) != [0]),
            Type::Int16 => Value::Int16(i16::from_le_bytes(self.fixed(slot))),
            Type::Int32 => Value::Int32(int32(slot)),
            Type::Int64 => Value::Int64(int64(slot)),
            Type::Float32 => Value::Float32(f32::from_le_bytes(self.fixed(slot))),
            Type::Float64 => Value::Float64(f64::from_le_bytes(self.fixed(slot))),
            Type::Decimal => Value::Decimal(text()),
            Type::Varchar => Value::Varchar(text()),
            Type::Bytea => Value::Bytea(bytes()),
            Type::Jsonb => Value::Jsonb(text()),
            Type::Date => Value::Date(Date { days: int32(slot) }),
            Type::Time => Value::Time(Time { nanos: int64(slot) }),
            Type::Timestamp => {
                Value::Timestamp(Timestamp { seconds: int64(2 * slot), nanos: int32(4 * slot + 2) as u32 })
            }
            Type::Timestamptz => Value::Timestamptz(Timestamptz { micros: int64(slot) }),
            Type::Interval => Value::Interval(Interval {
                months: int32(4 * slot),
                days: int32(4 * slot + 1),
                micros: int64(2 * slot + 1),
            }),
            Type::Serial => Value::Serial(int64(slot)),
            Type::Int256 => Value::Int256(Int256(self.fixed(slot))),
            Type::List => Value::List(elements()),
            Type::Struct => Value::Struct(Values::fields(self, slot)),
            Type::Map => Value::Map(elements()),
            Type::Vector => Value::Vector(elements()),
            Type::Variant => Value::Variant(bytes()),
        }
    }

    pub(super) fn child(self, position: usize) -> Self {
        Self::new(self.bytes, &self.field.fields[position], &self.node.children[position])
    }

    /// The data as an array of `N` bytes an element.
    fn fixed<const N: usize>(self, index: usize) -> [u8; N] {
        let mut value = [0; N];
        value.copy_from_slice(&self.bytes[self.node.data + index * N..][..N]);
        value
    }
}

/// A column whose type has been checked. NULL and unchanged values are `None`.
#[derive(Clone, Copy)]
pub struct Typed<'a, T> {
    column: Column<'a>,
    values: PhantomData<T>,
}

impl<'a, T: Scalar<'a>> Typed<'a, T> {
    /// The value in a slot.
    pub fn get(self, slot: usize) -> Option<T> {
        T::from_value(self.column.value(slot))
    }

    /// The values of all slots.
    pub fn iter(self) -> impl ExactSizeIterator<Item = Option<T>> + 'a {
        (0..self.column.len()).map(move |slot| self.get(slot))
    }
}

/// A Rust type that a column can be read as.
///
/// Numbers also take the narrower types, and `i64` a serial. `&str` takes varchar, decimal and jsonb, `&[u8]`
/// bytea and variant, and [`Values`] the nested types.
pub trait Scalar<'a>: Copy + sealed::Sealed + 'a {
    #[doc(hidden)]
    const TYPES: &'static [Type];
    #[doc(hidden)]
    fn from_value(value: Value<'a>) -> Option<Self>;
}

mod sealed {
    pub trait Sealed {}
}

macro_rules! scalars {
    ($($rust:ty: $($ty:ident)*;)*) => {$(
        #[allow(clippy::extra_unused_lifetimes)]
        impl<'a> sealed::Sealed for $rust {}

        impl<'a> Scalar<'a> for $rust {
            const TYPES: &'static [Type] = &[$(Type::$ty),*];

            fn from_value(value: Value<'a>) -> Option<Self> {
                match value {
                    $(Value::$ty(value) => Some(value.into()),)*
                    _ => None,
                }
            }
        }
    )*};
}

scalars! {
    bool: Boolean;
    i16: Int16;
    i32: Int32 Int16;
    i64: Int64 Int32 Int16 Serial;
    f32: Float32;
    f64: Float64 Float32;
    &'a str: Varchar Decimal Jsonb;
    &'a [u8]: Bytea Variant;
    Date: Date;
    Time: Time;
    Timestamp: Timestamp;
    Timestamptz: Timestamptz;
    Interval: Interval;
    Int256: Int256;
    Values<'a>: List Struct Map Vector;
}
