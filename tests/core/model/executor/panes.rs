//! Scans servers, looks at panes and takes the census.

use std::path::PathBuf;

use panekeep::ProcessId;
use panekeep::claude::process::Claude;
use panekeep::claude::session_file::SessionFile;
use panekeep::claude::{Hotkey, LastTurn, LinkEvent, Reading};
use panekeep::core::{
    Census, Event, Facts, KeptPane, LastFrame, Observation, PaneAddress, PaneFacts, ServerListing,
    ServerNews, SessionId, Sighting, Visibility,
};
use panekeep::tmux::{Feed, PaneId, ServerId};

use super::Task;
use crate::model::claude::Obstacle;
use crate::model::machine::Machine;
use crate::model::readings::Checkpoint;
use crate::model::session::{Session, owner_of};
use crate::model::tmux::{Pane, USERS_SERVER};
use crate::model::{Death, MINUTE, Ms, World, moment};

/// What was last heard of a pane, which may be out of date.
pub struct Watched {
    pub address: PaneAddress,
    server: usize,
    server_id: ServerId,
    kept_for: Option<SessionId>,
    pub session: usize,
    pub process: ProcessId,
    pub is_read: bool,
    /// Its server has failed, which ends its stream and its open requests.
    pub is_cut_off: bool,
    pub failures: u32,
    pub reading: Reading,
    /// It is set only for the batch that answers a look for keys.
    pub checkpoint: Option<Option<Checkpoint>>,
    /// The wall clock stood this far ahead when the supervisor was last told.
    pub wall_offset: Ms,
    /// The files have been asked for this often since anything last changed in the pane.
    pub unchanged_reads: u32,
    /// The screen showed this end, before another process took the pane.
    death: Option<Death>,
    footer_watched_since: Option<Ms>,
    file: Option<SessionFile>,
    entry: Option<(LinkEvent, Ms)>,
    has_duplicate: bool,
    last_turn: Option<LastTurn>,
    has_waiting_message: bool,
    hotkey: Hotkey,
    facts: PaneFacts,
    is_foreground: bool,
    key_stamp: Option<Ms>,
}

pub fn claude(id: ProcessId) -> Claude {
    Claude {
        id,
        config_dir: PathBuf::new(),
    }
}

impl Watched {
    fn new(pane: Pane, process: ProcessId, server_id: ServerId, machine: &Machine) -> Self {
        Self {
            address: machine.tmux.address(pane),
            server: pane.server,
            server_id,
            kept_for: pane.kept_for,
            session: pane.session,
            process,
            is_read: false,
            is_cut_off: false,
            failures: 0,
            reading: Reading::default(),
            checkpoint: None,
            wall_offset: machine.wall_offset,
            unchanged_reads: 0,
            death: None,
            footer_watched_since: None,
            file: None,
            entry: None,
            has_duplicate: false,
            last_turn: None,
            has_waiting_message: false,
            hotkey: Hotkey::Unbound,
            facts: PaneFacts::default(),
            is_foreground: false,
            key_stamp: None,
        }
    }

    /// Returns whether the reading has changed.
    fn read_screen(&mut self, session: &Session, machine: &Machine) -> bool {
        if !self.is_read || session.process() != self.process {
            return false;
        }
        self.death = session.death;
        let (reading, entry) = (session.screen(machine), session.claude.entry);
        self.footer_watched_since = reading
            .shows_footer()
            .then(|| self.footer_watched_since.unwrap_or(machine.now));
        (
            std::mem::replace(&mut self.reading, reading),
            std::mem::replace(&mut self.entry, entry),
        ) != (reading, entry)
    }

    /// Returns whether the files have changed.
    fn read_files(&mut self, session: &Session, machine: &Machine) -> bool {
        let file = session
            .runs_as(self.process)
            .then(|| session.session_file(machine))
            .flatten();
        let (entry, has_duplicate) = (session.claude.entry, session.duplicate.is_some());
        let has_changed =
            (&self.file, self.entry, self.has_duplicate) != (&file, entry, has_duplicate);
        (self.file, self.entry, self.has_duplicate) = (file, entry, has_duplicate);
        let turn = (
            session.last_turn(),
            session.traits.has_files && session.claude.has_queued_message,
        );
        let has_changed = has_changed || (self.last_turn, self.has_waiting_message) != turn;
        (self.last_turn, self.has_waiting_message) = turn;
        self.hotkey = session.hotkey();
        self.unchanged_reads *= u32::from(!has_changed);
        has_changed
    }

