//! Tells a suggestion from a draft where the screen cannot, as with `NO_COLOR`.
//!
//! Both are text with the cursor at its start. Ctrl+E moves the cursor only in a draft, and Ctrl+A
//! then puts it back.

use std::borrow::Cow;

use super::Gate;
use super::keyboard::Keyboard;
use crate::claude::timing::LANDED;
use crate::claude::{Composer, Written};
use crate::core::{Act, Decision, Delivery, Facts, Moment};

#[derive(Clone, Copy, Default)]
pub(super) struct SuggestionCheck {
    test: Option<Test>,
    is_in_flight: bool,
}

#[derive(Clone, Copy)]
struct Test {
    text: Written,
    /// When Ctrl+E was pressed.
    at: Moment,
    step: Step,
}

#[derive(Clone, Copy, PartialEq)]
enum Step {
    AwaitingCursor,
    CursorMoved,
    Found(Composer),
}

impl SuggestionCheck {
    /// The facts, with a doubtful composer replaced by what the test found it to be.
    pub(super) fn apply<'a>(&self, facts: &'a Facts) -> Cow<'a, Facts> {
        let mut facts = Cow::Borrowed(facts);
        if let Some(Test {
            text,
            step: Step::Found(found),
            ..
        }) = self.test
            && (facts.reading.composer(), facts.reading.written)
                == (Some(Composer::Doubtful), Some(text))
        {
            let reading = &mut facts.to_mut().reading;
            reading
                .composer
                .iter_mut()
                .for_each(|composer| composer.value = found);
            reading.written.take_if(|_| found == Composer::Empty);
        }
        facts
    }

    pub(super) fn is_under_way(&self) -> bool {
        self.is_in_flight
            || self
                .test
                .is_some_and(|test| !matches!(test.step, Step::Found(_)))
    }

    pub(super) fn observe(&mut self, facts: &Facts, last_key: Option<Moment>) {
        let Some(test) = &mut self.test else { return };
        let is_same = facts.reading.written == Some(test.text);
        match (test.step, facts.reading.composer()) {
            _ if last_key > Some(test.at) => self.test = None,
            (Step::AwaitingCursor, Some(Composer::Draft)) if is_same => {
                test.step = Step::CursorMoved
            }
            (Step::AwaitingCursor | Step::CursorMoved, _) if !is_same => self.test = None,
            // The suggestion was accepted, or the draft is gone and the same words may be suggested
            // later.
            (Step::Found(Composer::Empty), Some(Composer::Draft)) if is_same => self.test = None,
            (Step::Found(Composer::Draft), Some(_)) if !is_same => self.test = None,
            _ => {}
        }
    }

    pub(super) fn handle_delivery(&mut self, delivery: Delivery, now: Moment) {
        if std::mem::take(&mut self.is_in_flight) {
            match &mut self.test {
                Some(test) if delivery == Delivery::Sent => test.at = now,
                // A cursor that stays where it is proves nothing unless Ctrl+E was sent.
                _ => self.test = None,
            }
        }
    }

    /// Adds the next step of the test to a decision that has no act.
    pub(super) fn decide(&mut self, gate: &Gate, keyboard: &mut Keyboard, decision: &mut Decision) {
        let (Some(text), false) = (gate.facts.reading.written, self.is_in_flight) else {
            return;
        };
        let under_way = self.test.filter(|_| self.is_under_way());
        let (permit, next) = match under_way {
            None => (gate.test_suggestion(), Step::AwaitingCursor),
            Some(Test {
                step: Step::CursorMoved,
                ..
            }) => (gate.restore_cursor(), Step::Found(Composer::Draft)),
            Some(test) if gate.now < test.at + LANDED => {
                return decision.wake_by(Some(test.at + LANDED));
            }
            Some(_) if !gate.facts.is_fresh => return decision.act = Some(Act::Look),
            Some(test) => {
                self.test = Some(Test {
                    step: Step::Found(Composer::Empty),
                    ..test
                });
                return decision.wake_by(Some(gate.now));
            }
        };
        match permit {
            Err(hold) => decision.wake_by(hold.until()),
            Ok(permit) => {
                if keyboard.press(permit, gate, decision).is_some() {
                    self.test = Some(Test {
                        text,
                        at: gate.now,
                        step: next,
                    });
                    self.is_in_flight = true;
                }
            }
        }
    }
}
