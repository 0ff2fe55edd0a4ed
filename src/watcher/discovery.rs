//! Finds servers and sessions as they appear: from file events, with the rescan as the backstop.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::event_loop::{Role, Watcher};
use super::file_events::FileEvents;
use super::servers::{ServerKey, Slot};
use crate::claude::process::{self, Claude};
use crate::claude::session_file;
use crate::core::Moment;
use crate::host::{self, Environment, ProcessId};
use crate::store::Settings;
use crate::tmux::{self, Feed, discover};

/// tmux is asked at least this often, counted in rescans.
const RESCANS_PER_SCAN: u32 = 20;

pub struct Discovery {
    /// Where a Claude Code that we started would keep its files.
    config_dir: Option<PathBuf>,
    file_events: Option<FileEvents>,
    next_key: ServerKey,
    /// Sessions that we have looked for since the last rescan. One outside tmux rewrites its file all day.
    sought: BTreeSet<u32>,
}

impl Default for Discovery {
    fn default() -> Self {
        Self {
            config_dir: process::config_dir(&Environment::ours()),
            file_events: None,
            next_key: 0,
            sought: BTreeSet::new(),
        }
    }
}

impl Watcher {
    pub fn rescan(&mut self, now: Moment) {
        self.keep.needs_tending = true;
        self.notice_sign_in(now);
        self.discovery.sought.clear();
        let known = self.find_servers();
        for key in known {
            let Some(slot) = self.servers.get_mut(&key) else { continue };
            // Asking tmux costs more than all else that an idle watcher does, and a pane cannot come or go unless a
            // child of the server does.
            let children = slot.listing.iter().flat_map(|(listing, _)| host::children(listing.server.pid)).collect();
            let has_same_panes =
                std::mem::replace(&mut slot.children, children) == slot.children && !slot.children.is_empty();
            let is_recent = now < slot.listed_at + self.settings.rescan * RESCANS_PER_SCAN;
            let has_socket = discover::identity(&slot.socket).is_some();
            if has_same_panes && is_recent && has_socket && slot.error.is_none() && self.role == Role::Watch {
                self.review_panes(key, now);
            } else {
                slot.server.send(tmux::Request::Scan);
            }
        }
    }

    /// A tap carries no word of a session that was renamed or a pane that was moved.
    pub fn refresh_names(&mut self, requests_wait: bool, now: Moment) {
        let tapped = self.servers.values_mut().filter(|slot| matches!(slot.listing, Some((_, Feed::Tap))));
        for slot in tapped.filter(|slot| now >= slot.listed_at + self.settings.rescan && slot.error.is_none()) {
            slot.listed_at = now;
            slot.scan(requests_wait);
        }
    }

    /// Looks for sessions wherever a new one could be.
    pub fn scan_everything(&mut self, requests_wait: bool) {
        for key in self.find_servers() {
            self.servers
                .get_mut(&key)
                .filter(|slot| !slot.is_fully_known())
                .into_iter()
                .for_each(|slot| slot.scan(requests_wait));
        }
    }

    /// Starts on the servers that are new, and returns those that are not.
    fn find_servers(&mut self) -> Vec<ServerKey> {
        // First, so that nothing can appear between the scan and the watch.
        self.watch_folders();
        let (mut sockets, deleted) = self.sockets();
        let finds_all = self.finds_all();
        self.servers.retain(|_, slot| {
            // A server that we found through a session stays, and so does one whose socket file was deleted under it.
            !slot.server.has_crashed() && (sockets.remove(&slot.socket) || (finds_all && slot.listing.is_some()))
        });
        let known = self.servers.keys().copied().collect();
        sockets.into_iter().for_each(|socket| self.scan_socket(socket));
        for (socket, process) in deleted {
            if let Some((_, slot)) = self.slot_at(&socket) {
                slot.server.send(tmux::Request::Restore(process));
            }
        }
        known
    }

    pub fn scan_socket(&mut self, socket: PathBuf) {
        if let Some(slot) = self.servers.values_mut().find(|slot| slot.socket == socket) {
            slot.is_scanning = true;
            return slot.server.send(tmux::Request::Scan);
        }
        self.discovery.next_key += 1;
        self.add_server(self.discovery.next_key, socket);
    }

