//! Carries requests and responses between processes: one JSON value a line, on a socket in our private folder.

use std::io;
use std::path::PathBuf;

use anyhow::{Context, Result};
use serde::Serialize;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::{UnixListener, UnixStream};
use tokio::sync::mpsc;
use tokio::task::{JoinHandle, spawn_local};

use super::event_loop::Inbox;
use super::handle::submit;
use super::{Request, Response};
use crate::store::Paths;

/// Room for a whole environment.
const MAX_REQUEST: u64 = 16 << 20;
const OTHER_VERSION: &str = "the running watcher is another version of panekeep; restart it";

pub(super) struct Listener {
    path: PathBuf,
    task: JoinHandle<()>,
}

impl Listener {
    /// The caller holds the lock, so any socket that is there is a dead watcher's.
    pub fn open(paths: &Paths, inbox: Inbox) -> Result<Self> {
        let path = paths.socket();
        _ = std::fs::remove_file(&path);
        let cannot_listen =
            || format!("cannot listen on {}; if the path is too long, set a shorter PANEKEEP_HOME", path.display());
        let listener = UnixListener::bind(&path).with_context(cannot_listen)?;
        let task = spawn_local(async move {
            loop {
                match listener.accept().await {
                    Ok((stream, _)) => _ = spawn_local(serve(stream, inbox.clone())),
                    // Out of descriptors, most likely. Spinning would not free any.
                    Err(_) => tokio::time::sleep(std::time::Duration::from_secs(1)).await,
                }
            }
        });
        Ok(Self { path, task })
    }
}

impl Drop for Listener {
    fn drop(&mut self) {
        self.task.abort();
        _ = std::fs::remove_file(&self.path);
    }
}

async fn serve(mut stream: UnixStream, inbox: Inbox) -> io::Result<()> {
    if !is_ours(&stream) {
        return Ok(());
    }
    let (input, mut output) = stream.split();
    let mut input = BufReader::new(input.take(MAX_REQUEST));
    let mut request = Vec::new();
    input.read_until(b'\n', &mut request).await?;
    let is_too_large = request.len() as u64 == MAX_REQUEST;
    let Ok(request) = serde_json::from_slice(&std::mem::take(&mut request)) else {
        let too_large = format!("the request is larger than the limit of {} MB", MAX_REQUEST >> 20);
        let error = if is_too_large { too_large } else { OTHER_VERSION.into() };
        return output.write_all(&line(&Response::Error(error))?).await;
    };
    let mut responses = submit(&inbox, request);
    loop {
        tokio::select! {
            response = responses.recv() => match response {
                Some(response) => output.write_all(&line(&response)?).await?,
                None => return Ok(()),
            },
            // The client sends nothing more, so this is its leaving.
            _ = input.read_u8() => {
                drop(responses);
                _ = inbox.send(super::event_loop::Input::ClientLeft);
                return Ok(());
            }
        }
    }
}

pub async fn is_listening(paths: &Paths) -> bool {
    connect(paths).await.is_some()
}

/// A request can hold the caller's environment, so it never goes to another user's socket.
async fn connect(paths: &Paths) -> Option<UnixStream> {
    UnixStream::connect(paths.socket()).await.ok().filter(is_ours)
}

fn is_ours(stream: &UnixStream) -> bool {
    stream.peer_cred().is_ok_and(|peer| peer.uid() == rustix::process::geteuid().as_raw())
}

/// `None` if no watcher is listening.
pub async fn send(paths: &Paths, request: &Request) -> Option<mpsc::Receiver<Response>> {
    let mut stream = connect(paths).await?;
    stream.write_all(&line(request).ok()?).await.ok()?;
    let (responder, responses) = mpsc::channel(64);
    spawn_local(async move {
        let mut lines = BufReader::new(stream).lines();
        while let Ok(Some(line)) = lines.next_line().await {
            let response = serde_json::from_str(&line).unwrap_or_else(|_| Response::Error(OTHER_VERSION.into()));
            if responder.send(response).await.is_err() {
                break;
            }
        }
    });
    Some(responses)
}

fn line(value: &impl Serialize) -> io::Result<Vec<u8>> {
    Ok((serde_json::to_string(value)? + "\n").into_bytes())
}
