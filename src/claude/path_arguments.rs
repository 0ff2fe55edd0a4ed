//! The arguments that are paths. Claude Code reads them from the folder that it starts in, and can
//! then move to another.

use std::path::{Path, PathBuf};

use super::arguments::map_values;
use crate::host::expand_home;

/// Each of these must exist.
const INPUTS: [&str; 7] = [
    "--add-dir",
    "--agents",
    "--append-system-prompt-file",
    "--mcp-config",
    "--plugin-dir",
    "--settings",
    "--system-prompt-file",
];
const OUTPUT: &str = "--debug-file";

fn is_path(flag: &str, value: &str) -> bool {
    (INPUTS.contains(&flag) || flag == OUTPUT) && !value.trim_start().starts_with('{')
}

/// The repository, for a folder that `--worktree` made inside it.
pub fn outside_worktree(folder: &Path) -> &Path {
    let worktrees = folder
        .ancestors()
        .skip(1)
        .find(|dir| dir.ends_with(".claude/worktrees"));
    worktrees
        .and_then(|dir| dir.parent()?.parent())
        .unwrap_or(folder)
}

/// Makes each path absolute. `folder` is where the session works now, and `started_in` is where it
/// may have started.
pub fn anchor(arguments: &[String], folder: &Path, started_in: Option<&Path>) -> Vec<String> {
    let repository = outside_worktree(folder);
    let bases = if repository == folder {
        [Some(folder), started_in]
    } else {
        [started_in, Some(repository)]
    };
    map_values(arguments, |flag, value| {
        let path = Some(expand_home(value)).filter(|_| is_path(flag, value))?;
        let candidates = || {
            bases
                .into_iter()
                .flatten()
                .chain([folder])
                .map(|base| base.join(&path))
        };
        candidates()
            .find(|path| path.exists())
            .or_else(|| candidates().next())?
            .into_os_string()
            .into_string()
            .ok()
    })
}

/// The folders that `--add-dir` names.
pub fn added_folders(arguments: &[String]) -> Vec<PathBuf> {
    let mut folders = Vec::new();
    map_values(arguments, |flag, value| {
        folders.extend((flag == "--add-dir").then(|| value.into()));
        None
    });
    folders
}

/// The first path that is gone, of arguments that have been anchored.
pub fn first_missing(arguments: &[String]) -> Option<PathBuf> {
    let mut missing = None;
    map_values(arguments, |flag, value| {
        // A shell's `<(…)` was a pipe, which only the first process could read.
        let is_gone = || {
            !Path::new(value).exists()
                || value.starts_with("/dev/fd/")
                || value.starts_with("/proc/self/")
        };
        if flag != OUTPUT && is_path(flag, value) && is_gone() {
            missing.get_or_insert_with(|| value.into());
        }
        None
    });
    missing
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_path_means_what_it_did_before_the_session_moved_into_its_worktree() {
        let repository = tempfile::tempdir().unwrap();
        let (top, worktree) = (
            repository.path(),
            repository.path().join(".claude/worktrees/x"),
        );
        std::fs::create_dir_all(&worktree).unwrap();
        [top, &worktree]
            .iter()
            .for_each(|folder| std::fs::write(folder.join("a.json"), "").unwrap());
        let words = |line: &str| line.split(' ').map(String::from).collect::<Vec<_>>();
        let given =
            words("--mcp-config a.json {} --model a.json --settings=a.json --add-dir / gone");
        let expected =
            "--mcp-config TOP/a.json {} --model a.json --settings=TOP/a.json --add-dir / TOP/gone";
        let anchored = anchor(&given, &worktree, None);
        assert_eq!(
            anchored,
            words(&expected.replace("TOP", top.to_str().unwrap()))
        );
        assert_eq!(first_missing(&anchored), Some(top.join("gone")));
    }
}
