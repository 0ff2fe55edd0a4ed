//! tmux as people really run it, and each known way of crashing it.

use crate::keeping::{CONVERSATION, launches, sandbox, start};
use crate::on_both_feeds;
use crate::stand_in::{REARM, Stage};
use crate::support::{Running, Sandbox, eventually, pause};

on_both_feeds!([cfg(unix)] hooks_churn_odd_names_and_the_c_locale_change_nothing);

/// Shell lines that can each crash some tmux which has a control client. `t` is tmux, `$PANE` a
/// pane that floods, and `$WATCHER` is stopped so that output backs up.
const CRASHES: [(&str, &str); 6] = [
    (
        "a notice during a handshake",
        "for n in $(seq 60); do t new -d -s x cat; t kill-session -t =x & t ls; wait; done",
    ),
    (
        "a session's end after a change of window",
        r"for n in $(seq 20); do t new -d -s x cat \; neww -t x: cat \; kill-session -t =x
          t new -d -s x cat \; neww -d -t x: cat; t select-window -t x:1 \; kill-session -t =x; done",
    ),
    (
        "two programs that end together",
        r"for n in $(seq 30); do t new -d -s y$n 'sleep 0.1' \; neww -t y$n: 'sleep 0.1'; done",
    ),
    (
        "a respawn with a backlog",
        "kill -STOP $WATCHER; sleep 1; t respawn-pane -k -t $PANE cat; kill -CONT $WATCHER",
    ),
    (
        "a session's end with a backlog",
        "t new -d -s z cat; kill -STOP $WATCHER; sleep 1; t kill-session -t $PANE; kill -CONT $WATCHER",
    ),
    (
        "two popups",
        "for n in 1 2; do t display-popup -b single -E 'sleep 0.2' & done; sleep 0.5",
    ),
];
const FLOOD: &str = "while :; do head -c 16000 /dev/zero | tr '\\0' x; sleep 0.02; done";

fn provoke(sandbox: &Sandbox, name: &str, watcher: &Running, line: &str) {
    let session = sandbox.session(name);
    let mut shell = sandbox.command("sh");
    shell.args([
        "-c",
        &format!("t() {{ tmux -N -S \"$SOCKET\" \"$@\"; }}; exec >/dev/null 2>&1; {line}"),
    ]);
    shell
        .env("SOCKET", session["socket"].as_str().unwrap())
        .env("PANE", session["pane"].as_str().unwrap());
    shell
        .env("WATCHER", watcher.0.id().to_string())
        .status()
        .unwrap();
    pause(500);
}

#[test]
fn nothing_crashes_the_users_server() {
    let stage = Stage::new();
    stage.play("api", "turned-off");
    let (watcher, server) = (stage.watch("auto"), stage.format("api", "#{pid}"));
    for (index, (crash, line)) in CRASHES.into_iter().enumerate() {
        let name = format!("flood{index}");
        stage.impostor(&name, (80, 24), FLOOD);
        stage.await_reason(&name, "unreadable");
        provoke(&stage, &name, &watcher, line);
        assert_eq!(
            stage
                .try_tmux(&["display-message", "-p", "#{pid}"])
                .stdout
                .trim_ascii(),
            server.as_bytes(),
            "{crash}"
        );
        stage.try_tmux(&["kill-session", "-t", &format!("={name}")]);
    }
    stage.await_reason("api", "turned_off");
}

#[test]
fn a_crash_of_our_server_costs_only_that_sessions_turn() {
    let sandbox = sandbox("quick_death = 0");
    let watcher = sandbox.watch("auto");
    start(&sandbox, "bystander", &["bystander"]);
    let bystander = sandbox.pid("bystander");
    let script = sandbox.read("bin/claude").replace(
        "exec sleep 600",
        "exec bash -c 'exec -a claude bash ~/flood'",
    );
    sandbox.write("home/flood", FLOOD);
    sandbox.write("bin/claude", script);
    start(
        &sandbox,
        "api",
        &["api", "--restart", "always", "--", "--resume", CONVERSATION],
    );
    // The respawn is left out: the pane that it leaves is the owner's to have.
    let crashes = CRASHES
        .into_iter()
        .filter(|(_, line)| !line.contains("respawn"));
    for (crash, line) in crashes.chain([("a kill", "kill -KILL $(t display -p '#{pid}')")]) {
        assert!(
            eventually(|| sandbox.session("api")["hold"]["reason"] == "unreadable"),
            "before {crash}"
        );
        provoke(&sandbox, "api", &watcher, line);
        let is_back = || {
            sandbox.session("api")["pid"]
                .as_u64()
                .is_some_and(|pid| is_running(&sandbox, pid))
        };
        assert!(
            eventually(is_back),
            "{crash}: {}{}",
            sandbox.log(),
            sandbox.journal()
        );
    }
    assert!(eventually(|| launches(&sandbox) >= 4));
    assert_eq!(
        sandbox.read("home/launches").matches(CONVERSATION).count(),
        launches(&sandbox) - 1
    );
    assert_eq!(sandbox.pid("bystander"), bystander);
    assert_eq!(
        sandbox.tmux_of(
            "bystander",
            &[
                "display",
                "-p",
                "-t",
                "=bystander:",
                "#{pane_width}x#{pane_height}"
            ]
        ),
        "120x40"
    );
}

