//! `panes.json`, which holds what is remembered of each pane across restarts of the watcher.

use std::path::Path;
use std::{fs, io};

use anyhow::{Context, Result, ensure};
use serde::Serialize;

use super::{Paths, read_state, replace_file};
use crate::core::StoredPanes;

const VERSION: u64 = 2;

#[derive(Serialize)]
struct Versioned<'a> {
    version: u64,
    #[serde(flatten)]
    panes: &'a StoredPanes,
}

/// A damaged file counts as empty. With `may_write`, it is put aside so that the next save does not
/// replace it.
pub(crate) fn load_panes(paths: &Paths, may_write: bool) -> Result<StoredPanes> {
    let path = paths.memories();
    let stored = match read_state(&path) {
        Ok(bytes) => parse(&bytes, &path)?,
        Err(error) if error.kind() == io::ErrorKind::NotFound => Some(StoredPanes::default()),
        Err(error) if error.kind() == io::ErrorKind::FileTooLarge => None,
        Err(error) => return Err(error).with_context(|| format!("cannot read {}", path.display())),
    };
    if stored.is_none() && may_write {
        // A folder that refuses this refuses the next save too, which reports it.
        _ = fs::rename(&path, path.with_extension("json.damaged"));
    }
    Ok(stored.unwrap_or_default())
}

/// The write is atomic, but it is not flushed to the disk, because nothing in the file outlives a
/// reboot.
pub(crate) fn save_panes(paths: &Paths, panes: &StoredPanes) -> Result<()> {
    let (path, json) = (
        paths.memories(),
        serde_json::to_vec(&Versioned {
            version: VERSION,
            panes,
        })?,
    );
    replace_file(&path, &json).with_context(|| format!("cannot write {}", path.display()))
}

/// Returns `None` if the file is damaged.
fn parse(bytes: &[u8], path: &Path) -> Result<Option<StoredPanes>> {
    let json = serde_json::from_slice::<serde_json::Value>(bytes);
    let version = json
        .as_ref()
        .ok()
        .and_then(|json| json["version"].as_u64())
        .unwrap_or(VERSION);
    ensure!(
        version <= VERSION,
        "{} is from a newer panekeep (format {version}); upgrade, or remove it",
        path.display()
    );
    let warn = |error: &_| {
        tracing::warn!(
            "{} is damaged ({error}), so pauses and budgets start again",
            path.display()
        )
    };
    Ok(json.and_then(serde_json::from_value).inspect_err(warn).ok())
}
