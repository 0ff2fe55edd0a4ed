//! The user's service manager: systemd on Linux, launchd on macOS. Neither needs admin rights.

mod launchd;
mod systemd;

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};

/// What the service runs.
pub struct Job {
    /// The program, and then its arguments.
    pub words: Vec<String>,
    pub variables: Vec<(String, String)>,
    /// For a manager that keeps no log of its own.
    pub log: PathBuf,
}

pub trait Manager {
    fn file(&self) -> Result<PathBuf>;
    fn render(&self, job: &Job) -> Result<String>;
    /// Whether there is a manager for this user to talk to.
    fn check(&self) -> Result<()>;
    /// Starts it from the file as that now stands, and at each login.
    fn load(&self) -> Result<()>;
    fn unload(&self) -> Result<()>;
    /// Called once the file has gone.
    fn forget(&self) {}
    fn is_enabled(&self) -> bool;
    /// The command that would let it run while the user is logged out, if it cannot yet.
    fn missing_linger(&self) -> Option<&'static str> {
        None
    }
    /// Where the watcher's own errors are.
    fn log_hint(&self, job_log: &Path) -> String;
}

pub fn manager() -> &'static dyn Manager {
    if cfg!(target_os = "macos") { &launchd::Launchd } else { &systemd::Systemd }
}

/// What it printed, if it succeeded.
fn run(program: &str, arguments: &[&str]) -> Result<String> {
    let output = Command::new(program).args(arguments).output().with_context(|| format!("cannot run {program}"))?;
    ensure!(
        output.status.success(),
        "`{program} {}` failed: {}",
        arguments.join(" "),
        String::from_utf8_lossy(&output.stderr).trim()
    );
    Ok(String::from_utf8_lossy(&output.stdout).trim().into())
}
