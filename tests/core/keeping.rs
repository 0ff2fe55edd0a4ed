//! When a kept session comes back, and when a turn counts as frozen.

use std::time::Duration;

use panekeep::claude::session_file::Status;
use panekeep::claude::{Composer, ExitScreen, Found, Reading, Work};
use panekeep::core::{
    Check, Evidence, ExitCause, Facts, Hold, Home, Lifecycle, LinkPolicy, Moment, Network, Order, Phase, Reason,
    RevivalPolicy, RevivalState, Rules, Ruling, Trouble, Vitals,
};

fn at(seconds: u64) -> Moment {
    Moment::ZERO + Duration::from_secs(seconds)
}

fn online(now: Moment) -> Network {
    let mut network = Network::default();
    network.handle_check(Check::Up, now, &Rules::default());
    network
}

fn decide(keeper: &mut RevivalPolicy, vitals: Option<Vitals>, now: Moment) -> Ruling {
    keeper.decide(vitals, &online(now), Moment::ZERO, now)
}

#[test]
fn only_evidence_of_an_accident_brings_a_session_back() {
    let none = Evidence::default();
    for (evidence, why) in [
        (Evidence { has_rebooted: true, ..none }, ExitCause::Reboot),
        (Evidence { has_rebooted: true, has_recorded_quit: true, ..none }, ExitCause::Quit),
        (Evidence { status: Some(ExitCause::Signal(9)), has_recorded_quit: true, ..none }, ExitCause::Signal(9)),
        (Evidence { status: Some(ExitCause::Status(0)), ..none }, ExitCause::Quit),
        (
            Evidence { status: Some(ExitCause::Status(143)), exit_screen: Some(ExitScreen::Quit), ..none },
            ExitCause::Status(143),
        ),
        (Evidence { left_its_file: true, home: Home::PaneClosed, ..none }, ExitCause::Killed),
        (Evidence { exit_screen: Some(ExitScreen::Signalled), home: Home::PaneClosed, ..none }, ExitCause::Signalled),
        (
            Evidence { exit_screen: Some(ExitScreen::Quit), home: Home::ServerGone { with_last_pane: false }, ..none },
            ExitCause::Quit,
        ),
        (Evidence { home: Home::ServerGone { with_last_pane: false }, ..none }, ExitCause::ServerLost),
        (Evidence { home: Home::ServerGone { with_last_pane: true }, ..none }, ExitCause::Unexplained),
        (Evidence { home: Home::PaneClosed, ..none }, ExitCause::Closed),
        (Evidence { home: Home::AppGone, ..none }, ExitCause::AppGone),
        (none, ExitCause::Unexplained),
    ] {
        assert_eq!(evidence.verdict(), why);
        for always in [false, true] {
            let mut keeper = RevivalPolicy::new(Lifecycle::new(Phase::Running, always));
            keeper.handle_death(why, at(0), at(1), &Rules::default());
            let stays_down = matches!(why, ExitCause::Quit | ExitCause::Closed | ExitCause::Unexplained) && !always;
            assert_eq!(keeper.life.phase, if stays_down { Phase::Stopped(why) } else { Phase::Due(why) });
        }
    }
}

#[test]
fn quick_deaths_back_off_and_the_fifth_is_the_last() {
    let (mut keeper, rules) =
        (RevivalPolicy::new(Lifecycle::new(Phase::Due(ExitCause::Asked), false)), Rules::default());
    let (mut now, mut launches) = (at(0), Vec::new());
    while !matches!(keeper.life.phase, Phase::Stuck(_)) {
        let ruling = decide(&mut keeper, None, now);
        if ruling.order == Some(Order::Launch) {
            launches.push(now.since(at(0)).as_secs());
            keeper.handle_launch(Ok(()), now, &rules);
            keeper.handle_death(ExitCause::Status(1), now, now + rules.settle, &rules);
        }
        now = ruling.wake_at.unwrap_or(now);
    }
    assert_eq!(
        (launches, keeper.life.phase),
        (vec![0, 1, 3, 7, 15], Phase::Stuck(Trouble::CrashLoop(ExitCause::Status(1))))
    );
}

