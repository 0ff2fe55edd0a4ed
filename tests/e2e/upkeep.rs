//! A watcher whose program is replaced, one that hangs, and one that is disabled.

use std::fs;
use std::os::unix::fs::symlink;
use std::os::unix::net::UnixDatagram;
use std::os::unix::process::ExitStatusExt;
use std::time::Duration;

use rustix::process::Signal;
use serde_json::Value;

use crate::keeping::CONVERSATION;
use crate::on_both_feeds;
use crate::stand_in::Stage;
use crate::support::{PANEKEEP, Ran, Running, eventually, kill, pause};

on_both_feeds!([cfg(unix)] a_handover_waits_for_orders_and_loses_no_environment, a_handover_that_fails_at_its_last_step_is_undone);

const INSTALLED: &str = "bin/panekeep";
const SECRET: &str = "hunter2-of-the-handover";

/// Starts a watcher through a link, as a package manager installs one.
fn watch(stage: &Stage, feed: &str, variables: &[(&str, &str)]) -> Running {
    symlink(PANEKEEP, stage.path(INSTALLED)).unwrap();
    let mut command = stage.command(stage.path(INSTALLED).to_str().unwrap());
    command
        .args(["watch", "--feed", feed])
        .env("PANEKEEP_HOME", stage.path("home/pk"))
        .envs(variables.iter().copied())
        .stderr(fs::File::create(stage.path("panekeep.log")).unwrap());
    let watcher = Running(command.spawn().unwrap());
    let is_up = eventually(|| stage.status()["watcher"]["pid"] == watcher.0.id());
    assert!(is_up, "{}", stage.log());
    watcher
}

/// Renames a new copy of the program into place, as `cargo install` does.
fn install_copy(stage: &Stage) {
    let mut copy = stage.command("install");
    let copied = copy.arg(PANEKEEP).arg(stage.path("new")).status();
    assert!(copied.unwrap().success());
    fs::rename(stage.path("new"), stage.path(INSTALLED)).unwrap();
}

fn install_script(stage: &Stage, lines: &str) {
    stage.script("new", lines);
    fs::rename(stage.path("new"), stage.path(INSTALLED)).unwrap();
}

fn build(stage: &Stage) -> Value {
    stage.status()["watcher"]["build"].clone()
}

#[track_caller]
fn await_handover(stage: &Stage, old_build: &Value, watcher: &Running) {
    let is_new = eventually(|| {
        let now = stage.status()["watcher"].clone();
        // A status that the old program hands back is the command's own look.
        now["pid"] == watcher.0.id() && now["build"] != *old_build
    });
    assert!(is_new, "{:#}\n{}", stage.status(), stage.log());
    assert_eq!(stage.status()["watcher"]["handover"], Value::Null);
}

#[track_caller]
fn await_warning(stage: &Stage, text: &str) {
    let is_shown = eventually(|| stage.succeeds(&["status"]).contains(text));
    assert!(is_shown, "{:#}\n{}", stage.status(), stage.log());
}

/// Its environment is larger than the buffer of a pipe or a socket.
fn new_with_secret(stage: &Stage, name: &str) {
    stage.write_transcript(CONVERSATION);
    let mut new = stage.panekeep_command(&["new", name, "--", "--resume", CONVERSATION]);
    new.env("SECRET", SECRET).env("LARGE", "x".repeat(100_000));
    let ran = Ran::of(&mut new);
    assert_eq!(ran.code, Some(0), "{}{}", ran.stdout, ran.stderr);
}

fn has_secret(stage: &Stage, name: &str) -> bool {
    let environment = stage.read(&format!("home/environment.{}", stage.pid(name)));
    environment.contains(SECRET)
}

fn a_handover_waits_for_orders_and_loses_no_environment(feed: &str) {
    let stage = Stage::keeping("");
    let watcher = watch(&stage, feed, &[]);
    new_with_secret(&stage, "down");
    stage.succeeds(&["stop", "down"]);
    stage.succeeds(&["new", "busy"]);
    stage.tmux_of("busy", &["copy-mode", "-t", "=busy:"]);
    let mut restart = stage.spawn(&["restart", "busy"]);
    stage.await_reason("busy", "restart_pending");

    let old = build(&stage);
    install_copy(&stage);
    await_warning(&stage, "hands over to the new one when no order waits");
    assert_eq!(build(&stage), old);
    stage.tmux_of("busy", &["send-keys", "-X", "-t", "=busy:", "cancel"]);
    assert_eq!(restart.code(), Some(0), "{}", stage.log());
    await_handover(&stage, &old, &watcher);

    // This time the file itself is replaced, and not a link.
    let (old, busy) = (build(&stage), stage.pid("busy"));
    install_copy(&stage);
    await_handover(&stage, &old, &watcher);
    assert_eq!(stage.pid("busy"), busy);
    assert_eq!(stage.journal().matches("handed over").count(), 2);
    stage.succeeds(&["start", "down"]);
    assert!(has_secret(&stage, "down"));
    let mut search = stage.command("grep");
    search
        .args(["-rlsD", "skip", SECRET])
        .arg(stage.path("home/pk"));
    assert_eq!(Ran::of(search.arg(stage.path("panekeep.log"))).stdout, "");
    assert!(stage.panekeep(&["once"]).stderr.contains("another watcher"));

    stage.play("api", "rearm");
    stage.await_rearm("api");
    let zombie = format!("{} Z", watcher.0.id());
    let processes = || {
        Ran::of(
            stage
                .command("ps")
                .args(["-A", "-o", "ppid=", "-o", "stat="]),
        )
    };
    let has_zombie = |line: &str| {
        line.split_whitespace()
            .collect::<Vec<_>>()
            .join(" ")
            .starts_with(&zombie)
    };
    assert!(eventually(|| !processes().stdout.lines().any(has_zombie)));
    assert!(watcher.end(Signal::TERM).success());
}

