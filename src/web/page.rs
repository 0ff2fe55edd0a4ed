//! The page's markup, in parts that can each be replaced alone.

use jiff::Timestamp;
use maud::{Markup, PreEscaped, html};

use super::actions::is_down;
use super::history::History;
use super::markup::{document, sentence};
use super::orders::Order;
use super::{card, strip};
use crate::code::Code;
use crate::report::{LinkState, SessionView, Snapshot};

pub(super) struct Part {
    pub id: String,
    /// The markup is one element, whose id is the part's.
    pub html: String,
}

/// The summary, the activity, and then the cards in their order.
pub(super) fn parts(snapshot: &Snapshot, history: &History, orders: &[Order]) -> Vec<Part> {
    let part = |id: &str, html: Markup| Part {
        id: id.into(),
        html: html.into_string(),
    };
    let mut sessions: Vec<&SessionView> = snapshot.sessions.iter().collect();
    sessions.sort_by_key(|session| (!session.needs_you, session.actions.is_empty()));
    let now = Timestamp::now().as_second();
    let cards = sessions.into_iter().map(|session| {
        // No host has a `~`, so no two cards have the same id.
        let id = match &session.host {
            Some(host) => format!("on-{host}~{}", session.name),
            None => format!("session-{}", session.name),
        };
        let is_own = |Order { purpose, .. }: &&Order| {
            purpose.id.as_ref() == Some(&session.id) && purpose.host == session.host
        };
        let orders: Vec<&Order> = orders.iter().filter(is_own).collect();
        // Another machine's journal stays there.
        let strip = html! { @if session.host.is_none() { (strip::render(history, session, now)) } };
        part(&id, card::render(&id, session, &orders, &strip))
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
            count(|session| is_down(session) && session.reason != Code::Stopped),
            "down",
        ),
        (count(|session| session.reason == Code::Stopped), "stopped"),
    ];
    html! {
        div #summary data-needy=(needy) {
            p.counts {
                @if needy > 0 { button #show-needy type="button" { (needy) (if needy == 1 { " needs you" } else { " need you" }) } }
                @for (count, state) in counts.into_iter().filter(|&(count, _)| count > 0) { span { (count) " " (state) } }
            }
            @for server in &snapshot.servers {
                @if let Some(error) = &server.error { p.trouble { (server.socket) ": " (sentence(error)) } }
            }
            @for view in &snapshot.hosts {
                @if let Some(detail) = &view.detail { p.trouble data-key=(view.host) { (view.host) ": " (sentence(detail)) } }
            }
        }
    }
}

fn activity(history: &History) -> Markup {
    html! {
        ol #activity {
            @for (_, entry) in &history.recent {
                li data-key={(entry.time) (entry.session) (entry.event)} {
                    time datetime=(entry.time) {}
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
    let head = html! {
        meta name="apple-mobile-web-app-title" content="panekeep";
        meta name="apple-mobile-web-app-capable" content="yes";
        meta name="mobile-web-app-capable" content="yes";
        link rel="apple-touch-icon" href="/app/icon.png";
        script type="module" src="page.js" {}
        script type="module" src="/app/install.js" {}
    };
    let body = html! {
        div #banners role="alert" {
            p #gone hidden { "The watcher cannot be reached, so this may be out of date. Reconnecting… If this lasts, run " code { "panekeep ui" } " again." }
            p #refused hidden { "The watcher is running, but no longer accepts this address or its key. Run " code { "panekeep ui" } " for the new one." }
        }
        header.top {
            h1 { "panekeep " small { "on " (host) } }
            (PreEscaped(&summary.html))
            button #open-new type="button" { "New session" }
        }
        main {
            h2.unseen { "Sessions" }
            div #cards { @for card in cards { (PreEscaped(&card.html)) } }
            div.empty {
                h3 { "No sessions yet" }
                p { "Start Claude Code in tmux, and it appears here by itself. To have one that also survives crashes and reboots, choose New session, or run " code { "panekeep new api ~/api" } "." }
            }
            (strip::legend())
            h2 { "Activity" }
            (PreEscaped(&activity.html))
        }
        (dialogs())
        div #toasts role="status" {}
    };
    document(&format!("panekeep on {host}"), head, body)
}

fn dialogs() -> Markup {
    html! {
        dialog #confirm aria-labelledby="question" {
            form method="dialog" {
                h2 #question {}
                p #consequence {}
                footer {
                    button value="" autofocus { "Go back" }
                    button #proceed .primary value="yes" {}
                }
            }
        }
        dialog #new aria-labelledby="new-title" {
            form #new-form method="dialog" {
                h2 #new-title { "New session" }
                p { "It starts with Remote Control on, and is kept alive." }
                label { "Name" input #new-name required maxlength="60" autocomplete="off" autocapitalize="none"; }
                label { "Folder" input #new-folder required placeholder="~/projects/api" autocomplete="off" autocapitalize="none" spellcheck="false"; }
                p #new-error role="alert" {}
                div #folders {}
                footer {
                    button #new-cancel type="button" { "Cancel" }
                    button #new-start .primary { "Start" }
                }
            }
        }
    }
}
