//! Decides, for one session, whether its link should be recovered and what to do next.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::budget::Budget;
use super::freeze::Freeze;
use super::recovery::{Next, Recovery, Situation};
use super::tracker::Tracker;
use super::{Act, Decision, Goal, Link, Outcome, Reason};
use crate::claude::session_file::Status;
use crate::claude::{Cause, Cure, Keys, PanelKind};
use crate::core::typing::{Closing, Escapes, Gate, Pasted, Typist, WallClock};
use crate::core::{
    Content, Delivery, Facts, Hold, Loss, Losses, MessageId, Moment, Pause, Rules, SignIn, Vitals,
};

/// How long past the quiet time `rearm` waits for a hold to pass.
const FORCE_PATIENCE: Duration = Duration::from_secs(20);

/// What must survive a restart of the watcher.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Memory {
    tracker: Tracker,
    budget: Budget,
    recovery: Option<Recovery>,
    is_declined: bool,
    is_stranded: bool,
    #[serde(default)]
    wall_clock: WallClock,
    /// The last re-arm found another command in the place of Claude Code's own.
    #[serde(default)]
    is_replaced: bool,
    #[serde(default)]
    pasted: Option<Pasted>,
    #[serde(default)]
    escapes: Escapes,
}

#[derive(Clone, Default)]
pub struct LinkPolicy {
    memory: Memory,
    /// The recovery as it was before the keys that are now on their way.
    in_flight: Option<Recovery>,
    forced_at: Option<Moment>,
    /// The forced re-arm waits for as long as the hold is one that passes.
    outwaits_work: bool,
    /// It has had every observation since some earlier one.
    is_following: bool,
    conversation_hash: Option<u64>,
    moved_at: Moment,
    freeze: Freeze,
    typist: Typist,
}

impl Memory {
    /// The budget and the clock belong to the pane. The rest ends with the process.
    pub fn for_new_process(mut self) -> Self {
        self.budget.failed_connects = 0;
        Self {
            budget: self.budget,
            wall_clock: self.wall_clock,
            ..Self::default()
        }
    }
}

impl LinkPolicy {
    pub fn new(memory: Memory) -> Self {
        Self {
            memory,
            ..Self::default()
        }
    }

    pub fn memory(&self) -> Memory {
        self.memory
    }

    pub fn link(&self) -> Link {
        self.memory.tracker.link
    }

    pub fn attempts(&self) -> u32 {
        self.memory.budget.attempts
    }

    /// The owner wants the link made anew, whatever its state and the budget.
    pub fn force(&mut self, now: Moment) {
        (self.forced_at, self.memory.is_declined) = (Some(now), false);
        self.outwaits_work = false;
    }

    pub(crate) fn outwait_work(&mut self) {
        self.outwaits_work = true;
    }

    /// Nobody waits for the outcome any more, so it must not fire later. A recovery that has begun
    /// is still finished.
    pub fn stop_forcing(&mut self) {
        self.forced_at = None;
    }

    /// The pane cannot be seen, so anything may happen to the link before the next decision.
    pub(crate) fn lose_sight(&mut self) {
        self.is_following = false;
        self.recoveries().for_each(Recovery::lose_sight);
    }

    /// Whether a recovery has sent a key and has yet to end.
    pub fn is_recovering(&self) -> bool {
        self.memory.recovery.is_some()
    }

    /// Why the gate would refuse a re-arm now.
    pub fn would_hold(&self, facts: &Facts, now: Moment, rules: &Rules) -> Option<Hold> {
        let facts = &*self.typist.clarify(facts);
        let gate = self.gate(facts, now, rules);
        // Our own text or panel is no obstacle to report.
        if self.link().is_down() {
            gate.rearm()
        } else {
            gate.paste()
        }
        .err()
        .filter(|_| !self.is_typing())
    }

