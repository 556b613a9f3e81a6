//! Publishes rows to NATS JetStream as JSON messages, at least once.

#![forbid(unsafe_code)]

mod config;
mod connection;
mod jetstream;
mod protocol;

use std::collections::BTreeMap;
use std::io::{self, Read};
use std::time::Duration;

use sinkhost::json::Json;
use sinkhost::{log, Batch, Connector, Encoder, Epoch, Error, ErrorKind, Result, Row, Sink, Writer};

use config::Config;
use connection::{nothing_published, Connection};
use jetstream::Stream;

/// The most messages that are sent and not confirmed.
const WINDOW: usize = 1024;

sinkhost::register!(Nats);

struct Nats;

impl Connector for Nats {
    fn validate(&self, sink: &Sink) -> Result<()> {
        let config = Config::of(sink)?;
        find_stream(&mut Connection::open(&config)?, &config).map(drop).map_err(nothing_published)
    }

    fn writer(&self, sink: &Sink) -> Result<Box<dyn Writer>> {
        let config = Config::of(sink)?;
        let mut connection = Connection::open(&config)?;
        let stream = find_stream(&mut connection, &config).map_err(nothing_published)?;
        if let (None, Some(name)) = (stream, &config.create_stream) {
            Stream::create(&mut connection, name, &config.subject)?;
        }
        let encoder = Encoder::new(&sink.schema, &config.encoding)?;
        Ok(Box::new(Publisher { config, connection: Some(connection), encoder }))
    }

    fn read(&self, sink: &Sink, out: &mut dyn io::Write) -> Result<()> {
        let config = Config::of(sink)?;
        let mut connection = Connection::open(&config)?;
        Stream::find(&mut connection, &config.subject)?
            .map_or(Ok(()), |s| s.print(&mut connection, &config.subject, out))
    }
}

/// `None` is a stream that may be created.
fn find_stream(connection: &mut Connection, config: &Config) -> Result<Option<Stream>> {
    match Stream::find(connection, &config.subject)? {
        Some(stream) => stream.check_writable().map(|()| Some(stream)),
        None if config.create_stream.is_some() => Ok(None),
        None => {
            let message = format!("no stream takes the subject {}; add one, or set create_stream", config.subject);
            Err(Error::new(ErrorKind::TargetMismatch, message))
        }
    }
}

struct Publisher {
    config: Config,
    connection: Option<Connection>,
    encoder: Encoder,
}

impl Writer for Publisher {
    /// Returns once every row is confirmed, which leaves the barrier nothing to wait for.
    fn write(&mut self, rows: &Batch) -> Result<()> {
        let mut records = Vec::new();
        self.encoder.write(rows)?;
        self.encoder.read_to_end(&mut records)?;

        // Nothing is unconfirmed between calls, so a connection that has ended since can be replaced.
        if let Err(error) = self.idle() {
            log::info(error.context("connecting again"));
        }
        let mut connection = self.connection.take().map_or_else(|| Connection::open(&self.config), Ok)?;
        publish(&mut connection, &self.config.subject, rows, &records).map_err(|error| match error.kind() {
            ErrorKind::Retryable => error.with_kind(ErrorKind::OutcomeUnknown), // other rows may be stored
            _ => error,
        })?;
        self.connection = Some(connection);
        Ok(())
    }

    fn barrier(&mut self, _: &Epoch) -> Result<Vec<u8>> {
        Ok(Vec::new())
    }

    fn durable(&self) -> bool {
        true
    }

    fn changelog(&self) -> bool {
        true
    }

    fn disposable(&self) -> bool {
        true
    }

    fn idle_interval(&self) -> Option<Duration> {
        Some(Duration::from_secs(1))
    }

    fn idle(&mut self) -> Result<()> {
        if let Some(mut connection) = self.connection.take() {
            connection.attend()?;
            self.connection = Some(connection);
        }
        Ok(())
    }
}

/// `records` has each row's message after its size.
fn publish(connection: &mut Connection, subject: &str, rows: &Batch, mut records: &[u8]) -> Result<()> {
    let mut unconfirmed = BTreeMap::new();
    for row in rows.rows() {
        let mut size = [0; 4];
        records.read_exact(&mut size)?;
        let (message, rest) = records.split_at(u32::from_le_bytes(size) as usize);
        records = rest;
        match connection.info["max_payload"].number::<usize>() {
            Some(max) if message.len() > max => {
                row.reject(
                    None,
                    format_args!("its {} bytes of JSON pass the server's max_payload of {max}", message.len()),
                )?;
            }
            _ => drop(unconfirmed.insert(connection.send(subject, message)?, row)),
        }
        if unconfirmed.len() >= WINDOW {
            confirm(connection, &mut unconfirmed, WINDOW / 2)?;
        }
    }
    confirm(connection, &mut unconfirmed, 0)
}

/// Takes acknowledgements until only so many rows lack one.
fn confirm(connection: &mut Connection, unconfirmed: &mut BTreeMap<u64, Row<'_>>, leave: usize) -> Result<()> {
    while unconfirmed.len() > leave {
        let reply = connection.receive()?;
        let body = reply.body.ok_or_else(|| Error::new(ErrorKind::Retryable, "no stream took the message"))?;
        // A plain subscriber of the subject may answer too, and that confirms nothing.
        let ack = Json::parse(&body).unwrap_or_default();
        let stored = !ack["stream"].text().is_empty() && ack["seq"].number().unwrap_or(0u64) > 0;
        if !stored && jetstream::error_code(&ack).is_none() {
            continue;
        }
        match unconfirmed.remove(&reply.id) {
            Some(row) if jetstream::error_code(&ack) == Some(jetstream::MESSAGE_TOO_LARGE) => {
                row.reject(None, "its JSON passes the stream's max_msg_size")?;
            }
            _ => jetstream::check(&ack)?,
        }
    }
    Ok(())
}
