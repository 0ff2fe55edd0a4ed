//! The tap feed: `pipe-pane` starts a helper, which hands the pipe to us over a socket and exits
//! once we have it.

use std::collections::BTreeMap;
use std::future::poll_fn;
use std::io::{self, IoSlice, IoSliceMut, Read};
use std::mem::MaybeUninit;
use std::ops::Bound::{Excluded, Included, Unbounded};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::net::UnixDatagram as StdDatagram;
use std::path::{Path, PathBuf};
use std::pin::Pin;
use std::task::{Context, Poll, ready};
use std::time::{Duration, Instant};

use anyhow::Context as _;
use rustix::io::{FdFlags, fcntl_setfd};
use rustix::net::{
    RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendAncillaryBuffer,
    SendAncillaryMessage, SendFlags, recvmsg, sendmsg,
};
use tokio::io::{AsyncRead, Interest, ReadBuf};
use tokio::net::{UnixDatagram, UnixStream};

use super::oneshot::DEADLINE;
use super::{PaneId, quote, script};

/// The hidden subcommand that runs [`hand_over`].
pub const HELPER_COMMAND: &str = "hand-over-pipe";

/// The usual key for logging a pane toggles, so its first press only closes our pipe. We then leave
/// the pane's pipe free for this long, so that a second press can start the user's log.
const YIELD_FOR: Duration = Duration::from_secs(60);

const HAND_OVER_TIME: Duration = Duration::from_secs(3);

/// Runs in the helper, and sends its standard input, which is tmux's pipe, to the watcher.
pub fn hand_over(socket: &Path, ticket: u64) -> io::Result<()> {
    let datagram = StdDatagram::unbound()?;
    datagram.connect(socket)?;
    let stdin = io::stdin();
    let (mut acknowledgement, reply_to) = io::pipe()?;
    let pipes = [stdin.as_fd(), reply_to.as_fd()];
    let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(2))];
    let mut ancillary = SendAncillaryBuffer::new(&mut space);
    ancillary.push(SendAncillaryMessage::ScmRights(&pipes));
    sendmsg(
        &datagram,
        &[IoSlice::new(&ticket.to_ne_bytes())],
        &mut ancillary,
        SendFlags::empty(),
    )?;
    // macOS shuts a socket that only a message in flight refers to, so ours stays open until the
    // watcher has it. With our copy of `reply_to` closed, the wait also ends if the watcher dies
    // first.
    drop(reply_to);
    acknowledgement.read_exact(&mut [0])
}

pub(super) enum Heard {
    Output(PaneId, Vec<u8>),
    /// The pane has closed, or the user has started a pipe of their own.
    Ended(PaneId),
}

/// The pipes from one server.
pub(super) struct Taps {
    helper: PathBuf,
    path: PathBuf,
    socket: UnixDatagram,
    next_ticket: u64,
    /// The ticket that each pane's next pipe must carry. A pipe with any other ticket belongs to an
    /// older seed.
    awaited: BTreeMap<PaneId, (u64, Instant)>,
    closed_on_us: BTreeMap<PaneId, Instant>,
    pipes: BTreeMap<PaneId, UnixStream>,
    /// Reading starts after this pane, so that one with endless output cannot keep the others from
    /// being read.
    last_read: PaneId,
    buffer: Box<[u8]>,
}

impl Taps {
    /// `path` must be in a folder that only this user can enter.
    pub(super) fn open(helper: &Path, path: PathBuf) -> anyhow::Result<Self> {
        _ = std::fs::remove_file(&path);
        let socket = UnixDatagram::bind(&path)
            .with_context(|| format!("cannot listen on {}", path.display()))?;
        Ok(Self {
            helper: helper.into(),
            path,
            socket,
            next_ticket: 0,
            awaited: BTreeMap::new(),
            closed_on_us: BTreeMap::new(),
            pipes: BTreeMap::new(),
            last_read: PaneId(0),
            buffer: vec![0; 32 << 10].into(),
        })
    }

    /// Closes our pipe from the pane, and returns the command that opens a new one unless the user
    /// has their own. tmux cannot say whose a pipe is, so only this order is certain never to
    /// replace theirs.
    pub(super) fn renew(&mut self, pane: PaneId) -> Option<String> {
        self.close(pane);
        if self
            .closed_on_us
            .get(&pane)
            .is_some_and(|at| at.elapsed() < YIELD_FOR)
        {
            return None;
        }
        self.next_ticket += 1;
        self.awaited
            .insert(pane, (self.next_ticket, Instant::now()));
        let [helper, path] =
            [&self.helper, &self.path].map(|path| quote::pipe_word(path.as_os_str().as_bytes()));
        let ticket = self.next_ticket.to_string();
        let words: [&[u8]; 6] = [
            b"exec",
            &helper,
            HELPER_COMMAND.as_bytes(),
            &path,
            ticket.as_bytes(),
            b">/dev/null",
        ];
        // Only with `-I` does tmux notice at once that our end has closed. Nothing is ever written
        // to it.
        let pipe = format!(
            "pipe-pane -I -O -t {pane} {}",
            quote::argument(words.join(&b' '))
        );
        let commands = [pipe, script::print(pane, "piped", &["#{pane_id}"])];
        Some(script::only_if(
            pane,
            "#{==:#{pane_pipe}#{pane_dead},00}",
            &commands,
        ))
    }

