//! What the exports that [`register!`](crate::register) defines call. It is no part of the API.
//!
//! Input is read from the instance's own buffer and never through the pointer that the host passes, so
//! that no argument can make these functions unsound.

use std::cell::RefCell;
use std::io::{BufWriter, Write};
use std::sync::Arc;
use std::time::Duration;

use crate::batch::Aligned;
use crate::json::Json;
use crate::{base64, bytework, sys};
use crate::{Abort, Batch, Buckets, Commit, Connector, Coordinator, Epoch, Error, Result, Schema, Sink, Writer};

/// Makes the module's exports for a [`Connector`], which the expression gives. Use it once, in a crate of
/// the type `cdylib`.
#[macro_export]
macro_rules! register {
    ($connector:expr $(,)?) => {
        const _: () = {
            fn __sinkhost_connector() -> ::std::boxed::Box<dyn $crate::Connector> {
                ::std::boxed::Box::new($connector)
            }

            #[no_mangle]
            extern "C" fn sink_buffer(size: usize) -> *mut u8 {
                $crate::exports::buffer(size)
            }

    $crate::__exports!(__sinkhost_connector:
                sink_validate sink_describe sink_read sink_open sink_begin_epoch sink_bucket sink_write
                sink_barrier sink_commit sink_abort sink_settle sink_idle sink_drop);
        };
    };
}

#[doc(hidden)]
#[macro_export]
macro_rules! __exports {
    ($connector:ident: $($name:ident)*) => {$(
        #[no_mangle]
        extern "C" fn $name(_: *const u8, length: usize) -> i32 {
            $crate::exports::serve($connector, length, $crate::exports::Instance::$name)
        }
    )*};
}

const OK: i32 = 0;
const FAILED: i32 = 1;
const DURABLE: i32 = 2;

const MAX_BUCKET: usize = 128;

thread_local! {
    static INSTANCE: RefCell<Instance> = {
        #[cfg(target_os = "wasi")]
        sys::run_constructors();
        sys::report_panics();
        RefCell::default()
    };
}

#[derive(Default)]
pub struct Instance {
    input: Aligned,
    schema: Arc<Schema>,
    writer: Option<Box<dyn Writer>>,
    coordinator: Option<Box<dyn Coordinator>>,
}

pub type Make = fn() -> Box<dyn Connector>;

pub fn buffer(size: usize) -> *mut u8 {
    INSTANCE.with(|instance| {
        let input = &mut instance.borrow_mut().input;
        *input = Aligned::default(); // first, so that the two are never held at once
        *input = Aligned::zeroed(size.max(1));
        input.bytes_mut().as_mut_ptr()
    })
}

pub fn serve(make: Make, length: usize, export: fn(&mut Instance, Make, usize) -> Result<i32>) -> i32 {
    INSTANCE.with(|instance| export(&mut instance.borrow_mut(), make, length)).unwrap_or_else(|error| {
        reply(&error.to_json());
        FAILED
    })
}

fn reply(json: &Json) -> i32 {
    sys::reply(json.to_string().as_bytes());
    OK
}

fn idle_millis(interval: Option<Duration>) -> Option<i32> {
    interval.map(|interval| interval.as_millis().clamp(10, i32::MAX as u128) as i32)
}

impl Instance {
    fn message(&self, length: usize) -> Result<Json> {
        Json::parse(&self.input.bytes()[..length])
    }

    fn sink(&self, length: usize) -> Result<Sink> {
        Sink::from_json(&self.message(length)?)
    }

    fn writer(&mut self) -> Result<&mut (dyn Writer + 'static)> {
        self.writer.as_deref_mut().ok_or_else(|| Error::fatal("the instance is not open as a writer"))
    }

    fn coordinator(&mut self) -> Result<&mut (dyn Coordinator + 'static)> {
        self.coordinator.as_deref_mut().ok_or_else(|| Error::fatal("the instance is not open as a coordinator"))
    }

    /// Lends the input buffer to a batch, so that no row is copied. The host will write to it again, so it
    /// comes back whatever happens.
    fn with_rows(&mut self, length: usize, call: fn(&mut dyn Writer, &Batch) -> Result<i32>) -> Result<i32> {
        let rows = Batch::load(self.schema.clone(), &mut self.input, length)?;
        let status = self.writer().and_then(|writer| call(writer, &rows));
        self.input = rows.into_buffer();
        status
    }

    pub fn sink_validate(&mut self, make: Make, length: usize) -> Result<i32> {
        make().validate(&self.sink(length)?).map(|()| OK)
    }

    pub fn sink_describe(&mut self, make: Make, length: usize) -> Result<i32> {
        Ok(reply(&make().describe(&self.sink(length)?)?.into_json()))
    }

