//! Real Claude Code, sealed off from the network, with a stand-in for its service. See
//! `docs/testing.md`.

#[cfg(target_os = "linux")]
mod cli;
#[cfg(target_os = "linux")]
mod faults;
#[cfg(target_os = "linux")]
mod folder;
#[cfg(target_os = "linux")]
mod install;
#[cfg(target_os = "linux")]
mod namespace;
#[cfg(target_os = "linux")]
mod service;

#[cfg(target_os = "linux")]
fn main() -> anyhow::Result<()> {
    cli::run()
}

#[cfg(not(target_os = "linux"))]
fn main() -> anyhow::Result<()> {
    anyhow::bail!("the lab needs Linux's network namespaces")
}
