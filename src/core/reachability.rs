//! Decides when the network is checked: only while something waits on it, after a wake, or when an
//! interface changes.

use std::time::{Duration, SystemTime};

use super::{Check, Config, Moment, Network};

/// This is the period while a re-arm or a launch waits only for the answer.
const URGENT: Duration = Duration::from_secs(2);
const ROUTINE: Duration = Duration::from_secs(60);

/// How much a session depends on the next check.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Need {
    Routine,
    Urgent,
}

#[derive(Default)]
pub(super) struct Reachability {
    pub network: Network,
    is_checking: bool,
    signed_in_at: Option<SystemTime>,
    /// This is the end of the last long outage's grace that has been acted on.
    settled_at: Option<Moment>,
}

impl Reachability {
    /// What decisions go by.
    pub(super) fn current(&self, config: &Config, now: Moment) -> Network {
        let mut network = self.network;
        if !config.checks_network {
            network.handle_check(Check::Up, now, &config.rules);
            network.online_since = self.network.online_since.or(Some(Moment::ZERO));
        }
        network
    }

    pub(super) fn is_checking(&self) -> bool {
        self.is_checking
    }

    /// Returns false if a check is under way already.
    pub(super) fn begin_check(&mut self) -> bool {
        !std::mem::replace(&mut self.is_checking, true)
    }

    /// Returns whether the network has just come back.
    pub(super) fn handle_check(&mut self, check: Check, config: &Config, now: Moment) -> bool {
        let was_down = self.network.is_down();
        self.is_checking = false;
        self.network.handle_check(check, now, &config.rules);
        was_down && !self.network.is_down()
    }

    pub(super) fn handle_sign_in(&mut self, latest: Option<SystemTime>, now: Moment) {
        let before = std::mem::replace(&mut self.signed_in_at, latest);
        if before.is_some() && latest > before {
            self.network.fresh_start = Some(now);
        }
    }

    /// When the grace after a long outage ends, unless that has been acted on.
    pub(super) fn grace_ends_at(&self) -> Option<Moment> {
        self.network
            .settles_at
            .filter(|&at| Some(at) != self.settled_at)
    }

    /// Returns true once, when that grace has ended.
    pub(super) fn take_ended_grace(&mut self, now: Moment) -> bool {
        let ended_at = self.grace_ends_at().filter(|&at| now >= at);
        self.settled_at = ended_at.or(self.settled_at);
        ended_at.is_some()
    }

    pub(super) fn next_check(&self, need: Need, config: &Config, now: Moment) -> Option<Moment> {
        let (rules, network) = (&config.rules, &self.network);
        let period = match need {
            Need::Urgent => URGENT,
            Need::Routine => {
                (rules.stuck_after.min(rules.frozen_after) / 4).clamp(URGENT / 2, ROUTINE)
            }
        };
        // A long outage is not worth a request every two seconds. Its end usually changes an
        // interface too.
        let outage = network
            .failing_since
            .map_or(Duration::ZERO, |since| now.since(since))
            .max(network.down_for(now));
        let period = period.max((outage / 20).min(ROUTINE / 4));
        (config.checks_network && !self.is_checking)
            .then(|| network.checked_at().map_or(now, |at| at + period))
    }
}
