//! Descriptors, errors, clocks and waiting.

use std::io::{self, Write};
use std::time::{Duration, SystemTime};

use crate::{Error, ErrorKind};

#[repr(C)]
pub struct Span {
    pub ptr: *const u8,
    pub len: usize,
}

pub mod import {
    use super::Span;

    #[link(wasm_import_module = "wasi_snapshot_preview1")]
    extern "C" {
        pub fn clock_time_get(clock: u32, precision: u64, nanos: *mut u64) -> u32;
        pub fn random_get(ptr: *mut u8, len: usize) -> u32;
        pub fn poll_oneoff(
            subscriptions: *const [u64; 6],
            events: *mut [u64; 4],
            count: usize,
            ready: *mut usize,
        ) -> u32;
        pub fn sock_shutdown(fd: u32, how: u32) -> u32;
        pub fn fd_close(fd: u32) -> u32;
        pub fn fd_read(fd: u32, spans: *const Span, count: usize, done: *mut usize) -> u32;
        pub fn fd_write(fd: u32, spans: *const Span, count: usize, done: *mut usize) -> u32;
        pub fn fd_pread(fd: u32, spans: *const Span, count: usize, offset: u64, done: *mut usize) -> u32;
        pub fn fd_pwrite(fd: u32, spans: *const Span, count: usize, offset: u64, done: *mut usize) -> u32;
        pub fn fd_seek(fd: u32, offset: i64, whence: u32, position: *mut u64) -> u32;
        pub fn fd_sync(fd: u32) -> u32;
        pub fn fd_datasync(fd: u32) -> u32;
        pub fn fd_filestat_get(fd: u32, stat: *mut [u64; 8]) -> u32;
        pub fn fd_filestat_set_size(fd: u32, size: u64) -> u32;
        pub fn fd_readdir(fd: u32, ptr: *mut u8, len: usize, cookie: u64, used: *mut usize) -> u32;
        pub fn path_open(
            dir: u32,
            lookup: u32,
            path: *const u8,
            len: usize,
            how: u32,
            rights: u64,
            inherited: u64,
            flags: u32,
            fd: *mut u32,
        ) -> u32;
        pub fn path_filestat_get(dir: u32, lookup: u32, path: *const u8, len: usize, stat: *mut [u64; 8]) -> u32;
        pub fn path_create_directory(dir: u32, path: *const u8, len: usize) -> u32;
        pub fn path_remove_directory(dir: u32, path: *const u8, len: usize) -> u32;
        pub fn path_unlink_file(dir: u32, path: *const u8, len: usize) -> u32;
        pub fn path_rename(dir: u32, from: *const u8, len: usize, to_dir: u32, to: *const u8, to_len: usize) -> u32;
        pub fn path_link(
            dir: u32,
            lookup: u32,
            from: *const u8,
            len: usize,
            to_dir: u32,
            to: *const u8,
            to_len: usize,
        ) -> u32;
    }
}

/// An error's number, which takes no allocation.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Errno(u32);

pub const AGAIN: Errno = Errno(6);
pub const TIMED_OUT: Errno = Errno(73);

impl From<Errno> for io::Error {
    fn from(Errno(number): Errno) -> Self {
        use io::ErrorKind::{AlreadyExists, BrokenPipe, ConnectionReset, InvalidInput, NotFound, Other};
        use io::ErrorKind::{PermissionDenied, TimedOut, Unsupported};
        let (kind, text) = match number {
            2 | 63 => (PermissionDenied, "permission denied"),
            8 => (Other, "it is not open for that"),
            10 => (Other, "it is busy"),
            15 => (ConnectionReset, "it was reset"),
            19 => (Other, "the disk quota is used up"),
            20 => (AlreadyExists, "it exists already"),
            22 => (Other, "the file is too large"),
            28 => (InvalidInput, "invalid argument"),
            29 => (Other, "input/output error"),
            31 => (Other, "it is a folder"),
            32 => (Other, "too many symbolic links"),
            33 | 41 => (Other, "too many open files"),
            37 => (InvalidInput, "the name is too long"),
            44 => (NotFound, "no such file or folder"),
            51 => (Other, "no space is left on the device"),
            52 | 58 => (Unsupported, "it is not supported"),
            54 => (Other, "not a folder"),
            55 => (Other, "the folder is not empty"),
            64 => (BrokenPipe, "it is closed for writing"),
            69 => (Other, "the file system is read-only"),
            73 => (TimedOut, "timed out"),
            75 => (Other, "the paths are in different grants or file systems"),
            76 => (PermissionDenied, "it is not in a granted folder"),
            _ => return Self::new(Other, Error::fatal(format_args!("WASI error {number}"))),
        };
        let meaning = match number {
            33 => ErrorKind::Exhausted,
            76 => ErrorKind::Denied,
            _ => ErrorKind::Fatal,
        };
        Self::new(kind, Error::new(meaning, text))
    }
}

