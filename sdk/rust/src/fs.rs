//! Files and folders, as in `std::fs`, which does not work on `wasm32-unknown-unknown`.
//!
//! Paths are the host's own and absolute, and must lie in a granted folder. Errors name the path, and have
//! the usual kinds, such as `NotFound` and `AlreadyExists`.

use std::io::{self, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::time::SystemTime;

use crate::{sys, Error};

fn explain<T>(result: io::Result<T>, verb: &str, path: &Path) -> io::Result<T> {
    result
        .map_err(|e| io::Error::new(e.kind(), Error::from(e).context(format_args!("cannot {verb} {}", path.display()))))
}

/// What is known of a file or a folder.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Metadata {
    /// Whether it is a folder.
    pub is_dir: bool,
    /// In bytes.
    pub size: u64,
    /// When it was last written.
    pub modified: SystemTime,
}

/// How to open a file. Every way can read it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Access {
    /// It must exist, and cannot be written.
    Read,
    /// It must exist, and keeps what it has.
    Update,
    /// It is created, or emptied.
    Create,
    /// It is created, and must not exist.
    CreateNew,
    /// It is created if need be, and every write goes to its end.
    Append,
}

/// An open file. It is closed when it, its clones and the encoders that write to it are dropped.
#[derive(Clone, Debug)]
pub struct File {
    pub(crate) inner: Rc<sys::fs::File>,
    path: PathBuf,
}

impl File {
    /// Opens a file in the given way.
    pub fn with(access: Access, path: impl AsRef<Path>) -> io::Result<Self> {
        let path = path.as_ref();
        Ok(Self { inner: Rc::new(explain(sys::fs::open(path, access), "open", path)?), path: path.to_owned() })
    }

    /// Opens a file for [`Access::Read`].
    pub fn open(path: impl AsRef<Path>) -> io::Result<Self> {
        Self::with(Access::Read, path)
    }

    /// Opens a file for [`Access::Create`].
    pub fn create(path: impl AsRef<Path>) -> io::Result<Self> {
        Self::with(Access::Create, path)
    }

    /// Makes its content durable. That of its name takes [`sync_dir`].
    pub fn sync_all(&self) -> io::Result<()> {
        explain(self.inner.sync_all(), "sync", &self.path)
    }

    /// As `sync_all`, but for times that may be lost.
    pub fn sync_data(&self) -> io::Result<()> {
        explain(self.inner.sync_data(), "sync", &self.path)
    }

    /// Cuts it, or fills it up with zeros.
    pub fn set_len(&self, size: u64) -> io::Result<()> {
        explain(self.inner.set_len(size), "resize", &self.path)
    }

    /// Its size and time.
    pub fn metadata(&self) -> io::Result<Metadata> {
        explain(sys::fs::file_metadata(&self.inner), "look at", &self.path)
    }

    /// Reads some bytes from an offset, and leaves the position alone.
    pub fn read_at(&self, bytes: &mut [u8], offset: u64) -> io::Result<usize> {
        explain(sys::fs::read_at(&self.inner, bytes, offset), "read", &self.path)
    }

    /// Writes some bytes at an offset, and leaves the position alone.
    pub fn write_at(&self, bytes: &[u8], offset: u64) -> io::Result<usize> {
        explain(sys::fs::write_at(&self.inner, bytes, offset), "write", &self.path)
    }
}

impl Read for File {
    fn read(&mut self, bytes: &mut [u8]) -> io::Result<usize> {
        explain((&*self.inner).read(bytes), "read", &self.path)
    }
}

impl Write for File {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        explain((&*self.inner).write(bytes), "write", &self.path)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Seek for File {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        explain((&*self.inner).seek(to), "seek in", &self.path)
    }
}

/// A whole file.
pub fn read(path: impl AsRef<Path>) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    File::open(path)?.read_to_end(&mut bytes)?;
    Ok(bytes)
}

/// Follows symbolic links.
pub fn metadata(path: impl AsRef<Path>) -> io::Result<Metadata> {
    explain(sys::fs::metadata(path.as_ref()), "look at", path.as_ref())
}

/// Whether something has this path. It fails if that cannot be told.
pub fn exists(path: impl AsRef<Path>) -> io::Result<bool> {
    match metadata(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(false),
        other => other.map(|_| true),
    }
}

/// The names in a folder, sorted. Bytes of a name that are not UTF-8 become U+FFFD.
pub fn list(path: impl AsRef<Path>) -> io::Result<Vec<String>> {
    let mut names = explain(sys::fs::list(path.as_ref()), "list", path.as_ref())?;
    names.sort_unstable();
    Ok(names)
}

/// Creates a folder, which must not exist.
pub fn create_dir(path: impl AsRef<Path>) -> io::Result<()> {
    explain(sys::fs::create_dir(path.as_ref()), "create", path.as_ref())
}

/// Creates a folder and its parents as needed, and makes the new names durable.
pub fn create_dir_all(path: impl AsRef<Path>) -> io::Result<()> {
    let path = path.as_ref();
    let parent = match path.parent() {
        _ if exists(path)? && metadata(path)?.is_dir => return Ok(()),
        Some(parent) if parent != Path::new("") => parent,
        _ => Path::new("."),
    };
    match create_dir(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound && parent != path => {
            create_dir_all(parent)?;
            create_dir(path)
        }
        other => other,
    }
    .or_else(|error| if matches!(metadata(path), Ok(found) if found.is_dir) { Ok(()) } else { Err(error) })?;
    match sync_dir(parent) {
        // The folder is a grant itself, whose parent no connector can open.
        Err(error) if sys::fs::is_outside_grants(&error) => Ok(()),
        other => other,
    }
}

/// Makes the names in a folder durable, after a file was created, renamed or removed.
pub fn sync_dir(path: impl AsRef<Path>) -> io::Result<()> {
    explain(sys::fs::open_dir(path.as_ref()).and_then(|dir| dir.sync_all()), "sync", path.as_ref())
}

/// Removes a file.
pub fn remove_file(path: impl AsRef<Path>) -> io::Result<()> {
    explain(sys::fs::remove_file(path.as_ref()), "remove", path.as_ref())
}

/// Removes an empty folder.
pub fn remove_dir(path: impl AsRef<Path>) -> io::Result<()> {
    explain(sys::fs::remove_dir(path.as_ref()), "remove", path.as_ref())
}

/// Renames atomically, within one grant, and replaces a file that has the new name.
pub fn rename(from: impl AsRef<Path>, to: impl AsRef<Path>) -> io::Result<()> {
    let (from, to) = (from.as_ref(), to.as_ref());
    explain(sys::fs::rename(from, to), &format!("rename {} to", from.display()), to)
}

/// Gives a file a second name, which must not exist.
pub fn hard_link(from: impl AsRef<Path>, to: impl AsRef<Path>) -> io::Result<()> {
    let (from, to) = (from.as_ref(), to.as_ref());
    explain(sys::fs::hard_link(from, to), &format!("link {} to", from.display()), to)
}
