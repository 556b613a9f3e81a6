//! A connection on which requests are pipelined.

use std::io::{BufReader, Write};
use std::time::Duration;

use sinkhost::json::Json;
use sinkhost::net::{Connect, Socket};
use sinkhost::{clock, random, Error, ErrorKind, Result};

use crate::config::Config;
use crate::protocol::{self, Frame};

const BUFFER: usize = 64 << 10;

pub struct Connection {
    socket: BufReader<Socket>,
    unsent: Vec<u8>,
    /// The start of the subjects on which we get replies. A request's id follows it.
    inbox: String,
    last_id: u64,
    timeout: Duration,
    /// The server's latest `INFO`.
    pub info: Json,
}

pub struct Reply {
    pub id: u64,
    /// `None` if nothing listened to the request's subject.
    pub body: Option<Vec<u8>>,
}

impl Connection {
    /// Tries the servers in order, as long as they fail in a way that may pass.
    pub fn open(config: &Config) -> Result<Self> {
        let mut outcome = Err(Error::new(ErrorKind::InvalidConfig, "url names no server"));
        for server in &config.servers {
            outcome = Self::open_one(config, server).map_err(nothing_published);
            if !matches!(&outcome, Err(error) if error.kind() == ErrorKind::Retryable) {
                break;
            }
        }
        outcome
    }

    fn open_one(config: &Config, server: &str) -> Result<Self> {
        let mut socket = BufReader::with_capacity(BUFFER, Connect::to(server).timeout(config.timeout).open()?);
        let info = match protocol::read(&mut socket)? {
            Frame::Info(info) => info,
            _ => return Err(Error::new(ErrorKind::Fatal, format!("{server} does not greet as NATS does"))),
        };
        let tls = config.needs_tls || info["tls_required"].is_true();
        if tls && !info["tls_required"].is_true() && !info["tls_available"].is_true() {
            return Err(Error::new(ErrorKind::InvalidConfig, format!("{server} does not offer TLS")));
        } else if tls && !socket.buffer().is_empty() {
            // These would be taken for bytes that came under TLS.
            return Err(Error::new(ErrorKind::Retryable, format!("{server} sent more than its greeting before TLS")));
        } else if tls {
            socket.get_mut().start_tls(&config.tls)?;
        }

        let mut name = [0; 16];
        random::fill(&mut name)?;
        let inbox = format!("_INBOX.{:032x}.", u128::from_le_bytes(name));
        let hello = config.login.clone().with("name", "sinkhost").with("lang", "rust").with("protocol", 1);
        let hello =
            hello.with("verbose", false).with("tls_required", tls).with("headers", true).with("no_responders", true);
        let unsent = format!("CONNECT {hello}\r\nSUB {inbox}* 1\r\nPING\r\n").into_bytes();
        let mut connection = Self { socket, unsent, inbox, last_id: 0, timeout: config.timeout, info };
        let deadline = clock::monotonic() + config.timeout;
        while connection.frame(deadline)? != Frame::Pong {}
        Ok(connection)
    }

    /// Sends a request, perhaps only with the next `receive`, and gives its id. Ids rise.
    pub fn send(&mut self, subject: &str, body: &[u8]) -> Result<u64> {
        self.last_id += 1;
        write!(self.unsent, "PUB {subject} {}{} {}\r\n", self.inbox, self.last_id, body.len())?;
        self.unsent.extend_from_slice(body);
        self.unsent.extend_from_slice(b"\r\n");
        if self.unsent.len() >= BUFFER {
            self.flush()?;
        }
        Ok(self.last_id)
    }

    /// Waits for the next reply to any request.
    pub fn receive(&mut self) -> Result<Reply> {
        let deadline = clock::monotonic() + self.timeout;
        loop {
            if let Frame::Message { subject, no_responders, body } = self.frame(deadline)? {
                if let Some(id) = subject.strip_prefix(&self.inbox).and_then(|id| id.parse().ok()) {
                    return Ok(Reply { id, body: (!no_responders).then_some(body) });
                }
            }
        }
    }

    /// Answers the server's pings while no reply is awaited. It fails if the connection has ended.
    pub fn attend(&mut self) -> Result<()> {
        while !self.socket.buffer().is_empty() || self.socket.get_ref().readable(Duration::ZERO)? {
            self.frame(clock::monotonic() + self.timeout)?;
        }
        self.flush()
    }

    /// The deadline is the caller's, so that pings cannot put it off.
    fn frame(&mut self, deadline: Duration) -> Result<Frame> {
        self.flush()?;
        if self.socket.buffer().is_empty() {
            let left = deadline.saturating_sub(clock::monotonic());
            if !self.socket.get_ref().readable(left)? {
                return Err(Error::new(ErrorKind::Retryable, format!("NATS did not answer within {:?}", self.timeout)));
            }
        }
        let frame = protocol::read(&mut self.socket)?;
        match &frame {
            Frame::Ping => self.unsent.extend_from_slice(b"PONG\r\n"),
            Frame::Info(info) => self.info = info.clone(),
            _ => {}
        }
        Ok(frame)
    }

    fn flush(&mut self) -> Result<()> {
        self.socket.get_mut().write_all(&self.unsent)?;
        self.unsent.clear();
        Ok(())
    }
}

/// For a failure before the first row, whose outcome is thus known.
pub fn nothing_published(error: Error) -> Error {
    match error.kind() {
        ErrorKind::OutcomeUnknown => error.with_kind(ErrorKind::Retryable),
        _ => error,
    }
}
