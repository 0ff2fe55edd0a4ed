//! Settings come from the defaults, `config.toml`, `PANEKEEP_<KEY>` and flags. Each overrides those
//! before it.

mod editing;
mod keys;
mod values;

use std::collections::BTreeMap;
use std::io;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use toml::{Table, Value};
use toml_edit::{Document, DocumentMut};

pub(crate) use keys::{KEYS, Key};
pub(crate) use values::parse_duration;

use super::{Paths, read_text, write_in_place};
use crate::claude::Mode;
use crate::core::Rules;
use crate::remote::Host;
use crate::tmux::Feed;

/// Variables with our prefix that are not settings.
const OTHER_VARIABLES: [&str; 2] = ["home", "log"];

/// `keys.rs` says what each setting means.
#[derive(Clone, PartialEq)]
pub(crate) struct Settings {
    pub feed: Option<Feed>,
    pub sockets: Vec<PathBuf>,
    pub tmux: PathBuf,
    pub rescan: Duration,
    pub reachability_url: Option<String>,
    pub claude: PathBuf,
    pub mode: Option<Mode>,
    pub keeps_all: bool,
    pub revives_in_place: bool,
    pub keep_awake: bool,
    pub auto_continue: bool,
    pub restart_after_outage: bool,
    pub resume_dialog: ResumeAnswer,
    pub alert_after: Duration,
    pub channels: Channels,
    pub heartbeat_url: Option<String>,
    pub heartbeat_every: Duration,
    pub page: PageSettings,
    pub rules: Rules,
    /// Where each value came from, if not from its default.
    pub sources: BTreeMap<&'static str, String>,
}

#[derive(Clone, Default, PartialEq)]
pub struct Channels {
    pub desktop: Option<bool>,
    pub ntfy_url: Option<String>,
    pub ntfy_token: Option<String>,
    /// With `None`, only a topic that strangers cannot read gets buttons.
    pub ntfy_buttons: Option<bool>,
    pub webhook_url: Option<String>,
    pub command: Vec<String>,
}

#[derive(Clone, Default, PartialEq)]
pub(crate) struct PageSettings {
    pub port: Option<u16>,
    pub hosts: Vec<String>,
    /// The `hosts` setting, which `status --all-hosts` also reads.
    pub machines: Vec<Host>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum ResumeAnswer {
    Full,
    Summary,
    Ask,
}

/// Settings from the command line, by key, which a reload keeps.
pub(crate) type Flags = Table;

impl Default for Settings {
    fn default() -> Self {
        Self {
            feed: None,
            sockets: vec![Self::ALL_SOCKETS.into()],
            tmux: "tmux".into(),
            rescan: Duration::from_secs(30),
            reachability_url: Some(crate::claude::SERVICE_URL.into()),
            claude: "claude".into(),
            mode: None,
            keeps_all: false,
            revives_in_place: true,
            keep_awake: true,
            auto_continue: false,
            restart_after_outage: false,
            resume_dialog: ResumeAnswer::Full,
            alert_after: Duration::from_secs(600),
            channels: Channels::default(),
            heartbeat_url: None,
            heartbeat_every: Duration::from_secs(300),
            page: PageSettings::default(),
            rules: Rules::default(),
            sources: BTreeMap::new(),
        }
    }
}

impl Settings {
    pub(crate) const ALL_SOCKETS: &str = "all";

    pub(crate) fn load(paths: &Paths, flags: &Flags) -> Result<Self> {
        let (mut settings, file) = (Self::default(), paths.config_file());
        let source = file.display().to_string();
        let text = read_file(&file).context(source.clone())?;
        let table = text
            .parse::<Table>()
            .map_err(|error| syntax_error(&text, error.span(), error.message()));
        for (key, value) in table.context(source.clone())? {
            settings.set(&key, &value, &source)?;
        }
        for (name, value) in std::env::vars_os() {
            let Some(key) = name
                .to_str()
                .and_then(|name| name.strip_prefix("PANEKEEP_"))
                .map(str::to_lowercase)
            else {
                continue;
            };
            match keys::find(&key) {
                _ if value.is_empty() || OTHER_VARIABLES.contains(&key.as_str()) => {}
                Ok(_) => settings.set(
                    &key,
                    &value.to_string_lossy().as_ref().into(),
                    &name.display().to_string(),
                )?,
                // The environment is shared with other programs and other versions of this one.
                Err(error) => tracing::warn!("{} is ignored: {error}", name.display()),
            }
        }
        flags
            .iter()
            .try_for_each(|(key, value)| settings.set(key, value, "a flag"))?;
        Ok(settings)
    }

    pub(crate) fn set(&mut self, name: &str, value: &Value, source: &str) -> Result<()> {
        let key = keys::find(name).context(source.to_owned())?;
        (key.set)(self, value).with_context(|| format!("{source}: `{name}`"))?;
        self.sources.insert(key.name, source.into());
        Ok(())
    }

    /// Appends those of these settings that the file does not have yet, and returns them.
    pub(crate) fn add_to_file(paths: &Paths, mut additions: Table, dry_run: bool) -> Result<Table> {
        let file = paths.config_file();
        let mut document = read_file(&file)
            .and_then(|text| Ok(parse(&text)?.into_mut()))
            .with_context(|| file.display().to_string())?;
        additions.retain(|key, _| !document.contains_key(key));
        if !dry_run && !additions.is_empty() {
            append(&mut document, &additions)?;
            write_in_place(&file, &document.to_string())
                .with_context(|| format!("cannot write {}", file.display()))?;
        }
        Ok(additions)
    }
}

fn append(document: &mut DocumentMut, additions: &Table) -> Result<()> {
    let mut additions: DocumentMut = additions.to_string().parse()?;
    // toml_edit would put the new settings above the comments that end the file, and so part those
    // from their setting.
    if let Some((mut first, _)) = additions.iter_mut().next() {
        first.leaf_decor_mut().set_prefix(format!(
            "{}\n",
            document.trailing().as_str().unwrap_or_default()
        ));
        document.set_trailing("");
    }
    for (key, item) in additions
        .iter()
        .filter_map(|(name, _)| additions.get_key_value(name))
    {
        document.insert_formatted(key, item.clone());
    }
    Ok(())
}

fn parse(text: &str) -> Result<Document<&str>> {
    Document::parse(text).map_err(|error| syntax_error(text, error.span(), error.message()))
}

/// The parser's own message quotes the line, which may hold a secret.
fn syntax_error(text: &str, span: Option<Range<usize>>, message: &str) -> anyhow::Error {
    let before = text.get(..span.unwrap_or_default().start);
    anyhow!(
        "line {}: {message}",
        before.unwrap_or_default().matches('\n').count() + 1
    )
}

/// A missing file counts as an empty one.
fn read_file(path: &Path) -> Result<String> {
    match read_text(path) {
        Err(error)
            if error
                .downcast_ref::<io::Error>()
                .is_some_and(|error| error.kind() == io::ErrorKind::NotFound) =>
        {
            Ok(String::new())
        }
        text => text,
    }
}
