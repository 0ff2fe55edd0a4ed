//! A kept session's environment, which is only ever in memory, and the notes on it that the record
//! holds.

use super::record_file::RecordFile;
use crate::claude::Variables;
use crate::core::context::Context;
use crate::core::pending::Pending;
use crate::core::{Query, Ticket};
use crate::host::Environment;

#[derive(Default)]
pub(crate) struct SessionEnvironment {
    /// Without it, a launch goes through the login shell.
    environment: Option<Environment>,
    /// The record's notes are of an earlier environment.
    is_replaced: bool,
    notes: Pending<Option<Variables>>,
    has_login_failed: bool,
}

impl SessionEnvironment {
    pub(crate) fn get(&self) -> Option<&Environment> {
        self.environment.as_ref()
    }

    pub(crate) fn replace(&mut self, environment: Environment) {
        *self = Self {
            environment: Some(environment),
            is_replaced: true,
            ..Self::default()
        };
    }

    /// Takes it only if none is known.
    pub(crate) fn offer(&mut self, environment: Option<Environment>) {
        self.environment = self.environment.take().or(environment);
    }

    /// Whether a launch would be judged by notes that are out of date.
    pub(crate) fn is_replaced(&self) -> bool {
        self.is_replaced
    }

    pub(crate) fn is_being_noted(&self) -> bool {
        !self.notes.is_unasked()
    }

    /// The answer may never come, so the query is to be asked again.
    pub(crate) fn forget_query(&mut self) {
        self.notes = Pending::Unasked;
    }

    pub(crate) fn handle_notes(&mut self, ticket: Ticket, notes: Option<Variables>) {
        self.notes.accept(ticket, notes);
    }

    /// Notes the variables at once, and then compares them with a login shell's, which can take
    /// seconds.
    pub(crate) fn reconcile(&mut self, file: &mut RecordFile, context: &mut Context) {
        let spec = &mut file.record.spec;
        match self.notes.take() {
            Some(Some(notes)) => {
                spec.variables = Some(notes);
                self.is_replaced = false;
            }
            Some(None) => self.has_login_failed = true,
            None => {}
        }
        let Some(environment) = self
            .environment
            .as_ref()
            .filter(|_| self.notes.is_unasked())
        else {
            return;
        };
        let compares = match spec.variables.as_ref().filter(|_| !self.is_replaced) {
            None => false,
            Some(notes)
                if !notes.is_compared && !self.has_login_failed && context.is_unattended() =>
            {
                true
            }
            Some(_) => return,
        };
        let query = Query::NoteVariables {
            environment: environment.clone(),
            folder: spec.folder.clone(),
            compares,
        };
        self.notes = context.ask(file.id, query);
    }
}
