//! Several sessions, and the person, tmux, disk, network and clocks around them. The supervisor is
//! the real one.
//!
//! The model holds the truth. `executor` tells the supervisor what `readings` show of it and
//! carries out its effects, and `safety`, `requests` and `liveness` check those by the truth alone.

mod claude;
mod disturbance;
mod executor;
mod history;
mod kept_history;
mod liveness;
mod machine;
mod panics;
mod person;
mod process;
mod random;
mod readings;
mod requests;
mod safety;
mod session;
mod story;
mod tmux;
mod work;
mod world;

use std::time::{Duration, SystemTime};

pub use claude::{Actor, Link, Obstacle, Text, Traits};
pub use disturbance::Disturbance;
pub use executor::Crash;
use panekeep::core::Moment;
pub use person::Typing;
pub use process::Death;
pub use random::Random;
pub use readings::{MESSAGE, reading_of_message};
pub use requests::Command;
pub use story::Story;
pub use work::ApiError;
pub use world::World;

/// Milliseconds. As a time, they are those that the machine has been awake.
pub type Ms = i64;

pub const SECOND: Ms = 1000;
pub const MINUTE: Ms = 60 * SECOND;
pub const HOUR: Ms = 60 * MINUTE;

pub fn moment(at: Ms) -> Moment {
    if at < 0 {
        Moment::ZERO - duration(at)
    } else {
        Moment::ZERO + duration(at)
    }
}

fn duration(span: Ms) -> Duration {
    Duration::from_millis(span.unsigned_abs())
}

fn ms(at: Moment) -> Ms {
    at.since(Moment::ZERO).as_millis() as Ms
}

fn wall_time(stamp: Ms) -> SystemTime {
    SystemTime::UNIX_EPOCH + duration(stamp)
}
