//! The whole program against real tmux, on Linux. Arguments pick the parts to run.

#[cfg(target_os = "linux")]
mod commands;
#[cfg(target_os = "linux")]
mod hosts;
#[cfg(target_os = "linux")]
mod page;
#[cfg(target_os = "linux")]
mod scene;
#[cfg(target_os = "linux")]
#[path = "../../tests/support/sshd.rs"]
mod sshd;
#[path = "../../tests/support/mod.rs"]
mod support;
#[path = "../../tests/support/usage.rs"]
mod usage;
#[cfg(target_os = "linux")]
mod watching;

#[cfg(target_os = "linux")]
fn main() {
    let words: Vec<String> = std::env::args()
        .filter(|word| !word.starts_with("--bench"))
        .collect();
    if words[0] == "claude" {
        return scene::play(&words[1]);
    }
    let parts: [(&str, fn()); 8] = [
        ("size", watching::size),
        ("idle", watching::idle),
        ("streaming", watching::streaming),
        ("neighbour", watching::neighbour),
        ("page", page::run),
        ("commands", commands::small_and_large),
        ("kept", commands::kept),
        ("hosts", hosts::run),
    ];
    for (name, run) in parts
        .into_iter()
        .filter(|(name, _)| words.len() == 1 || words.iter().any(|word| word == name))
    {
        println!("\n{name}");
        run();
    }
}

#[cfg(not(target_os = "linux"))]
fn main() {
    println!("This benchmark reads /proc, so it needs Linux.");
}
