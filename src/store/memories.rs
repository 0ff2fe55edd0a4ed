//! What the policy remembers of each pane, kept across restarts of the watcher.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};

use super::{Paths, read_state, replace_file};
use crate::core::Memory;
use crate::host::{self, ProcessId};
use crate::tmux::{PaneId, ServerId};

const VERSION: u64 = 2;

#[derive(Serialize, Deserialize)]
struct Stored {
    version: u64,
    panes: Vec<Remembered>,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
struct Remembered {
    server: ServerId,
    pane: PaneId,
    process: ProcessId,
    memory: Memory,
}

pub struct Memories {
    path: PathBuf,
    panes: BTreeMap<(ServerId, PaneId), Remembered>,
    is_saved: bool,
    is_damaged: bool,
}

impl Memories {
    pub fn load(paths: &Paths) -> Result<Self> {
        let path = paths.memories();
        let stored = match read_state(&path) {
            Ok(bytes) => parse(&bytes, &path)?,
            Err(error) if error.kind() == io::ErrorKind::NotFound => Some(Vec::new()),
            // Its version cannot be read, so it is put aside whole.
            Err(error) if error.kind() == io::ErrorKind::FileTooLarge => None,
            Err(error) => return Err(error).with_context(|| format!("cannot read {}", path.display())),
        };
        let is_damaged = stored.is_none();
        let panes = stored.into_iter().flatten().map(|pane| ((pane.server, pane.pane), pane)).collect();
        let mut memories = Self { path, panes, is_saved: true, is_damaged };
        memories.forget_dead_servers();
        Ok(memories)
    }

    pub fn forget_dead_servers(&mut self) {
        let mut servers: BTreeSet<ServerId> = self.panes.keys().map(|&(server, _)| server).collect();
        servers.retain(|server| host::process(server.pid).is_some());
        self.panes.retain(|(server, _), _| servers.contains(server));
    }

    pub fn recall(&self, server: ServerId, pane: PaneId, process: ProcessId) -> Memory {
        match self.panes.get(&(server, pane)) {
            Some(known) if known.process == process => known.memory,
            Some(known) => known.memory.for_new_process(),
            None => Memory::default(),
        }
    }

    pub fn remember(&mut self, server: ServerId, pane: PaneId, process: ProcessId, memory: Memory) {
        let new = Remembered { server, pane, process, memory };
        self.is_saved &= self.panes.insert((server, pane), new) == Some(new);
    }

    pub fn forget_unless(&mut self, server: ServerId, exists: impl Fn(PaneId) -> bool) {
        let before = self.panes.len();
        self.panes.retain(|&(its_server, pane), _| its_server != server || exists(pane));
        self.is_saved &= self.panes.len() == before;
    }

    /// Atomic, but not flushed to the disk: nothing in it outlives a reboot.
    pub fn save(&mut self) -> Result<()> {
        if !self.is_saved {
            self.write().with_context(|| format!("cannot write {}", self.path.display()))?;
            self.is_saved = true;
        }
        Ok(())
    }

    fn write(&mut self) -> io::Result<()> {
        if std::mem::take(&mut self.is_damaged) {
            fs::rename(&self.path, self.path.with_extension("json.damaged"))?;
        }
        replace_file(
            &self.path,
            &serde_json::to_vec(&Stored { version: VERSION, panes: self.panes.values().copied().collect() })?,
        )
    }
}

/// `None` if the file is damaged.
fn parse(bytes: &[u8], path: &Path) -> Result<Option<Vec<Remembered>>> {
    let json = serde_json::from_slice::<serde_json::Value>(bytes);
    let version = json.as_ref().ok().and_then(|json| json["version"].as_u64()).unwrap_or(VERSION);
    ensure!(
        version <= VERSION,
        "{} is from a newer panekeep (format {version}); upgrade, or remove it",
        path.display()
    );
    match json.and_then(serde_json::from_value::<Stored>) {
        Ok(stored) => Ok(Some(stored.panes)),
        Err(error) => {
            tracing::warn!("{} is damaged ({error}), so pauses and budgets start again", path.display());
            Ok(None)
        }
    }
}
