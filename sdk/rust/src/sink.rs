use std::collections::BTreeMap;
use std::str::FromStr;
use std::time::Duration;

use crate::json::Json;
use crate::{Error, ErrorKind, Mode, Result, Schema};

/// Which changes a sink's stream carries.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum SinkType {
    /// Inserts only.
    AppendOnly,
    /// All four ops, and an insert replaces the row with its key.
    Upsert,
    /// As `Upsert`, and every update carries the old row.
    Retract,
}

/// The sink that a connector is asked to serve. It has no `Debug`, since properties may be secret.
#[derive(Clone)]
#[non_exhaustive]
pub struct Sink {
    /// The sink's name.
    pub name: String,
    /// The database that it belongs to.
    pub database: String,
    /// Which changes its stream carries.
    pub sink_type: SinkType,
    /// Its columns and key.
    pub schema: Schema,
    /// Only what the manifest declares, under its main name, with defaults filled in.
    pub properties: BTreeMap<String, String>,
    /// That of every epoch, or `None` when each chooses its own.
    pub mode: Option<Mode>,
    /// 32 hex digits that scope every marker at the target. Empty in a validation.
    pub timeline: String,
    /// Rises with each coordinator of the timeline. It is 0 for a writer, and for a coordinator that will
    /// only abort and must fence no one.
    pub generation: u64,
}

impl Sink {
    /// A sink for a test, which gets no defaults from the manifest.
    pub fn new(sink_type: SinkType, schema: Schema, properties: &[(&str, &str)]) -> Self {
        Self {
            name: "sink".to_owned(),
            database: "database".to_owned(),
            sink_type,
            schema,
            properties: properties.iter().map(|&(name, value)| (name.to_owned(), value.to_owned())).collect(),
            mode: None,
            timeline: "0".repeat(32),
            generation: 0,
        }
    }

    /// A property that is required or has a default, as a `String`, `PathBuf`, `bool`, number and so on.
    pub fn property<T: FromStr>(&self, name: &str) -> Result<T> {
        self.optional(name)?
            .ok_or_else(|| Error::new(ErrorKind::InvalidConfig, format!("property {name:?} is missing")))
    }

    /// A property that may be absent. An error leaves its value out, which may be a secret.
    pub fn optional<T: FromStr>(&self, name: &str) -> Result<Option<T>> {
        self.properties.get(name).map(|text| text.parse()).transpose().map_err(|_| {
            let wanted = std::any::type_name::<T>();
            Error::new(ErrorKind::InvalidConfig, format!("property {name:?} is not a valid {wanted}"))
        })
    }

    /// A property of the type `duration` that is required or has a default.
    pub fn duration(&self, name: &str) -> Result<Duration> {
        self.property(name).map(Duration::from_millis)
    }

    /// The properties that a name such as `header.*` stands for, without the prefix `header.`.
    pub fn prefixed<'a>(&'a self, prefix: &'a str) -> impl Iterator<Item = (&'a str, &'a str)> {
        self.properties.iter().filter_map(move |(name, value)| Some((name.strip_prefix(prefix)?, value.as_str())))
    }

    pub(crate) fn from_json(json: &Json) -> Result<Self> {
        let sink_type = match json["type"].text() {
            "append-only" | "" => SinkType::AppendOnly,
            "upsert" => SinkType::Upsert,
            "retract" => SinkType::Retract,
            other => return Err(Error::new(ErrorKind::InvalidConfig, format!("the sink type {other:?} is unknown"))),
        };
        let properties = json["properties"].members().iter();
        Ok(Self {
            name: json["name"].text().to_owned(),
            database: json["database"].text().to_owned(),
            sink_type,
            schema: Schema::from_json(&json["schema"])?,
            properties: properties.map(|(name, value)| (name.clone(), value.text().to_owned())).collect(),
            mode: Some(json["mode"].text()).filter(|name| !name.is_empty()).map(Mode::from_name).transpose()?,
            timeline: json["timeline"].text().to_owned(),
            generation: json["generation"].number().unwrap_or(0),
        })
    }
}
