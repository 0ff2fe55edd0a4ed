//! One small file for each kept session.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::{fs, io};

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};

use super::files::{replace_file_durably, sync_folder_of};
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

#[derive(Clone)]
pub(crate) struct Records {
    folder: PathBuf,
    /// This is each file's text as we last read or wrote it. Any other text is someone's edit.
    known: Arc<Mutex<BTreeMap<String, Vec<u8>>>>,
}

impl Records {
    pub(crate) fn new(paths: &Paths) -> Self {
        Self {
            folder: paths.kept_folder(),
            known: Arc::default(),
        }
    }

    /// A damaged file is left as it is, and comes back as an error.
    pub(crate) fn load_all(&self) -> Vec<(String, Result<Record>)> {
        let load = |name: &str| {
            let text = read_state(&self.path(name))?;
            let record = parse(&text);
            self.known().insert(name.into(), text);
            record
        };
        self.file_names()
            .filter_map(|file| {
                let name = file.strip_suffix(".json")?;
                let context = || format!("cannot read {}", self.path(name).display());
                Some((name.into(), load(name).with_context(context)))
            })
            .collect()
    }

    /// Atomic, and on the disk when it returns: this may be the only name that the conversation
    /// has. A version that someone else wrote is copied first, and the copy is added to `copies`.
    ///
    /// A file that still has its former name is written there and then moved, so that there is
    /// exactly one at every moment.
    pub(crate) fn save(
        &self,
        name: &str,
        former_name: Option<&str>,
        record: &Record,
        copies: &mut Vec<PathBuf>,
    ) -> Result<()> {
        let former_name = former_name.filter(|&it| it != name && self.known().contains_key(it));
        let (stored_name, path) = (former_name.unwrap_or(name), self.path(name));
        let mut write = || -> Result<()> {
            fs::create_dir_all(&self.folder)?;
            let text = serde_json::to_vec_pretty(&Stored {
                version: VERSION,
                record,
            })?;
            let written = replace_file_durably(&self.path(stored_name), &text, || {
                copies.extend(self.copy_edit(stored_name, name)?);
                Ok(())
            });
            // The flush can fail after the file has been replaced.
            if written.is_ok() || read_state(&self.path(stored_name)).is_ok_and(|it| it == text) {
                self.known().insert(stored_name.into(), text.clone());
            }
            written?;
            if let Some(former_name) = former_name {
                copies.extend(self.copy_edit(name, name)?);
                fs::rename(self.path(former_name), &path)?;
                self.known().remove(former_name);
                self.known().insert(name.into(), text);
                // They would otherwise pass for those of the name's next owner.
                for copy in self.copies_of(former_name) {
                    _ = fs::rename(copy, self.next_copy(name));
                }
                sync_folder_of(&path)?;
            }
            Ok(())
        };
        write().with_context(|| format!("cannot write {}", path.display()))
    }

    /// Returns the record that the file had, unless that was damaged.
    pub(crate) fn remove(&self, name: &str) -> Result<Option<Record>> {
        fs::remove_file(self.path(name))
            .with_context(|| format!("cannot remove {}", self.path(name).display()))?;
        Ok(self.known().remove(name).and_then(|text| parse(&text).ok()))
    }

    /// The record's file, if someone has changed it since we read or wrote it.
    pub(crate) fn unread_edit(&self, name: &str) -> Option<PathBuf> {
        self.edited_text(name).ok()?.map(|_| self.path(name))
    }

    /// The files in which edits by hand to this record were saved.
    pub(crate) fn copies_of(&self, name: &str) -> Vec<PathBuf> {
        let start = copy_name(name, "");
        let copies = self.file_names().filter(|file| file.starts_with(&start));
        let mut copies: Vec<PathBuf> = copies.map(|file| self.folder.join(file)).collect();
        copies.sort();
        copies
    }

    /// Saves someone's version of `stored_name`'s file beside the record of `name`.
    fn copy_edit(&self, stored_name: &str, name: &str) -> io::Result<Option<PathBuf>> {
        let Some(text) = self.edited_text(stored_name)? else {
            return Ok(None);
        };
        let copy = self.next_copy(name);
        replace_file_durably(&copy, &text, || Ok(()))?;
        self.known().insert(stored_name.into(), text);
        Ok(Some(copy))
    }

    fn next_copy(&self, name: &str) -> PathBuf {
        let mut copies = (1..).map(|number| self.folder.join(copy_name(name, number)));
        copies.find(|copy| !copy.exists()).unwrap_or_default()
    }

    fn edited_text(&self, name: &str) -> io::Result<Option<Vec<u8>>> {
        match read_state(&self.path(name)) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
            text => Ok(Some(text?).filter(|text| self.known().get(name) != Some(text))),
        }
    }

    fn path(&self, name: &str) -> PathBuf {
        self.folder.join(format!("{name}.json"))
    }

    fn file_names(&self) -> impl Iterator<Item = String> {
        let files = fs::read_dir(&self.folder).into_iter().flatten().flatten();
        files.filter_map(|file| file.file_name().into_string().ok())
    }

    fn known(&self) -> MutexGuard<'_, BTreeMap<String, Vec<u8>>> {
        self.known.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

fn copy_name(name: &str, number: impl std::fmt::Display) -> String {
    format!("{name}.json.edited-{number}")
}

fn parse(text: &[u8]) -> Result<Record> {
    let json: serde_json::Value = serde_json::from_slice(text)?;
    let version = json["version"]
        .as_u64()
        .context("it has no format version")?;
    ensure!(
        version <= VERSION,
        "it is from a newer panekeep (format {version})"
    );
    let record = serde_json::from_value::<Stored<Record>>(json)?.record;
    let is_plain = |name: &str| Path::new(name).file_name().is_some_and(|last| last == name);
    ensure!(
        record.server.as_deref().is_none_or(is_plain),
        "its server is not a plain name"
    );
    Ok(record)
}
