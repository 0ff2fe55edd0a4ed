//! Starts a watcher in this process, and talks to it.

use std::collections::BTreeMap;

use anyhow::Result;
use sd_notify::NotifyState;
use tokio::sync::mpsc;
use tokio::task::JoinHandle;

use super::alerts::Alerts;
use super::clients::Clients;
use super::discovery::Discovery;
use super::event_loop::{Inbox, Input, Role, Watcher};
use super::keep::Keep;
use super::page::{OpenPage, PageHost};
use super::reachability::Reachability;
use super::{Ask, Request, Response, clock, socket};
use crate::code::Code;
use crate::core::Moment;
use crate::store::{Entry, Flags, Journal, Lock, Memories, Paths, Settings};

/// A client that has this many responses unread is dropped, so that it cannot slow the watcher or grow it.
const CLIENT_BACKLOG: usize = 4096;

/// A watcher that runs in this process.
pub struct Handle {
    inbox: Inbox,
    task: JoinHandle<()>,
    listener: Option<socket::Listener>,
}

/// For a client in the watcher's own process.
pub struct Requester(pub(super) Inbox);

impl Requester {
    pub fn ask(&self, ask: Ask) -> mpsc::Receiver<Response> {
        submit(&self.0, Request { ask, sockets: Vec::new(), dry_run: false, pid: std::process::id() })
    }
}

impl Handle {
    pub fn start(role: Role, paths: Paths, flags: Flags, open_page: OpenPage) -> Result<Self> {
        let settings = Settings::load(&paths, &flags)?;
        let lock = role.holds_lock().then(|| Lock::take(&paths)).transpose()?;
        if role != Role::Look {
            crate::host::raise_descriptor_limit();
            paths.create_state_folder()?;
            paths.sweep_meeting_points();
        }
        let (inbox, inputs) = mpsc::unbounded_channel();
        let listener = (role == Role::Watch).then(|| socket::Listener::open(&paths, inbox.clone())).transpose()?;
        let program = std::env::current_exe()?;
        let watcher = Watcher {
            role,
            flags,
            settings,
            build: crate::host::file_identity(&program),
            program,
            alerts: if role == Role::Watch { Alerts::load(&paths) } else { Alerts::default() },
            watchdog: sd_notify::watchdog_enabled()
                .filter(|_| role == Role::Watch)
                .map(|limit| (Moment::ZERO, limit / 2)),
            servers: BTreeMap::new(),
            discovery: Discovery::default(),
            memories: Memories::load(&paths)?,
            journal: Journal::new(&paths),
            reachability: Reachability::new(role, &inbox),
            keep: Keep::load(&paths),
            clients: Clients::default(),
            page: PageHost::new(open_page),
            rescan_at: clock::now(),
            store_error: None,
            inbox: inbox.clone(),
            paths,
            _lock: lock,
        };
        if role == Role::Watch {
            watcher.journal.append_quietly(&Entry::own(Code::WatcherStarted, "The watcher started."));
            _ = sd_notify::notify(&[NotifyState::Ready]);
        }
        Ok(Self { inbox, task: tokio::task::spawn_local(watcher.run(inputs)), listener })
    }

    pub fn send(&self, request: Request) -> mpsc::Receiver<Response> {
        submit(&self.inbox, request)
    }

    pub fn reload(&self) {
        _ = self.inbox.send(Input::Reload);
    }

    /// Returns once nothing of ours is left in tmux.
    pub async fn stop(self) -> Result<()> {
        drop(self.listener);
        _ = self.inbox.send(Input::Stop);
        Ok(self.task.await?)
    }
}

pub(super) fn submit(inbox: &Inbox, request: Request) -> mpsc::Receiver<Response> {
    let (responder, responses) = mpsc::channel(CLIENT_BACKLOG);
    _ = inbox.send(Input::Request(request, responder));
    responses
}
