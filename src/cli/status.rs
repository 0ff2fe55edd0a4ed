//! `status`: one row for each session.

use anstyle::{AnsiColor, Style};
use anyhow::{Result, bail};

use super::args::Options;
use super::connection::{Connection, WatcherStopped};
use super::table::{self, Cell};
use super::{all_hosts, japanese, output};
use crate::code::Code;
use crate::core::Action;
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

pub(super) async fn run(options: &Options) -> Result<bool> {
    print(&fetch(options).await?, options)
}

/// The same, and it fails if a session needs its owner.
pub(super) fn check(snapshot: &Snapshot, options: &Options) -> Result<bool> {
    let is_watched = |session: &SessionView| match &session.host {
        None => snapshot.watcher.running,
        Some(host) => snapshot.hosts.iter().any(|it| {
            it.host == *host && it.watcher.as_ref().is_some_and(|watcher| watcher.running)
        }),
    };
    let is_well = snapshot
        .sessions
        .iter()
        .all(|session| is_well(session, is_watched(session)));
    match print(snapshot, options) {
        // The exit status is the answer, even if nobody reads the rest.
        Err(error) if error.is::<output::ReaderLeft>() => Ok(is_well),
        result => Ok(result? && is_well),
    }
}

/// With no watcher, whatever panekeep would do is left to the owner.
pub(super) fn is_well(session: &SessionView, is_watched: bool) -> bool {
    !session.needs_you && (is_watched || session.paused || session.action == Action::None)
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
    let (mut sessions, width) = (snapshot.sessions.clone(), table::width());
    sessions.sort_by_key(|session| !session.needs_you);
    let mut lines = match sessions.as_slice() {
        sessions if !snapshot.hosts.is_empty() => {
            all_hosts::table(sessions, &snapshot.hosts, width, options)
        }
        [] => vec![say(NO_SESSIONS, options).into()],
        sessions => table(sessions, width, options),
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
    lines.extend(snapshot.watcher.warnings());
    let watcher: String = match snapshot.watcher.pid {
        _ if snapshot.watcher.other_version => say(OTHER_VERSION, options).into(),
        Some(pid) => format!("{DIM}{} (pid {pid}).{DIM:#}", say(WATCHER_RUNS, options)),
        None => say(NO_WATCHER, options).into(),
    };
    lines.extend(table::wrap(&watcher, width));
    lines.join("\n")
}

/// The text of each row, after that of the heading.
pub(super) fn table(sessions: &[SessionView], width: usize, options: &Options) -> Vec<String> {
    let is_shown = |column: &&Column| sessions.iter().any(column.is_useful_for);
    let columns: Vec<&Column> = COLUMNS.iter().filter(is_shown).collect();
    let heading = columns
        .iter()
        .map(|column| (DIM, say(column.title, options).into()));
    let row = |session| {
        let cells = columns.iter().map(|column| (column.cell)(session, options));
        cells
            .map(|(style, text)| (style, printable(&text)))
            .collect()
    };
    let rows = [heading.collect()]
        .into_iter()
        .chain(sessions.iter().map(row));
    let paths = columns.iter().position(|column| column.title == FOLDER);
    table::lay_out(rows.collect(), paths, width)
}

struct Column {
    title: &'static str,
    /// The column is shown if this holds for any session.
    is_useful_for: fn(&SessionView) -> bool,
    cell: fn(&SessionView, &Options) -> Cell,
}

impl Column {
    const fn always(title: &'static str, cell: fn(&SessionView, &Options) -> Cell) -> Self {
        Self {
            title,
            is_useful_for: |_| true,
            cell,
        }
    }
}

const FOLDER: &str = "FOLDER";
const COLUMNS: &[Column] = &[
    Column::always("NAME", |session, _| (PLAIN.bold(), session.name.clone())),
    Column::always("KEPT", |session, options| {
        plain(Some(say(if session.kept { "yes" } else { "no" }, options)))
    }),
    Column {
        title: "PANE",
        // Each session that has a tmux server to itself is in that server's first pane.
        is_useful_for: |session| session.pane.as_ref().is_some_and(|pane| pane != "%0"),
        cell: |session, _| plain(session.pane.as_deref()),
    },
    Column::always("LINK", link_cell),
    Column::always("ACTIVITY", |session, options| {
        let activity = session.activity.map(|activity| activity.to_string());
        plain(activity.as_deref().map(|activity| say(activity, options)))
    }),
    Column::always(FOLDER, |session, _| plain(session.folder().as_deref())),
    Column::always("DETAIL", detail_cell),
];

fn plain(text: Option<&str>) -> Cell {
    (PLAIN, text.unwrap_or("-").into())
}

fn link_cell(session: &SessionView, options: &Options) -> Cell {
    let style = match session.link {
        LinkState::Active => AnsiColor::Green.on_default(),
        LinkState::Connecting | LinkState::Reconnecting => AnsiColor::Yellow.on_default(),
        LinkState::Failed => AnsiColor::Red.on_default(),
        LinkState::Off | LinkState::Unknown => DIM,
    };
    (style, say(&session.link.to_string(), options).into())
}

fn detail_cell(session: &SessionView, options: &Options) -> Cell {
    let (style, flag) = match session {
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
    (
        style,
        format!("{}{}", say(flag, options), detail(session, options)),
    )
}
