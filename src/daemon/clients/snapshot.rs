//! The status that a client is given.

use std::path::{Path, PathBuf};

use crate::core::{Moment, Summary, Supervisor};
use crate::daemon::Role;
use crate::daemon::setup::Setup;
use crate::report::{ServerView, SessionView, Snapshot, WatcherView};

/// Only these servers count, or all if there are none.
pub(super) fn snapshot(
    supervisor: &Supervisor,
    sockets: &[PathBuf],
    setup: &Setup,
    now: Moment,
) -> Snapshot {
    let known = supervisor
        .servers()
        .filter(|(_, server)| server.listing.is_some() || server.error.is_some());
    let servers = known
        .filter(|(socket, _)| is_among(Some(socket), sockets))
        .map(|(socket, server)| ServerView {
            socket: socket.to_string_lossy().into_owned(),
            tmux: server
                .listing
                .as_ref()
                .map(|listing| listing.version.clone()),
            feed: server.listing.as_ref().map(|listing| listing.feed),
            error: server.error.clone(),
        });
    let summaries = supervisor.summaries();
    let shown = summaries
        .iter()
        .filter(|session| is_shown(session, sockets));
    let mut sessions: Vec<SessionView> =
        shown.map(|session| SessionView::of(session, now)).collect();
    sessions.sort_by(|a, b| a.name.cmp(&b.name));
    let watcher = (setup.role == Role::Watch).then(|| WatcherView {
        running: true,
        pid: Some(std::process::id()),
        version: Some(env!("CARGO_PKG_VERSION").into()),
        program: Some(setup.program.to_string_lossy().into_owned()),
        build: setup.build.clone(),
        other_version: false,
        settings_error: setup.settings_error.clone(),
        handover: setup.handover.clone(),
    });
    Snapshot {
        version: 1,
        watcher: watcher.unwrap_or_default(),
        servers: servers.collect(),
        sessions,
        hosts: Vec::new(),
    }
}

pub(super) fn is_shown(session: &Summary, sockets: &[PathBuf]) -> bool {
    is_among(
        session.pane.as_ref().map(|address| &*address.socket),
        sockets,
    )
}

fn is_among(socket: Option<&Path>, sockets: &[PathBuf]) -> bool {
    sockets.is_empty() || sockets.iter().any(|other| Some(other.as_path()) == socket)
}
