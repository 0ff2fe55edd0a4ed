//! Puts a request to whoever holds the lock, or to a daemon in this process when nobody does.

use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use tokio::sync::mpsc;
use tokio::time::{sleep, timeout};

use super::args::Options;
use crate::daemon::socket::{self, Peer};
use crate::daemon::{Ask, Handle, Request, Response, Role};
use crate::host;
use crate::store::{Flags, LockTaken, Paths, Settings};
use crate::tmux::discover;

/// This is longer than the watcher itself waits for tmux.
const PATIENCE: Duration = Duration::from_secs(8);
const SILENT: &str = "the watcher does not answer; is it suspended?";
/// Whoever takes the lock listens within this time, and whoever stops listening lets go of it.
const LOCK_PATIENCE: Duration = Duration::from_secs(3);
pub(super) const LOCK_POLL: Duration = Duration::from_millis(10);
/// This lets the process that a request was handed back for take the lock first.
const HANDOVER: Duration = Duration::from_millis(100);

#[derive(Debug, thiserror::Error)]
#[error("the watcher has stopped")]
pub(super) struct WatcherStopped;

pub(super) struct Connection {
    responses: mpsc::Receiver<Response>,
    /// `None` when another process answers.
    pub local: Option<Handle>,
    call: Call,
    /// The request was first accepted then.
    accepted_at: Option<Instant>,
    /// Another command has the request and has yet to respond, so it may end without reading it.
    may_be_unread: bool,
}

/// A request, and how to answer it ourselves.
#[derive(Clone)]
struct Call {
    request: Request,
    role: Role,
    flags: Flags,
    paths: Paths,
}

impl Connection {
    /// `role` is for the daemon that we start if no watcher is running.
    pub(super) async fn open(ask: Ask, role: Role, options: &Options) -> Result<Self> {
        Call::new(ask, role, options)?.place().await
    }

    /// Answers the request in this process. A command that holds the lock is asked to give it up.
    pub(super) async fn alone(ask: Ask, role: Role, options: &Options) -> Result<Self> {
        let (call, mut deadline) = (
            Call::new(ask, role, options)?,
            Instant::now() + LOCK_PATIENCE,
        );
        loop {
            let error = match call.start() {
                Err(error) if error.is::<LockTaken>() && Instant::now() < deadline => error,
                result => return result,
            };
            match timeout(
                LOCK_PATIENCE,
                socket::send(&call.paths, Some(&Request::new(Ask::Yield))),
            )
            .await
            {
                Ok(Some((Peer::Transient, _))) => deadline = Instant::now() + LOCK_PATIENCE,
                Ok(None) => {}
                _ => return Err(error),
            }
            sleep(LOCK_POLL).await;
        }
    }

    /// `None` when the daemon has no more to say. Unless the request is an order, this is safe to
    /// cancel.
    pub(super) async fn next(&mut self) -> Result<Option<Response>> {
        let response = self.responses.recv().await;
        self.interpret(response).await
    }

    /// Waits for a response that a healthy daemon gives at once.
    pub(super) async fn prompt(&mut self) -> Result<Response> {
        let response = timeout(PATIENCE, self.responses.recv())
            .await
            .context(SILENT)?;
        self.interpret(response).await?.context(WatcherStopped)
    }

    /// Passes `result` through, once nothing of ours is left in tmux.
    pub(super) async fn close<T>(mut self, result: Result<T>) -> Result<T> {
        self.leave().await?;
        result
    }

    async fn interpret(&mut self, response: Option<Response>) -> Result<Option<Response>> {
        let was_unread = std::mem::take(&mut self.may_be_unread);
        match response.or(was_unread.then_some(Response::HandedBack)) {
            Some(Response::Error(error)) => bail!(error),
            Some(Response::HandedBack) if self.call.role != Role::Errand => bail!(WatcherStopped),
            Some(Response::HandedBack) => {
                self.leave().await?;
                sleep(HANDOVER).await;
                self.call.request.waited =
                    self.accepted_at.map_or(Duration::ZERO, |at| at.elapsed());
                *self = Self {
                    accepted_at: self.accepted_at,
                    ..self.call.place().await?
                };
                Ok(Some(Response::Accepted))
            }
            response => {
                self.accepted_at =
                    self.accepted_at
                        .or(matches!(response, Some(Response::Accepted)).then(Instant::now));
                Ok(response)
            }
        }
    }

    /// Withdraws the request, and stops our own daemon.
    async fn leave(&mut self) -> Result<()> {
        self.responses.close();
        if let Some(handle) = self.local.take() {
            handle.stop().await
        } else {
            Ok(())
        }
    }
}

impl Call {
    fn new(ask: Ask, role: Role, options: &Options) -> Result<Self> {
        let narrows = !options
            .socket
            .iter()
            .any(|socket| socket == Path::new(Settings::ALL_SOCKETS));
        let sockets = options
            .socket
            .iter()
            .filter(|_| narrows)
            .map(|socket| discover::named(socket))
            .collect();
        let mut request = Request {
            sockets,
            dry_run: options.dry_run,
            ..Request::new(ask)
        };
        if role == Role::Errand {
            request.ancestors = host::ancestry(std::process::id())
                .map(|process| process.id.pid)
                .collect();
        }
        let role = if options.dry_run { Role::Look } else { role };
        Ok(Self {
            request,
            role,
            flags: options.flags(),
            paths: Paths::find()?,
        })
    }

    async fn place(&self) -> Result<Connection> {
        let deadline = Instant::now() + LOCK_PATIENCE;
        loop {
            match timeout(PATIENCE, socket::send(&self.paths, Some(&self.request)))
                .await
                .context(SILENT)?
            {
                Some((Peer::OtherVersion(other), _)) => bail!(other),
                // Another command follows no pane, so it is worth asking only to give an order.
                Some((Peer::Transient, _)) if !self.role.holds_lock() => return self.start(),
                Some((peer, responses)) => {
                    let may_be_unread = matches!(peer, Peer::Transient);
                    return Ok(Connection {
                        may_be_unread,
                        ..self.connection(responses, None)
                    });
                }
                None => match self.start() {
                    Err(error) if error.is::<LockTaken>() && Instant::now() < deadline => {
                        sleep(LOCK_POLL).await
                    }
                    result => return result,
                },
            }
        }
    }

    fn start(&self) -> Result<Connection> {
        let handle = Handle::start(
            self.role,
            self.paths.clone(),
            self.flags.clone(),
            crate::web::open,
        )?;
        Ok(self.connection(handle.requester().send(self.request.clone()), Some(handle)))
    }

    fn connection(&self, responses: mpsc::Receiver<Response>, local: Option<Handle>) -> Connection {
        Connection {
            responses,
            local,
            call: self.clone(),
            accepted_at: None,
            may_be_unread: false,
        }
    }
}
