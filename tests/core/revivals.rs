//! When the supervisor brings a kept session back, and when it restarts one unasked.

use std::time::Duration;

use panekeep::claude::Cause;
use panekeep::core::{
    ExitCause, Obstacle as LaunchObstacle, Occurrence, Query, Reason, RevivalState, Status,
};

use crate::model::Disturbance::{
    self, Die, Duplicate, KillWatcher, Obstruct, Online, Reboot, Refuse,
};
use crate::model::{Command, Crash, Death, HOUR, Link, MINUTE, Obstacle, SECOND, Story, Traits};

/// The watcher has died just after it revived the session, and the next comes in a minute.
fn after_unstored_launch() -> Story {
    let mut story = Story::kept();
    story.apply(Disturbance::Crash(Crash::After {
        acts: 0,
        down_for: MINUTE,
    }));
    story.apply_for(Die(Death::Killed), 2 * SECOND);
    assert!(story.claude.is_alive && story.world.watcher.is_none());
    story
}

#[test]
fn an_accident_is_undone_a_second_later_under_the_same_id() {
    for death in [
        Death::Crashed,
        Death::Killed,
        Death::Terminated,
        Death::ServerKilled,
    ] {
        for mut story in [Story::kept(), Story::adopted()] {
            let id = story.summary().id;
            story.apply_for(Die(death), SECOND - 1);
            assert!(!story.claude.is_alive);
            story.run(1);
            assert_eq!(
                (story.reason(), story.summary().id),
                (Reason::Connected, id),
                "{death:?}"
            );
        }
    }
}

#[test]
fn a_quit_stays_stopped_even_if_no_watcher_saw_it_before_a_reboot() {
    let mut story = Story::kept();
    story.kill_watcher(HOUR);
    story.apply(Die(Death::Quit));
    story.apply_for(Reboot(MINUTE), HOUR);
    assert_eq!(
        story.status(),
        Status::Revival(RevivalState::Stopped(ExitCause::Quit))
    );
}

#[test]
fn the_last_screen_of_a_quit_does_not_count_against_the_next_process_in_the_pane() {
    let mut story = Story::empty(Traits::PLAIN);
    story.succeeds(Command::New);
    story.apply_for(Die(Death::Quit), 0);
    // The old screen is then reported only by the scan that follows the launch.
    story.misses_file_events = true;
    story.succeeds(Command::Start);
    story.apply_for(Die(Death::ServerKilled), MINUTE);
    assert_eq!((story.reason(), story.processes), (Reason::Connected, 3));
}

#[test]
fn a_server_that_outlasted_rm_stays_until_the_exit_of_the_session_that_was_kept_again_is_classified()
 {
    let mut story = Story::kept();
    story.succeeds(Command::Remove);
    story.succeeds(Command::Keep);
    story.apply_for(Die(Death::PaneClosed), HOUR);
    assert_eq!(
        story.status(),
        Status::Revival(RevivalState::Stopped(ExitCause::Closed))
    );
}

#[test]
fn sessions_that_die_together_come_back_one_at_a_time() {
    let mut story = Story::kept();
    story.add_kept();
    story.add_kept();
    story.configure(|config| config.rules.stagger = Duration::from_secs(60));
    story.apply_for(Reboot(0), 91 * SECOND - 1);
    let running = [0, 1, MINUTE - 1, 1, MINUTE].map(|span| {
        story.run(span);
        story
            .world
            .sessions
            .iter()
            .filter(|session| session.claude.is_alive)
            .count()
    });
    assert_eq!(running, [0, 1, 1, 2, 3]);
}

#[test]
fn a_launch_that_was_never_stored_is_taken_over_and_not_repeated() {
    let mut story = after_unstored_launch();
    story.run(HOUR);
    assert_eq!((story.processes, story.reason()), (2, Reason::Connected));
}

#[test]
fn a_launch_that_was_never_stored_is_not_repeated_while_its_server_hangs() {
    let mut story = after_unstored_launch();
    story.apply(Disturbance::HangServer(5 * MINUTE));
    story.run(HOUR);
    assert_eq!((story.processes, story.reason()), (2, Reason::Connected));
}

#[test]
fn a_death_while_its_server_hangs_is_no_crash_loop() {
    let mut story = Story::kept();
    story.apply(Disturbance::HangServer(10 * MINUTE));
    story.apply_for(Die(Death::Killed), 9 * MINUTE);
    assert_eq!(story.status(), Status::TmuxError("hung".into()));
    assert_eq!(story.alerts.len(), 1);
    story.run(2 * MINUTE);
    assert_eq!((story.processes, story.reason()), (2, Reason::Connected));
}

