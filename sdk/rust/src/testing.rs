//! For a connector's own tests, which call its traits natively.
//!
//! Make the arguments with [`Sink::new`](crate::Sink::new), [`Builder`](crate::batch::Builder),
//! [`Epoch::new`](crate::Epoch::new) and their like. Files and plain sockets are the machine's own, without
//! grants. What only the host can do fails with `Unsupported`; `sinkhost plugin test` covers that.

use std::cell::RefCell;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU32, Ordering};

use crate::Misfit;

thread_local! {
    pub(crate) static SET_ASIDE: RefCell<Option<Vec<Misfit>>> = const { RefCell::new(None) };
}

/// Runs code as under a host that sets bad rows aside, and also gives those that it rejected. Elsewhere,
/// [`Row::reject`](crate::Row::reject) fails with `BadData`.
pub fn setting_aside<T>(run: impl FnOnce() -> T) -> (T, Vec<Misfit>) {
    let outer = SET_ASIDE.with(|rows| rows.replace(Some(Vec::new())));
    let result = run();
    (result, SET_ASIDE.with(|rows| rows.replace(outer)).unwrap_or_default())
}

/// A new folder, which is removed when this is dropped.
#[derive(Debug)]
pub struct Folder(PathBuf);

impl Folder {
    /// Creates it among the temporary files.
    pub fn new() -> std::io::Result<Self> {
        static COUNT: AtomicU32 = AtomicU32::new(0);
        loop {
            let name = format!("sinkhost-{}-{}", std::process::id(), COUNT.fetch_add(1, Ordering::Relaxed));
            let path = std::env::temp_dir().join(name);
            match std::fs::create_dir(&path) {
                Err(error) if error.kind() == std::io::ErrorKind::AlreadyExists => {}
                other => return other.map(|()| Self(path)),
            }
        }
    }

    /// Where it is.
    pub fn path(&self) -> &Path {
        &self.0
    }
}

impl Drop for Folder {
    fn drop(&mut self) {
        let _ = std::fs::remove_dir_all(&self.0);
    }
}
