//! Answers the supervisor's queries about a kept session, each after a delay of its own.

use panekeep::claude::Variables;
use panekeep::claude::session_file::Bridge;
use panekeep::claude::transcript::{Ending, Entry};
use panekeep::core::{
    Adoption, Answer, Candidate, DuplicateHistory, Event, ExitFiles, Findings, Inspection,
    LaunchCommand, LaunchError, Obstacle, Opening, Origin, Phase, Plan, Query, Record, Run, Scene,
    SessionId, Spec, Started, Target, Ticket, Trouble,
};
use panekeep::{Environment, ProcessId};

use crate::model::history::OfPane;
use crate::model::session::{Session, owner_of};
use crate::model::{Death, Link, Ms, SECOND, World, wall_time};

/// The supervisor leaves a session alone for this long after a fault.
const FAULT_REST: Ms = 30 * SECOND;

pub struct Follow {
    id: SessionId,
    ticket: Ticket,
    process: ProcessId,
}

impl Session {
    pub fn spec(&self, wants_link: bool) -> Spec {
        Spec {
            folder: self.name.clone().into(),
            title: self.name.clone(),
            wants_link,
            ..Spec::default()
        }
    }
}

impl World {
    pub(super) fn begin_query(&mut self, id: SessionId, ticket: Ticket, query: Query) {
        let index = self.session_asked_about(id, &query);
        let (machine, session) = (&mut self.machine, &mut self.sessions[index]);
        session.check_kept(self.config.keeps_all, machine);
        let lag = match &query {
            Query::Follow(process) => {
                if session.process() == *process && session.history.kept.see_follow() {
                    machine.count("launches found by the next watcher");
                }
                0
            }
            Query::Store { .. } | Query::Delete(_) => self.record_lag(index),
            Query::Prepare { .. } => {
                session.check_preparation(machine);
                machine.lag(&[20, 20, 20, SECOND, 10 * SECOND])
            }
            Query::Launch { record, .. } => {
                if self.crashes(false) {
                    return;
                }
                self.sessions[index].check_launch(record, &self.machine);
                self.sessions[index].history.kept.see_launch_asked();
                self.machine.lag(&[100, 2 * SECOND])
            }
            _ => machine.lag(&[5, 5, 50, 2 * SECOND]),
        };
        let session = &self.sessions[index];
        let delay = session
            .slow_query
            .filter(|(is_slow, _)| is_slow(&query))
            .map(|(_, delay)| delay);
        let orders = session.history.kept.orders;
        self.after(lag, move |world| {
            let is_launch = matches!(query, Query::Launch { .. });
            let is_fault = world.queries_before_fault == Some(0);
            world.queries_before_fault = world
                .queries_before_fault
                .and_then(|count| count.checked_sub(1));
            // A panic can come before the work or after it.
            let answer = (!is_fault || world.machine.is_unlucky(2))
                .then(|| world.answer(index, id, ticket, query, orders));
            if is_launch && world.crashes(true) {
                return;
            }
            let delay = delay.or_else(|| is_launch.then(|| world.machine.lag(&[50])));
            match (answer.filter(|_| !is_fault), delay) {
                (None, _) => world.report_fault(index, id),
                (Some(answer), None) => world.report_answer(index, id, ticket, answer),
                (Some(answer), Some(delay)) => {
                    world.after(delay, move |it| it.report_answer(index, id, ticket, answer))
                }
            }
        });
    }

    pub(super) fn report_exits(&mut self) {
        let (ended, alive) = std::mem::take(&mut self.watcher().follows)
            .into_iter()
            .partition(|it| !self.is_alive(it.process));
        self.watcher().follows = alive;
        let exited = |Follow {
                          id,
                          ticket,
                          process,
                      }| {
            self.sessions[owner_of(process.pid)].see_exit_of(process, self.machine.now);
            Event::Answer(id, ticket, Answer::Exited)
        };
        let events: Vec<Event> = Vec::into_iter(ended).map(exited).collect();
        self.tell(events);
    }

    pub(super) fn describe(&mut self, adoption: Box<Adoption>) {
        let lag = self.machine.lag(&[5, 50, 2 * SECOND]);
        self.after(lag, |world| {
            let candidate = match &adoption.target {
                Target::Process(claude) => world
                    .is_alive(claude.id)
                    .then(|| world.candidate(claude.id)),
                Target::Pid(_) | Target::Enclosing(_) => None,
            };
            world.tell([Event::Described(adoption, candidate)]);
        });
    }

