//! What breaks around the watcher costs nothing, and the watcher carries on once it is mended.

use std::process::Stdio;

use rustix::process::Signal;
use serde_json::json;

use crate::harmless::traces;
use crate::keeping::{CONVERSATION, launches, sandbox};
use crate::on_both_feeds;
use crate::stand_in::{LONG_ENOUGH, REARM, SETTINGS, Stage};
use crate::support::{Running, Sandbox, eventually, kill, pause, target};

on_both_feeds!(
    [cfg(unix)]
    a_hung_server_delays_no_other_and_is_reported,
    a_decision_lapses_while_tmux_is_held_up,
    a_slow_hook_opens_no_gap_after_the_comparison,
    only_send_keys_to_the_pane_itself_holds_enter_back,
    attach_d_reaches_the_users_session,
    ctrl_z_lets_go_of_every_pane_until_fg,
);

fn server_pid(stage: &Sandbox) -> u64 {
    stage
        .tmux(&["display-message", "-p", "#{pid}"])
        .parse()
        .unwrap()
}

/// Continues a stopped process however the test ends.
struct Stopped(u64);

impl Stopped {
    fn new(pid: u64) -> Self {
        kill(pid, Signal::STOP);
        Self(pid)
    }
}

impl Drop for Stopped {
    fn drop(&mut self) {
        kill(self.0, Signal::CONT);
    }
}

fn a_hung_server_delays_no_other_and_is_reported(feed: &str) {
    let stage = Stage::new();
    stage.configure(&format!(
        "{SETTINGS}alert_after = 1\nalert_command = 'cat >>~/alerts'"
    ));
    stage.failed("hung");
    stage.tmux(&["copy-mode", "-t", &target("hung")]);
    let _watcher = stage.watch(feed);
    stage.await_reason("hung", "copy_mode");
    stage.keys("hung", &["-X", "cancel"]);
    stage.await_rearm("hung");
    let stopped = Stopped::new(server_pid(&stage));
    stage.await_reason("hung", "tmux_error");
    let (command, _) = stage.player("other", "rearm");
    stage.tmux(&[
        "-L",
        "second",
        "-f",
        "/dev/null",
        "new",
        "-d",
        "-s",
        "other",
        "-x",
        "80",
        "-y",
        "25",
        &command,
    ]);
    stage.await_keys("other", REARM);
    assert!(
        eventually(|| stage.read("home/alerts").contains("tmux did not answer")),
        "{}",
        stage.log()
    );
    drop(stopped);
    stage.await_reason("hung", "connected");
    assert_eq!(stage.received("hung"), REARM);
}

/// Nothing changes in the pane, so only the time can withhold the key.
fn a_decision_lapses_while_tmux_is_held_up(feed: &str) {
    let stage = Stage::new();
    stage.failed("api");
    stage.tmux(&[
        "set-hook",
        "-g",
        "after-set-buffer",
        "run-shell 'sleep 2.1'",
    ]);
    let _watcher = stage.watch(feed);
    assert!(
        eventually(|| stage.log().contains("Command Withheld")),
        "{}",
        stage.log()
    );
    assert_eq!(stage.received("api"), "");
    stage.tmux(&["set-hook", "-gu", "after-set-buffer"]);
    stage.await_rearm("api");
    assert!(eventually(|| stage.tmux(&["list-buffers"]).is_empty()));
}

/// People hook `set-buffer` to reach their clipboard.
fn a_slow_hook_opens_no_gap_after_the_comparison(feed: &str) {
    let stage = Stage::new();
    stage.failed("api");
    stage.tmux(&[
        "set-hook",
        "-g",
        "after-set-buffer",
        &format!("copy-mode -t {}", target("api")),
    ]);
    let _watcher = stage.watch(feed);
    stage.await_reason("api", "copy_mode");
    assert_eq!(stage.received("api"), "");
}

fn only_send_keys_to_the_pane_itself_holds_enter_back(feed: &str) {
    for scope in ["-g", "-t=api:"] {
        let stage = Stage::new();
        stage.failed("api");
        stage.new_session("other", (80, 24), "cat");
        stage.tmux(&["set-hook", scope, "after-send-keys", "set -g @own 1"]);
        let hooks = || {
            stage.tmux(&[
                "show-hooks",
                "-g",
                "after-send-keys",
                ";",
                "show-hooks",
                "-t=api:",
            ])
        };
        // No key at all, so that only the hook can tell.
        stage.script(
            "once",
            "[ -e $0.done ] || { touch $0.done; tmux send-keys -t =api: -l ''; }",
        );
        stage.tmux(&[
            "set-hook",
            "-g",
            "after-paste-buffer",
            &format!("run-shell {}", stage.path("once").display()),
        ]);
        let typist = "while tmux send-keys -t =other: Enter; do sleep 0.02; done";
        let (before, _typist) = (
            hooks(),
            Running(stage.command("sh").args(["-c", typist]).spawn().unwrap()),
        );
        let _watcher = stage.watch(feed);
        stage.await_rearm("api");
        assert!(
            eventually(|| stage.log().contains("Enter Withheld")),
            "{scope}: {}",
            stage.log()
        );
        assert_eq!(
            (hooks(), stage.format("api", "#{@own}")),
            (before, "1".into())
        );
    }
}

