//! The state of every session at one moment.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Fix, Wording};
use crate::claude::session_file::{Bridge, SessionFile};
use crate::claude::{Composer, Indicator};
use crate::code::Code;
use crate::core::Link;
use crate::store::Standing;
use crate::text::printable;
use crate::tmux::Feed;

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct Snapshot {
    pub version: u32,
    pub watcher: WatcherView,
    pub servers: Vec<ServerView>,
    pub sessions: Vec<SessionView>,
}

#[derive(Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct WatcherView {
    pub running: bool,
    pub pid: Option<u32>,
    pub version: Option<String>,
    pub program: Option<String>,
    /// Differs between two files, and once a file is replaced.
    pub build: Option<String>,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct ServerView {
    pub socket: String,
    pub tmux: Option<String>,
    pub feed: Option<Feed>,
    pub error: Option<String>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct SessionView {
    pub name: String,
    pub kept: bool,
    pub title: Option<String>,
    pub socket: Option<String>,
    pub pane: Option<String>,
    pub pid: Option<u32>,
    pub cwd: Option<String>,
    pub conversation: Option<String>,
    pub url: Option<String>,
    pub claude: Option<String>,
    pub link: LinkState,
    pub activity: Option<Activity>,
    pub composer: ComposerState,
    pub dialog: bool,
    pub usage_limit: bool,
    pub paused: bool,
    pub attempts: u32,
    pub needs_you: bool,
    #[schemars(with = "String")]
    pub action: Action,
    #[schemars(with = "String")]
    pub reason: Code,
    pub detail: String,
    /// Only the watcher's own alerts use it.
    #[serde(skip)]
    pub fix: Fix,
    /// Seconds until time alone brings the next step.
    pub next_in: Option<u64>,
    /// What would stop a re-arm now, whether or not one is wanted.
    pub hold: Option<HoldView>,
}

impl SessionView {
    pub fn named(name: &str) -> Self {
        Self { name: printable(name), ..Self::default() }
    }

    pub fn with_file(self, file: Option<&SessionFile>) -> Self {
        let Some(file) = file else { return self };
        Self {
            cwd: file.cwd.clone(),
            conversation: file.conversation.clone(),
            url: file.url(),
            claude: file.version.clone(),
            ..self
        }
    }

    pub fn say(&mut self, wording: Wording, action: Action, needs_you: bool) {
        Wording { code: self.reason, detail: self.detail, fix: self.fix } = wording;
        (self.action, self.needs_you) = (action, needs_you);
        self.next_in = None;
    }

    pub fn standing(&self) -> Option<Standing> {
        match self.link {
            _ if self.activity == Some(Activity::Down) => Some(Standing::Down),
            LinkState::Active => Some(Standing::Connected),
            LinkState::Failed | LinkState::Reconnecting => Some(Standing::Dropped),
            LinkState::Off => Some(Standing::Off),
            LinkState::Connecting | LinkState::Unknown => None,
        }
    }
}

/// Where the page is. Not `Debug`, so that the key reaches no log.
#[derive(Clone, Serialize, Deserialize)]
pub struct PageAddress {
    pub port: u16,
    pub key: String,
    pub hosts: Vec<String>,
}

/// How a command ended.
#[derive(Debug, Serialize, Deserialize)]
pub struct OutcomeView {
    #[serde(rename = "ok")]
    pub succeeded: bool,
    pub dry_run: bool,
    pub outcome: Code,
    pub detail: String,
    pub session: SessionView,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct HoldView {
    #[schemars(with = "String")]
    pub reason: Code,
    pub detail: String,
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

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum LinkState {
    Active,
    Connecting,
    Reconnecting,
    Failed,
    Off,
    #[default]
    Unknown,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Activity {
    Idle,
    Busy,
    Waiting,
    Down,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum ComposerState {
    Empty,
    Draft,
    #[default]
    Absent,
}

macro_rules! display_as_in_json {
    ($($name:ty),*) => {$(
        impl fmt::Display for $name {
            fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
                self.serialize(out)
            }
        }
    )*};
}
display_as_in_json!(Action, LinkState, Activity, ComposerState, Feed, Standing);

impl LinkState {
    pub fn is_on(self) -> bool {
        matches!(self, Self::Active | Self::Connecting | Self::Reconnecting)
    }
}

impl From<Link> for LinkState {
    fn from(link: Link) -> Self {
        match link {
            Link::Active => Self::Active,
            Link::Connecting => Self::Connecting,
            Link::Reconnecting { .. } => Self::Reconnecting,
            Link::Failed { .. } | Link::Lost { .. } | Link::Cycled => Self::Failed,
            Link::NeverOn | Link::TurnedOff => Self::Off,
            Link::Unknown => Self::Unknown,
        }
    }
}

impl From<&Bridge> for LinkState {
    fn from(bridge: &Bridge) -> Self {
        match bridge {
            Bridge::Set(_) => Self::Active,
            Bridge::Unstated => Self::Off,
            // Failed or turned off.
            Bridge::Cleared => Self::Unknown,
        }
    }
}

impl From<Indicator> for LinkState {
    fn from(indicator: Indicator) -> Self {
        match indicator {
            Indicator::Active => Self::Active,
            Indicator::Connecting => Self::Connecting,
            Indicator::Reconnecting => Self::Reconnecting,
            Indicator::Failed => Self::Failed,
        }
    }
}

impl From<Option<Composer>> for ComposerState {
    fn from(composer: Option<Composer>) -> Self {
        match composer {
            None => Self::Absent,
            Some(Composer::Empty | Composer::Shell { empty: true } | Composer::Unfocused { empty: true }) => {
                Self::Empty
            }
            Some(_) => Self::Draft,
        }
    }
}
