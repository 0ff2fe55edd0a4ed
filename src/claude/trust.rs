//! Whether Claude Code will ask about a folder before it starts.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::Deserialize;

use crate::host::Environment;
use crate::store::read_text;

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
        let dir = environment
            .get(super::environment::CONFIG_DIR)
            .or_else(|| environment.get("HOME"))?;
        serde_json::from_slice::<Preferences>(
            &std::fs::read(Path::new(dir).join(".claude.json")).ok()?,
        )
        .ok()
    };
    read().is_some_and(|preferences| {
        let is_trusted = |dir| {
            preferences
                .projects
                .get(dir)
                .is_some_and(|project| project.has_trust_dialog_accepted)
        };
        !folders_that_count(folder).iter().any(is_trusted)
    })
}

/// The folder and those above it, as far as the top of its git repository. A worktree also has its
/// repository's trust.
fn folders_that_count(folder: &Path) -> Vec<PathBuf> {
    let folder = folder.canonicalize().unwrap_or_else(|_| folder.into());
    let mut folders = Vec::new();
    for dir in folder.ancestors() {
        folders.push(dir.into());
        if dir.join(".git").exists() {
            folders.extend(repository_of_worktree(dir));
            break;
        }
    }
    folders
}

/// A submodule's `.git` is a file too, but leads to no `commondir`.
fn repository_of_worktree(top: &Path) -> Option<PathBuf> {
    let own = top.join(
        read_text(&top.join(".git"))
            .ok()?
            .strip_prefix("gitdir:")?
            .trim(),
    );
    let common = own
        .join(read_text(&own.join("commondir")).ok()?.trim())
        .canonicalize()
        .ok()?;
    if common.ends_with(".git") {
        common.parent().map(Into::into)
    } else {
        Some(common)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_trusted_folder_and_those_inside_it_start_without_a_question() {
        let (home, mut environment) = (tempfile::tempdir().unwrap(), Environment::default());
        environment.set("HOME", Some(home.path().as_os_str()));
        let projects = r#"{"/h": {"hasTrustDialogAccepted": false}, "/h/api": {"hasTrustDialogAccepted": true}}"#;
        std::fs::write(
            home.path().join(".claude.json"),
            format!(r#"{{"projects": {projects}}}"#),
        )
        .unwrap();
        let asks = ["/h", "/h/web", "/h/api", "/h/api/src"]
            .map(|folder| will_ask(Path::new(folder), &environment));
        assert_eq!(asks, [true, true, false, false]);
    }
}
