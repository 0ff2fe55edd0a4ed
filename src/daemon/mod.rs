//! Turns the world into events for the core, and carries out its effects. It decides nothing, and
//! nothing slow runs on its loop.

mod alerts;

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
pub(crate) mod signals;
mod storage;
pub(crate) mod upkeep;

pub(crate) use alerts::AlertsFile;
pub(crate) use clients::protocol::{Ask, NewSession, Request, Response};
pub(crate) use clients::socket;
pub(crate) use containment::log_panics_without_their_text;
pub(crate) use handle::{Handle, Requester};
pub(crate) use kept::examine;
pub(crate) use page::Page;
pub(crate) use role::Role;
