//! Server mode: each `claude remote-control` registers an environment, and polls it for sessions
//! that need a worker.

use std::collections::VecDeque;
use std::sync::{Mutex, MutexGuard};

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use hyper::Method;
use serde_json::{Value, json};

use super::remote::{REFUSAL, WORKER_TOKEN};
use super::reply::{self, Reply};
use super::{Service, new_id};
use crate::faults::LinkFault;

/// The one that registered last is last. None ever expires.
#[derive(Default)]
pub struct Environments(Mutex<Vec<Environment>>);

struct Environment {
    id: String,
    /// These sessions wait for a worker.
    waiting: VecDeque<String>,
}

impl Environments {
    pub fn newest(&self) -> Option<String> {
        self.all().last().map(|environment| environment.id.clone())
    }

    /// Has the environment's server start a worker for this session.
    pub fn queue(&self, id: &str, session: &str) {
        let mut all = self.all();
        if let Some(Environment { waiting, .. }) = all.iter_mut().find(|it| it.id == id)
            && !waiting.iter().any(|other| other == session)
        {
            waiting.push_back(session.into());
        }
    }

    fn take(&self, id: &str) -> Option<Environment> {
        self.all().extract_if(.., |it| it.id == id).next()
    }

    fn all(&self) -> MutexGuard<'_, Vec<Environment>> {
        self.0.lock().expect("no holder panics")
    }
}

pub fn answer(
    service: &Service,
    method: &Method,
    path: &[&str],
    body: &Value,
    link: LinkFault,
) -> Reply {
    let environments = &service.environments;
    match (link, path) {
        (LinkFault::Status(status), _) => reply::error(status, REFUSAL),
        (_, ["bridge"]) => {
            let asked = body["environment_id"].as_str();
            let fresh = || Environment {
                id: new_id("env"),
                waiting: VecDeque::new(),
            };
            let environment = asked
                .and_then(|id| environments.take(id))
                .unwrap_or_else(fresh);
            let id = environment.id.clone();
            environments.all().push(environment);
            service.record("registered", json!({ "environment": id, "asked": asked }));
            reply::ok(json!({ "environment_id": id, "environment_secret": "placeholder" }))
        }
        (_, ["bridge", id]) if method == Method::DELETE => {
            environments.take(id);
            service.record("deregistered", json!({ "environment": id }));
            reply::ok(json!({}))
        }
        (_, [id, "bridge", "reconnect"]) => {
            let session = body["session_id"]
                .as_str()
                .unwrap_or_default()
                .replace("session_", "cse_");
            service.record("requeued", json!({ "session": session }));
            environments.queue(id, &session);
            reply::ok(json!({}))
        }
        (_, [id, "work", "poll"]) => {
            let next = environments
                .all()
                .iter_mut()
                .find(|it| it.id == *id)
                .and_then(|it| it.waiting.pop_front());
            reply::ok(next.map_or(Value::Null, |session| work(service, id, &session)))
        }
        _ => reply::ok(json!({ "lease_extended": true, "state": "active" })),
    }
}

fn work(service: &Service, environment: &str, session: &str) -> Value {
    service.record(
        "dispatched",
        json!({ "session": session, "environment": environment }),
    );
    let secret = json!({
        "api_base_url": "https://api.anthropic.com",
        "auth": [],
        "session_ingress_token": WORKER_TOKEN,
        "sources": [],
        "use_code_sessions": true,
        "version": 1,
    });
    json!({
        "data": { "id": session, "type": "session" },
        "environment_id": environment,
        "id": new_id("work"),
        "secret": URL_SAFE_NO_PAD.encode(secret.to_string()),
        "state": "queued",
        "type": "work",
    })
}
