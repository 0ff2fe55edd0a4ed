//! What commands and the page ask of the watcher, and what it answers.

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};

use crate::claude::Mode;
use crate::core::Content;
use crate::host::Environment;
use crate::import::Foreign;
use crate::report::{OutcomeView, PageAddress, SessionView, Snapshot, Wording};
use crate::screen::cast;

#[derive(Serialize, Deserialize)]
pub struct Request {
    pub ask: Ask,
    /// Only these servers count. Empty for all.
    pub sockets: Vec<PathBuf>,
    pub dry_run: bool,
    /// The process that asks, which may be running inside a session.
    pub pid: u32,
}

#[derive(Serialize, Deserialize)]
pub enum Ask {
    Status,
    /// The status as it stands, without waiting for any server.
    Glance,
    /// The status once no recovery is under way or about to be, after an `Outcome` for each that ends.
    Settle,
    /// A `Decision` for each session, and another whenever one changes.
    Decisions,
    /// A `Changed` now, and whenever the status or the journal may have.
    Changes,
    Page,
    Manage(Manage),
    Send {
        target: String,
        content: Content,
    },
    Rearm {
        target: String,
    },
    Pause {
        target: String,
        duration: Option<Duration>,
    },
    Unpause {
        target: String,
    },
    /// The session's `Decision` if the pane has one, then `Frame`s: of the screen as it is, and with `follow` as it changes.
    Screen {
        target: String,
        follow: bool,
    },
}

#[derive(Serialize, Deserialize)]
pub enum Response {
    Changed,
    Page(PageAddress),
    Snapshot(Snapshot),
    Decision(Box<SessionView>),
    Outcome(Box<OutcomeView>),
    Note(String),
    /// The outcome may be a long time coming.
    Accepted,
    Frame(cast::Event),
    Error(String),
}

#[derive(Serialize, Deserialize)]
pub enum Manage {
    /// This and `Keep` have names that a 0.1.0 watcher refuses, because it would ignore a launcher and its sandbox.
    #[serde(rename = "NewWithLauncher")]
    New(Box<NewSession>),
    /// `pretended`: the entries that this dry run has taken so far, of which nothing was stored.
    Import {
        entry: Box<Foreign>,
        pretended: Vec<Foreign>,
        environment: Environment,
    },
    #[serde(rename = "KeepWithLauncher")]
    Keep {
        target: Option<String>,
        launcher: Launcher,
    },
    Start {
        name: String,
        /// Takes the place of the session's own.
        environment: Option<Environment>,
    },
    Stop {
        name: String,
    },
    Restart {
        name: String,
        at_once: bool,
    },
    Remove {
        name: String,
    },
    /// An `Outcome` for each entry that is dropped.
    Collect,
}

/// What the owner supplies so that a session comes back as it was.
#[derive(Default, Serialize, Deserialize)]
pub struct Launcher {
    pub command: Option<String>,
    /// Absolute.
    pub env_file: Option<PathBuf>,
}

#[derive(Default, Serialize, Deserialize)]
pub struct NewSession {
    pub launcher: Launcher,
    pub name: String,
    /// Absolute.
    pub folder: PathBuf,
    pub title: Option<String>,
    pub mode: Option<Mode>,
    pub wake: Option<String>,
    pub resume_wake: Option<String>,
    pub restarts_always: bool,
    /// Use the session that the folder has already, if it has one.
    pub reuses: bool,
    pub arguments: Vec<String>,
    pub environment: Environment,
}

impl NewSession {
    pub fn plain(name: String, folder: &Path, environment: Environment) -> Result<Self> {
        let folder = folder.canonicalize().with_context(|| format!("cannot use the folder {}", folder.display()))?;
        ensure!(folder.is_dir(), "{} is not a folder", folder.display());
        ensure!(folder.to_str().is_some(), "Claude Code cannot run in {}, whose name is not UTF-8", folder.display());
        Ok(Self { name, folder, environment, ..Self::default() })
    }
}

impl Response {
    pub(super) fn outcome(session: SessionView, succeeded: bool, wording: Wording) -> Self {
        Self::Outcome(
            OutcomeView { succeeded, dry_run: false, outcome: wording.code, detail: wording.detail, session }.into(),
        )
    }
}
