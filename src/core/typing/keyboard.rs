//! Lets one key at a time go to a pane, and only straight after a look.

use std::time::Duration;

use super::{Gate, Permit};
use crate::claude::Keys;
use crate::core::{Act, Decision, Moment};

const FIRST_BACKOFF: Duration = Duration::from_millis(100);
const MAX_BACKOFF_DOUBLINGS: u32 = 9;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Delivery {
    Sent,
    /// The keys were certainly not sent.
    Withheld,
    /// tmux did not answer.
    Unknown,
}

#[derive(Clone, Copy, Default)]
pub(crate) struct Keyboard {
    is_in_flight: bool,
    withheld_in_a_row: u32,
    no_keys_until: Moment,
}

impl Keyboard {
    /// Puts the permit into the decision and returns its keys, or else puts in what must happen
    /// first.
    pub(crate) fn press(
        &mut self,
        permit: Permit,
        gate: &Gate,
        decision: &mut Decision,
    ) -> Option<Keys> {
        if self.is_in_flight {
            return None;
        }
        if gate.now < self.no_keys_until {
            decision.wake_by(Some(self.no_keys_until));
            return None;
        }
        if !gate.facts.is_fresh {
            decision.act = Some(Act::Look);
            return None;
        }
        let keys = permit.keys();
        self.is_in_flight = true;
        decision.act = Some(Act::Press(permit));
        Some(keys)
    }

    pub(crate) fn handle_delivery(&mut self, delivery: Delivery, now: Moment) {
        if !std::mem::take(&mut self.is_in_flight) {
            return;
        }
        if delivery == Delivery::Withheld {
            self.no_keys_until =
                now + FIRST_BACKOFF * 2_u32.pow(self.withheld_in_a_row.min(MAX_BACKOFF_DOUBLINGS));
            self.withheld_in_a_row += 1;
        } else {
            self.withheld_in_a_row = 0;
        }
    }
}
