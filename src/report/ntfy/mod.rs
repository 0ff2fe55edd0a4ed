//! An ntfy topic: the alerts that are published there, and the replies that their buttons publish
//! beside it.

mod message;
mod secrecy;

use std::time::Duration;

use anyhow::{Context, Result, bail};
use axum::http::Uri;
use tokio::process::Child;

use super::Alert;
use crate::host::network::{self, BadStatus};
use crate::store::Channels;

pub use message::{Button, PhoneExtras};

const REPLY_SUFFIX: &str = "-reply";
const LONGEST_TOPIC: usize = 64;

/// Not `Debug`, so that neither the topic nor the sign-in reaches a log.
#[derive(Clone, PartialEq)]
pub struct Topic {
    /// This is the setting as the owner wrote it.
    url: String,
    /// It is `None` if the address is not that of a plain topic.
    parts: Option<Parts>,
    authorization: Option<String>,
    wants_buttons: Option<bool>,
}

#[derive(Clone, PartialEq)]
struct Parts {
    scheme: String,
    /// This and the query can hold the owner's sign-in.
    authority: String,
    folder: String,
    name: String,
    query: String,
}

/// Why the alerts on a topic have no buttons.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum NoButtons {
    #[error("`ntfy_buttons` turns them off")]
    TurnedOff,
    #[error("`ntfy_url` is not the address of a topic")]
    NotATopic,
    #[error("the topic could be guessed, and whoever reads it could press them")]
    Guessable,
    #[error("a phone may not publish to the topic {0} without a sign-in")]
    CannotReply(String),
    #[error("panekeep may not read the topic {0}")]
    CannotRead(String),
}

impl Parts {
    fn of(url: &str) -> Option<Self> {
        let uri: Uri = url.parse().ok()?;
        let (folder, name) = uri.path().rsplit_once('/')?;
        let is_name = (1..=LONGEST_TOPIC).contains(&name.len())
            && name
                .chars()
                .all(|ch| ch.is_ascii_alphanumeric() || "-_".contains(ch));
        is_name.then_some(Self {
            scheme: uri.scheme_str()?.into(),
            authority: uri.authority()?.to_string(),
            folder: folder.into(),
            name: name.into(),
            query: uri.query().unwrap_or_default().into(),
        })
    }

    fn reply_name(&self) -> String {
        let room = self.name.len().min(LONGEST_TOPIC - REPLY_SUFFIX.len());
        format!("{}{REPLY_SUFFIX}", &self.name[..room])
    }

    /// This has nothing of the owner's sign-in, so it can go into a message.
    fn public(&self, path: &str) -> String {
        let host = self.authority.rsplit('@').next().unwrap_or_default();
        format!("{}://{host}{}/{path}", self.scheme, self.folder)
    }

    /// The rest of the owner's query is for publishing, and would filter what we read.
    fn signed_in(&self, path: &str, parameter: Option<&str>) -> String {
        let Self {
            scheme,
            authority,
            folder,
            ..
        } = self;
        let query: Vec<&str> = self.auth_parameter().into_iter().chain(parameter).collect();
        format!("{scheme}://{authority}{folder}/{path}?{}", query.join("&"))
    }

    fn auth_parameter(&self) -> Option<&str> {
        self.query
            .split('&')
            .find(|pair| pair.to_lowercase().starts_with("auth"))
    }
}

impl Topic {
    pub fn of(channels: &Channels) -> Option<Self> {
        let url = channels.ntfy_url.clone()?;
        Some(Self {
            parts: Parts::of(&url),
            url,
            authorization: channels
                .ntfy_token
                .as_ref()
                .map(|token| format!("Authorization: Bearer {token}")),
            wants_buttons: channels.ntfy_buttons,
        })
    }

    /// Returns whether the alert's buttons went with it.
    pub async fn publish(&self, alert: &Alert) -> Result<bool> {
        let has_buttons = match alert
            .phone
            .as_ref()
            .filter(|phone| !phone.buttons.is_empty())
        {
            Some(phone) => self.check_buttons(!phone.spares_requests).await?.is_ok(),
            None => false,
        };
        let reply_url = self.reply_url().filter(|_| has_buttons);
        let (headers, text) = message::compose(alert, reply_url.as_deref());
        let headers: Vec<&str> = headers
            .iter()
            .chain(&self.authorization)
            .map(String::as_str)
            .collect();
        network::request(&self.url, &headers, Some(&text)).await?;
        Ok(has_buttons)
    }

