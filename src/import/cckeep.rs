use anyhow::{Context, Result, bail};
use serde_json::Value;
use toml::Table;

use super::job::{self, Job};
use crate::host::Environment;
use crate::store::{Settings, read_text};

/// cckeep's own default, which its limits are counted in.
const DEFAULT_INTERVAL: f64 = 15.0;

/// What `cckeep enable` writes.
pub(super) const SERVICE_FILES: [&str; 3] = [
    "io.github.kamihork.cckeep.plist",
    "cckeep.timer",
    "cckeep.service",
];

/// Each variable, with the key in its file that means the same.
const VARIABLES: [(&str, &str); 14] = [
    ("CCKEEP_COOLDOWN", "cooldown"),
    ("CCKEEP_INTERVAL", "interval"),
    ("CCKEEP_KEY_DELAY", "keyDelay"),
    ("CCKEEP_LIMITS", "limits"),
    ("CCKEEP_LIMIT_BACKOFF", "limitBackoff"),
    ("CCKEEP_LIMIT_MAX_ATTEMPTS", "limitMaxAttempts"),
    ("CCKEEP_LIMIT_RESUME_PROMPT", "limitResumePrompt"),
    ("CCKEEP_MAX_REARMS", "maxRearms"),
    ("CCKEEP_MISS_LIMIT", "missLimit"),
    ("CCKEEP_PANE_COMMAND", "paneCommand"),
    ("CCKEEP_SETTLE", "settle"),
    ("CCKEEP_STUCK_LIMIT", "stuckLimit"),
    ("CCKEEP_TMUX", "tmuxBinary"),
    ("CCKEEP_TMUX_SOCKET", "tmuxSocket"),
];

/// Our settings for its keys, and a note on each key that has none.
type Converted = (Table, Vec<String>);

/// `None` if it has no settings. Its variables come before its file, as they do in cckeep.
pub(crate) fn settings() -> Option<Result<Converted>> {
    let job = installed_job().unwrap_or_else(|| Job {
        variables: Environment::ours().into_text().into_iter().collect(),
        ..Job::default()
    });
    let file = super::folder_for(&job, "CCKEEP_HOME", ".cckeep").join("config.json");
    let variables = VARIABLES.iter().filter_map(|&(name, key)| {
        Some((
            key.to_owned(),
            job.variables
                .get(name)
                .filter(|value| !value.is_empty())?
                .as_str()
                .into(),
        ))
    });
    let mut config: serde_json::Map<String, Value> = variables.collect();
    // `cckeep enable --interval` leaves its value only in the schedule.
    if let Some(seconds) = job
        .interval
        .filter(|&seconds| seconds as f64 != DEFAULT_INTERVAL)
    {
        config.entry("interval").or_insert(seconds.into());
    }
    let source = match (config.is_empty(), file.exists()) {
        (true, false) => return None,
        (true, true) => file.display().to_string(),
        (false, false) => "cckeep's variables".into(),
        (false, true) => format!("cckeep's variables and {}", file.display()),
    };
    let read = || {
        let mut merged: serde_json::Map<String, Value> = if file.exists() {
            serde_json::from_str(&read_text(&file)?)?
        } else {
            Default::default()
        };
        merged.extend(config);
        convert(&merged)
    };
    Some(read().context(source))
}

/// Enabled or not, since the owner may have stopped it first with the command that `doctor` gives.
fn installed_job() -> Option<Job> {
    let [agent, timer, service] = SERVICE_FILES;
    let agents = [agent.into(), format!("{agent}.off")].map(|name| job::agent_folder().join(name));
    agents
        .iter()
        .find_map(|file| Job::of_agent(file))
        .or_else(|| Job::of_unit(timer))
        .or_else(|| Job::of_unit(service))
}

fn convert(config: &serde_json::Map<String, Value>) -> Result<Converted> {
    let number = |key: &str| {
        let parse = |value: &Value| {
            value
                .as_f64()
                .or_else(|| value.as_str()?.trim().parse().ok())
        };
        config
            .get(key)
            .filter(|value| !value.is_null())
            .map(|value| parse(value).with_context(|| format!("`{key}` is not a number")))
            .transpose()
    };
    let interval = number("interval")?.unwrap_or(DEFAULT_INTERVAL);
    let (mut table, mut notes) = (Table::new(), Vec::new());
    for (key, value) in config
        .iter()
        .filter(|(_, value)| !value.is_null() && *value != "")
    {
        let seconds = |unit: f64| anyhow::Ok(number(key)?.unwrap_or_default() * unit);
        let (ours, value): (&str, toml::Value) = match (key.as_str(), value) {
            ("interval", _) => ("rescan", format!("{interval}s").into()),
            ("cooldown", _) => ("cooldown", format!("{}s", seconds(1.0)?).into()),
            ("missLimit", _) => ("lost_after", format!("{}s", seconds(interval)?).into()),
            ("maxRearms", _) => ("max_attempts", (seconds(1.0)? as i64).into()),
            ("stuckLimit", _) if seconds(interval)? >= 1800.0 => {
                ("stuck_after", format!("{}s", seconds(interval)?).into())
            }
            ("tmuxSocket", Value::String(socket)) => {
                ("socket", vec!["all", socket.as_str()].into())
            }
            ("tmuxBinary", Value::String(program)) => ("tmux", program.as_str().into()),
            ("tmuxSocket" | "tmuxBinary", _) => bail!("`{key}` is not text"),
            _ => {
                let why = match key.as_str() {
                    "stuckLimit" => {
                        "under 30 minutes, it would cut Claude Code's own reconnecting short and archive the session"
                    }
                    "settle" => {
                        "panekeep follows the screen as it changes, so it does not wait between two captures"
                    }
                    "paneCommand" => {
                        "panekeep finds Claude Code by its session file, under any name"
                    }
                    _ => "panekeep has no such setting",
                };
                notes.push(format!("`{key}` is left out: {why}"));
                continue;
            }
        };
        Settings::default().set(ours, &value, &format!("`{key}`"))?;
        table.insert(ours.into(), value);
    }
    Ok((table, notes))
}
