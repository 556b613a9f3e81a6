use std::io;
use std::os::unix::fs::FileExt;
use std::path::Path;

pub use std::fs::{create_dir, hard_link, remove_dir, remove_file, rename, File};

use crate::fs::{Access, Metadata};

pub fn open(path: &Path, access: Access) -> io::Result<File> {
    File::options()
        .read(true)
        .write(access != Access::Read)
        .create(matches!(access, Access::Create | Access::Append))
        .create_new(access == Access::CreateNew)
        .truncate(access == Access::Create)
        .append(access == Access::Append)
        .open(path)
}

pub fn open_dir(path: &Path) -> io::Result<File> {
    File::open(path)
}

pub fn read_at(file: &File, bytes: &mut [u8], offset: u64) -> io::Result<usize> {
    file.read_at(bytes, offset)
}

pub fn write_at(file: &File, bytes: &[u8], offset: u64) -> io::Result<usize> {
    file.write_at(bytes, offset)
}

fn from_std(found: &std::fs::Metadata) -> io::Result<Metadata> {
    Ok(Metadata { is_dir: found.is_dir(), size: found.len(), modified: found.modified()? })
}

pub fn file_metadata(file: &File) -> io::Result<Metadata> {
    from_std(&file.metadata()?)
}

pub fn metadata(path: &Path) -> io::Result<Metadata> {
    from_std(&path.metadata()?)
}

pub fn list(path: &Path) -> io::Result<Vec<String>> {
    path.read_dir()?.map(|entry| Ok(entry?.file_name().to_string_lossy().into_owned())).collect()
}

pub fn is_outside_grants(_: &io::Error) -> bool {
    false
}
