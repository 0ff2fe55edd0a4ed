//! Plays the watcher's executor, through a tmux, a disk and a network that are late and lose
//! things. It decides nothing.

mod effects;
mod keys;
mod panes;
mod queries;
mod writes;

use std::collections::BTreeMap;

use panekeep::core::{Check, Effect, Event, Record, ServerNews, Stored, Supervisor};
use panekeep::tmux::PaneId;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::machine::Timer;
use super::{Ms, World, moment, ms, panics};

/// Where the watcher is killed in its next act, and how long the next watcher takes to come.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Crash {
    /// It dies between storing and acting, once this many acts have been done.
    Before { acts: u8, down_for: Ms },
    /// It dies between acting and hearing of it.
    After { acts: u8, down_for: Ms },
}

/// Work that waits on a timer. Asking twice for the same has it done once.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Task {
    Deadline,
    Output(PaneId),
    /// The file of the session at this place has changed.
    FileEvent(usize),
    ReadFiles(PaneId),
    Look {
        pane: PaneId,
        for_keys: bool,
    },
    /// These three name a server by its place. A census follows a rescan.
    Scan(usize),
    Rescan(usize),
    CloseServer(usize),
    Census,
    CheckNetwork,
    ReportExits,
    Job(u32),
}

type Job = Box<dyn FnOnce(&mut World)>;

/// All of this is lost when the watcher dies.
pub struct Watcher {
    pub supervisor: Supervisor,
    deadline: Option<Ms>,
    jobs: BTreeMap<u32, Job>,
    last_job: u32,
    panes: Vec<panes::Watched>,
    closing_servers: Vec<usize>,
    /// The supervisor was last told that these do not answer.
    pub(super) failed_servers: Vec<usize>,
    follows: Vec<queries::Follow>,
    writes: writes::Writes,
    /// The supervisor has asked about these sessions, which are at these places.
    kept: BTreeMap<panekeep::core::SessionId, usize>,
    /// The supervisor leaves each session alone until then, after a fault.
    rests_until: BTreeMap<usize, Ms>,
}

fn through_json<T: Serialize + DeserializeOwned>(value: &T) -> T {
    serde_json::from_slice(&serde_json::to_vec(value).unwrap()).unwrap()
}

impl World {
    pub fn start_watcher(&mut self) {
        let machine = &mut self.machine;
        machine.note(format_args!("a watcher starts"));
        machine.reschedule(Timer::WatcherStarts, None);
        (machine.has_watcher, machine.first_outage) = (true, machine.offline_since);
        for session in &mut self.sessions {
            // It takes longer to start than Claude Code takes to read the last watcher's keys.
            session.read_keys(machine);
        }
        let on_disk = self
            .sessions
            .iter()
            .filter_map(|session| session.record.as_ref());
        let records = on_disk
            .map(|(name, record)| (name.clone(), Ok(through_json::<Record>(record))))
            .collect();
        let stored = Stored {
            records,
            panes: through_json(&self.stored_panes),
            incidents: through_json(&self.stored_incidents),
        };
        self.config.boot = machine.boot.to_string();
        let ids = self
            .sessions
            .iter()
            .filter_map(|it| Some((it.record.as_ref()?.1.id?, it.index)));
        self.watcher = Some(Watcher {
            supervisor: Supervisor::new(self.config.clone(), stored, moment(machine.now)),
            deadline: None,
            jobs: BTreeMap::new(),
            last_job: 0,
            panes: Vec::new(),
            closing_servers: Vec::new(),
            failed_servers: Vec::new(),
            follows: Vec::new(),
            writes: writes::Writes::default(),
            kept: ids.collect(),
            rests_until: BTreeMap::new(),
        });
        let mut events = Vec::new();
        for server in 0..machine.tmux.servers.len() {
            if machine.tmux.servers[server].id.is_some() {
                events.push(Event::Server(
                    machine.tmux.servers[server].socket.clone(),
                    ServerNews::Scanning,
                ));
                let lag = machine.lag(&[5, 50, 500]);
                machine.expect(Task::Scan(server), lag);
            }
        }
        events.push(self.census());
        self.tell(events);
    }

