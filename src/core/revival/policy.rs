//! When to launch a kept session, when to end it, and when to give up.

use std::time::Duration;

use super::{ExitCause, Lifecycle, Obstacle, Phase, RevivalState, Trouble};

use crate::claude::session_file::{SessionFile, Status};
use crate::claude::timing::{EXIT, SETTLE, START};
use crate::core::{Hold, Losses, Moment, Network, Pause, Rules, Signal};

/// A launch is tried again this soon when something outside stands in the way.
const RETRY: Duration = Duration::from_secs(2);
/// Workers that were told to end are looked for this often.
const WORKER_POLL: Duration = Duration::from_millis(300);
/// A server that was refused notices a sign-in within this time.
const SIGN_IN_POLL: Duration = Duration::from_secs(3);
const FROZEN_WINDOW: Duration = Duration::from_secs(2 * 3600);
/// Restarts for a link that is out of reach count towards this too.
const MAX_FROZEN_RESTARTS: usize = 3;
const SLOW_DEATH_WINDOW: Duration = Duration::from_secs(2 * 3600);

pub struct RevivalPolicy {
    pub life: Lifecycle,
    not_before: Moment,
    is_launching: bool,
    blocked_by: Option<Obstacle>,
    is_starting: bool,
    /// A half-drawn frame can read as a dialog, so one at the start counts only from then.
    question_counts_at: Option<Moment>,
    /// This matters only while the phase is `Ending`.
    ending: Ending,
    wants_outage_restart: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum Ending {
    /// The signal follows as soon as the intent is stored.
    Certain,
    /// The signal also needs a fresh look after that, and a restart that is still wanted then.
    Conditional {
        is_unfreezing: bool,
    },
    Signalled(Moment),
    /// An earlier watcher began this restart, and may have sent its signal. We have waited since
    /// this moment.
    Inherited(Option<Moment>),
}

/// How a running session is doing.
#[derive(Clone, Copy, Debug, Default)]
pub struct Vitals {
    /// We launched it.
    pub is_ours: bool,
    /// It has a conversation, and its link is up, has failed or is not wanted.
    pub has_started: bool,
    pub has_dialog: bool,
    /// It must not be ended now because of this: anything that would stop a key, or background
    /// work.
    pub hold: Option<Hold>,
    /// This stops even a restart whose losses the owner has accepted.
    pub firm_hold: Option<Hold>,
    pub losses: Losses,
    /// Its turn is frozen, and a restart would cost nothing else.
    pub is_frozen: bool,
    /// Only a restart can bring its link back.
    pub is_link_disabled: bool,
    /// Its link is down for a reason that passes, and no key of ours can bring it back.
    pub is_link_out_of_reach: bool,
    /// It is meant to have a link, and nothing shows that it ever tried to make one.
    pub lacks_link: bool,
    /// Whether a launch would go ahead now. `None` if that has not been checked lately.
    pub can_return: Option<bool>,
    /// Another process has its conversation open.
    pub has_duplicate: bool,
    /// We launched it, it has done nothing since, and that other process could be kept in its
    /// place.
    pub may_yield: bool,
    /// All of this was checked at its source just now.
    pub is_fresh: bool,
}

/// Everything else that a ruling depends on.
#[derive(Clone, Copy, Default)]
pub struct Circumstances {
    pub now: Moment,
    pub pause: Option<Pause>,
    /// The owner waits for this restart.
    pub restart: Option<Restart>,
    /// The lifecycle is on disk as it stands.
    pub is_stored: bool,
    pub clearance: Clearance,
    pub network: Network,
    /// No session is revived before then.
    pub turn_at: Moment,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Restart {
    WhenFree,
    /// It is made at once if it loses no more than this and nobody is typing, and otherwise never.
    Losing(Losses),
    AtOnce,
}

/// Whether a launch could begin.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum Clearance {
    #[default]
    Now,
    /// Something that will announce its own end is in the way.
    Later,
    /// Only a watcher launches, and this is none.
    Never,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RevivalAct {
    CheckNetwork,
    /// Check the vitals at their source, and decide again.
    Look,
    /// Find out whether a launch would go ahead, and decide again.
    Rehearse,
    /// Report with `handle_launch` or `cancel_launch`.
    Launch,
    Signal(Signal),
}

#[derive(Debug, PartialEq)]
pub struct Ruling {
    pub state: RevivalState,
    pub act: Option<RevivalAct>,
    pub wake_at: Option<Moment>,
    /// An earlier watcher's restart has been dropped, because whoever asked for it has gone.
    pub has_withdrawn_restart: bool,
}

impl Vitals {
    /// What a session file alone says.
    pub(crate) fn of_file(file: Option<&SessionFile>, is_fresh: bool) -> Self {
        let hold = match file.and_then(|file| file.status) {
            Some(Status::Idle) => None,
            Some(Status::Busy) => Some(Hold::Busy),
            Some(Status::Shell) => Some(Hold::BackgroundShell),
            Some(Status::Waiting { .. }) => Some(Hold::Dialog),
            None => Some(Hold::Unreadable),
        };
        Self {
            hold,
            losses: Losses::of_file(file),
            is_fresh,
            ..Self::default()
        }
    }
}

impl RevivalPolicy {
    pub fn new(life: Lifecycle) -> Self {
        let is_restarting = matches!(
            life.phase,
            Phase::Ending {
                comes_back: true,
                ..
            }
        );
        Self {
            life,
            not_before: Moment::ZERO,
            is_launching: false,
            blocked_by: None,
            is_starting: false,
            question_counts_at: None,
            ending: if is_restarting {
                Ending::Inherited(None)
            } else {
                Ending::Certain
            },
            wants_outage_restart: false,
        }
    }

