//! Holds the place of an answer that the executor has yet to give.

use super::Ticket;

#[derive(Default)]
pub(super) enum Pending<T> {
    #[default]
    Unasked,
    Asked(Ticket),
    Answered(T),
}

impl<T> Pending<T> {
    pub(super) fn is_unasked(&self) -> bool {
        matches!(self, Self::Unasked)
    }

    pub(super) fn awaits(&self, ticket: Ticket) -> bool {
        matches!(self, Self::Asked(own) if *own == ticket)
    }

    /// An answer to any other query is dropped.
    pub(super) fn accept(&mut self, ticket: Ticket, answer: T) {
        if self.awaits(ticket) {
            *self = Self::Answered(answer);
        }
    }

    pub(super) fn get(&self) -> Option<&T> {
        if let Self::Answered(answer) = self {
            Some(answer)
        } else {
            None
        }
    }

    /// Takes the answer if it has come, after which the query can be asked again.
    pub(super) fn take(&mut self) -> Option<T> {
        match std::mem::take(self) {
            Self::Answered(answer) => Some(answer),
            other => {
                *self = other;
                None
            }
        }
    }
}
