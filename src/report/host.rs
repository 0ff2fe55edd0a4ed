//! How another machine answered.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{ServerView, WatcherView};

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct HostView {
    pub host: String,
    pub state: HostState,
    /// What is wrong there, if anything is.
    pub detail: Option<String>,
    /// It is known only if the state is `ok`.
    pub watcher: Option<WatcherView>,
    pub servers: Vec<ServerView>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum HostState {
    Ok,
    Slow,
    Unreachable,
    NeedsLogin,
    NotInstalled,
    OtherVersion,
    Failed,
}
