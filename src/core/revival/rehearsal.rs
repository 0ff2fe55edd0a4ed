//! Finds out whether a running session could be launched again, before a restart ends it.

use std::time::Duration;

use super::Obstacle;
use super::record_file::RecordFile;
use crate::core::context::Context;
use crate::core::pending::Pending;
use crate::core::{LaunchError, Moment, Query, Ticket};
use crate::host::Environment;

/// A pass is trusted for this long, which is time enough to store the intent and look once more.
const PASS_LASTS: Duration = Duration::from_secs(3);
const FAILURE_LASTS: Duration = Duration::from_secs(30);

#[derive(Default)]
pub(super) struct Rehearsal {
    preparation: Pending<Result<(), LaunchError>>,
    began_at: Moment,
    /// This is the last result, and the moment when it stops being trusted.
    result: Option<(Result<(), LaunchError>, Moment)>,
}

impl Rehearsal {
    /// Does nothing while one is under way.
    pub(super) fn begin(
        &mut self,
        is_asked: bool,
        file: &RecordFile,
        environment: Option<&Environment>,
        context: &mut Context,
    ) {
        if self.preparation.is_unasked() {
            let query = Query::Prepare {
                record: file.current(),
                is_asked,
                environment: environment.cloned(),
            };
            self.preparation = context.ask(file.id, query);
            self.began_at = context.now;
            context.check_network();
        }
    }

    pub(super) fn handle_prepared(&mut self, ticket: Ticket, result: Result<(), LaunchError>) {
        self.preparation.accept(ticket, result);
    }

    /// Ends the rehearsal once the network has answered too.
    pub(super) fn advance(&mut self, context: &Context) {
        let network = context.network();
        if network.checked_at() >= Some(self.began_at)
            && !context.reachability.is_checking()
            && let Some(prepared) = self.preparation.take()
        {
            let result = prepared.and(
                network
                    .online_since
                    .map(drop)
                    .ok_or(Obstacle::Offline.into()),
            );
            let lasts = if result.is_ok() {
                PASS_LASTS
            } else {
                FAILURE_LASTS
            };
            self.result = Some((result, context.now + lasts));
        }
    }

    /// Calls for another rehearsal before a pass is acted on.
    pub(super) fn distrust_pass(&mut self) {
        if let Some((Ok(()), until)) = &mut self.result {
            *until = Moment::ZERO;
        }
    }

    /// `None` unless a rehearsal has ended lately.
    pub(super) fn can_return(&self, now: Moment) -> Option<bool> {
        self.result
            .as_ref()
            .filter(|&&(_, until)| now < until)
            .map(|(result, _)| result.is_ok())
    }

    /// The last result, however old it is.
    pub(super) fn last_result(&self) -> Option<&Result<(), LaunchError>> {
        self.result.as_ref().map(|(result, _)| result)
    }

    /// When a restart that could not go ahead is worth another rehearsal.
    pub(super) fn retry_at(&self, now: Moment) -> Option<Moment> {
        self.result
            .as_ref()
            .filter(|(result, until)| result.is_err() && now < *until)
            .map(|&(_, until)| until)
    }
}
