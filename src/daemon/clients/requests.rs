//! Holds each request until what it needs is known, and then answers it or gives it to the core.

use std::path::PathBuf;
use std::rc::Rc;

use tokio::sync::mpsc;

use super::orders::Orders;
use super::responder::Responder;
use super::snapshot::{is_shown, snapshot};
use super::viewers::Viewers;
use crate::core::{self, Command, Event, Moment, Occurrence, Refusal, Summary, Supervisor};
use crate::daemon::executor::Events;
use crate::daemon::inbox::Input;
use crate::daemon::kept::{self, Queries};
use crate::daemon::page::PageHost;
use crate::daemon::panes::{Discovery, Need, Round, Servers};
use crate::daemon::setup::Setup;
use crate::daemon::{Ask, NewSession, Request, Response, Role};
use crate::report::{Details, SessionView, Wording};
use crate::store::Records;

#[derive(Default)]
pub(crate) struct Clients {
    /// Each of these waits at least for this round of the census.
    queue: Vec<(Request, Responder, Round)>,
    pub orders: Orders,
    pub viewers: Viewers,
    /// These hear of each change of status on these servers.
    followers: Vec<(Responder, Vec<PathBuf>)>,
    /// These hear only that something has changed.
    onlookers: Vec<Responder>,
    is_stopping: bool,
}

/// All that an answer can need.
pub(crate) struct Sources<'a> {
    pub supervisor: &'a Supervisor,
    pub servers: &'a mut Servers,
    pub discovery: &'a Discovery,
    pub queries: &'a Queries,
    pub records: &'a Records,
    pub page: &'a mut PageHost,
    pub setup: &'a Rc<Setup>,
    pub events: &'a mut Events,
    pub now: Moment,
}

impl Clients {
    pub(crate) fn accept(
        &mut self,
        request: Request,
        sender: mpsc::Sender<Response>,
        discovery: &mut Discovery,
        setup: &Setup,
    ) {
        let need = match request.ask {
            _ if self.is_stopping => return drop(sender.try_send(Response::HandedBack)),
            Ask::New(ref new) => {
                return prepare_creation(NewSession::clone(new), request, sender, setup);
            }
            Ask::Changes | Ask::Page | Ask::TestButton | Ask::Yield => None,
            Ask::Status | Ask::Glance | Ask::Settle | Ask::Decisions => Some(Need::Names),
            // The pane that someone names may be newer than our last scan.
            Ask::Screen { .. } | Ask::Details { .. } | Ask::Order(_) => Some(Need::NewSessions),
        };
        let round = need.map(|need| discovery.request(need)).unwrap_or_default();
        self.queue
            .push((request, Responder::new(sender, &setup.inbox), round));
    }

    /// Whether someone waits for an answer that is due at once.
    pub(crate) fn is_anyone_waiting(&self) -> bool {
        self.queue
            .iter()
            .any(|(request, ..)| !matches!(request.ask, Ask::Settle))
    }

    pub(crate) fn serve(&mut self, mut sources: Sources) {
        self.viewers.drop_departed(sources.servers);
        if self.queue.is_empty() {
            return;
        }
        let are_servers_settled = sources.servers.are_settled();
        let is_ready = |(request, _, round): &mut (Request, Responder, Round)| {
            sources.discovery.has_finished(*round)
                && match request.ask {
                    Ask::Glance | Ask::Changes | Ask::Page => true,
                    Ask::Settle => {
                        are_servers_settled
                            && sources.queries.are_settled()
                            && !sources.supervisor.is_recovering()
                    }
                    // A watcher had those answers long ago, and must not keep everyone waiting for
                    // one new session.
                    _ => {
                        are_servers_settled
                            && (sources.setup.role == Role::Watch || sources.queries.are_settled())
                    }
                }
        };
        for (request, responder, _) in self.queue.extract_if(.., is_ready).collect::<Vec<_>>() {
            if !responder.has_left() {
                self.answer(request, responder, &mut sources);
            }
        }
    }

    pub(crate) fn drop_departed(&mut self, events: &mut Events) {
        self.queue.retain(|(_, responder, _)| !responder.has_left());
        self.followers
            .retain(|(responder, _)| !responder.has_left());
        self.onlookers.retain(|responder| !responder.has_left());
        self.orders.drop_where(Responder::has_left, events);
    }

    /// Requests that have yet to be taken go back to their clients, as do all that follow.
    pub(crate) fn stop_accepting(&mut self, events: &mut Events) {
        self.is_stopping = true;
        self.drop_departed(events);
        for (_, responder, _) in std::mem::take(&mut self.queue) {
            responder.send(Response::HandedBack);
        }
    }

    /// Ends every client's wait.
    pub(crate) fn dismiss(&mut self, events: &mut Events) {
        self.orders.drop_where(|_| true, events);
        *self = Self {
            is_stopping: true,
            ..Self::default()
        };
    }

    pub(crate) fn report_news(&self) {
        for responder in self
            .onlookers
            .iter()
            .filter(|responder| responder.has_read_all())
        {
            responder.send(Response::Changed);
        }
    }

