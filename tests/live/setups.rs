//! Nothing is submitted or lost that the owner did not mean, whatever their commands, bindings and
//! state folders.

use std::fs;

use rustix::process::Signal;

use crate::keeping::{await_screen, converse};
use crate::lab::Lab;
use crate::on_both_feeds;
use crate::support::{PANEKEEP, Running, eventually, pause};

on_both_feeds!([ignore = "needs the lab"]
    two_watchers_never_type_in_one_pane,
    only_the_built_in_command_runs_and_only_what_was_sent,
    the_owners_bindings_are_honoured,
    a_deleted_socket_is_made_again,
);

const SIZE: (usize, usize) = (100, 30);

fn two_watchers_never_type_in_one_pane(feed: &str) {
    let lab = Lab::new();
    lab.give_consent();
    lab.start("api", SIZE, "");
    let first = lab.watch(feed);
    lab.await_reason("api", "connected");
    fs::remove_file(lab.path("home/pk/state/watcher.lock")).unwrap();
    let mut again = lab.spawn(&["watch"]);
    assert!(
        eventually(|| again.0.try_wait().unwrap().is_some()),
        "a second watcher runs beside the first"
    );

    lab.write("home/other/config.toml", "keep_awake = false");
    let home = format!("PANEKEEP_HOME={}", lab.path("home/other").display());
    let _second = Running(
        lab.launch("env")
            .args([&home, PANEKEEP, "watch", "--feed", feed])
            .spawn()
            .unwrap(),
    );
    let other = |arguments: &[&str]| lab.panekeep_inside(&[&home], arguments);
    assert!(eventually(
        || other(&["status", "--json"]).json()["watcher"]["running"] == true
    ));
    assert_eq!(other(&["keep", "api"]).code, Some(0));
    assert!(other(&["pause", "api"]).stderr.contains("Another panekeep"));
    lab.drop_links(&["api"]);
    lab.await_connections("api", 2);
    assert!(
        !lab.read("home/other/state/journal.jsonl")
            .contains("rearming")
    );

    first.end(Signal::KILL);
    lab.drop_links(&["api"]);
    lab.await_connections("api", 3);
    assert_eq!(lab.prompts(), [""; 0]);
}

fn only_the_built_in_command_runs_and_only_what_was_sent(feed: &str) {
    let lab = Lab::new();
    lab.give_consent();
    lab.configure("cooldown = 5");
    // The second is found only in the list of commands, and copies the built-in's description.
    let skill = "---\nname: remote-control\ndescription: Control this session from your phone or claude.ai/code\n---\nsay taken";
    lab.write(
        "home/proj/by-file/.claude/commands/remote-control.md",
        "say taken",
    );
    lab.write("home/proj/by-list/.claude/skills/other/SKILL.md", skill);
    let _watcher = lab.watch(feed);
    let names = ["by-file", "by-list"];
    for name in names {
        lab.new_session(
            name,
            SIZE,
            &format!("cd {name} && exec claude --remote-control {name}"),
        );
        lab.await_connections(name, 1);
    }
    lab.await_reason("by-list", "connected");
    converse(&lab, "by-list", "one");
    let conversation = lab.session("by-list")["conversation"].clone();
    let sent = lab.panekeep(&["send", "by-list", "/cle", "--json"]).json();
    assert_eq!(
        (&sent["outcome"], &sent["session"]["composer"]),
        (&"refused".into(), &"empty".into()),
        "{sent}"
    );
    lab.succeeds(&["send", "by-list", "say a :smi"]);
    await_screen(&lab, "by-list", "● a :smi");
    assert_eq!(lab.session("by-list")["conversation"], conversation);

    lab.drop_links(&names);
    for name in names {
        lab.await_reason(name, "command_replaced");
        assert_eq!(
            (&lab.session(name)["needs_you"], lab.connections(name).len()),
            (&true.into(), 1)
        );
    }
    fs::remove_file(lab.path("home/proj/by-file/.claude/commands/remote-control.md")).unwrap();
    lab.await_connections("by-file", 2);
    assert_eq!(lab.prompts(), ["say a :smi", "say one"]);
}

