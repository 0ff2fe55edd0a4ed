//! One pane that runs Claude Code. It is observed only when its screen and its files have been read
//! together.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

use super::emulation::Emulation;
use super::session_files::{Occasion, SessionFiles};
use crate::claude::process::Claude;
use crate::claude::session_file::{Driver, Status};
use crate::claude::{Indicator, Reading, ServerEnding, Work, environment_on, timing};
use crate::core::{
    Attention, Facts, LastFrame, Moment, Observation, PaneFacts, Permit, Revision, Visibility,
};
use crate::daemon::clock;
use crate::daemon::containment::contain;
use crate::host::{self, Process, ProcessId};
use crate::tmux::{Checkpoint, Pane, Seed, ServerId};

/// A rewrite of the session file that is never finished brings no further event.
const TORN_POLL: Duration = Duration::from_millis(500);
/// A notice in the footer can come and go unread while the files take longer than this.
const SLOW_READ: Duration = Duration::from_secs(1);

pub(super) struct WatchedPane {
    pub pane: Pane,
    pub claude: Claude,
    /// Its session file is named after this pid.
    pub file_pid: u32,
    /// The session has moved to the background, and this process in the pane shows it.
    pub viewer: Option<ProcessId>,
    pub attention: Attention,
    /// These keys go to tmux once this revision of `panes.json` is stored.
    pub held_press: Option<(Revision, Permit, Checkpoint)>,
    /// Output arrives as it happens. Otherwise the screen is as of the last look.
    is_streamed: bool,
    process: Option<Process>,
    /// `None` until the first look, after a panic, and for a pane that is too large.
    emulation: Option<Emulation>,
    has_fault: bool,
    pub is_server: bool,
    /// A server had ended already when its stream did.
    ended_before_pane: bool,
    /// The pane last wrote something then, or was not being heard until then.
    output_at: Moment,
    started_at: Option<Moment>,
    footer_watched_since: Option<Moment>,
    look: Look,
    /// It belongs to the last observation, and only if that was fresh.
    checkpoint: Option<Checkpoint>,
    /// `None` while they are being read.
    files: Option<Box<SessionFiles>>,
    read: Read,
}

#[derive(Default)]
enum Look {
    #[default]
    None,
    /// The pane has yet to be seen, and requests wait for that.
    First,
    Asked,
    /// tmux has answered, and the files must be read after that.
    Answered {
        is_first: bool,
        is_being_read: bool,
        checkpoint: Option<Checkpoint>,
    },
}

/// The state of the reading of the files.
#[derive(Default)]
struct Read {
    is_wanted: bool,
    began_at: Moment,
    again_at: Option<Moment>,
    /// The process had a session file at the last read.
    had_file: bool,
    /// The pane's server is scanned then, because the process may have ended.
    scan_at: Option<Moment>,
    was_in_turn: bool,
    /// By then the transcript has the end of the last turn.
    caught_up_at: Option<Moment>,
    /// The session file had this time at the last census.
    written_at: Option<SystemTime>,
    /// A census has found that time changed since the last read.
    is_outdated: bool,
}

/// What a pane needs of its server.
#[derive(Default)]
pub(super) struct Needs {
    pub observation: bool,
    pub look: bool,
    pub scan: bool,
}

impl WatchedPane {
    pub(super) fn new(pane: Pane, claude: Claude, file_pid: u32, process: Option<Process>) -> Self {
        Self {
            started_at: claude.id.start_time().map(clock::moment_of),
            output_at: Moment::ZERO,
            viewer: None,
            pane,
            claude,
            file_pid,
            attention: Attention::default(),
            held_press: None,
            is_streamed: false,
            process,
            emulation: None,
            has_fault: false,
            is_server: false,
            ended_before_pane: false,
            footer_watched_since: None,
            look: Look::None,
            checkpoint: None,
            files: Some(Box::default()),
            read: Read::default(),
        }
    }

