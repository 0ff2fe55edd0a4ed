//! The threads that do blocking work. Each kind of work has its own, so that slow work holds up
//! only its like.

use std::io;
use std::time::Duration;

use tokio::runtime::{Builder, Runtime};

/// A thread that has had no work for this long ends. That is longer than the time between two
/// rescans.
const IDLE_LIFE: Duration = Duration::from_secs(90);

pub(super) struct Lanes {
    /// It reads the session files and the processes that every decision waits for.
    pub reads: Lane,
    /// It reads what one kept session asks about, which can be on a slow disk.
    pub queries: Lane,
    /// It searches transcripts, which can take seconds.
    pub searches: Lane,
    /// It writes records one at a time, and waits for the disk.
    pub records: Lane,
    /// It writes the other files one at a time. Every key waits for it.
    pub state: Lane,
}

/// Jobs begin in the order that they were given. A thread is started only when there is work for
/// it.
pub(super) struct Lane(Option<Runtime>);

impl Lanes {
    pub(super) fn new() -> io::Result<Self> {
        Ok(Self {
            reads: Lane::new(2)?,
            queries: Lane::new(3)?,
            searches: Lane::new(2)?,
            records: Lane::new(1)?,
            state: Lane::new(1)?,
        })
    }
}

impl Lane {
    fn new(threads: usize) -> io::Result<Self> {
        let runtime = Builder::new_current_thread()
            .max_blocking_threads(threads)
            .thread_keep_alive(IDLE_LIFE)
            .build()?;
        Ok(Self(Some(runtime)))
    }

    /// Queues the job at once. Its result is `None` if it panics.
    pub(super) fn run<T: Send + 'static, F: FnOnce() -> T + Send + 'static>(
        &self,
        job: F,
    ) -> impl Future<Output = Option<T>> + use<T, F> {
        let task = self.0.as_ref().map(|runtime| runtime.spawn_blocking(job));
        async { task?.await.ok() }
    }

    /// Queues a job whose end nobody waits for.
    pub(super) fn start(&self, job: impl FnOnce() + Send + 'static) {
        drop(self.run(job));
    }
}

impl Drop for Lane {
    /// A job that hangs on a dead disk must not keep the process from ending.
    fn drop(&mut self) {
        if let Some(runtime) = self.0.take() {
            runtime.shutdown_background();
        }
    }
}
