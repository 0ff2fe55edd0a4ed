//! `alerts.json`, which holds the open incidents, their buttons and the alerts that have yet to be
//! delivered.

use std::collections::{BTreeMap, VecDeque};
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::core::{Buttons, Incidents};
use crate::report::{Alert, Channel};
use crate::store::{Paths, read_state, read_text, replace_file};

const VERSION: u32 = 1;

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct AlertsFile {
    version: u32,
    pub(in crate::daemon) incidents: Incidents,
    #[serde(default, skip_serializing_if = "Buttons::is_empty")]
    pub(super) buttons: Buttons,
    pub(super) queues: BTreeMap<Channel, VecDeque<Alert>>,
}

impl Default for AlertsFile {
    fn default() -> Self {
        Self {
            version: VERSION,
            incidents: Incidents::default(),
            buttons: Buttons::default(),
            queues: BTreeMap::new(),
        }
    }
}

impl AlertsFile {
    /// A file that cannot be read costs one repeated alert at most.
    pub(crate) fn load(paths: &Paths) -> Self {
        let json = read_state(&paths.alerts())
            .ok()
            .and_then(|bytes| serde_json::from_slice(&bytes).ok());
        let json: serde_json::Value = json.unwrap_or_default();
        match json["version"].as_u64() {
            Some(version) if version > VERSION.into() => Self {
                version: VERSION + 1,
                ..Self::default()
            },
            _ => Self {
                version: VERSION,
                ..serde_json::from_value(json).unwrap_or_default()
            },
        }
    }

    /// A newer panekeep's file is left as it is, so the queues are then only in memory.
    pub(crate) fn is_newer(&self) -> bool {
        self.version > VERSION
    }

    /// How many alerts this channel has yet to deliver.
    pub(crate) fn backlog(&self, channel: Channel) -> usize {
        self.queues.get(&channel).map_or(0, VecDeque::len)
    }

    pub(super) fn save(&self, paths: &Paths) -> std::io::Result<()> {
        if self.is_newer() {
            return Ok(());
        }
        replace_file(&paths.alerts(), &serde_json::to_vec(self)?)
    }

    /// Why the channel dropped an alert, if it has delivered none since.
    pub(crate) fn last_drop(paths: &Paths, channel: Channel) -> Option<String> {
        read_text(&drop_file(paths, channel)).ok()
    }

    /// The journal has the reason too, so a failure here loses nothing.
    pub(super) fn note_drop(paths: &Paths, channel: Channel, why: &str) {
        _ = replace_file(&drop_file(paths, channel), why.as_bytes());
    }

    pub(crate) fn forget_drop(paths: &Paths, channel: Channel) {
        _ = std::fs::remove_file(drop_file(paths, channel));
    }
}

/// It is a file of its own, so that `doctor` can remove it after a test while the watcher holds the
/// queues.
fn drop_file(paths: &Paths, channel: Channel) -> PathBuf {
    paths
        .alerts()
        .with_extension(format!("{channel:?}.dropped").to_lowercase())
}
