//! How to launch a kept session, so that it is the one that died.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::Trouble;
use crate::claude::arguments::Arguments;
use crate::claude::{Mode, Variables};

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Spec {
    /// It is `claude remote-control`, whose arguments include that subcommand.
    #[serde(default)]
    pub is_server: bool,
    pub folder: PathBuf,
    pub title: String,
    pub wants_link: bool,
    pub mode: Option<Mode>,
    /// The owner chose this for the next launch. `mode` goes on following the running process.
    #[serde(default)]
    pub next_mode: Option<Mode>,
    /// It is tried when `claude` is not on the session's `PATH`.
    pub program: Option<PathBuf>,
    /// This line for `sh` takes the program's place.
    #[serde(default)]
    pub command: Option<String>,
    /// The command may supply a variable that chooses the account. False once a launch has shown
    /// that it does not.
    #[serde(default)]
    pub command_may_sign_in: bool,
    /// The command's last process came up without the session's arguments, and is not the session.
    #[serde(default)]
    pub command_drops_arguments: bool,
    #[serde(default = "Confinement::unchecked")]
    pub confinement: Confinement,
    #[serde(default)]
    pub env_file: Option<PathBuf>,
    /// `None` until its environment has been seen.
    #[serde(default)]
    pub variables: Option<Variables>,
    /// The value of `CLAUDE_CONFIG_DIR`, if it was set.
    pub config_dir: Option<PathBuf>,
    /// Where Claude Code keeps this session's files.
    pub files: PathBuf,
    pub arguments: Vec<String>,
    /// The owner's whole command line, until a launch with it has got as far as a session.
    pub first_arguments: Option<Vec<String>>,
    pub wake: Option<String>,
    pub resume_wake: Option<String>,
    /// `None` leaves it to the setting.
    #[serde(default)]
    pub auto_continue: Option<bool>,
}

/// Whether the process that was adopted ran in a sandbox.
#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Confinement {
    #[default]
    Free,
    Confined,
    /// The record is from before sandboxes were looked for.
    Unchecked,
}

/// Why a session cannot be launched as it was.
#[derive(Clone, Debug)]
pub struct Hindrance {
    pub trouble: Trouble,
    /// This is the path or the names at fault.
    pub detail: String,
}

impl Confinement {
    fn unchecked() -> Self {
        Self::Unchecked
    }
}

impl Spec {
    /// The mode that a launch would ask for.
    pub fn launch_mode(&self) -> Option<Mode> {
        self.mode
            .or(Arguments::skips_permissions(&self.arguments).then_some(Mode::BypassPermissions))
    }

    /// A launch has asked for the mode that the owner chose.
    pub(super) fn take_next_mode(&mut self) {
        self.mode = self.next_mode.take().or(self.mode);
    }

    pub fn skips_permissions(&self) -> bool {
        self.launch_mode() == Some(Mode::BypassPermissions)
    }
}

impl Spec {
    /// The folder that has Claude Code's `.claude.json` for this session.
    pub fn preferences_folder(&self) -> Option<&std::path::Path> {
        self.config_dir.as_deref().or(self.files.parent())
    }
}
