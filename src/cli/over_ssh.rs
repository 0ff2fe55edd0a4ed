//! What ssh runs for another machine's panekeep: the command that it asked for, as the owner would
//! run it in a new terminal here.

use std::ffi::OsString;
use std::io::{self, BufRead};
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};

use anyhow::{Context, Result};
use rustix::process::{Pid, Signal, kill_process};
use tokio_util::sync::CancellationToken;

use super::args::Options;
use super::{output, relay};
use crate::host::login;
use crate::remote::ssh;

/// `remote::ssh` writes these.
#[derive(clap::Subcommand)]
pub(super) enum Entry {
    Piped,
    Terminal {
        words: String,
    },
    Relay,
    /// This is the relay once it has the login shell's environment.
    Serve,
}

pub(super) async fn run(entry: Entry, options: &Options) -> Result<bool> {
    let words = match entry {
        Entry::Serve => return relay::serve(options).await,
        Entry::Piped => return run_piped().await,
        Entry::Terminal { words } => ssh::unpack(&words)?,
        Entry::Relay => vec![ssh::ENTRY_COMMAND.into(), "serve".into()],
    };
    Err(as_logged_in(&words).await?.exec().into())
}

/// Without a terminal, no signal says that the caller has left. The end of the input does.
async fn run_piped() -> Result<bool> {
    output::line(ssh::START_MARK)?;
    output::note(ssh::START_MARK);
    let line = io::stdin().lock().lines().next();
    let words = ssh::unpack(&line.context("no command was sent")??)?;
    let left = CancellationToken::new();
    let leaves = left.clone();
    std::thread::spawn(move || {
        _ = io::copy(&mut io::stdin(), &mut io::sink());
        leaves.cancel();
    });
    let mut command = tokio::process::Command::from(as_logged_in(&words).await?);
    if left.is_cancelled() {
        return Ok(false);
    }
    let mut child = command.stdin(Stdio::null()).spawn()?;
    tokio::select! {
        status = child.wait() => return Ok(status?.success()),
        () = left.cancelled() => {}
    }
    if let Some(pid) = child
        .id()
        .and_then(|pid| Pid::from_raw(pid.try_into().ok()?))
    {
        kill_process(pid, Signal::TERM)?;
    }
    Ok(child.wait().await?.success())
}

/// ssh's own environment lacks what the profile sets, such as the PATH to tmux and Claude Code.
async fn as_logged_in(words: &[OsString]) -> Result<Command> {
    let program = std::env::current_exe()?;
    let mut command = Command::new(&program);
    match login::environment(&program).await {
        Ok(environment) => _ = command.envs(environment.pairs()),
        Err(error) => tracing::warn!("{error:#}; going on with the environment that ssh gave"),
    }
    if let Some(home) = std::env::home_dir().filter(|home| home.is_dir()) {
        command.current_dir(home);
    }
    command.args(words);
    Ok(command)
}
