//! The owner's orders for one session. An order lives exactly as long as someone waits for it.

use super::context::Context;
use super::pending::Pending;
use super::revival::Revival;
use super::saver::Saving;
use super::{
    Changes, ClientId, Edit, Effect, ExitCause, Findings, Hold, Obstacle, Occurrence, OrderKind,
    Pause, Query, Refusal, Reply, Restart, RevivalState, Status, Summary, Ticket,
};
use crate::host::Environment;

#[derive(Default)]
pub(super) struct Orders(Vec<Order>);

pub(super) struct Order {
    /// With `None` the journal waits for it, as after a session has ordered its own restart.
    client: Option<ClientId>,
    kind: OrderKind,
    step: Step,
    /// The client is to hear what could keep the session from coming back, once its variables are
    /// known.
    advice: Option<Pending<Findings>>,
    /// The client runs inside the session, and would wait for its own turn to end.
    is_own_turn: bool,
    is_told_to_wait: bool,
}

enum Step {
    /// It waits for a write of the record, because an order that the next watcher knew nothing of
    /// would be undone.
    Offered(Change),
    Restart(Restart),
    /// It has taken effect, and only its outcome is still to come.
    Given,
    Finished {
        what: Occurrence,
        succeeded: bool,
    },
}

/// What an order does to a kept session.
pub(super) enum Change {
    Keep(Changes),
    Edit(Changes),
    Start(Option<Environment>),
    /// Only a server is ever waited for.
    Stop {
        at_once: bool,
    },
    Restart(Restart),
}

impl Change {
    pub(super) fn changes(&self) -> Option<&Changes> {
        match self {
            Self::Keep(changes) | Self::Edit(changes) => Some(changes),
            _ => None,
        }
    }
}

impl Order {
    pub(super) fn given(client: Option<ClientId>, kind: OrderKind) -> Self {
        Self {
            client,
            kind,
            step: Step::Given,
            advice: None,
            is_own_turn: false,
            is_told_to_wait: false,
        }
    }

    /// An order that needs only to be stored.
    pub(super) fn finished(client: ClientId, kind: OrderKind, what: Occurrence) -> Self {
        Self {
            step: Step::Finished {
                what,
                succeeded: true,
            },
            ..Self::given(Some(client), kind)
        }
    }

    pub(super) fn offered(client: ClientId, change: Change, is_own_turn: bool) -> Self {
        let (kind, wants_advice) = match &change {
            Change::Keep(_) => (OrderKind::Keep, true),
            Change::Edit(_) => (OrderKind::Edit, true),
            Change::Start(environment) => (OrderKind::Start, environment.is_some()),
            Change::Stop { .. } => (OrderKind::Stop, false),
            Change::Restart(_) => (OrderKind::Restart, false),
        };
        let advice = wants_advice.then_some(Pending::Unasked);
        Self {
            step: Step::Offered(change),
            advice,
            is_own_turn,
            ..Self::given(Some(client), kind)
        }
    }

    pub(super) fn with_advice(self) -> Self {
        Self {
            advice: Some(Pending::Unasked),
            ..self
        }
    }

    pub(super) fn kind(&self) -> OrderKind {
        self.kind
    }

    /// The changes that it has yet to make.
    fn changes(&self) -> Option<&Changes> {
        match &self.step {
            Step::Offered(change) => change.changes(),
            _ => None,
        }
    }

    /// Whether dropping it means that something which was asked for will not happen.
    fn is_unfulfilled(&self) -> bool {
        matches!(
            (&self.step, self.kind),
            (Step::Offered(_) | Step::Restart(_), _) | (Step::Given, OrderKind::Continue)
        )
    }

    /// Moves on by what the session's process is doing. Returns a refusal if the order ends in one.
    fn follow(
        &mut self,
        revival: &Revival,
        occurred: &[Occurrence],
        session: &Summary,
        context: &Context,
    ) -> Option<Refusal> {
        if let Step::Restart(restart) = self.step {
            match revival.last_rehearsal() {
                _ if !(revival.is_running() && revival.policy.is_undisturbed()) => {
                    self.step = Step::Given
                }
                Some(Err(error)) => {
                    return Some(Refusal::CannotReturn(session.clone().into(), error.clone()));
                }
                // The owner agreed to lose what was there then, and nothing that comes later.
                _ if matches!(restart, Restart::Losing(_)) => match revival.state {
                    RevivalState::RestartPending(Some(hold @ Hold::PersonTyping { .. })) => {
                        return Some(Refusal::Held(hold));
                    }
                    RevivalState::RestartPending(Some(hold)) if hold != Hold::OwnKeys => {
                        return Some(Refusal::Outdated(session.clone().into()));
                    }
                    _ => {}
                },
                _ => {}
            }
        }
        let is_awaiting_process = matches!(
            self.kind,
            OrderKind::Start | OrderKind::Stop | OrderKind::Restart
        );
        if is_awaiting_process
            && matches!(self.step, Step::Given | Step::Restart(_))
            && let Some((what, succeeded)) = self.outcome(revival, occurred, context)
        {
            // A launch that was to have a link has not done its job without one.
            let has_failed = matches!(what, Occurrence::Launched { .. }) && session.link.is_down();
            self.step = Step::Finished {
                what,
                succeeded: succeeded && !has_failed,
            };
        }
        None
    }

