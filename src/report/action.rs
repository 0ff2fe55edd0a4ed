//! The words for each action that the owner is offered.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Fix;
use crate::claude::Cause;
use crate::core::{Link, Loss, Offer, Remedy, RevivalState, Status, Summary, Trouble};
use crate::text::{rounded, shell_word};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ActionView {
    pub action: Remedy,
    /// The text of its button.
    pub label: String,
    /// Sentences that name the button, and say what it does and what it loses.
    pub effect: String,
    pub loses: Vec<Loss>,
    /// What does the same in a terminal.
    pub command: String,
}

impl ActionView {
    pub(super) fn of(offer: Offer, session: &Summary) -> Self {
        let (label, does) = describe(offer.remedy, session);
        let is_restart = matches!(offer.remedy, Remedy::Restart | Remedy::Reconnect);
        let mut effect = format!("“{label}” {does}.");
        if is_restart
            && matches!(
                session.link,
                Link::Failed {
                    cause: Cause::TakenOver,
                    ..
                }
            )
        {
            effect += " It also takes the link from the other connection.";
        }
        let loses: Vec<Loss> = offer.loses.iter().collect();
        if let Some((last, others)) = loses.split_last() {
            let others = others
                .iter()
                .map(|&loss| name(loss))
                .collect::<Vec<_>>()
                .join(", ");
            let and = if others.is_empty() { "" } else { " and " };
            effect += &format!(" That loses {others}{and}{}.", name(*last));
        }
        if is_restart && !session.is_kept() {
            effect += " panekeep keeps the session from then on.";
        }
        Self {
            action: offer.remedy,
            label: label.into(),
            effect,
            loses,
            command: command(offer.remedy, session),
        }
    }
}

/// The label, and what the action does.
fn describe(remedy: Remedy, session: &Summary) -> (&'static str, String) {
    let cause = match (&session.status, session.link) {
        (Status::Revival(RevivalState::Stuck(Trouble::LinkTaken(cause))), _) => Some(*cause),
        (_, Link::Failed { cause, .. }) => Some(cause),
        _ => None,
    };
    let awaits_reset =
        matches!(session.status, Status::Halted(halt, _) if halt.resets_at().is_some());
    let (label, does) = match (remedy, cause) {
        (Remedy::Rearm | Remedy::Start, Some(Cause::TakenOver)) => {
            ("Take back", "takes the link from the other connection")
        }
        (Remedy::Rearm | Remedy::Start, Some(Cause::EndedElsewhere)) => {
            ("Reopen", "connects it again")
        }
        (Remedy::Rearm, Some(Cause::AccountChanged)) => {
            ("Re-arm", "connects it under the new account")
        }
        (Remedy::Start, Some(Cause::AccountChanged)) => {
            ("Start", "connects it under the new account")
        }
        (Remedy::Rearm, _) => ("Re-arm", "connects it now"),
        (Remedy::Start, _) => ("Start", "tries again"),
        (Remedy::Restart, _) => ("Restart", "ends its process and resumes the conversation"),
        (Remedy::Reconnect, _) => (
            "Cancel and reconnect",
            "cancels the question that Claude is asking, approves nothing, and resumes the conversation",
        ),
        (Remedy::Continue, _) if awaits_reset => {
            ("Continue", "tells it to carry on once the limit has reset")
        }
        (Remedy::Continue, _) => ("Continue", "tells it to carry on"),
        (Remedy::Pause, _) => {
            return (
                "Pause",
                format!("leaves it alone for {}", rounded(Remedy::PAUSE)),
            );
        }
    };
    (label, does.into())
}

fn name(loss: Loss) -> &'static str {
    match loss {
        Loss::Question => "the open dialog",
        Loss::Turn => "the running turn with any background work",
        Loss::BackgroundWork => "its background work",
        Loss::Draft => "the draft",
        Loss::UnseenDraft => "any draft or work that is out of sight",
        Loss::Message => "the waiting message",
    }
}

fn command(remedy: Remedy, session: &Summary) -> String {
    let (name, word) = (&session.name, shell_word(&session.name));
    match remedy {
        Remedy::Rearm => Fix::Rearm.command(name),
        Remedy::Continue => Fix::Continue.command(name),
        Remedy::Start => Fix::Start.command(name),
        Remedy::Pause => format!("panekeep pause {word} {}", rounded(Remedy::PAUSE)),
        Remedy::Restart | Remedy::Reconnect if session.is_kept() => {
            format!("panekeep restart --now {word}")
        }
        Remedy::Restart | Remedy::Reconnect => {
            format!("panekeep keep {word} && panekeep restart --now {word}")
        }
    }
}
