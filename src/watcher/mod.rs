//! The one event loop. It feeds the policy and carries out what the policy decides.

mod alerts;
mod clients;
mod clock;
mod containment;
mod decisions;
mod discovery;
mod event_loop;
mod file_events;
mod keep;
mod names;
mod orders;
mod page;
mod reachability;
mod requests;
mod servers;
pub mod signals;
pub mod socket;
mod views;
mod watched;
mod witnesses;

pub use alerts::Alerts;
pub use containment::log_panics_without_their_text;
pub use event_loop::{Handle, Requester, Role};
pub use keep::{Manage, NewSession};
pub use requests::{Ask, Request, Response};
