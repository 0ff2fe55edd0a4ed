//! One session, from the first sight of it to the last, whatever becomes of its name, its pane and
//! its process.

use std::mem::discriminant;
use std::time::{Duration, SystemTime};

use super::context::Context;
use super::continuation::{self, Continuation};
use super::orders::{Order, Orders};
use super::reachability::Need;
use super::removal::{Removal, Removed};
use super::revival::{self, Revival};
use super::saver::Saving;
use super::terminal::{self, Endings, Terminal};
use super::{
    Answer, ClientId, Delay, Effect, Initiative, MessageId, Moment, News, Occurrence, OrderKind,
    Outcome, Pause, Reason, Refusal, Reply, RevivalState, SendOutcome, SessionId, Sighting, Status,
    Summary, Ticket, summarize,
};
use crate::claude::process::Claude;
use crate::claude::session_file::SessionFile;

/// A session is left alone for this long after a panic, which would most likely happen again at
/// once.
const FAULT_REST: Duration = Duration::from_secs(30);

pub(super) struct Session {
    pub id: SessionId,
    pub name: String,
    pub pause: Option<Pause>,
    pub placement: Placement,
    /// Only a kept session has one.
    pub revival: Option<Revival>,
    /// This is why its record cannot be read. Its name stays taken, and nothing else is known of
    /// it.
    pub damage: Option<String>,
    pub orders: Orders,
    pub continuation: Continuation,
    pub removal: Option<Removal>,
    /// It is not kept, and an action has found that it could not be launched again.
    pub cannot_return: bool,
    /// The journal has heard of the halt that has this time.
    noted_halt: Option<SystemTime>,
    rests_until: Option<Moment>,
    wake_at: Option<Moment>,
}

/// Where a session runs.
#[derive(Default)]
pub(super) enum Placement {
    Pane(Box<Terminal>),
    /// Only its session file tells of it.
    Outside(Box<Sighting>),
    #[default]
    Nowhere,
}

impl Placement {
    pub(super) fn terminal(&self) -> Option<&Terminal> {
        if let Self::Pane(terminal) = self {
            Some(terminal)
        } else {
            None
        }
    }

    pub(super) fn terminal_mut(&mut self) -> Option<&mut Terminal> {
        if let Self::Pane(terminal) = self {
            Some(terminal)
        } else {
            None
        }
    }

    pub(super) fn live_terminal(&self) -> Option<&Terminal> {
        self.terminal().filter(|terminal| terminal.is_alive())
    }

    /// The process, unless it is known to have ended.
    pub(super) fn claude(&self) -> Option<&Claude> {
        match self {
            Self::Outside(sighting) => Some(&sighting.claude),
            _ => self.live_terminal().map(|terminal| &terminal.seen.claude),
        }
    }

    pub(super) fn file(&self) -> Option<&SessionFile> {
        match self {
            Self::Outside(sighting) => Some(&sighting.file),
            _ => self.live_terminal()?.file(),
        }
    }
}

impl Session {
    pub(super) fn new(id: SessionId, name: String) -> Self {
        Self {
            id,
            name,
            pause: None,
            placement: Placement::Nowhere,
            revival: None,
            damage: None,
            orders: Orders::default(),
            continuation: Continuation::default(),
            removal: None,
            cannot_return: false,
            noted_halt: None,
            rests_until: None,
            wake_at: Some(Moment::ZERO),
        }
    }

    pub(super) fn is_kept(&self) -> bool {
        self.revival.is_some() || self.damage.is_some()
    }

    pub(super) fn is_awaited(&self) -> bool {
        !self.orders.is_empty() || self.removal.is_some() || self.continuation.is_storing()
    }

    /// Whether it is being left alone after a panic.
    pub(crate) fn is_resting(&self) -> bool {
        self.rests_until.is_some()
    }

    /// Has it take a step at the next wake.
    pub(super) fn poke(&mut self) {
        self.wake_at = Some(Moment::ZERO);
    }

    pub(super) fn next_deadline(&self) -> Option<Moment> {
        self.placement
            .terminal()
            .and_then(Terminal::next_deadline)
            .into_iter()
            .chain(self.wake_at)
            .min()
    }

    /// Whether its link is anything but connected, or it waits for the network.
    pub(super) fn is_troubled(&self) -> bool {
        let terminal = self.placement.terminal();
        terminal.is_some_and(|terminal| terminal.reason() != Reason::Connected)
            || self.network_need(false).is_some()
    }