    /// Why a message could not be pasted now. Text that may be a suggestion is tested once a
    /// message waits.
    pub(crate) fn message_hold(&self, facts: &Facts, now: Moment, rules: &Rules) -> Option<Hold> {
        if self.is_typing() || self.has_messages() {
            return Some(Hold::OwnKeys);
        }
        let hold = self
            .gate(&self.typist.clarify(facts), now, rules)
            .paste_text("")
            .err();
        hold.filter(|&hold| hold != Hold::MaybeDraft)
    }

    /// Until when someone counts as at the terminal. `None` if nobody is.
    pub(crate) fn attended_until(
        &self,
        facts: &Facts,
        now: Moment,
        rules: &Rules,
    ) -> Option<Moment> {
        self.gate(facts, now, rules).attended_until()
    }

    /// Takes back a message, or else has its text erased and not submitted. Returns whether it was
    /// taken back.
    pub(crate) fn cancel(&mut self, id: MessageId) -> bool {
        self.typist.outbox.cancel(id);
        self.withdraw(id)
    }

    fn is_typing(&self) -> bool {
        self.typist.outbox.is_under_way()
            || self
                .memory
                .recovery
                .is_some_and(|recovery| !recovery.is_at_rest())
    }

    pub fn send(&mut self, id: MessageId, content: Content, expires_at: Moment, now: Moment) {
        self.typist.outbox.push(id, content, expires_at, now);
    }

    /// Takes back a message, unless part of it has been typed. Returns whether it did.
    pub fn withdraw(&mut self, id: MessageId) -> bool {
        self.typist.outbox.withdraw(id)
    }

    /// Takes back a message that nobody waits for, or else lets it finish only what it has begun.
    /// Returns whether it was taken back.
    pub fn abandon(&mut self, id: MessageId) -> bool {
        self.typist.outbox.abandon(id);
        self.withdraw(id)
    }

    pub fn has_messages(&self) -> bool {
        !self.typist.outbox.is_empty()
    }

    /// Whether a message's text is in the composer, or on its way there.
    pub fn is_sending(&self) -> bool {
        self.typist.outbox.is_under_way()
    }

    /// When we last pressed Disconnect, on the wall clock, unless the link has been up since.
    pub fn disconnected_at(&self) -> Option<Duration> {
        self.memory
            .tracker
            .disconnect_entry
            .or(self.memory.tracker.disconnect_sent)
    }

    /// A request to the model is getting no answer.
    pub fn is_stalled(&self) -> bool {
        self.freeze.is_stalled()
    }

    /// What the revival policy needs to know from the pane.
    pub fn vitals(&self, facts: &Facts, now: Moment, rules: &Rules) -> Vitals {
        let facts = &*self.typist.clarify(facts);
        let gate = self.gate(facts, now, rules);
        Vitals {
            has_dialog: facts.reading.dialog.is_some()
                && !(facts.reading.panel().is_some() && self.has_messages()),
            hold: self
                .is_typing()
                .then_some(Hold::OwnKeys)
                .or_else(|| gate.restart_hold()),
            firm_hold: self
                .is_typing()
                .then_some(Hold::OwnKeys)
                .or(gate.nobody_is_typing().err()),
            losses: Losses::in_pane(facts)
                .iter()
                .chain(gate.is_streaming().then_some(Loss::Turn))
                .collect(),
            is_frozen: self.freeze.check(facts, now, rules).is_ok() && gate.may_unfreeze(),
            is_link_disabled: matches!(
                self.link(),
                Link::Failed {
                    cause: Cause::Disabled,
                    ..
                }
            ),
            is_fresh: facts.is_fresh,
            ..Vitals::default()
        }
    }

    pub fn handle_delivery(&mut self, delivery: Delivery, now: Moment) {
        self.typist.handle_delivery(delivery, now);
        self.memory.escapes.handle_delivery(delivery);
        let Some(before) = self.in_flight.take() else {
            return;
        };
        if delivery != Delivery::Withheld {
            match &mut self.memory.recovery {
                Some(recovery) if delivery == Delivery::Unknown => recovery.doubt_last_key(),
                Some(recovery) if recovery.is_disconnecting() => {
                    self.memory.tracker.disconnect_sent = self.memory.wall_clock.time(now)
                }
                _ => {}
            }
        } else if let Some(recovery) = &mut self.memory.recovery {
            if recovery.is_disconnecting() {
                self.memory.tracker.own_disconnect = None;
            }
            *recovery = before;
        }
    }

