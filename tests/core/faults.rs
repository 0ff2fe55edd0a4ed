//! Faults of the kinds that the simulation finds, each told as its shortest story. The referee judges these too.

use panekeep::claude::Cause;
use panekeep::claude::Keys::{self, Backspaces, Command as Paste, Enter, Up};
use panekeep::core::{Reason, RevivalState, Trouble};

use crate::model::Happening::{self, KillWatcher, Obstruct, Refuse, SetClock, Type};
use crate::model::{Actor, Command, Crash, Death, HOUR, Link, MINUTE, Obstacle, SECOND, Text, Traits, Typing, World};

const PLAIN: Traits = Traits::PLAIN;
const OLD_RELEASE: Traits = Traits { records_failures: false, ..PLAIN };

fn stuck(traits: Traits) -> World {
    let mut world = World::connected(traits);
    world.set_link(Link::Reconnecting);
    world
}

fn kept() -> World {
    let mut world = World::connected(PLAIN);
    world.keep(true, false);
    world
}

#[test]
fn a_clock_set_forwards_does_not_age_a_key() {
    for is_watched in [true, false] {
        let mut world = World::failed(PLAIN, Cause::Server);
        world.run(9 * SECOND);
        if !is_watched {
            world.kill_watcher(SECOND);
        }
        world.type_in(Typing::Elsewhere);
        world.apply_for(SetClock(HOUR), 14 * SECOND);
        assert_eq!(world.keys, []);
        world.run(3 * SECOND);
        assert_eq!(world.claude.link, Link::Up);
    }
}

#[test]
fn a_clock_set_backwards_does_not_hold_a_rearm_until_it_catches_up() {
    let mut world = World::failed(PLAIN, Cause::Server);
    world.type_in(Typing::Elsewhere);
    world.apply_for(SetClock(-24 * HOUR), 17 * SECOND);
    assert_eq!(world.claude.link, Link::Up);
}

#[test]
fn the_owners_disconnect_is_not_taken_for_one_that_we_stored_and_never_sent() {
    let mut world = stuck(PLAIN);
    world.run_to_crash(3, MINUTE);
    world.apply_for(Type(Typing::Enter), HOUR);
    assert_eq!((world.claude.link, world.reason()), (Link::Off(Actor::Person), Reason::TurnedOff));
}

#[test]
fn a_link_that_returns_behind_our_panel_is_not_disconnected() {
    let mut world = stuck(PLAIN);
    world.run_to_keys(Paste);
    world.apply_for(Happening::Link(Link::Up), MINUTE);
    assert_eq!((world.claude.link, world.ledger.attempts.len(), world.claude.panel.is_some()), (Link::Up, 0, false));
}

#[test]
fn declining_the_confirmation_that_we_opened_counts() {
    let mut world = World::failed(Traits { needs_consent: true, ..PLAIN }, Cause::Server);
    world.run_to_keys(Enter);
    world.run(100);
    world.apply_for(Type(Typing::Escape), 10 * HOUR);
    assert_eq!((world.reason(), &world.keys[..]), (Reason::Declined, &[Paste, Enter][..]));
}

#[test]
fn a_panel_that_a_person_opens_while_tmux_hangs_is_theirs() {
    let mut world = World::failed(Traits { needs_consent: true, ..PLAIN }, Cause::Server);
    world.run_to_keys(Enter);
    world.next_hang = Some(true);
    world.run_to_keys(Enter);
    world.apply_for(Type(Typing::RunCommand), HOUR);
    assert_eq!((&world.keys[..], world.claude.panel.is_some()), (&[Paste, Enter, Enter][..], true));
}

#[test]
fn an_arrow_that_tmux_may_have_lost_is_sent_again() {
    let mut world = stuck(PLAIN);
    world.run_to_keys(Enter);
    world.next_hang = Some(false);
    world.run(MINUTE);
    assert_eq!((world.claude.link, &world.keys[..]), (Link::Up, &[Paste, Enter, Up, Enter, Paste, Enter][..]));
}

#[test]
fn a_half_entered_command_is_finished_wherever_the_watcher_dies() {
    for acts in 0..6 {
        for crash in [Crash::Before { acts, down_for: SECOND }, Crash::After { acts, down_for: SECOND }] {
            let mut world = stuck(PLAIN);
            world.apply_for(Happening::Crash(crash), 80 * MINUTE);
            assert_eq!((world.crash, world.claude.link, world.claude.text), (None, Link::Up, Text::Empty), "{crash:?}");
        }
    }
}

#[test]
fn an_erasure_that_was_stored_and_never_sent_is_made_by_the_next_watcher() {
    let mut world = World::failed(PLAIN, Cause::Server);
    world.run_to_keys(Paste);
    world.apply(Obstruct(Obstacle::Turn, MINUTE));
    world.run_to_crash(0, SECOND);
    world.run(2 * MINUTE);
    assert_eq!((world.claude.link, &world.keys[..]), (Link::Up, &[Paste, Backspaces, Paste, Enter][..]));
}

#[test]
fn our_text_is_not_given_up_while_it_is_out_of_reach() {
    for obstacle in [Obstacle::FocusElsewhere, Obstacle::Unreadable] {
        let mut world = World::failed(PLAIN, Cause::Server);
        world.run_to_crash(1, SECOND);
        world.apply_for(Obstruct(obstacle, MINUTE), 2 * MINUTE);
        assert_eq!((world.claude.link, world.claude.text), (Link::Up, Text::Empty), "{obstacle:?}");
    }
}