    pub fn is_open_elsewhere(&self) -> bool {
        matches!(self.life.phase, Phase::Due(_)) && self.blocked_by == Some(Obstacle::OpenElsewhere)
    }

    /// What stopped its last launch has gone, or no longer matters.
    pub fn unblock(&mut self) {
        self.blocked_by = None;
    }

    /// Whether its process will go on running, unless it ends by itself or a restart passes the
    /// gate.
    pub fn is_undisturbed(&self) -> bool {
        match (self.life.phase, self.ending) {
            (Phase::Ending { .. }, Ending::Conditional { .. } | Ending::Inherited(_)) => true,
            (phase, _) => phase == Phase::Running,
        }
    }

    /// How often it has crashed lately and why it last did, if that is too often.
    pub fn instability(&self, rules: &Rules) -> Option<(usize, ExitCause)> {
        let deaths = &self.life.slow_deaths;
        deaths
            .last()
            .filter(|_| deaths.len() >= rules.max_slow_deaths as usize)
            .map(|&(_, cause)| (deaths.len(), cause))
    }

    /// With `has_exited`, the classification of that exit is still to come and must not overrule
    /// this.
    pub fn start(&mut self, has_exited: bool) {
        self.life.slow_deaths.clear();
        if self.is_undisturbed() && !has_exited {
            return;
        }
        self.life.phase = match self.life.phase.has_process() {
            true => Phase::Ending {
                cause: ExitCause::Asked,
                comes_back: true,
            },
            false => Phase::Due(ExitCause::Asked),
        };
        self.life.quick_deaths = 0;
        self.life.rests_until = Moment::ZERO;
        self.not_before = Moment::ZERO;
    }

    pub fn stop(&mut self) {
        self.unblock();
        if self.is_launching || self.life.phase.has_process() {
            self.end(ExitCause::Asked, false);
        } else {
            self.life.phase = Phase::Stopped(ExitCause::Asked);
        }
    }

    /// Ends a process that came up without the session's arguments or account. The next launch then
    /// says why.
    pub fn reject_process(&mut self) {
        if self.is_undisturbed() {
            self.end(ExitCause::LaunchFailed, true);
        }
    }

