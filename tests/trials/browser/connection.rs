//! A tab in the background, a key that has changed, and the installed app.

use rustix::process::Signal;
use serde_json::json;

use super::{address, fixed_port, open};
use crate::stand_in::Stage;

#[test]
#[ignore = "needs Chromium"]
fn the_title_stays_true_in_the_background_and_a_changed_key_is_named() {
    let stage = Stage::keeping(&fixed_port());
    let watcher = stage.watch("auto");
    let browser = open(&stage);
    browser.set_hidden(true);
    stage.play("api", "taken-over");
    browser.await_true("document.title.startsWith('(1) ') && document.hidden");
    watcher.end(Signal::TERM);
    browser.await_true("document.title.startsWith('(?) ')");
    browser.set_hidden(false);
    browser.await_text("#gone", "cannot be reached");

    std::fs::remove_file(stage.path("home/pk/state/ui.key")).unwrap();
    let _watcher = stage.watch("auto");
    browser.await_text("#refused", "no longer accepts");
    assert_eq!(browser.text("#gone"), "");
    browser.post("/refresh", json!({}));
    browser.await_text(
        ".notice",
        "has an old one. Run panekeep ui for the address.",
    );
    browser.await_true("getComputedStyle(document.body).fontFamily.includes('system-ui')");
}

#[test]
#[ignore = "needs Chromium"]
fn it_can_be_installed_and_the_app_finds_the_page_with_no_key_in_the_manifest() {
    let stage = Stage::new();
    let _watcher = stage.watch("auto");
    let browser = open(&stage);
    let page = address(&stage);
    let (origin, key) = page.trim_end_matches('/').rsplit_once('/').unwrap();
    assert_eq!(
        browser.devtools("Page.getInstallabilityErrors", json!({})),
        json!({"installabilityErrors": []})
    );
    let manifest = browser.devtools("Page.getAppManifest", json!({}));
    assert!(!manifest.to_string().contains(key), "{manifest}");
    assert_eq!(manifest["manifest"]["startUrl"], format!("{origin}/app/"));
    let icon =
        "fetch(document.querySelector('[rel=apple-touch-icon]').href).then((it) => it.blob())
        .then(async (it) => [it.type, (await createImageBitmap(it)).width])";
    assert_eq!(browser.evaluate(icon), json!(["image/png", 512]));
    assert_eq!(browser.evaluate("localStorage.length"), 0);

    browser.visit(&format!("{origin}/app/"));
    browser.await_text(".notice", "no key yet");
    for announces_it in [false, true] {
        browser.visit(&page);
        if announces_it {
            browser.evaluate("localStorage.clear(), dispatchEvent(new Event('appinstalled'))");
        }
        browser.visit(&format!("{origin}/app/"));
        browser.await_true(&format!("location.href === '{page}'"));
    }
}
