//! One tap on an alert's first button leaves a session answering the phone, or working again.

use panekeep::claude::prompt::CONTINUE;
use rustix::process::Signal;
use serde_json::Value;

use crate::away::{SIZE, answers_the_phone, await_prompt};
use crate::halts::{continuations, fail_turn, start};
use crate::keeping::{await_saved, await_screen, converse, survives};
use crate::lab::Lab;
use crate::ntfy::{Ntfy, SECRET_TOPIC, labels};
use crate::on_both_feeds;
use crate::support::{Running, eventually, kill, pause};

on_both_feeds!([ignore = "needs the lab and ntfy"] a_takeover_a_question_and_a_draft_each_take_one_tap);

fn phone<'a>(lab: &'a Lab, feed: &str) -> (Ntfy<'a>, Running) {
    let ntfy = Ntfy::start(lab, SECRET_TOPIC);
    lab.give_consent();
    lab.configure(&format!("quick_death = 0\nquiet = 2\n{}", ntfy.setting()));
    (ntfy, lab.watch(feed))
}

/// Returns the alert, once the outcome has come back with these words.
#[track_caller]
fn tap_first(ntfy: &Ntfy, name: &str, label: &str, outcome: &str) -> Value {
    let alert = ntfy.await_message(name, &format!("“{label}”"));
    assert_eq!(labels(&alert)[0], label);
    ntfy.tap(&alert["actions"][0]);
    let told = ntfy.await_message(name, &format!("{label}: "));
    assert!(
        told["message"].as_str().unwrap().contains(outcome),
        "{told}"
    );
    alert
}

fn a_takeover_a_question_and_a_draft_each_take_one_tap(feed: &str) {
    let lab = Lab::new();
    let (ntfy, _watcher) = phone(&lab, feed);
    lab.start("taken", SIZE, "");
    lab.fail_links("409", || lab.session("taken")["link"] == "failed");
    for name in ["asking", "draft"] {
        lab.start(name, SIZE, "--permission-mode default");
        lab.submit(name, "say one");
        await_saved(&lab, name, "one");
    }
    lab.submit("asking", "run touch approved");
    lab.await_text("asking", "Do you want");
    lab.order(&["phone", "say queued", "--title", "asking"]);
    lab.await_text("asking", "say queued");
    lab.pane("draft").send(&["-l", "half a line"]);
    let conversation = lab.session("asking")["conversation"].clone();
    lab.drop_links(&["asking", "draft"]);

    // The tap waits for this turn to end.
    lab.submit("taken", "think 5");
    assert!(eventually(|| lab.session("taken")["activity"] == "busy"));
    tap_first(&ntfy, "taken", "Take back", "The link is back.");
    answers_the_phone(&lab, "taken");
    assert_eq!(
        ntfy.await_message("taken", "no longer needs you")["click"],
        lab.session("taken")["url"]
    );

    let alert = tap_first(
        &ntfy,
        "asking",
        "Cancel and reconnect",
        "Resumed the same conversation",
    );
    let text = alert["message"].as_str().unwrap();
    assert!(
        text.contains("loses the open dialog") && text.contains("the waiting message"),
        "{text}"
    );
    answers_the_phone(&lab, "asking");
    let session = lab.session("asking");
    assert!(session["kept"] == true && session["conversation"] == conversation);
    assert!(!lab.path("home/proj/approved").exists());

    let alert = tap_first(&ntfy, "draft", "Restart", "Resumed the same conversation");
    assert!(
        alert["message"]
            .as_str()
            .unwrap()
            .contains("loses the draft")
    );
    answers_the_phone(&lab, "draft");
    assert!(
        lab.prompts()
            .iter()
            .all(|prompt| !prompt.contains("half a line"))
    );
    assert!(!format!("{:?}", ntfy.messages()).contains("touch approved"));
}

