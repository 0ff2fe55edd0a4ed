//! Other watchdogs: their files, which are only ever read, and whether they are still at work.

mod cckeep;
mod claude_rc;
mod job;
mod takeover;
mod waterbear;

use std::fmt;
use std::path::{Path, PathBuf};

use anyhow::Result;
use serde::Serialize;

pub(crate) use cckeep::settings as cckeep_settings;
pub(crate) use takeover::{Step, Takeover};

use self::job::{Enabled, Job};
use crate::claude::Mode;
pub(crate) use crate::core::Rival;
use crate::host;

const LAUNCHERS: [&str; 7] = ["bash", "env", "node", "npx", "python3", "sh", "zsh"];

/// A session that another tool keeps.
#[derive(Clone)]
pub(crate) struct Foreign {
    pub from: Rival,
    /// Its tmux session.
    pub name: String,
    pub title: Option<String>,
    pub folder: PathBuf,
    pub mode: Option<Mode>,
    pub conversation: Option<String>,
    pub wake: Option<String>,
    pub resume_wake: Option<String>,
}

impl fmt::Display for Rival {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        self.serialize(out)
    }
}

impl Rival {
    /// Each one that is still at work, with the commands that stop it.
    pub fn active() -> impl Iterator<Item = (Self, String)> {
        let (enabled, running) = (job::enabled(), running());
        [Self::Cckeep, Self::ClaudeRc, Self::Waterbear]
            .into_iter()
            .filter_map(move |rival| Some((rival, rival.how_to_stop(&enabled, &running)?)))
    }

    /// The commands that stop it, if it is running or will run at the next login.
    fn how_to_stop(self, enabled: &[Enabled], running: &[(u32, Job)]) -> Option<String> {
        let services = enabled.iter().filter(|service| self.has_service(service));
        let mut commands: Vec<String> = services
            .map(|service| service.stop_command.clone())
            .collect();
        if commands.is_empty() {
            commands.extend(
                running
                    .iter()
                    .filter(|(_, job)| self.is_run_by(job))
                    .map(|(pid, _)| format!("kill {pid}")),
            );
        }
        Some(commands.join("; ")).filter(|commands| !commands.is_empty())
    }

    /// People put these tools' names into those of their own services, so a part of a name proves
    /// nothing.
    fn has_service(self, Enabled { file_name, job, .. }: &Enabled) -> bool {
        match self {
            Self::Cckeep => {
                cckeep::SERVICE_FILES.contains(&file_name.as_str()) || self.is_run_by(job)
            }
            Self::ClaudeRc => self.is_run_by(job),
            Self::Waterbear => {
                waterbear::is_agent_name(file_name) && waterbear::has_its_variables(job)
            }
        }
    }

    fn is_run_by(self, job: &Job) -> bool {
        let Some(program) = program(&job.words) else {
            return false;
        };
        let has_its_name = program
            .file_stem()
            .is_some_and(|stem| *stem == *self.to_string());
        match self {
            // Many unrelated scripts have this name, and only the tool keeps a registry.
            Self::ClaudeRc => {
                let folder = claude_rc::folder(job);
                (has_its_name || program.starts_with(&folder)) && folder.join("registry").is_dir()
            }
            _ => has_its_name,
        }
    }
}

/// The program or script that a command line runs, past any interpreter with its flags and
/// variables.
fn program(words: &[String]) -> Option<&Path> {
    let is_launcher = |word: &str| LAUNCHERS.iter().any(|name| Path::new(word).ends_with(name));
    let at = words
        .iter()
        .position(|word| !is_launcher(word) && !word.starts_with('-') && !word.contains('='))?;
    let is_shell_line = at > 0 && ["-c", "-lc"].contains(&words[at - 1].as_str());
    let word = if is_shell_line {
        words[at].split_whitespace().find(|&word| word != "exec")?
    } else {
        &words[at]
    };
    Some(Path::new(word))
}

/// This user's processes.
fn running() -> Vec<(u32, Job)> {
    let words = |pid| {
        host::arguments(pid)
            .iter()
            .map(|word| word.to_string_lossy().into_owned())
            .collect()
    };
    host::own_processes()
        .into_iter()
        .map(|pid| {
            (
                pid,
                Job {
                    words: words(pid),
                    ..Job::default()
                },
            )
        })
        .collect()
}

/// Each file that describes a session, with what it says or why it cannot be read.
pub(crate) fn sessions() -> Vec<(PathBuf, Result<Foreign>)> {
    let registry = claude_rc::folder(&Job::default()).join("registry");
    let entries = files_in(&registry, |name| name.ends_with(".yaml"))
        .map(|file| (file.clone(), claude_rc::read(&file)));
    let agents = files_in(&job::agent_folder(), waterbear::is_agent_name)
        // A damaged one may be waterbear's, and is reported.
        .filter(|file| Job::of_agent(file).is_none_or(|job| waterbear::has_its_variables(&job)))
        .map(|file| (file.clone(), waterbear::read(&file)));
    entries.chain(agents).collect()
}

fn home() -> PathBuf {
    std::env::home_dir().unwrap_or_default()
}

fn folder(variable: &str, default: &str) -> PathBuf {
    std::env::var_os(variable)
        .filter(|folder| !folder.is_empty())
        .map_or_else(|| home().join(default), PathBuf::from)
}

/// The job's own value of the variable comes before ours.
fn folder_for(job: &Job, variable: &str, default: &str) -> PathBuf {
    job.variables
        .get(variable)
        .map_or_else(|| folder(variable, default), |path| host::expand_home(path))
}

/// A path as another tool wrote it.
fn absolute(path: &str) -> Result<PathBuf> {
    let path = host::expand_home(path);
    anyhow::ensure!(path.is_absolute(), "{path:?} is not a full path");
    Ok(path)
}

fn files_in(folder: &Path, is_wanted: impl Fn(&str) -> bool) -> std::vec::IntoIter<PathBuf> {
    let files = std::fs::read_dir(folder).into_iter().flatten().flatten();
    let mut files: Vec<PathBuf> = files
        .filter(|file| is_wanted(&file.file_name().to_string_lossy()))
        .map(|file| file.path())
        .collect();
    files.sort();
    files.into_iter()
}
