//! `claude remote-control` is listed, kept and relaunched, and never typed into.

use std::fs;

use rustix::process::Signal;
use serde_json::Value;

use crate::away::{SIZE, alerts, await_prompt, await_trouble, lab_with};
use crate::keeping::{await_screen, survives};
use crate::lab::Lab;
use crate::on_both_feeds;
use crate::support::{eventually, kill, pause};

on_both_feeds!([ignore = "needs the lab"]
    a_killed_server_returns_in_its_environment_with_one_worker_for_each_session,
    a_signal_relaunches_a_server_and_its_owners_quit_does_not);

/// A terminal's access time cannot rule Ctrl+C out until this long after its last input.
const COARSENESS: u64 = 11_000;

#[track_caller]
fn await_workers(lab: &Lab, name: &str, count: usize) -> Value {
    let is_so =
        |it: Value| it["workers"] == count && it["link"] == "active" && it["url"].is_string();
    assert!(
        eventually(|| is_so(lab.session(name))),
        "{:#}\n{}",
        lab.status(),
        lab.journal()
    );
    lab.session(name)
}

fn workers_of(session: &str) -> usize {
    let command_lines = fs::read_dir("/proc")
        .unwrap()
        .flatten()
        .filter_map(|it| fs::read_to_string(it.path().join("cmdline")).ok());
    command_lines
        .filter(|line| line.contains("--sdk-url") && line.contains(session))
        .count()
}

fn first_session(lab: &Lab) -> String {
    lab.events("created")[0]["session"].as_str().unwrap().into()
}

fn phone(lab: &Lab, to: &str, text: &str) {
    lab.order(&["phone", text, "--to", to]);
    await_prompt(lab, text);
}

fn a_killed_server_returns_in_its_environment_with_one_worker_for_each_session(feed: &str) {
    let lab = lab_with("");
    let _watcher = lab.watch(feed);
    lab.new_session("serve", SIZE, "bash --norc");
    lab.keys(
        "serve",
        &[
            "claude remote-control --permission-mode acceptEdits",
            "Enter",
        ],
    );
    let before = await_workers(&lab, "serve", 1);
    assert_eq!(
        (
            &before["kind"],
            lab.status()["sessions"].as_array().unwrap().len()
        ),
        (&"server".into(), 1)
    );
    for command in [
        &["rearm", "serve"][..],
        &["send", "serve", "w"],
        &["send", "serve", "--keys", "Space"],
    ] {
        assert!(
            lab.panekeep(command)
                .stderr
                .contains("never types into one")
        );
    }
    lab.succeeds(&["keep", "serve"]);
    let first = first_session(&lab);
    phone(&lab, &first, "think 12");
    assert!(eventually(|| lab.session("serve")["activity"] == "busy"));

    let after = survives(&lab, "serve", |pid| {
        kill(pid, Signal::KILL);
        lab.await_reason("serve", "workers");
        assert_eq!((workers_of(&first), lab.events("registered").len()), (1, 1));
    });
    assert_eq!(
        [&after["url"], &after["socket"]],
        [&before["url"], &before["socket"]]
    );
    let waited = lab.events("registered")[1]["at"].as_f64().unwrap()
        - lab.events("prompt")[0]["at"].as_f64().unwrap();
    assert!(waited > 12.0, "its turn was cut short after {waited} s");
    phone(&lab, &first, "say again");
    phone(&lab, "new", "say another");
    await_workers(&lab, "serve", 2);
    assert_eq!(workers_of(&first), 1);
    assert!(
        crate::keeping::proc_file(&after, "cmdline")
            .ends_with("remote-control --permission-mode acceptEdits ")
    );
    assert!(
        !(lab.status().to_string() + &lab.journal()).contains("another")
            && !lab.log().contains(" Sent")
    );

    phone(&lab, &first, "think 6");
    assert!(eventually(|| lab.session("serve")["activity"] == "busy"));
    let stop = lab.panekeep_inside(&[], &["stop", "serve"]);
    assert!(
        stop.stderr.contains("A turn is running") && stop.code == Some(0),
        "{}",
        stop.stderr
    );
    assert_eq!(workers_of(&first), 0);
}

#[test]
#[ignore = "needs the lab"]
fn a_suspended_server_and_one_that_its_owners_loop_doubles_need_the_owner() {
    let lab = lab_with("");
    let _watcher = lab.watch("control");
    lab.new_session("serve", SIZE, "bash --norc");
    lab.keys(
        "serve",
        &[
            "bash -c 'while :; do claude remote-control; sleep 8; done'",
            "Enter",
        ],
    );
    let pid = await_workers(&lab, "serve", 1)["pid"].as_u64().unwrap();
    lab.succeeds(&["keep", "serve", "--name", "hub"]);
    kill(pid, Signal::STOP);
    // Nothing is drawn, so only the next rescan shows it.
    pause(20_000);
    lab.await_reason("hub", "not_foreground");
    assert_eq!(lab.session("hub")["needs_you"], true);
    kill(pid, Signal::KILL);
    lab.await_reason("hub", "duplicate");
}

