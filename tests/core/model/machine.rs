//! What all sessions share: the clocks and their timers, the network, the disk's state, tmux and
//! chance.

use std::fmt::{self, Write};

use panekeep::claude::Cause;

use super::claude::Obstacle;
use super::executor::Task;
use super::tmux::Tmux;
use super::{Ms, Random, SECOND};

/// How often each thing has happened, to show that the checks had something to check.
pub type Counts = Vec<(&'static str, u64)>;

/// A number is a session's place in the world.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Timer {
    LinkSettles(usize),
    Clears(usize, Obstacle),
    DuplicateEnds(usize),
    FolderReturns(usize),
    KeysAreRead(usize),
    /// This one names a server by its place.
    ServerAnswers(usize),
    DiskFrees,
    WatcherStarts,
    /// These end with the watcher that waits for them.
    Executor(Task),
}

#[derive(Default)]
pub struct Machine {
    pub now: Ms,
    /// The wall clock is this far ahead of `now`.
    pub wall_offset: Ms,
    pub boot: u32,
    /// Without it, nothing is late and nothing is lost.
    pub random: Option<Random>,
    /// The disturbances are over: things are still late, but no longer fail.
    pub is_calm: bool,
    pub offline_since: Option<Ms>,
    /// The network first failed then under this watcher, as if sleep were time offline.
    pub first_outage: Option<Ms>,
    /// The service fails each connection with this.
    pub refusal: Option<Cause>,
    pub is_disk_full: bool,
    pub has_watcher: bool,
    pub tmux: Tmux,
    pub counts: Counts,
    pub trace: Option<String>,
    /// The next to fire comes last.
    timers: Vec<(Ms, Timer)>,
}

impl Machine {
    pub fn wall(&self) -> Ms {
        self.now + self.wall_offset
    }

    pub fn is_online(&self) -> bool {
        self.offline_since.is_none()
    }

    /// Moves the clock to the next timer and returns that, or moves it to `end` if none is due by
    /// then.
    pub fn advance(&mut self, end: Ms) -> Option<Timer> {
        let next = self.timers.pop_if(|(at, _)| *at <= end);
        self.now = next.map_or(end, |(at, _)| at.max(self.now));
        next.map(|(_, timer)| timer)
    }

    /// Timers for the same moment fire in the order that they were set.
    pub fn schedule(&mut self, timer: Timer, after: Ms) {
        let at = self.now + after;
        self.timers.insert(
            self.timers.partition_point(|&(other, _)| other > at),
            (at, timer),
        );
    }

    /// If the task is on its way already, the sooner time stands.
    pub fn expect(&mut self, task: Task, after: Ms) {
        let timer = Timer::Executor(task);
        let is_sooner = self
            .timers
            .iter()
            .all(|&(at, other)| other != timer || at > self.now + after);
        if self.has_watcher && is_sooner {
            self.reschedule(timer, Some(after));
        }
    }

    pub fn reschedule(&mut self, timer: Timer, after: Option<Ms>) {
        self.cancel(|other| other == timer);
        if let Some(after) = after {
            self.schedule(timer, after);
        }
    }

    pub fn cancel(&mut self, is_cancelled: impl Fn(Timer) -> bool) {
        self.timers.retain(|&(_, timer)| !is_cancelled(timer));
    }

    pub fn end_hang(&mut self, server: usize) {
        if std::mem::take(&mut self.tmux.servers[server].is_hung) {
            let lag = self.lag(&[5 * SECOND]);
            self.expect(Task::Rescan(server), lag);
        }
    }

    pub fn lag(&mut self, limits: &[Ms]) -> Ms {
        self.random.as_mut().map_or(0, |random| random.span(limits))
    }

    pub fn is_unlucky(&mut self, one_in: Ms) -> bool {
        !self.is_calm
            && self
                .random
                .as_mut()
                .is_some_and(|random| random.one_in(one_in))
    }

    pub fn count(&mut self, what: &'static str) {
        match self.counts.iter_mut().find(|(known, _)| *known == what) {
            Some((_, count)) => *count += 1,
            None => self.counts.push((what, 1)),
        }
    }

    pub fn note(&mut self, what: fmt::Arguments) {
        if let Some(trace) = &mut self.trace {
            let (minutes, millis) = (self.now / 60_000, self.now % 60_000);
            writeln!(
                trace,
                "{minutes:>4}:{:02}.{:03} {what}",
                millis / 1000,
                millis % 1000
            )
            .unwrap();
        }
    }

    #[track_caller]
    pub fn require(&self, holds: bool, or_else: impl fmt::Display) {
        assert!(
            holds,
            "{}{or_else}",
            self.trace.as_deref().unwrap_or_default()
        );
    }
}
