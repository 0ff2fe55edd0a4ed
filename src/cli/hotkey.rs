//! `hotkey`: the key binding that re-arms a link past a draft or a turn.

use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde::Serialize;

use super::args::{Options, Switch};
use super::{output, status};
use crate::claude::preferences::Preferences;
use crate::claude::process::{self, Claude};
use crate::claude::{hotkey, keybindings};
use crate::host::{self, Environment};
use crate::report::Snapshot;
use crate::store::{self, Paths, Records};
use crate::text::printable;

/// One of Claude Code's config folders, as a command leaves it.
#[derive(Serialize)]
pub(super) struct Binding {
    pub file: PathBuf,
    /// This key runs `/remote-control`.
    pub key: Option<String>,
    changed: bool,
    /// Claude Code has yet to ask its question on the first use of the command.
    awaits_confirmation: bool,
    pub error: Option<String>,
}

pub(super) async fn run(switch: Option<Switch>, options: &Options) -> Result<bool> {
    let bindings = apply(switch, &status::fetch(options).await?, options.dry_run)?;
    let is_ok = bindings.iter().all(|binding| binding.error.is_none());
    if options.json {
        output::json(
            &serde_json::json!({"ok": is_ok, "dry_run": options.dry_run, "files": bindings}),
        )?;
        return Ok(is_ok);
    }
    let prefix = if options.dry_run { "(dry run) " } else { "" };
    for binding in &bindings {
        let line = printable(&format!(
            "{prefix}{}: {}",
            binding.file.display(),
            binding.describe(switch)
        ));
        if binding.error.is_some() {
            output::note(line)
        } else {
            output::line(line)?
        }
    }
    Ok(is_ok)
}

/// Without a switch, it only reads. A fault in one folder does not keep it from the others.
pub(super) fn apply(
    switch: Option<Switch>,
    snapshot: &Snapshot,
    dry_run: bool,
) -> Result<Vec<Binding>> {
    let apply_in = |(folder, preferences): (PathBuf, Option<PathBuf>)| {
        let file = keybindings::path(&folder);
        let (key, changed, error) = match edit(&file, switch, dry_run) {
            Ok((key, changed)) => (key, changed, None),
            Err(error) => (None, false, Some(format!("{error:#}"))),
        };
        let has_confirmed = || {
            preferences
                .as_deref()
                .and_then(Preferences::load)
                .is_some_and(|it| it.remote_dialog_seen)
        };
        Binding {
            awaits_confirmation: key.is_some() && !has_confirmed(),
            file,
            key,
            changed,
            error,
        }
    };
    Ok(folders_in_use(snapshot)?
        .into_iter()
        .map(apply_in)
        .collect())
}

impl Binding {
    fn describe(&self, switch: Option<Switch>) -> String {
        let Some(key) = &self.key else {
            return match &self.error {
                Some(error) => format!("Left as it was: {error}."),
                None if self.changed => "Removed the hotkey.".into(),
                None => "No hotkey, so a draft or a turn holds up a re-arm. `panekeep hotkey on` adds one.".into(),
            };
        };
        let state = match switch {
            Some(Switch::Off) => {
                format!("{key} is your own binding, so it stays and panekeep uses it.")
            }
            _ if self.changed => {
                format!("Bound {key} to /remote-control, to re-arm past a draft or a turn.")
            }
            _ => format!("{key} runs /remote-control, and re-arms past a draft or a turn."),
        };
        let caveat = " Claude Code has yet to ask its first-use question, so until then panekeep waits for an empty, idle composer. Run /remote-control once in a session whose link is off, and answer it.";
        state + if self.awaits_confirmation { caveat } else { "" }
    }
}

/// Returns the key that is bound afterwards, and whether the file changes.
fn edit(file: &Path, switch: Option<Switch>, dry_run: bool) -> Result<(Option<String>, bool)> {
    let old = match store::read_up_to(file, 1) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => String::new(),
        bytes => String::from_utf8(bytes?).context("it is not UTF-8 text")?,
    };
    let chord = hotkey::bound_chord(&old).context("Claude Code cannot read it either")?;
    let new = match switch {
        Some(Switch::On) => hotkey::bind(&old)?,
        Some(Switch::Off) if !old.trim().is_empty() => hotkey::unbind(&old)?,
        _ => return Ok((chord, false)),
    };
    if new.text != old && !dry_run {
        store::write_in_place(file, &new.text).context("it cannot be written")?;
    }
    Ok((new.chord, new.text != old))
}

/// Each config folder comes with the folder that has its preferences.
fn folders_in_use(snapshot: &Snapshot) -> Result<BTreeMap<PathBuf, Option<PathBuf>>> {
    let preferences =
        |environment: &Environment| Preferences::folder(environment).map(Path::to_owned);
    let ours = Environment::ours();
    let own = process::config_dir(&ours).map(|folder| (folder, preferences(&ours)));
    let running = snapshot.sessions.iter().filter_map(|session| {
        let claude = Claude::assume(host::process(session.pid?)?.id)?;
        Some((
            claude.config_dir,
            preferences(&Environment::of(claude.id.pid)?),
        ))
    });
    let records = Records::new(&Paths::find()?)
        .load_all()
        .into_iter()
        .filter_map(|(_, record)| record.ok());
    let kept = records.map(|record| {
        (
            record.spec.files.clone(),
            record.spec.preferences_folder().map(Path::to_owned),
        )
    });
    // A folder that has gone is in use by nobody.
    let others = kept.chain(running).filter(|(folder, _)| folder.is_dir());
    Ok(others
        .chain(own)
        .map(|(folder, preferences)| (folder.canonicalize().unwrap_or(folder), preferences))
        .collect())
}
