//! The identities that the core deals in.

use std::fmt;
use std::path::Path;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::tmux::PaneId;

/// It outlasts a session's name, its pane and its process.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub struct SessionId(u64);

/// One command or browser request that waits for an answer. It is never reused.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct ClientId(pub u64);

/// Ties an answer to its query, so that a late one cannot be taken for a later query's.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Ticket(pub(super) u64);

/// The path that a tmux server listens on. It is shared, because every event from a pane names it.
pub type Socket = Arc<Path>;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct PaneAddress {
    pub pane: PaneId,
    pub socket: Socket,
}

impl SessionId {
    /// The same origin gives the same id in every build, so a watcher and a `status` that looks for
    /// itself agree.
    pub(super) fn of(origin: fmt::Arguments) -> Self {
        let mix = |hash: u64, byte: u8| (hash ^ u64::from(byte)).wrapping_mul(0x0100_0000_01b3);
        Self(origin.to_string().bytes().fold(0xcbf2_9ce4_8422_2325, mix))
    }
}

impl fmt::Display for SessionId {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "{:016x}", self.0)
    }
}

impl From<SessionId> for String {
    fn from(id: SessionId) -> Self {
        id.to_string()
    }
}

impl TryFrom<String> for SessionId {
    type Error = std::num::ParseIntError;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        u64::from_str_radix(&text, 16).map(Self)
    }
}
