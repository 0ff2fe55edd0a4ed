//! Each row of the table in `docs/recovery.md`.

use std::time::Duration;

use panekeep::claude::Keys::{Backspaces, Command, Deletes, Enter, Up};
use panekeep::claude::{Cause, Composer};
use panekeep::policy::{Hold, Outcome, Reason};

use crate::world::{Link, Obstacle, World};

const MINUTE: u64 = 60;

fn connected() -> World {
    let mut world = World::new(Link::Up);
    world.run_secs(5);
    world
}

fn failed(cause: Cause) -> World {
    let mut world = connected();
    world.fail(cause);
    world
}

#[test]
fn a_failure_is_rearmed_when_the_wind_down_ends() {
    for has_files in [true, false] {
        let mut world = failed(Cause::Server);
        (world.has_files, world.needs_consent) = (has_files, true);
        world.run(Duration::from_millis(9999));
        assert_eq!(world.keys, []);
        world.run(Duration::from_millis(500));
        assert_eq!((world.link, &world.keys[..]), (Link::Up, &[Command, Enter, Enter][..]));
        world.run_secs(1);
        assert_eq!(world.outcomes, [Outcome::Recovered]);
    }
}

#[test]
fn a_command_that_comes_too_early_closes_its_panel_and_tries_again() {
    let mut world = failed(Cause::Server);
    (world.has_files, world.rules.wind_down) = (false, Duration::from_secs(6));
    world.run_secs(20);
    assert_eq!((world.link, &world.keys[..]), (Link::Up, &[Command, Enter, Enter, Command, Enter][..]));
    assert_eq!(world.policy.attempts(), 1);
}

#[test]
fn what_typing_cannot_fix_needs_the_owner_who_can_insist() {
    use Cause::*;
    for cause in [TakenOver, EndedElsewhere, AccountChanged, Login, Barred, Unrecognised, NotStated] {
        let mut world = failed(cause);
        world.run_secs(600 * MINUTE);
        assert_eq!((world.reason, world.keys.len()), (Reason::Owner(cause), 0));
        world.insist();
        world.run_secs(1);
        assert_eq!(world.link, Link::Up);
    }
}

#[test]
fn three_tries_and_then_hourly_only_for_the_network_or_the_server() {
    for (first, later, tries) in [
        (Cause::Network, Cause::Network, 5),
        (Cause::Server, Cause::Unverified, 5),
        (Cause::Unverified, Cause::Unverified, 3),
        (Cause::Advised, Cause::Advised, 1),
    ] {
        let mut world = failed(first);
        world.refusal = Some(later);
        for _ in 0..150 {
            world.run_secs(MINUTE);
            world.restart_watcher();
        }
        let minutes: Vec<u64> =
            world.attempts.iter().map(|at| at.since(world.attempts[0]).as_secs() / MINUTE).collect();
        assert_eq!(minutes, [0, 5, 10, 70, 130][..tries], "{first:?}");
        assert!(world.reason.needs_owner());
    }
}

#[test]
fn an_outage_ends_after_five_minutes_connected() {
    for (minutes_between_drops, recoveries) in [(5, 3), (6, 8)] {
        let mut world = connected();
        for _ in 0..8 {
            if world.link == Link::Up {
                world.fail(Cause::Unverified);
            }
            world.run_secs(minutes_between_drops * MINUTE);
        }
        assert_eq!(world.attempts.len(), recoveries);
    }
}

#[test]
fn a_lost_link_waits_a_minute_and_yields_to_a_twin() {
    let mut world = connected();
    world.link = Link::Lost;
    world.run_secs(59);
    assert_eq!(world.keys, []);
    world.has_twin = true;
    world.run_secs(5);
    assert_eq!(world.reason, Reason::Owner(Cause::TakenOver));
    world.has_twin = false;
    world.run_secs(1);
    assert_eq!(world.link, Link::Up);
}

#[test]
fn a_notice_that_we_may_have_missed_is_not_no_notice() {
    for (watched_for, reason) in [(60, Reason::Connected), (1, Reason::Owner(Cause::NotStated))] {
        let mut world = connected();
        (world.link, world.records_failures) = (Link::Lost, false);
        world.footer_watched_since = Some(world.now - Duration::from_secs(watched_for));
        world.run_secs(10 * MINUTE);
        assert_eq!(world.reason, reason);
    }
}

#[test]
fn a_twin_or_a_declined_confirmation_stops_a_rearm() {
    let mut world = failed(Cause::Server);
    world.has_twin = true;
    world.run_secs(MINUTE);
    assert_eq!(world.reason, Reason::Owner(Cause::TakenOver));
    world.open_panel(false);
    world.run_secs(1);
    (world.panel, world.has_twin) = (None, false);
    world.run_secs(600 * MINUTE);
    assert_eq!((world.reason, world.keys.len()), (Reason::Declined, 0));
}

