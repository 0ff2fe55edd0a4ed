//! One screen, read once. A reading holds no conversation text.

use memchr::memmem;

use super::completion::Completion;
use super::composer::{Fingerprint, Written};
use super::layout::{Layout, hints};
use super::{
    Cause, Composer, Dialog, Indicator, LinkEvent, Panel, Work, activity, composer, dialog, link,
};
use super::{Menu, Mode, PanelKind, ServerState, StartupQuestion};
use crate::screen::{Row, Screen};

const MIN_COLS: usize = 30;
const MIN_ROWS: usize = 10;

/// A finding, and the row that shows it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Found<T> {
    pub value: T,
    pub row: usize,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Reading {
    pub composer: Option<Found<Composer>>,
    pub work: Option<Found<Work>>,
    pub dialog: Option<Found<Dialog>>,
    pub indicator: Option<Found<Indicator>>,
    pub notice: Option<Found<Cause>>,
    pub last_link_event: Option<Found<LinkEvent>>,
    pub usage_limit: Option<usize>,
    /// A draft that was put aside, and that any submission would bring back. Later releases leave
    /// it where it is.
    pub has_restless_stash: bool,
    /// A draft is stashed, and would be lost with the process.
    pub has_stash: bool,
    /// Fullscreen mode is showing older text, so a spinner would be out of sight.
    pub scrolled_back: Option<usize>,
    /// The composer's width, which is the pane's as Claude Code knows it.
    pub width: Option<usize>,
    /// The command would wrap, or its list of matches would push the composer off the screen.
    pub is_too_small: bool,
    /// Changes with the folder in a question on adding one, and otherwise when the end of the
    /// conversation does. A streaming reply can have no other sign.
    pub conversation_hash: u64,
    /// Changes with the spinner's count of tokens.
    pub token_hash: Option<u64>,
    pub written: Option<Written>,
    pub completion: Completion,
    pub mode: Option<Mode>,
    pub asks_approval: bool,
    pub menu: Option<Menu>,
    /// It means something only in a server's pane.
    pub server: Option<ServerState>,
    pub startup_question: Option<StartupQuestion>,
    /// It asks about an added folder. For a moment after it opens or ignores a key, that is no
    /// panel, because it shows no focus.
    pub asks_about_directory: bool,
    /// Ctrl+Z has put it aside, and it waits for `fg`.
    pub is_suspended: bool,
}

impl Reading {
    pub fn of(screen: &Screen) -> Self {
        let rows = screen.rows();
        let Some(layout) = Layout::find(rows) else {
            let dialog = dialog::instead_of_composer(rows);
            let kind = |dialog| match dialog {
                Dialog::Panel(panel) => Some(panel.kind),
                _ => None,
            };
            let takes_answer =
                dialog.and_then(|found| kind(found.value)) == Some(PanelKind::AddDirectory);
            return Self {
                dialog,
                menu: dialog.and_then(|_| Menu::read(rows)),
                server: ServerState::read(rows),
                startup_question: dialog.and_then(|_| StartupQuestion::read(rows)),
                asks_about_directory: dialog.is_some() && dialog::asks_about_directory(rows),
                conversation_hash: if takes_answer {
                    rows.iter()
                        .flat_map(Row::cells)
                        .map(|cell| cell.ch)
                        .filter(char::is_ascii_graphic)
                        .fold(0, mix)
                } else {
                    0
                },
                is_suspended: says_suspended(rows),
                asks_approval: dialog.is_some() && dialog::asks_approval(rows),
                indicator: dialog.and_then(|_| link::indicator(rows, None)),
                last_link_event: dialog
                    .and_then(|_| link::last_event(link::before_open_command(rows))),
                ..Self::default()
            };
        };
        let hints = hints(rows, layout.footer());
        let conversation = &rows[..layout.top_rule];
        let scrolled_back = scrolled_back(conversation);
        let is_current = scrolled_back.is_none();
        let (composer, work) = (
            composer::read(screen, &layout, &hints),
            activity::read(rows, &layout, &hints),
        );
        let spinner = work
            .map(|found| found.row)
            .filter(|&row| row < layout.top_rule);
        let has_text = matches!(
            composer.value,
            Composer::Draft | Composer::Doubtful | Composer::Command { .. }
        );
        Self {
            composer: Some(composer),
            work,
            token_hash: spinner.and_then(|row| token_hash(&rows[row])),
            written: has_text.then(|| Written::read(screen, &layout)),
            completion: if has_text {
                Completion::read(rows, &layout)
            } else {
                Completion::Absent
            },
            // The last, because a status line stands above Claude Code's own hints.
            mode: hints.iter().rev().find_map(|(_, hint)| Mode::of_hint(hint)),
            asks_approval: false,
            menu: None,
            server: None,
            startup_question: None,
            asks_about_directory: false,
            is_suspended: says_suspended(&rows[layout.top_rule..]),
            dialog: dialog::above_composer(rows, &layout),
            indicator: link::indicator(rows, Some(&layout)),
            notice: link::notice(rows, &layout)
                .filter(|notice| is_current || notice.row > layout.top_rule),
            last_link_event: link::last_event(conversation).filter(|_| is_current),
            has_restless_stash: layout.footer().chain(layout.notice_row()).any(|row| {
                rows[row].has('›') && rows[row].text().to_lowercase().contains("› stashed")
            }),
            has_stash: layout
                .footer()
                .chain(layout.notice_row())
                .any(|row| rows[row].has('d') && rows[row].text().contains("draft stashed")),
            usage_limit: activity::usage_limit(&hints),
            scrolled_back,
            width: Some(layout.width),
            // A capture may have been cropped, so its height says nothing.
            is_too_small: layout.width < MIN_COLS
                || (rows.len() < MIN_ROWS && screen.cursor().is_some()),
            conversation_hash: hash_of_end(&rows[..spinner.or(layout.notice_row()).unwrap_or(0)]),
        }
    }

