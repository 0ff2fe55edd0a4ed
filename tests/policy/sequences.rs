//! No sequence of events makes the policy break a rule of the gate, which the world checks at each key, or the budget.

use std::time::Duration;

use panekeep::claude::{Cause, Composer};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;

use crate::support;
use crate::world::{Link, Obstacle, World};

#[derive(Clone, Debug)]
enum Happening {
    Fail(Cause),
    Refuse(Option<Cause>),
    Stall,
    Lose,
    Reconnect,
    Obstruct(Obstacle),
    Surprise(Obstacle),
    Clear,
    Withhold,
    PersonEdits(Composer),
    PersonOpensPanel,
    PersonClosesPanel,
    OwnerTurnsOff,
    Insist,
    Pause,
    Unpause,
    RestartWatcher,
}

fn happening() -> impl Strategy<Value = Happening> {
    use {Cause::*, Happening::*, Obstacle::*};
    let cause = || select(&[Server, Server, Network, Unverified, Advised, Unrecognised, Login, TakenOver][..]);
    let obstacle = || {
        select(
            &[Turn, HiddenTurn, Agent, Permission, CopyMode, InputOff, Dead, Suspended, ScrolledBack, Unreadable][..],
        )
    };
    let composers =
        &[Composer::Empty, Composer::Draft, Composer::Shell { empty: true }, Composer::Unfocused { empty: true }];
    prop_oneof![
        4 => cause().prop_map(Fail),
        1 => proptest::option::of(cause()).prop_map(Refuse),
        2 => obstacle().prop_map(Obstruct),
        2 => obstacle().prop_map(Surprise),
        6 => Just(Clear),
        1 => select(&composers[..]).prop_map(PersonEdits),
        2 => Just(PersonEdits(Composer::Empty)),
        9 => select(vec![
            Stall, Lose, Reconnect, Withhold, PersonOpensPanel, PersonClosesPanel, PersonClosesPanel, OwnerTurnsOff, Insist,
            Pause, Unpause, Unpause, RestartWatcher, RestartWatcher,
        ]),
    ]
}

/// Weighted towards the moments in which a recovery is under way.
fn gap() -> impl Strategy<Value = u64> {
    prop_oneof![0..300_u64, 9_900..10_400_u64, 0..20_000_u64, 0..400_000_u64, 2_090_000..2_110_000_u64]
}

fn apply(world: &mut World, happening: &Happening) {
    use Happening::*;
    let has_link = matches!(world.link, Link::Up | Link::Reconnecting);
    let is_personal = matches!(happening, PersonEdits(_) | PersonOpensPanel | PersonClosesPanel | OwnerTurnsOff);
    if is_personal {
        // What a person does while the screen cannot be read is out of the policy's sight, and so out of this model.
        if world.obstacles.contains(&Obstacle::Unreadable) {
            return;
        }
        world.last_key = Some(world.now + Duration::from_millis(1));
    }
    if matches!(happening, PersonOpensPanel) {
        // Nobody types a command in no time.
        world.run_secs(2);
    }
    match *happening {
        // For the same reason, a failure needs a witness.
        Fail(cause) if has_link && (world.has_files || !world.obstacles.contains(&Obstacle::Unreadable)) => {
            world.fail(cause)
        }
        Stall if has_link => world.link = Link::Reconnecting,
        Lose if has_link => world.link = Link::Lost,
        Reconnect if has_link => world.link = Link::Up,
        Refuse(cause) => world.refusal = cause,
        Obstruct(obstacle) => world.obstacles.push(obstacle),
        Surprise(obstacle) => world.surprise = Some(obstacle),
        Clear => world.obstacles.clear(),
        Withhold => world.withholds += 1,
        PersonEdits(composer) if world.panel.is_none() => (world.composer, world.text_is_ours) = (composer, false),
        PersonOpensPanel if world.panel.is_none() => {
            world.composer = Composer::Empty;
            world.open_panel(false);
        }
        PersonClosesPanel => world.panel = None,
        OwnerTurnsOff if has_link => (world.link, world.panel) = (Link::Off { by_owner: true, at: world.now }, None),
        Insist => world.insist(),
        Pause if !world.is_insisting => world.policy.pause(None),
        Unpause => world.policy.unpause(),
        RestartWatcher => world.restart_watcher(),
        _ => {}
    }
}

proptest! {
    #![proptest_config(support::seeded(3000))]

    #[test]
    fn no_sequence_breaks_the_gate_or_the_budget(
        setup in any::<[bool; 4]>(),
        start in select(vec![Link::Up, Link::Up, Link::Up, Link::NeverOn]),
        happenings in vec((happening(), gap()), 0..60),
    ) {
        let mut world = World::new(start);
        [world.has_files, world.shows_indicator, world.needs_consent, world.is_vim_normal] = setup;
        for (happening, gap) in &happenings {
            apply(&mut world, happening);
            world.run(Duration::from_millis(*gap));
        }
        for pair in world.attempts.windows(2) {
            prop_assert!(pair[1].since(pair[0]) >= world.rules.cooldown, "{:?}", world.attempts);
        }
    }

    #[test]
    fn a_link_that_never_returns_gets_three_tries_and_then_one_an_hour(happenings in vec((happening(), gap()), 0..60)) {
        let mut world = World::new(Link::Up);
        world.fail(Cause::Server);
        for (happening, gap) in &happenings {
            apply(&mut world, happening);
            world.refusal = world.refusal.or(Some(Cause::Network));
            world.run(Duration::from_millis(*gap));
        }
        for pair in world.attempts.windows(2).skip(2) {
            prop_assert!(pair[1].since(pair[0]) >= world.rules.retry_every, "{:?}", world.attempts);
        }
    }
}
