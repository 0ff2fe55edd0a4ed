use std::ffi::{CStr, OsString};
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd};
use std::path::PathBuf;
use std::process::ExitStatus;
use std::ptr::null_mut;
use std::time::Duration;

use libc::c_int;
use libproc::bsd_info::BSDInfo;
use libproc::proc_pid::{PIDInfo, PidInfoFlavor, pidinfo};
use libproc::processes::{ProcFilter, pids_by_type};

pub(super) use super::darwin::start_time;
use super::{Process, ProcessId, darwin};

pub(crate) fn process(pid: u32) -> Option<Process> {
    let info: BSDInfo = pidinfo(pid.try_into().ok()?, 0).ok()?;
    (info.pbi_status != libc::SZOMB).then_some(Process {
        id: ProcessId {
            pid,
            start: darwin::start(info.pbi_start_tvsec, info.pbi_start_tvusec),
        },
        parent: info.pbi_ppid,
        terminal: info.e_tdev.into(),
        is_foreground: info.pbi_pgid == info.e_tpgid && info.pbi_status != libc::SSTOP,
        is_suspended: info.pbi_status == libc::SSTOP,
    })
}

pub(crate) fn children(pid: u32) -> Vec<u32> {
    list(ProcFilter::ByParentProcess { ppid: pid })
}

pub(crate) fn own_processes() -> Vec<u32> {
    list(ProcFilter::ByUID {
        uid: rustix::process::getuid().as_raw(),
    })
}

fn list(filter: ProcFilter) -> Vec<u32> {
    let mut pids = pids_by_type(filter).unwrap_or_default();
    pids.retain(|&pid| pid != 0);
    pids
}

/// libproc cannot read these, and sysinfo drops empty arguments, such as the one in `--tools ""`.
fn start_strings(pid: u32) -> Option<darwin::StartStrings> {
    let mut name = [libc::CTL_KERN, libc::KERN_PROCARGS2, pid as c_int];
    let mut size = 0;
    // SAFETY: with no buffer the call only reports the size, and it writes no more than `size`
    // bytes into one.
    let mut query = |buffer: *mut u8, size: &mut usize| unsafe {
        (libc::sysctl(name.as_mut_ptr(), 3, buffer.cast(), size, null_mut(), 0) == 0).then_some(())
    };
    query(null_mut(), &mut size)?;
    let mut buffer = vec![0; size];
    query(buffer.as_mut_ptr(), &mut size)?;
    darwin::start_strings(buffer.get(..size)?)
}

pub(crate) fn arguments(pid: u32) -> Vec<OsString> {
    start_strings(pid).unwrap_or_default().arguments
}

pub(crate) fn environment(pid: u32) -> Vec<u8> {
    start_strings(pid).unwrap_or_default().environment
}

/// libproc's own `pidcwd` always fails on macOS, but `pidinfo` fills any structure that names its
/// flavor.
#[repr(transparent)]
struct Folders(libc::proc_vnodepathinfo);

impl PIDInfo for Folders {
    fn flavor() -> PidInfoFlavor {
        PidInfoFlavor::VNodePathInfo
    }
}

pub(crate) fn cwd(pid: u32) -> Option<PathBuf> {
    let Folders(info) = pidinfo(pid.try_into().ok()?, 0).ok()?;
    darwin::path(info.pvi_cdir.vip_path.as_flattened())
}

/// A Mac has one set of pids.
pub(crate) fn inner_pid(_pid: u32) -> Option<u32> {
    None
}

/// Whether the process runs under a sandbox profile, as with `sandbox-exec`, and we do not.
pub(crate) fn is_confined(pid: u32) -> bool {
    unsafe extern "C" {
        fn sandbox_check(
            pid: libc::pid_t,
            operation: *const libc::c_char,
            filter: c_int,
            ...
        ) -> c_int;
    }
    // SAFETY: with no operation and no filter, the call only says whether the process has a
    // profile.
    let is_sandboxed =
        |pid: u32| unsafe { sandbox_check(pid as libc::pid_t, std::ptr::null(), 0) } == 1;
    is_sandboxed(pid) && !is_sandboxed(std::process::id())
}

