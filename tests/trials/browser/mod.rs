//! The page, as a person uses it.

mod buttons;
mod connection;
mod forms;
mod steadiness;
mod strip;
mod waiting;

use serde_json::{Value, json};

use crate::stand_in::Stage;
use crate::webdriver::{Browser, query};

const CONVERSATION: &str = "11111111-2222-4333-8444-555555555555";

/// A toast stays for only a few seconds, so each is noted as it appears.
const NOTE_TOASTS: &str = "window.toastsSeen = [];
    new MutationObserver((changes) => changes.flatMap((it) => [...it.addedNodes]).forEach((toast) => {
        const { left, top } = toast.getBoundingClientRect();
        toastsSeen.push({
            text: toast.textContent,
            code: toast.querySelector('code')?.textContent,
            failed: toast.matches('.failed'),
            takesTapBeside: Boolean(document.elementFromPoint(left - 10, top + 10)?.closest('#toasts')),
        });
    })).observe(document.getElementById('toasts'), { childList: true })";

fn open(stage: &Stage) -> Browser<'_> {
    show(Browser::open(stage), stage)
}

fn open_on_phone(stage: &Stage) -> Browser<'_> {
    let browser = Browser::open(stage);
    browser.become_phone();
    show(browser, stage)
}

fn show<'a>(browser: Browser<'a>, stage: &Stage) -> Browser<'a> {
    browser.visit(&address(stage));
    browser.evaluate(&format!("(() => {{ {NOTE_TOASTS} }})()"));
    browser
}

#[track_caller]
fn await_toast(browser: &Browser, text: &str) -> Value {
    let found = format!("toastsSeen.find((it) => it.text.includes({}))", json!(text));
    browser.await_true(&format!("Boolean({found})"));
    browser.evaluate(&found)
}

fn address(stage: &Stage) -> String {
    stage.succeeds(&["ui", "--no-open"]).trim().into()
}

/// The setting that keeps the page's address through a restart of the watcher.
fn fixed_port() -> String {
    let free = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    format!("ui_port = {}", free.local_addr().unwrap().port())
}

/// Opens a card's commands if they are closed, and returns the selector of one.
fn command(browser: &Browser, name: &str, key: &str) -> String {
    let more = format!("#session-{name} .more");
    if browser.evaluate(&format!("{}?.open", query(&more))) != true {
        browser.click(&format!("{more} > summary"));
    }
    format!("{more} [data-key={key}]")
}

/// Presses a command, once no toast can be in its way.
fn press(browser: &Browser, name: &str, key: &str) {
    browser.evaluate("document.querySelectorAll('#toasts p').forEach((toast) => toast.click())");
    let button = command(browser, name, key);
    browser.await_true(&format!("{}?.ariaDisabled === null", query(&button)));
    browser.click(&button);
}

/// Gives a session a Remote Control address.
fn give_link(stage: &Stage, name: &str) {
    stage.write(
        &format!("home/.claude/sessions/{}.json", stage.pid(name)),
        r#"{"sessionId": "c", "bridgeSessionId": "session_1"}"#,
    );
}
