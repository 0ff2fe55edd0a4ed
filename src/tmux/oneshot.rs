//! Runs a script through a client that leaves at once.

use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use tokio::io::AsyncWriteExt;
use tokio::process::Command;

use super::script::{Reply, Script};

/// How long tmux may take over any script.
pub const DEADLINE: Duration = Duration::from_secs(5);

/// Nothing listens on the socket, which is no fault.
#[derive(Debug, thiserror::Error)]
#[error("no server is running")]
pub struct NoServer;

pub struct Client {
    pub program: PathBuf,
    pub socket: PathBuf,
}

impl Client {
    pub fn command(&self) -> Command {
        let mut command = Command::new(&self.program);
        // `-u` keeps non-ASCII whole in any locale, and `-N` never starts a server.
        command.args(["-u", "-N", "-S"]).arg(&self.socket).env_remove("TMUX").env_remove("TMUX_PANE");
        // A group of its own, so that Ctrl+C reaches only us and we choose how it ends.
        command.process_group(0).kill_on_drop(true);
        command
    }

    pub async fn run(&self, script: Script) -> Result<Reply> {
        self.run_through(self.command(), script).await
    }

    /// `command` is tmux with its options, and perhaps a first command and a `;`.
    pub async fn run_through(&self, mut command: Command, script: Script) -> Result<Reply> {
        let spawned = command
            .args(["source-file", "-"])
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn();
        let mut child = spawned.with_context(|| cannot_run(&self.program))?;
        let mut input = child.stdin.take().context("tmux has no input")?;
        // A client that finds no server leaves without reading, and its own message is the one to report.
        let send = async move { _ = input.write_all(script.finish().as_bytes()).await };
        let exchange = async { tokio::join!(send, child.wait_with_output()).1 };
        let output = tokio::time::timeout(DEADLINE, exchange).await.context("tmux did not answer")??;
        let mut reply = Reply::default();
        output.stdout.split(|&byte| byte == b'\n').for_each(|line| reply.push_line(line));
        let message = String::from_utf8_lossy(&output.stderr);
        if reply.is_done() {
            return Ok(Reply { complaint: message.lines().last().map(Into::into), ..reply });
        }
        match message.lines().next().unwrap_or("tmux left without an answer") {
            line if ["no server running", "error connecting", "server exited"]
                .iter()
                .any(|start| line.starts_with(start)) =>
            {
                bail!(NoServer)
            }
            _ if message.contains("usage: tmux") => bail!("panekeep needs tmux 3.2 or later"),
            line => bail!("{line}"),
        }
    }
}

fn cannot_run(program: &Path) -> String {
    format!("cannot run {}; install tmux 3.2 or later, or give its path in the `tmux` setting", program.display())
}
