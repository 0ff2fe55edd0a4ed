//! A session has one id for life, whatever happens to its name, its process and the watcher.

use rustix::process::Signal;
use serde_json::Value;

use crate::keeping::CONVERSATION;
use crate::stand_in::Stage;
use crate::support::{eventually, kill, target};

#[track_caller]
fn id_of(stage: &Stage, name: &str) -> String {
    assert!(
        eventually(|| !stage.session(name).is_null()),
        "there is no {name}: {:#}",
        stage.status()
    );
    let session = stage.session(name);
    session["id"]
        .as_str()
        .unwrap_or_else(|| panic!("{name} has no id: {session:#}"))
        .into()
}

#[test]
fn a_session_keeps_its_id_and_the_journal_carries_it() {
    let stage = Stage::keeping("");
    stage.by_hand("api", CONVERSATION);
    let id = id_of(&stage, "api");
    assert_eq!(id_of(&stage, "api"), id, "at a second look");
    let watcher = stage.watch("auto");
    assert_eq!(id_of(&stage, "api"), id, "with a watcher");
    watcher.end(Signal::KILL);
    let watcher = stage.watch("auto");
    assert_eq!(id_of(&stage, "api"), id, "with the next watcher");
    stage.succeeds(&["pause", "api"]);
    stage.succeeds(&["unpause", "api"]);

    stage.tmux(&["rename-session", "-t", &target("api"), "web"]);
    assert_eq!(id_of(&stage, "web"), id, "after a rename");
    let (command, _) = stage.player("neighbour", "turned-off");
    stage.tmux(&[
        "resize-window",
        "-t",
        &target("web"),
        "-x",
        "161",
        ";",
        "split-window",
        "-dh",
        "-t=web:",
        &command,
    ]);
    assert_eq!(id_of(&stage, "web:0.0"), id, "after a split");
    let neighbour = id_of(&stage, "web:0.1");
    assert_ne!(neighbour, id);
    stage.tmux(&["kill-pane", "-t", "=web:0.1"]);
    assert_eq!(id_of(&stage, "web"), id, "after its neighbour closed");

    stage.succeeds(&["keep", "web"]);
    assert_eq!(id_of(&stage, "web"), id, "once kept");
    kill(stage.pid("web"), Signal::KILL);
    assert!(
        eventually(|| stage.launch_count() == 2),
        "{}",
        stage.journal()
    );
    stage.await_reason("web", "connected");
    assert_eq!(id_of(&stage, "web"), id, "after a revival");
    stage.succeeds(&["rm", "web"]);
    assert_eq!(id_of(&stage, "web"), id, "after rm");
    watcher.end(Signal::TERM);
    assert_eq!(id_of(&stage, "web"), id, "after rm, with no watcher");
    let _watcher = stage.watch("auto");
    assert_eq!(id_of(&stage, "web"), id, "after rm, with the next watcher");

    let mut entries = stage.journal_entries();
    entries.retain(|entry| entry["session"] != "panekeep" && entry["id"] != neighbour);
    assert!(
        entries.iter().all(|entry| entry["id"] == id),
        "{id}:\n{}",
        stage.journal()
    );
    let has = |field: &str, value: &str| entries.iter().any(|entry: &Value| entry[field] == value);
    assert!(
        ["api", "web"].iter().all(|name| has("session", name)),
        "{}",
        stage.journal()
    );
    assert!(
        ["paused", "kept", "down", "removed"]
            .iter()
            .all(|event| has("event", event)),
        "{}",
        stage.journal()
    );
}
