//! Which sessions a wake must look at, so that its cost does not grow with those that are well.

use std::collections::{BTreeMap, BTreeSet};

use super::{Moment, SessionId};

#[derive(Default)]
pub(super) struct Agenda {
    deadlines: BTreeMap<SessionId, Moment>,
    by_time: BTreeSet<(Moment, SessionId)>,
    troubled: BTreeSet<SessionId>,
}

impl Agenda {
    pub(super) fn set(&mut self, id: SessionId, deadline: Option<Moment>, is_troubled: bool) {
        let before = match deadline {
            Some(at) => self.deadlines.insert(id, at),
            None => self.deadlines.remove(&id),
        };
        if before != deadline {
            if let Some(at) = before {
                self.by_time.remove(&(at, id));
            }
            self.by_time.extend(deadline.map(|at| (at, id)));
        }
        if is_troubled {
            self.troubled.insert(id);
        } else {
            self.troubled.remove(&id);
        }
    }

    pub(super) fn remove(&mut self, id: SessionId) {
        self.set(id, None, false);
    }

    pub(super) fn next_deadline(&self) -> Option<Moment> {
        self.by_time.first().map(|&(at, _)| at)
    }

    /// They come in the order of their ids, like the sessions in every other walk.
    pub(super) fn due(&self, now: Moment) -> Vec<SessionId> {
        let due = self.by_time.iter().take_while(|&&(at, _)| now >= at);
        let mut ids: Vec<SessionId> = due.map(|&(_, id)| id).collect();
        ids.sort();
        ids
    }

    pub(super) fn troubled(&self) -> impl Iterator<Item = SessionId> {
        self.troubled.iter().copied()
    }
}
