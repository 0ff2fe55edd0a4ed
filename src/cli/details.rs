//! `status NAME` and `url NAME`, which look at one session.

use anstyle::Style;
use anyhow::{Result, bail};

use super::args::Options;
use super::connection::Connection;
use super::{output, status};
use crate::daemon::{Ask, Response, Role};
use crate::report::{Details, RevivalView, SessionView};
use crate::text::printable;

const DIM: Style = Style::new().dimmed();

/// A label, and a value unless the row is left out.
type Row = (&'static str, Option<String>);

pub(super) async fn show(target: String, checks: bool, options: &Options) -> Result<bool> {
    let details = revival(target, options).await?;
    let is_well = !checks
        || super::status::is_well(
            &details.session,
            super::status::fetch(options).await?.watcher.running,
        );
    if options.json {
        return output::json(&details).map(|()| is_well);
    }
    let mut rows = session_rows(&details.session, options);
    rows.extend(details.revival.into_iter().flat_map(revival_rows));
    for (label, value) in rows {
        if let Some(value) = value {
            output::line(format!("{DIM}{label:<15}{DIM:#}{}", printable(&value)))?;
        }
    }
    Ok(is_well)
}

pub(super) async fn print_address(target: String, options: &Options) -> Result<bool> {
    let session = find(target, options).await?;
    let Some(url) = session.url.as_ref().filter(|_| session.link.is_on()) else {
        bail!("{} has no address now. {}", session.name, session.detail)
    };
    match options.json {
        true => output::json(&serde_json::json!({"name": session.name, "url": url}))?,
        false => output::address(url)?,
    }
    Ok(true)
}

pub(super) async fn find(target: String, options: &Options) -> Result<SessionView> {
    Ok(fetch(target, false, false, options).await?.session)
}

pub(super) async fn revival(target: String, options: &Options) -> Result<Details> {
    fetch(target, true, false, options).await
}

/// The owner's own request gets past some of what stops a revival, such as a takeover.
pub(super) async fn launch_on_request(target: String, options: &Options) -> Result<Details> {
    fetch(target, true, true, options).await
}

async fn fetch(
    target: String,
    previews: bool,
    is_asked: bool,
    options: &Options,
) -> Result<Details> {
    let ask = Ask::Details {
        target,
        previews,
        is_asked,
    };
    match receive(Connection::open(ask.clone(), Role::Look, options).await).await {
        Err(error) if status::calls_for_own_look(&error) => {
            receive(Connection::alone(ask, Role::Look, options).await).await
        }
        result => result,
    }
}

async fn receive(connection: Result<Connection>) -> Result<Details> {
    let mut connection = connection?;
    let response = match connection.prompt().await {
        // A login shell can take longer than a prompt answer may.
        Ok(Response::Accepted) => connection.next().await,
        response => response.map(Some),
    };
    let Some(Response::Details(details)) = connection.close(response).await? else {
        bail!("the watcher sent no status")
    };
    Ok(*details)
}

fn session_rows(session: &SessionView, options: &Options) -> Vec<Row> {
    let heading = if session.needs_you {
        "Needs you"
    } else {
        "Status"
    };
    let place = session.pane.as_ref().zip(session.socket.as_ref());
    let hold = session
        .hold
        .as_ref()
        .filter(|hold| hold.reason != session.reason);
    vec![
        ("Name", Some(session.name.clone())),
        ("Id", Some(session.id.clone())),
        (heading, Some(status::detail(session, options))),
        ("Workers", session.workers.map(|count| count.to_string())),
        ("Link", Some(session.link.to_string())),
        ("Address", session.url.clone()),
        ("Activity", session.activity.map(|it| it.to_string())),
        ("Hold", hold.map(|hold| hold.detail.clone())),
        ("Folder", session.cwd.clone()),
        ("Conversation", session.conversation.clone()),
        ("Process", session.pid.map(|pid| pid.to_string())),
        ("Claude Code", session.claude.clone()),
        (
            "Pane",
            place.map(|(pane, socket)| format!("{pane} on {socket}")),
        ),
        ("Kept", Some(if session.kept { "yes" } else { "no" }.into())),
        ("Title", session.title.clone()),
    ]
}

fn revival_rows(revival: RevivalView) -> Vec<Row> {
    let mut rows = vec![
        ("Mode", revival.mode.and_then(option_value)),
        ("Arguments", command_line(&revival.arguments)),
        ("First prompt", revival.wake),
        ("Resume prompt", revival.resume_wake),
        ("Restart", option_value(revival.restart)),
        ("Command", revival.command),
        ("Env file", revival.env_file),
        (
            "Auto-continue",
            revival.auto_continue.map(|it| it.to_string()),
        ),
        ("Would run", revival.runs.as_deref().and_then(command_line)),
    ];
    rows.extend(revival.risks.into_iter().map(|risk| {
        let label = if risk.is_blocking {
            "Would stop it"
        } else {
            "Note"
        };
        (label, Some(risk.to_string()))
    }));
    rows
}

/// The value as its option takes it.
fn option_value(value: impl clap::ValueEnum) -> Option<String> {
    Some(value.to_possible_value()?.get_name().into())
}

fn command_line(words: &[String]) -> Option<String> {
    let line = shlex::try_join(words.iter().map(String::as_str)).ok();
    line.filter(|line| !line.is_empty())
}
