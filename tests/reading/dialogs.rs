//! Dialogs get no key, unless they are ours or approve nothing.

use panekeep::claude::session_file::Status;
use panekeep::claude::{Choice, Keys, Panel, PanelKind, StartupQuestion};
use panekeep::core::{Content, Hold, SendOutcome};

use crate::frame::{Frame, SAFE};
use crate::onlooker::Onlooker;

const APPROVALS: [&str; 7] = [
    " What do you want to do?\n\n ❯ 1. Upgrade your plan\n   2. Stop and wait for limit to reset",
    " Out of usage\n\n   Stop and wait\n ❯ Switch to extra usage",
    " Trust this folder?\n\n ❯ No, exit\n   Yes, I trust this folder",
    " Ready to code?\n\n ❯ 1. Yes, and bypass permissions\n   2. No, keep planning",
    " Ready to code?\n Would you\n like to proceed?\n   1. Yes\n ❯ 2. No",
    " Fetch\n Do you\n want to\n proceed?\n ❯ 1. Yes\n   2. No",
    " Accessing workspace:\n Quick safety\n check\n ❯ 1. Yes\n   2. No, exit",
];

/// The link has failed, as the conversation above it says.
fn dialog(lines: &str) -> Frame {
    Frame::last("permission")
        .with_dialog(lines)
        .shows("link=failed dialog=true safe_to_type=false")
}

/// What becomes of an Enter that someone sends, when the session file calls the dialog an ordinary
/// menu.
fn enter_in(frame: &Frame) -> (Option<Keys>, Option<SendOutcome>) {
    let mut onlooker = Onlooker::default();
    onlooker.status = Some(Status::Waiting { on_panel: true });
    onlooker.send(Content::Keys(vec![Keys::Enter]));
    (onlooker.next_keys(frame), onlooker.sent)
}

#[test]
fn a_dialog_that_approves_or_spends_gets_no_key_from_a_rearm_or_from_send() {
    for frame in APPROVALS
        .map(dialog)
        .into_iter()
        .chain(["trust", "2.1.220/trust", "permission"].map(Frame::last))
    {
        assert_eq!(
            Onlooker::default().next_keys(&frame),
            None,
            "{}",
            frame.text()
        );
        assert_eq!(
            enter_in(&frame),
            (None, Some(SendOutcome::Refused(Hold::NeedsPerson))),
            "{}",
            frame.text()
        );
    }
    assert_eq!(
        enter_in(&dialog(" Theme\n ❯ Dark\n   Light")).0,
        Some(Keys::Enter)
    );
}

#[test]
fn a_dialog_needs_no_numbers_no_hint_and_no_pointer() {
    for lines in [
        " Pick\n ❯ One\n   Two",
        " Usage\n\n 3% used\n\n Esc to close",
        " Usage\n\n 3% used",
    ] {
        assert_eq!(dialog(lines).reading().panel(), None);
    }
}

#[test]
fn a_reply_that_asks_a_question_is_no_dialog() {
    Frame::idle()
        .said("● Do you want to proceed?\n  ❯ 1. Yes\n    2. No\n\n  Enter to confirm · Esc to cancel")
        .shows(SAFE);
}

#[test]
fn each_panel_is_told_from_the_others_with_its_focus() {
    for (frame, kind, focus) in [
        (
            Frame::last("not-connected"),
            PanelKind::NotConnected,
            Choice::Continue,
        ),
        (
            Frame::last("own-panel"),
            PanelKind::NotConnected,
            Choice::Continue,
        ),
        (
            Frame::last("2.1.220/own-panel"),
            PanelKind::Status,
            Choice::Continue,
        ),
        (
            Frame::first("cycle", "dialog=true"),
            PanelKind::Status,
            Choice::Continue,
        ),
        (
            Frame::first("first-rearm", "dialog=true"),
            PanelKind::Consent,
            Choice::Enable,
        ),
    ] {
        assert_eq!(
            frame.reading().panel(),
            Some(Panel { kind, focus }),
            "{}",
            frame.text()
        );
    }
    let other = Frame::last("2.1.220/own-panel").replace("  Remote Control", "  Settings Warning");
    assert_eq!(other.shows("dialog=true").reading().panel(), None);
}

#[test]
fn the_question_on_resuming_is_answered_with_the_full_conversation_and_only_when_that_was_asked_for()
 {
    let question = |focus: usize| {
        let options = [
            "Resume from summary (recommended)",
            "Resume full session as-is",
            "Don't ask me again",
        ];
        let pointer = |number| if number == focus { '❯' } else { ' ' };
        let rows = (1..)
            .zip(options)
            .map(|(number, label)| format!("\n  {} {number}. {label}", pointer(number)));
        dialog(&format!(
            "  This session is 1d old and 112k tokens.\n{}",
            rows.collect::<String>()
        ))
    };
    let mut onlooker = Onlooker::default();
    assert_eq!(onlooker.next_keys(&question(1)), None);
    onlooker.send(Content::Resume {
        from_summary: false,
    });
    let keys = [1, 3, 2, 2].map(|focus| onlooker.next_keys(&question(focus)));
    assert_eq!(
        keys,
        [Some(Keys::Up), Some(Keys::Up), Some(Keys::Enter), None]
    );
    // A second arrow on a screen that has not moved could carry the focus past its row.
    onlooker.send(Content::Resume {
        from_summary: false,
    });
    assert_eq!(
        [1, 1].map(|focus| onlooker.next_keys(&question(focus))),
        [Some(Keys::Up), None]
    );
}

#[test]
fn a_question_at_start_up_is_known_by_its_own_rows_only() {
    for scene in ["trust", "2.1.220/trust", "2.1.290/trust"] {
        assert_eq!(
            Frame::last(scene).reading().startup_question,
            Some(StartupQuestion::Trust)
        );
    }
    let quoted = Frame::last("permission").draw(0, 0, "● Say: Yes, I trust this folder");
    assert_eq!(quoted.reading().startup_question, None);
}
