//! The buttons on an alert, against a real ntfy server.

use panekeep::screen::cast::Event;
use rustix::process::Signal;
use serde_json::Value;

use crate::ntfy::{Ntfy, SECRET_TOPIC, TOKEN, labels};
use crate::stand_in::{CUE, REARM, SETTINGS, Stage, awaits, frame, splice};
use crate::support::{Running, eventually, pause};

const TAKEN: &str = "Another connection took";

/// A session that is taken over. It comes back with a re-arm, and is taken over again on a cue.
pub fn taken_over(stage: &Stage, name: &str) {
    // A frame is drawn in one piece, or the watcher would see all that led up to it.
    let whole = |recording, findings| {
        let events = frame(recording, findings);
        let text = |event: &Event| {
            if let Event::Output(text) = event {
                text.clone()
            } else {
                String::new()
            }
        };
        vec![
            events[0].clone(),
            Event::Output(events.iter().map(text).collect()),
        ]
    };
    let round = [
        whole("taken-over", "cause=taken_over"),
        awaits("/remote-control"),
        whole("rearm", "composer=draft"),
        awaits("\r"),
        whole("rearm", "link=active"),
        awaits(CUE),
    ];
    let (command, size) = stage.player_of(name, &splice(&[round.clone(), round].concat()));
    stage.new_session(name, size, &command);
}

fn configure(stage: &Stage, ntfy: &Ntfy, settings: &str) {
    stage.configure(&format!(
        "{SETTINGS}quiet = 1\nalert_desktop = false\n{}{settings}",
        ntfy.setting()
    ));
}

/// Whether the watcher has a connection to the reply topic.
fn is_following(watcher: &Running) -> bool {
    let pid = watcher.0.id();
    let children = std::fs::read_to_string(format!("/proc/{pid}/task/{pid}/children")).unwrap();
    let command_line =
        |child| std::fs::read_to_string(format!("/proc/{child}/cmdline")).unwrap_or_default();
    children
        .split_whitespace()
        .map(command_line)
        .any(|line| line.contains("--no-buffer"))
}

