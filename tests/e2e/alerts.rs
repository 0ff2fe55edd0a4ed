//! What the owner is told, on a loopback stand-in for each endpoint.

use std::io::Write;

use rustix::process::Signal;
use serde_json::{Value, json};

use crate::loopback::Endpoint;
use crate::setup::findings;
use crate::stand_in::{SETTINGS, Stage};
use crate::support::{eventually, pause, target};

#[test]
fn an_incident_is_told_once_on_each_channel_as_data_and_outlasts_a_dead_endpoint_and_a_restart() {
    let (stage, endpoint) = (Stage::new(), Endpoint::start(false));
    let (url, told) = (&endpoint.url, stage.path("told"));
    let command = format!(
        "alert_command = 'echo \"$ALERT_SESSION\" >>{0}; cat >>{0}'",
        told.display()
    );
    stage.configure(&format!(
        "ntfy_url = '{url}/topic'\nwebhook_url = '{url}/hook'\n{command}"
    ));
    let name = "@a\"b `touch hit` ü";
    stage.play(name, "needs-login");
    stage.await_reason(name, "needs_login");
    let watcher = stage.watch("auto");
    assert!(
        eventually(
            || stage.read("told").lines().count() == 2 && stage.log().contains("cannot send")
        ),
        "{}",
        stage.log()
    );
    watcher.end(Signal::KILL);
    *endpoint.is_up.lock().unwrap() = true;
    let _watcher = stage.watch("auto");
    assert!(
        eventually(|| endpoint.requests.lock().unwrap().len() == 2),
        "{}",
        stage.log()
    );
    pause(3000);
    let hook: Value = serde_json::from_str(&endpoint.bodies("/hook").concat()).unwrap();
    assert_eq!(
        [&hook["event"], &hook["session"], &hook["reason"]],
        ["trouble", name, "needs_login"]
    );
    assert!(
        hook["fix"]
            .as_str()
            .unwrap()
            .starts_with("panekeep attach '@a"),
        "{hook}"
    );
    assert!(
        matches!(&endpoint.bodies("/topic")[..], [text] if text.starts_with(name) && text.contains("/login"))
    );
    assert!(
        stage.read("told").starts_with(name)
            && stage.read("told").lines().count() == 2
            && !stage.path("home/proj/hit").exists()
    );
}

