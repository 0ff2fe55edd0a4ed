//! `rearm`, `pause` and `unpause`.

use anyhow::{Context, Result};
use serde_json::json;

use super::args::Options;
use super::connection::Connection;
use super::output;
use crate::report::printable;
use crate::watcher::signals::Signals;
use crate::watcher::{Ask, Response, Role};

pub async fn run(ask: Ask, options: &Options) -> Result<bool> {
    let mut signals = Signals::catch()?;
    let mut connection = Connection::open(ask, Role::Errand, options).await?;
    let result = tokio::select! {
        result = await_outcome(&mut connection, options) => result,
        _ = signals.next() => Ok(false),
    };
    connection.close(result).await
}

async fn await_outcome(connection: &mut Connection, options: &Options) -> Result<bool> {
    let prefix = if options.dry_run { "(dry run) " } else { "" };
    let say = |name: &str, detail: &str| output::line(printable(&format!("{prefix}{name}: {detail}")));
    let mut response = connection.prompt().await?;
    loop {
        match response {
            Response::Outcome { session, succeeded, outcome, detail } => {
                if options.json {
                    let dry_run = options.dry_run;
                    output::json(
                        &json!({"ok": succeeded, "dry_run": dry_run, "outcome": outcome, "detail": detail, "session": session}),
                    )?;
                } else {
                    say(&session.name, &if outcome == "refused" { format!("Refused. {detail}") } else { detail })?;
                }
                return Ok(succeeded);
            }
            Response::Decision(session) if !options.json => say(&session.name, &session.detail)?,
            _ => {}
        }
        response = connection.next().await?.context("the session or the watcher ended first")?;
    }
}
