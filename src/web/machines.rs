//! The other machines that the page shows. Each has one connection, for as long as someone looks.

use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use futures_util::future::join_all;
use futures_util::stream::FuturesUnordered;
use futures_util::{FutureExt, StreamExt};
use tokio::sync::{mpsc, watch};
use tokio::time::{Instant, sleep, timeout, timeout_at};
use tokio_util::task::AbortOnDropHandle;

use crate::core::Command;
use crate::daemon::Response;
use crate::remote::wire::{Call, HEARTBEAT};
use crate::remote::{ANSWER_TIME, Host, Link, Machine, News, Trouble};
use crate::report::{HostState, SessionView};

/// A connection outlasts its last use by this long, which spans a reload and the gap between a
/// hidden tab's questions.
const LINGER: Duration = Duration::from_secs(5);
/// A machine counts as gone after this long without a word.
const SILENCE: Duration = HEARTBEAT.saturating_mul(4);
const FIRST_RETRY: Duration = Duration::from_secs(1);
const LONGEST_RETRY: Duration = Duration::from_secs(60);
/// An order has this many responses at most waiting to be read.
const BACKLOG: usize = 64;

pub(super) struct Machines {
    hosts: watch::Sender<Vec<Host>>,
    /// How many `Interest`s there are.
    interest: watch::Sender<usize>,
    known: watch::Sender<Known>,
    _task: AbortOnDropHandle<()>,
}

/// The key is the host. One that is being asked for the first time has no entry.
pub(super) type Known = BTreeMap<String, Entry>;

pub(super) struct Entry {
    machine: Machine,
    /// It is closed unless the machine is connected.
    orders: mpsc::UnboundedSender<Order>,
}

type Order = (Command, mpsc::Sender<Response>);

/// The machines stay connected while one of these exists.
pub(super) struct Interest(watch::Sender<usize>);

impl Drop for Interest {
    fn drop(&mut self) {
        self.0.send_modify(|count| *count -= 1);
    }
}

/// The way to one machine's watcher.
pub(super) struct Remote {
    orders: mpsc::UnboundedSender<Order>,
    _interest: Interest,
}

impl Remote {
    /// Dropping the receiver withdraws the order.
    pub(super) fn order(&self, command: Command) -> mpsc::Receiver<Response> {
        let (responder, responses) = mpsc::channel(BACKLOG);
        _ = self.orders.send((command, responder));
        responses
    }
}

impl Machines {
    pub(super) fn new() -> Self {
        let (hosts, interest, known) =
            <(watch::Sender<_>, watch::Sender<_>, watch::Sender<_>)>::default();
        let task = connect_while_wanted(hosts.subscribe(), interest.subscribe(), known.clone());
        Self {
            hosts,
            interest,
            known,
            _task: AbortOnDropHandle::new(tokio::spawn(task)),
        }
    }

    pub(super) fn set_hosts(&self, hosts: &[Host]) {
        if *self.hosts.borrow() != hosts {
            self.hosts.send_replace(hosts.into());
        }
    }

    pub(super) fn interest(&self) -> Interest {
        self.interest.send_modify(|count| *count += 1);
        Interest(self.interest.clone())
    }

    pub(super) fn changes(&self) -> watch::Receiver<Known> {
        self.known.subscribe()
    }

    /// What is known now. It connects to nothing.
    pub(super) fn known(&self) -> Vec<Machine> {
        let known = self.known.borrow();
        known.values().map(|entry| entry.machine.clone()).collect()
    }

    /// Connects, and waits until each machine has answered or has been found slow.
    pub(super) async fn connect(&self) {
        let (_interest, count) = (self.interest(), self.hosts.borrow().len());
        let mut changes = self.changes();
        _ = timeout(SILENCE, changes.wait_for(|known| known.len() >= count)).await;
    }

