//! Each way of delivering an alert. Its values travel as data, never through a shell or a script's source.

use std::process::Stdio;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};
use tokio::io::AsyncWriteExt;
use tokio::process::Command;

use super::Alert;
use crate::host::{self, network};
use crate::policy::News;
use crate::store::Channels;

const PATIENCE: Duration = Duration::from_secs(30);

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
            (Self::Desktop, channels.desktop.unwrap_or_else(host::has_desktop)),
            (Self::Ntfy, channels.ntfy_url.is_some()),
            (Self::Webhook, channels.webhook_url.is_some()),
            (Self::Command, !channels.command.is_empty()),
        ];
        on.into_iter().filter_map(|(channel, is_on)| is_on.then_some(channel))
    }

    pub fn uses_network(self) -> bool {
        matches!(self, Self::Ntfy | Self::Webhook)
    }

    pub async fn deliver(self, alert: &Alert, channels: &Channels) -> Result<()> {
        let (json, text) = (serde_json::to_string(alert)?, alert.text());
        let words: Vec<&str> = match self {
            Self::Ntfy => {
                let priority = if alert.event == News::Trouble { "Priority: high" } else { "Priority: default" };
                let url = channels.ntfy_url.as_deref().context("it has no address")?;
                return network::request(url, &[&format!("Title: {}", alert.title()), priority], Some(&text)).await;
            }
            Self::Webhook => {
                let url = channels.webhook_url.as_deref().context("it has no address")?;
                return network::request(url, &["Content-Type: application/json"], Some(&json)).await;
            }
            Self::Desktop if cfg!(target_os = "macos") => {
                let script =
                    "on run words\ndisplay notification (item 2 of words) with title (item 1 of words)\nend run";
                vec!["osascript", "-e", script, alert.title(), &text]
            }
            // Notification servers read the body as markup.
            Self::Desktop => {
                let escaped =
                    text.replace('\\', "\\\\").replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;");
                return run(&["notify-send", "--app-name=panekeep", "--", alert.title(), &escaped], alert, &json).await;
            }
            Self::Command => channels.command.iter().map(String::as_str).collect(),
        };
        run(&words, alert, &json).await
    }
}

async fn run(words: &[&str], alert: &Alert, json: &str) -> Result<()> {
    let (program, arguments) = words.split_first().context("it has no command")?;
    let mut command = Command::new(program);
    command
        .args(arguments)
        .env("ALERT_SESSION", &alert.session)
        .env("ALERT_REASON", &alert.reason)
        .env("ALERT_TEXT", alert.text());
    command.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).kill_on_drop(true);
    let mut child = command.spawn().with_context(|| format!("cannot run {program}"))?;
    if let Some(mut input) = child.stdin.take() {
        // It need not read it.
        _ = input.write_all(format!("{json}\n").as_bytes()).await;
    }
    let status =
        tokio::time::timeout(PATIENCE, child.wait()).await.with_context(|| format!("{program} did not finish"))??;
    ensure!(status.success(), "{program} failed ({status})");
    Ok(())
}
