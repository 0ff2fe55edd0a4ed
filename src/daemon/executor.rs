//! Passes each input and each effect to the part whose job it is.

use std::collections::VecDeque;
use std::rc::Rc;
use std::time::Duration;

use futures_util::future::{join, join_all};
use rustix::process::Signal as Number;

use super::alerts::Alerts;
use super::clients::{Clients, Sources};
use super::inbox::Input;
use super::kept::Queries;
use super::machine::Machine;
use super::page::{OpenPage, PageHost};
use super::panes::{Discovery, Need, ServerInput, Servers};
use super::reporter::Reporter;
use super::setup::Setup;
use super::storage::{self, Storage};
use super::{AlertsFile, Ask, Role, clock};
use crate::claude::process;
use crate::code::Code;
use crate::core::{Effect, Event, Moment, Record, Signal, Supervisor};
use crate::host::ProcessId;
use crate::report::{Alert, SessionView, Wording};
use crate::store::{Entry, Records};
use crate::text::rounded;

/// With no stream, only a rescan shows a change on screen.
const LOOKING_RESCAN: Duration = Duration::from_secs(2);
/// The port of a page that was closed is free by then.
const PORT_RELEASE: Duration = Duration::from_millis(100);
/// A hung server or disk holds up our exit for no longer than this.
const CLOSING_TIME: Duration = Duration::from_secs(2);

/// These are the events that the core has yet to hear, oldest first.
pub(super) type Events = VecDeque<Event>;

pub(super) struct Executor {
    pub setup: Rc<Setup>,
    pub events: Events,
    pub clients: Clients,
    pub reporter: Reporter,
    servers: Servers,
    discovery: Discovery,
    queries: Queries,
    storage: Storage,
    alerts: Alerts,
    machine: Machine,
    page: PageHost,
    rescan_at: Moment,
}

impl Executor {
    pub(super) fn new(
        setup: Setup,
        records: Records,
        alerts: AlertsFile,
        open_page: OpenPage,
    ) -> Self {
        Self {
            events: Events::new(),
            clients: Clients::default(),
            reporter: Reporter::new(&setup),
            servers: Servers::default(),
            discovery: Discovery::new(&setup),
            queries: Queries::default(),
            storage: Storage::new(records),
            alerts: Alerts::new(alerts, &setup),
            machine: Machine::new(&setup),
            page: PageHost::new(open_page, &setup),
            rescan_at: Moment::ZERO,
            setup: Rc::new(setup),
        }
    }

    pub(super) fn handle(&mut self, input: Input, supervisor: &Supervisor, now: Moment) {
        let (setup, events) = (&self.setup, &mut self.events);
        match input {
            Input::Core(Event::PanesStored(revision, result)) => {
                let is_stored = result.is_ok();
                events.push_back(Event::PanesStored(revision, result));
                self.servers.release_press(revision, is_stored, events);
            }
            Input::Core(event) => events.push_back(event),
            Input::Awaited(event) => {
                self.queries.handle_awaited();
                events.push_back(event);
            }
            Input::Server(key, input) => {
                if let ServerInput::Tmux(_, event) = &input {
                    self.clients.viewers.show(key, event);
                }
                self.servers.handle(key, input, setup, events, now);
            }
            Input::File(path) => self.discovery.handle_file(&path, &mut self.servers, setup),
            Input::Census(result) => {
                self.discovery.handle_census(
                    result,
                    &mut self.servers,
                    supervisor,
                    setup,
                    events,
                    now,
                );
            }
            Input::Alerts(input) => {
                self.alerts
                    .handle(input, &mut self.reporter, setup, events, now)
            }
            Input::Request(request, sender)
                if matches!(request.ask, Ask::TestButton) && setup.role == Role::Watch =>
            {
                self.alerts.make_test_button(sender, setup)
            }
            Input::Request(request, sender) => {
                self.clients
                    .accept(*request, sender, &mut self.discovery, setup)
            }
            Input::ClientLeft => self.clients.drop_departed(events),
            Input::Reload
            | Input::FollowOwnFiles
            | Input::Changed(_)
            | Input::Tried(_)
            | Input::Stop => {}
        }
    }

