//! The keys that panekeep can send.

use serde::{Deserialize, Serialize};

/// Always bare: some releases submit an argument to the model as a prompt.
pub const COMMAND: &str = "/remote-control";

/// Regular expressions for rows whose coming, going or moving makes a key unsafe. tmux looks for
/// each one just before it delivers a key. They hold no conversation text, and none of `,`, `:`,
/// `#` or `}`.
pub const LANDMARKS: &[&str] = &[
    "^───",
    "^!",
    "^❯\u{a0}",
    "^❯\u{a0}/remote-control$",
    "^(·|✢|✳|✶|✻|✽|\\*) .*…",
    "esc to interrupt",
    "^ +❯ ",
    "^ +Remote Control$",
    "your message to answer",
];

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Keys {
    /// Pasted, because typed letters are hotkeys in a dialog and commands in vim's normal mode.
    Command,
    /// Someone's text, also pasted.
    Text,
    Enter,
    Up,
    Down,
    Left,
    Right,
    Tab,
    Space,
    /// Ctrl+E, because End does nothing in vim's normal mode.
    LineEnd,
    LineStart,
    /// One Backspace for each character of the command. `C-u` and `C-w` could eat more.
    Backspaces,
    /// The same from the start of the line, where Backspace leaves the cursor in vim's normal mode.
    Deletes,
    /// The owner's binding for the command, which has no default.
    Hotkey,
    /// It is only for a menu, because in the composer it would cancel a turn.
    Escape,
}

impl Keys {
    /// Those that only move about in a menu and choose from it.
    pub fn for_menu(name: &str) -> Option<Self> {
        let keys = [
            Self::Up,
            Self::Down,
            Self::Left,
            Self::Right,
            Self::Tab,
            Self::Space,
            Self::Enter,
        ];
        keys.into_iter()
            .find(|key| format!("{key:?}").eq_ignore_ascii_case(name))
    }

    /// What one press sends under Claude Code's default bindings.
    pub(super) fn bytes(self) -> &'static str {
        match self {
            Self::Command => COMMAND,
            Self::Text | Self::Hotkey => "",
            Self::Escape => "\x1b",
            Self::Enter => "\r",
            Self::Up => "\x1b[A",
            Self::Down => "\x1b[B",
            Self::Right => "\x1b[C",
            Self::Left => "\x1b[D",
            Self::Tab => "\t",
            Self::Space => " ",
            Self::LineEnd => "\x05",
            Self::LineStart => "\x01",
            Self::Backspaces => "\x7f",
            Self::Deletes => "\x1b[3~",
        }
    }

    pub fn is_enter(self) -> bool {
        self == Self::Enter
    }

    /// Whether Claude Code may take a command from it, after which it drops keys for a moment.
    pub fn may_run_command(self) -> bool {
        matches!(self, Self::Enter | Self::Hotkey)
    }

    pub fn is_paste(self) -> bool {
        matches!(self, Self::Command | Self::Text)
    }
}
