//! What each button does.

use rustix::process::Signal;
use serde_json::json;

use super::{
    CONVERSATION, await_toast, command, fixed_port, give_link, open, open_on_phone, press,
};
use crate::stand_in::{REARM, Stage, frame, splice};
use crate::support::{eventually, kill, target};
use crate::webdriver::{ENTER, query};

#[test]
#[ignore = "needs Chromium"]
fn a_drop_and_its_recovery_appear_and_each_action_works() {
    let stage = Stage::keeping(&fixed_port());
    let watcher = stage.watch("auto");
    let browser = open(&stage);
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
            && browser.evaluate(&format!("{} !== null", query("#session-api rect.action"))) == true
    );

    stage.play("zoo", "taken-over");
    browser.click("#show-needy");
    browser.await_text(".card:first-child", "took this session over");
    browser.await_true("document.title.startsWith('(1) ')");

    drop_link("web");
    press(&browser, "web", "rearm");
    assert_eq!(await_toast(&browser, "Refused.")["failed"], true);
    browser.type_in(&command(&browser, "web", "pause"), ENTER);
    browser.await_text("#session-web .facts", "paused");
    assert_eq!(
        browser.evaluate("document.activeElement.closest('article').id"),
        "session-web"
    );
    stage.tmux(&["select-pane", "-e", "-t", &target("web")]);
    assert_eq!(stage.received("web"), "");
    press(&browser, "web", "rearm");
    stage.await_keys("web", REARM);
    press(&browser, "web", "unpause");
    assert!(eventually(|| stage.session("web")["paused"] == false));

    give_link(&stage, "api");
    browser.await_true(&format!(
        "{}?.href === 'https://claude.ai/code/session_1'",
        query("#session-api a.open")
    ));
    press(&browser, "api", "keep");
    browser.await_text("#session-api .facts", "kept");
    browser.post(
        "/permissions",
        json!({"descriptor": {"name": "clipboard-read"}, "state": "granted"}),
    );
    press(&browser, "api", "copy");
    await_toast(&browser, "panekeep attach api");
    assert_eq!(
        browser.evaluate("navigator.clipboard.readText()"),
        "panekeep attach api"
    );

    browser.click("#open-new");
    browser.type_in("#new-name", "My Docs");
    browser.type_in("#new-folder", &format!("~/proj{ENTER}"));
    browser.await_text("#session-my-docs .state", "Connected");
    let launches = || stage.read("home/launches").lines().count();
    press(&browser, "my-docs", "stop");
    browser.await_text("#question", "my-docs: Stop?");
    browser.click("#confirm [autofocus]");
    press(&browser, "my-docs", "restart");
    browser.click("#proceed");
    assert!(
        eventually(|| launches() == 2) && !stage.journal().contains("\"stopped\""),
        "{}",
        stage.journal()
    );
    stage.await_reason("my-docs", "connected");
    press(&browser, "my-docs", "stop");
    browser.click("#proceed");
    browser.await_text("#session-my-docs .detail", "Stopped.");
    browser.click("#session-my-docs .offers [data-action=start]");
    browser.await_text("#session-my-docs .state", "Connected");
    assert_eq!(launches(), 3);
    assert_eq!(
        browser.post("/se/log", json!({"type": "browser"})),
        json!([])
    );

    watcher.end(Signal::KILL);
    browser.await_text("#gone", "cannot be reached");
    kill(stage.pid("zoo"), Signal::KILL);
    let _watcher = stage.watch("auto");
    browser.click("h1");
    assert!(eventually(
        || browser.text("#gone").is_empty() && browser.text("#session-zoo").is_empty()
    ));
    assert_eq!(browser.evaluate("window.wasNeverReloaded"), true);
}

#[test]
#[ignore = "needs Chromium"]
fn a_toast_shows_commands_as_code_and_a_tap_beside_it_gets_through() {
    let stage = Stage::keeping("");
    let _watcher = stage.watch("auto");
    stage.succeeds(&["new", "api"]);
    let browser = open(&stage);
    press(&browser, "api", "pause");
    assert_eq!(
        await_toast(&browser, "Paused"),
        json!({
            "text": "api: Paused until panekeep unpause api.",
            "code": "panekeep unpause api",
            "failed": false,
            "takesTapBeside": false,
        })
    );
}

#[test]
#[ignore = "needs Chromium"]
fn on_a_phone_every_control_is_44_pixels_and_nothing_is_too_wide() {
    let stage = Stage::keeping("");
    stage.play(
        "a-name-that-is-far-too-long-to-fit-on-one-line-of-a-phone",
        "taken-over",
    );
    let _watcher = stage.watch("auto");
    stage.succeeds(&["new", "api"]);
    let browser = open_on_phone(&stage);
    browser.await_text("#show-needy", "1 needs you");
    browser.await_text("#session-api a.open", "Open");
    browser.evaluate("document.querySelectorAll('details').forEach((it) => it.open = true)");
    browser.click("#open-new");
    browser.await_text("#folders", "~/proj");
    let sides = browser.evaluate(
        "[...document.querySelectorAll('a, button, input, summary')].filter((it) => it.checkVisibility())
            .map((it) => [Math.min(it.offsetWidth, it.offsetHeight), it.outerHTML])",
    );
    let sides: Vec<(u32, String)> = serde_json::from_value(sides).unwrap();
    assert!(sides.len() > 20, "{sides:?}");
    assert_eq!(sides.iter().find(|(side, _)| *side < 44), None);
    assert_eq!(
        browser.evaluate("document.documentElement.scrollWidth"),
        390
    );
}

#[test]
#[ignore = "needs Chromium"]
fn an_action_that_loses_something_asks_first() {
    let stage = Stage::keeping("alert_after = '1s'");
    let connected = stage.read("home/shown.cast");
    stage.write(
        "home/shown.cast",
        splice(&[frame("permission", "link=failed dialog=true")]),
    );
    let _watcher = stage.watch("auto");
    stage.write_transcript(CONVERSATION);
    stage.new_session(
        "api",
        (80, 24),
        &format!("sleep 0.3; exec ~/claude --resume {CONVERSATION}"),
    );
    assert!(eventually(|| stage.session("api")["dialog"] == true));
    let pid = stage.pid("api");
    let file = json!({"sessionId": CONVERSATION, "bridgeSessionId": null, "status": "waiting", "waitingFor": "permission prompt"});
    stage.write(
        &format!("home/.claude/sessions/{pid}.json"),
        file.to_string(),
    );
    let browser = open_on_phone(&stage);
    browser.await_text("#session-api .effect", "That loses the open dialog");
    stage.write("home/shown.cast", connected);

    browser.click("#session-api .primary");
    browser.await_text("#consequence", "That loses the open dialog");
    browser.click("#confirm [autofocus]");
    assert_eq!(
        (stage.pid("api"), &stage.session("api")["kept"]),
        (pid, &json!(false))
    );
    browser.click("#session-api .primary");
    browser.click("#proceed");
    browser.await_text("#session-api .state", "Connected");
    assert_eq!(stage.launch_count(), 2);
}

#[test]
#[ignore = "needs Chromium"]
fn a_question_at_start_up_is_named() {
    let stage = Stage::keeping("");
    stage.write("home/shown.cast", splice(&[frame("trust", "dialog=true")]));
    let _watcher = stage.watch("auto");
    let browser = open_on_phone(&stage);
    let _new = stage.spawn(&["new", "api"]);
    browser.await_text("#session-api .detail", "whether you trust its folder");
}
