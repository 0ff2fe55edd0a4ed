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
pub(crate) mod hotkey;
pub(crate) mod keybindings;
mod keys;
mod last_turn;
mod layout;
mod link;
mod menu;
mod mode;
pub mod own_commands;
pub mod path_arguments;
pub(crate) mod preferences;
pub mod process;
pub mod prompt;
mod reading;
pub mod retention;
pub mod server;
mod server_screen;
pub mod session_file;
pub mod startup_link;
mod startup_question;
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
pub use failure::{CONNECTS, Cause, Cure};
pub use hotkey::Hotkey;
pub use keybindings::{Focus, KeyMap};
pub use keys::{COMMAND, Keys, LANDMARKS};
pub use last_turn::{Failure, LastTurn, LastTurnReader};
pub use link::{Indicator, LinkEvent};
pub use menu::Menu;
pub use mode::{Mode, RecordedMode};
pub use reading::{Found, Reading};
pub use server_screen::{ServerEnding, ServerState, environment_on};
pub use startup_question::StartupQuestion;
pub use variables::Variables;