fn presses(stage: &Stage) -> usize {
    stage.journal().matches(r#""pressed""#).count()
}

fn button_finding(stage: &Stage) -> String {
    let report = stage.panekeep(&["doctor", "--alert", "--json"]).json();
    let findings = report["findings"].as_array().unwrap();
    findings
        .iter()
        .find(|it| it["check"] == "buttons")
        .unwrap_or_else(|| panic!("{report:#}"))
        .to_string()
}

#[test]
#[ignore = "needs ntfy"]
fn a_button_works_once_and_ends_with_its_incident() {
    let stage = Stage::new();
    let ntfy = Ntfy::start(&stage, SECRET_TOPIC);
    configure(
        &stage,
        &ntfy,
        "alert_command = 'cat >>~/told'\nui_port = 'off'",
    );
    let watcher = stage.watch("auto");
    assert!(!is_following(&watcher));
    let name = "=?UTF-8?B?aGk=?= ü, \"a\"";
    let shown = &name.replacen("=?", "=\u{200b}?", 2);
    taken_over(&stage, name);
    let alert = ntfy.await_message(shown, TAKEN);
    assert_eq!(labels(&alert), ["Take back", "Pause"]);
    assert!(
        alert["click"].is_null()
            && !alert["message"]
                .as_str()
                .unwrap()
                .contains("panekeep rearm"),
        "{alert}"
    );
    let (take_back, pause_it) = (&alert["actions"][0], &alert["actions"][1]);
    let (url, token) = (
        take_back["url"].as_str().unwrap(),
        take_back["body"].as_str().unwrap(),
    );

    let padded = format!("{}{token}", "x".repeat(4096 - token.len() - 1));
    for forged in [
        "0".repeat(32),
        token.to_uppercase() + "0",
        format!("{token} rearm"),
        format!("x\n{token}"),
        padded,
    ] {
        assert!(ntfy.publish(url, &forged));
    }
    ntfy.curl(&["--data-raw", "junk", &format!("{url}?title=[1-2000]")]);
    assert_eq!((presses(&stage), stage.received(name)), (0, String::new()));

    ntfy.tap(take_back);
    ntfy.tap(take_back);
    ntfy.await_message(shown, "Take back: The link is back.");
    ntfy.await_message(shown, "no longer needs you");
    assert!(eventually(|| !is_following(&watcher)));

    // The next watcher reads the same replies again, and the next incident has other buttons.
    stage.keys(name, &[CUE]);
    assert!(eventually(|| ntfy.messages().len() == 4));
    watcher.end(Signal::KILL);
    ntfy.tap(take_back);
    ntfy.tap(pause_it);
    let watcher = stage.watch("auto");
    assert!(eventually(|| is_following(&watcher)));
    pause(2000);
    assert_eq!(
        (presses(&stage), stage.received(name)),
        (1, format!("{REARM}{CUE}"))
    );

    let told: Value =
        serde_json::from_str(stage.read("home/told").lines().next().unwrap()).unwrap();
    assert_eq!(told["actions"], stage.session(name)["actions"]);
    assert_eq!(told["actions"][0]["action"], "rearm");
    assert!(!(stage.read("home/told") + &stage.journal() + &stage.log()).contains(token));
}

#[test]
#[ignore = "needs ntfy"]
fn a_tap_outlasts_the_watcher_and_the_server_going_away() {
    let stage = Stage::new();
    let mut ntfy = Ntfy::start(&stage, SECRET_TOPIC);
    configure(&stage, &ntfy, "");
    ntfy.stop();
    let watcher = stage.watch("auto");
    ["one", "two"]
        .iter()
        .for_each(|name| taken_over(&stage, name));
    assert!(eventually(|| stage.journal().contains("alert_failed")));
    ntfy.restart("");
    let [one, two] = ["one", "two"].map(|name| ntfy.await_message(name, TAKEN));

    assert!(eventually(|| is_following(&watcher)));
    ntfy.restart("");
    ntfy.tap(&one["actions"][0]);
    ntfy.await_message("one", "The link is back.");

    watcher.end(Signal::KILL);
    ntfy.tap(&two["actions"][1]);
    let _watcher = stage.watch("auto");
    ntfy.await_message("two", "Pause: Paused for 8h");
    assert_eq!([stage.received("one"), stage.received("two")], [REARM, ""]);
}

#[test]
#[ignore = "needs ntfy"]
fn an_alert_and_a_tap_wait_out_the_rate_limit() {
    let stage = Stage::new();
    let mut ntfy = Ntfy::start(&stage, SECRET_TOPIC);
    configure(&stage, &ntfy, "");
    let exhausted = "visitor-request-limit-burst: 1\nvisitor-request-limit-replenish: 1h";
    let exhaust = |ntfy: &Ntfy| assert!(eventually(|| !ntfy.publish(&ntfy.address("other"), "x")));
    ntfy.restart(exhausted);
    exhaust(&ntfy);
    let watcher = stage.watch("auto");
    taken_over(&stage, "api");
    assert!(
        eventually(|| stage.journal().contains("status 429")),
        "{}",
        stage.journal()
    );
    ntfy.restart("");
    let alert = ntfy.await_message("api", TAKEN);

    watcher.end(Signal::TERM);
    ntfy.tap(&alert["actions"][0]);
    ntfy.restart(exhausted);
    exhaust(&ntfy);
    let _watcher = stage.watch("auto");
    pause(2000);
    assert_eq!(presses(&stage), 0);
    ntfy.restart("");
    ntfy.await_message("api", "The link is back.");
    assert_eq!(stage.received("api"), REARM);
}

#[test]
#[ignore = "needs ntfy"]
fn an_action_that_fails_or_is_cut_short_says_so_and_brings_new_buttons() {
    let stage = Stage::new();
    let ntfy = Ntfy::start(&stage, SECRET_TOPIC);
    configure(&stage, &ntfy, "");
    let watcher = stage.watch("auto");
    taken_over(&stage, "api");
    let alerts = || {
        ntfy.messages()
            .into_iter()
            .filter(|it| !labels(it).is_empty())
            .collect::<Vec<_>>()
    };
    let first = ntfy.await_message("api", TAKEN);
    stage.tmux(&["copy-mode", "-t", "=api:"]);
    assert!(eventually(
        || stage.session("api")["hold"]["reason"] == "copy_mode"
    ));
    ntfy.tap(&first["actions"][0]);
    let refusal = ntfy.await_message("api", "has changed since that was offered");
    assert!(refusal["title"].as_str().unwrap().ends_with("not done"));
    // Nothing can be offered until the pane takes keys again.
    stage.keys("api", &["-X", "cancel"]);
    assert!(eventually(|| alerts().len() == 2));

    watcher.end(Signal::TERM);
    let stored = stage.read("home/pk/state/alerts.json");
    stage.write(
        "home/pk/state/alerts.json",
        stored.replacen(r#""live""#, r#""pressed""#, 1),
    );
    let _watcher = stage.watch("auto");
    ntfy.await_message("api", "The watcher stopped before it had finished.");
    assert!(eventually(|| alerts().len() == 3));
    assert_eq!((presses(&stage), stage.received("api")), (1, String::new()));
    stage.tmux(&["kill-session", "-t", "=api"]);
    ntfy.await_message("api", "its buttons no longer work");
}

#[test]
#[ignore = "needs ntfy"]
fn a_topic_that_could_be_guessed_gets_buttons_only_when_the_owner_insists() {
    let stage = Stage::new();
    let ntfy = Ntfy::start(&stage, "my-claude-alerts");
    configure(&stage, &ntfy, "");
    let watcher = stage.watch("auto");
    taken_over(&stage, "api");
    let alert = ntfy.await_message("api", "`panekeep rearm api`");
    assert!(labels(&alert).is_empty() && button_finding(&stage).contains("could be guessed"));
    assert!(!is_following(&watcher));

    configure(&stage, &ntfy, "ntfy_buttons = true");
    watcher.signal(Signal::HUP);
    taken_over(&stage, "web");
    let alert = ntfy.await_message("web", TAKEN);
    assert_eq!(labels(&alert), ["Take back", "Pause"]);

    assert!(eventually(|| is_following(&watcher)));
    configure(&stage, &ntfy, "ntfy_buttons = false");
    watcher.signal(Signal::HUP);
    assert!(eventually(|| !is_following(&watcher)));
}

#[test]
#[ignore = "needs ntfy"]
fn a_topic_that_needs_a_sign_in_gets_buttons_that_hold_none_and_doctor_tries_one() {
    let stage = Stage::new();
    let mut ntfy = Ntfy::start(&stage, "home");
    ntfy.require_sign_in(&["owner:home*:rw"]);
    configure(&stage, &ntfy, &format!("ntfy_token = '{TOKEN}'"));
    assert!(button_finding(&stage).contains("ntfy access everyone home-reply write"));
    ntfy.require_sign_in(&["owner:home*:rw", "*:home-reply:write"]);
    assert!(button_finding(&stage).contains("no watcher is running"));

    let _watcher = stage.watch("auto");
    assert!(button_finding(&stage).contains("A press reached the watcher"));
    ntfy.tap(&ntfy.await_message("panekeep", "“Test”")["actions"][0]);
    ntfy.await_message("panekeep", "The button works.");
    taken_over(&stage, "api");
    ntfy.tap(&ntfy.await_message("api", TAKEN)["actions"][0]);
    ntfy.await_message("api", "The link is back.");

    let shown = [
        format!("{:?}", ntfy.messages()),
        stage.log(),
        stage.journal(),
        stage.read("home/pk/state/alerts.json"),
        stage.succeeds(&["config"]),
    ];
    assert!(!shown.concat().contains(TOKEN));
}
