//! Keeps the set of watched panes in step with what each server reports.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use super::event_loop::{Input, Role, Watcher};
use super::watched::Watched;
use crate::claude::{self, LANDMARKS};
use crate::code::Code;
use crate::core::{Delivery, Moment, Reason};
use crate::host;
use crate::report::{LinkState, SessionView, Wording};
use crate::tmux::{self, Claim, Event, Feed, Listing, PaneId, Server};

/// Never reused, so that a late event cannot reach another server's slot.
pub type ServerKey = usize;
pub type PaneKey = (ServerKey, PaneId);

pub struct Slot {
    pub socket: PathBuf,
    pub server: Server,
    /// The last list of panes. It is kept while the server does not answer.
    pub listing: Option<(Listing, Feed)>,
    pub listed_at: Moment,
    /// The server's child processes at the last rescan.
    pub children: Vec<u32>,
    pub error: Option<String>,
    /// Requests wait until the scan that was asked for has been answered.
    pub is_scanning: bool,
    /// A server of ours that we are ending.
    pub is_closing: bool,
    pub panes: BTreeMap<PaneId, Watched>,
}

impl Slot {
    pub fn look(server: &Server, pane: &mut Watched, for_keys: bool) {
        // The answer to a look that is on its way leads to a new decision, which can ask again.
        if !std::mem::replace(&mut pane.is_looking, true) {
            server.send(tmux::Request::Look { pane: pane.pane.id, for_keys });
        }
    }

    pub fn scan(&mut self, requests_wait: bool) {
        self.is_scanning |= requests_wait && self.error.is_none();
        self.server.send(tmux::Request::Scan);
    }

    /// Each pane runs a session that we know, and the server would announce another.
    pub fn is_fully_known(&self) -> bool {
        let Some((listing, Feed::Control)) = self.listing.as_ref().filter(|_| self.error.is_none()) else {
            return false;
        };
        let is_known = |id| {
            self.panes.get(id).is_some_and(|pane| {
                !pane.pane.has_other_typist
                    && pane.file().is_some()
                    && pane.claude.id.look_up().is_some_and(|process| process.is_foreground)
            })
        };
        !listing.panes.is_empty() && self.socket.exists() && listing.panes.keys().all(is_known)
    }

    /// The one that we made for a kept session, alive or dead.
    pub fn kept_pane(&self) -> Option<PaneId> {
        Some(self.listing.as_ref()?.0.panes.values().find(|pane| pane.is_kept)?.id)
    }

    pub fn has_pane(&self, id: PaneId) -> bool {
        self.listing.as_ref().is_some_and(|(listing, _)| listing.panes.contains_key(&id))
    }

    /// The server runs, and nothing in it does.
    pub fn is_empty(&self) -> bool {
        self.listing.as_ref().is_some_and(|(listing, _)| listing.panes.values().all(|pane| pane.is_dead))
    }

    pub fn socket_name(&self) -> String {
        self.socket.to_string_lossy().into_owned()
    }
}

impl Watcher {
    pub fn add_server(&mut self, key: ServerKey, socket: PathBuf) {
        let feed = match self.role {
            Role::Look | Role::Errand => Some(Feed::Capture),
            // A crash of a server of ours costs one turn at most.
            _ => self.settings.feed.or(self.paths.owner_of(&socket).map(|_| Feed::Control)),
        };
        let options = tmux::Options {
            program: self.settings.tmux.clone(),
            feed,
            helper: self.program.clone(),
            landmarks: LANDMARKS,
            claim: host::process(std::process::id()).filter(|_| self.role.holds_lock()).map(|us| Claim {
                process: us.id,
                is_owner: self.paths.owner_of(&socket).is_some(),
                is_eager: self.role == Role::Watch,
            }),
        };
        let inbox = self.inbox.clone();
        let emit = move |event| _ = inbox.send(Input::Tmux(key, event));
        let server = Server::spawn(socket.clone(), self.paths.meeting_point(key), options, emit);
        self.servers.insert(
            key,
            Slot {
                socket,
                server,
                listing: None,
                listed_at: Moment::ZERO,
                children: Vec::new(),
                error: None,
                is_scanning: true,
                is_closing: false,
                panes: BTreeMap::new(),
            },
        );
    }

