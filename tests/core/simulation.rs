//! Seeded runs of the model: a storm of disturbances, judged for safety, and then a calm, judged for liveness.
//!
//! `SIMULATION_SEEDS=1000000` runs more seeds, and `SIMULATION_SEED=7` runs one and prints its trace.

use std::panic::catch_unwind;

use crate::model::{Dice, HOUR, Happening, Link, MINUTE, SECOND, Tally, Traits, World};

const QUICK_SEEDS: u64 = 5000;

/// What must happen at least so often in 1000 seeds, about half of what does, or the checks on it prove nothing.
const COVERAGE: &[(&str, u64)] = &[
    ("Disconnects", 40),
    ("SIGKILLs", 20),
    ("attempts", 500),
    ("attempts after the third", 20),
    ("attempts that the owner asked for", 90),
    ("clock jumps", 300),
    ("commands submitted", 600),
    ("crashes between storing and acting", 80),
    ("crashes just after acting", 80),
    ("ends: budget spent or confirmation left, and reported", 4),
    ("ends: crash loop", 9),
    ("ends: link recovered", 40),
    ("ends: link up, or not ours to recover", 300),
    ("ends: never down", 100),
    ("ends: quit, or a death in doubt", 20),
    ("ends: revived", 80),
    ("ends: stopped", 20),
    ("erasures", 70),
    ("frozen sessions restarted", 20),
    ("keys in a menu", 3),
    ("keys in a panel", 200),
    ("keys sent", 2000),
    ("keys with no answer from tmux", 40),
    ("keys withheld by a full disk", 30),
    ("keys withheld by tmux", 40),
    ("launches", 300),
    ("launches found by the next watcher", 8),
    ("launches that failed or found a twin", 40),
    ("messages submitted", 70),
    ("pastes", 800),
    ("restarts through the gate", 30),
    ("sessions started by hand", 20),
    ("sleeps", 100),
    ("watcher restarts", 500),
];

fn simulate(seed: u64, is_traced: bool) -> World {
    let mut dice = Dice::new(seed);
    let traits = Traits {
        has_files: !dice.one_in(4),
        records_failures: !dice.one_in(6),
        shows_indicator: !dice.one_in(4),
        needs_consent: dice.one_in(3),
        is_vim_normal: dice.one_in(4),
    };
    // An old release without its files has no witness that lasts.
    let traits = Traits { has_files: traits.has_files || !traits.records_failures, ..traits };
    let link = if dice.one_in(12) { Link::NeverOn } else { Link::Up };
    let mut world = World::new(link, traits, Some(Dice::new(!seed)), is_traced);
    if dice.one_in(2) {
        world.keep(dice.one_in(2), dice.one_in(4));
    }
    // Each seed has only some kinds of trouble, so that those meet far more often than in an even mix.
    let kinds: Vec<_> = (0..Happening::KINDS).filter(|&kind| kind == 0 || dice.one_in(2)).collect();
    for _ in 0..dice.below(50) {
        let kind = dice.pick(&kinds);
        world.apply(Happening::draw(kind, &mut dice));
        wait(&mut world, &mut dice);
    }
    world.calm_down();
    world
}

/// Half of all disturbances are aimed at the moments around one of our keys.
fn wait(world: &mut World, dice: &mut Dice) {
    if dice.one_in(2) {
        let (permits, limit) =
            (world.ledger.permits + 1 + dice.below(3) as u32, dice.pick(&[20 * SECOND, 6 * MINUTE, HOUR]));
        world.run_until(limit, |world| world.ledger.permits >= permits || !world.watcher.is_running);
        world.run(dice.span(&[10, 100, SECOND]));
    } else {
        world.run(dice.span(&[100, 3 * SECOND, 30 * SECOND, 7 * MINUTE, HOUR]));
    }
}

fn number_in(variable: &str) -> Option<u64> {
    std::env::var(variable).ok().map(|value| value.parse().expect(variable))
}

#[test]
fn no_storm_breaks_a_promise_and_every_calm_brings_recovery() {
    if let Some(seed) = number_in("SIMULATION_SEED") {
        return print!("{}", simulate(seed, true).trace.unwrap_or_default());
    }
    let (seeds, mut tally) = (number_in("SIMULATION_SEEDS").unwrap_or(QUICK_SEEDS), Tally::new());
    for seed in 0..seeds {
        let Ok(world) = catch_unwind(|| simulate(seed, false)) else {
            // A trace is too dear to keep for every seed, so the failure is run again for it.
            _ = catch_unwind(|| simulate(seed, true));
            panic!("seed {seed} fails; run it alone with SIMULATION_SEED={seed}");
        };
        world.tally.into_iter().for_each(|(what, count)| *tally.entry(what).or_default() += count);
    }
    println!("{seeds} seeds: {tally:#?}");
    for &(what, least) in COVERAGE {
        let count = tally.get(what).copied().unwrap_or(0);
        assert!(count * 1000 >= least * seeds || seeds < QUICK_SEEDS, "only {count} of {what:?} in {seeds} seeds");
    }
}
