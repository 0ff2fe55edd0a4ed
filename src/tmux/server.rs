//! The task that talks to one server: requests in, events out, in the order that things happened.

use std::collections::{BTreeMap, BTreeSet};
use std::future::{pending, poll_fn};
use std::path::PathBuf;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};
use tokio::sync::mpsc;
use tokio::task::JoinHandle;

use super::control::Control;
use super::guard::{Guard, SENT};
use super::key_delay::{self, KeyDelay};
use super::oneshot::{Client, HungUp, NoServer};
use super::script::{self, Reply, Script};
use super::tap::{Heard, Taps};
use super::version::Version;
use super::{Checkpoint, Claim, Frame, Listing, Pane, PaneId, Seed, discover, hub};
use crate::core::{Delivery, Permit};
use crate::host::{self, ProcessId};

/// A new socket exists a moment before its server listens, and a detached client should come back
/// soon.
const RETRIES: [Duration; 3] = [
    Duration::from_millis(200),
    Duration::from_secs(1),
    Duration::from_secs(5),
];
/// A control client that lasted less than this counts as a failure, so that we stop if something
/// keeps removing it.
const STEADY: Duration = Duration::from_secs(10);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Feed {
    Control,
    Tap,
    /// No stream, and no change to the server: `capture-pane` on request.
    Capture,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Options {
    pub program: PathBuf,
    /// With `None`, the server's version decides the feed.
    pub feed: Option<Feed>,
    /// Our own binary.
    pub helper: PathBuf,
    /// panekeep started the server, for one kept session.
    pub is_ours: bool,
    pub landmarks: &'static [&'static str],
    /// A watcher that changes nothing in the server has no claim.
    pub claim: Option<Claim>,
}

pub enum Request {
    Scan,
    /// This process is the server, so it can be asked to make its socket again.
    Restore(ProcessId),
    /// The panes whose output is wanted. Each one's stream starts at its next look.
    Follow(BTreeSet<PaneId>),
    Look {
        pane: PaneId,
        for_keys: bool,
    },
    Press(Permit, Checkpoint),
}

pub enum Event {
    Listing(Listing, Feed),
    /// Every stream has ended, and every open request with it. `gone` is true if there is no server
    /// at all.
    Down {
        error: String,
        gone: bool,
    },
    /// Any output that follows continues from this seed.
    Seen {
        pane: Pane,
        seed: Seed,
        is_streamed: bool,
        checkpoint: Option<Checkpoint>,
    },
    /// The pane has gone, or is too large.
    Unseen(PaneId),
    Output(PaneId, Vec<u8>),
    StreamEnded(PaneId),
    Pressed(PaneId, Permit, Delivery),
}

pub struct Server {
    requests: mpsc::UnboundedSender<Request>,
    task: JoinHandle<()>,
}

impl Server {
    /// `meeting_point` is a free path in our private folder, for the tap's socket or the hub's
    /// FIFO.
    pub fn spawn(
        socket: PathBuf,
        meeting_point: PathBuf,
        options: Options,
        emit: impl Fn(Event) + 'static,
    ) -> Self {
        let (requests, inbox) = mpsc::unbounded_channel();
        let task = Task {
            client: Client {
                program: options.program.clone(),
                socket,
            },
            guard: Guard::new(options.landmarks, options.claim),
            key_delay: KeyDelay::default(),
            key_delay_ends_at: None,
            process: None,
            options,
            meeting_point,
            emit: Box::new(emit),
            stream: Stream::None,
            listing: None,
            followed: BTreeSet::new(),
            wants_scan: true,
            failures: 0,
            retry_at: None,
            stale_socket: None,
            refusal: None,
        };
        Self {
            requests,
            task: tokio::task::spawn_local(task.run(inbox)),
        }
    }

    pub fn send(&self, request: Request) {
        _ = self.requests.send(request);
    }

    pub fn has_crashed(&self) -> bool {
        self.task.is_finished()
    }

