//! What a person at a real client meets on a server of ours.

use rustix::process::Signal;

use crate::stand_in::Stage;
use crate::support::{PANEKEEP, Running, eventually, kill};

/// A watcher, and the session `api` on a server of ours that was started with these files at home.
fn running(files: &[(&str, &str)]) -> (Stage, Running) {
    let stage = Stage::keeping("");
    for (name, text) in files {
        stage.write(&format!("home/{name}"), text);
    }
    let watcher = stage.watch("auto");
    stage.succeeds(&["new", "api"]);
    (stage, watcher)
}

/// A command for the server whose pane is the person's terminal.
fn terminal(stage: &Stage, arguments: &[&str]) -> String {
    stage.tmux(&[&["-S", stage.path("person").to_str().unwrap()], arguments].concat())
}

/// Waits until the session's server has taken the prefix. tmux takes keys that come together for a
/// paste.
fn press_after_prefix(stage: &Stage, prefix: &str, key: &str) {
    terminal(stage, &["send-keys", prefix]);
    let has_prefix = || {
        stage
            .tmux_of("api", &["list-clients", "-F", "#{client_prefix}"])
            .contains('1')
    };
    assert!(eventually(has_prefix));
    terminal(stage, &["send-keys", key]);
}

fn status_bars(stage: &Stage) -> Vec<String> {
    let screen = terminal(stage, &["capture-pane", "-p"]);
    let names = screen
        .lines()
        .filter_map(|row| Some(row.strip_prefix('[')?.split_once("] ")?.0));
    names.map(Into::into).collect()
}

/// Has the person type `panekeep attach api` into a shell in their own tmux, whose prefix is C-a.
fn attach_from_desk(stage: &Stage, options: &[[&str; 2]]) {
    stage.new_session("desk", (80, 23), "sh");
    stage.attach_person("desk");
    for [option, value] in [["status", "on"], ["prefix", "C-a"]].iter().chain(options) {
        stage.tmux(&["set", "-g", option, value]);
    }
    let line = format!(
        "PANEKEEP_HOME={} {PANEKEEP} attach api",
        stage.path("home/pk").display()
    );
    terminal(stage, &["send-keys", &line, "Enter"]);
    assert!(
        eventually(|| stage.people_at("api").len() == 1),
        "{}",
        stage.screen("desk")
    );
}

#[test]
fn attach_from_inside_tmux_has_one_status_bar_and_the_prefix_and_then_goes_back() {
    let (stage, _watcher) =
        running(&[(".tmux.conf", "set -g prefix C-a\nset -g prefix2 NoSuchKey")]);
    attach_from_desk(&stage, &[]);
    assert!(
        eventually(|| status_bars(&stage) == ["api"]),
        "{:?}",
        status_bars(&stage)
    );
    press_after_prefix(&stage, "C-a", "d");
    assert!(
        eventually(|| status_bars(&stage) == ["desk"]),
        "{:?}",
        status_bars(&stage)
    );
    assert!(stage.people_at("api").is_empty());
}

#[test]
fn a_kill_under_an_attached_person_does_not_crash_tmux() {
    let (stage, _watcher) = running(&[]);
    attach_from_desk(&stage, &[]);
    let ask = |format| stage.tmux_of("api", &["display-message", "-p", "-t", "=api:", format]);
    let (server, first) = (ask("#{pid}"), stage.pid("api"));
    // Claude Code asks for focus reports like this, and a kill leaves them on.
    std::fs::write(ask("#{pane_tty}"), "\x1b[?1004h").unwrap();
    stage.succeeds(&["pause", "api"]);
    kill(first, Signal::KILL);
    assert!(eventually(
        || !ask("#{pane_dead_time}").is_empty() || ask("#{version}") == "3.2a"
    ));
    // The person's own move takes the focus from the dead pane, with no launch involved.
    stage.tmux_of(
        "api",
        &[
            "new-window",
            "-t",
            "=api:",
            "cat",
            ";",
            "kill-window",
            "-t",
            "=api:",
        ],
    );
    stage.succeeds(&["start", "api"]);
    assert_eq!((ask("#{pid}"), stage.people_at("api").len()), (server, 1));
}

#[test]
fn attach_does_not_leave_a_session_that_would_end_without_its_client() {
    let (stage, _watcher) = running(&[]);
    attach_from_desk(&stage, &[["destroy-unattached", "on"]]);
    assert_eq!(stage.format("desk", "#{session_attached}"), "1");
}

#[test]
fn a_borrowed_prefix_is_sent_by_pressing_it_twice() {
    let (stage, _watcher) = running(&[(".tmux.conf", "set -g prefix C-a\nset -g prefix2 '`'")]);
    stage.attach_person_to("api");
    for (prefix, received) in [("C-a", "\x01"), ("`", "\x01`")] {
        press_after_prefix(&stage, prefix, prefix);
        assert!(
            eventually(|| stage.read("home/keys") == received),
            "{:?}",
            stage.read("home/keys")
        );
    }
}

#[test]
fn borrowing_follows_sourced_files_and_a_bare_mouse_and_runs_nothing() {
    let (stage, _watcher) = running(&[
        (
            ".tmux.conf",
            "set -g prefix2 C-a\nsource-file -q ~/missing \"$HOME/conf.d/*.conf\"\nbind m set -g mouse\n\
             run 'touch ~/ran; \"$TMUX_PROGRAM\" source \"$TMUX_CONF_LOCAL\"'\n",
        ),
        (
            "conf.d/keys.conf",
            "setw -g mode-keys vi\nsource ~/.tmux.conf\n",
        ),
        (
            ".tmux.conf.local",
            "set -g mouse\nset -gu prefix2\nset -g prefix C-s #!important\n",
        ),
    ]);
    let format = "#{prefix} #{prefix2} #{mouse} #{mode-keys}";
    assert_eq!(
        stage.tmux_of("api", &["display", "-p", "-t", "=api:", format]),
        "C-s None 1 vi"
    );
    assert!(!stage.path("home/ran").exists());
}

#[test]
fn an_untargeted_send_keys_reaches_the_session_and_not_the_hub() {
    let (stage, _watcher) = running(&[]);
    let hub_screen = || {
        let socket = stage.session("api")["socket"].as_str().unwrap().to_owned();
        stage
            .try_tmux(&["-S", &socket, "capture-pane", "-p", "-t", "panekeep-hub-*:"])
            .stdout
    };
    assert!(eventually(
        || hub_screen().starts_with(b"This session is panekeep's")
    ));
    stage.tmux_of("api", &["send-keys", "é $(x); #{pid}", "C-c", "Enter"]);
    assert!(
        eventually(|| stage.read("home/keys").ends_with('\r')),
        "{}",
        stage.read("home/keys")
    );
    assert_eq!(stage.read("home/keys"), "é $(x); #{pid}\x03\r");

    // A person who lands in the hub cannot see the session, so their keys must not reach it.
    let socket = stage.session("api")["socket"].as_str().unwrap().to_owned();
    let attach = format!("env -u TMUX tmux -S {socket} attach -t 'panekeep-hub-*'");
    terminal(&stage, &["-f", "/dev/null", "new-session", "-d", &attach]);
    assert!(eventually(|| stage.people_at("api").len() == 1));
    terminal(&stage, &["send-keys", "blind"]);
    assert!(eventually(
        || String::from_utf8_lossy(&hub_screen()).contains("Keys typed here go nowhere")
    ));
    assert_eq!(stage.read("home/keys"), "é $(x); #{pid}\x03\r");
}
