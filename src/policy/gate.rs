//! The safety gate: the only source of a [`Permit`], without which no key can be sent.

use std::fmt;
use std::time::Duration;

use super::{Facts, Moment};
use crate::claude::session_file::Status;
use crate::claude::{Composer, Keys, Reading, Work};

/// How long the conversation must stand still when only the screen can say that no reply is streaming.
const STILL: Duration = Duration::from_secs(2);

/// Leave to send these keys, once.
#[derive(PartialEq)]
pub struct Permit {
    keys: Keys,
    text: String,
}

impl Permit {
    pub fn keys(&self) -> Keys {
        self.keys
    }

    /// What the pane is to receive.
    pub fn text(&self) -> &str {
        &self.text
    }
}

/// Without the text, which can be part of a conversation.
impl fmt::Debug for Permit {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        self.keys.fmt(out)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Hold {
    DeadPane,
    NotForeground,
    CopyMode,
    InputOff,
    PersonTyping {
        until: Moment,
    },
    Unreadable,
    TooSmall,
    ScrolledBack,
    Dialog,
    Busy,
    Streaming {
        until: Moment,
    },
    BackgroundAgent,
    ShellMode,
    FocusElsewhere,
    Stash,
    Draft,
    BackgroundShell,
    NoMenu,
    /// The dialog asks for something that only a person may give.
    NeedsPerson,
}

impl Hold {
    /// When time alone will clear it.
    pub fn until(self) -> Option<Moment> {
        match self {
            Self::PersonTyping { until } | Self::Streaming { until } => Some(until),
            _ => None,
        }
    }
}

pub(super) struct Gate<'a> {
    pub facts: &'a Facts,
    pub now: Moment,
    pub quiet: Duration,
    /// A person's, allowing for steps of the wall clock.
    pub last_key: Option<Moment>,
    /// When the conversation on screen last changed.
    pub moved_at: Moment,
}

impl Gate<'_> {
    /// To paste the command into an empty composer.
    pub fn paste(&self) -> Result<Permit, Hold> {
        self.pane_takes_keys()?;
        screen_hold(&self.facts.reading).map_or(Ok(()), Err)?;
        self.file_says_idle()?;
        let until = self.moved_at + STILL;
        refuse_if(self.facts.status.is_none() && self.now < until, Hold::Streaming { until })?;
        self.nobody_is_typing(Keys::Command)
    }

    /// To submit a composer that holds exactly the command.
    pub fn submit(&self) -> Result<Permit, Hold> {
        self.pane_takes_keys()?;
        is_at_rest(&self.facts.reading)?;
        composer_is(&self.facts.reading, Composer::Command { cursor_at_end: true })?;
        self.file_says_idle()?;
        self.nobody_is_typing(Keys::Enter)
    }

    /// To erase a composer that holds exactly the command. A turn, or a dialog above the composer, does not stop
    /// this: those are the surprises that it is for, and such a dialog cannot be answered until the text is gone.
    pub fn erase(&self) -> Result<Permit, Hold> {
        self.pane_takes_keys()?;
        let cursor_at_end = self.facts.reading.composer() != Some(Composer::Command { cursor_at_end: false });
        composer_is(&self.facts.reading, Composer::Command { cursor_at_end })?;
        self.nobody_is_typing(if cursor_at_end { Keys::Backspaces } else { Keys::Deletes })
    }

    /// To paste someone's text into an empty composer.
    pub fn paste_text(&self, text: &str) -> Result<Permit, Hold> {
        self.paste().map(|_| Permit { keys: Keys::Text, text: text.into() })
    }

    /// To submit a composer that holds exactly that text.
    pub fn submit_text(&self, text: &str) -> Result<Permit, Hold> {
        self.pane_takes_keys()?;
        is_at_rest(&self.facts.reading)?;
        refuse_if(!self.facts.reading.draft_is(text), Hold::Draft)?;
        self.file_says_idle()?;
        self.nobody_is_typing(Keys::Enter)
    }

    /// To erase it, as [`Self::erase`] does the command.
    pub fn erase_text(&self, text: &str, forwards: bool) -> Result<Permit, Hold> {
        self.pane_takes_keys()?;
        refuse_if(!self.facts.reading.draft_is(text), Hold::Draft)?;
        let keys = if forwards { Keys::Deletes } else { Keys::Backspaces };
        self.nobody_is_typing(keys).map(|_| Permit { keys, text: keys.erasing(text) })
    }

    /// To press one key in a menu. Both witnesses must agree that it approves nothing, so that no agent can answer its
    /// own request.
    pub fn menu_key(&self, key: Keys) -> Result<Permit, Hold> {
        self.pane_takes_keys()?;
        let reading = &self.facts.reading;
        refuse_if(reading.dialog.is_none() || reading.composer.is_some(), Hold::NoMenu)?;
        refuse_if(
            reading.asks_approval || self.facts.status != Some(Status::Waiting { on_panel: true }),
            Hold::NeedsPerson,
        )?;
        self.nobody_is_typing(key)
    }

    /// Why the process must not be ended now, if it must not.
    pub fn restart_hold(&self) -> Option<Hold> {
        self.paste().err().or((self.facts.status == Some(Status::Shell)).then_some(Hold::BackgroundShell))
    }

    /// Whether ending a frozen turn would cost nothing else.
    pub fn may_unfreeze(&self) -> bool {
        let is_empty = composer_is(&self.facts.reading, Composer::Empty);
        self.pane_takes_keys().and(is_empty).and_then(|()| self.nobody_is_typing(Keys::Enter)).is_ok()
    }

    /// To press Enter, or else Up, in a recognised panel with known focus.
    pub fn panel_key(&self, enter: bool) -> Result<Permit, Hold> {
        self.pane_takes_keys()?;
        refuse_if(self.facts.reading.panel().is_none(), Hold::Dialog)?;
        if self.facts.status != Some(Status::Waiting { on_panel: true }) {
            self.file_says_idle()?;
        }
        self.nobody_is_typing(if enter { Keys::Enter } else { Keys::Up })
    }

    fn pane_takes_keys(&self) -> Result<(), Hold> {
        let pane = &self.facts.pane;
        refuse_if(pane.is_dead, Hold::DeadPane)?;
        refuse_if(!self.facts.is_foreground, Hold::NotForeground)?;
        refuse_if(pane.is_in_mode, Hold::CopyMode)?;
        refuse_if(pane.is_input_off, Hold::InputOff)
    }

    fn file_says_idle(&self) -> Result<(), Hold> {
        match self.facts.status {
            Some(Status::Busy) => Err(Hold::Busy),
            Some(Status::Waiting { .. }) => Err(Hold::Dialog),
            Some(Status::Idle | Status::Shell) | None => Ok(()),
        }
    }

    /// Checked last, so that a hold which will outlast this one is the one reported.
    fn nobody_is_typing(&self, keys: Keys) -> Result<Permit, Hold> {
        match self.last_key.map(|at| at + self.quiet) {
            Some(until) if self.now < until => Err(Hold::PersonTyping { until }),
            _ => Ok(Permit { keys, text: keys.text() }),
        }
    }
}

