//! What the owner has said of a kept session, what has become of its processes, and how much of
//! that is stored.

use panekeep::ProcessId;
use panekeep::core::{ExitCause, Phase, Record};

use super::process::Death;
use super::session::Session;
use super::{Ms, SECOND};

#[derive(Default)]
pub struct KeptHistory {
    /// The owner has made it with `new`, or the supervisor has begun to keep it with good reason.
    pub may_be_kept: bool,
    /// The owner's last word was `stop`.
    pub is_stopped: bool,
    /// A `stop` has come since the last launch. It is finished even if `start` follows.
    pub is_ending_for_stop: bool,
    /// The owner has quit or closed it, and the evidence of that is still there.
    pub has_left: bool,
    /// A `start` or a `restart` has yet to lead to a launch.
    pub is_start_owed: bool,
    /// This counts the orders to start and stop, and `stored_orders` counts those that the record
    /// has.
    pub orders: u32,
    stored_orders: u32,
    /// It could stay down before an order that is not stored yet.
    could_stay_down: bool,
    pub terminated_at: Option<Ms>,
    /// panekeep has meant to end this process.
    was_ordered_to_end: bool,
    /// The watcher waits for this process to exit.
    pub is_followed: bool,
    /// A launch has been asked of tmux and is not answered yet.
    pub is_launching: bool,
    /// No record on disk has named the process that was launched last.
    is_launch_unstored: bool,
    /// Nothing that is left shows that the death was an accident.
    pub is_death_in_doubt: bool,
    needs_last_frame: bool,
    /// A dialog opened before the launch had come up, and "No" to such a question has the status of
    /// a crash.
    pub is_at_question: bool,
    /// A launch has met something that only the owner can mend.
    pub is_hindered: bool,
    launched_at: Option<Ms>,
    /// These came in a row.
    pub quick_deaths: u32,
    quick_deaths_before_launch: u32,
    /// These came since the owner's last `start`.
    pub launches: u32,
    pub unfrozen_at: Vec<Ms>,
}

impl KeptHistory {
    pub fn see_stop(&mut self) {
        (
            self.is_stopped,
            self.is_ending_for_stop,
            self.was_ordered_to_end,
        ) = (true, true, true);
        self.orders += 1;
    }

    /// A `start` or a `restart` has been accepted. A server that has just failed to answer costs it
    /// the first launch.
    pub fn see_start(&mut self, has_server_failed: bool) {
        self.orders += 1;
        self.could_stay_down |= self.is_death_in_doubt || self.is_hindered || self.launches >= 5;
        if self.is_stopped || !self.is_followed || self.terminated_at.is_some() {
            self.is_start_owed = true;
            (self.quick_deaths, self.quick_deaths_before_launch) = (0, 0);
            self.launches = (self.is_launching || has_server_failed).into();
            self.was_ordered_to_end |= !self.is_launching;
        }
        (
            self.is_stopped,
            self.has_left,
            self.is_death_in_doubt,
            self.is_hindered,
        ) = (false, false, false, false);
    }

    pub fn see_launch_asked(&mut self) {
        (
            self.is_launching,
            self.is_ending_for_stop,
            self.was_ordered_to_end,
        ) = (true, false, false);
    }

    pub fn see_spawn(&mut self) {
        (
            self.launched_at,
            self.terminated_at,
            self.is_launch_unstored,
        ) = (None, None, true);
        (
            self.is_death_in_doubt,
            self.needs_last_frame,
            self.is_hindered,
        ) = (false, false, false);
        (self.quick_deaths_before_launch, self.is_at_question) = (self.quick_deaths, false);
    }

    pub fn see_launch_answered(&mut self, has_started: bool, now: Ms) {
        (self.is_launching, self.launched_at) = (false, has_started.then_some(now));
    }

    /// Returns whether the watcher has found a process whose launch it never heard of.
    pub fn see_follow(&mut self) -> bool {
        self.is_followed = true;
        self.is_launch_unstored && self.launched_at.is_none()
    }

    /// A death can only be dated by when a watcher saw it.
    fn see_exit_reported(&mut self, now: Ms) {
        let was_quick =
            self.launched_at.is_some_and(|at| now < at + 25 * SECOND) && !self.was_ordered_to_end;
        self.quick_deaths = if was_quick {
            self.quick_deaths_before_launch + 1
        } else {
            0
        };
        self.is_followed = false;
    }

