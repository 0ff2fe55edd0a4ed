//! The life of one kept session: when to launch it, when to end it, and when to give up.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::claude::Cause;
use crate::core::{ExitCause, Hold, Moment, Network, Rules};

/// How soon to try again when something outside stands in the way.
const RETRY: Duration = Duration::from_secs(2);
/// How long a process has to end by itself before it is killed.
const GRACE: Duration = Duration::from_secs(5);
/// A launch is reported as it stands after this long, even without its link.
const START_PATIENCE: Duration = Duration::from_secs(30);
const FROZEN_WINDOW: Duration = Duration::from_secs(2 * 3600);
const MAX_FROZEN_RESTARTS: usize = 3;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Phase {
    Running,
    /// Down, and to be launched.
    Due(ExitCause),
    /// We are ending it, and then it is `Due` or `Stopped`.
    Ending {
        why: ExitCause,
        comes_back: bool,
    },
    Stopped(ExitCause),
    Stuck(Trouble),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Trouble {
    NoFolder,
    NoTranscript,
    CrashLoop(ExitCause),
    /// It ran in a sandbox, and no command is given to start that again.
    Confined,
    /// It ran without permission checks, and ended before any watcher looked for a sandbox.
    MaybeConfined,
    /// A launch would undo what someone did from another device.
    LinkTaken(Cause),
    /// A launch would turn on a link that the owner turned off.
    LinkWouldOpen,
    NoPath,
    /// Its command does not pass its arguments on.
    BadCommand,
    BadEnvFile,
    /// A variable that chooses its account or provider is lost.
    NoAccount,
}

/// What must survive the watcher, and a reboot.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Lifecycle {
    pub phase: Phase,
    pub restarts_always: bool,
    pub is_paused: bool,
    paused_until: Option<Moment>,
    quick_deaths: u32,
    frozen_restarts: Vec<Moment>,
    /// Of the process that runs, if a keeper launched it.
    #[serde(default)]
    launched_at: Option<Moment>,
    /// The end of the backoff after a death, or of the wait after a reboot.
    #[serde(default)]
    rests_until: Moment,
}

/// What stopped a launch.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Obstacle {
    OpenElsewhere,
    /// Another watchdog would launch it too.
    Rival,
    ShuttingDown,
    Failed,
    Lasting(Trouble),
}

