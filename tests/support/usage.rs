//! What a process costs, as Linux counts it.

// Each binary uses its own part of this.
#![allow(dead_code)]

use std::fs;
use std::time::Duration;

fn of_threads(pid: u32, file: &str) -> impl Iterator<Item = String> {
    let threads = fs::read_dir(format!("/proc/{pid}/task")).into_iter().flatten().flatten();
    threads.filter_map(move |thread| fs::read_to_string(thread.path().join(file)).ok())
}

fn field(status: &str, name: &str) -> u64 {
    status.lines().find_map(|line| line.strip_prefix(name)?.split_whitespace().next()?.parse().ok()).unwrap_or(0)
}

pub fn resident_kb(pid: u32) -> u64 {
    field(&fs::read_to_string(format!("/proc/{pid}/status")).unwrap(), "VmRSS:")
}

pub fn descriptors(pid: u32) -> u64 {
    fs::read_dir(format!("/proc/{pid}/fd")).unwrap().count() as u64
}

pub fn children(pid: u32) -> Vec<u32> {
    of_threads(pid, "children").collect::<String>().split_whitespace().map(|child| child.parse().unwrap()).collect()
}

/// Its live threads' time on a core.
pub fn cpu(pid: u32) -> Duration {
    Duration::from_nanos(of_threads(pid, "schedstat").map(|line| field(&line, "")).sum())
}

pub fn wakes(pid: u32) -> u64 {
    of_threads(pid, "status").map(|status| field(&status, "voluntary_ctxt_switches:")).sum()
}