#[test]
fn a_stop_that_starts_a_watcher_ends_a_launch_that_was_never_stored() {
    let mut story = after_unstored_launch();
    story.succeeds(Command::Stop);
    story.run(HOUR);
    assert!(!story.claude.is_alive);
}

#[test]
fn a_conversation_that_is_open_elsewhere_waits_for_that_process_to_end() {
    let mut story = Story::kept();
    story.apply(Duplicate(10 * MINUTE));
    story.apply_for(Die(Death::Killed), 10 * MINUTE - SECOND);
    assert_eq!(
        story.status(),
        Status::Revival(RevivalState::Blocked(LaunchObstacle::OpenElsewhere))
    );
    story.run(3 * SECOND);
    assert_eq!(story.reason(), Reason::Connected);
}

#[test]
fn only_a_copy_that_has_done_nothing_gives_way_to_the_owners_process() {
    for has_worked in [false, true] {
        let mut story = Story::kept();
        let id = story.summary().id;
        story.apply_for(Die(Death::Killed), MINUTE);
        if has_worked {
            story.apply_for(Obstruct(Obstacle::Turn, SECOND), MINUTE);
        }
        story.is_duplicate_keepable = true;
        story.apply_for(Duplicate(HOUR), MINUTE);
        let summary = story.summary();
        assert_eq!((summary.id, summary.pid), (id, Some(story.process().pid)));
        assert_eq!(story.claude.number, if has_worked { 2 } else { 3 });
        assert_eq!(
            summary.status == Status::Revival(RevivalState::Duplicate),
            has_worked
        );
    }
}

#[test]
fn a_revival_waits_for_the_network() {
    let mut story = Story::kept();
    story.apply(Online(false));
    story.apply_for(Die(Death::Killed), HOUR);
    assert_eq!(story.status(), Status::Revival(RevivalState::Offline));
    story.apply_for(Online(true), SECOND);
    assert_eq!(story.reason(), Reason::Connected);
}

#[test]
fn after_a_long_outage_a_session_is_restarted_if_its_rearm_fails_or_a_setting_says_so() {
    for (is_set, has_failed, processes) in [(false, false, 1), (true, false, 2), (false, true, 2)] {
        let mut story = Story::kept();
        story.configure(|config| config.restarts_after_outage = is_set);
        story.apply_for(Online(false), HOUR);
        if has_failed {
            story.apply(Refuse(Some(Cause::Server)));
            story.apply_for(Disturbance::Link(Link::Failed(Cause::Network)), MINUTE);
        }
        story.apply_for(Online(true), 2 * MINUTE - SECOND);
        assert_eq!(story.processes, 1);
        story.run(HOUR);
        assert_eq!(story.processes, processes);
    }
}

#[test]
fn a_frozen_turn_is_restarted_after_twenty_minutes_only_on_a_server_of_ours() {
    for (mut story, processes) in [(Story::kept(), 2), (Story::adopted(), 1)] {
        story.apply_for(Obstruct(Obstacle::Stalled, HOUR), 20 * MINUTE - SECOND);
        assert_eq!(story.processes, 1);
        story.run(3 * SECOND);
        assert_eq!(story.processes, processes);
    }
}

#[test]
fn a_pause_that_is_given_just_after_a_reboot_outlives_the_watcher() {
    let mut story = Story::kept();
    story.apply(Reboot(MINUTE));
    // The record names the earlier boot until the exit has been classified.
    story.slow_query = Some((|query| !matches!(query, Query::Store { .. }), 10 * SECOND));
    story.succeeds(Command::Pause(Some(HOUR)));
    story.apply_for(KillWatcher(SECOND), 59 * MINUTE);
    assert!(!story.claude.is_alive);
    story.run(5 * MINUTE);
    assert!(story.claude.is_alive);
}

#[test]
fn a_stop_outlives_the_watcher_and_a_reboot() {
    let mut story = Story::kept();
    story.succeeds(Command::Stop);
    story.apply_for(KillWatcher(0), HOUR);
    story.apply_for(Reboot(0), HOUR);
    assert_eq!(
        story.status(),
        Status::Revival(RevivalState::Stopped(ExitCause::Asked))
    );
    assert_eq!(story.journalled(&Occurrence::Exited(ExitCause::Reboot)), 0);
}
