//! Takes a kept session from one stage to the next: launching, running, exited and launching again.

use std::path::Path;

use super::environment::SessionEnvironment;
use super::exit::Exit;
use super::launch::{Launch, LaunchResult};
use super::learner::learn_place;
use super::owner_search::OwnerSearch;
use super::record_file::RecordFile;
use super::rehearsal::Rehearsal;
use super::running::Running;
use super::server::Orphans;
use super::{
    Circumstances, Clearance, ExitCause, Obstacle, Phase, Record, Restart, RevivalAct,
    RevivalPolicy, RevivalState, Run, StoredLife,
};
use crate::claude::process::Claude;
use crate::core::context::Context;
use crate::core::session::Placement;
use crate::core::{
    Answer, Effect, LastFrame, LaunchError, Moment, Observation, Occurrence, OrderKind,
    PaneAddress, Pause, SessionId, Signal, Status, Ticket,
};
use crate::host::ProcessId;

pub(crate) struct Revival {
    pub file: RecordFile,
    pub policy: RevivalPolicy,
    pub environment: SessionEnvironment,
    pub state: RevivalState,
    announced: Option<RevivalState>,
    stage: Stage,
    /// A listing can be out of date, and must not bring this process back from the dead.
    last_process: Option<ProcessId>,
    /// The owner was last told that it came back without these variables.
    reported_missing: Vec<String>,
    /// The next process that it follows is one that our copy gave way to while it had the link.
    is_owed_link: bool,
    /// A fault may have lost the answer to a launch, so its server must be listed again before it
    /// is taken to be down.
    may_have_launched: bool,
    orphans: Orphans,
    pub wake_at: Option<Moment>,
}

enum Stage {
    Down(OwnerSearch),
    Launching(Launch),
    Running(Box<Running>),
    Exited(Exit),
}

/// What the session adds to a step of its revival.
#[derive(Clone, Copy)]
pub(crate) struct Terms {
    pub pause: Option<Pause>,
    pub restart: Option<Restart>,
    pub may_act: bool,
    /// A census has just read the file of a session that has no pane.
    pub is_file_fresh: bool,
}

impl Revival {
    pub(crate) fn new(
        id: SessionId,
        name: String,
        record: Record,
        is_on_disk: bool,
        context: &Context,
    ) -> Self {
        Self::of(
            RecordFile::new(id, name, record, is_on_disk, context),
            SessionEnvironment::default(),
            context,
        )
    }

    /// Starts again from the last whole record, as a new watcher would.
    pub(crate) fn recover_from_fault(mut self, context: &mut Context) -> Self {
        if self.is_launching() {
            context.scan(&self.file.home(context));
        }
        self.file.roll_back();
        self.environment.forget_query();
        Self {
            may_have_launched: self.file.record.run.is_none(),
            ..Self::of(self.file, self.environment, context)
        }
    }

    /// Takes a process that has opened the conversation while this session was down, and a record
    /// that describes it.
    pub(crate) fn take_over(&mut self, new: Record, context: &Context) {
        let old = &self.file.record;
        let has_yielded = self.policy.life.phase == Phase::Due(ExitCause::Yielded);
        self.is_owed_link = has_yielded && old.spec.wants_link && old.link_taken.is_none();
        let super::Spec {
            resume_wake,
            command,
            command_may_sign_in,
            env_file,
            auto_continue,
            ..
        } = old.spec.clone();
        let spec = super::Spec {
            resume_wake,
            command,
            command_may_sign_in,
            env_file,
            auto_continue,
            ..new.spec
        };
        self.file.record = Record {
            id: old.id,
            serving: old.serving.clone(),
            spec,
            boot: context.config.boot.clone(),
            ..new
        };
        self.policy = RevivalPolicy::new(super::Lifecycle::new(
            Phase::Running,
            self.policy.life.restarts_always,
        ));
        self.environment = SessionEnvironment::default();
        self.stage = Stage::Down(OwnerSearch::default());
    }

