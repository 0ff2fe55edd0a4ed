//! One session's card.

use std::time::Duration;

use maud::{Markup, html};

use crate::code::Code;
use crate::core::{Action, Activity};
use crate::report::{LinkState, SessionView};
use crate::text::{abbreviate_home, rounded, shell_word};

pub(super) fn render(id: &str, session: &SessionView, strip: &Markup) -> Markup {
    let is_down = session.activity == Some(Activity::Down);
    let is_stopped = session.reason == Code::Stopped;
    let (tone, state) = match session.link {
        _ if is_stopped => ("off", "Stopped"),
        _ if is_down => ("down", "Down"),
        LinkState::Active => ("connected", "Connected"),
        LinkState::Connecting => ("dropped", "Connecting"),
        LinkState::Reconnecting => ("dropped", "Reconnecting"),
        LinkState::Failed => ("dropped", "Dropped"),
        LinkState::Off => ("off", "Link off"),
        LinkState::Unknown => ("off", "Link unknown"),
    };
    let activity = session
        .activity
        .filter(|_| !is_down)
        .map(|activity| activity.to_string());
    let tags = [
        activity.as_deref(),
        session.kept.then_some("kept"),
        session.paused.then_some("paused"),
    ];
    let has_pane = session.pane.is_some() && !is_down;
    let buttons = [
        ("rearm", "Re-arm", has_pane),
        (
            "pause",
            "Pause",
            !session.paused && !is_stopped && (has_pane || session.kept),
        ),
        ("unpause", "Unpause", session.paused),
        ("keep", "Keep", !session.kept && !is_down),
        (
            "start",
            "Start",
            session.kept && (is_down || session.reason == Code::WrongConversation),
        ),
        ("restart", "Restart", session.kept && !is_down),
        ("stop", "Stop", session.kept && !is_stopped),
    ];
    html! {
        article.card.needs-you[session.needs_you] id=(id) data-name=(session.name) aria-label=(session.name) tabindex="-1" {
            header {
                h3 { (session.name) }
                span class={"state " (tone)} { (state) }
            }
            p.facts {
                @if let Some(folder) = &session.cwd { span.folder { (abbreviate_home(folder)) } }
                @for tag in tags.into_iter().flatten() { span.tag { (tag) } }
                @if session.pane.is_some() {
                    button.copy type="button" data-action="copy" data-command={"panekeep attach " (shell_word(&session.name))} { "Copy attach" }
                }
            }
            p.detail {
                @if session.needs_you { strong { "Needs you. " } }
                (sentence(&session.detail))
            }
            @if let Some(hold) = session.hold.as_ref().filter(|hold| hold.reason != session.reason && hold.reason != Code::Busy) {
                p.hold { (sentence(&hold.detail)) }
            }
            p.next { span { "Next " } (next(session)) }
            (strip)
            @if let Some(url) = session.url.as_ref().filter(|_| !is_down) {
                details {
                    summary { "Remote Control link" }
                    a href=(url) target="_blank" rel="noreferrer" { (url) }
                    img loading="lazy" width="164" height="164" alt="That link as a QR code" src={"qr.svg?url=" (url)};
                }
            }
            footer {
                @for (action, label, _) in buttons.into_iter().filter(|&(.., is_shown)| is_shown) {
                    button type="button" data-action=(action) data-confirm=[consequence(action, session)] { (label) }
                }
            }
        }
    }
}

/// The warning that the owner must confirm before an action, if the action needs one.
fn consequence(action: &str, session: &SessionView) -> Option<&'static str> {
    match action {
        "stop" => Some("Its process ends now, with any turn or draft. The conversation is kept."),
        "restart" => Some(
            "It ends once it is free, and resumes the same conversation. Closing this page first withdraws it.",
        ),
        "rearm" if session.link.is_on() => Some(
            "Its link is on, so it is disconnected first. That archives it on your phone, and the new link has another address.",
        ),
        _ => None,
    }
}

/// Commands in our sentences stand between backticks.
pub(super) fn sentence(text: &str) -> Markup {
    html! {
        @for (index, piece) in text.split('`').enumerate() {
            @if index % 2 == 1 { code { (piece) } } @else { (piece) }
        }
    }
}

fn next(session: &SessionView) -> String {
    let is_down = session.activity == Some(Activity::Down);
    let is_held = session
        .hold
        .as_ref()
        .is_some_and(|hold| hold.reason == session.reason);
    let step = match session.reason {
        _ if session.paused => "Unpause",
        Code::Reconnecting => "Cycle the link",
        Code::ApiError | Code::UsageLimit | Code::CutOff => "Continue",
        _ if is_down => "Start",
        _ => "Re-arm",
    };
    match (session.next_in, session.action) {
        (Some(seconds), _) => format!("{step} in {}.", rounded(Duration::from_secs(seconds))),
        _ if session.needs_you && !(is_held && session.link == LinkState::Failed) => {
            "Nothing, until you act.".into()
        }
        _ if session.paused => "Nothing, until you unpause it.".into(),
        _ if session.reason == Code::ClosingMenu => "Under way now.".into(),
        (_, Action::Rearm | Action::Cycle | Action::Start | Action::Stop) => {
            "Under way now.".into()
        }
        _ if session.reason == Code::RestartPending => "Restart, as soon as it is free.".into(),
        (_, action) if action == Action::Wait || (is_held && session.link == LinkState::Failed) => {
            format!("{step}, as soon as that clears.")
        }
        _ if is_down => "Nothing, until it is started.".into(),
        _ => match (
            session.link == LinkState::Active && session.pane.is_some(),
            session.kept,
        ) {
            (true, true) => "Re-arm if it drops, resume if it dies.",
            (true, false) => "Re-arm if it drops.",
            (false, true) => "Resume if it dies.",
            (false, false) => "Nothing.",
        }
        .into(),
    }
}