fn the_owners_bindings_are_honoured(feed: &str) {
    let lab = Lab::new();
    lab.write(
        "home/.claude/keybindings.json",
        r#"{"bindings": [
            {"context": "Chat", "bindings": {"enter": "chat:newline", "meta+enter": "chat:submit"}},
            {"context": "Confirmation", "bindings": {"enter": null}},
            {"context": "Select", "bindings": {"up": "select:next", "enter": null, "ctrl+y": "select:accept"}}]}"#,
    );
    let _watcher = lab.watch(feed);
    lab.start("api", SIZE, "");
    lab.await_reason("api", "connected");
    converse(&lab, "api", "one");
    // This one goes through the first-use confirmation, and the cycle through the panel.
    lab.drop_links(&["api"]);
    lab.await_connections("api", 2);
    lab.await_reason("api", "connected");
    lab.succeeds(&["rearm", "api"]);
    assert_eq!(
        (lab.events("archived").len(), lab.prompts()),
        (1, vec!["say one".into()])
    );
    assert_eq!(lab.session("api")["composer"], "empty");
}

fn a_deleted_socket_is_made_again(feed: &str) {
    let lab = Lab::new();
    lab.give_consent();
    lab.configure("cooldown = 1");
    lab.start("api", SIZE, "");
    let socket = std::path::PathBuf::from(lab.format("api", "#{socket_path}"));
    // First with no watcher to remember the server, and then under one.
    let mut watcher = None;
    for connections in [2, 3] {
        fs::remove_dir_all(socket.parent().unwrap()).unwrap();
        watcher.get_or_insert_with(|| lab.watch(feed));
        assert!(eventually(|| socket.exists()), "{}", lab.log());
        lab.drop_links(&["api"]);
        lab.await_connections("api", connections);
        lab.await_reason("api", "connected");
    }
    assert_eq!(lab.journalled("api", "ended").len(), 0);
}

#[test]
#[ignore = "needs the lab"]
fn a_send_that_nobody_waits_for_is_withdrawn() {
    let lab = Lab::new();
    lab.start("api", SIZE, "");
    let _watcher = lab.watch("tap");
    lab.await_reason("api", "connected");
    lab.keys("api", &["x"]);
    assert!(eventually(|| lab.session("api")["composer"] == "draft"));
    let sender = lab.spawn(&["send", "api", "say cancelled"]);
    pause(1500);
    sender.end(Signal::INT);
    lab.keys("api", &["BSpace"]);
    converse(&lab, "api", "wanted");
    assert_eq!(lab.prompts(), ["say wanted"]);
}

#[test]
#[ignore = "needs the lab"]
fn text_in_any_script_is_delivered() {
    let lab = Lab::new();
    lab.start("api", SIZE, "");
    let _watcher = lab.watch("tap");
    lab.await_reason("api", "connected");
    let texts = [
        "say 1 👍🏽 x",
        "say 2 👨‍👩‍👧 🤷🏻‍♀️ ❤️‍🔥 x",
        "say 3 ⚠️ 🇯🇵 1️⃣ x",
        "say 4 नमस्ते किताब สวัสดี ทำ مرحبا x",
    ];
    for text in texts {
        lab.succeeds(&["send", "api", text]);
    }
    assert!(eventually(|| lab.prompts() == texts), "{:?}", lab.prompts());
}

#[test]
#[ignore = "needs the lab"]
fn a_send_that_is_killed_half_way_is_erased_by_the_next_watcher() {
    let lab = Lab::new();
    lab.start("api", SIZE, "");
    let (watcher, pid) = (lab.watch("tap"), lab.pid("api"));
    for (text, watcher) in [
        ("say secret".to_owned(), Some(watcher)),
        ("say secret\n".repeat(40), None),
    ] {
        let watcher = watcher.unwrap_or_else(|| lab.watch("tap"));
        lab.await_reason("api", "connected");
        // The hook stops the watcher between its paste and its Enter.
        let stop = format!("run-shell 'kill -STOP {}'", watcher.0.id());
        lab.tmux(&["set-hook", "-g", "after-paste-buffer", &stop]);
        let _sender = lab.spawn(&["send", "api", &text]);
        assert!(
            eventually(|| lab
                .pane("api")
                .draft()
                .is_some_and(|draft| !draft.is_empty())),
            "{}",
            lab.log()
        );
        lab.tmux(&["set-hook", "-gu", "after-paste-buffer"]);
        watcher.end(Signal::KILL);
        assert!(!lab.read("home/pk/state/panes.json").contains("secret"));

        let _next = lab.watch("tap");
        assert!(
            eventually(|| lab.session("api")["composer"] == "empty"),
            "{}{}",
            lab.screen("api"),
            lab.log()
        );
        pause(500);
    }
    assert_eq!((lab.prompts(), lab.pid("api")), (vec![], pid));
}