#[test]
#[ignore = "needs the lab and ntfy"]
fn a_frozen_turn_is_not_called_well_and_a_restart_that_cannot_work_is_not_offered_twice() {
    let lab = Lab::new();
    let (ntfy, watcher) = phone(&lab, "auto");
    lab.new_session(
        "boxed",
        SIZE,
        "exec bwrap --dev-bind / / --tmpfs /srv claude --remote-control boxed",
    );
    lab.await_connections("boxed", 1);
    lab.pane("boxed").await_start();
    lab.write("home/proj/extra.json", "{}");
    lab.start("lost", SIZE, "--settings extra.json");
    std::fs::remove_file(lab.path("home/proj/extra.json")).unwrap();
    for name in ["boxed", "lost"] {
        lab.pane(name).send(&["-l", "half a line"]);
    }
    lab.drop_links(&["boxed", "lost"]);
    assert!(labels(&ntfy.await_message("boxed", "holds a draft")).is_empty());
    tap_first(&ntfy, "lost", "Restart", "which is missing");
    assert!(labels(&ntfy.await_message("lost", "Send or clear it")).is_empty());
    assert_eq!(lab.session("lost")["kept"], false);

    lab.configure(&format!("frozen_after = 15\n{}", ntfy.setting()));
    watcher.signal(Signal::HUP);
    lab.start("frozen", SIZE, "");
    lab.submit("frozen", "hang");
    pause(20_000);
    ntfy.await_message("frozen", "got nowhere");
    lab.order(&["phone", "say queued", "--title", "frozen"]);
    lab.await_text("frozen", "say queued");
    watcher.end(Signal::KILL);
    let _watcher = lab.watch("auto");
    pause(5000);
    assert_eq!(lab.session("frozen")["reason"], "frozen");
    assert!(!format!("{:?}", ntfy.messages()).contains("no longer needs you"));
}

#[test]
#[ignore = "needs the lab and ntfy"]
fn a_session_in_the_agents_view_takes_one_tap() {
    let lab = Lab::new();
    let (ntfy, _watcher) = phone(&lab, "auto");
    lab.start("api", SIZE, "");
    lab.submit("api", "say one");
    await_saved(&lab, "api", "one");
    let viewer = lab.pid("api");
    lab.pane("api").press("Left");
    assert!(eventually(
        || lab.session("api")["pid"] != viewer && lab.session("api")["link"] == "active"
    ));
    lab.fail_links("drop", || lab.session("api")["link"] == "failed");
    tap_first(&ntfy, "api", "Restart", "Resumed the same conversation");
    await_screen(&lab, "api", "● one");
    lab.order(&["phone", "say hello"]);
    await_screen(&lab, "api", "● hello");
}

#[test]
#[ignore = "needs the lab and ntfy"]
fn an_api_error_a_crash_in_a_turn_and_a_usage_limit_each_take_one_tap() {
    let lab = Lab::new();
    let (ntfy, _watcher) = phone(&lab, "auto");
    ["error", "limit", "crash"]
        .iter()
        .for_each(|name| start(&lab, name, &[]));
    fail_turn(&lab, "error", "500", "api_error");
    let alert = tap_first(&ntfy, "error", "Continue", "Told it to continue.");
    assert_eq!(alert["click"], lab.session("error")["url"]);
    await_prompt(&lab, CONTINUE);
    lab.await_reason("error", "connected");

    fail_turn(&lab, "limit", "limit", "usage_limit");
    tap_first(&ntfy, "limit", "Continue", "It will be continued then.");
    assert_eq!(continuations(&lab), 1);

    converse(&lab, "crash", "one");
    lab.succeeds(&["send", "crash", "think 600"]);
    assert!(eventually(|| lab.session("crash")["activity"] == "busy"));
    pause(2000);
    survives(&lab, "crash", |pid| kill(pid, Signal::KILL));
    tap_first(&ntfy, "crash", "Continue", "Told it to continue.");
    lab.await_reason("crash", "connected");

    pause(lab.session("limit")["next_in"].as_u64().unwrap_or(0) * 1000);
    lab.await_reason("limit", "connected");
    assert!(eventually(|| continuations(&lab) == 3));
}