    pub fn decide(&mut self, facts: &Facts, now: Moment, rules: &Rules) -> Decision {
        self.typist
            .observe(facts, self.memory.wall_clock.last_key(facts, now));
        let facts = &*self.typist.clarify(facts);
        self.observe(facts, now, rules);
        // One thing types at a time, and whichever has begun is finished first.
        let mut decision = match self.typist.outbox.is_under_way() {
            true => Decision::idle(
                self.want(facts, now, rules)
                    .err()
                    .unwrap_or(Reason::Held(Hold::OwnKeys)),
            ),
            false => self.decide_link(facts, now, rules),
        };
        let has_keyboard = self
            .memory
            .recovery
            .is_some_and(|recovery| !recovery.is_at_rest());
        if !has_keyboard && !matches!(decision.reason, Reason::Recovering(_)) {
            let gate = self.gate(facts, now, rules);
            match self.memory.escapes.lands_by(&gate) {
                // A key for the menu would land in the composer.
                Some(at) if self.has_messages() => decision.wake_by(Some(at)),
                _ => self
                    .typist
                    .decide(&gate, &mut self.memory.pasted, &mut decision),
            }
            self.clear_the_way(&gate, &mut decision);
        } else {
            self.typist.outbox.expire(now, &mut decision);
        }
        if decision.reason == Reason::Owner(Cause::Login) {
            decision.wake_by(self.sign_in_retry_at(facts, rules).filter(|&at| now < at));
        }
        match self.freeze.check(facts, now, rules) {
            Ok(()) => decision.reason = Reason::Frozen,
            Err(at) => decision.wake_by(at),
        }
        decision
    }

    /// Closes a menu that holds up a re-arm or a message from the phone.
    fn clear_the_way(&mut self, gate: &Gate, decision: &mut Decision) {
        let facts = gate.facts;
        if facts.reading.composer.is_some() {
            self.memory.escapes = Escapes::default();
        }
        let holds_message = facts.has_waiting_message
            && facts.status == Some(Status::Waiting { on_panel: true })
            && !self.typist.outbox.is_under_way();
        let holds_rearm =
            decision.reason == Reason::Held(Hold::Dialog) && decision.outcome.is_none();
        if holds_message && !holds_rearm && !decision.reason.needs_owner() {
            decision.reason = Reason::MessageBlocked;
        }
        if !(holds_message || holds_rearm) || facts.pause.is_some() || decision.act.is_some() {
            return;
        }
        match self.memory.escapes.next(gate) {
            Closing::Held(hold) => return decision.wake_by(hold.until()),
            Closing::Wait(until) => decision.wake_by(Some(until)),
            Closing::Press(permit) => {
                if self.typist.keyboard.press(permit, gate, decision).is_some() {
                    self.memory.escapes.press(gate);
                }
            }
        }
        decision.reason = Reason::ClosingMenu;
    }

