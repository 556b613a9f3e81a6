//! Checks a laid-out batch once, so that reading a slot cannot fail.

use std::ops::Range;

use crate::schema::Shape;
use crate::{Error, Field, Result, Schema, Type};

pub const VERSION: usize = 1;
/// The least size of the header and of a node.
pub const RECORD: usize = 32;

#[derive(Clone)]
pub struct Layout {
    pub size: usize,
    pub rows: usize,
    pub bucket: u32,
    pub ops: usize,
    pub columns: Vec<Node>,
}

/// Where a column's buffers are. A position of 0 is an absent one.
#[derive(Clone)]
pub struct Node {
    pub slots: usize,
    pub present: usize,
    pub unchanged: usize,
    pub offsets: usize,
    pub data: usize,
    pub children: Vec<Node>,
}

fn word(bytes: &[u8], at: usize) -> usize {
    u32::from_le_bytes([bytes[at], bytes[at + 1], bytes[at + 2], bytes[at + 3]]) as usize
}

fn bit(bytes: &[u8], bitmap: usize, slot: usize) -> bool {
    bytes[bitmap + slot / 8] >> (slot % 8) & 1 == 1
}

impl Node {
    pub fn is_null(&self, bytes: &[u8], slot: usize) -> bool {
        self.present != 0 && !bit(bytes, self.present, slot)
    }

    pub fn is_unchanged(&self, bytes: &[u8], slot: usize) -> bool {
        self.unchanged != 0 && bit(bytes, self.unchanged, slot)
    }

    pub fn span(&self, bytes: &[u8], slot: usize) -> Range<usize> {
        word(bytes, self.offsets + 4 * slot)..word(bytes, self.offsets + 4 * slot + 4)
    }
}

fn require(holds: bool, otherwise: &str) -> Result<()> {
    holds.then_some(()).ok_or_else(|| Error::fatal(otherwise))
}

/// Checks that a buffer lies in the batch. Sizes are `u64`, since those of a 32-bit module could wrap.
fn buffer(bytes: &[u8], at: usize, size: u64) -> Result<()> {
    require(
        (at != 0 || size == 0) && at as u64 + size <= bytes.len() as u64,
        "a buffer is missing or outside the batch",
    )
}

pub fn parse(schema: &Schema, bytes: &[u8]) -> Result<Layout> {
    require(bytes.len() >= RECORD && word(bytes, 8) <= bytes.len(), "it is cut short")?;
    require(word(bytes, 4) == VERSION, "its layout has an unknown version")?;
    let [header, _, size, rows, bucket, ops, nodes, node_size] = std::array::from_fn(|i| word(bytes, 4 * i));
    require(header >= RECORD && node_size >= RECORD, "its header or its nodes are too small")?;
    let bytes = &bytes[..size];
    buffer(bytes, header, nodes as u64 * node_size as u64)?;
    buffer(bytes, ops, rows as u64)?;
    require(bytes[ops..][..rows].iter().all(|op| (1..=4).contains(op)), "an op is unknown")?;
    let mut records = bytes[header..].chunks_exact(node_size).take(nodes);
    let columns = parse_all(&schema.columns, bytes, &mut records)?;
    require(records.next().is_none(), "it has more nodes than the schema")?;
    require(columns.iter().all(|column| column.slots == rows), "a column has not one slot for each row")?;
    Ok(Layout { size, rows, bucket: bucket as u32, ops, columns })
}

fn parse_all(fields: &[Field], bytes: &[u8], records: &mut dyn Iterator<Item = &[u8]>) -> Result<Vec<Node>> {
    fields.iter().map(|field| parse_node(field, bytes, records).map_err(|e| e.context(&field.name))).collect()
}

fn parse_node(field: &Field, bytes: &[u8], records: &mut dyn Iterator<Item = &[u8]>) -> Result<Node> {
    let record = records.next().ok_or_else(|| Error::fatal("it has no node"))?;
    let [ty, slots, present, unchanged, offsets, data, data_size] = std::array::from_fn(|i| word(record, 4 * i));
    require(ty == field.ty as usize && field.is_well_formed(), "its type is not the schema's")?;
    for bitmap in [present, unchanged].into_iter().filter(|&at| at != 0) {
        buffer(bytes, bitmap, (slots as u64 + 7) / 8)?;
    }
    buffer(bytes, data, data_size as u64)?;
    let node = Node { slots, present, unchanged, offsets, data, children: parse_all(&field.fields, bytes, records)? };
    let within = |limit: usize| {
        buffer(bytes, offsets, if slots == 0 { 0 } else { 4 * (slots as u64 + 1) })?;
        let fits = |span: Range<usize>| span.start <= span.end && span.end <= limit;
        require((0..slots).all(|slot| fits(node.span(bytes, slot))), "its offsets fall or pass the end")
    };
    match field.ty.shape() {
        Shape::Fixed(width) => require(slots as u64 * width as u64 <= data_size as u64, "its data is cut short"),
        Shape::Bytes => within(data_size),
        Shape::Elements => within(node.children[0].slots),
        Shape::Fields => require(node.children.iter().all(|child| child.slots == slots), "its fields differ in length"),
    }?;
    let data = &bytes[data..][..data_size];
    if matches!(field.ty, Type::Decimal | Type::Varchar | Type::Jsonb) && !data.is_ascii() {
        let valid = |slot| node.is_null(bytes, slot) || std::str::from_utf8(&data[node.span(bytes, slot)]).is_ok();
        require((0..slots).all(valid), "its text is not UTF-8")?;
    }
    Ok(node)
}
