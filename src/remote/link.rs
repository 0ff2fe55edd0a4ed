//! One ssh connection to the relay on another machine.

use std::io;
use std::process::Stdio;
use std::time::{Duration, Instant};

use futures_util::StreamExt;
use rustix::process::{Pid, Signal, kill_process_group};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::process::{Child, ChildStderr, ChildStdin, ChildStdout, Command};
use tokio::time::{sleep_until, timeout};
use tokio_util::codec::{AnyDelimiterCodec, FramedRead};
use tokio_util::task::AbortOnDropHandle;

use super::incoming::{self, MAX_LINE};
use super::wire::{Answer, Call, Greeting};
use super::{ANSWER_TIME, Host, Machine, Trouble, ssh};
use crate::daemon::{Response, socket};
use crate::report::HostState;

/// The shell's start-up files may print this many lines before the greeting.
const MAX_NOISE: usize = 1000;
/// Only the end of what ssh complains of is kept.
const MAX_COMPLAINT: usize = 4096;
const EXIT_TIME: Duration = Duration::from_secs(1);
/// A link rests for this many times as long as its last line took to read, so that no machine can
/// keep the watcher's thread busy.
const REST_FACTOR: u32 = 10;
const SHORTEST_REST: Duration = Duration::from_millis(1);

/// The connection ends when this is dropped.
pub(crate) struct Link {
    host: Host,
    ssh: Child,
    input: ChildStdin,
    lines: FramedRead<ChildStdout, AnyDelimiterCodec>,
    complaint: AbortOnDropHandle<String>,
    rests_until: Instant,
}

pub(crate) enum News {
    Status(Box<Machine>),
    Order(u64, Box<Response>),
}

impl Link {
    /// Returns once the relay has greeted us, and has been asked for the status.
    pub(crate) async fn open(host: &Host, follow: bool) -> Result<Self, Trouble> {
        let mut link = Self::start(host).map_err(|error| {
            Trouble::new(HostState::Unreachable, format!("Cannot run ssh: {error}."))
        })?;
        // Asking before the greeting saves a round trip, and changes nothing there.
        link.send(&Call::Status { follow }).await;
        for _ in 0..MAX_NOISE {
            let line = link.line().await?;
            match serde_json::from_slice::<Greeting>(&line) {
                Ok(greeting) if greeting == Greeting::ours() => return Ok(link),
                Ok(greeting) => return Err(Trouble::other_version(Some(&greeting.panekeep))),
                Err(_) => {}
            }
        }
        Err(Trouble::unreadable())
    }

    fn start(host: &Host) -> io::Result<Self> {
        let mut ssh = Command::from(ssh::unattended(host))
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()?;
        let (Some(input), Some(output), Some(errors)) =
            (ssh.stdin.take(), ssh.stdout.take(), ssh.stderr.take())
        else {
            return Err(io::ErrorKind::BrokenPipe.into());
        };
        let codec = AnyDelimiterCodec::new_with_max_length(b"\n".into(), Vec::new(), MAX_LINE);
        Ok(Self {
            host: host.clone(),
            ssh,
            input,
            lines: FramedRead::new(output, codec),
            complaint: AbortOnDropHandle::new(tokio::spawn(last_words(errors))),
            rests_until: Instant::now(),
        })
    }

    /// If the connection has ended, `next` says why.
    pub(crate) async fn send(&mut self, call: &Call) {
        if let Ok(line) = socket::line(call) {
            _ = timeout(ANSWER_TIME, self.input.write_all(&line)).await;
        }
    }

    /// This is safe to cancel.
    pub(crate) async fn next(&mut self) -> Result<News, Trouble> {
        sleep_until(self.rests_until.into()).await;
        let line = self.line().await?;
        let began = Instant::now();
        let answer = incoming::answer(&line, &self.host);
        self.rests_until = Instant::now() + SHORTEST_REST.max(began.elapsed() * REST_FACTOR);
        match answer.ok_or_else(Trouble::unreadable)? {
            Answer::Status(snapshot) => Ok(News::Status(Machine::of(&self.host, *snapshot).into())),
            Answer::Failed(error) => Err(Trouble::new(HostState::Failed, error)),
            Answer::Order(number, response) => Ok(News::Order(number, response.into())),
        }
    }

    async fn line(&mut self) -> Result<bytes::Bytes, Trouble> {
        match self.lines.next().await {
            Some(Ok(line)) => Ok(line),
            Some(Err(_)) => Err(Trouble::new(
                HostState::Failed,
                format!("It sent more than the limit of {} MB.", MAX_LINE >> 20),
            )),
            None => {
                // Nothing is awaited after the complaint, which can be taken only once.
                let status = timeout(EXIT_TIME, self.ssh.wait()).await;
                let said = timeout(EXIT_TIME, &mut self.complaint).await;
                Err(Trouble::of_exit(
                    &self.host,
                    status.ok().and_then(|status| status.ok()?.code()),
                    &said.ok().and_then(Result::ok).unwrap_or_default(),
                ))
            }
        }
    }
}

impl Drop for Link {
    fn drop(&mut self) {
        // The group also has any jump host's ssh.
        let pid = self.ssh.id().and_then(|pid| pid.try_into().ok());
        if let Some(group) = pid.and_then(Pid::from_raw) {
            _ = kill_process_group(group, Signal::KILL);
        }
    }
}

async fn last_words(mut errors: ChildStderr) -> String {
    let (mut said, mut chunk) = (Vec::new(), [0; MAX_COMPLAINT]);
    while let Ok(count @ 1..) = errors.read(&mut chunk).await {
        said.extend(&chunk[..count]);
        said.drain(..said.len().saturating_sub(MAX_COMPLAINT));
        tokio::time::sleep(SHORTEST_REST).await;
    }
    String::from_utf8_lossy(&said).into_owned()
}
