//! Seeded runs of the model: many disturbances, checked for safety, and then none, checked for
//! liveness.
//!
//! `SIMULATION_SEEDS=1000000` runs more seeds, from `SIMULATION_FIRST` or zero.
//! `SIMULATION_SEED=7` runs one and prints its trace.

use std::collections::BTreeMap;
use std::panic::catch_unwind;

use panekeep::claude::Cause;

use crate::model::{
    Command, Crash, Death, Disturbance, HOUR, Link, MINUTE, Ms, Obstacle, Random, SECOND, Traits,
    Typing, World,
};

const QUICK_SEEDS: u64 = 1000;

/// What must happen at least so often in 1000 seeds, about half of what does, or the checks on it
/// prove nothing.
const COVERAGE: &[(&str, u64)] = &[
    ("Disconnects", 60),
    ("Escapes", 80),
    ("SIGKILLs", 20),
    ("attempts", 700),
    ("attempts after the third", 35),
    ("attempts that the owner asked for", 90),
    ("buttons refused", 80),
    ("buttons taken", 70),
    ("clients that left", 80),
    ("clock jumps", 300),
    ("commands submitted", 850),
    ("crashes between storing and acting", 100),
    ("crashes just after acting", 100),
    ("ends: budget spent or confirmation left, and reported", 4),
    ("ends: crash loop", 9),
    ("ends: halted, and reported", 150),
    ("ends: hindered, and reported", 5),
    ("ends: link recovered", 60),
    ("ends: link up, or not ours to recover", 750),
    ("ends: never down", 300),
    ("ends: quit, or a death in doubt", 20),
    ("ends: revived", 130),
    ("ends: stopped", 20),
    ("erasures", 100),
    ("faults", 80),
    ("frozen sessions restarted", 20),
    ("hotkeys", 60),
    ("hotkeys that met a dialog", 1),
    ("keys in a menu", 8),
    ("keys in a panel", 320),
    ("keys sent", 2400),
    ("keys with no answer from tmux", 40),
    ("keys withheld by a full disk", 30),
    ("keys withheld by tmux", 40),
    ("launches", 640),
    ("launches found by the next watcher", 13),
    ("launches in the user's server", 45),
    ("launches that failed or found a duplicate", 70),
    ("menus closed for the phone", 30),
    ("messages submitted", 70),
    ("other orders withdrawn", 30),
    ("pastes", 1000),
    ("prompts after a death", 12),
    ("prompts that the owner asked for", 40),
    ("prompts unasked", 130),
    ("records deleted", 60),
    ("restarts after an outage", 7),
    ("restarts by a button", 8),
    ("restarts through the gate", 30),
    ("restarts withdrawn", 18),
    ("servers that hang", 130),
    ("sessions started by hand", 20),
    ("sleeps", 100),
    ("watcher restarts", 500),
];

fn simulate(seed: u64, is_traced: bool) -> World {
    let mut random = Random::new(seed);
    let mut world = World::new(Some(Random::new(!seed)), is_traced);
    (world.config.keeps_all, world.config.restarts_after_outage) =
        (random.one_in(8), random.one_in(3));
    world.config.continues_unasked = random.one_in(2);
    world.config.revives_in_place = !random.one_in(3);
    world.start_watcher();
    for _ in 0..random.pick(&[1, 2, 2, 3]) {
        add_session(&mut world, &mut random);
    }
    // Each seed has only some kinds of trouble, so that those meet far more often than in an even
    // mix.
    let kinds: Vec<_> = (0..Disturbance::KINDS)
        .filter(|&kind| kind == 0 || random.one_in(2))
        .collect();
    let mut index = 0;
    for _ in 0..random.below(50) {
        // Trouble tends to stay with one session, for the same reason.
        if random.one_in(4) {
            index = random.below(world.sessions.len() as Ms) as usize;
        }
        let disturbance = Disturbance::draw(random.pick(&kinds), &mut random);
        if matches!(disturbance, Disturbance::Command(Command::SendKey)) && random.one_in(2) {
            world.apply(index, Disturbance::Obstruct(Obstacle::Menu, MINUTE));
            world.run(random.span(&[3 * SECOND]));
        }
        if matches!(disturbance, Disturbance::Command(Command::Restart { .. })) && random.one_in(5)
        {
            world.apply(
                index,
                Disturbance::Crash(Crash::Before {
                    acts: 0,
                    down_for: SECOND,
                }),
            );
        }
        world.apply(index, disturbance);
        follow_up(&mut world, index, disturbance, &mut random);
        if matches!(disturbance, Disturbance::Command(_)) && random.one_in(6) {
            world.run(random.span(&[10, SECOND, 30 * SECOND]));
            world.apply(index, Disturbance::Leave);
        }
        wait(&mut world, index, &mut random);
    }
    world.calm_down();
    world
}

