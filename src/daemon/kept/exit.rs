//! Reads what a process that has ended left behind.

use std::os::unix::process::ExitStatusExt;
use std::sync::Arc;

use crate::claude::process::Claude;
use crate::claude::server::{self, Worker};
use crate::claude::session_file::SessionFile;
use crate::claude::transcript::{self, Ending, Opening};
use crate::claude::{successor, timing};
use crate::core::{ExitCause, ExitFiles, Record, Scene};
use crate::daemon::panes::Servers;
use crate::daemon::setup::Setup;
use crate::host::{self, ProcessId};
use crate::tmux::Version;

/// `claude` is the session's own process, if that was known.
pub(super) fn left_file(record: &Record, claude: Option<&Claude>) -> Option<SessionFile> {
    let launched = record.run.as_ref().map(|run| Claude {
        id: ProcessId {
            pid: run.inner_pid.unwrap_or(run.process.pid),
            ..run.process
        },
        config_dir: record.spec.files.clone(),
    });
    claude.into_iter().chain(&launched).find_map(Claude::file)
}

/// The workers that have outlived a server's last process.
pub(super) fn orphans(record: &Record) -> Vec<Worker> {
    let of = |process| server::orphans(&record.spec.files, process, &record.serving.workers);
    record.serving.process.map(of).unwrap_or_default()
}

/// With `follows_clears`, the conversation may have been cleared while no watcher ran.
pub(super) fn read_transcripts(
    record: &Record,
    left_file: Option<SessionFile>,
    follows_clears: bool,
) -> ExitFiles {
    let (files, is_session) = (&record.spec.files, !record.spec.command_drops_arguments);
    let named = left_file
        .as_ref()
        .filter(|_| is_session)
        .and_then(|file| file.conversation.clone());
    let first = named
        .or_else(|| record.conversation.clone())
        .map(|id| (id, record.run.as_ref().and_then(|run| run.started)));
    let follows_clears = follows_clears && is_session && left_file.is_none();
    let chain = std::iter::successors(first, |(id, since)| {
        follows_clears
            .then(|| successor::of(files, id, *since))
            .flatten()
            .map(|(later, at)| (later, Some(at)))
    });
    let transcripts: Vec<Ending> = chain.map(|(id, _)| Ending::read(files, id)).collect();
    let is_resumable = transcripts
        .last()
        .is_some_and(|it| transcript::opening(files, &it.conversation) != Opening::Nothing);
    ExitFiles {
        left_file,
        transcripts,
        is_resumable,
    }
}

/// Takes the listing and the last frame as they are now, and looks at the rest later.
pub(super) fn survey(
    name: &str,
    record: Arc<Record>,
    servers: &Servers,
    setup: &Setup,
) -> impl Future<Output = Option<Scene>> + use<> {
    let place = record.place();
    let listing = place.and_then(|place| servers.listing(&place.socket));
    let pane = listing
        .zip(place)
        .and_then(|(listing, place)| listing.panes.get(&place.pane))
        .cloned();
    let hides_signals = listing
        .and_then(|listing| Version::parse(&listing.version))
        .is_some_and(Version::hides_signals);
    let last_frame = place
        .map(|place| servers.last_frame(&place.socket, place.pane))
        .unwrap_or_default();
    let (is_listed, quit_file) = (
        listing.is_some(),
        setup.paths.quit_file(record.server_name(name)),
    );
    let scene = setup.lanes.queries.run(move || {
        let is_alive = |process: ProcessId| process.look_up().is_some();
        let status = pane
            .as_ref()
            .zip(record.run.as_ref())
            .and_then(|(pane, run)| {
                // tmux 3.3 sometimes fails to collect the process, and the kernel then still has
                // its status.
                let status = pane.status.or_else(|| host::zombie_status(run.process.pid));
                let cause = status.and_then(|status| {
                    status
                        .code()
                        .map(ExitCause::Status)
                        .or(status.signal().map(ExitCause::Signal))
                });
                let cause =
                    cause.or((pane.is_dead && hides_signals).then_some(ExitCause::Signalled));
                cause.filter(|_| [0, run.process.pid].contains(&pane.pid))
            });
        Scene {
            is_shutting_down: false,
            has_quit_file: quit_file.exists(),
            is_app_running: record
                .run
                .as_ref()
                .and_then(|run| run.app)
                .is_some_and(is_alive),
            is_server_running: record
                .place()
                .and_then(|place| place.server)
                .map_or(is_listed, is_alive),
            is_pane_open: pane.is_some(),
            had_key: pane
                .and_then(|pane| pane.last_key)
                .is_some_and(|at| !at.elapsed().is_ok_and(|age| age > timing::SERVER_EXIT)),
            has_orphans: !orphans(&record).is_empty(),
            status,
            last_frame,
        }
    });
    async {
        Some(Scene {
            is_shutting_down: host::is_shutting_down().await,
            ..scene.await?
        })
    }
}
