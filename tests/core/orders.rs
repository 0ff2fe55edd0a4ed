//! An order holds until the owner undoes it, and one that was refused or withdrawn is never carried
//! out.

use panekeep::claude::{Cause, Keys};
use panekeep::core::{
    Event, Obstacle as LaunchObstacle, Occurrence, OrderKind, Query, Reason, Refusal, Reply,
    RevivalState, Status, Trouble,
};

use crate::model::Disturbance::{
    self, Die, Duplicate, FillDisk, KillWatcher, Leave, Obstruct, Online, RemoveFolder,
};
use crate::model::{Command, Death, HOUR, Link, MINUTE, Obstacle, SECOND, Story, Traits, Typing};

const RESTART: Command = Command::Restart { at_once: false };
const RESTART_AT_ONCE: Command = Command::Restart { at_once: true };

#[track_caller]
fn assert_down_until_unpaused(mut story: Story) {
    story.apply_for(Die(Death::Killed), HOUR);
    assert_eq!(
        (story.claude.is_alive, story.status()),
        (false, Status::Revival(RevivalState::Paused))
    );
    story.succeeds(Command::Unpause);
    story.run(SECOND);
    assert_eq!(story.reason(), Reason::Connected);
}

#[track_caller]
fn assert_left_running(story: &mut Story) {
    story.run(2 * HOUR);
    assert_eq!((story.claude.number, story.claude.is_alive), (1, true));
}

fn obstacle_to(reply: Option<&Reply>) -> Option<LaunchObstacle> {
    if let Reply::Refused(Refusal::CannotReturn(_, error)) = reply? {
        Some(error.obstacle)
    } else {
        None
    }
}

#[test]
fn a_pause_outlasts_a_restart() {
    for restart in [RESTART, RESTART_AT_ONCE] {
        let mut story = Story::kept();
        story.succeeds(Command::Pause(None));
        story.succeeds(restart);
        assert_eq!(story.claude.number, 2);
        assert_down_until_unpaused(story);
    }
}

#[test]
fn a_pause_outlasts_keep() {
    let mut story = Story::connected(Traits::PLAIN);
    story.succeeds(Command::Pause(None));
    story.succeeds(Command::Keep);
    story.apply_for(KillWatcher(0), SECOND);
    assert_down_until_unpaused(story);
}

#[test]
fn a_pause_and_an_id_outlast_rm_in_any_pane_and_under_any_watcher() {
    for (has_moved, is_watcher_new) in [(false, false), (true, false), (false, true), (true, true)]
    {
        let mut story = Story::adopted();
        let id = story.summary().id;
        story.succeeds(Command::Pause(None));
        if has_moved {
            story.succeeds(RESTART_AT_ONCE);
        }
        if is_watcher_new {
            story.kill_watcher(HOUR);
        }
        story.succeeds(Command::Remove);
        story.apply_for(KillWatcher(0), SECOND);
        story.apply_for(Disturbance::Link(Link::Failed(Cause::Server)), HOUR);
        let summary = story.summary();
        assert_eq!(
            (summary.id, summary.is_kept(), story.reason()),
            (id, false, Reason::Paused { until: None })
        );
    }
}

#[test]
fn start_ends_the_pause_only_of_a_session_that_is_down() {
    let mut story = Story::kept();
    story.succeeds(Command::Pause(None));
    story.succeeds(Command::Start);
    assert!(story.summary().pause.is_some());
    story.apply_for(Die(Death::Killed), MINUTE);
    story.succeeds(Command::Start);
    assert!(story.claude.is_alive && story.summary().pause.is_none());
}

#[test]
fn rm_outlasts_the_watcher_when_all_are_kept() {
    let mut story = Story::connected(Traits::PLAIN);
    story.configure(|config| config.keeps_all = true);
    assert!(story.run_until(SECOND, |it| it.record.is_some()));
    story.succeeds(Command::Remove);
    story.apply_for(KillWatcher(SECOND), HOUR);
    assert!(!story.summary().is_kept());

    story.apply_for(Die(Death::Quit), SECOND);
    story.apply_for(Disturbance::StartClaude, SECOND);
    assert!(
        story.summary().is_kept(),
        "the next process in the pane is another matter"
    );
}

