//! Other machines' sessions on the page.

use rustix::process::Signal;

use super::{await_withdrawal, hostile_status, machine_with_api, pretender};
use crate::sshd::Sshd;
use crate::stand_in::Stage;
use crate::support::{Ran, eventually, kill};
use crate::webdriver::{Browser, query};

const CARD: &str = "[data-host=desk]";

fn address(near: &Stage) -> String {
    near.succeeds(&["ui", "--no-open"]).trim().into()
}

fn post(near: &Stage, path: &str, fields: &str) -> Ran {
    let url = address(near) + path;
    Ran::of(near.command("curl").args(["-s", "-d", fields, &url]))
}

fn press(browser: &Browser, selector: &str) {
    browser.evaluate("document.querySelectorAll('#toasts p').forEach((toast) => toast.click())");
    let button = format!("{CARD} {selector}");
    browser.await_true(&format!("{}?.ariaDisabled === null", query(&button)));
    browser.click(&button);
}

#[test]
#[ignore = "needs sshd and Chromium"]
fn a_tab_follows_a_machine_and_acts_there_over_one_connection_that_ends_with_it() {
    let (near, _own) = machine_with_api("hosts = ['desk', 'off', 'rude']");
    let (far, _watcher) = machine_with_api("");
    let sshd = Sshd::start(&near);
    sshd.add("desk", &far);
    sshd.add_script("off", "", "Port 1");
    sshd.add_script("rude", &pretender(&near, "rude", &hostile_status(&far)), "");
    let (address, browser) = (address(&near), Browser::open(&near));
    assert_eq!(sshd.connections("desk"), [0; 0]);

    browser.visit(&address);
    browser.await_text(CARD, "on desk");
    browser.await_text("#summary", "off: Unreachable");
    browser.await_text("[data-host=rude]", "<script>alert(1)</script>");
    let has_markup = query("[data-host=rude] :is(img, script, a)");
    assert_eq!(browser.evaluate(&format!("Boolean({has_markup})")), false);
    let copied = format!("{}.dataset.copy", query(&format!("{CARD} [data-copy]")));
    assert_eq!(browser.evaluate(&copied), "panekeep --host desk attach api");

    far.succeeds(&["pause", "api"]);
    browser.await_text(&format!("{CARD} .facts"), "paused");
    browser.click(&format!("{CARD} .more > summary"));
    press(&browser, ".more [data-action=unpause]");
    assert!(eventually(|| far.session("api")["paused"] == false));

    let pid = far.pid("api");
    far.tmux_of("api", &["copy-mode", "-t", "=api:"]);
    press(&browser, "[data-action=restart]");
    browser.await_text("#question", "api on desk");
    browser.click("#proceed");
    far.await_reason("api", "restart_pending");
    browser.await_text(CARD, "Restart is waiting");
    assert!(!browser.text("#session-api").contains("is waiting"));
    press(&browser, "[data-cancel]");
    await_withdrawal(&far);
    assert_eq!(far.pid("api"), pid);
    assert_eq!(sshd.connections("desk").len(), 1);

    kill(sshd.connections("desk")[0], Signal::KILL);
    assert!(eventually(|| sshd.connections("desk").len() == 2));
    far.succeeds(&["pause", "api"]);
    browser.await_text(&format!("{CARD} .facts"), "paused");
    assert_eq!(near.session("api")["paused"], false);

    drop(browser);
    assert!(eventually(|| sshd.open_connections("desk") == 0));
}

#[test]
#[ignore = "needs sshd"]
fn an_action_reaches_a_machine_with_no_watcher_and_no_host_outside_the_setting() {
    let (near, far) = (Stage::new(), Stage::keeping(""));
    near.configure("hosts = ['desk']");
    let sshd = Sshd::start(&near);
    sshd.add("desk", &far);
    sshd.add("unlisted", &far);
    far.failed("api");
    let act = |fields: &str| post(&near, "act", fields).stdout;
    assert!(eventually(
        || act("action=pause&name=api&host=desk").contains(r#""ok":true"#)
    ));
    assert_eq!(far.session("api")["paused"], true);
    assert!(act("action=unpause&name=api&host=desk").contains(r#""host":"desk""#));

    assert!(act("action=rearm&name=api&host=desk").contains("outcome"));
    far.await_rearm("api");

    assert!(act("action=pause&name=api&host=unlisted").contains("not in the `hosts` setting"));
    assert_eq!(sshd.connections("unlisted"), [0; 0]);
    assert!(act("action=new&name=x&folder=/&host=desk").contains("only on its own machine"));
    assert_eq!(far.status()["watcher"]["running"], false);
    assert!(eventually(|| sshd.open_connections("desk") == 0));
}

#[test]
#[ignore = "needs sshd and Chromium"]
fn a_session_there_that_needs_you_counts_in_the_title_and_has_its_offer() {
    let (near, far) = (Stage::new(), Stage::new());
    near.configure("hosts = ['desk']");
    let sshd = Sshd::start(&near);
    sshd.add("desk", &far);
    crate::buttons::taken_over(&far, "api");
    let _watcher = far.watch("auto");
    far.await_reason("api", "taken_over");
    let browser = Browser::open(&near);
    browser.visit(&address(&near));
    browser.await_true("document.title.startsWith('(1)')");
    let needy = Ran::of(
        near.command("curl")
            .args(["-s", &(address(&near) + "needy")]),
    );
    assert_eq!(needy.stdout, "1");
    press(&browser, ".primary");
    assert!(eventually(|| far
        .received("api")
        .contains("/remote-control")));
}
