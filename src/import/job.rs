//! The user's systemd units and LaunchAgents, read for what they run.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::Deserialize;

use super::{files_in, home};
use crate::store::read_text;
use crate::text::shell_word;

/// What a unit or an agent runs.
#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Job {
    #[serde(rename = "ProgramArguments")]
    pub words: Vec<String>,
    #[serde(rename = "EnvironmentVariables")]
    pub variables: BTreeMap<String, String>,
    /// The seconds between two runs.
    #[serde(rename = "StartInterval")]
    pub interval: Option<u64>,
}

/// A job that the service manager starts by itself.
pub(super) struct Enabled {
    pub file_name: String,
    pub job: Job,
    pub stop_command: String,
}

pub(super) fn agent_folder() -> PathBuf {
    home().join("Library/LaunchAgents")
}

fn unit_folder() -> PathBuf {
    super::folder("XDG_CONFIG_HOME", ".config").join("systemd/user")
}

pub(super) fn enabled() -> Vec<Enabled> {
    let name_of = |file: &Path| {
        file.file_name()
            .unwrap_or_default()
            .to_string_lossy()
            .into_owned()
    };
    let agents = files_in(&agent_folder(), |name| name.ends_with(".plist")).map(|file| {
        let word = shell_word(&file.to_string_lossy());
        Enabled {
            file_name: name_of(&file),
            job: Job::of_agent(&file).unwrap_or_default(),
            stop_command: format!("launchctl bootout gui/$(id -u) {word}; mv {word} {word}.off"),
        }
    });
    let links = files_in(&unit_folder(), |name| name.ends_with(".wants"))
        .flat_map(|wants| files_in(&wants, |_| true));
    let units = links.map(|link| {
        let file_name = name_of(&link);
        let stop_command = format!("systemctl --user disable --now {}", shell_word(&file_name));
        Enabled {
            job: Job::of_unit_file(&link).unwrap_or_default(),
            file_name,
            stop_command,
        }
    });
    agents.chain(units).collect()
}

impl Job {
    pub(super) fn of_agent(file: &Path) -> Option<Self> {
        plist::from_file(file).ok()
    }

    pub(super) fn of_unit(name: &str) -> Option<Self> {
        Self::of_unit_file(&unit_folder().join(name))
    }

    /// A timer stands for the service that it starts.
    fn of_unit_file(file: &Path) -> Option<Self> {
        let mut unit = Unit::read(file)?;
        let interval = unit.values("OnUnitActiveSec").last().and_then(|time| {
            time.parse()
                .ok()
                .or_else(|| Some(humantime::parse_duration(time).ok()?.as_secs()))
        });
        if file.extension()? == "timer" {
            let service = unit
                .values("Unit")
                .last()
                .map_or_else(|| file.with_extension("service"), PathBuf::from);
            unit = Unit::read(&unit_folder().join(service.file_name()?))?;
        }
        let pairs = unit.values("Environment").flat_map(words);
        let variables = pairs.filter_map(|pair| {
            pair.split_once('=')
                .map(|(name, value)| (name.into(), value.into()))
        });
        let words = unit
            .values("ExecStart")
            .last()
            .map(words)
            .unwrap_or_default();
        Some(Self {
            words,
            variables: variables.collect(),
            interval,
        })
    }
}

/// The text of a unit, followed by that of its drop-ins.
struct Unit(String);

impl Unit {
    fn read(file: &Path) -> Option<Self> {
        let folder = unit_folder()
            .join(file.file_name()?)
            .with_added_extension("d");
        let drop_ins = files_in(&folder, |name| name.ends_with(".conf"))
            .filter_map(|file| read_text(&file).ok());
        let texts: Vec<String> = [read_text(file).ok()?]
            .into_iter()
            .chain(drop_ins)
            .collect();
        Some(Self(texts.join("\n").replace("\\\n", " ")))
    }

    /// An empty value undoes those before it.
    fn values(&self, key: &str) -> impl Iterator<Item = &str> + use<'_> {
        let pairs = self.0.lines().filter_map(|line| line.split_once('='));
        let mut values: Vec<&str> = pairs
            .filter(|pair| pair.0.trim() == key)
            .map(|pair| pair.1.trim())
            .collect();
        values
            .split_off(
                values
                    .iter()
                    .rposition(|value| value.is_empty())
                    .map_or(0, |at| at + 1),
            )
            .into_iter()
    }
}

/// cckeep quotes no value, so a quote can be left open.
fn words(value: &str) -> Vec<String> {
    let words =
        shlex::split(value).unwrap_or_else(|| value.split_whitespace().map(Into::into).collect());
    let home = home();
    let expand = |word: &String| {
        word.split("%%")
            .map(|part| part.replace("%h", &home.to_string_lossy()))
            .collect::<Vec<_>>()
            .join("%")
    };
    words.iter().map(expand).collect()
}
