//! A process's variables. They can hold secrets, so they are never logged, and never written to disk.

use std::ffi::{OsStr, OsString};
use std::io::{self, Write};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::Duration;

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};
use tokio::process::Command;

use super::{os, split_at_nul};

/// The hidden subcommand that runs [`Environment::print`].
pub const PRINT_COMMAND: &str = "print-environment";
/// A profile may print anything before this.
const MARK: &[u8] = b"\0panekeep-environment\0";
const LOGIN_PATIENCE: Duration = Duration::from_secs(20);

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Environment(Vec<(OsString, OsString)>);

impl Environment {
    pub fn ours() -> Self {
        Self(std::env::vars_os().collect())
    }

    /// As the process started with it. `None` if it cannot be read.
    pub fn of(pid: u32) -> Option<Self> {
        Some(Self::parse(&os::environment(pid))).filter(|environment| !environment.0.is_empty())
    }

    /// What the user's login shell makes of ours. `program` is our own binary.
    pub async fn after_login(program: &Path) -> Result<Self> {
        let shell = std::env::var_os("SHELL").map_or_else(|| "/bin/sh".into(), PathBuf::from);
        let mut command = Command::new(&shell);
        // This line means the same in sh, fish and csh.
        command.arg("-c").arg(format!("exec \"$PANEKEEP_PROGRAM\" {PRINT_COMMAND}")).env("PANEKEEP_PROGRAM", program);
        command.arg0(format!("-{}", shell.file_name().unwrap_or_default().display()));
        command.stdin(Stdio::null()).stderr(Stdio::null()).stdout(Stdio::piped()).kill_on_drop(true);
        let mut child = command.spawn().with_context(|| format!("cannot run your login shell, {}", shell.display()))?;
        let mut output = tokio::io::BufReader::new(child.stdout.take().context("the shell has no output")?);
        // Not to the end of the output, which an agent that the profile starts may hold open.
        let read = async {
            let mut printed = Vec::new();
            while memchr::memmem::find_iter(&printed, MARK).count() < 2 {
                if tokio::io::AsyncReadExt::read_buf(&mut output, &mut printed).await.ok()? == 0 {
                    return None;
                }
            }
            let marks: Vec<usize> = memchr::memmem::find_iter(&printed, MARK).collect();
            Some(Self::parse(&printed[marks[0] + MARK.len()..marks[1]]))
        };
        let environment = tokio::time::timeout(LOGIN_PATIENCE, read).await.ok().flatten();
        let mut environment = environment
            .with_context(|| format!("your login shell, {}, did not finish its profile", shell.display()))?;
        environment.set("PANEKEEP_PROGRAM", None);
        Ok(environment)
    }

    pub fn print() -> io::Result<()> {
        let pairs = Self::ours().0.into_iter().map(|(name, value)| [name.as_bytes(), b"=", value.as_bytes()].concat());
        let mut out = io::stdout();
        out.write_all(&[MARK, &pairs.collect::<Vec<_>>().join(&0), MARK].concat())?;
        out.flush()
    }

    fn parse(bytes: &[u8]) -> Self {
        let text = |bytes| OsStr::from_bytes(bytes).to_owned();
        let pairs = split_at_nul(bytes)
            .filter_map(|pair| memchr::memchr(b'=', pair).map(|at| (text(&pair[..at]), text(&pair[at + 1..]))));
        Self(pairs.collect())
    }

    /// `None` for an empty value too.
    pub fn get(&self, name: &str) -> Option<&OsStr> {
        self.0.iter().find(|(key, value)| key == name && !value.is_empty()).map(|(_, value)| value.as_os_str())
    }

    pub fn set(&mut self, name: &str, value: Option<&OsStr>) {
        self.retain(|key, _| key != name);
        self.0.extend(value.map(|value| (name.into(), value.into())));
    }

    pub fn retain(&mut self, keep: impl Fn(&str, &OsStr) -> bool) {
        self.0.retain(|(name, value)| keep(&name.to_string_lossy(), value));
    }

    /// Without the variables that are not UTF-8.
    pub fn into_text(self) -> Vec<(String, String)> {
        let mut pairs: Vec<_> = self
            .0
            .into_iter()
            .filter_map(|(name, value)| name.into_string().ok().zip(value.into_string().ok()))
            .collect();
        pairs.sort();
        pairs
    }

    /// Makes this all that the command inherits.
    pub fn give_to(&self, command: &mut std::process::Command) {
        command.env_clear().envs(self.0.iter().map(|(name, value)| (name, value)));
    }

    /// Where `PATH` finds a program, without following links: an update repoints them.
    pub fn find(&self, program: &Path) -> Option<PathBuf> {
        let can_run = |path: &PathBuf| {
            path.is_absolute() && path.is_file() && rustix::fs::access(path, rustix::fs::Access::EXEC_OK).is_ok()
        };
        std::env::split_paths(self.get("PATH").unwrap_or_default()).map(|dir| dir.join(program)).find(can_run)
    }
}
