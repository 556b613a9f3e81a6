//! What a sinkhost connector is written with: implement [`Connector`] and name it in [`register!`].
//!
//! `sinkhost plugin build` makes a WebAssembly module of the crate. Built natively, the same code runs
//! under `cargo test`; see [`testing`].
//!
//! On `wasm32-unknown-unknown`, the standard library reaches no files, sockets, clocks or output. Use
//! [`fs`], [`net`], [`clock`], [`random`] and [`log`], which work on every target.

#![deny(unsafe_code)]
#![warn(missing_docs)]

mod base64;
pub mod batch;
pub mod bytework;
pub mod clock;
mod connector;
mod decoder;
mod encoder;
mod encoding;
mod error;
#[doc(hidden)]
pub mod exports;
pub mod fs;
pub mod json;
pub mod log;
mod message;
pub mod net;
pub mod random;
mod schema;
mod sink;
#[cfg_attr(target_arch = "wasm32", path = "sys/wasm/mod.rs")]
#[cfg_attr(not(target_arch = "wasm32"), path = "sys/native/mod.rs")]
mod sys;
#[cfg(not(target_arch = "wasm32"))]
pub mod testing;

pub use batch::{Batch, Op, Row, Value};
pub use connector::{Buckets, Connector, Coordinator, Writer};
pub use decoder::Decoder;
pub use encoder::{Encoder, Misfit, Statistics, Written};
pub use encoding::{Encoding, Parquet, ParquetColumn};
pub use error::{Error, ErrorKind, Result};
pub use message::{Abort, Alteration, Commit, Committed, Described, Epoch, Mode, Stage};
pub use schema::{Field, Schema, Type};
pub use sink::{Sink, SinkType};

#[cfg(doctest)]
#[doc = include_str!("../README.md")]
struct Readme;