    fn outcome(
        &self,
        revival: &Revival,
        occurred: &[Occurrence],
        context: &Context,
    ) -> Option<(Occurrence, bool)> {
        let succeeded = match revival.state {
            // A launch that `stop` has overtaken still shows what stood in its way.
            state if self.kind == OrderKind::Stop && !matches!(state, RevivalState::Stopped(_)) => {
                return None;
            }
            state if state.needs_owner() => false,
            _ if matches!(self.step, Step::Restart(_)) => return None,
            RevivalState::Running => {
                let of_launch = |what: &Occurrence| match what {
                    Occurrence::Launched { .. } => Some((what.clone(), true)),
                    Occurrence::Became(Status::LostConversation(_)) => Some((what.clone(), false)),
                    _ => None,
                };
                let running = (
                    Occurrence::Became(Status::Revival(RevivalState::Running)),
                    true,
                );
                return Some(occurred.iter().find_map(of_launch).unwrap_or(running));
            }
            RevivalState::RestartPending(_) if self.kind == OrderKind::Start => true,
            RevivalState::Stopped(cause) => {
                // A `start` that came straight after would meet the server on its way out.
                let is_server_open = context
                    .servers
                    .listing(&revival.file.own_socket)
                    .is_some_and(|it| it.is_empty);
                (!is_server_open).then_some(cause == ExitCause::Asked)?
            }
            RevivalState::Offline | RevivalState::Blocked(Obstacle::OpenElsewhere) => true,
            RevivalState::Paused => false,
            RevivalState::Waiting { cause, .. } if cause != ExitCause::Asked => false,
            _ => return None,
        };
        Some((
            Occurrence::Became(Status::Revival(revival.state)),
            succeeded,
        ))
    }

    fn advise(&mut self, revival: &Revival, session: &Summary, context: &mut Context) {
        let Some(advice) = self
            .advice
            .as_mut()
            .filter(|_| !matches!(self.step, Step::Offered(_)))
        else {
            return;
        };
        if let Some(findings) = advice.take() {
            if self.kind == OrderKind::Keep {
                let what = Occurrence::Kept {
                    can_return: findings.hindrance.is_none(),
                };
                self.step = Step::Finished {
                    what,
                    succeeded: true,
                };
            }
            self.advice = None;
            if let Some(client) = self.client {
                context.reply(client, Reply::Advice(session.clone().into(), findings));
            }
        } else if advice.is_unasked()
            && (self.client.is_none() || !revival.environment.is_being_noted())
        {
            *advice = context.ask(revival.file.id, Query::Examine(revival.file.current()));
        }
    }
}

impl Orders {
    pub(super) fn push(&mut self, order: Order) {
        self.0.push(order);
    }

    pub(super) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(super) fn has(&self, kind: OrderKind) -> bool {
        self.0.iter().any(|order| order.kind == kind)
    }

    /// Whether an order is about to give the session this name.
    pub(super) fn renames_to(&self, name: &str) -> bool {
        let mut changes = self.0.iter().filter_map(Order::changes);
        changes.any(|changes| changes.name.as_deref() == Some(name))
    }

    pub(super) fn has_client(&self, client: ClientId) -> bool {
        self.0.iter().any(|order| order.client == Some(client))
    }

    pub(super) fn clients(&self, kind: OrderKind) -> Vec<ClientId> {
        self.0
            .iter()
            .filter(|order| order.kind == kind)
            .filter_map(|order| order.client)
            .collect()
    }

    pub(crate) fn awaits_continuation(&self) -> bool {
        self.0
            .iter()
            .any(|order| order.kind == OrderKind::Continue && matches!(order.step, Step::Given))
    }

    /// They are answered once the session's memory of it is stored.
    pub(crate) fn finish_continuing(&mut self, what: Occurrence, succeeded: bool) {
        for order in &mut self.0 {
            if order.kind == OrderKind::Continue && matches!(order.step, Step::Given) {
                order.step = Step::Finished {
                    what: what.clone(),
                    succeeded,
                };
            }
        }
    }

