//! `doctor --self-test` passes on a sound machine, and names the check that fails on one whose tmux
//! is not.

use std::path::Path;

use rustix::process::Signal;
use serde_json::Value;

use crate::stand_in::Stage;
use crate::support::{Ran, Sandbox, eventually, tmux_program};

/// Has the self-test use a tmux that first runs these lines, and notes each scratch folder.
fn wrap_tmux(sandbox: &Sandbox, lines: &str) {
    let (homes, tmux) = (sandbox.path("homes"), tmux_program());
    let (homes, tmux) = (homes.display(), tmux.display());
    sandbox.script(
        "home/tmux",
        &format!("[ \"$1\" = -V ] || echo \"$HOME\" >>{homes}\n{lines}\nexec '{tmux}' \"$@\""),
    );
    sandbox.configure("tmux = '~/tmux'");
}

/// Lines that put `new` in place of each argument that matches the pattern.
fn replace_argument(pattern: &str, new: &str) -> String {
    format!("for a; do shift; case $a in {pattern}) a={new};; esac; set -- \"$@\" \"$a\"; done")
}

#[track_caller]
fn assert_nothing_is_left(sandbox: &Sandbox) {
    let homes = sandbox.read("homes");
    assert!(!homes.is_empty() && !homes.lines().any(|home| Path::new(home).exists()));
    let processes = || Ran::of(sandbox.command("ps").args(["-Aww", "-o", "args="])).stdout;
    let is_clean = |all: String| !homes.lines().any(|home| all.contains(home));
    assert!(eventually(|| is_clean(processes())), "{}", processes());
}

/// Each check that fails, with its feed.
fn failures(lines: &str) -> Vec<String> {
    let sandbox = Sandbox::new();
    wrap_tmux(&sandbox, lines);
    let ran = sandbox.panekeep(&["doctor", "--self-test", "--json"]);
    let report = ran.json();
    assert_eq!(
        (ran.code, &report["ok"]),
        (Some(1), &Value::Bool(false)),
        "{report:#}"
    );
    assert!(report["seconds"].as_f64().unwrap() < 30.0);
    assert!(!report["log"].as_array().unwrap().is_empty());
    assert_nothing_is_left(&sandbox);
    println!("{report:#}");
    let findings = report["findings"].as_array().unwrap().iter();
    findings
        .filter(|finding| finding["level"] == "problem")
        .map(|finding| {
            let [check, detail] = ["check", "detail"].map(|it| finding[it].as_str().unwrap());
            format!("{check} {}", detail.split(':').next().unwrap())
        })
        .collect()
}

#[test]
fn it_passes_and_touches_nothing_of_the_users() {
    let stage = Stage::new();
    wrap_tmux(&stage, "");
    stage.failed("api");
    let files = || Ran::of(stage.command("find").arg(stage.path("home"))).stdout;
    let before = files();
    let report = stage.succeeds(&["doctor", "--self-test"]);
    let passes = report.lines().filter(|line| line.starts_with("ok "));
    assert_eq!(passes.count(), 11, "{report}");
    assert!(report.starts_with(concat!("panekeep ", env!("CARGO_PKG_VERSION"), " on ")));
    assert_eq!((files(), stage.received("api")), (before, String::new()));
    assert_eq!(stage.session_names(), "api");
    assert_nothing_is_left(&stage);
}

#[test]
fn an_interrupt_leaves_nothing_behind() {
    let sandbox = Sandbox::new();
    wrap_tmux(&sandbox, "");
    let test = sandbox.spawn(&["doctor", "--self-test"]);
    let has_watcher = |home: &str| Path::new(home).join("state/watcher.sock").exists();
    assert!(eventually(|| sandbox
        .read("homes")
        .lines()
        .any(has_watcher)));
    assert_eq!(test.end(Signal::INT).code(), Some(1));
    assert_nothing_is_left(&sandbox);
}

#[test]
fn it_fails_without_tmux() {
    let sandbox = Sandbox::new();
    sandbox.configure("tmux = '~/missing'");
    let ran = sandbox.panekeep(&["doctor", "--self-test"]);
    assert!(ran.code == Some(1) && ran.stdout.contains("Install tmux"));
}

#[test]
fn it_fails_if_the_process_is_not_found() {
    let lines = replace_argument("*/claude", "/usr/bin/true");
    assert_eq!(failures(&lines), ["process control", "process tap"]);
}

#[test]
fn it_fails_if_the_environment_is_not_as_given() {
    let lines = replace_argument("SELF_TEST_TOKEN=*", "OTHER=1");
    assert_eq!(failures(&lines), ["environment control", "environment tap"]);
}

#[test]
fn it_fails_if_the_link_does_not_come_back() {
    // The stand-in then never hears that its link is to drop.
    let lines = r#"case "$*" in *start-server*) mkdir -p "$HOME/elsewhere"; export _PANEKEEP_STAND_IN="$HOME/elsewhere"; esac"#;
    assert_eq!(failures(lines), ["re-arm control", "re-arm tap"]);
}

#[test]
fn it_fails_if_a_session_does_not_come_back() {
    // The conversation is then gone, and there is nothing to resume.
    let lines = r#"rm -rf "$HOME/files/projects""#;
    assert_eq!(failures(lines), ["revival control", "revival tap"]);
}

#[test]
fn it_fails_if_the_exit_status_is_not_the_stand_ins() {
    // Each revival runs the stand-in under a shell, which ends with a status of its own.
    let lines = r#"if [ -L "$HOME/claude" ] && ls "$HOME"/token.* >/dev/null 2>&1 && mkdir "$HOME/real" 2>/dev/null; then
mv "$HOME/claude" "$HOME/real/claude"
printf '#!/bin/sh\n"$HOME/real/claude" "$@"\nexit 3\n' >"$HOME/claude"; chmod +x "$HOME/claude"
fi"#;
    assert_eq!(failures(lines), ["exit status control", "exit status tap"]);
}