    fn decide_link(&mut self, facts: &Facts, now: Moment, rules: &Rules) -> Decision {
        let want = self.want(facts, now, rules);
        let needs_network = self.forced_at.is_none()
            && self
                .memory
                .recovery
                .is_none_or(|recovery| recovery.is_at_rest());
        let gate = self.gate(facts, now, rules);
        let mut recovery = match (self.memory.recovery, want) {
            (Some(recovery), _) if self.in_flight.is_some() => {
                return Decision::waiting(Reason::Recovering(recovery.goal), None);
            }
            (recovery, Err(Reason::WindDown { until }))
                if recovery.is_none_or(|recovery| recovery.is_at_rest()) =>
            {
                // A hold that will outlast the wind-down is the more useful thing to say.
                let lasting = gate.rearm().err().filter(|hold| hold.until().is_none());
                return Decision::waiting(
                    lasting.map_or(Reason::WindDown { until }, Reason::Held),
                    Some(until),
                );
            }
            (Some(recovery), _) => recovery,
            (None, Ok(goal)) => Recovery::new(goal, now),
            (None, Err(reason)) => {
                let has_come_back =
                    self.outwaits_work && self.link().is_up() && self.forced_at.take().is_some();
                return Decision {
                    outcome: has_come_back.then_some(Outcome::Abandoned),
                    ..Decision::idle(reason)
                };
            }
        };
        let situation = Situation {
            gate,
            link: self.link(),
            wanted: want.ok(),
            rules,
        };
        let next = recovery.next(&situation);
        // Until its first key, a recovery is only a wish, and is made anew from the facts each
        // time.
        self.memory.recovery =
            Some(recovery).filter(|recovery| recovery.has_typed() || recovery.is_charged);
        let recovering = Reason::Recovering(recovery.goal);
        let spares_until = facts
            .network
            .spares_connects_until(rules)
            .filter(|_| needs_network)
            .unwrap_or(now);
        match next {
            Next::Look => Decision {
                act: Some(Act::Look),
                ..Decision::waiting(recovering, None)
            },
            Next::Wait(until) => Decision::waiting(recovering, Some(until)),
            Next::WindDown(until) => Decision::idle(Reason::WindDown { until }),
            Next::Finish(outcome) => self.finish(recovery, outcome, facts, now, rules),
            Next::Press(Err(hold)) => self.hold(hold, now, rules),
            Next::Press(Ok(_)) if needs_network && facts.network.is_up(now) == Some(false) => {
                Decision::idle(Reason::Offline)
            }
            Next::Press(Ok(_)) if needs_network && facts.network.is_up(now).is_none() => Decision {
                act: Some(Act::CheckNetwork),
                ..Decision::waiting(recovering, None)
            },
            Next::Press(Ok(_)) if now < spares_until => Decision::idle(Reason::ServiceDown {
                until: spares_until,
            }),
            Next::Press(Ok(permit)) => {
                let mut decision = Decision::waiting(recovering, None);
                if let Some(keys) =
                    self.typist
                        .keyboard
                        .press(permit, &situation.gate, &mut decision)
                {
                    self.press(recovery, keys, &situation);
                }
                decision
            }
        }
    }

    /// The recovery as it is, and as it will be again if its keys are withheld.
    fn recoveries(&mut self) -> impl Iterator<Item = &mut Recovery> {
        self.memory.recovery.iter_mut().chain(&mut self.in_flight)
    }

