//! Which keys arrive, and when none do.

use rustix::process::Signal;

use crate::on_both_feeds;
use crate::stand_in::{LONG_ENOUGH, PASTE, REARM, SETTINGS, Stage};
use crate::support::{eventually, kill, pause, target};

on_both_feeds!(
    [cfg(unix)]
    a_dropped_link_comes_back,
    blocked_screens_get_no_key,
    holds_in_tmux_delay_the_rearm,
    a_persons_key_delays_the_rearm,
    a_change_after_the_look_stops_the_key,
    the_next_watcher_finishes_a_half_entered_command,
    no_key_is_sent_while_the_state_cannot_be_stored,
);

fn a_dropped_link_comes_back(feed: &str) {
    let stage = Stage::new();
    stage.failed("api");
    stage.play("first", "first-rearm");
    stage.tmux(&["set-buffer", "the user's"]);
    let _watcher = stage.watch(feed);
    stage.await_rearm("api");
    stage.await_keys("first", &format!("{REARM}\r"));
    assert_eq!(stage.status()["servers"][0]["feed"], feed);
    assert!(stage.journal().contains(r#""event":"recovered""#));
    assert_eq!(
        stage.tmux(&["list-buffers", "-F", "#{buffer_sample}"]),
        "the user's"
    );
}

fn blocked_screens_get_no_key(feed: &str) {
    let stage = Stage::new();
    let scenes = [
        ("spaces", "draft"),
        ("one-letter", "draft"),
        ("own-command", "draft"),
        ("shell-mode", "shell_mode"),
        ("history-search", "focus_elsewhere"),
        ("thinking", "busy"),
        ("permission", "dialog"),
        ("not-connected", "dialog"),
        ("turned-off", "turned_off"),
        ("never-on", "link_unknown"),
        ("taken-over", "taken_over"),
        ("needs-login", "needs_login"),
    ];
    scenes.iter().for_each(|(name, _)| stage.play(name, name));
    // The watcher starts on the last frames, as it would on sessions that have been left that way.
    pause(LONG_ENOUGH);
    let _watcher = stage.watch(feed);
    scenes
        .iter()
        .for_each(|(name, reason)| stage.await_reason(name, reason));
    pause(LONG_ENOUGH);
    scenes
        .iter()
        .for_each(|(name, _)| assert_eq!(stage.received(name), "", "{name}"));
    assert_eq!(
        (
            stage.session("taken-over")["needs_you"].as_bool(),
            stage.session("spaces")["needs_you"].as_bool()
        ),
        (Some(true), Some(true))
    );
}

fn holds_in_tmux_delay_the_rearm(feed: &str) {
    let stage = Stage::new();
    stage.configure("wind_down = '1s'");
    let holds = ["copy_mode", "input_off", "not_foreground"];
    stage.failed("copy_mode");
    stage.failed("input_off");
    // tmux continues a pane's own process when it stops, but not that one's child.
    let (command, size) = stage.player("not_foreground", "rearm");
    stage.new_session("not_foreground", size, &format!("({command}); true"));
    stage.await_text("not_foreground", "/rc failed");
    let pid = stage.session("not_foreground")["pid"].as_u64().unwrap();
    kill(pid, Signal::STOP);
    stage.tmux(&["copy-mode", "-t", &target("copy_mode")]);
    stage.tmux(&["select-pane", "-d", "-t", &target("input_off")]);
    let _watcher = stage.watch(feed);
    pause(LONG_ENOUGH);
    for hold in holds {
        assert_eq!(
            (
                stage.session(hold)["reason"].as_str(),
                stage.received(hold).as_str()
            ),
            (Some(hold), "")
        );
    }
    kill(pid, Signal::CONT);
    stage.keys("copy_mode", &["-X", "cancel"]);
    stage.tmux(&["select-pane", "-e", "-t", &target("input_off")]);
    holds.iter().for_each(|name| stage.await_rearm(name));
}

fn a_persons_key_delays_the_rearm(feed: &str) {
    let stage = Stage::new();
    stage.configure(&format!("{SETTINGS}quiet = 3"));
    stage.failed("api");
    // The person is in another window of a session that only shares the pane.
    stage.tmux(&[
        "new-session",
        "-d",
        "-s",
        "view",
        "-t",
        "api",
        ";",
        "new-window",
        "-t",
        "=view:",
        "cat",
    ]);
    stage.attach_person("view");
    let _watcher = stage.watch(feed);
    for _ in 0..LONG_ENOUGH / 200 {
        stage.person_presses_a_key();
        pause(200);
    }
    assert_eq!(
        (
            stage.session("api")["reason"].as_str(),
            stage.received("api").as_str()
        ),
        (Some("person_typing"), "")
    );
    stage.await_rearm("api");
}

/// A hook on the look's last command changes the pane after the gate has seen it, where only tmux's
/// guard can tell.
fn a_change_after_the_look_stops_the_key(feed: &str) {
    let stage = Stage::new();
    stage.configure("wind_down = '1s'");
    stage.failed("api");
    // The reader goes by the cursor that Claude Code draws, so it sees nothing wrong with this one.
    let move_cursor = format!(
        "printf '\\033[%sG' $(($(wc -l <$0.runs) % 70 + 5)) >{}",
        stage.format("api", "#{pane_tty}")
    );
    stage.write("hook", format!("echo >>$0.runs; {move_cursor}; sleep 0.2"));
    stage.tmux(&[
        "set-hook",
        "-g",
        "after-list-panes",
        &format!("run-shell 'sh {}'", stage.path("hook").display()),
    ]);
    let _watcher = stage.watch(feed);
    assert!(
        eventually(|| stage.log().contains("Command Withheld")),
        "{}",
        stage.log()
    );
    assert_eq!(stage.received("api"), "");
    stage.tmux(&["set-hook", "-gu", "after-list-panes"]);
    stage.await_rearm("api");
}

fn the_next_watcher_finishes_a_half_entered_command(feed: &str) {
    let stage = Stage::new();
    stage.failed("api");
    let watcher = stage.watch(feed);
    // A tmux client that outlived the hub would land in the session, and count as a person's key.
    let kill = format!(
        "run-shell 'kill -STOP {0}; pkill -9 -P {0}; sleep 0.2; kill -9 {0}'",
        watcher.0.id()
    );
    stage.tmux(&["set-hook", "-g", "after-paste-buffer", &kill]);
    stage.await_keys("api", PASTE);
    assert!(eventually(|| stage.status()["watcher"]["running"] == false));
    stage.tmux(&["set-hook", "-gu", "after-paste-buffer"]);
    assert_eq!(stage.received("api"), PASTE);
    let _watcher = stage.watch(feed);
    stage.await_rearm("api");
}

fn no_key_is_sent_while_the_state_cannot_be_stored(feed: &str) {
    let stage = Stage::new();
    let _watcher = stage.watch(feed);
    // Nothing can be renamed over a folder.
    stage.write("home/pk/state/panes.json/obstacle", "");
    stage.failed("api");
    stage.await_reason("api", "cannot_store");
    pause(LONG_ENOUGH);
    assert_eq!(stage.received("api"), "");
    std::fs::remove_dir_all(stage.path("home/pk/state/panes.json")).unwrap();
    stage.await_rearm("api");
}
