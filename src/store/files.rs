//! Reads whole files up to a limit, and writes private ones.

use std::fs::{File, OpenOptions};
use std::io::{self, Read, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;

use anyhow::{Context, Result};
use tempfile::NamedTempFile;

use crate::host::Environment;

/// A small file that a person may have edited.
pub(crate) fn read_text(path: &Path) -> Result<String> {
    let bytes = read_up_to(path, 1)?;
    Ok(str::from_utf8(&bytes)
        .context("not UTF-8 text; save it again as UTF-8")?
        .trim_start_matches('\u{feff}')
        .into())
}

/// The variables that a file for `--env-file` supplies.
pub(crate) fn read_env_file(path: &Path) -> Result<Environment> {
    read_text(path)
        .and_then(|text| Environment::of_file(&text))
        .with_context(|| path.display().to_string())
}

/// One of our own files.
pub(crate) fn read_state(path: &Path) -> io::Result<Vec<u8>> {
    read_up_to(path, 16)
}

pub(crate) fn read_up_to(path: &Path, megabytes: u64) -> io::Result<Vec<u8>> {
    let (file, limit, mut bytes) = (File::open(path)?, megabytes << 20, Vec::new());
    // A pipe has no length to go by.
    if file.metadata()?.len() > limit
        || file.take(limit + 1).read_to_end(&mut bytes)? as u64 > limit
    {
        return Err(io::Error::new(
            io::ErrorKind::FileTooLarge,
            format!("larger than the limit of {megabytes} MB"),
        ));
    }
    Ok(bytes)
}

/// Options that create a file which only this user can read.
pub(crate) fn private_file() -> OpenOptions {
    let mut options = OpenOptions::new();
    options.create(true).mode(0o600);
    options
}

/// Atomic, and private to this user.
pub(crate) fn replace_file(path: &Path, contents: &[u8]) -> io::Result<()> {
    Ok(stage(path, contents)?.persist(path).map(drop)?)
}

/// The same, and on the disk when it returns. `last_check` runs just before the file is replaced,
/// after all that is slow.
pub(super) fn replace_file_durably(
    path: &Path,
    contents: &[u8],
    last_check: impl FnOnce() -> io::Result<()>,
) -> io::Result<()> {
    let file = stage(path, contents)?;
    file.as_file().sync_data()?;
    last_check()?;
    file.persist(path)?;
    sync_folder_of(path)
}

pub(super) fn sync_folder_of(path: &Path) -> io::Result<()> {
    File::open(path.parent().unwrap_or(path))?.sync_all()
}

fn stage(path: &Path, contents: &[u8]) -> io::Result<NamedTempFile> {
    let mut file = NamedTempFile::new_in(path.parent().unwrap_or(path))?;
    file.write_all(contents).map(|()| file)
}

/// A file of the owner's is written in place, which keeps its links and its mode.
pub(crate) fn write_in_place(path: &Path, text: &str) -> io::Result<()> {
    std::fs::create_dir_all(path.parent().unwrap_or(path))?;
    // The file is not emptied first, so that a full disk cannot cost what it already holds.
    let mut file = private_file().write(true).open(path)?;
    file.write_all(text.as_bytes())?;
    file.set_len(text.len() as u64)
}
