//! Runs a script through a client that leaves at once.

use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use futures_util::StreamExt;
use tokio::io::AsyncWriteExt;
use tokio::process::Command;
use tokio_util::codec::FramedRead;

use super::lines::Lines;
use super::script::{Reply, Script};

/// How long tmux may take over any script.
pub(super) const DEADLINE: Duration = Duration::from_secs(5);

/// Nothing listens on the socket, which is no fault.
#[derive(Debug, thiserror::Error)]
#[error("no server is running")]
pub(super) struct NoServer;

/// A server hangs up as it ends, and tmux 3.6 also hangs up on an older client.
#[derive(Debug, thiserror::Error)]
#[error(
    "the server hung up; if it is a newer tmux than {0}, give the newer one's path in the `tmux` setting"
)]
pub(super) struct HungUp(String);

pub(super) struct Client {
    pub program: PathBuf,
    pub socket: PathBuf,
}

impl Client {
    pub(super) fn command(&self) -> Command {
        let mut command = Command::new(&self.program);
        // `-u` keeps non-ASCII whole in any locale, and `-N` never starts a server.
        command
            .args(["-u", "-N", "-S"])
            .arg(&self.socket)
            .env_remove("TMUX")
            .env_remove("TMUX_PANE");
        // The client gets its own process group, so that Ctrl+C reaches only us and we choose how
        // the client ends.
        command.process_group(0).kill_on_drop(true);
        command
    }

    pub(super) async fn run(&self, script: Script) -> Result<Reply> {
        self.run_through(self.command(), script).await
    }

    /// `command` is tmux with its options, and perhaps a first command and a `;`.
    pub(super) async fn run_through(&self, mut command: Command, script: Script) -> Result<Reply> {
        let spawned = command
            .args(["source-file", "-"])
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn();
        let mut child = spawned.with_context(|| cannot_run(&self.program))?;
        let (mut input, printed) = child
            .stdin
            .take()
            .zip(child.stdout.take())
            .context("tmux has no pipes")?;
        // A client that finds no server leaves without reading, and its own message is the one to
        // report.
        let send = async move { _ = input.write_all(script.finish().as_bytes()).await };
        let mut reply = Reply::default();
        let receive = async {
            let mut lines = FramedRead::with_capacity(printed, Lines::default(), 32 << 10);
            while let Some(Ok(line)) = lines.next().await {
                reply.push_line(&line);
            }
        };
        let exchange = async { tokio::join!(send, receive, child.wait_with_output()).2 };
        let output = tokio::time::timeout(DEADLINE, exchange)
            .await
            .context("tmux did not answer")??;
        let message = String::from_utf8_lossy(&output.stderr);
        if reply.is_done() {
            return Ok(Reply {
                complaint: message.lines().last().map(Into::into),
                ..reply
            });
        }
        match message
            .lines()
            .next()
            .unwrap_or("the server gave no answer; panekeep needs tmux 3.2 or later")
        {
            line if line.starts_with("no server running")
                || line.starts_with("error connecting") =>
            {
                bail!(NoServer)
            }
            line if line.starts_with("server exited") => {
                bail!(HungUp(self.program.display().to_string()))
            }
            _ if message.contains("usage: tmux") => bail!("panekeep needs tmux 3.2 or later"),
            line => bail!("{line}"),
        }
    }
}

fn cannot_run(program: &Path) -> String {
    format!(
        "cannot run {}; install tmux 3.2 or later, or give its path in the `tmux` setting",
        program.display()
    )
}
