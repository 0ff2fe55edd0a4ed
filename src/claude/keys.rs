//! The only things that panekeep ever types.

/// Always bare: some releases submit an argument to the model as a prompt.
pub const COMMAND: &str = "/remote-control";

/// Regular expressions for rows whose coming, going or moving makes a key unsafe. tmux looks for each one just
/// before it delivers a key. They hold no conversation text, and none of `,`, `:`, `#` or `}`.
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

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Keys {
    /// Pasted, because typed letters are hotkeys in a dialog and commands in vim's normal mode.
    Command,
    Enter,
    Up,
    /// One Backspace for each character of the command. `C-u` and `C-w` could eat more.
    Backspaces,
    /// The same from the start of the line, where Backspace leaves the cursor in vim's normal mode.
    Deletes,
}

impl Keys {
    pub fn text(self) -> String {
        match self {
            Self::Command => COMMAND.into(),
            Self::Enter => "\r".into(),
            Self::Up => "\x1b[A".into(),
            Self::Backspaces => "\x7f".repeat(COMMAND.len()),
            Self::Deletes => "\x1b[3~".repeat(COMMAND.len()),
        }
    }

    pub fn is_paste(self) -> bool {
        self == Self::Command
    }
}
