//! What is known of each tmux server.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use super::{SessionId, Socket};
use crate::host::ProcessId;
use crate::tmux::{Feed, PaneId, ServerId};

pub enum ServerNews {
    /// The executor is looking for new sessions there, and its answer will follow.
    Scanning,
    /// Every pane in it that runs Claude Code has been announced before this.
    Listed(ServerListing),
    /// It does not answer. Every stream has ended, and every open request with it.
    Failed(String),
    /// Nothing listens on the socket.
    Gone,
    /// The executor no longer follows this socket.
    Dropped,
}

#[derive(Clone)]
pub struct ServerListing {
    pub id: ServerId,
    pub process: Option<ProcessId>,
    pub version: String,
    pub feed: Feed,
    pub panes: BTreeSet<PaneId>,
    pub kept_panes: Vec<KeptPane>,
    /// The server runs, and nothing in it does.
    pub is_empty: bool,
    /// Closing one window or one session would end the server, which then looks the same as a
    /// crash.
    pub ends_with_one_close: bool,
}

/// The pane that we made for a kept session.
#[derive(Clone, Copy)]
pub struct KeptPane {
    pub id: PaneId,
    /// On a server of ours it is not marked, because that has only one session.
    pub session: Option<SessionId>,
    /// `None` once the pane is dead.
    pub process: Option<ProcessId>,
}

#[derive(Default)]
pub struct Server {
    /// The last listing is kept while the server does not answer.
    pub listing: Option<ServerListing>,
    pub error: Option<String>,
    /// A scan or a closing is under way, so the listing is about to change.
    pub(super) is_changing: bool,
}

#[derive(Default)]
pub(super) struct Servers {
    servers: BTreeMap<Socket, Server>,
    /// Before the first census, a server that we do not know of may still exist.
    pub has_census: bool,
}

impl Servers {
    pub(super) fn handle(&mut self, socket: &Socket, news: ServerNews) {
        let server = self.servers.entry(socket.clone()).or_default();
        *server = match news {
            ServerNews::Scanning => Server {
                is_changing: true,
                ..std::mem::take(server)
            },
            ServerNews::Listed(listing) => Server {
                listing: Some(listing),
                ..Server::default()
            },
            ServerNews::Failed(error) => Server {
                listing: server.listing.take(),
                error: Some(error),
                is_changing: false,
            },
            ServerNews::Gone => Server::default(),
            ServerNews::Dropped => {
                self.servers.remove(socket);
                return;
            }
        };
    }

    pub(super) fn expect_change(&mut self, socket: &Socket) {
        self.servers.entry(socket.clone()).or_default().is_changing = true;
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = (&Socket, &Server)> {
        self.servers.iter()
    }

    pub(super) fn listing(&self, socket: &Path) -> Option<&ServerListing> {
        self.servers.get(socket)?.listing.as_ref()
    }

    pub(super) fn error(&self, socket: &Path) -> Option<&str> {
        self.servers.get(socket)?.error.as_deref()
    }

    /// Whether what we know of this socket can be acted on.
    pub(super) fn is_settled(&self, socket: &Path) -> bool {
        self.has_census
            && self
                .servers
                .get(socket)
                .is_none_or(|server| !server.is_changing)
    }

    /// Whether a server may have a pane that we have not been told of.
    pub(super) fn may_hide_panes(&self) -> bool {
        !self.are_all_settled() || self.servers.values().any(|server| server.error.is_some())
    }

    pub(super) fn are_all_settled(&self) -> bool {
        self.has_census && self.servers.values().all(|server| !server.is_changing)
    }
}
