//! One session, and the person, tmux, network, clocks and watcher around it. Only the policy is real.
//!
//! The model holds the truth. The policy gets what `witnesses` would show of it, and `referee` and `liveness` judge
//! by the truth alone.

mod claude;
mod dice;
mod happenings;
mod keeping;
mod ledger;
mod liveness;
mod owner;
mod process;
mod referee;
mod script;
mod watcher;
mod witnesses;
mod world;

use std::time::Duration;

pub use claude::{Actor, Link, Obstacle, Text, Traits};
pub use dice::Dice;
pub use happenings::Happening;
pub use owner::{Command, Typing};
use panekeep::core::Moment;
pub use process::Death;
pub use watcher::Crash;
pub use witnesses::{MESSAGE, reading_of_message};
pub use world::{Tally, World};

/// Milliseconds. As a time, those that the machine has been awake.
pub type Ms = i64;

pub const SECOND: Ms = 1000;
pub const MINUTE: Ms = 60 * SECOND;
pub const HOUR: Ms = 60 * MINUTE;

pub fn moment(at: Ms) -> Moment {
    let span = Duration::from_millis(at.unsigned_abs());
    if at < 0 { Moment::ZERO - span } else { Moment::ZERO + span }
}

fn ms(at: Moment) -> Ms {
    at.since(Moment::ZERO).as_millis() as Ms
}
