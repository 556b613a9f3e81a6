use std::fmt;

use crate::json::Json;
use crate::{Error, ErrorKind, Result};

/// The type of a column or of a nested field. `Display` gives its name in the ABI.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
#[allow(missing_docs)]
pub enum Type {
    Boolean = 1,
    Int16,
    Int32,
    Int64,
    Float32,
    Float64,
    Decimal,
    Varchar,
    Bytea,
    Jsonb,
    Date,
    Time,
    Timestamp,
    Timestamptz,
    Interval,
    Serial,
    Int256,
    List,
    Struct,
    Map,
    Vector,
    Variant,
}

/// How a type's values lie in a batch.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Shape {
    Fixed(usize),
    Bytes,
    Elements,
    Fields,
}

/// In the order of the types' numbers.
const TYPES: [(Type, &str, Shape); 22] = [
    (Type::Boolean, "boolean", Shape::Fixed(1)),
    (Type::Int16, "int16", Shape::Fixed(2)),
    (Type::Int32, "int32", Shape::Fixed(4)),
    (Type::Int64, "int64", Shape::Fixed(8)),
    (Type::Float32, "float32", Shape::Fixed(4)),
    (Type::Float64, "float64", Shape::Fixed(8)),
    (Type::Decimal, "decimal", Shape::Bytes),
    (Type::Varchar, "varchar", Shape::Bytes),
    (Type::Bytea, "bytea", Shape::Bytes),
    (Type::Jsonb, "jsonb", Shape::Bytes),
    (Type::Date, "date", Shape::Fixed(4)),
    (Type::Time, "time", Shape::Fixed(8)),
    (Type::Timestamp, "timestamp", Shape::Fixed(16)),
    (Type::Timestamptz, "timestamptz", Shape::Fixed(8)),
    (Type::Interval, "interval", Shape::Fixed(16)),
    (Type::Serial, "serial", Shape::Fixed(8)),
    (Type::Int256, "int256", Shape::Fixed(32)),
    (Type::List, "list", Shape::Elements),
    (Type::Struct, "struct", Shape::Fields),
    (Type::Map, "map", Shape::Elements),
    (Type::Vector, "vector", Shape::Elements),
    (Type::Variant, "variant", Shape::Bytes),
];

impl Type {
    pub(crate) fn shape(self) -> Shape {
        TYPES[self as usize - 1].2
    }
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(TYPES[*self as usize - 1].1)
    }
}

/// A column, or a part of a nested one.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Field {
    /// Any text, which must be quoted wherever it goes.
    pub name: String,
    /// Its type.
    pub ty: Type,
    /// Those of a struct, the element of a list or a vector, or a map's one struct of key and value.
    pub fields: Vec<Field>,
    /// The number of a vector's elements.
    pub dimension: usize,
}

impl Field {
    /// A field of a type that is not nested.
    pub fn new(name: impl Into<String>, ty: Type) -> Self {
        Self { name: name.into(), ty, fields: Vec::new(), dimension: 0 }
    }

    /// A struct.
    pub fn structure(name: impl Into<String>, fields: Vec<Field>) -> Self {
        Self { fields, ..Self::new(name, Type::Struct) }
    }

    /// A list. The element's name is replaced.
    pub fn list(name: impl Into<String>, element: Field) -> Self {
        Self { fields: vec![element.named("element")], ..Self::new(name, Type::List) }
    }

    /// A map. The names of the key and the value are replaced.
    pub fn map(name: impl Into<String>, key: Field, value: Field) -> Self {
        let entry = Self::structure("entry", vec![key.named("key"), value.named("value")]);
        Self { fields: vec![entry], ..Self::new(name, Type::Map) }
    }

    /// A vector.
    pub fn vector(name: impl Into<String>, dimension: usize) -> Self {
        Self { fields: vec![Self::new("element", Type::Float32)], dimension, ..Self::new(name, Type::Vector) }
    }

    fn named(self, name: &str) -> Self {
        Self { name: name.to_owned(), ..self }
    }

    /// Whether the fields are those that the type needs. It does not look deeper.
    pub(crate) fn is_well_formed(&self) -> bool {
        match (self.ty, self.fields.as_slice()) {
            (Type::Struct, _) | (Type::List, [_]) => true,
            (Type::Map, [entry]) => entry.ty == Type::Struct && entry.fields.len() == 2,
            (Type::Vector, [element]) => element.ty == Type::Float32,
            (ty, fields) => ty.shape() != Shape::Elements && fields.is_empty(),
        }
    }

    pub(crate) fn all_from_json(json: &Json) -> Result<Vec<Self>> {
        json.elements().iter().map(Self::from_json).collect()
    }

    fn from_json(json: &Json) -> Result<Self> {
        let (name, ty) = (json["name"].text(), json["type"].text());
        let known = TYPES.iter().find(|known| known.1 == ty).ok_or_else(|| {
            let message = format!("column {name:?} has the type {ty}, which is newer than this connector's SDK");
            Error::new(ErrorKind::InvalidConfig, message)
        })?;
        let dimension = json["dimension"].number().unwrap_or(0);
        Ok(Self { fields: Self::all_from_json(&json["fields"])?, dimension, ..Self::new(name, known.0) })
    }

    fn to_json(&self) -> Json {
        Json::object()
            .with("name", self.name.as_str())
            .with("type", self.ty.to_string())
            .with("fields", (!self.fields.is_empty()).then(|| self.fields.iter().map(Self::to_json).collect::<Json>()))
            .with("dimension", (self.dimension > 0).then_some(self.dimension))
    }
}

/// The columns of a sink or a batch.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Schema {
    /// In the order of a row's values.
    pub columns: Vec<Field>,
    /// The positions of the key columns; empty without a key.
    pub key: Vec<usize>,
}

impl Schema {
    /// A schema of these columns, with the key at these positions.
    pub fn new(columns: Vec<Field>, key: &[usize]) -> Self {
        Self { columns, key: key.to_vec() }
    }

    /// Finds a column by its exact name.
    pub fn position(&self, name: &str) -> Option<usize> {
        self.columns.iter().position(|column| column.name == name)
    }

    /// Reads what [`to_json`](Self::to_json) wrote, such as into a stage's metadata.
    pub fn from_json(json: &Json) -> Result<Self> {
        let columns = Field::all_from_json(&json["columns"])?;
        let key = json["key"].elements().iter().map(|position| position.number().filter(|&i| i < columns.len()));
        let key =
            key.collect::<Option<_>>().ok_or_else(|| Error::fatal("the schema's key is not among its columns"))?;
        Ok(Self { columns, key })
    }

    /// The schema as the ABI's messages have it.
    pub fn to_json(&self) -> Json {
        Json::object()
            .with("columns", self.columns.iter().map(Field::to_json).collect::<Json>())
            .with("key", (!self.key.is_empty()).then(|| self.key.iter().copied().collect::<Json>()))
    }
}
