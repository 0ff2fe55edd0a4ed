//! Whether Claude Code will ask about a folder before it starts.

use std::path::{Path, PathBuf};

use super::preferences::Preferences;
use crate::store::read_text;

/// What the owner has answered, as far as that can be read.
pub(crate) struct Trust(Option<Preferences>);

impl Trust {
    /// `preferences` is the folder that has `.claude.json`.
    pub(crate) fn load(preferences: Option<&Path>) -> Self {
        Self(preferences.and_then(Preferences::load))
    }

    /// If the answers cannot be read this is no, so that nobody is warned for nothing.
    pub(crate) fn will_ask(&self, folder: &Path) -> bool {
        self.0.as_ref().is_some_and(|preferences| {
            !folders_that_count(folder)
                .iter()
                .any(|dir| preferences.trusts(dir))
        })
    }

    /// Every folder that Claude Code has run in, trusted or not.
    pub(crate) fn folders(&self) -> impl Iterator<Item = PathBuf> {
        self.0.iter().flat_map(Preferences::folders).cloned()
    }
}

pub fn will_ask(folder: &Path, preferences: Option<&Path>) -> bool {
    Trust::load(preferences).will_ask(folder)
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
        let home = tempfile::tempdir().unwrap();
        let projects = r#"{"/h": {"hasTrustDialogAccepted": false}, "/h/api": {"hasTrustDialogAccepted": true}}"#;
        std::fs::write(
            home.path().join(".claude.json"),
            format!(r#"{{"projects": {projects}}}"#),
        )
        .unwrap();
        let asks = ["/h", "/h/web", "/h/api", "/h/api/src"]
            .map(|folder| will_ask(Path::new(folder), Some(home.path())));
        assert_eq!(asks, [true, true, false, false]);
    }
}
