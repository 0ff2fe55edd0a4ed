//! The safety gate: the only source of a [`Permit`], without which no key can be sent.

use std::fmt;
use std::time::Duration;

use crate::claude::session_file::Status;
use crate::claude::{
    COMMAND, Choice, Completion, Composer, Fingerprint, Focus, Hotkey, Keys, PanelKind, Reading,
    Work,
};
use crate::core::{Facts, Moment};

/// How long the conversation must stand still when only the screen can say that no reply is
/// streaming.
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
    /// The composer may hold only a suggestion, which a test will show.
    MaybeDraft,
    OtherTypist,
    /// The owner's bindings leave no key for a step.
    KeyBindings,
    /// `/remote-control` would not run Claude Code's own command.
    CommandReplaced,
    /// Submitting would take a row from the list of completions in place of the text.
    OtherCompletion,
    BackgroundShell,
    NoMenu,
    /// The dialog asks for something that only a person may give.
    NeedsPerson,
    /// The conversation has moved to the background, and the pane shows something else.
    OutOfView,
    /// Our own keys for something else are under way.
    OwnKeys,
}

impl Hold {
    /// Whether it ends with nobody doing anything.
    pub fn is_passing(self) -> bool {
        self.until().is_some()
            || matches!(
                self,
                Self::Busy
                    | Self::BackgroundAgent
                    | Self::BackgroundShell
                    | Self::MaybeDraft
                    | Self::OwnKeys
            )
    }

    /// Whether it stops a paste, and would not stop the hotkey.
    pub fn yields_to_hotkey(self) -> bool {
        use Hold::{
            BackgroundAgent, Busy, CopyMode, Draft, KeyBindings, MaybeDraft, Stash, Streaming,
        };
        matches!(
            self,
            Draft
                | MaybeDraft
                | Stash
                | Busy
                | Streaming { .. }
                | BackgroundAgent
                | CopyMode
                | KeyBindings
        )
    }
    /// When time alone will clear it.
    pub fn until(self) -> Option<Moment> {
        match self {
            Self::PersonTyping { until } | Self::Streaming { until } => Some(until),
            _ => None,
        }
    }
}

pub(crate) struct Gate<'a> {
    pub facts: &'a Facts,
    pub now: Moment,
    pub quiet: Duration,
    /// A person's, allowing for steps of the wall clock.
    pub last_key: Option<Moment>,
    /// After this long with no key, whoever is attached counts as away.
    pub away_after: Duration,
    /// When the conversation on screen last changed.
    pub moved_at: Moment,
}

