//! A kept session's process while it runs. Everything here is dropped when that process ends.

use std::time::Duration;

use super::duplicate::Duplicate;
use super::environment::SessionEnvironment;
use super::learner::{self, Learner};
use super::record_file::RecordFile;
use super::rehearsal::Rehearsal;
use super::{ExitCause, RevivalPolicy, TerminalSigns, Vitals};
use crate::claude::process::Claude;
use crate::claude::session_file::{Bridge, Driver, Status};
use crate::claude::{Cause, Choice, Cure, PanelKind, timing};
use crate::core::context::Context;
use crate::core::pending::Pending;
use crate::core::session::Placement;
use crate::core::terminal::Terminal;
use crate::core::{
    Answer, Content, Effect, Hold, Inspection, LastFrame, Link, MessageId, Moment, Occurrence,
    Opening, Plan, Query, Reason, Rules, Signal, Ticket, Visibility, summarize,
};
use crate::host::ProcessId;

/// A pane that we have just made has no process yet, and no file announces one that stops at a
/// dialog.
const START_POLL: Duration = Duration::from_millis(300);
/// Claude Code asks about each folder by itself.
const MAX_DECLINES: usize = 16;
/// An owner's own loop starts a server again within this time.
const LOOP_DELAY: Duration = Duration::from_secs(120);

pub(super) struct Running {
    /// Its link has been down since then, where we cannot type.
    out_of_reach_at: Option<Moment>,
    /// It counts as having no link from then on. A process that starts itself again has none for a
    /// moment.
    linkless_at: Option<Moment>,
    pub process: ProcessId,
    follow: Ticket,
    /// This watcher has seen the process alive.
    pub was_seen: bool,
    pub has_exited: bool,
    /// This is the session's own process, which can be a child of the one that we launched.
    pub claude: Option<Claude>,
    inspection: Pending<Option<Box<Inspection>>>,
    is_inspected: bool,
    learner: Learner,
    pub launch: Option<Unconfirmed>,
    /// Whether it has run a turn since its launch. `None` unless this watcher launched it.
    has_worked: Option<bool>,
    /// Our copy gave way to this process while it had the link, and this one has had no link since.
    pub is_owed_link: bool,
    duplicate: Option<Duplicate>,
    /// This watcher launched it then, unasked.
    revived_at: Option<Moment>,
    pub rehearsal: Rehearsal,
    pub last_frame: LastFrame,
    /// Only a server's is followed.
    pub terminal: Pending<TerminalSigns>,
}

/// A launch of ours whose process has yet to come up as the session.
pub(super) struct Unconfirmed {
    pub cause: ExitCause,
    pub opening: Opening,
    arguments: Vec<String>,
    missing: Vec<String>,
    has_answered: bool,
    /// So many times we have begun to decline a folder.
    pub(crate) declines: usize,
    /// It has put a question to the owner, which leaves the screen before a "no" ends the process.
    pub has_asked_owner: bool,
    scan_at: Moment,
}

impl Running {
    pub(super) fn follow(process: ProcessId, file: &RecordFile, context: &mut Context) -> Self {
        Self {
            process,
            follow: context.send(file.id, Query::Follow(process)),
            was_seen: false,
            has_exited: false,
            claude: None,
            inspection: Pending::Unasked,
            is_inspected: false,
            learner: Learner::default(),
            launch: None,
            has_worked: None,
            is_owed_link: false,
            duplicate: None,
            revived_at: None,
            rehearsal: Rehearsal::default(),
            last_frame: LastFrame::default(),
            terminal: Pending::Unasked,
            out_of_reach_at: None,
            linkless_at: None,
        }
    }

    pub(super) fn launched(
        process: ProcessId,
        cause: ExitCause,
        plan: Plan,
        file: &RecordFile,
        context: &mut Context,
    ) -> Self {
        // A wake prompt is work.
        let has_worked =
            !matches!(plan.opening, Opening::Resume(_)) || file.record.spec.resume_wake.is_some();
        let launch = Unconfirmed {
            cause,
            opening: plan.opening,
            arguments: plan.arguments,
            missing: plan.missing,
            has_answered: false,
            declines: 0,
            has_asked_owner: false,
            scan_at: context.now + START_POLL,
        };
        Self {
            launch: Some(launch),
            has_worked: Some(has_worked),
            revived_at: (cause != ExitCause::Asked).then_some(context.now),
            ..Self::follow(process, file, context)
        }
    }