    pub fn handle_file(&mut self, path: &Path, now: Moment) {
        let Some(events) = &self.discovery.file_events else { return };
        if !events.concerns(path) {
            return;
        }
        let Some(pid) = session_file::pid_of(path) else {
            // Of the other files in these folders, only a socket or a folder is news.
            let is_deleted_socket = self.slot_at(path).is_some_and(|(_, slot)| slot.listing.is_some());
            return if path.is_dir() || discover::identity(path).is_some() || is_deleted_socket {
                self.scan_everything(false)
            };
        };
        self.keep.needs_tending |=
            self.settings.keeps_all || self.keep.sessions.values().any(|kept| kept.at.is_none() && kept.has_pid(pid));
        self.keep.needs_tending |= path.ancestors().nth(2).is_some_and(|dir| self.may_concern_duplicates(pid, dir));
        // Sessions in two sandboxes can know themselves by the same pid.
        let known: Vec<_> = self.all_panes().filter(|(.., pane)| pane.file_pid == pid).map(|(at, ..)| at).collect();
        if known.is_empty() && path.exists() && self.discovery.sought.insert(pid) {
            self.scan_everything(false);
        }
        known.into_iter().for_each(|at| self.handle_session_file(at, now));
    }

    fn handle_session_file(&mut self, at: super::servers::PaneKey, now: Moment) {
        let Some(Slot { server, panes, .. }) = self.servers.get_mut(&at.0) else { return };
        let Some(pane) = panes.get_mut(&at.1) else { return };
        if !pane.is_streamed {
            return Slot::look(server, pane, false);
        }
        pane.reload_files();
        pane.read_screen(now);
        if pane.file().is_none() {
            // Claude Code removes the file a moment before it exits.
            pane.timers.scan = Some(now + std::time::Duration::from_millis(300));
        }
        self.decide(at, None, now);
    }

    pub fn watch_folders(&mut self) {
        // A one-off look ends before any event could matter, and one that goes on rescans often.
        if self.role == Role::Look || self.role == Role::Record {
            return;
        }
        let mut folders: BTreeSet<PathBuf> = self.config_dirs().iter().map(|dir| session_file::folder(dir)).collect();
        folders.extend(self.finds_all().then(discover::socket_folder));
        folders.extend(self.named_sockets().filter_map(|socket| Some(socket.parent()?.into())));
        self.discovery.file_events.get_or_insert_with(|| FileEvents::new(self.inbox.clone())).watch(folders);
    }

    pub fn finds_all(&self) -> bool {
        self.settings.sockets.iter().any(|socket| socket == Path::new(Settings::ALL_SOCKETS))
    }

    fn named_sockets(&self) -> impl Iterator<Item = PathBuf> {
        self.settings
            .sockets
            .iter()
            .filter(|&socket| socket != Path::new(Settings::ALL_SOCKETS))
            .map(|socket| discover::named(socket))
    }

    pub fn config_dirs(&self) -> BTreeSet<PathBuf> {
        let theirs = self.all_panes().map(|(.., pane)| pane.claude.config_dir.clone());
        let kept = self.keep.sessions.values().map(|kept| kept.record.recipe.files.clone());
        theirs.chain(kept).chain(self.discovery.config_dir.clone()).collect()
    }

    /// Also returns those that have been deleted, each with the server that still runs.
    fn sockets(&self) -> (BTreeSet<PathBuf>, Vec<(PathBuf, ProcessId)>) {
        let (mut sockets, mut deleted) = (BTreeSet::new(), Vec::new());
        // A server started with `-S` can be anywhere, but a session inside it knows where.
        let watched: BTreeSet<u32> = self.all_panes().map(|(.., pane)| pane.claude.id.pid).collect();
        let config_dirs = self.config_dirs();
        let others = config_dirs.iter().flat_map(|dir| session_file::pids(dir)).filter(|pid| !watched.contains(pid));
        // A file outlives a crash, and its pid may since have passed to a process that is no concern of ours.
        let sessions =
            others.filter(|&pid| host::process(pid).and_then(|process| Claude::assume(process.id)?.file()).is_some());
        for (pid, variable) in sessions.filter_map(|pid| Some((pid, Environment::of(pid)?.get("TMUX")?.to_owned()))) {
            let Some(socket) = discover::from_variable(&variable) else { continue };
            if self.role.holds_lock() && !socket.exists() {
                deleted.extend(discover::server_above(pid, &variable).map(|server| (socket.clone(), server)));
            }
            sockets.extend(self.finds_all().then_some(socket));
        }
        if self.finds_all() {
            sockets.extend(discover::sockets_in(&discover::socket_folder()));
        }
        sockets.retain(|socket| discover::identity(socket).is_some() || deleted.iter().any(|(gone, _)| gone == socket));
        // Kept sessions are looked after wherever they are.
        sockets.extend(
            discover::sockets_in(&self.paths.own_folder()).filter(|socket| discover::identity(socket).is_some()),
        );
        sockets.extend(
            self.keep
                .sessions
                .values()
                .filter_map(|kept| Some(kept.record.run.as_ref()?.place.as_ref()?.socket.clone())),
        );
        sockets.extend(self.named_sockets());
        (sockets, deleted)
    }
}
