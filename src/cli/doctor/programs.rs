//! The programs that panekeep runs.

use std::io::ErrorKind;
use std::path::Path;
use std::process::Command;

use super::Findings;
use crate::claude::TESTED_RELEASES;
use crate::claude::session_file::release;
use crate::host::program::{ANSWER_TIME, output_within};
use crate::store::Settings;
use crate::tmux::Version;

const CANNOT_RUN: &str = "It cannot be run.";

impl Findings {
    pub(super) fn check_tmux(&mut self, tmux: &Path) {
        match version_of(tmux, "-V") {
            Ok(version)
                if Version::parse(version.trim_start_matches("tmux "))
                    .is_none_or(Version::is_supported) =>
            {
                self.ok("tmux", version)
            }
            Ok(found) | Err(found) => self.problem(
                "tmux",
                found,
                "Install tmux 3.2 or later, or set `tmux` to its path.",
            ),
        }
    }

    /// Returns the release of Claude Code that is installed.
    pub(super) fn check_programs(&mut self, settings: &Settings) -> Vec<u32> {
        self.check_tmux(&settings.tmux);
        if version_of(Path::new("curl"), "--version").is_err() {
            self.problem(
                "curl",
                "It is missing, so the network is not checked and no alert can leave this machine.",
                "Install curl.",
            );
        }
        let (installed, complaint) = match version_of(&settings.claude, "--version") {
            Ok(version) => (version, CANNOT_RUN.into()),
            Err(complaint) => (String::new(), complaint),
        };
        let (oldest, newest) = (
            TESTED_RELEASES[0],
            TESTED_RELEASES[TESTED_RELEASES.len() - 1],
        );
        match release(&installed) {
            found if found.is_empty() => self.problem("claude", complaint, "Install Claude Code, or set `claude` to its path."),
            found if (release(oldest)..=release(newest)).contains(&found) => self.ok("claude", &installed),
            _ => self.note(
                "claude",
                format!("{installed} is outside the releases tested, {oldest} to {newest}. A screen that cannot be read is left alone."),
                "Update whichever of the two is older. `panekeep explain NAME` shows how a screen is read.",
            ),
        }
        release(&installed)
    }
}

/// What it prints, or else a sentence on why it did not.
fn version_of(program: &Path, flag: &str) -> Result<String, String> {
    match output_within(Command::new(program).arg(flag), ANSWER_TIME) {
        Ok(output) if output.status.success() => {
            Ok(String::from_utf8_lossy(&output.stdout).trim().into())
        }
        Err(error) if error.kind() == ErrorKind::TimedOut => {
            Err(format!("`{} {flag}` gave {error}.", program.display()))
        }
        _ => Err(CANNOT_RUN.into()),
    }
}
