//! Carries requests and responses between processes: one JSON value a line, on a socket in our
//! private folder.
//!
//! The holder of the lock begins each connection with a greeting, whose shape never changes. Each
//! side goes on only if the other speaks its version of the protocol.

use std::cell::Cell;
use std::io;
use std::os::fd::{AsFd, BorrowedFd};
use std::path::PathBuf;
use std::rc::Rc;
use std::time::Duration;

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::{UnixListener, UnixStream};
use tokio::sync::mpsc;
use tokio::task::spawn_local;
use tokio_util::task::AbortOnDropHandle;

use super::protocol::VERSION;
use crate::daemon::setup::Setup;
use crate::daemon::{Request, Requester, Response, Role};
use crate::store::Paths;

pub(crate) const PROTOCOL: u32 = VERSION;
/// This leaves room for a whole environment.
const MAX_REQUEST: u64 = 16 << 20;
const OTHER_VERSION: &str =
    "the running watcher is another version of panekeep; restart it with `panekeep enable`";

#[derive(Serialize, Deserialize)]
struct Greeting {
    protocol: u32,
    version: String,
    is_watcher: bool,
}

#[derive(Serialize, Deserialize)]
struct Envelope<R> {
    protocol: u32,
    /// A client that only wants the greeting has none.
    request: Option<R>,
}

/// Who answered on the socket.
pub(crate) enum Peer {
    Watcher,
    /// It is a command that found no watcher, or a watcher that is stopping.
    Transient,
    OtherVersion(OtherVersion),
}

#[derive(Debug, thiserror::Error)]
#[error("{OTHER_VERSION}")]
pub(crate) struct OtherVersion {
    pub pid: Option<u32>,
    /// It is unknown if the watcher gave no greeting.
    pub version: Option<String>,
}

pub(in crate::daemon) struct Listener {
    path: PathBuf,
    is_watcher: Rc<Cell<bool>>,
    socket: Rc<UnixListener>,
    task: AbortOnDropHandle<()>,
}

impl Listener {
    /// The caller holds the lock, so any socket that is there is a dead process's, unless it
    /// was inherited in a handover.
    pub(crate) fn open(
        setup: &Setup,
        inherited: Option<std::os::unix::net::UnixListener>,
    ) -> Result<Self> {
        let path = setup.paths.socket();
        let cannot_listen = || {
            format!(
                "cannot listen on {}; if the path is too long, set a shorter PANEKEEP_HOME",
                path.display()
            )
        };
        let socket = Rc::new(match inherited.filter(|_| path.exists()) {
            Some(socket) => UnixListener::from_std(socket)?,
            None => {
                _ = std::fs::remove_file(&path);
                UnixListener::bind(&path).with_context(cannot_listen)?
            }
        });
        let is_watcher = Rc::new(Cell::new(setup.role == Role::Watch));
        let task = spawn_local(accept(
            socket.clone(),
            Requester::new(&setup.inbox),
            is_watcher.clone(),
        ));
        Ok(Self {
            path,
            is_watcher,
            socket,
            task: AbortOnDropHandle::new(task),
        })
    }

    /// New clients wait in the socket's queue, for `resume` or for the program that inherits it.
    pub(crate) fn pause(&self) {
        self.task.abort();
    }

    pub(crate) fn resume(&mut self, setup: &Setup) {
        let requester = Requester::new(&setup.inbox);
        let accepting = accept(self.socket.clone(), requester, self.is_watcher.clone());
        self.task = AbortOnDropHandle::new(spawn_local(accepting));
    }

    pub(crate) fn descriptor(&self) -> BorrowedFd<'_> {
        self.socket.as_fd()
    }

    /// From now on, clients are told that no watcher is here.
    pub(crate) fn resign(&self) {
        self.is_watcher.set(false);
    }
}

impl Drop for Listener {
    fn drop(&mut self) {
        _ = std::fs::remove_file(&self.path);
    }
}

