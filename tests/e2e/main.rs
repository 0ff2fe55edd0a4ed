//! The real binary against real tmux on private sockets, with panes that play recordings of Claude
//! Code.

mod alerts;
mod attaching;
mod commands;
mod configuring;
mod delaying;
mod discovery;
mod editing;
mod faults;
mod habits;
mod handover;
mod harmless;
mod holding;
mod hostile;
mod hotkey;
mod identity;
mod importing;
mod keeping;
mod loopback;
mod orders;
mod page;
mod platforms;
mod rearming;
mod resuming;
mod servers;
mod setup;
mod several;
mod stand_in;
#[path = "../support/mod.rs"]
mod support;
mod upgrading;
