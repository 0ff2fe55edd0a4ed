//! Faults of the kinds that the simulation finds, each told as its shortest story. The safety
//! checks hold in these too.

use panekeep::claude::Keys::{self, Backspaces, Command as Paste, Enter, Up};
use panekeep::claude::{Cause, Choice};
use panekeep::core::{
    Occurrence, OrderKind, Outcome, Query, Reason, Reply, RevivalState, SendOutcome, Status,
    Trouble,
};

use crate::model::Disturbance::{self, KillWatcher, Obstruct, Refuse, SetClock, Type};
use crate::model::{
    Actor, Command, Crash, Death, HOUR, Link, MINUTE, Obstacle, SECOND, Story, Text, Traits, Typing,
};

const PLAIN: Traits = Traits::PLAIN;
const OLD_RELEASE: Traits = Traits {
    records_failures: false,
    ..PLAIN
};

fn stuck(traits: Traits) -> Story {
    let mut story = Story::connected(traits);
    story.set_link(Link::Reconnecting);
    story
}

#[test]
fn a_clock_set_forwards_does_not_age_a_key() {
    for is_watched in [true, false] {
        let mut story = Story::failed(PLAIN, Cause::Server);
        story.run(9 * SECOND);
        if !is_watched {
            story.kill_watcher(SECOND);
        }
        story.type_in(Typing::Elsewhere);
        story.apply_for(SetClock(HOUR), 14 * SECOND);
        assert_eq!(story.keys, []);
        story.run(3 * SECOND);
        assert_eq!(story.claude.link, Link::Up);
    }
}

#[test]
fn a_clock_set_backwards_does_not_hold_a_rearm_until_it_catches_up() {
    let mut story = Story::failed(PLAIN, Cause::Server);
    story.type_in(Typing::Elsewhere);
    story.apply_for(SetClock(-24 * HOUR), 17 * SECOND);
    assert_eq!(story.claude.link, Link::Up);
}

#[test]
fn a_panel_is_left_if_a_clock_set_backwards_dates_a_key_after_ours() {
    let mut story = Story::connected(PLAIN);
    story.type_in(Typing::Elsewhere);
    story.apply_for(SetClock(-30 * SECOND), SECOND);
    story.command(Command::Rearm);
    story.run_to_keys(Enter);
    story.apply_for(KillWatcher(MINUTE), 2 * MINUTE);
    assert_eq!(story.outcomes, [Outcome::Abandoned]);
    story.world.calm_down();
}

#[test]
fn the_owners_disconnect_is_not_taken_for_one_that_we_stored_and_never_sent() {
    let mut story = stuck(PLAIN);
    story.run_to_crash(3, MINUTE);
    story.apply_for(Type(Typing::Enter), HOUR);
    assert_eq!(
        (story.claude.link, story.reason()),
        (Link::Off(Actor::Person), Reason::TurnedOff)
    );
}

#[test]
fn a_link_that_returns_behind_our_panel_is_not_disconnected() {
    let mut story = stuck(PLAIN);
    story.run_to_keys(Paste);
    story.apply_for(Disturbance::Link(Link::Up), MINUTE);
    assert_eq!(
        (
            story.claude.link,
            story.history.attempts.len(),
            story.claude.panel.is_some()
        ),
        (Link::Up, 0, false)
    );
}

#[test]
fn declining_the_confirmation_that_we_opened_counts() {
    let mut story = Story::failed(
        Traits {
            needs_consent: true,
            ..PLAIN
        },
        Cause::Server,
    );
    story.run_to_keys(Enter);
    story.run(100);
    story.apply_for(Type(Typing::Escape), 10 * HOUR);
    assert_eq!(
        (story.reason(), &story.keys[..]),
        (Reason::Declined, &[Paste, Enter][..])
    );
}

#[test]
fn a_confirmation_that_was_accepted_unseen_does_not_count_against_a_later_failure() {
    let mut story = Story::failed(
        Traits {
            needs_consent: true,
            ..PLAIN
        },
        Cause::Login,
    );
    story.run(MINUTE);
    story.apply_for(Type(Typing::RunCommand), SECOND);
    story.kill_watcher(10 * MINUTE);
    story.apply_for(Type(Typing::Enter), MINUTE);
    story.apply_for(Disturbance::Link(Link::Failed(Cause::Server)), HOUR);
    assert_eq!(story.claude.link, Link::Up);
}

