use std::path::PathBuf;

use anyhow::{Context, Result, bail};
use serde_json::Value;
use toml::Table;

use crate::store::{Settings, read_text};

/// cckeep's own default, which its limits are counted in.
const DEFAULT_INTERVAL: f64 = 15.0;

/// Our settings for its keys, and a note on each key that has none.
type Converted = (Table, Vec<String>);

/// `None` if it has no file.
pub fn settings() -> Option<(PathBuf, Result<Converted>)> {
    let file = Some(super::folder("CCKEEP_HOME", ".cckeep").join("config.json")).filter(|file| file.exists())?;
    let converted = read_text(&file).and_then(|text| convert(&serde_json::from_str(&text)?));
    Some((file, converted))
}

fn convert(config: &serde_json::Map<String, Value>) -> Result<Converted> {
    let number = |key: &str| {
        let parse = |value: &Value| value.as_f64().or_else(|| value.as_str()?.trim().parse().ok());
        config
            .get(key)
            .filter(|value| !value.is_null())
            .map(|value| parse(value).with_context(|| format!("`{key}` is not a number")))
            .transpose()
    };
    let interval = number("interval")?.unwrap_or(DEFAULT_INTERVAL);
    let (mut table, mut notes) = (Table::new(), Vec::new());
    for (key, value) in config.iter().filter(|(_, value)| !value.is_null() && *value != "") {
        let seconds = |unit: f64| anyhow::Ok(number(key)?.unwrap_or_default() * unit);
        let (ours, value): (&str, toml::Value) = match (key.as_str(), value) {
            ("interval", _) => ("rescan", format!("{interval}s").into()),
            ("cooldown", _) => ("cooldown", format!("{}s", seconds(1.0)?).into()),
            ("missLimit", _) => ("lost_after", format!("{}s", seconds(interval)?).into()),
            ("maxRearms", _) => ("max_attempts", (seconds(1.0)? as i64).into()),
            ("stuckLimit", _) if seconds(interval)? >= 1800.0 => {
                ("stuck_after", format!("{}s", seconds(interval)?).into())
            }
            ("tmuxSocket", Value::String(socket)) => ("socket", vec!["all", socket.as_str()].into()),
            ("tmuxBinary", Value::String(program)) => ("tmux", program.as_str().into()),
            ("tmuxSocket" | "tmuxBinary", _) => bail!("`{key}` is not text"),
            _ => {
                let why = match key.as_str() {
                    "stuckLimit" => {
                        "under 30 minutes, it would cut Claude Code's own reconnecting short and archive the session"
                    }
                    "settle" => "panekeep follows the screen as it changes, so it does not wait between two captures",
                    "paneCommand" => "panekeep finds Claude Code by its session file, under any name",
                    _ => "cckeep has no such setting",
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
