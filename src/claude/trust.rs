//! Whether Claude Code will ask about a folder before it starts.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::Deserialize;

use crate::host::Environment;

#[derive(Deserialize)]
struct Preferences {
    projects: BTreeMap<PathBuf, Project>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Project {
    #[serde(default)]
    has_trust_dialog_accepted: bool,
}

/// False when the preferences cannot be read, so that nobody is warned for nothing.
pub fn will_ask(folder: &Path, environment: &Environment) -> bool {
    let read = || {
        let dir = environment.get("CLAUDE_CONFIG_DIR").or_else(|| environment.get("HOME"))?;
        serde_json::from_slice::<Preferences>(&std::fs::read(Path::new(dir).join(".claude.json")).ok()?).ok()
    };
    read().is_some_and(|preferences| {
        !folder
            .ancestors()
            .any(|dir| preferences.projects.get(dir).is_some_and(|project| project.has_trust_dialog_accepted))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_trusted_folder_and_those_inside_it_start_without_a_question() {
        let (home, mut environment) = (tempfile::tempdir().unwrap(), Environment::default());
        environment.set("HOME", Some(home.path().as_os_str()));
        let projects = r#"{"/h": {"hasTrustDialogAccepted": false}, "/h/api": {"hasTrustDialogAccepted": true}}"#;
        std::fs::write(home.path().join(".claude.json"), format!(r#"{{"projects": {projects}}}"#)).unwrap();
        let asks = ["/h", "/h/web", "/h/api", "/h/api/src"].map(|folder| will_ask(Path::new(folder), &environment));
        assert_eq!(asks, [true, true, false, false]);
    }
}
