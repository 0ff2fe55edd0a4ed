//! What differs between Linux and macOS, and the machine's clock and network.

#[cfg(any(target_os = "macos", test))]
mod darwin;
mod environment;
pub(crate) mod login;
pub(crate) mod network;
#[cfg_attr(target_os = "linux", path = "linux.rs")]
#[cfg_attr(target_os = "macos", path = "macos.rs")]
mod os;
pub(crate) mod program;

use std::path::PathBuf;
use std::time::{Duration, SystemTime};

use rustix::process::{Pid, Resource, Rlimit, Signal, getrlimit, kill_process, setrlimit};
use serde::{Deserialize, Serialize};
use tokio::io::Interest;
use tokio::io::unix::AsyncFd;

pub use environment::Environment;
pub(crate) use environment::{is_inherited, is_listed};
pub(crate) use os::{
    Terminal, arguments, asleep_time, awake_time, boot_id, can_see_shutdown, children, cwd,
    desktop_power_manager, end_with_parent, has_desktop, inner_pid, is_confined, is_shutting_down,
    is_wsl, outside_service, own_processes, process, stay_awake_commands, zombie_status,
};

/// Pids are reused; a pid with its start time is not.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct ProcessId {
    pub pid: u32,
    /// In the system's own unit.
    pub start: u64,
}

/// A live process: never a zombie.
#[derive(Clone, Copy, Debug)]
pub struct Process {
    pub id: ProcessId,
    pub parent: u32,
    pub terminal: u64,
    /// Running, in the process group that its terminal's keys go to.
    pub is_foreground: bool,
    pub is_suspended: bool,
}

impl ProcessId {
    pub fn look_up(self) -> Option<Process> {
        process(self.pid).filter(|process| process.id == self)
    }

    /// Does nothing once the process has gone, whoever has its pid now.
    pub fn signal(self, signal: Signal) {
        if let Some(pid) = self
            .look_up()
            .and_then(|_| Pid::from_raw(self.pid.try_into().ok()?))
        {
            _ = kill_process(pid, signal);
        }
    }

    pub async fn exited(self) {
        // SAFETY: an `OwnedFd` is the same open descriptor for as long as it lives.
        let register =
            |notice| unsafe { AsyncFd::register_with_interest(notice, Interest::READABLE) }.ok();
        let notice = os::exit_notice(self.pid).and_then(register);
        // Checked after the notice was set up, in case the pid had already passed to another
        // process.
        if let (Some(notice), Some(_)) = (notice, self.look_up()) {
            _ = notice.readable().await;
        }
        // Linux before 5.3 gives no notice.
        while self.look_up().is_some() {
            tokio::time::sleep(Duration::from_millis(500)).await;
        }
    }

    /// Its start in clock ticks since boot, which only Linux counts.
    pub fn start_ticks(self) -> Option<u64> {
        cfg!(target_os = "linux").then_some(self.start)
    }

    /// Linux works this out from the clock as it stands now, so there it moves whenever the clock
    /// is set.
    pub fn start_time(self) -> Option<SystemTime> {
        os::start_time(self.start)
    }
}

/// As a shell does to `~` and to a word that starts with `~/`.
pub(crate) fn expand_home(text: &str) -> PathBuf {
    let rest = text.strip_prefix("~/").or((text == "~").then_some(""));
    rest.and_then(|rest| Some(std::env::home_dir()?.join(rest)))
        .unwrap_or_else(|| text.into())
}

/// Differs between two files, and once a file is replaced.
pub(crate) fn file_identity(path: &std::path::Path) -> Option<String> {
    use std::os::unix::fs::MetadataExt;
    path.metadata()
        .ok()
        .map(|file| format!("{:x}-{:x}", file.ino(), file.mtime()))
}

/// Each pane takes one, and each server of ours four. macOS starts with 256.
pub(crate) fn raise_descriptor_limit() {
    const ENOUGH: u64 = 4096;
    let limit = getrlimit(Resource::Nofile);
    if limit.current.is_some_and(|current| current < ENOUGH) {
        _ = setrlimit(
            Resource::Nofile,
            Rlimit {
                current: Some(limit.maximum.map_or(ENOUGH, |most| most.min(ENOUGH))),
                ..limit
            },
        );
    }
}

/// The process, its parent, and so on up.
pub(crate) fn ancestry(pid: u32) -> impl Iterator<Item = Process> {
    std::iter::successors(process(pid), |child| {
        process(child.parent).filter(|_| child.parent > 1)
    })
    .take(256)
}

fn split_at_nul(bytes: &[u8]) -> impl Iterator<Item = &[u8]> {
    bytes
        .split_inclusive(|&byte| byte == 0)
        .map(|part| part.strip_suffix(&[0]).unwrap_or(part))
}
