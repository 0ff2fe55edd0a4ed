//! One small file for each kept session.

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};
use std::fs;
use std::path::{Path, PathBuf};

use super::files::replace_file_durably;
use super::{Paths, read_state};
use crate::core::Record;

/// Version 1 lacks the fields that have a default. It must not read these files, as it would ignore
/// their sandboxes.
const VERSION: u64 = 2;
#[derive(Serialize, Deserialize)]
struct Stored<R> {
    version: u64,
    #[serde(flatten)]
    record: R,
}

pub(crate) struct Records {
    folder: PathBuf,
}

impl Records {
    pub(crate) fn new(paths: &Paths) -> Self {
        Self {
            folder: paths.kept_folder(),
        }
    }

    fn path(&self, name: &str) -> PathBuf {
        self.folder.join(format!("{name}.json"))
    }

    /// A damaged file is left as it is, and comes back as an error.
    pub(crate) fn load_all(&self) -> Vec<(String, Result<Record>)> {
        let files = fs::read_dir(&self.folder).into_iter().flatten().flatten();
        let named = files.filter_map(|file| {
            Some((
                file.file_name().to_str()?.strip_suffix(".json")?.to_owned(),
                file.path(),
            ))
        });
        named
            .map(|(name, path)| {
                (
                    name,
                    load(&path).with_context(|| format!("cannot read {}", path.display())),
                )
            })
            .collect()
    }

    /// Atomic, and on the disk when it returns: this may be the only name that the conversation
    /// has.
    pub(crate) fn save(&self, name: &str, record: &Record) -> Result<()> {
        let write = || -> Result<()> {
            fs::create_dir_all(&self.folder)?;
            Ok(replace_file_durably(
                &self.path(name),
                &serde_json::to_vec_pretty(&Stored {
                    version: VERSION,
                    record,
                })?,
            )?)
        };
        write().with_context(|| format!("cannot write {}", self.path(name).display()))
    }

    pub(crate) fn remove(&self, name: &str) -> Result<()> {
        fs::remove_file(self.path(name))
            .with_context(|| format!("cannot remove {}", self.path(name).display()))
    }
}

fn load(path: &Path) -> Result<Record> {
    let json: serde_json::Value = serde_json::from_slice(&read_state(path)?)?;
    let version = json["version"]
        .as_u64()
        .context("it has no format version")?;
    ensure!(
        version <= VERSION,
        "it is from a newer panekeep (format {version})"
    );
    Ok(serde_json::from_value::<Stored<Record>>(json)?.record)
}
