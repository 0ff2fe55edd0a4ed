//! Answers what the core asks about a kept session. All that can be slow runs off the loop.

mod creation;
mod description;
mod examination;
mod exit;
mod launch;
mod login;
mod preview;
mod queries;
mod terminal;

pub(super) use creation::creation;
pub(crate) use examination::examine;
pub(super) use preview::preview;
pub(super) use queries::Queries;