#[test]
fn the_old_program_carries_on_if_the_new_one_does_not_start() {
    let stage = Stage::keeping("");
    let watcher = watch(&stage, "tap", &[]);
    new_with_secret(&stage, "kept");
    let old = build(&stage);
    for (script, complaint) in [
        ("echo 'no such library' >&2; exit 127", "no such library"),
        ("exit 0", "it ended with exit status: 0"),
        (
            "echo 'This is some other program'",
            "does not answer as panekeep",
        ),
    ] {
        install_script(&stage, script);
        await_warning(&stage, complaint);
        assert_eq!(build(&stage), old);
    }
    assert!(stage.journal().contains("bad_program"));

    // A launch and a tap both have tmux run panekeep.
    let pid = stage.pid("kept");
    kill(pid, Signal::KILL);
    let is_back = |it: Value| it["pid"] != pid && it["reason"] == "connected";
    assert!(
        eventually(|| is_back(stage.session("kept"))),
        "{}",
        stage.log()
    );
    assert!(has_secret(&stage, "kept"));
    stage.play("api", "rearm");
    stage.await_rearm("api");
    assert_eq!(stage.format("api", "#{pane_pipe}"), "1");

    install_copy(&stage);
    await_handover(&stage, &old, &watcher);
}

fn a_handover_that_fails_at_its_last_step_is_undone(feed: &str) {
    let stage = Stage::keeping("");
    let mut watcher = watch(&stage, feed, &[]);
    stage.succeeds(&["new", "kept"]);
    // It passes its trial, and cannot be run a second time.
    install_script(
        &stage,
        &format!("chmod -x \"$0\"; exec '{PANEKEEP}' \"$@\""),
    );
    assert!(eventually(|| stage.log().contains("handing over")));
    await_warning(&stage, "it cannot be run");
    stage.succeeds(&["restart", "kept"]);
    stage.play("api", "rearm");
    stage.await_rearm("api");
    assert!(watcher.is_running());
}

#[test]
fn wrong_settings_put_a_handover_off_until_they_are_mended() {
    let stage = Stage::new();
    let watcher = watch(&stage, "auto", &[]);
    let old = build(&stage);
    stage.configure("quite = 1");
    install_copy(&stage);
    await_warning(&stage, "carries on with its old program");
    stage.configure("");
    await_handover(&stage, &old, &watcher);
}

#[test]
fn systemd_hears_from_the_new_program() {
    let stage = Stage::new();
    let (path, mut message) = (stage.path("notify"), [0; 64]);
    let systemd = UnixDatagram::bind(&path).unwrap();
    systemd
        .set_read_timeout(Some(Duration::from_secs(60)))
        .unwrap();
    let variables = [
        ("NOTIFY_SOCKET", path.to_str().unwrap()),
        ("WATCHDOG_USEC", "600000000"),
    ];
    let watcher = watch(&stage, "auto", &variables);
    let old = build(&stage);
    install_copy(&stage);
    await_handover(&stage, &old, &watcher);
    for expected in ["READY=1\n", "WATCHDOG=1\n"].repeat(2) {
        let length = systemd.recv(&mut message).unwrap();
        assert_eq!(str::from_utf8(&message[..length]), Ok(expected));
    }
}

/// The variable is the one that the LaunchAgent sets.
#[test]
fn without_systemd_a_watcher_that_hangs_is_killed_and_one_that_idles_is_not() {
    const LIMIT_MILLIS: u64 = 8000;
    let stage = Stage::new();
    stage.configure("rescan = '1h'");
    let limit = (LIMIT_MILLIS * 1000).to_string();
    let mut watcher = watch(&stage, "auto", &[("WATCHDOG_USEC", &limit)]);
    let old = build(&stage);
    install_copy(&stage);
    await_handover(&stage, &old, &watcher);
    pause(LIMIT_MILLIS * 3 / 2);
    assert!(watcher.is_running(), "{}", stage.log());
    watcher.signal(Signal::STOP);
    assert!(eventually(|| !watcher.is_running()));
    assert_eq!(watcher.0.wait().unwrap().signal(), Some(libc::SIGKILL));
    assert!(eventually(|| stage
        .log()
        .contains("no sign of life for 8s")));
}

#[test]
fn disable_stops_a_watcher_that_a_command_started_and_ends_no_session() {
    let stage = Stage::keeping("");
    stage.succeeds(&["new", "api"]);
    let session = stage.pid("api");
    for is_suspended in [false, true] {
        stage.succeeds(&["start", "api"]);
        let pid = stage.status()["watcher"]["pid"].as_u64().unwrap();
        assert!(
            stage
                .succeeds(&["disable", "--dry-run"])
                .contains("Would stop")
        );
        assert_eq!(stage.status()["watcher"]["pid"], pid);
        if is_suspended {
            kill(pid, Signal::STOP);
        }
        let said = stage.succeeds(&["disable"]);
        assert!(
            said.starts_with(&format!("Stopped the watcher (pid {pid}).")),
            "{said}"
        );
        assert_eq!(stage.status()["watcher"]["running"], false);
        assert_eq!(stage.pid("api"), session);
    }
}
