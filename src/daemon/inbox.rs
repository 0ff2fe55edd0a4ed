//! Everything that wakes the loop.

use std::path::PathBuf;

use tokio::sync::mpsc;
use tokio::task::{JoinHandle, spawn_local};

use super::alerts::AlertInput;
use super::panes::{CensusResult, ServerInput, ServerKey};
use super::upkeep::{Failure, OwnFile, Successor};
use super::{Request, Response};
use crate::core::Event;

pub(super) enum Input {
    Core(Event),
    /// This ends a query that a status waits for, because it can change what the status says.
    Awaited(Event),
    Server(ServerKey, ServerInput),
    File(PathBuf),
    /// With `None`, the census panicked.
    Census(Option<Box<CensusResult>>),
    Alerts(AlertInput),
    Request(Box<Request>, mpsc::Sender<Response>),
    ClientLeft,
    Reload,
    FollowOwnFiles,
    Changed(OwnFile),
    /// A program that has replaced ours has had its trial.
    Tried(Result<Box<Successor>, Failure>),
    Stop,
}

#[derive(Clone)]
pub(super) struct Inbox(mpsc::UnboundedSender<Input>);

impl Inbox {
    pub(super) fn new() -> (Self, mpsc::UnboundedReceiver<Input>) {
        let (sender, inputs) = mpsc::unbounded_channel();
        (Self(sender), inputs)
    }

    /// Does nothing once the loop has ended.
    pub(super) fn send(&self, input: Input) {
        _ = self.0.send(input);
    }

    /// Runs the work beside the loop, and sends its result.
    pub(super) fn expect(&self, work: impl Future<Output = Input> + 'static) -> JoinHandle<()> {
        let inbox = self.clone();
        spawn_local(async move { inbox.send(work.await) })
    }
}