    /// The process that ours gave way to has gone again, so ours is wanted after all.
    pub(crate) fn abandon_yield(&mut self) {
        if self.policy.life.phase == Phase::Due(ExitCause::Yielded) {
            self.policy.life.phase = Phase::Due(ExitCause::Killed);
            self.file.record.link_taken = None;
        }
    }

    /// The process that the record names, unless that is of another boot or is known to have ended.
    pub(crate) fn process(&self, context: &Context) -> Option<ProcessId> {
        let record = &self.file.record;
        let may_run = !matches!(self.stage, Stage::Exited(_)) && record.boot == context.config.boot;
        record
            .run
            .as_ref()
            .filter(|_| may_run)
            .map(|run| run.process)
    }

    pub(crate) fn is_running(&self) -> bool {
        matches!(self.stage, Stage::Running(_))
    }

    /// Two servers can share a folder. Another counts as a second copy only if it came while this
    /// one was down or just revived, as one from the owner's own loop does.
    pub(crate) fn may_be_replaced_by(&self, other: &Claude, now: Moment) -> bool {
        self.running()
            .is_none_or(|running| running.may_be_doubled_by(other, now))
    }

    pub(crate) fn is_launching(&self) -> bool {
        matches!(self.stage, Stage::Launching(_))
    }

    /// Whether it has a process, or is about to.
    pub(crate) fn holds_conversation(&self) -> bool {
        self.file.record.run.is_some() || self.is_launching() || self.may_have_launched
    }

    pub(crate) fn processes(&self) -> impl Iterator<Item = ProcessId> {
        self.running().into_iter().flat_map(Running::processes)
    }

    pub(crate) fn has_process(&self, process: ProcessId, context: &Context) -> bool {
        self.process(context) == Some(process) || self.processes().any(|own| own == process)
    }

    pub(crate) fn has_process_among(&self, pids: &[u32]) -> bool {
        self.processes().any(|process| pids.contains(&process.pid))
    }

    /// The pane that we made for it, alive or dead.
    pub(crate) fn own_pane(&self, context: &Context) -> Option<PaneAddress> {
        Some(PaneAddress {
            pane: self.file.kept_pane(context)?.id,
            socket: self.file.home(context),
        })
    }

    /// Whether each server that it may run on has been listed, so that its pane is known if it has
    /// one.
    pub(crate) fn is_located(&self, context: &Context) -> bool {
        let ran_on = self.file.record.place().map(|place| place.socket.as_path());
        ran_on
            .into_iter()
            .chain([&*self.file.home(context)])
            .all(|socket| context.servers.is_settled(socket))
    }

    /// The server where it ran has the evidence on its exit, even if that is named after a session
    /// that was removed.
    pub(crate) fn needs_server(&self, socket: &Path) -> bool {
        let is_it = |other: &Path| other.as_os_str() == socket.as_os_str();
        match &self.file.record.run {
            Some(run) => run.place.as_ref().is_some_and(|place| is_it(&place.socket)),
            None => {
                // Until the stop is stored, the next watcher would take a missing server for an
                // accident.
                let is_stopped = matches!(self.policy.life.phase, Phase::Stopped(_));
                is_it(&self.file.own_socket)
                    && !(is_stopped && self.file.has_stored(&self.policy.life))
            }
        }
    }

    /// Whether this pane is its own, as one that we made for it is whatever runs there.
    pub(crate) fn claims(
        &self,
        address: &PaneAddress,
        seen: &Observation,
        context: &Context,
    ) -> bool {
        let is_made_for_it = seen.kept_for == Some(self.file.id)
            || (seen.is_kept_pane && address.socket == self.file.own_socket);
        let run = self.file.record.run.as_ref();
        let is_elsewhere = run.is_some_and(|run| run.viewer.is_none()) && !self.file.was_launched();
        self.process(context)
            .is_some_and(|own| own == seen.claude.id || Some(own) == seen.viewer)
            || (is_made_for_it && !is_elsewhere)
    }

    /// The result of the last check that a restart could bring it back.
    pub(crate) fn last_rehearsal(&self) -> Option<&Result<(), LaunchError>> {
        self.running()?.rehearsal.last_result()
    }

