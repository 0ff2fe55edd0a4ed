//! One kept session, and what it learns from its process while that runs.

use std::time::SystemTime;

use tokio::task::JoinHandle;

use super::inquest::Exit;
use crate::claude::process::{self, Claude};
use crate::claude::session_file::{Bridge, Driver, SessionFile, Status};
use crate::claude::transcript::{self, Opening};
use crate::claude::{ExitScreen, LinkEvent, Mode, history, path_arguments, successor};
use crate::core::{DISCONNECT_WINDOW, ExitCause, Hold, Link, Moment, Phase, RevivalPolicy, RevivalState, Vitals};
use crate::host::{self, Environment, ProcessId};
use crate::store::{Confinement, Record};
use crate::watcher::clients::Responder;
use crate::watcher::servers::PaneKey;
use crate::watcher::watched::Watched;
use crate::watcher::witnesses::Witnesses;

pub struct Kept {
    /// Its `life` is as of the last save. The keeper has the current one.
    pub record: Record,
    pub keeper: RevivalPolicy,
    pub keeping: RevivalState,
    pub wake_at: Option<Moment>,
    /// Its pane, while that is watched.
    pub at: Option<PaneKey>,
    pub exit_screen: Option<ExitScreen>,
    /// Why the record on disk is out of date.
    pub save_error: Option<String>,
    /// For a process that has no watched pane.
    pub witnesses: Witnesses,
    /// Its link is disabled, and we will restart it.
    pub awaits_restart_for_link: bool,
    /// The mode on its very last screen, which no other witness can be later than.
    pub(super) final_mode: Option<Mode>,
    /// Another process that has its conversation open.
    pub(super) duplicate: Option<Claude>,
    /// Whether it has run a turn since its launch. `None` unless this watcher launched it.
    pub(super) has_worked: Option<bool>,
    /// Our copy gave way to this process while it had the link, and this one has had no link since.
    pub(super) is_owed_link: bool,
    pub(super) has_login_failed: bool,
    /// The variables that the owner was last told it came back without.
    pub(super) reported_missing: Vec<String>,
    /// Those who are to hear what stands in the way of a revival, each with whether that ends their `keep`.
    pub(super) advisees: Vec<(Responder, bool)>,
    pub(super) saved: Option<Record>,
    /// In memory only. Without it, a launch goes through the login shell.
    pub(super) environment: Option<Environment>,
    /// The session's own process, which can be a child of the one that we launched.
    pub(super) claude: Option<Claude>,
    pub(super) exit_watch: Option<ExitWatch>,
    pub(super) exit: Option<Exit>,
    pub(super) launch: Option<Launch>,
    pub(super) announced: Option<RevivalState>,
    pub(super) waiters: Vec<Responder>,
    last_status: Option<Status>,
    has_seen_mode: bool,
}

/// A launch of ours that has yet to be confirmed.
pub(super) struct Launch {
    pub why: ExitCause,
    /// What its `--command` was given, until its process has been checked for that.
    pub unchecked_arguments: Option<Vec<String>>,
    /// The conversation that it should have, if it resumes one.
    pub resumes: Option<String>,
    /// It replaces a session that never had a message.
    pub starts_over: bool,
    /// Variables that it had and was launched without, until its process has been checked for them.
    pub missing: Vec<String>,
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
            keeper: RevivalPolicy::new(record.life.clone()),
            record,
            keeping: RevivalState::Starting,
            wake_at: None,
            at: None,
            exit_screen: None,
            save_error: None,
            witnesses: Witnesses::default(),
            awaits_restart_for_link: false,
            final_mode: None,
            duplicate: None,
            has_worked: None,
            is_owed_link: false,
            has_login_failed: false,
            reported_missing: Vec::new(),
            advisees: Vec::new(),
            has_seen_mode: false,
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

    /// Whether a launch that the owner did not ask for would go ahead.
    pub fn can_return(&self) -> bool {
        let variables = self.record.recipe.variables.as_ref();
        let lacks_account = self.environment.is_none()
            && variables
                .is_some_and(|variables| !variables.of_account(&variables.at_risk(&Environment::default())).is_empty());
        !lacks_account && self.record.hindrance(false).is_none()
    }

    /// Looks at how a process that we did not launch was started. Each watcher does so, as one may be in the same sandbox.
    pub(super) fn inspect(&mut self, process: ProcessId) {
        let recipe = &mut self.record.recipe;
        if host::is_confined(process.pid) {
            recipe.confinement = Confinement::Confined;
        } else if recipe.confinement == Confinement::Unchecked && process.look_up().is_some() {
            recipe.confinement = Confinement::Free;
        }
        if let Some(run) = &mut self.record.run {
            run.inner_pid = host::inner_pid(process.pid).or(run.inner_pid);
        }
        let environment = Environment::of(process.pid).unwrap_or_default();
        recipe.arguments =
            path_arguments::anchor(&recipe.arguments, &recipe.folder, environment.get("PWD").map(AsRef::as_ref));
    }

