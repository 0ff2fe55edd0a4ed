//! Gathers the evidence on why a kept session's process ended, and classifies it.

use std::time::{Duration, SystemTime};

use super::record_file::RecordFile;
use super::running::Running;
use super::server::ServerEvidence;
use super::{Confinement, Evidence, ExitCause, Home, Phase, Record, Run};
use crate::claude::session_file::Status;
use crate::claude::transcript::Ending;
use crate::claude::{ExitScreen, LinkEvent, timing};
use crate::core::context::Context;
use crate::core::link::DISCONNECT_WINDOW;
use crate::core::pending::Pending;
use crate::core::{Answer, CutOff, ExitFiles, Moment, Query, Scene, Socket, Ticket};

/// By then tmux has passed on the last output and collected the status.
const SCAN_DELAY: Duration = Duration::from_millis(300);
const SHUTDOWN_POLL: Duration = Duration::from_secs(5);

pub(super) struct Exit {
    pub at: Moment,
    /// This is what was known of the process, if this watcher followed it.
    running: Option<Box<Running>>,
    files: Pending<Box<ExitFiles>>,
    /// It is set once the files have been read.
    testimony: Option<Testimony>,
    not_before: Moment,
    is_scanning: bool,
    scene: Pending<Scene>,
}

/// What Claude Code's files say of how it ended.
#[derive(Clone, Copy)]
struct Testimony {
    left_its_file: bool,
    was_quit_by_command: bool,
    cut_off: Option<CutOff>,
}

impl Exit {
    pub(super) fn new(running: Option<Box<Running>>, now: Moment) -> Self {
        Self {
            at: now,
            running,
            files: Pending::Unasked,
            testimony: None,
            not_before: now + SCAN_DELAY,
            is_scanning: false,
            scene: Pending::Unasked,
        }
    }

    pub(super) fn handle_answer(&mut self, ticket: Ticket, answer: Answer) {
        match answer {
            Answer::ExitFiles(files) => self.files.accept(ticket, files),
            Answer::Scene(scene) => self.scene.accept(ticket, scene),
            answer => {
                if let Some(running) = self
                    .running()
                    .filter(|_| matches!(answer, Answer::Terminal(_)))
                {
                    running.handle_answer(ticket, answer);
                }
            }
        }
    }

    pub(super) fn running(&mut self) -> Option<&mut Running> {
        self.running.as_deref_mut()
    }

    /// The cause once it is known, and until then when to ask again, unless an answer will say so.
    pub(super) fn classify(
        &mut self,
        file: &mut RecordFile,
        phase: Phase,
        context: &mut Context,
    ) -> Result<ExitCause, Option<Moment>> {
        self.read_files(file, phase, context);
        let was_ordered = phase != Phase::Running;
        let settle = if was_ordered {
            Duration::ZERO
        } else {
            context.config.rules.settle
        };
        let survey_at = self.not_before.max(self.at + settle);
        if context.now < survey_at {
            return Err(Some(survey_at));
        }
        self.survey(file, context);
        let testimony = self.testimony.ok_or(None)?;
        let scene = self.scene.take().ok_or(None)?;
        let app_until = self.at + timing::APP_RESTART;
        // The service of a session that moved to the background while it was kept is not known.
        let has_service = self.was_seen()
            && file
                .record
                .run
                .as_ref()
                .is_some_and(|run| run.job.is_some() && run.app.is_none());
        if scene.is_shutting_down {
            // Nothing is classified during a shutdown, so that the next boot finds the session
            // marked as running.
            self.not_before = context.now + SHUTDOWN_POLL;
        } else if (scene.is_app_running || has_service) && !was_ordered && context.now < app_until {
            self.not_before = app_until;
        } else {
            let cause = self.weigh(testimony, scene, file, context);
            // Whoever ends a session in the middle of a turn has cancelled that turn.
            let is_meant = matches!(
                phase,
                Phase::Ending {
                    comes_back: false,
                    ..
                }
            ) || (!was_ordered && cause.may_be_meant());
            file.record.cut_off = testimony
                .cut_off
                .or(file.record.cut_off)
                .filter(|_| !is_meant);
            return Ok(cause);
        }
        Err(Some(self.not_before))
    }