    pub(super) fn is_streamed(&self) -> bool {
        self.is_streamed
    }

    pub(super) fn has_file(&self) -> bool {
        self.read.had_file
    }

    pub(super) fn is_in_front(&self) -> bool {
        self.has_file()
            && self.viewer.is_none()
            && self.process.is_some_and(|process| process.is_foreground)
    }

    /// Whether all is well and nothing has changed, so that reading its files again could tell us
    /// nothing.
    pub(super) fn is_calm(&self) -> bool {
        self.is_streamed
            && self.is_in_front()
            && !self.read.is_outdated
            && self.attention == Attention::default()
            && self.reading().indicator() == Some(Indicator::Active)
            && self
                .files
                .as_ref()
                .is_some_and(|files| !files.has_failed_turn())
    }

    pub(super) fn note_file_time(&mut self, at: Option<SystemTime>) {
        self.read.is_outdated |= std::mem::replace(&mut self.read.written_at, at) != at;
    }

    /// Time asleep is no silence.
    pub(super) fn note_wake(&mut self, now: Moment) {
        (self.output_at, self.read.is_outdated) = (now, true);
    }

    pub(super) fn awaits_first_look(&self) -> bool {
        matches!(
            self.look,
            Look::First | Look::Answered { is_first: true, .. }
        )
    }

    /// Returns whether that is a change.
    pub(super) fn set_process(&mut self, process: Option<Process>) -> bool {
        let state = |process: Option<Process>| {
            process.map(|process| (process.is_foreground, process.is_suspended))
        };
        // A result can be older than another, and no process comes back from the dead.
        let new = self.process.and(process);
        state(std::mem::replace(&mut self.process, new)) != state(new)
    }

    /// Returns false if a look is on its way. Its answer leads to a decision, which can ask again.
    pub(super) fn begin_look(&mut self) -> bool {
        let is_free = matches!(self.look, Look::None);
        if is_free {
            self.look = if self.emulation.is_none() {
                Look::First
            } else {
                Look::Asked
            };
        }
        is_free
    }

    /// Without a seed, the pane has closed or is too large.
    pub(super) fn handle_look(
        &mut self,
        seed: Option<&Seed>,
        is_streamed: bool,
        checkpoint: Option<Checkpoint>,
        now: Moment,
    ) {
        self.look = Look::Answered {
            is_first: self.awaits_first_look(),
            is_being_read: false,
            checkpoint,
        };
        if !self.is_streamed {
            self.output_at = now;
        }
        (self.is_streamed, self.has_fault) = (is_streamed, false);
        match contain(|| seed.map(|seed| Emulation::new(seed, now))) {
            Some(emulation) => self.emulation = emulation,
            None => self.give_up(),
        }
        self.note_footer(now);
        self.read.is_wanted = true;
    }

    pub(super) fn feed(&mut self, bytes: &[u8], now: Moment) {
        // The core may have taken the silence for a freeze, and the screen need not read any
        // differently now.
        self.read.is_wanted |=
            self.read.was_in_turn && now >= self.output_at + timing::LONGEST_SILENCE;
        self.output_at = now;
        let is_awaited = self.attention.is_typing;
        if contain(|| {
            self.emulation
                .as_mut()
                .map(|emulation| emulation.feed(bytes, is_awaited, now))
        })
        .is_none()
        {
            self.give_up();
        }
    }

    pub(super) fn lose_stream(&mut self) {
        // A server outlives a pane that is closed under it by 75 ms or more.
        if self.is_server && self.is_streamed {
            self.ended_before_pane = host::arguments(self.claude.id.pid).is_empty();
        }
        (self.is_streamed, self.footer_watched_since) = (false, None);
    }

    /// Every request to tmux has ended unanswered.
    pub(super) fn lose_connection(&mut self) {
        self.lose_stream();
        (self.look, self.checkpoint, self.held_press) = (Look::None, None, None);
    }

    pub(super) fn want_files(&mut self) {
        self.read.is_wanted = true;
    }

