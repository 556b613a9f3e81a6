use std::io::{self, Read, Seek, SeekFrom, Write};
use std::path::Path;
use std::time::{Duration, SystemTime};

use super::wasi::{self, checked, import, output, Fd, Span};
use crate::fs::{Access, Metadata};
use crate::{Error, ErrorKind};

/// The preopened `/`.
const ROOT: u32 = 3;
const FOLLOW_LINKS: u32 = 1;

const CREATE: u32 = 1;
const FOLDER: u32 = 2;
const EXCLUSIVE: u32 = 4;
const TRUNCATE: u32 = 8;

const READ: u64 = 1 << 1;
const WRITE: u64 = 1 << 6;

const APPEND: u32 = 1;

const TYPE_FOLDER: u8 = 3;

/// The path as seen from `ROOT`.
fn name(path: &Path) -> io::Result<&str> {
    let name = path.to_str().and_then(|text| text.strip_prefix('/'));
    let name = name.ok_or_else(|| io::Error::new(io::ErrorKind::InvalidInput, "the path is not absolute UTF-8"))?;
    Ok(if name.is_empty() { "." } else { name })
}

#[derive(Debug)]
pub struct File(Fd);

fn open_with(path: &Path, how: u32, rights: u64, flags: u32) -> io::Result<File> {
    let name = name(path)?;
    let fd = output(|fd| unsafe {
        import::path_open(ROOT, FOLLOW_LINKS, name.as_ptr(), name.len(), how, rights, 0, flags, fd)
    });
    Ok(File(Fd(fd?)))
}

pub fn open(path: &Path, access: Access) -> io::Result<File> {
    match access {
        Access::Read => open_with(path, 0, READ, 0),
        Access::Update => open_with(path, 0, READ | WRITE, 0),
        Access::Create => open_with(path, CREATE | TRUNCATE, READ | WRITE, 0),
        Access::CreateNew => open_with(path, CREATE | EXCLUSIVE, READ | WRITE, 0),
        Access::Append => open_with(path, CREATE, READ | WRITE, APPEND),
    }
}

pub fn open_dir(path: &Path) -> io::Result<File> {
    open_with(path, FOLDER, READ, 0)
}

impl File {
    pub(super) fn fd(&self) -> u32 {
        self.0 .0
    }

    pub fn sync_all(&self) -> io::Result<()> {
        Ok(checked(unsafe { import::fd_sync(self.fd()) })?)
    }

    pub fn sync_data(&self) -> io::Result<()> {
        Ok(checked(unsafe { import::fd_datasync(self.fd()) })?)
    }

    pub fn set_len(&self, size: u64) -> io::Result<()> {
        Ok(checked(unsafe { import::fd_filestat_set_size(self.fd(), size) })?)
    }
}

impl Read for &File {
    fn read(&mut self, bytes: &mut [u8]) -> io::Result<usize> {
        Ok(wasi::read(self.fd(), bytes)?)
    }
}

impl Write for &File {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        Ok(wasi::write(self.fd(), bytes)?)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Seek for &File {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        let (offset, whence) = match to {
            SeekFrom::Start(offset) => (offset as i64, 0),
            SeekFrom::Current(offset) => (offset, 1),
            SeekFrom::End(offset) => (offset, 2),
        };
        Ok(output(|position| unsafe { import::fd_seek(self.fd(), offset, whence, position) })?)
    }
}

pub fn read_at(file: &File, bytes: &mut [u8], offset: u64) -> io::Result<usize> {
    let span = Span { len: bytes.len(), ptr: bytes.as_mut_ptr() };
    Ok(output(|done| unsafe { import::fd_pread(file.fd(), &span, 1, offset, done) })?)
}

pub fn write_at(file: &File, bytes: &[u8], offset: u64) -> io::Result<usize> {
    let span = Span { len: bytes.len(), ptr: bytes.as_ptr() };
    Ok(output(|done| unsafe { import::fd_pwrite(file.fd(), &span, 1, offset, done) })?)
}

fn from_stat([_, _, filetype, _, size, _, modified, _]: [u64; 8]) -> Metadata {
    Metadata {
        is_dir: filetype as u8 == TYPE_FOLDER,
        size,
        modified: SystemTime::UNIX_EPOCH + Duration::from_nanos(modified),
    }
}

pub fn file_metadata(file: &File) -> io::Result<Metadata> {
    Ok(from_stat(output(|stat| unsafe { import::fd_filestat_get(file.fd(), stat) })?))
}

pub fn metadata(path: &Path) -> io::Result<Metadata> {
    let name = name(path)?;
    Ok(from_stat(output(|stat| unsafe {
        import::path_filestat_get(ROOT, FOLLOW_LINKS, name.as_ptr(), name.len(), stat)
    })?))
}

pub fn list(path: &Path) -> io::Result<Vec<String>> {
    const HEAD: usize = 24;
    let folder = open_dir(path)?;
    let (mut names, mut cookie, mut room) = (Vec::new(), 0, vec![0; 32 << 10]);
    loop {
        let used =
            output(|used| unsafe { import::fd_readdir(folder.fd(), room.as_mut_ptr(), room.len(), cookie, used) })?;
        let mut rest = &room[..used];
        // The last entry may be cut. It is then asked for again, and a name is far shorter than the room.
        while rest.len() >= HEAD {
            let end = HEAD + u32::from_le_bytes(std::array::from_fn(|i| rest[16 + i])) as usize;
            match rest.get(HEAD..end) {
                Some(b"." | b"..") => {}
                Some(name) => names.push(String::from_utf8_lossy(name).into_owned()),
                None => break,
            }
            cookie = u64::from_le_bytes(std::array::from_fn(|i| rest[i]));
            rest = &rest[end..];
        }
        if used < room.len() {
            return Ok(names);
        }
    }
}

pub fn create_dir(path: &Path) -> io::Result<()> {
    let name = name(path)?;
    Ok(checked(unsafe { import::path_create_directory(ROOT, name.as_ptr(), name.len()) })?)
}

pub fn remove_dir(path: &Path) -> io::Result<()> {
    let name = name(path)?;
    Ok(checked(unsafe { import::path_remove_directory(ROOT, name.as_ptr(), name.len()) })?)
}

pub fn remove_file(path: &Path) -> io::Result<()> {
    let name = name(path)?;
    Ok(checked(unsafe { import::path_unlink_file(ROOT, name.as_ptr(), name.len()) })?)
}

pub fn rename(from: &Path, to: &Path) -> io::Result<()> {
    let (from, to) = (name(from)?, name(to)?);
    Ok(checked(unsafe { import::path_rename(ROOT, from.as_ptr(), from.len(), ROOT, to.as_ptr(), to.len()) })?)
}

pub fn hard_link(from: &Path, to: &Path) -> io::Result<()> {
    let (from, to) = (name(from)?, name(to)?);
    Ok(checked(unsafe { import::path_link(ROOT, 0, from.as_ptr(), from.len(), ROOT, to.as_ptr(), to.len()) })?)
}

pub fn is_outside_grants(error: &io::Error) -> bool {
    error.get_ref().and_then(|inner| inner.downcast_ref().map(Error::kind)) == Some(ErrorKind::Denied)
}
