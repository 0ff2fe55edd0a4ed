//! When a kept session comes back, and when a turn counts as frozen.

use std::time::Duration;

use panekeep::claude::session_file::Status;
use panekeep::claude::{Composer, ExitScreen, Found, Reading, Work};
use panekeep::core::{
    Check, Circumstances, Evidence, ExitCause, Facts, Hold, Home, Lifecycle, LinkPolicy, Moment,
    Network, Pause, Phase, Reason, Restart, RevivalAct, RevivalPolicy, RevivalState, Rules, Ruling,
    Signal, Trouble, Vitals,
};

fn at(seconds: u64) -> Moment {
    Moment::ZERO + Duration::from_secs(seconds)
}

fn online(now: Moment) -> Network {
    let mut network = Network::default();
    network.handle_check(Check::Up, now, &Rules::default());
    network
}

fn plain(now: Moment) -> Circumstances {
    Circumstances {
        now,
        network: online(now),
        is_stored: true,
        ..Circumstances::default()
    }
}

fn decide(policy: &mut RevivalPolicy, vitals: Option<Vitals>, now: Moment) -> Ruling {
    policy.decide(vitals, &plain(now))
}

#[test]
fn only_evidence_of_an_accident_brings_a_session_back() {
    let none = Evidence::default();
    for (evidence, cause) in [
        (
            Evidence {
                has_rebooted: true,
                ..none
            },
            ExitCause::Reboot,
        ),
        (
            Evidence {
                has_rebooted: true,
                has_recorded_quit: true,
                ..none
            },
            ExitCause::Quit,
        ),
        (
            Evidence {
                status: Some(ExitCause::Signal(9)),
                has_recorded_quit: true,
                ..none
            },
            ExitCause::Signal(9),
        ),
        (
            Evidence {
                status: Some(ExitCause::Status(0)),
                ..none
            },
            ExitCause::Quit,
        ),
        (
            Evidence {
                status: Some(ExitCause::Status(143)),
                exit_screen: Some(ExitScreen::Quit),
                ..none
            },
            ExitCause::Status(143),
        ),
        (
            Evidence {
                left_its_file: true,
                home: Home::PaneClosed,
                ..none
            },
            ExitCause::Killed,
        ),
        (
            Evidence {
                exit_screen: Some(ExitScreen::Signalled),
                home: Home::PaneClosed,
                ..none
            },
            ExitCause::Signalled,
        ),
        (
            Evidence {
                exit_screen: Some(ExitScreen::Quit),
                home: Home::ServerGone {
                    with_last_pane: false,
                },
                ..none
            },
            ExitCause::Quit,
        ),
        (
            Evidence {
                home: Home::ServerGone {
                    with_last_pane: false,
                },
                ..none
            },
            ExitCause::ServerLost,
        ),
        (
            Evidence {
                home: Home::ServerGone {
                    with_last_pane: true,
                },
                ..none
            },
            ExitCause::Unexplained,
        ),
        (
            Evidence {
                home: Home::PaneClosed,
                ..none
            },
            ExitCause::Closed,
        ),
        (
            Evidence {
                home: Home::AppGone,
                ..none
            },
            ExitCause::AppGone,
        ),
        (none, ExitCause::Unexplained),
    ] {
        assert_eq!(evidence.cause(), cause);
        for always in [false, true] {
            let mut policy = RevivalPolicy::new(Lifecycle::new(Phase::Running, always));
            policy.handle_death(cause, at(0), at(1), &Rules::default());
            let stays_down = matches!(
                cause,
                ExitCause::Quit | ExitCause::Closed | ExitCause::Unexplained
            ) && !always;
            assert_eq!(
                policy.life.phase,
                if stays_down {
                    Phase::Stopped(cause)
                } else {
                    Phase::Due(cause)
                }
            );
        }
    }
}

#[test]
fn quick_deaths_back_off_and_the_fifth_is_the_last() {
    let (mut policy, rules) = (
        RevivalPolicy::new(Lifecycle::new(Phase::Due(ExitCause::Asked), false)),
        Rules::default(),
    );
    let (mut now, mut launches) = (at(0), Vec::new());
    while !matches!(policy.life.phase, Phase::Stuck(_)) {
        let ruling = decide(&mut policy, None, now);
        if ruling.act == Some(RevivalAct::Launch) {
            launches.push(now.since(at(0)).as_secs());
            policy.handle_launch(Ok(()), now, &rules);
            policy.handle_death(ExitCause::Status(1), now, now + rules.settle, &rules);
        }
        now = ruling.wake_at.unwrap_or(now);
    }
    assert_eq!(
        (launches, policy.life.phase),
        (
            vec![0, 1, 3, 7, 15],
            Phase::Stuck(Trouble::CrashLoop(ExitCause::Status(1)))
        )
    );
}

