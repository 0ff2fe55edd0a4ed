//! Updates move nothing that the reader is using.

use serde_json::json;

use super::{command, give_link, open_on_phone};
use crate::buttons::taken_over;
use crate::stand_in::{REARM, Stage};
use crate::webdriver::{ENTER, query};

#[test]
#[ignore = "needs Chromium"]
fn the_best_action_is_the_main_button_and_nothing_takes_its_place_under_the_finger() {
    let stage = Stage::new();
    let _watcher = stage.watch("auto");
    for name in ["api", "web"] {
        taken_over(&stage, name);
        stage.await_reason(name, "taken_over");
    }
    let browser = open_on_phone(&stage);
    let label = browser.text("#session-api .primary");
    assert_eq!(label, stage.session("api")["actions"][0]["label"]);
    assert!(browser.text("#session-api .effect").contains(&label));
    assert!(!browser.text("#session-api .status").contains("panekeep "));

    // The page takes a finger to be near for 5 s, which a loaded machine could outlast.
    browser.evaluate(
        "window.setTimeout = ((set) => (run, delay) => delay === 5000 ? 0 : set(run, delay))(setTimeout)",
    );
    let [x, y] = browser.point("#session-api .primary", 0.5);
    let other = browser.point("#session-web .primary", 0.5);
    browser.tap([x, y]);
    stage.await_keys("api", REARM);
    browser.await_text("#session-api .state", "Connected");
    browser.await_true("!document.querySelector('.waiting')");
    let under = format!("document.elementFromPoint({x}, {y})");
    assert_eq!(
        browser.evaluate(&format!(
            "[{under}.closest('.card').id, {under}.closest('button')]"
        )),
        json!(["session-api", null])
    );
    let now = browser.point("#session-web .primary", 0.5);
    assert!(
        now[1] >= other[1],
        "it has moved up from {other:?} to {now:?}"
    );
    assert_eq!(stage.received("web"), "");

    browser.set_hidden(true);
    browser.set_hidden(false);
    browser.await_text(".card:first-child h3", "web");
}

#[test]
#[ignore = "needs Chromium"]
fn the_focus_a_selection_and_an_open_qr_code_stay_through_updates() {
    let stage = Stage::keeping("");
    let _watcher = stage.watch("auto");
    stage.succeeds(&["new", "api"]);
    stage.play("web", "turned-off");
    stage.await_reason("web", "turned_off");
    give_link(&stage, "web");
    let browser = open_on_phone(&stage);
    command(&browser, "web", "pause");
    let summary = "#session-web .qr summary";
    browser.type_in(summary, ENTER);
    let (image, folder) = (query("#session-web img"), query("#session-web .folder"));
    browser.await_true(&format!("(window.image = {image}).naturalWidth > 0"));
    browser.evaluate(&format!("getSelection().selectAllChildren({folder})"));
    let [_, before] = browser.point(summary, 0.5);

    // Both cards grow, and a card that needs the owner appears.
    for name in ["api", "web"] {
        stage.succeeds(&["pause", name, "2h"]);
        browser.await_text(&format!("#session-{name} .facts"), "paused");
    }
    stage.play("aaa", "taken-over");
    browser.await_text("#session-aaa", "Needs you");
    assert!((browser.point(summary, 0.5)[1] - before).abs() <= 1.0);
    assert_eq!(
        browser.evaluate(&format!(
            "[document.activeElement === {}, {image} === image && image.checkVisibility(), String(getSelection())]",
            query(summary)
        )),
        json!([true, true, "~/proj"])
    );
}