#[test]
fn a_panel_that_a_person_opens_while_tmux_hangs_is_theirs() {
    let mut story = Story::failed(
        Traits {
            needs_consent: true,
            ..PLAIN
        },
        Cause::Server,
    );
    story.run_to_keys(Enter);
    story.next_hang = Some(true);
    story.run_to_keys(Enter);
    story.apply_for(Type(Typing::RunCommand), HOUR);
    assert_eq!(
        (&story.keys[..], story.claude.panel.is_some()),
        (&[Paste, Enter, Enter][..], true)
    );
}

#[test]
fn a_panel_that_a_person_swaps_for_ours_out_of_sight_is_theirs() {
    let mut story = stuck(PLAIN);
    story.run_to_keys(Enter);
    story.apply_for(Obstruct(Obstacle::Turn, 5 * MINUTE), MINUTE);
    story.apply_for(Disturbance::HangServer(MINUTE), 10 * SECOND);
    story.type_in(Typing::Escape);
    story.apply_for(Type(Typing::RunCommand), HOUR);
    assert_eq!(
        (&story.keys[..], story.claude.panel.is_some()),
        (&[Paste, Enter][..], true)
    );
}

#[test]
fn an_owner_who_keeps_changing_their_mind_is_not_left_with_our_panel() {
    let mut story = Story::connected(PLAIN);
    story.reading_lag = 100;
    let await_focus = |story: &mut Story, focus| {
        assert!(story.run_until(MINUTE, |it| {
            it.claude.panel.is_some_and(|panel| panel.focus == focus)
        }));
    };
    for _ in 0..5 {
        story.command(Command::Rearm);
        await_focus(&mut story, Choice::Disconnect);
        story.apply(Disturbance::Leave);
        await_focus(&mut story, Choice::Continue);
    }
    story.run(MINUTE);
    assert_eq!(
        (story.reason(), story.claude.panel.is_some()),
        (Reason::Connected, false)
    );
}

#[test]
fn an_arrow_that_tmux_may_have_lost_is_sent_again() {
    let mut story = stuck(PLAIN);
    story.run_to_keys(Enter);
    story.next_hang = Some(false);
    story.run(MINUTE);
    assert_eq!(
        (story.claude.link, &story.keys[..]),
        (Link::Up, &[Paste, Enter, Up, Enter, Paste, Enter][..])
    );
}

#[test]
fn a_half_entered_command_is_finished_wherever_the_watcher_dies() {
    for acts in 0..6 {
        for crash in [
            Crash::Before {
                acts,
                down_for: SECOND,
            },
            Crash::After {
                acts,
                down_for: SECOND,
            },
        ] {
            let mut story = stuck(PLAIN);
            story.apply_for(Disturbance::Crash(crash), 80 * MINUTE);
            assert_eq!(
                (story.world.crash, story.claude.link, story.claude.text),
                (None, Link::Up, Text::Empty),
                "{crash:?}"
            );
        }
    }
}

#[test]
fn an_erasure_that_was_stored_and_never_sent_is_made_by_the_next_watcher() {
    let mut story = Story::failed(PLAIN, Cause::Server);
    story.run_to_keys(Paste);
    story.apply(Obstruct(Obstacle::Turn, MINUTE));
    story.run_to_crash(0, SECOND);
    story.run(2 * MINUTE);
    assert_eq!(
        (story.claude.link, &story.keys[..]),
        (Link::Up, &[Paste, Backspaces, Paste, Enter][..])
    );
}

#[test]
fn our_text_is_not_given_up_while_it_is_out_of_reach() {
    for obstacle in [Obstacle::FocusElsewhere, Obstacle::Unreadable] {
        let mut story = Story::failed(PLAIN, Cause::Server);
        story.run_to_crash(1, SECOND);
        story.apply_for(Obstruct(obstacle, MINUTE), 2 * MINUTE);
        assert_eq!(
            (story.claude.link, story.claude.text),
            (Link::Up, Text::Empty),
            "{obstacle:?}"
        );
    }
}

