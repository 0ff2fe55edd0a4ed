//! `/metrics`, in Prometheus's text format. No label holds a session's name.

use std::collections::BTreeMap;
use std::fmt::Write;

use super::history::ACTIONS;
use crate::code::Code;
use crate::core::Activity;
use crate::report::{LinkState, SessionView, Snapshot};

const OUTCOMES: [Code; 6] = [
    Code::Recovered,
    Code::Revived,
    Code::Unconfirmed,
    Code::Failed,
    Code::Abandoned,
    Code::Refused,
];
/// The bounds are in seconds. A revival takes about two, and a re-arm about ten.
const BUCKETS: [f64; 8] = [2.5, 5.0, 12.0, 30.0, 60.0, 300.0, 3600.0, f64::INFINITY];

#[derive(Default)]
pub(super) struct Tally {
    events: BTreeMap<Code, usize>,
    outages_within: [usize; BUCKETS.len()],
    outage_seconds: f64,
}

impl Tally {
    pub(super) fn count(&mut self, event: &Code, outage: Option<f64>) {
        *self.events.entry(event.clone()).or_default() += 1;
        if let Some(seconds) = outage {
            self.outage_seconds += seconds;
            self.outages_within
                .iter_mut()
                .zip(BUCKETS)
                .for_each(|(count, most)| *count += usize::from(seconds <= most));
        }
    }
}

pub(super) fn render(snapshot: &Snapshot, tally: &Tally) -> String {
    let mut text = String::new();
    let mut family = |name: &str, kind: &str, help: &str, samples: Vec<(String, f64)>| {
        _ = writeln!(
            text,
            "# HELP panekeep_{name} {help}\n# TYPE panekeep_{name} {kind}"
        );
        samples
            .iter()
            .for_each(|(suffix, value)| _ = writeln!(text, "panekeep_{name}{suffix} {value}"));
    };
    let label = |name: &str, value: &dyn std::fmt::Display| format!("{{{name}=\"{value}\"}}");
    let count = |is: &dyn Fn(&SessionView) -> bool| {
        snapshot
            .sessions
            .iter()
            .filter(|session| is(session))
            .count() as f64
    };
    let events = |name, events: [Code; 6]| {
        events
            .map(|event| {
                (
                    label(name, &event),
                    tally.events.get(&event).copied().unwrap_or(0) as f64,
                )
            })
            .into()
    };

    let links = [
        LinkState::Active,
        LinkState::Connecting,
        LinkState::Reconnecting,
        LinkState::Failed,
        LinkState::Off,
        LinkState::Unknown,
    ];
    let is_down = |session: &SessionView| session.activity == Some(Activity::Down);
    let live = links.map(|link| {
        (
            label("state", &link),
            count(&|session| session.link == link && !is_down(session)),
        )
    });
    let states = live
        .into_iter()
        .chain([(label("state", &Activity::Down), count(&is_down))])
        .collect();
    family(
        "sessions",
        "gauge",
        "Sessions by the state of their link, or down.",
        states,
    );
    family(
        "sessions_needing_owner",
        "gauge",
        "Sessions that only a person can help.",
        vec![(String::new(), count(&|session| session.needs_you))],
    );
    family(
        "actions_total",
        "counter",
        "Times that the watcher began each action.",
        events("action", ACTIONS),
    );
    family(
        "outcomes_total",
        "counter",
        "How re-arms and revivals ended.",
        events("outcome", OUTCOMES),
    );

    let bound = |most: f64| {
        if most.is_finite() {
            most.to_string()
        } else {
            "+Inf".into()
        }
    };
    let buckets = BUCKETS
        .into_iter()
        .zip(tally.outages_within)
        .map(|(most, count)| {
            (
                format!("_bucket{}", label("le", &bound(most))),
                count as f64,
            )
        });
    let totals = [
        ("_sum".into(), tally.outage_seconds),
        (
            "_count".into(),
            tally.outages_within[BUCKETS.len() - 1] as f64,
        ),
    ];
    family(
        "recovery_seconds",
        "histogram",
        "From a drop or a death until the link was back.",
        buckets.chain(totals).collect(),
    );
    text
}