    pub(super) fn network_need(&self, is_network_down: bool) -> Option<Need> {
        let is_offline = self.continuation.delay == Some(Delay::Offline)
            || self
                .revival
                .as_ref()
                .is_some_and(|revival| revival.state == RevivalState::Offline);
        let terminal = self.placement.terminal();
        let of_pane = terminal.and_then(|terminal| terminal.network_need(is_network_down));
        of_pane.max(is_offline.then_some(Need::Urgent))
    }

    pub(super) fn wake(&mut self, context: &mut Context) {
        if self.wake_at.is_some_and(|at| context.now >= at) {
            self.step(false, context);
        }
        if let Some(terminal) = self.placement.terminal_mut() {
            terminal.poll(context);
        }
    }

    /// Decides all that there is to decide. `is_file_fresh` says that a census has just read its
    /// session file.
    pub(super) fn step(&mut self, is_file_fresh: bool, context: &mut Context) {
        self.rests_until.take_if(|until| context.now >= *until);
        self.wake_at = self.rests_until;
        if self.rests_until.is_none() {
            context.has_news |= self
                .pause
                .take_if(|pause| pause.until.is_some_and(|at| context.now >= at))
                .is_some();
            let mut occurred = Vec::new();
            self.accept_orders(&mut occurred, context);
            self.advance_continuation(&mut occurred, context);
            let endings = self.decide_link(context);
            self.reconcile_revival(is_file_fresh, &mut occurred, context);
            self.report(endings, &occurred, context);
        }
        self.advance_removal(context);
        if let Some(terminal) = self.placement.terminal_mut() {
            // A look is good for the one decision that follows it.
            terminal.seen.facts.is_fresh = false;
        }
    }

    pub(super) fn handle_answer(&mut self, ticket: Ticket, answer: Answer, context: &mut Context) {
        self.poke();
        if let Some(removal) = &mut self.removal {
            removal.handle_answer(ticket, &answer);
        }
        if let Answer::Command(pid) = answer {
            self.continuation.handle_command(ticket, pid);
        }
        if let Answer::SetAside(copy) = answer {
            let (summary, what) = (self.summary(context), Occurrence::EditedByHand(copy));
            context.emit(Effect::Journal(summary.clone().into(), what.clone()));
            if context.is_unattended() {
                context.emit(Effect::Alert(News::Trouble, summary.into(), Some(what)));
            }
            return;
        }
        if let Answer::Examined(findings) = &answer {
            self.orders.handle_findings(ticket, findings);
        }
        if let Some(revival) = &mut self.revival {
            revival.handle_answer(ticket, answer, context);
        }
    }

    pub(super) fn handle_delivery(&mut self, delivery: super::Delivery, now: Moment) {
        if let Some(terminal) = self.placement.terminal_mut() {
            terminal.policy.handle_delivery(delivery, now);
        }
        self.poke();
    }

    pub(super) fn has_client(&self, client: ClientId) -> bool {
        self.orders.has_client(client)
            || self
                .removal
                .as_ref()
                .is_some_and(|removal| removal.clients.contains(&client))
    }

    /// Drops the client's order. Returns its kind if that takes back something which had yet to
    /// happen.
    pub(super) fn withdraw(&mut self, client: ClientId) -> Option<OrderKind> {
        self.poke();
        if self
            .removal
            .take_if(|removal| removal.withdraw(client))
            .is_some()
        {
            return Some(OrderKind::Remove);
        }
        let (kind, is_withdrawn) = self.orders.remove(client)?;
        let is_withdrawn = match (kind, self.placement.terminal_mut()) {
            (OrderKind::Send, Some(terminal)) => terminal.policy.abandon(MessageId::Client(client)),
            (OrderKind::Rearm, Some(terminal)) if !self.orders.has(OrderKind::Rearm) => {
                terminal.policy.stop_forcing();
                !terminal.policy.is_recovering()
            }
            _ => is_withdrawn,
        };
        is_withdrawn.then_some(kind)
    }

    /// Gives back the messages and re-arms that have not begun, which whoever follows us can start
    /// afresh.
    pub(super) fn hand_back_orders(&mut self, context: &mut Context) {
        let Some(terminal) = self.placement.terminal_mut() else {
            return;
        };
        for client in self.orders.clients(OrderKind::Send) {
            if terminal.policy.withdraw(MessageId::Client(client)) {
                self.orders.remove(client);
                context.reply(client, Reply::HandedBack);
            }
        }
        if !terminal.policy.is_recovering() {
            terminal.policy.stop_forcing();
            self.orders.end(
                |order| order.kind() == OrderKind::Rearm,
                || Reply::HandedBack,
                context,
            );
        }
    }

