//! What commands and the page ask of the daemon, and what it answers.

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};

use crate::claude::Mode;
use crate::core::{Changes, Command};
use crate::host::Environment;
use crate::report::{Details, OutcomeView, PageAddress, SessionView, Snapshot, Wording};
use crate::screen::cast;

/// Raise this with any change that would make either side misread the other, or drop a field that
/// matters.
pub(super) const VERSION: u32 = 2;

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Request {
    pub ask: Ask,
    /// Only these servers count, or all if there are none.
    pub sockets: Vec<PathBuf>,
    pub dry_run: bool,
    /// The process that asks comes first. It may be running inside a session.
    pub ancestors: Vec<u32>,
    /// The request has waited this long already, with a process that handed it back.
    pub waited: Duration,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) enum Ask {
    Status,
    /// This is the status without waiting for any server.
    Glance,
    /// This is the status once no recovery is under way or about to be, after an `Outcome` for each
    /// that ends.
    Settle,
    /// The answer is a `Decision` for each session, and another whenever one changes.
    Decisions,
    /// The answer is a `Changed` now, and whenever the status or the journal may have.
    Changes,
    Page,
    /// The answer is the session's `Decision` if the pane has one, and then `Frame`s: of the screen
    /// as it is, and with `follow` as it changes.
    Screen {
        target: String,
        follow: bool,
    },
    /// With `previews`, a kept session's launch is prepared to be shown, after an `Accepted`.
    Details {
        target: String,
        previews: bool,
        /// The launch is one that the owner asks for, and not a revival.
        #[serde(default)]
        is_asked: bool,
    },
    New(Box<NewSession>),
    Order(Command),
    /// The answer is a `TestButton`, and then `Accepted` when that has been pressed.
    TestButton,
    /// A watcher wants the lock, which a command that found no watcher holds.
    Yield,
}

#[derive(Serialize, Deserialize)]
pub(crate) enum Response {
    Changed,
    Page(PageAddress),
    Snapshot(Snapshot),
    Details(Box<Details>),
    Decision(Box<SessionView>),
    Outcome(Box<OutcomeView>),
    Note(String),
    /// The outcome may be a long time coming.
    Accepted,
    /// There was nothing to do.
    Skipped,
    /// Nothing was done, and whoever holds the lock next should be asked.
    HandedBack,
    /// This is the token of a button that does nothing.
    TestButton(String),
    Frame(cast::Event),
    Error(String),
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct NewSession {
    /// Only its command, its file of variables and `auto_continue` count.
    pub launcher: Changes,
    pub name: String,
    /// The path is absolute.
    pub folder: PathBuf,
    pub title: Option<String>,
    pub mode: Option<Mode>,
    pub wake: Option<String>,
    pub resume_wake: Option<String>,
    pub restarts_always: bool,
    /// The session that the folder has already is used, if it has one.
    pub reuses: bool,
    pub arguments: Vec<String>,
    pub environment: Environment,
}

impl Request {
    pub(crate) fn new(ask: Ask) -> Self {
        Self {
            ask,
            sockets: Vec::new(),
            dry_run: false,
            ancestors: Vec::new(),
            waited: Duration::ZERO,
        }
    }
}

impl NewSession {
    pub(crate) fn plain(name: String, folder: &Path, environment: Environment) -> Result<Self> {
        let folder = folder
            .canonicalize()
            .with_context(|| format!("cannot use the folder {}", folder.display()))?;
        ensure!(folder.is_dir(), "{} is not a folder", folder.display());
        ensure!(
            folder.to_str().is_some(),
            "Claude Code cannot run in {}, whose name is not UTF-8",
            folder.display()
        );
        Ok(Self {
            name,
            folder,
            environment,
            ..Self::default()
        })
    }
}

impl Response {
    pub(super) fn outcome(session: SessionView, succeeded: bool, wording: Wording) -> Self {
        Self::Outcome(
            OutcomeView {
                succeeded,
                dry_run: false,
                outcome: wording.code,
                detail: wording.detail,
                session,
            }
            .into(),
        )
    }
}
