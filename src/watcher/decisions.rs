//! Asks the policy about one pane, and carries out its answer.

use std::time::Duration;

use super::event_loop::{Role, Watcher};
use super::servers::{PaneKey, Slot};
use crate::policy::{Act, Delivery, Hold, Moment, Reason};
use crate::report::{SessionView, Wording};
use crate::store::Entry;
use crate::tmux::{self, Checkpoint};

/// Nothing announces the end of some holds, so we ask this often while one of them is in the way.
const HOLD_POLL: Duration = Duration::from_secs(1);
/// How often a pane with no stream is looked at while our keys take effect.
const TYPING_POLL: Duration = Duration::from_millis(100);

impl Watcher {
    /// A checkpoint means that every fact was checked just now, and is needed to send keys.
    pub fn decide(&mut self, at: PaneKey, checkpoint: Option<Checkpoint>, now: Moment) {
        let online_since = self.online_since();
        let may_type = self.role == Role::Watch || (self.role == Role::Errand && self.clients.insists_on(at));
        let Some(slot) = self.servers.get_mut(&at.0).filter(|slot| slot.error.is_none()) else { return };
        let Some(pane) = slot.panes.get_mut(&at.1).filter(|pane| pane.has_screen()) else { return };
        let decision =
            pane.policy.decide(&pane.facts(may_type && checkpoint.is_some(), online_since), now, &self.settings.rules);
        (pane.reason, pane.timers.decide) = (decision.reason, decision.wake_at);
        match (decision.reason, pane.is_streamed) {
            (Reason::Held(Hold::DeadPane), _) => {}
            (Reason::Recovering(_), false) if may_type => pane.timers.look = Some(now + TYPING_POLL),
            (Reason::Held(_), false) => pane.timers.look = Some(now + HOLD_POLL),
            (Reason::Held(Hold::CopyMode | Hold::InputOff | Hold::NotForeground), true) => {
                pane.timers.scan = Some(now + HOLD_POLL)
            }
            _ => {}
        }
        if may_type && decision.act == Some(Act::Look) {
            Slot::look(&slot.server, pane, true);
        }
        self.remember(at);
        if let (Some(Act::Press(permit)), Some(checkpoint)) = (decision.act, checkpoint) {
            // A watcher that follows us must know what we may have typed.
            if self.store() {
                self.servers[&at.0].server.send(tmux::Request::Press(permit, checkpoint));
            } else if let Some(pane) = self.watched(at) {
                pane.policy.handle_delivery(Delivery::Withheld, now);
                pane.timers.decide = Some(now);
            }
        }
        if let Some(outcome) = decision.outcome
            && let Some(view) = self.view(at, now)
        {
            self.write_journal(&view, &Wording::of_outcome(outcome));
            self.clients.report_outcome(at, outcome, &view);
        }
        self.announce(at, now);
    }

    pub fn remember(&mut self, (server, id): PaneKey) {
        if let Some(Slot { listing: Some((listing, _)), panes, .. }) = self.servers.get(&server)
            && let Some(pane) = panes.get(&id)
        {
            self.memories.remember(listing.server, id, pane.claude.id, pane.policy.memory());
        }
    }

    pub fn view(&self, (server, pane): PaneKey, now: Moment) -> Option<SessionView> {
        let slot = self.servers.get(&server)?;
        let mut view = slot.panes.get(&pane)?.view(&slot.socket_name(), now, &self.settings.rules);
        // What stops every key matters more than what the policy would like to do.
        let obstacle = slot.error.as_ref().map(|error| ("tmux_error", error));
        let obstacle = obstacle.or(self
            .store_error
            .as_ref()
            .filter(|_| view.action != "none")
            .map(|error| ("cannot_store", error)));
        if let Some((code, error)) = obstacle {
            (view.action, view.reason, view.detail) = ("none".into(), code.into(), format!("Hands off: {error}."));
        }
        Some(view)
    }

    pub fn write_journal(&self, view: &SessionView, what: &Wording) {
        if self.role.holds_lock() {
            let SessionView { name, socket, pane, .. } = view;
            self.journal.write(&Entry { session: name, socket, pane, event: what.code, detail: &what.detail });
        }
    }

    /// Whether a recovery is under way, and moving.
    pub fn is_typing(&self) -> bool {
        self.role == Role::Watch
            && self
                .all_panes()
                .any(|(_, slot, pane)| slot.error.is_none() && matches!(pane.reason, Reason::Recovering(_)))
    }

    fn announce(&mut self, at: PaneKey, now: Moment) {
        let Some(pane) = self.watched(at) else { return };
        let reason = pane.shown_reason();
        if pane.announced.is_some_and(|announced| announced.is_like(reason)) {
            return;
        }
        pane.announced = Some(reason);
        let wording = Wording::of_reason(reason, &pane.name, now);
        let Some(view) = self.view(at, now) else { return };
        if self.role == Role::Watch {
            self.write_journal(&view, &wording);
        }
        self.clients.report_decision(at, &view);
    }
}
