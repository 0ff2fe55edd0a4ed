//! What the last frame says of how Claude Code ended.

use super::layout::{Layout, rule_width};
use crate::screen::Screen;

pub(super) const QUIT_COMMANDS: [&str; 6] = ["exit", "quit", ":q", ":q!", ":wq", ":wq!"];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ExitScreen {
    /// A quit command in the composer, or the request to press a key again.
    Quit,
    /// It tidied up after an ordinary frame, so something outside asked it to end.
    Signalled,
}

impl ExitScreen {
    /// "No, exit" at a question on start-up ends Claude Code with this status.
    pub const DECLINED_STATUS: i32 = 1;

    /// `None` if the screen does not say. Fullscreen mode takes its last frame with it.
    pub fn of(screen: &Screen) -> Option<Self> {
        let rows = screen.rows();
        let bottom_rule = rows.iter().rposition(|row| rule_width(row).is_some())?;
        let layout = Layout::find(&rows[..=bottom_rule])?;
        let typed: String = rows[layout.input().start].chars_from(2).collect();
        let below: Vec<String> = rows[bottom_rule + 1..]
            .iter()
            .map(|row| row.text())
            .collect();
        // Any command may be short for a quit, since Enter takes the first match.
        if layout.lists_commands
            || QUIT_COMMANDS.contains(&typed.as_str())
            || below.iter().any(|row| row.contains("again to exit"))
        {
            return Some(Self::Quit);
        }
        below
            .iter()
            .any(|row| row.starts_with("Resume this session with"))
            .then_some(Self::Signalled)
    }
}
