//! Reads whole files, up to a limit.

use std::io::{self, Read};
use std::path::Path;

use anyhow::{Context, Result};

/// A small file that a person may have edited.
pub fn read_text(path: &Path) -> Result<String> {
    let bytes = read_up_to(path, 1)?;
    Ok(str::from_utf8(&bytes).context("not UTF-8 text; save it again as UTF-8")?.trim_start_matches('\u{feff}').into())
}

/// One of our own files.
pub fn read_state(path: &Path) -> io::Result<Vec<u8>> {
    read_up_to(path, 16)
}

pub fn read_up_to(path: &Path, megabytes: u64) -> io::Result<Vec<u8>> {
    let (file, limit, mut bytes) = (std::fs::File::open(path)?, megabytes << 20, Vec::new());
    // A pipe has no length to go by.
    if file.metadata()?.len() > limit || file.take(limit + 1).read_to_end(&mut bytes)? as u64 > limit {
        return Err(io::Error::new(io::ErrorKind::FileTooLarge, format!("larger than the limit of {megabytes} MB")));
    }
    Ok(bytes)
}