    pub(super) fn carry_out(&mut self, effect: Effect, now: Moment) {
        let (setup, events) = (&self.setup, &mut self.events);
        if !setup.role.allows(&effect) {
            return tracing::error!(
                "a bug in panekeep planned a change that this command may not make"
            );
        }
        match effect {
            Effect::Scan(socket) => self.servers.scan(&socket, setup, events),
            Effect::CloseServer(socket) => self.servers.close_server(&socket, setup, events),
            Effect::Look { pane, for_keys } => self.servers.look(&pane, for_keys),
            Effect::ReadFiles(pane) => self.servers.read_files(&pane, setup),
            Effect::Attend(pane, attention) => self.servers.attend(&pane, attention),
            Effect::StoreAndPress {
                revision,
                panes,
                pane,
                permit,
            } => {
                self.servers.hold_press(pane, revision, permit, events);
                self.storage.store_panes(revision, panes, setup);
            }
            Effect::StorePanes(revision, panes) => self.storage.store_panes(revision, panes, setup),
            Effect::StoreIncidents(incidents) => {
                self.alerts
                    .set_incidents(incidents, &mut self.reporter, setup)
            }
            Effect::ForgetQuit(name) => {
                let paths = setup.paths.clone();
                setup
                    .lanes
                    .records
                    .start(move || _ = storage::forget_quit(&paths, &name));
            }
            Effect::TakeCensus => _ = self.discovery.request(Need::Files),
            Effect::Query(session, ticket, query) => {
                self.queries.ask(
                    (session, ticket),
                    query,
                    &self.servers,
                    &self.storage,
                    setup,
                    events,
                );
            }
            Effect::Describe(adoption) => self.queries.describe(adoption, setup),
            Effect::Signal(process, signal) => send_signal(process, signal),
            Effect::StopJob(record) => stop_job(&record, setup),
            Effect::CheckNetwork => self.machine.check_network(setup),
            Effect::RetryAlerts => self.alerts.retry_now(),
            Effect::StayAwake(is_wanted) => self.machine.stay_awake(is_wanted),
            Effect::Changed => self.reporter.has_news = true,
            Effect::Journal(session, what) => {
                let (view, wording) = (
                    SessionView::of(&session, now),
                    Wording::of_occurrence(&what, &session, now),
                );
                self.reporter.write_occurrence(&view, &what, &wording);
                self.clients.report_occurrence(&view, &what, &wording);
            }
            Effect::Announce(session) => self.clients.announce(&session, now),
            Effect::Alert(news, session, what) => {
                let view = SessionView::of(&session, now);
                let alert = match what {
                    Some(what) => {
                        Alert::saying(news, &view, &Wording::of_occurrence(&what, &session, now))
                    }
                    None => Alert::about(news, &view),
                };
                self.alerts
                    .raise(session.id, alert, &mut self.reporter, setup);
            }
            Effect::Reply(client, reply) => self.clients.orders.reply(client, reply, now),
        }
    }

    pub(super) fn notice_sleep(&mut self) {
        let Some(slept) = self.machine.take_sleep() else {
            return;
        };
        self.events.push_back(Event::Woke(slept));
        self.servers.note_wake(clock::now());
        self.alerts.retry_now();
        if self.setup.role == Role::Watch {
            let entry = Entry::own(
                Code::Woke,
                &format!("The machine woke after {}.", rounded(slept)),
            );
            self.reporter.write(&Entry {
                seconds: Some(slept.as_secs()),
                ..entry
            });
        }
    }

    pub(super) fn handle_deadlines(&mut self, now: Moment) {
        let setup = &self.setup;
        if now >= self.rescan_at {
            let period = setup.settings.rescan;
            self.rescan_at = now
                + if setup.role == Role::Look {
                    period.min(LOOKING_RESCAN)
                } else {
                    period
                };
            self.discovery.request(Need::Rescan);
            self.machine.renew_request();
            if self.page.follow_settings(setup) {
                self.rescan_at = now + PORT_RELEASE;
            }
        }
        if self
            .discovery
            .caught_up_at
            .take_if(|at| now >= *at)
            .is_some()
        {
            self.discovery.request(Need::Files);
        }
        self.servers.handle_deadlines(
            self.clients.is_anyone_waiting(),
            setup,
            &mut self.events,
            now,
        );
    }

