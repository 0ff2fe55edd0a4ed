//! What differs between Linux and macOS, and the machine's clock and network.

pub mod network;
#[cfg_attr(target_os = "linux", path = "linux.rs")]
#[cfg_attr(target_os = "macos", path = "macos.rs")]
mod os;

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;

use serde::{Deserialize, Serialize};

pub use os::{arguments, awake_time, children, cwd, end_with_parent, process};

/// Pids are reused; a pid with its start time is not.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ProcessId {
    pub pid: u32,
    /// In the system's own unit.
    pub start: u64,
}

/// A live process: never a zombie.
#[derive(Clone, Copy, Debug)]
pub struct Process {
    pub id: ProcessId,
    pub terminal: u64,
    /// Running, in the process group that its terminal's keys go to.
    pub is_foreground: bool,
}

impl ProcessId {
    pub fn look_up(self) -> Option<Process> {
        process(self.pid).filter(|process| process.id == self)
    }

    /// Whether `start`, as another program recorded it, can be this process's. Only Linux has one agreed unit.
    pub fn may_have_started_at(self, start: u64) -> bool {
        !cfg!(target_os = "linux") || self.start == start
    }
}

/// One variable from the environment that a process started with. The rest is dropped unread.
pub fn variable(pid: u32, name: &str) -> Option<OsString> {
    let environment = os::environment(pid);
    let value = split_at_nul(&environment).find_map(|pair| pair.strip_prefix(name.as_bytes())?.strip_prefix(b"="))?;
    Some(OsStr::from_bytes(value).into())
}

fn split_at_nul(bytes: &[u8]) -> impl Iterator<Item = &[u8]> {
    bytes.split_inclusive(|&byte| byte == 0).map(|part| part.strip_suffix(&[0]).unwrap_or(part))
}
