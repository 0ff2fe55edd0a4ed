//! What the core is told of the world.

use std::time::{Duration, SystemTime};

use super::{
    Adoption, Answer, Candidate, Check, ClientId, Config, Delivery, Facts, Moment, PaneAddress,
    Request, Revision, ServerNews, SessionId, Socket, Ticket,
};
use crate::claude::process::Claude;
use crate::claude::session_file::SessionFile;
use crate::claude::{ExitScreen, LastTurn, LinkEvent, Mode, ServerEnding};
use crate::host::ProcessId;
use crate::tmux::ServerId;

pub enum Event {
    Configured(Box<Config>),
    /// Every server that the census found has been announced before it.
    Census(Census),
    Server(Socket, ServerNews),
    Observed(PaneAddress, Box<Observation>),
    /// The pane's screen is about to be lost, and this is what it showed.
    LastFrame(PaneAddress, LastFrame),
    /// Claude Code no longer runs in the pane, or the pane has closed.
    PaneGone(PaneAddress),
    Pressed(PaneAddress, Delivery),
    PanesStored(Revision, Result<(), String>),
    Answer(SessionId, Ticket, Answer),
    /// The executor panicked while it worked on this session's query.
    Fault(SessionId),
    /// With `None`, the target is no process of Claude Code's.
    Described(Box<Adoption>, Option<Result<Box<Candidate>, String>>),
    NetworkChecked(Check),
    /// An interface has come, gone or changed its address.
    NetworkChanged,
    /// The machine has slept for this long.
    Woke(Duration),
    Request(ClientId, Box<Request>),
    ClientLeft(ClientId),
    /// A button on this session's alert has done what it could. If the session needs its owner
    /// still or again, that is worth a new alert.
    ButtonUsed(SessionId),
    /// Another process is about to take our place, so orders that have not begun go back to their
    /// clients.
    HandOver,
}

/// All that is known of one pane that runs Claude Code.
#[derive(Clone)]
pub struct Observation {
    pub server: ServerId,
    pub claude: Claude,
    /// It is `claude remote-control`, which is never typed into.
    pub is_server: bool,
    /// The conversation has moved to the background, and this process in the pane only shows it.
    pub viewer: Option<ProcessId>,
    pub started_at: Option<Moment>,
    pub tmux_session: String,
    /// This is `window.pane`, by index.
    pub place: String,
    /// We made the pane for a kept session.
    pub is_kept_pane: bool,
    /// We made it for this session, in its owner's tmux.
    pub kept_for: Option<SessionId>,
    /// Output arrives as it happens. Otherwise the screen is as of the last look.
    pub is_streamed: bool,
    pub visibility: Visibility,
    /// The core adds the network, the pause and any pending restart.
    pub facts: Facts,
    pub file: Option<SessionFile>,
    /// The process's folder stands in where there is no session file.
    pub folder: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Visibility {
    Read,
    /// The first look has yet to come, or the pane is too large.
    Unseen,
    /// Reading the pane panicked. It is left alone until a later look succeeds.
    Fault,
}

#[derive(Clone, Copy, Default)]
pub struct LastFrame {
    pub exit_screen: Option<ExitScreen>,
    /// It is set only if the process had ended, so that nothing can be later.
    pub mode: Option<Mode>,
    /// This and the next are only for a server.
    pub server_ending: Option<ServerEnding>,
    /// The pane closed because the process had ended.
    pub ended_before_pane: bool,
}

impl LastFrame {
    /// Takes from an earlier frame what this one does not show.
    pub(super) fn or(self, earlier: Self) -> Self {
        Self {
            exit_screen: self.exit_screen.or(earlier.exit_screen),
            mode: self.mode.or(earlier.mode),
            server_ending: self.server_ending.or(earlier.server_ending),
            ended_before_pane: self.ended_before_pane || earlier.ended_before_pane,
        }
    }
}

/// What Claude Code's folders and the process table say beyond the panes.
#[derive(Default)]
pub struct Census {
    pub sightings: Vec<Sighting>,
    pub ended_servers: Vec<ServerId>,
    /// These are the released processes that have ended.
    pub ended_processes: Vec<ProcessId>,
    /// When the sign-in last changed, where a file shows that.
    pub signed_in_at: Option<SystemTime>,
}

/// A live process with a session file, and in no pane that we know of.
#[derive(Clone, PartialEq)]
pub struct Sighting {
    pub claude: Claude,
    pub file: SessionFile,
    /// It comes from the arguments or the folder, and never from the conversation.
    pub name: String,
    /// The process itself comes first.
    pub ancestors: Vec<u32>,
    /// This is the transcript's last word on the link in this process. It is read only while the
    /// link is not set.
    pub link_event: Option<LinkEvent>,
    pub last_turn: Option<LastTurn>,
}
