//! Each row of the table in `docs/recovery.md`.

use std::time::Duration;

use panekeep::claude::Cause;
use panekeep::claude::Keys::{Backspaces, Command as Paste, Deletes, Enter, Up};
use panekeep::core::{Hold, Outcome, Reason};

use crate::model::{
    Actor, Command, Disturbance, HOUR, Link, MINUTE, Ms, Obstacle, SECOND, Story, Text, Traits,
    Typing,
};

const PLAIN: Traits = Traits::PLAIN;

#[test]
fn a_failure_is_rearmed_when_the_wind_down_ends() {
    for has_files in [true, false] {
        let mut story = Story::failed(
            Traits {
                has_files,
                needs_consent: true,
                ..PLAIN
            },
            Cause::Server,
        );
        story.run(9999);
        assert_eq!(story.keys, []);
        story.run(500);
        assert_eq!(
            (story.claude.link, &story.keys[..]),
            (Link::Up, &[Paste, Enter, Enter][..])
        );
        story.run(SECOND);
        assert_eq!(story.outcomes, [Outcome::Recovered]);
    }
}

#[test]
fn a_command_that_comes_too_early_closes_its_panel_and_tries_again() {
    let mut story = Story::failed(
        Traits {
            has_files: false,
            ..PLAIN
        },
        Cause::Server,
    );
    story.configure(|config| config.rules.wind_down = Duration::from_secs(6));
    story.run(20 * SECOND);
    assert_eq!(
        (story.claude.link, &story.keys[..]),
        (Link::Up, &[Paste, Enter, Enter, Paste, Enter][..])
    );
    assert_eq!(story.summary().attempts, 1);
}

#[test]
fn what_typing_cannot_fix_needs_the_owner_who_can_force_it() {
    use Cause::*;
    for cause in [
        TakenOver,
        EndedElsewhere,
        AccountChanged,
        Login,
        Barred,
        Unrecognised,
        NotStated,
    ] {
        let mut story = Story::failed(PLAIN, cause);
        story.run(10 * HOUR);
        assert_eq!(
            (story.reason(), story.keys.len()),
            (Reason::Owner(cause), 0)
        );
        story.apply_for(Disturbance::Command(Command::Rearm), SECOND);
        assert_eq!(story.claude.link, Link::Up);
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
        let mut story = Story::failed(PLAIN, first);
        story.world.machine.refusal = Some(later);
        for _ in 0..150 {
            story.apply_for(Disturbance::KillWatcher(0), MINUTE);
        }
        let attempts = &story.history.attempts;
        let minutes: Vec<Ms> = attempts
            .iter()
            .map(|at| (at - attempts[0]) / MINUTE)
            .collect();
        assert_eq!(minutes, [0, 5, 65, 125][..tries], "{first:?}");
        assert!(story.reason().needs_owner());
    }
}

#[test]
fn an_outage_ends_after_five_minutes_connected() {
    for (minutes_between_drops, recoveries) in [(5, 3), (6, 8)] {
        let mut story = Story::connected(PLAIN);
        for _ in 0..8 {
            story.apply_for(
                Disturbance::Link(Link::Failed(Cause::Unverified)),
                minutes_between_drops * MINUTE,
            );
        }
        assert_eq!(story.history.attempts.len(), recoveries);
    }
}

#[test]
fn a_lost_link_waits_a_minute_and_yields_to_a_duplicate() {
    let mut story = Story::connected(PLAIN);
    story.apply_for(Disturbance::Link(Link::Lost), 59 * SECOND);
    assert_eq!(story.keys, []);
    story.apply_for(Disturbance::Duplicate(6 * SECOND), 5 * SECOND);
    assert_eq!(story.reason(), Reason::Owner(Cause::TakenOver));
    story.run(2 * SECOND);
    assert_eq!(story.claude.link, Link::Up);
}

#[test]
fn a_notice_that_we_may_have_missed_is_not_no_notice() {
    for (watched_for, reason) in [
        (MINUTE, Reason::Connected),
        (SECOND, Reason::Owner(Cause::NotStated)),
    ] {
        let mut story = Story::connected(Traits {
            records_failures: false,
            ..PLAIN
        });
        story.run(watched_for);
        story.apply_for(Disturbance::Link(Link::Lost), 10 * MINUTE);
        assert_eq!(story.reason(), reason);
    }
}

#[test]
fn a_duplicate_or_a_declined_confirmation_stops_a_rearm() {
    let mut story = Story::failed(
        Traits {
            needs_consent: true,
            ..PLAIN
        },
        Cause::Server,
    );
    story.apply_for(Disturbance::Duplicate(2 * MINUTE), MINUTE);
    assert_eq!(story.reason(), Reason::Owner(Cause::TakenOver));
    story.apply_for(Disturbance::Type(Typing::RunCommand), SECOND);
    story.apply_for(Disturbance::Type(Typing::Escape), 10 * HOUR);
    assert_eq!((story.reason(), story.keys.len()), (Reason::Declined, 0));
}

#[test]
fn the_next_watcher_leaves_a_panel_that_may_be_a_persons() {
    let mut story = Story::connected(PLAIN);
    story.command(Command::Rearm);
    story.run_to_keys(Up);
    story.kill_watcher(10 * SECOND);
    story.type_in(Typing::Escape);
    story.apply_for(Disturbance::Type(Typing::RunCommand), 10 * MINUTE);
    assert_eq!(
        (&story.outcomes[..], story.claude.panel.is_some()),
        (&[Outcome::Abandoned][..], true)
    );
}

