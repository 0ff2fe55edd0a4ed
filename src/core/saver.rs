//! Tracks whether something that changes is on disk yet. Changes during a write share the next one.

use std::time::Duration;

use super::Moment;

const RETRY: Duration = Duration::from_secs(2);

/// Counts the changes to one stored thing.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Revision(u64);

#[derive(Default)]
pub(super) struct Saver {
    current: Revision,
    handed_out: Revision,
    answered: Revision,
    /// This is why the last write failed, and when to try again.
    failure: Option<(String, Moment)>,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Saving<'a> {
    Done,
    UnderWay,
    Failed(&'a str),
}

impl Saver {
    /// Calls for a write.
    pub(super) fn touch(&mut self) {
        self.current.0 += 1;
    }

    /// Calls for a write that does not wait for the answer to an earlier one, which may never come.
    pub(super) fn write_again(&mut self) {
        self.answered = self.handed_out;
        self.touch();
    }

    pub(super) fn current(&self) -> Revision {
        self.current
    }

    pub(super) fn state(&self) -> Saving<'_> {
        match self.error() {
            _ if self.answered < self.current => Saving::UnderWay,
            Some(error) => Saving::Failed(error),
            None => Saving::Done,
        }
    }

    pub(super) fn is_writing(&self) -> bool {
        self.state() == Saving::UnderWay
    }

    /// It stays set while a write is tried again.
    pub(super) fn error(&self) -> Option<&str> {
        self.failure.as_ref().map(|(error, _)| error.as_str())
    }

    /// The revision to write now, if a write is due.
    pub(super) fn next_write(&mut self, now: Moment) -> Option<Revision> {
        if self.retry_at().is_some_and(|at| now >= at) {
            self.touch();
        }
        (self.answered == self.handed_out && self.handed_out < self.current)
            .then(|| self.hand_out())
    }

    /// A revision to write at once, behind any write that is under way.
    pub(super) fn force_write(&mut self) -> Revision {
        self.touch();
        self.hand_out()
    }

    pub(super) fn handle_written(
        &mut self,
        revision: Revision,
        result: Result<(), String>,
        now: Moment,
    ) {
        if revision > self.answered {
            self.answered = revision;
            self.failure = result.err().map(|error| (error, now + RETRY));
        }
    }

    pub(super) fn retry_at(&self) -> Option<Moment> {
        self.failure
            .as_ref()
            .filter(|_| self.answered == self.current)
            .map(|&(_, at)| at)
    }

    fn hand_out(&mut self) -> Revision {
        self.handed_out = self.current;
        self.current
    }
}
