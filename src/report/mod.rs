//! What panekeep tells people and programs. These types are the JSON that the docs describe.

mod action;
mod alert;
mod channel;
mod details;
mod edit;
mod explanation;
mod halt;
mod hindrance;
mod hold;
mod host;
mod ntfy;
mod refusal;
mod revival;
mod snapshot;
mod status;
mod wording;

pub use action::ActionView;
pub use alert::Alert;
pub use channel::Channel;
pub use details::{Details, RestartRule, RevivalView};
pub use explanation::Explanation;
pub use hindrance::Risk;
pub use host::{HostState, HostView};
pub use ntfy::{Button, NoButtons, PhoneExtras, Topic};
pub use snapshot::{
    ComposerState, HoldView, Kind, LinkState, OutcomeView, PageAddress, ServerView, SessionView,
    Snapshot, WatcherView,
};
pub use wording::{Fix, Wording};
