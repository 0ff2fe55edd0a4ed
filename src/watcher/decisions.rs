//! Asks the policy about one pane, and carries out its answer.

use std::time::Duration;

use super::event_loop::{Role, Watcher};
use super::servers::{PaneKey, Slot};
use crate::claude::Cause;
use crate::core::{Act, Delivery, Hold, Moment, Reason, RevivalState};
use crate::report::{SessionView, Wording};
use crate::store::Entry;
use crate::tmux::{self, Checkpoint};

/// Nothing announces the end of some holds, so we ask this often while one of them is in the way.
const HOLD_POLL: Duration = Duration::from_secs(1);
/// How often Claude Code's files are looked at while a change in one would let a re-arm go ahead.
const FILE_POLL: Duration = Duration::from_secs(3);
/// How often a pane with no stream is looked at while our keys take effect.
const TYPING_POLL: Duration = Duration::from_millis(100);

impl Watcher {
    /// A checkpoint means that every fact was checked just now, and is needed to send keys.
    pub fn decide(&mut self, at: PaneKey, checkpoint: Option<Checkpoint>, now: Moment) {
        let network = self.network(now);
        let may_type = self.role == Role::Watch || (self.role == Role::Errand && self.clients.waits_on(at));
        let Some(slot) = self.servers.get_mut(&at.0).filter(|slot| slot.error.is_none()) else { return };
        let Some(pane) = slot.panes.get_mut(&at.1) else { return };
        self.alerts.review_soon(now);
        let link_before = pane.policy.link();
        let kept = pane.kept.as_ref().and_then(|name| self.keep.sessions.get(name));
        let is_restarting = kept.is_some_and(|kept| matches!(kept.keeping, RevivalState::RestartPending(_)));
        pane.is_restart_pending = is_restarting || (kept.is_some() && pane.reason == Reason::Owner(Cause::Disabled));
        let Some(decision) = pane.decide(may_type && checkpoint.is_some(), network, now, &self.settings.rules) else {
            return;
        };
        self.clients.has_news |= pane.take_news();
        let (kept, is_fresh) = (pane.kept.clone(), checkpoint.is_some());
        let is_blocked_by_tmux = pane.pane.is_in_mode || pane.pane.is_input_off || !pane.is_foreground();
        let has_made_link = pane.has_made_link(link_before);
        let is_awaited = pane.policy.has_messages() || pane.is_restart_pending;
        match (decision.reason, pane.is_streamed) {
            _ if !pane.is_alive() => {}
            (_, false) if is_awaited => pane.timers.look = Some(now + TYPING_POLL * 2),
            (_, true) if is_awaited && is_blocked_by_tmux => pane.timers.scan = Some(now + HOLD_POLL),
            (Reason::Recovering(_), false) if may_type => pane.timers.look = Some(now + TYPING_POLL),
            (Reason::Held(_), false) => pane.timers.look = Some(now + HOLD_POLL),
            (Reason::Held(Hold::CopyMode | Hold::InputOff | Hold::NotForeground | Hold::OtherTypist), true) => {
                pane.timers.scan = Some(now + HOLD_POLL)
            }
            (Reason::Owner(Cause::Login) | Reason::Held(Hold::CommandReplaced | Hold::KeyBindings), _) => {
                pane.timers.decide = pane.timers.decide.into_iter().chain([now + FILE_POLL]).min()
            }
            _ => {}
        }
        if may_type && decision.act == Some(Act::Look) {
            Slot::look(&slot.server, pane, true);
        }
        if decision.act == Some(Act::CheckNetwork) {
            self.check_network();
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
            self.follow_up_outcome(at, outcome, now);
        }
        if let Some((id, fate)) = decision.sent.and_then(|(id, fate)| match id {
            crate::core::MessageId::Client(id) => Some((id.0, fate)),
            crate::core::MessageId::Erasure => Some((u64::MAX, fate)),
            _ => None,
        }) && let Some(view) = self.view(at, now)
        {
            self.write_journal(&view, &Wording::of_fate(fate));
            self.clients.report_fate(id, fate, view);
        }
        if let Some(name) = kept {
            self.tend(&name, is_fresh, now);
        }
        self.announce(at, now);
        if has_made_link {
            self.reachability.network.link_made_at = Some(now);
            let panes = self.servers.values_mut().flat_map(|slot| slot.panes.values_mut());
            panes.filter(|pane| !pane.policy.link().is_up()).for_each(|pane| pane.timers.decide = Some(now));
        }
    }

    pub fn decide_all(&mut self, now: Moment) {
        for at in self.all_panes().map(|(at, ..)| at).collect::<Vec<_>>() {
            self.decide(at, None, now);
        }
    }

    pub fn remember(&mut self, (server, id): PaneKey) {
        if let Some(Slot { listing: Some((listing, _)), panes, .. }) = self.servers.get(&server)
            && let Some(pane) = panes.get(&id)
        {
            self.memories.remember(listing.server, id, pane.claude.id, pane.policy.memory());
        }
    }

    pub fn write_journal(&mut self, view: &SessionView, what: &Wording) {
        if self.role.holds_lock() {
            let (socket, pane, state) = (view.socket.clone(), view.pane.clone(), view.standing());
            self.journal.write(&Entry {
                socket,
                pane,
                state,
                ..Entry::new(&view.name, what.code.clone(), &what.detail)
            });
            self.clients.has_news = true;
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
        // While a kept session starts or ends, its keeper has the better story.
        let Some(view) = self.view(at, now).filter(|view| !view.kept || view.reason == wording.code) else { return };
        if self.role == Role::Watch {
            self.write_journal(&view, &wording);
        }
        self.clients.report_decision(Some(at), &view);
    }
}
