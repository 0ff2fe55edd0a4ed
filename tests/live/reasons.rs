//! What is done depends on why the link went.

use rustix::process::Signal;

use crate::keeping::await_saved;
use crate::lab::Lab;
use crate::on_both_feeds;
use crate::support::{eventually, pause};

on_both_feeds!(
    [ignore = "needs the lab"]
    a_takeover_waits_for_the_owner,
    a_stuck_link_is_cycled,
    the_screen_alone_is_enough,
    older_releases_come_back,
    the_files_can_mislead,
);

const SIZE: (usize, usize) = (100, 30);

fn await_recoveries(lab: &Lab, name: &str, count: usize) {
    assert!(
        eventually(|| lab.journalled(name, "recovered").len() == count),
        "{}\n{}",
        lab.screen(name),
        lab.log()
    );
}

fn a_takeover_waits_for_the_owner(feed: &str) {
    let lab = Lab::new();
    lab.start("api", SIZE, "");
    let _watcher = lab.watch(feed);
    lab.fail_links("409", || lab.session("api")["link"] == "failed");
    assert!(
        eventually(|| lab.session("api")["url"].is_null()),
        "the wind-down never ended"
    );
    pause(2000);
    let session = lab.session("api");
    assert_eq!(
        (&session["reason"], &session["needs_you"]),
        (&"taken_over".into(), &true.into())
    );
    assert!(!lab.log().contains(" Sent"), "{}", lab.log());

    assert_eq!(
        lab.panekeep(&["rearm", "api"]).code,
        Some(0),
        "{}",
        lab.log()
    );
    lab.await_connections("api", 2);
    // On a link that reports connected, `rearm` cycles it.
    assert_eq!(
        lab.panekeep(&["rearm", "api"]).code,
        Some(0),
        "{}",
        lab.log()
    );
    let counts = || (lab.events("archived").len(), lab.events("created").len());
    assert!(eventually(|| counts() == (1, 2)), "{:?}", counts());
    assert_eq!(lab.prompts(), [""; 0]);
}

fn a_stuck_link_is_cycled(feed: &str) {
    let lab = Lab::new();
    // The lab's proxy answers the reachability check.
    lab.configure("stuck_after = '4s'\ncooldown = '3s'");
    lab.start("api", SIZE, "");
    let _watcher = lab.watch(feed);
    lab.fail_links("stall", || !lab.events("archived").is_empty());
    assert!(
        eventually(|| lab.session("api")["reason"] == "connected"),
        "{}\n{}",
        lab.screen("api"),
        lab.log()
    );
    assert_eq!(lab.journalled("api", "turned_off"), [0.0; 0]);
    assert!(lab.events("created").len() > 1);
    assert_eq!(lab.prompts(), [""; 0]);
}

fn the_screen_alone_is_enough(feed: &str) {
    let lab = Lab::new();
    // A file in the folder's place leaves Claude Code nowhere to describe itself.
    lab.write("home/.claude/sessions", "");
    let layouts = [
        ("wide", SIZE, ""),
        ("narrow", (38, 30), ""),
        ("full", SIZE, r#"--settings '{"tui":"fullscreen"}'"#),
    ];
    layouts
        .iter()
        .for_each(|&(name, size, arguments)| lab.start(name, size, arguments));
    let _watcher = lab.watch(feed);
    assert!(lab.session("wide")["conversation"].is_null());
    lab.drop_links(&layouts.map(|(name, ..)| name));
    layouts
        .iter()
        .for_each(|(name, ..)| lab.await_connections(name, 2));
    await_recoveries(&lab, "wide", 1);
    lab.await_reason("narrow", "link_unknown");
    assert_eq!(lab.prompts(), [""; 0]);
}

fn older_releases_come_back(feed: &str) {
    for version in ["2.1.220", "2.1.290"] {
        let lab = Lab::up(version);
        lab.configure("cooldown = 1");
        lab.start("api", SIZE, "");
        let watcher = lab.watch(feed);
        lab.await_reason("api", "connected");
        lab.drop_links(&["api"]);
        await_recoveries(&lab, "api", 1);
        // Claude Code reports connected before its stream has reached the service.
        lab.await_connections("api", 2);

        // With no watcher to see it, 2.1.220's notice vanishes, and nothing says that it was not a
        // takeover.
        assert!(watcher.end(Signal::TERM).success());
        lab.drop_links(&["api"]);
        assert!(eventually(|| lab.session("api")["url"].is_null()));
        let _watcher = lab.watch(feed);
        if version == "2.1.220" {
            lab.await_reason("api", "no_reason");
            assert_eq!(lab.panekeep(&["rearm", "api"]).code, Some(0));
        }
        await_recoveries(&lab, "api", 2);
        lab.await_connections("api", 3);
        assert_eq!((lab.connections("api").len(), lab.prompts().len()), (3, 0));
    }
}

fn the_files_can_mislead(feed: &str) {
    let lab = Lab::new();
    lab.configure("lost_after = 1");
    ["cleared", "parked", "declined"]
        .iter()
        .for_each(|name| lab.start(name, SIZE, ""));
    // The agents view moves a session to another process, and its own file then says that the link
    // has gone.
    lab.submit("parked", "say hi");
    lab.await_text("parked", "● hi");
    await_saved(&lab, "parked", "hi");
    lab.pane("parked").press("Left");
    lab.await_text("parked", "describe a task");
    lab.pane("parked").press("Enter");
    lab.await_text("parked", "● hi");
    lab.submit("parked", "stream 2");
    // The owner turns the link off, and then thinks better of turning it on again.
    lab.submit("declined", "/remote-control");
    for (shown, keys) in [
        ("❯ Continue", &["Up", "Up", "Enter"][..]),
        ("disconnected.", &["/remote-control", "Enter"]),
        ("Never mind", &["Down", "Enter"]),
    ] {
        lab.await_text("declined", shown);
        keys.iter().for_each(|key| lab.pane("declined").press(key));
    }
    let _watcher = lab.watch(feed);
    pause(6000);
    assert!(!lab.log().contains(" Sent"), "{}", lab.log());
    assert_eq!(lab.session("declined")["reason"], "turned_off");

    // A `/clear` during the wind-down writes the same entry as a Disconnect.
    lab.drop_links(&["cleared"]);
    assert!(eventually(|| lab.session("cleared")["link"] == "failed"));
    lab.submit("cleared", "/clear");
    await_recoveries(&lab, "cleared", 1);
    assert_eq!(lab.prompts(), ["say hi", "stream 2"]);
}