    fn read_all(&mut self, session: &Session, machine: &Machine) {
        let claude = &session.claude;
        self.unchanged_reads = 0;
        (self.facts.is_dead, self.is_foreground) = (
            !session.runs_as(self.process),
            !claude.has(Obstacle::Suspended),
        );
        (self.facts.is_in_mode, self.facts.is_input_off) = (
            claude.has(Obstacle::CopyMode),
            claude.has(Obstacle::InputOff),
        );
        self.key_stamp = session.key_stamp;
        self.facts.is_attached = session.is_attached;
        self.read_screen(session, machine);
        self.read_files(session, machine);
    }

    fn observed(&mut self, session: &Session, machine: &Machine) -> Event {
        self.wall_offset = machine.wall_offset;
        let (of_wall, file) = (
            |stamp: Ms| moment(stamp - machine.wall_offset),
            self.file.as_ref(),
        );
        let facts = Facts {
            reading: self.reading,
            pane: PaneFacts {
                last_key: self.key_stamp.map(of_wall),
                ..self.facts
            },
            is_foreground: self.is_foreground,
            is_fresh: self.checkpoint.is_some(),
            status: file.and_then(|file| file.status),
            bridge: file.map(|file| file.bridge.clone()),
            entry: file
                .and(self.entry)
                .map(|(event, at)| (event, Some(of_wall(at)))),
            records_failures: file.is_some() && session.traits.records_failures,
            footer_watched_since: self.footer_watched_since.map(moment),
            has_duplicate: file.is_some() && self.has_duplicate,
            epoch: of_wall(0),
            last_turn: self.last_turn,
            has_waiting_message: self.has_waiting_message,
            hotkey: self.hotkey.clone(),
            ..Facts::default()
        };
        let observation = Observation {
            server: self.server_id,
            claude: claude(self.process),
            viewer: None,
            started_at: None,
            tmux_session: session.name.clone(),
            place: String::new(),
            is_kept_pane: self.server != USERS_SERVER || self.kept_for.is_some(),
            kept_for: self.kept_for,
            is_server: false,
            is_streamed: true,
            visibility: if self.is_read {
                Visibility::Read
            } else {
                Visibility::Unseen
            },
            facts,
            file: self.file.clone(),
            folder: None,
        };
        Event::Observed(self.address.clone(), observation.into())
    }

    fn last_frame(&self, session: &Session) -> LastFrame {
        let death = if session.process() == self.process {
            session.death
        } else {
            self.death
        };
        LastFrame {
            exit_screen: death.filter(|_| self.is_read).and_then(Death::exit_screen),
            mode: None,
            ..LastFrame::default()
        }
    }
}

impl World {
    pub(super) fn watched(&self, pane: PaneId) -> Option<&Watched> {
        self.watcher
            .as_ref()?
            .panes
            .iter()
            .find(|watched| watched.address.pane == pane)
    }

    pub(super) fn last_frame(&self, pane: PaneId) -> LastFrame {
        self.watched(pane)
            .map(|watched| watched.last_frame(&self.sessions[watched.session]))
            .unwrap_or_default()
    }

    pub(super) fn handle_output(&mut self, pane: PaneId) {
        self.observe(pane, Watched::read_screen);
    }

    pub(super) fn handle_file_event(&mut self, index: usize) {
        let session = &self.sessions[index];
        let (pane, is_duplicated) = (session.pane, session.duplicate.is_some());
        let watched = self
            .watched(pane)
            .filter(|watched| watched.process == session.process());
        let is_outside_panes = watched.is_none_or(|watched| watched.has_duplicate || is_duplicated);
        self.observe(pane, Watched::read_files);
        if is_outside_panes {
            self.take_census(Vec::new());
        }
    }

    pub(super) fn read_files(&mut self, pane: PaneId) {
        self.observe(pane, |watched, session, machine| {
            watched.unchanged_reads += 1;
            watched.read_files(session, machine);
            true
        });
    }

