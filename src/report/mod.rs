//! What panekeep tells people and programs. These types are the JSON that the docs describe.

mod action;
mod alert;
mod channel;
mod explanation;
mod halt;
mod hindrance;
mod hold;
mod ntfy;
mod refusal;
mod revival;
mod snapshot;
mod status;
mod wording;

pub use action::ActionView;
pub use alert::Alert;
pub use channel::Channel;
pub use explanation::Explanation;
pub use hindrance::Risk;
pub use ntfy::{Button, NoButtons, PhoneExtras, Topic};
pub use snapshot::{
    ComposerState, HoldView, LinkState, OutcomeView, PageAddress, ServerView, SessionView,
    Snapshot, WatcherView,
};
pub use wording::{Fix, Wording};