    /// Restarts it if it is free now, and otherwise not at all.
    pub fn restart_after_outage(&mut self) {
        self.wants_outage_restart = self.life.phase == Phase::Running;
    }

    /// It runs, though not by a launch of this watcher's. A `stop` that came during that launch
    /// still stands.
    pub fn adopt(&mut self) {
        self.blocked_by = None;
        if !matches!(
            self.life.phase,
            Phase::Ending {
                comes_back: false,
                ..
            }
        ) {
            self.life.phase = Phase::Running;
        }
    }

    /// The process has ended. If we had yet to signal it, that was not our restart.
    pub fn handle_exit(&mut self) {
        self.call_off_restart();
    }

    /// `lived_until` is when it ended, which was at least the settling time ago.
    pub fn handle_death(
        &mut self,
        cause: ExitCause,
        lived_until: Moment,
        now: Moment,
        rules: &Rules,
    ) {
        let was_quick = self
            .life
            .launched_at
            .take()
            .is_some_and(|at| lived_until < at + rules.quick_death);
        self.is_starting = false;
        self.question_counts_at = None;
        self.wants_outage_restart = false;
        self.ending = Ending::Certain;
        let life = &mut self.life;
        if life.phase == Phase::Running && cause.is_crash() && !was_quick {
            life.slow_deaths.push((now, cause));
        }
        life.quick_deaths = if was_quick || cause == ExitCause::LaunchFailed {
            life.quick_deaths + 1
        } else {
            0
        };
        life.phase = match life.phase {
            Phase::Ending { cause, comes_back } => {
                life.quick_deaths = 0;
                if comes_back {
                    Phase::Due(cause)
                } else {
                    Phase::Stopped(cause)
                }
            }
            _ if cause == ExitCause::SignedOut => Phase::Stuck(Trouble::SignedOut),
            _ if cause.may_be_meant() && !life.restarts_always => Phase::Stopped(cause),
            _ if life.quick_deaths >= rules.max_quick_deaths => {
                Phase::Stuck(Trouble::CrashLoop(cause))
            }
            _ => Phase::Due(cause),
        };
        let backoff = Duration::from_secs(1 << life.quick_deaths.saturating_sub(1).min(8));
        life.rests_until = match cause {
            ExitCause::Reboot => now + rules.login_grace,
            _ if life.phase == Phase::Stuck(Trouble::SignedOut) => {
                life.signed_out_at = now;
                now + rules.retry_every
            }
            _ if life.quick_deaths == 0 => now,
            _ => lived_until + backoff,
        };
    }

    pub fn handle_launch(&mut self, result: Result<(), Obstacle>, now: Moment, rules: &Rules) {
        self.is_launching = false;
        self.blocked_by = result.err();
        match (result, self.life.phase) {
            (Ok(()), Phase::Ending { .. }) => {}
            (Ok(()), _) => {
                self.life.phase = Phase::Running;
                self.life.launched_at = Some(now);
                self.is_starting = true;
            }
            (Err(Obstacle::Failed), _) | (Err(_), Phase::Ending { .. }) => {
                self.handle_death(ExitCause::LaunchFailed, now, now, rules);
            }
            (Err(Obstacle::Lasting(trouble)), _) => self.life.phase = Phase::Stuck(trouble),
            (Err(Obstacle::EndingWorkers), _) => self.not_before = now + WORKER_POLL,
            (Err(Obstacle::Rival), _) => self.not_before = now + RETRY * 5,
            (Err(_), _) => self.not_before = now + RETRY,
        }
    }

    /// The launch was called off before it started a process.
    pub fn cancel_launch(&mut self) {
        self.is_launching = false;
        if let Phase::Ending { cause, comes_back } = self.life.phase {
            self.life.phase = if comes_back {
                Phase::Due(cause)
            } else {
                Phase::Stopped(cause)
            };
        }
    }