    pub(crate) fn announce(&mut self, session: &Summary, now: Moment) {
        let tell = |responder: &Responder| {
            responder.send(Response::Decision(SessionView::of(session, now).into()))
        };
        self.followers
            .retain(|(responder, sockets)| !is_shown(session, sockets) || tell(responder));
    }

    /// Tells `once` how a recovery has ended.
    pub(crate) fn report_occurrence(
        &self,
        session: &SessionView,
        what: &Occurrence,
        wording: &Wording,
    ) {
        let Occurrence::Recovery(outcome) = what else {
            return;
        };
        for (_, responder, _) in self
            .queue
            .iter()
            .filter(|(request, ..)| matches!(request.ask, Ask::Settle))
        {
            responder.send(Response::outcome(
                session.clone(),
                outcome.is_success(),
                wording.clone(),
            ));
        }
    }

    fn answer(&mut self, request: Request, responder: Responder, sources: &mut Sources) {
        let Request {
            ask,
            sockets,
            dry_run,
            ancestors,
            waited,
        } = request;
        let status = || snapshot(sources.supervisor, &sockets, sources.setup, sources.now);
        match ask {
            Ask::Status | Ask::Glance | Ask::Settle => {
                _ = responder.send(Response::Snapshot(status()))
            }
            Ask::Decisions => {
                for session in status().sessions {
                    responder.send(Response::Decision(session.into()));
                }
                self.followers.push((responder, sockets));
            }
            Ask::Changes => {
                responder.send(Response::Changed);
                self.onlookers.push(responder);
            }
            Ask::Page => {
                let address = sources.page.serve_now(sources.setup);
                responder.send(address.map_or_else(
                    |error| Response::Error(format!("{error:#}")),
                    Response::Page,
                ));
            }
            Ask::Screen { target, follow } => {
                self.show_screen(&target, &sockets, follow, responder, sources)
            }
            Ask::Details {
                target,
                previews,
                is_asked,
            } => show_details(&target, &sockets, previews, is_asked, responder, sources),
            Ask::Order(command) => {
                let request = core::Request {
                    command,
                    sockets,
                    dry_run,
                    ancestors,
                    waited,
                };
                sources
                    .events
                    .push_back(Event::Request(self.orders.add(responder), request.into()));
            }
            Ask::TestButton => _ = responder.send(Response::Error("no watcher is running".into())),
            Ask::New(_) | Ask::Yield => {}
        }
    }

    /// A pane that does not run Claude Code will do, if none that does fits.
    fn show_screen(
        &mut self,
        target: &str,
        sockets: &[PathBuf],
        follow: bool,
        responder: Responder,
        sources: &mut Sources,
    ) {
        let found = match sources.supervisor.find_pane(target, sockets) {
            Ok((address, session)) => {
                if session.tmux_session.is_some() {
                    responder.send(Response::Decision(
                        SessionView::of(&session, sources.now).into(),
                    ));
                }
                Ok(address)
            }
            Err(refusal @ Refusal::NotFound { .. }) => sources
                .servers
                .find_any_pane(target, sockets)
                .unwrap_or(Err(refusal)),
            Err(refusal) => Err(refusal),
        };
        match found.and_then(|at| {
            Ok((
                sources.servers.key_of(&at.socket).ok_or(Refusal::Ended)?,
                at.pane,
            ))
        }) {
            Ok((server, pane)) => {
                self.viewers
                    .add(server, pane, follow, responder, sources.servers)
            }
            Err(refusal) => _ = responder.send(Response::Error(refusal.message(sources.now))),
        }
    }
}

fn show_details(
    target: &str,
    sockets: &[PathBuf],
    previews: bool,
    is_asked: bool,
    responder: Responder,
    sources: &Sources,
) {
    let (summary, environment) = match sources.supervisor.find_session(target, sockets) {
        Ok(found) => found,
        Err(refusal) => {
            responder.send(Response::Error(refusal.message(sources.now)));
            return;
        }
    };
    let session = SessionView::of(&summary, sources.now);
    let preview = kept::preview(
        summary,
        is_asked,
        environment,
        sources.records.clone(),
        sources.setup.clone(),
    );
    responder.send(Response::Accepted);
    sources.setup.inbox.expect(async move {
        let revival = if previews { preview.await } else { None };
        responder.send(Response::Details(Details { session, revival }.into()));
        Input::ClientLeft
    });
}

/// Makes the session's record off the loop, and then asks again with it.
fn prepare_creation(
    new: NewSession,
    request: Request,
    sender: mpsc::Sender<Response>,
    setup: &Setup,
) {
    let (program, mode) = (setup.settings.claude.clone(), setup.settings.mode);
    let creation = setup
        .lanes
        .queries
        .run(move || kept::creation(new, &program, mode));
    setup.inbox.expect(async move {
        match creation.await {
            Some(creation) => Input::Request(
                Request {
                    ask: Ask::Order(Command::Create(creation.into())),
                    ..request
                }
                .into(),
                sender,
            ),
            // Dropping the sender tells the client.
            None => Input::ClientLeft,
        }
    });
}
