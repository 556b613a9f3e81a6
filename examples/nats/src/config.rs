//! The properties, checked.

use std::time::Duration;

use sinkhost::json::Json;
use sinkhost::net::Tls;
use sinkhost::{Encoding, Error, ErrorKind, Result, Sink, SinkType};

/// Well within a server's default limit on a line of the protocol.
const MAX_SUBJECT: usize = 1024;
const MAX_STREAM: usize = 255;

pub struct Config {
    /// Each is `HOST:PORT`.
    pub servers: Vec<String>,
    pub subject: String,
    pub create_stream: Option<String>,
    pub encoding: Encoding,
    /// The fields of `CONNECT` that say who we are.
    pub login: Json,
    pub tls: Tls,
    /// Whether a server without TLS is refused.
    pub needs_tls: bool,
    pub timeout: Duration,
}

fn invalid(message: impl std::fmt::Display) -> Error {
    Error::new(ErrorKind::InvalidConfig, message)
}

impl Config {
    pub fn of(sink: &Sink) -> Result<Self> {
        let text = |name| sink.optional::<String>(name).map(|text| text.filter(|text| !text.is_empty()));
        let (servers, secure) = servers(&sink.property::<String>("url")?)?;
        let (subject, create_stream): (String, _) = (sink.property("subject")?, text("create_stream")?);
        check_subject(&subject)?;
        create_stream.as_deref().map(check_stream).transpose()?;

        let login = match (text("username")?, text("password")?, text("token")?) {
            (None, None, token) => Json::object().with("auth_token", token),
            (Some(user), password, None) => Json::object().with("user", user).with("pass", password),
            (None, Some(_), None) => return Err(invalid("password needs username")),
            _ => return Err(invalid("give token, or username and password, but not both")),
        };
        let mut tls = text("ssl.root.cert")?.map(|ca| Tls::new().ca(&ca));
        match (text("ssl.cert")?, text("ssl.key")?) {
            (Some(certificate), Some(key)) => tls = Some(tls.unwrap_or_default().identity(&certificate, &key)),
            (None, None) => {}
            _ => return Err(invalid("ssl.cert and ssl.key go together")),
        }
        let mut encoding = Encoding::json().sized(true);
        if sink.sink_type != SinkType::AppendOnly {
            let name = text("op_field")?.ok_or_else(|| invalid("a sink with a key needs op_field"))?;
            if sink.schema.position(&name).is_some() {
                return Err(invalid(format!("there is a column {name:?}, so op_field must be another name")));
            }
            encoding = encoding.op_field(&name);
        }
        let (needs_tls, timeout) = (secure || tls.is_some(), sink.duration("timeout")?);
        Ok(Self { servers, subject, create_stream, encoding, login, tls: tls.unwrap_or_default(), needs_tls, timeout })
    }
}

/// Also tells whether any URL asks for TLS. No error shows a URL, which may hold a password.
fn servers(list: &str) -> Result<(Vec<String>, bool)> {
    let array = Json::parse(list.as_bytes()).unwrap_or_default();
    let urls: Vec<&str> = match array.elements() {
        [] => list.split(',').map(str::trim).collect(),
        elements => elements.iter().map(Json::text).collect(),
    };
    let (mut servers, mut secure) = (Vec::new(), false);
    for url in urls {
        let (scheme, address) = url.split_once("://").unwrap_or(("nats", url));
        let address = address.strip_suffix('/').unwrap_or(address);
        if address.contains('@') {
            return Err(invalid("url must not hold credentials; use username and password, or token"));
        } else if !matches!(scheme, "nats" | "tls") || address.is_empty() || address.contains(['/', '?', '#', ' ']) {
            return Err(invalid("url must be nats://HOST:PORT or tls://HOST:PORT"));
        }
        secure |= scheme == "tls";
        let has_port = address.contains(':') && !address.ends_with(']');
        servers.push(if has_port { address.to_owned() } else { format!("{address}:4222") });
    }
    Ok((servers, secure))
}

/// White space would end the subject, and let the rest of it be read as protocol.
fn is_blank(c: char) -> bool {
    c.is_whitespace() || c.is_control()
}

fn check_subject(subject: &str) -> Result<()> {
    let problem = if subject.len() > MAX_SUBJECT {
        return Err(invalid(format!("subject is longer than {MAX_SUBJECT} bytes")));
    } else if subject.contains(is_blank) {
        "has white space or a control character"
    } else if subject.split('.').any(str::is_empty) {
        "has an empty token"
    } else if subject.split('.').any(|token| token == "*" || token == ">") {
        "has a wildcard, and so names no single subject"
    } else if subject.starts_with('$') || subject.starts_with("_INBOX.") {
        "is reserved for the server"
    } else {
        return Ok(());
    };
    Err(invalid(format!("subject {subject:?} {problem}")))
}

fn check_stream(name: &str) -> Result<()> {
    if name.len() > MAX_STREAM || name.contains(is_blank) || name.contains(['.', '*', '>', '/', '\\']) {
        return Err(invalid(format!(
            "create_stream must have at most {MAX_STREAM} bytes, and no white space or . * > / \\"
        )));
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn urls() -> Result<()> {
        let want = ["a:4222", "b:1", "[::1]:4222", "[::1]:2"].map(String::from).to_vec();
        assert_eq!(servers("a, nats://b:1/,[::1],[::1]:2")?, (want, false));
        assert_eq!(servers(r#"["a:1", "tls://b"]"#)?, (vec!["a:1".to_owned(), "b:4222".to_owned()], true));
        for url in ["", "a,", "ws://a", "a/b", "nats://me:secret@a", "[1]x y"] {
            assert!(!servers(url).expect_err(url).to_string().contains("secret"));
        }
        Ok(())
    }

    #[test]
    fn names() {
        for subject in ["a", "a.b-c.D_1", "é.a*b", "a.$b"] {
            assert_eq!(check_subject(subject), Ok(()));
        }
        for subject in ["", "a b", "a\r\nPING", "a..b", ".a", "a.", "a.*", ">", "$JS.API.INFO", &"a".repeat(1025)] {
            assert_eq!(check_subject(subject).expect_err(subject).kind(), ErrorKind::InvalidConfig);
        }
        assert!(check_stream("ORDERS-1").is_ok() && check_stream("a.b").is_err() && check_stream("a b").is_err());
    }
}