#[test]
fn a_hidden_indicator_is_no_loss() {
    for has_files in [true, false] {
        let mut story = Story::connected(Traits { has_files, ..PLAIN });
        story.hide_indicator();
        story.run(10 * HOUR);
        assert_eq!((story.reason(), story.keys.len()), (Reason::Connected, 0));
    }
}

#[test]
fn a_stuck_link_is_cycled_after_35_minutes_online() {
    let mut story = Story::connected(PLAIN);
    story.apply(Disturbance::Online(false));
    story.apply_for(Disturbance::Link(Link::Reconnecting), 10 * HOUR);
    story.apply_for(Disturbance::Online(true), 35 * MINUTE - SECOND);
    assert_eq!(story.keys, []);
    story.run(5 * SECOND);
    assert_eq!(
        (story.claude.link, &story.keys[..]),
        (Link::Up, &[Paste, Enter, Up, Enter, Paste, Enter][..])
    );
}

#[test]
fn our_disconnect_is_not_the_owners_even_to_the_next_watcher() {
    let mut story = Story::connected(PLAIN);
    story.command(Command::Rearm);
    assert!(story.run_until(MINUTE, |it| it.claude.link == Link::Off(Actor::Panekeep)));
    story.apply_for(Disturbance::KillWatcher(HOUR), HOUR + 5 * SECOND);
    assert_eq!(story.claude.link, Link::Up);

    story.apply_for(Disturbance::Type(Typing::TurnOff), 10 * HOUR);
    assert_eq!(story.reason(), Reason::TurnedOff);
}

#[test]
fn a_surprise_takes_our_text_back_and_the_rearm_goes_on_later() {
    for (is_vim_normal, erasing) in [(false, &[Backspaces][..]), (true, &[Backspaces, Deletes])] {
        let mut story = Story::failed(
            Traits {
                is_vim_normal,
                ..PLAIN
            },
            Cause::Server,
        );
        story.run_to_keys(Paste);
        story.apply_for(
            Disturbance::Obstruct(Obstacle::Permission, MINUTE),
            MINUTE - SECOND,
        );
        assert_eq!(
            (&story.keys[1..], story.claude.text),
            (erasing, Text::Empty)
        );
        assert_eq!(story.reason(), Reason::Held(Hold::Dialog));
        story.run(2 * SECOND);
        assert_eq!(story.claude.link, Link::Up);
    }
}

#[test]
fn a_forced_rearm_waits_for_a_person_but_is_refused_by_a_draft() {
    let mut story = Story::failed(PLAIN, Cause::TakenOver);
    story.apply_for(Disturbance::Type(Typing::Draft), MINUTE);
    story.apply_for(Disturbance::Command(Command::Rearm), SECOND);
    story.apply_for(Disturbance::Type(Typing::Erase), MINUTE);
    assert_eq!(
        (&story.outcomes[..], story.keys.len()),
        (&[Outcome::Refused(Hold::Draft)][..], 0)
    );

    story.type_in(Typing::Elsewhere);
    story.apply_for(Disturbance::Command(Command::Rearm), 17 * SECOND);
    assert_eq!(story.claude.link, Link::Up);
}

#[test]
fn a_pause_ends_by_itself() {
    let mut story = Story::failed(PLAIN, Cause::Server);
    story.succeeds(Command::Pause(Some(100 * SECOND)));
    story.apply_for(Disturbance::KillWatcher(0), 99 * SECOND);
    assert_eq!(story.keys, []);
    story.run(2 * SECOND);
    assert_eq!(story.claude.link, Link::Up);
}

#[test]
fn no_rearm_is_spent_offline_and_a_long_outage_is_given_time_to_heal() {
    for (minutes_offline, seconds_of_grace) in [(9, 0), (11, 120)] {
        let mut story = Story::failed(PLAIN, Cause::Network);
        story.apply_for(Disturbance::Online(false), minutes_offline * MINUTE);
        assert_eq!((story.reason(), story.keys.len()), (Reason::Offline, 0));
        let back_at = story.now();
        story.apply_for(Disturbance::Online(true), 5 * MINUTE);
        assert_eq!(
            (story.history.attempts[0] - back_at) / SECOND,
            seconds_of_grace
        );
    }
}

#[test]
fn a_spent_budget_gets_one_more_try_after_a_wake() {
    let mut story = Story::failed(PLAIN, Cause::Unverified);
    story.apply_for(Disturbance::Refuse(Some(Cause::Unverified)), 10 * HOUR);
    story.apply_for(Disturbance::Sleep(HOUR), 10 * HOUR);
    assert_eq!(story.history.attempts.len(), 4);
}

#[test]
fn an_unknown_cause_is_not_tried_once_the_budget_is_spent() {
    let mut story = Story::failed(PLAIN, Cause::Unverified);
    story.apply_for(Disturbance::Refuse(Some(Cause::Unverified)), 6 * MINUTE);
    story.apply_for(Disturbance::Refuse(Some(Cause::Advised)), 10 * HOUR);
    assert_eq!(story.history.attempts.len(), 3);
}
