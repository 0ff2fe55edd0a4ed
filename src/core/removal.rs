//! The steps of `rm`: find the way back to the conversation, journal that, and only then delete the
//! record.

use super::context::Context;
use super::pending::Pending;
use super::revival::Revival;
use super::saver::Saving;
use super::{
    Answer, ClientId, Effect, Findings, Occurrence, Phase, Query, Refusal, Reply, Summary, Ticket,
};

/// While a session has one, it is neither launched nor ended, and its record is not written.
pub(super) struct Removal {
    pub clients: Vec<ClientId>,
    dry_run: bool,
    only_if_empty: bool,
    findings: Pending<Findings>,
    /// It is set once the journal has it.
    outcome: Option<(Box<Summary>, Occurrence)>,
    deletion: Pending<Result<(), String>>,
}

#[derive(PartialEq)]
pub(super) enum Removed {
    Yes,
    No,
    NotYet,
}

impl Removal {
    pub(super) fn new(client: ClientId, dry_run: bool, only_if_empty: bool) -> Self {
        let clients = vec![client];
        Self {
            clients,
            dry_run,
            only_if_empty,
            findings: Pending::Unasked,
            outcome: None,
            deletion: Pending::Unasked,
        }
    }

    /// Whether this is the same order, so that the two can share one outcome.
    pub(super) fn is_like(&self, dry_run: bool, only_if_empty: bool) -> bool {
        (self.dry_run, self.only_if_empty) == (dry_run, only_if_empty)
    }

    /// Whether the record is on its way out, so that the pane must hold the pause.
    pub(super) fn is_decided(&self) -> bool {
        self.outcome.is_some()
    }

    /// Drops the client. Returns whether that withdraws the order, which is too late once the
    /// journal has it.
    pub(super) fn withdraw(&mut self, client: ClientId) -> bool {
        self.clients.retain(|&other| other != client);
        self.clients.is_empty() && !self.is_decided()
    }

    pub(super) fn handle_answer(&mut self, ticket: Ticket, answer: &Answer) {
        match answer {
            Answer::Examined(findings) => self.findings.accept(ticket, findings.clone()),
            Answer::Deleted(result) => self.deletion.accept(ticket, result.clone()),
            _ => {}
        }
    }

    /// `revival` is `None` for a record that is damaged.
    pub(super) fn advance(
        &mut self,
        revival: Option<&Revival>,
        session: &Summary,
        context: &mut Context,
    ) -> Removed {
        let Some((summary, what)) = &self.outcome else {
            return self.decide(revival, session, context);
        };
        match self.deletion.take() {
            Some(Ok(())) => self.reply(
                || Reply::done(summary, what.clone(), true),
                Removed::Yes,
                context,
            ),
            Some(Err(error)) => self.reply(
                || Reply::Refused(Refusal::Failed(error.clone())),
                Removed::No,
                context,
            ),
            None => {
                // The panes go first, with the pause and the release. If they cannot, deleting may
                // make room for them.
                if self.deletion.is_unasked() && context.memories.saver.state() != Saving::UnderWay
                {
                    let name = revival.map_or(session.name.as_str(), |it| it.file.stored_name());
                    self.deletion = context.ask(session.id, Query::Delete(name.into()));
                }
                Removed::NotYet
            }
        }
    }

    fn decide(
        &mut self,
        revival: Option<&Revival>,
        session: &Summary,
        context: &mut Context,
    ) -> Removed {
        // Its id and its pause pass to its pane, which a watcher that has just started has yet to
        // find.
        if revival.is_some_and(|revival| !revival.is_located(context)) {
            return Removed::NotYet;
        }
        let findings = match (revival, self.findings.take()) {
            (Some(revival), None) => {
                if self.findings.is_unasked() {
                    self.findings = context.ask(session.id, Query::Examine(revival.file.current()));
                }
                return Removed::NotYet;
            }
            (_, findings) => findings.unwrap_or_default(),
        };
        if self.only_if_empty && !revival.is_some_and(|revival| is_empty(revival, &findings)) {
            return self.reply(|| Reply::Skipped, Removed::No, context);
        }
        // A session that rests after a fault follows no process, so the record must say whether it
        // has one.
        let process = revival.and_then(|revival| revival.process(context));
        let is_running = process.is_some();
        let what = Occurrence::Removed {
            is_running,
            is_resumable: findings.is_resumable,
        };
        if self.dry_run {
            return self.reply(
                || Reply::done(session, what.clone(), true),
                Removed::No,
                context,
            );
        }
        // The journal comes first, so that the way back outlives a lost answer.
        context.emit(Effect::Journal(session.clone().into(), what.clone()));
        for process in revival
            .iter()
            .flat_map(|revival| revival.processes())
            .chain(process)
        {
            context.memories.set_released(process, true);
        }
        self.outcome = Some((session.clone().into(), what));
        Removed::NotYet
    }

    fn reply(&self, reply: impl Fn() -> Reply, result: Removed, context: &mut Context) -> Removed {
        for &client in &self.clients {
            context.reply(client, reply());
        }
        result
    }
}

fn is_empty(revival: &Revival, findings: &Findings) -> bool {
    matches!(revival.policy.life.phase, Phase::Stopped(_) | Phase::Stuck(_))
        && !findings.is_resumable && !revival.file.record.spec.is_server
        && revival.file.record.lost_conversation.is_none()
        // A disk that is not mounted has lost nothing.
        && findings.has_config_folder
}
