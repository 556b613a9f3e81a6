use std::sync::Arc;

use super::layout::{RECORD, VERSION};
use super::{Aligned, Batch, Op, Row, Value, Values};
use crate::schema::Shape;
use crate::{Error, ErrorKind, Field, Result, Schema, Type};

/// The most that the host takes.
const MAX_SIZE: usize = 256 << 20;

/// Makes batches: for an encoder, of some of a sink's rows or of other columns, and for tests.
pub struct Builder {
    schema: Arc<Schema>,
    ops: Vec<u8>,
    columns: Vec<Growing>,
}

impl Builder {
    /// It fails if a nested type lacks its fields.
    pub fn new(schema: &Schema) -> Result<Self> {
        check_fields(&schema.columns)?;
        Ok(Self { schema: Arc::new(schema.clone()), ops: Vec::new(), columns: Growing::all(&schema.columns) })
    }

    /// The number of rows so far.
    pub fn len(&self) -> usize {
        self.ops.len()
    }

    /// Whether there is no row so far.
    pub fn is_empty(&self) -> bool {
        self.ops.is_empty()
    }

    /// Adds a row with a value for each column, of exactly its type. A row that fails leaves nothing behind.
    pub fn push(&mut self, op: Op, values: &[Value<'_>]) -> Result<()> {
        check_all(&self.schema.columns, values.into())?;
        self.ops.push(op as u8);
        self.columns.iter_mut().zip(values).for_each(|(column, &value)| column.push(value));
        Ok(())
    }

    /// Adds a row of a batch with the same types.
    pub fn push_row(&mut self, row: Row<'_>) -> Result<()> {
        self.push(row.op(), &row.values().collect::<Vec<_>>())
    }

    /// Gives the rows so far, and starts anew. It fails beyond 256 MiB.
    pub fn finish(&mut self) -> Result<Batch> {
        let columns = std::mem::replace(&mut self.columns, Growing::all(&self.schema.columns));
        let ops = std::mem::take(&mut self.ops);
        let mut nodes = Vec::new();
        flatten(&columns, &mut nodes);

        let mut size = RECORD * (1 + nodes.len());
        let mut buffers = Vec::new();
        let mut place = |bytes| {
            let (at, length) = (size, <[u8]>::len(bytes));
            size += (length + 7) / 8 * 8;
            buffers.push((at, bytes));
            at * usize::from(length > 0)
        };
        let mut words = vec![RECORD, VERSION, 0, ops.len(), 0, place(&ops), nodes.len(), RECORD];
        for node in nodes {
            let present = if node.has_null { place(&node.present) } else { 0 };
            let unchanged = if node.has_unchanged { place(&node.unchanged) } else { 0 };
            words.extend([node.ty as usize, node.slots, present, unchanged]);
            words.extend([place(&node.offsets), place(&node.data), node.data.len(), 0]);
        }
        if size > MAX_SIZE {
            return Err(Error::new(ErrorKind::Exhausted, format!("a batch of {size} bytes is larger than 256 MiB")));
        }
        words[2] = size;

        let mut buffer = Aligned::zeroed(size);
        for (room, word) in buffer.bytes_mut().chunks_exact_mut(4).zip(words) {
            room.copy_from_slice(&(word as u32).to_le_bytes());
        }
        for (at, bytes) in buffers {
            buffer.bytes_mut()[at..][..bytes.len()].copy_from_slice(bytes);
        }
        Batch::load(self.schema.clone(), &mut buffer, size)
    }
}

fn check_fields(fields: &[Field]) -> Result<()> {
    match fields.iter().find(|field| !field.is_well_formed()) {
        Some(Field { name, ty, .. }) => Err(Error::fatal(format_args!("{name:?} has not the fields of a {ty}"))),
        None => fields.iter().try_for_each(|field| check_fields(&field.fields)),
    }
}

fn check_all(fields: &[Field], values: Values<'_>) -> Result<()> {
    if values.len() != fields.len() {
        return Err(Error::fatal(format_args!("{} values were given for {} fields", values.len(), fields.len())));
    }
    fields
        .iter()
        .zip(values.iter())
        .try_for_each(|(field, value)| check(field, value).map_err(|e| e.context(&field.name)))
}

fn check(field: &Field, value: Value<'_>) -> Result<()> {
    if let Some(ty) = value.ty().filter(|&ty| ty != field.ty) {
        return Err(Error::fatal(format_args!("a value of type {ty} was given for {}", field.ty)));
    }
    match value {
        Value::Vector(parts) if parts.len() != field.dimension || parts.iter().any(|part| part.ty().is_none()) => {
            Err(Error::fatal(format_args!("the vector needs {} numbers", field.dimension)))
        }
        Value::Map(parts) if parts.iter().any(|part| part.ty().is_none()) => Err(Error::fatal("an entry is NULL")),
        Value::List(parts) | Value::Map(parts) | Value::Vector(parts) => {
            parts.iter().try_for_each(|part| check(&field.fields[0], part))
        }
        Value::Struct(parts) => check_all(&field.fields, parts),
        _ => Ok(()),
    }
}

fn flatten<'a>(columns: &'a [Growing], nodes: &mut Vec<&'a Growing>) {
    for column in columns {
        nodes.push(column);
        flatten(&column.children, nodes);
    }
}