    /// A session's first query always says which session it is.
    fn session_asked_about(&mut self, id: SessionId, query: &Query) -> usize {
        let index = match query {
            Query::Follow(process) => owner_of(process.pid),
            Query::NoteVariables { folder, .. } => self
                .sessions
                .iter()
                .position(|it| *folder == it.name)
                .unwrap(),
            Query::Store { record, .. }
            | Query::Examine(record)
            | Query::Prepare { record, .. } => self.session_with(record),
            _ => return self.watcher().kept[&id],
        };
        self.watcher().kept.insert(id, index);
        index
    }

    fn candidate(&mut self, process: ProcessId) -> Result<Box<Candidate>, String> {
        let session = &mut self.sessions[owner_of(process.pid)];
        if session.is_duplicate_keepable && !session.claude.is_alive {
            session.become_duplicate();
        }
        let session = &self.sessions[owner_of(process.pid)];
        let sighting = self
            .sighting(process)
            .filter(|_| session.runs_as(process))
            .ok_or("it cannot be kept")?;
        let (spec, started) = (
            session.spec(sighting.file.bridge != Bridge::Unstated),
            sighting.file.started,
        );
        let run = Run::new(process, started);
        let record = Record::new(
            spec,
            Some(session.name.clone()),
            Phase::Running,
            session.restarts_always,
        );
        let record = Record {
            run: Some(run),
            ..record
        };
        Ok(Box::new(Candidate {
            hindrance: None,
            sighting,
            record,
            environment: Some(Environment::default()),
        }))
    }

    fn report_answer(&mut self, index: usize, id: SessionId, ticket: Ticket, answer: Answer) {
        if let Answer::Launched(result) = &answer {
            self.sessions[index]
                .history
                .kept
                .see_launch_answered(result.is_ok(), self.machine.now);
        }
        self.tell([Event::Answer(id, ticket, answer)]);
    }

    fn report_fault(&mut self, index: usize, id: SessionId) {
        let (machine, session) = (&mut self.machine, &mut self.sessions[index]);
        session.note(machine, format_args!("the executor panics"));
        machine.count("faults");
        let back_at = machine.now + FAULT_REST;
        session.history.see_memory_lost(back_at);
        // The supervisor rests while this connection comes up or fails.
        session.history.see_link_unwatched(session.claude.link);
        session.history.kept.see_fault();
        // An `rm` that ends in a fault is refused, so its record comes back.
        session.history.kept.may_be_kept = true;
        self.watcher().rests_until.insert(index, back_at);
        self.tell([Event::Fault(id)]);
    }

    fn answer(
        &mut self,
        index: usize,
        id: SessionId,
        ticket: Ticket,
        query: Query,
        orders: u32,
    ) -> Answer {
        let session = &self.sessions[index];
        match query {
            Query::Follow(process) if self.is_alive(process) => {
                self.watcher().follows.push(Follow {
                    id,
                    ticket,
                    process,
                });
                Answer::Alive
            }
            Query::Follow(process) => {
                self.sessions[index].see_exit_of(process, self.machine.now);
                Answer::Exited
            }
            Query::Inspect {
                process,
                looks_for_sandbox,
                ..
            } => {
                let (is_confined, environment) = (
                    looks_for_sandbox.then_some(false),
                    Some(Environment::default()),
                );
                let inspection = Inspection {
                    is_confined,
                    environment,
                    ..Inspection::default()
                };
                Answer::Inspected(self.is_alive(process).then(|| inspection.into()))
            }
            Query::Examine(_) => Answer::Examined(Findings {
                is_resumable: true,
                has_config_folder: true,
                ..Findings::default()
            }),
            Query::NoteVariables { compares, .. } => {
                let mut variables = Variables::default();
                variables.is_compared = compares;
                Answer::Variables(Some(variables))
            }
            Query::FindCommand { .. } => {
                Answer::Command(session.runs_tool(&self.machine).then_some(1))
            }
            Query::FollowTerminal(_) => unreachable!("the model has no server"),
            Query::FindOwner(_) => Answer::Owner(session.duplicate),
            Query::WeighDuplicate(_) => Answer::Duplicate(
                session
                    .is_duplicate_keepable
                    .then(DuplicateHistory::default),
            ),
            Query::ReadExitFiles { .. } => Answer::ExitFiles(self.exit_files(index).into()),
            Query::Survey { name, record } => Answer::Scene(self.scene(&name, &record)),
            Query::Prepare {
                record, is_asked, ..
            } => Answer::Prepared(self.prepare(index, &record, is_asked)),
            Query::Launch {
                name,
                record,
                origin,
                ..
            } => Answer::Launched(self.launch(index, &name, &record, origin.map(|it| (it, id)))),
            Query::Store {
                name,
                record,
                revision,
                ..
            } => Answer::Stored(revision, self.write_record(index, name, record, orders)),
            Query::Delete(_) => {
                self.delete_record(index);
                Answer::Deleted(Ok(()))
            }
        }
    }

