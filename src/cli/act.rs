//! The commands that make one request and wait for its outcome.

use anyhow::{Context, Result};

use super::args::Options;
use super::connection::{Connection, WatcherStopped};
use super::output;
use crate::code::Code;
use crate::core::Command;
use crate::daemon::signals::Signals;
use crate::daemon::{Ask, Response, Role};
use crate::report::OutcomeView;
use crate::text::printable;

pub(super) async fn run(request: Ask, options: &Options) -> Result<bool> {
    Ok(ask(request, options)
        .await?
        .is_some_and(|outcome| outcome.succeeded))
}

/// Prints the outcome and returns it. `None` if a signal ended the wait.
pub(super) async fn ask(ask: Ask, options: &Options) -> Result<Option<OutcomeView>> {
    ask_until(ask, &mut Signals::catch()?, false, options).await
}

/// The same. With `will_attach`, the caller is about to put the session on this terminal.
pub(super) async fn ask_until(
    ask: Ask,
    signals: &mut Signals,
    will_attach: bool,
    options: &Options,
) -> Result<Option<OutcomeView>> {
    let mut connection = Connection::open(ask, Role::Errand, options).await?;
    let result = tokio::select! {
        result = await_outcome(&mut connection, will_attach, options) => result.map(Some),
        _ = signals.next() => Ok(None),
    };
    connection.close(result).await
}

/// Gives an order and prints nothing. Returns `None` if there was nothing to do.
pub(super) async fn order_quietly(
    command: Command,
    options: &Options,
) -> Result<Option<OutcomeView>> {
    let mut connection = Connection::open(Ask::Order(command), Role::Errand, options).await?;
    let result = async {
        let mut response = Some(connection.prompt().await?);
        loop {
            match response {
                Some(Response::Outcome(outcome)) => return Ok(Some(*outcome)),
                Some(Response::Skipped) => return Ok(None),
                Some(_) => response = connection.next().await?,
                None => return Err(WatcherStopped.into()),
            }
        }
    };
    let result = result.await;
    connection.close(result).await
}

async fn await_outcome(
    connection: &mut Connection,
    will_attach: bool,
    options: &Options,
) -> Result<OutcomeView> {
    let prefix = if options.dry_run { "(dry run) " } else { "" };
    let say =
        |name: &str, detail: &str| output::line(printable(&format!("{prefix}{name}: {detail}")));
    let mut response = connection.prompt().await?;
    loop {
        match response {
            Response::Outcome(mut outcome) => {
                outcome.dry_run = options.dry_run;
                match outcome.outcome {
                    _ if options.json => output::json(&outcome)?,
                    Code::StartupDialog if will_attach => say(
                        &outcome.session.name,
                        "It has a question for you. Attaching.",
                    )?,
                    Code::Refused => say(
                        &outcome.session.name,
                        &format!("Refused. {}", outcome.detail),
                    )?,
                    _ => say(&outcome.session.name, &outcome.detail)?,
                }
                return Ok(*outcome);
            }
            Response::Decision(session) if will_attach && session.reason == Code::StartupDialog => {
            }
            Response::Decision(session) if !options.json => say(&session.name, &session.detail)?,
            Response::Note(note) => output::note(printable(&note)),
            _ => {}
        }
        response = connection
            .next()
            .await?
            .context("the session or the watcher ended first")?;
    }
}
