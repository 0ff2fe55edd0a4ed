//! One tmux server: keeps its watched panes in step with what it reports, and tells the core.

use std::collections::{BTreeMap, BTreeSet};

use super::ServerKey;
use super::census::ServerSigns;
use super::pane::{Needs, WatchedPane};
use super::review::{self, Review};
use super::session_files::SessionFiles;
use crate::claude::LANDMARKS;
use crate::core::{Delivery, Event, Moment, PaneAddress, ServerListing, ServerNews, Socket};
use crate::daemon::Role;
use crate::daemon::executor::Events;
use crate::daemon::inbox::Input;
use crate::daemon::setup::Setup;
use crate::host::{self, ProcessId};
use crate::tmux::{self, Claim, Feed, Listing, PaneId, own};

/// tmux is asked at least this often, counted in rescans.
const RESCANS_PER_SCAN: u32 = 20;

pub(crate) enum ServerInput {
    /// The number is that of the connection, so that a late event from an earlier one is dropped.
    Tmux(usize, tmux::Event),
    /// In this and the next, `None` means that the job panicked.
    Reviewed(Option<Box<Review>>),
    FilesRead(PaneId, ProcessId, Option<Box<SessionFiles>>),
    /// We have told the server to end.
    Closed,
}

pub(super) struct Server {
    key: ServerKey,
    pub socket: Socket,
    connection: (usize, tmux::Server),
    /// The last list of panes is kept while the server does not answer.
    pub listing: Option<(Listing, Feed)>,
    listed_at: Moment,
    /// These were the server's child processes at the last rescan.
    children: Vec<u32>,
    error: Option<String>,
    pub panes: BTreeMap<PaneId, WatchedPane>,
    /// Someone records these panes.
    recorded: BTreeSet<PaneId>,
    scan: Scan,
    review: Reviewing,
    /// Each pane's next deadline is here, so that a wake need not ask each of them. One that has
    /// been superseded stays until its time, and then does nothing.
    deadlines: BTreeSet<(Moment, PaneId)>,
}

/// How far the answer is that the core and any requests wait for.
#[derive(Clone, Copy, PartialEq)]
enum Scan {
    None,
    /// The server is being ended, and is scanned after that.
    AfterClosing,
    AwaitsListing,
    AwaitsReview,
}

#[derive(Default)]
struct Reviewing {
    is_under_way: bool,
    /// A later listing has come, so the review that is under way is of no use.
    is_outdated: bool,
    /// The core has yet to hear of the last listing.
    is_listing_new: bool,
}

impl ServerInput {
    pub(crate) fn is_output(&self) -> bool {
        matches!(self, Self::Tmux(_, tmux::Event::Output(..)))
    }
}

impl Server {
    /// `connection` is a number that no other connection has had.
    pub(super) fn new(key: ServerKey, socket: Socket, connection: usize, setup: &Setup) -> Self {
        Self {
            connection: (connection, connect(key, &socket, connection, setup)),
            key,
            socket,
            listing: None,
            listed_at: Moment::ZERO,
            children: Vec::new(),
            error: None,
            panes: BTreeMap::new(),
            recorded: BTreeSet::new(),
            scan: Scan::AwaitsListing,
            review: Reviewing::default(),
            deadlines: BTreeSet::new(),
        }
    }

    pub(super) fn reconnect(&mut self, connection: usize, setup: &Setup, events: &mut Events) {
        self.connection = (
            connection,
            connect(self.key, &self.socket, connection, setup),
        );
        self.lose_connection(events);
        for &pane in self.panes.keys() {
            events.push_back(Event::Pressed(self.address(pane), Delivery::Unknown));
        }
        self.scan();
    }

    pub(super) fn send(&self, request: tmux::Request) {
        self.connection.1.send(request);
    }

    pub(super) fn has_crashed(&self) -> bool {
        self.connection.1.has_crashed()
    }

    pub(super) fn disconnect(self) -> tokio::task::JoinHandle<()> {
        self.connection.1.close()
    }

