//! The tmux servers and their panes: the user's one, and one of panekeep's for each name that it
//! launches.

use std::path::Path;

use panekeep::ProcessId;
use panekeep::core::{ExitCause, PaneAddress, SessionId, Socket};
use panekeep::tmux::{PaneId, ServerId};

pub const OWN_FOLDER: &str = "/own";
/// This is the place of the user's server among the servers.
pub const USERS_SERVER: usize = 0;

pub struct Tmux {
    /// A server keeps its place here when it ends.
    pub servers: Vec<Server>,
    pub panes: Vec<Pane>,
    /// No id is used twice, so an id alone names a pane.
    last_id: u32,
}

pub struct Server {
    pub socket: Socket,
    /// `None` while it does not run.
    pub id: Option<ServerId>,
    pub is_hung: bool,
    /// It has recorded that the owner quit its session. The file outlasts the server and a reboot.
    pub has_quit_file: bool,
}

#[derive(Clone, Copy)]
pub struct Pane {
    pub id: PaneId,
    pub server: usize,
    pub session: usize,
    /// `None` once Claude Code has ended, which leaves a shell in the user's pane and a dead pane
    /// in ours.
    pub process: Option<ProcessId>,
    /// Only a dead pane has one.
    pub status: Option<ExitCause>,
    /// panekeep has made this pane in the user's server.
    pub kept_for: Option<SessionId>,
}

impl Pane {
    pub fn is_ours(self) -> bool {
        self.server != USERS_SERVER || self.kept_for.is_some()
    }
}

impl Default for Tmux {
    fn default() -> Self {
        let mut tmux = Self {
            servers: Vec::new(),
            panes: Vec::new(),
            last_id: 0,
        };
        tmux.server_at(Path::new("/default"));
        tmux
    }
}

impl Tmux {
    pub fn server_at(&mut self, socket: &Path) -> usize {
        self.servers
            .iter()
            .position(|server| server.socket.as_os_str() == socket.as_os_str())
            .unwrap_or_else(|| {
                self.servers.push(Server {
                    socket: socket.into(),
                    id: None,
                    is_hung: false,
                    has_quit_file: false,
                });
                self.servers.len() - 1
            })
    }

    pub fn own_server(&mut self, name: &str) -> usize {
        self.server_at(&Path::new(OWN_FOLDER).join(name))
    }

    pub fn pane(&self, id: PaneId) -> Option<Pane> {
        self.panes.iter().find(|pane| pane.id == id).copied()
    }

    pub fn panes_in(&self, server: usize) -> impl Iterator<Item = Pane> {
        self.panes
            .iter()
            .filter(move |pane| pane.server == server)
            .copied()
    }

    pub fn address(&self, pane: Pane) -> PaneAddress {
        PaneAddress {
            pane: pane.id,
            socket: self.servers[pane.server].socket.clone(),
        }
    }

    /// Starts the server if it must. The new pane takes the place of any that we made for the
    /// session there.
    pub fn open_pane(
        &mut self,
        server: usize,
        session: usize,
        kept_for: Option<SessionId>,
    ) -> PaneId {
        self.last_id += 1;
        let id = PaneId(self.last_id);
        self.servers[server].id.get_or_insert(ServerId {
            pid: self.last_id,
            started: 0,
        });
        self.panes
            .retain(|pane| !pane.is_ours() || (pane.server, pane.session) != (server, session));
        self.panes.push(Pane {
            id,
            server,
            session,
            process: None,
            status: None,
            kept_for,
        });
        id
    }

    pub fn set_process(
        &mut self,
        id: PaneId,
        process: Option<ProcessId>,
        status: Option<ExitCause>,
    ) {
        if let Some(pane) = self.panes.iter_mut().find(|pane| pane.id == id) {
            (pane.process, pane.status) = (process, status);
        }
    }

    pub fn end_server(&mut self, server: usize) {
        (self.servers[server].id, self.servers[server].is_hung) = (None, false);
        self.panes.retain(|pane| pane.server != server);
    }
}
