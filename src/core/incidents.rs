//! When the owner is told: once for each incident, and once when it is over.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::{
    Action, Activity, Hold, Link, Moment, Reason, RevivalState, SessionId, Status, Summary, remedy,
};

/// By then a look has shown whether anyone is at the terminal, and a half-drawn screen is whole.
const SHORTEST_WAIT: Duration = Duration::from_secs(2);
/// When a person has left, a menu of theirs gets this long to be closed by us.
const CLOSING_TIME: Duration = Duration::from_secs(5);

#[derive(Clone, Copy, PartialEq)]
enum Health {
    Well,
    /// It is neither well nor stuck, as during a retry. An open incident stays open.
    Unsettled,
    /// It often passes, or can be answered from the phone, so it needs the owner only if it lasts.
    Blocked,
    /// It needs the owner, who may be at its terminal and about to deal with it.
    NeedsHands,
    NeedsOwner,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum News {
    Trouble,
    Recovered,
    Test,
    /// This is how a button's action went. Only ntfy gets it.
    Outcome,
}

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Incidents {
    /// Whether the owner has been told that a session needs them, or only that it is blocked or
    /// halted.
    ///
    /// The key is the session's id, or its name in a file from before sessions had ids.
    open: BTreeMap<String, bool>,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    notes: BTreeMap<SessionId, Note>,
    /// Each of these has been in trouble since the first moment, and is reported at the second.
    #[serde(skip)]
    waiting: BTreeMap<SessionId, (Moment, Moment)>,
}

/// What else matters of an open incident.
#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
struct Note {
    /// The owner has pressed a button, and takes it to be mended.
    is_answered: bool,
    /// Its alert offered nothing to do.
    lacks_actions: bool,
    /// Only the end of the turn shows that it has thawed, because a new watcher's wait starts
    /// again.
    is_frozen: bool,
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
        let since = self
            .waiting
            .remove(&session.id)
            .map_or(now, |(since, _)| since);
        let note = self.notes.get(&session.id).copied().unwrap_or_default();
        let due = match health {
            Health::Well if note.is_frozen && session.activity == Some(Activity::Busy) => {
                return None;
            }
            Health::Well => {
                self.notes.remove(&session.id);
                return self.open.remove(&key).map(|_| News::Recovered);
            }
            Health::Unsettled => return None,
            Health::Blocked if self.open.contains_key(&key) => return None,
            Health::Blocked => since + patience,
            Health::NeedsHands => {
                let left_at = session
                    .attended_until
                    .map_or(since, |until| until + CLOSING_TIME);
                left_at.max(since + SHORTEST_WAIT).min(since + patience)
            }
            Health::NeedsOwner => now,
        };
        // Stopped work can wait for days, and must not hide something worse that follows.
        let is_halt = matches!(session.status, Status::Halted(..));
        let is_known = self
            .open
            .get(&key)
            .is_some_and(|&was_told| was_told || is_halt);
        let has_first_action = note.lacks_actions && !session.offers.is_empty();
        if is_known && !note.is_answered && !has_first_action {
            return None;
        }
        if now < due {
            self.waiting.insert(session.id, (since, due));
            return None;
        }
        let is_frozen = session.status == Status::Link(Reason::Frozen);
        self.notes.insert(
            session.id,
            Note {
                is_answered: false,
                lacks_actions: session.offers.is_empty(),
                is_frozen,
            },
        );
        self.open.insert(key, health != Health::Blocked && !is_halt);
        Some(News::Trouble)
    }

    pub(crate) fn is_open(&self, id: SessionId) -> bool {
        self.open.contains_key(&id.to_string())
    }

    pub(super) fn allow_another_alert(&mut self, id: SessionId) {
        if self.is_open(id) {
            self.notes.entry(id).or_default().is_answered = true;
        }
    }

    /// Has the status say what an alert has said, which is that a block or a stall has lasted too
    /// long.
    pub(super) fn judge(&self, mut session: Summary) -> Summary {
        if session.is_stalled
            && health(&session) == Health::Well
            && self
                .notes
                .get(&session.id)
                .is_some_and(|note| note.is_frozen)
        {
            session.overrule(Status::Link(Reason::Frozen));
            session.offers = remedy::offers(&session, false);
        }
        if health(&session) == Health::Blocked && self.open.contains_key(&session.id.to_string()) {
            session.is_overdue = true;
            if matches!(
                session.status,
                Status::Link(_) | Status::Outside(_) | Status::Revival(_)
            ) {
                session.overrule(Status::Link(Reason::Held(Hold::Dialog)));
                session.offers = remedy::offers(&session, false);
            }
        }
        session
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
        self.waiting.retain(|id, _| going.contains(id));
        self.notes.retain(|id, _| going.contains(id));
    }

    pub(super) fn next_deadline(&self) -> Option<Moment> {
        self.waiting.values().map(|&(_, due)| due).min()
    }
}

fn health(session: &Summary) -> Health {
    let is_steady = matches!(session.link, Link::Active | Link::NeverOn | Link::TurnedOff);
    let is_calm = is_steady && session.status.action() == Action::None;
    match (&session.status, session.activity) {
        _ if session.pause.is_some() => Health::Unsettled,
        (
            Status::Revival(RevivalState::StartupDialog)
            | Status::Link(
                Reason::Held(_)
                | Reason::MessageBlocked
                | Reason::ServerAsking
                | Reason::ServerSuspended,
            )
            | Status::Halted(..)
            | Status::OutOfReach(_),
            _,
        ) if session.needs_owner() => Health::NeedsHands,
        _ if session.needs_owner() => Health::NeedsOwner,
        (Status::TmuxError(_) | Status::CannotStorePanes(_), _) => Health::Blocked,
        // A dialog that is open during our own steps is ours.
        (Status::Link(Reason::Recovering(_) | Reason::ClosingMenu), _) => Health::Unsettled,
        // We close such a menu as soon as it is in anyone's way.
        (_, Some(Activity::Waiting)) if session.reading.menu.is_some() && is_calm => Health::Well,
        (_, Some(Activity::Waiting)) => Health::Blocked,
        (_, Some(Activity::Idle | Activity::Busy)) if is_calm => Health::Well,
        _ => Health::Unsettled,
    }
}