    pub(super) fn address(&self, pane: PaneId) -> PaneAddress {
        PaneAddress {
            pane,
            socket: self.socket.clone(),
        }
    }

    pub(super) fn is_scanning(&self) -> bool {
        self.scan != Scan::None
    }

    pub(super) fn is_closing(&self) -> bool {
        self.scan == Scan::AfterClosing
    }

    /// A server that has not been answering is not waited for.
    pub(super) fn is_settled(&self) -> bool {
        self.error.is_some()
            || !(self.is_scanning() || self.panes.values().any(WatchedPane::awaits_first_look))
    }

    /// The core hears only of a listing that is later than this call.
    pub(super) fn scan(&mut self) {
        if !self.is_closing() {
            self.scan = Scan::AwaitsListing;
            self.send(tmux::Request::Scan);
        }
    }

    /// Whether each pane runs a session that we know, and the server would announce another.
    pub(super) fn is_fully_known(&self) -> bool {
        let Some((listing, Feed::Control)) = self.listing.as_ref().filter(|_| self.error.is_none())
        else {
            return false;
        };
        let is_known = |id| {
            self.panes
                .get(id)
                .is_some_and(|pane| pane.is_in_front() && !pane.pane.has_other_typist)
        };
        !listing.panes.is_empty() && listing.panes.keys().all(is_known)
    }

    pub(super) fn may_have_old_names(&self, setup: &Setup, now: Moment) -> bool {
        matches!(self.listing, Some((_, Feed::Tap)))
            && self.error.is_none()
            && now >= self.listed_at + setup.settings.rescan
    }

    /// Asking tmux costs more than all else that an idle watcher does, and a pane cannot come or go
    /// unless a child of the server does.
    pub(super) fn rescan(&mut self, signs: ServerSigns, setup: &Setup, now: Moment) {
        let has_same_panes = !signs.children.is_empty() && signs.children == self.children;
        let is_recent = now < self.listed_at + setup.settings.rescan * RESCANS_PER_SCAN;
        self.children = signs.children;
        if has_same_panes
            && is_recent
            && signs.has_socket
            && self.error.is_none()
            && setup.role == Role::Watch
        {
            if !self.is_calm() {
                self.start_review(setup);
            }
        } else {
            self.send(tmux::Request::Scan);
        }
    }

    /// Whether every pane runs a session of which a review could tell us nothing new.
    fn is_calm(&self) -> bool {
        let is_calm = |id| self.panes.get(id).is_some_and(WatchedPane::is_calm);
        self.listing
            .as_ref()
            .is_some_and(|(listing, _)| listing.panes.keys().all(is_calm))
    }

    pub(super) fn close(&mut self, setup: &Setup) {
        self.scan = Scan::AfterClosing;
        let pid = self.listing.as_ref().map(|(listing, _)| listing.server.pid);
        let (key, closing) = (
            self.key,
            own::close(setup.settings.tmux.clone(), self.socket.to_path_buf(), pid),
        );
        setup.inbox.expect(async move {
            closing.await;
            Input::Server(key, ServerInput::Closed)
        });
    }

    /// Returns false if a look is on its way already.
    pub(super) fn look(&mut self, id: PaneId, for_keys: bool) -> bool {
        let is_new = self.panes.get_mut(&id).is_some_and(WatchedPane::begin_look);
        if is_new {
            self.send(tmux::Request::Look { pane: id, for_keys });
        }
        is_new
    }

    pub(super) fn read_files(&mut self, id: PaneId, setup: &Setup) {
        if let Some(pane) = self.panes.get_mut(&id) {
            pane.want_files();
            start_read(self.key, pane, setup);
        }
    }

    pub(super) fn set_recorded(&mut self, panes: BTreeSet<PaneId>) {
        if panes != self.recorded {
            self.recorded = panes;
            self.follow();
        }
    }

    pub(super) fn observe(&mut self, id: PaneId, events: &mut Events) {
        if let Some((listing, _)) = &self.listing
            && let Some(seen) = self
                .panes
                .get_mut(&id)
                .and_then(|pane| pane.observe(listing.server))
        {
            events.push_back(Event::Observed(self.address(id), seen));
        }
    }

