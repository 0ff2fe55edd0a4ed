//! Finds tmux servers and the sessions in them, and turns what their panes and files say into
//! observations.

mod census;
mod discovery;
mod emulation;
mod file_events;
mod pane;
mod review;
mod server;
mod servers;
mod session_files;

pub(super) use census::CensusResult;
pub(super) use census::sighting;
pub(super) use discovery::{Discovery, Need, Round};
pub(super) use file_events::FileEvents;
pub(super) use server::ServerInput;
pub(super) use servers::{ServerKey, Servers};
