//! What a process that runs the core may do.

use crate::core::{Effect, Initiative, Query};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Role {
    /// It follows every pane, and acts without being asked.
    Watch,
    /// It is a command that found no watcher. It acts only on a session that a command waits on,
    /// and launches nothing.
    Errand,
    /// It follows only the panes that it is asked to record.
    Record,
    /// It changes nothing, in tmux or on disk.
    Look,
}

impl Role {
    pub(super) fn initiative(self) -> Initiative {
        match self {
            Self::Watch => Initiative::Always,
            Self::Errand => Initiative::WhenAsked,
            Self::Record | Self::Look => Initiative::Never,
        }
    }

    /// Whoever holds the lock also stores the state and serves the socket.
    pub(crate) fn holds_lock(self) -> bool {
        self.initiative() != Initiative::Never
    }

    /// The core plans nothing that its role forbids, so this check only stops a bug there from
    /// doing harm.
    pub(super) fn allows(self, effect: &Effect) -> bool {
        match effect {
            Effect::Query(.., Query::Launch { .. })
            | Effect::Alert(..)
            | Effect::StoreIncidents(_)
            | Effect::StayAwake(_) => self == Self::Watch,
            Effect::Query(.., Query::Store { .. } | Query::Delete(_))
            | Effect::StoreAndPress { .. }
            | Effect::StorePanes(..)
            | Effect::ForgetQuit(_)
            | Effect::CloseServer(_)
            | Effect::Signal(..)
            | Effect::StopJob(_) => self.holds_lock(),
            _ => true,
        }
    }
}
