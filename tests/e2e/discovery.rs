//! Sessions are found wherever and whenever they start.

use serde_json::json;

use crate::on_both_feeds;
use crate::stand_in::{REARM, SETTINGS, Stage};
use crate::support::{eventually, pause};

on_both_feeds!([cfg(unix)] it_waits_for_a_server_and_outlives_its_restart, any_name_and_any_shell_will_do, a_resize_is_followed);

fn it_waits_for_a_server_and_outlives_its_restart(feed: &str) {
    let stage = Stage::new();
    let _watcher = stage.watch(feed);
    pause(1000);
    assert_eq!(
        (
            stage.status()["servers"].clone(),
            stage.log().lines().count()
        ),
        (json!([]), 1)
    );
    for _ in 0..2 {
        // The second has the first one's pane id, but not its cooldown.
        stage.failed("api");
        stage.await_rearm("api");
        assert_eq!(stage.session("api")["pane"], "%0");
        stage.tmux(&["kill-server"]);
        assert!(eventually(|| stage.status()["servers"] == json!([])));
    }
}

#[test]
fn a_new_socket_that_refuses_its_first_clients_is_not_given_up() {
    let stage = Stage::new();
    stage.script(
        "home/tmux",
        "echo >>~/calls; [ $(wc -l <~/calls) -gt 4 ] && exec tmux \"$@\"\n\
         echo 'no server running' >&2; exit 1",
    );
    stage.configure(&format!("{SETTINGS}tmux = '~/tmux'"));
    let _watcher = stage.watch("tap");
    stage.failed("api");
    stage.await_rearm("api");
}

fn any_name_and_any_shell_will_do(feed: &str) {
    let stage = Stage::new();
    let odd = "it's; ü {a,b} %d";
    for (name, program) in [("version", "2.1.220"), ("shell", "claude"), (odd, "claude")] {
        let (command, size) = stage.player(name, "rearm");
        let command = command.replace("exec claude", program);
        stage.new_session(
            name,
            size,
            &if name == "shell" {
                format!("sh -ic '{command}; true'")
            } else {
                command
            },
        );
    }
    let (command, size) = stage.player("node", "rearm");
    std::fs::create_dir(stage.path("claude-code")).unwrap();
    std::fs::rename(stage.path("node.cast"), stage.path("claude-code/cli.js")).unwrap();
    stage.new_session(
        "node",
        size,
        &command
            .replace("claude", "node")
            .replace("node.cast", "claude-code/cli.js"),
    );
    // The same screen, in a program that is not Claude Code.
    let (command, size) = stage.player("other", "rearm");
    stage.new_session("other", size, &command.replace("claude", "node"));

    let _watcher = stage.watch(feed);
    ["version", "shell", "node", odd]
        .iter()
        .for_each(|name| stage.await_rearm(name));
    assert!(stage.session("other").is_null() && stage.received("other").is_empty());
}

fn a_resize_is_followed(feed: &str) {
    let stage = Stage::new();
    stage.configure("wind_down = '1s'\nrescan = '1h'");
    let (command, (cols, rows)) = stage.player("api", "rearm");
    stage.write(
        "later",
        format!("(until [ -e ../../go ]; do sleep 0.1; done; {command}); true"),
    );
    stage.new_session(
        "api",
        (40, 10),
        "exec bash -c 'exec -a claude bash ../../later'",
    );
    let _watcher = stage.watch(feed);
    stage.await_reason("api", "unreadable");
    stage.tmux(&[
        "resize-window",
        "-t",
        "=api:",
        "-x",
        &cols.to_string(),
        "-y",
        &rows.to_string(),
    ]);
    stage.write("go", "");
    stage.await_rearm("api");
}

#[test]
fn a_tapped_server_is_seldom_asked_while_nothing_changes_and_status_is_still_current() {
    let stage = Stage::new();
    stage.play("api", "turned-off");
    let (command, size) = stage.player("later", "rearm");
    stage.new_session("later", size, &format!("read -r go; {command}"));
    let _watcher = stage.watch("tap");
    stage.await_reason("api", "turned_off");
    stage.tmux(&["set-hook", "-g", "after-list-panes", "set -ag @asked x"]);
    // Twelve rescans.
    pause(6000);
    assert!(stage.format("api", "#{@asked}").len() <= 4);
    stage.keys("later", &["Enter"]);
    stage.await_keys("later", REARM);
    stage.tmux(&["rename-session", "-t", "=api", "renamed"]);
    pause(600);
    assert_eq!(stage.session("renamed")["reason"], "turned_off");
}

/// A crash leaves the file behind, and its pid can pass to a process with another home.
#[test]
fn a_dead_sessions_file_leads_to_no_strangers_server() {
    let (stage, stranger) = (Stage::new(), Stage::new());
    stranger.failed("theirs");
    stage.write(
        &format!(
            "home/.claude/sessions/{}.json",
            stranger.format("theirs", "#{pane_pid}")
        ),
        "{}",
    );
    assert_eq!(stage.status()["servers"], json!([]));
}

#[test]
fn every_server_is_watched_unless_socket_narrows() {
    let stage = Stage::new();
    stage.failed("api");
    let elsewhere = stage.path("elsewhere").display().to_string();
    for (name, server) in [("second", ["-L", "work"]), ("third", ["-S", &elsewhere])] {
        let (command, _) = stage.player(name, "rearm");
        stage.tmux(
            &[
                &server[..],
                &[
                    "-f",
                    "/dev/null",
                    "new",
                    "-d",
                    "-s",
                    "api",
                    "-x",
                    "80",
                    "-y",
                    "25",
                    &command,
                ],
            ]
            .concat(),
        );
    }
    let names = |arguments: &[&str]| -> Vec<String> {
        let status = stage.panekeep(&[&["--json"], arguments].concat()).json();
        status["sessions"]
            .as_array()
            .unwrap()
            .iter()
            .map(|session| session["name"].as_str().unwrap().into())
            .collect()
    };
    assert!(eventually(|| names(&[
        "--socket", "all", "--socket", &elsewhere
    ])
    .len()
        == 3));
    assert_eq!(names(&[]), ["api@default", "api@work"]);
    assert!(
        stage
            .panekeep(&["pause", "%0"])
            .stderr
            .contains("could be any of")
    );

    let _watcher = stage.spawn(&["watch", "--socket", "work"]);
    stage.await_keys("second", REARM);
    assert_eq!(stage.received("api"), "");
}

#[test]
fn a_session_file_announces_a_session_on_any_socket_and_can_forbid_typing() {
    let stage = Stage::new();
    stage.configure("rescan = '1h'");
    let _watcher = stage.watch("auto");
    let (command, _) = stage.player("api", "rearm");
    let elsewhere = stage.path("elsewhere").display().to_string();
    let new = [
        "-S",
        &elsewhere,
        "-f",
        "/dev/null",
        "new",
        "-dP",
        "-F",
        "#{pane_pid}",
        "-s",
        "api",
        "-x",
        "80",
        "-y",
        "25",
        &command,
    ];
    let file = format!("home/.claude/sessions/{}.json", stage.tmux(&new));
    pause(1500);
    let describe = |status| {
        stage.write(
            &file,
            json!({"sessionId": "c", "status": status, "bridgeSessionId": null}).to_string(),
        )
    };
    describe("busy");
    assert!(
        eventually(|| stage.session("api")["reason"] == "busy"),
        "{}",
        stage.log()
    );
    stage.write(&file, r#"{"status": "id"#);
    pause(500);
    assert_eq!(stage.received("api"), "");
    describe("idle");
    stage.await_keys("api", REARM);
}
