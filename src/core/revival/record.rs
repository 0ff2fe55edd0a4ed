//! All that is stored of a kept session.

use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};

use super::{Confinement, Lifecycle, Origin, Phase, ServerMemory, Spec, Trouble};
use crate::claude::Cause;
use crate::claude::session_file::SessionFile;
use crate::core::{ContinueMemory, CutOff, Moment, Pause, SessionId};
use crate::host::ProcessId;
use crate::tmux::PaneId;

/// It is not `Debug`, because its arguments and prompts must never be logged.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Record {
    /// Files from before sessions had ids lack it.
    #[serde(default)]
    pub id: Option<SessionId>,
    /// Its own tmux server and its quit file have this name. With `None` they have the session's.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub server: Option<String>,
    #[serde(rename = "recipe")]
    pub spec: Spec,
    pub conversation: Option<String>,
    /// A launch was to resume this one and did not. It stays until the owner's next `start`.
    pub lost_conversation: Option<String>,
    /// If it had a message, a missing transcript is a loss and not a session that was never used.
    pub had_message: bool,
    /// `run` and the moments in `life` belong to this boot.
    pub boot: String,
    /// The pause belongs to this later boot, in which the end of `run` had yet to be classified.
    #[serde(default)]
    pub pause_boot: Option<String>,
    pub run: Option<Run>,
    #[serde(default)]
    pub origin: Option<Origin>,
    #[serde(default)]
    pub serving: ServerMemory,
    pub life: StoredLife,
    /// The screen showed the spec's mode then.
    #[serde(default)]
    pub mode_seen_at: Option<SystemTime>,
    /// Another device did this to its link, which only the owner may undo.
    #[serde(default)]
    pub link_taken: Option<Cause>,
    /// We pressed Disconnect then, on the wall clock, in a cycle that has yet to connect.
    #[serde(default)]
    pub disconnected_at: Option<Duration>,
    #[serde(default)]
    pub cut_off: Option<CutOff>,
    #[serde(default)]
    pub continuation: ContinueMemory,
    /// This is why the last launch failed, or what it lacked.
    pub error: Option<String>,
    /// This is the tool that kept it before, and its name there.
    pub imported_from: Option<(Rival, String)>,
}

/// The session's lifecycle and pause, as of the last save.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct StoredLife {
    #[serde(flatten)]
    pub lifecycle: Lifecycle,
    is_paused: bool,
    paused_until: Option<Moment>,
}

impl Record {
    /// A conversation that is known from the start must be there.
    pub fn new(
        spec: Spec,
        conversation: Option<String>,
        phase: Phase,
        restarts_always: bool,
    ) -> Self {
        Self {
            id: None,
            server: None,
            spec,
            had_message: conversation.is_some(),
            conversation,
            lost_conversation: None,
            boot: String::new(),
            pause_boot: None,
            run: None,
            origin: None,
            serving: ServerMemory::default(),
            life: StoredLife::new(Lifecycle::new(phase, restarts_always), None),
            mode_seen_at: None,
            link_taken: None,
            disconnected_at: None,
            cut_off: None,
            continuation: ContinueMemory::default(),
            error: None,
            imported_from: None,
        }
    }

    /// The name of its own tmux server and its quit file, if the session is called `name`.
    pub fn server_name<'a>(&'a self, name: &'a str) -> &'a str {
        self.server.as_deref().unwrap_or(name)
    }

    /// A pause with an end does not outlast the clock that it was set by.
    pub(crate) fn pause_in(&self, boot: &str) -> Option<Pause> {
        let is_same_boot = self.pause_boot.as_ref().unwrap_or(&self.boot) == boot;
        self.life
            .pause()
            .filter(|pause| is_same_boot || pause.until.is_none())
    }

    pub fn place(&self) -> Option<&Place> {
        self.run.as_ref()?.place.as_ref()
    }

    /// Whether a process with this conversation, or a server in this folder, is in this session's
    /// place.
    pub(crate) fn is_same_as(&self, conversation: Option<&String>, serves: Option<&Path>) -> bool {
        match self.spec.is_server {
            true => serves == Some(&self.spec.folder),
            false => conversation.is_some() && conversation == self.conversation.as_ref(),
        }
    }

