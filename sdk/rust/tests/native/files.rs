//! What must hold both natively and in the sandbox, where the probe runs it.

use std::io::{ErrorKind, Read, Seek, SeekFrom, Write};
use std::path::Path;
use std::time::Duration;

use sinkhost::clock;
use sinkhost::fs::{self, Access, File};

pub fn exercise(root: &Path) -> sinkhost::Result<()> {
    let folder = root.join("a & b/é");
    let (first, second) = (folder.join("first"), folder.join("second"));
    assert_eq!(File::create(&first).unwrap_err().kind(), ErrorKind::NotFound);
    fs::create_dir_all(&folder)?;
    fs::create_dir_all(&folder)?;
    assert_eq!(fs::create_dir(&folder).unwrap_err().kind(), ErrorKind::AlreadyExists);

    let mut file = File::with(Access::CreateNew, &first)?;
    file.write_all(b"hello, world")?;
    assert_eq!(file.write_at(b"J", 0)?, 1);
    let mut piece = [0; 5];
    assert_eq!((file.read_at(&mut piece, 7)?, &piece), (5, b"world"));
    assert_eq!(file.seek(SeekFrom::Current(-2))?, 10);
    assert_eq!(file.seek(SeekFrom::End(-12))?, 0);
    file.read_exact(&mut piece)?;
    assert_eq!(&piece, b"Jello");
    file.set_len(4)?;
    file.sync_data()?;
    file.sync_all()?;
    let found = file.metadata()?;
    assert_eq!((found.is_dir, found.size), (false, 4));
    let age = clock::now().duration_since(found.modified).unwrap_or_else(|ahead| ahead.duration());
    assert!(age < Duration::from_secs(3600));

    assert_eq!(File::with(Access::CreateNew, &first).unwrap_err().kind(), ErrorKind::AlreadyExists);
    assert!(File::open(&first)?.write(b"x").is_err());
    assert!(fs::create_dir_all(&first).is_err());
    File::with(Access::Append, &first)?.write_all(b"y")?;
    File::with(Access::Update, &first)?.write_all(b"B")?;
    fs::hard_link(&first, &second)?;
    assert_eq!(fs::hard_link(&first, &second).unwrap_err().kind(), ErrorKind::AlreadyExists);
    assert_eq!(fs::read(&second)?, b"Belly");
    fs::remove_file(&second)?;
    fs::rename(&first, &second)?;
    fs::sync_dir(&folder)?;
    assert_eq!((fs::exists(&first)?, fs::exists(&second)?, fs::metadata(&folder)?.is_dir), (false, true, true));
    assert_eq!(File::create(&second)?.metadata()?.size, 0);
    assert!(fs::remove_file(&first).unwrap_err().to_string().contains("é/first"));
    assert!(fs::remove_dir(&folder).is_err());
    fs::remove_file(&second)?;

    // More files than there are descriptors, and more names than one listing has room for.
    let names: Vec<_> = (0..1100).map(|i| format!("{i:04}{}", "x".repeat(i % 200))).collect();
    names.iter().try_for_each(|name| File::create(folder.join(name)).map(drop))?;
    assert_eq!(fs::list(&folder)?, names);
    names.iter().try_for_each(|name| fs::remove_file(folder.join(name)))?;
    fs::remove_dir(&folder)?;
    assert!(!fs::exists(&folder)?);
    Ok(())
}
