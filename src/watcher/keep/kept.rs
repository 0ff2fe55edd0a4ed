//! One kept session, and what it learns from its process while that runs.

use tokio::task::JoinHandle;

use super::inquest::Exit;
use crate::claude::process::Claude;
use crate::claude::session_file::{Bridge, Driver, SessionFile, Status};
use crate::claude::transcript::{self, Opening};
use crate::claude::{LinkEvent, Parting};
use crate::host::{Environment, ProcessId};
use crate::policy::{Hold, Keeper, Keeping, Link, Moment, Phase, Vitals, Why};
use crate::store::Record;
use crate::watcher::clients::Responder;
use crate::watcher::servers::PaneKey;
use crate::watcher::watched::Watched;
use crate::watcher::witnesses::Witnesses;

pub struct Kept {
    /// Its `life` is as of the last save. The keeper has the current one.
    pub record: Record,
    pub keeper: Keeper,
    pub keeping: Keeping,
    pub wake_at: Option<Moment>,
    /// Its pane, while that is watched.
    pub at: Option<PaneKey>,
    pub parting: Option<Parting>,
    /// Why the record on disk is out of date.
    pub save_error: Option<String>,
    /// For a process that has no watched pane.
    pub witnesses: Witnesses,
    pub(super) saved: Option<Record>,
    /// In memory only. Without it, a launch goes through the login shell.
    pub(super) environment: Option<Environment>,
    /// The session's own process, which can be a child of the one that we launched.
    pub(super) claude: Option<Claude>,
    pub(super) exit_watch: Option<ExitWatch>,
    pub(super) exit: Option<Exit>,
    pub(super) launch: Option<Launch>,
    pub(super) announced: Option<Keeping>,
    pub(super) waiters: Vec<Responder>,
    last_status: Option<Status>,
}

/// A launch of ours that has yet to be confirmed.
pub(super) struct Launch {
    pub why: Why,
    /// The conversation that it should have, if it resumes one.
    pub resumes: Option<String>,
    /// It replaces a session that never had a message.
    pub starts_over: bool,
    pub has_answered: bool,
    /// It has put a question to the owner, which leaves the screen before a "no" ends the process.
    pub has_asked_owner: bool,
    pub scan_at: Moment,
}

pub(super) struct ExitWatch(pub ProcessId, pub JoinHandle<()>);

impl Drop for ExitWatch {
    fn drop(&mut self) {
        self.1.abort();
    }
}

impl Kept {
    pub fn new(record: Record, environment: Option<Environment>) -> Self {
        Self {
            keeper: Keeper::new(record.life.clone()),
            record,
            keeping: Keeping::Starting,
            wake_at: None,
            at: None,
            parting: None,
            save_error: None,
            witnesses: Witnesses::default(),
            saved: None,
            environment,
            claude: None,
            exit_watch: None,
            exit: None,
            launch: None,
            announced: None,
            waiters: Vec::new(),
            last_status: None,
        }
    }

    pub(super) fn loaded(record: Record, boot: &str) -> Self {
        let mut kept = Self { saved: Some(record.clone()), ..Self::new(record, None) };
        if kept.record.boot != boot {
            kept.keeper.life.forget_times();
            // Only a process that is yet to have its inquest needs the old boot. Later times belong to this one.
            if !matches!(kept.record.life.phase, Phase::Running | Phase::Ending { .. }) {
                kept.record.boot = boot.into();
            }
        }
        kept
    }

    /// A pid and a start time can both repeat after a reboot.
    pub fn live_process(&self, boot: &str) -> Option<ProcessId> {
        self.record
            .run
            .as_ref()
            .map(|run| run.process)
            .filter(|process| self.record.boot == boot && process.look_up().is_some())
    }

    pub fn pids(&self) -> impl Iterator<Item = u32> {
        self.record.run.iter().map(|run| run.process.pid).chain(self.claude.iter().map(|claude| claude.id.pid))
    }

    pub fn has_pid(&self, pid: u32) -> bool {
        self.pids().any(|own| own == pid)
    }

    /// Brings the record up to date with the running session, so that a revival continues from here.
    pub(super) fn learn(&mut self, process: ProcessId, pane: Option<&Watched>) {
        let own = Claude { id: process, config_dir: self.record.recipe.files.clone() };
        let claude = self.claude.insert(pane.map_or(own, |pane| pane.claude.clone())).clone();
        if pane.is_none() {
            self.witnesses.reload_session_file(&claude);
        }
        let Some(file) = pane.map_or(self.witnesses.file.as_ref(), Watched::file).cloned() else { return };
        self.learn_conversation(&file);
        // An app's variables hold its own short-lived sign-in.
        if self.environment.is_none() && file.driver != Driver::App {
            self.environment = Environment::of(claude.id.pid);
        }
        let is_settled = self.launch.is_none();
        let recipe = &mut self.record.recipe;
        recipe.mode = pane.and_then(|pane| pane.reading().mode).or(recipe.mode);
        recipe.wants_link = match pane.map(|pane| pane.policy.link()) {
            _ if matches!(file.bridge, Bridge::Set(_)) => true,
            Some(Link::TurnedOff) if is_settled => false,
            _ => recipe.wants_link,
        };
    }

    pub(super) fn learn_conversation(&mut self, file: &SessionFile) {
        let (record, Some(conversation)) = (&mut self.record, &file.conversation) else { return };
        let is_new = record.conversation.as_ref() != Some(conversation);
        let has_moved = std::mem::replace(&mut self.last_status, file.status) != file.status;
        if is_new || (has_moved && !record.had_message) {
            record.had_message = transcript::opening(&record.recipe.files, conversation) != Opening::Nothing;
        }
        if let Some(wanted) =
            self.launch.as_ref().and_then(|launch| launch.resumes.as_ref()).filter(|&id| id != conversation)
        {
            record.lost_conversation.get_or_insert_with(|| wanted.clone());
        }
        record.conversation = Some(conversation.clone());
        record.recipe.first_arguments = None;
        if let Some(cwd) = &file.cwd {
            record.recipe.folder = cwd.into();
        }
    }

    /// It may have been cleared while no watcher ran, and its session file has gone with it.
    pub(super) fn follow_unseen_clear(&mut self) {
        let record = &mut self.record;
        if let Some(later) = record.conversation.as_ref().and_then(|id| transcript::successor(&record.recipe.files, id))
        {
            (record.conversation, record.had_message) = (Some(later), true);
        }
    }

    /// What no screen told us, the transcript can.
    pub(super) fn learn_from_transcript(&mut self) {
        let Some(conversation) = &self.record.conversation else { return };
        let mut transcript = transcript::Transcript::new(&self.record.recipe.files, conversation);
        let last = transcript.last_entry();
        let recipe = &mut self.record.recipe;
        recipe.wants_link &= !last.is_some_and(|entry| entry.event == LinkEvent::TurnedOff && entry.at.is_some());
        recipe.mode = transcript.mode().or(recipe.mode);
    }

    /// For a session whose screen we cannot see.
    pub(super) fn vitals_from_file(&self) -> Vitals {
        let hold = match self.witnesses.file.as_ref().and_then(|file| file.status) {
            Some(Status::Idle) => None,
            Some(Status::Busy) => Some(Hold::Busy),
            Some(Status::Shell) => Some(Hold::BackgroundShell),
            Some(Status::Waiting { .. }) => Some(Hold::Dialog),
            None => Some(Hold::Unreadable),
        };
        Vitals { hold, is_fresh: true, ..Vitals::default() }
    }
}