    pub fn slot_at(&self, socket: &Path) -> Option<(ServerKey, &Slot)> {
        self.servers
            .iter()
            .find(|(_, slot)| slot.socket.as_os_str() == socket.as_os_str())
            .map(|(&key, slot)| (key, slot))
    }

    pub fn watched(&mut self, (server, pane): PaneKey) -> Option<&mut Watched> {
        self.servers.get_mut(&server)?.panes.get_mut(&pane)
    }

    pub fn all_panes(&self) -> impl Iterator<Item = (PaneKey, &Slot, &Watched)> {
        self.servers.iter().flat_map(|(&key, slot)| slot.panes.iter().map(move |(&id, pane)| ((key, id), slot, pane)))
    }

    pub fn handle_tmux(&mut self, server: ServerKey, event: Event, now: Moment) {
        self.clients.show(server, &event);
        if let (Event::Listing(..) | Event::Down { .. }, Some(slot)) = (&event, self.servers.get(&server)) {
            self.keep.handle_server_news(&slot.socket, self.paths.owner_of(&slot.socket), now);
        }
        match event {
            Event::Output(id, bytes) => _ = self.watched((server, id)).map(|pane| pane.feed(&bytes, now)),
            Event::Listing(listing, feed) => self.handle_listing(server, listing, feed, now),
            Event::Down { error, gone } => self.handle_down(server, error, gone, now),
            Event::StreamEnded(id) => _ = self.watched((server, id)).map(Watched::lose_stream),
            Event::Seen { pane: seen, seed, is_streamed, checkpoint } => {
                let at = (server, seen.id);
                let listing = self.servers.get_mut(&server).and_then(|slot| slot.listing.as_mut());
                listing
                    .and_then(|(listing, _)| listing.panes.get_mut(&seen.id))
                    .into_iter()
                    .for_each(|listed| listed.clone_from(&seen));
                let Some(pane) = self.watched(at) else { return };
                let has_moved = (&pane.pane.session, &pane.pane.place) != (&seen.session, &seen.place);
                (pane.pane, pane.is_streamed, pane.is_looking) = (seen, is_streamed, false);
                pane.seed(Some(&seed), now);
                let has_exited = !pane.is_alive() && !pane.pane.is_dead;
                if has_moved {
                    self.name_sessions();
                }
                self.decide(at, checkpoint, now);
                if has_exited {
                    self.servers[&server].server.send(tmux::Request::Scan);
                }
            }
            Event::Unseen(id) => {
                let Some(mut pane) = self.servers.get_mut(&server).and_then(|slot| slot.panes.remove(&id)) else {
                    return;
                };
                self.note_departure(&pane);
                (pane.is_streamed, pane.is_looking) = (false, false);
                pane.seed(None, now);
                self.servers.get_mut(&server).map(|slot| slot.panes.insert(id, pane));
            }
            Event::Pressed(id, permit, delivery) => {
                let Some(pane) = self.watched((server, id)) else { return };
                tracing::debug!("{}: {permit:?} {delivery:?}", pane.name);
                pane.policy.handle_delivery(delivery, now);
                self.decide((server, id), None, now);
            }
        }
    }

    fn handle_listing(&mut self, key: ServerKey, listing: Listing, feed: Feed, now: Moment) {
        let Some(slot) = self.servers.get_mut(&key) else { return };
        if slot.listing.as_ref().is_none_or(|(known, _)| known.server != listing.server) {
            if self.role == Role::Watch {
                tracing::info!("watching {} (tmux {}) through the {feed} feed", slot.socket.display(), listing.version);
            }
            // Pane ids start again with each server.
            slot.panes.clear();
            self.memories.forget_dead_servers();
        }
        self.memories.forget_unless(listing.server, |id| listing.panes.contains_key(&id));
        (slot.listing, slot.listed_at, slot.error, slot.is_scanning) = (Some((listing, feed)), now, None, false);
        self.review_panes(key, now);
    }