/// With every session of the user's attached, tmux picks the newest, which can be the hub.
fn attach_d_reaches_the_users_session(feed: &str) {
    let stage = Stage::new();
    stage.play("api", "turned-off");
    stage.attach_person("api");
    pause(1100);
    let _watcher = stage.watch(feed);
    stage.await_reason("api", "turned_off");
    let attach = format!(
        "env -u TMUX tmux -S {} attach -d",
        stage.format("api", "#{socket_path}")
    );
    let person = stage.path("person").display().to_string();
    let terminal = stage.tmux(&[
        "-S",
        &person,
        "new-window",
        "-P",
        "-F",
        "#{pane_tty}",
        &attach,
    ]);
    let clients = || stage.tmux(&["list-clients", "-F", "#{client_tty} #{session_name}"]);
    assert!(
        eventually(|| clients().contains(&format!("{terminal} api"))),
        "{}",
        clients()
    );
    stage.await_reason("api", "turned_off");
    assert_eq!(stage.received("api"), "");
}

fn ctrl_z_lets_go_of_every_pane_until_fg(feed: &str) {
    let stage = Stage::new();
    stage.play("api", "turned-off");
    let watcher = stage.watch(feed);
    stage.await_reason("api", "turned_off");
    watcher.signal(Signal::TSTP);
    let state = || {
        stage
            .command("ps")
            .args(["-o", "stat=", "-p", &watcher.0.id().to_string()])
            .output()
            .unwrap()
    };
    assert!(eventually(
        || state().stdout.trim_ascii().starts_with(b"T") && traces(&stage).is_empty()
    ));
    stage.failed("web");
    watcher.signal(Signal::CONT);
    stage.await_rearm("web");
}

#[test]
fn a_watcher_whose_output_nobody_reads_carries_on() {
    let stage = Stage::new();
    let (_unread, mut pipe) = std::io::pipe().unwrap();
    rustix::io::ioctl_fionbio(&pipe, true).unwrap();
    while std::io::Write::write(&mut pipe, b"x").is_ok() {}
    rustix::io::ioctl_fionbio(&pipe, false).unwrap();
    let mut command = stage.panekeep_command(&["watch", "--json"]);
    let _watcher = Running(
        command
            .stdout(Stdio::from(pipe.try_clone().unwrap()))
            .stderr(pipe)
            .spawn()
            .unwrap(),
    );
    stage.failed("api");
    stage.await_rearm("api");
}

#[test]
fn damaged_state_is_set_aside_and_unfinished_files_are_removed() {
    let stage = Stage::new();
    for file in [
        "panes.json",
        "alerts.json",
        "journal.jsonl",
        "watcher.lock",
        ".tmpAb12Cd",
        "kept/.tmpAb12Cd",
    ] {
        stage.write(&format!("home/pk/state/{file}"), b"{\"version\": 1, \0\xff");
    }
    stage.failed("api");
    let _watcher = stage.watch("auto");
    stage.await_rearm("api");
    assert!(
        stage
            .read("home/pk/state/panes.json.damaged")
            .starts_with("{\"version\": 1, ")
    );
    assert!(
        !stage.path("home/pk/state/.tmpAb12Cd").exists()
            && !stage.path("home/pk/state/kept/.tmpAb12Cd").exists()
    );
    assert!(eventually(|| stage
        .panekeep(&["logs"])
        .stdout
        .contains("recovered")));
}

