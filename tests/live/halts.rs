//! Work that has stopped needs the owner, and is carried on only when they want that.

use panekeep::claude::prompt::CONTINUE;
use rustix::process::Signal;

use crate::away::{alerts, await_prompt, await_trouble, lab_with};
use crate::keeping::{await_screen, converse, stop_watcher, survives};
use crate::lab::Lab;
use crate::support::{eventually, kill, pause};

pub fn start(lab: &Lab, name: &str, options: &[&str]) {
    let new = [
        &["new", name, "--mode", "default"],
        options,
        &["--", "--allowedTools=Bash"],
    ]
    .concat();
    assert_eq!(
        lab.panekeep_inside(&["CLAUDE_CODE_MAX_RETRIES=0"], &new)
            .code,
        Some(0)
    );
}

pub fn continuations(lab: &Lab) -> usize {
    lab.events("prompt")
        .iter()
        .filter(|event| event["text"] == CONTINUE)
        .count()
}

/// The phone's next message to this session meets this fault of the model's.
pub fn fail_turn(lab: &Lab, name: &str, fault: &str, reason: &str) {
    lab.order(&["model", fault]);
    lab.order(&["phone", &format!("say {name}"), "--title", name]);
    lab.await_reason(name, reason);
    lab.order(&["model", "up"]);
}

#[test]
#[ignore = "needs the lab"]
fn an_api_error_is_continued_once_when_asked_and_a_refused_sign_in_never() {
    let lab = lab_with("");
    for (name, fault, reason) in [("api", "500", "api_error"), ("auth", "401", "signed_out")] {
        start(&lab, name, &[]);
        fail_turn(&lab, name, fault, reason);
        await_trouble(&lab, name, reason);
    }
    assert_eq!(lab.panekeep(&["continue", "auth"]).code, Some(1));
    assert_eq!(continuations(&lab), 0);
    lab.succeeds(&["continue", "api"]);
    await_prompt(&lab, CONTINUE);
    lab.await_reason("api", "connected");
    assert_eq!(lab.panekeep(&["continue", "api"]).code, Some(1));
    assert!(
        eventually(|| alerts(&lab, "api") == ["api_error", "recovered"]),
        "{:?}",
        alerts(&lab, "api")
    );
    assert_eq!(continuations(&lab), 1);
}

#[test]
#[ignore = "needs the lab"]
fn a_usage_limit_is_continued_after_its_reset_by_a_later_watcher() {
    let lab = lab_with("");
    start(&lab, "api", &[]);
    fail_turn(&lab, "api", "limit", "usage_limit");
    await_trouble(&lab, "api", "usage_limit");
    assert!(
        lab.session("api")["detail"]
            .as_str()
            .unwrap()
            .contains("resets on")
    );
    lab.succeeds(&["continue", "api"]);
    stop_watcher(&lab, Signal::KILL);
    let _watcher = lab.watch("auto");
    lab.await_reason("api", "usage_limit");
    let session = lab.session("api");
    assert_eq!(session["needs_you"], false);
    pause(session["next_in"].as_u64().unwrap().saturating_sub(8) * 1000);
    assert_eq!(continuations(&lab), 0);
    await_prompt(&lab, CONTINUE);
    lab.await_reason("api", "connected");
    assert_eq!(continuations(&lab), 1);
}

#[test]
#[ignore = "needs the lab"]
fn a_turn_that_a_death_cut_off_goes_on_by_itself_only_if_allowed_and_once_its_command_has_ended() {
    let lab = lab_with("");
    let turns = [
        ("asks", "think 600"),
        ("cancelled", "think 600"),
        ("tool", "run until [ -e go ]; do sleep 1; done"),
    ];
    for (name, prompt) in turns {
        start(
            &lab,
            name,
            if name == "asks" {
                &[]
            } else {
                &["--auto-continue"]
            },
        );
        converse(&lab, name, "one");
        lab.succeeds(&["send", name, prompt]);
        assert!(eventually(|| lab.session(name)["activity"] == "busy"));
        pause(2000);
        if name == "cancelled" {
            lab.kept_pane(name).press("Escape");
            assert!(eventually(|| lab.session(name)["activity"] == "idle"));
        }
        survives(&lab, name, |pid| kill(pid, Signal::KILL));
    }
    await_trouble(&lab, "asks", "cut_off");
    let awaits_command = || {
        lab.session("tool")["detail"]
            .as_str()
            .unwrap()
            .contains("its command")
    };
    pause(25_000);
    assert!(eventually(awaits_command), "{:#}", lab.session("tool"));
    assert_eq!(
        (continuations(&lab), &lab.session("cancelled")["reason"]),
        (0, &"connected".into())
    );
    lab.write("home/proj/go", "");
    await_prompt(&lab, CONTINUE);
    lab.await_reason("tool", "connected");
    assert_eq!(
        (
            continuations(&lab),
            lab.journalled("tool", "continued").len()
        ),
        (1, 1)
    );
}

#[test]
#[ignore = "needs the lab"]
fn a_process_that_stops_in_a_turn_is_frozen_and_one_that_keeps_dying_is_reported() {
    let lab = lab_with("frozen_after = 10");
    start(&lab, "api", &[]);
    converse(&lab, "api", "one");
    lab.succeeds(&["send", "api", "think 600"]);
    assert!(eventually(|| lab.session("api")["activity"] == "busy"));
    pause(1000);
    // tmux continues a pane's process that stops, so a debugger holds it instead.
    let pid = lab.pid("api").to_string();
    survives(&lab, "api", |_| {
        lab.new_session(
            "holder",
            (80, 24),
            &format!("exec strace -qq -o /dev/null -e inject=all:delay_enter=600s -p {pid}"),
        );
        lab.await_reason("api", "ending");
        lab.tmux(&["kill-session", "-t", "=holder"]);
    });
    assert!(lab.journal().contains("Its turn was frozen"));
    await_trouble(&lab, "api", "cut_off");
    converse(&lab, "api", "two");
    for _ in 0..3 {
        survives(&lab, "api", |pid| kill(pid, Signal::KILL));
    }
    await_trouble(&lab, "api", "keeps_dying");
    await_screen(&lab, "api", "● two");
}
