//! What was done or withheld, and why: one JSON object a line.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Write};
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::time::SystemTime;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::Paths;
use super::private_file;
use crate::code::Code;
use crate::text::printable;

/// Past this the file becomes `journal.jsonl.1`, replacing the one before.
const MAX_BYTES: u64 = 2 << 20;

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Entry {
    pub version: u32,
    pub time: String,
    pub session: String,
    /// Entries about the watcher or an alert have none, and nor have those that earlier versions
    /// wrote.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub id: Option<String>,
    pub socket: Option<String>,
    pub pane: Option<String>,
    pub event: Code,
    pub detail: String,
    /// How the session stood then, if that was known.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub state: Option<Standing>,
    /// How long the machine had slept.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub seconds: Option<u64>,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Standing {
    Connected,
    Dropped,
    Down,
    Off,
}

impl Entry {
    pub(crate) fn new(session: &str, event: Code, detail: &str) -> Self {
        let time = humantime::format_rfc3339_millis(SystemTime::now()).to_string();
        Self {
            version: 1,
            time,
            session: session.into(),
            event,
            detail: detail.into(),
            ..Self::default()
        }
    }

    /// About the watcher itself.
    pub(crate) fn own(event: Code, detail: &str) -> Self {
        Self::new("panekeep", event, detail)
    }
}

pub(crate) struct Journal {
    path: PathBuf,
    old_path: PathBuf,
}

impl Journal {
    pub(crate) fn new(paths: &Paths) -> Self {
        Self {
            path: paths.journal(),
            old_path: paths.old_journal(),
        }
    }

    pub(crate) fn write(&self, entry: &Entry) {
        tracing::info!(
            "{}",
            printable(&format!(
                "{}: {}: {}",
                entry.session, entry.event, entry.detail
            ))
        );
        self.append_quietly(entry);
    }

    /// For what the log has had already.
    pub(crate) fn append_quietly(&self, entry: &Entry) {
        if let Err(error) = self.append(entry) {
            tracing::warn!("cannot write {}: {error}", self.path.display());
        }
    }

    fn append(&self, entry: &Entry) -> io::Result<()> {
        let line = serde_json::to_string(entry)? + "\n";
        let mut file = private_file().append(true).open(&self.path)?;
        let len = file.metadata()?.len();
        // Half a line, as a full disk leaves, would take the next entry with it.
        file.write_all(line.as_bytes())
            .inspect_err(|_| _ = file.set_len(len))?;
        if len + line.len() as u64 > MAX_BYTES {
            fs::rename(&self.path, &self.old_path)?;
        }
        Ok(())
    }
}

/// Reads from the oldest entry on, and follows the journal as it grows and rotates.
pub(crate) struct Tail {
    path: PathBuf,
    reader: Option<BufReader<File>>,
    /// The file that has replaced the reader's.
    successor: Option<File>,
    line: Vec<u8>,
}

impl Tail {
    pub(crate) fn new(paths: &Paths) -> Self {
        let reader = File::open(paths.old_journal()).ok().map(BufReader::new);
        Self {
            path: paths.journal(),
            reader,
            successor: None,
            line: Vec::new(),
        }
    }

    /// `None` when there is no more for now. A damaged line is passed over.
    pub(crate) fn next_entry(&mut self) -> io::Result<Option<(Timestamp, Entry)>> {
        loop {
            if self.line.ends_with(b"\n") {
                self.line.clear();
            }
            self.reader
                .as_mut()
                .map(|reader| reader.read_until(b'\n', &mut self.line))
                .transpose()?;
            if self.line.ends_with(b"\n") {
                let entry = serde_json::from_slice::<Entry>(&self.line).ok();
                if let Some(timed) = entry.and_then(|entry| Some((entry.time.parse().ok()?, entry)))
                {
                    return Ok(Some(timed));
                }
            } else if let Some(file) = self.successor.take() {
                (self.reader, self.line) = (Some(BufReader::new(file)), Vec::new());
            } else {
                // The old file is read once more, as it may have grown just before it was replaced.
                let inode = |file: &File| file.metadata().ok().map(|file| file.ino());
                let current = self
                    .reader
                    .as_ref()
                    .and_then(|reader| inode(reader.get_ref()));
                self.successor = File::open(&self.path)
                    .ok()
                    .filter(|file| inode(file) != current);
                if self.successor.is_none() {
                    return Ok(None);
                }
            }
        }
    }

    /// The last entry, as it was written.
    pub(crate) fn line(&self) -> &[u8] {
        self.line.trim_ascii_end()
    }
}
