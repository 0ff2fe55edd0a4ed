//! `doctor`: everything that could stop panekeep from doing its job, each with its fix.

mod alerts;
mod buttons;
mod kept;
mod platform;
mod programs;
mod running;
pub(super) mod self_test;

use anstyle::AnsiColor;
use anyhow::Result;
use serde::Serialize;

use super::args::Options;
use super::{output, status};
use crate::import::Rival;
use crate::store::Paths;
use crate::text::printable;

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
enum Level {
    Ok,
    Note,
    Problem,
}

#[derive(Serialize)]
struct Finding {
    level: Level,
    check: &'static str,
    detail: String,
    fix: Option<String>,
}

#[derive(Default)]
struct Findings(Vec<Finding>);

pub(super) async fn run(sends_alert: bool, options: &Options) -> Result<bool> {
    let (mut findings, paths) = (Findings::default(), Paths::find()?);
    match options.settings() {
        Err(error) => findings.problem(
            "settings",
            format!("{error:#}"),
            "Correct it. `panekeep config --template` lists every setting.",
        ),
        Ok(settings) => {
            findings.ok(
                "settings",
                format!("{} changed from the defaults.", settings.sources.len()),
            );
            let installed = findings.check_programs(&settings);
            match status::fetch(options).await {
                Ok(snapshot) => {
                    findings.check_service(&snapshot);
                    findings.check_servers(&snapshot, &paths);
                    findings.check_sessions(&snapshot, &installed);
                    findings.check_hotkey(&snapshot)?;
                    findings.check_platform(&snapshot, &settings.tmux);
                }
                Err(error) => findings.problem(
                    "watcher",
                    format!("{error:#}"),
                    "Run `panekeep enable`, which starts it afresh.",
                ),
            }
            findings
                .check_alerts(&settings, &paths, sends_alert && !options.dry_run, options)
                .await;
        }
    }
    findings.check_records(&paths);
    for (rival, stop) in Rival::active() {
        findings.problem(
            "other tools",
            format!("{rival} is still active, and two watchdogs on one pane garble each other."),
            stop,
        );
    }
    let is_well = findings.are_well();
    if options.json {
        output::json(&serde_json::json!({"ok": is_well, "findings": findings.0}))?
    } else {
        output::line(findings.render())?
    }
    Ok(is_well)
}

impl Findings {
    fn are_well(&self) -> bool {
        self.0.iter().all(|finding| finding.level != Level::Problem)
    }

    fn ok(&mut self, check: &'static str, detail: impl Into<String>) {
        self.0.push(Finding {
            level: Level::Ok,
            check,
            detail: detail.into(),
            fix: None,
        });
    }

    fn note(&mut self, check: &'static str, detail: impl Into<String>, fix: impl Into<String>) {
        self.0.push(Finding {
            level: Level::Note,
            check,
            detail: detail.into(),
            fix: Some(fix.into()),
        });
    }

    fn problem(&mut self, check: &'static str, detail: impl Into<String>, fix: impl Into<String>) {
        self.0.push(Finding {
            level: Level::Problem,
            check,
            detail: detail.into(),
            fix: Some(fix.into()),
        });
    }

    fn render(&self) -> String {
        let line = |finding: &Finding| {
            let (label, colour) = match finding.level {
                Level::Ok => ("ok", AnsiColor::Green),
                Level::Note => ("note", AnsiColor::Yellow),
                Level::Problem => ("problem", AnsiColor::Red),
            };
            let (style, fix) = (
                colour.on_default(),
                finding
                    .fix
                    .as_ref()
                    .map(|fix| format!("\n{:21}{}", "", printable(fix))),
            );
            format!(
                "{style}{label:<9}{style:#}{:<12}{}{}",
                finding.check,
                printable(&finding.detail.replace('\n', " ")),
                fix.unwrap_or_default()
            )
        };
        self.0.iter().map(line).collect::<Vec<_>>().join("\n")
    }
}
