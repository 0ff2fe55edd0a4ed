//! Busy or idle, and how the last frame says that Claude Code ended.

use panekeep::claude::ExitScreen;
use panekeep::claude::Mode;

use crate::frame::{Frame, MODE, SAFE};

const BUSY: &str = "activity=busy safe_to_type=false";

/// With a status line and no hint, so that only the spinner's row can show the turn.
fn spinning(line: &str) -> Frame {
    Frame::last("thinking")
        .replace("esc to interrupt", "")
        .replace("Polishing…", line)
}

#[test]
fn every_frame_of_the_spinner_is_busy_whatever_it_counts() {
    for glyph in "·✢✳✶✻✽*".chars() {
        for counts in [
            "",
            " (3s)",
            " (8m 42s · ↓ 44.7k tokens)",
            " (1h 2m · ↑ 1,204 tokens · thought for 9s)",
        ] {
            spinning(&format!("{glyph} Polishing…{counts}")).shows(BUSY);
        }
    }
    spinning("✻ Baked for 8m 42s").shows(SAFE);
}

#[test]
fn a_long_list_of_tasks_hides_neither_the_spinner_nor_the_notice_nor_the_footer() {
    let tasks = "  ◻ one more task\n".repeat(90);
    spinning("✻ Polishing…").said(&tasks).shows(BUSY);
    Frame::failed()
        .said(&tasks)
        .shows(SAFE)
        .shows("link=failed cause=server");
    let frame = Frame::idle();
    let below = frame.row_of(MODE) + 1;
    frame.insert(below, &tasks).shows(SAFE).shows("link=active");
}

#[test]
fn the_bypass_footer_is_a_mode_and_not_a_turn() {
    let frame = Frame::idle()
        .replace(MODE, "  ⏵⏵ bypass permissions on (shift+tab to cycle)")
        .shows(SAFE);
    assert_eq!(frame.reading().mode, Some(Mode::BypassPermissions));
}

#[test]
fn the_windows_title_is_no_witness() {
    for title in ["⠋ Claude Code", "◐ Claude Code", "✳ Claude Code"] {
        let title = format!("\x1b]0;{title}\x07");
        Frame::idle().draw(0, 0, &title).shows(SAFE);
        spinning("✻ Polishing…").draw(0, 0, &title).shows(BUSY);
    }
}

#[test]
fn only_claude_codes_own_footer_shows_a_usage_limit() {
    let banner = "⚠ Usage limit reached · limit resets 9:18am";
    let is_limited = |frame: Frame| frame.shows(SAFE).reading().usage_limit.is_some();
    assert!(is_limited(Frame::last("usage-limit")));
    assert!(!is_limited(
        Frame::last("status-line").replace("UTC 20", "  usage limit 93% · resets in 1 hr")
    ));
    assert!(!is_limited(Frame::idle().said(&format!(
        "● Bash(cat log)\n  ⎿  You've hit your limit\n     {banner}"
    ))));
}

#[test]
fn the_last_frame_tells_a_quit_from_a_signal() {
    let ended = |frame: Frame| {
        let below = frame
            .0
            .rows()
            .iter()
            .rposition(|row| row.end() > 0)
            .unwrap()
            + 1;
        ExitScreen::of(
            &frame
                .insert(below, "\nResume this session with:\nclaude --resume 1")
                .0,
        )
    };
    assert_eq!(
        ExitScreen::of(&Frame::last("exited").0),
        Some(ExitScreen::Quit)
    );
    assert_eq!(
        ended(Frame::idle().replace(MODE, "  Press Ctrl-C again to exit")),
        Some(ExitScreen::Quit)
    );
    assert_eq!(ended(Frame::idle()), Some(ExitScreen::Signalled));
    assert_eq!(ExitScreen::of(&Frame::idle().0), None);
}
