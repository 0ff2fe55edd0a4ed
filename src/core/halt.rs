//! Work that has stopped while the link stays up, and will not go on by itself.

use std::time::SystemTime;

use serde::{Deserialize, Serialize};

use crate::claude::{Failure, LastTurn};

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Halt {
    pub cause: HaltCause,
    /// This is the time of an entry in the transcript, and so tells one halt from the next.
    pub at: SystemTime,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum HaltCause {
    Failed(Failure),
    /// The process ended in the middle of a turn, which had last called a tool then.
    CutOff {
        tool_called_at: Option<SystemTime>,
    },
}

/// A kept session's process ended in the middle of a turn.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct CutOff {
    /// The turn's last entry has this time, so any later prompt or reply has carried it on.
    at: SystemTime,
    tool_called_at: Option<SystemTime>,
}

impl CutOff {
    /// Returns `None` if the transcript has no trace of the turn.
    pub(super) fn of(turn: &LastTurn) -> Option<Self> {
        let is_in_tool = turn.has_called_tool && turn.replied_at == turn.moved_at;
        let tool_called_at = turn.replied_at.filter(|_| is_in_tool);
        Some(Self {
            at: turn.moved_at?,
            tool_called_at,
        })
    }
}

impl Halt {
    /// The session must not be in a turn now. `signed_in_at` is when the sign-in last changed.
    pub(super) fn of(
        turn: &LastTurn,
        cut_off: Option<CutOff>,
        signed_in_at: Option<SystemTime>,
    ) -> Option<Self> {
        let (cause, at) = match (turn.failure, cut_off) {
            (Some((Failure::SignIn, at)), _) if signed_in_at > Some(at) => {
                (HaltCause::Failed(Failure::Passing), at)
            }
            (Some((failure, at)), _) => (HaltCause::Failed(failure), at),
            // The clock can be set back, so an entry with any other time has come since.
            (None, Some(CutOff { at, tool_called_at }))
                if turn.moved_at.is_none_or(|moved_at| moved_at == at) =>
            {
                (HaltCause::CutOff { tool_called_at }, at)
            }
            (None, _) => return None,
        };
        Some(Self { cause, at })
    }

    /// Whether another try could succeed with nothing changed but the time.
    pub fn is_curable(self) -> bool {
        !matches!(
            self.cause,
            HaltCause::Failed(Failure::SignIn | Failure::Lasting)
        )
    }

    pub fn resets_at(self) -> Option<SystemTime> {
        match self.cause {
            HaltCause::Failed(Failure::UsageLimit { resets_at }) => resets_at,
            _ => None,
        }
    }
}
