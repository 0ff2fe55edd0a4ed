//! Servers, panes and commands. Both feeds deliver the same [`Event`]s.

mod borrowing;
mod claim;
mod codec;
mod control;
pub mod discover;
pub mod exit_record;
mod guard;
pub mod handover;
mod hub;
mod key_delay;
mod lines;
mod listing;
mod oneshot;
pub mod own;
pub mod owners;
mod protocol;
mod quote;
mod script;
mod seed;
mod send_keys_hook;
mod server;
pub mod tap;
mod version;

pub use claim::Claim;
pub use codec::{Codec, Frame};
pub use guard::Checkpoint;
pub use hub::IS_HUB;
pub use listing::{Listing, Pane, PaneId, ServerId};
pub use seed::Seed;
pub use server::{Event, Feed, Options, Request, Server};
pub use version::Version;
