use std::io;
use std::time::Duration;

use super::wasi::{self, Errno, Fd, Ready};
use super::{checked, host, result, send};
use crate::json::Json;
use crate::net::Connection;
use crate::{Error, ErrorKind, Result};

const SHUT_WRITE: u32 = 2;

#[derive(Debug)]
pub struct Socket {
    fd: Fd,
    address: String,
}

impl Socket {
    pub fn connect(request: &Json, timeout: Option<Duration>) -> Result<Self> {
        let fd = send(request, |ptr, len| unsafe { host::net_connect(ptr, len) })?;
        let socket = Self { fd: Fd(fd as u32), address: request["address"].text().to_owned() };
        socket.establish(timeout).map(|()| socket)
    }

    pub fn start_tls(&self, tls: &Json, timeout: Option<Duration>) -> Result<()> {
        send(tls, |ptr, len| unsafe { host::start_tls(self.fd.0, ptr, len) })?;
        self.establish(timeout)
    }

    fn establish(&self, timeout: Option<Duration>) -> Result<()> {
        let outcome = self.blocking(Ready::ToWrite, timeout, || match self.poll_status().transpose() {
            Some(status) => Ok(status.map(drop)),
            None => Err(wasi::AGAIN),
        });
        outcome.unwrap_or_else(|error| {
            Err(Error::new(ErrorKind::Retryable, format!("cannot connect to {}: {error}", self.address)))
        })
    }

    /// `None` while connecting or shaking hands.
    fn poll_status(&self) -> Result<Option<Json>> {
        (checked(unsafe { host::net_status(self.fd.0) })? > 0).then(result).transpose()
    }

    pub fn status(&self) -> Result<Connection> {
        let json =
            self.poll_status()?.ok_or_else(|| Error::new(ErrorKind::Retryable, "the handshake has not ended"))?;
        Ok(Connection {
            remote: json["remote"].text().to_owned(),
            protocol: Some(json["protocol"].text().to_owned()).filter(|name| !name.is_empty()),
            closed: json["closed"].is_true(),
        })
    }

    /// Repeats an attempt for as long as it would block.
    fn blocking<T>(
        &self,
        ready: Ready,
        timeout: Option<Duration>,
        mut attempt: impl FnMut() -> Result<T, Errno>,
    ) -> io::Result<T> {
        let mut began = None;
        loop {
            match attempt() {
                Err(wasi::AGAIN) => {}
                other => return Ok(other?),
            }
            let now = wasi::monotonic();
            let left = timeout.unwrap_or(Duration::MAX).saturating_sub(now - *began.get_or_insert(now));
            if !wasi::wait(self.fd.0, ready, left)? {
                return Err(wasi::TIMED_OUT.into());
            }
        }
    }

    pub fn read(&self, bytes: &mut [u8], timeout: Option<Duration>) -> io::Result<usize> {
        if bytes.is_empty() {
            return Ok(0);
        }
        self.blocking(Ready::ToRead, timeout, || wasi::read(self.fd.0, bytes))
    }

    pub fn write(&self, bytes: &[u8], timeout: Option<Duration>) -> io::Result<usize> {
        self.blocking(Ready::ToWrite, timeout, || wasi::write(self.fd.0, bytes))
    }

    pub fn readable(&self, within: Duration) -> io::Result<bool> {
        Ok(wasi::wait(self.fd.0, Ready::ToRead, within)?)
    }

    pub fn close_write(&self) -> io::Result<()> {
        Ok(wasi::checked(unsafe { wasi::import::sock_shutdown(self.fd.0, SHUT_WRITE) })?)
    }
}
