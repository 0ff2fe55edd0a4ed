//! `config`: each setting's value, and where it came from. `set` and `unset` change one.

use std::io::{self, Read};

use anyhow::{Context, Result, ensure};

use super::args::{ConfigChange, Options};
use super::failure::Usage;
use super::output;
use crate::store::{Flags, KEYS, Paths, Settings};
use crate::text::printable;

/// This is also the most that `config.toml` can hold.
const MAX_VALUE: u64 = 1 << 20;

/// It never prints the value, which may be a secret.
pub(super) fn change(change: ConfigChange, is_template: bool, options: &Options) -> Result<bool> {
    ensure!(
        !is_template,
        Usage("--template only prints, and changes no setting".into())
    );
    let (key, value) = match change {
        ConfigChange::Set {
            key,
            value,
            surplus,
        } => {
            ensure!(
                surplus.is_empty(),
                Usage("a setting takes one value; put quotes around it".into())
            );
            (key, Some(if value == "-" { read_value()? } else { value }))
        }
        ConfigChange::Unset { key } => (key, None),
    };
    let paths = Paths::find()?;
    let changed = Settings::change_in_file(&paths, &key, value.as_deref(), options.dry_run)?;
    let (file, dry_run) = (paths.config_file().display().to_string(), options.dry_run);
    // A dry run has left any old mistake in the file, so the settings may not load.
    match Settings::load(&paths, &Flags::new()) {
        Ok(settings) => {
            if let Some(source) = settings.sources.get(key.as_str()).filter(|it| **it != file) {
                output::note(format!("{source} is set here, and overrides the file."));
            }
        }
        Err(_) if dry_run => {}
        Err(_) => output::note("Another setting is wrong. `panekeep config` says which."),
    }
    if options.json {
        let report = serde_json::json!({"ok": true, "dry_run": dry_run, "key": key, "file": file, "changed": changed});
        return output::json(&report).map(|()| true);
    }
    let sentence = match (changed, value.is_some(), dry_run) {
        (false, true, _) => format!("{key} has that value already in {file}."),
        (false, false, _) => format!("{key} is not set in {file}."),
        (true, true, false) => format!("Set {key} in {file}."),
        (true, true, true) => format!("(dry run) Would set {key} in {file}."),
        (true, false, false) => format!("Removed {key} from {file}."),
        (true, false, true) => format!("(dry run) Would remove {key} from {file}."),
    };
    output::line(printable(&sentence)).map(|()| true)
}

fn read_value() -> Result<String> {
    let text = io::read_to_string(io::stdin().take(MAX_VALUE)).context("cannot read the value")?;
    ensure!(
        !text.trim().is_empty(),
        "standard input held no value; it is not passed on by --host"
    );
    ensure!(
        (text.len() as u64) < MAX_VALUE,
        "the value is larger than the limit of 1 MB"
    );
    Ok(text.trim().into())
}

pub(super) fn run(is_template: bool, options: &Options) -> Result<bool> {
    if is_template {
        let defaults = Settings::default();
        let entries: String = KEYS
            .iter()
            .map(|key| {
                format!(
                    "\n\n# {}.\n# {} = {}",
                    key.help,
                    key.name,
                    (key.get)(&defaults)
                )
            })
            .collect();
        let heading = format!(
            "# panekeep's settings, each at its default. Save this as\n# {}",
            printable(&Paths::find()?.config_file().to_string_lossy())
        );
        return output::line(heading + &entries).map(|()| true);
    }
    let settings = options.settings()?;
    if options.json {
        return output::json(
            &KEYS
                .iter()
                .map(|key| (key.name.to_owned(), (key.get)(&settings)))
                .collect::<toml::Table>(),
        )
        .map(|()| true);
    }
    let line = |key: &crate::store::Key| {
        let source = settings
            .sources
            .get(key.name)
            .map_or("default", String::as_str);
        printable(&format!(
            "{:<50} # {source}",
            format!("{} = {}", key.name, (key.get)(&settings))
        ))
    };
    output::line(KEYS.iter().map(line).collect::<Vec<_>>().join("\n")).map(|()| true)
}
