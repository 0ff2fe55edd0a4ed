//! An order holds until the owner undoes it, and one that was refused or withdrawn is never carried
//! out.

use std::fs;

use rustix::process::Signal;
use serde_json::json;

use crate::keeping::CONVERSATION;
use crate::loopback::Endpoint;
use crate::stand_in::{LONG_ENOUGH, Stage};
use crate::support::{Running, eventually, kill, pause};

const OTHER: &str = "22222222-2222-4222-8222-222222222222";
const RESTARTS: [&[&str]; 2] = [&["restart", "api"], &["restart", "api", "--now"]];

/// Starts `api` in a folder that the test may remove, and returns its pid.
fn start_api(stage: &Stage) -> u64 {
    stage.write_transcript(CONVERSATION);
    fs::create_dir(stage.path("home/api")).unwrap();
    stage.succeeds(&["new", "api", "../api", "--", "--resume", CONVERSATION]);
    stage.pid("api")
}

#[track_caller]
fn assert_down_until_unpaused(stage: &Stage) {
    let launches = stage.launch_count();
    kill(stage.pid("api"), Signal::KILL);
    let has_verdict = || {
        let session = stage.session("api");
        (session["activity"] == "down" && session["reason"] == "paused")
            || stage.launch_count() > launches
    };
    assert!(eventually(has_verdict), "{:#}", stage.session("api"));
    pause(LONG_ENOUGH);
    assert_eq!(
        stage.launch_count(),
        launches,
        "it was revived while paused:\n{}",
        stage.journal()
    );
    let session = stage.session("api");
    assert_eq!(
        json!([session["reason"], session["paused"], session["pid"]]),
        json!(["paused", true, null])
    );
    stage.succeeds(&["unpause", "api"]);
    stage.await_reason("api", "connected");
    assert_eq!(stage.launch_count(), launches + 1);
}

/// The one launch is the first.
#[track_caller]
fn assert_left_running(stage: &Stage, pid: u64) {
    pause(LONG_ENOUGH);
    assert_eq!(
        (stage.session("api")["pid"].as_u64(), stage.launch_count()),
        (Some(pid), 1),
        "{}",
        stage.journal()
    );
}

#[track_caller]
fn await_withdrawal(stage: &Stage) {
    let withdrawals = || {
        let entries = stage.journal_entries();
        entries
            .iter()
            .filter(|entry| entry["event"] == "withdrawn" && entry["session"] == "api")
            .count()
    };
    assert!(
        eventually(|| withdrawals() == 1),
        "the journal lacks its one withdrawal:\n{}",
        stage.journal()
    );
}

/// Fails as soon as the process has gone, since a restart that ended it may then wait for ever.
#[track_caller]
fn assert_refused(stage: &Stage, mut restart: Running, pid: u64) {
    _ = eventually(|| !restart.is_running() || stage.session("api")["pid"] != pid);
    assert_eq!(
        stage.session("api")["pid"],
        pid,
        "the process was ended:\n{}",
        stage.journal()
    );
    assert_eq!(restart.code(), Some(1), "{}", stage.log());
}

fn restart_held_by_copy_mode(stage: &Stage) -> Running {
    stage.tmux_of("api", &["copy-mode", "-t", "=api:"]);
    let restart = stage.spawn(&["restart", "api"]);
    stage.await_reason("api", "restart_pending");
    restart
}

fn leave_copy_mode(stage: &Stage) {
    stage.tmux_of("api", &["send-keys", "-X", "-t", "=api:", "cancel"]);
}

#[test]
fn a_pause_outlasts_keep() {
    let stage = Stage::keeping("");
    let _watcher = stage.watch("auto");
    stage.by_hand("api", CONVERSATION);
    stage.succeeds(&["pause", "api"]);
    stage.succeeds(&["keep", "api"]);
    assert_eq!(stage.session("api")["paused"], true);
    assert_down_until_unpaused(&stage);
}

#[track_caller]
fn assert_paused_after_rm(stage: &Stage, watcher: Running) {
    let expected = json!([false, true, stage.pid("api")]);
    let standing =
        || json!(["kept", "paused", "pid"].map(|field| stage.session("api")[field].clone()));
    stage.succeeds(&["rm", "api"]);
    assert_eq!(standing(), expected);
    watcher.end(Signal::TERM);
    let _watcher = stage.watch("auto");
    assert!(
        eventually(|| stage.session("api")["link"] == "active"),
        "{:#}",
        stage.status()
    );
    assert_eq!(standing(), expected, "with the next watcher");
}

#[test]
fn a_pause_outlasts_rm() {
    let stage = Stage::keeping("");
    let watcher = stage.watch("auto");
    start_api(&stage);
    stage.succeeds(&["pause", "api"]);
    assert_paused_after_rm(&stage, watcher);
}

