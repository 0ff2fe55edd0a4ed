//! The set of servers that we follow, and the way from a socket or a pane's address to one of them.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use tokio::task::JoinHandle;

use super::pane::WatchedPane;
use super::server::Server;
use super::{CensusResult, Need, ServerInput};
use crate::claude::process::Claude;
use crate::core::{
    Attention, Delivery, Event, LastFrame, Moment, PaneAddress, Permit, Refusal, Revision,
    ServerNews, Socket, pane_names,
};
use crate::daemon::executor::Events;
use crate::daemon::setup::Setup;

use crate::tmux::{self, Listing, PaneId};

/// It is never reused, so that a late input cannot reach another server.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct ServerKey(usize);

#[derive(Default)]
pub(crate) struct Servers {
    servers: BTreeMap<ServerKey, Server>,
    keys: BTreeMap<Socket, ServerKey>,
    last_connection: usize,
}

impl Servers {
    pub(crate) fn handle(
        &mut self,
        key: ServerKey,
        input: ServerInput,
        setup: &Setup,
        events: &mut Events,
        now: Moment,
    ) {
        if let Some(server) = self.servers.get_mut(&key) {
            server.handle(input, setup, events, now);
        }
    }

    /// Follows the servers that a census has found, and looks again at those that its needs call
    /// for.
    pub(crate) fn handle_census(
        &mut self,
        found: &mut CensusResult,
        needs: &BTreeSet<Need>,
        setup: &Setup,
        events: &mut Events,
        now: Moment,
    ) {
        // A server that we found through a session stays, and so does one whose socket was deleted
        // under it.
        let is_wanted = |server: &Server| {
            server.is_scanning()
                || found.sockets.contains(&*server.socket)
                || (setup.finds_all() && server.listing.is_some())
        };
        let unwanted = self
            .servers
            .values()
            .filter(|server| !is_wanted(server))
            .map(|server| server.socket.clone());
        for socket in unwanted.collect::<Vec<_>>() {
            self.drop_server(&socket, events);
        }
        for (key, server) in &mut self.servers {
            let has_changed = |pane: &mut WatchedPane| {
                found
                    .in_panes
                    .get(&pane.claude.id)
                    .is_some_and(|&(process, written_at)| {
                        pane.note_file_time(written_at);
                        pane.set_process(process)
                    })
            };
            let changed: Vec<PaneId> = server
                .panes
                .iter_mut()
                .filter_map(|(&id, pane)| has_changed(pane).then_some(id))
                .collect();
            for id in changed {
                server.observe(id, events);
            }
            let Some(signs) = found.servers.remove(key) else {
                continue;
            };
            if server.has_crashed() && needs.contains(&Need::Rescan) {
                self.last_connection += 1;
                server.reconnect(self.last_connection, setup, events);
            } else if (needs.contains(&Need::NewSessions)
                && !(signs.has_socket && server.is_fully_known()))
                || (needs.contains(&Need::Names) && server.may_have_old_names(setup, now))
            {
                // A connection that has crashed would never answer.
                if !server.has_crashed() {
                    events.push_back(Event::Server(server.socket.clone(), ServerNews::Scanning));
                    server.scan();
                }
            } else if needs.contains(&Need::Rescan) {
                server.rescan(signs, setup, now);
            }
        }
        for socket in found
            .sockets
            .iter()
            .filter(|socket| !self.keys.contains_key(socket.as_path()))
            .collect::<Vec<_>>()
        {
            let socket = Socket::from(socket.as_path());
            self.scan(&socket, setup, events);
            events.push_back(Event::Server(socket, ServerNews::Scanning));
        }
        for (socket, process) in &found.deleted {
            if let Some(server) = self.at(socket) {
                server.send(tmux::Request::Restore(*process));
            }
        }
    }

    pub(crate) fn scan(&mut self, socket: &Socket, setup: &Setup, events: &mut Events) {
        self.last_connection += 1;
        let connection = self.last_connection;
        match self.at_mut(socket) {
            Some(server) if server.has_crashed() => server.reconnect(connection, setup, events),
            Some(server) => server.scan(),
            None => {
                let key = ServerKey(connection);
                self.keys.insert(socket.clone(), key);
                self.servers
                    .insert(key, Server::new(key, socket.clone(), connection, setup));
            }
        }
    }

