//! How to launch a kept session, so that it is the one that died.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::read_text;
use crate::claude::arguments::Arguments;
use crate::claude::{Mode, Variables, path_arguments, startup_link};
use crate::core::Trouble;
use crate::host::Environment;

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Recipe {
    pub folder: PathBuf,
    pub title: String,
    pub wants_link: bool,
    pub mode: Option<Mode>,
    /// Tried when `claude` is not on the session's `PATH`.
    pub program: Option<PathBuf>,
    /// A line for `sh` that takes the program's place.
    #[serde(default)]
    pub command: Option<String>,
    /// The command may supply a variable that chooses the account. False once a launch has shown that it does not.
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
pub struct Hindrance {
    pub trouble: Trouble,
    /// The path or the names at fault.
    pub detail: String,
}

impl Confinement {
    fn unchecked() -> Self {
        Self::Unchecked
    }
}

impl Recipe {
    /// The mode that a launch would ask for.
    pub fn launch_mode(&self) -> Option<Mode> {
        self.mode.or(Arguments::skips_permissions(&self.arguments).then_some(Mode::BypassPermissions))
    }

    pub fn skips_permissions(&self) -> bool {
        self.launch_mode() == Some(Mode::BypassPermissions)
    }

    /// The arguments for any launch but the first.
    pub fn launch_arguments(&self) -> Result<Vec<String>, Hindrance> {
        let hindrance = |trouble, path: PathBuf| Hindrance { trouble, detail: path.display().to_string() };
        let arguments = path_arguments::anchor(&self.arguments, &self.folder, None);
        match path_arguments::first_missing(&arguments) {
            Some(path) => Err(hindrance(Trouble::NoPath, path)),
            None if self.wants_link => Ok(arguments),
            None => startup_link::turned_off(&arguments, &self.files, &self.folder)
                .map_err(|file| hindrance(Trouble::LinkWouldOpen, file)),
        }
    }

    /// Empty if there is no such file to read.
    pub fn read_env_file(&self) -> Result<Environment, Hindrance> {
        let Some(file) = &self.env_file else { return Ok(Environment::default()) };
        read_text(file).and_then(|text| Environment::of_file(&text)).map_err(|error| Hindrance {
            trouble: Trouble::BadEnvFile,
            detail: format!("{}: {error:#}", file.display()),
        })
    }

    pub fn note_variables(&mut self, session: &Environment, login: Option<&Environment>) {
        self.variables = Some(Variables::note(session, login, &self.folder));
    }
}
