//! The core's one entrance. It passes each event to the session that it concerns, and decides what
//! concerns them all.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::adoption::Adoptions;
use super::context::Context;
use super::memories::Memories;
use super::session::Session;
use super::sessions::Sessions;
use super::{
    Activity, Census, Check, ClientId, Config, Delivery, Effect, Event, Hold, Incidents, Link,
    Moment, Occurrence, PaneAddress, Phase, Reason, Record, Refusal, RevivalState, Server,
    ServerNews, Socket, StoredPanes, Summary, Visibility, commands,
};
use crate::claude::process::Claude;
use crate::host::{Environment, ProcessId};
use crate::tmux::ServerId;

/// A state that lasts less than this is on its way to another, and is not worth an alert.
const ALERT_DELAY: Duration = Duration::from_secs(1);
/// Steps that lead straight to others are taken in one wake, up to this many.
const MAX_ROUNDS: usize = 16;

pub struct Supervisor {
    sessions: Sessions,
    context: Context,
    adoptions: Adoptions,
    incidents: Incidents,
    review_incidents_at: Option<Moment>,
    check_network_at: Option<Moment>,
    is_staying_awake: bool,
}

/// What earlier watchers have left on disk.
#[derive(Default)]
pub struct Stored {
    /// Each has its name, and is an error if it cannot be read.
    pub records: Vec<(String, Result<Record, String>)>,
    pub panes: StoredPanes,
    pub incidents: Incidents,
}

/// What a census must cover beyond the usual places.
#[derive(Default)]
pub struct CensusList {
    pub config_dirs: BTreeSet<PathBuf>,
    /// These are in no pane that we see. A sandbox can hide their files from a listing of the
    /// folder.
    pub processes: Vec<Claude>,
    pub servers: BTreeSet<ServerId>,
    pub released: BTreeSet<ProcessId>,
}

impl Supervisor {
    pub fn new(config: Config, stored: Stored, now: Moment) -> Self {
        let (context, mut sessions) = (
            Context::new(config, Memories::new(stored.panes), now),
            Sessions::default(),
        );
        for (name, record) in stored.records {
            sessions.load(name, record, &context);
        }
        Self {
            sessions,
            context,
            adoptions: Adoptions::default(),
            incidents: stored.incidents,
            review_incidents_at: Some(now + ALERT_DELAY),
            check_network_at: None,
            is_staying_awake: false,
        }
    }

    /// Call `wake` after each batch of events.
    pub fn handle(&mut self, event: Event, now: Moment) {
        let (sessions, context) = (&mut self.sessions, &mut self.context);
        context.now = now;
        match event {
            Event::Configured(config) => {
                context.config = *config;
                context.needs_review = true;
                sessions.for_each(Session::poke);
            }
            Event::Census(census) => self.handle_census(census),
            Event::Server(socket, news) => self.handle_server(&socket, news),
            Event::Observed(address, seen) => {
                // A pane that has yet to be looked at can wait, so that many new ones are named
                // together.
                let is_urgent = seen.visibility == Visibility::Read;
                match sessions.observe(address, seen, context) {
                    Some(id) if is_urgent => {
                        sessions.with(id, context, |session, context| session.step(false, context))
                    }
                    Some(id) => sessions.poke(id),
                    None => {}
                }
            }
            Event::LastFrame(address, frame) => self.in_pane(&address, |session, _| {
                if let (Some(revival), Some(terminal)) =
                    (&mut session.revival, session.placement.terminal())
                {
                    revival.handle_last_frame(terminal.seen.claude.id, frame);
                }
            }),
            Event::PaneGone(address) => sessions.vacate(&address, context),
            Event::Pressed(address, delivery) => self.in_pane(&address, |session, context| {
                session.handle_delivery(delivery, context.now);
            }),
            Event::PanesStored(revision, result) => {
                context.has_news |= result.is_err() || context.memories.saver.error().is_some();
                context.memories.saver.handle_written(revision, result, now);
                sessions.poke_where(|session| session.is_awaited());
            }
            Event::Answer(id, ticket, answer) => {
                sessions.with(id, context, |session, context| {
                    session.handle_answer(ticket, answer, context)
                });
            }
            Event::Fault(id) => sessions.with(id, context, Session::recover_from_fault),
            Event::Described(adoption, found) => self
                .adoptions
                .handle_described(*adoption, found, sessions, context),
            Event::NetworkChecked(check) => self.handle_check(check),
            Event::NetworkChanged => {
                context.emit(Effect::RetryAlerts);
                context.check_network();
            }
            Event::Woke(slept) => {
                context.reachability.network.handle_wake(slept, now);
                context.check_network();
                if !context.config.checks_network {
                    self.handle_check(Check::Up);
                }
            }
            Event::Request(client, request) => commands::handle(
                client,
                *request,
                sessions,
                &mut self.adoptions,
                &self.incidents,
                context,
            ),
            Event::ClientLeft(client) => self.withdraw(client),
            Event::ButtonUsed(id) => {
                self.incidents.allow_another_alert(id);
                context.emit(Effect::StoreIncidents(self.incidents.clone()));
                context.has_news = true;
            }

            Event::HandOver => sessions.for_each(|session| session.hand_back_orders(context)),
        }
    }

