//! The code and the sentences for each thing that holds a key back.

use super::Wording;
use crate::code::Code;
use crate::core::Hold;

impl Wording {
    /// Says what is in the way of something that waits, and what ends the wait.
    pub fn of_hold(hold: Hold) -> Self {
        let (code, fact, next) = describe(hold);
        Self::new(code, fact).advising(next)
    }

    /// Gives no order, because nothing waits on it.
    pub(super) fn of_idle_hold(hold: Hold) -> Self {
        let (code, fact, _) = describe(hold);
        Self::new(code, fact)
    }

    /// Never says that it is waiting.
    pub(super) fn of_refusal(hold: Hold) -> Self {
        if hold.is_passing() {
            Self::of_idle_hold(hold)
        } else {
            Self::of_hold(hold)
        }
    }
}

/// The code, what is in the way, and what happens next or what the owner can do.
fn describe(hold: Hold) -> (Code, &'static str, &'static str) {
    match hold {
        Hold::DeadPane => (
            Code::DeadPane,
            "Claude Code has exited.",
            "Start it again with `claude --resume`.",
        ),
        Hold::NotForeground => (
            Code::NotForeground,
            "Claude Code is suspended or in the background.",
            "Run `fg` in its pane.",
        ),
        Hold::CopyMode => (
            Code::CopyMode,
            "The pane is in copy mode or a tmux menu.",
            "Press q there to leave it.",
        ),
        Hold::InputOff => (
            Code::InputOff,
            "The pane's input is off.",
            "`tmux select-pane -e` turns it on.",
        ),
        Hold::PersonTyping { .. } => (
            Code::PersonTyping,
            "Someone has just pressed a key in this tmux session.",
            "Waiting for them to stop.",
        ),
        Hold::Unreadable => (
            Code::Unreadable,
            "panekeep cannot find a composer on this screen, so it keeps its hands off.",
            "Look at the pane.",
        ),
        Hold::TooSmall => (
            Code::TooSmall,
            "The pane is too small to read the command back.",
            "Enlarge it.",
        ),
        Hold::ScrolledBack => (
            Code::ScrolledBack,
            "The conversation is scrolled back.",
            "Jump to the bottom.",
        ),
        Hold::Dialog => (Code::Dialog, "A dialog is open.", "Answer or close it."),
        Hold::Busy | Hold::Streaming { .. } => {
            (Code::Busy, "A turn is running.", "Waiting for it to end.")
        }
        Hold::BackgroundAgent => (
            Code::BackgroundAgent,
            "A background agent is running.",
            "Waiting for it to end.",
        ),
        Hold::ShellMode => (
            Code::ShellMode,
            "The composer is in shell mode (!).",
            "Leave it with Backspace.",
        ),
        Hold::FocusElsewhere => (
            Code::FocusElsewhere,
            "History search, the footer or an agent has the keyboard.",
            "Go back to the composer.",
        ),
        Hold::Stash => (
            Code::Stash,
            "A draft is stashed.",
            "Restore it with Ctrl+S, then send or clear it.",
        ),
        Hold::BackgroundShell => (
            Code::BackgroundShell,
            "A background shell is running.",
            "Waiting for it to end.",
        ),
        Hold::NoMenu => (Code::NoMenu, "No menu is open.", ""),
        Hold::NeedsPerson => (
            Code::NeedsPerson,
            "This dialog may approve something, so only a person may answer it.",
            "",
        ),
        Hold::MaybeDraft => (
            Code::MaybeDraft,
            "In these colours a suggestion looks like a draft.",
            "panekeep tells them apart with Ctrl+E before it types.",
        ),
        Hold::OtherTypist => (
            Code::OtherWatcher,
            "Another panekeep, with another state folder, types in this tmux server.",
            "Use that one, or stop it.",
        ),
        Hold::KeyBindings => (
            Code::KeyBindings,
            "Your keybindings.json gives Enter, Up, Backspace or, with NO_COLOR, Ctrl+E or Ctrl+A another job in the Global, Chat, Autocomplete or Select context.",
            "Remove that binding, or bind spare keys to chat:submit, select:accept and select:previous.",
        ),
        Hold::CommandReplaced => (
            Code::CommandReplaced,
            "/remote-control would not run Claude Code's own command here.",
            "Rename the command or skill of that name, in .claude or a plugin.",
        ),
        Hold::OtherCompletion => (
            Code::OtherCompletion,
            "Claude Code would have completed that to something else.",
            "Send its full name.",
        ),
        Hold::Draft => (
            Code::Draft,
            "The composer holds a draft.",
            "Send or clear it.",
        ),
        Hold::OutOfView => (
            Code::OutOfView,
            "The conversation has moved to the background, and its pane shows something else.",
            "Open it again in the agents view.",
        ),
        Hold::OwnKeys => (
            Code::OwnKeys,
            "panekeep is typing something else there.",
            "Waiting for that to end.",
        ),
    }
}
