//! The page's markup, in parts that can each be replaced alone.

use jiff::Timestamp;
use maud::{DOCTYPE, Markup, PreEscaped, html};

use super::card::{self, sentence};
use super::history::History;
use super::strip::{self, clock};
use crate::core::Activity;
use crate::report::{LinkState, SessionView, Snapshot};

pub(super) struct Part {
    pub id: String,
    /// The markup is one element, whose id is the part's.
    pub html: String,
}

/// The summary, the activity, and then the cards in their order.
pub(super) fn parts(snapshot: &Snapshot, history: &History) -> Vec<Part> {
    let part = |id: &str, html: Markup| Part {
        id: id.into(),
        html: html.into_string(),
    };
    let mut sessions: Vec<&SessionView> = snapshot.sessions.iter().collect();
    // Cards otherwise stay in order of name, so that none moves just before a tap because its link
    // dropped.
    sessions.sort_by_key(|session| !session.needs_you);
    let now = Timestamp::now().as_second();
    let cards = sessions.into_iter().map(|session| {
        let id = format!("session-{}", session.name);
        part(
            &id,
            card::render(&id, session, &strip::render(history, session, now)),
        )
    });
    [
        part("summary", summary(snapshot)),
        part("activity", activity(history)),
    ]
    .into_iter()
    .chain(cards)
    .collect()
}

fn summary(snapshot: &Snapshot) -> Markup {
    let count = |is: fn(&SessionView) -> bool| {
        snapshot
            .sessions
            .iter()
            .filter(|session| is(session))
            .count()
    };
    let needy = count(|session| session.needs_you);
    let counts = [
        (
            count(|session| session.link == LinkState::Active),
            "connected",
        ),
        (
            count(|session| matches!(session.link, LinkState::Failed | LinkState::Reconnecting)),
            "dropped",
        ),
        (
            count(|session| session.activity == Some(Activity::Down)),
            "down",
        ),
    ];
    html! {
        div #summary data-needy=(needy) {
            p {
                @if needy > 0 { strong { (needy) (if needy == 1 { " needs you" } else { " need you" }) } }
                @for (count, state) in counts.into_iter().filter(|&(count, _)| count > 0) { span { (count) " " (state) } }
            }
            @for server in &snapshot.servers {
                @if let Some(error) = &server.error { p.trouble { (server.socket) ": " (sentence(error)) } }
            }
        }
    }
}

fn activity(history: &History) -> Markup {
    let today = clock(Timestamp::now(), "%F");
    html! {
        ol #activity {
            @for (time, entry) in &history.recent {
                li {
                    time datetime=(entry.time) { (clock(*time, if clock(*time, "%F") == today { "%T" } else { "%b %-d, %H:%M" })) }
                    b { (entry.session) }
                    span { (sentence(&entry.detail)) }
                }
            }
        }
    }
}

pub(super) fn whole(parts: &[Part]) -> String {
    let [summary, activity, cards @ ..] = parts else {
        return String::new();
    };
    let host = rustix::system::uname()
        .nodename()
        .to_string_lossy()
        .into_owned();
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                title { "panekeep on " (host) }
                link rel="icon" href="icon.svg";
                link rel="stylesheet" href="page.css";
                script type="module" src="page.js" {}
            }
            body {
                p #gone role="alert" hidden { "The watcher has gone away, so this may be out of date. Reconnecting… If this lasts, run " code { "panekeep ui" } " again." }
                header.top {
                    h1 { "panekeep " small { "on " (host) } }
                    (PreEscaped(&summary.html))
                    button #open-new .primary type="button" { "New session" }
                }
                main {
                    h2.unseen { "Sessions" }
                    div #cards { @for card in cards { (PreEscaped(&card.html)) } }
                    div.empty {
                        h3 { "No sessions yet" }
                        p { "Start Claude Code in tmux, and it appears here by itself. To have one that also survives crashes and reboots, choose New session, or run " code { "panekeep new api ~/api" } "." }
                    }
                    p.legend {
                        span { "Last 24 hours:" }
                        @for kind in ["connected", "dropped", "down", "asleep", "unwatched", "action"] { span class={"key " (kind)} { (kind) } }
                    }
                    h2 { "Activity" }
                    (PreEscaped(&activity.html))
                }
                (dialogs())
                div #toasts role="status" {}
            }
        }
    };
    page.into_string()
}

fn dialogs() -> Markup {
    html! {
        dialog #confirm aria-labelledby="question" {
            form method="dialog" {
                h2 #question {}
                p #consequence {}
                footer {
                    button value="" autofocus { "Cancel" }
                    button #proceed .primary value="yes" {}
                }
            }
        }
        dialog #new aria-labelledby="new-title" {
            form method="dialog" {
                h2 #new-title { "New session" }
                p { "It starts with Remote Control on, and is kept alive." }
                label { "Name" input #new-name required maxlength="60" autocomplete="off" autocapitalize="none"; }
                label { "Folder" input #new-folder required placeholder="~/projects/api" autocapitalize="none" spellcheck="false"; }
                footer {
                    button #new-cancel type="button" { "Cancel" }
                    button #new-start .primary value="yes" { "Start" }
                }
            }
        }
    }
}