    /// Resolves once nothing of ours is left in the server.
    pub fn close(self) -> JoinHandle<()> {
        self.task
    }
}

enum Stream {
    None,
    Control(Box<Control>, Instant),
    Tap(Taps),
}

struct Task {
    client: Client,
    guard: Guard,
    /// The clients and their bindings, as they were at the last look before sending keys.
    key_delay: KeyDelay,
    key_delay_ends_at: Option<tokio::time::Instant>,
    /// The server, once it has answered or a session has named it.
    process: Option<ProcessId>,
    options: Options,
    meeting_point: PathBuf,
    emit: Box<dyn Fn(Event)>,
    stream: Stream,
    /// There is no listing while the server is down.
    listing: Option<Listing>,
    followed: BTreeSet<PaneId>,
    wants_scan: bool,
    failures: usize,
    retry_at: Option<tokio::time::Instant>,
    /// A socket outlives its server. Once we know this one to be dead, we stop starting clients to
    /// ask.
    stale_socket: Option<discover::Identity>,
    /// This socket has refused us since then.
    refusal: Option<(discover::Identity, tokio::time::Instant)>,
}

impl Drop for Task {
    /// The next rescan replaces a task that has panicked. The server is reported down, so that
    /// nobody waits for it.
    fn drop(&mut self) {
        if std::thread::panicking() {
            (self.emit)(Event::Down {
                error: "panekeep has met a bug; see the watcher's log".into(),
                gone: false,
            });
        }
    }
}

impl Task {
    async fn run(mut self, mut inbox: mpsc::UnboundedReceiver<Request>) {
        let mut requests = Vec::new();
        loop {
            let mut result = Ok(());
            if !self.wants_scan {
                let (retry_at, key_delay_ends_at) = (self.retry_at, self.key_delay_ends_at);
                tokio::select! {
                    count = inbox.recv_many(&mut requests, usize::MAX) => if count == 0 { break },
                    heard = self.listen() => result = heard,
                    () = sleep_until(retry_at) => self.wants_scan = true,
                    () = sleep_until(key_delay_ends_at) => result = self.tidy_up(None).await,
                }
            }
            requests.extend(std::iter::from_fn(|| inbox.try_recv().ok()));
            let requests = std::mem::take(&mut requests);
            if let Err(error) = if result.is_ok() {
                self.serve(requests).await
            } else {
                result
            } {
                self.fail(&error).await;
            }
        }
        // A claim on a server of ours shows to nobody, and lapses with this process.
        let holds = |claim: &Claim| {
            self.listing
                .as_ref()
                .is_some_and(|listing| claim.is_held(&listing.holder))
        };
        _ = self
            .tidy_up(
                self.options
                    .claim
                    .filter(|claim| holds(claim) && !claim.is_owner),
            )
            .await;
        self.end_stream().await;
    }

    /// Ends the delay of people's keys, and gives up this claim.
    async fn tidy_up(&mut self, claim: Option<Claim>) -> Result<()> {
        let mut script = Script::default();
        if self.key_delay_ends_at.take().is_some() {
            KeyDelay::end(&mut script);
        }
        if let Some(claim) = claim {
            script.push(&claim.release());
        }
        if script.is_empty() {
            Ok(())
        } else {
            self.exchange(script).await.map(drop)
        }
    }

    /// Passes on output until something calls for a scan. This is safe to cancel.
    async fn listen(&mut self) -> Result<()> {
        while !self.wants_scan {
            match &mut self.stream {
                Stream::None => pending().await,
                Stream::Control(control, _) => match control.next().await? {
                    Frame::Output { pane, bytes } => (self.emit)(Event::Output(pane, bytes)),
                    frame => self.wants_scan = frame == Frame::Changed,
                },
                Stream::Tap(taps) => match poll_fn(|context| taps.poll_next(context)).await {
                    Heard::Output(pane, bytes) => (self.emit)(Event::Output(pane, bytes)),
                    Heard::Ended(pane) => {
                        (self.emit)(Event::StreamEnded(pane));
                        self.wants_scan = true;
                    }
                },
            }
            tokio::task::consume_budget().await;
        }
        Ok(())
    }

