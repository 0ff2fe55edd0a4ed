//! What the composer holds, and whether keys would reach it.

use serde::{Deserialize, Serialize};

use super::layout::{Layout, is_selected_agent};
use super::reading::mix;
use super::{COMMAND, Found};
use crate::screen::clusters::{JOINER, added_width};
use crate::screen::{Cell, Position, Screen};

/// Where text starts, after the prompt glyph and its space.
const TEXT_COL: usize = 2;
/// The same box can address a subagent, or start a new session.
const OTHER_PLACEHOLDERS: [&str; 2] = ["Message @", "describe a task"];
/// The footer has these only while the composer is empty, though not always then.
const EMPTY_HINTS: [&str; 2] = ["? for shortcuts", "← for agents"];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Composer {
    /// Ghost text and the placeholder count as empty.
    Empty,
    Draft,
    /// Ghost text, or a draft with the cursor at its start. The theme draws the two alike.
    Doubtful,
    /// Exactly our command, with the cursor after it or on its first character.
    Command {
        cursor_at_end: bool,
    },
    /// Text here would run in a shell.
    Shell {
        empty: bool,
    },
    /// The box is drawn, but keys go to history search, the footer or another agent.
    Unfocused {
        empty: bool,
    },
}

pub(super) fn read(screen: &Screen, layout: &Layout, hints: &[(usize, String)]) -> Found<Composer> {
    let (rows, input) = (screen.rows(), layout.input());
    let prompt = &rows[input.start];
    let text = |row: usize| {
        rows[row]
            .cells()
            .iter()
            .copied()
            .enumerate()
            .take(layout.width)
            .skip(TEXT_COL)
    };
    let drawn_cursor = input.clone().find_map(|row| {
        text(row)
            .find(|(_, cell)| cell.style.is_inverse())
            .map(|(col, _)| Position { col, row })
    });
    let cursor = drawn_cursor.or(screen.cursor().filter(|cursor| input.contains(&cursor.row)));
    // Spaces show only as a cursor further right. A plain capture has no cursor to ask.
    let cursor_is_at = |offset: usize| {
        cursor.is_none_or(|at| {
            at == Position {
                col: TEXT_COL + offset,
                row: input.start,
            }
        })
    };

    let cells = || {
        input
            .clone()
            .flat_map(text)
            .map(|(_, cell)| cell)
            .filter(|cell| !cell.is_blank())
    };
    let written = cells().count();
    // The cursor is drawn on a ghost's first letter, which is then not dim. Other boxes have a
    // plain space after `❯`.
    let is_composer = prompt.cell(1).ch == '\u{a0}';
    let is_ghost = is_composer
        && cells().any(is_faint)
        && cells()
            .enumerate()
            .all(|(index, cell)| is_faint(cell) || (index == 0 && cell.style.is_inverse()));
    // Typed text has the terminal's own colour. A theme can give ghost text any other, and
    // `NO_COLOR` gives it none.
    let may_be_ghost = || {
        let colour = cells().nth(1).map(|cell| cell.style.colour());
        let rule = rows[layout.bottom_rule].cell(0).style;
        let has_no_colours = rule.colour().is_none() && !rule.is_dim();
        // In an empty first line there would be nowhere for a test to move the cursor.
        colour
            .filter(|_| !prompt.cell(TEXT_COL).is_blank())
            .is_some_and(|colour| {
                (colour.is_some() || has_no_colours)
                    && cells().skip(1).all(|cell| cell.style.colour() == colour)
            })
    };
    let is_doubtful =
        is_composer && !is_ghost && cursor.is_some() && cursor_is_at(0) && may_be_ghost();
    let is_ghost = is_ghost
        || (is_doubtful
            && hints
                .iter()
                .any(|(_, hint)| EMPTY_HINTS.contains(&hint.as_str())));
    let has_other_placeholder = OTHER_PLACEHOLDERS
        .iter()
        .any(|start| prompt.has_at(TEXT_COL, start));
    let empty = cursor_is_at(0)
        && (is_ghost
            || (!is_composer && has_other_placeholder)
            || (written == 0 && input.len() == 1));
    let is_command =
        input.len() == 1 && written == COMMAND.len() && prompt.has_at(TEXT_COL, COMMAND);

    let cursor_is_elsewhere = cursor.is_none() && screen.cursor().is_some();
    let is_for_others = (is_ghost || is_doubtful) && has_other_placeholder;
    let hinted = hints
        .iter()
        .find(|(_, hint)| takes_the_keys(hint) && !layout.lists_commands)
        .map(|&(row, _)| row);
    let (value, row) = if prompt.cell(0).ch == '!' {
        (Composer::Shell { empty }, input.start)
    } else if let Some(row) =
        hinted.or_else(|| layout.footer().find(|&row| is_selected_agent(&rows[row])))
    {
        (Composer::Unfocused { empty }, row)
    } else if cursor_is_elsewhere || is_for_others {
        (Composer::Unfocused { empty }, input.start)
    } else if empty {
        (Composer::Empty, input.start)
    } else if is_command && (cursor_is_at(COMMAND.len()) || cursor_is_at(0)) {
        (
            Composer::Command {
                cursor_at_end: cursor_is_at(COMMAND.len()),
            },
            input.start,
        )
    } else if is_doubtful {
        (Composer::Doubtful, input.start)
    } else {
        (Composer::Draft, input.start)
    };
    Found { value, row }
}

/// Dark themes draw ghost text dim, and light ones grey.
fn is_faint(cell: Cell) -> bool {
    cell.style.is_dim() || cell.style.is_grey()
}

fn takes_the_keys(hint: &str) -> bool {
    ["enter to ", "search prompts", "no matching prompt"]
        .iter()
        .any(|start| hint.starts_with(start))
}

/// Stands for what is written in the composer, without holding it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Written {
    Hashed(u64),
    /// Only the marker that takes a long paste's place.
    LongPaste,
}

impl Written {
    pub(super) fn read(screen: &Screen, layout: &Layout) -> Self {
        let rows = &screen.rows()[layout.input()];
        let cells = rows
            .iter()
            .flat_map(|row| row.cells().iter().take(layout.width).skip(TEXT_COL));
        let text: String = cells
            .filter(|&&cell| !is_faint(cell))
            .map(|cell| cell.ch)
            .collect();
        let marker = text
            .trim()
            .strip_prefix("[Pasted text #")
            .and_then(|rest| rest.strip_suffix(']'));
        if marker.is_some_and(|marker| !marker.contains(']')) {
            Self::LongPaste
        } else {
            Self::Hashed(hash(&text))
        }
    }
}

/// Enough of a text to know it in the composer and to erase it. It can be stored, because the text
/// cannot be read from it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Fingerprint {
    hash: u64,
    pub chars: usize,
    /// Claude Code may show a marker in its place.
    pub may_collapse: bool,
}

impl Fingerprint {
    pub fn of(text: &str) -> Self {
        Self {
            hash: hash(text),
            chars: text.chars().count(),
            may_collapse: text.contains('\n') || text.len() > 200,
        }
    }

    pub fn matches(self, written: Written) -> bool {
        written == Written::Hashed(self.hash)
            || (written == Written::LongPaste && self.may_collapse)
    }
}

/// Only what takes up a cell counts, and not the spaces, which wrapping changes.
fn hash(text: &str) -> u64 {
    let pairs = text.chars().zip([' '].into_iter().chain(text.chars()));
    let shown =
        pairs.filter(|&(ch, before)| !ch.is_whitespace() && added_width(ch, before == JOINER) > 0);
    shown.map(|(ch, _)| ch).fold(0, mix)
}