pub fn checked(errno: u32) -> Result<(), Errno> {
    (errno == 0).then_some(()).ok_or(Errno(errno))
}

/// Runs an import that has one output.
pub fn output<T: Default>(import: impl FnOnce(&mut T) -> u32) -> Result<T, Errno> {
    let mut value = T::default();
    checked(import(&mut value)).map(|()| value)
}

/// An open descriptor.
#[derive(Debug)]
pub struct Fd(pub(super) u32);

impl Drop for Fd {
    fn drop(&mut self) {
        unsafe { import::fd_close(self.0) };
    }
}

pub fn read(fd: u32, bytes: &mut [u8]) -> Result<usize, Errno> {
    let span = Span { len: bytes.len(), ptr: bytes.as_mut_ptr() };
    output(|done| unsafe { import::fd_read(fd, &span, 1, done) })
}

pub fn write(fd: u32, bytes: &[u8]) -> Result<usize, Errno> {
    output(|done| unsafe { import::fd_write(fd, &Span { ptr: bytes.as_ptr(), len: bytes.len() }, 1, done) })
}

/// Standard output or standard error.
pub struct Output(pub u32);

impl Write for Output {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        Ok(write(self.0, bytes)?)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

const REAL_TIME: u32 = 0;
const MONOTONIC: u32 = 1;

fn time(clock: u32) -> Duration {
    let nanos = output(|nanos| unsafe { import::clock_time_get(clock, 1, nanos) });
    Duration::from_nanos(nanos.expect("the ABI has this clock"))
}

pub fn now() -> SystemTime {
    SystemTime::UNIX_EPOCH + time(REAL_TIME)
}

pub fn monotonic() -> Duration {
    time(MONOTONIC)
}

pub fn random(bytes: &mut [u8]) -> io::Result<()> {
    Ok(checked(unsafe { import::random_get(bytes.as_mut_ptr(), bytes.len()) })?)
}

#[derive(Clone, Copy)]
pub enum Ready {
    ToRead = 1,
    ToWrite = 2,
}

/// A subscription's words are its user data, its kind, the clock or the descriptor, and the timeout.
fn timer(duration: Duration) -> [u64; 6] {
    [0, 0, MONOTONIC.into(), u64::try_from(duration.as_nanos()).unwrap_or(u64::MAX), 0, 0]
}

/// Tells whether one with user data other than 0 is ready.
fn poll<const N: usize>(subscriptions: [[u64; 6]; N]) -> Result<bool, Errno> {
    let mut events = [[0; 4]; N];
    let ready = output(|ready| unsafe { import::poll_oneoff(subscriptions.as_ptr(), events.as_mut_ptr(), N, ready) })?;
    Ok(events[..ready].iter().any(|event| event[0] != 0))
}

pub fn sleep(duration: Duration) {
    poll([timer(duration)]).expect("the ABI has this clock");
}

/// Tells whether the descriptor became ready in time.
pub fn wait(fd: u32, ready: Ready, timeout: Duration) -> Result<bool, Errno> {
    poll([[1, ready as u64, fd.into(), 0, 0, 0], timer(timeout)])
}
