//! Carries out the supervisor's effects in order, and has each one checked.

use panekeep::ProcessId;
use panekeep::core::{
    Effect, Occurrence, OrderKind, Reply, RevivalState, SendOutcome, Signal, Status, Summary,
};

use super::Task;
use crate::model::claude::Obstacle;
use crate::model::session::owner_of;
use crate::model::{Death, MINUTE, Ms, SECOND, World};

const TMUX_LAG: &[Ms] = &[5, 5, 50, 500];
const IDLE_READS: u32 = 12;

impl World {
    pub(in crate::model) fn carry_out(&mut self, effects: Vec<Effect>) {
        for effect in effects {
            if self.machine.has_watcher {
                self.carry_out_one(effect);
            }
        }
        self.note_stored_panes();
    }

    fn carry_out_one(&mut self, effect: Effect) {
        match effect {
            Effect::Scan(socket) => {
                let server = self.machine.tmux.server_at(&socket);
                self.begin(Task::Scan(server), TMUX_LAG);
            }
            Effect::CloseServer(socket) => {
                let server = self.machine.tmux.server_at(&socket);
                self.machine
                    .note(format_args!("    {} is to be closed", socket.display()));
                self.watcher().closing_servers.push(server);
                self.begin(Task::CloseServer(server), TMUX_LAG);
            }
            Effect::Look { pane, for_keys } => self.begin(
                Task::Look {
                    pane: pane.pane,
                    for_keys,
                },
                TMUX_LAG,
            ),
            Effect::ReadFiles(pane) => {
                // Hours of a poll that finds nothing would be most of the work of a run, so its
                // answers grow late.
                let is_idle_poll = self
                    .watched(pane.pane)
                    .is_some_and(|it| it.unchanged_reads > IDLE_READS);
                self.begin(
                    Task::ReadFiles(pane.pane),
                    if is_idle_poll { &[4 * MINUTE] } else { &[2] },
                );
            }
            Effect::TakeCensus => self.begin(Task::Census, &[5, 50]),
            Effect::CheckNetwork => self.begin(Task::CheckNetwork, &[100, 100, 2 * SECOND]),
            Effect::StoreAndPress {
                revision,
                panes,
                pane,
                permit,
            } => {
                let press = self.plan_press(pane, &permit);
                self.write_panes(revision, panes, Some(press));
            }
            Effect::StorePanes(revision, panes) => self.write_panes(revision, panes, None),
            Effect::ForgetQuit(name) => {
                let server = self.machine.tmux.own_server(&name);
                self.machine.tmux.servers[server].has_quit_file = false;
            }
            Effect::Query(id, ticket, query) => self.begin_query(id, ticket, query),
            Effect::Describe(adoption) => self.describe(adoption),
            Effect::Signal(process, signal) => self.signal(process, signal),
            Effect::StopJob(_) => self
                .machine
                .require(false, "a background job is stopped, and there is none"),
            Effect::Journal(summary, what) => self.journal(&summary, what),
            Effect::Announce(summary) => _ = self.check_id(&summary),
            Effect::Alert(news, summary, _) => {
                if let Some(index) = self.check_id(&summary) {
                    self.sessions[index].alerts.push(news);
                    if !summary.offers.is_empty() {
                        self.sessions[index].buttons.clone_from(&summary.offers);
                    }
                }
            }
            Effect::StoreIncidents(incidents) => self.stored_incidents = incidents,
            Effect::Reply(client, reply) => {
                if let Reply::Progress(summary) | Reply::Advice(summary, _) = &reply {
                    self.check_id(summary);
                }
                self.check_reply(client, reply);
            }
            Effect::Attend(..) | Effect::RetryAlerts | Effect::StayAwake(_) | Effect::Changed => {}
        }
    }

    fn begin(&mut self, task: Task, lags: &[Ms]) {
        let lag = self.machine.lag(lags);
        self.machine.expect(task, lag);
    }

    fn signal(&mut self, process: ProcessId, signal: Signal) {
        let index = owner_of(process.pid);
        let (machine, session) = (&mut self.machine, &mut self.sessions[index]);
        session.note(machine, format_args!("    signal: {signal:?}"));
        session.require(
            machine,
            session.duplicate != Some(process),
            "a signal to a process that is not the session's",
        );
        if !session.runs_as(process) {
            return;
        }
        if signal == Signal::Continue {
            session.require(
                machine,
                session.is_in_our_pane(),
                "the owner's Ctrl+Z is undone in their own tmux",
            );
            return session.clear(Obstacle::Suspended, machine);
        }
        if self.crashes(false) {
            return;
        }
        self.sessions[index].check_signal(
            signal,
            self.config.restarts_after_outage,
            &mut self.machine,
        );
        // A stopped or wedged process can outlast SIGTERM.
        if signal == Signal::Kill || !self.machine.is_unlucky(4) {
            self.end_claude(
                index,
                if signal == Signal::Kill {
                    Death::Killed
                } else {
                    Death::Terminated
                },
            );
        }
        self.crashes(true);
    }

    fn journal(&mut self, summary: &Summary, what: Occurrence) {
        let Some(index) = self.check_id(summary) else {
            return;
        };
        let (machine, session) = (&mut self.machine, &mut self.sessions[index]);
        session.note(
            machine,
            format_args!("    journal: {what:?}, link {:?}", summary.link),
        );
        match what {
            Occurrence::Recovery(outcome) => {
                session.outcomes.push(outcome);
                session.history.see_outcome(outcome, machine.now);
            }
            Occurrence::Send(outcome) => session.check_send_outcome(outcome, machine),
            Occurrence::Became(Status::Revival(
                RevivalState::Duplicate | RevivalState::Blocked(_),
            )) => {
                session.check_duplicate_report(machine);
            }
            Occurrence::Became(Status::Revival(RevivalState::StartupDialog)) => {
                session.history.kept.is_at_question = true
            }
            Occurrence::Launched { .. } => session.history.kept.is_at_question = false,
            Occurrence::Removed { .. } => {
                session.require(
                    machine,
                    session.history.waiting.removals > 0,
                    "a removal that nobody waits for",
                );
            }
            Occurrence::Continued(outcome) => {
                let process = &mut session.history.process;
                process.is_message_orphaned |=
                    outcome == SendOutcome::Interrupted || process.is_message_in_doubt;
            }
            Occurrence::Withdrawn(kind) => {
                if let Some(halt) = session
                    .work
                    .halt
                    .as_mut()
                    .filter(|_| kind == OrderKind::Continue)
                {
                    halt.asks = halt.asks.saturating_sub(1);
                }
                session.history.process.has_message &= kind != OrderKind::Send;
                machine.count(if kind == OrderKind::Restart {
                    "restarts withdrawn"
                } else {
                    "other orders withdrawn"
                });
            }
            _ => {}
        }
        session.journal.push(what);
    }

    /// Returns the place of the session that the summary is about.
    fn check_id(&mut self, summary: &Summary) -> Option<usize> {
        let index = self.session_of(summary)?;
        // A process whose pane is yet to be found cannot be told from one that has none.
        if summary.is_kept() || summary.pane.is_some() {
            let session = &mut self.sessions[index];
            let id = *session.history.id.get_or_insert(summary.id);
            session.require(&self.machine, id == summary.id, "its id has changed");
        }
        Some(index)
    }
}
