//! Puts a request to the running watcher, or to one of our own when there is none.

use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use tokio::sync::mpsc;

use super::args::Options;
use crate::store::{Paths, Settings};
use crate::tmux::discover;
use crate::watcher::{Ask, Handle, Request, Response, Role, socket};

/// Longer than the watcher itself waits for tmux.
const PATIENCE: Duration = Duration::from_secs(8);

#[derive(Debug, thiserror::Error)]
#[error("the watcher has stopped")]
pub struct WatcherStopped;

pub struct Connection {
    responses: mpsc::Receiver<Response>,
    /// `None` when another process answers.
    pub local: Option<Handle>,
}

impl Connection {
    /// `role` is for the watcher that we start if none is running.
    pub async fn open(ask: Ask, role: Role, options: &Options) -> Result<Self> {
        let request = request(ask, options);
        match socket::send(&Paths::find()?, &request).await {
            Some(responses) => Ok(Self { responses, local: None }),
            None => Self::start(request, role, options),
        }
    }

    pub fn alone(ask: Ask, role: Role, options: &Options) -> Result<Self> {
        Self::start(request(ask, options), role, options)
    }

    fn start(request: Request, role: Role, options: &Options) -> Result<Self> {
        let handle = Handle::start(
            if options.dry_run { Role::Look } else { role },
            Paths::find()?,
            options.flags(),
            crate::web::open,
        )?;
        Ok(Self { responses: handle.send(request), local: Some(handle) })
    }

    /// `None` when the watcher has no more to say. Safe to cancel.
    pub async fn next(&mut self) -> Result<Option<Response>> {
        match self.responses.recv().await {
            Some(Response::Error(error)) => bail!(error),
            response => Ok(response),
        }
    }

    /// For a response that a healthy watcher gives at once.
    pub async fn prompt(&mut self) -> Result<Response> {
        let response = tokio::time::timeout(PATIENCE, self.next()).await;
        response.context("the watcher does not answer; is it suspended?")??.context(WatcherStopped)
    }

    /// Passes `result` through, once nothing of ours is left in tmux.
    pub async fn close<T>(self, result: Result<T>) -> Result<T> {
        if let Some(handle) = self.local {
            handle.stop().await?;
        }
        result
    }
}

fn request(ask: Ask, options: &Options) -> Request {
    let narrows = !options.socket.iter().any(|socket| socket == Path::new(Settings::ALL_SOCKETS));
    let sockets = options.socket.iter().filter(|_| narrows).map(|socket| discover::named(socket)).collect();
    Request { ask, sockets, dry_run: options.dry_run, pid: std::process::id() }
}
