//! Waits for another process to let go of a conversation, which is much cheaper than launches that
//! would each find it.

use std::time::Duration;

use super::record_file::RecordFile;
use crate::core::context::Context;
use crate::core::pending::Pending;
use crate::core::{Moment, Query, Ticket};
use crate::host::ProcessId;

const POLL: Duration = Duration::from_secs(1);

#[derive(Default)]
pub(super) struct OwnerSearch {
    query: Pending<Option<ProcessId>>,
    again_at: Moment,
}

impl OwnerSearch {
    pub(super) fn handle_owner(&mut self, ticket: Ticket, owner: Option<ProcessId>) {
        self.query.accept(ticket, owner);
    }

    /// Succeeds once no process has the conversation. Until then it gives the moment to ask again,
    /// if there is one.
    pub(super) fn poll(
        &mut self,
        file: &RecordFile,
        context: &mut Context,
    ) -> Result<(), Option<Moment>> {
        match self.query.get() {
            Some(None) => return Ok(()),
            Some(Some(_)) => {
                *self = Self {
                    query: Pending::Unasked,
                    again_at: context.now + POLL,
                }
            }
            None if self.query.is_unasked() && context.now >= self.again_at => {
                self.query = context.ask(file.id, Query::FindOwner(file.current()));
            }
            None => {}
        }
        Err(self.query.is_unasked().then_some(self.again_at))
    }
}
