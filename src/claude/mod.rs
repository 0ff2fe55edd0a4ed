//! Everything known about Claude Code. A new release should change this folder and `corpus/` only.

mod activity;
mod composer;
mod dialog;
mod failure;
mod keys;
mod layout;
mod link;
pub mod process;
mod reading;
pub mod session_file;
pub mod transcript;

pub use activity::Work;
pub use composer::Composer;
pub use dialog::{Choice, Dialog, Panel, PanelKind};
pub use failure::{Cause, Remedy};
pub use keys::{COMMAND, Keys, LANDMARKS};
pub use link::{Indicator, LinkEvent};
pub use reading::{Found, Reading};