#[test]
fn rm_outlasts_the_watcher_when_all_are_kept() {
    let stage = Stage::keeping("keep = 'all'");
    // Not by name, since an adoption may give it another.
    let session = |conversation: &str| {
        let sessions = stage.status()["sessions"].take();
        sessions
            .as_array()
            .unwrap()
            .iter()
            .find(|it| it["conversation"] == conversation)
            .cloned()
            .unwrap_or_default()
    };
    let await_adoption = |conversation| {
        assert!(
            eventually(|| session(conversation)["kept"] == true),
            "{}",
            stage.log()
        )
    };
    stage.by_hand("api", CONVERSATION);
    let watcher = stage.watch("auto");
    await_adoption(CONVERSATION);
    stage.succeeds(&["rm", session(CONVERSATION)["name"].as_str().unwrap()]);
    assert_eq!(session(CONVERSATION)["kept"], false);
    watcher.end(Signal::TERM);
    let _watcher = stage.watch("auto");
    // Once a later session has been adopted, the first has had its chance.
    stage.by_hand("web", OTHER);
    await_adoption(OTHER);
    assert_eq!(session(CONVERSATION)["kept"], false, "{}", stage.journal());
}

#[test]
fn a_restart_that_is_withdrawn_never_fires_and_is_journalled() {
    let stage = Stage::keeping("");
    let _watcher = stage.watch("auto");
    let pid = start_api(&stage);
    restart_held_by_copy_mode(&stage).end(Signal::INT);
    stage.await_reason("api", "connected");
    leave_copy_mode(&stage);
    assert_left_running(&stage, pid);
    await_withdrawal(&stage);
}

#[test]
fn a_send_that_is_withdrawn_is_never_typed_and_is_journalled() {
    let stage = Stage::keeping("");
    let _watcher = stage.watch("auto");
    let pid = start_api(&stage);
    stage.tmux_of("api", &["copy-mode", "-t", "=api:"]);
    let send = stage.spawn(&["send", "api", "hello"]);
    assert!(
        eventually(|| stage.log().contains("Not free yet")),
        "{}",
        stage.log()
    );
    send.end(Signal::INT);
    await_withdrawal(&stage);
    leave_copy_mode(&stage);
    assert_left_running(&stage, pid);
    assert_eq!(stage.read("home/keys"), "");
}

fn a_restart_needs_the_network(restart: &[&str]) {
    let service = Endpoint::start(true);
    let stage = Stage::keeping(&format!("reachability_url = '{}'", service.url));
    let _watcher = stage.watch("auto");
    let pid = start_api(&stage);
    *service.is_up.lock().unwrap() = false;
    // The check that allowed the launch is trusted for a moment.
    pause(LONG_ENOUGH);
    assert_refused(&stage, stage.spawn(restart), pid);
    assert_left_running(&stage, pid);
}

#[test]
fn a_restart_is_refused_while_the_network_is_down() {
    a_restart_needs_the_network(RESTARTS[0]);
}

fn restarts_are_refused_after(loss: impl Fn(&Stage)) {
    let stage = Stage::keeping("");
    let _watcher = stage.watch("auto");
    let pid = start_api(&stage);
    loss(&stage);
    for restart in RESTARTS {
        assert_refused(&stage, stage.spawn(restart), pid);
    }
    assert_left_running(&stage, pid);
}

#[test]
fn a_restart_is_refused_when_the_folder_has_gone() {
    restarts_are_refused_after(|stage| fs::remove_dir(stage.path("home/api")).unwrap());
}

#[test]
fn a_restart_is_refused_when_the_program_has_gone() {
    restarts_are_refused_after(|stage| fs::remove_file(stage.path("home/claude")).unwrap());
}

#[test]
fn a_restart_is_refused_when_the_folder_goes_while_it_waits() {
    let stage = Stage::keeping("");
    let _watcher = stage.watch("auto");
    let pid = start_api(&stage);
    let restart = restart_held_by_copy_mode(&stage);
    fs::remove_dir(stage.path("home/api")).unwrap();
    leave_copy_mode(&stage);
    assert_refused(&stage, restart, pid);
    // Mending the folder must not set off a restart that has been refused.
    fs::create_dir(stage.path("home/api")).unwrap();
    assert_left_running(&stage, pid);
}

#[test]
fn twenty_who_ask_for_the_folders_session_at_once_all_get_the_same_one() {
    let stage = Stage::keeping("");
    let _watcher = stage.watch("auto");
    let commands = [(); 20].map(|()| stage.spawn(&["new", "api", "--reuse"]));
    assert_eq!(
        commands.map(|mut command| command.code()),
        [Some(0); 20],
        "{}",
        stage.log()
    );
    let files = fs::read_dir(stage.path("home/pk/state/kept"))
        .unwrap()
        .flatten();
    let records = files.filter(|file| {
        file.path()
            .extension()
            .is_some_and(|extension| extension == "json")
    });
    assert_eq!((stage.launch_count(), records.count()), (1, 1));
    assert_eq!(stage.status()["sessions"].as_array().unwrap().len(), 1);
}
