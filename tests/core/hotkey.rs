//! The one key that re-arms past a draft or a turn.

use panekeep::claude::Cause;
use panekeep::claude::Keys::Hotkey;
use panekeep::core::{Hold, Reason};

use crate::model::Disturbance::Obstruct;
use crate::model::{HOUR, Link, MINUTE, Obstacle, SECOND, Story, Text, Traits, Typing};

const BOUND: Traits = Traits {
    has_hotkey: true,
    ..Traits::PLAIN
};

fn failed_behind_draft(traits: Traits) -> Story {
    let mut story = Story::failed(traits, Cause::Server);
    story.type_in(Typing::Draft);
    story
}

#[test]
fn it_leaves_a_draft_a_turn_and_copy_mode_as_they_are() {
    for obstacle in [Obstacle::Turn, Obstacle::Agent, Obstacle::CopyMode] {
        let mut story = failed_behind_draft(BOUND);
        story.apply_for(Obstruct(obstacle, HOUR), MINUTE);
        assert_eq!(
            (story.claude.link, &story.keys[..]),
            (Link::Up, &[Hotkey][..])
        );
        assert!(story.claude.text == Text::Draft && story.claude.has(obstacle));
        assert_eq!(story.alerts, []);
    }
}

#[test]
fn shell_mode_and_a_dialog_hold_it() {
    for (obstacle, hold) in [
        (Obstacle::ShellMode, Hold::ShellMode),
        (Obstacle::Permission, Hold::Dialog),
    ] {
        let mut story = Story::failed(BOUND, Cause::Server);
        story.apply(Obstruct(obstacle, HOUR));
        story.apply_for(Obstruct(Obstacle::CopyMode, HOUR), 10 * MINUTE);
        assert_eq!((story.reason(), story.keys.len()), (Reason::Held(hold), 0));
    }
}

#[test]
fn a_confirmation_that_is_still_to_come_holds_it() {
    let mut story = failed_behind_draft(Traits {
        needs_consent: true,
        ..BOUND
    });
    story.run(HOUR);
    assert_eq!(
        (story.reason(), story.keys.len()),
        (Reason::Held(Hold::Draft), 0)
    );
}

#[test]
fn a_key_that_meets_a_dialog_is_tried_again_later() {
    let mut story = failed_behind_draft(BOUND);
    story.reading_lag = 500;
    assert!(story.run_until(MINUTE, |it| it.keys == [Hotkey]));
    let session = &mut story.world.sessions[story.subject];
    session.obstruct(Obstacle::Permission, MINUTE, &mut story.world.machine);
    story.run(10 * MINUTE);
    assert_eq!(
        (story.claude.link, &story.keys[..]),
        (Link::Up, &[Hotkey, Hotkey][..])
    );
}

#[test]
fn no_key_follows_it_into_a_panel_and_the_owner_is_told() {
    let mut story = failed_behind_draft(BOUND);
    story.reading_lag = 500;
    assert!(story.run_until(MINUTE, |it| it.keys == [Hotkey]));
    story.set_link(Link::Up);
    story.run(30 * SECOND);
    assert!(story.claude.panel.is_some() && story.summary().needs_owner());
    story.run(HOUR);
    assert_eq!(
        (story.claude.text, &story.keys[..]),
        (Text::Draft, &[Hotkey][..])
    );
}

#[test]
fn it_is_not_pressed_for_a_failure_that_only_our_memory_holds() {
    let traits = Traits {
        has_files: false,
        shows_indicator: false,
        ..BOUND
    };
    let mut story = Story::failed(traits, Cause::Server);
    story.run(9 * SECOND);
    story.type_in(Typing::RunCommand);
    story.type_in(Typing::Draft);
    story.run(HOUR);
    assert_eq!(story.claude.link, Link::Up);
    assert_eq!((story.keys.len(), story.claude.panel.is_some()), (0, false));
}
