//! What a process costs, as Linux counts it.

// Each binary uses its own part of this.
#![allow(dead_code)]

use std::fs;
use std::time::Duration;

fn of_threads(pid: u32, file: &str) -> impl Iterator<Item = String> {
    let threads = fs::read_dir(format!("/proc/{pid}/task"))
        .into_iter()
        .flatten()
        .flatten();
    threads.filter_map(move |thread| fs::read_to_string(thread.path().join(file)).ok())
}

fn field(status: &str, name: &str) -> u64 {
    status
        .lines()
        .find_map(|line| {
            line.strip_prefix(name)?
                .split_whitespace()
                .next()?
                .parse()
                .ok()
        })
        .unwrap_or(0)
}

pub fn resident_kb(pid: u32) -> u64 {
    field(
        &fs::read_to_string(format!("/proc/{pid}/status")).unwrap(),
        "VmRSS:",
    )
}

pub fn descriptors(pid: u32) -> u64 {
    fs::read_dir(format!("/proc/{pid}/fd")).unwrap().count() as u64
}

pub fn children(pid: u32) -> Vec<u32> {
    of_threads(pid, "children")
        .collect::<String>()
        .split_whitespace()
        .map(|child| child.parse().unwrap())
        .collect()
}

/// Its time on a core, with that of the threads that have ended. It is zero once it has gone.
#[cfg(target_os = "linux")]
pub fn cpu(pid: u32) -> Duration {
    // SAFETY: both are plain numbers, and the calls only fill them.
    let time = unsafe {
        let (mut clock, mut time): (libc::clockid_t, libc::timespec) = std::mem::zeroed();
        if libc::clock_getcpuclockid(pid as libc::pid_t, &mut clock) == 0 {
            libc::clock_gettime(clock, &mut time);
        }
        time
    };
    Duration::new(time.tv_sec as u64, time.tv_nsec as u32)
}

pub fn wakes(pid: u32) -> u64 {
    of_threads(pid, "status")
        .map(|status| field(&status, "voluntary_ctxt_switches:"))
        .sum()
}

/// Its share of the pages that it has in common with others.
pub fn proportional_kb(pid: u32) -> u64 {
    field(
        &fs::read_to_string(format!("/proc/{pid}/smaps_rollup")).unwrap(),
        "Pss:",
    )
}

pub fn written(pid: u32) -> u64 {
    field(
        &fs::read_to_string(format!("/proc/{pid}/io")).unwrap(),
        "wchar:",
    )
}

/// Numbered as in proc_pid_stat(5).
fn stat(pid: u32, number: usize) -> u64 {
    let stat = fs::read_to_string(format!("/proc/{pid}/stat")).unwrap();
    stat.rsplit_once(')')
        .unwrap()
        .1
        .split_whitespace()
        .nth(number - 3)
        .unwrap()
        .parse()
        .unwrap()
}

/// In steps of 10 ms.
pub fn cpu_of_ended_children(pid: u32) -> Duration {
    Duration::from_millis(10 * (stat(pid, 16) + stat(pid, 17)))
}

/// Grows with each one, however brief.
pub fn faults_of_ended_children(pid: u32) -> u64 {
    stat(pid, 11)
}

pub fn cpu_of_our_children() -> Duration {
    // SAFETY: the structure is plain numbers, and the call only fills it.
    let usage = unsafe {
        let mut usage: libc::rusage = std::mem::zeroed();
        libc::getrusage(libc::RUSAGE_CHILDREN, &mut usage);
        usage
    };
    [usage.ru_utime, usage.ru_stime]
        .map(|time| Duration::new(time.tv_sec as u64, time.tv_usec as u32 * 1000))
        .iter()
        .sum()
}
