use std::mem::discriminant;

use crate::claude::Cause;
use crate::core::{Goal, Hold, Moment};

/// Why the policy is doing what it is doing, which is usually nothing.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reason {
    Connected,
    Connecting,
    Reconnecting {
        cycle_at: Moment,
    },
    Offline,
    /// The service answers with errors, so a connect would be wasted.
    ServiceDown {
        until: Moment,
    },
    /// After a long outage, Claude Code gets time to come back by itself.
    Settling {
        until: Moment,
    },
    Frozen,
    NeverOn,
    TurnedOff,
    LinkUnknown,
    Paused {
        until: Option<Moment>,
    },
    WindDown {
        until: Moment,
    },
    Lost {
        until: Moment,
    },
    Cooldown {
        until: Moment,
    },
    GaveUp {
        attempts: u32,
        retry_at: Option<Moment>,
    },
    /// Typing would not help, or would override someone.
    Owner(Cause),
    /// A person closed the first-use confirmation, and the link did not come up.
    Declined,
    /// A recovery failed with something of its own still on screen.
    Stranded,
    Held(Hold),
    Recovering(Goal),
    /// A message from the phone waits behind a dialog that we may not close, or not yet.
    MessageBlocked,
    ClosingMenu,
    /// A server retries by itself, and exits when it gives up.
    ServerReconnecting,
    /// A server asks one of the questions of its first run.
    ServerAsking,
    ServerSuspended,
}

impl Reason {
    pub fn needs_owner(self) -> bool {
        matches!(
            self,
            Self::GaveUp { .. }
                | Self::Owner(_)
                | Self::Declined
                | Self::Stranded
                | Self::Frozen
                | Self::MessageBlocked
                | Self::ServerAsking
                | Self::ServerSuspended
        ) || matches!(self, Self::Held(Hold::CommandReplaced | Hold::KeyBindings))
    }

    /// The same but for its times.
    pub fn is_like(self, other: Self) -> bool {
        match (self, other) {
            (Self::Held(this), Self::Held(other)) => discriminant(&this) == discriminant(&other),
            (Self::Owner(_) | Self::Recovering(_), _) => self == other,
            _ => discriminant(&self) == discriminant(&other),
        }
    }

    /// When time alone will change it.
    pub fn until(self) -> Option<Moment> {
        match self {
            Self::Reconnecting { cycle_at: until }
            | Self::ServiceDown { until }
            | Self::Settling { until }
            | Self::WindDown { until }
            | Self::Lost { until }
            | Self::Cooldown { until } => Some(until),
            Self::Paused { until }
            | Self::GaveUp {
                retry_at: until, ..
            } => until,
            Self::Held(hold) => hold.until(),
            _ => None,
        }
    }
}
