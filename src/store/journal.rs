//! What was done or withheld, and why: one JSON object a line.

use std::fs;
use std::io::{self, Write};
use std::path::PathBuf;
use std::time::SystemTime;

use serde::Serialize;

use super::Paths;
use super::paths::private_file;
use crate::report::printable;

/// Past this the file becomes `journal.jsonl.1`, replacing the one before.
const MAX_BYTES: u64 = 2 << 20;

#[derive(Serialize)]
pub struct Entry<'a> {
    pub session: &'a str,
    pub socket: Option<&'a str>,
    pub pane: Option<&'a str>,
    pub event: &'a str,
    pub detail: &'a str,
}

#[derive(Serialize)]
struct Line<'a> {
    version: u32,
    time: String,
    #[serde(flatten)]
    entry: &'a Entry<'a>,
}

pub struct Journal {
    path: PathBuf,
    old_path: PathBuf,
}

impl Journal {
    pub fn new(paths: &Paths) -> Self {
        Self { path: paths.journal(), old_path: paths.old_journal() }
    }

    pub fn write(&self, entry: &Entry) {
        tracing::info!("{}", printable(&format!("{}: {}: {}", entry.session, entry.event, entry.detail)));
        self.append_quietly(entry);
    }

    /// For what the log has had already.
    pub fn append_quietly(&self, entry: &Entry) {
        if let Err(error) = self.append(entry) {
            tracing::warn!("cannot write {}: {error}", self.path.display());
        }
    }

    fn append(&self, entry: &Entry) -> io::Result<()> {
        let time = humantime::format_rfc3339_millis(SystemTime::now()).to_string();
        let line = serde_json::to_string(&Line { version: 1, time, entry })? + "\n";
        let mut file = private_file().append(true).open(&self.path)?;
        let len = file.metadata()?.len();
        // Half a line, as a full disk leaves, would take the next entry with it.
        file.write_all(line.as_bytes()).inspect_err(|_| _ = file.set_len(len))?;
        if len + line.len() as u64 > MAX_BYTES {
            fs::rename(&self.path, &self.old_path)?;
        }
        Ok(())
    }
}
