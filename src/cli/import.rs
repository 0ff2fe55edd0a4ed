//! `import`: settings and sessions from other watchdogs.

use std::path::Path;

use anyhow::{Context, Result};
use serde::Serialize;

use super::args::Options;
use super::{act, output, status};
use crate::host::Environment;
use crate::import::{self, Foreign, Rival, Step, Takeover};
use crate::store::{Paths, Records, Settings};
use crate::text::printable;

#[derive(Default, Serialize)]
struct Report {
    dry_run: bool,
    settings: toml::Table,
    sessions: Vec<serde_json::Value>,
    notes: Vec<String>,
    errors: Vec<String>,
}

pub(super) async fn run(options: &Options) -> Result<bool> {
    let mut report = Report {
        dry_run: options.dry_run,
        ..Report::default()
    };
    let complaint = |file: &Path, error: anyhow::Error| format!("{}: {error:#}", file.display());
    match import::cckeep_settings() {
        Some(Ok((settings, notes))) => {
            report.settings =
                Settings::add_to_file(&Paths::find()?, settings.clone(), options.dry_run)?;
            let kept = settings
                .keys()
                .filter(|key| !report.settings.contains_key(*key));
            report.notes = notes
                .into_iter()
                .chain(kept.map(|key| format!("`{key}` is set already, and stays as it is")))
                .collect();
        }
        Some(Err(error)) => report.errors.push(format!("{error:#}")),
        None => {}
    }
    let mut takeover = None;
    for (file, foreign) in import::sessions() {
        match async { import(foreign?, &mut takeover, options).await }.await {
            Ok(session) => report.sessions.push(session),
            Err(error) => report.errors.push(complaint(&file, error)),
        }
    }
    report.notes.extend(Rival::active().map(|(rival, stop)| {
        format!("{rival} is still active, and two watchdogs on one pane garble each other. To stop it: {stop}")
    }));
    if !report.settings.is_empty() && !options.dry_run {
        super::service::reload_watcher(options).await;
    }
    if options.json {
        output::json(&report)?
    } else {
        output::line(report.render())?
    }
    Ok(report.errors.is_empty())
}

/// `takeover` is made for the first entry, and shared by the rest.
async fn import(
    foreign: Foreign,
    takeover: &mut Option<Takeover>,
    options: &Options,
) -> Result<serde_json::Value> {
    let takeover = match takeover {
        Some(takeover) => takeover,
        none => {
            let records = Records::new(&Paths::find()?).load_all().into_iter();
            let readable = records.filter_map(|(name, record)| Some((name, record.ok()?)));
            none.insert(Takeover::new(
                readable,
                status::fetch(options).await?.sessions,
            ))
        }
    };
    let (name, detail) =
        match takeover.plan(&foreign, &Environment::ours(), &options.settings()?.claude)? {
            Step::Nothing(name) => (name, "It is kept already."),
            Step::Order(command, detail) => {
                let outcome = act::order_quietly(*command, options)
                    .await?
                    .context("the watcher sent no outcome")?;
                (takeover.note(&foreign, outcome.session), detail)
            }
        };
    Ok(serde_json::json!({
        "name": name, "from": foreign.from, "cwd": foreign.folder, "title": foreign.title, "mode": foreign.mode,
        "conversation": foreign.conversation, "detail": detail,
    }))
}

impl Report {
    fn render(&self) -> String {
        let text = |session: &serde_json::Value, key: &str| {
            session[key].as_str().unwrap_or_default().to_owned()
        };
        let settings = self
            .settings
            .iter()
            .map(|(key, value)| format!("From cckeep: {key} = {value}"));
        let sessions = self.sessions.iter().map(|it| {
            let mode = it["mode"]
                .as_str()
                .map(|mode| format!(", in {mode} mode"))
                .unwrap_or_default();
            format!(
                "From {}: {} in {}{mode}. {}",
                text(it, "from"),
                text(it, "name"),
                text(it, "cwd"),
                text(it, "detail")
            )
        });
        let errors = self
            .errors
            .iter()
            .map(|error| format!("Not imported: {error}"));
        let mut lines: Vec<String> = settings
            .chain(sessions)
            .chain(self.notes.clone())
            .chain(errors)
            .map(|line| printable(&line))
            .collect();
        match (lines.is_empty(), self.dry_run) {
            (true, _) => {
                lines.push("Nothing of cckeep's, claude-rc's or waterbear's was found.".into())
            }
            (false, true) => lines.push("(dry run) Nothing was changed.".into()),
            (false, false) => {}
        }
        lines.join("\n")
    }
}
