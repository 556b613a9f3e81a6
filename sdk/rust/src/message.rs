use std::collections::BTreeMap;

use crate::batch::Builder;
use crate::json::Json;
use crate::{Batch, Error, Field, Op, Result, Schema, Value};

/// Who makes an epoch's rows visible.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Mode {
    /// The writer, at the barrier or before.
    Local,
    /// The coordinator, by committing what the writers staged.
    Coordinated,
}

impl Mode {
    pub(crate) fn from_name(name: &str) -> Result<Self> {
        match name {
            "local" => Ok(Self::Local),
            "coordinated" => Ok(Self::Coordinated),
            _ => Err(Error::fatal(format_args!("the commit mode {name:?} is unknown"))),
        }
    }
}

/// The rows between two checkpoints.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Epoch {
    /// The span's first in `begin_epoch`, and the checkpoint's in `barrier`.
    pub number: u64,
    /// 32 hex digits, new for each writer, epoch and attempt. Name all staged data after it.
    pub stage: String,
    /// Who makes the rows visible.
    pub mode: Mode,
    /// If set, it is all that the epoch holds. Only a connector whose manifest lists the features gets one.
    pub alter: Option<Alteration>,
}

impl Epoch {
    /// An epoch for a test.
    pub fn new(number: u64, stage: &str, mode: Mode) -> Self {
        Self { number, stage: stage.to_owned(), mode, alter: None }
    }

    pub(crate) fn from_json(json: &Json) -> Result<Self> {
        let alter = Some(&json["alter"]).filter(|alter| !alter.is_null()).map(Alteration::from_json).transpose()?;
        Ok(Self {
            alter,
            ..Self::new(epoch_number(json)?, json["stage"].text(), Mode::from_name(json["mode"].text())?)
        })
    }
}

fn epoch_number(json: &Json) -> Result<u64> {
    match json["epoch"].text() {
        "" => Ok(0),
        text => text.parse().map_err(|_| Error::fatal(format_args!("the epoch {text:?} is no number"))),
    }
}

fn texts(json: &Json) -> Vec<String> {
    json.elements().iter().map(|text| text.text().to_owned()).collect()
}

/// A change of the source's table as a whole. It can come again, so pass over what is done already.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Alteration {
    /// Remove every row.
    pub truncate: bool,
    /// These columns are gone.
    pub drop: Vec<String>,
    /// These are new, and can be NULL.
    pub add: Vec<Field>,
    /// What the rows so far have in a new column unless it is NULL, as Postgres writes that type.
    pub defaults: BTreeMap<String, String>,
    default_row: Vec<u8>,
}

impl Alteration {
    /// The defaults in their types, as one row with the columns of `add`.
    pub fn default_row(&self) -> Result<Batch> {
        let schema = Schema::new(self.add.clone(), &[]);
        if !self.default_row.is_empty() {
            return Batch::from_bytes(&schema, &self.default_row);
        }
        let mut nulls = Builder::new(&schema)?;
        nulls.push(Op::Insert, &vec![Value::Null; self.add.len()])?;
        nulls.finish()
    }

    fn from_json(json: &Json) -> Result<Self> {
        Ok(Self {
            truncate: json["truncate"].is_true(),
            drop: texts(&json["drop"]),
            add: Field::all_from_json(&json["add"])?,
            defaults: json["defaults"].members().iter().map(|(k, v)| (k.clone(), v.text().to_owned())).collect(),
            default_row: json["default_row"].base64()?,
        })
    }
}

/// What one writer staged for one checkpoint.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Stage {
    /// The writer's [`Epoch::stage`].
    pub id: String,
    /// The [`Epoch::number`] of its barrier.
    pub epoch: u64,
    /// What its barrier returned, perhaps in an earlier release of the connector.
    pub metadata: Vec<u8>,
}

impl Stage {
    /// A stage for a test, from the arguments and the result of a barrier.
    pub fn new(epoch: &Epoch, metadata: Vec<u8>) -> Self {
        Self { id: epoch.stage.clone(), epoch: epoch.number, metadata }
    }

    fn from_json(json: &Json) -> Result<Self> {
        Ok(Self { id: json["id"].text().to_owned(), epoch: epoch_number(json)?, metadata: json["metadata"].base64()? })
    }
}

/// Asks that stages be published. Only the latest commit is ever repeated, with the same stages.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Commit {
    /// Rises along a timeline.
    pub epoch: u64,
    /// 32 hex digits, new for each call.
    pub attempt: String,
    /// Never empty, and sorted by epoch.
    pub stages: Vec<Stage>,
}

impl Commit {
    /// A commit for a test.
    pub fn new(epoch: u64, stages: Vec<Stage>) -> Self {
        Self { epoch, attempt: "0".repeat(32), stages }
    }

    pub(crate) fn from_json(json: &Json) -> Result<Self> {
        let stages = json["stages"].elements().iter().map(Stage::from_json).collect::<Result<_>>()?;
        Ok(Self { epoch: epoch_number(json)?, attempt: json["attempt"].text().to_owned(), stages })
    }
}

/// The answer to a commit, for which the default usually does.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Committed {
    /// The earlier call that applied this commit, if one did.
    pub attempt: Option<String>,
}

impl Committed {
    /// Says that the call with this [`Commit::attempt`] applied the commit. A connector that rejects rows
    /// at commit must, so that the host knows whose rejections stand.
    pub fn earlier(attempt: impl Into<String>) -> Self {
        Self { attempt: Some(attempt.into()) }
    }
}

/// Asks that stages be removed.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Abort {
    /// Ids of stages that may be whole, partial or missing.
    pub stages: Vec<String>,
    /// The sink is gone for good, so remove its markers too.
    pub timeline: bool,
}

impl Abort {
    /// An abort for a test.
    pub fn new(stages: Vec<String>) -> Self {
        Self { stages, timeline: false }
    }

    pub(crate) fn from_json(json: &Json) -> Self {
        Self { stages: texts(&json["stages"]), timeline: json["timeline"].is_true() }
    }
}

/// What a target looks like. Start from the default, which says nothing.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Described {
    /// The columns that rows can go into, and the key; `None` if there is no target yet, or it has no columns.
    pub schema: Option<Schema>,
    /// Equal for two sinks just if their target is, at this moment.
    pub id: Option<String>,
    /// The ids of targets that its foreign keys need rows in.
    pub refers_to: Vec<String>,
}

impl Described {
    pub(crate) fn into_json(self) -> Json {
        Json::object()
            .with("schema", self.schema.as_ref().map(Schema::to_json))
            .with("id", self.id)
            .with("refers_to", self.refers_to.into_iter().collect::<Json>())
    }
}
