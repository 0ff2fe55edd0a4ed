//! Ends our own servers when they are no longer needed.

use tokio::task::spawn_local;

use super::Kept;
use crate::core::Phase;
use crate::tmux::{self, own};
use crate::watcher::event_loop::{Input, Watcher};

impl Watcher {
    /// Ends each server of ours in which nothing runs or will. That of a stuck session stays, to show its last screen.
    pub(super) fn close_empty_servers(&mut self) {
        for slot in
            self.servers.values_mut().filter(|slot| !slot.is_scanning && !slot.is_closing && slot.error.is_none())
        {
            let Some(name) = self.paths.owner_of(&slot.socket) else { continue };
            let needs_server = |kept: &Kept| match &kept.record.run {
                Some(run) => run.place.as_ref().is_some_and(|place| place.socket == slot.socket),
                None => !matches!(kept.keeper.life.phase, Phase::Stopped(_)),
            };
            if self.keep.sessions.get(name).is_some_and(needs_server) {
                continue;
            }
            if slot.listing.is_none() {
                _ = std::fs::remove_file(&slot.socket);
            } else if slot.is_empty() {
                slot.is_closing = true;
                let (tmux, socket, inbox) = (self.settings.tmux.clone(), slot.socket.clone(), self.inbox.clone());
                spawn_local(async move {
                    own::close(tmux, socket.clone()).await;
                    _ = inbox.send(Input::Closed(socket));
                });
            }
        }
    }

    pub(in crate::watcher) fn handle_closed(&mut self, socket: &std::path::Path) {
        for slot in self.servers.values_mut().filter(|slot| slot.socket == socket) {
            (slot.is_closing, slot.is_scanning) = (false, true);
            slot.server.send(tmux::Request::Scan);
        }
    }
}