#[test]
fn a_session_file_that_stays_torn_holds_the_keys_only_for_a_while() {
    let stage = Stage::new();
    stage.configure("wind_down = '1s'\nrescan = '1h'");
    stage.failed("api");
    let file = format!("home/.claude/sessions/{}.json", stage.session("api")["pid"]);
    stage.write(
        &file,
        json!({"sessionId": "c", "status": "idle", "bridgeSessionId": null}).to_string(),
    );
    stage.tmux(&["select-pane", "-d", "-t", &target("api")]);
    let _watcher = stage.watch("auto");
    stage.await_reason("api", "input_off");
    // A time ahead of the clock stands for a rewrite that is under way for as long as the test
    // needs.
    let tear = |time| {
        stage.write("torn", r#"{"status": "bu"#);
        std::fs::File::open(stage.path("torn"))
            .unwrap()
            .set_modified(time)
            .unwrap();
        std::fs::rename(stage.path("torn"), stage.path(&file)).unwrap();
    };
    tear(std::time::SystemTime::now() + std::time::Duration::from_secs(3600));
    stage.tmux(&["select-pane", "-e", "-t", &target("api")]);
    pause(LONG_ENOUGH);
    assert_eq!(stage.received("api"), "");
    tear(std::time::SystemTime::now());
    stage.await_keys("api", REARM);
}

#[test]
fn a_process_with_a_torn_file_may_have_the_conversation() {
    let sandbox = sandbox("");
    let file = format!("home/.claude/sessions/{}.json", std::process::id());
    sandbox.write(&file, r#"{"sessionId": "1111"#);
    let ahead = std::time::SystemTime::now() + std::time::Duration::from_secs(3600);
    std::fs::File::open(sandbox.path(&file))
        .unwrap()
        .set_modified(ahead)
        .unwrap();
    let _watcher = sandbox.watch("auto");
    sandbox.succeeds(&["new", "api", "--", "--resume", CONVERSATION]);
    assert_eq!(
        (
            sandbox.session("api")["reason"].as_str(),
            launches(&sandbox)
        ),
        (Some("open_elsewhere"), 0)
    );
    sandbox.write(&file, r#"{"sessionId": "another"}"#);
    assert!(eventually(|| launches(&sandbox) == 1));
}

/// A limit on the size of files fails each write as a full disk does, and needs no root.
#[test]
#[cfg(target_os = "linux")]
fn no_signal_is_sent_until_its_intent_is_stored() {
    use rustix::process::{Pid, Resource, Rlimit, prlimit};

    let stage = Stage::new();
    stage.configure("claude = '~/claude'\nquick_death = 0");
    stage.claude_with_files();
    let mut command = stage.command("sh");
    command.args([
        "-c",
        "trap '' XFSZ; exec \"$0\" watch 2>/dev/null",
        crate::support::PANEKEEP,
    ]);
    let watcher = Running(
        command
            .env("PANEKEEP_HOME", stage.path("home/pk"))
            .spawn()
            .unwrap(),
    );
    assert!(eventually(|| stage.status()["watcher"]["running"] == true));
    stage.succeeds(&["new", "api"]);
    let pid = stage.pid("api");
    let limit = |current| {
        prlimit(
            Some(Pid::from_child(&watcher.0)),
            Resource::Fsize,
            Rlimit {
                current,
                maximum: None,
            },
        )
        .unwrap()
    };
    // The disk fills while the restart waits for copy mode to end.
    stage.tmux_of("api", &["copy-mode", "-t", "=api:"]);
    let _restart = stage.spawn(&["restart", "api"]);
    stage.await_reason("api", "restart_pending");
    limit(Some(0));
    stage.tmux_of("api", &["send-keys", "-X", "-t", "=api:", "cancel"]);
    stage.await_reason("api", "cannot_store");
    pause(LONG_ENOUGH);
    assert_eq!(stage.session("api")["pid"], pid);
    limit(None);
    assert!(eventually(|| stage.session("api")["pid"]
        .as_u64()
        .is_some_and(|new| new != pid)));
}

#[test]
#[cfg(target_os = "linux")]
fn a_full_disk_puts_a_revival_off_and_tears_nothing() {
    use rustix::process::{Pid, Resource, Rlimit, prlimit};

    let sandbox = sandbox("max_quick_deaths = 2\nquick_death = 0");
    let mut command = sandbox.command("sh");
    command.args([
        "-c",
        "trap '' XFSZ; exec \"$0\" watch 2>/dev/null",
        crate::support::PANEKEEP,
    ]);
    let watcher = Running(
        command
            .env("PANEKEEP_HOME", sandbox.path("home/pk"))
            .spawn()
            .unwrap(),
    );
    assert!(eventually(|| sandbox.status()["watcher"]["running"] == true));
    crate::keeping::start(&sandbox, "api", &["api", "--", "--resume", CONVERSATION]);
    let limit = |current| {
        prlimit(
            Some(Pid::from_child(&watcher.0)),
            Resource::Fsize,
            Rlimit {
                current,
                maximum: None,
            },
        )
        .unwrap()
    };
    // Room for the start of the journal's next line, and for no record.
    limit(Some(sandbox.journal().len() as u64 + 10));
    kill(sandbox.pid("api"), Signal::KILL);
    sandbox.await_reason("api", "cannot_store");
    pause(LONG_ENOUGH);
    assert!(
        launches(&sandbox) == 1
            && sandbox
                .read("home/pk/state/kept/api.json")
                .contains(CONVERSATION)
    );
    assert!(
        sandbox
            .panekeep(&["stop", "api"])
            .stderr
            .contains("cannot write")
    );
    limit(None);
    assert!(
        eventually(|| launches(&sandbox) == 2),
        "{}",
        sandbox.journal()
    );
    assert_eq!(
        sandbox.read("home/launches").matches(CONVERSATION).count(),
        2
    );
    assert!(
        sandbox
            .journal()
            .lines()
            .all(|line| serde_json::from_str::<serde_json::Value>(line).is_ok())
    );
}
