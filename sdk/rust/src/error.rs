use std::{fmt, io};

use crate::json::Json;

/// The result of nearly everything in a connector.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Tells the host what a failure means, and so whether trying again can help.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// A missing or wrong property.
    InvalidConfig,
    /// A value or a row that the target cannot hold.
    BadData,
    /// A missing table, column or privilege.
    TargetMismatch,
    /// An address or a folder that is not granted.
    Denied,
    /// A limit that was reached.
    Exhausted,
    /// A passing failure that changed nothing visible. The host tries again.
    Retryable,
    /// A passing failure that may have taken effect. The host tries again.
    OutcomeUnknown,
    /// A newer coordinator has taken over.
    Fenced,
    /// Something optional that the connector lacks, or that needs the host and was tried natively.
    Unsupported,
    /// Everything else.
    Fatal,
}

const NAMES: [(ErrorKind, &str); 9] = [
    (ErrorKind::InvalidConfig, "invalid_config"),
    (ErrorKind::BadData, "bad_data"),
    (ErrorKind::TargetMismatch, "target_mismatch"),
    (ErrorKind::Denied, "denied"),
    (ErrorKind::Exhausted, "exhausted"),
    (ErrorKind::Retryable, "retryable"),
    (ErrorKind::OutcomeUnknown, "outcome_unknown"),
    (ErrorKind::Fenced, "fenced"),
    (ErrorKind::Unsupported, "unsupported"),
];

/// A failure as it crosses the sandbox's boundary, in either direction.
///
/// `?` makes one of an [`io::Error`]. That of a socket is `OutcomeUnknown`, that of a path outside the
/// grants `Denied`, and any other `Fatal`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Error {
    kind: ErrorKind,
    message: String,
}

impl Error {
    /// The message should name the cause and what to do about it.
    pub fn new(kind: ErrorKind, message: impl fmt::Display) -> Self {
        Self { kind, message: message.to_string() }
    }

    /// What the failure means.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }

    /// Changes the kind, where the caller knows better.
    #[must_use]
    pub fn with_kind(self, kind: ErrorKind) -> Self {
        Self { kind, ..self }
    }

    /// Puts what was being done before the message.
    #[must_use]
    pub fn context(self, doing: impl fmt::Display) -> Self {
        Self::new(self.kind, format_args!("{doing}: {}", self.message))
    }

    pub(crate) fn fatal(message: impl fmt::Display) -> Self {
        Self::new(ErrorKind::Fatal, message)
    }

    #[cfg(target_arch = "wasm32")]
    pub(crate) fn from_json(json: &Json) -> Self {
        let known = NAMES.iter().find(|(_, name)| *name == json["kind"].text());
        Self::new(known.map_or(ErrorKind::Fatal, |(kind, _)| *kind), json["message"].text())
    }

    pub(crate) fn to_json(&self) -> Json {
        let name = NAMES.iter().find(|(kind, _)| *kind == self.kind).map_or("fatal", |(_, name)| name);
        Json::object().with("kind", name).with("message", self.message.as_str())
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for Error {}

impl From<io::Error> for Error {
    fn from(error: io::Error) -> Self {
        let inner = error.get_ref().and_then(|inner| inner.downcast_ref::<Self>());
        inner.cloned().unwrap_or_else(|| Self::fatal(&error))
    }
}

/// The kind survives the way there and back.
impl From<Error> for io::Error {
    fn from(error: Error) -> Self {
        Self::new(io::ErrorKind::Other, error)
    }
}
