//! Where its owner keeps a session that ran in their own tmux, and so where it comes back.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::core::context::Context;
use crate::host::ProcessId;
use crate::tmux::PaneId;

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Origin {
    pub socket: PathBuf,
    pub server: ProcessId,
    pub tmux_session: String,
    pub window_index: usize,
    pub pane: PaneId,
    /// The server has gone or has refused a launch, so the session uses one of ours.
    pub is_lost: bool,
}

impl Origin {
    /// Whether the next launch goes there, as far as is known yet.
    pub(super) fn takes_launch(&self, context: &Context) -> bool {
        let servers = &context.servers;
        let may_live = match servers.listing(&self.socket) {
            _ if !servers.is_settled(&self.socket) => true,
            Some(listing) => listing.process == Some(self.server),
            // A launch of an earlier watcher's may run there unseen.
            None => servers.error(&self.socket).is_some(),
        };
        context.config.revives_in_place && !self.is_lost && may_live
    }
}
