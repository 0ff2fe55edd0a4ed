//! What the core has its executor do.

use std::sync::Arc;

use super::{
    Adoption, ClientId, Incidents, News, Occurrence, PaneAddress, Permit, Query, Record, Reply,
    Revision, SessionId, Socket, StoredPanes, Summary, Ticket,
};
use crate::host::ProcessId;

pub enum Effect {
    /// List the server's panes, and answer with `Event::Server`.
    Scan(Socket),
    /// End a server of ours in which nothing runs, and answer with `Event::Server`.
    CloseServer(Socket),
    /// Capture the pane and read its files, and answer with `Event::Observed`. Only a look for keys
    /// is fresh.
    Look {
        pane: PaneAddress,
        for_keys: bool,
    },
    /// Read the pane's files again, and answer with `Event::Observed`.
    ReadFiles(PaneAddress),
    Attend(PaneAddress, Attention),
    /// Store the panes, and only if that succeeds send the keys. Answer with `Event::PanesStored`
    /// and `Event::Pressed`.
    ///
    /// The two are one effect because the next watcher must know whatever we may have typed.
    StoreAndPress {
        revision: Revision,
        panes: StoredPanes,
        pane: PaneAddress,
        permit: Permit,
    },
    StorePanes(Revision, StoredPanes),
    StoreIncidents(Incidents),
    /// Remove the file in which this session's server records a quit.
    ForgetQuit(String),
    TakeCensus,
    /// Answer with `Event::Answer`.
    Query(SessionId, Ticket, Query),
    /// Answer with `Event::Described`.
    Describe(Box<Adoption>),
    Signal(ProcessId, Signal),
    /// End a background session through its service, which would undo a signal.
    StopJob(Arc<Record>),
    CheckNetwork,
    /// The network has come back or changed, so deliveries that failed are worth another try.
    RetryAlerts,
    StayAwake(bool),
    /// Something that a summary shows may have changed.
    Changed,
    Journal(Box<Summary>, Occurrence),
    /// The session's status has changed, which `watch` and its like print.
    Announce(Box<Summary>),
    /// Without an occurrence, the alert is about the session's status.
    Alert(News, Box<Summary>, Option<Occurrence>),
    Reply(ClientId, Reply),
}

/// What the core needs of a pane beyond the usual. Each costs something, so it is asked for only
/// while it matters.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Attention {
    /// The link is down, so the owner's setup and other processes on the conversation matter.
    pub is_link_down: bool,
    /// A request is getting no answer, so any sign of progress matters.
    pub is_stalled: bool,
    /// Our keys are taking effect, so each frame matters.
    pub is_typing: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Signal {
    Terminate,
    Kill,
    Continue,
}
