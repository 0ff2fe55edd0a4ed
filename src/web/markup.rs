//! Markup that several views share.

use maud::{DOCTYPE, Markup, html};

/// Commands in our sentences stand between backticks.
pub(super) fn sentence(text: &str) -> Markup {
    html! {
        @for (index, piece) in text.split('`').enumerate() {
            @if index % 2 == 1 { code { (piece) } } @else { (piece) }
        }
    }
}

pub(super) fn document(title: &str, head: Markup, body: Markup) -> String {
    let document = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                meta name="color-scheme" content="light dark";
                meta name="theme-color" media="(prefers-color-scheme: light)" content="#f5f5f2";
                meta name="theme-color" media="(prefers-color-scheme: dark)" content="#141618";
                title { (title) }
                link rel="icon" href="/app/icon.svg";
                link rel="stylesheet" href="/app/page.css";
                (head)
            }
            body { (body) }
        }
    };
    document.into_string()
}

/// A page with one thing to say. Anyone may get it, so it names nothing on this machine.
pub(super) fn notice(text: &str, head: Markup) -> String {
    let body = html! { main.notice { h1 { "panekeep" } p { (sentence(text)) } } };
    document("panekeep", head, body)
}
