//! A link comes back from each fault of the service's that it can, with Claude Code's three
//! connects spent sparingly.

use std::fs;

use rustix::process::Signal;

use crate::away::{SIZE, answers_the_phone, lab_with};
use crate::keeping::{converse, survives};
use crate::support::{eventually, kill, pause};

#[test]
#[ignore = "needs the lab"]
fn no_connect_is_spent_while_the_service_answers_with_errors() {
    let lab = lab_with("");
    let _watcher = lab.watch("tap");
    lab.start("api", SIZE, "");
    lab.drop_links(&["api"]);
    lab.order(&["link", "503"]);
    lab.await_reason("api", "service_down");
    pause(5000);
    assert_eq!(lab.journalled("api", "failed").len(), 0);
    lab.order(&["link", "up"]);
    lab.await_reason("api", "connected");
    answers_the_phone(&lab, "api");
}

#[test]
#[ignore = "needs the lab"]
fn the_last_connect_is_saved_and_a_disabled_link_restarts_a_kept_session() {
    // The check cannot see this fault.
    let lab = lab_with("reachability_url = 'off'");
    let _watcher = lab.watch("tap");
    lab.start("api", SIZE, "");
    lab.await_reason("api", "connected");
    converse(&lab, "api", "one");
    lab.drop_links(&["api"]);
    lab.order(&["link", "503"]);
    lab.await_reason("api", "gave_up");
    assert_eq!(lab.journalled("api", "failed").len(), 2);

    for _ in 0..2 {
        assert_eq!(lab.panekeep(&["rearm", "api"]).code, Some(1));
    }
    lab.await_reason("api", "link_disabled");
    assert!(
        lab.session("api")["detail"]
            .as_str()
            .unwrap()
            .contains("`panekeep keep api`")
    );
    lab.order(&["link", "up"]);
    let before = lab.session("api");
    lab.succeeds(&["keep", "api"]);
    lab.await_reason("api", "connected");
    assert_eq!(lab.session("api")["conversation"], before["conversation"]);
    answers_the_phone(&lab, "api");
}

#[test]
#[ignore = "needs the lab"]
fn a_stale_worker_is_rearmed_and_an_archived_session_is_named() {
    let lab = lab_with("");
    let _watcher = lab.watch("tap");
    for name in ["stale", "archived"] {
        lab.start(name, SIZE, "");
        lab.order(&["link", name, "--title", name]);
    }
    for name in ["stale", "archived"] {
        assert!(
            eventually(|| lab.session(name)["link"] == "failed"),
            "{}",
            lab.screen(name)
        );
        lab.order(&["link", "up", "--title", name]);
    }
    lab.await_reason("stale", "connected");
    lab.await_reason("archived", "ended_elsewhere");
}

#[test]
#[ignore = "needs the lab"]
fn a_renewed_sign_in_rearms_and_without_a_file_so_does_another_sessions_link() {
    let lab = lab_with("");
    let _watcher = lab.watch("tap");
    let file = "home/.claude/.credentials.json";
    let placeholder = lab.read(file);
    lab.start("api", SIZE, "");
    lab.fail_links("401", || lab.session("api")["reason"] == "needs_login");
    pause(12_000);
    assert_eq!(lab.journalled("api", "rearming").len(), 0);
    lab.write(file, &placeholder);
    lab.await_reason("api", "connected");

    lab.fail_links("401", || lab.session("api")["reason"] == "needs_login");
    fs::rename(lab.path(file), lab.path("home/sign-in")).unwrap();
    pause(12_000);
    assert_eq!(lab.journalled("api", "rearming").len(), 1);
    lab.write("home/second/.credentials.json", &placeholder);
    lab.write("home/second/.claude.json", lab.read("home/.claude.json"));
    lab.new_session(
        "second",
        SIZE,
        "CLAUDE_CONFIG_DIR=~/second exec claude --remote-control second",
    );
    lab.await_connections("second", 1);
    lab.succeeds(&["pause", "second"]);
    assert!(
        eventually(|| lab.journalled("api", "rearming").len() == 2),
        "{}",
        lab.journal()
    );
}

#[test]
#[ignore = "needs the lab"]
fn our_own_disconnect_is_not_the_owners_after_a_cycle_fails() {
    let lab = lab_with("reachability_url = 'off'");
    let _watcher = lab.watch("tap");
    lab.start("api", SIZE, "");
    lab.await_reason("api", "connected");
    converse(&lab, "api", "one");
    lab.succeeds(&["keep", "api"]);
    lab.succeeds(&["pause", "api"]);
    // Claude Code writes a notice only once, so after the second cycle our Disconnect is the
    // transcript's last word.
    for _ in 0..2 {
        lab.await_reason("api", "connected");
        lab.order(&["link", "503"]);
        assert_eq!(lab.panekeep(&["rearm", "api"]).code, Some(1));
        assert_eq!(lab.session("api")["link"], "failed", "{}", lab.journal());
        lab.order(&["link", "up"]);
        if lab.journalled("api", "failed").len() == 1 {
            lab.succeeds(&["rearm", "api"]);
        }
    }
    kill(lab.pid("api"), Signal::KILL);
    lab.await_reason("api", "paused");
    lab.succeeds(&["unpause", "api"]);
    lab.await_reason("api", "connected");
    survives(&lab, "api", |pid| kill(pid, Signal::KILL));
}
