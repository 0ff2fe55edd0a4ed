//! The command line that starts panekeep on another machine.

use std::ffi::OsString;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::os::unix::process::CommandExt;
use std::process::Command;

use anyhow::{Context, Result};

use super::Host;

/// The hidden subcommand that ssh runs. Its arguments are the same in every version.
pub(crate) const ENTRY_COMMAND: &str = "over-ssh";
/// A piped command's output follows this. The shell's start-up files may print anything before it.
pub(crate) const START_MARK: &str = "panekeep-output-follows";
/// A shell that is not interactive often has none of these on its PATH.
const FOLDERS: &str =
    "${CARGO_HOME:-$HOME/.cargo}/bin:$HOME/.local/bin:/opt/homebrew/bin:/usr/local/bin";

/// Runs a command whose packed words are the first line of the input. The input's end stops it.
pub(crate) fn piped(host: &Host) -> Command {
    command(host, &["-T"], "piped")
}

/// Runs a command on a terminal.
pub(crate) fn on_terminal(host: &Host, words: &[OsString]) -> Command {
    command(host, &["-t"], &format!("terminal {}", pack(words)))
}

/// Starts the relay. It asks nobody anything, and leads a process group of its own.
pub(super) fn unattended(host: &Host) -> Command {
    let options = [
        "-T",
        "-oBatchMode=yes",
        "-oConnectTimeout=15",
        // A shared connection that is open already is used, but ours must not stay behind as one.
        "-oControlMaster=no",
    ];
    let mut ssh = command(host, &options, "relay");
    // A jump host's ssh does not get our options, so it is left with no way to ask for a password.
    ssh.env("SSH_ASKPASS_REQUIRE", "never")
        .env_remove("DISPLAY")
        .env_remove("WAYLAND_DISPLAY");
    // SAFETY: the closure makes one system call, and allocates nothing.
    unsafe { ssh.pre_exec(|| Ok(rustix::process::setsid().map(drop)?)) };
    ssh
}

fn command(host: &Host, options: &[&str], arguments: &str) -> Command {
    let mut ssh = Command::new("ssh");
    // What the user has set up for logging in would fail, or would take our output's place.
    ssh.args([
        "-oClearAllForwardings=yes",
        "-oPermitLocalCommand=no",
        "-oRemoteCommand=none",
    ]);
    // The line has no backslash, `!` or inner single quote, so sh, fish and csh read it alike.
    ssh.args(options).args(["--", host.as_str()]).arg(format!(
        "exec sh -c 'PATH=\"$PATH:{FOLDERS}\"; exec panekeep {ENTRY_COMMAND} {arguments}'"
    ));
    ssh
}

/// Turns any words into hex digits, which no shell changes.
pub(crate) fn pack(words: &[OsString]) -> String {
    let bytes = words
        .iter()
        .flat_map(|word| word.as_bytes().iter().chain(&[0]));
    bytes.map(|byte| format!("{byte:02x}")).collect()
}

pub(crate) fn unpack(digits: &str) -> Result<Vec<OsString>> {
    let bytes: Option<Vec<u8>> = (0..digits.len())
        .step_by(2)
        .map(|at| u8::from_str_radix(digits.get(at..at + 2)?, 16).ok())
        .collect();
    let words: Option<Vec<OsString>> = bytes.and_then(|bytes| {
        let word = |word: &[u8]| Some(OsString::from_vec(word.strip_suffix(&[0])?.into()));
        bytes.split_inclusive(|&byte| byte == 0).map(word).collect()
    });
    words.context("the command was damaged on its way")
}