#[test]
fn a_hold_is_told_only_when_it_lasts_and_then_so_is_the_recovery() {
    let (stage, endpoint) = (Stage::new(), Endpoint::start(true));
    let url = &endpoint.url;
    stage.configure(&format!(
        "{SETTINGS}alert_after = 4\nwebhook_url = '{url}/hook'\nheartbeat_url = '{url}/beat'\nheartbeat_every = 1"
    ));
    ["held", "free"].iter().for_each(|name| stage.failed(name));
    stage.tmux(&["copy-mode", "-t", &target("held")]);
    let _watcher = stage.watch("auto");
    assert!(
        eventually(|| !endpoint.bodies("/hook").is_empty()),
        "{}",
        stage.log()
    );
    stage.keys("held", &["-X", "cancel"]);
    assert!(eventually(
        || endpoint.bodies("/hook").len() == 2 && endpoint.bodies("/beat").len() > 2
    ));
    let told = |body: &String| {
        serde_json::from_str::<Value>(body)
            .map(|alert| format!("{} {}", alert["session"], alert["reason"]))
            .unwrap()
    };
    assert_eq!(
        endpoint
            .bodies("/hook")
            .iter()
            .map(told)
            .collect::<Vec<_>>(),
        [r#""held" "copy_mode""#, r#""held" "recovered""#]
    );

    stage.panekeep(&["doctor", "--alert"]);
    assert!(endpoint.bodies("/hook")[2].contains(r#""event":"test""#));
}

/// A stage whose only channel is a webhook that first answers with these statuses.
fn with_webhook(statuses: &[u16]) -> (Stage, Endpoint) {
    let (stage, endpoint) = (Stage::new(), Endpoint::start(true));
    endpoint.statuses.lock().unwrap().extend(statuses);
    stage.configure(&format!(
        "rescan = 1\nclaude = 'true'\nalert_desktop = false\nwebhook_url = '{}/hook'",
        endpoint.url
    ));
    (stage, endpoint)
}

#[test]
fn a_refused_alert_is_dropped_and_its_channel_is_unwell_until_it_delivers_again() {
    let (stage, endpoint) = with_webhook(&[429, 408, 400, 204, 404]);
    let levels = || {
        findings(&stage, "alerts")
            .iter()
            .map(|finding| finding["level"].clone())
            .collect::<Vec<_>>()
    };
    let await_journal = |event: &str, count| {
        assert!(
            eventually(|| stage.journal().matches(event).count() == count),
            "{}",
            stage.journal()
        );
    };
    let _watcher = stage.watch("auto");
    stage.play("a", "needs-login");
    await_journal("\"alert_dropped\"", 1);
    assert_eq!(levels(), ["problem"]);
    stage.play("b", "needs-login");
    await_journal("\"alerted\"", 1);
    assert!(eventually(|| levels() == ["ok"]));
    stage.play("c", "needs-login");
    await_journal("\"alert_dropped\"", 2);
    assert_eq!(levels(), ["problem"]);
    stage.panekeep(&["doctor", "--alert"]);
    assert_eq!(levels(), ["ok"]);
    let session = |body: &String| serde_json::from_str::<Value>(body).unwrap()["session"].clone();
    assert_eq!(
        endpoint
            .bodies("/hook")
            .iter()
            .map(session)
            .collect::<Vec<_>>(),
        ["a", "a", "a", "b", "c", "panekeep"]
    );
}

#[test]
fn a_command_that_has_spent_its_tries_is_not_called_well() {
    let stage = Stage::new();
    stage.configure("rescan = 1\nclaude = 'true'\nalert_desktop = false\nalert_command = 'echo >>~/tries; exit 3'");
    stage.play("api", "needs-login");
    let _watcher = stage.watch("auto");
    assert!(
        eventually(|| stage.journal().contains("\"alert_dropped\"")),
        "{}",
        stage.journal()
    );
    assert_eq!(stage.read("home/tries").len(), 3);
    assert_eq!(findings(&stage, "alerts")[0]["level"], "problem");
}

#[test]
fn the_webhook_has_what_slack_and_discord_need_and_pings_nobody() {
    let (stage, endpoint) = with_webhook(&[]);
    stage.play("<!channel> @everyone *a*", "needs-login");
    let _watcher = stage.watch("auto");
    assert!(
        eventually(|| !endpoint.bodies("/hook").is_empty()),
        "{}",
        stage.log()
    );
    let hook: Value = serde_json::from_str(&endpoint.bodies("/hook")[0]).unwrap();
    let name_in = |field: &str| Some(hook[field].as_str()?.split_once(" on ")?.0);
    assert_eq!(
        name_in("text"),
        Some("&lt;!channel&gt; @\u{200b}everyone *a*")
    );
    assert_eq!(
        name_in("content"),
        Some("\\<!channel\\> @\u{200b}everyone \\*a\\*")
    );
    assert_eq!(
        json!([hook["session"], hook["mrkdwn"], hook["allowed_mentions"]]),
        json!(["<!channel> @everyone *a*", false, {"parse": []}])
    );
}

#[test]
fn the_queue_of_a_newer_panekeep_is_left_as_it_is_and_alerts_still_go_out() {
    let (stage, endpoint) = with_webhook(&[]);
    let newer = r#"{"version": 2, "outbox": ["something new"]}"#;
    stage.write("home/pk/state/alerts.json", newer);
    stage.play("api", "needs-login");
    let watcher = stage.watch("auto");
    assert!(
        eventually(|| stage.journal().contains("\"alerted\"")),
        "{}",
        stage.log()
    );
    watcher.end(Signal::TERM);
    assert_eq!(
        (
            stage.read("home/pk/state/alerts.json").as_str(),
            endpoint.bodies("/hook").len()
        ),
        (newer, 1)
    );
    let finding = &findings(&stage, "alerts")[0];
    assert!(
        finding["level"] == "problem"
            && finding["detail"]
                .as_str()
                .unwrap()
                .contains("newer panekeep"),
        "{finding}"
    );
}

#[test]
fn a_redirect_is_not_a_delivery() {
    let (sandbox, listener) = (
        crate::support::Sandbox::new(),
        std::net::TcpListener::bind("127.0.0.1:0").unwrap(),
    );
    sandbox.configure(&format!(
        "webhook_url = 'http://{}/'",
        listener.local_addr().unwrap()
    ));
    std::thread::spawn(move || {
        let (mut stream, _) = listener.accept().unwrap();
        stream
            .write_all(b"HTTP/1.1 301 Moved\r\nLocation: /new\r\nContent-Length: 0\r\n\r\n")
            .unwrap();
        std::io::copy(&mut stream, &mut std::io::sink())
    });
    let report = sandbox.panekeep(&["doctor", "--alert"]).stdout;
    assert!(
        report.contains("Webhook: it answered with status 301"),
        "{report}"
    );
}

#[test]
#[cfg(target_os = "linux")]
fn enable_offers_ntfy_and_the_hotkey_where_there_is_no_service_manager() {
    let stage = Stage::new();
    stage.script("bin/systemctl", "exit 1");
    stage.write("home/.claude/settings.json", "{}");
    let line = format!(
        "PANEKEEP_HOME=~/pk {} enable; sleep 600",
        crate::support::PANEKEEP
    );
    stage.new_session("terminal", (200, 80), &line);
    for question in ["Set that up?", "Add it?"] {
        stage.await_text("terminal", question);
        stage.keys("terminal", &["y", "Enter"]);
    }
    stage.await_text("terminal", "crontab");
    assert!(
        stage
            .read("home/pk/config.toml")
            .contains("ntfy_url = \"https://ntfy.sh/panekeep-")
    );
    assert!(
        stage
            .read("home/.claude/keybindings.json")
            .contains("remote-control")
    );
}
