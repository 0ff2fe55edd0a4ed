//! The actions that would help a session which needs its owner. None approves anything, carries
//! text or gives a session more power than it had.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::{Hold, Losses, Reason, RevivalState, Status, Summary, Trouble};
use crate::claude::Cause;
use crate::claude::session_file::{self, Driver};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Remedy {
    Rearm,
    /// A session that is not kept is kept first.
    Restart,
    /// This is a restart that cancels an open question.
    Reconnect,
    Continue,
    Start,
    Pause,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Offer {
    pub remedy: Remedy,
    pub loses: Losses,
}

impl Remedy {
    /// A pause from the phone ends by itself, because an alert has no button to end it.
    pub const PAUSE: Duration = Duration::from_secs(8 * 3600);
}

impl Offer {
    fn harmless(remedy: Remedy) -> Self {
        Self {
            remedy,
            loses: Losses::default(),
        }
    }
}

/// The best comes first. `can_continue` says that a message to carry on could be sent now.
pub(super) fn offers(session: &Summary, can_continue: bool) -> Vec<Offer> {
    if !session.needs_owner() {
        return Vec::new();
    }
    let [rearm, carry_on, start, pause] = [
        Remedy::Rearm,
        Remedy::Continue,
        Remedy::Start,
        Remedy::Pause,
    ]
    .map(|remedy| Some(Offer::harmless(remedy)));
    let rearm = rearm.filter(|_| session.hold.is_none_or(Hold::is_passing));
    let restart = restart(session);
    let offers = match &session.status {
        // Only a sign-in helps, and the other watcher would not hear of an order.
        Status::Link(Reason::Owner(Cause::Login)) => [None; 3],
        _ if session.hold == Some(Hold::OtherTypist) => [None; 3],
        Status::Link(Reason::GaveUp { .. }) => [rearm, restart, pause],
        Status::Link(
            Reason::Owner(Cause::Disabled)
            | Reason::Stranded
            | Reason::Frozen
            | Reason::MessageBlocked,
        )
        | Status::LinkAwaitsRestart
        | Status::OutOfReach(Driver::Terminal | Driver::Background)
        | Status::Revival(RevivalState::NoLink) => [restart, pause, None],
        Status::Link(Reason::Held(_)) if session.is_unreachable() => [restart, pause, None],
        Status::Link(Reason::Owner(_) | Reason::Declined) => [rearm.or(restart), pause, None],
        Status::Halted(_, None) if can_continue => [carry_on, None, None],
        Status::Unstable { .. } => [pause.filter(|_| session.pause.is_none()), None, None],
        // The other troubles guard a sandbox, an account or a link that the owner turned off.
        Status::Revival(RevivalState::Stuck(
            Trouble::CrashLoop(_)
            | Trouble::LinkTaken(_)
            | Trouble::SignedOut
            | Trouble::NoFolder
            | Trouble::NoPath,
        )) => [start, None, None],
        _ => [None; 3],
    };
    // A pause mends nothing, so it is offered alone only to stop the revivals.
    let is_useful = matches!(session.status, Status::Unstable { .. })
        || offers
            .iter()
            .flatten()
            .any(|offer| offer.remedy != Remedy::Pause);
    offers.into_iter().flatten().filter(|_| is_useful).collect()
}

fn restart(session: &Summary) -> Option<Offer> {
    let (loses, status) = (
        session.restart_losses?,
        session.file.as_ref().and_then(|file| file.status),
    );
    let is_asking = status == Some(session_file::Status::Waiting { on_panel: false });
    let remedy = if is_asking {
        Remedy::Reconnect
    } else {
        Remedy::Restart
    };
    Some(Offer { remedy, loses })
}
