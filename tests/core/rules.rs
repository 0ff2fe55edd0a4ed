//! Each row of the table in `docs/recovery.md`.

use std::time::Duration;

use panekeep::claude::Cause;
use panekeep::claude::Keys::{Backspaces, Command as Paste, Deletes, Enter, Up};
use panekeep::core::{Hold, Outcome, Reason};

use crate::model::{Actor, Command, HOUR, Happening, Link, MINUTE, Ms, Obstacle, SECOND, Text, Traits, Typing, World};

const PLAIN: Traits = Traits::PLAIN;

#[test]
fn a_failure_is_rearmed_when_the_wind_down_ends() {
    for has_files in [true, false] {
        let mut world = World::failed(Traits { has_files, needs_consent: true, ..PLAIN }, Cause::Server);
        world.run(9999);
        assert_eq!(world.keys, []);
        world.run(500);
        assert_eq!((world.claude.link, &world.keys[..]), (Link::Up, &[Paste, Enter, Enter][..]));
        world.run(SECOND);
        assert_eq!(world.outcomes, [Outcome::Recovered]);
    }
}

#[test]
fn a_command_that_comes_too_early_closes_its_panel_and_tries_again() {
    let mut world = World::failed(Traits { has_files: false, ..PLAIN }, Cause::Server);
    world.rules.wind_down = Duration::from_secs(6);
    world.run(20 * SECOND);
    assert_eq!((world.claude.link, &world.keys[..]), (Link::Up, &[Paste, Enter, Enter, Paste, Enter][..]));
    assert_eq!(world.policy().attempts(), 1);
}

#[test]
fn what_typing_cannot_fix_needs_the_owner_who_can_insist() {
    use Cause::*;
    for cause in [TakenOver, EndedElsewhere, AccountChanged, Login, Barred, Unrecognised, NotStated] {
        let mut world = World::failed(PLAIN, cause);
        world.run(10 * HOUR);
        assert_eq!((world.reason(), world.keys.len()), (Reason::Owner(cause), 0));
        world.apply_for(Happening::Command(Command::Rearm), SECOND);
        assert_eq!(world.claude.link, Link::Up);
    }
}

#[test]
fn the_last_of_three_connects_waits_an_hour_and_more_are_only_for_the_network_or_the_server() {
    for (first, later, tries) in [
        (Cause::Network, Cause::Network, 4),
        (Cause::Server, Cause::Unverified, 4),
        (Cause::Unverified, Cause::Unverified, 3),
        (Cause::Advised, Cause::Advised, 1),
    ] {
        let mut world = World::failed(PLAIN, first);
        world.refusal = Some(later);
        for _ in 0..150 {
            world.apply_for(Happening::KillWatcher(0), MINUTE);
        }
        let attempts = &world.ledger.attempts;
        let minutes: Vec<Ms> = attempts.iter().map(|at| (at - attempts[0]) / MINUTE).collect();
        assert_eq!(minutes, [0, 5, 65, 125][..tries], "{first:?}");
        assert!(world.reason().needs_owner());
    }
}

#[test]
fn an_outage_ends_after_five_minutes_connected() {
    for (minutes_between_drops, recoveries) in [(5, 3), (6, 8)] {
        let mut world = World::connected(PLAIN);
        for _ in 0..8 {
            world.apply_for(Happening::Link(Link::Failed(Cause::Unverified)), minutes_between_drops * MINUTE);
        }
        assert_eq!(world.ledger.attempts.len(), recoveries);
    }
}

#[test]
fn a_lost_link_waits_a_minute_and_yields_to_a_twin() {
    let mut world = World::connected(PLAIN);
    world.apply_for(Happening::Link(Link::Lost), 59 * SECOND);
    assert_eq!(world.keys, []);
    world.apply_for(Happening::Twin(6 * SECOND), 5 * SECOND);
    assert_eq!(world.reason(), Reason::Owner(Cause::TakenOver));
    world.run(2 * SECOND);
    assert_eq!(world.claude.link, Link::Up);
}

#[test]
fn a_notice_that_we_may_have_missed_is_not_no_notice() {
    for (watched_for, reason) in [(MINUTE, Reason::Connected), (SECOND, Reason::Owner(Cause::NotStated))] {
        let mut world = World::connected(Traits { records_failures: false, ..PLAIN });
        world.run(watched_for);
        world.apply_for(Happening::Link(Link::Lost), 10 * MINUTE);
        assert_eq!(world.reason(), reason);
    }
}

#[test]
fn a_twin_or_a_declined_confirmation_stops_a_rearm() {
    let mut world = World::failed(Traits { needs_consent: true, ..PLAIN }, Cause::Server);
    world.apply_for(Happening::Twin(2 * MINUTE), MINUTE);
    assert_eq!(world.reason(), Reason::Owner(Cause::TakenOver));
    world.apply_for(Happening::Type(Typing::RunCommand), SECOND);
    world.apply_for(Happening::Type(Typing::Escape), 10 * HOUR);
    assert_eq!((world.reason(), world.keys.len()), (Reason::Declined, 0));
}

