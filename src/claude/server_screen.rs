//! The screen of `claude remote-control`. Its workers' rows can hold prompt text, and are indented,
//! so only rows that start in the margin count.

use super::server::ADDRESS;
use super::session_file::is_id;
use crate::screen::{Row, Screen};

/// A message can wrap, and a shell's prompt can follow it.
const LAST_ROWS: usize = 8;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ServerState {
    /// It asks one of the questions of its first run.
    Asking,
    Connected,
    Reconnecting,
}

/// What a server that has exited gave as its reason.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ServerEnding {
    Unreachable,
    SignedOut,
}

impl ServerState {
    pub(super) fn read(rows: &[Row]) -> Option<Self> {
        let last = rows.iter().rfind(|row| row.end() > 0)?;
        if ["Enable Remote Control?", "Choose [1/2]"]
            .iter()
            .any(|start| last.has_at(0, start))
        {
            return Some(Self::Asking);
        }
        rows.iter().rev().find_map(Self::of_row)
    }

    fn of_row(row: &Row) -> Option<Self> {
        // Many workers push the state off the top, and the hint shows only while it is connected.
        if row.has_at(0, "space to show QR") || row.has_at(0, "space to hide QR") {
            return Some(Self::Connected);
        }
        let text = (row.cell(0).ch == '·').then(|| row.text())?;
        match text.split_once("· ")?.1.split(' ').next()? {
            "Connected" | "Ready" => Some(Self::Connected),
            "Reconnecting" => Some(Self::Reconnecting),
            _ => None,
        }
    }
}

impl ServerEnding {
    pub fn of(screen: &Screen) -> Option<Self> {
        let rows = screen
            .rows()
            .iter()
            .rev()
            .filter(|row| row.indent().is_some());
        let mut last: Vec<&Row> = rows
            .take(LAST_ROWS)
            .take_while(|row| ServerState::of_row(row).is_none())
            .collect();
        last.reverse();
        let text = squeezed(last);
        let error = &text[text.rfind("Error:").or(text.rfind("Serverunreachable"))?..];
        match () {
            () if error.contains("Serverunreachable") => Some(Self::Unreachable),
            () if error.contains("/login") || error.contains("mustbeloggedin") => {
                Some(Self::SignedOut)
            }
            () => None,
        }
    }
}

/// The environment in the address that a server shows.
pub fn environment_on(screen: &Screen) -> Option<String> {
    let rows = screen.rows();
    let start = rows.iter().rposition(|row| {
        row.has_at(0, "Continue coding in") || row.has_at(0, "Code anywhere with")
    })?;
    let is_next = |row: &&Row| row.has_at(0, "Or ask Claude") || row.has_at(0, "space to ");
    let text = squeezed(rows[start..].iter().take_while(|row| !is_next(row)));
    Some(text.split_once(ADDRESS)?.1.to_owned()).filter(|id| is_id(id))
}

/// A row can wrap at any character, so the spaces say nothing.
fn squeezed<'a>(rows: impl IntoIterator<Item = &'a Row>) -> String {
    rows.into_iter()
        .flat_map(|row| row.chars_from(0))
        .filter(|ch| !ch.is_whitespace())
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    const NARROW: &str = "·✔︎· Connected · proj\n    Capacity: 1/32\n    ·/· Reconnecting Error: /login\n\n\
        Continue coding in the Claude mobile app or https:\n//claude.ai/code?environment=env_8b6ba6cd97cd46efa\nd7391d7\n\
        Or ask Claude to work in this folder from your pro\njects on claude.ai\nspace to show QR code\n";

    fn screen(text: &str) -> Screen {
        Screen::from_capture(text).unwrap()
    }

    #[test]
    fn the_state_and_the_address_come_from_the_last_of_its_own_rows() {
        let state = |text: &str| ServerState::read(screen(text).rows());
        assert_eq!(state(NARROW), Some(ServerState::Connected));
        assert_eq!(
            state(&format!("{NARROW}·/· Reconnecting · retrying in 4.5s")),
            Some(ServerState::Reconnecting)
        );
        assert_eq!(
            state(&format!("{NARROW}$ claude rc\nChoose [1/2] (default: 1):")),
            Some(ServerState::Asking)
        );
        assert_eq!(state("Enable Remote Control? (y/n) y\n\nStarting"), None);
        assert_eq!(
            environment_on(&screen(NARROW)).as_deref(),
            Some("env_8b6ba6cd97cd46efad7391d7")
        );
    }

    #[test]
    fn an_error_counts_only_if_nothing_has_connected_since() {
        let refused = "[17:17:32] Error: Poll: Authentication failed (401). Please use `/lo\ngin` to sign in.\n[17:17:32] Shutting down\n$\n";
        let ending = |text: &str| ServerEnding::of(&screen(text));
        assert_eq!(ending(refused), Some(ServerEnding::SignedOut));
        assert_eq!(
            ending("[17:17:32] Error: Server unreachable for 11 minutes, giving up.\n$"),
            Some(ServerEnding::Unreachable)
        );
        assert_eq!(
            [
                ending(&format!("{refused}{NARROW}")),
                ending("Error: socket hang up")
            ],
            [None, None]
        );
    }
}
