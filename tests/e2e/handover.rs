//! Commands work beside each other with no watcher, beside one that starts meanwhile, and beside
//! another version's.

use std::io::{BufRead, BufReader, Write};
use std::os::unix::net::UnixListener;

use serde_json::json;

use crate::stand_in::{CUE, LONG_ENOUGH, Stage, awaits, frame, splice};
use crate::support::{Running, eventually, pause};

/// The draft in the recording, so that the same frame shows our paste.
const TEXT: &str = "half a thought";

fn paste() -> String {
    format!("\x1b[200~{TEXT}\x1b[201~")
}

/// A `send` to `api` with no watcher. It waits on a draft, which the cue clears.
fn waiting_send(stage: &Stage) -> Running {
    let (draft, empty) = (
        || frame("draft", "composer=draft"),
        || frame("draft", "composer=empty"),
    );
    let recording = splice(&[
        draft(),
        awaits(CUE),
        empty(),
        awaits(&paste()),
        draft(),
        awaits("\r"),
        empty(),
    ]);
    let (command, size) = stage.player_of("api", &recording);
    stage.new_session("api", size, &command);
    stage.await_text("api", TEXT);
    let send = stage.spawn(&["send", "api", TEXT]);
    assert!(
        eventually(|| stage.log().contains("Not free yet")),
        "{}",
        stage.log()
    );
    send
}

#[track_caller]
fn assert_delivered_once_when_free(stage: &Stage, mut send: Running) {
    assert!(
        send.is_running() && stage.received("api").is_empty(),
        "{}",
        stage.log()
    );
    stage.keys("api", &["-l", CUE]);
    assert_eq!(send.code(), Some(0), "{}", stage.log());
    pause(LONG_ENOUGH);
    assert_eq!(stage.received("api"), format!("{CUE}{}\r", paste()));
}

#[test]
fn a_waiting_send_holds_up_no_other_command_and_is_not_taken_for_a_watcher() {
    let stage = Stage::new();
    let send = waiting_send(&stage);
    assert_eq!(
        stage.spawn(&["pause", "api"]).code(),
        Some(0),
        "{}",
        stage.log()
    );
    assert_eq!(
        json!([
            stage.status()["watcher"]["running"],
            stage.session("api")["paused"]
        ]),
        json!([false, true])
    );
    assert_delivered_once_when_free(&stage, send);
    // The `send` must not store what it knew before the pause.
    assert_eq!(stage.session("api")["paused"], true);
}

#[test]
fn a_watcher_starts_beside_a_waiting_send_which_is_then_delivered_once() {
    let stage = Stage::new();
    let send = waiting_send(&stage);
    let mut watcher = stage.spawn(&["watch"]);
    let pid = watcher.0.id();
    _ = eventually(|| !watcher.is_running() || stage.status()["watcher"]["pid"] == pid);
    assert_eq!(stage.status()["watcher"]["pid"], pid, "{}", stage.log());
    assert!(
        eventually(|| stage.session("api")["composer"] == "draft"),
        "{}",
        stage.log()
    );
    assert_delivered_once_when_free(&stage, send);
}

#[test]
fn ten_pauses_at_once_all_succeed_with_no_watcher() {
    let stage = Stage::new();
    let names = ["api", "web"];
    for name in names {
        stage.play(name, "turned-off");
        stage.await_text(name, "❯");
    }
    let commands: Vec<Running> = names
        .iter()
        .cycle()
        .take(10)
        .map(|name| stage.spawn(&["pause", name]))
        .collect();
    let codes: Vec<_> = commands
        .into_iter()
        .map(|mut command| command.code())
        .collect();
    assert_eq!(codes, [Some(0); 10], "{}", stage.log());
    assert_eq!(
        names.map(|name| stage.session(name)["paused"].as_bool()),
        [Some(true); 2]
    );
    assert_eq!(stage.status()["watcher"]["running"], false);
}

/// A session, and this process in the place of a 0.1.0 watcher that cannot parse what it is asked.
fn beside_another_version() -> Stage {
    let stage = Stage::new();
    stage.play("api", "turned-off");
    stage.await_text("api", "❯");
    std::fs::create_dir_all(stage.path("home/pk/state")).unwrap();
    let listener = UnixListener::bind(stage.path("home/pk/state/watcher.sock")).unwrap();
    std::thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            // A command may hold one connection open while it makes another.
            std::thread::spawn(move || {
                _ = BufReader::new(&stream).read_line(&mut String::new());
                _ = writeln!(
                    stream,
                    r#"{{"Error":"the running watcher is another version of panekeep; restart it"}}"#
                );
            });
        }
    });
    stage
}

#[test]
fn status_lists_the_sessions_beside_a_watcher_of_another_version() {
    let stage = beside_another_version();
    let (text, json) = (
        stage.panekeep(&["status"]),
        stage.panekeep(&["status", "--json"]),
    );
    assert_eq!(
        [text.code, json.code],
        [Some(0); 2],
        "{}{}",
        text.stderr,
        json.stderr
    );
    assert!(text.stdout.contains("api"), "{}", text.stdout);
    let said = text.stdout + &text.stderr;
    assert!(said.contains("another version"), "{said}");
    let (status, pid) = (json.json(), std::process::id());
    let watcher = &status["watcher"];
    assert_eq!(
        json!([watcher["running"], watcher["pid"], watcher["other_version"]]),
        json!([true, pid, true])
    );
    assert_eq!(status["sessions"][0]["name"], "api");
}

#[test]
fn an_order_is_refused_beside_a_watcher_of_another_version() {
    let stage = beside_another_version();
    for order in [
        &["pause", "api"][..],
        &["unpause", "api"],
        &["rearm", "api"],
        &["send", "api", "hello"],
    ] {
        let ran = stage.panekeep(order);
        assert!(
            ran.code == Some(1) && ran.stderr.contains("another version"),
            "{order:?}: {}",
            ran.stderr
        );
    }
    assert_eq!(stage.received("api"), "");
}
