//! How often a pane may be recovered.

use serde::{Deserialize, Serialize};

use crate::claude::{CONNECTS, Cure};
use crate::core::{Link, Moment, Network, Reason, Rules};

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Budget {
    /// In this outage.
    pub attempts: u32,
    last_attempt: Option<Moment>,
    /// Since when nothing has been wrong, while an outage is open.
    calm_since: Option<Moment>,
    /// The outage began with the network or the server, whatever its retries went on to say.
    persists: bool,
    tried_unknown_cause: bool,
    /// In a row, in this process.
    #[serde(default)]
    pub failed_connects: u32,
}

impl Budget {
    pub(super) fn observe(&mut self, link: Link, now: Moment, rules: &Rules) {
        if link == Link::Active {
            self.failed_connects = 0;
        }
        // A failure may be older than our noticing it.
        let calm_until = if let Link::Failed { since, .. } = link {
            since
        } else {
            now
        };
        if self
            .calm_since
            .is_some_and(|since| calm_until >= since + rules.outage_ends_after)
        {
            *self = Self {
                last_attempt: self.last_attempt,
                failed_connects: self.failed_connects,
                ..Self::default()
            };
        }
        let is_calm = matches!(
            link,
            Link::Active | Link::Unknown | Link::TurnedOff | Link::NeverOn
        );
        self.calm_since = (is_calm && self.attempts > 0).then(|| self.calm_since.unwrap_or(now));
    }

    pub(super) fn last_attempt(&self) -> Option<Moment> {
        self.last_attempt
    }

    /// A spent budget allows one more try after a fresh start.
    pub(super) fn allows(
        &self,
        cure: Cure,
        network: &Network,
        now: Moment,
        rules: &Rules,
    ) -> Result<(), Reason> {
        let fresh_start = network.fresh_start;
        let pending = |pause| {
            self.last_attempt
                .map(|last| last + pause)
                .filter(|&until| now < until)
        };
        let is_spent = self.attempts >= rules.max_attempts && fresh_start <= self.last_attempt;
        let gave_up = |retry_at| {
            Err(Reason::GaveUp {
                attempts: self.attempts,
                retry_at,
            })
        };
        let hourly = pending(rules.retry_every.max(rules.cooldown));
        // Only a restart gives more connects, so the last one waits for a sign that it would work.
        let saves_last_connect = self.failed_connects == CONNECTS - 1
            && fresh_start.max(network.link_made_at) <= self.last_attempt;
        match cure {
            Cure::RearmOnce if self.tried_unknown_cause || is_spent => gave_up(None),
            Cure::Rearm { persists } if is_spent => match hourly {
                _ if !persists && !self.persists => gave_up(None),
                Some(retry_at) => gave_up(Some(retry_at)),
                None => Ok(()),
            },
            _ if saves_last_connect && hourly.is_some() => gave_up(hourly),
            _ => pending(rules.cooldown).map_or(Ok(()), |until| Err(Reason::Cooldown { until })),
        }
    }

    /// A recovery can be held up for hours after it is charged. The cooldown runs from its last
    /// Enter, and if it has outlasted its outage it is the first attempt of the next.
    pub(super) fn prolong(&mut self, cure: Cure, now: Moment) {
        if self.attempts == 0 {
            self.charge(cure, now);
        }
        self.last_attempt = Some(now);
    }

    pub(super) fn charge(&mut self, cure: Cure, now: Moment) {
        self.persists |= cure == Cure::Rearm { persists: true };
        self.tried_unknown_cause |= cure == Cure::RearmOnce;
        self.attempts = self.attempts.saturating_add(1);
        self.last_attempt = Some(now);
    }
}
