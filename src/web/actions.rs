//! Turns a button into the request that the same command would send. None can carry text or
//! arguments for Claude Code.

use anyhow::{Context, Result, bail, ensure};
use serde::Deserialize;

use super::Site;
use crate::core::{Changes, Command, free_name};
use crate::daemon::{Ask, NewSession, Response};
use crate::host;
use crate::report::OutcomeView;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Fields {
    action: Action,
    name: String,
    #[serde(default)]
    folder: String,
    #[serde(default)]
    confirmed: bool,
}

#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
enum Action {
    Rearm,
    Pause,
    Unpause,
    Keep,
    Start,
    Stop,
    Restart,
    New,
}

/// Waits for the outcome. A browser that leaves first withdraws a re-arm or a restart, as Ctrl+C
/// does.
pub(super) async fn perform(site: &Site, fields: Fields) -> Result<OutcomeView> {
    let Fields {
        action,
        name,
        folder,
        confirmed,
    } = fields;
    let ask = match action {
        Action::Rearm => {
            // The card may be out of date, and a re-arm would disconnect a link that has come back.
            let is_on = site
                .snapshot()
                .await?
                .sessions
                .iter()
                .any(|session| session.name == name && session.link.is_on());
            ensure!(
                confirmed || !is_on,
                "its link is on again, so nothing was done"
            );
            Ask::Order(Command::Rearm { target: name })
        }
        Action::Pause => Ask::Order(Command::Pause {
            target: name,
            duration: None,
        }),
        Action::Unpause => Ask::Order(Command::Unpause { target: name }),
        Action::Keep => Ask::Order(Command::Keep {
            target: Some(name),
            changes: Changes::default(),
        }),
        Action::Start => Ask::Order(Command::Start {
            target: name,
            environment: None,
        }),
        Action::Stop => Ask::Order(Command::Stop {
            target: name,
            at_once: true,
        }),
        Action::Restart => Ask::Order(Command::Restart {
            target: name,
            at_once: false,
        }),
        Action::New => {
            let folder = host::expand_home(folder.trim());
            ensure!(
                folder.is_absolute(),
                "give the folder's whole path, starting with / or ~"
            );
            // The name becomes the title, which is an argument, so only its slug is used.
            let slug = free_name(&name, |_| false);
            let session = NewSession::plain(
                slug,
                &folder,
                host::login::environment(&site.program).await?,
            )?;
            Ask::New(session.into())
        }
    };
    let mut responses = site.watcher.ask(ask);
    loop {
        match responses
            .recv()
            .await
            .context("the session or the watcher ended first")?
        {
            Response::Outcome(outcome) => return Ok(*outcome),
            Response::Error(error) => bail!(error),
            _ => {}
        }
    }
}
