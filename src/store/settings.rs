//! Defaults, then `config.toml`, then `PANEKEEP_<KEY>`, then flags.

use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail, ensure};
use toml::Value;

use super::Paths;
use crate::claude::arguments::Mode;
use crate::policy::Rules;
use crate::tmux::Feed;

const MAX_FILE_BYTES: u64 = 1 << 20;
const MAX_DURATION: Duration = Duration::from_secs(366 * 24 * 3600);
/// Variables with our prefix that are not settings.
const OTHER_VARIABLES: [&str; 2] = ["home", "log"];

#[derive(Clone, Debug, PartialEq)]
pub struct Settings {
    /// `None` picks by each server's version.
    pub feed: Option<Feed>,
    /// Names, paths, and `all` for every server that can be found.
    pub sockets: Vec<PathBuf>,
    pub tmux: PathBuf,
    pub rescan: Duration,
    /// `None` takes the network to be up.
    pub reachability_url: Option<String>,
    pub claude: PathBuf,
    pub mode: Option<Mode>,
    pub keeps_all: bool,
    pub keep_awake: bool,
    pub restart_after_outage: bool,
    pub resume_dialog: ResumeAnswer,
    pub rules: Rules,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ResumeAnswer {
    Full,
    Summary,
    Ask,
}

/// Settings from the command line, which a reload keeps.
#[derive(Clone, Debug, Default)]
pub struct Flags {
    pub feed: Option<String>,
    pub sockets: Vec<PathBuf>,
}

const RESUME_ANSWERS: &[(&str, ResumeAnswer)] =
    &[("full", ResumeAnswer::Full), ("summary", ResumeAnswer::Summary), ("ask", ResumeAnswer::Ask)];

type Setter = fn(&mut Settings, &Value) -> Result<()>;

const KEYS: &[(&str, Setter)] = &[
    ("claude", |to, value| path(value).map(|path| to.claude = path)),
    ("mode", |to, value| mode(value).map(|mode| to.mode = Some(mode))),
    ("keep", |to, value| one_of(value, &[("chosen", false), ("all", true)]).map(|all| to.keeps_all = all)),
    ("keep_awake", |to, value| switch(value).map(|on| to.keep_awake = on)),
    ("restart_after_outage", |to, value| switch(value).map(|on| to.restart_after_outage = on)),
    ("resume_dialog", |to, value| one_of(value, RESUME_ANSWERS).map(|answer| to.resume_dialog = answer)),
    ("settle", |to, value| duration(value).map(|time| to.rules.settle = time)),
    ("stagger", |to, value| duration(value).map(|time| to.rules.stagger = time)),
    ("login_grace", |to, value| duration(value).map(|time| to.rules.login_grace = time)),
    ("quick_death", |to, value| duration(value).map(|time| to.rules.quick_death = time)),
    ("max_quick_deaths", |to, value| count(value).map(|count| to.rules.max_quick_deaths = count)),
    ("long_outage", |to, value| duration(value).map(|time| to.rules.long_outage = time)),
    ("outage_grace", |to, value| duration(value).map(|time| to.rules.outage_grace = time)),
    ("frozen_after", |to, value| duration(value).map(|time| to.rules.frozen_after = time)),
    ("send_expires_after", |to, value| duration(value).map(|time| to.rules.send_expires_after = time)),
    ("feed", |to, value| feed(value).map(|feed| to.feed = feed)),
    ("socket", |to, value| sockets(value).map(|sockets| to.sockets = sockets)),
    ("tmux", |to, value| path(value).map(|path| to.tmux = path)),
    ("rescan", |to, value| period(value).map(|period| to.rescan = period)),
    ("reachability_url", |to, value| url(value).map(|url| to.reachability_url = url)),
    ("quiet", |to, value| duration(value).map(|time| to.rules.quiet = time)),
    ("wind_down", |to, value| duration(value).map(|time| to.rules.wind_down = time)),
    ("lost_after", |to, value| duration(value).map(|time| to.rules.lost_after = time)),
    ("stuck_after", |to, value| duration(value).map(|time| to.rules.stuck_after = time)),
    ("cooldown", |to, value| duration(value).map(|time| to.rules.cooldown = time)),
    ("max_attempts", |to, value| count(value).map(|count| to.rules.max_attempts = count)),
    ("outage_ends_after", |to, value| duration(value).map(|time| to.rules.outage_ends_after = time)),
    ("retry_every", |to, value| period(value).map(|period| to.rules.retry_every = period)),
];

impl Default for Settings {
    fn default() -> Self {
        Self {
            feed: None,
            sockets: vec![Self::ALL_SOCKETS.into()],
            tmux: "tmux".into(),
            rescan: Duration::from_secs(30),
            reachability_url: Some("https://api.anthropic.com/".into()),
            claude: "claude".into(),
            mode: None,
            keeps_all: false,
            keep_awake: true,
            restart_after_outage: false,
            resume_dialog: ResumeAnswer::Full,
            rules: Rules::default(),
        }
    }
}

impl Settings {
    pub const ALL_SOCKETS: &str = "all";

