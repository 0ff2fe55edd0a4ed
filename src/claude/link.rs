//! What the screen shows of the Remote Control link.

use super::layout::{Layout, starts_in_margin};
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

pub fn indicator(rows: &[Row], layout: Option<&Layout>) -> Option<Found<Indicator>> {
    let footer =
        layout.into_iter().flat_map(|layout| layout.footer().filter(|&row| layout.is_right_aligned(&rows[row])));
    // Fullscreen mode has it in the header, beside the foot of the logo.
    let is_logo = |row: &Row| row.indent().is_some_and(|col| col < 2 && matches!(row.cell(col).ch, '▖'..='▟'));
    let header = (0..rows.len().min(5)).filter(|&row| is_logo(&rows[row]));
    footer.chain(header).find_map(|row| Some(Found { value: parse_indicator(&rows[row].text())?, row }))
}

fn parse_indicator(row: &str) -> Option<Indicator> {
    // Only the short form stands alone. The long one also ends the command's own description.
    let long_form = || row.rsplit_once(" Remote Control").filter(|(_, after)| !after.is_empty());
    let (before, after) = row.rsplit_once(" /rc").or_else(long_form)?;
    if !before.ends_with([' ', '·']) {
        return None;
    }
    match after.split(" · ").next()?.trim_end_matches('…') {
        "" | " active" => Some(Indicator::Active),
        " connecting" => Some(Indicator::Connecting),
        " reconnecting" => Some(Indicator::Reconnecting),
        " failed" => Some(Indicator::Failed),
        _ => None,
    }
}

/// The notice that shows for some seconds after a failure.
pub fn notice(rows: &[Row], layout: &Layout) -> Option<Found<Cause>> {
    let candidates = layout.footer().chain(layout.notice_row());
    candidates.filter(|&row| !starts_in_margin(&rows[row]) && layout.is_right_aligned(&rows[row])).find_map(|row| {
        let text = rows[row].text();
        let value = text.split("  ").find_map(Cause::of_notice)?;
        Some(Found { value, row })
    })
}

/// The last thing that the conversation on screen says of the link.
pub fn last_event(conversation: &[Row]) -> Option<Found<LinkEvent>> {
    conversation.iter().enumerate().rev().find_map(|(row, line)| {
        let paragraph = || {
            let wrapped =
                conversation[row + 1..].iter().take_while(|row| row.indent().is_some_and(|col| col < 8 && col > 0));
            line.chars_from(2).chain(wrapped.flat_map(|row| row.chars_from(0))).collect::<String>()
        };
        let value = if line.has_at(0, "❯ ") && line.has_at(2, COMMAND) {
            let turned_off = paragraph().split_whitespace().collect::<String>().contains("⎿RemoteControldisconnected.");
            if turned_off { LinkEvent::TurnedOff } else { LinkEvent::Commanded }
        } else if is_system_line(line) {
            LinkEvent::Failed(Cause::of_notice(&paragraph())?)
        } else {
            return None;
        };
        Some(Found { value, row })
    })
}

/// Some releases give a warning the same bullet as a reply. Only a warning has its text in the bullet's colour.
fn is_system_line(line: &Row) -> bool {
    let colour = |col| line.cell(col).style.colour();
    match line.cell(0).ch {
        '∷' => true,
        '●' | '⏺' => colour(0).is_some() && colour(0) == colour(2),
        _ => false,
    }
}
