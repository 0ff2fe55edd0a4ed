//! What is charged to a pane's budget, and what does not give it back.

use std::time::Duration;

use panekeep::claude::{Cause, Keys};
use panekeep::core::{Outcome, Reason, Status};

use crate::model::{Death, Disturbance, HOUR, Link, MINUTE, SECOND, Story, Traits};

const DROP: Disturbance = Disturbance::Link(Link::Failed(Cause::Server));

fn recovered() -> Story {
    let mut story = Story::connected(Traits::PLAIN);
    story.apply_for(DROP, MINUTE);
    assert_eq!(story.outcomes, [Outcome::Recovered]);
    story
}

#[test]
fn pastes_that_lead_nowhere_cost_an_attempt() {
    let mut story = Story::failed(Traits::PLAIN, Cause::Server);
    for _ in 0..3 {
        story.next_hang = Some(false);
        assert!(story.run_until(MINUTE, |it| it.next_hang.is_none()));
    }
    story.run(MINUTE);
    assert!(matches!(story.reason(), Reason::Cooldown { .. }) && story.keys.is_empty());
}

#[test]
fn a_new_process_in_the_pane_has_the_same_cooldown() {
    let mut story = recovered();
    story.apply_for(Disturbance::Die(Death::Quit), SECOND);
    story.apply_for(Disturbance::StartClaude, SECOND);
    story.apply_for(DROP, MINUTE);
    assert!(matches!(story.reason(), Reason::Cooldown { .. }));
}

#[test]
fn time_that_a_link_was_down_unseen_does_not_end_the_outage() {
    let mut story = recovered();
    story.kill_watcher(HOUR);
    story.apply_for(DROP, HOUR + SECOND);
    assert_eq!(story.summary().attempts, 2);
}

#[test]
fn a_cooldown_that_is_longer_than_the_outage_is_still_kept() {
    let mut story = recovered();
    story.configure(|config| config.rules.cooldown = Duration::from_secs(3600));
    story.run(10 * MINUTE);
    story.apply_for(DROP, 10 * MINUTE);
    assert!(matches!(story.reason(), Reason::Cooldown { .. }));
}

#[test]
fn the_budget_outlives_the_watcher() {
    let mut story = Story::failed(Traits::PLAIN, Cause::Server);
    story.apply_for(Disturbance::Refuse(Some(Cause::Server)), MINUTE);
    story.apply_for(Disturbance::KillWatcher(0), MINUTE);
    assert!(matches!(story.reason(), Reason::Cooldown { .. }));
    assert_eq!(
        (story.summary().attempts, &story.keys[..]),
        (1, &[Keys::Command, Keys::Enter][..])
    );
}

#[test]
fn no_key_is_sent_and_no_attempt_is_spent_while_the_panes_cannot_be_stored() {
    let mut story = Story::failed(Traits::PLAIN, Cause::Server);
    story.apply_for(Disturbance::FillDisk(10 * MINUTE), 9 * MINUTE);
    assert!(matches!(story.status(), Status::CannotStorePanes(_)) && story.keys.is_empty());
    story.run(2 * MINUTE);
    assert_eq!((story.claude.link, story.summary().attempts), (Link::Up, 1));
}
