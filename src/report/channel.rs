//! Each way of delivering an alert. Its values travel as data, never through a shell or a script's
//! source.

use std::process::Stdio;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};
use serde_json::json;
use tokio::io::AsyncWriteExt;
use tokio::process::Command;

use super::{Alert, Topic};
use crate::host::{self, network};
use crate::store::Channels;

const PATIENCE: Duration = Duration::from_secs(30);
/// Discord refuses a longer message.
const DISCORD_LIMIT: usize = 2000;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Channel {
    Desktop,
    Ntfy,
    Webhook,
    Command,
}

impl Channel {
    pub fn all_in(channels: &Channels) -> impl Iterator<Item = Self> + use<> {
        let on = [
            (
                Self::Desktop,
                channels.desktop.unwrap_or_else(host::has_desktop),
            ),
            (Self::Ntfy, channels.ntfy_url.is_some()),
            (Self::Webhook, channels.webhook_url.is_some()),
            (Self::Command, !channels.command.is_empty()),
        ];
        on.into_iter()
            .filter_map(|(channel, is_on)| is_on.then_some(channel))
    }

    pub fn uses_network(self) -> bool {
        matches!(self, Self::Ntfy | Self::Webhook)
    }

    /// Returns whether the alert's buttons went with it.
    pub async fn deliver(self, alert: &Alert, channels: &Channels) -> Result<bool> {
        let plain = &Alert {
            phone: None,
            ..alert.clone()
        };
        let (json, text) = (serde_json::to_string(plain)?, alert.text());
        match self {
            Self::Ntfy => {
                return Topic::of(channels)
                    .context("it has no address")?
                    .publish(alert)
                    .await;
            }
            Self::Webhook => {
                let url = channels
                    .webhook_url
                    .as_deref()
                    .context("it has no address")?;
                network::request(
                    url,
                    &["Content-Type: application/json"],
                    Some(&webhook_body(plain)?),
                )
                .await
            }
            Self::Desktop if cfg!(target_os = "macos") => {
                run(&osascript(alert.title(), &text), alert, &json).await
            }
            // Notification servers read the body as markup.
            Self::Desktop => {
                let escaped = escape_markup(&text.replace('\\', "\\\\"));
                run(
                    &[
                        "notify-send",
                        "--app-name=panekeep",
                        "--",
                        alert.title(),
                        &escaped,
                    ],
                    alert,
                    &json,
                )
                .await
            }
            Self::Command => {
                run(
                    &channels
                        .command
                        .iter()
                        .map(String::as_str)
                        .collect::<Vec<_>>(),
                    alert,
                    &json,
                )
                .await
            }
        }
        .map(|()| false)
    }
}

/// The parameter is `argv` because AppleScript reserves most plain nouns, `words` among them.
fn osascript<'a>(title: &'a str, text: &'a str) -> [&'a str; 5] {
    let script =
        "on run argv\ndisplay notification (item 2 of argv) with title (item 1 of argv)\nend run";
    ["osascript", "-e", script, title, text]
}

/// The alert, and the same as a sentence in Slack's `text` and Discord's `content`, where nothing
/// in it is markup.
fn webhook_body(alert: &Alert) -> Result<String> {
    // Mattermost and others take Slack's format, and ping on the bare word. A zero-width space
    // breaks it.
    let text = ["all", "channel", "everyone", "here"]
        .iter()
        .fold(alert.text(), |text, group| {
            text.replace(&format!("@{group}"), &format!("@\u{200b}{group}"))
        });
    let mut body = serde_json::to_value(alert)?;
    body["text"] = escape_markup(&text).into();
    body["mrkdwn"] = false.into();
    body["content"] = for_discord(&text).into();
    body["allowed_mentions"] = json!({"parse": []});
    Ok(body.to_string())
}

fn escape_markup(text: &str) -> String {
    text.replace('&', "&amp;")
        .replace('<', "&lt;")
        .replace('>', "&gt;")
}

/// Escapes Markdown, and cuts what is too long.
fn for_discord(text: &str) -> String {
    let (mut content, mut length) = (String::new(), 0);
    for ch in text.chars() {
        let is_markup = r"\*_~|`[]<>#".contains(ch);
        length += usize::from(is_markup) + ch.len_utf16();
        if length >= DISCORD_LIMIT {
            return content + "…";
        }
        content.extend(is_markup.then_some('\\'));
        content.push(ch);
    }
    content
}

async fn run(words: &[&str], alert: &Alert, json: &str) -> Result<()> {
    let (program, arguments) = words.split_first().context("it has no command")?;
    let mut command = Command::new(program);
    command
        .args(arguments)
        .env("ALERT_SESSION", &alert.session)
        .env("ALERT_REASON", alert.reason.to_string())
        .env("ALERT_TEXT", alert.text());
    command
        .stdin(Stdio::piped())
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .kill_on_drop(true);
    let mut child = command
        .spawn()
        .with_context(|| format!("cannot run {program}"))?;
    if let Some(mut input) = child.stdin.take() {
        // It need not read it.
        _ = input.write_all(format!("{json}\n").as_bytes()).await;
    }
    let status = tokio::time::timeout(PATIENCE, child.wait())
        .await
        .with_context(|| format!("{program} did not finish"))??;
    ensure!(status.success(), "{program} failed ({status})");
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::core::News;

    #[test]
    fn the_script_names_its_parameter_as_applescript_allows_and_holds_none_of_the_text() {
        let [_, _, script, arguments @ ..] = osascript("A title", "-e \" & quit");
        assert!(
            script.starts_with("on run argv\n")
                && !script.contains("words")
                && !script.contains("quit")
        );
        assert_eq!(arguments, ["A title", "-e \" & quit"]);
    }

    #[test]
    fn a_long_alert_is_cut_for_discord_between_two_characters() {
        for (piece, escaped, fitting) in [("a", "a", 1999), ("*", r"\*", 999), ("🙂", "🙂", 999)]
        {
            let alert = Alert::new(
                News::Trouble,
                &piece.repeat(3000),
                crate::code::Code::Frozen,
                "",
            );
            let body: serde_json::Value =
                serde_json::from_str(&webhook_body(&alert).unwrap()).unwrap();
            assert_eq!(body["content"], escaped.repeat(fitting) + "…");
        }
    }
}
