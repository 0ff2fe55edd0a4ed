//! The whole model. Time jumps from each timer to the next.

use std::time::Duration;

use panekeep::core::{Config, Incidents, Initiative, StoredPanes};

use super::claude::{Obstacle, Traits};
use super::executor::{Crash, Watcher};
use super::machine::{Machine, Timer};
use super::requests::Client;
use super::session::Session;
use super::tmux::OWN_FOLDER;
use super::{HOUR, MINUTE, Ms, Random, panics};

/// Polling at its fastest stays well below this, and a deadline that stays due does not.
const MAX_STEPS_A_MINUTE: u32 = 5000;

pub struct World {
    pub machine: Machine,
    pub sessions: Vec<Session>,
    pub config: Config,
    pub watcher: Option<Watcher>,
    /// The disk has these, and each session has its own record.
    pub stored_panes: StoredPanes,
    pub stored_incidents: Incidents,
    /// A client's id is its place here.
    pub clients: Vec<Client>,
    pub crash: Option<Crash>,
    /// The executor panics in a query, after this many others.
    pub queries_before_fault: Option<u8>,
    /// In a story, the supervisor may panic.
    pub allows_panics: bool,
    /// This is the current minute, and the number of steps in it.
    steps: (Ms, u32),
}

impl World {
    /// A machine with no session and no watcher.
    pub fn new(random: Option<Random>, is_traced: bool) -> Self {
        let mut machine = Machine::default();
        (machine.now, machine.wall_offset) = (HOUR, 480_000 * HOUR);
        (machine.random, machine.trace) = (random, is_traced.then(String::new));
        let config = Config {
            initiative: Initiative::Always,
            own_folder: OWN_FOLDER.into(),
            longest_socket: 100,
            checks_network: true,
            shows_outside: true,
            alert_after: Duration::from_secs(300),
            ..Config::default()
        };
        panics::take();
        Self {
            machine,
            sessions: Vec::new(),
            config,
            watcher: None,
            stored_panes: StoredPanes::default(),
            stored_incidents: Incidents::default(),
            clients: Vec::new(),
            crash: None,
            queries_before_fault: None,
            allows_panics: false,
            steps: (0, 0),
        }
    }

    /// Returns the place of the session, which does not run yet.
    pub fn add_session(&mut self, traits: Traits) -> usize {
        let session = Session::new(self.sessions.len(), traits);
        session.note(&mut self.machine, format_args!("has {traits:?}"));
        self.sessions.push(session);
        self.sessions.len() - 1
    }

    pub fn run(&mut self, span: Ms) {
        self.run_until(span, |_| false);
    }

    /// Stops early, and says so, as soon as `is_done`.
    pub fn run_until(&mut self, span: Ms, is_done: impl Fn(&Self) -> bool) -> bool {
        let end = self.machine.now + span;
        while !is_done(self) {
            let Some(timer) = self.machine.advance(end) else {
                return false;
            };
            let minute = self.machine.now / MINUTE;
            self.steps = (
                minute,
                if minute == self.steps.0 {
                    self.steps.1 + 1
                } else {
                    0
                },
            );
            self.machine
                .require(self.steps.1 < MAX_STEPS_A_MINUTE, "the supervisor spins");
            self.fire(timer);
        }
        true
    }

    fn fire(&mut self, timer: Timer) {
        let (machine, sessions) = (&mut self.machine, &mut self.sessions);
        match timer {
            Timer::LinkSettles(index) => sessions[index].settle_link(machine),
            Timer::Clears(index, obstacle) => {
                if obstacle == Obstacle::Menu && sessions[index].claude.menu_depth > 0 {
                    sessions[index].press_key(machine);
                }
                sessions[index].clear(obstacle, machine);
            }
            Timer::DuplicateEnds(index) => sessions[index].end_duplicate(machine),
            Timer::FolderReturns(index) => sessions[index].folder_gone_since = None,
            Timer::KeysAreRead(index) => sessions[index].read_keys(machine),
            Timer::ServerAnswers(server) => machine.end_hang(server),
            Timer::DiskFrees => machine.is_disk_full = false,
            Timer::WatcherStarts => self.start_watcher(),
            Timer::Executor(task) => self.perform(task),
        }
    }
}
