//! What the owner can ask of the core, and what they hear back.

use std::path::PathBuf;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::{
    Content, Findings, Halt, Hold, LaunchError, Loss, Occurrence, Record, Remedy, Rival, Socket,
    Spec, Summary,
};
use crate::host::Environment;

pub struct Request {
    pub command: Command,
    /// A name is looked up only in these servers, or in all if there are none.
    pub sockets: Vec<PathBuf>,
    pub dry_run: bool,
    /// The process that asks comes first. It may be running inside a session.
    pub ancestors: Vec<u32>,
    /// The request has waited this long already, with a process that handed it back.
    pub waited: Duration,
}

/// A target is a session's name or a pane's id.
#[derive(Clone, Serialize, Deserialize)]
pub enum Command {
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
    Send {
        target: String,
        content: Content,
    },
    Continue {
        target: String,
    },
    Create(Box<Creation>),
    /// The target can also be a pid. Without one, it is the session that the caller runs in.
    Keep {
        target: Option<String>,
        changes: Changes,
    },
    /// The environment takes the place of the session's own.
    Start {
        target: String,
        environment: Option<Environment>,
    },
    Stop {
        target: String,
    },
    Restart {
        target: String,
        at_once: bool,
    },
    /// With `only_if_empty`, a session that runs or has a conversation to resume stays, and nothing
    /// is reported.
    Remove {
        target: String,
        only_if_empty: bool,
    },
    /// This carries out an action that was offered, unless it no longer is or would lose more than
    /// the owner was told. The target can also be a session's id.
    Act {
        target: String,
        remedy: Remedy,
        loses: Vec<Loss>,
    },
}

/// A session to keep that does not run yet.
#[derive(Clone, Serialize, Deserialize)]
pub struct Creation {
    pub title: String,
    /// A kept session in this folder is started instead, if there is one.
    pub reuses: Option<PathBuf>,
    /// An error here matters only if no session is reused.
    pub record: Result<Record, String>,
    /// An imported session has none, and its creation waits for no launch.
    pub environment: Option<Environment>,
}

/// What the owner changes in how a session is launched. `None` leaves a part as it is.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Changes {
    pub command: Option<String>,
    /// The path is absolute.
    pub env_file: Option<PathBuf>,
    pub auto_continue: Option<bool>,
    pub title: Option<String>,
    pub wake: Option<String>,
    pub resume_wake: Option<String>,
    pub imported_from: Option<(Rival, String)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OrderKind {
    Rearm,
    Send,
    Continue,
    Pause,
    Keep,
    Start,
    Stop,
    Restart,
    Remove,
}

pub enum Reply {
    /// The outcome may be a long time coming.
    Accepted,
    Progress(Box<Summary>),
    /// A message has to wait for this.
    NotFree(Hold),
    /// Keys are going to a menu, which a person may rather take over.
    SendingKeys(Box<Summary>),
    /// This is what could keep the session from coming back as it is.
    Advice(Box<Summary>, Findings),
    /// This and all that follow end the request.
    Done {
        session: Box<Summary>,
        what: Occurrence,
        succeeded: bool,
    },
    /// There was nothing to do, and nothing to report.
    Skipped,
    Refused(Refusal),
    /// Nothing was done, and whoever holds the lock next should be asked.
    HandedBack,
}

#[derive(Clone)]
pub enum Refusal {
    NotFound {
        target: String,
        known: Vec<String>,
        server_error: Option<(Socket, String)>,
    },
    Ambiguous {
        target: String,
        names: Vec<String>,
    },
    NoPane(Box<Summary>),
    NotKept {
        target: String,
    },
    NoSuchKept {
        target: String,
        known: Vec<String>,
    },
    NotInSession,
    /// It has no halted work, or none that one more message would carry on.
    CannotContinue(Box<Summary>, Option<Halt>),
    Damaged {
        name: String,
        error: String,
    },
    Held(Hold),
    /// The executor's own words say what failed.
    Failed(String),
    Superseded {
        name: String,
        by: OrderKind,
    },
    Launching {
        name: String,
    },
    KeptElsewhere {
        name: String,
    },
    SocketTooLong(Socket),
    /// A restart would have ended a session that could not come back.
    CannotReturn(Box<Summary>, LaunchError),
    /// The session has changed since the action was offered.
    Outdated(Box<Summary>),
    Ended,
    Fault,
}

impl Changes {
    pub fn is_empty(&self) -> bool {
        self.command.is_none()
            && self.env_file.is_none()
            && self.auto_continue.is_none()
            && self.imported_from.is_none()
    }

    pub fn apply_to(&self, record: &mut Record) {
        let Self {
            command,
            env_file,
            auto_continue,
            title,
            wake,
            resume_wake,
            imported_from,
        } = self.clone();
        let spec = std::mem::take(&mut record.spec);
        record.spec = Spec {
            command_may_sign_in: command.is_some() || spec.command_may_sign_in,
            command_drops_arguments: command.is_none() && spec.command_drops_arguments,
            command: command.or(spec.command),
            env_file: env_file.or(spec.env_file),
            auto_continue: auto_continue.or(spec.auto_continue),
            title: title.unwrap_or(spec.title),
            wake: wake.or(spec.wake),
            resume_wake: resume_wake.or(spec.resume_wake),
            ..spec
        };
        record.imported_from = imported_from.or(record.imported_from.take());
    }
}

impl Reply {
    pub(super) fn done(session: &Summary, what: Occurrence, succeeded: bool) -> Self {
        Self::Done {
            session: session.clone().into(),
            what,
            succeeded,
        }
    }
}
