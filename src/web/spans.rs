//! Divides a session's last day into spans, and finds how much of it the session was reachable.

use std::ops::Range;

use super::history::{DAY, History, State, Timeline};

/// A shorter time out of sight, such as a restart of the watcher, does not interrupt a span.
const SHORTEST_BLIND: i64 = 60;

pub(super) struct Span {
    pub state: State,
    pub time: Range<i64>,
}

/// The spans are in order, and none overlaps another.
pub(super) fn of(history: &History, timeline: &Timeline, now: i64) -> Vec<Span> {
    let blind = [
        (State::Asleep, &history.asleep),
        (State::Unwatched, &history.unwatched),
    ];
    let state_at = |at: i64| {
        let before = timeline.changes.partition_point(|&(since, _)| since <= at);
        let (_, state) = timeline.changes[before.checked_sub(1)?];
        let hidden = blind
            .iter()
            .find(|(_, times)| times.iter().any(|time| time.contains(&at)))
            .filter(|_| matches!(state, State::Connected | State::Dropped | State::Down));
        Some(hidden.map_or(state, |&(state, _)| state))
    };
    let blind_edges = blind
        .iter()
        .flat_map(|(_, times)| times.iter().flat_map(|time| [time.start, time.end]));
    let changes = timeline.changes.iter().map(|&(at, _)| at);
    let mut edges: Vec<i64> = changes.chain(blind_edges).chain([now]).collect();
    edges
        .iter_mut()
        .for_each(|at| *at = (*at).clamp(now - DAY, now));
    edges.sort_unstable();
    edges.dedup();

    let mut spans: Vec<Span> = Vec::new();
    for (&start, &end) in edges.iter().zip(&edges[1..]) {
        let Some(state) = state_at(start) else {
            continue;
        };
        let is_negligible = end - start < SHORTEST_BLIND
            && matches!(state, State::Asleep | State::Unwatched | State::Absent);
        match spans.last_mut() {
            Some(last) if last.state == state || is_negligible => last.time.end = end,
            _ => spans.push(Span {
                state,
                time: start..end,
            }),
        }
    }
    spans
}

/// The seconds for which it was reachable, and those for which it should have been. Time that the
/// owner chose, or that nobody saw, counts as neither.
pub(super) fn reachable(spans: &[Span]) -> (i64, i64) {
    let total = |states: &[State]| {
        let counted = spans.iter().filter(|span| states.contains(&span.state));
        counted.map(|span| span.time.end - span.time.start).sum()
    };
    (
        total(&[State::Connected]),
        total(&[State::Connected, State::Dropped, State::Down, State::Asleep]),
    )
}
