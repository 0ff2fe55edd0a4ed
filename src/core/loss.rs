//! What ending a session's process would cost its owner.

use serde::{Deserialize, Serialize};

use super::Facts;
use crate::claude::session_file::{SessionFile, Status};
use crate::claude::{Composer, Reading, Work};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Loss {
    /// A question or a menu is open. It is closed with no answer.
    Question,
    Turn,
    /// An agent or a shell runs in the background.
    BackgroundWork,
    /// Text is in the composer, or stashed.
    Draft,
    /// The composer or the latest output cannot be seen, so there may be a draft or work.
    UnseenDraft,
    /// A message from the phone has yet to run.
    Message,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Losses(u8);

impl Losses {
    pub(super) fn in_pane(facts: &Facts) -> Self {
        let message = facts.has_waiting_message.then_some(Loss::Message);
        Self::of(&facts.reading, facts.status)
            .iter()
            .chain(message)
            .collect()
    }

    /// This is for a server, which has no composer, and for a session that we cannot see.
    pub(super) fn of_file(file: Option<&SessionFile>) -> Self {
        let losses = Self::of(&Reading::default(), file.and_then(|file| file.status)).iter();
        let is_server = file.is_some_and(|file| file.server.is_some());
        losses
            .filter(|&loss| !(is_server && loss == Loss::UnseenDraft))
            .collect()
    }

    fn of(reading: &Reading, status: Option<Status>) -> Self {
        let has_text = match reading.composer() {
            None | Some(Composer::Empty) => false,
            Some(Composer::Shell { empty } | Composer::Unfocused { empty }) => !empty,
            Some(Composer::Draft | Composer::Doubtful | Composer::Command { .. }) => true,
        };
        let has_agent = reading.work() == Some(Work::BackgroundAgent);
        let is_in_turn = match status {
            Some(status) if status.is_in_turn() => true,
            // With no file, a screen that shows no composer may hide a turn.
            None if reading.composer.is_none() => true,
            _ => reading.work.is_some() && !has_agent,
        };
        let is_waiting = reading.dialog.is_some() || matches!(status, Some(Status::Waiting { .. }));
        [
            is_waiting.then_some(Loss::Question),
            is_in_turn.then_some(Loss::Turn),
            (has_agent || status == Some(Status::Shell)).then_some(Loss::BackgroundWork),
            (has_text || reading.has_stash || reading.has_restless_stash).then_some(Loss::Draft),
            (reading.composer.is_none() || reading.scrolled_back.is_some())
                .then_some(Loss::UnseenDraft),
        ]
        .into_iter()
        .flatten()
        .collect()
    }

    pub fn has(self, loss: Loss) -> bool {
        self.covers(Self::from_iter([loss]))
    }

    pub fn covers(self, other: Self) -> bool {
        other.0 & !self.0 == 0
    }

    pub fn iter(self) -> impl Iterator<Item = Loss> {
        use Loss::{BackgroundWork, Draft, Message, Question, Turn, UnseenDraft};
        [Question, Turn, BackgroundWork, Draft, UnseenDraft, Message]
            .into_iter()
            .filter(move |&loss| self.has(loss))
    }
}

impl FromIterator<Loss> for Losses {
    fn from_iter<I: IntoIterator<Item = Loss>>(losses: I) -> Self {
        Self(
            losses
                .into_iter()
                .fold(0, |set, loss| set | 1 << loss as u8),
        )
    }
}
