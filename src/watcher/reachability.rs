//! Checks the network, but only while something waits on it, after a wake, or when an interface changes.

use std::time::{Duration, SystemTime};

use super::event_loop::{Inbox, Input, Role, Watcher};
use crate::code::Code;
use crate::core::{Check, Link, Moment, Network, Reason, RevivalState};
use crate::host::{self, network};
use crate::store::Entry;
use crate::text::rounded;

/// While a re-arm or a launch is only waiting for the answer.
const URGENT: Duration = Duration::from_secs(2);
const ROUTINE: Duration = Duration::from_secs(60);
/// The two clocks that tell sleep are not read at the same instant.
const SHORTEST_SLEEP: Duration = Duration::from_secs(2);

pub struct Reachability {
    pub network: Network,
    is_checking: bool,
    next_check: Option<Moment>,
    asleep_time: Duration,
    signed_in_at: Option<SystemTime>,
    /// The end of the last long outage's grace that we have acted on.
    pub settled: Option<Moment>,
}

impl Reachability {
    pub fn new(role: Role, inbox: &Inbox) -> Self {
        if role == Role::Watch {
            tokio::task::spawn_local(report_changes(inbox.clone()));
        }
        Self {
            network: Network::default(),
            is_checking: false,
            next_check: None,
            asleep_time: host::asleep_time(),
            signed_in_at: None,
            settled: None,
        }
    }

    pub fn next_deadline(&self) -> Option<Moment> {
        self.next_check.into_iter().chain(self.network.settles_at.filter(|&at| Some(at) != self.settled)).min()
    }
}

async fn check(url: &str) -> Check {
    match network::status_of(url).await {
        Ok(None) => Check::Unreachable,
        // A plain server answers 501 to a request that it does not know, and is not failing.
        Ok(Some(500 | 502..)) => Check::Failing,
        Ok(Some(_)) => Check::Up,
        Err(error) => {
            tracing::warn!("cannot run curl, so the network is taken to be up: {error}");
            Check::Up
        }
    }
}

async fn report_changes(inbox: Inbox) {
    let Ok(mut interfaces) = netwatcher::watch_interfaces_async::<netwatcher::async_adapter::Tokio>() else { return };
    while interfaces.changed().await.is_initial || inbox.send(Input::NetworkChanged).is_ok() {}
}

impl Watcher {
    /// Only a real watcher checks. Anything else, and one that is told not to, takes the network to be up.
    pub fn network(&self, now: Moment) -> Network {
        let mut network = self.reachability.network;
        if self.settings.reachability_url.is_none() || self.role != Role::Watch {
            network.handle_check(Check::Up, now, &self.settings.rules);
            network.online_since = self.reachability.network.online_since.or(Some(Moment::ZERO));
        }
        network
    }

    pub fn check_network(&mut self) {
        if self.role == Role::Watch && !std::mem::replace(&mut self.reachability.is_checking, true) {
            let (inbox, url) = (self.inbox.clone(), self.settings.reachability_url.clone());
            tokio::task::spawn_local(async move {
                _ = inbox.send(Input::Network(if let Some(url) = url { check(&url).await } else { Check::Up }));
            });
        }
    }

    pub fn handle_network(&mut self, check: Check, now: Moment) {
        let (before, is_up) = (self.reachability.network, check != Check::Unreachable);
        self.reachability.is_checking = false;
        self.reachability.network.handle_check(check, now, &self.settings.rules);
        if is_up && before.is_down() {
            self.alerts.retry_now();
        }
        if before.is_down() == is_up {
            tracing::info!("{}", if is_up { "the network is up" } else { "the network is down" });
        }
        self.decide_all(now);
    }

    /// Call before any decision: a wake makes what we knew of the network worthless.
    pub fn notice_sleep(&mut self, now: Moment) {
        let slept = host::asleep_time().saturating_sub(self.reachability.asleep_time);
        if slept >= SHORTEST_SLEEP {
            self.reachability.asleep_time += slept;
            self.reachability.network.handle_wake(slept, now);
            self.check_network();
            if self.role == Role::Watch {
                let entry = Entry::own(Code::Woke, &format!("The machine woke after {}.", rounded(slept)));
                self.journal.write(&Entry { seconds: Some(slept.as_secs()), ..entry });
            }
        }
    }

    /// Only the time of the sign-in file's last change is read.
    pub fn notice_sign_in(&mut self, now: Moment) {
        let latest = self.config_dirs().iter().filter_map(|dir| crate::claude::session_file::signed_in_at(dir)).max();
        let before = std::mem::replace(&mut self.reachability.signed_in_at, latest);
        if before.is_some() && latest > before {
            self.reachability.network.fresh_start = Some(now);
        }
    }

    pub fn schedule_network_check(&mut self, now: Moment) {
        if self.role != Role::Watch {
            return;
        }
        self.end_outage_grace(now);
        let (rules, network) = (self.settings.rules, self.reachability.network);
        let routine = (rules.stuck_after.min(rules.frozen_after) / 4).clamp(URGENT / 2, ROUTINE);
        let of_panes =
            self.all_panes().filter(|(.., pane)| pane.is_alive()).filter_map(|(.., pane)| match pane.reason {
                Reason::Offline if !pane.policy.link().is_up() => Some(URGENT),
                Reason::WindDown { .. } | Reason::ServiceDown { .. } => Some(URGENT),
                Reason::GaveUp { .. } => Some(routine),
                _ => (network.is_down()
                    || pane.policy.is_stalled()
                    || matches!(pane.policy.link(), Link::Reconnecting { .. }))
                .then_some(routine),
            });
        let of_kept = self.keep.sessions.values().filter(|kept| kept.keeping == RevivalState::Offline).map(|_| URGENT);
        let period = of_panes.chain(of_kept).min().filter(|_| self.settings.reachability_url.is_some());
        // A long outage is not worth a request every two seconds. Its end usually changes an interface too.
        let outage = network.failing_since.map_or(Duration::ZERO, |since| now.since(since)).max(network.down_for(now));
        let period = period.map(|period| period.max((outage / 20).min(ROUTINE / 4)));
        let due = period.map(|period| network.checked_at().map_or(now, |at| at + period));
        if due.is_some_and(|at| now >= at) {
            self.check_network();
        }
        self.reachability.next_check = due.filter(|_| !self.reachability.is_checking);
    }
}
