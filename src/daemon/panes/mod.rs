//! Finds tmux servers and the sessions in them, and turns what their panes and files say into observations.

mod census;
mod discovery;
mod emulation;
mod file_events;
mod pane;
mod review;
mod server;
mod servers;
mod session_files;

pub use census::CensusResult;
pub(super) use census::sighting;
pub use discovery::{Discovery, Need, Round};
pub use server::ServerInput;
pub use servers::{ServerKey, Servers};
