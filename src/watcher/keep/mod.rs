//! Kept sessions: those that are brought back when their process dies.

mod adoption;
mod awake;
mod closing;
mod following;
mod import;
mod inquest;
mod kept;
mod launch;
mod manage;
mod reporting;
mod tending;

use std::collections::BTreeMap;

pub use kept::Kept;
pub use launch::Launched;
pub use manage::{Asker, Manage, NewSession};

use crate::host::{self, ProcessId};
use crate::policy::Moment;
use crate::store::{Paths, Records};

pub struct Keep {
    pub sessions: BTreeMap<String, Kept>,
    /// Why each of these files cannot be read. Their names stay taken.
    pub damaged: BTreeMap<String, String>,
    /// Something has happened that may concern any of them.
    pub needs_tending: bool,
    records: Records,
    boot: String,
    /// Many launches at once would race to refresh one sign-in.
    next_turn: Moment,
    /// Processes that `keep = "all"` must pass over: their owner removed them, or they can never be kept.
    passed_over: Vec<ProcessId>,
    awake: awake::StayAwake,
}

impl Keep {
    pub fn load(paths: &Paths) -> Self {
        let (records, boot) = (Records::new(paths), host::boot_id());
        let (mut sessions, mut damaged) = (BTreeMap::new(), BTreeMap::new());
        for (name, record) in records.load_all() {
            match record {
                Ok(record) => _ = sessions.insert(name, Kept::loaded(record, &boot)),
                Err(error) => _ = damaged.insert(name, format!("{error:#}")),
            }
        }
        let (next_turn, passed_over, awake) = Default::default();
        Self { sessions, damaged, needs_tending: true, records, boot, next_turn, passed_over, awake }
    }

    pub fn next_deadline(&self) -> Option<Moment> {
        self.sessions.values().filter_map(|kept| kept.wake_at).min()
    }

    pub fn has_name(&self, name: &str) -> bool {
        self.sessions.contains_key(name) || self.damaged.contains_key(name)
    }
}
