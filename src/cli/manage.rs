//! `new`, and the other commands for kept sessions that are more than one request.

use std::io::{self, IsTerminal};
use std::process::Command;

use anyhow::{Context, Result, bail, ensure};

use super::args::{New, Options};
use super::{act, attach, background, details, launcher, output, rejoin, status};
use crate::claude::preferences::Preferences;
use crate::claude::trust;
use crate::core::{Command as Order, Phase};
use crate::daemon::signals::Signals;
use crate::daemon::{Ask, NewSession};
use crate::host::Environment;
use crate::host::program::{ANSWER_TIME, output_within};
use crate::report::RestartRule;
use crate::store::{Paths, Records};
use crate::text::printable;

pub(super) async fn new(new: New, options: &Options) -> Result<bool> {
    let plain = NewSession::plain(
        new.name,
        &new.dir.unwrap_or_else(|| ".".into()),
        Environment::ours(),
    )?;
    if trust::will_ask(&plain.folder, Preferences::folder(&plain.environment)) {
        let folder = printable(&plain.folder.to_string_lossy());
        output::note(format!(
            "Claude Code has not been told to trust {folder}. It will ask, and has no link until you answer in the session."
        ));
    }
    let session = NewSession {
        launcher: launcher::check(new.session.launcher)?,
        title: new.session.title,
        mode: new.session.mode,
        wake: new.session.wake,
        resume_wake: new.session.resume_wake,
        restarts_always: new.session.restart == Some(RestartRule::Always),
        reuses: new.reuse,
        arguments: new.session.claude_args,
        ..plain
    };
    let rejoined = match new.rejoin {
        true => rejoin::find(&session, options).await?,
        false => None,
    };
    let ask = match rejoined {
        Some(target) => Ask::Order(Order::Start {
            target,
            environment: None,
        }),
        None => Ask::New(session.into()),
    };
    background::ensure_watcher(options).await?;
    let is_on_terminal = io::stdin().is_terminal() && io::stdout().is_terminal();
    let will_attach = is_on_terminal && !new.detach && !options.json && !options.dry_run;
    let Some(outcome) = act::ask_until(ask, &mut Signals::catch()?, will_attach, options).await?
    else {
        return Ok(false);
    };
    if let (Some(url), false) = (&outcome.session.url, options.json) {
        output::address(url)?;
    }
    if will_attach && outcome.session.pid.is_some() {
        return attach::enter(&outcome.session, options);
    }
    Ok(outcome.succeeded)
}

pub(super) async fn restart(target: String, at_once: bool, options: &Options) -> Result<bool> {
    background::ensure_watcher(options).await?;
    // The order itself says best what is wrong with a name.
    if options.dry_run
        && let Ok(details) = details::launch_on_request(target.clone(), options).await
        && let Some(revival) = details.revival.filter(|revival| revival.runs.is_none())
    {
        let risks = revival.risks.iter().filter(|risk| risk.is_blocking);
        let risks: Vec<String> = risks.map(ToString::to_string).collect();
        bail!(
            "(dry run) {} would not be restarted. {}",
            details.session.name,
            risks.join(" ")
        );
    }
    act::run(Ask::Order(Order::Restart { target, at_once }), options).await
}

/// Restarts each kept session that runs an older Claude Code than the one installed, one at a time.
pub(super) async fn restart_outdated(at_once: bool, options: &Options) -> Result<bool> {
    let program = options.settings()?.claude;
    let printed = output_within(Command::new(&program).arg("--version"), ANSWER_TIME)
        .with_context(|| format!("cannot run {}", program.display()))?;
    let installed = crate::claude::session_file::release(&String::from_utf8_lossy(&printed.stdout));
    ensure!(
        !installed.is_empty(),
        "`{} --version` gave no version",
        program.display()
    );
    let mut outdated = status::fetch(options).await?.sessions;
    outdated.retain(|session| {
        session.kept
            && session
                .claude
                .as_deref()
                .is_some_and(|version| crate::claude::session_file::release(version) < installed)
    });
    if outdated.is_empty() {
        output::note("No kept session runs an older Claude Code.");
        return Ok(true);
    }
    for session in outdated {
        // One that does not come back is a reason not to touch the rest.
        if !restart(session.name, at_once, options).await? {
            return Ok(false);
        }
    }
    Ok(true)
}

pub(super) async fn collect(options: &Options) -> Result<bool> {
    let mut records = Records::new(&Paths::find()?).load_all();
    records.retain(|(_, record)| {
        record.as_ref().is_ok_and(|record| {
            matches!(
                record.life.lifecycle.phase,
                Phase::Stopped(_) | Phase::Stuck(_)
            )
        })
    });
    records.sort_by(|(a, _), (b, _)| a.cmp(b));
    let mut names = Vec::new();
    for (target, _) in records {
        let outcome = act::order_quietly(
            Order::Remove {
                target,
                only_if_empty: true,
            },
            options,
        )
        .await?;
        names.extend(outcome.map(|outcome| outcome.session.name));
    }
    match (options.json, names.is_empty()) {
        (true, _) => {
            output::json(&serde_json::json!({"removed": names, "dry_run": options.dry_run}))
        }
        (false, true) => output::line("Every kept session has something to resume, or is running."),
        (false, false) => output::line(format!(
            "{} {}.",
            if options.dry_run {
                "(dry run) Would drop"
            } else {
                "Dropped"
            },
            names.join(", ")
        )),
    }
    .map(|()| true)
}
