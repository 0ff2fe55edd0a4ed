//! Finds the composer's box, which divides the screen into conversation and footer.
//!
//! Claude Code indents everything that a person, the model or a tool wrote. So what stands in
//! column 0 is its own, and a conversation cannot imitate it.

use std::ops::Range;

use crate::screen::Row;

const MIN_RULE_WIDTH: usize = 10;

#[derive(Clone, Copy, Debug)]
pub(super) struct Layout {
    pub top_rule: usize,
    pub bottom_rule: usize,
    pub width: usize,
    /// The composer starts with a slash, so a list of commands may stand in for the footer.
    pub lists_commands: bool,
    /// The row after the last one of the footer.
    end: usize,
}

impl Layout {
    /// The last box only: a bad repaint can leave an old one further up.
    pub(super) fn find(rows: &[Row]) -> Option<Self> {
        let bottom_rule = rows.iter().rposition(|row| rule_width(row).is_some())?;
        let width = rule_width(&rows[bottom_rule])?;
        let prompt = rows[..bottom_rule].iter().rposition(starts_in_margin)?;
        let top_rule = prompt.checked_sub(1)?;
        // The top rule can carry a label of any length.
        let is_boxed = [0, width - 1]
            .iter()
            .any(|&col| rows[top_rule].cell(col).ch == '─');
        let is_prompt =
            matches!(rows[prompt].cell(0).ch, '❯' | '>' | '!') && rows[prompt].cell(1).is_blank();
        // Text in the margin below is a shell's: this frame is left over. Older releases list
        // commands there.
        let lists_commands = rows[prompt].cell(2).ch == '/';
        let is_live = rows[bottom_rule + 1..].iter().all(|row| {
            !starts_in_margin(row)
                || is_selected_agent(row)
                || (lists_commands && is_listed_command(row))
        });
        let end = rows.iter().rposition(|row| row.indent().is_some())? + 1;
        (is_boxed && is_prompt && is_live).then_some(Self {
            top_rule,
            bottom_rule,
            width,
            lists_commands,
            end,
        })
    }

    pub(super) fn input(&self) -> Range<usize> {
        self.top_rule + 1..self.bottom_rule
    }

    pub(super) fn footer(&self) -> Range<usize> {
        self.bottom_rule + 1..self.end
    }

    /// Blank, except that fullscreen mode shows its notices here.
    pub(super) fn notice_row(&self) -> Option<usize> {
        self.top_rule.checked_sub(1)
    }

    /// The row's text if it reaches the box's right edge, as Claude Code's own notices do and a
    /// status line does not. What is drawn beside the box is left out.
    pub(super) fn right_aligned_text(&self, row: &Row) -> Option<String> {
        let within = &row.cells()[..row.cells().len().min(self.width)];
        let end = within.iter().rposition(|cell| !cell.is_blank())? + 1;
        // With the two spaces before it, by which its start is told from a word in a sentence.
        (end + 4 >= self.width)
            .then(|| row.text_in(row.indent().unwrap_or(0).saturating_sub(2)..end))
    }
}

pub(super) fn starts_in_margin(row: &Row) -> bool {
    !row.cell(0).is_blank()
}

/// A narrow pane cuts off the start of the name.
fn is_listed_command(row: &Row) -> bool {
    matches!(row.cell(0).ch, '/' | '…')
}

/// A row in the list of agents below the footer, with the pointer on it.
pub(super) fn is_selected_agent(row: &Row) -> bool {
    let after_pointer = row
        .indent()
        .filter(|&col| row.has_at(col, "❯ "))
        .map(|col| row.cell(col + 2).ch);
    matches!(after_pointer, Some('◯' | '●' | '⏺' | '└' | '├'))
}

/// The length of an unbroken line that starts in column 0.
pub(super) fn rule_width(row: &Row) -> Option<usize> {
    let stroke = Some(row.cell(0).ch).filter(|ch| matches!(ch, '─' | '▔'))?;
    Some(
        row.cells()
            .iter()
            .take_while(|cell| cell.ch == stroke)
            .count(),
    )
    .filter(|&width| width >= MIN_RULE_WIDTH)
}

/// The footer's hints, which ` · ` or a run of spaces divide, in lower case and each with its row.
pub(super) fn hints(rows: &[Row], range: Range<usize>) -> Vec<(usize, String)> {
    let mut hints = Vec::new();
    for index in range {
        for cols in phrases(&rows[index]) {
            let mut hint = rows[index].text_in(cols);
            hint.make_ascii_lowercase();
            hints.push((index, hint));
        }
    }
    hints
}

fn phrases(row: &Row) -> impl Iterator<Item = Range<usize>> {
    let (cells, mut col) = (&row.cells()[..row.end()], 0);
    let is_dot = move |col: usize| row.cell(col).ch == '·' && row.cell(col + 1).ch == ' ';
    std::iter::from_fn(move || {
        let start =
            (col..cells.len()).find(|&at| !(cells[at].is_blank() || (at > col && is_dot(at))))?;
        let is_divider =
            |at: usize| cells[at].ch == ' ' && (row.cell(at + 1).ch == ' ' || is_dot(at + 1));
        col = (start..cells.len())
            .find(|&at| is_divider(at))
            .unwrap_or(cells.len());
        Some(start..col)
    })
}

#[cfg(test)]
mod tests {
    use crate::claude::{Fingerprint, Reading};
    use crate::screen::Screen;

    fn read_box(inside: &str, below: &str) -> Reading {
        let rule = "─".repeat(38);
        Reading::of(&Screen::from_capture(&format!("{rule}\n{inside}\n{rule}\n{below}")).unwrap())
    }

    /// These rows are from 2.1.232.
    #[test]
    fn a_listed_command_that_is_cut_short_is_no_shell() {
        let list = "…mote-control  Control this\n               session from your …";
        assert!(
            read_box("❯\u{a0}/remote-control", list).draft_is(Fingerprint::of("/remote-control"))
        );
        assert!(!read_box("❯\u{a0}", list).is_readable());
    }

    #[test]
    fn a_box_with_an_unknown_prompt_is_no_dialog() {
        assert!(!read_box("»\u{a0}", "  ? for shortcuts").is_readable());
    }
}
