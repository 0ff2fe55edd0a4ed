//! One session's last 24 hours, as a bar.

use std::ops::Range;

use jiff::Timestamp;
use jiff::tz::TimeZone;
use maud::{Markup, html};

use super::history::{DAY, History};
use crate::report::SessionView;

/// The bar is one unit wide for each minute.
const WIDTH: i64 = DAY / 60;
/// No span is drawn narrower than this, so that a drop of ten seconds can be seen.
const THINNEST: i64 = 6;

pub(super) fn clock(time: Timestamp, format: &str) -> String {
    TimeZone::system()
        .to_datetime(time)
        .strftime(format)
        .to_string()
}

/// `now` is rounded up to the minute, so that the markup changes no more often than that.
pub(super) fn render(history: &History, session: &SessionView, now: i64) -> Markup {
    let (now, timeline) = ((now / 60 + 1) * 60, history.timeline(session));
    let changes = timeline.map_or(&[][..], |timeline| &timeline.changes);
    let ends = changes.iter().skip(1).map(|&(at, _)| at).chain([now]);
    let mut spans: Vec<(String, Range<i64>)> = changes
        .iter()
        .zip(ends)
        .map(|(&(at, state), end)| (state.to_string(), at..end))
        .collect();
    // Drops and deaths are drawn last, so that a neighbouring span cannot cover a short one.
    spans.sort_by_key(|(kind, _)| kind == "dropped" || kind == "down");
    let first = changes.first().map_or(now, |&(at, _)| at);
    for (kind, blind) in [
        ("unwatched", &history.unwatched),
        ("asleep", &history.asleep),
    ] {
        spans.extend(
            blind
                .iter()
                .filter(|span| span.end > first && span.end - span.start >= 60)
                .map(|span| (kind.into(), span.clone())),
        );
    }
    let x = |at: i64| (WIDTH - (now - at) / 60).clamp(0, WIDTH - THINNEST);
    let time = |at: i64| {
        Timestamp::from_second(at)
            .map(|at| clock(at, "%H:%M"))
            .unwrap_or_default()
    };
    let drops = spans.iter().filter(|(kind, _)| kind == "dropped").count();
    html! {
        svg.strip viewBox={"0 0 " (WIDTH) " 20"} preserveAspectRatio="none" role="img" aria-label={"Drops in the last 24 hours: " (drops)} {
            rect.off y="8" width=(WIDTH) height="12" {}
            @for (kind, span) in &spans {
                @let width = ((span.end - span.start.max(now - DAY)) / 60 + 1).max(THINNEST);
                rect class=(kind) x=(x(span.start)) y="8" width=(width) height="12" { title { (kind) " from " (time(span.start)) } }
            }
            @for (at, action) in timeline.iter().flat_map(|timeline| timeline.actions.clone()) {
                rect.action x=(x(at)) width=(THINNEST) height="6" { title { (action) " at " (time(at)) } }
            }
        }
    }
}
