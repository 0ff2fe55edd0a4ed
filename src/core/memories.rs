//! What is remembered of each pane across restarts of the watcher. None of it outlives a reboot.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::saver::Saver;
use super::{ContinueMemory, Memory, Pause, SessionId};
use crate::host::ProcessId;
use crate::tmux::{PaneId, ServerId};

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct StoredPanes {
    pub panes: Vec<Remembered>,
    /// The owner has removed these processes' sessions, so `keep = "all"` must not keep them again.
    #[serde(default)]
    pub released: BTreeSet<ProcessId>,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Remembered {
    pub server: ServerId,
    pub pane: PaneId,
    pub process: ProcessId,
    /// Files from before sessions had ids lack it.
    #[serde(default)]
    pub session: Option<SessionId>,
    pub memory: PaneMemory,
}

#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub struct PaneMemory {
    #[serde(flatten)]
    pub link: Memory,
    /// A kept session's pause is in its record instead.
    pub pause: Option<Pause>,
    /// So is this.
    #[serde(default)]
    pub continuation: ContinueMemory,
}

pub(super) struct Memories {
    panes: BTreeMap<(ServerId, PaneId), Remembered>,
    released: BTreeSet<ProcessId>,
    pub saver: Saver,
}

impl Memories {
    pub(super) fn new(StoredPanes { panes, released }: StoredPanes) -> Self {
        let panes = panes
            .into_iter()
            .map(|pane| ((pane.server, pane.pane), pane))
            .collect();
        Self {
            panes,
            released,
            saver: Saver::default(),
        }
    }

    pub(super) fn to_stored(&self) -> StoredPanes {
        StoredPanes {
            panes: self.panes.values().copied().collect(),
            released: self.released.clone(),
        }
    }

    pub(super) fn recall(&self, server: ServerId, pane: PaneId) -> Option<Remembered> {
        self.panes.get(&(server, pane)).copied()
    }

    /// This is of the pane that the session was last in, which may have closed.
    pub(super) fn recall_session(&self, session: SessionId) -> Option<Remembered> {
        self.panes
            .values()
            .find(|known| known.session == Some(session))
            .copied()
    }

    pub(super) fn remember(&mut self, new: Remembered) {
        let key = (new.server, new.pane);
        let old = self.panes.insert(key, new);
        if old.is_none_or(|old| old.session != new.session) {
            self.panes
                .retain(|&other, known| other == key || known.session != new.session);
        }
        if old != Some(new) {
            self.saver.touch();
        }
    }

    /// Leaves what a record has held with the pane in which this process was last seen.
    pub(super) fn leave_with_pane(
        &mut self,
        process: ProcessId,
        pause: Option<Pause>,
        continuation: ContinueMemory,
    ) {
        if let Some(mut known) = self
            .panes
            .values()
            .find(|it| it.process == process)
            .copied()
        {
            (known.memory.pause, known.memory.continuation) = (pause, continuation);
            self.remember(known);
        }
    }

    pub(super) fn forget_panes(&mut self, is_over: impl Fn(&Remembered) -> bool) {
        if self.panes.extract_if(.., |_, known| is_over(known)).count() > 0 {
            self.saver.touch();
        }
    }

    pub(super) fn servers(&self) -> BTreeSet<ServerId> {
        self.panes.keys().map(|&(server, _)| server).collect()
    }

    pub(super) fn released(&self) -> &BTreeSet<ProcessId> {
        &self.released
    }

    pub(super) fn set_released(&mut self, process: ProcessId, is_released: bool) {
        if if is_released {
            self.released.insert(process)
        } else {
            self.released.remove(&process)
        } {
            self.saver.touch();
        }
    }
}