    /// Returns the job that reads the files, if one is wanted and none is under way.
    pub(super) fn take_read(&mut self) -> Option<impl FnOnce() -> Box<SessionFiles> + use<>> {
        let mut files = self.files.take_if(|_| self.read.is_wanted)?;
        (self.read.is_wanted, self.read.began_at, self.read.again_at) = (false, clock::now(), None);
        let follows_look = if let Look::Answered { is_being_read, .. } = &mut self.look {
            *is_being_read = true;
            true
        } else {
            false
        };
        let (claude, reading) = (self.claude.clone(), self.reading());
        self.read.is_outdated = false;
        let occasion = Occasion {
            viewer: self.viewer,
            follows_look,
            shows_active_link: reading.indicator() == Some(Indicator::Active),
            is_link_down: self.attention.is_link_down,
            is_stalled: self.attention.is_stalled || reading.work() == Some(Work::Stalled),
        };
        Some(move || {
            files.read(&claude, occasion);
            files
        })
    }

    /// With `None`, reading the files panicked.
    pub(super) fn handle_files(&mut self, files: Option<Box<SessionFiles>>, now: Moment) -> Needs {
        if self.files.is_some() {
            return Needs::default();
        }
        match &files {
            Some(files) => {
                self.set_process(files.process);
                self.is_server |= files
                    .file
                    .as_ref()
                    .is_some_and(|file| file.server.is_some());
                self.read.was_in_turn = files.status().is_some_and(Status::is_in_turn);
                self.read.caught_up_at = files.may_lag.then_some(now + timing::TRANSCRIPT_LAG);
                self.read.again_at = files.is_torn.then_some(now + TORN_POLL);
                // Claude Code removes the file a moment before it exits.
                if std::mem::replace(&mut self.read.had_file, files.file.is_some())
                    && files.file.is_none()
                {
                    self.read.scan_at = Some(now + timing::FILE_TO_EXIT);
                }
            }
            None => {
                self.give_up();
                self.read.is_wanted = false;
            }
        }
        self.files = Some(files.unwrap_or_default());
        if now > self.read.began_at + SLOW_READ {
            self.footer_watched_since = self.footer_watched_since.map(|_| now);
        }
        match &self.look {
            Look::Answered {
                is_being_read: false,
                ..
            } => Needs::default(),
            // A key must go by the screen that its checkpoint was taken of, so later output is read
            // afterwards.
            Look::Answered { .. } => Needs {
                observation: true,
                scan: self.process.is_none() && !self.pane.is_dead,
                look: false,
            },
            _ => {
                let has_output = self
                    .emulation
                    .as_ref()
                    .is_some_and(|emulation| emulation.throttle.due().is_some());
                Needs {
                    observation: !has_output || self.read_screen(now) != Change::NeedsFiles,
                    ..Needs::default()
                }
            }
        }
    }

    pub(super) fn next_deadline(&self) -> Option<Moment> {
        let emulation = self.emulation.as_ref();
        let read_at = emulation
            .filter(|_| self.files.is_some())
            .and_then(|emulation| emulation.throttle.due());
        let timers = [
            read_at,
            emulation.and_then(|emulation| emulation.reseed_at),
            self.read.again_at,
            self.read.caught_up_at,
            self.read.scan_at,
        ];
        timers.into_iter().flatten().min()
    }

    /// With `is_awaited`, someone waits for the status, so output is read as soon as its frame is
    /// whole.
    pub(super) fn handle_deadlines(&mut self, is_awaited: bool, now: Moment) -> Needs {
        let is_due = |timer: &mut Option<Moment>| timer.take_if(|at| now >= *at).is_some();
        self.read.is_wanted |=
            is_due(&mut self.read.again_at) | is_due(&mut self.read.caught_up_at);
        let mut needs = Needs {
            scan: is_due(&mut self.read.scan_at),
            ..Needs::default()
        };
        let Some(emulation) = &mut self.emulation else {
            return needs;
        };
        if is_awaited {
            emulation.throttle.hasten();
        }
        needs.look = is_due(&mut emulation.reseed_at);
        if self.files.is_some() && emulation.throttle.due().is_some_and(|at| now >= at) {
            needs.observation = self.read_screen(now) == Change::Screen;
        }
        needs
    }