    fn was_seen(&self) -> bool {
        self.running
            .as_ref()
            .is_some_and(|running| running.was_seen)
    }

    fn read_files(&mut self, file: &mut RecordFile, phase: Phase, context: &mut Context) {
        if let Some(files) = self.files.take() {
            self.testimony = Some(self.learn(*files, &mut file.record, phase));
        } else if self.files.is_unasked() && self.testimony.is_none() {
            let claude = self
                .running
                .as_ref()
                .and_then(|running| running.claude.clone());
            let query = Query::ReadExitFiles {
                record: file.current(),
                claude,
                follows_clears: !self.was_seen(),
            };
            self.files = context.ask(file.id, query);
            if !matches!(
                phase,
                Phase::Ending {
                    comes_back: false,
                    ..
                }
            ) {
                // The answer is then ready when the launch needs it.
                context.check_network();
            }
        }
    }

    /// The pane's status is read only from a listing that is later than the exit.
    fn survey(&mut self, file: &RecordFile, context: &mut Context) {
        if !self.scene.is_unasked() {
            return;
        }
        if let Some(socket) = file
            .record
            .place()
            .map(|place| Socket::from(place.socket.as_path()))
        {
            if !std::mem::replace(&mut self.is_scanning, true) {
                context.scan(&socket);
            }
            if !context.servers.is_settled(&socket) {
                return;
            }
        }
        self.is_scanning = false;
        self.scene = context.ask(
            file.id,
            Query::Survey {
                name: file.name.clone(),
                record: file.current(),
            },
        );
    }

    /// Takes from the files what happened after a screen was last seen.
    fn learn(&self, files: ExitFiles, record: &mut Record, phase: Phase) -> Testimony {
        if let Some(left) = files
            .left_file
            .as_ref()
            .filter(|_| !record.spec.command_drops_arguments)
        {
            record.follow(
                left,
                self.running
                    .as_ref()
                    .and_then(|running| running.expected_conversation()),
            );
        }
        let started = record.run.as_ref().and_then(|run| run.started);
        let (mut was_quit_by_command, mut cut_off) = (false, None);
        let was_in_turn = record.run.as_ref().is_some_and(|run| run.is_in_turn);
        let left_status = files.left_file.as_ref().and_then(|file| file.status);
        // The mode and the link outlast a `/clear`, so each transcript counts.
        for ending in files.transcripts {
            self.learn_link(&ending, started, record, phase);
            if let Some(recorded) = ending.mode {
                record.spec.mode =
                    recorded.or_later(record.spec.launch_mode(), record.mode_seen_at.max(started));
            }
            // A question can follow the command, and the owner can stay after all.
            was_quit_by_command =
                started.is_some() && ending.quit_at > started.max(ending.prompted_at);
            // With no watcher there, the turn may have ended well since the record was written.
            // A watcher can be behind too, so the model's last word always counts.
            let turn = &ending.last_turn;
            let has_last_word = turn.replied_at == turn.moved_at && !turn.has_called_tool;
            let is_cut_off = left_status.map_or(
                was_in_turn && (turn.is_open || (self.was_seen() && !has_last_word)),
                Status::is_in_turn,
            );
            cut_off = CutOff::of(turn).filter(|_| is_cut_off);
            record.had_message |= record.conversation.as_ref() != Some(&ending.conversation);
            record.conversation = Some(ending.conversation);
        }
        // Claude Code can write its first message after the last change that had us look.
        record.had_message |= files.is_resumable;
        Testimony {
            cut_off,
            left_its_file: files.left_file.is_some(),
            was_quit_by_command,
        }
    }