    /// Brings the record up to date with the running session, so that a revival continues from here.
    pub(super) fn learn(&mut self, process: ProcessId, pane: Option<&Watched>) {
        let own = Claude { id: process, config_dir: self.record.recipe.files.clone() };
        let claude = self.claude.insert(pane.map_or(own, |pane| pane.claude.clone())).clone();
        if pane.is_none() {
            self.witnesses.reload_session_file(&claude);
        }
        let Some(file) = pane.map_or(self.witnesses.file.as_ref(), Watched::file).cloned() else { return };
        self.check_arguments(claude.id);
        if self.record.recipe.command_drops_arguments {
            return;
        }
        self.learn_conversation(&file);
        // An app's variables hold its own short-lived sign-in.
        if self.environment.is_none() && file.driver != Driver::App {
            self.environment = Environment::of(process.pid);
        }
        if let (None, Some(environment)) = (&self.record.recipe.variables, &self.environment) {
            self.record.recipe.note_variables(environment, None);
        }
        let is_settled = self.launch.is_none();
        if is_settled && file.status == Some(Status::Busy) {
            self.has_worked = Some(true);
        }
        let record = &mut self.record;
        if let Some(run) = &mut record.run {
            run.started = run.started.or(file.started);
        }
        let mode = pane.and_then(|pane| pane.reading().mode);
        // Each watcher dates its first sight of the mode, since it may have changed and changed back unseen.
        if mode.is_some() && (mode != record.recipe.mode || !self.has_seen_mode) {
            (record.recipe.mode, record.mode_seen_at, self.has_seen_mode) = (mode, Some(SystemTime::now()), true);
        }
        let link = pane.map(|pane| pane.policy.link());
        record.recipe.wants_link = match link {
            Some(Link::Failed { .. }) => true,
            _ if matches!(file.bridge, Bridge::Set(_)) => true,
            Some(Link::TurnedOff) if is_settled => false,
            _ => record.recipe.wants_link,
        };
        record.link_taken = match link {
            Some(Link::Failed { cause, .. }) if cause.is_someones_choice() => Some(cause),
            Some(link) if link.is_up() => None,
            _ => record.link_taken,
        };
        if let Some(pane) = pane {
            record.disconnected_at = pane.policy.disconnected_at();
        }
    }

    /// Without its arguments, a process has another conversation and none of the session's limits.
    fn check_arguments(&mut self, process: ProcessId) {
        let Some(given) = self.launch.as_mut().and_then(|launch| launch.unchecked_arguments.take()) else { return };
        if process::command_line(process.pid).is_some_and(|(words, _)| given.iter().any(|word| !words.contains(word))) {
            self.record.recipe.command_drops_arguments = true;
            self.keeper.restart(ExitCause::LaunchFailed, true);
        }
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
        let mut since = self.record.run.as_ref().and_then(|run| run.started);
        while let Some((later, at)) =
            self.record.conversation.as_ref().and_then(|id| successor::of(&self.record.recipe.files, id, since))
        {
            // The mode and the link outlast a `/clear`.
            self.learn_from_transcript();
            (self.record.conversation, self.record.had_message, since) = (Some(later), true, Some(at));
        }
    }

    /// Takes from the transcript what happened after a screen was last seen. Returns whether the owner had quit it by a command.
    pub(super) fn learn_from_transcript(&mut self) -> bool {
        let record = &mut self.record;
        let Some(conversation) = &record.conversation else { return false };
        let mut transcript = transcript::Transcript::new(&record.recipe.files, conversation);
        let started = record.run.as_ref().and_then(|run| run.started);
        let has_yielded = matches!(self.keeper.life.phase, Phase::Ending { why: ExitCause::Yielded, .. });
        // What an earlier process wrote has been acted on.
        match transcript.last_entry().and_then(|entry| Some((entry.event, entry.at.filter(|&at| Some(at) > started)?)))
        {
            Some((LinkEvent::TurnedOff, at)) => {
                let at = at.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default();
                let is_ours = record.disconnected_at.is_some_and(|ours| ours.abs_diff(at) <= DISCONNECT_WINDOW);
                record.recipe.wants_link &= is_ours;
            }
            // The process that ours gave way to writes its own notice to the same transcript.
            Some((LinkEvent::Failed(_), _)) if has_yielded => {}
            Some((LinkEvent::Failed(cause), _)) if cause.is_someones_choice() => record.link_taken = Some(cause),
            // The transcript is written late, so it overrules the screen only if no watcher saw the end.
            Some((LinkEvent::Connected, _)) if self.claude.is_none() => record.link_taken = None,
            _ => {}
        }
        if let Some(recorded) = transcript.mode() {
            record.recipe.mode = recorded.or_later(record.recipe.launch_mode(), record.mode_seen_at.max(started));
        }
        // A question can follow the command, and the owner can stay after all.
        let quit_at = history::quit_at(&record.recipe.files, conversation);
        started.is_some() && quit_at > started.max(transcript.prompted_at())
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
