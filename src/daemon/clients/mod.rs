//! The commands and browsers that talk to the daemon. One that falls behind is dropped, never waited for.

mod orders;
pub mod protocol;
mod requests;
mod responder;
mod snapshot;
pub mod socket;
mod viewers;

pub use requests::{Clients, Sources};
