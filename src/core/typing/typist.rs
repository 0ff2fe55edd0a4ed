//! The one owner of a session's keyboard.

use std::borrow::Cow;

use super::keyboard::Keyboard;
use super::outbox::Outbox;
use super::suggestion::SuggestionCheck;
use super::{Delivery, Gate, Hold, Pasted};
use crate::claude::Composer;
use crate::core::{Decision, Facts, Moment, Reason};

/// Sends a recovery's keys, and between recoveries delivers messages and tells a suggestion from a
/// draft.
#[derive(Clone, Default)]
pub(crate) struct Typist {
    pub keyboard: Keyboard,
    pub outbox: Outbox,
    suggestion: SuggestionCheck,
}

impl Typist {
    pub(crate) fn observe(&mut self, facts: &Facts, last_key: Option<Moment>) {
        self.suggestion.observe(facts, last_key);
    }

    /// The facts, with a doubtful composer replaced by what our keys have shown it to be.
    pub(crate) fn clarify<'a>(&self, facts: &'a Facts) -> Cow<'a, Facts> {
        self.suggestion.apply(facts)
    }

    pub(crate) fn handle_delivery(&mut self, delivery: Delivery, now: Moment) {
        self.keyboard.handle_delivery(delivery, now);
        self.outbox.handle_delivery(delivery);
        self.suggestion.handle_delivery(delivery, now);
    }

    /// Adds the next step of its own work to a decision, while no recovery has the composer.
    pub(crate) fn decide(
        &mut self,
        gate: &Gate,
        pasted: &mut Option<Pasted>,
        decision: &mut Decision,
    ) {
        self.outbox
            .decide(gate, &mut self.keyboard, pasted, decision);
        let needs_composer = !self.outbox.is_empty()
            || gate.facts.is_restart_pending
            || decision.reason == Reason::Held(Hold::MaybeDraft);
        let is_doubtful = gate.facts.reading.composer() == Some(Composer::Doubtful)
            && !self.outbox.is_under_way();
        if decision.act.is_none()
            && (self.suggestion.is_under_way() || (is_doubtful && needs_composer))
        {
            self.suggestion.decide(gate, &mut self.keyboard, decision);
        }
    }
}
