//! Other machines, reached through the user's own `ssh`.

mod host;
mod incoming;
mod link;
mod machine;
pub(crate) mod ssh;
mod trouble;
pub(crate) mod wire;

pub(crate) use host::Host;
pub(crate) use link::{Link, News};
pub(crate) use machine::{ANSWER_TIME, Machine};
pub(crate) use trouble::Trouble;
