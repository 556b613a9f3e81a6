//! Writes JSON lines into a folder, exactly once. Each epoch is staged as a hidden file, which a
//! rename then publishes.

#![forbid(unsafe_code)]

use std::io;
use std::path::PathBuf;

use sinkhost::fs::{self, File};
use sinkhost::{Abort, Batch, Commit, Committed, Connector, Coordinator, Encoder, Encoding, Epoch};
use sinkhost::{Error, ErrorKind, Mode, Result, Schema, Sink, SinkType, Writer};

#[cfg(test)]
mod tests;

sinkhost::register!(JsonLines);

struct JsonLines;

impl Connector for JsonLines {
    /// Changes nothing. The host has already checked the properties against connector.yaml.
    fn validate(&self, sink: &Sink) -> Result<()> {
        let Folder(path) = Folder::of(sink)?;
        if fs::exists(&path)? && !fs::metadata(&path)?.is_dir {
            let message = format!("{} is not a folder", path.display());
            return Err(Error::new(ErrorKind::TargetMismatch, message));
        }
        Ok(())
    }

    fn writer(&self, sink: &Sink) -> Result<Box<dyn Writer>> {
        let folder = Folder::of(sink)?;
        fs::create_dir_all(&folder.0)?;
        Ok(Box::new(Stager {
            folder,
            schema: sink.schema.clone(),
            encoding: match sink.sink_type {
                SinkType::AppendOnly => Encoding::json(),
                _ => Encoding::json().op_field("op"),
            },
            open: None,
        }))
    }

    fn coordinator(&self, sink: &Sink) -> Result<Box<dyn Coordinator>> {
        Ok(Box::new(Folder::of(sink)?))
    }

    /// Lets `sinkhost plugin test` see what has arrived.
    fn read(&self, sink: &Sink, out: &mut dyn io::Write) -> Result<()> {
        let Folder(path) = Folder::of(sink)?;
        if fs::exists(&path)? {
            for name in fs::list(&path)?.iter().filter(|n| n.ends_with(".json")) {
                io::copy(&mut File::open(path.join(name))?, out)?;
            }
        }
        Ok(())
    }
}

struct Stager {
    folder: Folder,
    schema: Schema,
    encoding: Encoding,
    open: Option<(File, Encoder)>,
}

impl Writer for Stager {
    /// Asks for every change, since a file records changes and does not apply them.
    fn changelog(&self) -> bool {
        true
    }

    fn begin_epoch(&mut self, epoch: &Epoch) -> Result<()> {
        let file = File::create(self.folder.staged(&epoch.stage))?;
        let encoder = Encoder::to_file(&self.schema, &self.encoding, &file)?;
        self.open = Some((file, encoder));
        Ok(())
    }

    fn write(&mut self, rows: &Batch) -> Result<()> {
        let (_, encoder) = self.open.as_mut().expect("an epoch has begun");
        encoder.write(rows)?;
        Ok(())
    }

    /// Returns only once the rows would survive a power failure.
    fn barrier(&mut self, epoch: &Epoch) -> Result<Vec<u8>> {
        let (file, _) = self.open.take().expect("an epoch has begun");
        file.sync_all()?;
        if epoch.mode == Mode::Local {
            self.folder.publish(epoch.number, &epoch.stage)?;
        }
        fs::sync_dir(&self.folder.0)?;
        Ok(Vec::new())
    }
}

struct Folder(PathBuf);

impl Folder {
    fn of(sink: &Sink) -> Result<Self> {
        sink.property("path").map(Self)
    }

    fn staged(&self, stage: &str) -> PathBuf {
        self.0.join(format!(".{stage}.staged"))
    }

    fn published(&self, epoch: u64, stage: &str) -> PathBuf {
        self.0.join(format!("{epoch:020}-{stage}.json"))
    }

    fn publish(&self, epoch: u64, stage: &str) -> io::Result<()> {
        fs::rename(self.staged(stage), self.published(epoch, stage))
    }
}

impl Coordinator for Folder {
    /// Can be repeated after a crash at any point. A published file is its own marker.
    fn commit(&mut self, commit: &Commit) -> Result<Committed> {
        let mut waiting = Vec::new();
        for stage in &commit.stages {
            if fs::exists(self.staged(&stage.id))? {
                waiting.push(stage);
            } else if !fs::exists(self.published(stage.epoch, &stage.id))? {
                let message = format!("stage {} is neither staged nor published", stage.id);
                return Err(Error::new(ErrorKind::Fatal, message));
            }
        }
        for stage in waiting {
            self.publish(stage.epoch, &stage.id)?;
        }
        fs::sync_dir(&self.0)?;
        Ok(Committed::default())
    }

    fn abort(&mut self, abort: &Abort) -> Result<()> {
        for stage in &abort.stages {
            match fs::remove_file(self.staged(stage)) {
                Err(error) if error.kind() == io::ErrorKind::NotFound => {}
                other => other?,
            }
        }
        Ok(())
    }
}
