//! Where a kept session is in its life.

use std::mem::discriminant;

use serde::{Deserialize, Serialize};

use super::ExitCause;
use crate::claude::Cause;
use crate::core::{Hold, Moment};

/// What must survive the watcher, and a reboot.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Lifecycle {
    pub phase: Phase,
    pub restarts_always: bool,
    pub(super) quick_deaths: u32,
    pub(super) frozen_restarts: Vec<Moment>,
    /// These are the recent crashes of processes that had got past their start.
    #[serde(default)]
    pub(super) slow_deaths: Vec<(Moment, ExitCause)>,
    /// It is set only while a process that we launched runs.
    #[serde(default)]
    pub(super) launched_at: Option<Moment>,
    /// This is the end of the backoff after a death, or of the wait after a reboot.
    #[serde(default)]
    pub(super) rests_until: Moment,
    /// A server last exited for want of a sign-in then.
    #[serde(default)]
    pub(super) signed_out_at: Moment,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Phase {
    Running,
    /// It is down, and is to be launched.
    Due(ExitCause),
    /// We are ending it, and then it is `Due` or `Stopped`.
    Ending {
        #[serde(rename = "why")]
        cause: ExitCause,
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
    /// It is a server, whose sign-in was refused.
    SignedOut,
}

/// What stopped a launch.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Obstacle {
    OpenElsewhere,
    /// Another watchdog would launch it too.
    Rival,
    ShuttingDown,
    /// A worker has outlived its server, and is in a turn.
    BusyWorker,
    EndingWorkers,
    Offline,
    Failed,
    Lasting(Trouble),
}

/// What there is to say of a kept session's process.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RevivalState {
    /// There is nothing to add to what the link's policy says.
    Running,
    Starting,
    StartupDialog,
    /// We launched it to have a link, and it has neither got one nor said why.
    NoLink,
    Duplicate,
    RestartPending(Option<Hold>),
    Ending,
    /// It has exited, and the evidence is being weighed.
    Exited,
    Waiting {
        cause: ExitCause,
        until: Moment,
    },
    Paused,
    Offline,
    Blocked(Obstacle),
    Stopped(ExitCause),
    Stuck(Trouble),
}

impl Lifecycle {
    pub fn new(phase: Phase, restarts_always: bool) -> Self {
        Self {
            phase,
            restarts_always,
            quick_deaths: 0,
            frozen_restarts: Vec::new(),
            slow_deaths: Vec::new(),
            launched_at: None,
            rests_until: Moment::ZERO,
            signed_out_at: Moment::ZERO,
        }
    }

    /// Moments mean nothing on the clock of another boot.
    pub(super) fn forget_times(&mut self) {
        self.frozen_restarts.clear();
        self.slow_deaths.clear();
        self.launched_at = None;
        self.rests_until = Moment::ZERO;
    }
}

impl Phase {
    /// Whether it has a process, or had one whose end is yet to be classified.
    pub fn has_process(self) -> bool {
        matches!(self, Self::Running | Self::Ending { .. })
    }
}

impl RevivalState {
    /// Whether it is the same but for its details.
    pub fn is_like(self, other: Self) -> bool {
        discriminant(&self) == discriminant(&other)
    }

    pub fn needs_owner(self) -> bool {
        matches!(
            self,
            Self::StartupDialog
                | Self::NoLink
                | Self::Duplicate
                | Self::Stuck(_)
                | Self::Blocked(Obstacle::Rival)
        )
    }
}
