//! Starts a watcher for the commands that are no use without one.

use std::io::{Read, Seek};
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Result, bail};

use super::args::Options;
use super::connection::LOCK_POLL;
use super::output;
use crate::daemon::socket::{self, Peer};
use crate::host::Environment;
use crate::host::program::lasting_path;
use crate::service;
use crate::store::{Paths, private_file};

const START_TIME: Duration = Duration::from_secs(5);
const HANDOVER_TIME: Duration = Duration::from_secs(60);

/// Who answers on the socket.
#[derive(PartialEq)]
enum Presence {
    Nobody,
    Transient,
    Watcher,
}

pub(super) async fn ensure_watcher(options: &Options) -> Result<()> {
    let paths = Paths::find()?;
    if options.dry_run || presence(&paths).await == Presence::Watcher {
        return Ok(());
    }
    options.settings()?;
    let manager = service::manager();
    if manager.is_enabled() && manager.load().is_ok() && await_watcher(&paths).await {
        return Ok(());
    }
    paths.create_state_folder()?;
    let mut log = private_file()
        .read(true)
        .write(true)
        .truncate(true)
        .open(paths.background_log())?;
    let mut environment = watcher_environment()?;
    // The journal has the rest.
    environment.set("PANEKEEP_LOG", Some("warn".as_ref()));
    let mut command = Command::new(lasting_path()?);
    environment.give_to(&mut command);
    command.arg("watch").args(options.words()).current_dir("/");
    command
        .stdin(Stdio::null())
        .stdout(Stdio::null())
        .stderr(log.try_clone()?);
    // SAFETY: the closure makes one system call, and allocates nothing.
    unsafe { command.pre_exec(|| Ok(rustix::process::setsid().map(drop)?)) };
    let child = command.spawn()?;
    // Ours may lose the lock to one that another command has just started, which serves as well.
    if await_watcher(&paths).await {
        output::note(format!(
            "Started a watcher in the background (pid {}).",
            child.id()
        ));
        return Ok(());
    }
    let mut complaint = String::new();
    log.rewind()
        .and_then(|()| log.read_to_string(&mut complaint))?;
    bail!("the watcher did not start: {}", complaint.trim())
}

pub(super) async fn await_watcher(paths: &Paths) -> bool {
    let began = Instant::now();
    let mut deadline = began + START_TIME;
    while Instant::now() < deadline {
        match presence(paths).await {
            Presence::Watcher => return true,
            // The watcher waits for that process to finish its orders.
            Presence::Transient if began.elapsed() < HANDOVER_TIME => {
                deadline = Instant::now() + START_TIME
            }
            _ => {}
        }
        tokio::time::sleep(LOCK_POLL).await;
    }
    false
}

/// A watcher that is suspended or of another version counts as one, and the request that follows
/// says what is wrong.
async fn presence(paths: &Paths) -> Presence {
    match tokio::time::timeout(Duration::from_secs(1), socket::send(paths, None)).await {
        Ok(None) => Presence::Nobody,
        Ok(Some((Peer::Transient, _))) => Presence::Transient,
        _ => Presence::Watcher,
    }
}

pub(super) fn watcher_environment() -> Result<Environment> {
    let mut environment = Environment::ours().for_watcher();
    let home = environment
        .get("PANEKEEP_HOME")
        .map(std::path::absolute)
        .transpose()?;
    environment.set(
        "PANEKEEP_HOME",
        home.as_deref().map(std::path::Path::as_os_str),
    );
    Ok(environment)
}

pub(super) fn warn_of_reboot(options: &Options) {
    if !options.dry_run && !service::manager().is_enabled() {
        output::note(
            "No service starts the watcher after a reboot. `panekeep enable` sets one up.",
        );
    }
}
