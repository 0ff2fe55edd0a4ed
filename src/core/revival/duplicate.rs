//! Another process that has a running session's conversation open, and whether ours may give way to
//! it.

use std::time::SystemTime;

use crate::claude::process::Claude;
use crate::core::context::Context;
use crate::core::pending::Pending;
use crate::core::{Answer, DuplicateHistory, Query, SessionId, Ticket};

pub(super) struct Duplicate {
    pub claude: Claude,
    follow: Ticket,
    has_exited: bool,
    history: Pending<Option<DuplicateHistory>>,
}

impl Duplicate {
    pub(super) fn new(claude: Claude, session: SessionId, context: &mut Context) -> Self {
        let follow = context.send(session, Query::Follow(claude.id));
        let history = context.ask(session, Query::WeighDuplicate(claude.clone()));
        Self {
            claude,
            follow,
            has_exited: false,
            history,
        }
    }

    pub(super) fn handle_answer(&mut self, ticket: Ticket, answer: &Answer) {
        match answer {
            Answer::Exited => self.has_exited |= ticket == self.follow,
            Answer::Duplicate(history) => self.history.accept(ticket, *history),
            _ => {}
        }
    }

    /// It is not reported before we know whether ours will simply give way.
    pub(super) fn is_confirmed(&self) -> bool {
        !self.has_exited && self.history.get().is_some()
    }

    /// Whether ours has done nothing since it started, and the other process can be kept.
    ///
    /// `has_worked` is `None` unless this watcher launched ours.
    pub(super) fn may_replace(
        &self,
        started: Option<SystemTime>,
        has_worked: Option<bool>,
    ) -> bool {
        let Some(Some(history)) = self.history.get().filter(|_| !self.has_exited) else {
            return false;
        };
        // Both write to the one transcript, so a later prompt is the other's only if we watched
        // ours stay idle.
        match has_worked {
            Some(true) => false,
            Some(false) => {
                history.prompted_at < started || history.prompted_at > history.other_started
            }
            None => history.prompted_at < started,
        }
    }
}
