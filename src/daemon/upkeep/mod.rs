//! How a watcher looks after itself: it follows its settings and its program, hands over to a new
//! program, and is restarted if it hangs.

mod inheritance;
mod own_files;
mod successor;
mod upgrade;
pub(crate) mod watchdog;

pub(super) use inheritance::{Inheritance, receive};
pub(crate) use inheritance::{answer_trial, is_on_trial};
pub(super) use own_files::{OwnFile, Stamp, follow};
pub(super) use successor::Successor;
pub(super) use upgrade::{Failure, Upgrade};