    pub fn kill_watcher(&mut self, down_for: Ms) {
        let machine = &mut self.machine;
        machine.note(format_args!("the watcher is killed"));
        machine.count("watcher restarts");
        (self.watcher, machine.has_watcher) = (None, false);
        for session in &mut self.sessions {
            if session.history.is_removal_unstored {
                // What was tried went with the record, and the disk had no room for it elsewhere.
                session.work.forget_tries();
            }
            session.history.see_watcher_die(machine.now + down_for);
            session.see_unstored_lost();
        }
        for client in &mut self.clients {
            client.is_waiting = false;
        }
        machine.cancel(|timer| matches!(timer, Timer::Executor(_)));
        machine.reschedule(Timer::WatcherStarts, Some(down_for));
    }

    /// Gives the supervisor one batch of events, and carries out its effects. Without a watcher,
    /// nobody hears.
    pub fn tell(&mut self, events: impl IntoIterator<Item = Event>) {
        let effects = self.effects_of(events);
        self.carry_out(effects);
    }

    pub(super) fn effects_of(&mut self, events: impl IntoIterator<Item = Event>) -> Vec<Effect> {
        let (Some(watcher), machine) = (&mut self.watcher, &mut self.machine) else {
            return Vec::new();
        };
        let (supervisor, now) = (&mut watcher.supervisor, moment(machine.now));
        for event in events {
            supervisor.handle(event, now);
        }
        supervisor.wake(now);
        machine.require(
            !panics::take() || self.allows_panics,
            "the supervisor panics",
        );
        let deadline = supervisor.next_deadline().map(|at| ms(at).max(machine.now));
        if std::mem::replace(&mut watcher.deadline, deadline) != deadline {
            machine.reschedule(
                Timer::Executor(Task::Deadline),
                deadline.map(|at| at - machine.now),
            );
        }
        supervisor.take_effects()
    }

    pub(super) fn perform(&mut self, task: Task) {
        match task {
            Task::Deadline => {
                self.watcher().deadline = None;
                self.tell([]);
            }
            Task::Output(pane) => self.handle_output(pane),
            Task::FileEvent(index) => self.handle_file_event(index),
            Task::ReadFiles(pane) => self.read_files(pane),
            Task::Look { pane, for_keys } => self.look(pane, for_keys),
            Task::Scan(server) => {
                let events = self.scan(server);
                self.tell(events);
            }
            Task::Rescan(server) => {
                let events = self.scan(server);
                self.take_census(events);
            }
            Task::CloseServer(server) => self.close_server(server),
            Task::Census => self.take_census(Vec::new()),
            Task::CheckNetwork => {
                let check = if self.machine.is_online() {
                    Check::Up
                } else {
                    Check::Unreachable
                };
                self.tell([Event::NetworkChecked(check)]);
            }
            Task::ReportExits => self.report_exits(),
            Task::Job(id) => self.watcher().jobs.remove(&id).unwrap()(self),
        }
    }

    fn watcher(&mut self) -> &mut Watcher {
        self.watcher.as_mut().unwrap()
    }

    /// Does the job after this long, unless the watcher dies first.
    fn after(&mut self, lag: Ms, job: impl FnOnce(&mut Self) + 'static) {
        if let Some(watcher) = &mut self.watcher {
            watcher.last_job += 1;
            watcher.jobs.insert(watcher.last_job, Box::new(job));
            self.machine
                .schedule(Timer::Executor(Task::Job(watcher.last_job)), lag);
        }
    }

    /// Whether the watcher has died here.
    fn crashes(&mut self, has_acted: bool) -> bool {
        let (acts, down_for) = match (&mut self.crash, has_acted) {
            (Some(Crash::Before { acts, down_for }), false)
            | (Some(Crash::After { acts, down_for }), true) => (acts, *down_for),
            _ => return false,
        };
        if let Some(fewer) = acts.checked_sub(1) {
            *acts = fewer;
            return false;
        }
        self.crash = None;
        self.machine.count(if has_acted {
            "crashes just after acting"
        } else {
            "crashes between storing and acting"
        });
        self.kill_watcher(down_for);
        true
    }
}
