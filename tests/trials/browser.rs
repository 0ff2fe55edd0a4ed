//! The page, as a person uses it.

use rustix::process::Signal;
use serde_json::json;

use crate::stand_in::{REARM, Stage};
use crate::support::{eventually, kill, target};
use crate::webdriver::Browser;

const ENTER: &str = "\u{e007}";

fn button(name: &str, action: &str) -> String {
    format!("#session-{name} [data-action={action}]")
}

#[test]
#[ignore = "needs Chromium"]
fn a_drop_and_its_recovery_appear_and_each_action_works() {
    let stage = Stage::new();
    let port = std::net::TcpListener::bind("127.0.0.1:0")
        .unwrap()
        .local_addr()
        .unwrap()
        .port();
    stage.configure(&format!(
        "wind_down = '1s'\nrescan = '500ms'\nclaude = '~/claude'\nui_port = {port}"
    ));
    stage.claude_with_files();
    let watcher = stage.watch("auto");
    let browser = Browser::open(&stage);
    browser.post(
        "/url",
        json!({"url": stage.succeeds(&["ui", "--no-open"]).trim()}),
    );
    browser.await_text(".empty", "No sessions yet");
    browser.evaluate("window.wasNeverReloaded = true");

    // Held, so that the drop lasts until it has been seen.
    let drop_link = |name: &str| {
        let (command, size) = stage.player(name, "rearm");
        stage.new_session(
            name,
            size,
            &format!("tmux select-pane -d -t $TMUX_PANE; {command}"),
        );
        browser.await_text(&format!("#session-{name}"), "input is off");
        browser.await_text(&format!("#session-{name} .state"), "Dropped");
    };
    drop_link("api");
    browser.await_text("#session-api .next", "Re-arm, as soon as that clears");
    stage.tmux(&["select-pane", "-e", "-t", &target("api")]);
    browser.await_text("#session-api .state", "Connected");
    browser.await_text("#activity", "The link is back.");
    assert!(
        browser.text(".empty").is_empty()
            && browser.text("#session-api .strip").contains("rearming at")
    );

    stage.play("zoo", "taken-over");
    browser.await_text(".card:first-child", "took this session over");
    assert!(
        browser
            .evaluate("document.title")
            .as_str()
            .unwrap()
            .starts_with("(1) ")
    );

    drop_link("web");
    browser.click(&button("web", "rearm"));
    browser.await_text("#toasts .failed", "Refused.");
    browser.type_in(&button("web", "pause"), ENTER);
    browser.await_text("#session-web .facts", "paused");
    assert_eq!(
        browser.evaluate("document.activeElement.closest('article').id"),
        "session-web"
    );
    stage.tmux(&["select-pane", "-e", "-t", &target("web")]);
    assert_eq!(stage.received("web"), "");
    browser.click(&button("web", "rearm"));
    stage.await_keys("web", REARM);
    browser.click(&button("web", "unpause"));
    assert!(eventually(|| stage.session("web")["paused"] == false));

    let file = format!("home/.claude/sessions/{}.json", stage.pid("api"));
    stage.write(
        &file,
        json!({"sessionId": "c", "bridgeSessionId": "session_1"}).to_string(),
    );
    browser.click("#session-api summary");
    browser.await_text("#session-api details a", "https://claude.ai/code/session_1");
    assert!(eventually(|| browser.evaluate(
        "document.querySelector('#session-api img').naturalWidth > 0"
    ) == true));
    browser.click(&button("api", "keep"));
    browser.await_text("#session-api .facts", "kept");
    browser.post(
        "/permissions",
        json!({"descriptor": {"name": "clipboard-read"}, "state": "granted"}),
    );
    browser.click(&button("api", "copy"));
    browser.await_text("#toasts", "panekeep attach api");
    assert_eq!(
        browser.evaluate("navigator.clipboard.readText()"),
        "panekeep attach api"
    );

    browser.click("#open-new");
    browser.type_in("#new-name", "My Docs");
    browser.type_in("#new-folder", &format!("~/proj{ENTER}"));
    browser.await_text("#session-my-docs .state", "Connected");
    let launches = || stage.read("home/launches").lines().count();
    browser.click(&button("my-docs", "stop"));
    browser.await_text("#question", "Stop my-docs?");
    browser.click("#confirm [autofocus]");
    browser.click(&button("my-docs", "restart"));
    browser.click("#proceed");
    assert!(
        eventually(|| launches() == 2) && !stage.journal().contains("\"stopped\""),
        "{}",
        stage.journal()
    );
    stage.await_reason("my-docs", "connected");
    browser.click(&button("my-docs", "stop"));
    browser.click("#proceed");
    browser.await_text("#session-my-docs .detail", "Stopped.");
    browser.click(&button("my-docs", "start"));
    browser.await_text("#session-my-docs .state", "Connected");
    assert_eq!(launches(), 3);
    assert_eq!(
        browser.post("/se/log", json!({"type": "browser"})),
        json!([])
    );

    watcher.end(Signal::KILL);
    browser.await_text("#gone", "gone away");
    kill(stage.pid("zoo"), Signal::KILL);
    let _watcher = stage.watch("auto");
    assert!(eventually(
        || browser.text("#gone").is_empty() && browser.text("#session-zoo").is_empty()
    ));
    assert_eq!(browser.evaluate("window.wasNeverReloaded"), true);
}