    /// A fault of the executor's loses all that the supervisor knew of the process beyond its
    /// record.
    pub fn see_fault(&mut self) {
        self.is_death_in_doubt |= self.needs_last_frame;
        (self.is_followed, self.terminated_at) = (false, None);
        if self.is_launch_unstored {
            self.forget_launch();
        }
    }

    fn forget_launch(&mut self) {
        (self.has_left, self.launched_at, self.quick_deaths) = (false, None, 0);
    }
}

impl Session {
    pub fn see_death(&mut self, death: Death, has_watcher: bool) {
        let is_meant = matches!(death, Death::Quit | Death::PaneClosed) && !self.restarts_always;
        let (is_ours, is_watched) = (self.is_in_our_pane(), self.history.process.is_watched);
        let knows_pane = self
            .record
            .as_ref()
            .is_some_and(|(_, record)| record.place().is_some());
        let is_restarting = matches!(self.stored_phase(), Some(Phase::Ending { .. }));
        let kept = &mut self.history.kept;
        // Whether a restart or a quit came first is not to be told, and nor is a quit before the
        // launch is on record.
        let is_on_record = !kept.is_launch_unstored || (has_watcher && kept.is_followed);
        kept.has_left = is_meant && is_on_record && !is_restarting;
        kept.needs_last_frame = death == Death::Terminated && !is_ours && !self.restarts_always;
        let is_unexplained =
            death == Death::ServerKilled && !knows_pane && !is_ours && !self.restarts_always;
        let may_have_declined =
            death == Death::Crashed && kept.is_at_question && !self.restarts_always;
        kept.is_death_in_doubt = is_meant
            || may_have_declined
            || is_unexplained
            || (kept.needs_last_frame && !is_watched);
        self.history.process.has_message = false;
    }

    pub fn see_exit_of(&mut self, process: ProcessId, now: Ms) {
        if process == self.process() {
            self.history.kept.see_exit_reported(now);
        }
    }

    /// `orders` is the count of orders when the supervisor asked for the write.
    pub fn see_record_stored(&mut self, record: &Record, orders: u32) {
        let is_own_run = record
            .run
            .as_ref()
            .is_some_and(|run| run.process == self.process());
        let kept = &mut self.history.kept;
        kept.stored_orders = orders;
        kept.could_stay_down &= orders < kept.orders;
        kept.is_launch_unstored &= !is_own_run;
        match record.life.lifecycle.phase {
            Phase::Running if is_own_run && self.claude.is_alive && orders == kept.orders => {
                kept.is_start_owed = false
            }
            Phase::Ending { cause, comes_back } => {
                kept.is_start_owed |= comes_back && cause == ExitCause::Asked;
                (kept.has_left, kept.was_ordered_to_end, kept.quick_deaths) = (false, true, 0);
            }
            Phase::Due(_) | Phase::Stuck(_) if !self.claude.is_alive => {
                kept.needs_last_frame = false
            }
            _ => {}
        }
    }

    /// An order that was never answered counts only if it reached the disk.
    pub fn see_unstored_lost(&mut self) {
        let phase = self.stored_phase();
        let kept = &mut self.history.kept;
        kept.may_be_kept &= phase.is_some();
        let has_left = kept.has_left && matches!(phase, Some(Phase::Stopped(_)));
        kept.see_fault();
        (kept.has_left, kept.is_launching) = (kept.has_left || has_left, false);
        if kept.stored_orders < kept.orders {
            kept.is_stopped = matches!(
                phase,
                Some(
                    Phase::Stopped(ExitCause::Asked)
                        | Phase::Ending {
                            comes_back: false,
                            ..
                        }
                )
            );
            kept.is_death_in_doubt |= std::mem::take(&mut kept.could_stay_down);
            kept.stored_orders = kept.orders;
        }
    }

    /// Its server has ended, and has taken with it whatever the record does not say of a quit.
    pub fn see_evidence_lost(&mut self, has_quit_file: bool) {
        if self.stored_phase().is_none_or(Phase::has_process) {
            self.history.kept.has_left &= has_quit_file;
        }
    }

    /// The time of a launch means nothing on the clock of another boot.
    pub fn see_clock_restart(&mut self) {
        let has_process = self.stored_phase().is_some_and(Phase::has_process);
        let kept = &mut self.history.kept;
        kept.launched_at = None;
        kept.quick_deaths *= u32::from(!has_process);
    }
}