    pub(super) fn retain(&mut self, keep: impl Fn(PaneId) -> bool) {
        self.closed_on_us.retain(|_, at| at.elapsed() < YIELD_FOR);
        let unwanted: Vec<PaneId> = self
            .awaited
            .keys()
            .chain(self.pipes.keys())
            .copied()
            .filter(|&pane| !keep(pane))
            .collect();
        unwanted.into_iter().for_each(|pane| self.close(pane));
    }

    pub(super) fn close(&mut self, pane: PaneId) {
        self.awaited.remove(&pane);
        if let Some(pipe) = self.pipes.remove(&pane) {
            // The helper may not have exited yet, and only a shutdown closes its copy of the pipe
            // too.
            _ = rustix::net::shutdown(pipe, rustix::net::Shutdown::Both);
        }
    }

    /// Waits for these panes' pipes to arrive. One still on its way cannot be closed, and looks
    /// like the user's.
    pub(super) async fn collect(&mut self, is_wanted: impl Fn(PaneId) -> bool) {
        while self
            .awaited
            .iter()
            .any(|(&pane, (_, asked))| is_wanted(pane) && asked.elapsed() < HAND_OVER_TIME)
        {
            _ = tokio::time::timeout(
                HAND_OVER_TIME / 30,
                poll_fn(|context| self.poll_accept(context)),
            )
            .await;
        }
    }

    /// The panes whose helper never came, as when our binary has been removed.
    pub(super) fn take_overdue(&mut self) -> Vec<PaneId> {
        self.awaited
            .extract_if(.., |_, (_, asked)| asked.elapsed() > DEADLINE)
            .map(|(pane, _)| pane)
            .collect()
    }

    pub(super) fn poll_next(&mut self, context: &mut Context) -> Poll<Heard> {
        while let Poll::Ready(Ok(())) = self.poll_accept(context) {}
        for turn in [
            (Excluded(self.last_read), Unbounded),
            (Unbounded, Included(self.last_read)),
        ] {
            for (&pane, pipe) in self.pipes.range_mut(turn) {
                let mut read = ReadBuf::new(&mut self.buffer);
                let Poll::Ready(result) = Pin::new(pipe).poll_read(context, &mut read) else {
                    continue;
                };
                self.last_read = pane;
                if result.is_ok() && !read.filled().is_empty() {
                    return Poll::Ready(Heard::Output(pane, read.filled().into()));
                }
                self.pipes.remove(&pane);
                self.closed_on_us.insert(pane, Instant::now());
                return Poll::Ready(Heard::Ended(pane));
            }
        }
        Poll::Pending
    }

    fn poll_accept(&mut self, context: &mut Context) -> Poll<io::Result<()>> {
        ready!(self.socket.poll_recv_ready(context))?;
        if let Ok((ticket, Some(pipe))) = self
            .socket
            .try_io(Interest::READABLE, || receive(&self.socket))
            && let Some((pane, _)) = self
                .awaited
                .extract_if(.., |_, &mut (awaited, _)| awaited == ticket)
                .next()
        {
            // A child that inherited the pipe would hold it open after we exit.
            fcntl_setfd(&pipe, FdFlags::CLOEXEC)?;
            let pipe = std::os::unix::net::UnixStream::from(pipe);
            pipe.set_nonblocking(true)?;
            self.pipes.insert(pane, UnixStream::from_std(pipe)?);
        }
        Poll::Ready(Ok(()))
    }
}

impl Drop for Taps {
    fn drop(&mut self) {
        _ = std::fs::remove_file(&self.path);
    }
}

fn receive(socket: &UnixDatagram) -> io::Result<(u64, Option<OwnedFd>)> {
    let mut ticket = [0; 8];
    let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(2))];
    let mut ancillary = RecvAncillaryBuffer::new(&mut space);
    recvmsg(
        socket,
        &mut [IoSliceMut::new(&mut ticket)],
        &mut ancillary,
        RecvFlags::empty(),
    )?;
    let pipes = ancillary.drain().find_map(|message| match message {
        RecvAncillaryMessage::ScmRights(mut pipes) => Some((pipes.next(), pipes.next())),
        _ => None,
    });
    let (pipe, reply_to) = pipes.unwrap_or_default();
    if let Some(reply_to) = reply_to {
        _ = rustix::io::write(reply_to, &[0]);
    }
    Ok((u64::from_ne_bytes(ticket), pipe))
}
