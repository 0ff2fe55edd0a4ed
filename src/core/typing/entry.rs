//! Reads back text that we have pasted, and submits or erases it. A re-arm and a message both go
//! through these steps.

use std::time::Duration;

use super::{Gate, Hold, Permit};
use crate::claude::timing::{KEY_GAP, LANDED, REACTION, SETTLE};
use crate::claude::{Completion, Composer, Fingerprint};
use crate::core::Moment;

const MAX_ERASURES: u8 = 4;

#[derive(Clone, Copy)]
pub(crate) enum Text {
    /// `/remote-control`.
    Command,
    Message {
        text: Fingerprint,
        is_command: bool,
    },
}

/// Text of ours that should be in the composer.
pub(crate) struct Entry<'a> {
    pub gate: &'a Gate<'a>,
    pub text: Text,
    pub last_key_at: Moment,
    /// How often we have tried to erase it since it was pasted.
    pub erasures: u8,
}

pub(crate) enum Progress {
    Press(Result<Permit, Hold>),
    Wait(Moment),
    /// Enter would run something other than the text, so it must be erased.
    Rejected(Hold),
    /// The composer no longer holds the text. Whatever it holds now is a person's.
    Gone,
    /// The composer is covered or out of reach, and may still hold the text.
    Hidden,
    /// Our keys do not erase the text.
    Stuck,
}

impl Entry<'_> {
    pub(crate) fn is_shown(&self) -> bool {
        let reading = &self.gate.facts.reading;
        match self.text {
            Text::Command => matches!(reading.composer(), Some(Composer::Command { .. })),
            Text::Message { text, .. } => reading.draft_is(text),
        }
    }

    /// The step after a paste. `was_shown` says whether an earlier reading had the text.
    pub(crate) fn read_back(&self, was_shown: bool, is_wanted: bool) -> Progress {
        let drawing_time = match self.text {
            Text::Command => SETTLE,
            Text::Message { .. } => LANDED,
        };
        match self.gate.facts.reading.composer() {
            _ if self.is_shown() => self.submit_or_erase(is_wanted),
            Some(Composer::Empty) if !was_shown => self.after(REACTION, || Progress::Gone),
            Some(Composer::Unfocused { .. }) | None => {
                self.after(drawing_time, || Progress::Hidden)
            }
            Some(_) => self.after(drawing_time, || Progress::Gone),
        }
    }

    /// The step after Backspaces, or with `forwards` after Deletes.
    pub(crate) fn check_erased(&self, forwards: bool) -> Progress {
        let composer = self.gate.facts.reading.composer();
        if !self.is_shown() {
            return match composer {
                Some(Composer::Empty | Composer::Doubtful) => Progress::Gone,
                // The dialog that made us erase takes the composer's place once that is empty.
                None => Progress::Hidden,
                Some(_) => self.after(REACTION, || Progress::Stuck),
            };
        }
        // In vim's normal mode, Backspace only moves the cursor to the start.
        let patience = match self.text {
            Text::Command
                if !forwards
                    && composer
                        == Some(Composer::Command {
                            cursor_at_end: false,
                        }) =>
            {
                return Progress::Press(self.erase(true));
            }
            // A reading does not say where a message's cursor is, and a slow Claude Code looks the
            // same for a while.
            Text::Message { .. } if !forwards => LANDED,
            _ => REACTION,
        };
        // The keys may never have been sent, and text that is left behind blocks everything later.
        match self.erasures {
            MAX_ERASURES.. => self.after(REACTION, || Progress::Stuck),
            _ => self.after(patience, || Progress::Press(self.erase(!forwards))),
        }
    }

    /// The direction matters only for a message, because the gate sees which way the command must
    /// go.
    pub(crate) fn erase(&self, forwards: bool) -> Result<Permit, Hold> {
        match self.text {
            Text::Command => self.gate.erase(),
            Text::Message { text, .. } => self.gate.erase_text(text, forwards),
        }
    }

    fn submit_or_erase(&self, is_wanted: bool) -> Progress {
        // The list of commands can come a frame after the text.
        let has_list = self.gate.facts.reading.completion != Completion::Absent;
        let (pause, permit) = match self.text {
            Text::Command => (KEY_GAP, self.gate.submit()),
            Text::Message { text, is_command } if is_command && !has_list => {
                (SETTLE, self.gate.submit_text(text))
            }
            Text::Message { text, .. } => (KEY_GAP * 2, self.gate.submit_text(text)),
        };
        let erase = || Progress::Press(self.erase(false));
        self.after(pause, || match permit {
            _ if !is_wanted => erase(),
            Ok(permit) => Progress::Press(Ok(permit)),
            Err(hold @ (Hold::CommandReplaced | Hold::OtherCompletion)) if has_list => {
                self.after(SETTLE, || Progress::Rejected(hold))
            }
            Err(Hold::CommandReplaced) => self.after(LANDED, erase),
            Err(_) => erase(),
        })
    }

    fn after(&self, since_last_key: Duration, then: impl FnOnce() -> Progress) -> Progress {
        let until = self.last_key_at + since_last_key;
        if self.gate.now < until {
            Progress::Wait(until)
        } else {
            then()
        }
    }
}
