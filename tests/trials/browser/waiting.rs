//! Actions that have to wait.

use jiff::Timestamp;
use serde_json::json;

use super::{CONVERSATION, await_toast, command, open, press};
use crate::stand_in::{Stage, frame, splice};
use crate::support::{Running, eventually};
use crate::webdriver::{Browser, query};

fn with_drafts(names: &[&str]) -> (Stage, Running) {
    let stage = Stage::keeping("");
    stage.write(
        "home/shown.cast",
        splice(&[frame("draft", "composer=draft")]),
    );
    let watcher = stage.watch("auto");
    for name in names {
        stage.succeeds(&["new", name]);
        assert!(eventually(|| stage.session(name)["composer"] == "draft"));
    }
    (stage, watcher)
}

fn restart(browser: &Browser, name: &str) {
    press(browser, name, "restart");
    browser.click("#proceed");
    browser.await_text(&format!("#session-{name} .waiting"), "Restart is waiting");
    browser.await_text(&format!("#session-{name} .detail"), "draft");
}

#[test]
#[ignore = "needs Chromium"]
fn a_restart_says_what_it_waits_for_can_be_cancelled_and_holds_up_nothing() {
    // With the stream of updates, six requests that waited would be more than a browser allows.
    let names = ["a", "b", "c", "d", "e", "f"];
    let (stage, _watcher) = with_drafts(&names);
    let browser = open(&stage);
    names.iter().for_each(|name| restart(&browser, name));

    let again = command(&browser, "a", "restart");
    browser.click(&again);
    assert_eq!(
        browser.evaluate(&format!("{}.ariaDisabled", query(&again))),
        "true"
    );
    assert_eq!(browser.text("#confirm, #toasts p"), "");
    browser.click("#session-a .waiting button");
    await_toast(&browser, "you cancelled it");
    stage.await_reason("a", "connected");

    press(&browser, "b", "stop");
    browser.click("#proceed");
    browser.await_text("#session-b .state", "Stopped");
    assert_eq!(stage.session("c")["reason"], "restart_pending");
    browser.visit("about:blank");
    stage.await_reason("c", "connected");
    assert_eq!(stage.launch_count(), names.len());
}

#[test]
#[ignore = "needs Chromium"]
fn a_restart_ends_when_the_phone_sleeps() {
    let (stage, _watcher) = with_drafts(&["api"]);
    let browser = open(&stage);
    restart(&browser, "api");
    browser.set_hidden(true);
    stage.await_reason("api", "connected");
    browser.set_hidden(false);
    assert_eq!(
        await_toast(&browser, "the page was out of view")["failed"],
        true
    );
    browser.await_true("!document.querySelector('.waiting')");
    assert_eq!(stage.launch_count(), 1);
}

#[test]
#[ignore = "needs Chromium"]
fn a_continue_at_a_usage_limit_outlasts_the_page() {
    let stage = Stage::keeping("");
    let _watcher = stage.watch("auto");
    stage.by_hand("api", CONVERSATION);
    let now = Timestamp::now();
    let limit = json!({
        "type": "assistant",
        "timestamp": now.to_string(),
        "isApiErrorMessage": true,
        "quotaLimits": {"resetsAt": now.as_second() + 7200},
    });
    stage.write(
        &format!("home/.claude/projects/p/{CONVERSATION}.jsonl"),
        format!("{limit}\n"),
    );
    let file = json!({"sessionId": CONVERSATION, "bridgeSessionId": "session_1", "status": "idle"});
    stage.write(
        &format!("home/.claude/sessions/{}.json", stage.pid("api")),
        file.to_string(),
    );
    let browser = open(&stage);
    browser.await_text("#session-api .primary", "Continue");
    browser.click("#session-api .primary");
    browser.await_text("#session-api .next", "Continue in");
    drop(browser);
    let session = stage.session("api");
    assert!(session["next_in"].as_u64() > Some(3600), "{session}");
    assert_eq!(stage.read("home/keys"), "");
}