    /// `vitals` is `None` without a process.
    pub fn decide(&mut self, vitals: Option<Vitals>, at: &Circumstances) -> Ruling {
        // The count ends only when the whole window has passed with no crash, so that it cannot
        // flicker.
        let calm_at = self
            .life
            .slow_deaths
            .last()
            .map(|&(died_at, _)| died_at + SLOW_DEATH_WINDOW);
        if calm_at.is_some_and(|calm_at| at.now >= calm_at) {
            self.life.slow_deaths.clear();
        }
        let ruling = self.rule(vitals, at);
        let wake_at = ruling
            .wake_at
            .into_iter()
            .chain(calm_at.filter(|&calm_at| at.now < calm_at))
            .min();
        ruling.until(wake_at)
    }

    fn rule(&mut self, vitals: Option<Vitals>, at: &Circumstances) -> Ruling {
        match (self.life.phase, vitals) {
            _ if self.is_launching => Ruling::of(self.blocked().unwrap_or(RevivalState::Starting)),
            (Phase::Stopped(cause), _) => Ruling::of(RevivalState::Stopped(cause)),
            (Phase::Stuck(Trouble::SignedOut), _) => self.when_signed_out(at),
            (Phase::Stuck(trouble), _) => Ruling::of(RevivalState::Stuck(trouble)),
            (Phase::Due(cause), _) => self.when_due(cause, at),
            (Phase::Running | Phase::Ending { .. }, None) => Ruling::of(RevivalState::Exited),
            (Phase::Running, Some(vitals)) => self.when_running(vitals, at),
            (Phase::Ending { cause, .. }, Some(vitals)) => self.when_ending(cause, vitals, at),
        }
    }

    fn end(&mut self, cause: ExitCause, comes_back: bool) {
        self.call_off_restart();
        if !matches!(
            (self.life.phase, self.ending),
            (Phase::Ending { .. }, Ending::Signalled(_))
        ) {
            self.ending = Ending::Certain;
        }
        self.life.phase = Phase::Ending { cause, comes_back };
    }

    fn call_off_restart(&mut self) {
        if let (Phase::Ending { .. }, Ending::Conditional { is_unfreezing }) =
            (self.life.phase, self.ending)
        {
            self.life.frozen_restarts.pop_if(|_| is_unfreezing);
            self.life.phase = Phase::Running;
        }
    }

    fn blocked(&self) -> Option<RevivalState> {
        let lasts = |by: &Obstacle| {
            matches!(
                by,
                Obstacle::OpenElsewhere
                    | Obstacle::Rival
                    | Obstacle::ShuttingDown
                    | Obstacle::BusyWorker
                    | Obstacle::EndingWorkers
            )
        };
        self.blocked_by.filter(lasts).map(RevivalState::Blocked)
    }

    /// A sign-in that is kept in a keychain shows only in another session's link, or not at all.
    fn when_signed_out(&mut self, at: &Circumstances) -> Ruling {
        let last_sign = at.network.fresh_start.max(at.network.link_made_at);
        if last_sign <= Some(self.life.signed_out_at) && at.now < self.life.rests_until {
            return Ruling::of(RevivalState::Stuck(Trouble::SignedOut))
                .until(Some(at.now + SIGN_IN_POLL));
        }
        (self.life.phase, self.life.rests_until) = (Phase::Due(ExitCause::SignedOut), at.now);
        self.life.quick_deaths = 0;
        Ruling::of(RevivalState::Starting).until(Some(at.now))
    }

    fn when_due(&mut self, cause: ExitCause, at: &Circumstances) -> Ruling {
        let is_asked = cause == ExitCause::Asked;
        let not_before = self.not_before.max(self.life.rests_until);
        let until = if is_asked {
            not_before
        } else {
            not_before.max(at.turn_at)
        };
        let starting = Ruling::of(self.blocked().unwrap_or(RevivalState::Starting));
        match (at.clearance, at.network.is_up(at.now)) {
            _ if at.pause.is_some() && !is_asked => Ruling::of(RevivalState::Paused),
            (Clearance::Never, _) => Ruling::of(RevivalState::Waiting {
                cause,
                until: at.now,
            }),
            _ if at.now < until => Ruling::of(
                self.blocked()
                    .unwrap_or(RevivalState::Waiting { cause, until }),
            )
            .until(Some(until)),
            (Clearance::Later, _) => starting,
            (Clearance::Now, Some(false)) => Ruling::of(RevivalState::Offline),
            (Clearance::Now, None) => starting.with(RevivalAct::CheckNetwork),
            (Clearance::Now, Some(true)) => {
                self.is_launching = true;
                starting.with(RevivalAct::Launch)
            }
        }
    }