    /// Does all that is due.
    pub fn wake(&mut self, now: Moment) {
        self.context.now = now;
        self.end_outage_grace();
        for _ in 0..MAX_ROUNDS {
            self.share_news_of_link();
            let due = self.sessions.due(now);
            if due.is_empty() && !self.context.needs_review {
                break;
            }
            for id in due {
                self.sessions.with(id, &mut self.context, Session::wake);
            }
            if std::mem::take(&mut self.context.needs_review) {
                self.review();
            }
        }
        self.sessions.refresh_names();
        self.schedule_network_check();
        self.review_incidents();
        if self.context.stores()
            && let Some(revision) = self.context.memories.saver.next_write(now)
        {
            self.context.emit(Effect::StorePanes(
                revision,
                self.context.memories.to_stored(),
            ));
        }
    }

    /// The effects, in the order that they are to be carried out.
    pub fn take_effects(&mut self) -> Vec<Effect> {
        std::mem::take(&mut self.context.effects)
    }

    /// Call `wake` by then, even if nothing happens.
    pub fn next_deadline(&self) -> Option<Moment> {
        let context = &self.context;
        let deadlines = [
            self.sessions.next_deadline(),
            context.needs_review.then_some(context.now),
            context.memories.saver.retry_at(),
            context.reachability.grace_ends_at(),
            self.check_network_at,
            self.incidents_deadline(),
        ];
        deadlines.into_iter().flatten().min()
    }

    pub fn summaries(&self) -> Vec<Summary> {
        let is_shown = |session: &&Session| {
            self.context.config.shows_outside
                || session.is_kept()
                || session.placement.terminal().is_some()
        };
        self.sessions
            .iter()
            .filter(is_shown)
            .map(|session| self.incidents.judge(session.summary(&self.context)))
            .collect()
    }

    pub fn servers(&self) -> impl Iterator<Item = (&Socket, &Server)> {
        self.context.servers.iter()
    }

    /// The session that a name means, with a pane to look at. For one that is down, that pane has
    /// its last frame.
    pub fn find_pane(
        &self,
        target: &str,
        sockets: &[PathBuf],
    ) -> Result<(PaneAddress, Summary), Refusal> {
        let session = self.sessions.resolve(target, sockets, &self.context)?;
        let summary = session.summary(&self.context);
        let own = session
            .placement
            .terminal()
            .map(|terminal| terminal.address.clone());
        match own.or_else(|| session.revival.as_ref()?.own_pane(&self.context)) {
            Some(address) => Ok((address, summary)),
            None => Err(Refusal::NoPane(summary.into())),
        }
    }

    /// The session that a name means, and the environment that it would be revived with if that is
    /// held.
    pub fn find_session(
        &self,
        target: &str,
        sockets: &[PathBuf],
    ) -> Result<(Summary, Option<Environment>), Refusal> {
        let session = self
            .sessions
            .resolve_anywhere(target, sockets, &self.context)?;
        let environment = session.revival.as_ref().and_then(|it| it.environment.get());
        Ok((
            self.incidents.judge(session.summary(&self.context)),
            environment.cloned(),
        ))
    }

    pub fn census_list(&self) -> CensusList {
        let memories = &self.context.memories;
        let mut list = CensusList {
            servers: memories.servers(),
            released: memories.released().clone(),
            ..CensusList::default()
        };
        for session in self.sessions.iter() {
            let kept = session
                .revival
                .as_ref()
                .map(|it| (it.process(&self.context), &it.file.record.spec.files));
            let config_dirs = kept
                .map(|(_, dir)| dir)
                .into_iter()
                .chain(session.placement.claude().map(|it| &it.config_dir));
            for config_dir in config_dirs {
                if !list.config_dirs.contains(config_dir) {
                    list.config_dirs.insert(config_dir.clone());
                }
            }
            if session.placement.live_terminal().is_none() {
                let of_record = kept.and_then(|(id, dir)| {
                    Some(Claude {
                        id: id?,
                        config_dir: dir.clone(),
                    })
                });
                list.processes
                    .extend(of_record.or_else(|| session.placement.claude().cloned()));
            }
        }
        list
    }

    /// The servers that kept sessions run on or come back to, which are followed wherever they are.
    pub fn kept_sockets(&self) -> impl Iterator<Item = &Path> {
        self.sessions
            .revivals()
            .flat_map(|revival| revival.file.record.sockets())
    }