    /// Everything that has queued up goes to tmux together, so many panes cost little more than
    /// one.
    async fn serve(&mut self, requests: Vec<Request>) -> Result<()> {
        let (mut looks, mut presses, mut refollowed) =
            (BTreeMap::<PaneId, bool>::new(), Vec::new(), false);
        for request in requests {
            match request {
                Request::Scan => self.wants_scan = true,
                Request::Restore(process) => {
                    (self.process, self.wants_scan) = (Some(process), true)
                }
                Request::Follow(panes) => (self.followed, refollowed) = (panes, true),
                Request::Look { pane, for_keys } => *looks.entry(pane).or_default() |= for_keys,
                Request::Press(permit, checkpoint) => presses.push((permit, checkpoint)),
            }
        }
        if let Some(process) = self.process.filter(|_| self.options.claim.is_some()) {
            discover::restore(&self.client.socket, process).await;
        }
        if !presses.is_empty() {
            self.press(presses).await?;
        }
        if std::mem::take(&mut self.wants_scan) {
            self.scan().await?;
        }
        if refollowed {
            self.reconcile().await?;
        }
        if !looks.is_empty() {
            self.look(looks).await?;
        }
        Ok(())
    }

    async fn scan(&mut self) -> Result<()> {
        self.retry_at = None;
        ensure!(
            discover::identity(&self.client.socket)
                .is_some_and(|socket| Some(socket) != self.stale_socket),
            NoServer
        );
        let mut listing = self.list().await?;
        self.refusal = None;
        let version = Version::parse(&listing.version);
        ensure!(
            version.is_none_or(Version::is_supported),
            "this server is tmux {}; panekeep needs 3.2 or later",
            listing.version
        );
        let is_safe = version.is_some_and(Version::survives_control_clients);
        let feed = self
            .options
            .feed
            .unwrap_or(if is_safe { Feed::Control } else { Feed::Tap });
        // Our client must not keep a server alive that its owner has emptied.
        let is_emptied = feed == Feed::Control && listing.panes.is_empty();
        if is_emptied
            || self
                .listing
                .as_ref()
                .is_some_and(|known| known.server != listing.server)
        {
            self.end_stream().await;
        }
        match (&self.stream, feed) {
            (Stream::None, Feed::Control) if !is_emptied => {
                self.stream = Stream::Control(
                    Box::new(
                        Control::connect(&self.client, &self.meeting_point, self.options.is_ours)
                            .await?,
                    ),
                    Instant::now(),
                );
                listing = self.list().await?;
            }
            (Stream::None, Feed::Tap) => {
                self.stream = Stream::Tap(Taps::open(
                    &self.options.helper,
                    self.meeting_point.clone(),
                )?)
            }
            _ => {}
        }
        if feed != Feed::Control {
            self.failures = 0;
        }
        if self
            .listing
            .as_ref()
            .is_none_or(|known| known.server != listing.server)
        {
            self.process = host::process(listing.server.pid).map(|process| process.id);
        }
        self.listing = Some(listing.clone());
        self.reconcile().await?;
        (self.emit)(Event::Listing(listing, feed));
        Ok(())
    }

    async fn list(&mut self) -> Result<Listing> {
        let mut script = Script::default();
        Listing::ask(&mut script);
        let (reply, _) = self.exchange(script).await?;
        self.parse_listing(&reply)
            .context("cannot read tmux's list of panes")
    }

    fn parse_listing(&self, reply: &Reply) -> Option<Listing> {
        let mut listing = Listing::parse(reply)?;
        let is_anothers = self
            .options
            .claim
            .is_some_and(|claim| claim.is_anothers(&listing.holder));
        listing
            .panes
            .values_mut()
            .for_each(|pane| pane.has_other_typist = is_anothers);
        Some(listing)
    }