async fn accept(listener: Rc<UnixListener>, requester: Requester, is_watcher: Rc<Cell<bool>>) {
    loop {
        match listener.accept().await {
            Ok((stream, _)) => _ = spawn_local(serve(stream, requester.clone(), is_watcher.get())),
            // The process is most likely out of descriptors, and trying again at once would not
            // free any.
            Err(_) => tokio::time::sleep(Duration::from_secs(1)).await,
        }
    }
}

async fn serve(mut stream: UnixStream, requester: Requester, is_watcher: bool) -> io::Result<()> {
    if !is_ours(&stream) {
        return Ok(());
    }
    let (input, mut output) = stream.split();
    let (mut input, mut text) = (BufReader::new(input.take(MAX_REQUEST)), Vec::new());
    input.read_until(b'\n', &mut text).await?;
    let is_too_large = text.len() as u64 == MAX_REQUEST;
    let envelope = serde_json::from_slice::<Envelope<Request>>(&std::mem::take(&mut text));
    // The greeting goes first, so that a client which gets none knows that it is safe to ask again.
    let greeting = Greeting {
        protocol: VERSION,
        version: env!("CARGO_PKG_VERSION").into(),
        is_watcher,
    };
    output.write_all(&line(&greeting)?).await?;
    let mut responses = match envelope {
        Ok(Envelope {
            protocol: VERSION,
            request: Some(request),
        }) => requester.send(request),
        Ok(Envelope {
            protocol: VERSION,
            request: None,
        }) => return Ok(()),
        _ => {
            let too_large = format!(
                "the request is larger than the limit of {} MB",
                MAX_REQUEST >> 20
            );
            let error = if is_too_large {
                too_large
            } else {
                OTHER_VERSION.into()
            };
            return output.write_all(&line(&Response::Error(error))?).await;
        }
    };
    loop {
        tokio::select! {
            response = responses.recv() => match response {
                Some(response) => output.write_all(&line(&response)?).await?,
                None => return Ok(()),
            },
            // The client sends nothing more, so this is its leaving.
            _ = input.read_u8() => return Ok(()),
        }
    }
}

/// Returns `None` if nobody answers. It waits for as long as the holder of the lock is suspended.
pub(crate) async fn send(
    paths: &Paths,
    request: Option<&Request>,
) -> Option<(Peer, mpsc::Receiver<Response>)> {
    // A request can hold the caller's environment, so it never goes to another user's socket.
    let mut stream = UnixStream::connect(paths.socket())
        .await
        .ok()
        .filter(is_ours)?;
    let pid = stream
        .peer_cred()
        .ok()
        .and_then(|peer| peer.pid()?.try_into().ok());
    // A request past the limit is cut short, and the answer then says why.
    _ = stream
        .write_all(
            &line(&Envelope {
                protocol: VERSION,
                request,
            })
            .ok()?,
        )
        .await;
    let mut lines = BufReader::new(stream).lines();
    let peer = match serde_json::from_str(&lines.next_line().await.ok()??) {
        Ok(Greeting {
            protocol: VERSION,
            is_watcher,
            ..
        }) => {
            if is_watcher {
                Peer::Watcher
            } else {
                Peer::Transient
            }
        }
        greeting => Peer::OtherVersion(OtherVersion {
            pid,
            version: greeting.ok().map(|greeting| greeting.version),
        }),
    };
    let (responder, responses) = mpsc::channel(64);
    spawn_local(async move {
        let pass_on = async {
            while let Ok(Some(line)) = lines.next_line().await {
                let response = serde_json::from_str(&line)
                    .unwrap_or_else(|_| Response::Error(OTHER_VERSION.into()));
                _ = responder.send(response).await;
            }
        };
        tokio::select! { () = pass_on => {}, () = responder.closed() => {} }
    });
    Some((peer, responses))
}

fn is_ours(stream: &UnixStream) -> bool {
    stream
        .peer_cred()
        .is_ok_and(|peer| peer.uid() == rustix::process::geteuid().as_raw())
}

pub(crate) fn line(value: &impl Serialize) -> io::Result<Vec<u8>> {
    Ok((serde_json::to_string(value)? + "\n").into_bytes())
}