    pub(super) fn handle_answer(&mut self, ticket: Ticket, answer: Answer) {
        if let Some(duplicate) = &mut self.duplicate {
            duplicate.handle_answer(ticket, &answer);
        }
        match answer {
            Answer::Alive => self.was_seen |= ticket == self.follow,
            Answer::Exited => self.has_exited |= ticket == self.follow,
            Answer::Terminal(signs) => self.terminal.accept(ticket, signs),
            Answer::Inspected(inspection) => self.inspection.accept(ticket, inspection),
            Answer::Examined(findings) => self.learner.handle_findings(ticket, findings),
            Answer::Prepared(result) => self.rehearsal.handle_prepared(ticket, result.map(drop)),
            _ => {}
        }
    }

    pub(super) fn follow_terminal(
        &mut self,
        server: ProcessId,
        file: &RecordFile,
        context: &mut Context,
    ) {
        if self.terminal.is_unasked() && context.stores() {
            self.terminal = context.ask(file.id, Query::FollowTerminal(server));
        }
    }

    pub(super) fn may_be_doubled_by(&self, other: &Claude, now: Moment) -> bool {
        self.revived_at.is_some_and(|at| now < at + LOOP_DELAY)
            || self
                .duplicate
                .as_ref()
                .is_some_and(|known| known.claude == *other)
    }

    /// Returns whether that is a change.
    pub(super) fn set_duplicate(
        &mut self,
        other: Option<&Claude>,
        file: &RecordFile,
        context: &mut Context,
    ) -> bool {
        let is_change = self.duplicate.as_ref().map(|duplicate| &duplicate.claude) != other;
        if is_change {
            self.duplicate = other.map(|claude| Duplicate::new(claude.clone(), file.id, context));
        }
        is_change
    }

    /// The conversation that its launch resumed, until that launch is confirmed.
    pub(super) fn expected_conversation(&self) -> Option<&String> {
        if let Opening::Resume(id) = &self.launch.as_ref()?.opening {
            Some(id)
        } else {
            None
        }
    }

    /// Brings the record up to date. Returns the variables that a launch has just turned out to
    /// lack.
    pub(super) fn learn(
        &mut self,
        placement: &Placement,
        file: &mut RecordFile,
        policy: &mut RevivalPolicy,
        environment: &mut SessionEnvironment,
        context: &mut Context,
    ) -> Option<Vec<String>> {
        let terminal = placement.live_terminal();
        if let Some(terminal) = terminal {
            learner::learn_place(terminal, &mut file.record, context);
        }
        if self.claude.as_ref() != placement.claude() {
            self.claude = placement.claude().cloned().or(self.claude.take());
        }
        self.inspect(placement.file().is_some(), file, context);
        let seen = placement.file()?;
        let mut missing = None;
        if let Some(Some(inspection)) = self.inspection.get().filter(|_| !self.is_inspected) {
            self.is_inspected = true;
            // An app's variables hold its own short-lived sign-in.
            environment.offer(
                inspection
                    .environment
                    .clone()
                    .filter(|_| seen.driver != Driver::App),
            );
            missing = self
                .launch
                .as_ref()
                .map(|launch| launch.verify(inspection, file, policy));
        }
        if (self.is_inspected || !context.stores()) && !file.record.spec.command_drops_arguments {
            let expected = self.expected_conversation().cloned();
            self.learner
                .learn_from_file(seen, expected.as_ref(), file, context);
            if let Some(terminal) = terminal {
                self.learner.learn_from_pane(
                    terminal,
                    self.launch.is_none(),
                    &mut file.record,
                    context,
                );
            }
        }
        if self.launch.is_none() && seen.status == Some(Status::Busy) {
            self.has_worked = Some(true);
        }
        missing
    }

    /// Does in the pane what only a kept session needs. Returns when it is next due.
    pub(super) fn assist(
        &mut self,
        placement: &mut Placement,
        file: &RecordFile,
        context: &mut Context,
    ) -> Option<Moment> {
        let now = context.now;
        let patience = out_of_reach(placement, &context.config.rules);
        self.out_of_reach_at =
            patience.map(|patience| self.out_of_reach_at.unwrap_or(now + patience));
        let has_dialog = placement.terminal().is_some_and(|terminal| {
            terminal.seen.facts.reading.dialog.is_some()
                || terminal.reason() == Reason::ServerAsking
        });
        let is_linkless = file.record.spec.wants_link && !has_dialog && has_never_linked(placement);
        self.linkless_at = is_linkless.then(|| self.linkless_at.unwrap_or(now + timing::REACTION));
        let due = self
            .out_of_reach_at
            .into_iter()
            .chain(self.linkless_at)
            .filter(|&at| now < at)
            .min();
        let Some(terminal) = placement
            .terminal_mut()
            .filter(|terminal| terminal.is_alive())
        else {
            let Some(launch) = &mut self.launch else {
                return due;
            };
            if now >= launch.scan_at {
                launch.scan_at = now + START_POLL;
                context.scan(&file.home(context));
            }
            return Some(launch.scan_at);
        };
        if terminal.seen.is_kept_pane && terminal.seen.facts.reading.is_suspended {
            // On a server of ours there is no shell to type `fg` into.
            context.emit(Effect::Signal(terminal.seen.claude.id, Signal::Continue));
        }
        let has_answered = self.launch.as_mut().is_some_and(|launch| {
            launch.answer_resume_question(terminal, context)
                || launch.decline_directory(terminal, context)
        });
        (self.take_link(terminal, now) || has_answered)
            .then_some(now)
            .or(due)
    }

