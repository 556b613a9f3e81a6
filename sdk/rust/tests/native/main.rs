//! One program for all tests, since linking takes longer than they do.

mod batches;
mod files;
mod json;
mod sockets;

/// Xorshift, so that a failure can be repeated.
struct Random(u64);

impl Random {
    fn below(&mut self, limit: usize) -> usize {
        self.0 ^= self.0 << 13;
        self.0 ^= self.0 >> 7;
        self.0 ^= self.0 << 17;
        (self.0 >> 16) as usize % limit
    }
}

#[test]
fn files_work_natively() -> sinkhost::Result<()> {
    files::exercise(sinkhost::testing::Folder::new()?.path())
}

#[test]
fn properties_are_parsed_and_never_shown() {
    use sinkhost::{ErrorKind, Schema, Sink, SinkType};

    let given = [("wait", "1500"), ("password", "secret"), ("header.a", "1"), ("headers", "2")];
    let sink = Sink::new(SinkType::Upsert, Schema::default(), &given);
    assert_eq!(sink.duration("wait"), Ok(std::time::Duration::from_millis(1500)));
    assert_eq!(sink.optional::<bool>("absent"), Ok(None));
    assert_eq!(sink.prefixed("header.").collect::<Vec<_>>(), [("a", "1")]);
    for (name, message) in [("absent", "is missing"), ("password", "is not a valid u8")] {
        let error = sink.property::<u8>(name).unwrap_err();
        assert_eq!(
            (error.kind(), error.to_string()),
            (ErrorKind::InvalidConfig, format!("property {name:?} {message}"))
        );
    }
}
