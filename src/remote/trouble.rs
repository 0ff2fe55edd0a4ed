//! The ways in which another machine fails to answer, and the words for each.

use super::wire::Greeting;
use super::{Host, incoming, ssh};
use crate::report::HostState;

/// Why a machine's sessions are not known.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{detail}")]
pub(crate) struct Trouble {
    pub state: HostState,
    pub detail: String,
}

impl Trouble {
    pub(super) fn new(state: HostState, detail: String) -> Self {
        Self { state, detail }
    }

    pub(crate) fn slow() -> Self {
        Self::new(HostState::Slow, "It did not answer in time.".into())
    }

    pub(super) fn unreadable() -> Self {
        let detail = "It sent something that is not a status.";
        Self::new(HostState::Failed, detail.into())
    }

    pub(super) fn other_version(version: Option<&str>) -> Self {
        let ours = Greeting::ours().panekeep;
        let theirs = version.filter(|&version| version != ours);
        let theirs = theirs.map_or(String::new(), |it| format!(", {}", incoming::text(it)));
        Self::new(
            HostState::OtherVersion,
            format!("It has another version of panekeep{theirs}. Install {ours} there."),
        )
    }

    /// Explains an ssh that has ended, from its exit status and its standard error.
    pub(crate) fn of_exit(host: &Host, code: Option<i32>, said: &str) -> Self {
        let last = said.lines().rfind(|line| !line.trim().is_empty());
        let last = incoming::text(last.unwrap_or("The connection ended.").trim());
        let mentions = |phrases: &[&str]| phrases.iter().any(|phrase| said.contains(phrase));
        let (state, detail) = match code {
            Some(255) if mentions(&["Host key verification failed"]) => (
                HostState::NeedsLogin,
                format!("Its host key is new or has changed. Check it with `ssh {host}`."),
            ),
            Some(255) if mentions(&["Permission denied (", "Too many authentication"]) => (
                HostState::NeedsLogin,
                format!(
                    "It wants a password, or a key that ssh does not have. Use `ssh-add` or `ssh-copy-id {host}`."
                ),
            ),
            Some(255) | None => (HostState::Unreachable, format!("Unreachable. {last}")),
            Some(127) => (
                HostState::NotInstalled,
                "panekeep was not found there, on the PATH or in ~/.cargo/bin.".into(),
            ),
            // This is how a version that has no such command answers.
            Some(2) if mentions(&[ssh::ENTRY_COMMAND]) => return Self::other_version(None),
            Some(_) => (HostState::Failed, last),
        };
        Self::new(state, detail)
    }
}