    pub fn has_orders(&self) -> bool {
        self.sessions.iter().any(Session::is_awaited)
    }

    /// Whether a recovery is under way, and moving.
    pub fn is_typing(&self) -> bool {
        self.context.is_unattended()
            && self
                .reachable_reasons()
                .any(|reason| matches!(reason, Reason::Recovering(_)))
    }

    /// Whether stopping now would leave our text in a composer, or a launch or a write unfinished.
    pub fn is_busy(&self) -> bool {
        self.is_typing()
            || self
                .sessions
                .terminals()
                .any(|terminal| terminal.policy.is_sending())
            || self
                .sessions
                .revivals()
                .any(|revival| revival.is_launching() || revival.file.saver.is_writing())
            || (self.context.stores() && self.context.memories.saver.is_writing())
    }

    /// Whether a recovery or a revival is under way or about to be, which `once` waits for.
    pub fn is_recovering(&self) -> bool {
        let is_imminent = |reason| {
            matches!(
                reason,
                Reason::WindDown { .. } | Reason::Held(Hold::Streaming { .. } | Hold::MaybeDraft)
            )
        };
        let is_reviving = |state| {
            use RevivalState::{Ending, Exited, Starting, Waiting};
            matches!(state, Starting | Exited | Ending | Waiting { .. })
        };
        self.context.memories.saver.error().is_none()
            && (self.is_typing()
                || self.reachable_reasons().any(is_imminent)
                || self
                    .sessions
                    .revivals()
                    .any(|it| it.file.saver.error().is_none() && is_reviving(it.state)))
    }

    fn reachable_reasons(&self) -> impl Iterator<Item = Reason> {
        self.sessions
            .troubled()
            .filter_map(|session| session.placement.terminal())
            .filter(|terminal| {
                self.context
                    .servers
                    .error(&terminal.address.socket)
                    .is_none()
            })
            .map(|it| it.reason())
    }

    fn in_pane(&mut self, address: &PaneAddress, work: impl FnOnce(&mut Session, &mut Context)) {
        if let Some(id) = self.sessions.in_pane(address) {
            self.sessions.with(id, &mut self.context, work);
        }
    }

    fn handle_census(&mut self, census: Census) {
        let (sessions, context) = (&mut self.sessions, &mut self.context);
        if !std::mem::replace(&mut context.servers.has_census, true) {
            context.needs_review = true;
            sessions.for_each(Session::poke);
        }
        context
            .reachability
            .handle_sign_in(census.signed_in_at, context.now);
        context.memories.forget_panes(|known| {
            census.ended_servers.contains(&known.server) && !sessions.keeps(known.session)
        });
        for process in census.ended_processes {
            context.memories.set_released(process, false);
        }
        for id in sessions.sight(census.sightings, context) {
            sessions.with(id, context, |session, context| session.step(true, context));
        }
    }

    fn handle_server(&mut self, socket: &Socket, news: ServerNews) {
        let context = &mut self.context;
        if let ServerNews::Listed(listing) = &news {
            context.memories.forget_panes(|known| {
                known.server == listing.id
                    && !listing.panes.contains(&known.pane)
                    && !self.sessions.keeps(known.session)
            });
        }
        let (is_scanning, has_failed) = (
            matches!(news, ServerNews::Scanning),
            matches!(news, ServerNews::Failed(_)),
        );
        context.servers.handle(socket, news);
        if is_scanning {
            return;
        }
        context.needs_review = true;
        context.has_news = true;
        let is_it = |other: &Path| other.as_os_str() == socket.as_os_str();
        self.sessions.poke_where(|session| {
            let is_there = session
                .placement
                .terminal()
                .is_some_and(|terminal| is_it(&terminal.address.socket));
            if is_there && has_failed {
                session.handle_delivery(Delivery::Unknown, context.now);
            }
            let file = session.revival.as_ref().map(|revival| &revival.file);
            is_there
                || file.is_some_and(|it| is_it(&it.own_socket) || it.record.sockets().any(is_it))
        });
    }

    fn handle_check(&mut self, check: Check) {
        let context = &mut self.context;
        if context
            .reachability
            .handle_check(check, &context.config, context.now)
        {
            context.emit(Effect::RetryAlerts);
        }
        self.sessions.for_each(Session::poke);
    }

    fn withdraw(&mut self, client: ClientId) {
        self.adoptions.withdraw(client);
        let waited_on = self
            .sessions
            .iter()
            .find(|session| session.has_client(client));
        let Some(id) = waited_on.map(|session| session.id) else {
            return;
        };
        self.sessions
            .with(id, &mut self.context, |session, context| {
                if let Some(kind) = session.withdraw(client) {
                    session.step(false, context);
                    context.emit(Effect::Journal(
                        session.summary(context).into(),
                        Occurrence::Withdrawn(kind),
                    ));
                }
            });
    }

