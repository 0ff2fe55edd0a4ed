//! The state of every session at one moment.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{ActionView, Fix, HostView, Wording};
use crate::claude::session_file::Driver;
use crate::claude::{Composer, Indicator};
use crate::code::Code;
use crate::core::{Action, Activity, Link, Moment, Summary};
use crate::store::Standing;
use crate::text::{abbreviate_home, printable};
use crate::tmux::Feed;

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct Snapshot {
    pub version: u32,
    pub watcher: WatcherView,
    pub servers: Vec<ServerView>,
    pub sessions: Vec<SessionView>,
    /// The other machines that `--all-hosts` asked.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub hosts: Vec<HostView>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct WatcherView {
    pub running: bool,
    pub pid: Option<u32>,
    pub version: Option<String>,
    pub program: Option<String>,
    /// Differs between two files, and once a file is replaced.
    pub build: Option<String>,
    /// The watcher could not be asked, so the rest of the status is this command's own look.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub other_version: bool,
    /// Why the watcher keeps its old settings, and not those that `config.toml` has now.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub settings_error: Option<String>,
    /// Why the watcher has not handed over to the program that replaced its own.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub handover: Option<String>,
}

impl WatcherView {
    /// Lines on what the watcher has not taken on.
    pub fn warnings(&self) -> Vec<String> {
        let settings = (self.settings_error.iter())
            .map(|error| format!("The watcher keeps its old settings: {error}"));
        let all: Vec<String> = settings.chain(self.handover.clone()).collect();
        all.iter()
            .flat_map(|it| it.lines())
            .map(printable)
            .collect()
    }
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct ServerView {
    pub socket: String,
    pub tmux: Option<String>,
    pub feed: Option<Feed>,
    pub error: Option<String>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct SessionView {
    /// It stays the same through a rename, a split and a revival.
    pub id: String,
    pub name: String,
    /// The machine that it is on, as `hosts` names it, unless that is this one.
    pub host: Option<String>,
    pub kind: Kind,
    /// How many workers a running server has.
    pub workers: Option<usize>,
    pub kept: bool,
    pub title: Option<String>,
    pub socket: Option<String>,
    pub pane: Option<String>,
    pub tmux_session: Option<String>,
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
    /// The detail without its advice for a terminal, if an action takes the place of that.
    pub problem: String,
    /// What would help a session that needs you, best first.
    pub actions: Vec<ActionView>,
    /// Only the watcher's own alerts use it.
    #[serde(skip)]
    pub fix: Fix,
    /// Seconds until time alone brings the next step.
    pub next_in: Option<u64>,
    /// What would stop a re-arm now, whether or not one is wanted.
    pub hold: Option<HoldView>,
}

impl SessionView {
    pub fn of(session: &Summary, now: Moment) -> Self {
        let (file, record) = (session.file.as_ref(), session.record.as_deref());
        let Wording {
            code,
            detail,
            fact,
            fix,
        } = Wording::of_session(session, now);
        let kept_folder = || Some(record?.spec.folder.to_string_lossy().into_owned());
        Self {
            id: session.id.to_string(),
            name: printable(&session.name),
            host: None,
            kind: match file.map(|file| file.driver) {
                _ if session.is_server() => Kind::Server,
                Some(Driver::Background) => Kind::Background,
                _ => Kind::Session,
            },
            workers: file.and_then(|file| Some(file.server.as_ref()?.workers.len())),
            kept: session.is_kept(),
            title: record
                .map(|record| record.spec.title.clone())
                .filter(|title| !title.is_empty()),
            socket: session
                .pane
                .as_ref()
                .map(|address| address.socket.to_string_lossy().into_owned()),
            pane: session
                .pane
                .as_ref()
                .map(|address| address.pane.to_string()),
            tmux_session: session.tmux_session.clone(),
            pid: session.pid,
            cwd: file
                .and_then(|file| file.cwd.clone())
                .or_else(|| session.folder.clone())
                .or_else(kept_folder),
            conversation: file
                .and_then(|file| file.conversation.clone())
                .or_else(|| record?.conversation.clone()),
            url: file.and_then(|file| file.url()),
            claude: file.and_then(|file| file.version.clone()),
            link: session.link.into(),
            activity: session.activity,
            composer: session.reading.composer().into(),
            dialog: session.reading.dialog.is_some(),
            usage_limit: session.reading.usage_limit.is_some(),
            paused: session.pause.is_some(),
            attempts: session.attempts,
            needs_you: session.needs_owner(),
            action: session.status.action(),
            reason: code,
            problem: if session.offers.is_empty() {
                detail.clone()
            } else {
                fact
            },
            actions: session
                .offers
                .iter()
                .map(|&offer| ActionView::of(offer, session))
                .collect(),
            detail,
            fix,
            next_in: session.next_at.map(|at| at.seconds_since(now)),
            hold: session
                .hold
                .map(if session.link.is_down() {
                    Wording::of_hold
                } else {
                    Wording::of_idle_hold
                })
                .map(|hold| HoldView {
                    reason: hold.code,
                    detail: hold.detail,
                }),
        }
    }

    /// Its name, with its machine's if that is another.
    pub fn full_name(&self) -> String {
        match &self.host {
            Some(host) => format!("{} on {host}", self.name),
            None => self.name.clone(),
        }
    }

    /// Its folder, for people. Our home says nothing about another machine's.
    pub fn folder(&self) -> Option<String> {
        let folder = self.cwd.as_deref()?;
        Some(match self.host {
            Some(_) => folder.into(),
            None => abbreviate_home(folder),
        })
    }

    /// Its Remote Control address, while the phone can reach it there.
    pub fn working_url(&self) -> Option<String> {
        self.url.clone().filter(|_| self.link == LinkState::Active)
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

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum ComposerState {
    Empty,
    Draft,
    #[default]
    Absent,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    #[default]
    Session,
    Server,
    Background,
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
            Some(
                Composer::Empty
                | Composer::Shell { empty: true }
                | Composer::Unfocused { empty: true },
            ) => Self::Empty,
            Some(_) => Self::Draft,
        }
    }
}
