//! The steps of one launch: prepare it, store its conversation, and start it.

use std::path::PathBuf;

use super::record_file::RecordFile;
use super::{ExitCause, Lifecycle};
use crate::claude::server::Worker;
use crate::core::context::Context;
use crate::core::pending::Pending;
use crate::core::{Answer, LaunchError, Opening, Plan, Query, Started, Ticket};
use crate::host::Environment;

pub(super) struct Launch {
    pub cause: ExitCause,
    preparation: Pending<Result<Box<Plan>, LaunchError>>,
    plan: Option<Box<Plan>>,
    start: Pending<Result<Started, LaunchError>>,
    /// tmux has been asked to start it in its owner's server, which has this socket.
    pub in_place: Option<PathBuf>,
}

pub(super) enum LaunchResult {
    Started(Started, Box<Plan>),
    Failed(LaunchError),
    Cancelled,
    Orphans(Vec<Worker>),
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
            in_place: None,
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
            Some(Ok(plan)) if !plan.orphans.is_empty() => {
                return Some(LaunchResult::Orphans(plan.orphans));
            }
            Some(Ok(plan)) => {
                if let Opening::First(id) | Opening::Afresh(id) = &plan.opening {
                    file.record.conversation = Some(id.clone());
                }
                self.plan = Some(plan);
            }
            None => {}
        }
        // Without the conversation's id on disk, a crash of ours would lose it.
        let is_ready = file.has_stored(life) && context.servers.is_settled(&file.home(context));
        let command = std::mem::take(&mut self.plan.as_mut().filter(|_| is_ready)?.command);
        let origin = file.origin(context).cloned();
        self.in_place = origin.as_ref().map(|origin| origin.socket.clone());
        self.start = context.ask(
            file.id,
            Query::Launch {
                origin,
                name: file.name.clone(),
                record: file.current(),
                command,
            },
        );
        None
    }
}
