//! One look at everything beyond the panes: sockets, session files and processes. It runs off the
//! loop.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::time::SystemTime;

use super::ServerKey;
use crate::claude::process::Claude;
use crate::claude::session_file::{self, Bridge, Driver, Loaded, SessionFile, Status};
use crate::claude::transcript::Transcript;
use crate::claude::{LastTurnReader, server, timing};
use crate::core::{Census, CensusList, Sighting, Socket};
use crate::host::{self, Environment, Process, ProcessId};
use crate::text::printable;
use crate::tmux::discover;

pub(super) struct CensusJob {
    pub list: CensusList,
    /// Each comes with the pid that its session file is named after.
    pub in_panes: Vec<(Claude, u32)>,
    pub last_sightings: Vec<Sighting>,
    /// The census that made them began then.
    pub last_at: SystemTime,
    /// Each server that we follow comes with its pid, if a rescan needs its children.
    pub servers: Vec<(ServerKey, Socket, Option<u32>)>,
    /// It is set if every server of this user's is wanted.
    pub socket_folder: Option<PathBuf>,
    pub own_folder: PathBuf,
    pub restores_sockets: bool,
    /// Whether to check on the processes that are known already, which is most of the work.
    pub is_thorough: bool,
}

pub(crate) struct CensusResult {
    pub census: Census,
    pub sockets: BTreeSet<PathBuf>,
    /// These sockets have been deleted, and each has the server that still runs.
    pub deleted: Vec<(PathBuf, ProcessId)>,
    /// Each comes with the time of its session file.
    pub in_panes: BTreeMap<ProcessId, (Option<Process>, Option<SystemTime>)>,
    pub servers: BTreeMap<ServerKey, ServerSigns>,
}

/// What shows, without asking tmux, whether a server's panes may have changed.
#[derive(Default)]
pub(crate) struct ServerSigns {
    pub has_socket: bool,
    pub children: Vec<u32>,
}

impl CensusJob {
    pub(super) fn run(self) -> CensusResult {
        let list = &self.list;
        let signs = |(key, socket, pid): &(ServerKey, Socket, Option<u32>)| {
            let children = pid.map(host::children).unwrap_or_default();
            (
                *key,
                ServerSigns {
                    has_socket: discover::identity(socket).is_some(),
                    children,
                },
            )
        };
        let census = Census {
            sightings: self.sightings(),
            ended_servers: list
                .servers
                .iter()
                .copied()
                .filter(|server| self.is_thorough && host::process(server.pid).is_none())
                .collect(),
            ended_processes: list
                .released
                .iter()
                .copied()
                .filter(|process| process.look_up().is_none())
                .collect(),
            signed_in_at: list
                .config_dirs
                .iter()
                .filter_map(|dir| session_file::signed_in_at(dir))
                .max(),
        };
        let (sockets, deleted) = self.sockets(&census.sightings);
        CensusResult {
            census,
            sockets,
            deleted,
            in_panes: self
                .in_panes
                .iter()
                .filter(|_| self.is_thorough)
                .map(|(claude, file_pid)| {
                    (
                        claude.id,
                        (
                            claude.id.look_up(),
                            session_file::written_at(&claude.config_dir, *file_pid),
                        ),
                    )
                })
                .collect(),
            servers: self.servers.iter().map(signs).collect(),
        }
    }

    fn sightings(&self) -> Vec<Sighting> {
        let pids_in_panes: BTreeSet<u32> = self
            .in_panes
            .iter()
            .map(|(claude, _)| claude.id.pid)
            .collect();
        let alive = self
            .list
            .processes
            .iter()
            .filter(|claude| claude.id.look_up().is_some());
        let mut found: BTreeMap<ProcessId, Sighting> = BTreeMap::new();
        found.extend(alive.filter_map(|claude| Some((claude.id, self.sight(claude.clone())?))));
        for config_dir in &self.list.config_dirs {
            let others = session_file::pids(config_dir).filter(|pid| !pids_in_panes.contains(pid));
            let mut others: Vec<ProcessId> = others
                .filter_map(|pid| Some(host::process(pid)?.id))
                .collect();
            // A server has no file there, so it is found through a worker. The first census looks
            // further.
            others.extend(others.clone().into_iter().filter_map(server::above));
            if self.last_at == SystemTime::UNIX_EPOCH {
                others.extend(server::with_pointers(config_dir));
            }
            for id in others {
                if !found.contains_key(&id)
                    && !pids_in_panes.contains(&id.pid)
                    && let Some(sighting) = self.sight(Claude {
                        id,
                        config_dir: config_dir.clone(),
                    })
                    && sighting.file.driver != Driver::Program
                {
                    found.insert(id, sighting);
                }
            }
        }
        found.into_values().collect()
    }