    /// Ends a server of ours, or removes the socket of one that has ended.
    pub(crate) fn close_server(&mut self, socket: &Socket, setup: &Setup, events: &mut Events) {
        match self
            .at_mut(socket)
            .filter(|server| server.listing.is_some())
        {
            Some(server) => server.close(setup),
            None => {
                _ = std::fs::remove_file(socket);
                self.drop_server(socket, events);
            }
        }
    }

    pub(crate) fn reconnect_all(&mut self, setup: &Setup, events: &mut Events) {
        for server in self.servers.values_mut() {
            self.last_connection += 1;
            server.reconnect(self.last_connection, setup, events);
        }
    }

    /// Each of these ends once nothing of ours is left in its server.
    pub(crate) fn close_all(&mut self) -> impl Iterator<Item = JoinHandle<()>> + use<> {
        std::mem::take(self)
            .servers
            .into_values()
            .map(Server::disconnect)
    }

    pub(crate) fn look(&mut self, address: &PaneAddress, for_keys: bool) {
        if let Some(server) = self.at_mut(&address.socket) {
            server.look(address.pane, for_keys);
        }
    }

    pub(crate) fn read_files(&mut self, address: &PaneAddress, setup: &Setup) {
        if let Some(server) = self.at_mut(&address.socket) {
            server.read_files(address.pane, setup);
        }
    }

    pub(crate) fn attend(&mut self, address: &PaneAddress, attention: Attention) {
        if let Some(pane) = self.pane_mut(address) {
            pane.attention = attention;
        }
    }

    /// Holds the keys back until `release_press`, with the checkpoint of the look that allowed
    /// them.
    pub(crate) fn hold_press(
        &mut self,
        address: PaneAddress,
        revision: Revision,
        permit: Permit,
        events: &mut Events,
    ) {
        match self
            .pane_mut(&address)
            .and_then(|pane| Some((pane.take_checkpoint()?, pane)))
        {
            Some((checkpoint, pane)) => pane.held_press = Some((revision, permit, checkpoint)),
            None => events.push_back(Event::Pressed(address, Delivery::Withheld)),
        }
    }

    pub(crate) fn release_press(
        &mut self,
        revision: Revision,
        is_stored: bool,
        events: &mut Events,
    ) {
        for server in self.servers.values_mut() {
            let take = |(&id, pane): (_, &mut WatchedPane)| {
                Some((id, pane.held_press.take_if(|held| held.0 == revision)?))
            };
            match server.panes.iter_mut().find_map(take) {
                Some((_, (_, permit, checkpoint))) if is_stored => {
                    server.send(tmux::Request::Press(permit, checkpoint))
                }
                Some((id, _)) => {
                    events.push_back(Event::Pressed(server.address(id), Delivery::Withheld))
                }
                None => {}
            }
        }
    }

    /// Returns whether the file belongs to a pane that we watch. Sessions in two sandboxes can have
    /// the same pid.
    pub(crate) fn handle_session_file(&mut self, pid: u32, setup: &Setup) -> bool {
        let mut is_known = false;
        for server in self.servers.values_mut() {
            // It may be a worker's, and so change what its server is doing.
            let serving = server.panes.iter().filter(|(_, pane)| pane.is_server);
            for id in serving.map(|(&id, _)| id).collect::<Vec<_>>() {
                server.read_files(id, setup);
            }
            let own = server.panes.iter().filter(|(_, pane)| pane.file_pid == pid);
            for (id, is_streamed) in own
                .map(|(&id, pane)| (id, pane.is_streamed()))
                .collect::<Vec<_>>()
            {
                is_known = true;
                // A look reads the files too, unless one is on its way and has read them already.
                if is_streamed || !server.look(id, false) {
                    server.read_files(id, setup);
                }
            }
        }
        is_known
    }

    pub(crate) fn handle_deadlines(
        &mut self,
        is_awaited: bool,
        setup: &Setup,
        events: &mut Events,
        now: Moment,
    ) {
        for server in self.servers.values_mut() {
            server.handle_deadlines(is_awaited, setup, events, now);
        }
    }

    pub(crate) fn next_deadline(&self) -> Option<Moment> {
        self.servers
            .values()
            .filter_map(Server::next_deadline)
            .min()
    }

    /// Whether every scan and every first look has been answered.
    pub(crate) fn are_settled(&self) -> bool {
        self.servers.values().all(Server::is_settled)
    }

    pub(crate) fn is_closing_one(&self) -> bool {
        self.servers.values().any(Server::is_closing)
    }

    pub(crate) fn is_typing(&self) -> bool {
        self.panes().any(|pane| pane.held_press.is_some())
    }

