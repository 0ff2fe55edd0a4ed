//! Closes a menu that keeps the phone out, with one Escape for each step that the menu shows.
//!
//! A waiting message starts the moment that the menu closes, so one Escape too many would cancel
//! it.

use serde::{Deserialize, Serialize};

use super::{Delivery, Gate, Hold, Permit};
use crate::claude::Menu;
use crate::claude::timing::{LANDED, REACTION};
use crate::core::Moment;

const MAX_ESCAPES: usize = 3;

/// It is stored before each key, so that the next watcher does not repeat one that is on its way.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Escapes {
    /// Each Escape since the composer was last seen was pressed in this step of a menu.
    pressed_in: [Option<Menu>; MAX_ESCAPES],
    last_at: Moment,
    #[serde(skip)]
    is_in_flight: bool,
}

pub(crate) enum Closing {
    Press(Permit),
    /// The last Escape has until then to take effect.
    Wait(Moment),
    Held(Hold),
}

impl Escapes {
    pub(crate) fn next(&self, gate: &Gate) -> Closing {
        let has_pressed = self.pressed_in[0].is_some();
        let is_unchanged = self.pressed_in.contains(&gate.facts.reading.menu);
        let until = self.last_at + if is_unchanged { REACTION } else { LANDED / 4 };
        match gate.close_menu() {
            Err(hold) => Closing::Held(hold),
            Ok(_) if has_pressed && gate.now < until => Closing::Wait(until),
            Ok(_) if is_unchanged || !self.pressed_in.contains(&None) => {
                Closing::Held(Hold::Dialog)
            }
            Ok(permit) => Closing::Press(permit),
        }
    }

    /// Until when an Escape may yet close the menu that the screen shows.
    pub(crate) fn lands_by(&self, gate: &Gate) -> Option<Moment> {
        let menu = gate.facts.reading.menu;
        Some(self.last_at + REACTION)
            .filter(|&at| gate.now < at && menu.is_some() && self.pressed_in.contains(&menu))
    }

    pub(crate) fn press(&mut self, gate: &Gate) {
        if let Some(free) = self.pressed_in.iter_mut().find(|menu| menu.is_none()) {
            *free = gate.facts.reading.menu;
        }
        (self.last_at, self.is_in_flight) = (gate.now, true);
    }

    pub(crate) fn handle_delivery(&mut self, delivery: Delivery) {
        if std::mem::take(&mut self.is_in_flight) && delivery == Delivery::Withheld {
            self.pressed_in.iter_mut().rev().find_map(Option::take);
        }
    }
}
