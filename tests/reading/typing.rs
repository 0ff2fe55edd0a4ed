//! Which key follows which screen.

use panekeep::claude::Keys::{Backspaces, Command, Enter, Text, Up};
use panekeep::core::{Content, Outcome, SendOutcome};

use crate::frame::{Frame, MODE, PROMPT};
use crate::onlooker::Onlooker;

fn pasted() -> Onlooker {
    let mut onlooker = Onlooker::default();
    assert_eq!(onlooker.next_keys(&Frame::failed()), Some(Command));
    onlooker
}

fn submitted() -> Onlooker {
    let mut onlooker = pasted();
    assert_eq!(onlooker.next_keys(&Frame::echoed()), Some(Enter));
    onlooker
}

#[test]
fn enter_waits_for_the_echo_and_never_comes_in_the_same_instant_as_the_paste() {
    assert_eq!(pasted().watch(&Frame::failed(), 5000), None);
    let mut onlooker = pasted();
    assert_eq!(
        [
            onlooker.watch(&Frame::echoed(), 30),
            onlooker.watch(&Frame::echoed(), 100)
        ],
        [None, Some(Enter)]
    );
}

#[test]
fn a_command_that_lost_letters_or_gained_some_is_neither_submitted_nor_erased() {
    for text in ["te-control", "/remote-control and mine"] {
        assert_eq!(
            pasted().next_keys(&Frame::failed().typed(text)),
            None,
            "{text}"
        );
    }
}

#[test]
fn an_enter_that_did_nothing_is_followed_by_erasing_and_not_by_a_second_paste() {
    assert_eq!(submitted().next_keys(&Frame::echoed()), Some(Backspaces));
}

#[test]
fn a_command_that_was_silently_dropped_is_no_recovery_and_is_tried_again_later() {
    let mut onlooker = submitted();
    assert_eq!(
        (onlooker.next_keys(&Frame::failed()), onlooker.outcome),
        (None, Some(Outcome::Failed))
    );
    assert_eq!(onlooker.watch(&Frame::failed(), 5 * 60_000), Some(Command));
}

#[test]
fn a_rearm_that_was_held_up_is_dropped_once_the_link_is_back() {
    let mut onlooker = Onlooker::default();
    assert_eq!(onlooker.next_keys(&Frame::last("draft")), None);
    assert_eq!(onlooker.next_keys(&Frame::idle()), None);
    // The same between the paste and Enter, which would open a panel.
    assert_eq!(
        pasted().next_keys(&Frame::idle().typed("/remote-control")),
        Some(Backspaces)
    );
}

#[test]
fn a_panel_that_our_command_opened_is_closed_with_continue_and_each_arrow_is_read_back() {
    let on_disconnect = |scene| {
        Frame::last(scene)
            .replace("❯ Continue", "    Continue")
            .replace("  Disconnect this", "  ❯ Disconnect this session")
    };
    for scene in ["not-connected", "2.1.220/own-panel"] {
        assert_eq!(submitted().next_keys(&Frame::last(scene)), Some(Enter));
        let mut onlooker = submitted();
        assert_eq!(
            [(); 2].map(|()| onlooker.next_keys(&on_disconnect(scene))),
            [Some(Up), None],
            "{scene}"
        );
    }
}

#[test]
fn a_reply_that_streams_with_no_spinner_holds_the_rearm_and_a_ticking_status_line_does_not() {
    let first_keys = |frame: fn(u32) -> Frame| {
        let mut onlooker = Onlooker::default();
        (0..30).find_map(|second| onlooker.watch(&frame(second), 1000))
    };
    assert_eq!(
        first_keys(|second| Frame::failed().said(&format!("● word {second}"))),
        None
    );
    let ticking = |second| {
        let frame = Frame::failed();
        let row = frame.row_of(MODE);
        frame.insert(row, &format!("  09:18:{second:02}"))
    };
    assert_eq!(first_keys(ticking), Some(Command));
}

#[test]
fn a_suggestion_is_pasted_over_and_never_submitted() {
    let suggesting =
        Frame::failed().replace(PROMPT, &format!("{PROMPT}\x1b[7m/\x1b[27;2mremote-control"));
    let mut onlooker = Onlooker::default();
    assert_eq!(
        [(); 3].map(|()| onlooker.next_keys(&suggesting)),
        [Some(Command); 3]
    );
}

#[test]
fn text_of_several_lines_is_submitted_once_it_has_collapsed_and_someone_elses_paste_is_not() {
    for (text, keys, sent) in [
        ("one\ntwo", Some(Enter), SendOutcome::Delivered),
        ("one", None, SendOutcome::Interrupted),
    ] {
        let mut onlooker = Onlooker::default();
        onlooker.send(Content::text(text).unwrap());
        assert_eq!(onlooker.next_keys(&Frame::idle()), Some(Text));
        assert_eq!(
            onlooker.next_keys(&Frame::idle().typed("[Pasted text #1 +1 lines]")),
            keys
        );
        assert_eq!(
            (onlooker.next_keys(&Frame::idle()), onlooker.sent),
            (None, Some(sent))
        );
    }
}

#[test]
fn text_that_ends_in_a_mention_gets_a_space_to_close_the_list_of_files() {
    assert!(matches!(Content::text("read @src"), Ok(Content::Text(text)) if text == "read @src "));
}

#[test]
fn escape_and_control_keys_cannot_be_asked_for() {
    for key in ["Escape", "C-c", "C-s", "Command", "Backspaces"] {
        assert!(Content::keys(&[key.into()]).is_err(), "{key}");
    }
    assert!(
        ["a\x1bb", "a\x03b", "a\x13b", " !ls"]
            .iter()
            .all(|text| Content::text(text).is_err())
    );
    assert!(Content::keys(&["down".into()]).is_ok());
}
