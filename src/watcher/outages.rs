//! Restarts kept sessions after a long outage.

use super::event_loop::Watcher;
use super::servers::PaneKey;
use crate::core::{ExitCause, Link, Moment, Outcome};

impl Watcher {
    pub fn end_outage_grace(&mut self, now: Moment) {
        let settles_at = self.reachability.network.settles_at.filter(|&at| now >= at);
        if settles_at.is_none() || std::mem::replace(&mut self.reachability.settled, settles_at) == settles_at {
            return;
        }
        let connected = self
            .all_panes()
            .filter(|(.., pane)| self.settings.restart_after_outage && pane.policy.link() == Link::Active);
        connected.map(|(at, ..)| at).collect::<Vec<_>>().into_iter().for_each(|at| self.restart_for_outage(at));
    }

    /// The first re-arm after a long outage is the last thing to try before a restart.
    pub fn follow_up_outcome(&mut self, at: PaneKey, outcome: Outcome, now: Moment) {
        let (settles_at, cooldown) = (self.reachability.network.settles_at, self.settings.rules.cooldown);
        if outcome == Outcome::Failed && settles_at.is_some_and(|at| (at..at + cooldown).contains(&now)) {
            self.restart_for_outage(at);
        }
    }

    fn restart_for_outage(&mut self, at: PaneKey) {
        let name = self
            .watched(at)
            .filter(|pane| pane.pane.is_kept && !pane.policy.is_paused())
            .and_then(|pane| pane.kept.clone());
        if let Some(kept) = name.and_then(|name| self.keep.sessions.get_mut(&name)).filter(|kept| kept.can_return()) {
            kept.keeper.restart(ExitCause::Outage, false);
            self.keep.needs_tending = true;
        }
    }
}
