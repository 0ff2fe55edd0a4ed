//! Notices another process on a running session's conversation, and whether ours may give way to it.

use std::collections::BTreeSet;
use std::path::Path;

use super::adoption::check_keepable;
use super::kept::Kept;
use super::launch::twin_of;
use crate::claude::Cause;
use crate::claude::process::Claude;
use crate::claude::session_file::{self, Driver};
use crate::claude::transcript::Transcript;
use crate::core::{ExitCause, Link, Moment, Phase};
use crate::host;
use crate::watcher::event_loop::Watcher;

impl Watcher {
    /// Reads only the session files that belong to no kept session.
    pub(super) fn find_duplicates(&mut self) {
        let own: BTreeSet<u32> = self.keep.sessions.values().flat_map(Kept::pids).collect();
        let running = self.keep.sessions.values().filter(|kept| kept.record.run.is_some());
        let folders: BTreeSet<&Path> = running.map(|kept| kept.record.recipe.files.as_path()).collect();
        let mut others = Vec::new();
        for folder in folders {
            for process in session_file::pids(folder).filter(|pid| !own.contains(pid)).filter_map(host::process) {
                let claude = Claude { id: process.id, config_dir: folder.into() };
                let file = claude.file().filter(|file| file.driver != Driver::Program);
                others.extend(file.and_then(|file| Some((claude, file.conversation?))));
            }
        }
        for kept in self.keep.sessions.values_mut() {
            // The session's own process can be below the one that we launched.
            let is_own = |claude: &Claude| host::ancestry(claude.id.pid).any(|above| kept.has_pid(above.id.pid));
            let mut same = others.iter().filter(|(_, id)| Some(id) == kept.record.conversation.as_ref());
            kept.duplicate = same.find(|(claude, _)| !is_own(claude)).map(|(claude, _)| claude.clone());
        }
    }

    /// Whether a change in this process's session file may make or end a duplicate.
    pub(in crate::watcher) fn may_concern_duplicates(&self, pid: u32, config_dir: &Path) -> bool {
        let sessions = || self.keep.sessions.values();
        if self.keep.sessions.is_empty() || sessions().any(|kept| kept.has_pid(pid)) {
            return false;
        }
        let file =
            host::process(pid).and_then(|process| Claude { id: process.id, config_dir: config_dir.into() }.file());
        let conversation = file.and_then(|file| file.conversation);
        sessions().any(|kept| {
            kept.duplicate.is_some() || (conversation.is_some() && kept.record.conversation == conversation)
        })
    }

    /// Once our copy has gone, the other process is the kept session.
    pub(super) fn finish_yielding(&mut self, name: &str) {
        let has_yielded =
            |kept: &&Kept| kept.keeper.life.phase == Phase::Due(ExitCause::Yielded) && self.role.holds_lock();
        let Some(kept) = self.keep.sessions.get(name).filter(has_yielded) else { return };
        let other = twin_of(&kept.record).map(|id| Claude { id, config_dir: kept.record.recipe.files.clone() });
        let had_link = kept.record.recipe.wants_link && kept.record.link_taken.is_none();
        let is_adopted = other.is_some_and(|claude| self.adopt(&claude, None, false).is_ok());
        let Some(kept) = self.keep.sessions.get_mut(name) else { return };
        if is_adopted {
            kept.is_owed_link = had_link;
        } else {
            // It has gone again, so ours is wanted after all.
            (kept.keeper.life.phase, kept.record.link_taken) = (Phase::Due(ExitCause::Killed), None);
            self.keep.needs_tending = true;
        }
    }

    /// Claude Code leaves the link with a process that has it. That was our copy, so nobody has taken anything over.
    pub(super) fn hand_over_link(&mut self, kept: &mut Kept, now: Moment) {
        let Some(pane) = kept.at.filter(|_| kept.is_owed_link).and_then(|at| self.watched(at)) else { return };
        match pane.policy.link() {
            Link::Failed { cause: Cause::TakenOver, .. } => {
                pane.policy.force(now);
                (pane.timers.decide, kept.is_owed_link) = (Some(now), false);
            }
            Link::Active | Link::TurnedOff => kept.is_owed_link = false,
            _ => {}
        }
    }
}

impl Kept {
    /// Whether ours has done nothing since it was launched, and the other process can be kept.
    pub(super) fn may_yield_to(&self, other: &Claude) -> bool {
        let (Some(file), Some(conversation)) = (other.file(), &self.record.conversation) else { return false };
        let started = self.record.run.as_ref().and_then(|run| run.started);
        if self.has_worked == Some(true) || check_keepable(other, &file).is_err() {
            return false;
        }
        // Both write to the one transcript, so a later prompt is the other's only if we watched ours stay idle.
        let prompted_at = Transcript::read(&self.record.recipe.files, conversation).prompted_at();
        prompted_at < started || (self.has_worked == Some(false) && prompted_at > file.started)
    }
}