/// Why the screen alone forbids a paste, if it does.
pub fn screen_hold(reading: &Reading) -> Option<Hold> {
    is_at_rest(reading)
        .and_then(|()| composer_is(reading, Composer::Empty))
        .err()
        .or(reading.has_restless_stash.then_some(Hold::Stash))
}

fn is_at_rest(reading: &Reading) -> Result<(), Hold> {
    refuse_if(reading.dialog.is_some(), Hold::Dialog)?;
    match reading.work.map(|found| found.value) {
        Some(Work::Turn | Work::Stalled | Work::Retrying) => return Err(Hold::Busy),
        Some(Work::BackgroundAgent) => return Err(Hold::BackgroundAgent),
        None => {}
    }
    refuse_if(reading.scrolled_back.is_some(), Hold::ScrolledBack)?;
    refuse_if(reading.is_too_small, Hold::TooSmall)
}

fn composer_is(reading: &Reading, wanted: Composer) -> Result<(), Hold> {
    match reading.composer() {
        Some(composer) if composer == wanted => Ok(()),
        Some(Composer::Shell { .. }) => Err(Hold::ShellMode),
        Some(Composer::Unfocused { .. }) => Err(Hold::FocusElsewhere),
        Some(_) => Err(Hold::Draft),
        None if reading.dialog.is_some() => Err(Hold::Dialog),
        None => Err(Hold::Unreadable),
    }
}

fn refuse_if(condition: bool, hold: Hold) -> Result<(), Hold> {
    if condition { Err(hold) } else { Ok(()) }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::claude::Found;

    /// Their callers check the same, so no test from outside can reach these.
    #[test]
    fn a_permit_needs_its_text_or_its_panel_on_screen_whoever_asks() {
        let reading = Reading { composer: Some(Found { value: Composer::Draft, row: 0 }), ..Reading::default() };
        let facts = &Facts { reading, is_foreground: true, ..Facts::default() };
        let gate = Gate { facts, now: Moment::ZERO, quiet: Duration::ZERO, last_key: None, moved_at: Moment::ZERO };
        assert_eq!(gate.submit_text("ours"), Err(Hold::Draft));
        assert_eq!(gate.erase_text("ours", false), Err(Hold::Draft));
        assert_eq!(gate.panel_key(true), Err(Hold::Dialog));
    }
}