/// How a running session is doing.
#[derive(Clone, Copy, Debug, Default)]
pub struct Vitals {
    pub is_ours: bool,
    /// It has a conversation, and its link is up, has failed or is not wanted.
    pub has_started: bool,
    pub has_dialog: bool,
    /// Why it must not be ended now: anything that would stop a key, or background work.
    pub hold: Option<Hold>,
    /// Its turn is frozen, and a restart would cost nothing else.
    pub is_frozen: bool,
    /// Only a restart can bring its link back.
    pub is_link_disabled: bool,
    /// Something would stop its next launch, so we must not end it unasked.
    pub cannot_return: bool,
    /// Another process has its conversation open.
    pub has_duplicate: bool,
    /// We launched it, it has done nothing since, and that other process could be kept in its place.
    pub may_yield: bool,
    /// All of this was checked at its source just now.
    pub is_fresh: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RevivalState {
    /// Nothing to add to what the link's policy says.
    Running,
    Starting,
    StartupDialog,
    Duplicate,
    RestartPending(Option<Hold>),
    Ending,
    /// It has exited, and the evidence is being weighed.
    Exited,
    Waiting {
        why: ExitCause,
        until: Moment,
    },
    Paused,
    Offline,
    Blocked(Obstacle),
    Stopped(ExitCause),
    Stuck(Trouble),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Order {
    CheckNetwork,
    /// Check the vitals at their source, and decide again.
    Look,
    /// Store the [`Lifecycle`] first, and report with [`RevivalPolicy::handle_launch`].
    Launch,
    Terminate,
    Kill,
}

#[derive(Debug, PartialEq)]
pub struct Ruling {
    pub keeping: RevivalState,
    pub order: Option<Order>,
    pub wake_at: Option<Moment>,
}

pub struct RevivalPolicy {
    pub life: Lifecycle,
    not_before: Moment,
    is_launching: bool,
    blocked_by: Option<Obstacle>,
    is_starting: bool,
    signalled_at: Option<Moment>,
    restart_wanted: Option<ExitCause>,
    /// An earlier watcher began this restart, on a look that may be hours old.
    is_restart_inherited: bool,
}

impl Lifecycle {
    pub fn new(phase: Phase, restarts_always: bool) -> Self {
        Self {
            phase,
            restarts_always,
            is_paused: false,
            paused_until: None,
            quick_deaths: 0,
            frozen_restarts: Vec::new(),
            launched_at: None,
            rests_until: Moment::ZERO,
        }
    }

    /// Times mean nothing on the clock of another boot.
    pub fn forget_times(&mut self) {
        self.is_paused &= self.paused_until.take().is_none();
        self.frozen_restarts.clear();
        (self.launched_at, self.rests_until) = (None, Moment::ZERO);
    }
}

impl RevivalPolicy {
    pub fn new(life: Lifecycle) -> Self {
        Self {
            is_restart_inherited: matches!(life.phase, Phase::Ending { comes_back: true, .. }),
            life,
            not_before: Moment::ZERO,
            is_launching: false,
            blocked_by: None,
            is_starting: false,
            signalled_at: None,
            restart_wanted: None,
        }
    }

    pub fn is_launching(&self) -> bool {
        self.is_launching
    }

    pub fn pause(&mut self, is_paused: bool, until: Option<Moment>) {
        (self.life.is_paused, self.life.paused_until) = (is_paused, until);
    }

    pub fn start(&mut self) {
        self.life.phase = match self.life.phase {
            Phase::Running => return,
            phase if self.is_restart_inherited => phase,
            Phase::Ending { .. } => Phase::Ending { why: ExitCause::Asked, comes_back: true },
            _ => Phase::Due(ExitCause::Asked),
        };
        (self.life.quick_deaths, self.life.rests_until, self.not_before) = (0, Moment::ZERO, Moment::ZERO);
        self.pause(false, None);
    }

    pub fn stop(&mut self) {
        self.restart_wanted = None;
        self.own_the_ending();
        let has_process = self.is_launching || matches!(self.life.phase, Phase::Running | Phase::Ending { .. });
        self.life.phase = if has_process {
            Phase::Ending { why: ExitCause::Asked, comes_back: false }
        } else {
            Phase::Stopped(ExitCause::Asked)
        };
    }

    pub fn restart(&mut self, why: ExitCause, at_once: bool) {
        if at_once {
            self.own_the_ending();
        }
        match self.life.phase {
            Phase::Running if at_once => self.life.phase = Phase::Ending { why, comes_back: true },
            Phase::Running => {
                // This is the owner's later word.
                self.life.is_paused &= why != ExitCause::Asked;
                self.restart_wanted = Some(why);
            }
            _ if why == ExitCause::Asked => {
                self.start();
                self.restart_wanted = self.is_restart_inherited.then_some(why);
            }
            _ => {}
        }
    }

    fn own_the_ending(&mut self) {
        if std::mem::take(&mut self.is_restart_inherited) {
            self.signalled_at = None;
        }
    }

    /// Nobody waits for it any more, so it must not happen hours later.
    pub fn cancel_restart(&mut self) {
        self.restart_wanted = None;
    }

    /// It runs, though not by a launch of this keeper's. A `stop` that came during that launch still stands.
    pub fn adopt(&mut self) {
        self.blocked_by = None;
        if !matches!(self.life.phase, Phase::Ending { comes_back: false, .. }) {
            self.own_the_ending();
            self.life.phase = Phase::Running;
        }
    }

    /// `lived_until` is when it ended, which was at least the settling time ago.
    pub fn handle_death(&mut self, why: ExitCause, lived_until: Moment, now: Moment, rules: &Rules) {
        let was_quick = self.life.launched_at.take().is_some_and(|at| lived_until < at + rules.quick_death);
        (self.is_starting, self.signalled_at, self.restart_wanted) = (false, None, None);
        self.own_the_ending();
        let life = &mut self.life;
        life.quick_deaths = if was_quick || why == ExitCause::LaunchFailed { life.quick_deaths + 1 } else { 0 };
        life.phase = match life.phase {
            Phase::Ending { why, comes_back } => {
                life.quick_deaths = 0;
                if comes_back { Phase::Due(why) } else { Phase::Stopped(why) }
            }
            _ if why.may_be_meant() && !life.restarts_always => Phase::Stopped(why),
            _ if life.quick_deaths >= rules.max_quick_deaths => Phase::Stuck(Trouble::CrashLoop(why)),
            _ => Phase::Due(why),
        };
        let backoff = Duration::from_secs(1 << life.quick_deaths.saturating_sub(1).min(8));
        life.rests_until = match why {
            ExitCause::Reboot => now + rules.login_grace,
            _ if life.quick_deaths == 0 => now,
            _ => lived_until + backoff,
        };
    }

    pub fn handle_launch(&mut self, result: Result<(), Obstacle>, now: Moment, rules: &Rules) {
        (self.is_launching, self.blocked_by) = (false, result.err());
        match (result, self.life.phase) {
            (Ok(()), Phase::Ending { .. }) => {}
            (Ok(()), _) => {
                (self.life.phase, self.life.launched_at, self.is_starting) = (Phase::Running, Some(now), true)
            }
            (Err(Obstacle::Failed), _) | (Err(_), Phase::Ending { .. }) => {
                self.handle_death(ExitCause::LaunchFailed, now, now, rules)
            }
            (Err(Obstacle::Lasting(trouble)), _) => self.life.phase = Phase::Stuck(trouble),
            (Err(Obstacle::Rival), _) => self.not_before = now + RETRY * 5,
            (Err(_), _) => self.not_before = now + RETRY,
        }
    }

    /// `vitals` is `None` without a process. `turn_at` is the earliest that any session may be launched.
    pub fn decide(&mut self, vitals: Option<Vitals>, network: &Network, turn_at: Moment, now: Moment) -> Ruling {
        if self.life.paused_until.is_some_and(|until| now >= until) {
            self.pause(false, None);
        }
        match (self.life.phase, vitals) {
            _ if self.is_launching => rule(
                self.blocked_by
                    .filter(|&by| by != Obstacle::Failed)
                    .map_or(RevivalState::Starting, RevivalState::Blocked),
            ),
            (Phase::Stopped(why), _) => rule(RevivalState::Stopped(why)),
            (Phase::Stuck(trouble), _) => rule(RevivalState::Stuck(trouble)),
            (Phase::Due(why), _) => self.when_due(why, network, turn_at, now),
            (Phase::Running | Phase::Ending { .. }, None) => rule(RevivalState::Exited),
            (Phase::Running, Some(vitals)) => self.when_running(vitals, now),
            (Phase::Ending { why, .. }, Some(vitals)) if self.is_restart_inherited => {
                // If it outlasts the grace it was never signalled, and may be in use again.
                let until = *self.signalled_at.get_or_insert(now) + GRACE;
                if now < until {
                    return Ruling { wake_at: Some(until), ..rule(RevivalState::Ending) };
                }
                self.adopt();
                self.restart_wanted = self.restart_wanted.or(Some(why).filter(|&why| why == ExitCause::Asked));
                self.when_running(vitals, now)
            }
            (Phase::Ending { why, .. }, Some(_)) => {
                let order = match self.signalled_at {
                    // Given time to tidy up, it would archive the remote session that the other process now uses.
                    None if why == ExitCause::Yielded => Some(Order::Kill),
                    None => Some(Order::Terminate),
                    Some(at) => (now >= at + GRACE).then_some(Order::Kill),
                };
                let kill_at = *self.signalled_at.get_or_insert(now) + GRACE;
                Ruling { keeping: RevivalState::Ending, order, wake_at: Some(kill_at).filter(|&at| at > now) }
            }
        }
    }

    fn when_due(&mut self, why: ExitCause, network: &Network, turn_at: Moment, now: Moment) -> Ruling {
        let not_before = self.not_before.max(self.life.rests_until);
        let until = if why == ExitCause::Asked { not_before } else { not_before.max(turn_at) };
        let blocked = self
            .blocked_by
            .filter(|by| matches!(by, Obstacle::OpenElsewhere | Obstacle::Rival | Obstacle::ShuttingDown))
            .map(RevivalState::Blocked);
        match network.is_up(now) {
            _ if self.life.is_paused && why != ExitCause::Asked => {
                Ruling { wake_at: self.life.paused_until, ..rule(RevivalState::Paused) }
            }
            _ if now < until => {
                Ruling { wake_at: Some(until), ..rule(blocked.unwrap_or(RevivalState::Waiting { why, until })) }
            }
            Some(false) => rule(RevivalState::Offline),
            None => Ruling { order: Some(Order::CheckNetwork), ..rule(blocked.unwrap_or(RevivalState::Starting)) },
            Some(true) => {
                self.is_launching = true;
                Ruling { order: Some(Order::Launch), ..rule(blocked.unwrap_or(RevivalState::Starting)) }
            }
        }
    }

    fn when_running(&mut self, vitals: Vitals, now: Moment) -> Ruling {
        let gives_up_at = self.life.launched_at.map_or(now, |at| at + START_PATIENCE);
        if self.is_starting && vitals.has_dialog && !vitals.has_started {
            return rule(RevivalState::StartupDialog);
        }
        self.is_starting &= !vitals.has_started && now < gives_up_at;
        self.life.frozen_restarts.retain(|&at| now < at + FROZEN_WINDOW);
        let may_end = !self.life.is_paused && !vitals.cannot_return;
        let may_unfreeze = vitals.is_ours && may_end && self.life.frozen_restarts.len() < MAX_FROZEN_RESTARTS;
        let is_free = vitals.hold.is_none() && !self.life.is_paused;
        let wants_connects = vitals.is_link_disabled && may_end;
        let why = match self.restart_wanted {
            _ if vitals.may_yield && is_free => ExitCause::Yielded,
            None if vitals.has_duplicate && !(self.is_starting && vitals.may_yield) => {
                return Ruling { wake_at: vitals.hold.and_then(Hold::until), ..rule(RevivalState::Duplicate) };
            }
            _ if vitals.is_frozen && may_unfreeze => ExitCause::Frozen,
            Some(why) if is_free && (why == ExitCause::Asked || !vitals.cannot_return) => why,
            // Only the owner's own request is worth acting on hours later.
            Some(ExitCause::Asked) => {
                return Ruling {
                    wake_at: vitals.hold.and_then(Hold::until),
                    ..rule(RevivalState::RestartPending(vitals.hold))
                };
            }
            _ if wants_connects && is_free => ExitCause::LinkDisabled,
            _ if self.is_starting => return Ruling { wake_at: Some(gives_up_at), ..rule(RevivalState::Starting) },
            _ => {
                self.restart_wanted = None;
                let wake_at = vitals.hold.filter(|_| wants_connects).and_then(Hold::until);
                return Ruling { wake_at, ..rule(RevivalState::Running) };
            }
        };
        if !vitals.is_fresh {
            return Ruling { order: Some(Order::Look), ..rule(RevivalState::RestartPending(None)) };
        }
        self.life.frozen_restarts.extend((why == ExitCause::Frozen).then_some(now));
        self.life.phase = Phase::Ending { why, comes_back: true };
        Ruling { wake_at: Some(now), ..rule(RevivalState::Ending) }
    }
}

fn rule(keeping: RevivalState) -> Ruling {
    Ruling { keeping, order: None, wake_at: None }
}

impl RevivalState {
    /// The same but for its details.
    pub fn is_like(self, other: Self) -> bool {
        std::mem::discriminant(&self) == std::mem::discriminant(&other)
    }

    pub fn needs_owner(self) -> bool {
        matches!(self, Self::StartupDialog | Self::Duplicate | Self::Stuck(_) | Self::Blocked(Obstacle::Rival))
    }
}
