//! An alert as the headers and the text of an ntfy message.

use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::code::Code;
use crate::core::News;
use crate::report::Alert;
use crate::text::printable;

/// ntfy makes an attachment of a message past 4,096 bytes, or refuses it.
const LONGEST_TEXT: usize = 3000;
const LONGEST_NAME: usize = 200;

/// What only ntfy's copy of an alert has.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct PhoneExtras {
    /// The detail without its advice for a terminal.
    pub problem: String,
    /// A tap on the message opens this.
    pub url: Option<String>,
    pub buttons: Vec<Button>,
    /// The server's rate limit has been met, so the alert must not wait for checks that can be
    /// skipped.
    #[serde(skip)]
    pub spares_requests: bool,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Button {
    pub label: String,
    pub effect: String,
    pub token: String,
}

/// Without `reply_url` the message has no buttons, and gives the command instead.
pub(super) fn compose(alert: &Alert, reply_url: Option<&str>) -> (Vec<String>, String) {
    let (state, priority) = match alert.event {
        // These come with a session that is back, and so beside the alert that says so.
        News::Trouble
            if matches!(
                alert.reason,
                Code::DeclinedFolders | Code::MissingVariables | Code::NewEnvironment
            ) =>
        {
            (" has changed", "high")
        }
        News::Trouble => (" needs you", "high"),
        News::Recovered => (" is back", "default"),
        News::Test => (" sent a test", "default"),
        News::Outcome if alert.reason == Code::Failed => (": not done", "high"),
        // The owner has the phone in their hand, and an alert of the recovery follows.
        News::Outcome => ("", "low"),
    };
    // ntfy decodes whatever looks like an encoded word in a header.
    let name = cut(&alert.session, LONGEST_NAME).replace("=?", "=\u{200b}?");
    let mut headers = vec![
        format!("Title: {name} on {}{state}", printable(&alert.host)),
        format!("Priority: {priority}"),
    ];
    let Some(phone) = &alert.phone else {
        return (headers, cut(&alert.text(), LONGEST_TEXT));
    };
    headers.extend(
        phone
            .url
            .as_ref()
            .map(|url| format!("Click: {}", printable(url))),
    );
    let Some(url) = reply_url else {
        let text = if alert.event == News::Trouble {
            alert.text()
        } else {
            alert.detail.clone()
        };
        return (headers, cut(&text, LONGEST_TEXT));
    };
    let action = |button: &Button| json!({"action": "http", "label": button.label, "url": url, "body": button.token, "clear": true});
    headers.push(format!(
        "Actions: {}",
        serde_json::Value::from_iter(phone.buttons.iter().map(action))
    ));
    // What a button loses is never cut off.
    let effects = phone.buttons.iter().map(|button| button.effect.clone());
    let lines: Vec<String> = [cut(&phone.problem, LONGEST_TEXT)]
        .into_iter()
        .chain(effects)
        .collect();
    (headers, lines.join("\n"))
}

fn cut(text: &str, bytes: usize) -> String {
    let end = text.floor_char_boundary(bytes);
    format!(
        "{}{}",
        &text[..end],
        if end < text.len() { "…" } else { "" }
    )
}
