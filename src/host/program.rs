//! Finds our own program, and runs others without waiting for ever.

use std::io;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};
use std::sync::mpsc;
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process_group};

/// How long to wait for a program that only reports something.
pub(crate) const ANSWER_TIME: Duration = Duration::from_secs(10);

/// Our program, by the link on `PATH` or the one that it was started through, since a package
/// manager moves the file itself at each upgrade.
pub(crate) fn lasting_path() -> io::Result<PathBuf> {
    let ours = std::env::current_exe()?;
    let ours = ours.canonicalize().unwrap_or(ours);
    let on_path = super::Environment::ours().find(Path::new("panekeep"));
    let started_as = std::env::args_os().next().map(PathBuf::from);
    let mut links = on_path.into_iter().chain(started_as);
    Ok(links
        .find(|link| link.is_absolute() && link.canonicalize().is_ok_and(|real| real == ours))
        .unwrap_or(ours))
}

/// Fails with [`io::ErrorKind::TimedOut`] after `patience`, and then ends the program and whatever
/// it started.
pub(crate) fn output_within(command: &mut Command, patience: Duration) -> io::Result<Output> {
    let child = command
        .stdin(Stdio::null())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .process_group(0)
        .spawn()?;
    let (group, (sender, finished)) = (Pid::from_child(&child), mpsc::channel());
    std::thread::spawn(move || sender.send(child.wait_with_output()));
    finished.recv_timeout(patience).unwrap_or_else(|_| {
        _ = kill_process_group(group, Signal::KILL);
        let complaint = format!("no answer within {}", humantime::format_duration(patience));
        Err(io::Error::new(io::ErrorKind::TimedOut, complaint))
    })
}
