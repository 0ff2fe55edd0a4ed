//! Whether Claude Code is working.

use super::Found;
use super::layout::{Layout, starts_in_margin};
use crate::screen::Row;

const SPINNER_FRAMES: [char; 8] = ['·', '✢', '✳', '✶', '✻', '✽', '*', '∗'];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Work {
    Turn,
    BackgroundAgent,
}

pub fn read(rows: &[Row], layout: &Layout, hints: &[(usize, String)]) -> Option<Found<Work>> {
    let hint = |value, matches: fn(&str) -> bool| {
        hints.iter().find(|(_, hint)| matches(hint)).map(|&(row, _)| Found { value, row })
    };
    // A custom status line removes the hints, so the spinner is the main witness.
    spinner(&rows[..layout.top_rule])
        .or_else(|| hint(Work::Turn, |hint| hint.contains("esc to interrupt") || hint.contains("ctrl+c to interrupt")))
        .or_else(|| hint(Work::BackgroundAgent, |hint| hint.starts_with("◯ ")))
}

fn spinner(conversation: &[Row]) -> Option<Found<Work>> {
    let mut followed_by_reply = false;
    for (row, line) in conversation.iter().enumerate().rev().filter(|(_, line)| starts_in_margin(line)) {
        let text = || line.chars_from(2).collect::<String>();
        let value = match line.cell(0).ch {
            '●' | '⏺' if followed_by_reply => continue,
            '●' | '⏺' => {
                // With reduced motion the spinner is a bullet and one word.
                if !text().split(" (").next().is_some_and(|label| label.ends_with('…') && !label.contains(' ')) {
                    followed_by_reply = true;
                    continue;
                }
                Work::Turn
            }
            frame if SPINNER_FRAMES.contains(&frame) && line.cell(1).is_blank() => {
                let text = text();
                let label = text.split(" · ").next().unwrap_or_default();
                if is_finished(label) {
                    return None;
                } else if label.starts_with("Waiting for") && !label.contains("API") {
                    // This line stays in the conversation after the agent has reported.
                    (!followed_by_reply).then_some(Work::BackgroundAgent)?
                } else {
                    (label.contains('…') || label.contains("...") || text.to_lowercase().contains("retry"))
                        .then_some(Work::Turn)?
                }
            }
            _ => continue,
        };
        return Some(Found { value, row });
    }
    None
}

/// `Baked for 8m 42s`.
fn is_finished(label: &str) -> bool {
    let mut words = label.split(' ').skip(1);
    words.next() == Some("for")
        && !label.starts_with("Waiting")
        && words.next().is_some_and(|time| time.starts_with(|ch: char| ch.is_ascii_digit()))
}

pub fn usage_limit(hints: &[(usize, String)]) -> Option<usize> {
    hints.iter().find(|(_, hint)| hint.starts_with("⚠ usage limit reached")).map(|&(row, _)| row)
}
