//! What the owner can ask of the core, and what they hear back.

use std::path::PathBuf;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::{
    Changes, Content, Findings, Halt, Hold, LaunchError, Loss, Occurrence, Record, Remedy, Socket,
    Summary,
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
    Edit {
        target: String,
        changes: Changes,
    },
    /// The environment takes the place of the session's own.
    Start {
        target: String,
        environment: Option<Environment>,
    },
    Stop {
        target: String,
        #[serde(default)]
        at_once: bool,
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

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OrderKind {
    Rearm,
    Send,
    Continue,
    Pause,
    Keep,
    Edit,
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
    /// The change is for a server and this is none, or the other way round.
    OtherKind {
        is_server: bool,
    },
    /// The order would type into a server.
    Server,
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
    NameTaken {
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

impl Reply {
    pub(super) fn done(session: &Summary, what: Occurrence, succeeded: bool) -> Self {
        Self::Done {
            session: session.clone().into(),
            what,
            succeeded,
        }
    }
}
