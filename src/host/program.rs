//! Runs another program to its end, but does not wait for ever.

use std::io;
use std::os::unix::process::CommandExt;
use std::process::{Command, Output, Stdio};
use std::sync::mpsc;
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process_group};

/// How long to wait for a program that only reports something.
pub(crate) const ANSWER_TIME: Duration = Duration::from_secs(10);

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
