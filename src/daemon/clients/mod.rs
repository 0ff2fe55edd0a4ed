//! The commands and browsers that talk to the daemon. One that falls behind is dropped, never
//! waited for.

mod orders;
pub(super) mod protocol;
mod requests;
mod responder;
mod snapshot;
pub(crate) mod socket;
mod viewers;

pub(super) use requests::{Clients, Sources};
