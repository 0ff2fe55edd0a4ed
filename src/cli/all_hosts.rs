//! `status --all-hosts`: this machine's sessions, and those of every machine in `hosts`.

use anyhow::{Result, ensure};
use futures_util::future::join_all;
use unicode_width::UnicodeWidthStr;

use super::args::Options;
use super::{status, table};
use crate::remote::Machine;
use crate::report::{HostView, SessionView, Snapshot};

const HERE: &str = "(local)";
const GAP: usize = 2;

pub(super) async fn run(check: bool, options: &Options) -> Result<bool> {
    let show = if check { status::check } else { status::print };
    show(&fetch(options).await?, options)
}

async fn fetch(options: &Options) -> Result<Snapshot> {
    let hosts = options.settings()?.page.machines;
    ensure!(
        !hosts.is_empty(),
        "there is no other machine to ask; name yours in the `hosts` setting"
    );
    ensure!(
        options.socket.is_empty(),
        "--socket names a server on one machine, so it cannot go with --all-hosts"
    );
    let others = join_all(hosts.iter().map(Machine::ask));
    let (snapshot, others) = tokio::join!(status::fetch(options), others);
    Ok(Machine::join(snapshot?, others))
}

/// The sessions' table with a first column for the machine, and a row for each machine that has
/// something wrong or no session.
pub(super) fn table(
    sessions: &[SessionView],
    hosts: &[HostView],
    width: usize,
    options: &Options,
) -> Vec<String> {
    let names = hosts.iter().map(|view| view.host.width());
    let column = names.fold(HERE.width(), usize::max) + GAP;
    let (rest, indent) = (
        width.saturating_sub(column).max(1),
        format!("\n{}", " ".repeat(column)),
    );
    let row = |host: &str, text: &str| {
        let padding = " ".repeat(column - host.width());
        format!("{host}{padding}{}", text.replace('\n', &indent))
    };
    let labels = sessions.iter().map(|it| it.host.as_deref().unwrap_or(HERE));
    let texts = match sessions {
        [] => Vec::new(),
        _ => status::table(sessions, rest, options),
    };
    let rows = (["HOST"].into_iter().chain(labels))
        .zip(texts)
        .map(|(host, text)| row(host, &text));
    let notes = hosts.iter().filter_map(|view| {
        let is_empty = !sessions
            .iter()
            .any(|it| it.host.as_ref() == Some(&view.host));
        let note = (view.detail.as_deref()).or(is_empty.then_some(status::NO_SESSIONS))?;
        Some(row(&view.host, &table::wrap(note, rest).join("\n")))
    });
    rows.chain(notes).collect()
}
