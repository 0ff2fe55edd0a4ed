//! What is known of the network, and of the sleep and outages that came before.

use std::time::Duration;

use super::{Moment, Rules};

/// A check older than this is made again before a launch or a re-arm is spent on it.
const FRESH: Duration = Duration::from_secs(3);

/// The result of one request to the service.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Check {
    Unreachable,
    /// It answered with a server error.
    Failing,
    Up,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Network {
    /// Every answer since then has been a server error.
    pub failing_since: Option<Moment>,
    /// When a session on this machine last made a link, which shows that the service and the
    /// sign-in worked.
    pub link_made_at: Option<Moment>,
    /// Every check since then has passed.
    pub online_since: Option<Moment>,
    /// When the network last returned, the machine woke or the owner signed in.
    pub fresh_start: Option<Moment>,
    /// After a long outage, Claude Code has until then to come back by itself.
    pub settles_at: Option<Moment>,
    checked_at: Option<Moment>,
    /// As if sleep were time offline.
    down_since: Option<Moment>,
}

impl Network {
    pub fn handle_check(&mut self, check: Check, now: Moment, rules: &Rules) {
        let is_up = check != Check::Unreachable;
        if check == Check::Failing {
            self.failing_since.get_or_insert(now);
        } else if is_up && self.failing_since.take().is_some() {
            self.fresh_start = Some(now);
        }
        self.checked_at = Some(now);
        self.online_since = is_up.then(|| self.online_since.unwrap_or(now));
        if !is_up {
            self.down_since.get_or_insert(now);
        } else if let Some(down_since) = self.down_since.take() {
            self.fresh_start = Some(now);
            if now.since(down_since) > rules.long_outage {
                self.settles_at = Some(now + rules.outage_grace);
            }
        }
    }

    pub fn handle_wake(&mut self, slept: Duration, now: Moment) {
        (self.online_since, self.checked_at) = (None, None);
        self.down_since = Some(self.down_since.unwrap_or(now) - slept);
    }

    /// `None` if there has been no check lately.
    pub fn is_up(&self, now: Moment) -> Option<bool> {
        match self.checked_at {
            Some(_) if self.online_since.is_none() => Some(false),
            Some(at) if now <= at + FRESH => Some(true),
            _ => None,
        }
    }

    /// Until when no connect is spent on a service that answers with errors. The limit is for a
    /// check that is wrong.
    pub fn spares_connects_until(&self, rules: &Rules) -> Option<Moment> {
        let since = self
            .failing_since
            .filter(|&since| self.link_made_at < Some(since))?;
        Some(since + rules.retry_every)
    }

    /// True from a failed check or a wake until a check succeeds.
    pub fn is_down(&self) -> bool {
        self.down_since.is_some()
    }

    pub fn down_for(&self, now: Moment) -> Duration {
        self.down_since
            .map_or(Duration::ZERO, |since| now.since(since))
    }

    pub fn checked_at(&self) -> Option<Moment> {
        self.checked_at
    }
}