    /// Moves it, and ends the orders that only the pane it leaves could have carried out.
    pub(super) fn place(&mut self, placement: Placement, context: &mut Context) -> Placement {
        self.continuation.leave_pane();
        self.orders
            .end(needs_pane, || Reply::Refused(Refusal::Ended), context);
        self.poke();
        context.needs_review = true;
        context.has_news = true;
        std::mem::replace(&mut self.placement, placement)
    }

    /// Goes back to what was last stored, because a panic may have left anything half changed.
    pub(super) fn recover_from_fault(&mut self, context: &mut Context) {
        self.orders
            .end(|_| true, || Reply::Refused(Refusal::Fault), context);
        for client in self
            .removal
            .take()
            .into_iter()
            .flat_map(|removal| removal.clients)
        {
            context.refuse(client, Refusal::Fault);
        }
        if let Placement::Pane(terminal) = &mut self.placement {
            **terminal = Terminal::new(
                self.id,
                terminal.address.clone(),
                terminal.seen.clone(),
                context,
            );
        }
        self.revival = self
            .revival
            .take()
            .map(|revival| revival.recover_from_fault(context));
        self.continuation.leave_pane();
        self.rests_until = Some(context.now + FAULT_REST);
        self.wake_at = self.rests_until;
        context.has_news = true;
    }

    pub(super) fn summary(&self, context: &Context) -> Summary {
        summarize::summary(self, context)
    }

    /// This comes before the pane's decision, so that a message is taken back before any key of it
    /// is sent.
    fn advance_continuation(&mut self, occurred: &mut Vec<Occurrence>, context: &mut Context) {
        let (halt, delay_before) = (summarize::halt(self), self.continuation.delay);
        let spec = self
            .revival
            .as_ref()
            .map(|revival| &revival.file.record.spec);
        let is_automatic = spec
            .and_then(|spec| spec.auto_continue)
            .unwrap_or(context.config.continues_unasked);
        let saver = self
            .revival
            .as_ref()
            .map_or(&context.memories.saver, |revival| &revival.file.saver);
        let terms = continuation::Terms {
            session: self.id,
            halt,
            is_asked: self.orders.awaits_continuation(),
            is_automatic: is_automatic && context.is_unattended() && self.pause.is_none(),
            is_stored: saver.state() == Saving::Done,
        };
        let is_starting = self
            .revival
            .as_ref()
            .is_some_and(|revival| revival.state == RevivalState::Starting);
        if let Some(terminal) = self.placement.terminal_mut().filter(|_| context.stores()) {
            self.continuation.advance(terms, terminal, context);
            if self.continuation.delay.is_none() && !terminal.policy.is_sending() {
                // A later halt can be one that no message would carry on.
                let what = halt.map_or(Occurrence::NothingToContinue, |halt| {
                    Occurrence::Became(Status::Halted(halt, None))
                });
                self.orders.finish_continuing(what, halt.is_none());
            }
        }
        let delay = self.continuation.delay;
        if let (Some(halt), Some(Delay::Reset { .. } | Delay::Command(_) | Delay::Offline), true) =
            (halt, delay, terms.is_asked)
        {
            self.continuation.promise();
            self.orders
                .finish_continuing(Occurrence::Became(Status::Halted(halt, delay)), true);
        }
        context.has_news |= delay.map(|delay| discriminant(&delay))
            != delay_before.map(|delay| discriminant(&delay));
        if context.is_unattended()
            && !is_starting
            && let Some(halt) = halt
            && self.noted_halt.replace(halt.at) != Some(halt.at)
        {
            occurred.push(Occurrence::Became(Status::Halted(halt, delay)));
        }
    }

    fn accept_orders(&mut self, occurred: &mut Vec<Occurrence>, context: &mut Context) {
        let Some(revival) = self.revival.as_mut().filter(|_| self.removal.is_none()) else {
            return;
        };
        match revival.file.saver.state() {
            Saving::Failed(error) if !revival.file.exists => {
                // A session whose first record cannot be written was never kept.
                self.orders.end(
                    |order| !needs_pane(order),
                    || Reply::Refused(Refusal::Failed(error.into())),
                    context,
                );
                self.stop_keeping(context);
            }
            _ => {
                let server = self.placement.file().and_then(|file| file.server.as_ref());
                let is_serving = server
                    .is_some_and(|server| server.workers.iter().any(|worker| worker.is_busy()));
                self.orders
                    .accept(revival, &mut self.pause, is_serving, occurred, context);
                self.name.clone_from(&revival.file.name);
            }
        }
    }