#[test]
fn a_restart_that_is_withdrawn_never_fires_and_is_journalled() {
    let mut story = Story::kept();
    story.apply_for(Obstruct(Obstacle::CopyMode, MINUTE), SECOND);
    story.apply_for(Disturbance::Command(RESTART), SECOND);
    assert!(matches!(
        story.status(),
        Status::Revival(RevivalState::RestartPending(Some(_)))
    ));
    story.apply(Leave);
    assert_left_running(&mut story);
    assert_eq!(
        story.journalled(&Occurrence::Withdrawn(OrderKind::Restart)),
        1
    );
}

#[test]
fn a_restart_stands_while_anyone_waits_for_it() {
    let mut story = Story::kept();
    story.apply_for(Obstruct(Obstacle::Turn, MINUTE), SECOND);
    let clients = [RESTART; 3].map(|restart| story.command(restart));
    story.run(SECOND);
    story.apply_for(Leave, 2 * MINUTE);
    let has_succeeded = clients.map(|client| {
        matches!(
            story.reply_to(client),
            Some(Reply::Done {
                succeeded: true,
                ..
            })
        )
    });
    assert_eq!(
        (has_succeeded, story.claude.number),
        ([true, true, false], 2)
    );
    assert_eq!(
        story.journalled(&Occurrence::Withdrawn(OrderKind::Restart)),
        0
    );
}

#[test]
fn a_send_that_is_withdrawn_is_never_typed_and_is_journalled() {
    let mut story = Story::connected(Traits::PLAIN);
    story.apply_for(Obstruct(Obstacle::CopyMode, MINUTE), SECOND);
    story.apply_for(Disturbance::Command(Command::Send), SECOND);
    story.apply_for(Leave, HOUR);
    assert_eq!(
        (
            story.keys.len(),
            story.journalled(&Occurrence::Withdrawn(OrderKind::Send))
        ),
        (0, 1)
    );
}

#[test]
fn a_send_whose_client_leaves_after_the_paste_is_not_pasted_again() {
    let mut story = Story::connected(Traits::PLAIN);
    story.command(Command::Send);
    story.run_to_keys(Keys::Text);
    story.apply(Obstruct(Obstacle::Turn, MINUTE));
    story.apply_for(Leave, HOUR);
    assert_eq!(story.keys, [Keys::Text, Keys::Backspaces]);
}

#[test]
fn a_rearm_that_is_withdrawn_is_never_typed() {
    let mut story = Story::failed(Traits::PLAIN, Cause::TakenOver);
    story.run(MINUTE);
    story.type_in(Typing::Elsewhere);
    story.apply_for(Disturbance::Command(Command::Rearm), SECOND);
    story.apply_for(Leave, HOUR);
    assert_eq!(
        (
            story.keys.len(),
            story.journalled(&Occurrence::Withdrawn(OrderKind::Rearm))
        ),
        (0, 1)
    );
}

#[test]
fn a_keep_or_an_rm_that_is_withdrawn_changes_nothing() {
    for (mut story, command) in [
        (Story::connected(Traits::PLAIN), Command::Keep),
        (Story::kept(), Command::Remove),
    ] {
        story.command(command);
        story.apply_for(Leave, HOUR);
        assert_eq!(story.record.is_some(), command == Command::Remove);
    }
}

#[test]
fn a_send_that_has_not_begun_is_handed_back() {
    let mut story = Story::connected(Traits::PLAIN);
    story.apply_for(Obstruct(Obstacle::Turn, MINUTE), SECOND);
    let client = story.command(Command::Send);
    story.world.tell([Event::HandOver]);
    story.run(HOUR);
    assert!(matches!(story.reply_to(client), Some(Reply::HandedBack)) && story.keys.is_empty());
}

