//! The environment that the owner gets in a new terminal.

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::Duration;

use anyhow::{Context, Result};
use rustix::process::{Pid, Signal, kill_process_group};
use tokio::io::AsyncReadExt;
use tokio::process::Command;

use super::Environment;

/// The hidden subcommand that runs [`print`].
pub(crate) const PRINT_COMMAND: &str = "print-environment";
/// A profile may print anything before this.
const MARK: &[u8] = b"\0panekeep-environment\0";
const PATIENCE: Duration = Duration::from_secs(10);
const MAX_OUTPUT: u64 = 16 << 20;

/// `program` is our own binary. Start-up files that wait for a person are passed over on a second
/// try.
pub(crate) async fn environment(program: &Path) -> Result<Environment> {
    match ask_shell(program, true).await {
        Ok(environment) => Ok(environment),
        Err(error) => {
            tracing::warn!("{error:#}; trying it without its interactive start-up files");
            ask_shell(program, false).await
        }
    }
}

async fn ask_shell(program: &Path, is_interactive: bool) -> Result<Environment> {
    let shell = std::env::var_os("SHELL").map_or_else(|| "/bin/sh".into(), PathBuf::from);
    let mut command = Command::new(&shell);
    // Whatever else this watcher was started with, the one after a reboot will not have.
    Environment::ours()
        .for_watcher()
        .give_to(command.as_std_mut());
    command.args(is_interactive.then_some("-i"));
    // This line means the same in sh, fish and csh.
    command
        .arg("-c")
        .arg(format!("exec \"$PANEKEEP_PROGRAM\" {PRINT_COMMAND}"))
        .env("PANEKEEP_PROGRAM", program);
    // Many start-up files run tmux unless they are inside it.
    command.env("TMUX", "/dev/null,0,0").arg0(format!(
        "-{}",
        shell.file_name().unwrap_or_default().display()
    ));
    command
        .stdin(Stdio::null())
        .stderr(Stdio::null())
        .stdout(Stdio::piped())
        .kill_on_drop(true);
    // SAFETY: the closure makes one system call, and allocates nothing. An interactive shell would
    // take our terminal.
    unsafe { command.pre_exec(|| Ok(rustix::process::setsid().map(drop)?)) };
    let mut child = command
        .spawn()
        .with_context(|| format!("cannot run your login shell, {}", shell.display()))?;
    let mut output = child
        .stdout
        .take()
        .context("the shell has no output")?
        .take(MAX_OUTPUT);
    // Not to the end of the output, which an agent that the profile starts may hold open.
    let read = async {
        let mut printed = Vec::new();
        loop {
            if let [start, end, ..] =
                memchr::memmem::find_iter(&printed, MARK).collect::<Vec<_>>()[..]
            {
                return Some(Environment::parse(&printed[start + MARK.len()..end]));
            }
            output
                .read_buf(&mut printed)
                .await
                .ok()
                .filter(|&count| count > 0)?;
        }
    };
    let Ok(Some(mut environment)) = tokio::time::timeout(PATIENCE, read).await else {
        if let Some(group) = child
            .id()
            .and_then(|pid| Pid::from_raw(pid.try_into().ok()?))
        {
            _ = kill_process_group(group, Signal::KILL);
        }
        anyhow::bail!(
            "your login shell, {}, did not finish its start-up files",
            shell.display()
        );
    };
    environment.retain(|name, _| name != "PANEKEEP_PROGRAM" && name != "TMUX");
    Ok(environment)
}

pub(crate) fn print() -> io::Result<()> {
    let mut out = io::stdout();
    out.write_all(&[MARK, &Environment::ours().to_bytes(), MARK].concat())?;
    out.flush()
}
