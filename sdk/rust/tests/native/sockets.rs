use std::io::{self, Read, Write};
use std::net::TcpListener;
use std::time::Duration;

use sinkhost::net::{Connect, Tls};
use sinkhost::{Error, ErrorKind, Result};

#[test]
fn plain_sockets_work_natively() -> Result<()> {
    let listener = TcpListener::bind("127.0.0.1:0")?;
    let address = listener.local_addr()?.to_string();
    let mut socket = Connect::to(&address).open()?;
    let (mut peer, _) = listener.accept()?;

    socket.set_timeout(Some(Duration::from_millis(1)));
    let error = socket.read(&mut [0]).unwrap_err();
    assert_eq!((error.kind(), Error::from(error).kind()), (io::ErrorKind::TimedOut, ErrorKind::OutcomeUnknown));
    assert!(!socket.readable(Duration::ZERO)? && !socket.status()?.closed);
    assert_eq!(socket.start_tls(&Tls::new()).unwrap_err().kind(), ErrorKind::Unsupported);

    socket.set_timeout(None);
    socket.write_all(b"echo")?;
    socket.close_write()?;
    io::copy(&mut peer.try_clone()?, &mut peer)?;
    drop(peer);
    let mut answer = String::new();
    socket.read_to_string(&mut answer)?;
    assert_eq!((answer.as_str(), socket.status()?.closed, socket.status()?.remote), ("echo", true, address));
    Ok(())
}
