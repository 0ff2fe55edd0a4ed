//! The name of another machine.

use std::fmt;
use std::str::FromStr;

use anyhow::{Result, ensure};

use crate::text::shell_word;

/// A destination for `ssh`. It is never an option, and holds nothing that a shell would act on,
/// since ssh's own configuration can put it in a command.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Host(String);

impl Host {
    pub(crate) fn as_str(&self) -> &str {
        &self.0
    }

    /// The words that run one of our commands there, for a person to paste.
    pub(crate) fn command(&self) -> String {
        format!("panekeep --host {}", shell_word(&self.0))
    }
}

impl FromStr for Host {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> Result<Self> {
        let is_plain = |ch: char| ch.is_alphanumeric() || "-_.:@%/+".contains(ch);
        let is_word = |part: &str| !part.is_empty() && !part.starts_with('-');
        ensure!(
            text.chars().all(is_plain) && text.trim_start_matches("ssh://").split('@').all(is_word),
            "{text:?} is not a host for ssh, such as \"desk\" or \"me@desk.example\""
        );
        Ok(Self(text.into()))
    }
}

impl fmt::Display for Host {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        self.0.fmt(out)
    }
}
