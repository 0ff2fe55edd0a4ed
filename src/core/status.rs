//! How a session stands, and what happens to it. `report` finds the words for both.

use std::path::PathBuf;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{
    Delay, Edit, ExitCause, Goal, Halt, Hold, LaunchError, Link, Losses, Moment, Offer, Opening,
    OrderKind, Outcome, PaneAddress, Pause, Reason, Record, RevivalState, SendOutcome, SessionId,
};
use crate::claude::session_file::{self, Driver, SessionFile};
use crate::claude::{Cause, Hotkey, Reading};

/// The one most important thing to say of a session.
#[derive(Clone, Debug, PartialEq)]
pub enum Status {
    Link(Reason),
    Revival(RevivalState),
    /// It runs where we cannot type.
    Outside(Driver),
    /// It runs where we cannot type, and its link is down.
    OutOfReach(Driver),
    /// There is a delay only if the work is going to be carried on.
    Halted(Halt, Option<Delay>),
    /// It has died this often lately, last for this cause, and is still revived each time.
    Unstable {
        deaths: usize,
        cause: ExitCause,
    },
    /// Only a restart can bring its link back, and we will make one when it is free.
    LinkAwaitsRestart,
    /// A resume came up in another conversation than this one.
    LostConversation(String),
    TmuxError(String),
    /// No key is sent while the panes cannot be stored.
    CannotStorePanes(String),
    CannotStoreRecord(String),
    /// Its record cannot be read.
    Damaged(String),
    /// Work on it has panicked.
    Fault,
}

/// What panekeep is doing about a session.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Action {
    Rearm,
    Cycle,
    Start,
    Stop,
    Wait,
    #[default]
    None,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Activity {
    Idle,
    Busy,
    Waiting,
    Down,
}

/// One session at one moment. It holds no conversation text.
#[derive(Clone)]
pub struct Summary {
    pub id: SessionId,
    pub name: String,
    pub status: Status,
    /// Time alone brings the next step then.
    pub next_at: Option<Moment>,
    pub pause: Option<Pause>,
    /// Every kept session has one, unless it is damaged.
    pub record: Option<Arc<Record>>,
    pub pane: Option<PaneAddress>,
    pub tmux_session: Option<String>,
    pub pid: Option<u32>,
    pub file: Option<SessionFile>,
    pub folder: Option<String>,
    pub link: Link,
    pub attempts: u32,
    pub activity: Option<Activity>,
    pub reading: Reading,
    /// This would stop a re-arm now, whether or not one is wanted.
    pub hold: Option<Hold>,
    pub hotkey: Hotkey,
    /// Someone counts as at its terminal until then.
    pub attended_until: Option<Moment>,
    /// Something that usually passes has lasted so long that the owner has been told.
    pub is_overdue: bool,
    /// Its turn is getting no answer from the model.
    pub is_stalled: bool,
    /// What a restart would lose now. `None` if it could not come back.
    pub restart_losses: Option<Losses>,
    /// These would help a session that needs its owner. The best comes first.
    pub offers: Vec<Offer>,
}

/// Something that the journal records, or that ends a command.
#[derive(Clone, Debug, PartialEq)]
pub enum Occurrence {
    Became(Status),
    /// The link has gone down, with this notice if there was one.
    Dropped(Option<Cause>),
    Recovery(Outcome),
    /// This is how the message that carries halted work on has ended.
    Continued(SendOutcome),
    /// The work had gone on, or the session had ended, before anything was submitted.
    NothingToContinue,
    /// A revival has started without the folders that Claude Code asked about.
    DeclinedFolders,
    /// A server has come back under another address.
    NewEnvironment,
    /// A restart was refused, because the session could not have come back.
    CannotReturn(LaunchError),
    Send(SendOutcome),
    Unpaused,
    /// A session that is not kept has left its pane.
    Ended,
    Exited(ExitCause),
    Launched {
        cause: ExitCause,
        opening: Opening,
    },
    MissingVariables(Vec<String>),
    Kept {
        can_return: bool,
    },
    Edited(Edit),
    /// Someone else had changed its record, and their version is now in this file.
    EditedByHand(PathBuf),
    Removed {
        is_running: bool,
        is_resumable: bool,
    },
    /// The order will not be carried out, because nobody waits for it any more.
    Withdrawn(OrderKind),
    /// A session has asked this for itself, and it must wait for that turn to end.
    Queued,
    /// A dry run would have given this order.
    WouldOrder(OrderKind),
}

