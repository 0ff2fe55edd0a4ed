//! The settings that decisions depend on, and what this run of the core may do.

use std::path::{Path, PathBuf};
use std::time::Duration;

use super::Socket;

#[derive(Clone, Default)]
pub struct Config {
    pub rules: Rules,
    pub initiative: Initiative,
    /// Processes and moments belong to one boot, and mean nothing in another.
    pub boot: String,
    /// This folder holds the sockets of our own tmux servers, each named after its session.
    pub own_folder: PathBuf,
    /// The system refuses a socket whose path has more bytes than this.
    pub longest_socket: usize,
    /// Without checks, the network is taken to be up.
    pub checks_network: bool,
    /// Sessions outside tmux are listed only while no setting narrows the servers.
    pub shows_outside: bool,
    pub keeps_all: bool,
    pub keeps_awake: bool,
    /// A session that ran in its owner's tmux comes back there while that server lives.
    pub revives_in_place: bool,
    pub continues_unasked: bool,
    pub restarts_after_outage: bool,
    /// `None` leaves the question on resuming a long conversation to the owner.
    pub resumes_from_summary: Option<bool>,
    pub alert_after: Duration,
}

/// When the executor will type, signal and store. The core plans nothing that would not be carried
/// out.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Initiative {
    /// It only looks.
    #[default]
    Never,
    /// It acts on a session only while a command waits on that session, and launches nothing.
    WhenAsked,
    Always,
}

impl Config {
    pub(super) fn own_socket(&self, name: &str) -> Socket {
        self.own_folder.join(name).into()
    }

    /// The name of the session that a server of ours is for.
    pub fn owner_of<'a>(&self, socket: &'a Path) -> Option<&'a str> {
        socket.strip_prefix(&self.own_folder).ok()?.to_str()
    }
}

/// `docs/settings.md` says what each one means.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Rules {
    pub quiet: Duration,
    pub away_after: Duration,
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
    pub max_slow_deaths: u32,
}

impl Default for Rules {
    fn default() -> Self {
        let minutes = |count: u64| Duration::from_secs(60 * count);
        Self {
            quiet: Duration::from_secs(15),
            wind_down: Duration::from_secs(10),
            away_after: minutes(2),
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
            max_slow_deaths: 3,
        }
    }
}
