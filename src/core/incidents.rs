//! When the owner is told: once for each incident, and once when it is over.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::Moment;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Health {
    Well,
    /// Neither well nor stuck, as during a retry. An open incident stays open.
    Unsettled,
    /// Only a person can move it on, but one may be about to.
    Blocked,
    NeedsOwner,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum News {
    Trouble,
    Recovered,
    Test,
}

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Incidents {
    /// By session, whether the owner has been told that it needs them, or only that it is blocked.
    open: BTreeMap<String, bool>,
    #[serde(skip)]
    blocked_since: BTreeMap<String, Moment>,
}

impl Incidents {
    pub fn observe(&mut self, name: &str, health: &Health, now: Moment, patience: Duration) -> Option<News> {
        if *health != Health::Blocked {
            self.blocked_since.remove(name);
        }
        match health {
            Health::Well => self.open.remove(name).map(|_| News::Recovered),
            Health::Unsettled => None,
            Health::Blocked if self.open.contains_key(name) => None,
            Health::Blocked if now < *self.blocked_since.entry(name.into()).or_insert(now) + patience => None,
            Health::Blocked | Health::NeedsOwner => {
                self.blocked_since.remove(name);
                let was_told = self.open.insert(name.into(), *health == Health::NeedsOwner);
                (was_told != Some(true)).then_some(News::Trouble)
            }
        }
    }

    pub fn rename(&mut self, old: &str, new: &str) {
        self.open.remove(old).map(|was_told| self.open.insert(new.into(), was_told));
        self.blocked_since.remove(old).map(|since| self.blocked_since.insert(new.into(), since));
    }

    /// A session that has ended has not recovered.
    pub fn forget_unless(&mut self, exists: impl Fn(&str) -> bool) {
        self.open.retain(|name, _| exists(name));
        self.blocked_since.retain(|name, _| exists(name));
    }

    pub fn next_deadline(&self, patience: Duration) -> Option<Moment> {
        self.blocked_since.values().min().map(|&since| since + patience)
    }
}
