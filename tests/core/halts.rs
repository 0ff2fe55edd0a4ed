//! Work that has stopped, and the prompt that carries it on.

use panekeep::claude::Keys;
use panekeep::core::{News, Query, Reply, Status};

use crate::model::Disturbance::{
    BlockPrompts, CallTool, Detach, Die, FailTurns, FillDisk, HangServer, KillWatcher, Leave,
    Obstruct, Phone, SetClock, Sleep, Type,
};
use crate::model::{
    ApiError, Command, Death, HOUR, MINUTE, Obstacle, SECOND, Story, Text, Traits, Typing,
};

fn halted(mut story: Story, error: ApiError) -> Story {
    story.apply_for(FailTurns(Some(error)), 5 * SECOND);
    story.work.error = None;
    story
}

fn automatic(mut story: Story) -> Story {
    story.configure(|config| config.continues_unasked = true);
    story
}

/// What has been tried is stored with the pane of the first, and in the record of the second.
fn both() -> [Story; 2] {
    [Story::connected(Traits::PLAIN), Story::kept()]
}

#[test]
fn a_failed_turn_needs_the_owner_and_goes_on_only_when_asked() {
    for story in both() {
        let mut story = halted(story, ApiError::Overloaded);
        assert!(matches!(story.status(), Status::Halted(_, None)));
        assert_eq!(story.alerts, [News::Trouble]);
        story.run(HOUR);
        assert_eq!(story.keys, []);
        story.succeeds(Command::Continue);
        story.run(HOUR);
        assert_eq!(
            (story.work.continues, &story.alerts[..]),
            (1, &[News::Trouble, News::Recovered][..])
        );
    }
}

#[test]
fn a_failure_that_no_retry_cures_gets_no_prompt() {
    for error in [ApiError::SignIn, ApiError::Lasting] {
        let mut story = halted(automatic(Story::kept()), error);
        assert!(matches!(story.ask(Command::Continue), Reply::Refused(_)));
        story.run(HOUR);
        assert_eq!((story.keys.len(), story.summary().needs_owner()), (0, true));
    }
}

#[test]
fn a_halt_gets_one_prompt_through_a_full_disk_and_many_watchers() {
    for story in both() {
        let mut story = halted(automatic(story), ApiError::Overloaded);
        story.apply(BlockPrompts(true));
        story.apply_for(FillDisk(2 * MINUTE), MINUTE);
        assert_eq!(story.keys, []);
        for _ in 0..10 {
            story.apply_for(KillWatcher(SECOND), 10 * MINUTE);
        }
        assert!(matches!(story.ask(Command::Continue), Reply::Refused(_)));
        assert_eq!(
            (story.work.continues, story.summary().needs_owner()),
            (1, true)
        );
    }
}

#[test]
fn no_key_is_sent_until_the_record_says_that_the_try_is_spent() {
    let mut story = halted(Story::kept(), ApiError::Overloaded);
    story.slow_query = Some((|query| matches!(query, Query::Store { .. }), 10 * SECOND));
    story.command(Command::Continue);
    story.run(SECOND);
    // Any change on screen has the session decide again.
    story.hide_indicator();
    story.run(8 * SECOND);
    assert_eq!(story.keys, []);
    story.run(MINUTE);
    assert_eq!(story.work.continues, 1);
}

#[test]
fn three_unasked_prompts_without_progress_are_the_last() {
    for story in both() {
        let mut story = automatic(story);
        story.apply_for(FailTurns(Some(ApiError::Overloaded)), 30 * SECOND);
        assert_eq!((story.keys.len(), story.alerts.len()), (0, 0));
        for _ in 0..10 {
            story.apply_for(KillWatcher(SECOND), 10 * MINUTE);
        }
        assert_eq!(
            (story.work.continues, &story.alerts[..]),
            (3, &[News::Trouble][..])
        );
        story.apply_for(FailTurns(None), MINUTE);
        story.apply_for(FailTurns(Some(ApiError::Overloaded)), MINUTE);
        assert_eq!(story.work.continues, 4);
    }
}

#[test]
fn the_tries_outlast_an_rm_while_the_pane_cannot_be_found() {
    let mut story = automatic(Story::kept());
    story.apply_for(FailTurns(Some(ApiError::Overloaded)), HOUR);
    story.kill_watcher(HOUR);
    story.apply(HangServer(MINUTE));
    story.succeeds(Command::Remove);
    story.run(HOUR);
    assert_eq!(story.work.continues, 3);
}

