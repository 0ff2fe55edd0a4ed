//! Whether Claude Code is working.

use super::Found;
use super::layout::{Layout, starts_in_margin};
use crate::screen::Row;

const SPINNER_FRAMES: [char; 8] = ['·', '✢', '✳', '✶', '✻', '✽', '*', '∗'];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Work {
    Turn,
    /// A turn whose request to the model is getting no answer.
    Stalled,
    /// A turn that is counting down to another try after an error.
    Retrying,
    BackgroundAgent,
}

pub(super) fn read(
    rows: &[Row],
    layout: &Layout,
    hints: &[(usize, String)],
) -> Option<Found<Work>> {
    let turn = |row| Found {
        value: Work::Turn,
        row,
    };
    let is_interrupt_hint = |hint: &str| matches!(hint, "esc to interrupt" | "ctrl+c to interrupt");
    let prompt = layout.input().start;
    let has_queue = rows[prompt].has_at(2, "Press up to edit queued");
    let agent = || {
        layout.footer().find(|&row| {
            rows[row].has('◯')
                && rows[row]
                    .trimmed()
                    .trim_start_matches("❯ ")
                    .starts_with("◯ ")
        })
    };
    // A custom status line removes the hints, so the spinner is the main witness.
    spinner(&rows[..layout.top_rule])
        .or_else(|| {
            hints
                .iter()
                .find(|(_, hint)| is_interrupt_hint(hint))
                .map(|&(row, _)| turn(row))
        })
        .or_else(|| has_queue.then(|| turn(prompt)))
        .or_else(|| {
            agent().map(|row| Found {
                value: Work::BackgroundAgent,
                row,
            })
        })
}

fn spinner(conversation: &[Row]) -> Option<Found<Work>> {
    let mut followed_by_reply = false;
    for (row, line) in conversation
        .iter()
        .enumerate()
        .rev()
        .filter(|(_, line)| starts_in_margin(line))
    {
        let text = || line.text_in(2..usize::MAX);
        let value = match line.cell(0).ch {
            '●' | '⏺' if followed_by_reply || is_survey(conversation.get(row + 1)) => continue,
            // A running tool, or the spinner with reduced motion.
            '●' | '⏺' if is_in_progress(&text()) => Work::Turn,
            '●' | '⏺' => {
                followed_by_reply = true;
                continue;
            }
            frame if SPINNER_FRAMES.contains(&frame) && line.cell(1).is_blank() => match text() {
                text if is_finished(&text) => return None,
                text if text.starts_with("Waiting for API") => Work::Stalled,
                // This line stays in the conversation after the agent has reported.
                text if text.starts_with("Waiting for") => {
                    (!followed_by_reply).then_some(Work::BackgroundAgent)?
                }
                text if text.to_ascii_lowercase().contains("retry") => Work::Retrying,
                text if text.contains('…') || text.contains("...") => Work::Turn,
                _ => return None,
            },
            _ => continue,
        };
        return Some(Found { value, row });
    }
    None
}

/// `Reading 7 files… (3s)`.
fn is_in_progress(text: &str) -> bool {
    let label = text[..memchr::memmem::find(text.as_bytes(), b" (").unwrap_or(text.len())]
        .strip_suffix('…');
    label
        .and_then(|label| label.split(' ').next())
        .is_some_and(|verb| verb.ends_with("ing"))
}

/// The request for a rating has a reply's bullet, and can come in the middle of a turn.
fn is_survey(next_row: Option<&Row>) -> bool {
    const CHOICE: &str = "0: Dismiss";
    next_row.is_some_and(|row| row.has_at(row.end().saturating_sub(CHOICE.len()), CHOICE))
}

/// `Baked for 8m 42s`.
fn is_finished(label: &str) -> bool {
    let mut words = label.split(' ').skip(1);
    words.next() == Some("for")
        && !label.starts_with("Waiting")
        && words
            .next()
            .is_some_and(|time| time.starts_with(|ch: char| ch.is_ascii_digit()))
}

pub(super) fn usage_limit(hints: &[(usize, String)]) -> Option<usize> {
    hints
        .iter()
        .find(|(_, hint)| hint.starts_with("⚠ usage limit reached"))
        .map(|&(row, _)| row)
}