/// The time since boot, less the time asleep. Every process gets the same value.
pub(crate) fn awake_time() -> Duration {
    clock(libc::CLOCK_UPTIME_RAW)
}

fn clock(id: libc::clockid_t) -> Duration {
    let mut time = libc::timespec {
        tv_sec: 0,
        tv_nsec: 0,
    };
    // SAFETY: the pointer is to a live `timespec`.
    unsafe { libc::clock_gettime(id, &mut time) };
    Duration::new(time.tv_sec as u64, time.tv_nsec as u32)
}

/// macOS cannot end a child when its parent exits. A control client still leaves when its input
/// closes.
pub(crate) fn end_with_parent(_command: &mut tokio::process::Command) {}

/// Time asleep since boot.
pub(crate) fn asleep_time() -> Duration {
    clock(libc::CLOCK_MONOTONIC_RAW).saturating_sub(awake_time())
}

fn system_value(name: &CStr) -> Vec<u8> {
    let (mut value, mut size) = (vec![0_u8; 64], 64);
    // SAFETY: the call writes no more than `size` bytes.
    let is_read = unsafe {
        libc::sysctlbyname(
            name.as_ptr(),
            value.as_mut_ptr().cast(),
            &mut size,
            null_mut(),
            0,
        ) == 0
    };
    value.truncate(if is_read { size } else { 0 });
    value
}

pub(crate) fn boot_id() -> String {
    darwin::text(&system_value(c"kern.bootsessionuuid"))
}

/// The descriptor becomes readable when the process exits.
pub(crate) fn exit_notice(pid: u32) -> Option<OwnedFd> {
    // SAFETY: a new descriptor is ours alone.
    let queue = unsafe {
        Some(libc::kqueue())
            .filter(|&queue| queue >= 0)
            .map(|queue| OwnedFd::from_raw_fd(queue))
    }?;
    let (filter, flags, fflags) = (libc::EVFILT_PROC, libc::EV_ADD, libc::NOTE_EXIT);
    let exit = libc::kevent {
        ident: pid as usize,
        filter,
        flags,
        fflags,
        data: 0,
        udata: null_mut(),
    };
    // SAFETY: one change is read from a live structure, and no event is written.
    (unsafe { libc::kevent(queue.as_raw_fd(), &exit, 1, null_mut(), 0, std::ptr::null()) } == 0)
        .then_some(queue)
}

/// Only Linux shows the status of a process that is not our child.
pub(crate) fn zombie_status(_pid: u32) -> Option<ExitStatus> {
    None
}

pub(crate) async fn is_shutting_down() -> bool {
    darwin::is_set(&system_value(c"kern.willshutdown"))
}

pub(crate) fn can_see_shutdown() -> bool {
    !system_value(c"kern.willshutdown").is_empty()
}

pub(crate) fn is_wsl() -> bool {
    false
}

pub(crate) fn has_desktop() -> bool {
    true
}

/// launchd ends only our process group, and a tmux server makes its own.
pub(crate) fn outside_service() -> &'static [&'static str] {
    &[]
}

/// The command holds off sleep until its input closes. `-s` has no effect on battery.
pub(crate) fn stay_awake_commands() -> &'static [&'static [&'static str]] {
    &[&["caffeinate", "-s", "cat"]]
}

/// macOS itself takes a request to stay awake, whoever is logged in, so there is no desktop process
/// to ask.
pub(crate) fn desktop_power_manager() -> Option<ProcessId> {
    None
}

/// A process's terminal. Its file goes when it closes.
pub(crate) struct Terminal(PathBuf);

impl Terminal {
    pub(crate) fn of(process: Process) -> Option<Self> {
        const NONE: u64 = u32::MAX as u64;
        const MINOR: u64 = 0xff_ffff;
        (process.terminal != NONE)
            .then(|| Self(format!("/dev/ttys{:03}", process.terminal & MINOR).into()))
    }

    pub(crate) fn metadata(&self) -> Option<std::fs::Metadata> {
        self.0.metadata().ok()
    }
}
