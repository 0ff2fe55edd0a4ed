//! The alerts that one channel has yet to deliver, and when to try the next.

use std::collections::VecDeque;
use std::time::Duration;

use super::Moment;

const FIRST_RETRY: Duration = Duration::from_secs(2);
const LONGEST_RETRY: Duration = Duration::from_secs(300);
const MAX_QUEUED: usize = 200;
/// A channel on this machine gets no more tries, because the network's return will not mend it.
const MAX_LOCAL_TRIES: u32 = 3;

pub(crate) struct ChannelQueue<A> {
    alerts: VecDeque<A>,
    /// The first alert is on its way.
    is_sending: bool,
    failures: u32,
    retry_at: Moment,
}

/// How a delivery ended.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Attempt {
    Delivered,
    /// The other end would refuse it again.
    Rejected,
    FailedOnNetwork,
    FailedLocally,
}

impl<A> ChannelQueue<A> {
    pub(crate) fn new(alerts: VecDeque<A>) -> Self {
        Self {
            alerts,
            is_sending: false,
            failures: 0,
            retry_at: Moment::ZERO,
        }
    }

    pub(crate) fn alerts(&self) -> &VecDeque<A> {
        &self.alerts
    }

    /// Returns the alert that had to make room. That is the oldest but one, as the first may be on
    /// its way.
    pub(crate) fn push(&mut self, alert: A) -> Option<A> {
        self.alerts.push_back(alert);
        (self.alerts.len() > MAX_QUEUED)
            .then(|| self.alerts.remove(1))
            .flatten()
    }

    pub(crate) fn next_deadline(&self) -> Option<Moment> {
        (!self.is_sending && !self.alerts.is_empty()).then_some(self.retry_at)
    }

    /// The alert to send now, if one is due.
    pub(crate) fn begin(&mut self, now: Moment) -> Option<&A> {
        self.next_deadline().filter(|&at| now >= at)?;
        self.is_sending = true;
        self.alerts.front()
    }

    /// Returns the alert if it has left the queue. Otherwise it will be tried again.
    pub(crate) fn finish(&mut self, attempt: Attempt, now: Moment) -> Option<A> {
        if !std::mem::take(&mut self.is_sending) {
            return None;
        }
        let is_worth_retrying = attempt == Attempt::FailedOnNetwork
            || (attempt == Attempt::FailedLocally && self.failures + 1 < MAX_LOCAL_TRIES);
        if is_worth_retrying {
            self.retry_at =
                now + (FIRST_RETRY * 2_u32.pow(self.failures.min(10))).min(LONGEST_RETRY);
            self.failures += 1;
            return None;
        }
        self.failures = 0;
        self.alerts.pop_front()
    }

    /// The first alert, if it has failed exactly once.
    pub(crate) fn first_failure(&self) -> Option<&A> {
        self.alerts.front().filter(|_| self.failures == 1)
    }

    pub(crate) fn retry_now(&mut self) {
        self.retry_at = Moment::ZERO;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_full_queue_drops_its_oldest_alert_but_never_the_one_on_its_way() {
        let mut queue = ChannelQueue::new((0..MAX_QUEUED).collect());
        assert_eq!(queue.begin(Moment::ZERO), Some(&0));
        assert_eq!(queue.push(MAX_QUEUED), Some(1));
        assert_eq!(queue.finish(Attempt::Delivered, Moment::ZERO), Some(0));
        assert_eq!(queue.begin(Moment::ZERO), Some(&2));
    }
}
