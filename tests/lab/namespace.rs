//! The network namespace that seals a lab off, and that tells its processes from all others.

use std::fs::{self, File};
use std::net::UdpSocket;
use std::os::fd::{AsFd, AsRawFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use rustix::process::{Pid, Signal, getegid, geteuid, getpid, kill_process};
use rustix::thread::{UnshareFlags, move_into_link_name_space, unshare_unsafe};

use crate::folder::Folder;

const PID_FILE: &str = "service.pid";

/// Open, so that its number cannot pass to another namespace meanwhile.
pub struct Namespace {
    network: File,
    user: File,
}

/// Moves this process into a new network that has only loopback.
pub fn create(folder: &Folder) -> Result<()> {
    let (uid, gid) = (geteuid(), getegid());
    let user = if uid.is_root() {
        UnshareFlags::empty()
    } else {
        UnshareFlags::NEWUSER
    };
    // SAFETY: only `FILES` is unsafe to unshare.
    unsafe { unshare_unsafe(UnshareFlags::NEWNET | user) }.context(
        "cannot make a network namespace, which needs root or unprivileged user namespaces",
    )?;
    if !uid.is_root() {
        // The same ids as outside: Claude Code treats root differently, and tmux names its folder
        // after the uid.
        fs::write("/proc/self/setgroups", "deny")
            .context("this system restricts unprivileged user namespaces")?;
        fs::write("/proc/self/uid_map", format!("{0} {0} 1", uid.as_raw()))?;
        fs::write("/proc/self/gid_map", format!("{0} {0} 1", gid.as_raw()))?;
    }
    raise_loopback().context("cannot bring loopback up")?;
    Ok(fs::write(
        folder.path(PID_FILE),
        std::process::id().to_string(),
    )?)
}

fn raise_loopback() -> std::io::Result<()> {
    let socket = UdpSocket::bind("0.0.0.0:0")?;
    let mut request = libc::ifreq {
        ifr_name: [0; _],
        ifr_ifru: libc::__c_anonymous_ifr_ifru {
            ifru_flags: libc::IFF_UP as _,
        },
    };
    request.ifr_name[..2].copy_from_slice(&[b'l' as _, b'o' as _]);
    // SAFETY: this request reads one `ifreq`, which outlives the call.
    match unsafe { libc::ioctl(socket.as_raw_fd(), libc::SIOCSIFFLAGS as _, &request) } {
        0 => Ok(()),
        _ => Err(std::io::Error::last_os_error()),
    }
}

impl Namespace {
    pub fn of(folder: &Folder) -> Result<Self> {
        let open = || {
            let pid: u32 = fs::read_to_string(folder.path(PID_FILE))
                .ok()?
                .parse()
                .ok()?;
            let open = |kind| File::open(format!("/proc/{pid}/ns/{kind}")).ok();
            let namespace = Self {
                network: open("net")?,
                user: open("user")?,
            };
            // A pid can be reused, and ending the processes of any other namespace would be a
            // disaster.
            let arguments = fs::read(format!("/proc/{pid}/cmdline")).ok()?;
            let expected = [folder.root().as_os_str().as_bytes(), b"serve"];
            arguments
                .split(|&byte| byte == 0)
                .skip(1)
                .take(2)
                .eq(expected)
                .then_some(namespace)
        };
        open().with_context(|| format!("no lab is up in {}", folder.root().display()))
    }

    pub fn enter(&self) -> Result<()> {
        // The user namespace first, as it grants the right to enter the other.
        for (file, ours) in [
            (&self.user, "/proc/self/ns/user"),
            (&self.network, "/proc/self/ns/net"),
        ] {
            if !is_same(file, ours) {
                move_into_link_name_space(file.as_fd(), None).context("cannot enter the lab")?;
            }
        }
        Ok(())
    }

    /// In rounds, because a process can fork between the listing and the signal.
    pub fn end_processes(&self) -> Result<()> {
        let deadline = Instant::now() + Duration::from_secs(30);
        loop {
            let members = self.other_members()?;
            if members.is_empty() {
                return Ok(());
            }
            ensure!(
                Instant::now() < deadline,
                "these processes will not end: {members:?}"
            );
            members
                .into_iter()
                .for_each(|pid| _ = kill_process(pid, Signal::KILL));
            std::thread::sleep(Duration::from_millis(20));
        }
    }

    fn other_members(&self) -> Result<Vec<Pid>> {
        let pids = fs::read_dir("/proc")?
            .flatten()
            .filter_map(|entry| entry.file_name().to_str()?.parse().ok());
        let members = pids.filter(|pid| is_same(&self.network, &format!("/proc/{pid}/ns/net")));
        Ok(members
            .filter_map(Pid::from_raw)
            .filter(|&pid| pid != getpid())
            .collect())
    }
}

fn is_same(namespace: &File, path: &str) -> bool {
    matches!((namespace.metadata(), fs::metadata(path)), (Ok(a), Ok(b)) if (a.dev(), a.ino()) == (b.dev(), b.ino()))
}
