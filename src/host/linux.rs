use std::ffi::{OsStr, OsString};
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::time::Duration;

use rustix::process::{Signal, set_parent_process_death_signal};
use rustix::time::{ClockId, clock_gettime};

use super::{Process, ProcessId, split_at_nul};

pub fn process(pid: u32) -> Option<Process> {
    let stat = fs::read(format!("/proc/{pid}/stat")).ok()?;
    // The name before this bracket can hold anything. Fields are numbered as in proc_pid_stat(5).
    let fields: Vec<&str> =
        str::from_utf8(&stat[memchr::memrchr(b')', &stat)? + 1..]).ok()?.split_whitespace().collect();
    let field = |number: usize| fields.get(number - 3).copied();
    let (state, group, terminal, foreground_group) = (field(3)?, field(5)?, field(7)?, field(8)?);
    (!matches!(state, "Z" | "X")).then_some(Process {
        id: ProcessId { pid, start: field(22)?.parse().ok()? },
        terminal: terminal.parse::<i64>().ok()? as u64,
        is_foreground: group == foreground_group && !matches!(state, "T" | "t"),
    })
}

pub fn children(pid: u32) -> Vec<u32> {
    let threads = fs::read_dir(format!("/proc/{pid}/task")).into_iter().flatten().flatten();
    let lists: String = threads.filter_map(|thread| fs::read_to_string(thread.path().join("children")).ok()).collect();
    lists.split_whitespace().filter_map(|pid| pid.parse().ok()).collect()
}

pub fn arguments(pid: u32) -> Vec<OsString> {
    let line = fs::read(format!("/proc/{pid}/cmdline")).unwrap_or_default();
    split_at_nul(&line).map(|argument| OsStr::from_bytes(argument).into()).collect()
}

pub fn environment(pid: u32) -> Vec<u8> {
    fs::read(format!("/proc/{pid}/environ")).unwrap_or_default()
}

pub fn cwd(pid: u32) -> Option<PathBuf> {
    fs::read_link(format!("/proc/{pid}/cwd")).ok()
}

/// Time since boot, less time asleep. The same for every process.
pub fn awake_time() -> Duration {
    clock_gettime(ClockId::Monotonic).try_into().unwrap_or_default()
}

/// Has the kernel end the child if we are killed.
pub fn end_with_parent(command: &mut tokio::process::Command) {
    // SAFETY: the closure makes one system call, and allocates nothing.
    unsafe { command.pre_exec(|| Ok(set_parent_process_death_signal(Some(Signal::KILL))?)) };
}