#[test]
fn a_launch_waits_for_the_login_the_network_its_turn_and_a_pause() {
    let mut policy = RevivalPolicy::new(Lifecycle::new(Phase::Running, false));
    policy.handle_death(ExitCause::Reboot, at(0), at(0), &Rules::default());
    assert_eq!(decide(&mut policy, None, at(89)).wake_at, Some(at(90)));
    assert_eq!(
        policy
            .decide(
                None,
                &Circumstances {
                    turn_at: at(95),
                    ..plain(at(90))
                }
            )
            .wake_at,
        Some(at(95))
    );
    assert_eq!(
        policy
            .decide(
                None,
                &Circumstances {
                    now: at(100),
                    ..plain(at(90))
                }
            )
            .act,
        Some(RevivalAct::CheckNetwork)
    );
    let mut offline = Network::default();
    offline.handle_check(Check::Unreachable, at(100), &Rules::default());
    assert_eq!(
        policy
            .decide(
                None,
                &Circumstances {
                    network: offline,
                    ..plain(at(100))
                }
            )
            .state,
        RevivalState::Offline
    );
    let pause = Some(Pause {
        until: Some(at(200)),
    });
    assert_eq!(
        policy
            .decide(
                None,
                &Circumstances {
                    pause,
                    ..plain(at(199))
                }
            )
            .state,
        RevivalState::Paused
    );
    assert_eq!(
        decide(&mut policy, None, at(200)).act,
        Some(RevivalAct::Launch)
    );
}

#[test]
fn a_restart_waits_for_a_fresh_look_at_a_free_session_and_a_stubborn_process_is_killed() {
    let mut policy = RevivalPolicy::new(Lifecycle::new(Phase::Running, false));
    let unchecked = Vitals::default();
    let free = Vitals {
        can_return: Some(true),
        ..unchecked
    };
    let fresh = Vitals {
        is_fresh: true,
        ..free
    };
    let busy = Vitals {
        hold: Some(Hold::BackgroundShell),
        ..fresh
    };
    for (vitals, is_stored, second, act) in [
        (busy, true, 0, None),
        (unchecked, true, 1, Some(RevivalAct::Rehearse)),
        (fresh, true, 1, None),
        (fresh, false, 1, None),
        (free, true, 1, Some(RevivalAct::Look)),
        (fresh, true, 1, Some(RevivalAct::Signal(Signal::Terminate))),
        (free, true, 5, None),
        (free, true, 6, Some(RevivalAct::Signal(Signal::Kill))),
    ] {
        let circumstances = Circumstances {
            restart: Some(Restart::WhenFree),
            is_stored,
            ..plain(at(second))
        };
        assert_eq!(policy.decide(Some(vitals), &circumstances).act, act);
    }
}

#[test]
fn only_a_session_of_ours_is_unfrozen_and_only_three_times_in_two_hours() {
    for (is_ours, expected) in [(true, &[0, 25, 50, 125][..]), (false, &[])] {
        let mut policy = RevivalPolicy::new(Lifecycle::new(Phase::Running, false));
        let frozen = Vitals {
            is_ours,
            is_frozen: true,
            is_fresh: true,
            hold: Some(Hold::Busy),
            ..Vitals::default()
        };
        let frozen = Vitals {
            can_return: Some(true),
            ..frozen
        };
        let mut restarts: Vec<u64> = (0..=125).step_by(25).collect();
        restarts.retain(|minute| {
            policy.adopt();
            // The first ruling only has the intent stored.
            decide(&mut policy, Some(frozen), at(minute * 60));
            decide(&mut policy, Some(frozen), at(minute * 60)).state == RevivalState::Ending
        });
        assert_eq!(restarts, expected);
    }
}

#[test]
fn a_turn_is_frozen_only_when_it_is_stalled_online_and_nothing_moves() {
    let minutes_until_frozen = |change: fn(&mut Facts, u64)| {
        let mut session = LinkPolicy::default();
        (0..120).find(|&minute| {
            let (composer, work) = (
                Found {
                    value: Composer::Empty,
                    row: 0,
                },
                Found {
                    value: Work::Stalled,
                    row: 0,
                },
            );
            let reading = Reading {
                composer: Some(composer),
                work: Some(work),
                ..Reading::default()
            };
            let mut facts = Facts {
                reading,
                status: Some(Status::Busy),
                network: online(at(0)),
                ..Facts::default()
            };
            change(&mut facts, minute);
            session
                .decide(&facts, at(minute * 60), &Rules::default())
                .reason
                == Reason::Frozen
        })
    };
    fn spin(facts: &mut Facts) {
        facts.reading.work = Some(Found {
            value: Work::Turn,
            row: 0,
        });
    }
    assert_eq!(minutes_until_frozen(|_, _| ()), Some(20));
    assert_eq!(
        minutes_until_frozen(|facts, minute| _ = (minute >= 3).then(|| spin(facts))),
        Some(20)
    );
    assert_eq!(
        minutes_until_frozen(|facts, _| facts.network = online(at(600))),
        Some(30)
    );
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
    assert_eq!(
        minutes_until_frozen(|facts, _| facts.network = Network::default()),
        None
    );
    assert_eq!(
        minutes_until_frozen(|facts, _| facts.reading.usage_limit = Some(0)),
        None
    );
    assert_eq!(
        minutes_until_frozen(|facts, minute| facts.progress_hash = minute / 19),
        None
    );
    assert_eq!(
        minutes_until_frozen(|facts, minute| facts.reading.token_hash = Some(minute / 19)),
        None
    );
    assert_eq!(
        minutes_until_frozen(|facts, minute| facts.reading.conversation_hash = minute / 19),
        None
    );
    let queues_a_message = |facts: &mut Facts, minute| {
        facts.reading.conversation_hash = minute / 19;
        facts.has_waiting_message = minute >= 19;
    };
    assert_eq!(minutes_until_frozen(queues_a_message), Some(20));
}
