//! `doctor --self-test`: the main job, done on a stand-in by this very program.

mod scratch;
mod trial;

use std::path::Path;
use std::time::Duration;

use anyhow::{Result, bail, ensure};
use futures_util::future::join_all;
use serde_json::json;
use tokio::time::Instant;

use super::Findings;
use crate::cli::args::Options;
use crate::cli::output;
use crate::daemon::signals::Signals;
use crate::store::Settings;
use crate::text::printable;
use crate::tmux::Feed;
use trial::{Check, Trial};

/// This leaves time to clean up within 30 s.
const TIME_LIMIT: Duration = Duration::from_secs(25);

pub(in crate::cli) async fn run(options: &Options) -> Result<bool> {
    ensure!(
        !options.dry_run,
        "the self-test has no dry run; it changes nothing outside its scratch folder"
    );
    let (began, mut signals) = (Instant::now(), Signals::catch()?);
    let (mut findings, mut log) = (Findings::default(), Vec::new());
    // This is the one setting of the user's that counts.
    let tmux = options
        .settings()
        .unwrap_or_else(|_| Settings::default())
        .tmux;
    findings.check_tmux(&tmux);
    if findings.are_well() {
        tokio::select! {
            result = try_feeds(&tmux, began + TIME_LIMIT, &mut findings) => log = result?,
            _ = signals.next() => bail!("the self-test was interrupted"),
        }
    }
    let (is_well, seconds) = (findings.are_well(), began.elapsed().as_secs_f64());
    let (version, system) = (env!("CARGO_PKG_VERSION"), system());
    if options.json {
        output::json(&json!({
            "ok": is_well, "version": version, "system": system, "seconds": seconds,
            "findings": findings.0, "log": log,
        }))?;
    } else {
        output::line(format!("panekeep {version} on {system}\n"))?;
        output::line(findings.render())?;
        if !log.is_empty() {
            output::line(format!("\nThe watcher's log:\n{}", log.join("\n")))?;
        }
        let verdict = if is_well { "passed in" } else { "failed after" };
        output::line(format!("\nThe self-test {verdict} {seconds:.1} s."))?;
    }
    Ok(is_well)
}

/// Returns the end of the watcher's log for each feed that has failed.
async fn try_feeds(tmux: &Path, deadline: Instant, findings: &mut Findings) -> Result<Vec<String>> {
    let mut trials = [
        Trial::new(Feed::Control, tmux)?,
        Trial::new(Feed::Tap, tmux)?,
    ];
    let outcomes = join_all(trials.iter_mut().map(|trial| trial.run(deadline))).await;
    let mut log = Vec::new();
    for (trial, outcomes) in trials.iter().zip(outcomes) {
        let (feed, mut outcomes) = (trial.feed, outcomes.into_iter());
        for check in Check::ALL {
            match outcomes.next() {
                Some(Ok(detail)) => findings.ok(check.name(), format!("{feed}: {detail}")),
                Some(Err(error)) => {
                    findings.problem(
                        check.name(),
                        format!("{feed}: {error:#}"),
                        "Paste this report into a bug.",
                    );
                    let lines = trial.scratch.log().into_iter();
                    log.extend(lines.map(|line| format!("{feed}: {}", printable(&line))));
                }
                None => findings.note(
                    check.name(),
                    format!("{feed}: Not tried."),
                    "It needs the check before it.",
                ),
            }
        }
    }
    Ok(log)
}

/// This leaves out the host's name, since the report is for others to read.
fn system() -> String {
    let system = rustix::system::uname();
    [system.sysname(), system.release(), system.machine()]
        .map(|part| part.to_string_lossy())
        .join(" ")
}
