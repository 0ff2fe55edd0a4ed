//! One session's card.

use std::time::Duration;

use maud::{Markup, html};

use super::actions::is_down;
use super::buttons;
use super::markup::sentence;
use super::orders::Order;
use crate::code::Code;
use crate::core::Action;
use crate::report::{Kind, LinkState, SessionView};
use crate::text::{rounded, shell_word};

pub(super) fn render(id: &str, session: &SessionView, orders: &[&Order], strip: &Markup) -> Markup {
    let url = session
        .url
        .as_ref()
        .filter(|_| session.link.is_on() && !is_down(session));
    html! {
        article.card.needs-you[session.needs_you] id=(id) data-name=(session.name) data-host=[&session.host] aria-label=(session.full_name()) tabindex="-1" {
            div.status {
                (heading(session))
                (situation(session, orders))
                (buttons::offers(session, orders))
                (buttons::waiting(orders))
            }
            (strip)
            footer {
                details.more {
                    summary { "More" }
                    div.commands {
                        (buttons::commands(session, orders))
                        @if session.pane.is_some() {
                            button type="button" data-key="copy" data-copy={"panekeep " @if let Some(host) = &session.host { "--host " (shell_word(host)) " " } "attach " (shell_word(&session.name))} { "Copy attach" }
                        }
                    }
                    @if let Some(url) = &session.url {
                        details.qr {
                            summary { "QR code" }
                            img loading="lazy" width="180" height="180" alt="Its Remote Control link as a QR code" src={"qr.svg?url=" (url)};
                            p { (url) }
                        }
                    }
                }
                @if let Some(url) = url { a.open href=(url) target="_blank" rel="noreferrer" { "Open in Claude" } }
            }
        }
    }
}

fn heading(session: &SessionView) -> Markup {
    let (tone, state) = match session.link {
        _ if session.reason == Code::Stopped => ("off", "Stopped"),
        _ if is_down(session) => ("down", "Down"),
        LinkState::Active => ("connected", "Connected"),
        LinkState::Connecting => ("dropped", "Connecting"),
        LinkState::Reconnecting => ("dropped", "Reconnecting"),
        LinkState::Failed => ("dropped", "Dropped"),
        LinkState::Off => ("off", "Link off"),
        LinkState::Unknown => ("off", "Link unknown"),
    };
    let activity = session
        .activity
        .filter(|_| !is_down(session))
        .map(|activity| activity.to_string());
    let tags = [
        activity.as_deref(),
        session.kept.then_some("kept"),
        session.paused.then_some("paused"),
    ];
    html! {
        header {
            h3 { (session.name) }
            span class={"state " (tone)} { (state) }
        }
        p.facts data-key="facts" {
            @if let Some(host) = &session.host { span.tag.host { "on " (host) } }
            @if let Some(folder) = session.folder() { span.folder { (folder) } }
            @for tag in tags.into_iter().flatten() { span.tag { (tag) } }
        }
    }
}

fn situation(session: &SessionView, orders: &[&Order]) -> Markup {
    let hold = session.hold.as_ref().filter(|hold| match session.reason {
        // These name their own hold.
        Code::RestartPending | Code::StartupDialog => false,
        _ if hold.reason == session.reason => false,
        // Unless an order waits for it, a turn is no news, and nor is a hold that an action gets
        // past.
        _ => !orders.is_empty() || (hold.reason != Code::Busy && session.actions.is_empty()),
    });
    let next = next(session).filter(|_| orders.is_empty());
    html! {
        p.detail data-key="detail" {
            @if session.needs_you { strong { "Needs you. " } }
            (sentence(&session.problem))
        }
        @if let Some(hold) = hold { p.hold data-key="hold" { (sentence(&hold.detail)) } }
        @if let Some(next) = next { p.next data-key="next" { span { "Next " } (next) } }
    }
}

/// What the watcher will do by itself, if anything.
fn next(session: &SessionView) -> Option<String> {
    let is_held = session.link == LinkState::Failed
        && session
            .hold
            .as_ref()
            .is_some_and(|hold| hold.reason == session.reason);
    let step = match session.reason {
        _ if session.paused => "Unpause",
        _ if session.kind == Kind::Server && !is_down(session) => {
            return session.kept.then(|| "Start it again if it ends.".into());
        }
        Code::Reconnecting => "Cycle the link",
        Code::ApiError | Code::UsageLimit | Code::CutOff => "Continue",
        _ if is_down(session) => "Start",
        _ => "Re-arm",
    };
    Some(match (session.next_in, session.action) {
        (Some(seconds), _) => format!("{step} in {}.", rounded(Duration::from_secs(seconds))),
        _ if session.paused => return None,
        _ if session.needs_you && !is_held => return None,
        _ if session.reason == Code::ClosingMenu => "Under way now.".into(),
        (_, Action::Rearm | Action::Cycle | Action::Start | Action::Stop) => {
            "Under way now.".into()
        }
        _ if session.reason == Code::RestartPending => "Restart, as soon as it is free.".into(),
        (_, action) if action == Action::Wait || is_held => {
            format!("{step}, as soon as that clears.")
        }
        _ if is_down(session) => return None,
        _ => match (
            session.link == LinkState::Active && session.pane.is_some(),
            session.kept,
        ) {
            (true, true) => "Re-arm if it drops, resume if it dies.",
            (true, false) => "Re-arm if it drops.",
            (false, true) => "Resume if it dies.",
            (false, false) => return None,
        }
        .into(),
    })
}