    /// Looks for a process that an earlier watcher launched and never stored. Returns false while
    /// that cannot be told.
    pub(crate) fn locate(&mut self, context: &mut Context) -> bool {
        self.find_process(context);
        !matches!(self.stage, Stage::Down(_))
            || context.servers.is_settled(&self.file.home(context))
    }

    /// Why the server that it is launched on does not answer, while it seems to be down. A process
    /// of its may then run there unseen.
    pub(crate) fn server_error<'a>(&self, context: &'a Context) -> Option<&'a str> {
        context
            .servers
            .error(&self.file.home(context))
            .filter(|_| matches!(self.stage, Stage::Down(_)))
    }

    pub(crate) fn start(&mut self) {
        self.policy.start(matches!(self.stage, Stage::Exited(_)));
    }

    /// A new order must not go by an earlier check.
    pub(crate) fn forget_rehearsal(&mut self) {
        if let Stage::Running(running) = &mut self.stage {
            running.rehearsal = Rehearsal::default();
        }
    }

    pub(crate) fn set_duplicate(&mut self, other: Option<&Claude>, context: &mut Context) -> bool {
        let Stage::Running(running) = &mut self.stage else {
            return false;
        };
        running.set_duplicate(other, &self.file, context)
    }

    /// A launch reuses the dead pane, so the frame of the process before it can arrive after that
    /// launch.
    pub(crate) fn handle_last_frame(&mut self, process: ProcessId, frame: LastFrame) {
        let running = match &mut self.stage {
            Stage::Running(running) => Some(&mut **running),
            Stage::Exited(exit) => exit.running(),
            Stage::Down(_) | Stage::Launching(_) => None,
        };
        if let Some(running) =
            running.filter(|running| running.processes().any(|own| own == process))
        {
            running.last_frame = frame.or(running.last_frame);
        }
    }

    pub(crate) fn handle_answer(&mut self, ticket: Ticket, answer: Answer, context: &mut Context) {
        match (answer, &mut self.stage) {
            (Answer::Stored(revision, result), _) => {
                self.file.handle_written(revision, result, context)
            }
            (Answer::Variables(notes), _) => self.environment.handle_notes(ticket, notes),
            (Answer::Owner(owner), Stage::Down(search)) => search.handle_owner(ticket, owner),
            (_, Stage::Down(_)) => {}
            (answer, Stage::Launching(launch)) => launch.handle_answer(ticket, answer),
            (answer, Stage::Running(running)) => running.handle_answer(ticket, answer),
            (answer, Stage::Exited(exit)) => exit.handle_answer(ticket, answer),
        }
    }

    /// Does whatever is due, and adds what has happened to `occurred`. The caller ends the step
    /// with `save`.
    pub(crate) fn reconcile(
        &mut self,
        placement: &mut Placement,
        terms: Terms,
        occurred: &mut Vec<Occurrence>,
        context: &mut Context,
    ) {
        self.wake_at = None;
        self.advance_launch(terms, context);
        self.follow_to_background(placement);
        self.find_process(context);
        self.follow_process(placement, occurred, context);
        if terms.may_act {
            self.classify_exit(occurred, context);
        }
        if terms.may_act && self.policy.life.phase == Phase::Stopped(ExitCause::Asked) {
            // Workers that outlived a server would go on answering after a `stop`.
            let workers = std::mem::take(&mut self.file.record.serving.workers);
            context.effects.extend(
                workers
                    .into_iter()
                    .map(|worker| Effect::Signal(worker, Signal::Terminate)),
            );
        }
        self.environment.reconcile(&mut self.file, context);
        let is_unconfirmed = self.running().is_some_and(|running| !running.was_seen);
        // A session that has yielded is about to take the other process over.
        let is_yielding =
            self.policy.life.phase == Phase::Due(ExitCause::Yielded) && context.is_unattended();
        if !is_unconfirmed && !is_yielding {
            self.consult_policy(placement, terms, occurred, context);
            self.announce(occurred, context);
        }
    }

    pub(crate) fn save(&mut self, pause: Option<Pause>, context: &mut Context) {
        let (record, boot) = (&mut self.file.record, &context.config.boot);
        record.pause_boot = (pause.is_some() && record.boot != *boot).then(|| boot.clone());
        self.file
            .save(StoredLife::new(self.policy.life.clone(), pause), context);
        let conversation = self
            .file
            .record
            .conversation
            .as_ref()
            .filter(|_| self.holds_conversation());
        context.hold_conversation(self.file.id, conversation);
    }

    fn of(mut file: RecordFile, environment: SessionEnvironment, context: &Context) -> Self {
        let record = &mut file.record;
        let mut life = record.life.lifecycle.clone();
        // The journal has heard of a state that lasts from whoever stored it.
        let announced = match life.phase {
            Phase::Stopped(cause) if file.exists => Some(RevivalState::Stopped(cause)),
            Phase::Stuck(trouble) => Some(RevivalState::Stuck(trouble)),
            _ => None,
        };
        if record.boot != context.config.boot {
            life.forget_times();
            record.serving.forget_processes();
            record
                .origin
                .iter_mut()
                .for_each(|origin| origin.is_lost = true);
        }
        // Only a process whose exit is yet to be classified needs the old boot. Later moments
        // belong to this one.
        if !life.phase.has_process() {
            record.boot.clone_from(&context.config.boot);
            record.run = None;
        }
        Self {
            file,
            policy: RevivalPolicy::new(life),
            environment,
            state: RevivalState::Starting,
            announced,
            stage: Stage::Down(OwnerSearch::default()),
            last_process: None,
            reported_missing: Vec::new(),
            is_owed_link: false,
            may_have_launched: false,
            orphans: Orphans::default(),
            wake_at: None,
        }
    }

    fn running(&self) -> Option<&Running> {
        if let Stage::Running(running) = &self.stage {
            Some(running)
        } else {
            None
        }
    }

    fn wake_by(&mut self, at: Option<Moment>) {
        self.wake_at = self.wake_at.into_iter().chain(at).min();
    }

    fn advance_launch(&mut self, terms: Terms, context: &mut Context) {
        let Stage::Launching(launch) = &mut self.stage else {
            return;
        };
        let cause = launch.cause;
        let is_wanted = self.policy.life.phase == Phase::Due(cause)
            && (cause == ExitCause::Asked || terms.pause.is_none())
            && self.file.saver.error().is_none();
        let Some(result) = launch.advance(&mut self.file, &self.policy.life, is_wanted, context)
        else {
            return;
        };
        let in_place = launch.in_place.take();
        self.stage = Stage::Down(OwnerSearch::default());
        let record = &mut self.file.record;
        match result {
            LaunchResult::Cancelled => self.policy.cancel_launch(),
            LaunchResult::Orphans(workers) => {
                let obstacle = self.orphans.end(&workers, context);
                self.policy
                    .handle_launch(Err(obstacle), context.now, &context.config.rules);
            }
            LaunchResult::Failed(LaunchError { obstacle, detail }) => {
                record.error = detail.or(record.error.take());
                self.policy
                    .handle_launch(Err(obstacle), context.now, &context.config.rules);
                if obstacle == Obstacle::Failed {
                    // Nothing can have started there, so a server of ours is safe to try next.
                    if let Some(origin) = record.origin.as_mut().filter(|_| in_place.is_some()) {
                        origin.is_lost = true;
                    }
                    // tmux may have started the server before it failed.
                    context.scan(&self.file.home(context));
                }
                context.needs_review = true;
            }
            LaunchResult::Started(started, mut plan) => {
                if let Some(origin) = &mut record.origin {
                    (origin.pane, origin.is_lost) = (started.pane, in_place.is_none());
                }
                let socket = in_place.unwrap_or_else(|| self.file.own_socket.to_path_buf());
                record.run = Some(Run::in_pane(
                    started.process,
                    socket,
                    started.pane,
                    Some(started.at),
                ));
                record.boot.clone_from(&context.config.boot);
                record.error = None;
                self.orphans = Orphans::default();
                record.link_taken = None;
                record.spec.command_drops_arguments = false;
                record.spec.take_next_mode();
                // `start --with-env` may have brought a later one.
                self.environment
                    .offer(Some(std::mem::take(&mut plan.environment)));
                self.policy
                    .handle_launch(Ok(()), context.now, &context.config.rules);
                // The listing still says that the server is empty or gone, and must not have it
                // closed.
                context.scan(&self.file.home(context));
                self.stage = Stage::Running(
                    Running::launched(started.process, cause, *plan, &self.file, context).into(),
                );
            }
        }
    }

    /// The agents view has moved the conversation to another process, which is the session from now
    /// on.
    fn follow_to_background(&mut self, placement: &Placement) {
        let Some(seen) = placement.live_terminal().map(|terminal| &terminal.seen) else {
            return;
        };
        let is_ours = self.file.was_launched();
        if let (Some(run), Some(viewer), Some(file)) =
            (&mut self.file.record.run, seen.viewer, &seen.file)
            && run.process != seen.claude.id
        {
            *run = Run {
                job: file.job.clone(),
                viewer: is_ours.then_some(viewer),
                ..Run::new(seen.claude.id, file.started)
            };
            self.stage = Stage::Down(OwnerSearch::default());
        }
    }

    /// Leaves the down stage if the record or the session's own server says that it has a process,
    /// or had one.
    fn find_process(&mut self, context: &mut Context) {
        if !matches!(self.stage, Stage::Down(_)) {
            return;
        }
        if self.file.record.run.is_none() {
            if std::mem::take(&mut self.may_have_launched) {
                context.scan(&self.file.home(context));
            }
            if !context.servers.is_settled(&self.file.home(context)) {
                return;
            }
            self.recover_launch(context);
        }
        if let Some(process) = self.process(context) {
            let mut running = Running::follow(process, &self.file, context);
            running.is_owed_link = std::mem::take(&mut self.is_owed_link);
            self.stage = Stage::Running(running.into());
            context.needs_review = true;
        } else if self.policy.life.phase.has_process() {
            self.stage = Stage::Exited(Exit::new(None, context.now));
        }
    }

    /// An earlier watcher may have died between launching the session and storing its process.
    fn recover_launch(&mut self, context: &Context) {
        let pane = self.file.kept_pane(context);
        if let Some(pane) = pane.filter(|_| self.server_error(context).is_none())
            && let Some(process) = pane
                .process
                .filter(|&process| Some(process) != self.last_process)
        {
            self.file.record.run = Some(Run::in_pane(
                process,
                self.file.home(context).to_path_buf(),
                pane.id,
                None,
            ));
            self.file.record.boot.clone_from(&context.config.boot);
            self.file.record.spec.take_next_mode();
            self.policy.adopt();
        }
    }

    fn follow_process(
        &mut self,
        placement: &mut Placement,
        occurred: &mut Vec<Occurrence>,
        context: &mut Context,
    ) {
        let Stage::Running(running) = &mut self.stage else {
            return;
        };
        if running.has_exited {
            self.last_process = Some(running.process);
            self.policy.handle_exit();
            if let Stage::Running(running) =
                std::mem::replace(&mut self.stage, Stage::Down(OwnerSearch::default()))
            {
                self.stage = Stage::Exited(Exit::new(Some(running), context.now));
            }
        } else if running.was_seen {
            let missing = running.learn(
                placement,
                &mut self.file,
                &mut self.policy,
                &mut self.environment,
                context,
            );
            if let Some(missing) =
                missing.filter(|missing| !missing.is_empty() && *missing != self.reported_missing)
            {
                self.reported_missing.clone_from(&missing);
                occurred.push(Occurrence::MissingVariables(missing));
            }
            if let Some((claude, server)) = placement
                .claude()
                .zip(placement.file().and_then(|file| file.server.as_ref()))
            {
                running.follow_terminal(claude.id, &self.file, context);
                self.file
                    .record
                    .spec
                    .first_arguments
                    .take_if(|_| server.environment.is_some());
                let has_moved = self.file.record.serving.learn(claude.id, server);
                occurred.extend(has_moved.then_some(Occurrence::NewEnvironment));
            }
            running.rehearsal.advance(context);
            self.wake_at = context
                .is_unattended()
                .then(|| running.assist(placement, &self.file, context))
                .flatten();
        } else if let Some(terminal) = placement.live_terminal()
            && terminal.seen.claude.id == running.process
        {
            // Even the first record must name the pane, which has the evidence on an exit.
            learn_place(terminal, &mut self.file.record, context);
        }
    }

    fn classify_exit(&mut self, occurred: &mut Vec<Occurrence>, context: &mut Context) {
        let Stage::Exited(exit) = &mut self.stage else {
            return;
        };
        let phase = self.policy.life.phase;
        let cause = match exit.classify(&mut self.file, phase, context) {
            Ok(cause) => cause,
            Err(wake_at) => return self.wake_by(wake_at),
        };
        self.policy
            .handle_death(cause, exit.at, context.now, &context.config.rules);
        self.file.record.boot.clone_from(&context.config.boot);
        if let Some(viewer) = self.file.record.run.take().and_then(|run| run.viewer) {
            // It has nothing left to show, and the next launch needs its pane.
            context.emit(Effect::Signal(viewer, Signal::Kill));
            (self.last_process, self.may_have_launched) = (Some(viewer), true);
            self.wake_by(Some(context.now));
        }
        self.stage = Stage::Down(OwnerSearch::default());
        occurred.extend((phase == Phase::Running).then_some(Occurrence::Exited(cause)));
    }

    fn clearance(&mut self, context: &mut Context) -> Clearance {
        if !context.is_unattended() {
            return Clearance::Never;
        }
        if let (Stage::Down(search), true) = (&mut self.stage, self.policy.is_open_elsewhere()) {
            if let Err(wake_at) = search.poll(&self.file, context) {
                self.wake_by(wake_at);
                return Clearance::Later;
            }
            if !self.is_conversation_taken(context) {
                self.policy.unblock();
            }
        }
        // If our record cannot be written, Claude Code could probably not write its transcript
        // either.
        let is_clear = self.file.saver.error().is_none()
            && !self.environment.is_replaced()
            && !self.may_have_launched
            // A server that hangs is no fault of the session's, so only an order is failed for it.
            && (self.server_error(context).is_none() || self.policy.life.phase == Phase::Due(ExitCause::Asked))
            && context.servers.is_settled(&self.file.home(context));
        if is_clear {
            Clearance::Now
        } else {
            Clearance::Later
        }
    }

    fn consult_policy(
        &mut self,
        placement: &Placement,
        terms: Terms,
        occurred: &mut Vec<Occurrence>,
        context: &mut Context,
    ) {
        let vitals = self
            .running()
            .map(|running| running.vitals(placement, terms.is_file_fresh, &self.file, context));
        let is_due = matches!(self.policy.life.phase, Phase::Due(_));
        let circumstances = Circumstances {
            now: context.now,
            pause: terms.pause,
            restart: terms.restart,
            // Whoever may not act must not take a signal for sent.
            is_stored: terms.may_act && self.file.has_stored(&self.policy.life),
            clearance: if is_due {
                self.clearance(context)
            } else {
                Clearance::Later
            },
            network: context.network(),
            turn_at: context.next_turn,
        };
        let instability = self.policy.instability(&context.config.rules);
        let ruling = self.policy.decide(vitals, &circumstances);
        // Time alone ends it, and nothing else would tell of that.
        context.has_news |= instability != self.policy.instability(&context.config.rules);
        self.state = ruling.state;
        self.wake_by(ruling.wake_at);
        occurred.extend(
            ruling
                .has_withdrawn_restart
                .then_some(Occurrence::Withdrawn(OrderKind::Restart)),
        );
        // A restart that may wait for hours is checked at once too, so that the owner hears of a
        // hindrance now.
        let is_restart_ahead =
            terms.restart.is_some() || vitals.is_some_and(|vitals| vitals.is_link_disabled);
        let first_check =
            (is_restart_ahead && self.last_rehearsal().is_none()).then_some(RevivalAct::Rehearse);
        if let Some(act) = ruling.act.or(first_check).filter(|_| terms.may_act) {
            self.carry_out(act, placement, terms, context);
        }
        if let Stage::Running(running) = &mut self.stage {
            if let Some(launch) = &mut running.launch {
                launch.has_asked_owner |= self.state == RevivalState::StartupDialog;
            }
            // Anything can change while a restart waits, so only a check made once the session is
            // free counts.
            if matches!(self.state, RevivalState::RestartPending(Some(_))) {
                running.rehearsal.distrust_pass();
            }
            let retry_at = running.rehearsal.retry_at(context.now);
            self.wake_by(retry_at);
        }
    }

    fn carry_out(
        &mut self,
        act: RevivalAct,
        placement: &Placement,
        terms: Terms,
        context: &mut Context,
    ) {
        match (act, &mut self.stage) {
            (RevivalAct::CheckNetwork, _) => context.check_network(),
            (RevivalAct::Launch, _) => self.begin_launch(context),
            (RevivalAct::Look, _) => match placement.live_terminal() {
                Some(terminal) => terminal.look_for_keys(context),
                None => context.emit(Effect::TakeCensus),
            },
            (RevivalAct::Rehearse, Stage::Running(running)) => {
                running.rehearsal.begin(
                    terms.restart.is_some(),
                    &self.file,
                    self.environment.get(),
                    context,
                );
            }
            (RevivalAct::Signal(signal), Stage::Running(running)) => {
                let is_job = self
                    .file
                    .record
                    .run
                    .as_ref()
                    .is_some_and(|run| run.job.is_some());
                if is_job && signal == Signal::Terminate {
                    context.emit(Effect::StopJob(self.file.current()));
                } else {
                    context.effects.extend(
                        running
                            .processes()
                            .map(|process| Effect::Signal(process, signal)),
                    );
                }
            }
            (RevivalAct::Rehearse | RevivalAct::Signal(_), _) => {}
        }
    }

    fn begin_launch(&mut self, context: &mut Context) {
        let Phase::Due(cause) = self.policy.life.phase else {
            return;
        };
        context.next_turn = context.now + context.config.rules.stagger;
        let obstacle = if self.is_conversation_taken(context) {
            Obstacle::OpenElsewhere
        } else if let Some(error) = self.server_error(context) {
            self.file.record.error = Some(error.into());
            context.scan(&self.file.home(context));
            Obstacle::Failed
        } else {
            self.stage = Stage::Launching(Launch::begin(
                cause,
                &self.file,
                self.environment.get().cloned(),
                context,
            ));
            return;
        };
        self.policy
            .handle_launch(Err(obstacle), context.now, &context.config.rules);
        self.stage = Stage::Down(OwnerSearch::default());
        self.wake_by(Some(context.now));
    }

    /// A session that we are launching has no session file yet, so the executor would not find it.
    fn is_conversation_taken(&self, context: &Context) -> bool {
        let conversation = self.file.record.conversation.as_ref();
        conversation.is_some_and(|conversation| {
            context.is_conversation_held_by_other(self.file.id, conversation)
        })
    }

    /// What is new in its state. Running again confirms a launch, and is otherwise no news.
    fn announce(&mut self, occurred: &mut Vec<Occurrence>, context: &mut Context) {
        let is_news = self
            .announced
            .replace(self.state)
            .is_none_or(|before| !before.is_like(self.state));
        context.has_news |= is_news;
        if let (RevivalState::Running | RevivalState::NoLink, Stage::Running(running)) =
            (self.state, &mut self.stage)
            && let Some(launch) = running.launch.take()
        {
            occurred.extend(
                (launch.declines > 0 && !launch.has_asked_owner)
                    .then_some(Occurrence::DeclinedFolders),
            );
            occurred.push(launch.occurrence(self.file.record.conversation.as_ref()));
        }
        if is_news && !matches!(self.state, RevivalState::Running | RevivalState::Exited) {
            occurred.push(Occurrence::Became(Status::Revival(self.state)));
        }
    }
}
