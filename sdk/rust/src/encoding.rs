//! Options are passed on by the ABI's names, and the host checks them when an encoder is opened.

use crate::json::Json;

macro_rules! setters {
    ($($(#[$doc:meta])* $name:ident: $ty:ty;)*) => {$(
        $(#[$doc])*
        pub fn $name(self, $name: $ty) -> Self {
            Self(self.0.with(stringify!($name), $name))
        }
    )*};
}

/// A format for an [`Encoder`](crate::Encoder), and how values are spelled in it. Each list of choices
/// starts with the default.
#[derive(Clone, Debug)]
#[must_use]
pub struct Encoding(pub(crate) Json);

impl Encoding {
    /// An object a line.
    pub fn json() -> Self {
        Self(Json::object().with("format", "json"))
    }

    /// A record a line.
    pub fn csv() -> Self {
        Self(Json::object().with("format", "csv"))
    }

    /// For each value a little-endian `u32` size and its plain text. The size of a NULL is `u32::MAX`.
    pub fn text() -> Self {
        Self(Json::object().with("format", "text"))
    }

    /// One file. Of the other options it takes only `max_bytes`.
    pub fn parquet(layout: Parquet) -> Self {
        Self(Json::object().with("format", "parquet").with("parquet", layout.0))
    }

    /// Writes only the columns at these positions. None stands for all.
    pub fn columns(self, positions: &[usize]) -> Self {
        Self(self.0.with("columns", positions.iter().copied().collect::<Json>()))
    }

    setters! {
        /// A record of JSON or CSV follows its little-endian `u32` size, and has no line end.
        sized: bool;
        /// The name of a first field that holds the op.
        op_field: &str;
        /// Takes no row after the one that reaches this size. Parquet may take 1,024 more.
        max_bytes: u64;
        /// `string`, `number` (0001-01-01 is day 1) or `unix_day` (1970-01-01 is day 0).
        date: &str;
        /// `string` or `milli`.
        time: &str;
        /// `string` or `milli`.
        timestamp: &str;
        /// `utc_string`, `utc_without_suffix`, `milli` or `micro`.
        timestamptz: &str;
        /// `string`, or `dynamic` for the value itself.
        jsonb: &str;
        /// `string` or `null`, for NaN and infinite floats.
        non_finite: &str;
        /// The one character between the cells of CSV.
        delimiter: &str;
        /// CSV starts with the columns' names.
        header: bool;
    }
}

/// The layout of a Parquet file.
#[derive(Clone, Debug)]
#[must_use]
pub struct Parquet(Json);

impl Default for Parquet {
    fn default() -> Self {
        Self::new()
    }
}

impl Parquet {
    /// Stores every column under its own name, as the type that suits it best.
    pub fn new() -> Self {
        Self(Json::object())
    }

    /// The file's columns.
    pub fn columns(self, columns: impl IntoIterator<Item = ParquetColumn>) -> Self {
        Self(self.0.with("columns", columns.into_iter().map(|column| column.0).collect::<Json>()))
    }

    setters! {
        /// The name of a first column that holds the op.
        op_field: &str;
        /// `zstd`, `snappy`, `gzip` or `none`.
        compression: &str;
        /// About how large a row group grows; 32 MiB by default.
        row_group_bytes: u64;
        /// For decimals without a type; 38 by default.
        decimal_precision: u32;
        /// For decimals without a type; 10 without a precision.
        decimal_scale: u32;
    }
}

/// How a column, or a part of a nested one, is stored in Parquet.
#[derive(Clone, Debug)]
#[must_use]
pub struct ParquetColumn(Json);

impl ParquetColumn {
    /// Its name in the file, which may be empty for a list's element and a map's key and value.
    pub fn new(name: &str) -> Self {
        Self(Json::object().with("name", name))
    }

    /// One of the ABI's Parquet types, such as `int64`, `uuid` or `timestamp_us`.
    pub fn stored_as(self, ty: &str) -> Self {
        Self(self.0.with("type", ty))
    }

    /// Those to store of a struct, the element of a list or a vector, or the key and the value of a map.
    pub fn fields(self, fields: impl IntoIterator<Item = Self>) -> Self {
        Self(self.0.with("fields", fields.into_iter().map(|field| field.0).collect::<Json>()))
    }

    setters! {
        /// Its name in the batch, if that differs.
        from: &str;
        /// Its field id.
        id: u32;
        /// NULL is refused.
        required: bool;
        /// Of a `decimal`.
        precision: u32;
        /// Of a `decimal`.
        scale: u32;
        /// The bytes of a `fixed`, or of a `decimal` that is to be an array.
        length: u32;
    }
}
