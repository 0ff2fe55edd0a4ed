//! Nothing that panekeep does, its own death included, harms tmux or takes anything from the user.

use rustix::process::Signal;

use crate::on_both_feeds;
use crate::stand_in::Stage;
use crate::support::{eventually, pause, target};

on_both_feeds!(
    [cfg(unix)]
    nothing_remains_however_the_watcher_ends,
    a_flooding_pane_runs_on_after_sigkill,
    neighbours_and_the_users_pipe_are_left_alone,
    killing_a_session_ends_its_programs_and_the_last_ends_the_server,
);

pub fn traces(stage: &Stage) -> String {
    let pipes = stage
        .tmux(&["list-panes", "-a", "-F", "#{?pane_pipe,pipe,}"])
        .replace('\n', "");
    let hubs = stage
        .tmux(&[
            "list-sessions",
            "-F",
            "#{?#{m:panekeep*,#{session_name}},hub,}",
        ])
        .replace('\n', "");
    pipes + &hubs + &stage.tmux(&["list-clients", "-F", "client"])
}

fn nothing_remains_however_the_watcher_ends(feed: &str) {
    let stage = Stage::new();
    stage.play("api", "turned-off");
    for signal in [Signal::TERM, Signal::INT, Signal::KILL] {
        let watcher = stage.watch(feed);
        stage.await_reason("api", "turned_off");
        assert_eq!(
            traces(&stage),
            if feed == "tap" { "pipe" } else { "hubclient" }
        );
        assert_eq!(
            stage.format(
                "api",
                "#{session_attached} #{window_width}x#{window_height}"
            ),
            "0 100x30"
        );
        assert_eq!(watcher.end(signal).success(), signal != Signal::KILL);
        assert!(
            eventually(|| traces(&stage).is_empty()),
            "{signal:?} left {}",
            traces(&stage)
        );
    }
    assert_eq!(
        (
            stage.session_names().as_str(),
            stage.received("api").as_str()
        ),
        ("api", "")
    );
}

fn a_flooding_pane_runs_on_after_sigkill(feed: &str) {
    let stage = Stage::new();
    let flood = "while :; do head -c 16000 /dev/zero | tr '\\0' x; echo >>../../laps; done";
    stage.impostor("api", (80, 24), flood);
    let watcher = stage.watch(feed);
    stage.await_reason("api", "unreadable");
    // Output backs up while the watcher is stopped.
    watcher.signal(Signal::STOP);
    pause(1000);
    watcher.end(Signal::KILL);
    let laps = stage.read("laps").len();
    assert!(
        eventually(|| stage.read("laps").len() > laps + 100),
        "the pane is frozen"
    );
    assert!(
        eventually(|| traces(&stage).is_empty()),
        "{}",
        traces(&stage)
    );
}

fn neighbours_and_the_users_pipe_are_left_alone(feed: &str) {
    let stage = Stage::new();
    let (command, (cols, rows)) = stage.player("api", "rearm");
    stage.new_session("api", (cols, rows + 4), &format!("sleep 1; {command}"));
    let api = target("api");
    stage.tmux(&[
        "split-window",
        "-d",
        "-l",
        "3",
        "-t",
        &api,
        "stty raw; yes & exec cat >../../neighbour",
    ]);
    stage.tmux(&["set", "-w", "-t", &api, "synchronize-panes", "on"]);
    stage.tmux(&[
        "pipe-pane",
        "-t",
        &api,
        &format!("cat >{}", stage.path("piped").display()),
    ]);
    let _watcher = stage.watch(feed);
    stage.await_rearm("api");
    assert!(stage.path("neighbour").exists() && stage.read("neighbour").is_empty());
    let whole = stage.read("piped").len();
    stage.write("more", "more");
    stage.tmux(&[
        "run-shell",
        &format!(
            "cat {} >{}",
            stage.path("more").display(),
            stage.format("api", "#{pane_tty}")
        ),
    ]);
    assert!(
        eventually(|| stage.read("piped").len() > whole),
        "the user's pipe was replaced"
    );
}