fn is_running(sandbox: &Sandbox, pid: u64) -> bool {
    sandbox
        .command("ps")
        .args(["-p", &pid.to_string()])
        .output()
        .unwrap()
        .status
        .success()
}

fn hooks_churn_odd_names_and_the_c_locale_change_nothing(feed: &str) {
    let stage = Stage::new();
    let mut tmux = stage.command("tmux");
    assert!(
        tmux.env("LANG", "C")
            .args(["-f", "/dev/null", "new", "-d", "-s", "first", "cat"])
            .status()
            .unwrap()
            .success()
    );
    let names = ["%1", "-t", "a b\"c'd", "日本語", "{x,y}", "@0;x"];
    for (index, name) in names.into_iter().enumerate() {
        stage.failed(&format!("s{index}"));
        stage.tmux(&["rename-session", "-t", &format!("=s{index}"), "--", name]);
    }
    for command in [
        "display-message",
        "capture-pane",
        "list-panes",
        "set-buffer",
        "paste-buffer",
        "pipe-pane",
    ] {
        stage.tmux(&[
            "set-hook",
            "-g",
            &format!("after-{command}"),
            "display-message -p '%end 1 1 1 from a hook'",
        ]);
    }
    stage.tmux(&["set-hook", "-g", "session-created", "split-window -d cat"]);
    let mut watcher = stage.panekeep_command(&["watch", "--feed", feed]);
    let log = std::fs::File::create(stage.path("panekeep.log")).unwrap();
    let _watcher = Running(watcher.env("LANG", "C").stderr(log).spawn().unwrap());
    // Churn during a control client's handshake is itself a way to crash tmux.
    assert!(eventually(|| stage.status()["watcher"]["running"] == true));
    let churn = "while tmux new -d -s churn cat; do sleep 0.05; tmux kill-session -t =churn; sleep 0.05; done >/dev/null 2>&1";
    let _churn = Running(stage.command("sh").args(["-c", churn]).spawn().unwrap());
    for (index, name) in names.into_iter().enumerate() {
        stage.await_keys(&format!("s{index}"), REARM);
        stage.await_reason(name, "connected");
    }
    assert!(
        !stage
            .succeeds(&["screen", "日本語"])
            .contains("from a hook")
    );
}

#[test]
#[ignore = "needs tmux 3.1 in TEST_OLD_TMUX, and 3.6 in TEST_NEW_TMUX"]
fn a_tmux_that_cannot_be_used_is_named() {
    let program = |variable| std::env::var(variable).expect(variable);
    let (old, new) = (program("TEST_OLD_TMUX"), program("TEST_NEW_TMUX"));
    let sandbox = sandbox(&format!("tmux = '{old}'"));
    let refused = sandbox.panekeep(&["new", "api"]);
    assert!(
        refused.code == Some(1) && refused.stdout.contains("needs tmux 3.2 or later"),
        "{}",
        refused.stdout
    );
    assert!(
        launches(&sandbox) == 0
            && sandbox
                .panekeep(&["doctor"])
                .stdout
                .contains("Install tmux 3.2 or later")
    );
    for (server, client, complaint) in [
        (&old, &old, "needs tmux 3.2"),
        (&old, &new, "3.2 or later"),
        (&new, &"tmux".into(), "newer tmux"),
    ] {
        let sandbox = Sandbox::new();
        sandbox.configure(&format!("tmux = '{client}'"));
        let run = |arguments: &[&str]| {
            assert!(
                sandbox
                    .command(server)
                    .args(arguments)
                    .status()
                    .unwrap()
                    .success()
            )
        };
        run(&["-f", "/dev/null", "new", "-d", "cat"]);
        let ran = sandbox.panekeep(&["status"]);
        run(&["kill-server"]);
        assert!(
            ran.code == Some(1) && ran.stdout.contains(complaint),
            "{}",
            ran.stdout
        );
    }
}