impl Gate<'_> {
    /// To run the command on a link that is down: by a paste where that is safe, and otherwise by
    /// the hotkey.
    pub(crate) fn rearm(&self) -> Result<Permit, Hold> {
        match (self.paste(), &self.facts.hotkey) {
            (Err(hold), Hotkey::Ready(bytes)) if hold.yields_to_hotkey() => self.hotkey(bytes),
            (permit, _) => permit,
        }
    }

    /// The key touches no text and does nothing in a dialog. Some releases would run the command in
    /// a shell in shell mode, and a command of the same name gets the key too.
    fn hotkey(&self, bytes: &str) -> Result<Permit, Hold> {
        let (facts, reading) = (self.facts, &self.facts.reading);
        self.process_is_live()?;
        self.pane_is_ours()?;
        refuse_if(facts.is_command_replaced, Hold::CommandReplaced)?;
        refuse_if(
            reading.dialog.is_some() || matches!(facts.status, Some(Status::Waiting { .. })),
            Hold::Dialog,
        )?;
        match reading.composer() {
            Some(
                Composer::Empty | Composer::Draft | Composer::Doubtful | Composer::Command { .. },
            ) => {}
            _ => composer_is(reading, Composer::Empty)?,
        }
        refuse_if(reading.scrolled_back.is_some(), Hold::ScrolledBack)?;
        refuse_if(reading.is_too_small, Hold::TooSmall)?;
        self.nobody_is_typing()?;
        Ok(Permit {
            keys: Keys::Hotkey,
            text: bytes.into(),
        })
    }

    /// To press Escape in a menu that both the screen and the file show to approve nothing, with
    /// nobody at the terminal.
    pub(crate) fn close_menu(&self) -> Result<Permit, Hold> {
        self.pane_takes_keys()?;
        let is_menu = self.facts.reading.menu.is_some()
            && self.facts.status == Some(Status::Waiting { on_panel: true });
        refuse_if(!is_menu, Hold::Dialog)?;
        let permit = self.press(Focus::Menu, Keys::Escape, 1)?;
        self.attended_until()
            .map_or(Ok(permit), |until| Err(Hold::PersonTyping { until }))
    }

    /// To start without a folder that Claude Code asks about. The focus is never moved, so that it
    /// cannot come to yes.
    pub(crate) fn decline_directory(&self) -> Result<Permit, Hold> {
        self.pane_takes_keys()?;
        refuse_if(
            self.facts.reading.panel().map(|panel| panel.focus) != Some(Choice::WithoutDirectory),
            Hold::NeedsPerson,
        )?;
        self.press(Focus::Menu, Keys::Enter, 1)
    }

    /// Until when someone counts as at the terminal. `None` if nobody is.
    pub(crate) fn attended_until(&self) -> Option<Moment> {
        let last_key = self.last_key.filter(|_| self.facts.pane.is_attached)?;
        Some(last_key + self.away_after).filter(|&until| self.now < until)
    }

    /// To paste the command into an empty composer.
    pub(crate) fn paste(&self) -> Result<Permit, Hold> {
        self.pane_takes_keys()?;
        refuse_if(self.facts.is_command_replaced, Hold::CommandReplaced)?;
        // The command can open a panel, which only these can close.
        self.has_keys(Focus::Menu, &[Keys::Up, Keys::Enter])?;
        self.paste_text(COMMAND).map(|permit| Permit {
            keys: Keys::Command,
            ..permit
        })
    }

    /// To submit a composer that holds exactly the command, with Claude Code's own command selected
    /// in the list.
    pub(crate) fn submit(&self) -> Result<Permit, Hold> {
        let reading = &self.facts.reading;
        self.pane_takes_keys()?;
        is_at_rest(reading)?;
        composer_is(
            reading,
            Composer::Command {
                cursor_at_end: true,
            },
        )?;
        self.file_says_idle()?;
        refuse_if(
            self.facts.is_command_replaced || reading.completion != Completion::BuiltIn,
            Hold::CommandReplaced,
        )?;
        self.press(Focus::Composer, Keys::Enter, 1)
    }

    /// To erase a composer that holds exactly the command. A turn, or a dialog above the composer,
    /// does not stop this: those are the surprises that it is for, and such a dialog cannot be
    /// answered until the text is gone.
    pub(crate) fn erase(&self) -> Result<Permit, Hold> {
        self.pane_takes_keys()?;
        let cursor_at_end = self.facts.reading.composer()
            != Some(Composer::Command {
                cursor_at_end: false,
            });
        composer_is(&self.facts.reading, Composer::Command { cursor_at_end })?;
        self.press(
            Focus::Composer,
            if cursor_at_end {
                Keys::Backspaces
            } else {
                Keys::Deletes
            },
            COMMAND.len(),
        )
    }

    /// To paste someone's text into an empty composer.
    pub(crate) fn paste_text(&self, text: &str) -> Result<Permit, Hold> {
        self.pane_takes_keys()?;
        self.has_keys(Focus::Composer, &[Keys::Enter, Keys::Backspaces])?;
        if self.facts.reading.composer() == Some(Composer::Doubtful) {
            self.has_keys(Focus::Composer, &[Keys::LineEnd, Keys::LineStart])?;
        }
        self.is_free()?;
        Ok(Permit {
            keys: Keys::Text,
            text: text.into(),
        })
    }

    /// To submit a composer that holds exactly that text.
    pub(crate) fn submit_text(&self, text: Fingerprint) -> Result<Permit, Hold> {
        self.pane_takes_keys()?;
        is_at_rest(&self.facts.reading)?;
        refuse_if(!self.facts.reading.draft_is(text), Hold::Draft)?;
        self.file_says_idle()?;
        refuse_if(
            self.facts.reading.completion == Completion::Other,
            Hold::OtherCompletion,
        )?;
        self.press(Focus::Composer, Keys::Enter, 1)
    }

    /// To erase it, as [`Self::erase`] does the command.
    pub(crate) fn erase_text(&self, text: Fingerprint, forwards: bool) -> Result<Permit, Hold> {
        self.pane_takes_keys()?;
        refuse_if(!self.facts.reading.draft_is(text), Hold::Draft)?;
        self.press(
            Focus::Composer,
            if forwards {
                Keys::Deletes
            } else {
                Keys::Backspaces
            },
            text.chars,
        )
    }

    /// To press Ctrl+E on text that may be a suggestion or a draft. It changes neither.
    pub(crate) fn test_suggestion(&self) -> Result<Permit, Hold> {
        self.has_keys(Focus::Composer, &[Keys::LineStart])?;
        self.move_cursor(Composer::Doubtful, Keys::LineEnd)
    }

    /// To undo that in a draft.
    pub(crate) fn restore_cursor(&self) -> Result<Permit, Hold> {
        self.move_cursor(Composer::Draft, Keys::LineStart)
    }

    fn move_cursor(&self, composer: Composer, key: Keys) -> Result<Permit, Hold> {
        self.pane_takes_keys()?;
        is_at_rest(&self.facts.reading)?;
        composer_is(&self.facts.reading, composer)?;
        self.file_says_idle()?;
        self.press(Focus::Composer, key, 1)
    }

    /// To press one key in a menu. Both witnesses must agree that it approves nothing, so that no
    /// agent can answer its own request.
    pub(crate) fn menu_key(&self, key: Keys) -> Result<Permit, Hold> {
        self.pane_takes_keys()?;
        let reading = &self.facts.reading;
        refuse_if(
            reading.dialog.is_none() || reading.composer.is_some(),
            Hold::NoMenu,
        )?;
        refuse_if(
            reading.asks_approval || self.facts.status != Some(Status::Waiting { on_panel: true }),
            Hold::NeedsPerson,
        )?;
        self.press(Focus::Menu, key, 1)
    }

    /// Why the process must not be ended now, if it must not.
    pub(crate) fn restart_hold(&self) -> Option<Hold> {
        // Out of view, the screen is another session's or the list of them, and only a draft there
        // would be lost.
        let is_free = || match self.facts.reading.composer() {
            Some(Composer::Unfocused { empty: true }) if self.facts.is_out_of_view => {
                self.file_says_idle().and_then(|()| self.nobody_is_typing())
            }
            _ => self.is_free(),
        };
        self.pane_is_live()
            .and_then(|()| is_free())
            .err()
            .or(self.facts.reading.has_stash.then_some(Hold::Stash))
            .or((self.facts.status == Some(Status::Shell)).then_some(Hold::BackgroundShell))
    }

    /// Whether ending a frozen turn would cost nothing else.
    pub(crate) fn may_unfreeze(&self) -> bool {
        let is_empty = composer_is(&self.facts.reading, Composer::Empty);
        // A process that was stopped in the middle of a turn is not in the foreground.
        refuse_if(
            self.facts.pane.is_dead || self.facts.pane.is_input_off,
            Hold::DeadPane,
        )
        .and(refuse_if(self.facts.pane.is_in_mode, Hold::CopyMode))
        .and(refuse_if(
            self.facts.reading.is_suspended,
            Hold::NotForeground,
        ))
        .and(is_empty)
        .and(refuse_if(
            self.facts.reading.has_stash || self.facts.reading.has_restless_stash,
            Hold::Stash,
        ))
        .and_then(|()| self.nobody_is_typing())
        .is_ok()
    }

    /// To press Enter, or else Up, in a recognised panel with known focus.
    pub(crate) fn panel_key(&self, enter: bool) -> Result<Permit, Hold> {
        self.pane_takes_keys()?;
        refuse_if(
            self.facts
                .reading
                .panel()
                .is_none_or(|panel| panel.kind == PanelKind::AddDirectory),
            Hold::Dialog,
        )?;
        if self.facts.status != Some(Status::Waiting { on_panel: true }) {
            self.file_says_idle()?;
        }
        self.press(Focus::Menu, if enter { Keys::Enter } else { Keys::Up }, 1)
    }

    /// Whether the session is idle, with nothing in its composer and nobody at its keyboard.
    fn is_free(&self) -> Result<(), Hold> {
        screen_hold(&self.facts.reading).map_or(Ok(()), Err)?;
        self.file_says_idle()?;
        let until = self.moved_at + STILL;
        refuse_if(self.is_streaming(), Hold::Streaming { until })?;
        self.nobody_is_typing()
    }

    /// With no session file, only moving text shows a turn that has no spinner.
    pub(crate) fn is_streaming(&self) -> bool {
        self.facts.status.is_none() && self.now < self.moved_at + STILL
    }

    fn has_keys(&self, focus: Focus, keys: &[Keys]) -> Result<(), Hold> {
        refuse_if(
            keys.iter()
                .any(|&key| self.facts.keys.bytes(focus, key).is_none()),
            Hold::KeyBindings,
        )
    }

    fn press(&self, focus: Focus, keys: Keys, times: usize) -> Result<Permit, Hold> {
        let bytes = self
            .facts
            .keys
            .bytes(focus, keys)
            .ok_or(Hold::KeyBindings)?;
        self.nobody_is_typing().map(|()| Permit {
            keys,
            text: bytes.repeat(times),
        })
    }

    fn pane_takes_keys(&self) -> Result<(), Hold> {
        self.pane_is_live()?;
        self.pane_is_ours()
    }

    fn pane_is_ours(&self) -> Result<(), Hold> {
        refuse_if(self.facts.pane.has_other_typist, Hold::OtherTypist)?;
        refuse_if(self.facts.is_out_of_view, Hold::OutOfView)
    }

    fn pane_is_live(&self) -> Result<(), Hold> {
        self.process_is_live()?;
        refuse_if(self.facts.pane.is_in_mode, Hold::CopyMode)
    }

    fn process_is_live(&self) -> Result<(), Hold> {
        refuse_if(self.facts.pane.is_dead, Hold::DeadPane)?;
        refuse_if(!self.facts.is_foreground, Hold::NotForeground)?;
        refuse_if(self.facts.pane.is_input_off, Hold::InputOff)
    }

    fn file_says_idle(&self) -> Result<(), Hold> {
        match self.facts.status {
            Some(Status::Busy) => Err(Hold::Busy),
            Some(Status::Waiting { .. }) => Err(Hold::Dialog),
            Some(Status::Idle | Status::Shell) | None => Ok(()),
        }
    }

    /// Checked last, so that a hold which will outlast this one is the one reported.
    pub(crate) fn nobody_is_typing(&self) -> Result<(), Hold> {
        match self.last_key.map(|at| at + self.quiet) {
            Some(until) if self.now < until => Err(Hold::PersonTyping { until }),
            _ => Ok(()),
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
        Some(Composer::Doubtful) => Err(Hold::MaybeDraft),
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
        let reading = Reading {
            composer: Some(Found {
                value: Composer::Draft,
                row: 0,
            }),
            ..Reading::default()
        };
        let facts = &Facts {
            reading,
            is_foreground: true,
            ..Facts::default()
        };
        let gate = Gate {
            facts,
            now: Moment::ZERO,
            quiet: Duration::ZERO,
            away_after: Duration::ZERO,
            last_key: None,
            moved_at: Moment::ZERO,
        };
        assert_eq!(gate.submit_text(Fingerprint::of("ours")), Err(Hold::Draft));
        assert_eq!(
            gate.erase_text(Fingerprint::of("ours"), false),
            Err(Hold::Draft)
        );
        assert_eq!(gate.test_suggestion(), Err(Hold::Draft));
        assert_eq!(gate.panel_key(true), Err(Hold::Dialog));
    }
}
