//! A process's variables. They can hold secrets, so they are never logged, and never written to
//! disk.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow};
use serde::{Deserialize, Serialize};

use super::{os, split_at_nul};

/// All that the watcher inherits. It serves every session, so the rest of this one caller's
/// variables must not reach it.
const INHERITED: &[&str] = &[
    "ALL_PROXY",
    "CLAUDE_CONFIG_DIR",
    "CURL_CA_BUNDLE",
    "DBUS_SESSION_BUS_ADDRESS",
    "DISABLE_AUTOUPDATER",
    "DISPLAY",
    "HOME",
    "HTTPS_PROXY",
    "HTTP_PROXY",
    "LANG",
    "LC_",
    "LOGNAME",
    "NODE_EXTRA_CA_CERTS",
    "NO_PROXY",
    "PANEKEEP_",
    "PATH",
    "SHELL",
    "SSH_AUTH_SOCK",
    "SSL_CERT_",
    "TERM",
    "TMPDIR",
    "TMUX_TMPDIR",
    "USER",
    "WAYLAND_DISPLAY",
    "XDG_",
];

/// Whether a watcher takes this variable from whoever starts it.
pub(crate) fn is_inherited(name: &str) -> bool {
    is_listed(&name.to_uppercase(), INHERITED)
}

/// An entry that ends with `_` stands for every name that starts with it.
pub(crate) fn is_listed(name: &str, list: &[&str]) -> bool {
    list.iter()
        .any(|&entry| name == entry || (entry.ends_with('_') && name.starts_with(entry)))
}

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

    /// From the lines of a `.env` file.
    pub fn of_file(text: &str) -> Result<Self> {
        // The library's own error quotes the line, which can be a secret.
        let pairs = dotenvy::from_read_iter(text.as_bytes())
            .zip(1..)
            .map(|(pair, number)| {
                pair.map_err(|_| {
                    anyhow!(
                        "its entry number {number} is not NAME=value; quote a value that has spaces"
                    )
                })
            });
        pairs
            .into_iter()
            .try_fold(Self::default(), |mut all, pair| {
                let (name, value) = pair?;
                all.set(&name, Some(value.as_ref()));
                Ok(all)
            })
    }

    /// Only what a watcher inherits.
    pub fn for_watcher(mut self) -> Self {
        self.retain(|name, _| is_inherited(name));
        self
    }

    pub fn pairs(&self) -> impl Iterator<Item = (&OsStr, &OsStr)> {
        self.0
            .iter()
            .map(|(name, value)| (name.as_os_str(), value.as_os_str()))
    }

    pub fn overlay(&mut self, other: &Self) {
        other
            .pairs()
            .for_each(|(name, value)| self.set(&name.to_string_lossy(), Some(value)));
    }

    pub(super) fn to_bytes(&self) -> Vec<u8> {
        self.pairs()
            .map(|(name, value)| [name.as_bytes(), b"=", value.as_bytes()].concat())
            .collect::<Vec<_>>()
            .join(&0)
    }

    pub(super) fn parse(bytes: &[u8]) -> Self {
        let text = |bytes| OsStr::from_bytes(bytes).to_owned();
        let pairs = split_at_nul(bytes).filter_map(|pair| {
            memchr::memchr(b'=', pair).map(|at| (text(&pair[..at]), text(&pair[at + 1..])))
        });
        Self(pairs.collect())
    }

    /// `None` for an empty value too.
    pub fn get(&self, name: &str) -> Option<&OsStr> {
        self.0
            .iter()
            .find(|(key, value)| key == name && !value.is_empty())
            .map(|(_, value)| value.as_os_str())
    }

    pub fn set(&mut self, name: &str, value: Option<&OsStr>) {
        self.retain(|key, _| key != name);
        self.0
            .extend(value.map(|value| (name.into(), value.into())));
    }

    pub fn retain(&mut self, keep: impl Fn(&str, &OsStr) -> bool) {
        self.0
            .retain(|(name, value)| keep(&name.to_string_lossy(), value));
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
        command.env_clear().envs(self.pairs());
    }

    /// Where `PATH` finds a program, without following links: an update repoints them.
    pub fn find(&self, program: &Path) -> Option<PathBuf> {
        let can_run = |path: &PathBuf| {
            path.is_absolute()
                && path.is_file()
                && rustix::fs::access(path, rustix::fs::Access::EXEC_OK).is_ok()
        };
        std::env::split_paths(self.get("PATH").unwrap_or_default())
            .map(|dir| dir.join(program))
            .find(can_run)
    }
}
