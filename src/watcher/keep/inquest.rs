//! Gathers the evidence on a kept session's death.

use std::os::unix::process::ExitStatusExt;
use std::time::Duration;

use super::kept::Kept;
use crate::claude::process::Claude;
use crate::core::{Evidence, ExitCause, Home, Moment, Phase, RevivalState};
use crate::host::{self, ProcessId};
use crate::report::Wording;
use crate::store::{Confinement, Run};
use crate::tmux::Version;
use crate::watcher::event_loop::{Input, Role, Watcher};
use crate::watcher::watched::Watched;

/// By then tmux has passed on the last output and collected the status.
const SCAN_DELAY: Duration = Duration::from_millis(300);
const SHUTDOWN_POLL: Duration = Duration::from_secs(5);
/// An app or the background service may restart the session itself, which the latter does within about 12 s.
const APP_PATIENCE: Duration = Duration::from_secs(30);

pub(super) struct Exit {
    at: Moment,
    left_its_file: bool,
    was_quit_by_command: bool,
    was_at_question: bool,
    finding: Finding,
}

#[derive(Clone, Copy, PartialEq)]
enum Finding {
    NotAskedUntil(Moment),
    Asked,
    MachineStaysUp,
}

impl Watcher {
    /// Called whenever a session has no process, until there is a verdict.
    pub(super) fn hold_inquest(&mut self, name: &str, kept: &mut Kept, now: Moment) {
        if !matches!(kept.keeper.life.phase, Phase::Running | Phase::Ending { .. }) {
            return;
        }
        let run = kept.record.run.clone();
        if kept.exit.is_none() {
            kept.exit = Some(self.open_inquest(kept, now));
        }
        let Some(exit) = &mut kept.exit else { return };
        let socket = run.as_ref().and_then(|run| run.place.as_ref()).map(|place| place.socket.clone());
        match exit.finding {
            Finding::NotAskedUntil(at) if now < at => return kept.wake_at = Some(at),
            Finding::NotAskedUntil(_) => {
                exit.finding = Finding::Asked;
                socket.into_iter().for_each(|socket| self.scan_socket(socket));
                if self.role == Role::Watch
                    && !matches!(kept.keeper.life.phase, Phase::Ending { comes_back: false, .. })
                {
                    self.check_network();
                }
                let (inbox, name) = (self.inbox.clone(), name.to_owned());
                tokio::task::spawn_local(async move {
                    _ = inbox.send(Input::Shutdown(name, host::is_shutting_down().await))
                });
                return;
            }
            Finding::Asked => return,
            Finding::MachineStaysUp => {}
        }
        let was_ordered = kept.keeper.life.phase != Phase::Running;
        let has_app = run.as_ref().is_some_and(|run| run.app.is_some_and(|app| app.look_up().is_some()));
        let verdict_at = match (was_ordered, has_app) {
            (true, false) => now,
            (false, true) => exit.at + APP_PATIENCE,
            _ => exit.at + self.settings.rules.settle,
        };
        if now < verdict_at {
            return kept.wake_at = Some(verdict_at);
        }
        if socket.and_then(|socket| self.slot_at(&socket)).is_some_and(|(_, slot)| slot.is_scanning) {
            return;
        }
        let (died_at, left_its_file, was_at_question) = (exit.at, exit.left_its_file, exit.was_at_question);
        let has_recorded_quit = (exit.was_quit_by_command && !left_its_file) || self.paths.quit_file(name).exists();
        let last_frame = kept.at.and_then(|at| self.watched(at)).map(|pane| (pane.exit_screen(), pane.last_mode()));
        let (exit_screen, mode) = last_frame.unwrap_or_default();
        let mode = mode.or(kept.final_mode.take()).filter(|_| !kept.record.recipe.command_drops_arguments);
        kept.record.recipe.mode = mode.or(kept.record.recipe.mode);
        if self.runs_on_own_server(name, kept) && kept.record.recipe.confinement == Confinement::Unchecked {
            kept.record.recipe.confinement = Confinement::Free;
        }
        let (status, home) = run.map(|run| self.remains(&run)).unwrap_or_default();
        let (has_rebooted, exit_screen) = (kept.record.boot != self.keep.boot, exit_screen.or(kept.exit_screen));
        // "No, exit" ends it with status 1.
        let status =
            status.map(
                |status| if was_at_question && status == ExitCause::Status(1) { ExitCause::Status(0) } else { status },
            );
        let why = Evidence { has_rebooted, has_recorded_quit, status, left_its_file, exit_screen, home }.verdict();
        let mut rules = self.settings.rules;
        if !host::has_desktop() {
            // Only a desktop has apps that restore their own sessions.
            rules.login_grace = Duration::ZERO;
        }
        // Claude Code can write its first message after the last change that had us look.
        kept.record.had_message |= kept.record.resumable().is_some();
        kept.keeper.handle_death(why, died_at, now, &rules);
        kept.record.boot.clone_from(&self.keep.boot);
        (kept.record.run, kept.exit, kept.exit_watch, kept.claude, kept.launch, kept.exit_screen) = Default::default();
        (kept.witnesses, kept.duplicate, kept.has_worked, kept.awaits_restart_for_link) = Default::default();
        kept.is_owed_link = false;
        if !was_ordered {
            self.write_journal(&self.down_view(name, kept), &Wording::of_death(why));
        }
        self.keep.needs_tending = true;
    }

