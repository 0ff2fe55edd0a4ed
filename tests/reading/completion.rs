//! What Enter would run, by the list of commands.

use panekeep::claude::Completion::{Absent, BuiltIn, Other, Typed};
use panekeep::claude::Keys::{Backspaces, Command, Enter, Text};
use panekeep::core::{Content, Hold, Outcome, Reason, SendOutcome};

use crate::frame::{DESCRIPTION, Frame};
use crate::onlooker::Onlooker;

fn replaced() -> Frame {
    Frame::listing(
        "/remote-control",
        &format!("  ❯ /remote-control   Mine (project)\n    /remote-control   {DESCRIPTION}"),
    )
}

#[test]
fn only_a_lone_row_with_no_source_is_the_built_in_command() {
    for (list, expected) in [
        (format!("/remote-control   {DESCRIPTION}"), BuiltIn),
        ("  ❯ /remote-control   New words in a later release\n    /remote-control-x   Mine (user)".into(), BuiltIn),
        ("  ❯ …mote-control  Control this\n                   session from you…".into(), BuiltIn),
        (format!("  ❯ /remote-control   {DESCRIPTION}\n    /remote-control   {DESCRIPTION} (project)"), Typed),
        (format!("  ❯ /remote-control   {DESCRIPTION}\n                      (project)"), Typed),
        ("  ❯ /remote-control   So long that its source is cut…".into(), Typed),
        ("  ❯ /remote-env   Configure the environment".into(), Other),
        (String::new(), Absent),
    ] {
        assert_eq!(Frame::listing("/remote-control", &list).reading().completion, expected, "{list}");
    }
}

#[test]
fn a_replaced_command_is_erased_and_the_owner_is_told() {
    let mut onlooker = Onlooker::default();
    assert_eq!(onlooker.next_keys(&Frame::failed()), Some(Command));
    assert_eq!(onlooker.next_keys(&replaced()), Some(Backspaces));
    assert_eq!(onlooker.watch(&Frame::failed(), 60_000), None);
    assert_eq!(onlooker.outcome, Some(Outcome::CommandReplaced));
    assert_eq!(onlooker.reason, Some(Reason::Held(Hold::CommandReplaced)));
}

#[test]
fn a_message_is_submitted_only_if_the_list_would_run_it() {
    let refused = Some(SendOutcome::Refused(Hold::OtherCompletion));
    for (text, list, keys, sent) in [
        (
            "/clear",
            "  ❯ /clear   Start a new session",
            Enter,
            Some(SendOutcome::Delivered),
        ),
        (
            "/new",
            "  ❯ /clear (new)   Start a new session",
            Enter,
            Some(SendOutcome::Delivered),
        ),
        (
            "/cle",
            "  ❯ /clear   Start a new session",
            Backspaces,
            refused,
        ),
        ("/cle", "/clear   Start a new session", Backspaces, refused),
        ("/add-dir /t", "  ❯ tmp/   directory", Backspaces, refused),
    ] {
        let mut onlooker = Onlooker::default();
        onlooker.send(Content::text(text).unwrap());
        assert_eq!(onlooker.next_keys(&Frame::idle()), Some(Text));
        assert_eq!(
            onlooker.next_keys(&Frame::idle().typed(text).with_dialog(list)),
            Some(keys),
            "{text}"
        );
        assert_eq!(
            (onlooker.watch(&Frame::idle(), 60_000), onlooker.sent),
            (None, sent),
            "{text}"
        );
    }
}