fn add_session(world: &mut World, random: &mut Random) {
    let records_failures = !random.one_in(6);
    let index = world.add_session(Traits {
        // Without its files, an old release has no sign of a failure that lasts.
        has_files: !random.one_in(4) || !records_failures,
        records_failures,
        shows_indicator: !random.one_in(4),
        needs_consent: random.one_in(3),
        is_vim_normal: random.one_in(4),
        has_hotkey: random.one_in(2),
    });
    world.sessions[index].restarts_always = random.one_in(4);
    if random.one_in(3) {
        world.apply(index, Disturbance::Command(Command::New));
    } else {
        world.start_by_hand(
            index,
            if random.one_in(12) {
                Link::NeverOn
            } else {
                Link::Up
            },
        );
    }
    world.run(random.span(&[MINUTE]));
    if random.one_in(3) {
        world.apply(index, Disturbance::Command(Command::Keep));
    }
}

/// Some trouble matters only together with more, which chance alone would seldom bring.
/// A surprise then meets the key that the two lead to.
fn follow_up(world: &mut World, index: usize, first: Disturbance, random: &mut Random) {
    use Disturbance::*;
    let drop = Link(self::Link::Failed(Cause::Server));
    let choices: &[Disturbance] = match first {
        OpenMenu(..) => &[Phone, Phone, drop],
        Type(Typing::Draft) => &[drop, Detach],
        FailTurns(Some(_)) => &[Command(self::Command::Continue), BlockPrompts(true)],
        CallTool(_) | Obstruct(Obstacle::Turn, _) => {
            &[drop, Die(Death::Killed), Die(Death::Terminated)]
        }
        _ => return,
    };
    if !random.one_in(3) {
        world.run(random.span(&[SECOND, 5 * SECOND]));
        world.apply(index, random.pick(choices));
    }
    if random.one_in(2) {
        let permits = world.sessions[index].history.permits + 1;
        world.run_until(3 * MINUTE, |world| {
            world.sessions[index].history.permits >= permits
        });
        if random.one_in(2) {
            world.run_until(SECOND, |world| {
                !world.sessions[index].claude.unread.is_empty()
            });
        } else {
            world.run(random.span(&[10, 100, SECOND]));
        }
        let dialog = Obstruct(Obstacle::Permission, random.span(&[SECOND, MINUTE]));
        world.apply(
            index,
            random.pick(&[dialog, dialog, Phone, KillWatcher(10), Leave]),
        );
    }
}

/// Half of all disturbances are aimed at the moments around one of our keys.
fn wait(world: &mut World, index: usize, random: &mut Random) {
    if random.one_in(2) {
        let permits = world.sessions[index].history.permits + 1 + random.below(3) as u32;
        let limit = random.pick(&[20 * SECOND, 6 * MINUTE, HOUR]);
        world.run_until(limit, |world| {
            world.sessions[index].history.permits >= permits || world.watcher.is_none()
        });
        world.run(random.span(&[10, 100, SECOND]));
    } else {
        world.run(random.span(&[100, 3 * SECOND, 30 * SECOND, 7 * MINUTE, HOUR]));
    }
}

fn number_in(variable: &str) -> Option<u64> {
    std::env::var(variable)
        .ok()
        .map(|value| value.parse().expect(variable))
}

#[test]
fn no_disturbance_breaks_a_promise_and_all_recovers_once_they_end() {
    if let Some(seed) = number_in("SIMULATION_SEED") {
        return print!("{}", simulate(seed, true).machine.trace.unwrap_or_default());
    }
    let (seeds, mut counts) = (
        number_in("SIMULATION_SEEDS").unwrap_or(QUICK_SEEDS),
        BTreeMap::<&str, u64>::new(),
    );
    let first = number_in("SIMULATION_FIRST").unwrap_or(0);
    let mut failed = Vec::new();
    for seed in first..first + seeds {
        let Ok(world) = catch_unwind(|| simulate(seed, false)) else {
            if failed.is_empty() {
                // A trace is too dear to keep for every seed, so the failure is run again for it.
                _ = catch_unwind(|| simulate(seed, true));
            }
            println!("seed {seed} fails");
            failed.push(seed);
            continue;
        };
        world
            .machine
            .counts
            .into_iter()
            .for_each(|(what, count)| *counts.entry(what).or_default() += count);
    }
    assert!(
        failed.is_empty(),
        "seeds {failed:?} fail; run one alone with SIMULATION_SEED"
    );
    println!("{seeds} seeds: {counts:#?}");
    for &(what, least) in COVERAGE {
        let count = counts.get(what).copied().unwrap_or(0);
        assert!(
            count * 1000 >= least * seeds || seeds < QUICK_SEEDS,
            "only {count} of {what:?} in {seeds} seeds"
        );
    }
}
