//! Other watchdogs: their files, which are only ever read, and whether they are still at work.

mod cckeep;
mod claude_rc;
mod waterbear;

use std::fmt;
use std::path::{Path, PathBuf};

use anyhow::Result;
use serde::{Deserialize, Serialize};

pub use cckeep::settings as cckeep_settings;

use crate::claude::arguments::Mode;
use crate::host;
pub use crate::store::Rival;
use crate::text::shell_word;

/// A session that another tool keeps.
#[derive(Clone, Serialize, Deserialize)]
pub struct Foreign {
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
        let running = running();
        [Self::Cckeep, Self::ClaudeRc, Self::Waterbear]
            .into_iter()
            .filter_map(move |rival| Some((rival, rival.how_to_stop(&running)?)))
    }

    /// The commands that stop it, if it is running or will run at the next login.
    fn how_to_stop(self, running: &[(u32, Vec<String>)]) -> Option<String> {
        let is_its = |name: &str| match self {
            Self::Waterbear => waterbear::is_agent(name),
            _ => name.contains(&self.to_string()) && !waterbear::is_agent(name),
        };
        let agents = files_in(&home().join("Library/LaunchAgents"), |name| name.ends_with(".plist") && is_its(name))
            .map(|agent| {
                let agent = shell_word(&agent.to_string_lossy());
                format!("launchctl bootout gui/$(id -u) {agent}; mv {agent} {agent}.off")
            });
        let wanted =
            ["default", "timers"].map(|target| home().join(format!(".config/systemd/user/{target}.target.wants")));
        let units = wanted.iter().flat_map(|folder| files_in(folder, is_its));
        let units = units.map(|unit| {
            format!(
                "systemctl --user disable --now {}",
                shell_word(&unit.file_name().unwrap_or_default().to_string_lossy())
            )
        });
        let mut commands: Vec<String> = agents.chain(units).collect();
        if commands.is_empty() {
            commands.extend(
                running.iter().filter(|(_, words)| self.is_run_by(words)).map(|(pid, _)| format!("kill {pid}")),
            );
        }
        Some(commands.join("; ")).filter(|commands| !commands.is_empty())
    }

    fn is_run_by(self, words: &[String]) -> bool {
        let is_script = words.first().is_some_and(|program| {
            ["node", "sh", "bash", "zsh", "python3"].iter().any(|name| Path::new(program).ends_with(name))
        });
        words
            .get(usize::from(is_script))
            .and_then(|word| Path::new(word).file_stem())
            .is_some_and(|stem| *stem == *self.to_string())
    }
}

/// This user's processes, each with the first two words of its command line.
fn running() -> Vec<(u32, Vec<String>)> {
    let first_words =
        |pid| host::arguments(pid).iter().take(2).map(|word| word.to_string_lossy().into_owned()).collect();
    host::own_processes().into_iter().map(|pid| (pid, first_words(pid))).collect()
}

/// Each file that describes a session, with what it says or why it cannot be read.
pub fn sessions() -> Vec<(PathBuf, Result<Foreign>)> {
    let registry = folder("CLAUDE_RC_HOME", ".claude-rc").join("registry");
    let entries =
        files_in(&registry, |name| name.ends_with(".yaml")).map(|file| (file.clone(), claude_rc::read(&file)));
    let agents = files_in(&home().join("Library/LaunchAgents"), waterbear::is_agent)
        .map(|file| (file.clone(), waterbear::read(&file)));
    entries.chain(agents).collect()
}

fn home() -> PathBuf {
    std::env::home_dir().unwrap_or_default()
}

fn folder(variable: &str, default: &str) -> PathBuf {
    std::env::var_os(variable).filter(|folder| !folder.is_empty()).map_or_else(|| home().join(default), PathBuf::from)
}

/// A path as another tool wrote it.
fn absolute(path: &str) -> Result<PathBuf> {
    let path = host::expand_home(path);
    anyhow::ensure!(path.is_absolute(), "{path:?} is not a full path");
    Ok(path)
}

fn files_in(folder: &Path, is_wanted: impl Fn(&str) -> bool) -> std::vec::IntoIter<PathBuf> {
    let files = std::fs::read_dir(folder).into_iter().flatten().flatten();
    let mut files: Vec<PathBuf> =
        files.filter(|file| is_wanted(&file.file_name().to_string_lossy())).map(|file| file.path()).collect();
    files.sort();
    files.into_iter()
}
