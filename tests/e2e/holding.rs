//! Surroundings that must stop a re-arm, and some that must not.

use std::io::Write;
use std::net::TcpListener;

use crate::stand_in::{LONG_ENOUGH, REARM, SETTINGS, Stage};
use crate::support::{Ran, eventually, pause};

#[test]
fn a_captive_portal_counts_as_offline() {
    let (stage, portal) = (Stage::new(), TcpListener::bind("127.0.0.1:0").unwrap());
    stage.configure(&format!(
        "{SETTINGS}reachability_url = 'https://{}/'",
        portal.local_addr().unwrap()
    ));
    std::thread::spawn(move || {
        for mut visitor in portal.incoming().flatten() {
            _ = visitor.write_all(b"HTTP/1.1 200 OK\r\nContent-Length: 7\r\n\r\nSign in");
        }
    });
    stage.failed("api");
    let _watcher = stage.watch("auto");
    stage.await_reason("api", "offline");
    assert_eq!(
        (
            stage.received("api").as_str(),
            stage.session("api")["attempts"].as_u64()
        ),
        ("", Some(0))
    );
}

#[test]
fn a_panel_that_we_did_not_open_is_left_up_and_the_owner_is_told() {
    let stage = Stage::new();
    stage.configure(&format!(
        "{SETTINGS}alert_after = 1\nalert_command = 'echo $ALERT_REASON >>~/told'"
    ));
    stage.play("api", "not-connected");
    stage.await_text("api", "isn't connected");
    let _watcher = stage.watch("auto");
    assert!(
        eventually(|| stage.read("home/told").starts_with("dialog\n")),
        "{}",
        stage.log()
    );
    assert_eq!(stage.received("api"), "");
}

#[test]
fn a_process_that_is_not_a_terminal_session_gets_no_key_whatever_its_screen_shows() {
    let stage = Stage::new();
    for (name, arguments) in [("print", " -p"), ("app", "")] {
        let (command, size) = stage.player(name, "rearm");
        stage.new_session(name, size, &(command + arguments));
        stage.await_text(name, "/rc failed");
    }
    let file = format!(
        "home/.claude/sessions/{}.json",
        stage.format("app", "#{pane_pid}")
    );
    stage.write(
        &file,
        r#"{"entrypoint": "claude-vscode", "status": "idle", "bridgeSessionId": null}"#,
    );
    stage.failed("api");
    assert_eq!(stage.panekeep(&["once"]).code, Some(0));
    assert_eq!(
        ["api", "print", "app"].map(|name| stage.received(name)),
        [REARM, "", ""]
    );
}

#[test]
fn a_running_process_whose_terminal_another_job_has_gets_no_key() {
    let stage = Stage::new();
    let (command, size) = stage.player("api", "rearm");
    // The frame is Claude Code's, but what reads the keys is not.
    let foreground = command.replace("exec claude", "node");
    let background = "(exec -a claude bash -c 'while [ -t 1 ]; do sleep 1; done') &";
    stage.write("jobs", format!("set -m; {background} {foreground}"));
    stage.new_session("api", size, "exec bash ../../jobs");
    let _watcher = stage.watch("auto");
    stage.await_reason("api", "not_foreground");
    pause(LONG_ENOUGH);
    assert_eq!(stage.received("api"), "");
}

#[test]
fn a_sessions_files_are_read_from_its_own_config_folder() {
    let stage = Stage::new();
    let (command, size) = stage.player("api", "rearm");
    stage.new_session(
        "api",
        size,
        &format!("export CLAUDE_CONFIG_DIR=~/work; {command}"),
    );
    stage.await_text("api", "/rc failed");
    let file = format!(
        "home/work/sessions/{}.json",
        stage.format("api", "#{pane_pid}")
    );
    stage.write(&file, r#"{"status": "busy", "bridgeSessionId": null}"#);
    stage.await_reason("api", "busy");
}

#[test]
fn no_utf8_locale_is_needed() {
    for feed in ["tap", "control"] {
        let stage = Stage::new();
        stage.failed("日本語");
        let once = Ran::of(
            stage
                .panekeep_command(&["once", "--json", "--feed", feed])
                .env_remove("LANG"),
        );
        assert_eq!(
            (
                once.json()["sessions"][0]["name"].as_str(),
                stage.received("日本語")
            ),
            (Some("日本語"), REARM.into())
        );
    }
}

#[test]
fn one_control_client_serves_every_session_of_a_server() {
    let stage = Stage::new();
    let names = ["a", "b", "c"];
    names.iter().for_each(|name| stage.failed(name));
    let _watcher = stage.watch("control");
    names.iter().for_each(|name| stage.await_rearm(name));
    assert_eq!(
        stage.tmux(&[
            "list-clients",
            "-F",
            "#{client_control_mode} #{client_readonly}"
        ]),
        "1 0"
    );
}