    /// The servers where it runs, and where its owner keeps it.
    pub(crate) fn sockets(&self) -> impl Iterator<Item = &Path> {
        let origin = self
            .origin
            .as_ref()
            .filter(|origin| !origin.is_lost)
            .map(|origin| origin.socket.as_path());
        self.place()
            .map(|place| place.socket.as_path())
            .into_iter()
            .chain(origin)
    }

    /// What the record alone has against a launch. The owner's own `start` overrules a doubt and a
    /// takeover.
    pub fn trouble(&self, is_asked: bool) -> Option<Trouble> {
        let (spec, is_bare) = (&self.spec, self.spec.command.is_none());
        match spec.confinement {
            Confinement::Confined if is_bare => Some(Trouble::Confined),
            _ if is_asked => None,
            Confinement::Unchecked if is_bare && spec.skips_permissions() => {
                Some(Trouble::MaybeConfined)
            }
            _ if spec.command_drops_arguments => Some(Trouble::BadCommand),
            _ => self
                .link_taken
                .filter(|_| spec.wants_link)
                .map(Trouble::LinkTaken),
        }
    }

    /// Follows the session file to its conversation and folder. Returns whether the conversation is
    /// another.
    ///
    /// `expected` is the conversation that a launch has just resumed.
    pub(super) fn follow(&mut self, file: &SessionFile, expected: Option<&String>) -> bool {
        let Some(conversation) = &file.conversation else {
            return false;
        };
        if let Some(lost) = expected.filter(|&id| id != conversation) {
            self.lost_conversation.get_or_insert_with(|| lost.clone());
        }
        self.spec.first_arguments = None;
        if let Some(folder) = &file.cwd {
            self.spec.folder = folder.into();
        }
        let is_new = self.conversation.as_ref() != Some(conversation);
        if is_new {
            self.conversation = Some(conversation.clone());
            self.had_message = false;
            self.cut_off = None;
        }
        is_new
    }
}

impl StoredLife {
    pub fn new(lifecycle: Lifecycle, pause: Option<Pause>) -> Self {
        Self {
            lifecycle,
            is_paused: pause.is_some(),
            paused_until: pause.and_then(|pause| pause.until),
        }
    }

    pub fn pause(&self) -> Option<Pause> {
        self.is_paused.then_some(Pause {
            until: self.paused_until,
        })
    }
}

/// Another watchdog.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Rival {
    Cckeep,
    ClaudeRc,
    Waterbear,
}

/// The process, and what it runs in.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Run {
    pub process: ProcessId,
    #[serde(default)]
    pub started: Option<SystemTime>,
    /// Its session file is named after this pid, if a sandbox gave it another.
    #[serde(default)]
    pub inner_pid: Option<u32>,
    pub place: Option<Place>,
    /// This desktop app, editor or background service started it, and may restart it.
    pub app: Option<ProcessId>,
    /// A background session has this id.
    pub job: Option<String>,
    /// We launched this process, and it only shows the session since that moved to the background.
    #[serde(default)]
    pub viewer: Option<ProcessId>,
    /// Only this tells a turn that was cut off before its reply from one that a person cancelled.
    #[serde(default)]
    pub is_in_turn: bool,
}

impl Run {
    pub fn new(process: ProcessId, started: Option<SystemTime>) -> Self {
        Self {
            process,
            started,
            inner_pid: None,
            place: None,
            app: None,
            job: None,
            viewer: None,
            is_in_turn: false,
        }
    }

    /// The process is one that we have launched.
    pub fn in_pane(
        process: ProcessId,
        socket: PathBuf,
        pane: PaneId,
        started: Option<SystemTime>,
    ) -> Self {
        let place = Place {
            socket,
            pane,
            server: None,
            is_last_pane: false,
            is_launched: true,
        };
        Self {
            place: Some(place),
            ..Self::new(process, started)
        }
    }
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Place {
    pub socket: PathBuf,
    pub pane: PaneId,
    pub server: Option<ProcessId>,
    /// Closing the pane, its window or its session would end the server too.
    pub is_last_pane: bool,
    /// We made the pane, and started the process.
    #[serde(default)]
    pub is_launched: bool,
}