    fn gate<'a>(&self, facts: &'a Facts, now: Moment, rules: &Rules) -> Gate<'a> {
        let last_key = self.memory.wall_clock.last_key(facts, now);
        Gate {
            facts,
            now,
            quiet: rules.quiet,
            away_after: rules.away_after,
            last_key,
            moved_at: self.moved_at,
        }
    }

    fn observe(&mut self, facts: &Facts, now: Moment, rules: &Rules) {
        let memory = &mut self.memory;
        memory.wall_clock.observe(facts, now);
        let last_key = memory.wall_clock.last_key(facts, now);
        if !std::mem::replace(&mut self.is_following, true) {
            memory.tracker.take_over(
                facts,
                last_key,
                memory.recovery.is_some_and(|recovery| recovery.is_charged),
            );
        }
        memory.tracker.observe(facts, last_key, now, rules);
        // Only a connect can fail, so the confirmation has been accepted since the last failure.
        memory.is_declined &= !memory.tracker.take_later_failure(facts, rules);
        // Whoever opened the confirmation, a person has declined it if it closes with no answer of
        // ours.
        let is_asking = facts
            .reading
            .panel()
            .is_some_and(|panel| panel.kind == PanelKind::Consent);
        let is_answered = self.in_flight.is_none()
            && memory
                .recovery
                .is_some_and(|recovery| recovery.has_chosen());
        memory.is_declined =
            !memory.tracker.link.is_up() && !is_answered && (memory.is_declined || is_asking);
        memory.is_replaced &= !memory.tracker.link.is_up();
        memory.is_stranded &= !facts.reading.shows_footer();
        memory.budget.observe(memory.tracker.link, now, rules);
        self.recoveries()
            .for_each(|recovery| recovery.observe(&facts.reading));
        self.freeze.observe(facts, now);
        let hash = facts.reading.conversation_hash;
        if self.conversation_hash.replace(hash) != Some(hash) {
            self.moved_at = now;
        }
    }

    /// The table in `docs/recovery.md`.
    fn want(&self, facts: &Facts, now: Moment, rules: &Rules) -> Result<Goal, Reason> {
        let link = self.link();
        let not_before = |until: Moment, reason| if now < until { Err(reason) } else { Ok(()) };
        let wound_down = || {
            link.ready_at(facts, rules).map_or(Ok(()), |until| {
                not_before(until, Reason::WindDown { until })
            })
        };
        let recovery = self.memory.recovery;
        if self.forced_at.is_some() {
            return match recovery {
                // Whoever waited for a turn to end did not ask for a cycle.
                None if self.outwaits_work && link.is_up() => Err(Reason::Connected),
                _ if !link.is_up() => wound_down().map(|()| Goal::Rearm),
                Some(recovery) if recovery.goal == Goal::Rearm => Err(Reason::Connected),
                _ => Ok(Goal::Cycle),
            };
        }
        let signed_in_at = self.sign_in_retry_at(facts, rules).filter(|&at| now >= at);
        let waited = match link {
            _ if self.memory.is_stranded => return Err(Reason::Stranded),
            Link::Unknown => return Err(Reason::LinkUnknown),
            Link::NeverOn => return Err(Reason::NeverOn),
            Link::TurnedOff => return Err(Reason::TurnedOff),
            Link::Connecting => return Err(Reason::Connecting),
            Link::Active => return Err(Reason::Connected),
            Link::Failed { cause, .. } if cause.cure() == Cure::Owner && signed_in_at.is_none() => {
                return Err(Reason::Owner(cause));
            }
            _ if facts.has_duplicate => return Err(Reason::Owner(Cause::TakenOver)),
            _ if self.memory.is_declined && facts.reading.dialog.is_none() => {
                return Err(Reason::Declined);
            }
            Link::Cycled | Link::Failed { .. } => wound_down(),
            Link::Lost { since } => not_before(
                since + rules.lost_after,
                Reason::Lost {
                    until: since + rules.lost_after,
                },
            ),
            Link::Reconnecting { since } => facts
                .network
                .online_since
                .ok_or(Reason::Offline)
                .and_then(|online_since| {
                    let cycle_at = since.max(online_since) + rules.stuck_after;
                    not_before(cycle_at, Reason::Reconnecting { cycle_at })
                }),
        };
        if let Some(Pause { until }) = facts.pause {
            return Err(Reason::Paused { until });
        }
        if !recovery.is_some_and(|recovery| recovery.is_charged) {
            let mut network = facts.network;
            network.fresh_start = network.fresh_start.max(signed_in_at);
            let replaced =
                Some(Reason::Held(Hold::CommandReplaced)).filter(|_| self.memory.is_replaced);
            self.memory
                .budget
                .allows(self.cure(), &network, now, rules)
                .map_err(|wait| replaced.unwrap_or(wait))?;
        }
        waited?;
        facts.network.settles_at.map_or(Ok(()), |until| {
            not_before(until, Reason::Settling { until })
        })?;
        Ok(if link.is_up() {
            Goal::Cycle
        } else {
            Goal::Rearm
        })
    }

    /// When a link that failed for want of a sign-in is worth one more try.
    fn sign_in_retry_at(&self, facts: &Facts, rules: &Rules) -> Option<Moment> {
        let Link::Failed {
            cause: Cause::Login,
            since,
            ..
        } = self.link()
        else {
            return None;
        };
        let tried_at = match self.memory.recovery {
            // The try that is under way must not withdraw its own reason.
            Some(recovery) if recovery.is_charged => since,
            _ => self
                .memory
                .budget
                .last_attempt()
                .map_or(since, |at| at.max(since)),
        };
        let is_news = |at: &Moment| *at > tried_at;
        match facts.sign_in {
            SignIn::Unknown => None,
            SignIn::FileChangedAt(at) => Some(at).filter(is_news),
            SignIn::NoFile => facts
                .network
                .link_made_at
                .filter(is_news)
                .or(Some(tried_at + rules.retry_every)),
        }
    }

    fn cure(&self) -> Cure {
        match self.link() {
            Link::Failed {
                cause: Cause::Login,
                ..
            } => Cure::Rearm { persists: false },
            Link::Failed { cause, .. } => cause.cure(),
            link => Cure::Rearm {
                persists: link.is_up(),
            },
        }
    }

    fn press(&mut self, mut recovery: Recovery, keys: Keys, situation: &Situation) {
        let now = situation.gate.now;
        if keys.may_run_command() {
            self.charge(&mut recovery, now);
            if self.forced_at.is_none() {
                self.memory.budget.prolong(self.cure(), now);
            }
        }
        self.in_flight = Some(recovery);
        recovery.press(keys, situation);
        if recovery.is_disconnecting() {
            (
                self.memory.tracker.own_disconnect,
                self.memory.tracker.disconnect_sent,
            ) = (Some(now), None);
        }
        self.memory.recovery = Some(recovery);
    }

    fn charge(&mut self, recovery: &mut Recovery, now: Moment) {
        if !std::mem::replace(&mut recovery.is_charged, true) && self.forced_at.is_none() {
            self.memory.budget.charge(self.cure(), now);
        }
    }

    fn hold(&mut self, hold: Hold, now: Moment, rules: &Rules) -> Decision {
        let held = Decision::idle(Reason::Held(hold));
        let Some(forced_at) = self.forced_at else {
            return held;
        };
        if self.outwaits_work && hold.is_passing() && self.link().is_down() {
            self.forced_at = Some(now);
            return held;
        }
        // Typing `rearm` is itself a key from a person. Any other hold is refused, so that it
        // cannot fire much later.
        let deadline = forced_at + rules.quiet + FORCE_PATIENCE;
        if now < deadline
            && (hold.until().is_some()
                || hold == Hold::MaybeDraft
                || self.memory.recovery.is_some())
        {
            return Decision::waiting(
                held.reason,
                Some(hold.until().map_or(deadline, |until| until.min(deadline))),
            );
        }
        self.forced_at = None;
        Decision {
            outcome: Some(Outcome::Refused(hold)),
            wake_at: Some(now),
            ..held
        }
    }

    fn finish(
        &mut self,
        mut recovery: Recovery,
        outcome: Outcome,
        facts: &Facts,
        now: Moment,
        rules: &Rules,
    ) -> Decision {
        // Keys that led nowhere must not be repeated at once, even if Enter was never among them.
        if recovery.has_typed() {
            self.charge(&mut recovery, now);
        }
        self.memory.is_stranded =
            outcome == Outcome::Failed && recovery.may_have_left(&facts.reading);
        self.memory.is_replaced = outcome == Outcome::CommandReplaced;
        self.memory.budget.failed_connects +=
            u32::from(outcome == Outcome::Failed && recovery.has_tried_to_connect());
        if outcome == Outcome::Unconfirmed {
            self.memory.tracker.forget_failure();
        }
        (self.memory.recovery, self.forced_at) = (None, None);
        let reason = self
            .want(facts, now, rules)
            .map_or_else(|reason| reason, Reason::Recovering);
        Decision {
            outcome: Some(outcome),
            ..Decision::waiting(reason, Some(now))
        }
    }
}