    pub fn composer(&self) -> Option<Composer> {
        self.composer.map(|found| found.value)
    }

    pub fn work(&self) -> Option<Work> {
        self.work.map(|found| found.value)
    }

    /// Whether the composer holds this text and nothing else.
    pub fn draft_is(&self, text: Fingerprint) -> bool {
        self.written.is_some_and(|written| text.matches(written))
    }

    pub fn indicator(&self) -> Option<Indicator> {
        self.indicator.map(|found| found.value)
    }

    pub fn panel(&self) -> Option<Panel> {
        match self.dialog?.value {
            Dialog::Panel(panel) => Some(panel),
            Dialog::Other => None,
        }
    }

    /// A dialog covers the footer, and a draft can bring up a list that does.
    pub fn shows_footer(&self) -> bool {
        matches!(self.composer(), Some(Composer::Empty | Composer::Doubtful))
    }

    pub fn is_readable(&self) -> bool {
        self.composer.is_some() || self.dialog.is_some()
    }
}

fn says_suspended(rows: &[Row]) -> bool {
    let notices = ["Claude Code is suspended", "Claude Code has been suspended"];
    rows.iter()
        .any(|row| notices.iter().any(|notice| row.has_at(0, notice)))
}

/// The button is drawn over the last rows of the conversation.
fn scrolled_back(conversation: &[Row]) -> Option<usize> {
    (conversation.len().saturating_sub(2)..conversation.len())
        .filter(|&row| conversation[row].has('↓'))
        .find(|&row| {
            let text = conversation[row].text();
            text.contains(" ↓")
                && (text.contains("Jump to bottom") || text.contains(" new message"))
        })
}

fn hash_of_end(conversation: &[Row]) -> u64 {
    let last_rows = conversation
        .iter()
        .rev()
        .map(|row| &row.cells()[..row.end()])
        .filter(|cells| !cells.is_empty());
    last_rows.take(4).fold(0, |hash, cells| {
        cells
            .iter()
            .fold(mix(hash, '\n'), |hash, cell| mix(hash, cell.ch))
    })
}

/// One step of FNV-1a, which gives the same result in every build.
pub(super) fn mix(hash: u64, ch: char) -> u64 {
    (hash ^ u64::from(ch)).wrapping_mul(0x0100_0000_01b3)
}

/// From `✢ Puzzling… (3m 3s · ↓ 9.2k tokens)`.
fn token_hash(spinner: &Row) -> Option<u64> {
    let text = spinner.text();
    let count = text[..memmem::find(text.as_bytes(), b" tokens")?]
        .rsplit(' ')
        .next()?;
    Some(count.chars().fold(0, mix))
}
