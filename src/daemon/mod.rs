//! Turns the world into events for the core, and carries out its effects. It decides nothing, and nothing slow runs
//! on its loop.

mod alerts;
mod alerts_file;
mod clients;
mod clock;
mod containment;
mod event_loop;
mod executor;
mod handle;
mod inbox;
mod kept;
mod lanes;
mod machine;
mod page;
mod panes;
mod reporter;
mod role;
mod setup;
pub mod signals;
mod storage;

pub use alerts_file::AlertsFile;
pub use clients::protocol::{Ask, NewSession, Request, Response};
pub use clients::socket;
pub use containment::log_panics_without_their_text;
pub use handle::{Handle, Requester};
pub use kept::examine;
pub use page::Page;
pub use role::Role;