    /// At once, because the next launch of any Claude Code removes the session file.
    fn open_inquest(&self, kept: &mut Kept, now: Moment) -> Exit {
        let own = kept.record.run.as_ref().map(|run| {
            let id = ProcessId { pid: run.inner_pid.unwrap_or(run.process.pid), ..run.process };
            Claude { id, config_dir: kept.record.recipe.files.clone() }
        });
        let file = kept.claude.iter().chain(&own).find_map(Claude::file);
        match &file {
            _ if kept.record.recipe.command_drops_arguments => {}
            Some(file) => kept.learn_conversation(file),
            None if kept.claude.is_none() => kept.follow_unseen_clear(),
            None => {}
        }
        Exit {
            was_quit_by_command: kept.learn_from_transcript(),
            at: now,
            left_its_file: file.is_some(),
            was_at_question: kept.keeping == RevivalState::StartupDialog
                || kept.launch.as_ref().is_some_and(|launch| launch.has_asked_owner),
            finding: Finding::NotAskedUntil(now + SCAN_DELAY),
        }
    }

    /// During a shutdown there is no verdict, so that the next boot finds the session still marked as running.
    pub(in crate::watcher) fn handle_shutdown(&mut self, name: &str, is_shutting_down: bool, now: Moment) {
        if let Some(exit) = self.keep.sessions.get_mut(name).and_then(|kept| kept.exit.as_mut()) {
            exit.finding =
                if is_shutting_down { Finding::NotAskedUntil(now + SHUTDOWN_POLL) } else { Finding::MachineStaysUp };
        }
    }

    /// Keeps what a pane's last frame says, before that pane is forgotten.
    pub(in crate::watcher) fn note_departure(&mut self, pane: &Watched) {
        let kept = pane.kept.as_ref().and_then(|name| self.keep.sessions.get_mut(name));
        if let Some(kept) = kept.filter(|kept| kept.has_pid(pane.claude.id.pid)) {
            kept.exit_screen = pane.exit_screen().or(kept.exit_screen);
            // A pane is also let go of while its process lives, as when it has grown too large.
            kept.final_mode = pane.last_mode().filter(|_| pane.claude.id.look_up().is_none());
        }
    }

    fn remains(&self, run: &Run) -> (Option<ExitCause>, Home) {
        let Some(place) = &run.place else {
            // The background service leaves by itself after its last session.
            return (
                None,
                if run.job.is_none() && run.app.is_some_and(|app| app.look_up().is_none()) {
                    Home::AppGone
                } else {
                    Home::Standing
                },
            );
        };
        let listing =
            self.slot_at(&place.socket).and_then(|(_, slot)| slot.listing.as_ref()).map(|(listing, _)| listing);
        let is_same_server = place.server.map_or(listing.is_some(), |server| server.look_up().is_some());
        match listing.and_then(|listing| listing.panes.get(&place.pane)) {
            _ if !is_same_server => (None, Home::ServerGone { with_last_pane: place.is_last_pane }),
            None => (None, Home::PaneClosed),
            Some(pane) => {
                // tmux 3.3 sometimes fails to collect the process, and the kernel then still has its status.
                let status = pane.status.or_else(|| host::zombie_status(run.process.pid));
                let why = status
                    .and_then(|status| status.code().map(ExitCause::Status).or(status.signal().map(ExitCause::Signal)));
                let hides_signals =
                    listing.and_then(|listing| Version::parse(&listing.version)).is_some_and(Version::hides_signals);
                let why = why.or((pane.is_dead && hides_signals).then_some(ExitCause::Signalled));
                (why.filter(|_| [0, run.process.pid].contains(&pane.pid)), Home::Standing)
            }
        }
    }
}
