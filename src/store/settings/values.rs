//! How each kind of setting is read from its text, and shown again.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail, ensure};
use toml::Value;

use crate::host::expand_home;
use crate::remote::Host;

const MAX_DURATION: Duration = Duration::from_secs(366 * 24 * 3600);

/// Accepts `90`, `90s` or `1m 30s`.
pub(crate) fn parse_duration(text: &str) -> Result<Duration> {
    let parsed = match text.trim().parse() {
        Ok(seconds) => Duration::try_from_secs_f64(seconds).ok(),
        Err(_) => humantime::parse_duration(text.trim()).ok(),
    };
    let duration = parsed
        .ok_or_else(|| anyhow!("{text:?} is not a duration such as \"90s\", \"5m\" or \"1h\""))?;
    ensure!(
        duration <= MAX_DURATION,
        "{text:?} is longer than the limit of one year"
    );
    Ok(duration)
}

pub(super) trait Kind<T> {
    fn read(&self, value: &Value) -> Result<T>;
    fn show(&self, value: &T) -> Value;
}

/// The environment has only text, so a number in the file is read as its text too.
fn text(value: &Value) -> Result<String> {
    match value {
        Value::String(text) => Ok(text.trim().into()),
        Value::Integer(_) | Value::Float(_) | Value::Boolean(_) => Ok(value.to_string()),
        other => bail!("expected one value, not a {}", other.type_str()),
    }
}

fn one_or_more(value: &Value) -> &[Value] {
    value
        .as_array()
        .map_or(std::slice::from_ref(value), Vec::as_slice)
}

/// A duration of at least this many milliseconds.
pub(super) struct Span(pub u64);

impl Kind<Duration> for Span {
    fn read(&self, value: &Value) -> Result<Duration> {
        let duration = parse_duration(&text(value)?)?;
        ensure!(
            duration >= Duration::from_millis(self.0),
            "must be at least {}ms",
            self.0
        );
        Ok(duration)
    }

    fn show(&self, value: &Duration) -> Value {
        humantime::format_duration(*value).to_string().into()
    }
}

pub(super) struct Count;

impl Kind<u32> for Count {
    fn read(&self, value: &Value) -> Result<u32> {
        let text = text(value)?;
        text.parse()
            .ok()
            .filter(|&count| count > 0)
            .with_context(|| format!("{text:?} is not a whole number from 1 up"))
    }

    fn show(&self, value: &u32) -> Value {
        (*value).into()
    }
}

