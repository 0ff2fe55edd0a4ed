//! Starts a daemon in this process, and talks to it.

use std::rc::Rc;

use anyhow::Result;
use tokio::sync::mpsc;
use tokio::task::JoinHandle;

use super::event_loop::EventLoop;
use super::inbox::{Inbox, Input};
use super::lanes::Lanes;
use super::page::OpenPage;
use super::setup::Setup;
use super::upkeep::{self, Stamp};
use super::{Ask, Request, Response, Role};
use crate::host;
use crate::store::{Flags, Lock, Paths, Settings};

/// A client that has this many responses unread is dropped, so that it cannot slow the daemon or
/// grow it.
const CLIENT_BACKLOG: usize = 4096;

pub(crate) struct Handle {
    inbox: Inbox,
    task: JoinHandle<()>,
}

/// It puts requests to the daemon that runs in this process.
#[derive(Clone)]
pub(crate) struct Requester(Inbox);

impl Requester {
    pub(super) fn new(inbox: &Inbox) -> Self {
        Self(inbox.clone())
    }

    pub(crate) fn ask(&self, ask: Ask) -> mpsc::Receiver<Response> {
        self.send(Request::new(ask))
    }

    pub(crate) fn send(&self, request: Request) -> mpsc::Receiver<Response> {
        let (responder, responses) = mpsc::channel(CLIENT_BACKLOG);
        self.0.send(Input::Request(request.into(), responder));
        responses
    }
}

impl Handle {
    /// It fails with `LockTaken` if the role needs the lock and another process has it.
    pub(crate) fn start(
        role: Role,
        paths: Paths,
        flags: Flags,
        open_page: OpenPage,
    ) -> Result<Self> {
        let settings_stamp = Stamp::of(&paths.config_file());
        let settings = Settings::load(&paths, &flags)?;
        let (lock, inherited) = match (role == Role::Watch).then(upkeep::receive).flatten() {
            Some(it) => (Some(it.lock), Some((it.socket, it.inheritance))),
            None => (
                role.holds_lock().then(|| Lock::take(&paths)).transpose()?,
                None,
            ),
        };
        host::raise_descriptor_limit();
        if role != Role::Look {
            paths.create_state_folder()?;
            paths.sweep_meeting_points();
        }
        let (inbox, inputs) = Inbox::new();
        let program = match role {
            Role::Watch => host::program::lasting_path()?,
            _ => std::env::current_exe()?,
        };
        let (build, lanes) = (host::file_identity(&program), Rc::new(Lanes::new()?));
        let setup = Setup {
            role,
            paths,
            flags,
            settings,
            settings_stamp,
            settings_error: None,
            installed: program.clone(),
            program,
            handover: None,
            build,
            inbox: inbox.clone(),
            lanes,
        };
        let event_loop = EventLoop::new(setup, lock, inherited, open_page)?;
        Ok(Self {
            inbox,
            task: tokio::task::spawn_local(event_loop.run(inputs)),
        })
    }

    pub(crate) fn requester(&self) -> Requester {
        Requester::new(&self.inbox)
    }

    /// From now on, it reloads its settings when they change, and hands over when its program is
    /// replaced.
    pub(crate) fn follow_own_files(&self) {
        self.inbox.send(Input::FollowOwnFiles);
    }

    pub(crate) fn reload(&self) {
        self.inbox.send(Input::Reload);
    }

    /// Returns once nothing of ours is left in tmux.
    pub(crate) async fn stop(self) -> Result<()> {
        self.inbox.send(Input::Stop);
        Ok(self.task.await?)
    }
}