fn a_signal_relaunches_a_server_and_its_owners_quit_does_not(feed: &str) {
    let lab = lab_with("");
    let _watcher = lab.watch(feed);
    lab.new_session("other", SIZE, "cat");
    let names = ["killed", "closed", "shell"];
    for name in names {
        let folder = lab.path(&format!("home/proj/{name}"));
        fs::create_dir(&folder).unwrap();
        let (start, end) = if name == "shell" {
            ("", "; exec bash --norc")
        } else {
            ("exec ", "")
        };
        lab.new_session(
            name,
            SIZE,
            &format!("cd {name}; {start}claude rc --no-create-session-in-dir{end}"),
        );
        await_workers(&lab, name, 0);
        lab.succeeds(&["keep", name]);
    }
    lab.succeeds(&[
        "new",
        "ours",
        "--mode",
        "plan",
        "--title",
        "-a b",
        "--",
        "remote-control",
    ]);
    let url = await_workers(&lab, "ours", 1)["url"].clone();
    assert_eq!(lab.events("created")[0]["title"], "-a b");
    pause(COARSENESS);

    // Only their timing tells a kill from a closed pane, so no other ending may come between.
    survives(&lab, "killed", |pid| kill(pid, Signal::KILL));
    lab.tmux(&["kill-session", "-t", "=closed"]);
    lab.await_reason("closed", "stopped");
    lab.keys("shell", &["C-c"]);
    assert_eq!(
        survives(&lab, "ours", |pid| kill(pid, Signal::TERM))["url"],
        url
    );
    lab.kept_pane("ours").send(&["C-c"]);
    for name in ["closed", "shell", "ours"] {
        lab.await_reason(name, "stopped");
    }
    assert_eq!(
        ["closed", "shell", "ours"].map(|name| lab.journalled(name, "revived").len()),
        [0, 0, 1]
    );
}

#[test]
#[ignore = "needs the lab"]
fn a_server_needs_its_owner_for_its_first_run_and_for_a_sign_in() {
    let lab = Lab::new();
    lab.configure(&format!(
        "alert_command = ['sh', '-c', 'cat >> {}']",
        lab.path("alerts").display()
    ));
    let new = lab.panekeep_inside(&[], &["new", "api", "--", "remote-control"]);
    assert!(
        new.stdout.contains("a server's first run"),
        "{}{}",
        new.stdout,
        new.stderr
    );
    await_trouble(&lab, "api", "startup_dialog");
    await_screen(&lab, "api", "(y/n)");
    lab.kept_pane("api").send(&["y", "Enter"]);
    let url = await_workers(&lab, "api", 1)["url"].clone();

    lab.order(&["link", "401"]);
    await_trouble(&lab, "api", "needs_login");
    lab.order(&["link", "up"]);
    pause(5000);
    assert_eq!(lab.events("registered").len(), 1);
    let sign_in = "home/.claude/.credentials.json";
    lab.write(sign_in, lab.read(sign_in));
    assert_ne!(await_workers(&lab, "api", 1)["url"], url);
    assert!(eventually(
        || alerts(&lab, "api").contains(&"new_environment".into())
    ));
    phone(&lab, "new", "say hello");
}

#[test]
#[ignore = "needs the lab"]
fn a_server_outside_tmux_is_listed_and_kept_and_waits_for_the_network() {
    let lab = lab_with("");
    let _watcher = lab.watch("auto");
    let mut server = lab.launch("claude");
    let server = server
        .arg("remote-control")
        .stdout(std::process::Stdio::null());
    let mut server = crate::support::Running(server.spawn().unwrap());
    let before = await_workers(&lab, "proj", 1);
    assert!(before["pane"].is_null() && before["kind"] == "server");
    lab.succeeds(&["keep", "proj"]);
    lab.order(&["link", "offline"]);
    let after = survives(&lab, "proj", |pid| {
        kill(pid, Signal::TERM);
        assert_eq!(server.code(), Some(0));
        lab.await_reason("proj", "offline");
        lab.order(&["link", "up"]);
    });
    assert_eq!(after["url"], before["url"]);
    phone(&lab, &first_session(&lab), "say hello");
}

#[test]
#[ignore = "needs the lab, and takes 12 minutes"]
fn timing_out_offline_ends_a_server_and_it_returns_with_the_network() {
    let lab = lab_with("");
    lab.succeeds(&["new", "api", "--", "remote-control"]);
    let before = await_workers(&lab, "api", 1);
    lab.order(&["link", "offline"]);
    lab.await_reason("api", "reconnecting");
    assert!((0..14).any(|_| eventually(|| {
        pause(2000);
        lab.session("api")["reason"] == "offline"
    })));
    assert!(
        lab.journal().contains("There was a long outage"),
        "{}",
        lab.panekeep(&["screen", "api"]).stdout
    );
    lab.order(&["link", "up"]);
    assert_eq!(await_workers(&lab, "api", 1)["url"], before["url"]);
    phone(&lab, &first_session(&lab), "say hello");
}
