//! TCP and TLS, to the addresses that the operator has granted. Without a host, TLS is `Unsupported`.
//!
//! ```no_run
//! use std::{io::Write, time::Duration};
//! use sinkhost::net::{Connect, Tls};
//!
//! let mut socket = Connect::to("db:5432").tls(Tls::new()).timeout(Duration::from_secs(30)).open()?;
//! socket.write_all(b"hello")?;
//! # Ok::<(), sinkhost::Error>(())
//! ```

use std::io::{self, Read, Write};
use std::time::Duration;

use crate::json::Json;
use crate::{sys, Error, ErrorKind, Result};

/// How much of a server's certificate is checked.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Verify {
    /// The chain and the name, which is the default.
    Full,
    /// The chain only.
    Ca,
    /// Nothing.
    None,
}

/// The settings of TLS 1.2 or later. Certificates and keys are PEM text.
#[derive(Clone)]
#[must_use]
pub struct Tls(Json);

impl Default for Tls {
    fn default() -> Self {
        Self::new()
    }
}

impl Tls {
    /// Checks the server's certificate against the machine's roots and the address's host.
    pub fn new() -> Self {
        Self(Json::object())
    }

    /// The name to ask for and to check.
    pub fn server_name(self, name: &str) -> Self {
        Self(self.0.with("server_name", name))
    }

    /// Checks less.
    pub fn verify(self, verify: Verify) -> Self {
        Self(self.0.with("verify", ["full", "ca", "none"][verify as usize]))
    }

    /// Replaces the machine's roots.
    pub fn ca(self, pem: &str) -> Self {
        Self(self.0.with("ca", pem))
    }

    /// Identifies the client.
    pub fn identity(self, certificate: &str, key: &str) -> Self {
        Self(self.0.with("certificate", certificate).with("key", key))
    }

    /// The protocols to offer.
    pub fn alpn(self, protocols: &[&str]) -> Self {
        Self(self.0.with("alpn", protocols.iter().copied().collect::<Json>()))
    }
}

/// A connection that is yet to be opened.
#[derive(Clone)]
#[must_use]
pub struct Connect {
    request: Json,
    timeout: Option<Duration>,
}

impl Connect {
    /// The address is `HOST:PORT`. The host resolves the name.
    pub fn to(address: &str) -> Self {
        Self { request: Json::object().with("address", address), timeout: None }
    }

    /// Starts TLS at once.
    pub fn tls(self, tls: Tls) -> Self {
        Self { request: self.request.with("tls", tls.0), ..self }
    }

    /// Replaces the host's settings of TCP keep-alive, in whole seconds.
    pub fn keep_alive(self, idle: Duration, interval: Duration, count: u32) -> Self {
        let settings = Json::object().with("idle_s", idle.as_secs()).with("interval_s", interval.as_secs());
        Self { request: self.request.with("keep_alive", settings.with("count", count)), ..self }
    }

    /// Bounds the connect, and becomes the socket's [timeout](Socket::set_timeout).
    pub fn timeout(self, timeout: Duration) -> Self {
        Self { timeout: Some(timeout), ..self }
    }

    /// Connects. The failure is `Denied`, `Retryable` or, for a bad address or certificate, `InvalidConfig`.
    pub fn open(&self) -> Result<Socket> {
        let address = self.request["address"].text().to_owned();
        Ok(Socket { inner: sys::net::Socket::connect(&self.request, self.timeout)?, address, timeout: self.timeout })
    }
}

/// What the host knows of a connection.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Connection {
    /// The IP address and the port that the name led to.
    pub remote: String,
    /// What ALPN agreed on.
    pub protocol: Option<String>,
    /// The peer has ended its side, though bytes may be unread.
    pub closed: bool,
}

/// A connection, whose reads and writes block. It is closed when dropped.
///
/// A write only fills the host's buffer: rows are durable when the target has answered. Both buffers are
/// finite, so read the answers while you pipeline requests. `?` makes `OutcomeUnknown` of a failure or a
/// timeout. The end of the input is no failure: a read gives 0 bytes, and the connector says what that means.
#[derive(Debug)]
pub struct Socket {
    inner: sys::net::Socket,
    address: String,
    timeout: Option<Duration>,
}

impl Socket {
    /// Bounds each read, write and handshake, which then fails with `TimedOut`. Without one, the host stops
    /// the call after the sink's `commit.timeout`.
    pub fn set_timeout(&mut self, timeout: Option<Duration>) {
        self.timeout = timeout;
    }

    /// Shakes hands once everything written has been sent. It works once, and not with unread bytes.
    pub fn start_tls(&mut self, tls: &Tls) -> Result<()> {
        self.inner.start_tls(&tls.0, self.timeout)
    }

    /// Waits for up to this long, which may be zero, and tells whether a read would return at once.
    pub fn readable(&self, within: Duration) -> io::Result<bool> {
        self.explain(self.inner.readable(within))
    }

    /// It fails once the connection has, with the cause.
    pub fn status(&self) -> Result<Connection> {
        self.inner.status()
    }

    /// Ends this side once everything written has been sent. Reads go on.
    pub fn close_write(&mut self) -> io::Result<()> {
        self.explain(self.inner.close_write())
    }

    fn explain<T>(&self, result: io::Result<T>) -> io::Result<T> {
        result.map_err(|error| {
            let kind = error.kind();
            // Under TLS 1.3, the refusal of a client's certificate comes with the first read.
            let cause = match self.inner.status().err().unwrap_or_else(|| Error::from(error)) {
                cause if cause.kind() == ErrorKind::InvalidConfig => cause,
                cause => cause.with_kind(ErrorKind::OutcomeUnknown),
            };
            io::Error::new(kind, cause.context(format_args!("the connection to {}", self.address)))
        })
    }
}

impl Read for Socket {
    fn read(&mut self, bytes: &mut [u8]) -> io::Result<usize> {
        self.explain(self.inner.read(bytes, self.timeout))
    }
}

impl Write for Socket {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.explain(self.inner.write(bytes, self.timeout))
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
