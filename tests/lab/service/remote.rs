//! Remote Control: sessions, and the event stream that is each one's link.

use std::collections::{HashMap, VecDeque};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use anyhow::{Result, bail};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::reply::{self, Events, Reply};
use super::{Service, new_id};
use crate::faults::LinkFault;

/// Claude Code reads only the expiry from it: `{}`, then `{"exp":4102444800}`.
pub const WORKER_TOKEN: &str = "e30.eyJleHAiOjQxMDI0NDQ4MDB9.lab";
/// Also how soon a link notices a new fault.
const HEARTBEAT: Duration = Duration::from_millis(200);
pub const REFUSAL: &str = "lab_fault";

#[derive(Default)]
pub struct Sessions(Mutex<HashMap<String, Session>>);

#[derive(Default)]
struct Session {
    title: Option<String>,
    /// `None` for an id that was only asked about, which the phone cannot pick.
    created: Option<Instant>,
    epoch: u64,
    /// What the phone has sent that no stream has carried yet.
    waiting: VecDeque<String>,
    delivered: u64,
    /// Only a server's session has one.
    environment: Option<String>,
    /// A server's worker keeps its transcript here, and reads it back.
    transcript: Vec<Value>,
    open_streams: usize,
}

/// A message from the phone. It goes to the newest session that matches.
#[derive(clap::Args, Serialize, Deserialize)]
pub struct PhoneMessage {
    /// It scripts the model like any prompt
    text: String,
    /// The remote session's id, or `new` to have the newest server start one
    #[arg(long, value_name = "ID")]
    to: Option<String>,
    /// The remote session's title
    #[arg(long, conflicts_with = "to")]
    title: Option<String>,
}

impl Sessions {
    fn with<T>(&self, id: &str, act: impl FnOnce(&mut Session) -> T) -> T {
        act(self
            .0
            .lock()
            .expect("no holder panics")
            .entry(id.into())
            .or_default())
    }

    fn newest(&self, is_wanted: impl Fn(&str, &Session) -> bool) -> Option<String> {
        let sessions = self.0.lock().expect("no holder panics");
        let wanted = sessions
            .iter()
            .filter(|(id, session)| session.created.is_some() && is_wanted(id, session));
        wanted
            .max_by_key(|(_, session)| session.created)
            .map(|(id, _)| id.clone())
    }
}

pub fn create(service: &Service, request: &Value) -> Reply {
    let title = request["title"].as_str();
    if let LinkFault::Status(status) = LinkFault::load(&service.folder, title) {
        return reply::error(status, REFUSAL);
    }
    describe(
        service,
        &add_session(service, title, request["environment_id"].as_str()),
    )
}

fn add_session(service: &Service, title: Option<&str>, environment: Option<&str>) -> String {
    let id = new_id("cse");
    service.sessions.with(&id, |session| {
        session.title = title.map(String::from);
        session.environment = environment.map(String::from);
        session.created = Some(Instant::now());
    });
    service.record(
        "created",
        json!({ "session": id, "title": title, "environment": environment }),
    );
    call_for_worker(service, &id);
    id
}

/// Does nothing for a session that has a worker, or no server.
fn call_for_worker(service: &Service, id: &str) {
    let unserved = |session: &mut Session| {
        session
            .environment
            .clone()
            .filter(|_| session.open_streams == 0)
    };
    if let Some(environment) = service.sessions.with(id, unserved) {
        service.environments.queue(&environment, id);
    }
}

/// A server reads the fields at the top, and a session those under `session`.
fn describe(service: &Service, id: &str) -> Reply {
    let environment = service
        .sessions
        .with(id, |session| session.environment.clone());
    let mut fields = json!({ "id": id, "status": "active", "environment_id": environment });
    fields["session"] = fields.clone();
    fields["id"] = id.replace("cse_", "session_").into();
    reply::ok(fields)
}

pub fn phone(service: &Service, PhoneMessage { text, to, title }: PhoneMessage) -> Reply {
    // Claude Code shows an id under its older name.
    let to = to.map(|id| match service.environments.newest() {
        Some(environment) if id == "new" => add_session(service, None, Some(&environment)),
        _ => id.replace("session_", "cse_"),
    });
    let found = service.sessions.newest(|id, session| {
        to.as_ref().is_none_or(|to| to == id) && (title.is_none() || title == session.title)
    });
    let Some(id) = found else {
        return reply::error(404, "no_such_session");
    };
    service.record("phoned", json!({ "session": id, "text": text }));
    service
        .sessions
        .with(&id, |session| session.waiting.push_back(text));
    call_for_worker(service, &id);
    reply::ok(json!({ "session": id }))
}

pub fn answer(
    service: &Arc<Service>,
    id: &str,
    action: &[&str],
    (query, body): (&str, &Value),
) -> Result<Reply> {
    Ok(match (fault(service, id), action) {
        (LinkFault::Offline, _) => bail!("offline"),
        (LinkFault::Status(status), _) => reply::error(status, REFUSAL),
        (LinkFault::Stale, _) => conflict("epoch_stale"),
        (LinkFault::Archived, _) => conflict("session_not_active"),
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
        (_, ["worker", "internal-events"]) => service.sessions.with(id, |session| {
            for event in body["events"].as_array().into_iter().flatten() {
                let mut event = event.clone();
                event["event_id"] = uuid::Uuid::new_v4().to_string().into();
                session.transcript.push(event);
            }
            let is_read = body.is_null() && !query.contains("subagents=true");
            reply::ok(json!({ "data": if is_read { &session.transcript[..] } else { &[] } }))
        }),
        (_, ["bridge"] | ["worker", "register"]) => {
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
        (_, []) => describe(service, id),
        _ => reply::ok(json!({})),
    })
}

fn conflict(reason: &str) -> Reply {
    let mut reply = reply::error(409, REFUSAL);
    reply
        .headers_mut()
        .insert("x-ccr-conflict-reason", reason.try_into().expect("ASCII"));
    reply
}

async fn hold_link(service: Arc<Service>, id: String, events: Events) {
    service
        .sessions
        .with(&id, |session| session.open_streams += 1);
    service.record("connected", json!({ "session": id }));
    while events.is_open_after(HEARTBEAT).await {
        match fault(&service, &id) {
            LinkFault::Up => {
                events.keep_alive();
                deliver(&service, &id, &events);
            }
            LinkFault::Deaf => events.keep_alive(),
            LinkFault::Silent => {}
            _ => break,
        }
    }
    service
        .sessions
        .with(&id, |session| session.open_streams -= 1);
    service.record("disconnected", json!({ "session": id }));
}

/// Writes each waiting message to the stream, once.
fn deliver(service: &Service, id: &str, events: &Events) {
    service.sessions.with(id, |session| {
        for text in session.waiting.drain(..) {
            session.delivered += 1;
            let uuid = uuid::Uuid::new_v4().to_string();
            let event = json!({
                "event_id": uuid,
                "event_type": "user",
                "sequence_num": session.delivered,
                "source": "client",
                "payload": {
                    "type": "user",
                    "uuid": uuid,
                    "session_id": id,
                    // Without this, Claude Code takes it for a message from another session.
                    "client_platform": "ios",
                    "message": { "role": "user", "content": text },
                },
            });
            events.send_numbered("client_event", session.delivered, event);
            service.record("delivered", json!({ "session": id, "text": text }));
        }
    });
}

fn fault(service: &Service, id: &str) -> LinkFault {
    LinkFault::load(
        &service.folder,
        service
            .sessions
            .with(id, |session| session.title.clone())
            .as_deref(),
    )
}