    /// Whether buttons would be safe here, and with `tries_reply` whether they would work. It fails
    /// if the server cannot say now, or refuses our sign-in.
    pub async fn check_buttons(&self, tries_reply: bool) -> Result<Result<(), NoButtons>> {
        let parts = match &self.parts {
            _ if self.wants_buttons == Some(false) => return Ok(Err(NoButtons::TurnedOff)),
            None => return Ok(Err(NoButtons::NotATopic)),
            Some(parts) => parts,
        };
        let must_be_private =
            self.wants_buttons.is_none() && !secrecy::is_hard_to_guess(&parts.name);
        if must_be_private {
            let url = parts.public(&format!("{}/auth", parts.name));
            if !matches!(
                refusal(network::request(&url, &[], None).await)?,
                Some(401 | 403)
            ) {
                return Ok(Err(NoButtons::Guessable));
            }
        }
        let signs_in = self.authorization.is_some()
            || parts.authority.contains('@')
            || parts.auth_parameter().is_some();
        if tries_reply && (signs_in || must_be_private) {
            let (reply, headers) = (parts.reply_name(), self.headers());
            if refusal(self.reply("check").await)?.is_some() {
                return Ok(Err(NoButtons::CannotReply(reply)));
            }
            let url = parts.signed_in(&format!("{reply}/auth"), None);
            match refusal(network::request(&url, &headers, None).await)? {
                Some(401) if signs_in => bail!(BadStatus(401)),
                Some(_) => return Ok(Err(NoButtons::CannotRead(reply))),
                None => {}
            }
        }
        Ok(Ok(()))
    }

    /// Whether the settings alone leave buttons possible.
    pub fn may_have_buttons(&self) -> bool {
        self.parts.is_some() && self.wants_buttons != Some(false)
    }

    /// Does what a tap on a button does.
    pub async fn reply(&self, token: &str) -> Result<()> {
        let url = self.reply_url().context(NoButtons::NotATopic)?;
        network::request(&url, &[], Some(token)).await
    }

    /// The child prints each reply as a line, beginning with those of the last `span`, and an
    /// empty line now and then.
    pub async fn follow_replies(&self, span: Duration) -> Result<Child> {
        let parts = self.parts.as_ref().context(NoButtons::NotATopic)?;
        // A span needs no agreement between the server's clock and ours.
        let since = format!("since={}s", span.as_secs());
        let url = parts.signed_in(&format!("{}/raw", parts.reply_name()), Some(&since));
        network::stream(&url, &self.headers()).await
    }

    fn reply_url(&self) -> Option<String> {
        self.parts
            .as_ref()
            .map(|parts| parts.public(&parts.reply_name()))
    }

    fn headers(&self) -> Vec<&str> {
        self.authorization.as_deref().into_iter().collect()
    }
}

/// The status with which the server has refused a request. It fails if that says nothing lasting.
fn refusal(result: Result<()>) -> Result<Option<u16>> {
    let Err(error) = result else { return Ok(None) };
    match error.downcast_ref() {
        // A proxy that always fails this one request must not hold the alert back.
        Some(&BadStatus(status)) if !matches!(status, 429 | 502..=504) => Ok(Some(status)),
        _ => Err(error),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_address_in_a_button_has_no_sign_in_and_fits_a_topic() {
        let long = "a".repeat(64);
        for (url, reply) in [
            ("https://ntfy.example/t", "t-reply".to_owned()),
            ("https://me:p%40ss@ntfy.example/t?tags=x", "t-reply".into()),
            (
                "https://:tk_1@ntfy.example/t?auth=c2VjcmV0",
                "t-reply".into(),
            ),
            (
                &format!("https://ntfy.example/{long}"),
                format!("{}-reply", &long[..58]),
            ),
        ] {
            let parts = Parts::of(url).unwrap();
            assert_eq!(
                parts.public(&parts.reply_name()),
                format!("https://ntfy.example/{reply}")
            );
        }
        let parts = Parts::of("https://me:pw@ntfy.example/t?tags=x&auth=abc").unwrap();
        assert_eq!(
            parts.signed_in("r/raw", Some("since=1s")),
            "https://me:pw@ntfy.example/r/raw?auth=abc&since=1s"
        );
        assert!(Parts::of("https://ntfy.example/").is_none());
    }
}
