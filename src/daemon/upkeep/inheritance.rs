//! The new program's side of a handover.
//!
//! The old program first runs the new one as a child, on trial. That child then takes the sessions'
//! environments, and holds them while the watcher's own process becomes the new program. So they
//! are only ever in memory, and the watcher keeps its pid, its lock and its socket.
//!
//! Two versions of panekeep meet here, so these types may only gain fields that have defaults.

use std::io::{self, BufRead, Write};
use std::os::fd::{FromRawFd, OwnedFd, RawFd};
use std::os::unix::net::{UnixListener, UnixStream};
use std::sync::Once;

use anyhow::{Context, Result};
use rustix::io::{FdFlags, fcntl_setfd};
use rustix::process::{Pid, WaitOptions, wait, waitpid};
use serde::{Deserialize, Serialize};

use crate::host::program::ANSWER_TIME;
use crate::host::{self, Environment};
use crate::store::Lock;

/// It holds an [`Invitation`]. With the prefix of a setting it would be passed on to a service.
pub(super) const VARIABLE: &str = "_PANEKEEP_HANDOVER";
/// The child prints this line when it has passed its trial, and again when it holds the
/// inheritance.
pub(super) const READY: &str = "ready to take over";

/// Each names the watcher's pid, so that no other process that inherits the variable acts on it.
#[derive(Serialize, Deserialize)]
pub(super) enum Invitation {
    Trial {
        watcher: u32,
    },
    TakeOver {
        watcher: u32,
        child: RawFd,
        lock: [RawFd; 2],
        socket: RawFd,
    },
}

/// What a watcher knows that is in none of its files.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Inheritance {
    /// Each has the name of its kept session.
    pub environments: Vec<(String, Environment)>,
}

pub(crate) struct Received {
    pub lock: Lock,
    pub socket: UnixListener,
    pub inheritance: Inheritance,
}

fn invitation() -> Option<Invitation> {
    serde_json::from_str(&std::env::var(VARIABLE).ok()?).ok()
}

/// Whether a watcher has started this process to see whether its program works.
pub(crate) fn is_on_trial() -> bool {
    let parent = std::os::unix::process::parent_id();
    matches!(invitation(), Some(Invitation::Trial { watcher }) if watcher == parent)
}

/// Says that the trial is passed, and then gives back whatever the watcher hands in. `check` runs
/// at the last moment at which the old program can still carry on.
pub(crate) fn answer_trial(check: impl FnOnce() -> Result<()>) -> Result<()> {
    let (mut output, mut line) = (io::stdout(), String::new());
    writeln!(output, "{READY}")?;
    if io::stdin().lock().read_line(&mut line)? == 0 {
        return Ok(());
    }
    // The library's own error can quote a secret.
    serde_json::from_str::<Inheritance>(&line)
        .ok()
        .context("it cannot read what the running watcher hands over")?;
    check()?;
    writeln!(output, "{READY}")?;
    Ok(output.write_all(line.as_bytes())?)
}

/// What this process held before it became this program, if it was a watcher. Only the first call
/// gives anything.
pub(crate) fn receive() -> Option<Received> {
    static FIRST: Once = Once::new();
    let mut first = None;
    FIRST.call_once(|| first = invitation());
    let Invitation::TakeOver {
        watcher,
        child,
        lock,
        socket,
    } = first?
    else {
        return None;
    };
    if watcher != std::process::id() {
        return None;
    }
    let adopt = |number| {
        // SAFETY: the old program left this descriptor open for us, and it is taken only once.
        let descriptor = unsafe { OwnedFd::from_raw_fd(number) };
        _ = fcntl_setfd(&descriptor, FdFlags::CLOEXEC);
        descriptor
    };
    let inheritance = read(adopt(child).into()).unwrap_or_else(|| {
        tracing::error!("the environments of the sessions that are down were lost in the handover");
        Inheritance::default()
    });
    collect_children();
    Some(Received {
        lock: Lock::inherit(lock.map(adopt)),
        socket: adopt(socket).into(),
        inheritance,
    })
}

fn read(child: UnixStream) -> Option<Inheritance> {
    child.set_nonblocking(false).ok()?;
    // macOS refuses this once the other end has closed, and then no read can wait.
    _ = child.set_read_timeout(Some(ANSWER_TIME));
    serde_json::from_reader(io::BufReader::new(child)).ok()
}

/// The old program's children are still ours, and would otherwise stay as zombies.
fn collect_children() {
    let children = host::children(std::process::id());
    while let Ok(Some(_)) = wait(WaitOptions::NOHANG) {}
    let pids = children.into_iter().map(|pid| pid.try_into().ok());
    for pid in pids.filter_map(|pid| Pid::from_raw(pid?)) {
        std::thread::spawn(move || waitpid(Some(pid), WaitOptions::empty()));
    }
}
