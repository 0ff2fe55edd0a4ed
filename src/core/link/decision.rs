//! What the link policy answers.

use crate::core::{MessageId, Moment, Outcome, Permit, Reason, SendOutcome};

#[derive(Debug, PartialEq)]
pub enum Act {
    /// Check every fact at its source, and decide again with `Facts::is_fresh`.
    Look,
    CheckNetwork,
    /// Store the policy's memory, send the keys, and report their delivery.
    Press(Permit),
}

#[derive(Debug)]
pub struct Decision {
    pub reason: Reason,
    pub act: Option<Act>,
    /// Decide again by then, even if nothing happens.
    pub wake_at: Option<Moment>,
    /// A recovery has just ended.
    pub outcome: Option<Outcome>,
    /// A message has just ended.
    pub sent: Option<(MessageId, SendOutcome)>,
}

impl Decision {
    pub(super) fn waiting(reason: Reason, wake_at: Option<Moment>) -> Self {
        Self {
            reason,
            act: None,
            wake_at,
            outcome: None,
            sent: None,
        }
    }

    pub(super) fn idle(reason: Reason) -> Self {
        Self::waiting(reason, reason.until())
    }

    pub(in crate::core) fn wake_by(&mut self, at: Option<Moment>) {
        self.wake_at = self.wake_at.into_iter().chain(at).min();
    }
}