#[test]
fn the_next_watcher_leaves_a_panel_that_may_be_a_persons() {
    let mut world = connected();
    world.insist();
    while !world.keys.contains(&Up) {
        world.run(Duration::from_millis(10));
    }
    world.restart_watcher();
    world.last_key = Some(world.now + Duration::from_secs(5));
    world.open_panel(false);
    world.run_secs(10 * MINUTE);
    assert_eq!(world.outcomes, [Outcome::Abandoned]);
}

#[test]
fn a_hidden_indicator_is_no_loss() {
    for has_files in [true, false] {
        let mut world = connected();
        (world.has_files, world.shows_indicator) = (has_files, false);
        world.run_secs(600 * MINUTE);
        assert_eq!((world.reason, world.keys.len()), (Reason::Connected, 0));
    }
}

#[test]
fn a_stuck_link_is_cycled_after_35_minutes_online() {
    let mut world = connected();
    (world.link, world.is_online) = (Link::Reconnecting, false);
    world.run_secs(600 * MINUTE);
    world.is_online = true;
    world.run_secs(35 * MINUTE - 1);
    assert_eq!(world.keys, []);
    world.run_secs(5);
    assert_eq!((world.link, &world.keys[..]), (Link::Up, &[Command, Enter, Up, Enter, Command, Enter][..]));
}

#[test]
fn our_disconnect_is_not_the_owners_even_to_the_next_watcher() {
    let mut world = connected();
    world.insist();
    while world.link == Link::Up {
        world.run(Duration::from_millis(10));
    }
    world.now = world.now + Duration::from_secs(3600);
    world.restart_watcher();
    world.run_secs(5);
    assert_eq!(world.link, Link::Up);

    world.link = Link::Off { by_owner: true, at: world.now };
    world.run_secs(600 * MINUTE);
    assert_eq!(world.reason, Reason::TurnedOff);
}

#[test]
fn a_surprise_takes_our_text_back_and_the_rearm_goes_on_later() {
    for (is_vim_normal, erasing) in [(false, &[Backspaces][..]), (true, &[Backspaces, Deletes])] {
        let mut world = failed(Cause::Server);
        (world.surprise, world.is_vim_normal) = (Some(Obstacle::Permission), is_vim_normal);
        world.run_secs(MINUTE);
        assert_eq!((&world.keys[1..], world.composer), (erasing, Composer::Empty));
        assert_eq!(world.reason, Reason::Held(Hold::Dialog));
        world.obstacles.clear();
        world.run_secs(1);
        assert_eq!(world.link, Link::Up);
    }
}

#[test]
fn insisting_waits_for_a_person_but_is_refused_by_a_draft() {
    let mut world = failed(Cause::TakenOver);
    world.run_secs(MINUTE);
    world.composer = Composer::Draft;
    world.insist();
    world.run_secs(1);
    world.composer = Composer::Empty;
    world.run_secs(MINUTE);
    assert_eq!((&world.outcomes[..], world.keys.len()), (&[Outcome::Refused(Hold::Draft)][..], 0));

    world.last_key = Some(world.now);
    world.insist();
    world.run_secs(16);
    assert_eq!(world.link, Link::Up);
}

#[test]
fn a_pause_ends_by_itself() {
    let mut world = failed(Cause::Server);
    world.policy.pause(Some(world.now + Duration::from_secs(100)));
    world.restart_watcher();
    world.run_secs(99);
    assert_eq!(world.keys, []);
    world.run_secs(2);
    assert_eq!(world.link, Link::Up);
}

#[test]
fn no_rearm_is_spent_offline_and_a_long_outage_is_given_time_to_heal() {
    for (minutes_offline, seconds_of_grace) in [(9, 0), (11, 120)] {
        let mut world = failed(Cause::Network);
        world.is_online = false;
        world.run_secs(minutes_offline * MINUTE);
        assert_eq!((world.reason, world.keys.len()), (Reason::Offline, 0));
        let back_at = world.now;
        world.is_online = true;
        world.run_secs(5 * MINUTE);
        assert_eq!(world.attempts[0].since(back_at).as_secs(), seconds_of_grace);
    }
}

#[test]
fn a_spent_budget_gets_one_more_try_after_a_wake() {
    let mut world = failed(Cause::Unverified);
    world.refusal = Some(Cause::Unverified);
    world.run_secs(600 * MINUTE);
    world.network.handle_wake(Duration::from_secs(3600), world.now);
    world.run_secs(600 * MINUTE);
    assert_eq!(world.attempts.len(), 4);
}
