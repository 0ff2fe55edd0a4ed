//! Writes the journal, and notes that there is news for the page.

use super::setup::Setup;
use crate::code::Code;
use crate::core::Occurrence;
use crate::report::{SessionView, Wording};
use crate::store::{Entry, Journal, Standing};

/// An entry is one small append with no flush. It is written on the loop, so that it is there
/// before any answer is.
pub(super) struct Reporter {
    /// Only the holder of the lock has one.
    journal: Option<Journal>,
    /// The status or the journal may have changed.
    pub has_news: bool,
}

impl Reporter {
    pub(super) fn new(setup: &Setup) -> Self {
        Self {
            journal: setup.role.holds_lock().then(|| Journal::new(&setup.paths)),
            has_news: false,
        }
    }

    pub(super) fn write(&mut self, entry: &Entry) {
        if let Some(journal) = &self.journal {
            journal.write(entry);
            self.has_news = true;
        }
    }

    pub(super) fn write_occurrence(
        &mut self,
        session: &SessionView,
        what: &Occurrence,
        wording: &Wording,
    ) {
        self.write(&Entry {
            id: Some(session.id.clone()),
            socket: session.socket.clone(),
            pane: session.pane.clone(),
            state: if *what == Occurrence::Ended {
                Some(Standing::Off)
            } else {
                session.standing()
            },
            ..Entry::new(&session.name, wording.code.clone(), &wording.detail)
        });
    }

    /// Writes something about the watcher itself, which the log has had already.
    pub(super) fn write_own(&mut self, code: Code, detail: &str) {
        if let Some(journal) = &self.journal {
            journal.append_quietly(&Entry::own(code, detail));
            self.has_news = true;
        }
    }
}