#[test]
fn the_cooldown_runs_from_the_end_of_a_recovery_that_was_held_up() {
    let mut story = Story::failed(PLAIN, Cause::Server);
    story.run_to_crash(1, HOUR);
    story.apply_for(Refuse(Some(Cause::Server)), HOUR + 4 * MINUTE);
    assert_eq!(story.history.attempts.len(), 1);
}

#[test]
fn a_recovery_that_outlasts_its_outage_is_charged_to_the_next() {
    let mut story = stuck(PLAIN);
    story.run_to_keys(Paste);
    story.apply(Disturbance::Link(Link::Up));
    story.run_to_keys(Up);
    story.apply_for(Obstruct(Obstacle::Turn, 20 * MINUTE), 10 * MINUTE);
    story.apply(Refuse(Some(Cause::Server)));
    story.apply_for(Disturbance::Link(Link::Failed(Cause::Server)), HOUR);
    assert_eq!(
        (story.history.attempts.len(), story.summary().attempts),
        (2, 2)
    );
}

#[test]
fn a_takeover_that_only_the_footer_showed_is_not_forgotten_when_a_file_event_is_lost() {
    let mut story = Story::connected(OLD_RELEASE);
    story.run(HOUR);
    story.apply_for(Disturbance::Link(Link::Failed(Cause::TakenOver)), SECOND);
    story.misses_file_events = true;
    story.run(16 * SECOND);
    story.apply_for(Disturbance::ScrollAway, HOUR);
    assert!(story.reason().needs_owner() && story.keys.is_empty());
}

#[test]
fn a_remembered_cause_is_not_trusted_after_the_command_has_run_unseen() {
    let mut story = Story::failed(OLD_RELEASE, Cause::Server);
    story.run(SECOND);
    story.apply_for(KillWatcher(10 * MINUTE), MINUTE);
    story.apply_for(Type(Typing::RunCommand), MINUTE);
    story.apply_for(Disturbance::Link(Link::Failed(Cause::TakenOver)), HOUR);
    assert_eq!(
        (story.reason(), story.keys.len()),
        (Reason::Owner(Cause::NotStated), 0)
    );
}

#[test]
fn a_remembered_cause_is_not_trusted_after_a_hung_server_has_hidden_a_connect() {
    let mut story = Story::failed(OLD_RELEASE, Cause::Server);
    story.reading_lag = SECOND;
    assert!(story.run_until(MINUTE, |it| it.claude.unread == [Enter]));
    story.apply_for(Disturbance::HangServer(MINUTE), 20 * SECOND);
    story.apply_for(Disturbance::Link(Link::Failed(Cause::TakenOver)), HOUR);
    assert_eq!(
        (story.reason(), &story.keys[..]),
        (Reason::Owner(Cause::NotStated), &[Paste, Enter][..])
    );
}

#[test]
fn a_remembered_cause_ends_when_the_transcript_shows_the_link_back() {
    let mut story = Story::failed(PLAIN, Cause::Login);
    story.run(SECOND);
    story.apply_for(KillWatcher(10 * MINUTE), MINUTE);
    story.apply_for(Type(Typing::RunCommand), MINUTE);
    story.apply_for(Disturbance::Link(Link::Lost), HOUR);
    assert_eq!(story.claude.link, Link::Up);
}

#[test]
fn our_text_is_not_submitted_after_it_has_hidden_the_only_sign_of_a_failure() {
    let mut story = stuck(Traits {
        has_files: false,
        ..PLAIN
    });
    story.run_to_keys(Paste);
    story.apply(Obstruct(Obstacle::CopyMode, MINUTE));
    story.apply_for(Disturbance::Link(Link::Failed(Cause::TakenOver)), HOUR);
    assert_eq!(
        (story.reason(), &story.keys[..]),
        (Reason::Owner(Cause::TakenOver), &[Paste, Backspaces][..])
    );
}