    /// Decides what depends on more than one session.
    fn review(&mut self) {
        self.sessions.pair_duplicates(&mut self.context);
        self.adoptions.review(&mut self.sessions, &mut self.context);
        if self.context.stores() {
            self.close_unneeded_servers();
        }
        let is_any_running = self
            .sessions
            .revivals()
            .any(|revival| revival.policy.life.phase == Phase::Running);
        let stays_awake =
            self.context.is_unattended() && self.context.config.keeps_awake && is_any_running;
        if std::mem::replace(&mut self.is_staying_awake, stays_awake) != stays_awake {
            self.context.emit(Effect::StayAwake(stays_awake));
        }
    }

    /// Ends each server of ours in which nothing runs or will. That of a stuck session stays, to
    /// show its last screen.
    fn close_unneeded_servers(&mut self) {
        let context = &mut self.context;
        let is_unneeded = |&(socket, server): &(&Socket, &Server)| {
            server
                .listing
                .as_ref()
                .is_none_or(|listing| listing.is_empty)
                && server.error.is_none()
                && context.servers.is_settled(socket)
                && !self
                    .sessions
                    .revivals()
                    .any(|revival| revival.needs_server(socket))
                && context.config.owner_of(socket).is_some()
        };
        let unneeded: Vec<Socket> = context
            .servers
            .iter()
            .filter(is_unneeded)
            .map(|(socket, _)| socket.clone())
            .collect();
        for socket in unneeded {
            context.servers.expect_change(&socket);
            context.emit(Effect::CloseServer(socket));
        }
    }

    fn share_news_of_link(&mut self) {
        if std::mem::take(&mut self.context.has_made_link) {
            self.context.reachability.network.link_made_at = Some(self.context.now);
            self.sessions.poke_where(|session| {
                let terminal = session.placement.terminal();
                terminal.is_some_and(|it| !it.policy.link().is_up())
            });
        }
    }

    fn end_outage_grace(&mut self) {
        if self.context.reachability.take_ended_grace(self.context.now)
            && self.context.config.restarts_after_outage
        {
            self.sessions.poke_where(|session| {
                let terminal = session.placement.terminal();
                let seems_up = terminal.is_some_and(|it| it.policy.link() == Link::Active);
                if seems_up {
                    session.restart_after_outage();
                }
                seems_up
            });
        }
    }

    fn schedule_network_check(&mut self) {
        let context = &mut self.context;
        let is_down = context.reachability.network.is_down();
        let need_of = |session: &Session| session.network_need(is_down);
        let need = if is_down {
            self.sessions.iter().filter_map(need_of).max()
        } else {
            self.sessions.troubled().filter_map(need_of).max()
        };
        self.check_network_at = need.and_then(|need| {
            context
                .reachability
                .next_check(need, &context.config, context.now)
        });
        if self
            .check_network_at
            .take_if(|at| context.now >= *at)
            .is_some()
        {
            context.check_network();
        }
    }

    fn incidents_deadline(&self) -> Option<Moment> {
        let patience_ends_at = || self.incidents.next_deadline();
        self.review_incidents_at
            .or_else(patience_ends_at)
            .filter(|_| self.context.is_unattended())
    }

    fn review_incidents(&mut self) {
        let now = self.context.now;
        if std::mem::take(&mut self.context.has_news) {
            self.review_incidents_at.get_or_insert(now + ALERT_DELAY);
            self.context.emit(Effect::Changed);
        }
        if self.incidents_deadline().is_none_or(|at| now < at) {
            return;
        }
        // A question in a terminal that we cannot see is no news, as its owner may well be there.
        let is_watched = |session: &Summary| {
            session.is_kept()
                || session.pane.is_some()
                || (self.context.config.shows_outside
                    && session.activity != Some(Activity::Waiting))
        };
        let summaries: Vec<Summary> = self
            .sessions
            .iter()
            .map(|it| it.summary(&self.context))
            .filter(is_watched)
            .collect();
        let before = self.incidents.clone();
        for summary in &summaries {
            if let Some(news) =
                self.incidents
                    .observe(summary, now, self.context.config.alert_after)
            {
                self.context.emit(Effect::Alert(
                    news,
                    self.incidents.judge(summary.clone()).into(),
                    None,
                ));
                self.context.emit(Effect::Changed);
            }
        }
        // A session that we have yet to see again has not ended.
        let is_whole = self.context.servers.are_all_settled();
        if is_whole {
            self.incidents.forget_ended(&summaries);
        }
        self.review_incidents_at = (!is_whole).then_some(now + ALERT_DELAY);
        if self.incidents != before {
            self.context
                .emit(Effect::StoreIncidents(self.incidents.clone()));
        }
    }
}
