//! The old program's side of a handover, which `inheritance.rs` describes.

use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Duration;

use anyhow::{Context, Error, Result, anyhow, bail, ensure};
use rustix::io::{FdFlags, fcntl_setfd};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::UnixStream;
use tokio::process::Child;
use tokio::time::timeout;

use super::inheritance::{Inheritance, Invitation, READY, VARIABLE};
use crate::host;
use crate::store::Lock;

/// The trial reads every tmux server, and a Mac checks a new program before it first runs.
const TRIAL_TIME: Duration = Duration::from_secs(30);
/// The watcher does nothing else while it waits for this.
const ANSWER_TIME: Duration = Duration::from_secs(5);
const MAX_COMPLAINT_BYTES: u64 = 4096;

/// The new program, running as a child that has passed its trial. It ends when this is dropped.
pub(crate) struct Successor {
    program: PathBuf,
    build: Option<String>,
    child: Child,
    channel: UnixStream,
}

impl Successor {
    pub(super) async fn try_out(program: PathBuf) -> Result<Self> {
        let build = host::file_identity(&program);
        let (ours, theirs) = std::os::unix::net::UnixStream::pair()?;
        ours.set_nonblocking(true)?;
        let watcher = std::process::id();
        let child =
            tokio::process::Command::from(command(&program, &Invitation::Trial { watcher })?)
                .env("PANEKEEP_LOG", "error")
                .stdin(OwnedFd::from(theirs.try_clone()?))
                .stdout(OwnedFd::from(theirs))
                .stderr(Stdio::piped())
                .kill_on_drop(true)
                .spawn()
                .context("it cannot be run")?;
        let mut successor = Self {
            program,
            build,
            child,
            channel: UnixStream::from_std(ours)?,
        };
        successor.exchange(b"", TRIAL_TIME).await?;
        Ok(successor)
    }

    /// Has the child hold this for the new program.
    pub(crate) async fn entrust(&mut self, inheritance: &Inheritance) -> Result<()> {
        let line = serde_json::to_string(inheritance)? + "\n";
        self.exchange(line.as_bytes(), ANSWER_TIME).await
    }

    /// Turns this process into the new program, and so returns only if that fails.
    pub(crate) fn take_over(self, lock: &Lock, socket: BorrowedFd) -> Error {
        let (child, lock) = (self.channel.as_fd(), lock.descriptors());
        let invitation = Invitation::TakeOver {
            watcher: std::process::id(),
            child: child.as_raw_fd(),
            lock: lock.map(|descriptor| descriptor.as_raw_fd()),
            socket: socket.as_raw_fd(),
        };
        let set_flags = |flags| {
            let mut all = lock.into_iter().chain([child, socket]);
            all.try_for_each(|descriptor| fcntl_setfd(descriptor, flags))
        };
        let attempt = || {
            let mut command = command(&self.program, &invitation)?;
            ensure!(
                host::file_identity(&self.program) == self.build,
                "it changed again after it was tried"
            );
            set_flags(FdFlags::empty())?;
            Ok(Error::new(command.exec()).context("it cannot be run"))
        };
        let (Ok(error) | Err(error)) = attempt();
        _ = set_flags(FdFlags::CLOEXEC);
        // SAFETY: ignoring a signal runs no code. `exec` has reset this one, and a client that
        // leaves would then end us.
        unsafe { libc::signal(libc::SIGPIPE, libc::SIG_IGN) };
        error
    }

    /// Sends these bytes and reads the child's consent, but nothing that follows it.
    async fn exchange(&mut self, bytes: &[u8], patience: Duration) -> Result<()> {
        let exchange = async {
            let (expected, mut answer) = (format!("{READY}\n"), [0; READY.len() + 1]);
            let is_answered = self.channel.write_all(bytes).await.is_ok()
                && self.channel.read_exact(&mut answer).await.is_ok();
            match is_answered {
                true if answer == expected.as_bytes() => Ok(()),
                true => bail!("it does not answer as panekeep would"),
                false => Err(self.complaint().await?),
            }
        };
        let silence = || format!("no answer within {}", humantime::format_duration(patience));
        timeout(patience, exchange).await.with_context(silence)?
    }

    async fn complaint(&mut self) -> Result<Error> {
        let mut said = Vec::new();
        if let Some(errors) = self.child.stderr.take() {
            let mut errors = errors.take(MAX_COMPLAINT_BYTES);
            errors.read_to_end(&mut said).await?;
        }
        let (status, said) = (self.child.wait().await?, String::from_utf8_lossy(&said));
        Ok(match said.lines().find(|line| !line.trim().is_empty()) {
            Some(line) => anyhow!("{}", line.trim().trim_start_matches("panekeep: ")),
            None => anyhow!("it ended with {status}"),
        })
    }
}

/// The new program, with the arguments that we were started with.
fn command(program: &Path, invitation: &Invitation) -> Result<Command> {
    let mut command = Command::new(program);
    command
        .args(std::env::args_os().skip(1))
        .env(VARIABLE, serde_json::to_string(invitation)?);
    Ok(command)
}