    /// `is_fresh` concerns a session with no pane, whose file has just been read.
    pub(super) fn vitals(
        &self,
        placement: &Placement,
        is_fresh: bool,
        file: &RecordFile,
        context: &Context,
    ) -> Vitals {
        let (record, is_ours) = (&file.record, file.was_launched());
        let own = match placement.live_terminal() {
            Some(terminal) => {
                let has_started =
                    self.is_inspected && has_started(terminal, record.spec.wants_link);
                let own = terminal.vitals(context);
                let will_decline = terminal.seen.facts.reading.asks_about_directory
                    && self
                        .launch
                        .as_ref()
                        .is_some_and(|launch| launch.may_decline());
                Vitals {
                    has_started,
                    has_dialog: own.has_dialog && !will_decline,
                    ..own
                }
            }
            None => {
                // A pane that we cannot see, or have yet to find, may hold a draft.
                let may_have_pane = record.place().is_some()
                    || (placement
                        .file()
                        .is_some_and(|file| file.driver == Driver::Terminal)
                        && context.servers.may_hide_panes());
                let (own, firm_hold) = (
                    Vitals::of_file(placement.file(), is_fresh),
                    may_have_pane.then_some(Hold::Unreadable),
                );
                Vitals {
                    hold: own.hold.or(firm_hold),
                    firm_hold,
                    ..own
                }
            }
        };
        let started = record.run.as_ref().and_then(|run| run.started);
        let may_yield = self
            .duplicate
            .as_ref()
            .is_some_and(|other| other.may_replace(started, self.has_worked));
        Vitals {
            is_ours,
            has_duplicate: self.duplicate.as_ref().is_some_and(Duplicate::is_confirmed),
            is_link_out_of_reach: self.out_of_reach_at.is_some_and(|at| context.now >= at),
            lacks_link: is_ours
                && record.spec.wants_link
                && has_never_linked(placement)
                && self.linkless_at.is_none_or(|at| context.now >= at),
            may_yield: is_ours && may_yield,
            can_return: self.rehearsal.can_return(context.now),
            ..own
        }
    }

    /// The session's own process comes first, and then any that we launched above it.
    pub(super) fn processes(&self) -> impl Iterator<Item = ProcessId> + use<> {
        let process = self.process;
        self.claude
            .as_ref()
            .map(|claude| claude.id)
            .filter(|&id| id != process)
            .into_iter()
            .chain([process])
    }

    /// A process that we launched is inspected once it has a session file, as only then is it past
    /// any wrapper.
    fn inspect(&mut self, has_file: bool, file: &mut RecordFile, context: &mut Context) {
        let looks_for_sandbox = !file.was_launched();
        if self.inspection.is_unasked() && context.stores() && (has_file || looks_for_sandbox) {
            let claude = self
                .claude
                .as_ref()
                .map_or(self.process, |claude| claude.id);
            let query = Query::Inspect {
                record: file.current(),
                process: self.process,
                claude,
                looks_for_sandbox,
            };
            self.inspection = context.ask(file.id, query);
        }
        if let Some(Some(inspection)) = self.inspection.get().filter(|_| !self.is_inspected) {
            learner::learn_sandbox(inspection, &mut file.record);
        }
    }

    /// Claude Code leaves the link with a process that has it. That was our copy, so nobody has
    /// taken anything over.
    fn take_link(&mut self, terminal: &mut Terminal, now: Moment) -> bool {
        match terminal.policy.link() {
            Link::Failed {
                cause: Cause::TakenOver,
                ..
            } if self.is_owed_link => {
                self.is_owed_link = false;
                terminal.policy.force(now);
                return true;
            }
            Link::Active | Link::TurnedOff => self.is_owed_link = false,
            _ => {}
        }
        false
    }
}

impl Unconfirmed {
    pub(super) fn occurrence(self, conversation: Option<&String>) -> Occurrence {
        match self.opening {
            Opening::Resume(id) if Some(&id) != conversation => {
                Occurrence::Became(crate::core::Status::LostConversation(id))
            }
            opening => Occurrence::Launched {
                cause: self.cause,
                opening,
            },
        }
    }

