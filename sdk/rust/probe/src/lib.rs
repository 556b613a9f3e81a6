//! Logs what each export is given. Its barrier runs the action that the property `do` names, and returns
//! what that saw as the metadata.

#![forbid(unsafe_code)]

mod actions;
#[path = "../../tests/native/files.rs"]
mod files;

use std::io;
use std::time::Duration;

use sinkhost::{log, Abort, Batch, Buckets, Commit, Committed, Connector, Coordinator, Described, Epoch};
use sinkhost::{Error, ErrorKind, Result, Row, Sink, Writer};

sinkhost::register!(Probe);

struct Probe;

impl Connector for Probe {
    fn validate(&self, sink: &Sink) -> Result<()> {
        use ErrorKind::*;
        let kinds =
            [InvalidConfig, BadData, TargetMismatch, Denied, Exhausted, Retryable, OutcomeUnknown, Fenced, Fatal];
        sink.optional::<usize>("fail")?.map_or(Ok(()), |at| Err(Error::new(kinds[at], "as \"asked\"\n")))
    }

    fn writer(&self, sink: &Sink) -> Result<Box<dyn Writer>> {
        Ok(Box::new(Open::new(sink)))
    }

    fn coordinator(&self, sink: &Sink) -> Result<Box<dyn Coordinator>> {
        Ok(Box::new(Open::new(sink)))
    }

    fn describe(&self, sink: &Sink) -> Result<Described> {
        let mut described = Described::default();
        described.schema = Some(sink.schema.clone());
        described.id = Some(sink.name.clone());
        described.refers_to = vec![sink.database.clone()];
        Ok(described)
    }

    fn read(&self, sink: &Sink, out: &mut dyn io::Write) -> Result<()> {
        Ok((0..sink.property::<u32>("rows")?).try_for_each(|id| writeln!(out, "{{\"id\":{id}}}"))?)
    }
}

struct Open {
    sink: Sink,
    kept: Vec<Batch>,
}

impl Open {
    fn new(sink: &Sink) -> Self {
        let Sink { name, database, sink_type, mode, timeline, generation, .. } = sink;
        log::info(format_args!("open {name} {database} {sink_type:?} {mode:?} {timeline} {generation}"));
        Self { sink: sink.clone(), kept: Vec::new() }
    }

    fn has(&self, name: &str) -> bool {
        self.sink.properties.contains_key(name)
    }
}

fn say(what: impl std::fmt::Display) -> Result<()> {
    log::info(what);
    Ok(())
}

impl Writer for Open {
    fn begin_epoch(&mut self, epoch: &Epoch) -> Result<()> {
        if let Some(alter) = &epoch.alter {
            let (truncate, dropped, defaults, row) =
                (alter.truncate, &alter.drop, &alter.defaults, alter.default_row()?);
            say(format_args!("alter {truncate} {dropped:?} {} {defaults:?} {row:?}", alter.add[0].name))?;
        }
        say(format_args!("begin {} {} {:?}", epoch.number, epoch.stage, epoch.mode))
    }

    fn write(&mut self, rows: &Batch) -> Result<()> {
        self.kept.push(rows.clone());
        self.sink.optional("reject")?.map_or(Ok(()), |row| rows.row(row).reject(Some("name"), "not wanted"))
    }

    fn barrier(&mut self, _: &Epoch) -> Result<Vec<u8>> {
        actions::run(&self.sink, &std::mem::take(&mut self.kept))
    }

    fn durable(&self) -> bool {
        self.has("everything")
    }

    fn changelog(&self) -> bool {
        self.has("everything")
    }

    fn disposable(&self) -> bool {
        self.has("everything")
    }

    fn buckets(&self) -> Option<Buckets> {
        let computed = self.has("everything").then(|| Buckets::Computed("name".to_owned()));
        computed.or_else(|| self.has("bucket_by").then(|| Buckets::Columns(vec![1, 0])))
    }

    fn bucket(&mut self, row: Row<'_>, out: &mut Vec<u8>) -> Result<()> {
        out.extend(row.get::<&str>(1)?.unwrap_or_default().bytes());
        Ok(())
    }

    fn idle_interval(&self) -> Option<Duration> {
        self.has("everything").then_some(Duration::from_secs(3600))
    }

    fn idle(&mut self) -> Result<()> {
        say("writer idle")
    }

    fn close(&mut self) -> Result<()> {
        say("writer close")
    }
}

impl Coordinator for Open {
    fn commit(&mut self, commit: &Commit) -> Result<Committed> {
        say(format_args!("{commit:?}")).map(|()| Committed::earlier(&commit.stages[0].id))
    }

    fn abort(&mut self, abort: &Abort) -> Result<()> {
        say(format_args!("{abort:?}"))
    }

    fn settle(&mut self) -> Result<()> {
        say("settle")
    }

    fn idle_interval(&self) -> Option<Duration> {
        Some(Duration::MAX)
    }

    fn idle(&mut self) -> Result<()> {
        say("coordinator idle")
    }

    fn close(&mut self) -> Result<()> {
        say("coordinator close")
    }
}
