//! What another machine has said of itself.

use std::time::Duration;

use tokio::time::timeout;

use super::{Host, Link, News, Trouble};
use crate::report::{HostState, HostView, SessionView, Snapshot};

/// This leaves `status --all-hosts` the time to end within five seconds.
pub(crate) const ANSWER_TIME: Duration = Duration::from_millis(4500);

/// All that is known of another machine.
#[derive(Clone)]
pub(crate) struct Machine {
    pub view: HostView,
    pub sessions: Vec<SessionView>,
}

impl Machine {
    /// Asks once, and waits no longer than `ANSWER_TIME`.
    pub(crate) async fn ask(host: &Host) -> Self {
        let status = async {
            match Link::open(host, false).await?.next().await? {
                News::Status(machine) => Ok(*machine),
                News::Order(..) => Err(Trouble::unreadable()),
            }
        };
        let answer = timeout(ANSWER_TIME, status).await;
        answer
            .unwrap_or_else(|_| Err(Trouble::slow()))
            .unwrap_or_else(|trouble| Self::troubled(host, trouble))
    }

    /// Adds other machines to this machine's snapshot.
    pub(crate) fn join(mut snapshot: Snapshot, others: Vec<Self>) -> Snapshot {
        for machine in others {
            snapshot.sessions.extend(machine.sessions);
            snapshot.hosts.push(machine.view);
        }
        snapshot
    }

    pub(crate) fn troubled(host: &Host, Trouble { state, detail }: Trouble) -> Self {
        Self {
            view: HostView {
                host: host.to_string(),
                state,
                detail: Some(detail),
                watcher: None,
                servers: Vec::new(),
            },
            sessions: Vec::new(),
        }
    }

    pub(super) fn of(host: &Host, snapshot: Snapshot) -> Self {
        let enable = format!("`{} enable`", host.command());
        let detail = if snapshot.watcher.other_version {
            Some(format!(
                "Its watcher is another version of panekeep. Restart it with {enable}."
            ))
        } else if !snapshot.watcher.running {
            Some(format!(
                "No watcher is running there. Start one with {enable}."
            ))
        } else {
            let mut servers = snapshot.servers.iter();
            servers.find_map(|it| Some(format!("{}: {}", it.socket, it.error.as_ref()?)))
        };
        Self {
            view: HostView {
                host: host.to_string(),
                state: HostState::Ok,
                detail,
                watcher: Some(snapshot.watcher),
                servers: snapshot.servers,
            },
            sessions: snapshot.sessions,
        }
    }
}
