//! Something else lands in the pane at a seeded moment around a re-arm.
//!
//! `TEST_RACES` is the number of races on each feed, and `TEST_SEED` the first one's seed.

mod away;
mod plan;
mod trial;

use std::sync::Mutex;

use panekeep::claude::COMMAND;

use self::plan::Plan;
use self::trial::Trial;
use crate::lab::Lab;
use crate::on_both_feeds;

on_both_feeds!([ignore = "needs the lab"] nothing_is_submitted_approved_or_lost, no_key_just_after_our_enter_is_lost);

const PANES: usize = 6;

fn number(variable: &str, default: u64) -> u64 {
    std::env::var(variable).map_or(default, |text| text.parse().unwrap())
}

fn nothing_is_submitted_approved_or_lost(feed: &str) {
    run_races(feed, Plan::of);
}

fn no_key_just_after_our_enter_is_lost(feed: &str) {
    run_races(feed, Plan::typing_after_enter);
}

fn run_races(feed: &str, plan: fn(u64) -> Plan) {
    let lab = Lab::new();
    lab.configure("cooldown = 1\nquiet = '3s'\nreachability_url = 'off'");
    // The first-use confirmation would fall to whichever race came first.
    lab.give_consent();
    lab.new_session("keeps-the-server", (80, 24), "cat");
    let _watcher = lab.watch(feed);

    let first = number("TEST_SEED", 0);
    let (seeds, harms) = (
        Mutex::new(first..first + number("TEST_RACES", 6)),
        Mutex::new(Vec::new()),
    );
    let next_plan = || seeds.lock().unwrap().next().map(plan);
    let race = |plan: Plan| {
        let verdict = Trial::set_up(&lab, &plan).run();
        println!("{feed} {plan:?}: {verdict}");
        harms.lock().unwrap().extend(
            verdict
                .swallowed
                .err()
                .map(|harm| format!("seed {}: {harm}", plan.seed)),
        );
    };
    std::thread::scope(|scope| {
        (0..PANES).for_each(|_| _ = scope.spawn(|| std::iter::from_fn(next_plan).for_each(race)));
    });
    let mut prompts = lab.prompts();
    prompts.retain(|prompt| {
        !(prompt.starts_with("tool Bash {") || prompt.contains("<task-notification>"))
            || prompt.contains(COMMAND)
    });
    assert_eq!((prompts, harms.into_inner().unwrap()), (vec![], vec![]));
}