    async fn reconcile(&mut self) -> Result<()> {
        let mut script = Script::default();
        match (&mut self.stream, &self.listing) {
            (Stream::Control(control, _), Some(listing)) => {
                control.hub.reconcile(listing, &self.followed, &mut script)
            }
            (Stream::Tap(taps), _) => {
                taps.retain(|pane| self.followed.contains(&pane));
                taps.take_overdue()
                    .into_iter()
                    .map(Event::StreamEnded)
                    .for_each(&self.emit);
            }
            _ => {}
        }
        if !script.is_empty() {
            self.exchange(script).await?;
            // The hub has changed, and the next round must not work from how it was.
            self.listing = Some(self.list().await?);
        }
        Ok(())
    }

    async fn look(&mut self, looks: BTreeMap<PaneId, bool>) -> Result<()> {
        if let Stream::Tap(taps) = &mut self.stream {
            taps.collect(|pane| looks.contains_key(&pane)).await;
        }
        let mut script = Script::default();
        let is_for_keys = looks.values().any(|&for_keys| for_keys);
        let claim = self
            .options
            .claim
            .filter(|claim| claim.is_eager || is_for_keys);
        if let Some(take) = claim
            .zip(self.listing.as_ref())
            .and_then(|(claim, listing)| claim.take(&listing.holder))
        {
            script.push(&take);
        }
        for (&pane, &for_keys) in &looks {
            let mut commands = Vec::from_iter(for_keys.then(|| self.guard.ask_checkpoint(pane)));
            let is_followed = self.followed.contains(&pane);
            if is_followed && matches!(self.stream, Stream::Control(..)) {
                commands.push(hub::resume(pane));
            }
            commands.extend(Seed::commands(pane));
            if let (true, Stream::Tap(taps)) = (is_followed, &mut self.stream) {
                commands.extend(taps.renew(pane));
            }
            script.push(&script::only_if(pane, &Seed::fits(), &commands));
        }
        if is_for_keys {
            KeyDelay::ask(&mut script);
        }
        // The listing comes after the checkpoints, so that a person's key either shows in it or
        // fails the guard.
        Listing::ask(&mut script);
        let (reply, after_seeds) = self.exchange(script).await?;
        let is_same_server = |listing: &Listing| {
            self.listing
                .as_ref()
                .is_some_and(|known| known.server == listing.server)
        };
        let listing = self
            .parse_listing(&reply)
            .filter(is_same_server)
            .context("the server was replaced")?;
        if is_for_keys {
            self.key_delay = KeyDelay::parse(&reply);
        }
        let mut panes = self.listing.insert(listing).panes.clone();
        let (mut seeds, mut checkpoints, piped) = (
            Seed::parse_all(&reply),
            Guard::checkpoints(&reply),
            reply.by_pane("piped"),
        );
        for pane in looks.into_keys() {
            let is_streamed = match &mut self.stream {
                Stream::None => false,
                Stream::Control(..) => self.followed.contains(&pane),
                Stream::Tap(_) if piped.contains_key(&pane) => true,
                Stream::Tap(taps) => {
                    taps.close(pane);
                    false
                }
            };
            let checkpoint = checkpoints.remove(&pane);
            let is_gone = !panes.contains_key(&pane);
            let seen = panes.remove(&pane).zip(seeds.remove(&pane));
            self.wants_scan |= is_gone;
            (self.emit)(
                seen.map_or(Event::Unseen(pane), |(pane, seed)| Event::Seen {
                    pane,
                    seed,
                    is_streamed,
                    checkpoint,
                }),
            );
        }
        after_seeds.into_iter().for_each(&self.emit);
        Ok(())
    }

