//! Everything that puts a key into a pane, and the gate that each key must pass.

mod entry;
mod escapes;
mod gate;
mod keyboard;
mod message;
mod outbox;
mod suggestion;
mod typist;
mod wall_clock;

pub(super) use entry::{Entry, Progress, Text};
pub(super) use escapes::{Closing, Escapes};
pub(super) use gate::Gate;
pub use gate::{Hold, Permit, screen_hold};
pub use keyboard::Delivery;
pub(super) use message::Pasted;
pub use message::{Content, MessageId, SendOutcome};
pub(super) use typist::Typist;
pub(super) use wall_clock::WallClock;
