use std::ffi::{OsStr, OsString};
use std::fs;
use std::io::Read;
use std::os::fd::OwnedFd;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::ExitStatus;
use std::time::{Duration, SystemTime};

use rustix::process::{Pid, PidfdFlags, Signal, pidfd_open, set_parent_process_death_signal};
use rustix::time::{ClockId, clock_gettime};
use tokio::process::Command;

use super::{Environment, Process, ProcessId, split_at_nul};

const GNOME_INHIBIT: &str = "gnome-session-inhibit";

/// From the third field on. The name before that can hold anything.
fn stat(pid: u32) -> Option<String> {
    // In one read, since a rescan is little else than this.
    let mut buffer = [0; 1024];
    let len = fs::File::open(format!("/proc/{pid}/stat"))
        .and_then(|mut file| file.read(&mut buffer))
        .ok()?;
    Some(
        str::from_utf8(&buffer[memchr::memrchr(b')', &buffer[..len])? + 1..len])
            .ok()?
            .into(),
    )
}

/// Numbered as in proc_pid_stat(5).
fn field(stat: &str, number: usize) -> Option<&str> {
    stat.split_ascii_whitespace().nth(number - 3)
}

pub(crate) fn process(pid: u32) -> Option<Process> {
    let stat = stat(pid)?;
    let field = |number| field(&stat, number);
    let (state, group, terminal, foreground_group) = (field(3)?, field(5)?, field(7)?, field(8)?);
    (!matches!(state, "Z" | "X")).then_some(Process {
        id: ProcessId {
            pid,
            start: field(22)?.parse().ok()?,
        },
        parent: field(4)?.parse().ok()?,
        terminal: terminal.parse::<i64>().ok()? as u64,
        is_foreground: group == foreground_group && !matches!(state, "T" | "t"),
        is_suspended: state == "T",
    })
}

pub(super) fn start_time(ticks: u64) -> Option<SystemTime> {
    // SAFETY: the call only reads a constant.
    let ticks_a_second = u32::try_from(unsafe { libc::sysconf(libc::_SC_CLK_TCK) }).ok()?;
    let boot = SystemTime::now().checked_sub(clock_gettime(ClockId::Boottime).try_into().ok()?)?;
    boot.checked_add(Duration::from_secs(ticks).checked_div(ticks_a_second)?)
}

pub(crate) fn children(pid: u32) -> Vec<u32> {
    let threads = fs::read_dir(format!("/proc/{pid}/task"))
        .into_iter()
        .flatten()
        .flatten();
    let lists: String = threads
        .filter_map(|thread| fs::read_to_string(thread.path().join("children")).ok())
        .collect();
    lists
        .split_whitespace()
        .filter_map(|pid| pid.parse().ok())
        .collect()
}

pub(crate) fn own_processes() -> Vec<u32> {
    let is_ours = |entry: &fs::DirEntry| {
        entry
            .metadata()
            .is_ok_and(|folder| folder.uid() == rustix::process::getuid().as_raw())
    };
    let entries = fs::read_dir("/proc").into_iter().flatten().flatten();
    entries
        .filter(is_ours)
        .filter_map(|entry| entry.file_name().to_str()?.parse().ok())
        .collect()
}

pub(crate) fn arguments(pid: u32) -> Vec<OsString> {
    let line = fs::read(format!("/proc/{pid}/cmdline")).unwrap_or_default();
    split_at_nul(&line)
        .map(|argument| OsStr::from_bytes(argument).into())
        .collect()
}

pub(super) fn environment(pid: u32) -> Vec<u8> {
    fs::read(format!("/proc/{pid}/environ")).unwrap_or_default()
}

pub(crate) fn cwd(pid: u32) -> Option<PathBuf> {
    fs::read_link(format!("/proc/{pid}/cwd")).ok()
}

fn status_field(process: &str, name: &str) -> Option<String> {
    let status = fs::read_to_string(format!("/proc/{process}/status")).ok()?;
    status
        .lines()
        .find_map(|line| Some(line.strip_prefix(name)?.strip_prefix(':')?.trim().into()))
}

/// The pid that it knows itself by, if a sandbox has given it another.
pub(crate) fn inner_pid(pid: u32) -> Option<u32> {
    status_field(&pid.to_string(), "NSpid")?
        .split_whitespace()
        .skip(1)
        .last()?
        .parse()
        .ok()
}

/// Whether it has limits that a process of ours would not have.
pub(crate) fn is_confined(pid: u32) -> bool {
    let pid = pid.to_string();
    let differs = |read: &dyn Fn(&str) -> Option<String>| {
        read(&pid)
            .zip(read("self"))
            .is_some_and(|(its, ours)| its != ours)
    };
    let has_other = |link: &&str| {
        differs(&|process| {
            fs::metadata(format!("/proc/{process}/{link}"))
                .ok()
                .map(|file| format!("{} {}", file.dev(), file.ino()))
        })
    };
    let number =
        |process: &str, name: &str| u64::from_str_radix(&status_field(process, name)?, 16).ok();
    // Landlock and seccomp filters need the first of these.
    let has_more = |name: &&str| number(&pid, name) > number("self", name);
    let has_fewer_capabilities = number(&pid, "CapBnd")
        .zip(number("self", "CapBnd"))
        .is_some_and(|(its, ours)| ours & !its != 0);
    let label = |process: &str| fs::read_to_string(format!("/proc/{process}/attr/current")).ok();
    let is_enforced =
        label(&pid).is_some_and(|label| label.contains("(enforce)") || label.contains("sandbox"));
    ["root", "ns/mnt", "ns/net", "ns/pid", "ns/user", "ns/ipc"]
        .iter()
        .any(has_other)
        || ["NoNewPrivs", "Seccomp", "Seccomp_filters"]
            .iter()
            .any(has_more)
        || has_fewer_capabilities
        || (is_enforced && differs(&label))
}