    /// The restart that is waited for. Equal orders share it, and its outcome.
    pub(super) fn restart(&self) -> Option<Restart> {
        self.0
            .iter()
            .filter_map(|order| {
                if let Step::Restart(restart) = order.step {
                    Some(restart)
                } else {
                    None
                }
            })
            .max()
    }

    pub(super) fn handle_findings(&mut self, ticket: Ticket, findings: &Findings) {
        for advice in self.0.iter_mut().filter_map(|order| order.advice.as_mut()) {
            advice.accept(ticket, findings.clone());
        }
    }

    /// Ends the orders that `is_ended` picks, each with this reply.
    pub(super) fn end(
        &mut self,
        is_ended: impl Fn(&Order) -> bool,
        reply: impl Fn() -> Reply,
        context: &mut Context,
    ) {
        for client in self
            .0
            .extract_if(.., |order| is_ended(order))
            .filter_map(|order| order.client)
        {
            context.reply(client, reply());
        }
    }

    /// Drops this client's order. Returns its kind, and whether that alone withdraws it.
    pub(super) fn remove(&mut self, client: ClientId) -> Option<(OrderKind, bool)> {
        let place = self
            .0
            .iter()
            .position(|order| order.client == Some(client))?;
        if self.0[place].kind == OrderKind::Pause {
            // The pause has taken effect, and the journal has yet to hear of it.
            self.0[place].client = None;
            return None;
        }
        let order = self.0.remove(place);
        Some((order.kind, order.is_unfulfilled() && !self.has(order.kind)))
    }

    /// Puts the offered orders into effect, once the record has been written. With `is_serving`, it
    /// is a server with a worker in a turn.
    pub(super) fn accept(
        &mut self,
        revival: &mut Revival,
        pause: &mut Option<Pause>,
        is_serving: bool,
        occurred: &mut Vec<Occurrence>,
        context: &mut Context,
    ) {
        let is_offered = |order: &Order| matches!(order.step, Step::Offered(_));
        match revival.file.saver.state() {
            Saving::UnderWay => return,
            Saving::Failed(error) => {
                return self.end(
                    is_offered,
                    || Reply::Refused(Refusal::Failed(error.into())),
                    context,
                );
            }
            Saving::Done => {}
        }
        // A `stop` that took the session to be down would leave a process running that is found a
        // moment later.
        if !self.0.iter().any(is_offered) || !revival.locate(context) {
            return;
        }
        if let Some(error) = revival.server_error(context).map(String::from) {
            let is_stop = |order: &Order| matches!(order.step, Step::Offered(Change::Stop { .. }));
            self.end(
                is_stop,
                || Reply::Refused(Refusal::Failed(error.clone())),
                context,
            );
        }
        let must_wait = |order: &Order| {
            is_serving && matches!(order.step, Step::Offered(Change::Stop { at_once: false }))
        };
        for order in self.0.iter_mut().filter(|order| must_wait(order)) {
            if let Some(client) = order
                .client
                .filter(|_| !std::mem::replace(&mut order.is_told_to_wait, true))
            {
                context.reply(client, Reply::NotFree(Hold::Busy));
            }
        }
        if revival.is_launching() {
            // The launch has chosen its mode already, and would be taken to have used the new one.
            let name = &revival.file.name;
            self.end(
                |order| {
                    order
                        .changes()
                        .is_some_and(|changes| changes.mode.is_some())
                },
                || Reply::Refused(Refusal::Launching { name: name.clone() }),
                context,
            );
        }
        while let Some(place) = self
            .0
            .iter()
            .position(|order| is_offered(order) && !must_wait(order))
        {
            let mut order = self.0.remove(place);
            let Step::Offered(change) = std::mem::replace(&mut order.step, Step::Given) else {
                continue;
            };
            self.supersede(order.kind, revival, occurred, context);
            match change {
                Change::Stop { .. } => revival.policy.stop(),
                Change::Keep(changes) => _ = self.edit(&changes, revival, context),
                Change::Edit(changes) => {
                    order.step = Step::Finished {
                        what: self.edit(&changes, revival, context),
                        succeeded: true,
                    }
                }

                Change::Start(environment) => {
                    if let Some(environment) = environment {
                        revival.environment.replace(environment);
                    }
                    revival.file.record.lost_conversation = None;
                    // The status of a session that is down and paused offers `start` as a way to
                    // end the pause.
                    pause.take_if(|_| !revival.is_running());
                    revival.start();
                }
                Change::Restart(restart) => {
                    revival.start();
                    if revival.is_running() && revival.policy.is_undisturbed() {
                        revival.forget_rehearsal();
                        order.step = Step::Restart(restart);
                    }
                }
            }
            if let Some(client) = order.client {
                context.reply(client, Reply::Accepted);
            }
            self.0.insert(0, order);
        }
    }

