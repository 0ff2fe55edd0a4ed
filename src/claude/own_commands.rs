//! The commands and skills that an owner or a repository adds. They come before a built-in command
//! of the same name.

use std::path::{Path, PathBuf};

/// The file that takes the place of `/remote-control` in a session that works in this folder.
///
/// The list of commands is the main witness, but it does not show a skill that only the model may
/// run.
pub fn replacement(config_dir: &Path, folder: &Path) -> Option<PathBuf> {
    let places = folder.ancestors().map(|folder| folder.join(".claude"));
    // The home folder's holds the user's own commands, which count only if it is this session's
    // config folder.
    let projects = places.filter(|place| place.parent() != std::env::home_dir().as_deref());
    let files = |place: PathBuf| {
        [
            "commands/remote-control.md",
            "skills/remote-control/SKILL.md",
        ]
        .map(|file| place.join(file))
    };
    projects
        .chain([config_dir.into()])
        .flat_map(files)
        .find(|file| file.is_file())
}
