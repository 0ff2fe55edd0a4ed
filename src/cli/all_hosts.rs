//! `status --all-hosts`: this machine's sessions, and those of every machine in `hosts`.

use anyhow::{Result, ensure};
use futures_util::future::join_all;
use unicode_width::UnicodeWidthStr;

use super::args::Options;
use super::status;
use crate::remote::Machine;
use crate::report::Snapshot;

const HERE: &str = "(local)";

pub(super) async fn fetch(options: &Options) -> Result<Snapshot> {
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
pub(super) fn table(snapshot: &Snapshot, options: &Options) -> Vec<String> {
    let names = snapshot.hosts.iter().map(|view| view.host.as_str());
    let width = names.fold(HERE.width(), |width, name| width.max(name.width()));
    let row =
        |host: &str, rest: &str| format!("{host}{}  {rest}", " ".repeat(width - host.width()));
    let sessions = &snapshot.sessions;
    let hosts = sessions.iter().map(|it| it.host.as_deref().unwrap_or(HERE));
    let rows = (["HOST"].into_iter().chain(hosts))
        .zip(status::table(sessions, options))
        .map(|(host, rest)| row(host, &rest));
    let notes = snapshot.hosts.iter().filter_map(|view| {
        let is_empty = !sessions
            .iter()
            .any(|it| it.host.as_ref() == Some(&view.host));
        let note = (view.detail.as_deref()).or(is_empty.then_some(status::NO_SESSIONS))?;
        Some(row(&view.host, note))
    });
    rows.chain(notes).collect()
}
