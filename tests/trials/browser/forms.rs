//! Making a session, and removing one that was a mistake.

use serde_json::json;

use super::{open, press};
use crate::stand_in::Stage;
use crate::support::eventually;
use crate::webdriver::ENTER;

#[test]
#[ignore = "needs Chromium"]
fn the_form_keeps_its_errors_suggests_folders_and_a_mistake_can_be_removed() {
    let stage = Stage::keeping("");
    let folder = |name: &str| stage.path("home").join(name).display().to_string();
    for name in ["shop", "visited"] {
        std::fs::create_dir(folder(name)).unwrap();
    }
    let trusted = json!({"hasTrustDialogAccepted": true});
    let projects =
        json!({folder("shop"): trusted, folder("deleted"): trusted, folder("visited"): {}});
    stage.write(
        "home/.claude.json",
        json!({"projects": projects}).to_string(),
    );
    let _watcher = stage.watch("auto");
    let browser = open(&stage);
    browser.click("#open-new");
    browser.await_text("#folders", "~/shop");
    assert_eq!(
        browser.text("#folders span, #folders small"),
        "~/shop,~/visited,not trusted yet"
    );

    for (name, folder, error) in [
        ("  ", "~/shop", "Give it a name"),
        ("shpo", "~/<b>nowhere", "There is no folder ~/<b>nowhere."),
    ] {
        browser.retype("#new-name", name);
        browser.retype("#new-folder", &format!("{folder}{ENTER}"));
        browser.await_text("#new-error", error);
    }
    assert_eq!(
        (browser.text("#toasts p"), stage.launch_count()),
        ("".into(), 0)
    );

    browser.retype("#new-folder", "sh");
    assert_eq!(browser.text("#folders span"), "~/shop");
    browser.click("#folders button");
    browser.click("#new-start");
    browser.await_text("#session-shpo .state", "Connected");
    browser.await_true("!document.getElementById('new').open");
    assert_eq!(browser.text("#session-shpo .folder"), "~/shop");

    let process = format!("/proc/{}", stage.pid("shpo"));
    press(&browser, "shpo", "remove");
    browser.await_text("#consequence", "it ends now");
    browser.click("#proceed");
    browser.await_text("#activity", "No longer kept.");
    browser.click("h1");
    browser.await_text(".empty", "No sessions yet");
    assert_eq!(stage.status()["sessions"], json!([]));
    assert!(eventually(
        || std::fs::read_link(format!("{process}/exe")).is_err()
    ));
}
