//! Everything known about Claude Code. A new release should change this folder and `corpus/` only.

mod activity;
pub mod arguments;
mod completion;
mod composer;
mod dialog;
pub mod environment;
mod exit_screen;
mod failure;
pub mod history;
mod keybindings;
mod keys;
mod layout;
mod link;
mod mode;
pub mod own_commands;
pub mod path_arguments;
pub mod process;
pub mod prompt;
mod reading;
pub mod retention;
pub mod session_file;
pub mod startup_link;
pub mod successor;
pub mod timing;
pub mod transcript;
pub mod trust;
mod variables;

/// The releases in `corpus/`, oldest first.
pub const TESTED_RELEASES: [&str; 3] = ["2.1.220", "2.1.290", "2.1.358"];

/// An address among Remote Control's own, so that it fails when they do. No session has this id.
pub const SERVICE_URL: &str = "https://api.anthropic.com/v1/code/sessions/none";

pub use activity::Work;
pub use completion::Completion;
pub use composer::{Composer, Fingerprint, Written};
pub use dialog::{Choice, Dialog, Panel, PanelKind};
pub use exit_screen::ExitScreen;
pub use failure::{CONNECTS, Cause, Remedy};
pub use keybindings::{Focus, KeyMap};
pub use keys::{COMMAND, Keys, LANDMARKS};
pub use link::{Indicator, LinkEvent};
pub use mode::{Mode, RecordedMode};
pub use reading::{Found, Reading};
pub use variables::Variables;
