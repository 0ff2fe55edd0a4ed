//! A fault or a slow query in one session costs that session a delay, and the others nothing.

use panekeep::claude::Cause;
use panekeep::core::{Query, Reason, Refusal, Reply, Status};

use crate::model::Disturbance::{self, Die, Fault};
use crate::model::{Command, Death, HOUR, Link, MINUTE, SECOND, Story, Traits, Typing};

/// Kills another session and then fails its link. Both are mended as soon as they would be with no
/// trouble beside it.
#[track_caller]
fn assert_goes_on(story: &mut Story, other: usize) {
    let number = story.world.sessions[other].claude.number;
    story.world.apply(other, Die(Death::Killed));
    story.run(2 * SECOND);
    assert_eq!(story.world.sessions[other].claude.number, number + 1);
    story
        .world
        .apply(other, Disturbance::Link(Link::Failed(Cause::Server)));
    story.run(11 * SECOND);
    assert_eq!(story.world.sessions[other].claude.link, Link::Up);
}

/// Only a build that checks for overflow panics here.
#[cfg(debug_assertions)]
#[test]
fn a_panic_stores_nothing_half_changed_and_stops_no_other_session() {
    let mut story = Story::empty(Traits::PLAIN);
    let other = story.add_kept();
    story.succeeds(Command::New);
    story.apply_for(Disturbance::KillWatcher(SECOND), 0);
    // Counting one more quick death overflows, just after the time of the launch has been taken out
    // of the record.
    let (name, record) = story.record.take().unwrap();
    let mut json = serde_json::to_value(&*record).unwrap();
    assert!(json["life"]["launched_at"].is_number());
    json["life"]["quick_deaths"] = u32::MAX.into();
    story.record = Some((
        name,
        serde_json::from_value::<panekeep::core::Record>(json)
            .unwrap()
            .into(),
    ));
    story.run(2 * SECOND);
    let whole = story.record.clone();

    story.world.allows_panics = true;
    story.apply_for(Die(Death::Crashed), 2 * SECOND);
    assert_eq!(story.status(), Status::Fault);
    assert_goes_on(&mut story, other);
    assert!(
        story.record == whole
            && story.summary().record == whole.as_ref().map(|(_, record)| record.clone())
    );

    // After its rest the death no longer seems a quick one, so the session is revived.
    assert!(story.run_until(MINUTE, |it| it.claude.is_alive));
}

#[test]
fn a_fault_in_a_query_ends_the_sessions_orders_and_stops_no_other_session() {
    let mut story = Story::kept();
    let other = story.add_kept();
    let whole = story.record.clone();
    story.apply(Fault(0));
    assert!(matches!(
        story.ask(Command::Stop),
        Reply::Refused(Refusal::Fault)
    ));
    assert_eq!(story.status(), Status::Fault);
    assert_goes_on(&mut story, other);
    story.run(HOUR);
    assert!(story.record == whole && story.claude.is_alive);
    story.succeeds(Command::Stop);
}

#[test]
fn a_session_that_dies_after_a_fault_in_its_keep_comes_back() {
    for queries in 0..4 {
        let mut story = Story::kept();
        story.succeeds(Command::Remove);
        story.apply(Fault(queries));
        story.command(Command::Keep);
        story.run(SECOND);
        story.apply_for(Die(Death::Terminated), 2 * MINUTE);
        assert_eq!(story.claude.is_alive, story.record.is_some());
    }
}

#[test]
fn a_revival_survives_a_fault_in_any_of_its_queries() {
    for queries in 0..8 {
        let mut story = Story::kept();
        story.apply(Fault(queries));
        story.apply_for(Die(Death::Killed), 2 * MINUTE);
        assert_eq!(
            (
                story.world.queries_before_fault,
                story.reason(),
                story.processes
            ),
            (None, Reason::Connected, 2)
        );
    }
}

#[test]
fn a_takeover_that_only_the_footer_showed_is_not_forgotten_after_a_fault() {
    let mut story = Story::connected(Traits {
        records_failures: false,
        ..Traits::PLAIN
    });
    story.succeeds(Command::Keep);
    story.apply_for(Disturbance::Link(Link::Failed(Cause::TakenOver)), HOUR);
    story.type_in(Typing::Elsewhere);
    story.apply(Fault(0));
    story.apply_for(Disturbance::Command(Command::Start), HOUR);
    assert!(story.reason().needs_owner() && story.keys.is_empty());
}

#[test]
fn an_unanswered_query_holds_up_no_other_session() {
    let kinds: [fn(&Query) -> bool; 5] = [
        |query| matches!(query, Query::ReadExitFiles { .. }),
        |query| matches!(query, Query::Survey { .. }),
        |query| matches!(query, Query::Prepare { .. }),
        |query| matches!(query, Query::Store { .. }),
        |query| matches!(query, Query::Launch { .. }),
    ];
    for is_slow in kinds {
        let mut story = Story::kept();
        let other = story.add_kept();
        story.slow_query = Some((is_slow, HOUR));
        story.apply_for(Die(Death::Killed), MINUTE);
        assert!(
            matches!(story.status(), Status::Revival(_)),
            "it waits for the answer"
        );
        assert_goes_on(&mut story, other);
        story.subject = other;
        story.succeeds(Command::Stop);
    }
}
