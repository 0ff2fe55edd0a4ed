//! What the screen shows of the Remote Control link.

use memchr::memmem;

use super::layout::{Layout, rule_width, starts_in_margin};
use super::{COMMAND, Cause, Found};
use crate::screen::Row;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Indicator {
    Active,
    Connecting,
    Reconnecting,
    Failed,
}

/// Something that happened to the link, as the conversation on screen or on disk records it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LinkEvent {
    Connected,
    /// Someone ran the command, so whatever came before may be out of date.
    Commanded,
    Failed(Cause),
    TurnedOff,
}

impl LinkEvent {
    /// `output` is what the command printed.
    pub(super) fn after_command(output: &str) -> Self {
        Cause::of_refusal(output).map_or(Self::Commanded, Self::Failed)
    }
}

pub(super) fn indicator(rows: &[Row], layout: Option<&Layout>) -> Option<Found<Indicator>> {
    let may_name_it = |&row: &usize| rows[row].has('/') || rows[row].has('R');
    let footer = layout.into_iter().flat_map(|layout| {
        layout
            .footer()
            .filter(may_name_it)
            .filter_map(|row| Some((row, layout.right_aligned_text(&rows[row])?)))
    });
    // Fullscreen mode has it in the header, beside the foot of the logo.
    let is_logo = |row: &Row| matches!(row.cell(usize::from(row.cell(0).is_blank())).ch, '▖'..='▟');
    let header = (0..rows.len().min(5))
        .filter(|&row| is_logo(&rows[row]))
        .filter(may_name_it)
        .map(|row| (row, rows[row].text()));
    footer.chain(header).find_map(|(row, text)| {
        Some(Found {
            value: parse_indicator(&text)?,
            row,
        })
    })
}

fn parse_indicator(row: &str) -> Option<Indicator> {
    // Only the short form stands alone. The long one also ends the command's own description.
    let around = |name: &str| {
        memmem::rfind(row.as_bytes(), name.as_bytes())
            .map(|at| (&row[..at], &row[at + name.len()..]))
    };
    let long_form = || around(" Remote Control").filter(|(_, after)| !after.is_empty());
    let (before, after) = around(" /rc").or_else(long_form)?;
    if !before.ends_with([' ', '·']) {
        return None;
    }
    match after[..memmem::find(after.as_bytes(), " · ".as_bytes()).unwrap_or(after.len())]
        .trim_end_matches('…')
    {
        "" | " active" => Some(Indicator::Active),
        " connecting" => Some(Indicator::Connecting),
        " reconnecting" => Some(Indicator::Reconnecting),
        " failed" => Some(Indicator::Failed),
        _ => None,
    }
}

/// The notice that shows for some seconds after a failure.
pub(super) fn notice(rows: &[Row], layout: &Layout) -> Option<Found<Cause>> {
    let candidates = layout.footer().chain(layout.notice_row());
    candidates
        .filter(|&row| !starts_in_margin(&rows[row]) && rows[row].has('R'))
        .find_map(|row| {
            let text = layout.right_aligned_text(&rows[row])?;
            let value = text.split("  ").find_map(Cause::of_notice)?;
            Some(Found { value, row })
        })
}

/// The rows above the command that opened the dialog on screen: that command has done nothing yet.
pub(super) fn before_open_command(rows: &[Row]) -> &[Row] {
    let last = rows
        .iter()
        .rposition(|row| starts_in_margin(row) && rule_width(row).is_none());
    &rows[..last
        .filter(|&row| is_command(&rows[row]) && !turned_off(rows, row))
        .unwrap_or(rows.len())]
}

/// The last thing that the conversation on screen says of the link.
pub(super) fn last_event(conversation: &[Row]) -> Option<Found<LinkEvent>> {
    conversation
        .iter()
        .enumerate()
        .rev()
        .find_map(|(row, line)| {
            let value = match line {
                _ if is_command(line) && turned_off(conversation, row) => LinkEvent::TurnedOff,
                _ if is_command(line) => LinkEvent::after_command(&paragraph(conversation, row)),
                _ if is_system_line(line) => {
                    LinkEvent::Failed(Cause::of_notice(&paragraph(conversation, row))?)
                }
                _ => return None,
            };
            Some(Found { value, row })
        })
}

/// A row's text after its bullet, with the rows that it wraps onto.
fn paragraph(rows: &[Row], first: usize) -> String {
    let wrapped = rows[first + 1..]
        .iter()
        .take_while(|row| row.indent().is_some_and(|col| (1..8).contains(&col)));
    wrapped.fold(rows[first].text_in(2..usize::MAX), |text, row| {
        text + &row.text()
    })
}

fn is_command(line: &Row) -> bool {
    line.has_at(0, "❯ ") && line.has_at(2, COMMAND)
}

fn turned_off(rows: &[Row], command: usize) -> bool {
    let text = paragraph(rows, command);
    text.contains('⎿')
        && text
            .split_whitespace()
            .collect::<String>()
            .contains("⎿RemoteControldisconnected.")
}

/// Some releases give a warning the same bullet as a reply. Only a warning has its text in the
/// bullet's colour.
fn is_system_line(line: &Row) -> bool {
    let colour = |col| line.cell(col).style.colour();
    match line.cell(0).ch {
        '∷' => true,
        '●' | '⏺' => colour(0).is_some() && colour(0) == colour(2),
        _ => false,
    }
}