    pub fn load(paths: &Paths, flags: &Flags) -> Result<Self> {
        let mut settings = Self::default();
        let file = paths.config_file();
        settings.read_file(&file).with_context(|| file.display().to_string())?;
        for (name, value) in std::env::vars_os() {
            let Some(key) = name.to_str().and_then(|name| name.strip_prefix("PANEKEEP_")).map(str::to_lowercase) else {
                continue;
            };
            if value.is_empty() || OTHER_VARIABLES.contains(&key.as_str()) {
                continue;
            }
            match setter(&key) {
                Ok(set) => {
                    set(&mut settings, &value.to_string_lossy().as_ref().into()).context(name.display().to_string())?
                }
                // The environment is shared with other programs and other versions of this one.
                Err(error) => tracing::warn!("{} is ignored: {error}", name.display()),
            }
        }
        if let Some(name) = &flags.feed {
            settings.feed = feed(&name.as_str().into())?;
        }
        if !flags.sockets.is_empty() {
            settings.sockets.clone_from(&flags.sockets);
        }
        Ok(settings)
    }

    fn read_file(&mut self, path: &Path) -> Result<()> {
        let file = match std::fs::File::open(path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(()),
            file => file?,
        };
        let mut bytes = Vec::new();
        file.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes)?;
        ensure!(bytes.len() as u64 <= MAX_FILE_BYTES, "larger than the limit of {MAX_FILE_BYTES} bytes");
        let text = str::from_utf8(&bytes).context("not UTF-8 text; save it again as UTF-8")?;
        for (key, value) in text.parse::<toml::Table>()? {
            setter(&key)?(self, &value).with_context(|| format!("`{key}`"))?;
        }
        Ok(())
    }

    /// `90`, `90s` or `1m 30s`.
    pub fn parse_duration(text: &str) -> Result<Duration> {
        let parsed = match text.trim().parse() {
            Ok(seconds) => Duration::try_from_secs_f64(seconds).ok(),
            Err(_) => humantime::parse_duration(text.trim()).ok(),
        };
        let duration = parsed.ok_or_else(|| anyhow!("{text:?} is not a duration such as \"90s\", \"5m\" or \"1h\""))?;
        ensure!(duration <= MAX_DURATION, "{text:?} is longer than the limit of one year");
        Ok(duration)
    }
}

fn setter(key: &str) -> Result<Setter> {
    let (nearest, set) =
        KEYS.iter().min_by_key(|(known, _)| strsim::osa_distance(known, &key.to_lowercase())).unwrap_or(&KEYS[0]);
    ensure!(*nearest == key, "there is no setting `{}`; did you mean `{nearest}`?", key.escape_debug());
    Ok(*set)
}

/// The environment has only text, so a number in the file is read as its text too.
fn text(value: &Value) -> Result<String> {
    match value {
        Value::String(text) => Ok(text.clone()),
        Value::Integer(number) => Ok(number.to_string()),
        Value::Float(number) => Ok(number.to_string()),
        Value::Boolean(flag) => Ok(flag.to_string()),
        other => bail!("expected one value, not a {}", other.type_str()),
    }
}

fn duration(value: &Value) -> Result<Duration> {
    Settings::parse_duration(&text(value)?)
}

fn period(value: &Value) -> Result<Duration> {
    Some(duration(value)?).filter(|&period| period >= Duration::from_millis(100)).context("must be at least 100ms")
}

fn count(value: &Value) -> Result<u32> {
    let text = text(value)?;
    text.trim()
        .parse()
        .ok()
        .filter(|&count| count > 0)
        .with_context(|| format!("{text:?} is not a whole number from 1 up"))
}

fn one_of<T: Copy>(value: &Value, choices: &[(&str, T)]) -> Result<T> {
    let text = text(value)?;
    let chosen = choices.iter().find(|(name, _)| name.eq_ignore_ascii_case(text.trim())).map(|&(_, choice)| choice);
    chosen.with_context(|| {
        format!("{text:?} is not one of {:?}", choices.iter().map(|(name, _)| name).collect::<Vec<_>>())
    })
}

fn feed(value: &Value) -> Result<Option<Feed>> {
    one_of(value, &[("auto", None), ("control", Some(Feed::Control)), ("tap", Some(Feed::Tap))])
}

fn switch(value: &Value) -> Result<bool> {
    one_of(value, &[("true", true), ("false", false), ("on", true), ("off", false), ("1", true), ("0", false)])
}

fn mode(value: &Value) -> Result<Mode> {
    let text = text(value)?;
    Mode::named(&text).with_context(|| format!("{text:?} is not a permission mode such as \"plan\" or \"acceptEdits\""))
}

fn path(value: &Value) -> Result<PathBuf> {
    let text = text(value)?;
    ensure!(!text.is_empty(), "must not be empty");
    Ok(text.strip_prefix("~/").and_then(|rest| Some(std::env::home_dir()?.join(rest))).unwrap_or_else(|| text.into()))
}

fn sockets(value: &Value) -> Result<Vec<PathBuf>> {
    let values = value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice);
    ensure!(!values.is_empty(), "names no server; use \"all\" for every one");
    values.iter().map(path).collect()
}

fn url(value: &Value) -> Result<Option<String>> {
    match text(value)? {
        text if text == "off" || text == "false" => Ok(None),
        text if text.starts_with("https://") || text.starts_with("http://") => Ok(Some(text)),
        text => bail!("{text:?} is neither an http(s) address nor \"off\""),
    }
}
