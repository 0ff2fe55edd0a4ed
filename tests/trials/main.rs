//! Long trials of the real binary, for Linux. They run only when asked for.
#![cfg(target_os = "linux")]

mod browser;
mod buttons;
mod hosts;
mod interruptions;
#[path = "../support/ntfy.rs"]
mod ntfy;
mod shells;
mod soak;
#[path = "../support/sshd.rs"]
mod sshd;
#[path = "../e2e/stand_in.rs"]
#[allow(dead_code)]
mod stand_in;
#[path = "../support/mod.rs"]
mod support;
#[path = "../support/usage.rs"]
mod usage;
mod webdriver;
