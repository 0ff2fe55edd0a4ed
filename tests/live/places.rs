//! A session from its owner's tmux comes back there, and nothing else there changes.

use rustix::process::Signal;

use crate::away::{SIZE, answers_the_phone, lab_with};
use crate::keeping::{converse, proc_file, survives};
use crate::lab::Lab;
use crate::on_both_feeds;
use crate::support::{eventually, kill};

on_both_feeds!([ignore = "needs the lab"] each_comes_back_where_it_was_and_nothing_else_is_disturbed);

/// All of the owner's options and variables, and the pane that has the focus in their session.
fn surroundings(lab: &Lab) -> Vec<String> {
    let commands: [&[&str]; 6] = [
        &["show-options", "-g"],
        &["show-options", "-gw"],
        &["show-options", "-t", "=work:"],
        &["show-environment", "-g"],
        &["show-environment", "-t", "=work:"],
        &[
            "display-message",
            "-p",
            "-t",
            "=work:",
            "#{window_id} #{pane_id}",
        ],
    ];
    commands.map(|command| lab.tmux(command)).into()
}

fn adopt(lab: &Lab, pane: &str, name: &str) {
    lab.await_connections(name, 1);
    let is_ready = |it: &serde_json::Value| it["pane"] == pane && it["composer"] == "empty";
    assert!(eventually(|| lab.status()["sessions"]
        .as_array()
        .unwrap()
        .iter()
        .any(is_ready)));
    lab.succeeds(&["keep", pane, "--name", name]);
    converse(lab, name, "one");
}

fn each_comes_back_where_it_was_and_nothing_else_is_disturbed(feed: &str) {
    let lab = lab_with("quiet = 1");
    let _watcher = lab.watch(feed);
    let claude = |name: &str| format!("env OWN_SECRET=of-{name} claude --remote-control {name}");
    let open = |words: &[&str]| {
        lab.tmux(&[&words[..1], &["-d", "-P", "-F", "#{pane_id}"], &words[1..]].concat())
    };
    let ask = |pane: &str, format: &str| lab.tmux(&["display-message", "-p", "-t", pane, format]);
    lab.new_session("work", SIZE, "cat");
    let shell = open(&["new-window", "-t", "=work:1", "bash --norc"]);
    lab.tmux(&["send-keys", "-t", &shell, &claude("shell"), "Enter"]);
    let beside = open(&["new-window", "-t", "=work:5", "cat"]);
    let dead = open(&[
        "split-window",
        "-t",
        &beside,
        &format!("exec {}", claude("dead")),
    ]);
    lab.tmux(&["set-option", "-p", "-t", &dead, "remain-on-exit", "on"]);
    let alone = open(&[
        "new-session",
        "-s",
        "my #1 'x'",
        &format!("exec {}", claude("alone")),
    ]);
    let its_session = ask(&alone, "#{session_name}");
    for (pane, name) in [(&shell, "shell"), (&dead, "dead"), (&alone, "alone")] {
        adopt(&lab, pane, name);
    }
    lab.tmux(&["set-environment", "-g", "SERVERS_OWN", "not theirs"]);
    let geometry =
        "#{window_id} #{pane_index} #{pane_top} #{pane_height} #{window_panes} #{pane_active}";
    let (before, old_geometry) = (surroundings(&lab), ask(&format!("=work:.{dead}"), geometry));

    // The second death is that of a pane which we made.
    for _ in 0..2 {
        for name in ["shell", "dead", "alone"] {
            let session = survives(&lab, name, |pid| kill(pid, Signal::KILL));
            let (pane, variables) = (
                session["pane"].as_str().unwrap(),
                proc_file(&session, "environ"),
            );
            assert_eq!(session["socket"], ask(&beside, "#{socket_path}"));
            assert!(
                variables.contains(&format!("OWN_SECRET=of-{name} "))
                    && !variables.contains("SERVERS_OWN")
            );
            assert!(variables.contains(&format!("TMUX_PANE={pane} ")));
            // By its id alone, tmux could take the pane to be in the hub.
            let in_work = format!("=work:.{pane}");
            match name {
                "shell" => assert_eq!(ask(&in_work, "#{window_index}"), "2"),
                "dead" => assert_eq!(ask(&in_work, geometry), old_geometry),
                _ => assert_eq!(session["tmux_session"], its_session),
            }
        }
    }
    ["shell", "dead", "alone"]
        .iter()
        .for_each(|name| answers_the_phone(&lab, name));
    assert_eq!(surroundings(&lab), before);
    assert_eq!(ask(&shell, "#{pane_current_command}"), "bash");
    let all = [
        lab.tmux(&["show-environment", "-t", &format!("={its_session}:")]),
        lab.tmux(&["list-panes", "-aF", "#{pane_start_command}"]),
    ];
    assert!(!all.concat().contains("OWN_SECRET"));
    let place = "It came back in your tmux, at work:2.";
    assert!(
        lab.journal().contains(place)
            && lab.session("shell")["detail"]
                .as_str()
                .unwrap()
                .contains(place)
    );

    let pane = lab.session("shell")["pane"].as_str().unwrap().to_owned();
    lab.succeeds(&["send", "shell", "/exit"]);
    lab.await_reason("shell", "stopped");
    assert!(
        !lab.tmux(&["list-panes", "-aF", "#{pane_id}"])
            .lines()
            .any(|id| id == pane)
    );
    lab.succeeds(&["start", "shell"]);
    assert_eq!(lab.session("shell")["tmux_session"], "work");
}

#[test]
#[ignore = "needs the lab"]
fn a_revival_moves_no_session_of_a_group_to_another_window() {
    let lab = lab_with("");
    let _watcher = lab.watch("control");
    lab.new_session("work", SIZE, "bash --norc");
    lab.keys("work", &["claude --remote-control api", "Enter"]);
    adopt(
        &lab,
        &lab.tmux(&["display-message", "-p", "-t", "=work:", "#{pane_id}"]),
        "api",
    );
    lab.tmux(&["new-window", "-d", "-t", "=work:1", "cat"]);
    lab.tmux(&["new-session", "-d", "-t", "=work", "-s", "twin"]);
    lab.tmux(&["select-window", "-t", "=twin:1"]);
    let focus = || lab.tmux(&["display-message", "-p", "-t", "=twin:", "#{pane_id}"]);
    let before = focus();
    survives(&lab, "api", |pid| kill(pid, Signal::KILL));
    assert_eq!(focus(), before);
}

#[test]
#[ignore = "needs the lab"]
fn it_uses_a_server_of_ours_when_theirs_has_gone_or_the_setting_says_so() {
    let is_on_ours = |lab: &Lab| {
        let session = lab.session("api");
        session["socket"]
            .as_str()
            .unwrap()
            .ends_with("state/tmux/api")
            && session["detail"]
                .as_str()
                .unwrap()
                .contains("a tmux server of panekeep's")
    };
    for settings in ["", "revive_in = 'own'"] {
        let lab = lab_with(settings);
        lab.new_session("other", SIZE, "cat");
        lab.start("api", SIZE, "");
        lab.succeeds(&["keep", "api"]);
        converse(&lab, "api", "one");
        survives(&lab, "api", |pid| match settings {
            "" => _ = lab.tmux(&["kill-server"]),
            _ => kill(pid, Signal::KILL),
        });
        assert!(is_on_ours(&lab), "{:#}", lab.status());
    }
}