#[test]
fn the_next_watcher_leaves_a_panel_that_may_be_a_persons() {
    let mut world = World::connected(PLAIN);
    world.command(Command::Rearm);
    world.run_to_keys(Up);
    world.kill_watcher(10 * SECOND);
    world.type_in(Typing::Escape);
    world.apply_for(Happening::Type(Typing::RunCommand), 10 * MINUTE);
    assert_eq!((&world.outcomes[..], world.claude.panel.is_some()), (&[Outcome::Abandoned][..], true));
}

#[test]
fn a_hidden_indicator_is_no_loss() {
    for has_files in [true, false] {
        let mut world = World::connected(Traits { has_files, ..PLAIN });
        world.traits.shows_indicator = false;
        world.changed();
        world.run(10 * HOUR);
        assert_eq!((world.reason(), world.keys.len()), (Reason::Connected, 0));
    }
}

#[test]
fn a_stuck_link_is_cycled_after_35_minutes_online() {
    let mut world = World::connected(PLAIN);
    world.apply(Happening::Online(false));
    world.apply_for(Happening::Link(Link::Reconnecting), 10 * HOUR);
    world.apply_for(Happening::Online(true), 35 * MINUTE - SECOND);
    assert_eq!(world.keys, []);
    world.run(5 * SECOND);
    assert_eq!((world.claude.link, &world.keys[..]), (Link::Up, &[Paste, Enter, Up, Enter, Paste, Enter][..]));
}

#[test]
fn our_disconnect_is_not_the_owners_even_to_the_next_watcher() {
    let mut world = World::connected(PLAIN);
    world.command(Command::Rearm);
    assert!(world.run_until(MINUTE, |world| world.claude.link == Link::Off(Actor::Panekeep)));
    world.apply_for(Happening::KillWatcher(HOUR), HOUR + 5 * SECOND);
    assert_eq!(world.claude.link, Link::Up);

    world.apply_for(Happening::Type(Typing::TurnOff), 10 * HOUR);
    assert_eq!(world.reason(), Reason::TurnedOff);
}

#[test]
fn a_surprise_takes_our_text_back_and_the_rearm_goes_on_later() {
    for (is_vim_normal, erasing) in [(false, &[Backspaces][..]), (true, &[Backspaces, Deletes])] {
        let mut world = World::failed(Traits { is_vim_normal, ..PLAIN }, Cause::Server);
        world.run_to_keys(Paste);
        world.apply_for(Happening::Obstruct(Obstacle::Permission, MINUTE), MINUTE - SECOND);
        assert_eq!((&world.keys[1..], world.claude.text), (erasing, Text::Empty));
        assert_eq!(world.reason(), Reason::Held(Hold::Dialog));
        world.run(2 * SECOND);
        assert_eq!(world.claude.link, Link::Up);
    }
}

#[test]
fn insisting_waits_for_a_person_but_is_refused_by_a_draft() {
    let mut world = World::failed(PLAIN, Cause::TakenOver);
    world.apply_for(Happening::Type(Typing::Draft), MINUTE);
    world.apply_for(Happening::Command(Command::Rearm), SECOND);
    world.apply_for(Happening::Type(Typing::Erase), MINUTE);
    assert_eq!((&world.outcomes[..], world.keys.len()), (&[Outcome::Refused(Hold::Draft)][..], 0));

    world.type_in(Typing::Elsewhere);
    world.apply_for(Happening::Command(Command::Rearm), 17 * SECOND);
    assert_eq!(world.claude.link, Link::Up);
}

#[test]
fn a_pause_ends_by_itself() {
    let mut world = World::failed(PLAIN, Cause::Server);
    world.command(Command::Pause(Some(100 * SECOND)));
    world.apply_for(Happening::KillWatcher(0), 99 * SECOND);
    assert_eq!(world.keys, []);
    world.run(2 * SECOND);
    assert_eq!(world.claude.link, Link::Up);
}

#[test]
fn no_rearm_is_spent_offline_and_a_long_outage_is_given_time_to_heal() {
    for (minutes_offline, seconds_of_grace) in [(9, 0), (11, 120)] {
        let mut world = World::failed(PLAIN, Cause::Network);
        world.apply_for(Happening::Online(false), minutes_offline * MINUTE);
        assert_eq!((world.reason(), world.keys.len()), (Reason::Offline, 0));
        let back_at = world.now;
        world.apply_for(Happening::Online(true), 5 * MINUTE);
        assert_eq!((world.ledger.attempts[0] - back_at) / SECOND, seconds_of_grace);
    }
}

#[test]
fn a_spent_budget_gets_one_more_try_after_a_wake() {
    let mut world = World::failed(PLAIN, Cause::Unverified);
    world.apply_for(Happening::Refuse(Some(Cause::Unverified)), 10 * HOUR);
    world.apply_for(Happening::Sleep(HOUR), 10 * HOUR);
    assert_eq!(world.ledger.attempts.len(), 4);
}

#[test]
fn an_unknown_cause_is_not_tried_once_the_budget_is_spent() {
    let mut world = World::failed(PLAIN, Cause::Unverified);
    world.apply_for(Happening::Refuse(Some(Cause::Unverified)), 6 * MINUTE);
    world.apply_for(Happening::Refuse(Some(Cause::Advised)), 10 * HOUR);
    assert_eq!(world.ledger.attempts.len(), 3);
}
