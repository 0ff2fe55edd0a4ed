//! The way back to one client.

use tokio::sync::mpsc;
use tokio_util::task::AbortOnDropHandle;

use crate::daemon::Response;
use crate::daemon::inbox::{Inbox, Input};

/// The client's wait ends when this is dropped, and the loop is woken if the client leaves first.
pub(super) struct Responder {
    sender: mpsc::Sender<Response>,
    _departure: AbortOnDropHandle<()>,
}

impl Responder {
    pub(super) fn new(sender: mpsc::Sender<Response>, inbox: &Inbox) -> Self {
        let watched = sender.clone();
        let departure = inbox.expect(async move {
            watched.closed().await;
            Input::ClientLeft
        });
        Self {
            sender,
            _departure: AbortOnDropHandle::new(departure),
        }
    }

    /// Returns false if the client has left or has fallen behind. It is never waited for.
    pub(super) fn send(&self, response: Response) -> bool {
        self.sender.try_send(response).is_ok()
    }

    pub(super) fn has_left(&self) -> bool {
        self.sender.is_closed()
    }

    pub(super) fn has_read_all(&self) -> bool {
        self.sender.capacity() == self.sender.max_capacity()
    }
}
