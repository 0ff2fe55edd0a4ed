//! The control feed: one long-lived `tmux -C` client.

use std::path::Path;
use std::process::Stdio;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use futures_util::StreamExt;
use tokio::io::AsyncWriteExt;
use tokio::process::{Child, ChildStdin, ChildStdout};
use tokio::time::timeout;
use tokio_util::codec::FramedRead;

use super::hub::{self, Hub, Lifeline};
use super::oneshot::{Client, DEADLINE};
use super::script::{Reply, Script};
use super::{Codec, Frame};
use crate::host;

const PARTING: Duration = Duration::from_secs(1);

pub(super) struct Control {
    child: Child,
    input: ChildStdin,
    frames: FramedRead<ChildStdout, Codec>,
    pub hub: Hub,
    _lifeline: Lifeline,
}

impl Control {
    pub(super) async fn connect(client: &Client, lifeline: &Path, is_ours: bool) -> Result<Self> {
        let lifeline = Lifeline::open(lifeline)
            .with_context(|| format!("cannot make {}", lifeline.display()))?;
        let mut command = client.command();
        // With output backed up, a client that outlives us would freeze its panes.
        host::end_with_parent(&mut command);
        let mut child = command
            .arg("-C")
            .args(hub::creation(client, &lifeline, is_ours))
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .spawn()?;
        let (input, output) = child
            .stdin
            .take()
            .zip(child.stdout.take())
            .context("tmux has no pipes")?;
        let mut frames = FramedRead::with_capacity(output, Codec::default(), 32 << 10);
        let attached = async {
            loop {
                if let Frame::SessionChanged { id } = frames
                    .next()
                    .await
                    .context("tmux refused a control client")??
                {
                    return anyhow::Ok(id as usize);
                }
            }
        };
        let hub = Hub::new(
            timeout(DEADLINE, attached)
                .await
                .context("tmux did not answer")??,
        );
        Ok(Self {
            child,
            input,
            frames,
            hub,
            _lifeline: lifeline,
        })
    }

    /// This is safe to cancel. After an error, the client cannot be used again.
    pub(super) async fn next(&mut self) -> Result<Frame> {
        match self.frames.next().await.transpose()? {
            None | Some(Frame::Exit) => bail!("the control client was detached"),
            // A script's `switch-client` picked us, and we must not stay on the user's session.
            Some(Frame::SessionChanged { id }) if id as usize != self.hub.session => {
                bail!("the control client was moved")
            }
            Some(frame) => Ok(frame),
        }
    }

    /// Frames that are not part of the reply go to `meanwhile`, with as much of the reply as has
    /// arrived.
    pub(super) async fn run(
        &mut self,
        script: Script,
        mut meanwhile: impl FnMut(Frame, &Reply),
    ) -> Result<Reply> {
        let exchange = async {
            self.input.write_all(script.finish().as_bytes()).await?;
            let mut reply = Reply::default();
            while !reply.is_done() {
                match self.next().await? {
                    Frame::Printed(line) => reply.push_line(&line),
                    frame => meanwhile(frame, &reply),
                }
            }
            Ok(reply)
        };
        timeout(DEADLINE, exchange)
            .await
            .context("tmux did not answer")?
    }

    /// Ends the hub, and reads on until the client has gone, so that no pane waits for us.
    pub(super) async fn leave(self) {
        let Self {
            mut child,
            mut input,
            mut frames,
            hub,
            _lifeline,
        } = self;
        let drain = async {
            // The empty line detaches a client that was moved to another session.
            _ = input
                .write_all(format!("kill-session -t '${}'\n\n", hub.session).as_bytes())
                .await;
            while let Some(Ok(_)) = frames.next().await {}
            child.wait().await
        };
        _ = timeout(PARTING, drain).await;
    }
}
