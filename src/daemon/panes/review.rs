//! Finds which of a server's panes run Claude Code now. It walks processes, so it runs off the
//! loop.

use std::collections::BTreeMap;

use super::pane::WatchedPane;
use crate::claude::process::{self, Claude};
use crate::claude::session_file;
use crate::core::KeptPane;
use crate::host::{self, Process, ProcessId};
use crate::tmux::{Listing, PaneId};

pub(crate) struct Review {
    pub server: Option<ProcessId>,
    pub kept_panes: Vec<KeptPane>,
    pub occupants: BTreeMap<PaneId, Occupant>,
}

pub(crate) struct Occupant {
    pub claude: Claude,
    pub file_pid: u32,
    pub process: Option<Process>,
    /// This process in the pane shows the session, which has moved to the background.
    pub viewer: Option<ProcessId>,
}

/// What is known of a pane before its review.
struct Lead {
    id: PaneId,
    pid: u32,
    is_dead: bool,
    known: Option<(Claude, u32)>,
    has_viewer: bool,
    /// The known process had a session file in this very shell, so it is the one for as long as it
    /// is in front.
    is_trusted: bool,
}

/// With `finds_sessions` off, only the server and our own panes are looked up.
pub(super) fn job(
    listing: &Listing,
    watched: &BTreeMap<PaneId, WatchedPane>,
    finds_sessions: bool,
) -> impl FnOnce() -> Review + use<> {
    let leads = listing
        .panes
        .values()
        .filter(|_| finds_sessions)
        .map(|pane| {
            let old = watched.get(&pane.id);
            Lead {
                id: pane.id,
                pid: pane.pid,
                is_dead: pane.is_dead,
                known: old.map(|old| (old.claude.clone(), old.file_pid)),
                has_viewer: old.is_some_and(|old| old.viewer.is_some()),
                is_trusted: old.is_some_and(|old| old.has_file() && old.pane.pid == pane.pid),
            }
        });
    let (leads, server): (Vec<Lead>, _) = (leads.collect(), listing.server.pid);
    let kept = listing.panes.values().filter(|pane| pane.is_kept);
    let kept: Vec<_> = kept
        .map(|pane| (pane.id, pane.kept_for, pane.pid, pane.is_dead))
        .collect();
    move || {
        let id_of = |pid| host::process(pid).map(|process| process.id);
        Review {
            server: id_of(server),
            kept_panes: kept
                .into_iter()
                .map(|(id, session, pid, is_dead)| KeptPane {
                    id,
                    session,
                    process: id_of(pid).filter(|_| !is_dead),
                })
                .collect(),
            occupants: leads
                .into_iter()
                .filter_map(|lead| Some((lead.id, occupant(lead)?)))
                .collect(),
        }
    }
}

fn occupant(lead: Lead) -> Option<Occupant> {
    if let Some((claude, file_pid)) = lead.known.filter(|_| !lead.has_viewer) {
        let process = claude.id.look_up();
        // A dead pane stays its last process's, whose last frame it shows.
        if lead.is_dead || (lead.is_trusted && process.is_some_and(|process| process.is_foreground))
        {
            return Some(Occupant {
                claude,
                file_pid,
                process,
                viewer: None,
            });
        }
    }
    let claude = if lead.is_dead {
        None
    } else {
        process::find(lead.pid)
    }?;
    let (claude, viewer) = match session_file::moved_to(&claude.config_dir, claude.id) {
        Some(id) => (
            Claude {
                id,
                config_dir: claude.config_dir,
            },
            Some(claude.id),
        ),
        None => (claude, None),
    };
    let pid = claude.id.pid;
    Some(Occupant {
        viewer,
        file_pid: host::inner_pid(pid).unwrap_or(pid),
        process: claude.id.look_up(),
        claude,
    })
}