    fn when_running(&mut self, vitals: Vitals, at: &Circumstances) -> Ruling {
        let gives_up_at = self
            .life
            .launched_at
            .map_or(at.now, |launched_at| launched_at + START);
        let is_at_question = self.is_at_question(vitals);
        self.is_starting &= is_at_question || (!vitals.has_started && at.now < gives_up_at);
        self.question_counts_at =
            is_at_question.then(|| self.question_counts_at.unwrap_or(at.now + SETTLE));
        self.life
            .frozen_restarts
            .retain(|&restarted_at| at.now < restarted_at + FROZEN_WINDOW);
        let Some(cause) = self.reason_to_restart(vitals, at, self.life.frozen_restarts.len())
        else {
            self.wants_outage_restart = false;
            let is_hold_awaited = at.restart.is_some()
                || vitals.has_duplicate
                || vitals.is_link_disabled
                || vitals.is_link_out_of_reach;
            let hold_ends_at = vitals
                .hold
                .filter(|_| is_hold_awaited)
                .and_then(Hold::until);
            return match () {
                () if Some(at.now) < self.question_counts_at => {
                    Ruling::of(RevivalState::Starting).until(self.question_counts_at)
                }
                () if is_at_question => Ruling::of(RevivalState::StartupDialog),
                () if vitals.has_duplicate && !(self.is_starting && vitals.may_yield) => {
                    Ruling::of(RevivalState::Duplicate).until(hold_ends_at)
                }
                () if at.restart.is_some() => {
                    let hold = match at.restart {
                        Some(Restart::Losing(_)) => vitals.firm_hold.or(vitals.hold),
                        _ => vitals.hold,
                    };
                    Ruling::of(RevivalState::RestartPending(hold)).until(hold_ends_at)
                }
                () if self.is_starting => {
                    Ruling::of(RevivalState::Starting).until(Some(gives_up_at))
                }
                () if vitals.lacks_link && at.now < gives_up_at => {
                    Ruling::of(RevivalState::Running).until(Some(gives_up_at))
                }
                () if vitals.lacks_link && vitals.has_dialog => {
                    Ruling::of(RevivalState::StartupDialog)
                }
                () if vitals.lacks_link => Ruling::of(RevivalState::NoLink),
                () => Ruling::of(RevivalState::Running).until(hold_ends_at),
            };
        };
        if cause != ExitCause::Yielded && vitals.can_return.is_none() {
            // A restart of our own that may turn out to be impossible is not yet worth reporting.
            let state = if at.restart.is_some() {
                RevivalState::RestartPending(None)
            } else {
                RevivalState::Running
            };
            return Ruling::of(state).with(RevivalAct::Rehearse);
        }
        let is_unfreezing = (vitals.is_frozen && at.restart <= Some(Restart::WhenFree))
            || cause == ExitCause::LinkOutOfReach;
        self.life
            .frozen_restarts
            .extend(is_unfreezing.then_some(at.now));
        self.life.phase = Phase::Ending {
            cause,
            comes_back: true,
        };
        self.ending = Ending::Conditional { is_unfreezing };
        Ruling::of(RevivalState::RestartPending(None))
    }

