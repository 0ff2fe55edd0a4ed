//! Gives a new pane its program and environment without passing them through tmux, which would
//! log them and add its own. The pane runs a helper, which asks us and then becomes that program.
//!
//! A helper that gets no answer exits, so a launch that we have given up on starts nothing.

use std::convert::Infallible;
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};
use tokio::io::AsyncWriteExt;
use tokio::net::UnixListener;

use super::oneshot::DEADLINE;
use crate::host::Environment;

/// The hidden subcommand that runs [`become_program`].
pub const HELPER_COMMAND: &str = "become-session";

/// These variables describe the pane, so tmux's values count.
const OF_PANE: [&str; 5] = [
    "TMUX",
    "TMUX_PANE",
    "TERM",
    "TERM_PROGRAM",
    "TERM_PROGRAM_VERSION",
];

#[derive(Serialize, Deserialize)]
pub struct Program {
    pub path: PathBuf,
    pub arguments: Vec<String>,
    pub folder: PathBuf,
    pub environment: Environment,
}

pub(super) struct Handover {
    socket: PathBuf,
    listener: UnixListener,
}

impl Handover {
    /// `socket` must be in a folder that only this user can enter.
    pub(super) fn open(socket: &Path) -> Result<Self> {
        _ = std::fs::remove_file(socket);
        let listener = UnixListener::bind(socket)
            .with_context(|| format!("cannot listen on {}", socket.display()))?;
        Ok(Self {
            socket: socket.into(),
            listener,
        })
    }

    /// If this fails, the program has not started and never will.
    pub(super) async fn give(self, program: &Program) -> Result<()> {
        let give = async {
            let (mut stream, _) = self.listener.accept().await?;
            anyhow::Ok(stream.write_all(&serde_json::to_vec(program)?).await?)
        };
        tokio::time::timeout(DEADLINE, give)
            .await
            .context("the new pane did not start")?
    }
}

impl Drop for Handover {
    fn drop(&mut self) {
        _ = std::fs::remove_file(&self.socket);
    }
}

/// Runs in the helper.
pub fn become_program(socket: &Path) -> Result<Infallible> {
    let receive = || {
        anyhow::Ok(serde_json::from_reader(std::io::BufReader::new(
            UnixStream::connect(socket)?,
        ))?)
    };
    let Program {
        path,
        arguments,
        folder,
        mut environment,
    } = receive().context("only the watcher can start this session; run `panekeep start NAME`")?;
    for name in OF_PANE {
        environment.set(name, std::env::var_os(name).as_deref());
    }
    environment.set("PWD", Some(folder.as_os_str()));
    let mut command = Command::new(&path);
    environment.give_to(&mut command);
    let error = command.args(arguments).current_dir(folder).exec();
    Err(error).with_context(|| format!("cannot run {}", path.display()))
}