    /// Each comes with the pid that its session file is named after.
    pub(crate) fn processes(&self) -> Vec<(Claude, u32)> {
        self.panes()
            .map(|pane| (pane.claude.clone(), pane.file_pid))
            .collect()
    }

    pub(crate) fn note_wake(&mut self, now: Moment) {
        for pane in self
            .servers
            .values_mut()
            .flat_map(|server| server.panes.values_mut())
        {
            pane.note_wake(now);
        }
    }

    pub(crate) fn for_census(&self, wants_children: bool) -> Vec<(ServerKey, Socket, Option<u32>)> {
        let pid = |server: &Server| {
            server
                .listing
                .as_ref()
                .filter(|_| wants_children)
                .map(|(it, _)| it.server.pid)
        };
        self.servers
            .iter()
            .map(|(&key, server)| (key, server.socket.clone(), pid(server)))
            .collect()
    }

    pub(crate) fn listing(&self, socket: &Path) -> Option<&Listing> {
        self.at(socket)?
            .listing
            .as_ref()
            .map(|(listing, _)| listing)
    }

    pub(crate) fn last_frame(&self, socket: &Path, pane: PaneId) -> LastFrame {
        let is_over = |pane: &&WatchedPane| pane.claude.id.look_up().is_none();
        self.at(socket)
            .and_then(|server| server.panes.get(&pane))
            .filter(is_over)
            .map(WatchedPane::last_frame)
            .unwrap_or_default()
    }

    /// Finds a pane by its name or id whatever runs there, in these servers or with none in all.
    pub(crate) fn find_any_pane(
        &self,
        target: &str,
        sockets: &[std::path::PathBuf],
    ) -> Option<Result<PaneAddress, Refusal>> {
        let mut matches = Vec::new();
        for server in self
            .servers
            .values()
            .filter(|it| sockets.is_empty() || sockets.iter().any(|at| **at == *it.socket))
        {
            for pane in server
                .listing
                .iter()
                .flat_map(|(listing, _)| listing.panes.values())
            {
                let names = pane_names(&pane.session, &pane.place, &server.socket);
                if names.iter().any(|name| name == target) || pane.id.to_string() == target {
                    matches.push((server.address(pane.id), names[3].clone()));
                }
            }
        }
        if matches.len() > 1 {
            let names = matches.into_iter().map(|(_, name)| name).collect();
            return Some(Err(Refusal::Ambiguous {
                target: target.into(),
                names,
            }));
        }
        matches.pop().map(|(address, _)| Ok(address))
    }

    pub(crate) fn key_of(&self, socket: &Path) -> Option<ServerKey> {
        self.keys.get(socket).copied()
    }

    pub(crate) fn has_pane(&self, key: ServerKey, pane: PaneId) -> bool {
        let listing = self
            .servers
            .get(&key)
            .and_then(|server| server.listing.as_ref());
        listing.is_some_and(|(listing, _)| listing.panes.contains_key(&pane))
    }

    /// Follows these panes of the server too, whatever runs there.
    pub(crate) fn set_recorded(&mut self, key: ServerKey, panes: BTreeSet<PaneId>) {
        if let Some(server) = self.servers.get_mut(&key) {
            server.set_recorded(panes);
        }
    }

    /// Has the pane captured for someone who views it, even if a look is on its way.
    pub(crate) fn capture(&self, key: ServerKey, pane: PaneId) {
        if let Some(server) = self.servers.get(&key) {
            server.send(tmux::Request::Look {
                pane,
                for_keys: false,
            });
        }
    }

    fn drop_server(&mut self, socket: &Socket, events: &mut Events) {
        if let Some(mut server) = self
            .keys
            .remove(socket)
            .and_then(|key| self.servers.remove(&key))
        {
            server.vacate_all(events);
        }
        events.push_back(Event::Server(socket.clone(), ServerNews::Dropped));
    }

    fn panes(&self) -> impl Iterator<Item = &WatchedPane> {
        self.servers
            .values()
            .flat_map(|server| server.panes.values())
    }

    fn at(&self, socket: &Path) -> Option<&Server> {
        self.servers.get(self.keys.get(socket)?)
    }

    fn at_mut(&mut self, socket: &Path) -> Option<&mut Server> {
        self.servers.get_mut(self.keys.get(socket)?)
    }

    fn pane_mut(&mut self, address: &PaneAddress) -> Option<&mut WatchedPane> {
        self.at_mut(&address.socket)?.panes.get_mut(&address.pane)
    }
}
