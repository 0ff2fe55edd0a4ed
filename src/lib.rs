//! The inside of the `panekeep` binary, open to its tests and benchmarks. It is not a stable
//! interface. `docs/architecture.md` says how the parts fit.

#![warn(unreachable_pub)]

pub mod claude;
pub mod cli;
mod code;
pub mod core;
mod daemon;
mod host;
mod import;
mod remote;
pub mod report;
pub mod screen;
mod service;
pub mod stand_in;
mod store;
mod text;
pub mod tmux;
mod web;

pub use host::{Environment, ProcessId};