#[test]
fn a_launch_waits_for_the_login_the_network_its_turn_and_a_pause() {
    let mut keeper = RevivalPolicy::new(Lifecycle::new(Phase::Running, false));
    keeper.handle_death(ExitCause::Reboot, at(0), at(0), &Rules::default());
    assert_eq!(decide(&mut keeper, None, at(89)).wake_at, Some(at(90)));
    assert_eq!(keeper.decide(None, &online(at(90)), at(95), at(90)).wake_at, Some(at(95)));
    assert_eq!(keeper.decide(None, &online(at(90)), at(0), at(100)).order, Some(Order::CheckNetwork));
    let mut offline = Network::default();
    offline.handle_check(Check::Unreachable, at(100), &Rules::default());
    assert_eq!(keeper.decide(None, &offline, at(0), at(100)).keeping, RevivalState::Offline);
    keeper.pause(true, Some(at(200)));
    assert_eq!(decide(&mut keeper, None, at(199)).keeping, RevivalState::Paused);
    assert_eq!(decide(&mut keeper, None, at(200)).order, Some(Order::Launch));
}

#[test]
fn a_restart_waits_for_a_fresh_look_at_a_free_session_and_a_stubborn_process_is_killed() {
    let mut keeper = RevivalPolicy::new(Lifecycle::new(Phase::Running, false));
    keeper.restart(ExitCause::Asked, false);
    let free = Vitals::default();
    let busy = Vitals { hold: Some(Hold::BackgroundShell), is_fresh: true, ..free };
    let steps = [(busy, 0), (free, 1), (Vitals { is_fresh: true, ..free }, 1), (free, 1), (free, 5), (free, 6)];
    let orders = steps.map(|(vitals, second)| decide(&mut keeper, Some(vitals), at(second)).order);
    assert_eq!(orders, [None, Some(Order::Look), None, Some(Order::Terminate), None, Some(Order::Kill)]);
}

#[test]
fn only_a_session_of_ours_is_unfrozen_and_only_three_times_in_two_hours() {
    for (is_ours, expected) in [(true, &[0, 25, 50, 125][..]), (false, &[])] {
        let mut keeper = RevivalPolicy::new(Lifecycle::new(Phase::Running, false));
        let frozen = Vitals { is_ours, is_frozen: true, is_fresh: true, hold: Some(Hold::Busy), ..Vitals::default() };
        let mut restarts: Vec<u64> = (0..=125).step_by(25).collect();
        restarts.retain(|minute| {
            keeper.adopt();
            decide(&mut keeper, Some(frozen), at(minute * 60)).keeping == RevivalState::Ending
        });
        assert_eq!(restarts, expected);
    }
}

#[test]
fn a_turn_is_frozen_only_when_it_is_stalled_online_and_nothing_moves() {
    let minutes_until_frozen = |change: fn(&mut Facts, u64)| {
        let mut session = LinkPolicy::default();
        (0..120).find(|&minute| {
            let (composer, work) = (Found { value: Composer::Empty, row: 0 }, Found { value: Work::Stalled, row: 0 });
            let reading = Reading { composer: Some(composer), work: Some(work), ..Reading::default() };
            let mut facts = Facts { reading, status: Some(Status::Busy), network: online(at(0)), ..Facts::default() };
            change(&mut facts, minute);
            session.decide(&facts, at(minute * 60), &Rules::default()).reason == Reason::Frozen
        })
    };
    fn spin(facts: &mut Facts) {
        facts.reading.work = Some(Found { value: Work::Turn, row: 0 });
    }
    assert_eq!(minutes_until_frozen(|_, _| ()), Some(20));
    assert_eq!(minutes_until_frozen(|facts, minute| _ = (minute >= 3).then(|| spin(facts))), Some(20));
    assert_eq!(minutes_until_frozen(|facts, _| facts.network = online(at(600))), Some(30));
    assert_eq!(minutes_until_frozen(|facts, _| spin(facts)), None);
    assert_eq!(
        minutes_until_frozen(|facts, minute| facts
            .reading
            .work
            .iter_mut()
            .filter(|_| minute > 0)
            .for_each(|work| work.value = Work::Retrying)),
        None
    );
    assert_eq!(minutes_until_frozen(|facts, _| facts.network = Network::default()), None);
    assert_eq!(minutes_until_frozen(|facts, _| facts.reading.usage_limit = Some(0)), None);
    assert_eq!(minutes_until_frozen(|facts, minute| facts.progress_hash = minute / 19), None);
    assert_eq!(minutes_until_frozen(|facts, minute| facts.reading.token_hash = Some(minute / 19)), None);
    assert_eq!(minutes_until_frozen(|facts, minute| facts.reading.conversation_hash = minute / 19), None);
}
