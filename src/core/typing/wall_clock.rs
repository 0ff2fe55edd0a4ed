//! tmux dates keys by the wall clock, which can be set. Taken as it stands, a step forwards would
//! make a key look old, and a step backwards would put it in the future and hold every key of ours
//! until then.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::core::{Facts, Moment};

/// The two clocks are not read at the same instant.
const JITTER: Duration = Duration::from_millis(500);
/// A key's time is rounded up to a whole second.
const ROUNDING: Duration = Duration::from_secs(1);
/// Steps closer together than this add up, as a key may have come before them all.
const STEPS_ADD_UP: Duration = Duration::from_secs(3600);

/// How the wall clock has moved against ours. Sleep moves it forwards too.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct WallClock {
    epoch: Option<Moment>,
    /// When we noticed its last step forwards, and how long that was.
    step: Option<(Moment, Duration)>,
    key: Option<DatedKey>,
}

/// The last key that was reported: its time on the wall clock, and when we hold it to have been.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
struct DatedKey {
    stamp: Duration,
    at: Moment,
}

impl WallClock {
    pub(crate) fn observe(&mut self, facts: &Facts, now: Moment) {
        let (before, epoch) = (*self.epoch.get_or_insert(facts.epoch), facts.epoch);
        if before.since(epoch) > JITTER {
            let earlier = self
                .step
                .filter(|&(at, _)| now < at + STEPS_ADD_UP)
                .map_or(Duration::ZERO, |step| step.1);
            (self.epoch, self.step) = (Some(epoch), Some((now, earlier + before.since(epoch))));
        } else if epoch.since(before) > JITTER {
            self.epoch = Some(epoch);
        }
        self.key = self.date_key(facts, now);
    }

    /// What it shows at `now`.
    pub(crate) fn time(&self, now: Moment) -> Option<Duration> {
        self.epoch.map(|epoch| now.since(epoch))
    }

    /// The latest that a person's last key can have been.
    pub(crate) fn last_key(&self, facts: &Facts, now: Moment) -> Option<Moment> {
        self.date_key(facts, now).map(|key| key.at)
    }

    fn date_key(&self, facts: &Facts, now: Moment) -> Option<DatedKey> {
        let reported = facts.pane.last_key?;
        let (stamp, is_in_future) = (
            reported.since(facts.epoch),
            reported > now + ROUNDING + JITTER,
        );
        let at = match self
            .key
            .filter(|known| known.stamp.abs_diff(stamp) < JITTER)
        {
            Some(known) if is_in_future || reported < known.at + JITTER => return Some(known),
            // After a step backwards, a new key can have the time of an old one.
            Some(_) => reported,
            None if is_in_future => now,
            None => self.step.map_or(reported, |(noticed_at, length)| {
                noticed_at.min(reported + length).max(reported)
            }),
        };
        Some(DatedKey { stamp, at })
    }
}
