//! What stands in for the host under `cargo test`.

mod encoder;
pub mod fs;
pub mod net;

use std::io::{self, Read};
use std::sync::Mutex;
use std::time::{Duration, Instant, SystemTime};

pub use encoder::Encoder;
pub use std::io::stdout;
pub use std::thread::sleep;

use crate::bytework::Codec;
use crate::decoder::Next;
use crate::json::Json;
use crate::log::Level;
use crate::{testing, Batch, Error, ErrorKind, Misfit, Result};

fn needs_host<T>(what: &str) -> Result<T> {
    Err(Error::new(ErrorKind::Unsupported, format!("{what} needs the host: try it with sinkhost plugin test")))
}

pub fn report_panics() {}

pub fn reply(_: &[u8]) {}

pub fn log(level: Level, text: &str) {
    eprintln!("{level:?} {text}");
}

pub fn now() -> SystemTime {
    SystemTime::now()
}

pub fn monotonic() -> Duration {
    static START: Mutex<Option<Instant>> = Mutex::new(None);
    START.lock().expect("nothing panics under this lock").get_or_insert_with(Instant::now).elapsed()
}

pub fn random(bytes: &mut [u8]) -> io::Result<()> {
    std::fs::File::open("/dev/urandom")?.read_exact(bytes)
}

pub fn reject(_: &Batch, row: usize, rejection: &Json) -> Result<()> {
    let column = Some(rejection["column"].text().to_owned()).filter(|name| !name.is_empty());
    let misfit = Misfit { row, column, reason: rejection["reason"].text().to_owned() };
    testing::SET_ASIDE.with(|rows| match rows.borrow_mut().as_mut() {
        Some(rows) => {
            rows.push(misfit);
            Ok(())
        }
        None => {
            let column = misfit.column.map_or_else(String::new, |name| format!(", column {name:?}"));
            Err(Error::new(ErrorKind::BadData, format!("row {}{column}: {}", row + 1, misfit.reason)))
        }
    })
}

pub fn hash(_: u32, _: &[u8], _: &[u8]) -> Result<[u8; 64]> {
    needs_host("hashing")
}

pub fn compress(_: Codec, _: &[u8]) -> Result<Vec<u8>> {
    needs_host("compressing")
}

pub enum Decoder {}

impl Decoder {
    pub fn open(_: &Json) -> Result<Self> {
        needs_host("reading Parquet")
    }

    pub fn next(&mut self) -> Result<Next> {
        match *self {}
    }

    pub fn feed(&mut self, _: &[u8]) -> Result<()> {
        match *self {}
    }
}
