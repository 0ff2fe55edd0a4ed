//! `status`: one row for each session.

use anstyle::{AnsiColor, Style};
use anyhow::{Result, bail};
use comfy_table::{ContentLineStyle, Table, TableStyle};

use super::args::Options;
use super::connection::{Connection, WatcherStopped};
use super::{all_hosts, japanese, output};
use crate::code::Code;
use crate::daemon::socket::OtherVersion;
use crate::daemon::{Ask, Response, Role};
use crate::report::{LinkState, SessionView, Snapshot, WatcherView};
use crate::text::printable;

pub(super) const NO_SESSIONS: &str = "No Claude Code session was found.";
pub(super) const NO_WATCHER: &str = "No watcher is running, so nothing will be re-armed or revived. Start one with `panekeep enable`.";
pub(super) const OTHER_VERSION: &str = "The watcher is another version of panekeep, so it was not asked. Restart it with `panekeep enable`.";
pub(super) const WATCHER_RUNS: &str = "The watcher is running";

const PLAIN: Style = Style::new();
const DIM: Style = Style::new().dimmed();
const ALARM: Style = AnsiColor::Red.on_default().bold();
/// No cell can hold a control character, so one can mark where a cell ends.
const BETWEEN_CELLS: char = '\t';

pub(super) async fn run(options: &Options) -> Result<bool> {
    print(&fetch(options).await?, options)
}

pub(super) async fn fetch(options: &Options) -> Result<Snapshot> {
    let error = match receive(Connection::open(Ask::Status, Role::Look, options).await).await {
        Err(error) if calls_for_own_look(&error) => error,
        result => return result,
    };
    let mut snapshot = receive(Connection::alone(Ask::Status, Role::Look, options).await).await?;
    if let Ok(OtherVersion { pid, version }) = error.downcast() {
        snapshot.watcher = WatcherView {
            running: true,
            pid,
            version,
            other_version: true,
            ..WatcherView::default()
        };
    }
    Ok(snapshot)
}

/// Whether the watcher could not be asked, so that the command should look for itself.
pub(super) fn calls_for_own_look(error: &anyhow::Error) -> bool {
    error.is::<WatcherStopped>() || error.is::<OtherVersion>()
}

async fn receive(connection: Result<Connection>) -> Result<Snapshot> {
    let mut connection = connection?;
    let response = connection.prompt().await;
    let Response::Snapshot(snapshot) = connection.close(response).await? else {
        bail!("the watcher sent no status")
    };
    Ok(snapshot)
}

/// `Ok(false)` if no server could be read and some could not.
pub(super) fn print(snapshot: &Snapshot, options: &Options) -> Result<bool> {
    if options.json {
        output::json(snapshot)?;
    } else {
        output::line(render(snapshot, options))?;
    }
    Ok(snapshot.servers.is_empty() || snapshot.servers.iter().any(|server| server.error.is_none()))
}

fn say<'a>(english: &'a str, options: &Options) -> &'a str {
    if options.is_japanese() {
        japanese::word(english)
    } else {
        english
    }
}

pub(super) fn detail(session: &SessionView, options: &Options) -> String {
    if options.is_japanese() {
        japanese::detail(session)
    } else {
        session.detail.clone()
    }
}

fn render(snapshot: &Snapshot, options: &Options) -> String {
    let mut lines = match snapshot.sessions.as_slice() {
        _ if !snapshot.hosts.is_empty() => all_hosts::table(snapshot, options),
        [] => vec![say(NO_SESSIONS, options).into()],
        sessions => table(sessions, options),
    };
    lines.push(String::new());
    for server in &snapshot.servers {
        lines.extend(server.error.iter().map(|error| {
            format!(
                "{ALARM}{}{ALARM:#}: {}",
                printable(&server.socket),
                printable(error)
            )
        }));
    }
    lines.push(match snapshot.watcher.pid {
        _ if snapshot.watcher.other_version => say(OTHER_VERSION, options).into(),
        Some(pid) => format!("{DIM}{} (pid {pid}).{DIM:#}", say(WATCHER_RUNS, options)),
        None => say(NO_WATCHER, options).into(),
    });
    lines.join("\n")
}

pub(super) fn table(sessions: &[SessionView], options: &Options) -> Vec<String> {
    let header = if options.is_japanese() {
        japanese::HEADER
    } else {
        [
            "NAME", "KEPT", "PANE", "LINK", "ACTIVITY", "FOLDER", "DETAIL",
        ]
    }
    .map(|title| (DIM, title.to_owned()));
    let rows: Vec<_> = std::iter::once(header)
        .chain(sessions.iter().map(|session| cells(session, options)))
        .collect();
    // comfy-table would count colour codes as width, so it gets plain text, and each cell is
    // coloured afterwards. The last column stays out of it, so that a line does not end in padding.
    let mut layout = Table::new();
    layout.load_style(
        TableStyle::new().content_lines(ContentLineStyle::none().junction(BETWEEN_CELLS)),
    );
    layout.add_rows(
        rows.iter()
            .map(|[aligned @ .., _]| aligned.iter().map(|(_, text)| text)),
    );
    for column in layout.column_iter_mut() {
        column.set_padding((0, 2));
    }
    let colour = |(line, row): (String, &[(Style, String); 7])| {
        let mut laid_out = line.split(BETWEEN_CELLS);
        let cells = row.iter().map(|(style, text)| {
            let padding = laid_out
                .next()
                .and_then(|cell| cell.strip_prefix(text))
                .unwrap_or_default();
            format!("{style}{text}{style:#}{padding}")
        });
        cells.collect()
    };
    layout.lines().zip(&rows).map(colour).collect()
}

fn cells(session: &SessionView, options: &Options) -> [(Style, String); 7] {
    let link_style = match session.link {
        LinkState::Active => AnsiColor::Green.on_default(),
        LinkState::Connecting | LinkState::Reconnecting => AnsiColor::Yellow.on_default(),
        LinkState::Failed => AnsiColor::Red.on_default(),
        LinkState::Off | LinkState::Unknown => DIM,
    };
    let (detail_style, flag) = match session {
        SessionView {
            needs_you: true, ..
        } => (ALARM, "Needs you: "),
        SessionView {
            paused: true,
            reason,
            ..
        } if *reason != Code::Paused => (PLAIN, "Paused. "),
        _ => (PLAIN, ""),
    };
    [
        (PLAIN.bold(), session.name.clone()),
        (
            PLAIN,
            say(if session.kept { "yes" } else { "no" }, options).into(),
        ),
        (PLAIN, session.pane.clone().unwrap_or_else(|| "-".into())),
        (link_style, say(&session.link.to_string(), options).into()),
        (
            PLAIN,
            session.activity.map_or("-".into(), |activity| {
                say(&activity.to_string(), options).into()
            }),
        ),
        (PLAIN, session.folder().unwrap_or_else(|| "-".into())),
        (
            detail_style,
            format!("{}{}", say(flag, options), detail(session, options)),
        ),
    ]
    .map(|(style, text)| (style, printable(&text)))
}
