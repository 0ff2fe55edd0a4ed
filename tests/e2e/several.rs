//! Orders for several names, and for `--all`.

use serde_json::{Value, json};

use crate::stand_in::{REARM, Stage};
use crate::support::Ran;

/// The name and the success of each line of JSON.
fn outcomes(ran: &Ran) -> Value {
    let outcome = |line: &str| {
        let it: Value = serde_json::from_str(line).unwrap();
        json!([it.get("name").unwrap_or(&it["session"]["name"]), it["ok"]])
    };
    ran.stdout.lines().map(outcome).collect()
}

#[test]
fn rearm_all_leaves_links_that_work_or_were_taken_or_paused() {
    let stage = Stage::keeping("");
    stage.by_hand("well", crate::keeping::CONVERSATION);
    stage.play("taken", "taken-over");
    for name in ["a", "b", "paused"] {
        stage.failed(name);
    }
    stage.await_reason("taken", "taken_over");
    stage.await_reason("well", "connected");
    stage.succeeds(&["pause", "paused"]);
    let ran = stage.panekeep(&["rearm", "--all", "--json"]);
    assert_eq!(
        (ran.code, outcomes(&ran)),
        (Some(0), json!([["a", true], ["b", true]])),
        "{}",
        ran.stderr
    );
    assert_eq!(
        ["a", "b", "taken", "paused"].map(|name| stage.received(name)),
        [REARM, REARM, "", ""]
    );
    assert_eq!(stage.read("home/keys"), "");
    assert!(
        ran.stderr.contains("taken: Left alone") && ran.stderr.contains("paused: Left alone"),
        "{}",
        ran.stderr
    );
}

#[test]
fn pause_takes_names_and_then_a_duration() {
    let stage = Stage::new();
    let names = ["a", "b", "7"];
    for name in names {
        stage.play(name, "draft");
        stage.await_reason(name, "draft");
    }
    let paused = || names.map(|name| stage.session(name)["paused"] == true);
    for wrong in [
        &["pause"][..],
        &["pause", "a", "b", "1hh"],
        &["pause", "--all", "a", "1h"],
        &["unpause", "--all", "a"],
    ] {
        assert_eq!(stage.panekeep(wrong).code, Some(2), "{wrong:?}");
    }
    assert_eq!(paused(), [false; 3]);
    assert_eq!(
        stage.succeeds(&["pause", "7"]),
        "7: Paused until `panekeep unpause 7`.\n"
    );
    assert_eq!(
        stage
            .succeeds(&["pause", "a", "b", "2h"])
            .matches("Paused for 2h")
            .count(),
        2
    );
    assert_eq!(paused(), [true; 3]);

    let ran = stage.panekeep(&["unpause", "a", "nope", "b", "a", "--json"]);
    assert_eq!(
        (ran.code, outcomes(&ran)),
        (Some(1), json!([["a", true], ["nope", false], ["b", true]]))
    );
    assert_eq!(
        outcomes(&stage.panekeep(&["unpause", "--all", "--json"])),
        json!([["7", true]])
    );
    assert_eq!(paused(), [false; 3]);
    assert_eq!(
        stage
            .succeeds(&["pause", "a", "b"])
            .matches("Paused until")
            .count(),
        2
    );
    assert_eq!(
        stage
            .succeeds(&["pause", "--all", "1h"])
            .matches("Paused for 1h")
            .count(),
        3
    );
}

#[test]
fn stop_and_start_take_several_and_all_means_the_kept_ones() {
    let stage = Stage::keeping("");
    stage.play("mine", "draft");
    stage.await_reason("mine", "draft");
    let names = ["a", "b", "c", "mine"];
    for name in &names[..3] {
        stage.succeeds(&["new", name]);
    }
    let running = || names.map(|name| stage.session(name)["pid"].is_u64());
    stage.succeeds(&["stop", "--all", "--dry-run"]);
    assert_eq!(running(), [true; 4]);
    stage.succeeds(&["stop", "a", "b"]);
    assert_eq!(running(), [false, false, true, true]);
    assert_eq!(
        outcomes(&stage.panekeep(&["stop", "--all", "--json"])),
        json!([["c", true]])
    );
    stage.succeeds(&["pause", "c"]);
    stage.succeeds(&["start", "--all"]);
    assert_eq!(running(), [true, true, false, true]);
    stage.succeeds(&["start", "a", "c"]);
    assert_eq!(running(), [true; 4]);
    assert_eq!(
        stage.panekeep(&["start", "--all", "--with-env"]).code,
        Some(2)
    );
}
