//! What one kept session asks of the executor, and the answers. Each can be slow, and none holds up
//! another session.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::SystemTime;

use super::{ExitCause, Hindrance, LastFrame, Obstacle, Origin, Record, Revision, TerminalSigns};
use crate::claude::Variables;
use crate::claude::process::Claude;
use crate::claude::server::Worker;
use crate::claude::session_file::SessionFile;
use crate::claude::transcript::Ending;
use crate::host::{Environment, ProcessId};
use crate::tmux::PaneId;

pub enum Query {
    /// Answer `Alive` unless it has ended already, and `Exited` when it has.
    Follow(ProcessId),
    /// Answer when this server has ended.
    FollowTerminal(ProcessId),
    /// `claude` is the session's own process, which can be below the one that the record names.
    Inspect {
        record: Arc<Record>,
        process: ProcessId,
        claude: ProcessId,
        looks_for_sandbox: bool,
    },
    Examine(Arc<Record>),
    /// With `compares`, a login shell is asked which of the variables it has too.
    NoteVariables {
        environment: Environment,
        folder: PathBuf,
        compares: bool,
    },
    /// Find a process that has the record's conversation open.
    FindOwner(Arc<Record>),
    WeighDuplicate(Claude),
    /// Find a command that a tool call started around then, and that has outlived its session's
    /// process.
    FindCommand {
        conversation: String,
        called_at: SystemTime,
    },
    /// Read the session file at once, because the next launch of any Claude Code removes it.
    ReadExitFiles {
        record: Arc<Record>,
        claude: Option<Claude>,
        follows_clears: bool,
    },
    Survey {
        name: String,
        record: Arc<Record>,
    },
    /// Do everything for a launch that changes nothing. Without an environment, a login shell's is
    /// used.
    Prepare {
        record: Arc<Record>,
        is_asked: bool,
        environment: Option<Environment>,
    },
    /// Without an origin, it goes on the session's own server.
    Launch {
        origin: Option<Origin>,
        name: String,
        record: Arc<Record>,
        command: LaunchCommand,
    },
    Store {
        name: String,
        /// The record's file still has this name, and is to be moved.
        former_name: Option<String>,
        record: Arc<Record>,
        revision: Revision,
    },
    Delete(String),
}

pub enum Answer {
    Alive,
    Exited,
    Terminal(TerminalSigns),
    /// With `None`, the process ended first.
    Inspected(Option<Box<Inspection>>),
    Examined(Findings),
    /// With `None`, the login shell failed.
    Variables(Option<Variables>),
    Owner(Option<ProcessId>),
    /// This is the command's pid.
    Command(Option<u32>),
    /// With `None`, the other process can never be kept.
    Duplicate(Option<DuplicateHistory>),
    ExitFiles(Box<ExitFiles>),
    Scene(Scene),
    Prepared(Result<Box<Plan>, LaunchError>),
    Launched(Result<Started, LaunchError>),
    Stored(Revision, Result<(), String>),
    /// This comes before `Stored` if the record had been edited by hand. The file has that version.
    SetAside(PathBuf),
    Deleted(Result<(), String>),
}

/// How a running process was started.
#[derive(Default)]
pub struct Inspection {
    /// `None` if no sandbox was looked for.
    pub is_confined: Option<bool>,
    pub inner_pid: Option<u32>,
    /// These are the record's arguments as they were and with their paths made absolute, if a
    /// sandbox was looked for.
    pub anchored_arguments: Option<(Vec<String>, Vec<String>)>,
    pub environment: Option<Environment>,
    /// These two are of the session's own process.
    pub claude_arguments: Option<Vec<String>>,
    pub claude_environment: Option<Environment>,
}

/// What the files that a record names say now.
#[derive(Clone, Default)]
pub struct Findings {
    /// The transcript has a message to resume from.
    pub is_resumable: bool,
    pub has_config_folder: bool,
    /// This would stop even a launch that the owner asked for.
    pub hindrance: Option<Hindrance>,
    /// These are the variables that its `--env-file` supplies.
    pub supplied: Environment,
    /// A revival would meet these.
    pub questions: Vec<Question>,
}

/// Something that Claude Code asks before it starts.
#[derive(Clone)]
pub enum Question {
    Trust,
    AddedFolder(PathBuf),
    Flag(&'static str),
}

/// What the transcript says of a conversation that two processes have open.
#[derive(Clone, Copy, Default)]
pub struct DuplicateHistory {
    pub other_started: Option<SystemTime>,
    pub prompted_at: Option<SystemTime>,
}

/// What a process left in Claude Code's folder.
#[derive(Default)]
pub struct ExitFiles {
    pub left_file: Option<SessionFile>,
    /// The conversation that it had comes first, and then each that a `/clear` put in its place.
    pub transcripts: Vec<Ending>,
    /// The last of those has a message to resume from.
    pub is_resumable: bool,
}

/// What is left of the place where a process ran.
#[derive(Clone, Copy, Default)]
pub struct Scene {
    pub is_shutting_down: bool,
    /// Its tmux server has recorded that the owner quit it.
    pub has_quit_file: bool,
    pub is_app_running: bool,
    pub is_server_running: bool,
    pub is_pane_open: bool,
    /// A person has pressed a key in its tmux session lately.
    pub had_key: bool,
    /// It was a server, and a worker has outlived it.
    pub has_orphans: bool,
    /// Only a pane that stays after its process keeps this.
    pub status: Option<ExitCause>,
    pub last_frame: LastFrame,
}

/// A launch that is ready to go.
pub struct Plan {
    pub opening: Opening,
    /// These are Claude Code's arguments, which a `--command` must pass on.
    pub arguments: Vec<String>,
    /// This is the session's own environment, without what its `--env-file` adds.
    pub environment: Environment,
    /// These are the variables that it once had, and is launched without.
    pub missing: Vec<String>,
    pub command: LaunchCommand,
    /// These have outlived the server that is to be launched again.
    pub orphans: Vec<Worker>,
}

#[derive(Clone, Default)]
pub struct LaunchCommand {
    pub program: PathBuf,
    pub arguments: Vec<String>,
    pub environment: Environment,
}

/// Which conversation a launch opens.
#[derive(Clone, Debug, PartialEq)]
pub enum Opening {
    Resume(String),
    /// It is the session's first.
    First(String),
    /// It replaces one that never had a message.
    Afresh(String),
    /// The owner's own arguments choose it.
    Theirs,
}

#[derive(Clone, Debug, PartialEq)]
pub struct LaunchError {
    pub obstacle: Obstacle,
    /// This is the path, the names or the error at fault.
    pub detail: Option<String>,
}

#[derive(Clone, Copy, Debug)]
pub struct Started {
    pub pane: PaneId,
    pub process: ProcessId,
    pub at: SystemTime,
}

impl From<Obstacle> for LaunchError {
    fn from(obstacle: Obstacle) -> Self {
        Self {
            obstacle,
            detail: None,
        }
    }
}

impl From<Hindrance> for LaunchError {
    fn from(Hindrance { trouble, detail }: Hindrance) -> Self {
        Self {
            obstacle: Obstacle::Lasting(trouble),
            detail: Some(detail),
        }
    }
}
