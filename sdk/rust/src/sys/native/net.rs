use std::io::{self, Read, Write};
use std::net::{Shutdown, SocketAddr, TcpStream, ToSocketAddrs};
use std::time::Duration;

use super::needs_host;
use crate::json::Json;
use crate::net::Connection;
use crate::{Error, ErrorKind, Result};

#[derive(Debug)]
pub struct Socket(TcpStream, SocketAddr);

/// The standard library refuses a timeout of zero.
fn positive(timeout: Duration) -> Duration {
    timeout.max(Duration::from_micros(1))
}

fn timed<T>(result: io::Result<T>) -> io::Result<T> {
    result
        .map_err(|error| if error.kind() == io::ErrorKind::WouldBlock { io::ErrorKind::TimedOut.into() } else { error })
}

impl Socket {
    pub fn connect(request: &Json, timeout: Option<Duration>) -> Result<Self> {
        if !request["tls"].is_null() {
            return needs_host("TLS");
        }
        let address = request["address"].text();
        let timeout = positive(timeout.unwrap_or(Duration::from_secs(30)));
        let stream = address.to_socket_addrs().and_then(|all| {
            let none = Err(io::ErrorKind::NotFound.into());
            all.fold(none, |last, address| last.or_else(|_: io::Error| TcpStream::connect_timeout(&address, timeout)))
        });
        stream.and_then(|stream| stream.peer_addr().map(|peer| Self(stream, peer))).map_err(|error| {
            let kind = if error.kind() == io::ErrorKind::InvalidInput {
                ErrorKind::InvalidConfig
            } else {
                ErrorKind::Retryable
            };
            Error::new(kind, format!("cannot connect to {address}: {error}"))
        })
    }

    pub fn start_tls(&self, _: &Json, _: Option<Duration>) -> Result<()> {
        needs_host("TLS")
    }

    pub fn status(&self) -> Result<Connection> {
        let broken = |error| Error::new(ErrorKind::Retryable, error);
        let closed = self.peek(Duration::ZERO).map_err(broken)? == Some(0);
        Ok(Connection { remote: self.1.to_string(), protocol: None, closed })
    }

    fn peek(&self, within: Duration) -> io::Result<Option<usize>> {
        self.0.set_read_timeout(Some(positive(within)))?;
        match timed(self.0.peek(&mut [0])) {
            Err(error) if error.kind() == io::ErrorKind::TimedOut => Ok(None),
            other => other.map(Some),
        }
    }

    pub fn read(&self, bytes: &mut [u8], timeout: Option<Duration>) -> io::Result<usize> {
        self.0.set_read_timeout(timeout.map(positive))?;
        timed((&self.0).read(bytes))
    }

    pub fn write(&self, bytes: &[u8], timeout: Option<Duration>) -> io::Result<usize> {
        self.0.set_write_timeout(timeout.map(positive))?;
        timed((&self.0).write(bytes))
    }

    pub fn readable(&self, within: Duration) -> io::Result<bool> {
        Ok(self.peek(within)?.is_some())
    }

    pub fn close_write(&self) -> io::Result<()> {
        self.0.shutdown(Shutdown::Write)
    }
}
