//! What passes between a link and the relay on another machine: one JSON value a line. It carries
//! the watcher's own orders and responses, many at once.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::core::Command;
use crate::daemon::{Response, socket};
use crate::report::Snapshot;

/// A status that is followed is sent at least this often.
pub(crate) const HEARTBEAT: Duration = Duration::from_secs(5);

/// The relay's first line, whose shape never changes.
#[derive(PartialEq, Serialize, Deserialize)]
pub(crate) struct Greeting {
    pub panekeep: String,
    pub protocol: u32,
}

impl Greeting {
    pub(crate) fn ours() -> Self {
        Self {
            panekeep: env!("CARGO_PKG_VERSION").into(),
            protocol: socket::PROTOCOL,
        }
    }
}

#[derive(Serialize, Deserialize)]
pub(crate) enum Call {
    /// With `follow`, the status is sent again whenever it may have changed.
    Status {
        follow: bool,
    },
    /// The caller picks the number, and the answers carry it.
    Order(u64, Command),
    Withdraw(u64),
}

#[derive(Serialize, Deserialize)]
pub(crate) enum Answer {
    Status(Box<Snapshot>),
    /// This is why there is no status.
    Failed(String),
    /// An `Outcome` or an `Error` is an order's last.
    Order(u64, Response),
}
