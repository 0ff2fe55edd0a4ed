//! The messages that wait for one session, in the order that they came.

use std::collections::VecDeque;

use super::keyboard::Keyboard;
use super::message::{Message, Next};
use super::{Content, Delivery, Gate, MessageId, Pasted, SendOutcome};
use crate::core::{Decision, Moment};

/// It is never stored, because the next watcher cannot know what was sent, and must not send it
/// again.
#[derive(Clone, Default)]
pub(crate) struct Outbox {
    queue: VecDeque<Message>,
    /// The first message as it was before the keys that are now on their way.
    in_flight: Option<Message>,
}

impl Outbox {
    pub(crate) fn push(
        &mut self,
        id: MessageId,
        content: Content,
        expires_at: Moment,
        now: Moment,
    ) {
        let is_for_dialog = !matches!(content, Content::Text(_));
        let message = Message::new(id, content, expires_at, now);
        // Text that waits for the composer must not hold up the keys that would bring it back.
        let first_text = self
            .queue
            .iter()
            .position(|queued| queued.waits_for_composer());
        let place = first_text.filter(|_| is_for_dialog && self.in_flight.is_none());
        self.queue
            .insert(place.unwrap_or(self.queue.len()), message);
    }

    /// Returns whether it was withdrawn. One that has begun is finished, so that its text does not
    /// stay behind.
    pub(crate) fn withdraw(&mut self, id: MessageId) -> bool {
        let begun = usize::from(self.is_under_way());
        let place = self
            .queue
            .iter()
            .skip(begun)
            .position(|message| message.id == id && message.is_untouched());
        place
            .and_then(|place| self.queue.remove(begun + place))
            .is_some()
    }

    pub(crate) fn abandon(&mut self, id: MessageId) {
        for message in self
            .queue
            .iter_mut()
            .chain(&mut self.in_flight)
            .filter(|message| message.id == id)
        {
            message.is_abandoned = true;
        }
    }

    pub(crate) fn cancel(&mut self, id: MessageId) {
        for message in self
            .queue
            .iter_mut()
            .chain(&mut self.in_flight)
            .filter(|message| message.id == id)
        {
            message.cancel();
        }
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.queue.is_empty()
    }

    pub(crate) fn is_under_way(&self) -> bool {
        self.in_flight.is_some() || self.queue.front().is_some_and(Message::is_under_way)
    }

    pub(crate) fn handle_delivery(&mut self, delivery: Delivery) {
        if let (Some(before), Delivery::Withheld) = (self.in_flight.take(), delivery) {
            self.queue[0] = before;
        }
    }

    /// Takes the place of `decide` while something else has the keyboard, which can be for hours.
    pub(crate) fn expire(&mut self, now: Moment, decision: &mut Decision) {
        if self.is_under_way() {
            return;
        }
        match self.queue.front().map(Message::expires_at) {
            Some(at) if now >= at => self.finish(SendOutcome::Expired, now, decision),
            later => decision.wake_by(later),
        }
    }

    /// Adds the next step of the first message to a decision that has no act, and keeps `pasted` up
    /// to date.
    pub(crate) fn decide(
        &mut self,
        gate: &Gate,
        keyboard: &mut Keyboard,
        pasted: &mut Option<Pasted>,
        decision: &mut Decision,
    ) {
        if let Some(left) = pasted.filter(|_| !self.is_under_way()) {
            match left
                .is_left(gate)
                .map(|is_left| is_left.then(|| left.may_erase(gate)))
            {
                None => decision.wake_by(left.settles_at(gate.now)),
                Some(None) => *pasted = None,
                Some(Some(Err(hold))) => decision.wake_by(hold.until()),
                Some(Some(Ok(()))) => self.queue.push_front(Message::erasing(left, gate.now)),
            }
        }
        let Some(message) = self.queue.front_mut().filter(|_| self.in_flight.is_none()) else {
            return;
        };
        let next = match message.next(gate) {
            Next::Press(Err(_)) if gate.now >= message.expires_at() => {
                Next::Finish(SendOutcome::Interrupted)
            }
            next => next,
        };
        match next {
            Next::Wait(until) => decision.wake_by(Some(until)),
            Next::Finish(outcome) => {
                // An interrupted message gets one more try at erasing its text, and that try gets
                // none.
                let is_erasure = message.id == MessageId::Erasure;
                let is_gone = outcome != SendOutcome::Interrupted || is_erasure;
                pasted.take_if(|_| is_gone && (message.pasted().is_some() || is_erasure));
                self.finish(outcome, gate.now, decision);
            }
            Next::Press(Err(hold)) => {
                decision.wake_by(hold.until());
                decision.wake_by(Some(message.expires_at()));
            }
            Next::Press(Ok(permit)) => {
                if let Some(keys) = keyboard.press(permit, gate, decision) {
                    self.in_flight = Some(message.clone());
                    message.press(keys, gate.now);
                    *pasted = message.pasted().or(*pasted);
                }
            }
        }
    }

    fn finish(&mut self, outcome: SendOutcome, now: Moment, decision: &mut Decision) {
        decision.sent = self.queue.pop_front().map(|message| (message.id, outcome));
        decision.wake_by(Some(now));
    }
}
