//! What the link policy is told.

use std::time::SystemTime;

use super::{Moment, Network, Pause};
use crate::claude::session_file::{Bridge, Status};
use crate::claude::{Hotkey, KeyMap, LastTurn, LinkEvent, Reading};

/// What the screen, the files and tmux say of one session now.
#[derive(Clone, Debug, Default)]
pub struct Facts {
    pub reading: Reading,
    pub pane: PaneFacts,
    /// Claude Code is running, and keys for the pane go to it.
    pub is_foreground: bool,
    /// All of this was checked at its source just now, in answer to [`super::Act::Look`].
    pub is_fresh: bool,
    pub status: Option<Status>,
    /// `None` without a session file.
    pub bridge: Option<Bridge>,
    /// The transcript's last word on the link in this process, with its time if it has one.
    pub entry: Option<(LinkEvent, Option<Moment>)>,
    /// This release writes every failure to the transcript.
    pub records_failures: bool,
    /// Since then, no notice in the footer can have escaped us.
    pub footer_watched_since: Option<Moment>,
    /// Another process on this machine has this conversation's link.
    pub has_duplicate: bool,
    /// Changes with the transcript and the child processes. Kept up only while a request is
    /// stalled.
    pub progress_hash: u64,
    /// `None` without a transcript.
    pub last_turn: Option<LastTurn>,
    /// A message was queued in this process, and has yet to run.
    pub has_waiting_message: bool,
    /// The pane wrote nothing from the first moment to the second. It is known only of a pane that
    /// is streamed.
    pub silence: Option<(Moment, Moment)>,
    /// The conversation has moved to the background, and the pane shows something else.
    pub is_out_of_view: bool,
    pub keys: KeyMap,
    pub hotkey: Hotkey,
    /// A file of the owner's or the project's has taken the name of the command.
    pub is_command_replaced: bool,
    pub sign_in: SignIn,
    /// It runs in a sandbox. This is looked for only while something is wrong.
    pub is_confined: bool,
    /// A restart waits for the composer to be empty.
    pub is_restart_pending: bool,
    pub pause: Option<Pause>,
    pub network: Network,
    /// Where the wall clock's zero falls. It moves when that clock is set, and with it the times of
    /// keys and entries.
    pub epoch: Moment,
}

/// What can be known of the owner's sign-in without reading it.
#[derive(Clone, Copy, Debug, Default)]
pub enum SignIn {
    #[default]
    Unknown,
    FileChangedAt(Moment),
    /// It is in the keychain, as on macOS, and nothing shows when it changes.
    NoFile,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct PaneFacts {
    /// Another panekeep holds the right to type in this pane's server.
    pub has_other_typist: bool,
    pub is_dead: bool,
    /// A signal has stopped its process.
    pub is_suspended: bool,
    pub is_in_mode: bool,
    pub is_input_off: bool,
    /// The latest that a person can have pressed a key in any session that shows the pane.
    pub last_key: Option<Moment>,
    /// A person's client is attached to one of those sessions.
    pub is_attached: bool,
}

impl Facts {
    /// What the wall clock shows at this moment.
    pub(super) fn wall_time(&self, at: Moment) -> SystemTime {
        SystemTime::UNIX_EPOCH + at.since(self.epoch)
    }
}
