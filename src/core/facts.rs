//! What the policy is told.

use std::time::Duration;

use super::{Moment, Network};
use crate::claude::session_file::{Bridge, Status};
use crate::claude::{KeyMap, LinkEvent, Reading};

/// What every witness says of one session now.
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
    /// Changes with the transcript and the child processes. Kept up only while a request is stalled.
    pub progress_hash: u64,
    pub keys: KeyMap,
    /// A file of the owner's or the project's has taken the name of the command.
    pub is_command_replaced: bool,
    pub sign_in: SignIn,
    /// A restart waits for the composer to be empty.
    pub is_restart_pending: bool,
    pub network: Network,
    /// Where the wall clock's zero falls. It moves when that clock is set, and with it the times of keys and entries.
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
    pub is_in_mode: bool,
    pub is_input_off: bool,
    /// The latest that a person can have pressed a key in any session that shows the pane.
    pub last_key: Option<Moment>,
}

/// The settings that the policy uses. `docs/settings.md` says what each one means.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Rules {
    pub quiet: Duration,
    pub wind_down: Duration,
    pub lost_after: Duration,
    pub stuck_after: Duration,
    pub cooldown: Duration,
    pub max_attempts: u32,
    pub outage_ends_after: Duration,
    pub retry_every: Duration,
    pub long_outage: Duration,
    pub outage_grace: Duration,
    pub frozen_after: Duration,
    pub send_expires_after: Duration,
    pub settle: Duration,
    pub stagger: Duration,
    pub login_grace: Duration,
    pub quick_death: Duration,
    pub max_quick_deaths: u32,
}

impl Default for Rules {
    fn default() -> Self {
        let minutes = |count: u64| Duration::from_secs(60 * count);
        Self {
            quiet: Duration::from_secs(15),
            wind_down: Duration::from_secs(10),
            lost_after: minutes(1),
            stuck_after: minutes(35),
            cooldown: minutes(5),
            max_attempts: 3,
            outage_ends_after: minutes(5),
            retry_every: minutes(60),
            long_outage: minutes(10),
            outage_grace: minutes(2),
            frozen_after: minutes(20),
            send_expires_after: minutes(10),
            settle: Duration::from_secs(1),
            stagger: Duration::from_secs(1),
            login_grace: Duration::from_secs(90),
            quick_death: Duration::from_secs(30),
            max_quick_deaths: 5,
        }
    }
}