    fn stop_keeping(&mut self, context: &mut Context) {
        self.revival = None;
        self.damage = None;
        self.pause.take_if(|_| self.placement.terminal().is_none());
        let needs_record = |order: &Order| !needs_pane(order) && order.kind() != OrderKind::Pause;
        self.orders.end(
            needs_record,
            || {
                Reply::Refused(Refusal::NotKept {
                    target: self.name.clone(),
                })
            },
            context,
        );
        context.hold_conversation(self.id, None);
        context.needs_review = true;
        context.has_news = true;
    }

    fn decide_link(&mut self, context: &mut Context) -> Option<Endings> {
        let is_halted = summarize::halt(self).is_some();
        let terminal = self.placement.terminal_mut()?;
        let revival = self
            .revival
            .as_ref()
            .filter(|_| !self.removal.as_ref().is_some_and(Removal::is_decided));
        let is_asked = self.orders.has(OrderKind::Rearm) || terminal.policy.has_messages();
        let terms = terminal::Terms {
            is_halted,
            continuation: self.continuation.memory,
            observe_by: self.continuation.due,
            session: self.id,
            pause: self.pause,
            has_record: revival.is_some_and(|revival| revival.file.exists),
            is_restart_pending: self.orders.restart().is_some()
                || revival.is_some_and(|revival| {
                    matches!(revival.state, RevivalState::RestartPending(_))
                }),
            may_type: context.is_unattended()
                || (context.config.initiative == Initiative::WhenAsked && is_asked),
        };
        let mut endings = terminal.decide(terms, context)?;
        if let Some((MessageId::Continue, outcome)) = endings.message {
            if self.continuation.handle_outcome(outcome) {
                self.orders.finish_continuing(
                    Occurrence::Continued(outcome),
                    outcome == SendOutcome::Delivered,
                );
            } else {
                endings.message = None;
            }
        }
        self.continuation.note_end_of_try(terminal, context.now);
        // The first re-arm after a long outage is the last thing to try before a restart.
        let cooldown = context.config.rules.cooldown;
        let follows_outage =
            |settled_at| (settled_at..settled_at + cooldown).contains(&context.now);
        if endings.recovery == Some(Outcome::Failed)
            && context.network().settles_at.is_some_and(follows_outage)
        {
            self.restart_after_outage();
        }
        Some(endings)
    }

    /// Only a process that we launched is restarted for an outage.
    pub(super) fn restart_after_outage(&mut self) {
        if let Some(revival) = self
            .revival
            .as_mut()
            .filter(|revival| revival.file.was_launched())
        {
            revival.policy.restart_after_outage();
        }
    }

    fn reconcile_revival(
        &mut self,
        is_file_fresh: bool,
        occurred: &mut Vec<Occurrence>,
        context: &mut Context,
    ) {
        self.wake_at = self.pause.and_then(|pause| pause.until);
        let Some(revival) = self.revival.as_mut().filter(|_| self.removal.is_none()) else {
            return;
        };
        let terms = revival::Terms {
            pause: self.pause,
            restart: self.orders.restart(),
            may_act: context.is_unattended()
                || (context.stores() && self.orders.has(OrderKind::Stop)),
            is_file_fresh,
        };
        revival.reconcile(&mut self.placement, terms, occurred, context);
        revival.file.record.continuation = self.continuation.memory;
        revival.save(self.pause, context);
        self.wake_at = [self.wake_at, revival.wake_at, revival.file.saver.retry_at()]
            .into_iter()
            .flatten()
            .min();
    }

