//! What panekeep tells people and programs. These types are the JSON that the docs describe.

mod alert;
mod explanation;
mod keeping;
mod snapshot;
mod wording;

pub use alert::{Alert, Channel};
pub use explanation::Explanation;
pub use snapshot::{
    Activity, ComposerState, HoldView, LinkState, OutcomeView, ServerView, SessionView, Snapshot, WatcherView,
};
pub use wording::{Wording, abbreviate_home, printable, rounded, shell_word};