    fn learn_link(
        &self,
        ending: &Ending,
        started: Option<SystemTime>,
        record: &mut Record,
        phase: Phase,
    ) {
        // What an earlier process wrote has been acted on.
        let Some(entry) = ending.last_entry.filter(|entry| entry.at > started) else {
            return;
        };
        match entry.event {
            LinkEvent::TurnedOff => {
                let at = entry
                    .at
                    .and_then(|at| at.duration_since(SystemTime::UNIX_EPOCH).ok())
                    .unwrap_or_default();
                let is_ours = record
                    .disconnected_at
                    .is_some_and(|ours| ours.abs_diff(at) <= DISCONNECT_WINDOW);
                record.spec.wants_link &= is_ours;
            }
            // The process that ours gave way to writes its own notice to the same transcript.
            LinkEvent::Failed(_)
                if matches!(
                    phase,
                    Phase::Ending {
                        cause: ExitCause::Yielded,
                        ..
                    }
                ) => {}
            LinkEvent::Failed(cause) if cause.is_someones_choice() => {
                record.link_taken = Some(cause)
            }
            // The transcript is written late, so it overrules the screen only if no watcher saw the
            // end.
            LinkEvent::Connected if !self.was_seen() => record.link_taken = None,
            _ => {}
        }
    }

    fn weigh(
        &self,
        testimony: Testimony,
        scene: Scene,
        file: &mut RecordFile,
        context: &Context,
    ) -> ExitCause {
        let is_ours = file.was_launched();
        let record = &mut file.record;
        let frame = scene.last_frame.or(self
            .running
            .as_ref()
            .map(|running| running.last_frame)
            .unwrap_or_default());
        record.spec.mode = frame
            .mode
            .filter(|_| !record.spec.command_drops_arguments)
            .or(record.spec.mode);
        if is_ours && record.spec.confinement == Confinement::Unchecked {
            record.spec.confinement = Confinement::Free;
        }
        let launch = self
            .running
            .as_ref()
            .and_then(|running| running.launch.as_ref());
        let was_at_question = launch.is_some_and(|launch| launch.has_asked_owner);
        let status = match scene.status {
            Some(ExitCause::Status(ExitScreen::DECLINED_STATUS)) if was_at_question => {
                Some(ExitCause::Status(0))
            }
            status => status.filter(|_| scene.is_server_running),
        };
        let evidence = Evidence {
            has_rebooted: record.boot != context.config.boot,
            has_recorded_quit: (testimony.was_quit_by_command && !testimony.left_its_file)
                || scene.has_quit_file,
            status,
            left_its_file: testimony.left_its_file,
            exit_screen: frame.exit_screen,
            home: record
                .run
                .as_ref()
                .map_or(Home::Standing, |run| home(run, scene)),
        };
        if !record.spec.is_server {
            return evidence.cause();
        }
        let mut terminal = self
            .running
            .as_ref()
            .and_then(|running| running.terminal.get().copied())
            .unwrap_or_default();
        // Where the terminal says nothing, tmux still knows of a person's keys.
        let had_key = (self.was_seen() && scene.is_pane_open).then_some(scene.had_key);
        terminal.had_key = was_at_question
            .then_some(true)
            .or(terminal.had_key)
            .or(had_key);
        ServerEvidence {
            terminal,
            ending: frame.server_ending,
            has_orphans: scene.has_orphans,
            had_pane: record.place().is_some(),
            ended_before_pane: frame.ended_before_pane,
        }
        .cause(evidence)
    }
}

fn home(run: &Run, scene: Scene) -> Home {
    match &run.place {
        // The background service leaves by itself after its last session.
        None if run.job.is_none() && run.app.is_some() && !scene.is_app_running => Home::AppGone,
        Some(place) if !scene.is_server_running => Home::ServerGone {
            with_last_pane: place.is_last_pane,
        },
        Some(_) if !scene.is_pane_open => Home::PaneClosed,
        _ => Home::Standing,
    }
}