    pub fn sink_read(&mut self, make: Make, length: usize) -> Result<i32> {
        let mut out = BufWriter::with_capacity(64 << 10, sys::stdout());
        make().read(&self.sink(length)?, &mut out)?;
        out.flush()?;
        Ok(OK)
    }

    pub fn sink_open(&mut self, make: Make, length: usize) -> Result<i32> {
        let message = self.message(length)?;
        let sink = Sink::from_json(&message)?;
        if message["role"].text() == "coordinator" {
            let coordinator = self.coordinator.insert(make().coordinator(&sink)?);
            return Ok(reply(&Json::object().with("idle_ms", idle_millis(coordinator.idle_interval()))));
        }
        let writer = self.writer.insert(make().writer(&sink)?);
        self.schema = Arc::new(sink.schema);
        let opened = match writer.buckets() {
            Some(Buckets::Columns(columns)) => Json::object().with("bucket_by", columns.into_iter().collect::<Json>()),
            Some(Buckets::Computed(rule)) if rule.is_empty() => {
                return Err(Error::fatal("the rule of the buckets has no name"))
            }
            Some(Buckets::Computed(rule)) => Json::object().with("bucketing", rule),
            None => Json::object(),
        };
        let opened = opened.with("changelog", writer.changelog()).with("disposable", writer.disposable());
        Ok(reply(&opened.with("idle_ms", idle_millis(writer.idle_interval()))))
    }

    pub fn sink_begin_epoch(&mut self, _: Make, length: usize) -> Result<i32> {
        let epoch = Epoch::from_json(&self.message(length)?)?;
        self.writer()?.begin_epoch(&epoch).map(|()| OK)
    }

    pub fn sink_bucket(&mut self, _: Make, length: usize) -> Result<i32> {
        self.with_rows(length, |writer, rows| {
            sys::reply(&runs(writer, rows)?);
            Ok(OK)
        })
    }

    pub fn sink_write(&mut self, _: Make, length: usize) -> Result<i32> {
        self.with_rows(length, |writer, rows| {
            writer.write(rows)?;
            Ok(if writer.durable() { DURABLE } else { OK })
        })
    }

    pub fn sink_barrier(&mut self, _: Make, length: usize) -> Result<i32> {
        let epoch = Epoch::from_json(&self.message(length)?)?;
        let metadata = self.writer()?.barrier(&epoch)?;
        Ok(reply(&Json::object().with("metadata", (!metadata.is_empty()).then(|| base64::encode(&metadata)))))
    }

    pub fn sink_commit(&mut self, _: Make, length: usize) -> Result<i32> {
        let commit = Commit::from_json(&self.message(length)?)?;
        Ok(reply(&Json::object().with("attempt", self.coordinator()?.commit(&commit)?.attempt)))
    }

    pub fn sink_abort(&mut self, _: Make, length: usize) -> Result<i32> {
        let abort = Abort::from_json(&self.message(length)?);
        self.coordinator()?.abort(&abort).map(|()| OK)
    }

    pub fn sink_settle(&mut self, _: Make, _: usize) -> Result<i32> {
        self.coordinator()?.settle().map(|()| OK)
    }

    pub fn sink_idle(&mut self, _: Make, _: usize) -> Result<i32> {
        self.writer.as_mut().map(|writer| writer.idle()).transpose()?;
        self.coordinator.as_mut().map(|coordinator| coordinator.idle()).transpose()?;
        Ok(OK)
    }

    pub fn sink_drop(&mut self, _: Make, _: usize) -> Result<i32> {
        self.writer.take().map(|mut writer| writer.close()).transpose()?;
        self.coordinator.take().map(|mut coordinator| coordinator.close()).transpose()?;
        Ok(OK)
    }
}

/// The reply of `sink_bucket`.
fn runs(writer: &mut dyn Writer, rows: &Batch) -> Result<Vec<u8>> {
    let (mut runs, mut value, mut last) = (Vec::new(), Vec::new(), Vec::new());
    let (mut count, mut count_at) = (0u32, 0);
    for row in rows.rows() {
        value.clear();
        writer.bucket(row, &mut value)?;
        if count == 0 || value != last {
            last.clone_from(&value);
            // Only a hashed value has the full length, so it cannot equal one that is not.
            if value.len() >= MAX_BUCKET {
                let digest = bytework::sha256(&value)?;
                value.splice(MAX_BUCKET - digest.len().., digest);
            }
            (count, count_at) = (0, runs.len());
            runs.extend([0; 4].iter().chain(&(value.len() as u32).to_le_bytes()).chain(&value));
        }
        count += 1;
        runs[count_at..][..4].copy_from_slice(&count.to_le_bytes());
    }
    Ok(runs)
}
