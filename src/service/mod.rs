//! The user's service manager: systemd on Linux, launchd on macOS. Neither needs admin rights.

mod launchd;
mod systemd;

use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result, ensure};

use crate::host::program::{ANSWER_TIME, output_within};

/// systemd gives a service that hangs 90 s to stop.
const CHANGE_TIME: Duration = Duration::from_secs(120);

/// A watcher that gives no sign of life for this long is restarted.
const HANG_TIME: Duration = Duration::from_secs(120);

/// What the service runs.
pub(crate) struct Job {
    /// The program, and then its arguments.
    pub words: Vec<String>,
    pub variables: Vec<(String, String)>,
    /// The watcher's errors go to this file if the manager keeps no log of its own.
    pub log: PathBuf,
}

pub(crate) trait Manager {
    fn file(&self) -> Result<PathBuf>;
    fn render(&self, job: &Job) -> Result<String>;
    /// Whether there is a manager for this user to talk to.
    fn check(&self) -> Result<()>;
    /// Starts the service from its file as that now stands, and has it start at each login.
    fn load(&self) -> Result<()>;
    fn unload(&self) -> Result<()>;
    /// Tells the manager that the service's file has been removed.
    fn forget(&self) {}
    fn is_enabled(&self) -> bool;
    /// The command that would let the service run while the user is logged out, if it cannot yet.
    fn missing_linger(&self) -> Option<&'static str> {
        None
    }
    /// Where the watcher's own errors are.
    fn log_hint(&self, job_log: &Path) -> String;
}

pub(crate) fn manager() -> &'static dyn Manager {
    if cfg!(target_os = "macos") {
        &launchd::Launchd {
            launchctl: "launchctl",
        }
    } else {
        &systemd::Systemd
    }
}

/// Runs a command that only reports, and so should answer quickly.
fn ask(program: &str, arguments: &[&str]) -> Result<String> {
    run_within(ANSWER_TIME, program, arguments)
}

/// Runs a command that changes something, and so may take a long time.
fn order(program: &str, arguments: &[&str]) -> Result<()> {
    run_within(CHANGE_TIME, program, arguments).map(drop)
}

/// Returns what the program printed, if it succeeded.
fn run_within(patience: Duration, program: &str, arguments: &[&str]) -> Result<String> {
    let output = output_within(Command::new(program).args(arguments), patience)
        .with_context(|| format!("cannot run {program}"))?;
    ensure!(
        output.status.success(),
        "`{program} {}` failed: {}",
        arguments.join(" "),
        String::from_utf8_lossy(&output.stderr).trim()
    );
    Ok(String::from_utf8_lossy(&output.stdout).trim().into())
}
