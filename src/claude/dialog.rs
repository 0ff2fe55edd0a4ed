//! Dialogs, and among them the Remote Control panels that panekeep may answer.

use super::Found;
use super::layout::{Layout, hints, rule_width, starts_in_margin};
use crate::screen::Row;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Dialog {
    Panel(Panel),
    Other,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Panel {
    pub kind: PanelKind,
    pub focus: Choice,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PanelKind {
    /// The confirmation on first use.
    Consent,
    /// Opens during the wind-down after a failure.
    NotConnected,
    /// Opens on a link that is up or reconnecting.
    Status,
    /// Asks how to resume a long conversation.
    Resume,
    /// Asks at start-up whether to trust a folder that `--add-dir` names.
    AddDirectory,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Choice {
    Enable,
    NeverMind,
    Disconnect,
    QrCode,
    Continue,
    Summary,
    FullSession,
    StopAsking,
    WithoutDirectory,
    WithDirectory,
}

impl PanelKind {
    /// Whether `/remote-control` opens it.
    pub fn is_of_link(self) -> bool {
        !matches!(self, Self::Resume | Self::AddDirectory)
    }
}

/// A dialog that is drawn above a live composer, and waits for it to be emptied.
pub(super) fn above_composer(rows: &[Row], layout: &Layout) -> Option<Found<Dialog>> {
    let above = &rows[..layout.top_rule];
    let opening_rule = above
        .iter()
        .rposition(|row| starts_in_margin(row) && row.cell(0).ch != '╌')
        .filter(|&row| rule_width(&above[row]).is_some_and(|width| width >= layout.width));
    // A tall dialog has lost its rule off the top.
    let closing_hint = || {
        let last = above.iter().rposition(|row| row.indent().is_some())?;
        above[last]
            .trimmed()
            .starts_with("Send or clear your message")
            .then_some(last)
    };
    opening_rule.or_else(closing_hint).map(|row| Found {
        value: Dialog::Other,
        row,
    })
}

/// A dialog that has taken the composer's place.
pub(super) fn instead_of_composer(rows: &[Row]) -> Option<Found<Dialog>> {
    let rule = rows.iter().rposition(|row| rule_width(row).is_some());
    if let Some(panel) = panel(rows, rule) {
        return Some(panel);
    }
    let is_key_hint = |hint: &str| {
        ["esc to ", "enter to "]
            .iter()
            .any(|start| hint.starts_with(start))
    };
    let key_hint = (0..rows.len()).rfind(|&row| {
        hints(rows, row..row + 1)
            .iter()
            .any(|(_, hint)| is_key_hint(hint))
    });
    let pointer = rows.iter().rposition(|row| pointed_label(row).is_some());
    let row = key_hint
        .max(pointer)
        .max(rule.filter(|&rule| !closes_a_box(rows, rule)))?;
    // What a shell wrote below shows that the dialog is left over.
    let is_live = rows[row + 1..]
        .iter()
        .all(|row| !starts_in_margin(row) || matches!(row.cell(0).ch, '│' | '╰' | '╌'));
    is_live.then_some(Found {
        value: Dialog::Other,
        row,
    })
}

/// Like the composer's lower rule. A box that we cannot read is an unknown layout, which must not
/// pass for a dialog.
fn closes_a_box(rows: &[Row], rule: usize) -> bool {
    matches!(&rows[..rule], [.., top, inside] if rule_width(top) == rule_width(&rows[rule]) && rule_width(inside).is_none())
}

fn panel(rows: &[Row], rule: Option<usize>) -> Option<Found<Dialog>> {
    let below_rule = rows
        .iter()
        .enumerate()
        .skip(rule.map_or(0, |rule| rule + 1));
    let body: Vec<(usize, &Row)> = below_rule.filter(|(_, row)| row.end() > 0).collect();
    // In a small pane, the rule and the title scroll off the top.
    let has_other_title = rule.is_some() && body.first()?.1.trimmed() != "Remote Control";
    if body.iter().any(|(_, row)| starts_in_margin(row)) {
        return None;
    }
    let mut pointed = body
        .iter()
        .filter_map(|&(index, row)| Some((index, pointed_label(row)?)));
    let ((row, label), None) = (pointed.next()?, pointed.next()) else {
        return None;
    };
    let focus = choice(&label)?;
    let lines: Vec<String> = body.iter().map(|(_, row)| row.trimmed()).collect();
    let offers = |wanted| {
        lines
            .iter()
            .any(|line| choice(line.trim_start_matches("❯ ")) == Some(wanted))
    };
    let kind = if offers(Choice::Summary) && offers(Choice::FullSession) {
        PanelKind::Resume
    } else if offers(Choice::WithoutDirectory) && offers(Choice::WithDirectory) {
        PanelKind::AddDirectory
    } else if has_other_title {
        return None;
    } else if offers(Choice::Enable) {
        PanelKind::Consent
    } else if !offers(Choice::Disconnect) || !offers(Choice::Continue) {
        return None;
    } else if lines
        .join(" ")
        .replace('’', "'")
        .contains("isn't connected")
    {
        PanelKind::NotConnected
    } else {
        PanelKind::Status
    };
    Some(Found {
        value: Dialog::Panel(Panel { kind, focus }),
        row,
    })
}

pub(super) fn asks_about_directory(rows: &[Row]) -> bool {
    rows.iter()
        .any(|row| choice(row.trimmed().trim_start_matches("❯ ")) == Some(Choice::WithoutDirectory))
}

/// Whether the dialog on screen may grant a permission, approve a plan, trust a folder or spend
/// money.
pub(super) fn asks_approval(rows: &[Row]) -> bool {
    const ANYWHERE: [&str; 8] = [
        "do you want",
        "would you like",
        "usage limit",
        "limit to reset",
        "extra usage",
        "upgrade",
        "add funds",
        "safety check",
    ];
    // A list of settings or hooks names these in passing, so they count only in the title or on the
    // selected row.
    const IN_FOCUS: [&str; 8] = [
        "permission",
        "trust",
        "bypass",
        "sandbox",
        "plan mode",
        "allow",
        "approve",
        "credits",
    ];
    let start = rows
        .iter()
        .rposition(|row| rule_width(row).is_some())
        .map_or(0, |rule| rule + 1);
    let lines: Vec<String> = rows[start..]
        .iter()
        .map(|row| row.trimmed().to_lowercase())
        .filter(|line| !line.is_empty())
        .collect();
    let mut in_focus = lines
        .iter()
        .enumerate()
        .filter(|(index, line)| *index == 0 || line.starts_with('❯'));
    let whole = lines.join(" ");
    ANYWHERE.iter().any(|phrase| whole.contains(phrase))
        || in_focus.any(|(_, line)| IN_FOCUS.iter().any(|word| line.contains(word)))
}

/// The text after the pointer on a menu's selected row. A past prompt has the same glyph, but in
/// column 0.
fn pointed_label(row: &Row) -> Option<String> {
    let col = row
        .indent()
        .filter(|&col| col > 0 && row.has_at(col, "❯ "))?;
    Some(row.chars_from(col + 2).collect())
}

fn choice(row: &str) -> Option<Choice> {
    const LABELS: [(&str, Choice); 12] = [
        ("No, start without it", Choice::WithoutDirectory),
        ("Yes, add it", Choice::WithDirectory),
        ("Enable Remote Control", Choice::Enable),
        ("Never mind", Choice::NeverMind),
        ("Disconnect this session", Choice::Disconnect),
        ("Show QR code", Choice::QrCode),
        ("Hide QR code", Choice::QrCode),
        ("QR code unavailable", Choice::QrCode),
        ("Continue", Choice::Continue),
        ("Resume from summary", Choice::Summary),
        ("Resume full session as-is", Choice::FullSession),
        ("Don't ask me again", Choice::StopAsking),
    ];
    let label = row
        .trim_start_matches(|ch: char| ch.is_ascii_digit() || ch == '.' || ch == ' ')
        .split("  ")
        .next()?
        .split(" (")
        .next()?;
    // A narrow pane cuts a label short, or wraps it after a word.
    let stem = label.trim_end_matches('…');
    let matches = |full: &str| stem == full || (stem.len() >= 9 && full.starts_with(stem));
    LABELS
        .iter()
        .find(|(full, _)| matches(full))
        .map(|&(_, choice)| choice)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::screen::Screen;

    /// The service decides who gets this question, so the corpus cannot hold it. These rows are
    /// from 2.1.220.
    #[test]
    fn the_question_on_resuming_is_a_panel_that_only_we_may_answer() {
        let text = "────────────────────\n  This session is 1d old and 112 tokens.\n\n  \
                    Resuming the full session will consume a substantial portion of your usage limits.\n\n    \
                    1. Resume from summary (recommended)\n  ❯ 2. Resume full session as-is\n    3. Don't ask me again\n\n  \
                    Enter to confirm · Esc to cancel";
        let screen = Screen::from_capture(text).unwrap();
        let panel = Panel {
            kind: PanelKind::Resume,
            focus: Choice::FullSession,
        };
        assert_eq!(
            instead_of_composer(screen.rows()).map(|found| found.value),
            Some(Dialog::Panel(panel))
        );
        assert!(asks_approval(screen.rows()));
    }
}
