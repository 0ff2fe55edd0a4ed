//! One small file for each kept session.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};

use super::files::replace_file_durably;
use super::{Confinement, Hindrance, Paths, Recipe, read_state};
use crate::claude::Cause;
use crate::claude::transcript::{self, Opening};
use crate::core::{Lifecycle, Trouble};
use crate::host::ProcessId;
use crate::tmux::PaneId;

/// Version 1 lacks the fields that have a default. It must not read these files, as it would ignore their sandboxes.
const VERSION: u64 = 2;
/// Keeps the path of its server's socket short enough.
const MAX_NAME_BYTES: usize = 28;

/// Not `Debug`: the arguments and prompts are never logged.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Record {
    pub recipe: Recipe,
    pub conversation: Option<String>,
    /// The one that a launch was to resume and did not. It stays until the owner's next `start`.
    pub lost_conversation: Option<String>,
    /// So a missing transcript is a loss, and not a session that was never used.
    pub had_message: bool,
    /// The boot that `run` and the times in `life` belong to.
    pub boot: String,
    pub run: Option<Run>,
    pub life: Lifecycle,
    /// When the screen showed the recipe's mode, if it did.
    #[serde(default)]
    pub mode_seen_at: Option<SystemTime>,
    /// What another device did to its link, which only the owner may undo.
    #[serde(default)]
    pub link_taken: Option<Cause>,
    /// When we pressed Disconnect in a cycle that has yet to connect, on the wall clock.
    #[serde(default)]
    pub disconnected_at: Option<Duration>,
    /// Why the last launch failed, or what it lacked.
    pub error: Option<String>,
    /// The tool that kept it before, and its name there.
    pub imported_from: Option<(Rival, String)>,
}

impl Record {
    /// A conversation that is known from the start must be there.
    pub fn new(recipe: Recipe, conversation: Option<String>, life: Lifecycle, boot: &str) -> Self {
        Self {
            recipe,
            had_message: conversation.is_some(),
            conversation,
            lost_conversation: None,
            boot: boot.into(),
            run: None,
            life,
            mode_seen_at: None,
            link_taken: None,
            disconnected_at: None,
            error: None,
            imported_from: None,
        }
    }

    /// Its conversation, if the transcript has a message to resume from.
    pub fn resumable(&self) -> Option<&String> {
        self.conversation.as_ref().filter(|id| transcript::opening(&self.recipe.files, id) != Opening::Nothing)
    }

    /// What would stop a launch now, as far as the files can tell. The owner's own `start` overrules a doubt and a takeover.
    pub fn hindrance(&self, is_asked: bool) -> Option<Hindrance> {
        let recipe = &self.recipe;
        let is_bare = recipe.command.is_none();
        let trouble = match (recipe.confinement, self.link_taken.filter(|_| recipe.wants_link && !is_asked)) {
            _ if !recipe.folder.is_dir() => Trouble::NoFolder,
            _ if self.had_message && self.resumable().is_none() => Trouble::NoTranscript,
            (Confinement::Confined, _) if is_bare => Trouble::Confined,
            (Confinement::Unchecked, _) if is_bare && !is_asked && recipe.skips_permissions() => Trouble::MaybeConfined,
            _ if recipe.command_drops_arguments && !is_asked => Trouble::BadCommand,
            (_, Some(cause)) => Trouble::LinkTaken(cause),
            _ => return recipe.read_env_file().and_then(|_| recipe.launch_arguments()).err(),
        };
        Some(Hindrance { trouble, detail: String::new() })
    }
}

/// Another watchdog.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Rival {
    Cckeep,
    ClaudeRc,
    Waterbear,
}

/// The process, and what it runs in.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Run {
    pub process: ProcessId,
    #[serde(default)]
    pub started: Option<SystemTime>,
    /// The pid that its session file is named after, if a sandbox gave it another.
    #[serde(default)]
    pub inner_pid: Option<u32>,
    pub place: Option<Place>,
    /// The desktop app, editor or background service that started it, and that may restart it.
    pub app: Option<ProcessId>,
    /// Its id, if it is a background session.
    pub job: Option<String>,
}

