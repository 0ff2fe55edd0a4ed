//! What is charged to a pane's budget, and what does not give it back.

use std::time::Duration;

use panekeep::claude::Cause;
use panekeep::core::{Outcome, Reason};

use crate::model::{Death, HOUR, Happening, Link, MINUTE, SECOND, Traits, World};

const DROP: Happening = Happening::Link(Link::Failed(Cause::Server));

fn recovered() -> World {
    let mut world = World::connected(Traits::PLAIN);
    world.apply_for(DROP, MINUTE);
    assert_eq!(world.outcomes, [Outcome::Recovered]);
    world
}

#[test]
fn pastes_that_lead_nowhere_cost_an_attempt() {
    let mut world = World::failed(Traits::PLAIN, Cause::Server);
    for _ in 0..3 {
        world.next_hang = Some(false);
        assert!(world.run_until(MINUTE, |world| world.next_hang.is_none()));
    }
    world.run(MINUTE);
    assert!(matches!(world.reason(), Reason::Cooldown { .. }) && world.keys.is_empty());
}

#[test]
fn a_new_process_in_the_pane_has_the_same_cooldown() {
    let mut world = recovered();
    world.apply_for(Happening::Die(Death::Quit), SECOND);
    world.apply_for(Happening::StartClaude, SECOND);
    world.apply_for(DROP, MINUTE);
    assert!(matches!(world.reason(), Reason::Cooldown { .. }));
}

#[test]
fn time_that_a_link_was_down_unseen_does_not_end_the_outage() {
    let mut world = recovered();
    world.kill_watcher(HOUR);
    world.apply_for(DROP, HOUR + SECOND);
    assert_eq!(world.policy().attempts(), 2);
}

#[test]
fn a_cooldown_that_is_longer_than_the_outage_is_still_kept() {
    let mut world = recovered();
    world.rules.cooldown = Duration::from_secs(3600);
    world.run(10 * MINUTE);
    world.apply_for(DROP, 10 * MINUTE);
    assert!(matches!(world.reason(), Reason::Cooldown { .. }));
}