    fn sight(&self, claude: Claude) -> Option<Sighting> {
        let last = self
            .last_sightings
            .iter()
            .find(|last| last.claude == claude);
        match (claude.load(), last) {
            (Loaded::File(file), Some(last))
                if last.file == file && is_settled(&claude, self.last_at) =>
            {
                Some(last.clone())
            }
            (Loaded::File(file), _) => Some(sighting(&claude.arguments(), claude, file)),
            // The rewrite may be the start of a turn.
            (Loaded::Torn, Some(last)) => Some(Sighting {
                file: SessionFile {
                    status: Some(Status::Busy),
                    ..last.file.clone()
                },
                ..last.clone()
            }),
            (Loaded::Torn | Loaded::Missing, _) => None,
        }
    }

    fn sockets(&self, sightings: &[Sighting]) -> (BTreeSet<PathBuf>, Vec<(PathBuf, ProcessId)>) {
        let (mut sockets, mut deleted) = (BTreeSet::new(), Vec::new());
        // A server started with `-S` can be anywhere, but a session inside it knows where. A file
        // outlives a crash, and its pid may since have passed to a process that keeps its files
        // elsewhere.
        let is_session = |id: &ProcessId| {
            Claude::assume(*id)
                .and_then(|claude| claude.file())
                .is_some()
        };
        for pid in sightings
            .iter()
            .map(|sighting| sighting.claude.id)
            .filter(is_session)
            .map(|id| id.pid)
        {
            let environment = Environment::of(pid).unwrap_or_default();
            let Some(variable) = environment.get("TMUX") else {
                continue;
            };
            let Some(socket) = discover::from_variable(variable) else {
                continue;
            };
            if self.restores_sockets && !socket.exists() {
                deleted.extend(
                    discover::server_above(pid, variable).map(|server| (socket.clone(), server)),
                );
            }
            sockets.extend(self.socket_folder.as_ref().map(|_| socket));
        }
        // Kept sessions are looked after whatever the settings name.
        sockets.extend(
            self.socket_folder
                .iter()
                .chain([&self.own_folder])
                .flat_map(|folder| discover::sockets_in(folder)),
        );
        sockets.retain(|socket| {
            discover::identity(socket).is_some() || deleted.iter().any(|(gone, _)| gone == socket)
        });
        (sockets, deleted)
    }
}

/// Whether the last census read a transcript that had caught up with the session file.
fn is_settled(claude: &Claude, last_at: SystemTime) -> bool {
    session_file::written_at(&claude.config_dir, claude.id.pid)
        .is_none_or(|at| at + timing::LANDED * 2 < last_at)
}

pub(in crate::daemon) fn sighting(
    arguments: &[String],
    claude: Claude,
    file: SessionFile,
) -> Sighting {
    let ancestors = host::ancestry(claude.id.pid)
        .map(|process| process.id.pid)
        .collect();
    let conversation = file
        .conversation
        .as_deref()
        .filter(|_| file.driver != Driver::Program);
    let entry = conversation
        .filter(|_| !matches!(file.bridge, Bridge::Set(_)))
        .and_then(|id| Transcript::new(&claude.config_dir, id).last_entry());
    let is_in_turn = file.status.is_some_and(Status::is_in_turn);
    Sighting {
        name: printable(&Claude::name(&file, arguments)),
        link_event: entry
            .and_then(|entry| entry.unless_inherited(file.started))
            .map(|entry| entry.event),
        last_turn: conversation
            .filter(|_| !is_in_turn)
            .and_then(|id| LastTurnReader::new(id).read(&claude.config_dir)),
        claude,
        file,
        ancestors,
    }
}
