//! Reads what a NATS server sends.

use std::io::{BufRead, Read};

use sinkhost::json::Json;
use sinkhost::{Error, ErrorKind, Result};

const MAX_LINE: u64 = 1 << 20;
/// Room for the largest message that a server can be set to take, as base64.
const MAX_MESSAGE: u64 = 96 << 20;

#[derive(Debug, PartialEq, Eq)]
pub enum Frame {
    Info(Json),
    Ping,
    Pong,
    Ok,
    Message { subject: String, no_responders: bool, body: Vec<u8> },
}

fn closed() -> Error {
    Error::new(ErrorKind::Retryable, "the server closed the connection")
}

fn garbled() -> Error {
    Error::new(ErrorKind::Fatal, "the server does not speak the protocol of NATS")
}

/// An `-ERR` is an error.
pub fn read(input: &mut impl BufRead) -> Result<Frame> {
    let mut line = Vec::new();
    let length = input.by_ref().take(MAX_LINE).read_until(b'\n', &mut line)?;
    if !line.ends_with(b"\n") {
        return Err(if (length as u64) < MAX_LINE { closed() } else { garbled() });
    }
    let line = String::from_utf8_lossy(&line);
    let (verb, rest) = line.split_once(char::is_whitespace).ok_or_else(garbled)?;
    let size = |text: &str| text.parse::<u64>().ok().filter(|&size| size <= MAX_MESSAGE).ok_or_else(garbled);
    let (subject, header_size, size) = match (verb, rest.split_whitespace().collect::<Vec<_>>().as_slice()) {
        ("INFO", _) => return Json::parse(rest.as_bytes()).map(Frame::Info).map_err(|_| garbled()),
        ("PING", []) => return Ok(Frame::Ping),
        ("PONG", []) => return Ok(Frame::Pong),
        ("+OK", []) => return Ok(Frame::Ok),
        ("-ERR", _) => return Err(refusal(rest.trim().trim_matches('\''))),
        ("MSG", [subject, _, .., total]) => (subject.to_string(), 0, size(total)?),
        ("HMSG", [subject, _, .., header, total]) => (subject.to_string(), size(header)? as usize, size(total)?),
        _ => return Err(garbled()),
    };
    let mut content = Vec::new();
    if (input.by_ref().take(size + 2).read_to_end(&mut content)? as u64) < size + 2 {
        return Err(closed());
    }
    let body = content.strip_suffix(b"\r\n").and_then(|content| content.get(header_size..)).ok_or_else(garbled)?;
    Ok(Frame::Message {
        subject,
        no_responders: content[..header_size].starts_with(b"NATS/1.0 503"),
        body: body.to_vec(),
    })
}

fn refusal(text: &str) -> Error {
    let lower = text.to_ascii_lowercase();
    let has = |words: &[&str]| words.iter().any(|word| lower.contains(word));
    let (kind, advice) = if lower.starts_with("permissions violation") {
        (ErrorKind::TargetMismatch, "")
    } else if has(&["authorization violation", "authentication expired", "authentication revoked"]) {
        (ErrorKind::InvalidConfig, "; check username and password, or token")
    } else if has(&["tls required", "maximum control line"]) {
        (ErrorKind::InvalidConfig, "")
    } else if has(&["stale", "timeout", "slow consumer", "connections exceeded", "throttling", "maximum payload"]) {
        // A new connection also learns a max_payload that has been lowered.
        (ErrorKind::Retryable, "")
    } else {
        (ErrorKind::Fatal, "")
    };
    Error::new(kind, format!("NATS says: {text}{advice}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    const SESSION: &[u8] = b"INFO {\"a\": 1} \r\nPING\r\n+OK\r\nPONG\r\nMSG a.1 1 reply 4\r\n\r\nab\r\n\
        HMSG a.2 1 16 16\r\nNATS/1.0 503\r\n\r\n\r\n-ERR 'Stale Connection'\r\n";

    fn read_all(mut input: &[u8]) -> (Vec<Frame>, Error) {
        let mut frames = Vec::new();
        loop {
            match read(&mut input) {
                Ok(frame) => frames.push(frame),
                Err(error) => return (frames, error),
            }
        }
    }

    #[test]
    fn frames() {
        let (frames, error) = read_all(SESSION);
        assert_eq!(frames[..4], [Frame::Info(Json::object().with("a", 1)), Frame::Ping, Frame::Ok, Frame::Pong]);
        assert_eq!(frames[4], Frame::Message { subject: "a.1".into(), no_responders: false, body: b"\r\nab".to_vec() });
        assert_eq!(frames[5], Frame::Message { subject: "a.2".into(), no_responders: true, body: Vec::new() });
        assert_eq!(error, Error::new(ErrorKind::Retryable, "NATS says: Stale Connection"));
    }

    #[test]
    fn a_cut_anywhere_is_a_closed_connection() {
        for end in 0..SESSION.len() {
            assert_eq!(read_all(&SESSION[..end]).1, closed());
        }
    }

    #[test]
    fn no_changed_byte_panics() {
        for at in 0..SESSION.len() {
            for byte in 0..=255 {
                let mut session = SESSION.to_vec();
                session[at] = byte;
                assert!(read_all(&session).0.len() <= 7);
            }
        }
        for text in ["HTTP/1.1 400\r\n", "MSG a 1 99999999999\r\n", "HMSG a 1 3 1\r\nx\r\n", "MSG a 1 1\r\nxyz"] {
            assert_eq!(read_all(text.as_bytes()).1, garbled());
        }
    }
}