    pub(super) fn next_deadline(&self) -> Option<Moment> {
        self.deadlines.first().map(|&(at, _)| at)
    }

    pub(super) fn handle_deadlines(
        &mut self,
        is_awaited: bool,
        setup: &Setup,
        events: &mut Events,
        now: Moment,
    ) {
        let mut due = Vec::new();
        while self
            .next_deadline()
            .is_some_and(|at| is_awaited || now >= at)
        {
            due.extend(self.deadlines.pop_first().map(|(_, id)| id));
        }
        for id in due {
            self.work_on(id, setup, events, |pane| {
                pane.handle_deadlines(is_awaited, now)
            });
        }
    }

    pub(super) fn handle(
        &mut self,
        input: ServerInput,
        setup: &Setup,
        events: &mut Events,
        now: Moment,
    ) {
        match input {
            ServerInput::Tmux(connection, event) if connection == self.connection.0 => {
                self.handle_tmux(event, setup, events, now);
            }
            ServerInput::Tmux(..) => {}
            ServerInput::Reviewed(review) => self.handle_review(review, setup, events),
            ServerInput::FilesRead(id, process, files) => {
                let handle = |pane: &mut WatchedPane| match pane.claude.id == process {
                    true => pane.handle_files(files, now),
                    false => Needs::default(),
                };
                self.work_on(id, setup, events, handle);
            }
            ServerInput::Closed => {
                self.scan = Scan::None;
                self.scan();
            }
        }
    }

    /// Tells the core that every pane has gone.
    pub(super) fn vacate_all(&mut self, events: &mut Events) {
        for pane in std::mem::take(&mut self.panes).into_values() {
            self.report_departure(&pane, events);
        }
    }

    fn handle_tmux(&mut self, event: tmux::Event, setup: &Setup, events: &mut Events, now: Moment) {
        match event {
            tmux::Event::Output(id, bytes) => self.work_on(id, setup, events, |pane| {
                pane.feed(&bytes, now);
                Needs::default()
            }),
            tmux::Event::Listing(listing, feed) => {
                self.handle_listing(listing, feed, setup, events, now)
            }
            tmux::Event::Down { error, gone } => self.handle_down(error, gone, setup, events),
            tmux::Event::StreamEnded(id) => self.work_on(id, setup, events, |pane| {
                pane.lose_stream();
                Needs::default()
            }),
            tmux::Event::Seen {
                pane: seen,
                seed,
                is_streamed,
                checkpoint,
            } => {
                if let Some(listed) = self
                    .listing
                    .as_mut()
                    .and_then(|(listing, _)| listing.panes.get_mut(&seen.id))
                {
                    listed.clone_from(&seen);
                }
                self.work_on(seen.id, setup, events, |pane| {
                    pane.pane = seen;
                    pane.handle_look(Some(&seed), is_streamed, checkpoint, now);
                    Needs::default()
                });
            }
            tmux::Event::Unseen(id) => {
                if let Some(pane) = self.panes.get(&id) {
                    events.push_back(Event::LastFrame(self.address(id), pane.last_frame()));
                }
                self.work_on(id, setup, events, |pane| {
                    pane.handle_look(None, false, None, now);
                    Needs::default()
                });
            }
            tmux::Event::Pressed(id, permit, delivery) => {
                let session = self.panes.get(&id).map_or("", |pane| &pane.pane.session);
                tracing::debug!("{session}: {permit:?} {delivery:?}");
                events.push_back(Event::Pressed(self.address(id), delivery));
            }
        }
    }

    /// Does something to a pane, and then whatever that calls for.
    fn work_on(
        &mut self,
        id: PaneId,
        setup: &Setup,
        events: &mut Events,
        work: impl FnOnce(&mut WatchedPane) -> Needs,
    ) {
        let Some(needs) = self.panes.get_mut(&id).map(work) else {
            return;
        };
        if needs.observation {
            self.observe(id, events);
        }
        if needs.look && self.error.is_none() {
            self.look(id, false);
        }
        if needs.scan {
            self.send(tmux::Request::Scan);
        }
        if let Some(pane) = self.panes.get_mut(&id) {
            start_read(self.key, pane, setup);
            self.deadlines
                .extend(pane.next_deadline().map(|at| (at, id)));
        }
    }

