//! `.claude.json`, in which Claude Code notes the questions that the owner has answered for good.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::Deserialize;

use super::environment::CONFIG_DIR;
use crate::host::Environment;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Preferences {
    #[serde(default)]
    projects: BTreeMap<PathBuf, Project>,
    /// The confirmation on the first use of `/remote-control` has been answered.
    #[serde(default)]
    pub(crate) remote_dialog_seen: bool,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Project {
    #[serde(default)]
    has_trust_dialog_accepted: bool,
}

impl Preferences {
    /// The folder that has the file for a process with these variables.
    pub(crate) fn folder(environment: &Environment) -> Option<&Path> {
        environment
            .get(CONFIG_DIR)
            .or_else(|| environment.get("HOME"))
            .map(Path::new)
    }

    pub(crate) fn load(folder: &Path) -> Option<Self> {
        serde_json::from_slice(&std::fs::read(folder.join(".claude.json")).ok()?).ok()
    }

    pub(super) fn folders(&self) -> impl Iterator<Item = &PathBuf> {
        self.projects.keys()
    }

    pub(super) fn trusts(&self, folder: &Path) -> bool {
        self.projects
            .get(folder)
            .is_some_and(|project| project.has_trust_dialog_accepted)
    }
}