    pub(super) fn serve_clients(&mut self, supervisor: &Supervisor, now: Moment) {
        let Self {
            setup,
            events,
            servers,
            discovery,
            queries,
            page,
            ..
        } = self;
        self.clients.serve(Sources {
            supervisor,
            servers,
            discovery,
            queries,
            records: &self.storage.records,
            page,
            setup,
            events,
            now,
        });
    }

    /// Starts the work that this turn has called for, once however often it was called for.
    pub(super) fn end_turn(&mut self, supervisor: &Supervisor, now: Moment) {
        self.alerts.dispatch(&self.setup, now);
        let has_news = std::mem::take(&mut self.reporter.has_news);
        if has_news {
            self.clients.report_news();
        }
        self.discovery
            .start_census(has_news, &self.servers, supervisor, &self.setup);
    }

    pub(super) fn next_deadline(&self) -> Moment {
        let others = [
            self.servers.next_deadline(),
            self.discovery.caught_up_at,
            self.alerts.next_deadline(&self.setup),
        ];
        others
            .into_iter()
            .flatten()
            .fold(self.rescan_at, Moment::min)
    }

    /// Whether a person or a key waits for the loop, so that it must not sleep to save work.
    pub(super) fn is_awaited(&self) -> bool {
        self.clients.is_anyone_waiting() || self.servers.is_typing()
    }

    /// Whether stopping now would leave an empty server running, or an order half taken.
    pub(super) fn is_busy(&self) -> bool {
        self.servers.is_closing_one()
            || (self.setup.role == Role::Errand && self.clients.orders.has_any())
    }

    /// Whether no client would lose anything if another program took our place now.
    pub(super) fn is_quiet(&self) -> bool {
        self.events.is_empty() && !self.is_busy() && self.clients.are_all_served()
    }

    /// Undoes `close`.
    pub(super) fn reconnect(&mut self) {
        self.servers.reconnect_all(&self.setup, &mut self.events);
    }

    pub(super) fn replace_setup(&mut self, setup: Rc<Setup>, now: Moment) {
        let (old, new) = (&self.setup.settings, &setup.settings);
        if (old.feed, &old.tmux) != (new.feed, &new.tmux) || self.setup.program != setup.program {
            self.servers.reconnect_all(&setup, &mut self.events);
        }
        self.events
            .push_back(Event::Configured(setup.config().into()));
        self.page.settings = new.page.clone();
        self.alerts.follow_settings();
        self.rescan_at = now;
        self.setup = setup;
    }

    /// Returns once nothing of ours is left in tmux, and what was to be stored is.
    pub(super) async fn close(&mut self) {
        let lanes = &self.setup.lanes;
        let writers = [&lanes.records, &lanes.state]
            .into_iter()
            .filter(|_| self.setup.role.holds_lock());
        let closing = join(
            join_all(self.servers.close_all()),
            join_all(writers.map(|lane| lane.run(|| ()))),
        );
        _ = tokio::time::timeout(CLOSING_TIME, closing).await;
    }
}

fn send_signal(process: ProcessId, signal: Signal) {
    match signal {
        Signal::Terminate => process.signal(Number::TERM),
        Signal::Kill => process.signal(Number::KILL),
        Signal::Continue => {}
    }
    // A stopped process acts on no signal but SIGKILL.
    process.signal(Number::CONT);
}

fn stop_job(record: &Record, setup: &Setup) {
    if let Some(job) = record.run.as_ref().and_then(|run| run.job.as_ref()) {
        let program = record
            .spec
            .program
            .as_ref()
            .unwrap_or(&setup.settings.claude);
        // If this fails, the core goes on to SIGKILL.
        _ = tokio::process::Command::from(process::stop_job(
            program,
            job,
            record.spec.config_dir.as_deref(),
        ))
        .spawn();
    }
}