    fn handle_listing(
        &mut self,
        listing: Listing,
        feed: Feed,
        setup: &Setup,
        events: &mut Events,
        now: Moment,
    ) {
        if self
            .listing
            .as_ref()
            .is_none_or(|(known, _)| known.server != listing.server)
        {
            if setup.role == Role::Watch {
                tracing::info!(
                    "watching {} (tmux {}) through the {feed} feed",
                    self.socket.display(),
                    listing.version
                );
            }
            // Pane ids start again with each server.
            self.vacate_all(events);
        }
        let closed = self
            .panes
            .iter_mut()
            .filter(|(id, pane)| pane.is_server && !listing.panes.contains_key(id));
        closed.for_each(|(_, pane)| pane.lose_stream());
        (self.listing, self.listed_at, self.error) = (Some((listing, feed)), now, None);
        if self.scan == Scan::AwaitsListing {
            self.scan = Scan::AwaitsReview;
        }
        (self.review.is_listing_new, self.review.is_outdated) = (true, self.review.is_under_way);
        self.start_review(setup);
    }

    fn start_review(&mut self, setup: &Setup) {
        if let Some((listing, _)) = self.listing.as_ref().filter(|_| !self.review.is_under_way) {
            self.review.is_under_way = true;
            let review = setup.lanes.reads.run(review::job(
                listing,
                &self.panes,
                setup.role != Role::Record,
            ));
            let key = self.key;
            setup.inbox.expect(async move {
                Input::Server(key, ServerInput::Reviewed(review.await.map(Box::new)))
            });
        }
    }

    fn handle_review(&mut self, review: Option<Box<Review>>, setup: &Setup, events: &mut Events) {
        self.review.is_under_way = false;
        if std::mem::take(&mut self.review.is_outdated) {
            return self.start_review(setup);
        }
        let Some(mut review) = review else {
            return self.handle_down(
                "panekeep has met a bug; see the watcher's log".into(),
                false,
                setup,
                events,
            );
        };
        if self.error.is_some() {
            return;
        }
        self.update_panes(&mut review, setup, events);
        if let Some((listing, feed)) = &self.listing
            && matches!(self.scan, Scan::None | Scan::AwaitsReview)
            && std::mem::take(&mut self.review.is_listing_new)
        {
            self.scan = Scan::None;
            let listing = ServerListing {
                id: listing.server,
                process: review.server,
                version: listing.version.clone(),
                feed: *feed,
                panes: listing.panes.keys().copied().collect(),
                kept_panes: review.kept_panes,
                is_empty: listing.panes.values().all(|pane| pane.is_dead),
                ends_with_one_close: listing.ends_with_one_close(),
            };
            events.push_back(Event::Server(
                self.socket.clone(),
                ServerNews::Listed(listing),
            ));
        }
    }

    fn update_panes(&mut self, review: &mut Review, setup: &Setup, events: &mut Events) {
        let has_left = |id: &PaneId, pane: &mut WatchedPane| {
            review
                .occupants
                .get(id)
                .is_none_or(|it| it.claude != pane.claude)
        };
        let departed: Vec<_> = self.panes.extract_if(.., has_left).collect();
        for (id, pane) in &departed {
            // A session that has moved to the background has not left its pane.
            if review
                .occupants
                .get(id)
                .is_none_or(|it| it.viewer != Some(pane.claude.id))
            {
                self.report_departure(pane, events);
            }
        }
        let (mut stale, mut current) = (Vec::new(), Vec::new());
        for (id, occupant) in std::mem::take(&mut review.occupants) {
            let Some(listed) = self
                .listing
                .as_ref()
                .and_then(|(listing, _)| listing.panes.get(&id))
            else {
                continue;
            };
            let pane = self.panes.entry(id).or_insert_with(|| {
                WatchedPane::new(
                    listed.clone(),
                    occupant.claude,
                    occupant.file_pid,
                    occupant.process,
                )
            });
            pane.set_process(occupant.process);
            pane.viewer = occupant.viewer;
            let has_moved = (pane.pane.size, &pane.pane.place) != (listed.size, &listed.place);
            if has_moved || !pane.is_streamed() {
                &mut stale
            } else {
                &mut current
            }
            .push(id);
            pane.pane.clone_from(listed);
        }
        if self.review.is_listing_new || !stale.is_empty() || !departed.is_empty() {
            self.follow();
            for id in stale.iter().chain(&current) {
                self.observe(*id, events);
            }
        }
        for id in stale {
            self.look(id, false);
        }
        // File events can be lost, or be beyond the system's limit.
        current.retain(|id| !self.panes[id].is_calm());
        for id in current {
            self.read_files(id, setup);
        }
    }