    /// Tells the journal, the alerts and the waiting commands what this step has brought.
    fn report(&mut self, endings: Option<Endings>, occurred: &[Occurrence], context: &mut Context) {
        let reason = self
            .placement
            .terminal_mut()
            .filter(|_| endings.is_some())
            .and_then(Terminal::take_announcement);
        let Endings {
            drop,
            recovery,
            message,
        } = endings.unwrap_or_default();
        if reason.is_none()
            && drop.is_none()
            && recovery.is_none()
            && message.is_none()
            && occurred.is_empty()
            && self.orders.is_empty()
        {
            return;
        }
        let summary = self.summary(context);
        let journal = |what: Occurrence| Effect::Journal(summary.clone().into(), what);
        if let Some(drop) = drop.filter(|_| context.is_unattended()) {
            context.emit(journal(drop));
        }
        if let Some(outcome) = recovery {
            let (what, succeeded) = (Occurrence::Recovery(outcome), outcome.is_success());
            context.emit(journal(what.clone()));
            let is_rearm = |order: &Order| order.kind() == OrderKind::Rearm;
            self.orders.end(
                is_rearm,
                || Reply::done(&summary, what.clone(), succeeded),
                context,
            );
        }
        if let Some((id, outcome)) = message.filter(|&(id, _)| id != MessageId::StartupAnswer) {
            let what = if id == MessageId::Continue {
                Occurrence::Continued
            } else {
                Occurrence::Send
            };
            context.emit(journal(what(outcome)));
            if let MessageId::Client(client) = id
                && self.orders.remove(client).is_some()
            {
                context.reply(
                    client,
                    Reply::done(
                        &summary,
                        Occurrence::Send(outcome),
                        outcome == SendOutcome::Delivered,
                    ),
                );
            }
        }
        self.refuse_impossible_rearm(context);
        if self
            .orders
            .settle(self.revival.as_ref(), occurred, &summary, context)
        {
            // The status still says that it will restart.
            self.poke();
        }
        for what in occurred {
            context.emit(journal(what.clone()));
            match what {
                Occurrence::MissingVariables(_)
                | Occurrence::DeclinedFolders
                | Occurrence::NewEnvironment => {
                    context.emit(Effect::Alert(
                        News::Trouble,
                        summary.clone().into(),
                        Some(what.clone()),
                    ));
                }
                Occurrence::Became(_) | Occurrence::Launched { .. } => {
                    context.emit(Effect::Announce(summary.clone().into()));
                    if !matches!(summary.status, Status::Revival(RevivalState::Stopped(_))) {
                        let kinds = [OrderKind::Start, OrderKind::Stop, OrderKind::Restart];
                        self.orders.report_progress(&kinds, &summary, context);
                    }
                }
                _ => {}
            }
        }
        // While a kept session starts or ends, its revival has the better story.
        let is_about_link = matches!(
            summary.status,
            Status::Link(_)
                | Status::LinkAwaitsRestart
                | Status::Halted(..)
                | Status::Unstable { .. }
        );
        let is_running = self
            .revival
            .as_ref()
            .is_none_or(|revival| revival.state == RevivalState::Running);
        if let Some(reason) = reason.filter(|_| (is_about_link && is_running) || !self.is_kept()) {
            // A command with no watcher journals only what it does itself.
            if context.is_unattended()
                || (matches!(reason, Reason::Recovering(_)) && self.orders.has(OrderKind::Rearm))
            {
                context.emit(journal(Occurrence::Became(Status::Link(reason))));
            }
            context.emit(Effect::Announce(summary.clone().into()));
            self.orders
                .report_progress(&[OrderKind::Rearm], &summary, context);
        }
    }

    fn refuse_impossible_rearm(&mut self, context: &mut Context) {
        if let Some(terminal) = self
            .placement
            .terminal_mut()
            .filter(|_| self.orders.has(OrderKind::Rearm))
            && let Some(refusal) = terminal.refusal(context)
        {
            terminal.policy.stop_forcing();
            self.orders.end(
                |order| order.kind() == OrderKind::Rearm,
                || Reply::Refused(refusal.clone()),
                context,
            );
        }
    }

    fn advance_removal(&mut self, context: &mut Context) {
        let Some(mut removal) = self.removal.take() else {
            return;
        };
        let was_decided = removal.is_decided();
        // A pane that cannot be found, as on a server that hangs, makes no decision that would
        // store these.
        if was_decided
            && self.placement.terminal().is_none()
            && let Some(process) = self.revival.as_ref().and_then(|it| it.process(context))
        {
            context
                .memories
                .leave_with_pane(process, self.pause, self.continuation.memory);
        }
        match removal.advance(self.revival.as_ref(), &self.summary(context), context) {
            Removed::Yes => self.stop_keeping(context),
            Removed::No => {}
            Removed::NotYet => {
                let is_waiting = removal.is_decided() == was_decided;
                self.removal = Some(removal);
                if is_waiting {
                    return;
                }
            }
        }
        self.poke();
    }
}

fn needs_pane(order: &Order) -> bool {
    matches!(
        order.kind(),
        OrderKind::Rearm | OrderKind::Send | OrderKind::Continue
    )
}
