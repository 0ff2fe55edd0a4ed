//! Text or keys that someone asked us to send. Each is delivered at most once, through the gate.

use std::time::Duration;

use anyhow::{Result, bail, ensure};
use serde::{Deserialize, Serialize};

use super::{Entry, Gate, Hold, Permit, Progress, Text};
use crate::claude::timing::{LANDED, MENU_GAP, PANEL_WARM_UP, REACTION};
use crate::claude::{Choice, Composer, Fingerprint, Keys, PanelKind, Written, prompt};
use crate::core::{ClientId, Moment};

const MAX_TEXT: usize = 64 << 10;
const MAX_KEYS: usize = 100;
const MAX_PASTES: u8 = 3;

/// Whose message it is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MessageId {
    Client(ClientId),
    /// Our own answer to a question at start-up.
    StartupAnswer,
    /// It carries halted work on.
    Continue,
    /// Our own removal of the text that an earlier message left.
    Erasure,
}

#[derive(Clone, Serialize, Deserialize)]
pub enum Content {
    Text(String),
    /// For a menu that is open.
    Keys(Vec<Keys>),
    /// An answer to the question on resuming a long conversation.
    Resume {
        from_summary: bool,
    },
    /// A no to the question on adding a folder, for as long as the screen has this hash.
    Decline(u64),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SendOutcome {
    Delivered,
    Expired,
    Refused(Hold),
    /// The screen did not do what it should have, or a person stepped in. Nothing is sent again.
    Interrupted,
    /// The text of an earlier message was still in the composer, and is gone now.
    Erased,
}

/// A message's text that may be in the composer. It is stored, so that it is erased even if the
/// watcher is killed.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Pasted {
    text: Fingerprint,
    at: Moment,
    is_submitted: bool,
}

impl Pasted {
    /// `Some(false)` once the composer shows that it is gone, and `None` while that cannot be told.
    pub(crate) fn is_left(self, gate: &Gate) -> Option<bool> {
        let reading = &gate.facts.reading;
        // A person can recall what was submitted, and every long paste looks the same.
        let may_be_theirs = gate.last_key > Some(self.at)
            && (self.is_submitted || reading.written == Some(Written::LongPaste));
        match reading.composer() {
            _ if reading.draft_is(self.text) => {
                (gate.now >= self.at + LANDED).then_some(!may_be_theirs)
            }
            None | Some(Composer::Unfocused { .. }) => None,
            Some(_) => (gate.now >= self.at + REACTION).then_some(false),
        }
    }

    /// When [`Self::is_left`] may next have a new answer.
    pub(crate) fn settles_at(self, now: Moment) -> Option<Moment> {
        [LANDED, REACTION]
            .map(|wait| self.at + wait)
            .into_iter()
            .find(|&at| now < at)
    }

    pub(crate) fn may_erase(self, gate: &Gate) -> Result<(), Hold> {
        gate.erase_text(self.text, false).map(drop)
    }
}

impl Content {
    pub fn text(text: &str) -> Result<Self> {
        let text = text.replace("\r\n", "\n").trim().to_owned();
        ensure!(!text.is_empty(), "there is no text to send");
        ensure!(
            text.len() <= MAX_TEXT,
            "the text is longer than the limit of {MAX_TEXT} bytes"
        );
        ensure!(
            !prompt::is_shell_command(&text),
            "text that starts with `!` would run in a shell, so it is not sent"
        );
        ensure!(
            !text.contains(|ch: char| ch.is_control() && ch != '\n' && ch != '\t'),
            "the text holds a control character"
        );
        Ok(Self::Text(prompt::closed(text)))
    }

