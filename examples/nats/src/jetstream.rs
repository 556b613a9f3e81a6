//! JetStream's API, which is requests and replies in JSON.

use std::collections::BTreeMap;
use std::io;

use sinkhost::json::Json;
use sinkhost::{log, Error, ErrorKind, Result};

use crate::connection::Connection;

const NO_MESSAGE: u32 = 10037;
const NOT_ENABLED_FOR_ACCOUNT: u32 = 10039;
const NOT_ENABLED: u32 = 10076;
const ACCOUNT_FULL: u32 = 10002;
pub const MESSAGE_TOO_LARGE: u32 = 10054;

/// So few that replies of the default `max_payload` stay below the 64 MiB at which a server drops a client.
const READ_WINDOW: u64 = 32;

pub fn error_code(answer: &Json) -> Option<u32> {
    answer["error"]["err_code"].number()
}

/// Fails if the answer is an error.
pub fn check(answer: &Json) -> Result<()> {
    let error = &answer["error"];
    let kind = match (error_code(answer), error["code"].number()) {
        _ if error.is_null() => return Ok(()),
        (Some(NOT_ENABLED | NOT_ENABLED_FOR_ACCOUNT), _) => ErrorKind::TargetMismatch,
        // Among these are a full stream, which its consumers may empty, and the election of a leader.
        (Some(ACCOUNT_FULL), _) | (_, Some(429 | 503)) => ErrorKind::Retryable,
        (_, Some(400 | 404)) => ErrorKind::TargetMismatch,
        _ => ErrorKind::Fatal,
    };
    Err(Error::new(kind, format!("JetStream says: {}", error["description"].text())))
}

fn parse(connection: &Connection, body: Option<Vec<u8>>) -> Result<Json> {
    match body {
        Some(body) => Json::parse(&body).map_err(|error| error.context("JetStream's answer")),
        None if connection.info["jetstream"].is_true() => {
            Err(Error::new(ErrorKind::Retryable, "JetStream is not ready"))
        }
        None => {
            Err(Error::new(ErrorKind::TargetMismatch, "JetStream is not enabled; start the server with --jetstream"))
        }
    }
}

fn ask(connection: &mut Connection, operation: &str, request: &Json) -> Result<Json> {
    let id = connection.send(&format!("$JS.API.{operation}"), request.to_string().as_bytes())?;
    loop {
        let reply = connection.receive()?;
        if reply.id == id {
            let answer = parse(connection, reply.body)?;
            return check(&answer).map(|()| answer);
        }
    }
}

/// What the server says of a stream.
pub struct Stream(Json);

impl Stream {
    /// The one that takes the subject.
    pub fn find(connection: &mut Connection, subject: &str) -> Result<Option<Self>> {
        let names = ask(connection, "STREAM.NAMES", &Json::object().with("subject", subject))?;
        let name = names["streams"].elements().first().map(Json::text);
        name.map(|name| ask(connection, &format!("STREAM.INFO.{name}"), &Json::object()).map(Self)).transpose()
    }

    /// Parallel writers may all do this: a server takes a repeated request for the same stream.
    pub fn create(connection: &mut Connection, name: &str, subject: &str) -> Result<Self> {
        let config =
            Json::object().with("name", name).with("subjects", Json::from_iter([subject])).with("storage", "file");
        let created = ask(connection, &format!("STREAM.CREATE.{name}"), &config);
        created.map(Self).map_err(|error| error.context(format_args!("creating the stream {name}")))
    }

    fn name(&self) -> &str {
        self.0["config"]["name"].text()
    }

    pub fn check_writable(&self) -> Result<()> {
        for setting in ["no_ack", "sealed"] {
            if self.0["config"][setting].is_true() {
                let message = format!("the stream {} confirms no messages, since it has {setting} set", self.name());
                return Err(Error::new(ErrorKind::TargetMismatch, message));
            }
        }
        if self.0["config"]["storage"].text() == "memory" {
            log::warning(format_args!("the stream {} is in memory, so its rows go with its servers", self.name()));
        }
        Ok(())
    }

    /// Prints the subject's messages in order. It takes no consumer, which would change the stream.
    pub fn print(&self, connection: &mut Connection, subject: &str, out: &mut dyn io::Write) -> Result<()> {
        let operation = format!("$JS.API.STREAM.MSG.GET.{}", self.name());
        let [first, last] = ["first_seq", "last_seq"].map(|name| self.0["state"][name].number::<u64>().unwrap_or(0));
        for start in (first.max(1)..=last).step_by(READ_WINDOW as usize) {
            let window = start..=last.min(start + READ_WINDOW - 1);
            for sequence in window.clone() {
                connection.send(&operation, Json::object().with("seq", sequence).to_string().as_bytes())?;
            }
            let replies = window.map(|_| connection.receive().map(|reply| (reply.id, reply.body)));
            for body in replies.collect::<Result<BTreeMap<_, _>>>()?.into_values() {
                let answer = parse(connection, body)?;
                if error_code(&answer) != Some(NO_MESSAGE) {
                    check(&answer)?;
                }
                if answer["message"]["subject"].text() == subject {
                    out.write_all(&answer["message"]["data"].base64()?)?;
                    out.write_all(b"\n")?;
                }
            }
        }
        Ok(())
    }
}
