//! Ghost text in colours that a draft can have too.

use panekeep::claude::Keys::{Command, LineEnd, LineStart};
use panekeep::core::{Hold, Reason};

use crate::frame::{Frame, PROMPT};
use crate::onlooker::Onlooker;

/// The link has failed, and the composer shows these words in this style, with the cursor on the
/// first letter.
fn at_start(style: &str) -> Frame {
    Frame::failed().replace(
        PROMPT,
        &format!("{PROMPT}\x1b[7mr\x1b[m{style}un the tests"),
    )
}

const TINTED: &str = "\x1b[38;2;88;110;117m";

#[test]
fn grey_text_is_a_suggestion_and_plain_text_a_draft() {
    for grey in ["\x1b[38;5;240m", "\x1b[90m", "\x1b[38;2;95;95;95m"] {
        at_start(grey).shows("composer=empty safe_to_type=true");
    }
    at_start("").shows("composer=draft reason=draft");
    at_start(TINTED).shows("composer=draft reason=maybe_draft");
}

#[test]
fn a_cursor_that_ctrl_e_does_not_move_shows_a_suggestion() {
    let mut onlooker = Onlooker::default();
    assert_eq!(onlooker.next_keys(&at_start(TINTED)), Some(LineEnd));
    assert_eq!(onlooker.watch(&at_start(TINTED), 1000), None);
    assert_eq!(onlooker.next_keys(&at_start(TINTED)), Some(Command));
}

#[test]
fn a_cursor_that_ctrl_e_moves_is_put_back_and_its_draft_left_alone() {
    let mut onlooker = Onlooker::default();
    assert_eq!(onlooker.next_keys(&at_start(TINTED)), Some(LineEnd));
    assert_eq!(
        onlooker.next_keys(&Frame::failed().typed("run the tests")),
        Some(LineStart)
    );
    assert_eq!(onlooker.watch(&at_start(TINTED), 600_000), None);
    assert_eq!(onlooker.reason, Some(Reason::Held(Hold::Draft)));
}