#[test]
fn a_restart_is_refused_if_the_session_could_not_come_back() {
    let no_folder = LaunchObstacle::Lasting(Trouble::NoFolder);
    for (loss, obstacle) in [
        (Online(false), LaunchObstacle::Offline),
        (RemoveFolder(MINUTE), no_folder),
    ] {
        for restart in [RESTART, RESTART_AT_ONCE] {
            let mut story = Story::kept();
            story.apply_for(loss, SECOND);
            assert_eq!(obstacle_to(Some(story.ask(restart))), Some(obstacle));
            story.apply(Online(true));
            assert_left_running(&mut story);
        }
    }
}

#[test]
fn a_restart_is_refused_when_the_folder_goes_while_it_waits() {
    let mut story = Story::kept();
    story.apply_for(Obstruct(Obstacle::Turn, MINUTE), SECOND);
    let client = story.command(RESTART);
    story.run(SECOND);
    story.apply(RemoveFolder(2 * MINUTE));
    assert_left_running(&mut story);
    assert_eq!(
        obstacle_to(story.reply_to(client)),
        Some(LaunchObstacle::Lasting(Trouble::NoFolder))
    );
}

#[test]
fn a_restart_at_a_start_up_question_is_refused_and_never_fires() {
    let mut story = Story::empty(Traits::PLAIN);
    story.command(Command::New);
    assert!(story.run_until(SECOND, |it| it.claude.is_alive));
    story.apply_for(Obstruct(Obstacle::Permission, MINUTE), SECOND);
    let question = Occurrence::Became(Status::Revival(RevivalState::StartupDialog));
    assert!(
        matches!(story.ask(RESTART), Reply::Done { what, succeeded: false, .. } if *what == question)
    );
    assert_left_running(&mut story);
    let withdrawn = Occurrence::Withdrawn(OrderKind::Restart);
    assert_eq!(
        (story.journalled(&question), story.journalled(&withdrawn)),
        (1, 0)
    );
}

#[test]
fn a_first_frame_that_looks_like_a_dialog_while_half_drawn_fails_no_restart() {
    let mut story = Story::kept();
    let client = story.command(RESTART);
    assert!(story.run_until(MINUTE, |it| it.claude.number == 2));
    story.apply_for(Obstruct(Obstacle::Permission, 200), MINUTE);
    assert!(matches!(
        story.reply_to(client),
        Some(Reply::Done {
            succeeded: true,
            ..
        })
    ));
}

#[test]
fn a_restart_is_refused_beside_a_duplicate() {
    for restart in [RESTART, RESTART_AT_ONCE] {
        let mut story = Story::kept();
        story.apply_for(Duplicate(MINUTE), SECOND);
        let duplicate = Occurrence::Became(Status::Revival(RevivalState::Duplicate));
        assert!(
            matches!(story.ask(restart), Reply::Done { what, succeeded: false, .. } if *what == duplicate)
        );
        assert_left_running(&mut story);
    }
}

#[test]
fn an_order_that_cannot_be_stored_is_refused_and_never_carried_out() {
    for command in [Command::Stop, RESTART_AT_ONCE] {
        let mut story = Story::kept();
        story.apply(FillDisk(MINUTE));
        assert!(matches!(
            story.ask(command),
            Reply::Refused(Refusal::Failed(_))
        ));
        assert_left_running(&mut story);
    }
}

#[test]
fn a_stop_that_overtakes_a_launch_is_answered_only_when_the_session_has_stopped() {
    let mut story = Story::kept();
    story.apply_for(Duplicate(MINUTE), SECOND);
    story.apply_for(Die(Death::Killed), 30 * SECOND);
    story.slow_query = Some((|query| matches!(query, Query::Launch { .. }), 10 * SECOND));
    assert!(story.run_until(MINUTE, |it| it.claude.is_alive));
    story.succeeds(Command::Stop);
    assert!(!story.claude.is_alive);
}

#[test]
fn twenty_who_ask_for_the_folders_session_at_once_all_get_the_same_one() {
    let mut story = Story::empty(Traits::PLAIN);
    let clients = [Command::New; 20].map(|new| story.command(new));
    story.run(MINUTE);
    let ids = clients.map(|client| match story.reply_to(client) {
        Some(Reply::Done {
            session,
            succeeded: true,
            ..
        }) => Some(session.id),
        _ => None,
    });
    assert_eq!((ids, story.processes), ([Some(story.summary().id); 20], 1));
}
