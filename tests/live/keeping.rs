//! Kept sessions come back in the same conversation, once, and only when they should.

use std::fs;

use rustix::process::Signal;
use serde_json::Value;

use crate::lab::Lab;
use crate::on_both_feeds;
use crate::scenes::await_rest;
use crate::support::{PANEKEEP, eventually, kill, pause};

on_both_feeds!([ignore = "needs the lab"] adopted_sessions_come_back_only_from_accidents);

pub fn await_screen(lab: &Lab, name: &str, text: &str) {
    let screen = || lab.panekeep(&["screen", name]).stdout;
    assert!(
        eventually(|| screen().contains(text)),
        "{name} never showed {text:?}:\n{}\n{}",
        screen(),
        lab.journal()
    );
}

pub fn converse(lab: &Lab, name: &str, word: &str) {
    lab.succeeds(&["send", name, &format!("say {word}")]);
    await_screen(lab, name, &format!("● {word}"));
    await_saved(lab, name, word);
}

/// The transcript is written a moment after the turn ends.
pub fn await_saved(lab: &Lab, name: &str, reply: &str) {
    await_rest(lab, name);
    let is_saved = || {
        let file = format!(
            "{}.jsonl",
            lab.session(name)["conversation"]
                .as_str()
                .unwrap_or_default()
        );
        let projects = fs::read_dir(lab.path("home/.claude/projects"))
            .into_iter()
            .flatten()
            .flatten();
        let mut transcripts =
            projects.filter_map(|project| fs::read_to_string(project.path().join(&file)).ok());
        transcripts.any(|transcript| transcript.contains(&format!(r#""text":"{reply}""#)))
    };
    assert!(
        eventually(is_saved),
        "{name}'s transcript never held {reply:?}"
    );
}

/// Does the damage, and returns the session once it is back in the same conversation with its link.
pub fn survives(lab: &Lab, name: &str, damage: impl FnOnce(u64)) -> Value {
    let (before, count) = (lab.session(name), lab.journalled(name, "revived").len());
    damage(lab.pid(name));
    assert!(
        eventually(|| lab.journalled(name, "revived").len() > count),
        "{:#}\n{}{}",
        lab.session(name),
        lab.log(),
        lab.journal()
    );
    let after = lab.session(name);
    assert_ne!(after["pid"], before["pid"]);
    for field in ["conversation", "cwd", "link"] {
        assert_eq!(after[field], before[field], "{}", lab.journal());
    }
    // A server has no conversation, and one folder.
    let sameness = if after["kind"] == "server" {
        "cwd"
    } else {
        "conversation"
    };
    let sessions = lab.status()["sessions"].clone();
    assert_eq!(
        sessions
            .as_array()
            .unwrap()
            .iter()
            .filter(|other| other[sameness] == after[sameness])
            .count(),
        1
    );
    after
}

pub fn proc_file(session: &Value, file: &str) -> String {
    fs::read_to_string(format!("/proc/{}/{file}", session["pid"]))
        .unwrap()
        .replace('\0', " ")
}

pub fn stop_watcher(lab: &Lab, signal: Signal) {
    kill(lab.status()["watcher"]["pid"].as_u64().unwrap(), signal);
    assert!(eventually(|| lab.status()["watcher"]["running"] == false));
}

#[test]
#[ignore = "needs the lab"]
fn every_kind_of_death_brings_back_the_same_conversation() {
    let lab = Lab::new();
    lab.configure("quick_death = 0");
    fs::write(
        lab.path("home/.bash_profile"),
        lab.read("home/.bash_profile") + "echo noise; export FROM_PROFILE=1\n",
    )
    .unwrap();
    let new = [
        "new",
        "My API!",
        "--resume-wake",
        "say back",
        "--",
        "--model",
        "sonnet",
        "say first",
        "--add-dir",
        ".",
    ];
    let started = lab.panekeep_inside(
        &[
            "SECRET=hunter2",
            "CLAUDECODE=1",
            "CLAUDE_CODE_CHILD_SESSION=1",
        ],
        &new,
    );
    assert!(
        started.code == Some(0) && started.stdout.contains("https://claude.ai/code/"),
        "{}{}",
        started.stdout,
        started.stderr
    );
    assert_eq!(
        (
            lab.status()["servers"][0]["feed"].as_str(),
            lab.events("created")[0]["title"].as_str()
        ),
        (Some("control"), Some("My API!"))
    );
    await_screen(&lab, "my-api", "● first");
    await_saved(&lab, "my-api", "first");
    lab.tmux_of("my-api", &["send-keys", "-t", "=my-api:", "BTab"]);
    await_screen(&lab, "my-api", "manual mode on");

    let session = survives(&lab, "my-api", |pid| kill(pid, Signal::KILL));
    lab.await_connections("My API!", 2);
    let (arguments, variables) = (
        proc_file(&session, "cmdline"),
        proc_file(&session, "environ"),
    );
    let lasting = format!(
        "--model sonnet --add-dir {} ",
        lab.path("home/proj/.").display()
    );
    assert!(
        arguments.contains(&lasting) && arguments.contains("--permission-mode default"),
        "{arguments}"
    );
    assert!(
        variables.contains("SECRET=hunter2") && !variables.contains("CLAUDE_CODE_CHILD_SESSION")
    );
    await_screen(&lab, "my-api", "● back");

    survives(&lab, "my-api", |pid| kill(pid, Signal::TERM));
    lab.succeeds(&["send", "my-api", "/clear"]);
    assert!(eventually(
        || lab.session("my-api")["conversation"] != session["conversation"]
    ));
    converse(&lab, "my-api", "cleared");
    survives(&lab, "my-api", |pid| kill(pid, Signal::KILL));
    survives(&lab, "my-api", |_| {
        _ = lab.tmux_of("my-api", &["kill-server"])
    });

    let pid = lab.pid("my-api");
    stop_watcher(&lab, Signal::TERM);
    pause(1000);
    assert_eq!(
        lab.pid("my-api"),
        pid,
        "stopping the watcher ended a session"
    );
    let mut watcher = None;
    let session = survives(&lab, "my-api", |_| {
        lab.tmux_of("my-api", &["kill-server"]);
        pause(1000);
        watcher = Some(lab.watch("auto"));
    });
    let variables = proc_file(&session, "environ");
    assert!(variables.contains("FROM_PROFILE=1") && !variables.contains("hunter2"));

    assert!(
        eventually(|| lab
            .events("prompt")
            .iter()
            .filter(|event| event["text"] == "say back")
            .count()
            == 5),
        "{:?}",
        lab.events("prompt")
    );
    assert_eq!(
        lab.events("prompt")
            .iter()
            .filter(|event| event["text"] == "say first")
            .count(),
        1
    );
    assert!(
        !(lab.read("home/pk/state/kept/my-api.json") + &lab.journal()).contains("hunter2")
            && !lab.journal().contains("sonnet")
    );
}

#[test]
#[ignore = "needs the lab"]
fn what_the_owner_ends_stays_ended() {
    let lab = Lab::new();
    for name in ["exit", "keys", "closed", "off", "unused"] {
        lab.succeeds(&["new", name]);
    }
    lab.succeeds(&["new", "always", "--restart", "always"]);
    ["exit", "off", "always"]
        .iter()
        .for_each(|name| converse(&lab, name, "hi"));
    let conversation = lab.session("exit")["conversation"].clone();
    lab.kept_pane("exit").submit("/exit");
    lab.kept_pane("keys").quit_with("C-c");
    lab.tmux_of("closed", &["kill-pane", "-t", "=closed:"]);
    ["exit", "keys", "closed"]
        .iter()
        .for_each(|name| lab.await_reason(name, "stopped"));
    survives(&lab, "always", |_| {
        _ = lab.panekeep(&["send", "always", "/exit"])
    });

    lab.succeeds(&["send", "off", "/remote-control"]);
    await_screen(&lab, "off", "❯ Continue");
    lab.succeeds(&["send", "off", "--keys", "Up", "Up", "Enter"]);
    lab.await_reason("off", "turned_off");
    survives(&lab, "off", |pid| kill(pid, Signal::KILL));
    assert_eq!(lab.connections("off").len(), 1);

    kill(lab.pid("unused"), Signal::KILL);
    assert!(
        eventually(|| lab.journal().contains("Started fresh")),
        "{}",
        lab.journal()
    );
    assert_eq!(lab.session("exit")["activity"], "down");
    lab.succeeds(&["start", "exit"]);
    assert_eq!(lab.session("exit")["conversation"], conversation);
    lab.succeeds(&["stop", "exit"]);
    assert_eq!(lab.succeeds(&["gc"]), "Dropped closed, keys.\n");
    assert!(lab.succeeds(&["rm", "exit"]).contains(&format!(
        "claude --resume {}",
        conversation.as_str().unwrap()
    )));
    assert_eq!(lab.status()["servers"].as_array().unwrap().len(), 3);
}

fn adopted_sessions_come_back_only_from_accidents(feed: &str) {
    let lab = Lab::new();
    let _watcher = lab.watch(feed);
    let (accidents, meant) = (
        ["killed", "signalled", "itself"],
        ["exit", "keys", "closed"],
    );
    for name in accidents.iter().chain(&meant).chain(&["unkept"]) {
        let claude = format!(
            "PANEKEEP_HOME={} claude --remote-control {name} --allowedTools=Bash --permission-mode default",
            lab.path("home/pk").display()
        );
        lab.new_session(name, (100, 30), "bash --norc");
        lab.keys(name, &[&claude, "Enter"]);
        lab.await_connections(name, 1);
        converse(&lab, name, "hi");
        let pid = lab.pid(name);
        match *name {
            "unkept" => {}
            "itself" => _ = lab.succeeds(&["send", name, &format!("run {PANEKEEP} keep")]),
            "killed" => _ = lab.succeeds(&["keep", &pid.to_string()]),
            _ => _ = lab.succeeds(&["keep", lab.session(name)["pane"].as_str().unwrap()]),
        }
        assert!(
            eventually(|| lab.session(name)["kept"] == (*name != "unkept")),
            "{}",
            lab.screen(name)
        );
        assert_eq!(lab.pid(name), pid);
    }
    lab.submit("exit", "/exit");
    lab.pane("keys").quit_with("C-d");
    lab.tmux(&["kill-pane", "-t", "=closed:"]);
    kill(lab.pid("unkept"), Signal::KILL);
    let session = survives(&lab, "killed", |pid| kill(pid, Signal::KILL));
    assert!(proc_file(&session, "cmdline").contains("--remote-control=killed --allowedTools=Bash"));
    survives(&lab, "signalled", |pid| kill(pid, Signal::TERM));
    assert!(!lab.screen("signalled").contains("command not found"));
    meant
        .iter()
        .for_each(|name| lab.await_reason(name, "stopped"));
    survives(&lab, "itself", |_| _ = lab.tmux(&["kill-server"]));
    assert!(lab.session("unkept").is_null());
}

#[test]
#[ignore = "needs the lab"]
fn trouble_needs_the_owner_and_loses_nothing() {
    let lab = Lab::new();
    let fails = |arguments: &[&str]| {
        assert_eq!(
            lab.panekeep_inside(&[], arguments).code,
            Some(1),
            "{arguments:?}\n{}",
            lab.journal()
        )
    };
    let bad_id = "11111111-1111-4111-8111-111111111111";
    fails(&["new", "bad-id", "--", "--resume", bad_id]);
    fails(&["new", "loop", "--", "--no-such-flag"]);
    let untrusted = lab.panekeep_inside(&[], &["new", "untrusted", "/usr"]);
    assert!(
        untrusted.stderr.contains("trust /usr"),
        "{}",
        untrusted.stderr
    );
    fails(&["send", "untrusted", "--keys", "Down", "Enter"]);

    fs::create_dir(lab.path("home/proj/sub")).unwrap();
    lab.succeeds(&["new", "folder", "sub"]);
    lab.succeeds(&["new", "transcript"]);
    ["folder", "transcript"]
        .iter()
        .for_each(|name| converse(&lab, name, "hi"));
    let conversations =
        ["folder", "transcript"].map(|name| lab.session(name)["conversation"].clone());
    fs::remove_dir(lab.path("home/proj/sub")).unwrap();
    lab.succeeds(&["stop", "transcript"]);
    fs::rename(lab.path("home/.claude/projects"), lab.path("home/aside")).unwrap();
    fails(&["start", "transcript"]);
    fs::remove_dir_all(lab.path("home/.claude/projects")).ok();
    fs::rename(lab.path("home/aside"), lab.path("home/.claude/projects")).unwrap();
    kill(lab.pid("folder"), Signal::KILL);
    let troubles = [
        ("bad-id", "no_transcript"),
        ("loop", "crash_loop"),
        ("untrusted", "startup_dialog"),
        ("folder", "no_folder"),
        ("transcript", "no_transcript"),
    ];
    for (name, reason) in troubles {
        lab.await_reason(name, reason);
        assert_eq!(lab.session(name)["needs_you"], true);
    }
    assert!(
        lab.session("loop")["detail"]
            .as_str()
            .unwrap()
            .contains("status 1")
    );
    await_screen(&lab, "loop", "no-such-flag");

    fs::create_dir(lab.path("home/proj/sub")).unwrap();
    for (name, conversation) in ["folder", "transcript"].iter().zip(conversations) {
        lab.succeeds(&["start", name]);
        assert_eq!(lab.session(name)["conversation"], conversation);
    }
}

#[test]
#[ignore = "needs the lab"]
fn a_launch_waits_for_the_network_and_for_a_twin() {
    let lab = Lab::new();
    lab.succeeds(&["new", "api"]);
    converse(&lab, "api", "hi");
    survives(&lab, "api", |pid| {
        lab.order(&["link", "offline"]);
        kill(pid, Signal::KILL);
        lab.await_reason("api", "offline");
        pause(5000);
        assert!(lab.session("api")["pid"].is_null());
        lab.order(&["link", "up"]);
    });
    survives(&lab, "api", |pid| {
        let conversation = lab.session("api")["conversation"]
            .as_str()
            .unwrap()
            .to_owned();
        lab.succeeds(&["pause", "api"]);
        kill(pid, Signal::KILL);
        lab.await_reason("api", "paused");
        lab.new_session(
            "twin",
            (100, 30),
            &format!("claude --resume {conversation}"),
        );
        lab.await_text("twin", "● hi");
        lab.succeeds(&["unpause", "api"]);
        lab.await_reason("api", "open_elsewhere");
        pause(5000);
        assert!(lab.session("api")["pid"].is_null());
        lab.submit("twin", "/exit");
    });
}

#[test]
#[ignore = "needs the lab"]
fn sessions_outside_tmux_are_listed_and_kept() {
    let lab = Lab::new();
    lab.configure("keep = 'all'");
    let _watcher = lab.watch("auto");
    // `script` gives it a terminal that is not tmux's.
    let mut terminal = lab.launch("script");
    terminal.args([
        "-qc",
        "claude --remote-control bare --name bare 'say hi'",
        "/dev/null",
    ]);
    let _terminal = crate::support::Running(
        terminal
            .stdin(std::process::Stdio::piped())
            .stdout(std::process::Stdio::null())
            .spawn()
            .unwrap(),
    );
    lab.await_reason("bare", "outside_tmux");
    assert!(eventually(|| lab.session("bare")["kept"] == true
        && lab.prompts() == ["say hi"]
        && lab.session("bare")["activity"] == "idle"));
    await_saved(&lab, "bare", "hi");
    assert!(survives(&lab, "bare", |pid| kill(pid, Signal::KILL))["pane"].is_string());

    assert!(
        lab.launch("claude")
            .args(["--bg", "--name", "behind", "say hello"])
            .status()
            .unwrap()
            .success()
    );
    // Its own name could as well be one that a model chose, so it is called after its folder.
    lab.await_reason("proj", "outside_tmux");
    assert_eq!(
        lab.status()["sessions"].as_array().unwrap().len(),
        2,
        "{:#}",
        lab.status()
    );
    lab.succeeds(&["keep", "proj"]);
    // The background service restarts it, and a second process of ours would double it.
    let before = lab.session("proj");
    kill(lab.pid("proj"), Signal::KILL);
    assert!(
        eventually(|| lab.session("proj")["pid"]
            .as_u64()
            .is_some_and(|pid| before["pid"] != pid)),
        "{}",
        lab.journal()
    );
    assert_eq!(
        lab.status()["sessions"].as_array().unwrap().len(),
        2,
        "{:#}",
        lab.status()
    );
    lab.succeeds(&["stop", "proj"]);
    pause(15_000);
    assert_eq!(
        lab.status()["sessions"].as_array().unwrap().len(),
        2,
        "{:#}",
        lab.status()
    );
}

#[test]
#[ignore = "needs the lab"]
fn what_happens_behind_the_watchers_back_is_neither_lost_nor_doubled() {
    let lab = Lab::new();
    lab.succeeds(&["new", "api"]);
    converse(&lab, "api", "old");
    assert!(
        lab.succeeds(&["new", "again", "--", "--continue"])
            .contains("Another process")
    );
    lab.succeeds(&["stop", "again"]);
    // There is no shell here to bring it back.
    lab.tmux_of("api", &["send-keys", "-t", "=api:", "C-z"]);
    converse(&lab, "api", "awake");

    stop_watcher(&lab, Signal::TERM);
    lab.succeeds(&["send", "api", "/clear"]);
    converse(&lab, "api", "new");
    survives(&lab, "api", |pid| {
        kill(pid, Signal::TERM);
        pause(2000);
        lab.succeeds(&["once"]);
    });
    lab.panekeep(&["send", "api", "/exit"]);
    assert!(eventually(|| lab.session("api")["activity"] == "down"));
    lab.succeeds(&["start", "api"]);
    await_screen(&lab, "api", "● new");

    lab.panekeep_inside(&[], &["new", "declined", "/usr"]);
    await_screen(&lab, "declined", "No, exit");
    lab.kept_pane("declined").press("Enter");
    lab.await_reason("declined", "stopped");
}