    /// Only the running process shows what a `--command` passed on and supplied. Returns the
    /// variables that it lacks.
    fn verify(
        &self,
        inspection: &Inspection,
        file: &mut RecordFile,
        policy: &mut RevivalPolicy,
    ) -> Vec<String> {
        let spec = &mut file.record.spec;
        let lacks = |name: &&String| {
            inspection
                .claude_environment
                .as_ref()
                .is_some_and(|has| has.get(name).is_none())
        };
        let missing: Vec<String> = self.missing.iter().filter(lacks).cloned().collect();
        let has_dropped =
            |words: &Vec<String>| self.arguments.iter().any(|word| !words.contains(word));
        if spec.command.is_some()
            && inspection
                .claude_arguments
                .as_ref()
                .is_some_and(has_dropped)
        {
            // Without its arguments, the process has another conversation and none of the session's
            // limits.
            spec.command_drops_arguments = true;
        } else if spec
            .variables
            .as_ref()
            .is_some_and(|variables| !variables.of_account(&missing).is_empty())
        {
            spec.command_may_sign_in = false;
        } else {
            return missing;
        }
        policy.reject_process();
        Vec::new()
    }

    fn may_decline(&self) -> bool {
        self.cause != ExitCause::Asked && self.declines < MAX_DECLINES
    }

    /// The folder is optional, and nobody is there to grant it. Returns whether it has just told
    /// the typist so.
    fn decline_directory(&mut self, terminal: &mut Terminal, context: &Context) -> bool {
        let reading = &terminal.seen.facts.reading;
        let is_due = self.may_decline()
            && reading
                .panel()
                .is_some_and(|panel| panel.focus == Choice::WithoutDirectory)
            && !terminal.policy.has_messages();
        if is_due {
            self.declines += 1;
            let (content, expires_at) = (
                Content::Decline(reading.conversation_hash),
                context.now + timing::START,
            );
            terminal
                .policy
                .send(MessageId::StartupAnswer, content, expires_at, context.now);
        }
        is_due
    }

    /// Returns whether it has just given the typist the answer.
    fn answer_resume_question(&mut self, terminal: &mut Terminal, context: &Context) -> bool {
        let is_asked = terminal
            .seen
            .facts
            .reading
            .panel()
            .is_some_and(|panel| panel.kind == PanelKind::Resume);
        let Some(from_summary) = context
            .config
            .resumes_from_summary
            .filter(|_| is_asked && !self.has_answered)
        else {
            return false;
        };
        self.has_answered = true;
        let expires_at = context.now + context.config.rules.send_expires_after;
        terminal.policy.send(
            MessageId::StartupAnswer,
            Content::Resume { from_summary },
            expires_at,
            context.now,
        );
        true
    }
}

fn has_started(terminal: &Terminal, wants_link: bool) -> bool {
    if terminal.seen.is_server {
        return terminal.link() == Link::Active;
    }
    let is_link_decided = match terminal.policy.link() {
        Link::Active => terminal.file().is_some_and(|file| file.url().is_some()),
        Link::Failed { .. } => true,
        _ => !wants_link,
    };
    is_link_decided && terminal.file().is_some() && terminal.seen.facts.reading.composer.is_some()
}

fn has_never_linked(placement: &Placement) -> bool {
    // A pane that has yet to be read shows nothing either way.
    let is_read = |terminal: &&Terminal| terminal.seen.visibility == Visibility::Read;
    let link = placement
        .live_terminal()
        .filter(is_read)
        .map(Terminal::link);
    let is_server = placement
        .terminal()
        .is_some_and(|terminal| terminal.seen.is_server);
    (matches!(link, Some(Link::NeverOn | Link::Unknown))
        || (is_server && link == Some(Link::Connecting)))
        && placement
            .file()
            .is_none_or(|file| file.bridge == Bridge::Unstated)
}

/// How long to wait before a restart, if the link is down and only that can bring it back.
fn out_of_reach(placement: &Placement, rules: &Rules) -> Option<Duration> {
    match placement {
        Placement::Pane(terminal) => {
            let is_barred = matches!(
                terminal.reason(),
                Reason::Held(Hold::OutOfView | Hold::CommandReplaced | Hold::KeyBindings)
            );
            (is_barred && terminal.policy.link().is_down()).then_some(rules.lost_after)
        }
        Placement::Outside(sighting) => {
            let is_curable = match summarize::link_outside(sighting) {
                Link::Failed { cause, .. } => {
                    cause.cure() != Cure::Owner || cause == Cause::Disabled
                }
                link => link.is_down(),
            };
            match sighting.file.driver {
                _ if !is_curable => None,
                Driver::Background => Some(Duration::ZERO),
                // Whoever is at that terminal gets time to re-arm it, as we cannot see their draft.
                Driver::Terminal => Some(rules.lost_after),
                // Ending its process would break the app's own window.
                Driver::App | Driver::Program | Driver::Server => None,
            }
        }
        Placement::Nowhere => None,
    }
}
