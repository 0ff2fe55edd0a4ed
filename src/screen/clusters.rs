//! Emoji that are made of several characters. Claude Code gives each the cells of its first.

use unicode_width::UnicodeWidthChar;

pub const JOINER: char = '\u{200d}';

/// How many cells a character adds.
#[inline]
pub fn added_width(ch: char, follows_joiner: bool) -> usize {
    match ch {
        // A skin tone modifies the emoji before it, and so takes no cell.
        '\u{1f3fb}'..='\u{1f3ff}' => 0,
        '\u{2190}'..='\u{2bff}' | '\u{1f000}'..='\u{1faff}' if follows_joiner => 0,
        _ => ch.width().unwrap_or(0).min(2),
    }
}