    /// Makes the changes, and has the journal told once they are stored.
    fn edit(
        &mut self,
        changes: &Changes,
        revival: &mut Revival,
        context: &mut Context,
    ) -> Occurrence {
        let edit = revival.edit(changes);
        if edit != Edit::default() {
            context.has_news = true;
            self.push(Order {
                step: Step::Finished {
                    what: Occurrence::Edited(edit.clone()),
                    succeeded: true,
                },
                ..Order::given(None, OrderKind::Edit)
            });
        }
        Occurrence::Edited(edit)
    }

    /// Passes a change of status on to those who wait for it.
    pub(super) fn report_progress(
        &self,
        kinds: &[OrderKind],
        session: &Summary,
        context: &mut Context,
    ) {
        let is_waiting = |order: &&Order| {
            kinds.contains(&order.kind) && matches!(order.step, Step::Given | Step::Restart(_))
        };
        for client in self
            .0
            .iter()
            .filter(is_waiting)
            .filter_map(|order| order.client)
        {
            context.reply(client, Reply::Progress(session.clone().into()));
        }
    }

    /// Answers each order whose outcome is known and stored. Returns whether it has refused a
    /// restart.
    pub(crate) fn settle(
        &mut self,
        revival: Option<&Revival>,
        occurred: &[Occurrence],
        session: &Summary,
        context: &mut Context,
    ) -> bool {
        let (had_restart, mut is_refused) = (self.restart().is_some(), false);
        self.0.retain_mut(|order| {
            if let Some(revival) = revival {
                if let Some(refusal) = order.follow(revival, occurred, session, context) {
                    context.effects.extend(
                        order
                            .client
                            .map(|client| Effect::Reply(client, Reply::Refused(refusal))),
                    );
                    is_refused = true;
                    return false;
                }
                order.advise(revival, session, context);
                let is_checked =
                    revival.last_rehearsal().is_some() || matches!(order.step, Step::Given);
                if let Some(client) = order.client.take_if(|_| {
                    order.is_own_turn
                        && is_checked
                        && !matches!(order.step, Step::Offered(_) | Step::Finished { .. })
                }) {
                    context.reply(client, Reply::done(session, Occurrence::Queued, true));
                }
            }
            !deliver(order, revival, session, context)
        });
        let failure = revival
            .and_then(Revival::last_rehearsal)
            .and_then(|result| result.clone().err());
        let refusal = failure
            .filter(|_| had_restart && self.restart().is_none())
            .map(Occurrence::CannotReturn);
        is_refused |= refusal.is_some();
        context
            .effects
            .extend(refusal.map(|what| Effect::Journal(session.clone().into(), what)));
        is_refused
    }

    /// `stop` and the orders to run overrule each other, and the later one counts.
    fn supersede(
        &mut self,
        by: OrderKind,
        revival: &Revival,
        occurred: &mut Vec<Occurrence>,
        context: &mut Context,
    ) {
        let is_overruled = |order: &Order| {
            let is_opposed = matches!(
                (by, order.kind),
                (OrderKind::Stop, OrderKind::Start | OrderKind::Restart)
                    | (OrderKind::Start | OrderKind::Restart, OrderKind::Stop)
            );
            is_opposed
                && (matches!(order.step, Step::Given | Step::Restart(_)) || order.is_told_to_wait)
        };
        if by == OrderKind::Stop && self.restart().is_some() {
            occurred.push(Occurrence::Withdrawn(OrderKind::Restart));
        }
        self.end(
            is_overruled,
            || {
                Reply::Refused(Refusal::Superseded {
                    name: revival.file.name.clone(),
                    by,
                })
            },
            context,
        );
    }
}

/// Gives a finished order's outcome once what it changed is stored. Returns whether the order has
/// ended.
fn deliver(
    order: &Order,
    revival: Option<&Revival>,
    session: &Summary,
    context: &mut Context,
) -> bool {
    let (Step::Finished { what, succeeded }, None) = (&order.step, &order.advice) else {
        return false;
    };
    let reply = match revival
        .map_or(&context.memories.saver, |revival| &revival.file.saver)
        .state()
    {
        Saving::UnderWay => return false,
        Saving::Failed(error) => Reply::Refused(Refusal::Failed(error.into())),
        Saving::Done => {
            if order.kind == OrderKind::Pause
                || (matches!(order.kind, OrderKind::Keep | OrderKind::Edit)
                    && order.client.is_none())
            {
                context.emit(Effect::Journal(session.clone().into(), what.clone()));
            }
            Reply::done(session, what.clone(), *succeeded)
        }
    };
    context
        .effects
        .extend(order.client.map(|client| Effect::Reply(client, reply)));
    true
}
