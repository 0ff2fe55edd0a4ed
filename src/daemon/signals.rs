//! Turns signals into something to wait for.

use std::io;

use signal_hook::consts::{SIGHUP, SIGINT, SIGSTOP, SIGTERM, SIGTSTP};
use signal_hook::low_level::pipe;
use tokio::io::AsyncReadExt;
use tokio::net::UnixStream;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Signal {
    Stop,
    Reload,
}

pub(crate) struct Signals {
    stop: UnixStream,
    reload: UnixStream,
}

impl Signals {
    pub(crate) fn catch() -> io::Result<Self> {
        Ok(Self {
            stop: wakes_on(&[SIGTERM, SIGINT])?,
            reload: wakes_on(&[SIGHUP])?,
        })
    }

    pub(crate) async fn next(&mut self) -> Signal {
        tokio::select! {
            _ = self.stop.read_u8() => Signal::Stop,
            _ = self.reload.read_u8() => Signal::Reload,
        }
    }
}

/// Ctrl+Z, held back until there is nothing left that would wait on us.
pub(crate) struct Suspension(UnixStream);

impl Suspension {
    pub(crate) fn catch() -> io::Result<Self> {
        wakes_on(&[SIGTSTP]).map(Self)
    }

    pub(crate) async fn asked(&mut self) {
        _ = self.0.read_u8().await;
    }

    /// Returns when the process is continued.
    pub(crate) fn suspend(&self) -> io::Result<()> {
        signal_hook::low_level::raise(SIGSTOP)
    }
}

fn wakes_on(signals: &[i32]) -> io::Result<UnixStream> {
    let (reader, writer) = std::os::unix::net::UnixStream::pair()?;
    for &signal in signals {
        pipe::register(signal, writer.try_clone()?)?;
    }
    reader.set_nonblocking(true)?;
    UnixStream::from_std(reader)
}