    /// `None` while the files are being read, or are about to be after a look. An observation
    /// follows that.
    pub(super) fn observe(&mut self, server: ServerId) -> Option<Box<Observation>> {
        let files = self.files.as_ref().filter(|_| {
            !matches!(
                self.look,
                Look::Answered {
                    is_being_read: false,
                    ..
                }
            )
        })?;
        self.checkpoint = match std::mem::take(&mut self.look) {
            Look::Answered { checkpoint, .. } => checkpoint,
            other => {
                self.look = other;
                None
            }
        };
        let (pane, takes_keys) = (
            &self.pane,
            files
                .file
                .as_ref()
                .is_none_or(|file| file.driver == Driver::Terminal),
        );
        let is_out_of_view =
            self.viewer.is_some() && files.file.as_ref().is_none_or(|file| file.is_unwatched);
        let mut reading = self.reading();
        if is_out_of_view {
            // What the screen says of a link is about another session's.
            (reading.indicator, reading.notice, reading.last_link_event) = (None, None, None);
        }
        let facts = Facts {
            reading,
            is_out_of_view,
            silence: (self.is_streamed && !is_out_of_view).then(|| (self.output_at, clock::now())),
            pane: PaneFacts {
                has_other_typist: pane.has_other_typist,
                is_dead: pane.is_dead || self.process.is_none(),
                is_suspended: self.process.is_some_and(|process| process.is_suspended),
                is_in_mode: pane.is_in_mode,
                is_attached: pane.is_attached,
                is_input_off: pane.is_input_off,
                last_key: pane.last_key.map(clock::moment_of),
            },
            is_foreground: files.is_viewer_in_front
                || (takes_keys
                    && self.viewer.is_none()
                    && self.process.is_some_and(|process| process.is_foreground)),
            is_fresh: self.checkpoint.is_some(),
            footer_watched_since: self.footer_watched_since,
            epoch: clock::moment_of(UNIX_EPOCH),
            ..files.facts()
        };
        let mut file = files.file.clone();
        if let (Some(server), Some(emulation)) = (
            file.as_mut().and_then(|file| file.server.as_mut()),
            &self.emulation,
        ) {
            server.environment = server
                .environment
                .take()
                .or_else(|| environment_on(emulation.screen()));
        }
        Some(Box::new(Observation {
            is_server: self.is_server,
            server,
            claude: self.claude.clone(),
            viewer: self.viewer,
            started_at: self.started_at,
            tmux_session: pane.session.clone(),
            place: pane.place.clone(),
            is_kept_pane: pane.is_kept,
            kept_for: pane.kept_for,
            is_streamed: self.is_streamed,
            visibility: match self.emulation {
                _ if self.has_fault => Visibility::Fault,
                Some(_) => Visibility::Read,
                None => Visibility::Unseen,
            },
            facts,
            file,
            folder: files.folder.clone(),
        }))
    }

    pub(super) fn take_checkpoint(&mut self) -> Option<Checkpoint> {
        self.checkpoint.take()
    }

    pub(super) fn last_frame(&self) -> LastFrame {
        // Without a stream the cells may be old, and a pane is also let go of while its process
        // lives.
        let is_final =
            (self.is_streamed || self.pane.is_dead) && self.claude.id.look_up().is_none();
        let of = |emulation: &Emulation| LastFrame {
            exit_screen: emulation.exit_screen(),
            server_ending: self
                .is_server
                .then(|| ServerEnding::of(emulation.screen()))
                .flatten(),
            ended_before_pane: self.ended_before_pane,
            mode: is_final.then(|| emulation.mode()).flatten(),
        };
        contain(|| self.emulation.as_ref().map(of))
            .flatten()
            .unwrap_or_default()
    }