    async fn press(&mut self, presses: Vec<(Permit, Checkpoint)>) -> Result<()> {
        let mut script = Script::default();
        if let Some(listing) = &self.listing {
            let enters = presses
                .iter()
                .filter(|(permit, _)| permit.keys().may_run_command());
            let panes: Vec<PaneId> = enters.map(|(_, checkpoint)| checkpoint.pane).collect();
            if self.key_delay.start(&panes, listing, &mut script) {
                self.key_delay_ends_at = Some(tokio::time::Instant::now() + key_delay::LIFE);
            }
            presses.iter().for_each(|(permit, checkpoint)| {
                self.guard.press(permit, checkpoint, listing, &mut script)
            });
        }
        let (reply, _) = self.exchange(script).await?;
        let sent = reply.by_pane(SENT);
        for (permit, Checkpoint { pane, .. }) in presses {
            let delivery = if sent.contains_key(&pane) {
                Delivery::Sent
            } else {
                Delivery::Withheld
            };
            (self.emit)(Event::Pressed(pane, permit, delivery));
        }
        Ok(())
    }

    /// Also returns the output that came after a seed in the reply, which must not overtake that
    /// seed.
    async fn exchange(&mut self, script: Script) -> Result<(Reply, Vec<Event>)> {
        let mut after_seeds = Vec::new();
        let Stream::Control(control, _) = &mut self.stream else {
            return Ok((self.client.run(script).await?, after_seeds));
        };
        let (mut seeded, mut records_seen) = (BTreeSet::new(), 0);
        let meanwhile = |frame, reply: &Reply| {
            seeded.extend(
                reply.records[records_seen..]
                    .iter()
                    .filter_map(Seed::pane_of),
            );
            records_seen = reply.records.len();
            match frame {
                Frame::Output { pane, bytes } if seeded.contains(&pane) => {
                    after_seeds.push(Event::Output(pane, bytes))
                }
                Frame::Output { pane, bytes } => (self.emit)(Event::Output(pane, bytes)),
                frame => self.wants_scan |= frame == Frame::Changed,
            }
        };
        Ok((control.run(script, meanwhile).await?, after_seeds))
    }

    async fn fail(&mut self, error: &anyhow::Error) {
        if matches!(self.stream, Stream::Control(_, since) if since.elapsed() > STEADY) {
            self.failures = 0;
        }
        self.end_stream().await;
        // A server that we could talk to hangs up only as it ends, and detaches our client then.
        let has_ended = self.process.is_some_and(|it| it.look_up().is_none());
        let gone = error.is::<NoServer>()
            || (self.listing.is_some() && (error.is::<HungUp>() || has_ended));
        (self.listing, self.wants_scan) = (None, false);
        if gone {
            self.await_listener();
        } else {
            self.retry_at = RETRIES
                .get(self.failures)
                .map(|&pause| tokio::time::Instant::now() + pause);
            self.failures += 1;
        }
        (self.emit)(Event::Down {
            error: format!("{error:#}"),
            gone,
        });
    }

    /// Plans the next try at a socket that nothing listens on. The time counts from that very
    /// socket's first refusal, so neither an earlier server nor many scans use up its tries.
    fn await_listener(&mut self) {
        let (socket, now) = (
            discover::identity(&self.client.socket),
            tokio::time::Instant::now(),
        );
        self.refusal.take_if(|(known, _)| Some(*known) != socket);
        self.refusal = self.refusal.or(socket.map(|socket| (socket, now)));
        self.retry_at = self.refusal.and_then(|(_, since)| {
            let mut retries = RETRIES.into_iter().map(|pause| since + pause);
            retries.find(|&at| now < at)
        });
        self.stale_socket = socket.filter(|_| self.retry_at.is_none());
        self.failures = 0;
    }

    async fn end_stream(&mut self) {
        // The followed panes are forgotten, because the next server will reuse their ids.
        self.followed.clear();
        if let Stream::Control(control, _) = std::mem::replace(&mut self.stream, Stream::None) {
            control.leave().await;
        }
    }
}

async fn sleep_until(deadline: Option<tokio::time::Instant>) {
    if let Some(deadline) = deadline {
        tokio::time::sleep_until(deadline).await
    } else {
        pending().await
    }
}
