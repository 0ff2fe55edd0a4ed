//! Weighs the screen, the session file and the transcript into one state of the link.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::claude::session_file::Bridge;
use crate::claude::{Cause, Choice, Indicator, LinkEvent, PanelKind};
use crate::core::{Facts, Moment, Rules};

/// Without the session file to mark the end of the wind-down, aim this far past it.
const WIND_DOWN_MARGIN: Duration = Duration::from_millis(150);
/// A bridge that is still set this long after the wind-down is not going to clear.
const RELEASE_PATIENCE: Duration = Duration::from_secs(5);
/// When its event is lost, a change in the session file is found only by a rescan.
const FILE_LAG: Duration = Duration::from_secs(30);
/// A Disconnect later than this after our Enter is not ours.
pub(crate) const DISCONNECT_WINDOW: Duration = Duration::from_secs(10);
/// The two clocks that date an entry are not read at the same instant.
const SAME_ENTRY: Duration = Duration::from_millis(50);

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Link {
    #[default]
    Unknown,
    NeverOn,
    TurnedOff,
    /// Turned off by our own Disconnect, as half of a cycle.
    Cycled,
    Connecting,
    Active,
    Reconnecting {
        since: Moment,
    },
    /// `released`: the session file has shown the end of the wind-down.
    Failed {
        cause: Cause,
        since: Moment,
        released: bool,
    },
    /// Gone, with no notice.
    Lost {
        since: Moment,
    },
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Tracker {
    pub link: Link,
    /// When we pressed Enter on Disconnect. Stored before the key is sent.
    pub own_disconnect: Option<Moment>,
    /// When tmux confirmed that key, on the wall clock that dates the transcript.
    #[serde(default)]
    pub disconnect_sent: Option<Duration>,
    /// The transcript's time for that Disconnect. It stays the last word there until a connect
    /// succeeds.
    #[serde(default)]
    pub disconnect_entry: Option<Duration>,
    /// The transcript's time for the last failure that it has shown.
    #[serde(default)]
    failure_entry: Option<Duration>,
    /// When the footer last showed a failure that no transcript records.
    #[serde(skip)]
    notice_seen_at: Option<Moment>,
}

impl Link {
    pub fn is_up(self) -> bool {
        matches!(
            self,
            Self::Active | Self::Connecting | Self::Reconnecting { .. }
        )
    }

    /// Whether it was wanted and the phone cannot get through.
    pub fn is_down(self) -> bool {
        matches!(self, Self::Failed { .. } | Self::Lost { .. } | Self::Cycled)
    }

    /// When a failed link will take the command again.
    pub(super) fn ready_at(self, facts: &Facts, rules: &Rules) -> Option<Moment> {
        let Self::Failed { since, .. } = self else {
            return None;
        };
        match facts.bridge {
            Some(Bridge::Cleared) => None,
            Some(Bridge::Set(_)) => Some(since + rules.wind_down + RELEASE_PATIENCE),
            Some(Bridge::Unstated) | None => Some(since + rules.wind_down + WIND_DOWN_MARGIN),
        }
    }
}

impl Tracker {
    /// For the first look after the pane was out of sight: forgets a failure that the link has come
    /// back from, or may have where no transcript would tell. A takeover or the owner's Disconnect
    /// can have followed unseen.
    pub(super) fn take_over(
        &mut self,
        facts: &Facts,
        last_key: Option<Moment>,
        has_submitted: bool,
    ) {
        let down_since = match self.link {
            Link::Failed { since, .. } | Link::Lost { since } => Some(since),
            Link::Cycled if !self.is_turned_off(facts) => self.own_disconnect,
            _ => return,
        };
        let has_been_back = matches!(
            (self.link, facts.entry),
            (Link::Failed { .. }, Some((LinkEvent::Connected, _)))
        );
        let is_outdated = if facts.records_failures {
            has_been_back
        } else {
            has_submitted || last_key > down_since
        };
        if is_outdated {
            *self = Self::default();
        }
    }

    pub(super) fn observe(
        &mut self,
        facts: &Facts,
        last_key: Option<Moment>,
        now: Moment,
        rules: &Rules,
    ) {
        if facts.reading.notice.is_some() && !facts.records_failures {
            self.notice_seen_at = Some(now);
        }
        let was_cycled = self.link == Link::Cycled;
        self.link = self.next(facts, last_key, now, rules);
        self.disconnect_entry = match (self.link, facts.entry) {
            (Link::Cycled, Some((LinkEvent::TurnedOff, Some(at)))) => Some(at.since(facts.epoch)),
            (Link::TurnedOff, _) | (_, Some((LinkEvent::Connected, _))) => None,
            _ => self.disconnect_entry,
        };
        let never_came = self.link.is_up()
            && self
                .own_disconnect
                .is_some_and(|at| now > at + DISCONNECT_WINDOW);
        if self.link != Link::Cycled && (was_cycled || never_came) {
            (self.own_disconnect, self.disconnect_sent) = (None, None);
        }
    }

    /// Whether the transcript has another failure than the one that it showed before. Two are at
    /// least a wind-down apart.
    pub(super) fn take_later_failure(&mut self, facts: &Facts, rules: &Rules) -> bool {
        let Some((LinkEvent::Failed(_), Some(at))) = facts.entry else {
            return false;
        };
        let written = at.since(facts.epoch);
        let is_later = self
            .failure_entry
            .is_some_and(|known| known.abs_diff(written) >= rules.wind_down);
        if is_later || self.failure_entry.is_none() {
            self.failure_entry = Some(written);
        }
        is_later
    }

    /// We have run the command and seen no failure since, so one that only our memory holds is
    /// over.
    pub(super) fn forget_failure(&mut self) {
        *self = Self {
            disconnect_entry: self.disconnect_entry,
            ..Self::default()
        };
    }

    fn next(&self, facts: &Facts, last_key: Option<Moment>, now: Moment, rules: &Rules) -> Link {
        match (facts.reading.indicator(), self.link) {
            (Some(Indicator::Active), _) => return Link::Active,
            (Some(Indicator::Connecting), _) => return Link::Connecting,
            (Some(Indicator::Reconnecting), Link::Reconnecting { .. }) => return self.link,
            (Some(Indicator::Reconnecting), _) => return Link::Reconnecting { since: now },
            (Some(Indicator::Failed) | None, _) => {}
        }
        // Only a healthy link has that row, which is the one sign of a return while the panel
        // covers the indicator.
        if facts
            .reading
            .panel()
            .is_some_and(|panel| panel.focus == Choice::QrCode)
        {
            return Link::Active;
        }
        if self.is_turned_off(facts) {
            return if self.is_own_disconnect(facts, last_key, now) {
                Link::Cycled
            } else {
                Link::TurnedOff
            };
        }
        if shows_failure(facts) {
            return self.failed(facts, now);
        }
        let is_failed = matches!(self.link, Link::Failed { .. });
        let entry = facts.entry.map(|(event, _)| event);
        let entry_is_failure = matches!(entry, Some(LinkEvent::Failed(_)));
        let has_just_failed = matches!(facts.entry, Some((LinkEvent::Failed(_), Some(at))) if now < at + rules.wind_down);
        match (&facts.bridge, self.link) {
            // The bridge stays set through the wind-down. If it is set after that, the link is
            // back.
            (
                Some(Bridge::Set(_)),
                Link::Failed {
                    released: false, ..
                },
            ) if self.link.ready_at(facts, rules).is_some_and(|at| now < at) => {
                self.failed(facts, now)
            }
            // While an editor has the terminal, Claude Code stands still and its wind-down never
            // ends.
            (
                Some(Bridge::Set(_)),
                Link::Failed {
                    released: false, ..
                }
                | Link::Unknown,
            ) if entry_is_failure && !facts.reading.is_readable() => self.failed(facts, now),
            (Some(Bridge::Set(_)), _) if !is_failed && has_just_failed => self.failed(facts, now),
            // A dialog or the list of commands can cover the indicator.
            (Some(Bridge::Set(_)) | None, Link::Reconnecting { .. })
                if !facts.reading.shows_footer() =>
            {
                self.link
            }
            (Some(Bridge::Set(_)), _) => Link::Active,
            (_, Link::TurnedOff) => Link::TurnedOff,
            // A resumed conversation shows its old notices again, so one on screen needs a link in
            // this process.
            (Some(Bridge::Unstated), _) if is_failed || entry_is_failure => self.failed(facts, now),
            (Some(Bridge::Cleared) | None, _) if is_failed || stated_cause(facts).is_some() => {
                self.failed(facts, now)
            }
            (_, Link::Cycled) => Link::Cycled,
            (Some(Bridge::Cleared), Link::Lost { .. }) => self.link,
            // Only the transcript can rule out the owner's Disconnect, which clears the bridge too.
            (Some(Bridge::Cleared), _)
                if entry == Some(LinkEvent::Connected)
                    || (entry.is_some() && self.link.is_up()) =>
            {
                // A notice that we missed may have told of a takeover, so that is not the same as
                // no notice.
                let failed_by = now - rules.wind_down - RELEASE_PATIENCE - FILE_LAG;
                let is_footer_clear = facts
                    .footer_watched_since
                    .is_some_and(|since| since <= failed_by)
                    && self.notice_seen_at.is_none_or(|at| at <= failed_by);
                let has_seen_all = facts.records_failures || is_footer_clear;
                if has_seen_all {
                    Link::Lost { since: now }
                } else {
                    self.failed(facts, now)
                }
            }
            (Some(Bridge::Unstated), Link::Unknown | Link::NeverOn) => Link::NeverOn,
            // The indicator hides for many reasons, and a failure would have shown itself.
            (None, Link::Active) => Link::Active,
            (None, Link::Connecting) if !facts.reading.shows_footer() => Link::Connecting,
            _ => Link::Unknown,
        }
    }

    fn is_turned_off(&self, facts: &Facts) -> bool {
        let is_failed = matches!(self.link, Link::Failed { .. }) || shows_failure(facts);
        let is_on_disk = match facts.entry {
            // Once the cycle has gone on to connect, our own Disconnect says nothing more.
            Some((LinkEvent::TurnedOff, Some(at))) => {
                let is_ours = |ours: Duration| at.since(facts.epoch).abs_diff(ours) <= SAME_ENTRY;
                self.link == Link::Cycled || !self.disconnect_entry.is_some_and(is_ours)
            }
            // An entry with no time is only an emptied id, which a `/clear` during the wind-down
            // causes too.
            Some((LinkEvent::TurnedOff, None)) => {
                !is_failed && !matches!(facts.bridge, Some(Bridge::Set(_)))
            }
            _ => false,
        };
        is_on_disk
            || facts
                .reading
                .last_link_event
                .is_some_and(|found| found.value == LinkEvent::TurnedOff)
    }

    fn failed(&self, facts: &Facts, now: Moment) -> Link {
        let (known, since, released) = match (self.link, facts.entry) {
            (
                Link::Failed {
                    cause,
                    since,
                    released,
                },
                _,
            ) => (cause, since, released),
            (_, Some((LinkEvent::Failed(_), Some(at)))) => (Cause::NotStated, at.min(now), false),
            _ => (Cause::NotStated, now, false),
        };
        let released = released || facts.bridge == Some(Bridge::Cleared);
        Link::Failed {
            cause: stated_cause(facts).unwrap_or(known),
            since,
            released,
        }
    }

    /// Ours if the transcript dates it to a key that we know was sent, or else if no person can
    /// have done it.
    fn is_own_disconnect(&self, facts: &Facts, last_key: Option<Moment>, now: Moment) -> bool {
        let Some(pressed_at) = self.own_disconnect else {
            return false;
        };
        let is_alone = last_key.is_none_or(|key| key <= pressed_at);
        match (facts.entry, self.disconnect_sent) {
            (Some((LinkEvent::TurnedOff, Some(at))), Some(sent))
                if at.since(facts.epoch).abs_diff(sent) <= DISCONNECT_WINDOW =>
            {
                true
            }
            (Some((LinkEvent::TurnedOff, Some(at))), _) => {
                is_alone && at <= pressed_at + DISCONNECT_WINDOW
            }
            _ => is_alone && (self.link == Link::Cycled || now <= pressed_at + DISCONNECT_WINDOW),
        }
    }
}

/// Whether any witness can say that the link is still down. Without files, a narrow pane has none.
pub(super) fn is_witnessed_down(facts: &Facts) -> bool {
    facts.bridge.is_some()
        || shows_failure(facts)
        || events(facts).any(|event| event != LinkEvent::Commanded)
}

/// The last word on the link in the transcript, and in the conversation on screen.
fn events(facts: &Facts) -> impl Iterator<Item = LinkEvent> {
    facts
        .entry
        .map(|(event, _)| event)
        .into_iter()
        .chain(facts.reading.last_link_event.map(|found| found.value))
}

fn stated_cause(facts: &Facts) -> Option<Cause> {
    let recorded = events(facts).filter_map(|event| {
        if let LinkEvent::Failed(cause) = event {
            Some(cause)
        } else {
            None
        }
    });
    recorded
        .chain(facts.reading.notice.map(|found| found.value))
        .max()
}

/// Whether the screen says that the link is down now, as opposed to once.
fn shows_failure(facts: &Facts) -> bool {
    let reading = &facts.reading;
    reading.indicator() == Some(Indicator::Failed)
        || reading.notice.is_some()
        || reading
            .panel()
            .is_some_and(|panel| panel.kind == PanelKind::NotConnected)
}
