//! Kept sessions: those that are brought back when their process dies.

mod adoption;
mod awake;
mod closing;
mod duplicates;
mod following;
mod import;
mod inquest;
mod kept;
mod launch;
mod manage;
mod reporting;
mod tending;
mod variables;

use std::collections::BTreeMap;
use std::path::Path;

pub use kept::Kept;
pub use launch::Launched;
pub use manage::Asker;

use crate::core::Moment;
use crate::host::{self, ProcessId};
use crate::store::{Paths, Records};

pub struct Keep {
    pub sessions: BTreeMap<String, Kept>,
    /// Why each of these files cannot be read. Their names stay taken.
    pub damaged: BTreeMap<String, String>,
    /// Something has happened that may concern any of them.
    pub needs_tending: bool,
    /// A server may have emptied, or gained a session.
    has_server_news: bool,
    is_asking_login: bool,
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
        Self {
            sessions,
            damaged,
            needs_tending: true,
            has_server_news: false,
            is_asking_login: false,
            records,
            boot,
            next_turn,
            passed_over,
            awake,
        }
    }

    pub fn next_deadline(&self) -> Option<Moment> {
        self.sessions.values().filter_map(|kept| kept.wake_at).min()
    }

    /// `owner`: the session that the server is for, if it is ours.
    pub fn handle_server_news(&mut self, socket: &Path, owner: Option<&str>, now: Moment) {
        self.has_server_news = true;
        for (name, kept) in &mut self.sessions {
            let place = kept.record.run.as_ref().map(|run| run.place.as_ref());
            let may_be_there =
                place.is_some_and(|place| place.is_none_or(|place| place.socket.as_os_str() == socket.as_os_str()));
            if may_be_there || Some(name.as_str()) == owner {
                kept.wake_at = Some(now);
            }
        }
    }

    pub fn has_name(&self, name: &str) -> bool {
        self.sessions.contains_key(name) || self.damaged.contains_key(name)
    }
}