    pub(super) fn look(&mut self, pane: PaneId, for_keys: bool) {
        self.observe(pane, |watched, session, machine| {
            watched.is_read = true;
            watched.read_all(session, machine);
            watched.checkpoint = for_keys.then(|| session.checkpoint(machine));
            true
        });
        for watched in self
            .watcher
            .iter_mut()
            .flat_map(|watcher| &mut watcher.panes)
        {
            watched.checkpoint = None;
        }
    }

    pub(super) fn scan(&mut self, server: usize) -> Vec<Event> {
        let (watcher, machine, mut events) = (
            self.watcher.as_mut().unwrap(),
            &mut self.machine,
            Vec::new(),
        );
        if watcher.closing_servers.contains(&server) {
            return events;
        }
        watcher.failed_servers.retain(|&failed| failed != server);
        if machine.tmux.servers[server].is_hung {
            watcher.failed_servers.push(server);
            for watched in watcher
                .panes
                .iter_mut()
                .filter(|watched| watched.server == server)
            {
                (watched.is_cut_off, watched.footer_watched_since) = (true, None);
                watched.failures += 1;
                self.sessions[watched.session]
                    .history
                    .see_screen_lost(machine.now + MINUTE);
            }
            // The supervisor counts each such answer as a failed launch, if one is due.
            for session in self
                .sessions
                .iter_mut()
                .filter(|session| !session.history.kept.is_followed)
            {
                let is_its_own = session.is_launched_on(server, &self.config, &mut machine.tmux);
                session.history.kept.launches += u32::from(is_its_own);
            }
            return vec![Event::Server(
                machine.tmux.servers[server].socket.clone(),
                ServerNews::Failed("hung".into()),
            )];
        }
        // A dead pane can be reported as dead or as gone.
        let shows_dead = !machine.is_unlucky(2);
        let is_gone = |watched: &mut Watched| {
            let is_there = |pane: Pane| {
                pane.process == Some(watched.process) || (pane.status.is_some() && shows_dead)
            };
            watched.server == server
                && !machine
                    .tmux
                    .pane(watched.address.pane)
                    .is_some_and(is_there)
        };
        for gone in watcher.panes.extract_if(.., is_gone) {
            events.push(Event::LastFrame(
                gone.address.clone(),
                gone.last_frame(&self.sessions[gone.session]),
            ));
            events.push(Event::PaneGone(gone.address));
        }
        let socket = machine.tmux.servers[server].socket.clone();
        let Some(id) = machine.tmux.servers[server].id else {
            events.push(Event::Server(socket, ServerNews::Gone));
            return events;
        };
        let panes: Vec<Pane> = machine.tmux.panes_in(server).collect();
        for &pane in &panes {
            if let Some(process) = pane
                .process
                .filter(|_| watcher.panes.iter().all(|it| it.address.pane != pane.id))
            {
                watcher.panes.push(Watched::new(pane, process, id, machine));
                let lag = machine.lag(&[5, 5, 50, 500]);
                machine.expect(
                    Task::Look {
                        pane: pane.id,
                        for_keys: false,
                    },
                    lag,
                );
            }
        }
        for watched in watcher
            .panes
            .iter_mut()
            .filter(|watched| watched.server == server)
        {
            let session = &self.sessions[watched.session];
            if std::mem::take(&mut watched.is_cut_off) && !watched.is_read {
                machine.expect(
                    Task::Look {
                        pane: watched.address.pane,
                        for_keys: false,
                    },
                    0,
                );
            }
            watched.read_all(session, machine);
            events.push(watched.observed(session, machine));
        }
        let own = panes.first().filter(|_| server != USERS_SERVER);
        let listing = ServerListing {
            id,
            process: Some(ProcessId {
                pid: id.pid,
                start: 0,
            }),
            version: String::new(),
            feed: Feed::Control,
            panes: panes.iter().map(|pane| pane.id).collect(),
            kept_panes: Vec::from_iter(panes.iter().filter(|pane| pane.is_ours()).map(|pane| {
                KeptPane {
                    id: pane.id,
                    session: pane.kept_for,
                    process: pane.process,
                }
            })),
            is_empty: server != USERS_SERVER && own.is_none_or(|pane| pane.process.is_none()),
            ends_with_one_close: false,
        };
        events.push(Event::Server(socket, ServerNews::Listed(listing)));
        events
    }