/// The buffers of a node.
struct Growing {
    ty: Type,
    slots: usize,
    has_null: bool,
    has_unchanged: bool,
    present: Vec<u8>,
    unchanged: Vec<u8>,
    offsets: Vec<u8>,
    data: Vec<u8>,
    children: Vec<Growing>,
}

impl Growing {
    fn all(fields: &[Field]) -> Vec<Self> {
        let empty = |field: &Field| Self {
            ty: field.ty,
            slots: 0,
            has_null: false,
            has_unchanged: false,
            present: Vec::new(),
            unchanged: Vec::new(),
            offsets: vec![0; if matches!(field.ty.shape(), Shape::Bytes | Shape::Elements) { 4 } else { 0 }],
            data: Vec::new(),
            children: Self::all(&field.fields),
        };
        fields.iter().map(empty).collect()
    }

    fn push(&mut self, value: Value<'_>) {
        let (present, unchanged) = (value.ty().is_some(), matches!(value, Value::Unchanged));
        for (bitmap, set) in [(&mut self.present, present), (&mut self.unchanged, unchanged)] {
            bitmap.resize(self.slots / 8 + 1, 0);
            bitmap[self.slots / 8] |= u8::from(set) << (self.slots % 8);
        }
        self.has_null |= !present;
        self.has_unchanged |= unchanged;
        self.slots += 1;
        self.push_content(value);
        match self.ty.shape() {
            Shape::Fixed(width) => self.data.resize(self.slots * width, 0),
            Shape::Bytes => self.offsets.extend((self.data.len() as u32).to_le_bytes()),
            Shape::Elements => self.offsets.extend((self.children[0].slots as u32).to_le_bytes()),
            Shape::Fields if !present => self.children.iter_mut().for_each(|child| child.push(Value::Null)),
            Shape::Fields => {}
        }
    }

    fn push_content(&mut self, value: Value<'_>) {
        let mut put = |bytes: &[u8]| self.data.extend_from_slice(bytes);
        match value {
            Value::Null | Value::Unchanged => {}
            Value::Boolean(v) => put(&[v.into()]),
            Value::Int16(v) => put(&v.to_le_bytes()),
            Value::Int32(v) => put(&v.to_le_bytes()),
            Value::Int64(v) | Value::Serial(v) => put(&v.to_le_bytes()),
            Value::Float32(v) => put(&v.to_le_bytes()),
            Value::Float64(v) => put(&v.to_le_bytes()),
            Value::Decimal(v) | Value::Varchar(v) | Value::Jsonb(v) => put(v.as_bytes()),
            Value::Bytea(v) | Value::Variant(v) => put(v),
            Value::Date(v) => put(&v.days.to_le_bytes()),
            Value::Time(v) => put(&v.nanos.to_le_bytes()),
            Value::Timestamp(v) => {
                put(&v.seconds.to_le_bytes());
                put(&v.nanos.to_le_bytes());
            }
            Value::Timestamptz(v) => put(&v.micros.to_le_bytes()),
            Value::Interval(v) => {
                put(&v.months.to_le_bytes());
                put(&v.days.to_le_bytes());
                put(&v.micros.to_le_bytes());
            }
            Value::Int256(v) => put(&v.0),
            Value::List(parts) | Value::Map(parts) | Value::Vector(parts) => {
                parts.iter().for_each(|part| self.children[0].push(part));
            }
            Value::Struct(parts) => {
                self.children.iter_mut().zip(parts.iter()).for_each(|(child, part)| child.push(part))
            }
        }
    }
}