impl Run {
    pub fn in_pane(process: ProcessId, socket: PathBuf, pane: PaneId, started: Option<SystemTime>) -> Self {
        let place = Place { socket, pane, server: None, is_last_pane: false };
        Self { process, started, inner_pid: None, place: Some(place), app: None, job: None }
    }
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Place {
    pub socket: PathBuf,
    pub pane: PaneId,
    pub server: Option<ProcessId>,
    /// Closing the pane, its window or its session would end the server too.
    pub is_last_pane: bool,
}

#[derive(Serialize, Deserialize)]
struct Stored<R> {
    version: u64,
    #[serde(flatten)]
    record: R,
}

pub struct Records {
    folder: PathBuf,
}

impl Records {
    pub fn new(paths: &Paths) -> Self {
        Self { folder: paths.kept_folder() }
    }

    /// The name for a title: its slug, and a number if `is_taken`.
    pub fn name_for(title: &str, is_taken: impl Fn(&str) -> bool) -> String {
        let lower = title.to_lowercase();
        let slug =
            lower.split(|ch: char| !ch.is_alphanumeric()).filter(|word| !word.is_empty()).collect::<Vec<_>>().join("-");
        let slug = Some(slug[..slug.floor_char_boundary(MAX_NAME_BYTES)].trim_end_matches('-'))
            .filter(|slug| !slug.is_empty())
            .unwrap_or("session");
        let mut names = [slug.to_owned()].into_iter().chain((2..).map(|number| format!("{slug}-{number}")));
        names.find(|name| !is_taken(name)).unwrap_or_default()
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.join(format!("{name}.json"))
    }

    /// A damaged file is left as it is, and comes back as an error.
    pub fn load_all(&self) -> Vec<(String, Result<Record>)> {
        let files = fs::read_dir(&self.folder).into_iter().flatten().flatten();
        let named =
            files.filter_map(|file| Some((file.file_name().to_str()?.strip_suffix(".json")?.to_owned(), file.path())));
        named
            .map(|(name, path)| (name, load(&path).with_context(|| format!("cannot read {}", path.display()))))
            .collect()
    }

    /// Atomic, and on the disk when it returns: this may be the only name that the conversation has.
    pub fn save(&self, name: &str, record: &Record) -> Result<()> {
        let write = || -> Result<()> {
            fs::create_dir_all(&self.folder)?;
            Ok(replace_file_durably(
                &self.path(name),
                &serde_json::to_vec_pretty(&Stored { version: VERSION, record })?,
            )?)
        };
        write().with_context(|| format!("cannot write {}", self.path(name).display()))
    }

    pub fn remove(&self, name: &str) -> Result<()> {
        fs::remove_file(self.path(name)).with_context(|| format!("cannot remove {}", self.path(name).display()))
    }
}

fn load(path: &Path) -> Result<Record> {
    let json: serde_json::Value = serde_json::from_slice(&read_state(path)?)?;
    let version = json["version"].as_u64().context("it has no format version")?;
    ensure!(version <= VERSION, "it is from a newer panekeep (format {version})");
    Ok(serde_json::from_value::<Stored<Record>>(json)?.record)
}

#[cfg(test)]
mod tests {
    use super::Records;

    #[test]
    fn any_title_gives_a_free_plain_name() {
        let name = |title: &str| Records::name_for(title, |name| ["api", "api-2"].contains(&name));
        for (title, expected) in
            [("Fix: the #1 bug!", "fix-the-1-bug"), ("API", "api-3"), ("../..", "session"), ("-日本語", "日本語")]
        {
            assert_eq!(name(title), expected);
        }
        assert_eq!(name(&"語".repeat(99)), "語".repeat(9));
    }
}