    fn when_ending(&mut self, cause: ExitCause, vitals: Vitals, at: &Circumstances) -> Ruling {
        let (ending, pending) = (
            Ruling::of(RevivalState::Ending),
            Ruling::of(RevivalState::RestartPending(None)),
        );
        match self.ending {
            Ending::Signalled(since) if at.now < since + EXIT => {
                return ending.until(Some(since + EXIT));
            }
            Ending::Signalled(_) => return ending.with(RevivalAct::Signal(Signal::Kill)),
            Ending::Inherited(since) => {
                let since = since.unwrap_or(at.now);
                self.ending = Ending::Inherited(Some(since));
                if at.now < since + EXIT {
                    return ending.until(Some(since + EXIT));
                }
                // It has outlasted the time to exit, so it was never signalled and may be in use
                // again.
                self.life.phase = Phase::Running;
                return Ruling {
                    has_withdrawn_restart: cause == ExitCause::Asked,
                    ..self.when_running(vitals, at)
                };
            }
            Ending::Conditional { is_unfreezing } => {
                let earlier_unfreezings = self
                    .life
                    .frozen_restarts
                    .len()
                    .saturating_sub(is_unfreezing.into());
                if self.reason_to_restart(vitals, at, earlier_unfreezings) != Some(cause) {
                    self.call_off_restart();
                    return self.when_running(vitals, at);
                }
                match () {
                    () if !at.is_stored => return pending,
                    () if cause != ExitCause::Yielded && vitals.can_return.is_none() => {
                        return pending.with(RevivalAct::Rehearse);
                    }
                    () if !vitals.is_fresh && at.restart != Some(Restart::AtOnce) => {
                        return pending.with(RevivalAct::Look);
                    }
                    () => {}
                }
            }
            // The next watcher would take this death for one to undo.
            Ending::Certain if !at.is_stored => return ending,
            Ending::Certain => {}
        }
        self.ending = Ending::Signalled(at.now);
        // Given time to tidy up, a copy that yields would archive the remote session that the other
        // process now uses.
        let signal = if cause == ExitCause::Yielded {
            Signal::Kill
        } else {
            Signal::Terminate
        };
        ending
            .with(RevivalAct::Signal(signal))
            .until(Some(at.now + EXIT))
    }

    fn is_at_question(&self, vitals: Vitals) -> bool {
        self.is_starting && vitals.has_dialog && !vitals.has_started
    }

    /// Why the process should be ended and launched again now, if it should.
    fn reason_to_restart(
        &self,
        vitals: Vitals,
        at: &Circumstances,
        unfreezings: usize,
    ) -> Option<ExitCause> {
        let is_free = vitals.hold.is_none() && !self.is_at_question(vitals);
        let may_unfreeze = vitals.is_frozen && vitals.is_ours && unfreezings < MAX_FROZEN_RESTARTS;
        match at.restart {
            _ if vitals.may_yield && is_free && at.pause.is_none() => Some(ExitCause::Yielded),
            _ if vitals.has_duplicate || vitals.can_return == Some(false) => None,
            Some(Restart::AtOnce) => Some(ExitCause::Asked),
            Some(Restart::Losing(accepted)) => (accepted.covers(vitals.losses)
                && vitals.firm_hold.is_none())
            .then_some(ExitCause::Asked),
            Some(Restart::WhenFree) => (is_free || may_unfreeze).then_some(ExitCause::Asked),
            None if at.pause.is_some() => None,
            None if may_unfreeze => Some(ExitCause::Frozen),
            None if is_free && self.wants_outage_restart => Some(ExitCause::Outage),
            None if is_free && vitals.is_link_out_of_reach && unfreezings < MAX_FROZEN_RESTARTS => {
                Some(ExitCause::LinkOutOfReach)
            }
            None => (is_free && vitals.is_link_disabled).then_some(ExitCause::LinkDisabled),
        }
    }
}

impl Ruling {
    fn of(state: RevivalState) -> Self {
        Self {
            state,
            act: None,
            wake_at: None,
            has_withdrawn_restart: false,
        }
    }

    fn with(self, act: RevivalAct) -> Self {
        Self {
            act: Some(act),
            ..self
        }
    }

    fn until(self, wake_at: Option<Moment>) -> Self {
        Self { wake_at, ..self }
    }
}
