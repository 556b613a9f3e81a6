use std::io;
use std::time::Duration;

use crate::{Abort, Batch, Commit, Committed, Described, Epoch, Error, ErrorKind, Result, Row, Sink};

/// A connector, which [`register!`](crate::register) names. An instance of its module serves one validation,
/// one writer or one coordinator, and no code runs between calls.
#[allow(unused_variables)]
pub trait Connector {
    /// Checks the properties and that the target fits the sink. It changes nothing.
    fn validate(&self, sink: &Sink) -> Result<()>;

    /// Opens one of the sink's parallel writers. No validation may have come before.
    fn writer(&self, sink: &Sink) -> Result<Box<dyn Writer>>;

    /// Opens the coordinator, which an exactly-once connector must have.
    fn coordinator(&self, sink: &Sink) -> Result<Box<dyn Coordinator>> {
        Err(Error::new(ErrorKind::InvalidConfig, "this connector has no coordinator"))
    }

    /// Says which columns the target has, and changes nothing. The sink has no columns.
    fn describe(&self, sink: &Sink) -> Result<Described> {
        Ok(Described::default())
    }

    /// Writes every row that a reader of the target finds now, so that `sinkhost plugin test` can prove
    /// the guarantee: a JSON object a line, spelled as by [`Encoding::json`](crate::Encoding::json).
    ///
    /// For a keyed sink that is the last row of each key or, with [`Writer::changelog`], all changes in
    /// order with the field `op`. A missing target has no rows.
    fn read(&self, sink: &Sink, out: &mut dyn io::Write) -> Result<()> {
        Err(Error::new(ErrorKind::Unsupported, "this connector cannot read its target"))
    }
}

/// Takes a share of a sink's rows: `begin_epoch`, one or more calls of `write`, then `barrier`, for each
/// checkpoint that has rows. After an error, only `close` is called.
///
/// Hold no lock at the target between calls, since another writer may be waiting for it.
#[allow(unused_variables)]
pub trait Writer {
    /// Starts the rows between two checkpoints.
    fn begin_epoch(&mut self, epoch: &Epoch) -> Result<()> {
        Ok(())
    }

    /// Takes rows, of which there is at least one.
    fn write(&mut self, rows: &Batch) -> Result<()>;

    /// Makes the epoch's rows durable: visible in a local epoch, and in a coordinated one staged under
    /// [`Epoch::stage`], invisibly. The result is that stage's metadata, and may be empty.
    fn barrier(&mut self, epoch: &Epoch) -> Result<Vec<u8>>;

    /// Asked after each `write` of a local epoch: whether every row so far is durable and visible, so that
    /// the host need never send those again.
    fn durable(&self) -> bool {
        false
    }

    /// Asked once: whether the target records changes instead of applying them, and so wants every one.
    fn changelog(&self) -> bool {
        false
    }

    /// Asked once: whether the host may drop this writer between epochs, and open another when rows come.
    fn disposable(&self) -> bool {
        false
    }

    /// Asked once: which rows belong in one batch.
    fn buckets(&self) -> Option<Buckets> {
        None
    }

    /// For [`Buckets::Computed`], appends bytes that are equal for two rows just if they belong in one
    /// batch. It must take any row, also one that `write` will reject, and may be called outside an epoch.
    fn bucket(&mut self, row: Row<'_>, out: &mut Vec<u8>) -> Result<()> {
        Err(Error::fatal("the writer asks for computed buckets, and so must implement bucket"))
    }

    /// Asked once: how often `idle` is to be called between other calls.
    fn idle_interval(&self) -> Option<Duration> {
        None
    }

    /// A heartbeat, whose failure is only logged.
    fn idle(&mut self) -> Result<()> {
        Ok(())
    }

    /// Releases the writer before it is dropped, and commits nothing. After a crash neither happens.
    fn close(&mut self) -> Result<()> {
        Ok(())
    }
}

/// Which rows belong in one batch, such as those of a partition. One key's changes stay in order, and
/// other rows only within their bucket.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Buckets {
    /// Those that are equal in the columns at these positions.
    Columns(Vec<usize>),
    /// Those for which [`Writer::bucket`] gives equal bytes. The text names the rule, and is not empty.
    Computed(String),
}

/// Publishes what the writers staged.
pub trait Coordinator {
    /// Makes exactly the given stages visible. After a crash it is called again with the same epoch and
    /// stages, and must then apply nothing twice. It fails if staged data is gone.
    fn commit(&mut self, commit: &Commit) -> Result<Committed>;

    /// Removes whatever was staged under the given ids, which may be nothing.
    fn abort(&mut self, abort: &Abort) -> Result<()>;

    /// No commit so far will be repeated, so markers that were kept only for that may go.
    fn settle(&mut self) -> Result<()> {
        Ok(())
    }

    /// As [`Writer::idle_interval`].
    fn idle_interval(&self) -> Option<Duration> {
        None
    }

    /// As [`Writer::idle`].
    fn idle(&mut self) -> Result<()> {
        Ok(())
    }

    /// As [`Writer::close`].
    fn close(&mut self) -> Result<()> {
        Ok(())
    }
}
