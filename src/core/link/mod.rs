//! The state of a session's link, and when and how to recover it.

mod budget;
mod decision;
mod freeze;
mod policy;
mod reason;
mod recovery;
mod tracker;

pub use decision::{Act, Decision};
pub use policy::{LinkPolicy, Memory};
pub use reason::Reason;
pub use recovery::{Goal, Outcome};
pub(super) use tracker::DISCONNECT_WINDOW;
pub use tracker::Link;
