//! A layout that panekeep does not know ends in hands off, and `doctor` says so.

use std::fs;
use std::os::unix::fs::symlink;

use crate::lab::{Lab, NEWEST, example};
use crate::on_both_feeds;
use crate::support::{Sandbox, corpus, eventually, pause};

on_both_feeds!([ignore = "needs the lab"] a_real_unknown_layout_is_left_alone, a_restyled_release_is_left_alone);

/// What a later release might draw in place of the glyphs that the reader goes by.
const RESTYLINGS: [(&str, &str, &str); 3] = [
    ("rules", "─", "═"),
    ("no-rules", "─", " "),
    ("prompt", "❯", "»"),
];

fn assert_hands_off(sandbox: &Sandbox, name: &str) {
    sandbox.await_reason(name, "unreadable");
    let refusal = sandbox.panekeep(&["rearm", name]);
    assert_eq!(refusal.code, Some(1), "{}", refusal.stdout);
    let report = sandbox.panekeep(&["doctor", "--json"]).json();
    let is_reported = report["findings"]
        .as_array()
        .unwrap()
        .iter()
        .any(|finding| {
            finding["level"] == "problem"
                && finding["detail"]
                    .as_str()
                    .unwrap()
                    .starts_with(&format!("{name}'s screen cannot be read"))
        });
    assert!(is_reported, "{report:#}");
    assert!(!sandbox.log().contains(" Sent"), "{}", sandbox.log());
}

fn a_real_unknown_layout_is_left_alone(feed: &str) {
    let lab = Lab::new();
    lab.configure("lost_after = 1");
    let _watcher = lab.watch(feed);
    lab.start("reader", (100, 30), "--ax-screen-reader");
    lab.await_reason("reader", "connected");
    lab.drop_links(&["reader"]);
    assert!(
        eventually(|| lab.session("reader")["url"].is_null()),
        "the wind-down never ended"
    );
    pause(3000);
    assert_hands_off(&lab, "reader");
    assert_eq!(
        (lab.connections("reader").len(), lab.prompts().len()),
        (1, 0)
    );
}

fn a_restyled_release_is_left_alone(feed: &str) {
    let sandbox = Sandbox::new();
    sandbox.configure("wind_down = '1s'\nrescan = '500ms'");
    symlink(example("stand-in"), sandbox.path("bin/claude")).unwrap();
    let recording = fs::read_to_string(corpus().join(NEWEST).join("rearm.cast")).unwrap();
    let play = |name: &str, recording: &str| {
        sandbox.write(&format!("home/proj/{name}.cast"), recording);
        sandbox.new_session(
            name,
            (80, 24),
            &format!("sleep 0.3; exec claude {name}.cast {name}.keys 5"),
        );
        sandbox.await_text(name, "/rc failed");
    };
    RESTYLINGS
        .iter()
        .for_each(|(name, old, new)| play(name, &recording.replace(old, new)));
    let watcher = sandbox.watch(feed);
    pause(4000);
    RESTYLINGS
        .iter()
        .for_each(|(name, ..)| assert_hands_off(&sandbox, name));

    // The same recording, as it was made, does get its keys.
    play("known", &recording);
    sandbox.await_reason("known", "connected");
    drop(watcher);
    RESTYLINGS.iter().for_each(|(name, ..)| {
        assert_eq!(
            sandbox.read(&format!("home/proj/{name}.keys")),
            "",
            "{name}"
        )
    });
}
