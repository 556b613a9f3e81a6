//! The host's imports and WASI preview 1, behind safe functions.
//!
//! Every `unsafe` block below that calls an import is sound for one reason: an import touches only the
//! ranges that it is given, and only until it returns. Each range comes from a reference that is alive over
//! the call, and a mutable one if the host writes to it. Descriptors and handles are closed only on drop.

#![allow(unsafe_code)]

mod codec;
mod crash;
pub mod fs;
pub mod net;
mod wasi;

use std::io::Write;

pub use codec::{Decoder, Encoder};
pub use crash::report_panics;
pub use wasi::{monotonic, now, random, sleep};

use crate::bytework::Codec;
use crate::json::Json;
use crate::log::Level;
use crate::{Batch, Error, Result};

mod host {
    #[link(wasm_import_module = "sinkhost")]
    extern "C" {
        pub fn reply(ptr: *const u8, len: usize);
        pub fn result(ptr: *mut u8, capacity: usize) -> usize;
        pub fn net_connect(ptr: *const u8, len: usize) -> i32;
        pub fn net_status(fd: u32) -> i32;
        pub fn start_tls(fd: u32, ptr: *const u8, len: usize) -> i32;
        pub fn encoder_open(ptr: *const u8, len: usize) -> i32;
        pub fn encoder_write(handle: usize, batch: *const u8, size: usize, from: usize, to: usize) -> i32;
        pub fn encoder_check(handle: usize, batch: *const u8, size: usize, from: usize, to: usize) -> i32;
        pub fn encoder_finish(handle: usize, ptr: *const u8, len: usize) -> i32;
        pub fn encoder_size(handle: usize) -> i64;
        pub fn encoder_read(handle: usize, ptr: *mut u8, capacity: usize) -> i32;
        pub fn encoder_close(handle: usize) -> i32;
        pub fn decoder_open(ptr: *const u8, len: usize) -> i32;
        pub fn decoder_next(handle: usize) -> i32;
        pub fn decoder_feed(handle: usize, ptr: *const u8, len: usize) -> i32;
        pub fn decoder_close(handle: usize) -> i32;
        pub fn hash(algorithm: u32, key: *const u8, key_len: usize, ptr: *const u8, len: usize, out: *mut u8) -> i32;
        pub fn compress(codec: u32, ptr: *const u8, len: usize, out: *mut u8, capacity: usize) -> i32;
        pub fn reject_row(batch: *const u8, size: usize, row: usize, ptr: *const u8, len: usize) -> i32;
        pub fn log(level: i32, ptr: *const u8, len: usize);
    }
}

/// Unless a module calls its constructors itself, the linker has every export do so, and those of the C
/// library leak each time. Defining `_initialize` is no way out, since a newer Rust links one of its own.
#[cfg(target_os = "wasi")]
pub fn run_constructors() {
    extern "C" {
        fn __wasm_call_ctors();
    }
    // SAFETY: the linker defines it, and no code of the connector has run that could hold what it sets up.
    unsafe { __wasm_call_ctors() }
}

/// The message that the last import left.
fn result() -> Result<Json> {
    let mut text = vec![0; unsafe { host::result([].as_mut_ptr(), 0) }];
    unsafe { host::result(text.as_mut_ptr(), text.len()) };
    Json::parse(&text)
}

fn failure() -> Error {
    result().map_or_else(|error| error, |json| Error::from_json(&json))
}

fn checked(returned: i32) -> Result<usize> {
    usize::try_from(returned).map_err(|_| failure())
}

/// Runs an import on a message's text.
fn send(message: &Json, import: impl FnOnce(*const u8, usize) -> i32) -> Result<usize> {
    let text = message.to_string();
    checked(import(text.as_ptr(), text.len()))
}

pub fn reply(bytes: &[u8]) {
    unsafe { host::reply(bytes.as_ptr(), bytes.len()) }
}

pub fn log(level: Level, text: &str) {
    unsafe { host::log(level as i32, text.as_ptr(), text.len()) }
}

pub fn stdout() -> impl Write {
    wasi::Output(1)
}

pub fn reject(rows: &Batch, row: usize, rejection: &Json) -> Result<()> {
    let batch = rows.as_bytes();
    send(rejection, |ptr, len| unsafe { host::reject_row(batch.as_ptr(), batch.len(), row, ptr, len) }).map(drop)
}

pub fn hash(algorithm: u32, key: &[u8], bytes: &[u8]) -> Result<[u8; 64]> {
    let mut room = [0; 64];
    checked(unsafe { host::hash(algorithm, key.as_ptr(), key.len(), bytes.as_ptr(), bytes.len(), room.as_mut_ptr()) })?;
    Ok(room)
}

pub fn compress(codec: Codec, bytes: &[u8]) -> Result<Vec<u8>> {
    let mut room = vec![0; bytes.len() + bytes.len() / 6 + 1024];
    let size =
        checked(unsafe { host::compress(codec as u32, bytes.as_ptr(), bytes.len(), room.as_mut_ptr(), room.len()) })?;
    room.truncate(size);
    Ok(room)
}
