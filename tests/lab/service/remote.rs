//! Remote Control: sessions, and the event stream that is each one's link.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use anyhow::{Result, bail};
use serde_json::{Value, json};

use super::reply::{self, Events, Reply};
use super::{Service, new_id};
use crate::faults::LinkFault;

/// Claude Code reads only the expiry from it: `{}`, then `{"exp":4102444800}`.
const WORKER_TOKEN: &str = "e30.eyJleHAiOjQxMDI0NDQ4MDB9.lab";
/// Also how soon a link notices a new fault.
const HEARTBEAT: Duration = Duration::from_millis(200);
const REFUSAL: &str = "lab_fault";

#[derive(Default)]
pub struct Sessions(Mutex<HashMap<String, Session>>);

#[derive(Default)]
struct Session {
    title: Option<String>,
    epoch: u64,
}

impl Sessions {
    fn with<T>(&self, id: &str, act: impl FnOnce(&mut Session) -> T) -> T {
        act(self.0.lock().expect("no holder panics").entry(id.into()).or_default())
    }
}

pub fn create(service: &Service, request: &Value) -> Reply {
    let (id, title) = (new_id("cse"), request["title"].as_str());
    if let LinkFault::Status(status) = LinkFault::load(&service.folder, title) {
        return reply::error(status, REFUSAL);
    }
    service.sessions.with(&id, |session| session.title = title.map(String::from));
    service.record("created", json!({ "session": id, "title": title }));
    reply::ok(json!({ "session": { "id": id } }))
}

pub fn answer(service: &Arc<Service>, id: &str, action: &[&str]) -> Result<Reply> {
    Ok(match (fault(service, id), action) {
        (LinkFault::Offline, _) => bail!("offline"),
        (LinkFault::Status(status), _) => reply::error(status, REFUSAL),
        (LinkFault::Drop, ["worker", "events", "stream"]) => {
            service.record("dropped", json!({ "session": id }));
            reply::error(404, REFUSAL)
        }
        // The stream asks for a new token, which never comes.
        (LinkFault::Stall, ["worker", "events", "stream"]) => reply::error(401, REFUSAL),
        (LinkFault::Stall, ["bridge"]) => reply::error(503, REFUSAL),
        (_, ["worker", "events", "stream"]) => {
            let (events, reply) = reply::stream();
            tokio::spawn(hold_link(service.clone(), id.into(), events));
            reply
        }
        (_, ["bridge"]) => {
            let epoch = service.sessions.with(id, |session| {
                session.epoch += 1;
                session.epoch
            });
            reply::ok(json!({
                "api_base_url": "https://api.anthropic.com",
                "expires_in": 86_400,
                "worker_epoch": epoch,
                "worker_jwt": WORKER_TOKEN,
            }))
        }
        (_, [verb @ ("archive" | "unarchive")]) => {
            service.record(&format!("{verb}d"), json!({ "session": id }));
            reply::ok(json!({}))
        }
        (_, []) => reply::ok(json!({ "session": { "id": id, "status": "active" } })),
        _ => reply::ok(json!({})),
    })
}

async fn hold_link(service: Arc<Service>, id: String, events: Events) {
    service.record("connected", json!({ "session": id }));
    while fault(&service, &id) == LinkFault::Up && events.is_open_after(HEARTBEAT).await {
        events.keep_alive();
    }
    service.record("disconnected", json!({ "session": id }));
}

fn fault(service: &Service, id: &str) -> LinkFault {
    LinkFault::load(&service.folder, service.sessions.with(id, |session| session.title.clone()).as_deref())
}
