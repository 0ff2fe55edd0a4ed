//! One session's last 24 hours, as a bar. `strip.js` adds all that depends on the reader's zone.

use std::ops::Range;

use maud::{Markup, html};

use super::history::{DAY, History, State, Timeline};
use super::spans::{self, Span};
use crate::code::Code;
use crate::report::SessionView;

/// The bar is one unit wide for each minute.
const WIDTH: i64 = DAY / 60;
/// A drop is drawn at least this wide, which is three pixels on a phone.
const THINNEST: i64 = 12;

pub(super) fn render(history: &History, session: &SessionView, now: i64) -> Markup {
    let unknown = Timeline::default();
    let timeline = history.timeline(session).unwrap_or(&unknown);
    // The bar ends on the minute unless there is later news, so that its markup seldom changes.
    let latest = timeline
        .changes
        .last()
        .map_or(0, |&(at, _)| at.min(now + 60));
    let now = (now / 60 * 60).max(latest + 1);
    let mut spans = spans::of(history, timeline, now);
    let x = |at: i64| (WIDTH - (now - at) / 60).max(0);
    let before_end = |at: i64| x(at).min(WIDTH - THINNEST);
    let is_present = |span: &Span| span.time.end == now;
    let is_outage = |span: &Span| matches!(span.state, State::Dropped | State::Down);
    // The present state has the bar's end to itself, and a brief outage is widened into the past,
    // so that it never covers its recovery.
    let edges = |span: &Span| match span.time {
        Range { start, .. } if is_present(span) => (before_end(start), WIDTH),
        Range { start, end } if is_outage(span) => {
            (x(start).min(before_end(end) - THINNEST), before_end(end))
        }
        Range { start, end } => (x(start), x(end)),
    };
    // What is widened is drawn last, over its neighbours.
    spans.sort_by_key(|span| (is_present(span), is_outage(span)));
    html! {
        div.history data-now=(now) {
            p.share { (share(&spans)) }
            button.strip type="button" aria-label="Details of the last 24 hours" aria-expanded="false" {
                svg.bar viewBox={"0 0 " (WIDTH) " 24"} preserveAspectRatio="none" {
                    rect.track y="8" width=(WIDTH) height="16" {}
                    @for span in &spans {
                        @let ((left, right), (class, label)) = (edges(span), names(span.state));
                        rect class=(class) x=(left) y="8" width=(right - left) height="16"
                            data-label=(label) data-from=(span.time.start) data-to=[(!is_present(span)).then_some(span.time.end)] {}
                    }
                    @for (at, action) in &timeline.actions {
                        rect.action x=(before_end(*at)) width=(THINNEST / 2) height="6" data-label=(action_label(action)) data-from=(at) data-to=(at) {}
                    }
                }
                svg.axis {}
            }
            ol.moments aria-live="polite" {}
        }
    }
}

pub(super) fn legend() -> Markup {
    let states = [
        State::Connected,
        State::Dropped,
        State::Down,
        State::Stopped,
        State::Asleep,
        State::Unwatched,
    ];
    html! {
        p.legend {
            @for (class, label) in states.map(names) { span class={"key " (class)} { (label) } }
            span.key.action { "Action" }
        }
    }
}

fn share(spans: &[Span]) -> String {
    let (reachable, expected) = spans::reachable(spans);
    let period = match expected {
        ..60 => return "Last 24 hours".into(),
        60..3600 => format!("{} min", expected / 60),
        _ => format!("{} h", (expected + 1800) / 3600),
    };
    // It is rounded down, so that 100% means that there was no outage.
    let percent = (reachable * 1000 / expected) as f64 / 10.0;
    format!("Reachable {percent}% of {period}")
}

/// A state's class and its label.
fn names(state: State) -> (&'static str, &'static str) {
    match state {
        State::Connected => ("connected", "Connected"),
        State::Dropped => ("dropped", "Dropped"),
        State::Down => ("down", "Down"),
        State::Stopped => ("stopped", "Stopped"),
        State::Off => ("off", "Link off"),
        State::Absent => ("absent", "Not seen"),
        State::Asleep => ("asleep", "Asleep"),
        State::Unwatched => ("unwatched", "Unwatched"),
    }
}

fn action_label(action: &Code) -> &'static str {
    match action {
        Code::Rearming => "Re-arm",
        Code::Cycling => "Link cycled",
        Code::Starting => "Start",
        Code::Ending => "Process ended",
        Code::Delivered => "Message sent",
        Code::Alerted => "Alert sent",
        _ => "Action",
    }
}