    fn handle_down(&mut self, error: String, is_gone: bool, setup: &Setup, events: &mut Events) {
        let news = if is_gone {
            if self.listing.take().is_some() && setup.role == Role::Watch {
                tracing::info!("the server at {} has gone", self.socket.display());
            }
            self.error = None;
            self.panes.values_mut().for_each(WatchedPane::lose_stream);
            self.vacate_all(events);
            ServerNews::Gone
        } else {
            if setup.role == Role::Watch
                && !self.is_closing()
                && self.error.as_ref() != Some(&error)
            {
                tracing::warn!("{}: {error}", self.socket.display());
            }
            self.error = Some(error.clone());
            ServerNews::Failed(error)
        };
        if !self.is_closing() {
            self.scan = Scan::None;
            events.push_back(Event::Server(self.socket.clone(), news));
        }
        self.lose_connection(events);
    }

    fn lose_connection(&mut self, events: &mut Events) {
        for id in self.panes.keys().copied().collect::<Vec<_>>() {
            self.panes
                .entry(id)
                .and_modify(WatchedPane::lose_connection);
            self.observe(id, events);
        }
    }

    fn report_departure(&self, pane: &WatchedPane, events: &mut Events) {
        let address = self.address(pane.pane.id);
        events.extend([
            Event::LastFrame(address.clone(), pane.last_frame()),
            Event::PaneGone(address),
        ]);
    }

    /// Tells tmux whose output we want.
    fn follow(&self) {
        self.send(tmux::Request::Follow(
            self.panes.keys().chain(&self.recorded).copied().collect(),
        ));
    }
}

fn start_read(key: ServerKey, pane: &mut WatchedPane, setup: &Setup) {
    if let Some(job) = pane.take_read() {
        let (id, process, read) = (pane.pane.id, pane.claude.id, setup.lanes.reads.run(job));
        setup.inbox.expect(async move {
            Input::Server(key, ServerInput::FilesRead(id, process, read.await))
        });
    }
}

fn connect(key: ServerKey, socket: &Socket, connection: usize, setup: &Setup) -> tmux::Server {
    let (role, is_ours) = (setup.role, setup.paths.owner_of(socket).is_some());
    let us = role
        .holds_lock()
        .then(|| host::process(std::process::id()))
        .flatten();
    let options = tmux::Options {
        program: setup.settings.tmux.clone(),
        feed: match role {
            Role::Look | Role::Errand => Some(Feed::Capture),
            // A crash of a server of ours costs one turn at most.
            Role::Watch | Role::Record => setup.settings.feed.or(is_ours.then_some(Feed::Control)),
        },
        helper: setup.program.clone(),
        is_ours,
        landmarks: LANDMARKS,
        claim: us.map(|us| Claim {
            process: us.id,
            is_owner: is_ours,
            is_eager: role == Role::Watch,
        }),
    };
    let inbox = setup.inbox.clone();
    let emit = move |event| inbox.send(Input::Server(key, ServerInput::Tmux(connection, event)));
    tmux::Server::spawn(
        socket.to_path_buf(),
        setup.paths.meeting_point(connection),
        options,
        emit,
    )
}
