//! The stand-in for Claude Code's service: a proxy that answers every request itself.

pub mod account;
mod environments;
mod model;
mod proxy;
mod remote;
mod reply;

use std::fs::File;
use std::io::Write;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use anyhow::{Result, bail};
use http_body_util::BodyExt;
use hyper::Request;
use hyper::body::Incoming;
use serde_json::Value;

pub use self::proxy::{Listener, PORT};
pub use self::remote::PhoneMessage;
use self::reply::Reply;
use crate::faults::LinkFault;
use crate::folder::Folder;

/// Where the lab's `phone` command posts a [`PhoneMessage`].
pub const PHONE_PATH: &str = "/lab/phone";

struct Service {
    folder: Folder,
    events: File,
    sessions: remote::Sessions,
    environments: environments::Environments,
}

impl Service {
    fn new(folder: Folder) -> Result<Self> {
        let events = File::options()
            .append(true)
            .open(folder.path("events.jsonl"))?;
        Ok(Self {
            folder,
            events,
            sessions: remote::Sessions::default(),
            environments: environments::Environments::default(),
        })
    }

    /// An error closes the connection with no answer.
    async fn answer(self: Arc<Self>, request: Request<Incoming>) -> Result<Reply> {
        let (head, body) = request.into_parts();
        let body: Value =
            serde_json::from_slice(&body.collect().await?.to_bytes()).unwrap_or_default();
        // The phone has a network of its own, so no fault stops it.
        if head.uri.path() == PHONE_PATH {
            return Ok(remote::phone(&self, serde_json::from_value(body)?));
        }
        let link = LinkFault::load(&self.folder, None);
        if link == LinkFault::Offline {
            bail!("offline");
        }
        match head.uri.path().split('/').skip(1).collect::<Vec<_>>()[..] {
            ["v1", "messages"] => Ok(model::answer(&self, body).await),
            ["v1", "environments", ref rest @ ..] => {
                Ok(environments::answer(&self, &head.method, rest, &body, link))
            }
            // The same sessions also go by their older names.
            ["v1", "code", "sessions"] | ["v1", "sessions"] => Ok(remote::create(&self, &body)),
            ["v1", "code", "sessions", id, ref rest @ ..]
            | ["v1", "sessions", id, ref rest @ ..] => {
                let request = (head.uri.query().unwrap_or_default(), &body);
                remote::answer(&self, &id.replace("session_", "cse_"), rest, request)
            }
            ref path => Ok(account::answer(path, link)),
        }
    }

    /// Tests judge by these lines what really reached the service.
    fn record(&self, event: &str, mut fields: Value) {
        fields["event"] = event.into();
        fields["at"] = since_epoch().as_secs_f64().into();
        (&self.events)
            .write_all(format!("{fields}\n").as_bytes())
            .expect("cannot write events.jsonl");
    }
}

fn since_epoch() -> Duration {
    SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default()
}

fn new_id(prefix: &str) -> String {
    format!(
        "{prefix}_{}",
        &uuid::Uuid::new_v4().simple().to_string()[..24]
    )
}