    pub fn keys(names: &[String]) -> Result<Self> {
        ensure!(
            names.len() <= MAX_KEYS,
            "more than the limit of {MAX_KEYS} keys"
        );
        let key = |name: &String| match Keys::for_menu(name) {
            Some(key) => Ok(key),
            None => bail!(
                "{name:?} is not sent: only Up, Down, Left, Right, Tab, Space and Enter are. Escape and Ctrl+C can cancel a turn"
            ),
        };
        Ok(Self::Keys(names.iter().map(key).collect::<Result<_>>()?))
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Step {
    Waiting,
    Pasted { was_shown: bool },
    Erasing { forwards: bool },
    Submitted,
}

#[derive(Clone)]
pub(super) struct Message {
    pub id: MessageId,
    /// Nobody waits for it, so its text is not pasted again and no further key goes to a menu.
    pub is_abandoned: bool,
    content: Content,
    /// This is the fingerprint of an empty text if the content is keys.
    text: Fingerprint,
    /// Set once the text is not to be submitted: how the message ends when it has been erased.
    outcome_after_erasing: Option<SendOutcome>,
    expires_at: Moment,
    step: Step,
    last_key_at: Moment,
    /// This counts pastes of text, or keys in a menu.
    presses: usize,
    erasures: u8,
    /// The focus in the question on resuming, as it is now and as it was at our last key.
    focus: Option<Choice>,
    pressed_on: Option<Choice>,
}

pub(super) enum Next {
    Press(Result<Permit, Hold>),
    Wait(Moment),
    Finish(SendOutcome),
}

impl Message {
    pub(super) fn new(id: MessageId, content: Content, expires_at: Moment, now: Moment) -> Self {
        Self {
            id,
            is_abandoned: false,
            text: Fingerprint::of(if let Content::Text(text) = &content {
                text
            } else {
                ""
            }),
            outcome_after_erasing: None,
            content,
            expires_at,
            step: Step::Waiting,
            last_key_at: now,
            presses: 0,
            erasures: 0,
            focus: None,
            pressed_on: None,
        }
    }

    /// A message that only erases what an earlier one left.
    pub(super) fn erasing(pasted: Pasted, now: Moment) -> Self {
        let message = Self::new(
            MessageId::Erasure,
            Content::Text(String::new()),
            now + REACTION * 2,
            pasted.at,
        );
        let step = Step::Pasted { was_shown: true };
        Self {
            text: pasted.text,
            outcome_after_erasing: Some(SendOutcome::Erased),
            step,
            ..message
        }
    }

    /// Its text is erased and not submitted, unless Enter has been pressed already.
    pub(super) fn cancel(&mut self) {
        self.outcome_after_erasing
            .get_or_insert(SendOutcome::Expired);
    }

    /// What a later watcher must know of this message.
    pub(super) fn pasted(&self) -> Option<Pasted> {
        let is_submitted = self.step == Step::Submitted;
        (matches!(self.content, Content::Text(_)) && self.is_under_way()).then_some(Pasted {
            text: self.text,
            at: self.last_key_at,
            is_submitted,
        })
    }

    pub(super) fn is_under_way(&self) -> bool {
        self.step != Step::Waiting
    }

    /// Whether it could be sent afresh with nothing arriving twice.
    pub(super) fn is_untouched(&self) -> bool {
        self.waits_for_composer() || self.presses == 0
    }

    pub(super) fn waits_for_composer(&self) -> bool {
        matches!(self.content, Content::Text(_)) && !self.is_under_way()
    }

    pub(super) fn expires_at(&self) -> Moment {
        self.expires_at
    }

    pub(super) fn next(&mut self, gate: &Gate) -> Next {
        let has_expired = gate.now >= self.expires_at;
        match self.content.clone() {
            _ if has_expired && !self.is_under_way() => Next::Finish(SendOutcome::Expired),
            // It was cancelled during a paste that tmux then withheld.
            _ if self.outcome_after_erasing.is_some() && !self.is_under_way() => {
                Next::Finish(SendOutcome::Expired)
            }
            Content::Keys(keys) if self.presses == keys.len() => {
                Next::Finish(SendOutcome::Delivered)
            }
            _ if self.is_abandoned && !self.is_under_way() => {
                Next::Finish(SendOutcome::Interrupted)
            }
            Content::Text(text) => self.next_for_text(&text, has_expired, gate),
            Content::Keys(keys) => {
                self.wait(MENU_GAP, gate)
                    .unwrap_or(match gate.menu_key(keys[self.presses]) {
                        // A menu that opens later is not the one that these keys were meant for.
                        Err(hold) if hold.until().is_none() => {
                            Next::Finish(SendOutcome::Refused(hold))
                        }
                        permit => Next::Press(permit),
                    })
            }
            Content::Decline(screen) => match self.step {
                _ if gate.facts.reading.conversation_hash != screen => {
                    Next::Finish(SendOutcome::Delivered)
                }
                // A second Enter could land on the next question, so it waits until the first is
                // surely lost.
                Step::Submitted => self.wait_or(REACTION, SendOutcome::Interrupted, gate),
                _ => self
                    .wait(PANEL_WARM_UP + MENU_GAP, gate)
                    .unwrap_or_else(|| Next::Press(gate.decline_directory())),
            },
            Content::Resume { from_summary } => {
                let wanted = if from_summary {
                    Choice::Summary
                } else {
                    Choice::FullSession
                };
                self.focus = gate
                    .facts
                    .reading
                    .panel()
                    .filter(|panel| panel.kind == PanelKind::Resume)
                    .map(|panel| panel.focus);
                match self.focus {
                    None => Next::Finish(SendOutcome::Delivered),
                    // With an arrow still on its way, Enter could land on the summary.
                    Some(_)
                        if self.step == Step::Submitted
                            || self.presses > 6
                            || self.focus == self.pressed_on =>
                    {
                        self.wait_or(REACTION, SendOutcome::Interrupted, gate)
                    }
                    Some(focus) => self
                        .wait(PANEL_WARM_UP + MENU_GAP, gate)
                        .unwrap_or_else(|| Next::Press(gate.panel_key(focus == wanted))),
                }
            }
        }
    }

    fn next_for_text(&mut self, text: &str, has_expired: bool, gate: &Gate) -> Next {
        let kind = Text::Message {
            text: self.text,
            is_command: prompt::is_command(text),
        };
        let entry = Entry {
            gate,
            text: kind,
            last_key_at: self.last_key_at,
            erasures: self.erasures,
        };
        let progress = match self.step {
            Step::Waiting if self.presses >= MAX_PASTES.into() => {
                return Next::Finish(SendOutcome::Interrupted);
            }
            Step::Waiting => return Next::Press(gate.paste_text(text)),
            Step::Submitted if entry.is_shown() => {
                return self.wait_or(REACTION, SendOutcome::Interrupted, gate);
            }
            Step::Submitted => return Next::Finish(SendOutcome::Delivered),
            Step::Pasted { was_shown } => {
                self.step = Step::Pasted {
                    was_shown: was_shown || entry.is_shown(),
                };
                entry.read_back(
                    was_shown,
                    !has_expired && self.outcome_after_erasing.is_none(),
                )
            }
            Step::Erasing { forwards } => entry.check_erased(forwards),
        };
        match (progress, self.step) {
            (Progress::Press(permit), _) => Next::Press(permit),
            (Progress::Wait(until), _) => Next::Wait(until),
            (Progress::Rejected(hold), _) => {
                self.outcome_after_erasing = Some(SendOutcome::Refused(hold));
                Next::Press(entry.erase(false))
            }
            (Progress::Gone, Step::Erasing { .. }) => {
                self.step = Step::Waiting;
                self.outcome_after_erasing
                    .map_or(Next::Wait(gate.now), Next::Finish)
            }
            (Progress::Hidden, Step::Erasing { .. }) => {
                self.wait_or(REACTION, SendOutcome::Interrupted, gate)
            }
            // While it is out of sight, a person can put a long paste of their own in its place,
            // which looks the same.
            (Progress::Gone | Progress::Hidden | Progress::Stuck, _) => {
                Next::Finish(SendOutcome::Interrupted)
            }
        }
    }

    pub(super) fn press(&mut self, keys: Keys, now: Moment) {
        (self.last_key_at, self.pressed_on) = (now, self.focus);
        match (&self.content, keys) {
            (Content::Text(_), Keys::Backspaces | Keys::Deletes) => {
                self.step = Step::Erasing {
                    forwards: keys == Keys::Deletes,
                };
                self.erasures += 1;
            }
            (Content::Text(_) | Content::Resume { .. } | Content::Decline(_), Keys::Enter) => {
                self.step = Step::Submitted
            }
            (Content::Text(_), _) => {
                self.step = Step::Pasted { was_shown: false };
                self.presses += 1;
                self.erasures = 0;
            }
            _ => self.presses += 1,
        }
    }

    fn wait(&self, after_last_key: Duration, gate: &Gate) -> Option<Next> {
        Some(self.last_key_at + after_last_key)
            .filter(|&until| gate.now < until)
            .map(Next::Wait)
    }

    fn wait_or(&self, after_last_key: Duration, outcome: SendOutcome, gate: &Gate) -> Next {
        self.wait(after_last_key, gate)
            .unwrap_or(Next::Finish(outcome))
    }
}