pub(super) struct OneOf<T: 'static>(pub &'static [(&'static str, T)]);

impl<T: Copy + PartialEq> Kind<T> for OneOf<T> {
    fn read(&self, value: &Value) -> Result<T> {
        let text = text(value)?;
        let chosen = self
            .0
            .iter()
            .find(|(name, _)| name.eq_ignore_ascii_case(&text))
            .map(|&(_, choice)| choice);
        chosen.with_context(|| {
            format!(
                "{text:?} is not one of {:?}",
                self.0.iter().map(|(name, _)| name).collect::<Vec<_>>()
            )
        })
    }

    fn show(&self, value: &T) -> Value {
        self.0
            .iter()
            .find(|(_, choice)| choice == value)
            .map_or("", |(name, _)| name)
            .into()
    }
}

pub(super) struct Switch;

impl Kind<bool> for Switch {
    fn read(&self, value: &Value) -> Result<bool> {
        OneOf(&[
            ("true", true),
            ("false", false),
            ("on", true),
            ("off", false),
            ("1", true),
            ("0", false),
        ])
        .read(value)
    }

    fn show(&self, value: &bool) -> Value {
        (*value).into()
    }
}

pub(super) struct File;

impl Kind<PathBuf> for File {
    fn read(&self, value: &Value) -> Result<PathBuf> {
        let text = text(value)?;
        ensure!(!text.is_empty(), "must not be empty");
        Ok(expand_home(&text))
    }

    fn show(&self, value: &PathBuf) -> Value {
        value.to_string_lossy().as_ref().into()
    }
}

impl Kind<Vec<PathBuf>> for File {
    fn read(&self, value: &Value) -> Result<Vec<PathBuf>> {
        let values = one_or_more(value);
        ensure!(
            !values.is_empty(),
            "names no server; use \"all\" for every one"
        );
        values.iter().map(|value| self.read(value)).collect()
    }

    fn show(&self, value: &Vec<PathBuf>) -> Value {
        Value::Array(value.iter().map(|path| self.show(path)).collect())
    }
}

pub(super) struct Address;

impl Kind<Option<String>> for Address {
    fn read(&self, value: &Value) -> Result<Option<String>> {
        match text(value)? {
            text if text == "off" || text == "false" => Ok(None),
            text if text.starts_with("https://") || text.starts_with("http://") => Ok(Some(text)),
            text => bail!("{text:?} is neither an http(s) address nor \"off\""),
        }
    }

    fn show(&self, value: &Option<String>) -> Value {
        value.as_deref().unwrap_or("off").into()
    }
}

/// Neither `config` nor an error shows its value.
pub(super) struct Secret;

impl Kind<Option<String>> for Secret {
    fn read(&self, value: &Value) -> Result<Option<String>> {
        let text = text(value)?;
        ensure!(
            text.chars().all(|ch| ch.is_ascii_graphic()),
            "must be one word, such as \"tk_…\", or \"off\""
        );
        Ok(Some(text).filter(|text| !["", "off", "false"].contains(&text.as_str())))
    }

    fn show(&self, value: &Option<String>) -> Value {
        value.as_ref().map_or("off", |_| "(not shown)").into()
    }
}

/// A list of words, or one line of the user's own for `sh`.
pub(super) struct CommandLine;

impl Kind<Vec<String>> for CommandLine {
    fn read(&self, value: &Value) -> Result<Vec<String>> {
        match value {
            Value::Array(words) => {
                let expanded = |word| expand_home(word).to_string_lossy().into_owned();
                words
                    .iter()
                    .map(|word| {
                        word.as_str()
                            .map(expanded)
                            .context("each word must be text")
                    })
                    .collect()
            }
            line => Ok(text(line).map(|line| {
                if line == "off" {
                    Vec::new()
                } else {
                    vec!["sh".into(), "-c".into(), line]
                }
            })?),
        }
    }

    fn show(&self, value: &Vec<String>) -> Value {
        value.clone().into()
    }
}

pub(super) struct Port;

impl Kind<Option<u16>> for Port {
    fn read(&self, value: &Value) -> Result<Option<u16>> {
        let text = text(value)?;
        let port = text.parse().ok().filter(|&port| port > 0);
        ensure!(
            port.is_some() || text == "off" || text == "false",
            "{text:?} is neither a port from 1 to 65535 nor \"off\""
        );
        Ok(port)
    }

    fn show(&self, value: &Option<u16>) -> Value {
        value.map_or_else(|| "off".into(), |port| u32::from(port).into())
    }
}

/// A list, or names with commas between them.
pub(super) struct Hosts;

impl Hosts {
    fn names(value: &Value) -> Result<Vec<String>> {
        let texts: Vec<String> = one_or_more(value).iter().map(text).collect::<Result<_>>()?;
        let names = texts.iter().flat_map(|text| text.split(',')).map(str::trim);
        Ok(names
            .filter(|name| !name.is_empty())
            .map(Into::into)
            .collect())
    }
}

impl Kind<Vec<String>> for Hosts {
    fn read(&self, value: &Value) -> Result<Vec<String>> {
        let names = Self::names(value)?;
        for name in &names {
            let is_name = name
                .chars()
                .all(|ch| ch.is_ascii_alphanumeric() || ch == '.' || ch == '-');
            ensure!(
                is_name,
                "{name:?} is not a bare host name such as \"desk.example.ts.net\""
            );
        }
        Ok(names)
    }

    fn show(&self, value: &Vec<String>) -> Value {
        value.clone().into()
    }
}

impl Kind<Vec<Host>> for Hosts {
    fn read(&self, value: &Value) -> Result<Vec<Host>> {
        let mut hosts = Vec::new();
        for name in Self::names(value)? {
            let host = name.parse()?;
            ensure!(!hosts.contains(&host), "{name:?} is there twice");
            hosts.push(host);
        }
        Ok(hosts)
    }

    fn show(&self, value: &Vec<Host>) -> Value {
        value.iter().map(Host::as_str).collect::<Vec<_>>().into()
    }
}
