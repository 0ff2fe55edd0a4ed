//! When the owner is told of trouble, and of its end.

use panekeep::claude::Cause;
use panekeep::core::News::{Recovered, Trouble};

use crate::model::Disturbance::{KillWatcher, Obstruct};
use crate::model::{Command, HOUR, MINUTE, Obstacle, SECOND, Story, Traits, Typing};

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