    /// Finds which of a server's panes run Claude Code now.
    pub fn review_panes(&mut self, key: ServerKey, now: Moment) {
        let Some(slot) = self.servers.get_mut(&key) else { return };
        let Some((listing, _)) = &slot.listing else { return };
        let is_listed_anew = slot.listed_at == now;
        let mut known = std::mem::take(&mut slot.panes);
        let (mut stale, mut has_changed) = (Vec::new(), false);
        for pane in listing.panes.values().filter(|_| self.role != Role::Record) {
            known.get_mut(&pane.id).into_iter().for_each(Watched::check_process);
            let old = known.get(&pane.id);
            let is_in_front = old.is_some_and(|old| old.file().is_some() && old.is_foreground());
            let claude = match &old {
                Some(old) if pane.is_dead || (is_in_front && old.pane.pid == pane.pid) => Some(old.claude.clone()),
                _ if pane.is_dead => None,
                _ => claude::process::find(pane.pid),
            };
            let Some(claude) = claude else { continue };
            let is_same = old.is_some_and(|old| old.claude == claude);
            let mut watched = is_same.then(|| known.remove(&pane.id)).flatten().unwrap_or_else(|| {
                let memory = self.memories.recall(listing.server, pane.id, claude.id);
                Watched::new(pane.clone(), claude, memory)
            });
            if !watched.is_streamed || (watched.pane.size, &watched.pane.place) != (pane.size, &pane.place) {
                stale.push(pane.id);
            }
            has_changed |= !is_same || (&watched.pane.session, &watched.pane.place) != (&pane.session, &pane.place);
            watched.pane = pane.clone();
            slot.panes.insert(pane.id, watched);
        }
        let ids: Vec<PaneId> = slot.panes.keys().copied().collect();
        known.values().for_each(|pane| self.see_off(pane));
        self.follow(key);
        if has_changed || !known.is_empty() {
            self.name_sessions();
            self.watch_folders();
        }
        for id in ids {
            let Some(Slot { server, panes, .. }) = self.servers.get_mut(&key) else { return };
            let Some(pane) = panes.get_mut(&id) else { continue };
            if stale.binary_search(&id).is_ok() {
                Slot::look(server, pane, false);
            } else {
                // File events can be lost, or be beyond the system's limit.
                let before = pane.file().cloned();
                pane.reload_files();
                if pane.reason != Reason::Connected || pane.file() != before.as_ref() || is_listed_anew {
                    self.decide((key, id), None, now);
                }
            }
        }
    }

    fn see_off(&mut self, pane: &Watched) {
        self.note_departure(pane);
        if pane.kept.is_none() && self.role == Role::Watch {
            let view = SessionView { link: LinkState::Off, ..SessionView::named(&pane.name) };
            self.write_journal(&view, &Wording::new(Code::Ended, "Claude Code no longer runs there."));
        }
    }

    /// Tells a server whose output we want.
    pub fn follow(&self, key: ServerKey) {
        let Some(slot) = self.servers.get(&key) else { return };
        let panes: BTreeSet<PaneId> = slot.panes.keys().copied().chain(self.clients.recorded_panes(key)).collect();
        slot.server.send(tmux::Request::Follow(panes));
    }

    fn handle_down(&mut self, key: ServerKey, error: String, gone: bool, now: Moment) {
        let Some(slot) = self.servers.get_mut(&key) else { return };
        slot.is_scanning = false;
        if slot.listing.is_some() {
            self.alerts.review_soon(now);
        }
        if gone {
            if slot.listing.take().is_some() && self.role == Role::Watch {
                tracing::info!("the server at {} has gone", slot.socket.display());
            }
            slot.error = None;
            let departed = std::mem::take(&mut slot.panes);
            departed.values().for_each(|pane| self.see_off(pane));
            return if !departed.is_empty() {
                self.name_sessions()
            };
        }
        if self.role == Role::Watch && !slot.is_closing && slot.error.as_ref() != Some(&error) {
            tracing::warn!("{}: {error}", slot.socket.display());
        }
        slot.error = Some(error);
        for pane in slot.panes.values_mut() {
            pane.lose_stream();
            (pane.is_looking, pane.timers) = (false, Default::default());
            pane.policy.handle_delivery(Delivery::Unknown, now);
        }
    }
}
