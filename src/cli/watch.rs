//! `watch` and `once`.

use std::io::{self, IsTerminal, Write};

use anyhow::{Result, bail};

use super::args::Options;
use super::connection::{Connection, WatcherStopped};
use super::{output, status};
use crate::daemon::signals::{Signal, Signals, Suspension};
use crate::daemon::{Ask, Response, Role, upkeep};
use crate::report::WatcherView;
use crate::text::printable;

pub(super) async fn watch(options: &Options) -> Result<bool> {
    if upkeep::is_on_trial() {
        return stand_trial(options).await;
    }
    let (mut signals, mut suspension) = (Signals::catch()?, Suspension::catch()?);
    loop {
        let mut connection = connect(options).await?;
        let result = tokio::select! {
            result = follow(&mut connection, &mut signals, options) => result.map(Some),
            () = suspension.asked() => Ok(None),
        };
        // tmux can hold up a pane whose output a suspended watcher does not read, so we leave
        // first.
        match connection.close(result).await? {
            Some(succeeded) => return Ok(succeeded),
            None => suspension.suspend()?,
        }
    }
}

/// Shows the running watcher that this program can read its settings, its files and its sessions.
async fn stand_trial(options: &Options) -> Result<bool> {
    let mut connection = Connection::alone(Ask::Status, Role::Look, options).await?;
    let status = connection.next().await;
    connection.close(status).await?.ok_or(WatcherStopped)?;
    upkeep::answer_trial(|| options.settings().map(drop))?;
    Ok(true)
}

async fn connect(options: &Options) -> Result<Connection> {
    let connection = match options.dry_run {
        true => Connection::open(Ask::Decisions, Role::Look, options).await?,
        false => Connection::alone(Ask::Decisions, Role::Watch, options).await?,
    };
    match (&connection.local, options.dry_run) {
        (Some(watcher), false) => {
            watcher.follow_own_files();
            tracing::info!("started (pid {})", std::process::id())
        }
        (Some(_), true) => tracing::info!("dry run: no key will be sent"),
        (None, _) => {
            tracing::info!("dry run: these are the decisions of the watcher that is running")
        }
    }
    Ok(connection)
}

async fn follow(
    connection: &mut Connection,
    signals: &mut Signals,
    options: &Options,
) -> Result<bool> {
    let had_terminal = io::stderr().is_terminal();
    let mut spool = (options.json && !options.dry_run).then(|| output::spool(io::stdout()));
    loop {
        tokio::select! {
            signal = signals.next() => match (signal, &connection.local) {
                // SIGHUP also comes when the terminal closes, and nobody expects the watcher to
                // type on unseen.
                (Signal::Reload, Some(watcher)) if io::stderr().is_terminal() == had_terminal => watcher.reload(),
                _ => return Ok(true),
            },
            response = connection.next() => match response? {
                Some(Response::Decision(session)) if options.json => match &mut spool {
                    Some((out, _)) => out.write_all((serde_json::to_string(&session)? + "\n").as_bytes())?,
                    None => output::json(&session)?,
                },
                Some(Response::Decision(session)) if options.dry_run => {
                    output::line(printable(&format!("{}: {}: {}", session.name, session.reason, status::detail(&session, options))))?;
                }
                Some(_) => {}
                None => bail!(WatcherStopped),
            },
        }
    }
}

pub(super) async fn once(options: &Options) -> Result<bool> {
    if options.dry_run {
        return status::run(options).await;
    }
    let mut signals = Signals::catch()?;
    let mut connection = Connection::alone(Ask::Settle, Role::Watch, options).await?;
    let result = tokio::select! {
        result = settle(&mut connection, options) => result,
        _ = signals.next() => Ok(false),
    };
    connection.close(result).await
}

async fn settle(connection: &mut Connection, options: &Options) -> Result<bool> {
    let mut all_succeeded = true;
    loop {
        match connection.next().await?.ok_or(WatcherStopped)? {
            Response::Outcome(outcome) => {
                all_succeeded &= outcome.succeeded;
                if !options.json {
                    output::line(printable(&format!(
                        "{}: {}",
                        outcome.session.name, outcome.detail
                    )))?;
                }
            }
            Response::Snapshot(mut snapshot) => {
                // That watcher was this command, which is about to end.
                snapshot.watcher = WatcherView::default();
                return Ok(status::print(&snapshot, options)? && all_succeeded);
            }
            _ => {}
        }
    }
}