#[test]
fn a_message_that_cannot_be_erased_expires_without_spinning() {
    let mut story = Story::connected(Traits {
        is_vim_normal: true,
        ..PLAIN
    });
    let client = story.command(Command::Send);
    story.run_to_keys(Keys::Text);
    story.apply(Obstruct(Obstacle::Turn, HOUR));
    story.run_to_keys(Backspaces);
    story.apply_for(Obstruct(Obstacle::CopyMode, HOUR), 11 * MINUTE);
    assert!(matches!(
        story.reply_to(client),
        Some(Reply::Done {
            succeeded: false,
            ..
        })
    ));
}

#[test]
fn a_message_expires_behind_a_recovery_that_is_held() {
    let mut story = Story::failed(PLAIN, Cause::Server);
    story.run_to_keys(Paste);
    story.apply_for(Obstruct(Obstacle::CopyMode, HOUR), SECOND);
    let client = story.command(Command::Send);
    story.run(11 * MINUTE);
    let expired = Occurrence::Send(SendOutcome::Expired);
    assert!(matches!(story.reply_to(client), Some(Reply::Done { what, .. }) if *what == expired));
}

#[test]
fn a_keep_that_cannot_be_stored_does_not_end_the_wait_for_a_message() {
    let mut story = Story::connected(PLAIN);
    story.apply_for(Obstruct(Obstacle::Turn, 2 * MINUTE), SECOND);
    let client = story.command(Command::Send);
    story.apply(Disturbance::FillDisk(MINUTE));
    assert!(matches!(story.ask(Command::Keep), Reply::Refused(_)));
    story.run(5 * MINUTE);
    let delivered = Occurrence::Send(SendOutcome::Delivered);
    assert!(matches!(story.reply_to(client), Some(Reply::Done { what, .. }) if *what == delivered));
}

#[test]
fn a_slow_erasure_of_a_message_is_not_followed_by_deletes() {
    let mut story = Story::connected(PLAIN);
    story.command(Command::Send);
    story.run_to_keys(Keys::Text);
    story.reading_lag = SECOND;
    story.apply_for(Obstruct(Obstacle::Turn, HOUR), MINUTE);
    assert_eq!(story.keys, [Keys::Text, Backspaces]);
}

#[test]
fn a_restart_that_was_stored_and_never_signalled_is_withdrawn() {
    let mut story = Story::kept();
    story.command(Command::Restart { at_once: false });
    story.run_to_crash(0, HOUR);
    story.apply_for(Type(Typing::Draft), 2 * HOUR);
    assert_eq!((story.claude.number, story.claude.text), (1, Text::Draft));
    story.apply_for(Type(Typing::Erase), MINUTE);
    assert_eq!(story.claude.number, 1);
    assert!(
        story
            .journal
            .contains(&Occurrence::Withdrawn(OrderKind::Restart))
    );
}

#[test]
fn a_stop_during_a_launch_outlives_the_watcher() {
    let mut story = Story::kept();
    story.slow_query = Some((|query| matches!(query, Query::Launch { .. }), HOUR));
    story.apply(Disturbance::Die(Death::Killed));
    assert!(story.run_until(MINUTE, |it| it.claude.is_alive));
    story.apply_for(Disturbance::Command(Command::Stop), 0);
    story.apply_for(KillWatcher(SECOND), MINUTE);
    assert_eq!((story.claude.number, story.claude.is_alive), (2, false));
}

#[test]
fn quick_deaths_and_their_backoff_outlive_the_watcher() {
    let mut story = Story::kept();
    let mut launched_at = Vec::new();
    while launched_at.len() < 10 {
        story.apply_for(KillWatcher(0), 0);
        story.apply_for(Disturbance::Die(Death::Crashed), SECOND);
        story.kill_watcher(0);
        if !story.run_until(MINUTE, |it| it.claude.is_alive) {
            break;
        }
        launched_at.push(story.now() / SECOND);
        story.run(0);
    }
    assert_eq!(
        launched_at
            .windows(2)
            .map(|pair| pair[1] - pair[0])
            .collect::<Vec<_>>(),
        [1, 2, 4, 8]
    );
    assert!(matches!(
        story.status(),
        Status::Revival(RevivalState::Stuck(Trouble::CrashLoop(_)))
    ));
}
