//! The host's log. On `wasm32-unknown-unknown`, `println!` and `eprintln!` go nowhere.
//!
//! ```
//! use sinkhost::log::{self, Level};
//!
//! log::info(format_args!("{} rows", 3));
//! log::record(Level::Warning, "the server is slow", &[("server", &"db"), ("ms", &250)]);
//! ```

use std::fmt::Display;

use crate::json::Json;

/// How much a line matters.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
#[allow(missing_docs)]
pub enum Level {
    Debug = -4,
    Info = 0,
    Warning = 4,
    Error = 8,
}

/// Logs a line with named fields.
pub fn record(level: Level, message: impl Display, fields: &[(&str, &dyn Display)]) {
    let line = fields.iter().fold(Json::object(), |line, (name, value)| line.with(name, value.to_string()));
    crate::sys::log(level, &line.with("msg", message.to_string()).to_string());
}

/// Logs a line at [`Level::Debug`].
pub fn debug(message: impl Display) {
    record(Level::Debug, message, &[]);
}

/// Logs a line at [`Level::Info`].
pub fn info(message: impl Display) {
    record(Level::Info, message, &[]);
}

/// Logs a line at [`Level::Warning`].
pub fn warning(message: impl Display) {
    record(Level::Warning, message, &[]);
}

/// Logs a line at [`Level::Error`].
pub fn error(message: impl Display) {
    record(Level::Error, message, &[]);
}