#[test]
fn a_reply_that_comes_just_before_our_prompt_earns_no_further_try() {
    for (story, is_watcher_killed) in [false, true]
        .into_iter()
        .flat_map(|kills| both().map(|story| (story, kills)))
    {
        let mut story = automatic(story);
        story.reading_lag = 400;
        story.apply(FailTurns(Some(ApiError::Overloaded)));
        assert!(story.run_until(HOUR, |it| it.claude.unread == [Keys::Enter]));
        story.apply(CallTool(100));
        if is_watcher_killed {
            story.kill_watcher(MINUTE);
        }
        story.run(HOUR);
        assert_eq!(story.work.continues, 3);
    }
}

#[test]
fn a_prompt_that_is_answered_soon_leaves_all_three_tries() {
    for story in both() {
        let mut story = halted(automatic(story), ApiError::Overloaded);
        story.run_to_keys(Keys::Enter);
        story.run(SECOND);
        story.apply_for(CallTool(SECOND), SECOND);
        story.apply_for(FailTurns(Some(ApiError::Overloaded)), HOUR);
        assert_eq!(story.work.continues, 1 + 3);
    }
}

#[test]
fn the_end_of_the_disturbances_does_not_finish_the_turn_of_a_dead_process() {
    let mut story = automatic(Story::kept());
    story.apply_for(Obstruct(Obstacle::Turn, HOUR), SECOND);
    story.apply(Phone);
    story.apply(Die(Death::Crashed));
    story.world.calm_down();
    assert_eq!(story.work.continues, 1);
}

#[test]
fn a_usage_limit_holds_the_prompt_until_its_reset_across_sleep_and_watchers() {
    for story in both() {
        let mut story = halted(story, ApiError::UsageLimit(Some(5 * HOUR)));
        story.succeeds(Command::Continue);
        story.apply_for(KillWatcher(SECOND), HOUR);
        story.apply_for(Sleep(3 * HOUR), 59 * MINUTE);
        assert_eq!(story.keys, []);
        story.run(2 * MINUTE);
        assert_eq!(story.work.continues, 1);
    }
}

#[test]
fn a_clock_that_was_set_back_unseen_is_noticed_before_the_prompt() {
    let mut story = halted(Story::kept(), ApiError::UsageLimit(Some(HOUR)));
    story.run(MINUTE);
    story.apply_for(SetClock(-5 * HOUR), 2 * HOUR);
    story.succeeds(Command::Continue);
    story.run(3 * HOUR);
    assert_eq!(story.keys, []);
    story.run(HOUR);
    assert_eq!(story.work.continues, 1);
}

#[test]
fn a_turn_that_was_cut_off_goes_on_once_its_command_has_ended() {
    let mut story = automatic(Story::kept());
    story.apply_for(CallTool(10 * MINUTE), SECOND);
    story.apply_for(Die(Death::Killed), 9 * MINUTE);
    assert_eq!(story.keys, []);
    story.run(2 * MINUTE);
    assert_eq!(story.work.continues, 1);
    // The reply to the next prompt then seems older than the turn that was cut off.
    story.apply(SetClock(-HOUR));
    story.apply_for(FailTurns(None), HOUR);
    assert_eq!(
        (story.work.continues, story.summary().needs_owner()),
        (1, false)
    );
}

#[test]
fn a_turn_that_ended_just_before_a_death_was_not_cut_off() {
    let mut story = automatic(Story::kept());
    story.apply_for(Obstruct(Obstacle::Turn, MINUTE), SECOND);
    assert!(story.run_until(MINUTE, |it| !it.claude.is_in_turn()));
    story.apply_for(Die(Death::Terminated), HOUR);
    assert_eq!((story.keys.len(), story.alerts.len()), (0, 0));
}

#[test]
fn a_withdrawn_order_is_not_finished_as_if_it_were_automatic() {
    let mut story = halted(automatic(Story::kept()), ApiError::UsageLimit(None));
    story.command(Command::Continue);
    story.run_to_keys(Keys::Text);
    story.apply_for(Leave, HOUR);
    assert_eq!((story.work.continues, story.claude.text), (0, Text::Empty));
}

#[test]
fn a_turn_that_begins_behind_our_prompt_has_it_erased() {
    let mut story = halted(automatic(Story::kept()), ApiError::Overloaded);
    story.run_to_keys(Keys::Text);
    story.apply_for(Phone, HOUR);
    assert_eq!((story.work.continues, story.claude.text), (0, Text::Empty));
}

#[test]
fn a_draft_holds_the_prompt_and_the_owner_is_told() {
    let mut story = halted(automatic(Story::kept()), ApiError::Overloaded);
    story.type_in(Typing::Draft);
    story.apply_for(Detach, MINUTE);
    assert_eq!(
        (story.keys.len(), &story.alerts[..]),
        (0, &[News::Trouble][..])
    );
    story.apply_for(Type(Typing::Erase), MINUTE);
    assert_eq!(story.work.continues, 1);
}
