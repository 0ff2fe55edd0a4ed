//! A menu that was left open, and the Escapes that close it.

use panekeep::claude::Cause;
use panekeep::claude::Keys::{Command as Paste, Enter, Escape};
use panekeep::core::{News, Reason};

use crate::model::Disturbance::{Detach, OpenMenu, Phone};
use crate::model::{Command, HOUR, Link, MINUTE, Obstacle, SECOND, Story, Traits};

/// So many Escapes close it, and none if we do not know it.
fn in_menu(depth: u64) -> Story {
    let mut story = Story::connected(Traits::PLAIN);
    story.apply_for(OpenMenu(depth, 100 * HOUR), SECOND);
    story
}

#[test]
fn it_is_left_open_while_it_holds_nothing_up() {
    let mut story = in_menu(1);
    story.apply_for(Detach, HOUR);
    assert_eq!((story.keys.len(), story.alerts.len()), (0, 0));
}

#[test]
fn it_is_closed_for_a_message_with_no_escape_to_spare_however_slowly_they_are_read() {
    for (depth, lag) in [(1, 0), (2, 0), (1, 8 * SECOND), (2, 8 * SECOND)] {
        let mut story = in_menu(depth);
        story.reading_lag = lag;
        story.apply_for(Detach, MINUTE);
        story.apply(Phone);
        assert!(story.run_until(30 * SECOND, |it| it.claude.has(Obstacle::Turn)));
        story.run(HOUR);
        assert_eq!(
            (&story.keys, story.alerts.len()),
            (&vec![Escape; depth as usize], 0)
        );
    }
}

#[test]
fn it_is_closed_for_a_rearm_once_the_person_has_been_still_for_two_minutes() {
    let mut story = in_menu(1);
    story.set_link(Link::Failed(Cause::Server));
    story.run(118 * SECOND);
    assert_eq!(story.keys, []);
    story.run(10 * SECOND);
    assert_eq!(
        (story.claude.link, &story.keys[..]),
        (Link::Up, &[Escape, Paste, Enter][..])
    );
    assert_eq!(story.alerts, []);
}

#[test]
fn an_escape_that_may_be_on_its_way_is_not_repeated_even_by_the_next_watcher() {
    let mut story = in_menu(1);
    story.apply(Detach);
    story.apply(Phone);
    story.run_to_crash(0, SECOND);
    story.run(HOUR);
    assert_eq!(
        (story.reason(), story.keys.len()),
        (Reason::MessageBlocked, 0)
    );
    assert_eq!(story.alerts, [News::Trouble]);
}

#[test]
fn one_that_we_do_not_know_is_the_owners_to_close() {
    let mut story = in_menu(0);
    story.apply(Detach);
    story.apply_for(Phone, 10 * SECOND);
    assert_eq!(
        (story.reason(), story.keys.len()),
        (Reason::MessageBlocked, 0)
    );
    assert_eq!(story.alerts, [News::Trouble]);
}

#[test]
fn a_key_for_it_does_not_follow_an_escape_that_is_on_its_way() {
    let mut story = in_menu(1);
    story.reading_lag = SECOND;
    story.apply(Detach);
    story.apply(Phone);
    assert!(story.run_until(HOUR, |it| it.history.permits == 1));
    story.command(Command::SendKey);
    story.run(MINUTE);
    assert_eq!(story.keys, [Escape]);
}