impl Status {
    fn needs_owner(&self) -> bool {
        match self {
            Self::Halted(_, Some(Delay::Held(hold))) => !hold.is_passing(),
            Self::Halted(_, delay) => delay.is_none(),
            Self::OutOfReach(_) | Self::Unstable { .. } => true,
            Self::Link(reason) => reason.needs_owner(),
            Self::Revival(state) => state.needs_owner(),
            Self::Outside(_) | Self::TmuxError(_) | Self::CannotStorePanes(_) => false,
            Self::LinkAwaitsRestart
            | Self::LostConversation(_)
            | Self::CannotStoreRecord(_)
            | Self::Damaged(_)
            | Self::Fault => true,
        }
    }

    pub fn action(&self) -> Action {
        match self {
            Self::Link(Reason::Recovering(Goal::Rearm)) => Action::Rearm,
            Self::Link(Reason::Recovering(Goal::Cycle)) => Action::Cycle,
            Self::Halted(_, Some(_)) | Self::Link(Reason::ClosingMenu) => Action::Wait,
            Self::Revival(RevivalState::Starting) => Action::Start,
            Self::Revival(RevivalState::Ending) => Action::Stop,
            Self::Link(
                Reason::Reconnecting { .. }
                | Reason::ServerReconnecting
                | Reason::Offline
                | Reason::ServiceDown { .. }
                | Reason::Settling { .. }
                | Reason::WindDown { .. }
                | Reason::Lost { .. }
                | Reason::Cooldown { .. },
            )
            | Self::Revival(
                RevivalState::RestartPending(_)
                | RevivalState::Waiting { .. }
                | RevivalState::Offline
                | RevivalState::Blocked(_),
            ) => Action::Wait,
            _ => Action::None,
        }
    }
}

impl Activity {
    /// Either the screen or the session file can say that a session is not idle.
    pub fn of(reading: &Reading, status: Option<session_file::Status>) -> Self {
        if reading.dialog.is_some() || matches!(status, Some(session_file::Status::Waiting { .. }))
        {
            Self::Waiting
        } else if reading.work.is_some() || status == Some(session_file::Status::Busy) {
            Self::Busy
        } else {
            Self::Idle
        }
    }
}

impl Summary {
    /// Says nothing of where the session runs or what it shows.
    pub(super) fn bare(id: SessionId, name: &str, status: Status) -> Self {
        Self {
            id,
            name: name.into(),
            status,
            next_at: None,
            pause: None,
            record: None,
            pane: None,
            tmux_session: None,
            pid: None,
            file: None,
            folder: None,
            link: Link::Unknown,
            attempts: 0,
            activity: None,
            reading: Reading::default(),
            hold: None,
            hotkey: Hotkey::Unbound,
            attended_until: None,
            is_overdue: false,
            is_stalled: false,
            restart_losses: None,
            offers: Vec::new(),
        }
    }

    /// The status, the page, the metrics and the alerts all go by this.
    pub fn needs_owner(&self) -> bool {
        // The other watcher re-arms a pane that it types in.
        let is_lasting = |hold: Hold| !hold.is_passing() && hold != Hold::OtherTypist;
        let is_stranded = matches!(self.status, Status::Link(Reason::Held(hold)) if self.is_unreachable() && is_lasting(hold));
        self.status.needs_owner() || is_stranded || self.is_overdue
    }

    pub(super) fn is_unreachable(&self) -> bool {
        self.link.is_down() || matches!(self.link, Link::Reconnecting { .. })
    }

    pub fn is_server(&self) -> bool {
        let is_kept_server = self
            .record
            .as_ref()
            .is_some_and(|record| record.spec.is_server);
        is_kept_server || self.file.as_ref().is_some_and(|file| file.server.is_some())
    }

    pub fn is_kept(&self) -> bool {
        self.record.is_some() || matches!(self.status, Status::Damaged(_))
    }

    /// Replaces the status with one that no deadline will end.
    pub(super) fn overrule(&mut self, status: Status) {
        self.status = status;
        self.next_at = None;
    }
}
