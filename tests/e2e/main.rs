//! The real binary against real tmux on private sockets, with panes that play recordings of Claude Code.

mod commands;
mod discovery;
mod harmless;
mod keeping;
mod rearming;
mod stand_in;
#[path = "../support/mod.rs"]
mod support;
