//! Has a watcher that hangs ended, so that its service manager starts another.
//!
//! systemd does that itself. launchd cannot, so its agent sets the same `WATCHDOG_USEC`, and the
//! watcher starts a guard: a child that kills it when its signs of life stop.

use std::io::{self, ErrorKind, Read, Write};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::process::Stdio;
use std::time::Duration;

use anyhow::{Context, Result};
use rustix::process::Signal;
use sd_notify::NotifyState;

use crate::core::Moment;
use crate::daemon::setup::Setup;
use crate::host;

/// The hidden subcommand that runs [`guard`].
pub(crate) const HELPER_COMMAND: &str = "guard-watcher";
/// The guard counts silent spells and reads no clock, so a sleep of the machine uses up only one.
const SPELLS: u32 = 4;

pub(in crate::daemon) struct Watchdog {
    /// The next sign of life is wanted then.
    pub due_at: Moment,
    period: Duration,
    /// With `None`, systemd listens, or the guard could not be started.
    guard: Option<UnixStream>,
}

impl Watchdog {
    /// There is none unless the service's file asks for one.
    pub(in crate::daemon) fn start(setup: &Setup) -> Option<Self> {
        let limit = sd_notify::watchdog_enabled()?;
        let guard = std::env::var_os("NOTIFY_SOCKET").is_none().then(|| {
            start_guard(setup)
                .inspect_err(|error| tracing::warn!("a hang will not be noticed: {error}"))
                .ok()
        });
        Some(Self {
            due_at: Moment::ZERO,
            period: limit / 2,
            guard: guard.flatten(),
        })
    }

    pub(in crate::daemon) fn give_sign_of_life(&mut self, now: Moment) {
        self.due_at = now + self.period;
        match &mut self.guard {
            Some(guard) => _ = guard.write(b"."),
            None => _ = sd_notify::notify(&[NotifyState::Watchdog]),
        }
    }
}

fn start_guard(setup: &Setup) -> io::Result<UnixStream> {
    let (ours, theirs) = UnixStream::pair()?;
    ours.set_nonblocking(true)?;
    tokio::process::Command::new(&setup.program)
        .args([HELPER_COMMAND, &std::process::id().to_string()])
        .stdin(OwnedFd::from(theirs))
        .stdout(Stdio::null())
        .spawn()?;
    Ok(ours)
}

/// Runs in the guard, until the watcher closes its input or has to be killed.
pub(crate) fn guard(pid: u32) -> Result<()> {
    let limit = sd_notify::watchdog_enabled().context("only a watcher starts its guard")?;
    let watcher = host::process(pid).filter(|_| pid == std::os::unix::process::parent_id());
    let Some(watcher) = watcher else {
        return Ok(());
    };
    let mut signs = UnixStream::from(io::stdin().as_fd().try_clone_to_owned()?);
    signs.set_read_timeout(Some(limit / SPELLS))?;
    let mut silent_spells = 0;
    while silent_spells < SPELLS {
        match signs.read(&mut [0; 64]).map_err(|error| error.kind()) {
            Ok(1..) => silent_spells = 0,
            Err(ErrorKind::WouldBlock | ErrorKind::TimedOut) => silent_spells += 1,
            Err(ErrorKind::Interrupted) => {}
            Ok(0) | Err(_) => return Ok(()),
        }
    }
    // The kill comes first, because the log may be what the watcher hangs on.
    watcher.id.signal(Signal::KILL);
    tracing::error!(
        "the watcher (pid {pid}) gave no sign of life for {}, and was killed",
        humantime::format_duration(limit)
    );
    Ok(())
}