#[test]
fn the_cooldown_runs_from_the_end_of_a_recovery_that_was_held_up() {
    let mut world = World::failed(PLAIN, Cause::Server);
    world.run_to_crash(1, HOUR);
    world.apply_for(Refuse(Some(Cause::Server)), HOUR + 4 * MINUTE);
    assert_eq!(world.ledger.attempts.len(), 1);
}

#[test]
fn a_recovery_that_outlasts_its_outage_is_charged_to_the_next() {
    let mut world = stuck(PLAIN);
    world.run_to_keys(Paste);
    world.apply(Happening::Link(Link::Up));
    world.run_to_keys(Up);
    world.apply_for(Obstruct(Obstacle::Turn, 20 * MINUTE), 10 * MINUTE);
    world.apply(Refuse(Some(Cause::Server)));
    world.apply_for(Happening::Link(Link::Failed(Cause::Server)), HOUR);
    assert_eq!((world.ledger.attempts.len(), world.policy().attempts()), (2, 2));
}

#[test]
fn a_takeover_that_only_the_footer_showed_is_not_forgotten_when_a_file_event_is_lost() {
    let mut world = World::connected(OLD_RELEASE);
    world.run(HOUR);
    world.apply_for(Happening::Link(Link::Failed(Cause::TakenOver)), SECOND);
    world.misses_file_events = true;
    world.run(16 * SECOND);
    world.apply_for(Happening::ScrollAway, HOUR);
    assert!(world.reason().needs_owner() && world.keys.is_empty());
}

#[test]
fn a_remembered_cause_is_not_trusted_after_the_command_has_run_unseen() {
    let mut world = World::failed(OLD_RELEASE, Cause::Server);
    world.run(SECOND);
    world.apply_for(KillWatcher(10 * MINUTE), MINUTE);
    world.apply_for(Type(Typing::RunCommand), MINUTE);
    world.apply_for(Happening::Link(Link::Failed(Cause::TakenOver)), HOUR);
    assert_eq!((world.reason(), world.keys.len()), (Reason::Owner(Cause::NotStated), 0));
}

#[test]
fn a_remembered_cause_ends_when_the_transcript_shows_the_link_back() {
    let mut world = World::failed(PLAIN, Cause::Login);
    world.run(SECOND);
    world.apply_for(KillWatcher(10 * MINUTE), MINUTE);
    world.apply_for(Type(Typing::RunCommand), MINUTE);
    world.apply_for(Happening::Link(Link::Lost), HOUR);
    assert_eq!(world.claude.link, Link::Up);
}

#[test]
fn our_text_is_not_submitted_after_it_has_hidden_the_only_witness() {
    let mut world = stuck(Traits { has_files: false, ..PLAIN });
    world.run_to_keys(Paste);
    world.apply(Obstruct(Obstacle::CopyMode, MINUTE));
    world.apply_for(Happening::Link(Link::Failed(Cause::TakenOver)), HOUR);
    assert_eq!((world.reason(), &world.keys[..]), (Reason::Owner(Cause::TakenOver), &[Paste, Backspaces][..]));
}

#[test]
fn a_message_that_cannot_be_erased_expires_without_spinning() {
    let mut world = World::connected(Traits { is_vim_normal: true, ..PLAIN });
    world.command(Command::Send);
    world.run_to_keys(Keys::Text);
    world.apply(Obstruct(Obstacle::Turn, HOUR));
    world.run_to_keys(Backspaces);
    world.apply_for(Obstruct(Obstacle::CopyMode, HOUR), 11 * MINUTE);
    assert!(!world.policy().has_messages());
}

#[test]
fn a_slow_erasure_of_a_message_is_not_followed_by_deletes() {
    let mut world = World::connected(PLAIN);
    world.command(Command::Send);
    world.run_to_keys(Keys::Text);
    world.reading_lag = SECOND;
    world.apply_for(Obstruct(Obstacle::Turn, HOUR), MINUTE);
    assert_eq!(world.keys, [Keys::Text, Backspaces]);
}

#[test]
fn a_restart_that_was_stored_and_never_signalled_passes_the_gate_again() {
    let mut world = kept();
    world.command(Command::Restart { at_once: false });
    world.run_to_crash(0, HOUR);
    world.apply_for(Type(Typing::Draft), 2 * HOUR);
    assert_eq!((world.claude.id, world.claude.text), (1, Text::Draft));
    world.apply_for(Type(Typing::Erase), MINUTE);
    assert_eq!(world.claude.id, 2);
}

#[test]
fn a_stop_during_a_launch_outlives_the_watcher() {
    let mut world = kept();
    world.end_claude(Death::Killed);
    assert!(world.run_until(MINUTE, |world| world.claude.is_alive));
    world.command(Command::Stop);
    world.apply_for(KillWatcher(SECOND), MINUTE);
    assert_eq!((world.claude.id, world.claude.is_alive), (2, false));
}

#[test]
fn quick_deaths_and_their_backoff_outlive_the_watcher() {
    let mut world = kept();
    let mut launched_at = Vec::new();
    while launched_at.len() < 10 {
        world.apply_for(KillWatcher(0), 0);
        world.apply_for(Happening::Die(Death::Crashed), SECOND);
        world.kill_watcher(0);
        if !world.run_until(MINUTE, |world| world.claude.is_alive) {
            break;
        }
        launched_at.push(world.now / SECOND);
        world.run(0);
    }
    assert_eq!(launched_at.windows(2).map(|pair| pair[1] - pair[0]).collect::<Vec<_>>(), [1, 2, 4, 8]);
    assert!(matches!(world.watcher.kept.unwrap().keeping, RevivalState::Stuck(Trouble::CrashLoop(_))));
}
