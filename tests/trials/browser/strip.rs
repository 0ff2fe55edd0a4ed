//! The last 24 hours, from a prepared journal.

use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

use super::address;
use crate::stand_in::Stage;
use crate::webdriver::{Browser, query};

const HOUR: i64 = 3600;
/// The reader is in Kathmandu, which has no summer time and where no test machine is.
const OFFSET: i64 = 5 * HOUR + 45 * 60;

/// The class of what is drawn on top, this share of the way along a session's bar.
fn drawn_at(browser: &Browser, name: &str, across: f64) -> Value {
    let [x, y] = browser.point(&format!("#session-{name} .track"), across);
    browser.evaluate(&format!(
        "document.elementFromPoint({x}, {y}).getAttribute('class')"
    ))
}

#[test]
#[ignore = "needs Chromium"]
fn the_strip_has_gaps_an_axis_and_details_in_the_readers_zone() {
    let stage = Stage::keeping("");
    let now = Timestamp::now();
    let line = |(seconds_ago, session, event, state): (i64, &str, &str, Option<&str>)| {
        let time = (now - SignedDuration::from_secs(seconds_ago)).to_string();
        json!({"time": time, "session": session, "event": event, "state": state}).to_string() + "\n"
    };
    let journal = [
        (30 * HOUR, "api", "connected", Some("connected")),
        (30 * HOUR, "web", "connected", Some("connected")),
        (21 * HOUR, "web", "down", Some("down")),
        (21 * HOUR - 1, "web", "stopped", Some("down")),
        (20 * HOUR, "api", "dropped", Some("dropped")),
        (18 * HOUR, "api", "recovered", Some("connected")),
        (15 * HOUR, "api", "dropped", Some("dropped")),
        (15 * HOUR - 10, "api", "recovered", Some("connected")),
        // The session ends while no watcher runs, and another gets its name hours later.
        (12 * HOUR, "panekeep", "watcher_stopped", None),
        (10 * HOUR, "panekeep", "watcher_started", None),
        (4 * HOUR, "api", "connected", Some("connected")),
        (40, "api", "dropped", Some("dropped")),
        (30, "api", "recovered", Some("connected")),
    ];
    stage.write("home/pk/state/journal.jsonl", journal.map(line).concat());
    let _watcher = stage.watch("auto");
    ["api", "web"]
        .iter()
        .for_each(|name| _ = stage.succeeds(&["new", name]));
    stage.succeeds(&["stop", "web"]);
    let browser = Browser::open(&stage);
    browser.become_phone();
    browser.devtools(
        "Emulation.setTimezoneOverride",
        json!({"timezoneId": "Asia/Kathmandu"}),
    );
    browser.devtools("Emulation.setLocaleOverride", json!({"locale": "en-GB"}));
    browser.visit(&address(&stage));

    let across = |hours_ago: f64| 1.0 - hours_ago / 24.0;
    for (name, hours_ago, state) in [
        ("api", 22.0, "connected"),
        ("api", 19.0, "dropped"),
        ("api", 15.1, "dropped"),
        ("api", 11.0, "unwatched"),
        ("api", 7.0, "absent"),
        ("api", 2.0, "connected"),
        ("api", 0.3, "dropped"),
        ("api", 0.1, "connected"),
        ("web", 11.0, "stopped"),
        ("web", 0.1, "stopped"),
    ] {
        assert_eq!(
            drawn_at(&browser, name, across(hours_ago)),
            state,
            "{name} {hours_ago}"
        );
    }
    assert_eq!(
        browser.evaluate(&query("#session-web rect.down")),
        Value::Null
    );
    assert_eq!(browser.text("#summary"), "1 connected1 stopped");
    // It was connected for 14 of the 16 hours in which it was known to exist.
    assert_eq!(
        browser.text("#session-api .share"),
        "Reachable 87.4% of 16 h"
    );

    let marks = browser.evaluate(
        "[...document.querySelectorAll('#session-api .axis text')].map((it) => [it.textContent, parseFloat(it.getAttribute('x'))])",
    );
    let marks: Vec<(String, f64)> = serde_json::from_value(marks).unwrap();
    let clock = |at: i64| {
        format!(
            "{:02}:{:02}",
            (at + OFFSET) / HOUR % 24,
            (at + OFFSET) / 60 % 60
        )
    };
    assert!(marks.len() >= 3, "{marks:?}");
    for (label, percent) in marks {
        let at = now.as_second() - ((100.0 - percent) * 864.0) as i64;
        assert_eq!(
            label,
            clock((at + OFFSET + HOUR / 2) / HOUR * HOUR - OFFSET)
        );
    }

    // A finger lands near a drop that is three pixels wide, and seldom on it.
    browser.tap(browser.point("#session-api .strip", across(15.6)));
    let drop = format!("Dropped {} for 10 s", clock(now.as_second() - 15 * HOUR));
    browser.await_text("#session-api .moments", &drop);
    stage.succeeds(&["pause", "api"]);
    browser.await_text("#session-api .facts", "paused");
    assert!(browser.text("#session-api .moments").contains(&drop));
}
