use std::io::Read;
use std::path::Path;

use anyhow::{Context, Result, ensure};

const MAX_BYTES: u64 = 1 << 20;

/// A small file that a person may have edited.
pub fn read_text(path: &Path) -> Result<String> {
    let mut bytes = Vec::new();
    std::fs::File::open(path)?.take(MAX_BYTES + 1).read_to_end(&mut bytes)?;
    ensure!(bytes.len() as u64 <= MAX_BYTES, "larger than the limit of {MAX_BYTES} bytes");
    Ok(str::from_utf8(&bytes).context("not UTF-8 text; save it again as UTF-8")?.trim_start_matches('\u{feff}').into())
}
