//! When the owner is told of trouble, and of its end.

use panekeep::claude::Cause;
use panekeep::core::News::{Recovered, Trouble};
use panekeep::core::{Hold, Occurrence, Reason, Status};

use crate::model::Disturbance::{Detach, Die, KillWatcher, Obstruct, Refuse};
use crate::model::{Command, Death, HOUR, Link, MINUTE, Obstacle, SECOND, Story, Traits, Typing};

#[test]
fn a_hold_is_told_only_when_the_person_has_left_and_then_so_is_the_recovery() {
    for (minutes, alerts) in [(1, &[][..]), (3, &[Trouble, Recovered])] {
        let mut story = Story::failed(Traits::PLAIN, Cause::Server);
        story.type_in(Typing::Elsewhere);
        story.apply_for(Obstruct(Obstacle::CopyMode, minutes * MINUTE), HOUR);
        assert_eq!(story.alerts, alerts);
    }
}

#[test]
fn an_incident_is_told_once_however_many_watchers_see_it() {
    let mut story = Story::failed(Traits::PLAIN, Cause::TakenOver);
    story.run(MINUTE);
    story.apply_for(KillWatcher(SECOND), HOUR);
    assert_eq!(story.alerts, [Trouble]);
    story.succeeds(Command::Rearm);
    story.run(MINUTE);
    assert_eq!(story.alerts, [Trouble, Recovered]);
}

#[test]
fn a_drop_behind_a_draft_needs_the_owner_who_is_told_at_once_if_nobody_is_attached() {
    let mut story = Story::connected(Traits::PLAIN);
    story.type_in(Typing::Draft);
    story.apply_for(Detach, 20 * SECOND);
    assert!(!story.summary().needs_owner());
    story.set_link(Link::Failed(Cause::Server));
    story.run(3 * SECOND);
    assert_eq!(story.reason(), Reason::Held(Hold::Draft));
    assert!(story.summary().needs_owner());
    assert_eq!(story.alerts, [Trouble]);
}

#[test]
fn a_drop_is_journalled_once_however_many_attempts_and_watchers_follow() {
    let mut story = Story::failed(Traits::PLAIN, Cause::Server);
    story.apply(Refuse(Some(Cause::Server)));
    for _ in 0..5 {
        story.run(3 * MINUTE);
        story.apply(KillWatcher(SECOND));
    }
    let dropped = Occurrence::Dropped(Some(Cause::Server));
    assert_eq!(
        (story.history.attempts.len(), story.journalled(&dropped)),
        (2, 1)
    );
    story.apply_for(Refuse(None), 2 * HOUR);
    story.set_link(Link::Failed(Cause::Server));
    story.run(SECOND);
    assert_eq!(story.journalled(&dropped), 2);
}

#[test]
fn a_session_that_keeps_dying_slowly_is_told_once_and_still_revived() {
    let mut story = Story::kept();
    for deaths in 1..=5 {
        story.apply_for(Die(Death::Crashed), 10 * MINUTE);
        assert!(story.claude.is_alive);
        let is_unstable = matches!(story.status(), Status::Unstable { .. });
        assert_eq!(
            (is_unstable, story.summary().needs_owner()),
            (deaths >= 3, deaths >= 3)
        );
    }
    assert_eq!(story.alerts, [Trouble]);
    story.run(2 * HOUR);
    assert_eq!(story.alerts, [Trouble, Recovered]);
}

#[test]
fn deaths_that_are_hours_apart_are_no_instability() {
    let mut story = Story::kept();
    for _ in 0..5 {
        story.apply_for(Die(Death::Crashed), 3 * HOUR);
    }
    assert_eq!(story.alerts, []);
}