    /// Connects to a machine in `hosts`, and returns its sessions too.
    pub(super) async fn reach(&self, host: &str) -> Result<(Remote, Vec<SessionView>)> {
        if !self.hosts.borrow().iter().any(|it| it.as_str() == host) {
            bail!("{host:?} is not in the `hosts` setting.");
        }
        let (interest, mut changes) = (self.interest(), self.changes());
        let known = timeout(SILENCE, changes.wait_for(|known| known.contains_key(host))).await??;
        let Entry { machine, orders } = known.get(host).context("The machine has gone.")?;
        if let (Some(detail), false) = (&machine.view.detail, machine.view.state == HostState::Ok) {
            bail!("{host}: {detail}");
        }
        let remote = Remote {
            orders: orders.clone(),
            _interest: interest,
        };
        Ok((remote, machine.sessions.clone()))
    }
}

async fn connect_while_wanted(
    mut hosts: watch::Receiver<Vec<Host>>,
    mut interest: watch::Receiver<usize>,
    known: watch::Sender<Known>,
) {
    while interest.wait_for(|&count| count > 0).await.is_ok() {
        let current = hosts.borrow_and_update().clone();
        let connections = async {
            join_all(current.iter().map(|host| stay_connected(host, &known))).await;
            std::future::pending().await
        };
        tokio::select! {
            () = connections => {}
            _ = hosts.changed() => {}
            () = until_unwanted(&mut interest) => {}
        }
        known.send_replace(Known::new());
    }
}

async fn until_unwanted(interest: &mut watch::Receiver<usize>) {
    while interest.wait_for(|&count| count == 0).await.is_ok()
        && timeout(LINGER, interest.changed()).await.is_ok()
    {}
}

async fn stay_connected(host: &Host, known: &watch::Sender<Known>) {
    let mut wait = FIRST_RETRY;
    loop {
        let (orders, incoming) = mpsc::unbounded_channel();
        let publish = |machine| {
            let orders = orders.clone();
            known.send_modify(|all| _ = all.insert(host.to_string(), Entry { machine, orders }));
        };
        let note_if_slow = async {
            sleep(ANSWER_TIME).await;
            if !known.borrow().contains_key(host.as_str()) {
                publish(Machine::troubled(host, Trouble::slow()));
            }
            std::future::pending().await
        };
        let began = Instant::now();
        let trouble = tokio::select! {
            Err(trouble) = follow(host, incoming, &publish) => trouble,
            trouble = note_if_slow => trouble,
        };
        let state = trouble.state;
        publish(Machine::troubled(host, trouble));
        // A server may lock out whoever keeps failing to log in.
        if state == HostState::NeedsLogin {
            return;
        }
        if began.elapsed() > LONGEST_RETRY {
            wait = FIRST_RETRY;
        }
        sleep(wait).await;
        wait = LONGEST_RETRY.min(wait * 2);
    }
}

/// Passes statuses, orders and their responses on until the connection fails.
async fn follow(
    host: &Host,
    mut orders: mpsc::UnboundedReceiver<Order>,
    publish: &impl Fn(Machine),
) -> Result<std::convert::Infallible, Trouble> {
    let opened = timeout(SILENCE, Link::open(host, true)).await;
    let mut link = opened.map_err(|_| Trouble::slow())??;
    let mut waiting = BTreeMap::<u64, mpsc::Sender<Response>>::new();
    let (mut last_number, mut deadline) = (0, Instant::now() + SILENCE);
    loop {
        let call = tokio::select! {
            news = timeout_at(deadline, link.next()) => {
                match news.map_err(|_| Trouble::slow())?? {
                    News::Status(machine) => publish(*machine),
                    News::Order(number, response) => _ = waiting.get(&number).and_then(|it| it.try_send(*response).ok()),
                }
                deadline = Instant::now() + SILENCE;
                continue;
            }
            Some((command, responder)) = orders.recv() => {
                last_number += 1;
                waiting.insert(last_number, responder);
                Call::Order(last_number, command)
            }
            Some(number) = first_to_leave(&waiting) => {
                waiting.remove(&number);
                Call::Withdraw(number)
            }
        };
        link.send(&call).await;
    }
}

/// Returns `None` if nobody waits.
async fn first_to_leave(waiting: &BTreeMap<u64, mpsc::Sender<Response>>) -> Option<u64> {
    let departures = waiting
        .iter()
        .map(|(&number, responder)| responder.closed().map(move |()| number));
    departures.collect::<FuturesUnordered<_>>().next().await
}
