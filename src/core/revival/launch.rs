//! The steps of one launch: prepare it, store its conversation, and start it.

use super::record_file::RecordFile;
use super::{ExitCause, Lifecycle};
use crate::core::context::Context;
use crate::core::pending::Pending;
use crate::core::{Answer, LaunchError, Opening, Plan, Query, Started, Ticket};
use crate::host::Environment;

pub(super) struct Launch {
    pub cause: ExitCause,
    preparation: Pending<Result<Box<Plan>, LaunchError>>,
    plan: Option<Box<Plan>>,
    start: Pending<Result<Started, LaunchError>>,
}

pub(super) enum LaunchResult {
    Started(Started, Box<Plan>),
    Failed(LaunchError),
    Cancelled,
}

impl Launch {
    pub(super) fn begin(
        cause: ExitCause,
        file: &RecordFile,
        environment: Option<Environment>,
        context: &mut Context,
    ) -> Self {
        let query = Query::Prepare {
            record: file.current(),
            is_asked: cause == ExitCause::Asked,
            environment,
        };
        Self {
            cause,
            preparation: context.ask(file.id, query),
            plan: None,
            start: Pending::Unasked,
        }
    }

    pub(super) fn handle_answer(&mut self, ticket: Ticket, answer: Answer) {
        match answer {
            Answer::Prepared(result) => self.preparation.accept(ticket, result),
            Answer::Launched(result) => self.start.accept(ticket, result),
            _ => {}
        }
    }

    /// `None` while it goes on. Once tmux has been asked, it can no longer be cancelled.
    pub(super) fn advance(
        &mut self,
        file: &mut RecordFile,
        life: &Lifecycle,
        is_wanted: bool,
        context: &mut Context,
    ) -> Option<LaunchResult> {
        if !self.start.is_unasked() {
            return Some(match self.start.take()? {
                Ok(started) => LaunchResult::Started(started, self.plan.take()?),
                Err(error) => LaunchResult::Failed(error),
            });
        }
        if !is_wanted {
            return Some(LaunchResult::Cancelled);
        }
        match self.preparation.take() {
            Some(Err(error)) => return Some(LaunchResult::Failed(error)),
            Some(Ok(plan)) => {
                if let Opening::First(id) | Opening::Afresh(id) = &plan.opening {
                    file.record.conversation = Some(id.clone());
                }
                self.plan = Some(plan);
            }
            None => {}
        }
        // Without the conversation's id on disk, a crash of ours would lose it.
        let is_ready = file.has_stored(life) && context.servers.is_settled(&file.own_socket);
        let command = std::mem::take(&mut self.plan.as_mut().filter(|_| is_ready)?.command);
        self.start = context.ask(
            file.id,
            Query::Launch {
                name: file.name.clone(),
                record: file.current(),
                command,
            },
        );
        None
    }
}