/// Time since boot, less time asleep. The same for every process.
pub(crate) fn awake_time() -> Duration {
    clock_gettime(ClockId::Monotonic)
        .try_into()
        .unwrap_or_default()
}

/// Has the kernel end the child if we are killed.
pub(crate) fn end_with_parent(command: &mut Command) {
    // SAFETY: the closure makes one system call, and allocates nothing.
    unsafe { command.pre_exec(|| Ok(set_parent_process_death_signal(Some(Signal::KILL))?)) };
}

/// Time asleep since boot.
pub(crate) fn asleep_time() -> Duration {
    Duration::try_from(clock_gettime(ClockId::Boottime))
        .unwrap_or_default()
        .saturating_sub(awake_time())
}

pub(crate) fn boot_id() -> String {
    fs::read_to_string("/proc/sys/kernel/random/boot_id")
        .unwrap_or_default()
        .trim()
        .into()
}

/// Becomes readable when the process exits.
pub(super) fn exit_notice(pid: u32) -> Option<OwnedFd> {
    pidfd_open(Pid::from_raw(pid.try_into().ok()?)?, PidfdFlags::empty()).ok()
}

/// How a process ended that its parent has not yet collected.
pub(crate) fn zombie_status(pid: u32) -> Option<ExitStatus> {
    let stat = stat(pid)?;
    (field(&stat, 3)? == "Z").then(|| field(&stat, 52)?.parse().ok().map(ExitStatus::from_raw))?
}

pub(crate) async fn is_shutting_down() -> bool {
    let state = Command::new("systemctl")
        .arg("is-system-running")
        .kill_on_drop(true)
        .output();
    matches!(tokio::time::timeout(Duration::from_secs(1), state).await, Ok(Ok(output)) if output.stdout.starts_with(b"stopping"))
}

pub(crate) fn can_see_shutdown() -> bool {
    true
}

/// The kernel's name would not do, since a container on Windows has the same one.
pub(crate) fn is_wsl() -> bool {
    std::env::var_os("WSL_DISTRO_NAME").is_some_and(|name| !name.is_empty())
        || Path::new("/run/WSL").exists()
}

/// The service starts before the desktop exports its display, so `enable` hands it the last of
/// these.
pub(crate) fn has_desktop() -> bool {
    ["DISPLAY", "WAYLAND_DISPLAY", "XDG_CURRENT_DESKTOP"]
        .iter()
        .any(|name| std::env::var_os(name).is_some())
}

/// What to put before a command so that it outlives the systemd service that we run in, if we do.
pub(crate) fn outside_service() -> &'static [&'static str] {
    let is_service = fs::read_to_string("/proc/self/cgroup").is_ok_and(|groups| {
        groups
            .lines()
            .any(|group| group.contains("/user@") && group.ends_with(".service"))
    });
    if is_service {
        &[
            "systemd-run",
            "--user",
            "--scope",
            "--collect",
            "--quiet",
            "--",
        ]
    } else {
        &[]
    }
}

/// Each holds off idle sleep until its input closes. There are none on battery.
pub(crate) fn stay_awake_commands() -> &'static [&'static [&'static str]] {
    let is = |supply: &fs::DirEntry, property, value| {
        fs::read_to_string(supply.path().join(property)).is_ok_and(|text| text.trim() == value)
    };
    let mut supplies = fs::read_dir("/sys/class/power_supply")
        .into_iter()
        .flatten()
        .flatten();
    // A mouse has a battery too.
    let is_on_battery = supplies
        .any(|supply| is(&supply, "status", "Discharging") && !is(&supply, "scope", "Device"));
    if is_on_battery {
        return &[];
    }
    &[
        &[
            "systemd-inhibit",
            "--what=idle",
            "--who=panekeep",
            "--why=A kept session is running",
            "cat",
        ],
        // GNOME's automatic suspend ignores logind's lock. Its own `idle` would keep the screen
        // from locking.
        &[
            GNOME_INHIBIT,
            "--inhibit",
            "suspend",
            "--app-id",
            "panekeep",
            "--reason",
            "A kept session is running",
            "cat",
        ],
    ]
}

/// GNOME's, which runs for as long as the user is logged in to that desktop.
pub(crate) fn desktop_power_manager() -> Option<ProcessId> {
    // A machine without GNOME is spared the search.
    Environment::ours().find(Path::new(GNOME_INHIBIT))?;
    let is_it = |&pid: &u32| {
        arguments(pid)
            .first()
            .is_some_and(|program| Path::new(program).ends_with("gsd-power"))
    };
    Some(process(own_processes().into_iter().find(is_it)?)?.id)
}

/// A process's terminal, whose times stay readable after it has closed. It is not held open.
pub(crate) struct Terminal(Option<fs::File>);

impl Terminal {
    pub(crate) fn of(process: Process) -> Option<Self> {
        use rustix::fs::{Mode, OFlags, open};
        let input = format!("/proc/{}/fd/0", process.id.pid);
        let handle = || {
            open(input, OFlags::PATH | OFlags::CLOEXEC, Mode::empty())
                .ok()
                .map(fs::File::from)
        };
        // Input from elsewhere says nothing of its keys.
        let is_it = |file: &fs::File| {
            file.metadata()
                .is_ok_and(|file| file.rdev() == process.terminal)
        };
        (process.terminal != 0).then(|| Self(handle().filter(is_it)))
    }

    pub(crate) fn metadata(&self) -> Option<fs::Metadata> {
        self.0.as_ref()?.metadata().ok()
    }
}