fn killing_a_session_ends_its_programs_and_the_last_ends_the_server(feed: &str) {
    let stage = Stage::new();
    stage.configure("rescan = '1h'");
    let names = ["one", "two"];
    names.iter().for_each(|name| stage.play(name, "turned-off"));
    names
        .iter()
        .for_each(|name| stage.await_text(name, "disconnected."));
    let _watcher = stage.watch(feed);
    stage.tmux(&["kill-session", "-t", "=one"]);
    assert!(eventually(|| !stage
        .tmux(&["list-panes", "-a", "-F", "#{pane_id}"])
        .contains("%0")));
    assert!(eventually(|| stage.session("one").is_null()));
    stage.tmux(&["kill-session", "-t", "=two"]);
    assert!(
        eventually(|| !stage.try_tmux(&["list-sessions"]).status.success()),
        "{}",
        stage.session_names()
    );
}

#[test]
fn a_dead_pane_gets_no_paste() {
    let stage = Stage::new();
    stage.configure("wind_down = '3s'\nrescan = '1h'");
    stage.failed("api");
    stage.tmux(&["set", "-w", "-t", &target("api"), "remain-on-exit", "on"]);
    let _watcher = stage.watch("auto");
    crate::support::kill(stage.session("api")["pid"].as_u64().unwrap(), Signal::KILL);
    pause(5000);
    let session = stage.session("api");
    assert_eq!(
        (session["activity"].as_str(), session["reason"].as_str()),
        (Some("down"), Some("dead_pane"))
    );
    assert_eq!(stage.format("api", "#{pane_dead}"), "1");
    assert!(!stage.log().contains("Command"), "{}", stage.log());
}

#[test]
fn the_users_toggle_can_start_a_log_on_a_tapped_pane() {
    let stage = Stage::new();
    stage.play("api", "turned-off");
    let _watcher = stage.watch("tap");
    stage.await_reason("api", "turned_off");
    for _ in 0..2 {
        stage.tmux(&[
            "pipe-pane",
            "-o",
            "-t",
            &target("api"),
            &format!("cat >{}", stage.path("piped").display()),
        ]);
        pause(1200);
    }
    assert!(stage.path("piped").exists() && traces(&stage) == "pipe");
}

#[test]
fn a_control_client_comes_back_and_never_stays_on_the_users_session() {
    let stage = Stage::new();
    stage.play("api", "turned-off");
    let _watcher = stage.watch("control");
    stage.await_reason("api", "turned_off");
    let client = || stage.tmux(&["list-clients", "-F", "#{client_name}"]);
    for disturbance in [
        &["detach-client", "-t"][..],
        &["switch-client", "-t", "=api", "-c"],
    ] {
        let before = client();
        stage.tmux(&[disturbance, &[&before]].concat());
        assert!(
            eventually(|| client() != before && traces(&stage) == "hubclient"),
            "{}",
            stage.log()
        );
        assert_eq!(stage.format("api", "#{session_attached}"), "0");
    }
    // A window that a script makes in the hub is the user's, and must outlive it.
    let hub = stage.tmux(&["list-clients", "-F", "#{session_id}:"]);
    stage.tmux(&["new-window", "-t", &hub, "-n", "stray", "cat"]);
    assert!(eventually(|| stage
        .tmux(&["list-windows", "-t", "=api", "-F", "#W"])
        .contains("stray")));
    // Only our link lets this succeed.
    stage.tmux(&["unlink-window", "-t", "=api:0"]);
    assert!(eventually(|| stage
        .tmux(&["list-panes", "-s", "-t", "=api:", "-F", "#D"])
        .contains("%0")));
}

#[test]
fn the_hub_can_go_while_other_clients_come_and_go() {
    let stage = Stage::new();
    stage.play("api", "turned-off");
    let server = stage.format("api", "#{pid}");
    let _visitors = crate::support::Running(
        stage
            .command("sh")
            .args(["-c", "while tmux ls >/dev/null; do :; done"])
            .spawn()
            .unwrap(),
    );
    for signal in [Signal::TERM, Signal::KILL].repeat(10) {
        let watcher = stage.watch("control");
        watcher.end(signal);
        assert!(eventually(|| traces(&stage).is_empty()));
    }
    assert_eq!(stage.format("api", "#{pid}"), server);
}
