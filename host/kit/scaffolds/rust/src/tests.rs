use sinkhost::batch::Builder;
use sinkhost::{testing, Field, Op, Stage, Type, Value};

use super::*;

fn sink(folder: &testing::Folder) -> Sink {
    let schema = Schema::new(vec![Field::new("id", Type::Int64)], &[]);
    let path = folder.path().join("out").display().to_string();
    Sink::new(SinkType::AppendOnly, schema, &[("path", &path)])
}

/// Writes an epoch of one row, whose id is the epoch's number.
fn write(sink: &Sink, number: u64, mode: Mode) -> Result<Stage> {
    let epoch = Epoch::new(number, &format!("{number:032x}"), mode);
    let mut rows = Builder::new(&sink.schema)?;
    rows.push(Op::Insert, &[Value::Int64(number as i64)])?;

    let mut writer = JsonLines.writer(sink)?;
    writer.begin_epoch(&epoch)?;
    writer.write(&rows.finish()?)?;
    Ok(Stage::new(&epoch, writer.barrier(&epoch)?))
}

fn visible(sink: &Sink) -> Result<String> {
    let mut lines = Vec::new();
    JsonLines.read(sink, &mut lines)?;
    Ok(String::from_utf8_lossy(&lines).into_owned())
}

#[test]
fn a_repeated_commit_publishes_once() -> Result<()> {
    let folder = testing::Folder::new()?;
    let sink = sink(&folder);
    let commit = Commit::new(1, vec![write(&sink, 1, Mode::Coordinated)?]);
    assert_eq!(visible(&sink)?, "");
    for _ in 0..2 {
        JsonLines.coordinator(&sink)?.commit(&commit)?;
        assert_eq!(visible(&sink)?, "{\"id\":1}\n");
    }
    Ok(())
}

#[test]
fn an_aborted_stage_cannot_be_committed() -> Result<()> {
    let folder = testing::Folder::new()?;
    let sink = sink(&folder);
    let stage = write(&sink, 1, Mode::Coordinated)?;
    let mut coordinator = JsonLines.coordinator(&sink)?;
    coordinator.abort(&Abort::new(vec![stage.id.clone()]))?;
    assert!(coordinator.commit(&Commit::new(1, vec![stage])).is_err());
    assert_eq!(visible(&sink)?, "");
    Ok(())
}

#[test]
fn a_local_epoch_is_visible_at_its_barrier() -> Result<()> {
    let folder = testing::Folder::new()?;
    let sink = sink(&folder);
    write(&sink, 7, Mode::Local)?;
    assert_eq!(visible(&sink)?, "{\"id\":7}\n");
    Ok(())
}