    fn reading(&self) -> Reading {
        self.emulation
            .as_ref()
            .map(|emulation| emulation.reading)
            .unwrap_or_default()
    }

    fn read_screen(&mut self, now: Moment) -> Change {
        let Some(old) =
            contain(|| self.emulation.as_mut().map(|emulation| emulation.read(now))).flatten()
        else {
            self.give_up();
            return Change::NeedsFiles;
        };
        self.note_footer(now);
        let new = self.reading();
        let of_link = |it: Reading| {
            (
                it.indicator(),
                it.server,
                it.notice.is_some(),
                it.last_link_event.map(|found| found.value),
            )
        };
        let has_stalled = |it: Reading| it.work() == Some(Work::Stalled);
        // The transcript must be heard together with the screen on these.
        if of_link(new) != of_link(old) || (has_stalled(new) && !has_stalled(old)) {
            self.read.is_wanted = true;
            return Change::NeedsFiles;
        }
        if new == old {
            Change::None
        } else {
            Change::Screen
        }
    }

    fn note_footer(&mut self, now: Moment) {
        let is_watched = self.is_streamed && self.reading().shows_footer();
        self.footer_watched_since = is_watched.then(|| self.footer_watched_since.unwrap_or(now));
    }

    /// After a panic the pane is left alone until a later look succeeds. The read brings the
    /// observation that says so.
    fn give_up(&mut self) {
        self.lose_stream();
        (self.emulation, self.has_fault, self.read.is_wanted) = (None, true, true);
    }
}

#[derive(PartialEq)]
enum Change {
    None,
    Screen,
    /// The files are to be read before the pane is observed.
    NeedsFiles,
}

#[cfg(test)]
mod tests {
    use super::*;

    use crate::screen::Size;

    const SERVER: ServerId = ServerId { pid: 1, started: 1 };

    fn looked_at() -> WatchedPane {
        let process = host::process(std::process::id()).unwrap();
        let claude = Claude {
            id: process.id,
            config_dir: "/nowhere".into(),
        };
        let mut pane = WatchedPane::new(Pane::default(), claude, process.id.pid, Some(process));
        look(&mut pane);
        pane
    }

    fn look(pane: &mut WatchedPane) {
        let seed = Seed {
            size: Size::new(80, 24).unwrap(),
            paint: Vec::new(),
        };
        pane.handle_look(Some(&seed), true, None, Moment::ZERO);
    }

    fn visibility(pane: &mut WatchedPane) -> Option<Visibility> {
        pane.observe(SERVER).map(|seen| seen.visibility)
    }

    #[test]
    fn a_look_is_observed_only_with_files_that_were_read_after_it() {
        let mut pane = looked_at();
        let earlier = pane.take_read().unwrap();
        look(&mut pane);
        assert!(!pane.handle_files(Some(earlier()), Moment::ZERO).observation);
        assert_eq!(visibility(&mut pane), None);
        let later = pane.take_read().unwrap();
        assert!(pane.handle_files(Some(later()), Moment::ZERO).observation);
        assert_eq!(visibility(&mut pane), Some(Visibility::Read));
    }

    #[test]
    fn a_panic_leaves_the_pane_alone_until_the_next_look() {
        let mut pane = looked_at();
        assert!(pane.take_read().is_some());
        pane.handle_files(None, Moment::ZERO);
        pane.feed(b"more", Moment::ZERO);
        assert_eq!(visibility(&mut pane), Some(Visibility::Fault));
        assert!(pane.take_read().is_none() && pane.next_deadline().is_none());
        look(&mut pane);
        let read = pane.take_read().unwrap();
        pane.handle_files(Some(read()), Moment::ZERO);
        assert_eq!(visibility(&mut pane), Some(Visibility::Read));
    }
}
