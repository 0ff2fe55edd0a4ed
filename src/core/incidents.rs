//! When the owner is told: once for each incident, and once when it is over.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::{
    Action, Activity, Hold, Link, Moment, Reason, RevivalState, SessionId, Status, Summary,
};

#[derive(Clone, Copy, PartialEq)]
enum Health {
    Well,
    /// It is neither well nor stuck, as during a retry. An open incident stays open.
    Unsettled,
    /// Only a person can move it on, but one may be about to.
    Blocked,
    NeedsOwner,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum News {
    Trouble,
    Recovered,
    Test,
}

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Incidents {
    /// Whether the owner has been told that a session needs them, or only that it is blocked.
    ///
    /// The key is the session's id, or its name in a file from before sessions had ids.
    open: BTreeMap<String, bool>,
    #[serde(skip)]
    blocked_since: BTreeMap<SessionId, Moment>,
}

impl Incidents {
    pub(super) fn observe(
        &mut self,
        session: &Summary,
        now: Moment,
        patience: Duration,
    ) -> Option<News> {
        let (key, health) = (session.id.to_string(), health(session));
        if let Some(was_told) = self.open.remove(&session.name) {
            self.open.insert(key.clone(), was_told);
        }
        let blocked_since = self.blocked_since.remove(&session.id).unwrap_or(now);
        match health {
            Health::Well => self.open.remove(&key).map(|_| News::Recovered),
            Health::Unsettled => None,
            Health::Blocked if self.open.contains_key(&key) => None,
            Health::Blocked if now < blocked_since + patience => {
                self.blocked_since.insert(session.id, blocked_since);
                None
            }
            Health::Blocked | Health::NeedsOwner => {
                let was_told = self.open.insert(key, health == Health::NeedsOwner);
                (was_told != Some(true)).then_some(News::Trouble)
            }
        }
    }

    /// Closes the incidents of sessions that have ended or been stopped, which have not recovered.
    pub(super) fn forget_ended(&mut self, sessions: &[Summary]) {
        let is_going = |session: &&Summary| {
            !matches!(session.status, Status::Revival(RevivalState::Stopped(_)))
        };
        let going: BTreeSet<SessionId> = sessions
            .iter()
            .filter(is_going)
            .map(|session| session.id)
            .collect();
        self.open
            .retain(|key, _| SessionId::try_from(key.clone()).is_ok_and(|id| going.contains(&id)));
        self.blocked_since.retain(|id, _| going.contains(id));
    }

    pub(super) fn next_deadline(&self, patience: Duration) -> Option<Moment> {
        self.blocked_since
            .values()
            .min()
            .map(|&since| since + patience)
    }
}

fn health(session: &Summary) -> Health {
    let is_unreachable = matches!(
        session.link,
        Link::Failed { .. } | Link::Lost { .. } | Link::Cycled
    );
    let is_steady = matches!(session.link, Link::Active | Link::NeverOn | Link::TurnedOff);
    match (&session.status, session.activity) {
        _ if session.pause.is_some() => Health::Unsettled,
        // Whoever has just started it is usually about to answer.
        (Status::Revival(RevivalState::StartupDialog), _) => Health::Blocked,
        (status, _) if status.needs_owner() => Health::NeedsOwner,
        (Status::TmuxError(_) | Status::CannotStorePanes(_), _) | (_, Some(Activity::Waiting)) => {
            Health::Blocked
        }
        // A turn or an agent ends by itself.
        (
            Status::Link(Reason::Held(Hold::Busy | Hold::Streaming { .. } | Hold::BackgroundAgent)),
            _,
        ) => Health::Unsettled,
        (Status::Link(Reason::Held(_)), _) if is_unreachable => Health::Blocked,
        (status, Some(Activity::Idle | Activity::Busy))
            if is_steady && status.action() == Action::None =>
        {
            Health::Well
        }
        _ => Health::Unsettled,
    }
}