    pub(super) fn close_server(&mut self, server: usize) {
        let is_in_use = self
            .machine
            .tmux
            .panes_in(server)
            .any(|pane| pane.process.is_some());
        self.machine.require(
            server != USERS_SERVER && !is_in_use,
            "a server is closed that is in use",
        );
        self.machine.tmux.end_server(server);
        self.watcher()
            .closing_servers
            .retain(|&closing| closing != server);
        let mut events = self.scan(server);
        events.push(Event::Server(
            self.machine.tmux.servers[server].socket.clone(),
            ServerNews::Dropped,
        ));
        self.tell(events);
    }

    /// As in the daemon, a session that is in no known pane has the servers scanned for it.
    pub(super) fn take_census(&mut self, mut events: Vec<Event>) {
        let unwatched = self
            .sessions
            .iter()
            .filter(|it| it.claude.is_alive && self.watched(it.pane).is_none());
        let servers: Vec<usize> = unwatched
            .filter_map(|it| Some(self.machine.tmux.pane(it.pane)?.server))
            .collect();
        for server in servers {
            if !self.watcher().failed_servers.contains(&server) {
                events.push(Event::Server(
                    self.machine.tmux.servers[server].socket.clone(),
                    ServerNews::Scanning,
                ));
                let lag = self.machine.lag(&[5, 50, 500]);
                self.machine.expect(Task::Scan(server), lag);
            }
        }
        events.push(self.census());
        self.tell(events);
    }

    pub(super) fn census(&self) -> Event {
        let mut census = Census::default();
        for session in &self.sessions {
            let is_watched = self
                .watched(session.pane)
                .is_some_and(|watched| watched.process == session.process());
            let own = (session.claude.is_alive && !is_watched).then(|| session.process());
            census.sightings.extend(
                own.into_iter()
                    .chain(session.duplicate)
                    .filter_map(|it| self.sighting(it)),
            );
        }
        if let Some(list) = self
            .watcher
            .as_ref()
            .map(|watcher| watcher.supervisor.census_list())
        {
            let has_ended = |id: &ServerId| {
                self.machine
                    .tmux
                    .servers
                    .iter()
                    .all(|server| server.id != Some(*id))
            };
            census.ended_servers = list.servers.into_iter().filter(has_ended).collect();
            census.ended_processes = list
                .released
                .into_iter()
                .filter(|&process| !self.is_alive(process))
                .collect();
        }
        Event::Census(census)
    }

    pub(super) fn sighting(&self, process: ProcessId) -> Option<Sighting> {
        let session = &self.sessions[owner_of(process.pid)];
        let name = if session.runs_as(process) {
            session.name.clone()
        } else {
            "duplicate".into()
        };
        Some(Sighting {
            claude: claude(process),
            file: session.session_file(&self.machine)?,
            name,
            ancestors: vec![process.pid],
            link_event: session
                .claude
                .entry
                .map(|(event, _)| event)
                .filter(|_| session.runs_as(process) && !session.claude.has_link()),
            last_turn: session.last_turn().filter(|_| session.runs_as(process)),
        })
    }

    pub(super) fn is_alive(&self, process: ProcessId) -> bool {
        let session = &self.sessions[owner_of(process.pid)];
        session.runs_as(process) || session.duplicate == Some(process)
    }

    /// Tells the supervisor of the pane if `read` says that there is something to tell.
    fn observe(
        &mut self,
        pane: PaneId,
        read: impl FnOnce(&mut Watched, &Session, &Machine) -> bool,
    ) {
        let mut panes = self
            .watcher
            .iter_mut()
            .flat_map(|watcher| &mut watcher.panes);
        let Some(watched) =
            panes.find(|watched| watched.address.pane == pane && !watched.is_cut_off)
        else {
            return;
        };
        let session = &self.sessions[watched.session];
        if read(watched, session, &self.machine) {
            let event = watched.observed(session, &self.machine);
            self.tell([event]);
        }
    }
}