    fn exit_files(&self, index: usize) -> ExitFiles {
        let session = &self.sessions[index];
        let entry = session.claude.entry.filter(|_| session.traits.has_files);
        let last_entry = entry.map(|(event, at)| Entry {
            event,
            at: Some(wall_time(at)),
        });
        ExitFiles {
            left_file: session
                .session_file(&self.machine)
                .filter(|_| session.death.is_some_and(Death::leaves_session_file)),
            transcripts: vec![Ending {
                conversation: session.name.clone(),
                last_entry,
                last_turn: session.last_turn().unwrap_or_default(),
                ..Ending::default()
            }],
            is_resumable: true,
        }
    }

    fn scene(&mut self, name: &str, record: &Record) -> Scene {
        let tmux = &mut self.machine.tmux;
        let own = tmux.own_server(name);
        let has_quit_file = tmux.servers[own].has_quit_file;
        let Some(place) = record.place() else {
            return Scene {
                has_quit_file,
                ..Scene::default()
            };
        };
        let (server, pane) = (tmux.server_at(&place.socket), tmux.pane(place.pane));
        let is_same = |pid| place.server.is_none_or(|process| process.pid == pid);
        Scene {
            has_quit_file,
            is_server_running: tmux.servers[server].id.is_some_and(|id| is_same(id.pid)),
            is_pane_open: pane.is_some(),
            status: pane.and_then(|pane| pane.status),
            last_frame: self.last_frame(place.pane),
            ..Scene::default()
        }
    }

    fn prepare(
        &mut self,
        index: usize,
        record: &Record,
        is_asked: bool,
    ) -> Result<Box<Plan>, LaunchError> {
        let session = &mut self.sessions[index];
        let taken = record
            .link_taken
            .filter(|_| !is_asked)
            .map(Trouble::LinkTaken);
        if let Some(trouble) = session
            .folder_gone_since
            .and(Some(Trouble::NoFolder))
            .or(taken)
        {
            session.history.kept.is_hindered |= !session.claude.is_alive;
            return Err(Obstacle::Lasting(trouble).into());
        }
        Ok(Box::new(Plan {
            opening: record
                .conversation
                .clone()
                .map_or_else(|| Opening::First(session.name.clone()), Opening::Resume),
            arguments: Vec::new(),
            environment: Environment::default(),
            missing: Vec::new(),
            command: LaunchCommand::default(),
            orphans: Vec::new(),
        }))
    }

    fn launch(
        &mut self,
        index: usize,
        name: &str,
        record: &Record,
        in_place: Option<(Origin, SessionId)>,
    ) -> Result<Started, LaunchError> {
        let (machine, session) = (&mut self.machine, &mut self.sessions[index]);
        session.require(
            machine,
            !session.claude.is_alive,
            "two processes in one conversation",
        );
        session.history.kept.launches += 1;
        let duplicate = session.duplicate.and(Some(Obstacle::OpenElsewhere));
        let own = machine.tmux.own_server(name);
        let server = in_place
            .as_ref()
            .map_or(own, |(origin, _)| machine.tmux.server_at(&origin.socket));
        let pid = machine.tmux.servers[server].id.map(|id| id.pid);
        let is_replaced = in_place
            .as_ref()
            .is_some_and(|(origin, _)| pid != Some(origin.server.pid));
        let fails = is_replaced || machine.tmux.servers[server].is_hung || machine.is_unlucky(10);
        if let Some(obstacle) = duplicate.or(fails.then_some(Obstacle::Failed)) {
            session.note(machine, format_args!("the launch fails: {obstacle:?}"));
            machine.count("launches that failed or found a duplicate");
            return Err(obstacle.into());
        }
        session.note(machine, format_args!("is launched as {name}"));
        machine.count("launches");
        machine.tmux.servers[own].has_quit_file = false;
        session.launched_as = Some(own);
        session.history.kept.see_spawn();
        // The budget goes with the session to its new pane.
        let budget = std::mem::take(&mut session.history.pane);
        session.move_to_new_pane(server, in_place.map(|(_, id)| id), machine);
        session.history.pane = OfPane {
            last_key: None,
            is_remembered: false,
            ..budget
        };
        if server != own {
            machine.count("launches in the user's server");
        }
        session.start_claude(
            if record.spec.wants_link {
                Link::Connecting
            } else {
                Link::NeverOn
            },
            machine,
        );
        let started = Started {
            pane: session.pane,
            process: session.process(),
            at: wall_time(machine.wall()),
        };
        if session.dies_at_launch {
            self.end_claude(index, Death::Crashed);
        }
        Ok(started)
    }
}
