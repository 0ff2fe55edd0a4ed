//! Starts keeping a process that is already running, without touching it.

use std::collections::BTreeSet;

use super::commands::{self, Caller};
use super::context::Context;
use super::orders::{Change, Order};
use super::revival::Revival;
use super::session::{Placement, Session};
use super::sessions::Sessions;
use super::{
    Changes, ClientId, Effect, ExitCause, Hindrance, Occurrence, OrderKind, Phase, Record, Refusal,
    Reply, SessionId, Sighting, Socket,
};
use crate::claude::process::Claude;
use crate::claude::session_file::Driver;
use crate::host::{Environment, ProcessId};

/// A process to describe, and what for. The executor hands it back with its answer.
pub struct Adoption {
    pub target: Target,
    purpose: Purpose,
}

#[derive(Clone)]
pub enum Target {
    Process(Claude),
    Pid(u32),
    /// The target is the nearest session among these processes.
    Enclosing(Vec<u32>),
}

enum Purpose {
    /// The refusal is for a target that turns out to be nothing.
    Asked {
        caller: Caller,
        change: Box<Change>,
        not_found: Refusal,
    },
    /// It is for `keep = "all"`, or for this session, which is down while the process has its
    /// conversation.
    Unasked {
        process: ProcessId,
        successor_to: Option<SessionId>,
    },
}

/// A process that can be kept.
pub struct Candidate {
    pub sighting: Sighting,
    pub record: Record,
    pub environment: Option<Environment>,
    /// This would stop its launch.
    pub hindrance: Option<Hindrance>,
}

#[derive(Default)]
pub(super) struct Adoptions {
    /// Each of these is tried once, so that one which can never be kept costs nothing more.
    tried: BTreeSet<ProcessId>,
    /// These sessions have yielded, and the process that they yielded to is being described.
    yielding: BTreeSet<SessionId>,
    /// These clients wait while their target is being described.
    waiting: BTreeSet<ClientId>,
}

impl Adoptions {
    /// Adopts a session unless it is kept already, and then gives it the order. One that does not
    /// run can still be changed.
    pub(super) fn keep(
        &mut self,
        target: Option<String>,
        change: Change,
        caller: &Caller,
        sessions: &mut Sessions,
        context: &mut Context,
    ) -> Result<(), Refusal> {
        let only_keeps = matches!(&change, Change::Keep(changes) if changes.is_empty());
        let (target, not_found) = match target {
            None => (
                Target::Enclosing(caller.ancestors.clone()),
                Refusal::NotInSession,
            ),
            Some(target) => match sessions.resolve_anywhere(&target, &caller.sockets, context) {
                Ok(session)
                    if session.is_kept()
                        && (!only_keeps || session.placement.claude().is_some()) =>
                {
                    return commands::offer(
                        &session.name.clone(),
                        change,
                        caller,
                        sessions,
                        context,
                    );
                }
                Ok(session) => {
                    let no_process = || Refusal::NoPane(session.summary(context).into());
                    (
                        Target::Process(
                            session.placement.claude().cloned().ok_or_else(no_process)?,
                        ),
                        Refusal::Ended,
                    )
                }
                Err(refusal) => (
                    Target::Pid(target.parse().map_err(|_| refusal.clone())?),
                    refusal,
                ),
            },
        };
        let purpose = Purpose::Asked {
            caller: caller.clone(),
            change: change.into(),
            not_found,
        };
        self.waiting.insert(caller.client);
        context.emit(Effect::Describe(Adoption { target, purpose }.into()));
        Ok(())
    }

    pub(super) fn withdraw(&mut self, client: ClientId) {
        self.waiting.remove(&client);
    }

    /// Adopts what needs no order: a process that has taken a kept session's place, and with `keep
    /// = "all"` any that has a link.
    pub(super) fn review(&mut self, sessions: &mut Sessions, context: &mut Context) {
        // A session whose pane is still to be found would be named after its folder.
        if !context.is_unattended() || !context.servers.are_all_settled() {
            return;
        }
        self.tried
            .retain(|&process| sessions.with_process(process).is_some());
        let mut abandoned = Vec::new();
        for revival in sessions.revivals() {
            let id = revival.file.id;
            if revival.policy.life.phase == Phase::Due(ExitCause::Yielded)
                && !self.yielding.contains(&id)
            {
                match sessions
                    .duplicate_of(revival, context)
                    .and_then(|other| other.placement.claude())
                {
                    Some(claude) => {
                        self.yielding.insert(id);
                        describe(claude, Some(id), context);
                    }
                    None => abandoned.push(id),
                }
            } else if revival.policy.is_open_elsewhere()
                && let Some(other) = sessions.duplicate_of(revival, context)
                // An app that has restored the conversation by itself has done our job.
                && other.placement.file().is_some_and(|file| file.driver != Driver::Terminal)
            {
                self.try_once(other, Some(id), context);
            }
        }
        for id in abandoned {
            abandon_yield(id, sessions, context);
        }
        for session in sessions
            .iter()
            .filter(|_| context.config.keeps_all)
            .collect::<Vec<_>>()
        {
            if is_for_keep_all(session, sessions, context) {
                self.try_once(session, None, context);
            }
        }
    }

    pub(super) fn handle_described(
        &mut self,
        adoption: Adoption,
        candidate: Option<Result<Box<Candidate>, String>>,
        sessions: &mut Sessions,
        context: &mut Context,
    ) {
        let candidate = candidate.map(|result| result.map_err(Refusal::Failed));
        match adoption.purpose {
            Purpose::Asked { caller, .. } if !self.waiting.remove(&caller.client) => {}
            Purpose::Asked {
                caller,
                change,
                not_found,
            } => {
                let result = candidate.unwrap_or(Err(not_found));
                if let Err(refusal) =
                    result.and_then(|it| adopt_for(*it, *change, &caller, sessions, context))
                {
                    context.refuse(caller.client, refusal);
                }
            }
            Purpose::Unasked {
                process,
                successor_to,
            } => {
                // The owner may have removed either session while the process was being described.
                let is_wanted =
                    successor_to.map_or(!context.memories.released().contains(&process), |id| {
                        sessions.get(id).is_some_and(|session| {
                            session.revival.is_some() && session.removal.is_none()
                        })
                    });
                if let Some(Ok(candidate)) = candidate.filter(|_| is_wanted) {
                    _ = adopt(*candidate, &Changes::default(), sessions, context);
                }
                if let Some(id) = successor_to.filter(|id| self.yielding.remove(id)) {
                    abandon_yield(id, sessions, context);
                }
            }
        }
    }

    fn try_once(
        &mut self,
        session: &Session,
        successor_to: Option<SessionId>,
        context: &mut Context,
    ) {
        if let Some(claude) = session
            .placement
            .claude()
            .filter(|claude| self.tried.insert(claude.id))
        {
            describe(claude, successor_to, context);
        }
    }
}

fn describe(claude: &Claude, successor_to: Option<SessionId>, context: &mut Context) {
    let purpose = Purpose::Unasked {
        process: claude.id,
        successor_to,
    };
    context.emit(Effect::Describe(
        Adoption {
            target: Target::Process(claude.clone()),
            purpose,
        }
        .into(),
    ));
}

/// Does nothing to a session that has taken the other process over.
fn abandon_yield(id: SessionId, sessions: &mut Sessions, context: &mut Context) {
    sessions.with(id, context, |session, _| {
        session.revival.iter_mut().for_each(Revival::abandon_yield);
        session.poke();
    });
}

fn is_for_keep_all(session: &Session, sessions: &Sessions, context: &Context) -> bool {
    let is_ours = || match &session.placement {
        Placement::Pane(terminal) => terminal.seen.is_kept_pane,
        Placement::Outside(sighting) => sessions
            .revivals()
            .any(|it| it.has_process_among(&sighting.ancestors)),
        Placement::Nowhere => false,
    };
    !session.is_kept()
        && session
            .placement
            .file()
            .is_some_and(|file| file.url().is_some())
        && session
            .placement
            .claude()
            .is_some_and(|claude| !context.memories.released().contains(&claude.id))
        && !is_ours()
}

fn adopt_for(
    candidate: Candidate,
    change: Change,
    caller: &Caller,
    sessions: &mut Sessions,
    context: &mut Context,
) -> Result<(), Refusal> {
    let changes = &change.changes().cloned().unwrap_or_default();
    let (id, name) = identify(&candidate, changes, sessions, context)?;
    commands::check_changes(&change, id, &candidate.record.spec, sessions)?;
    // An action that cannot be carried out must leave the session as it was, and not kept.
    if let (Change::Restart(_), Some(hindrance), Some(session)) =
        (&change, &candidate.hindrance, sessions.get(id))
    {
        let summary = super::Summary {
            record: Some(candidate.record.into()),
            ..session.summary(context)
        };
        sessions.with(id, context, |session, _| session.cannot_return = true);
        return Err(Refusal::CannotReturn(
            summary.into(),
            hindrance.clone().into(),
        ));
    }
    if caller.dry_run {
        let mut session = Session::new(id, name.clone());
        session.placement = Placement::Outside(candidate.sighting.into());
        let known = sessions.get(id).unwrap_or(&session).summary(context);
        let what = Occurrence::WouldOrder(OrderKind::Keep);
        context.reply(
            caller.client,
            Reply::done(&super::Summary { name, ..known }, what, true),
        );
        return Ok(());
    }
    let name = adopt(candidate, changes, sessions, context)?;
    commands::offer(&name, change, caller, sessions, context)
}

/// The id and the name of the kept session that this process is, or would be.
fn identify(
    candidate: &Candidate,
    changes: &Changes,
    sessions: &Sessions,
    context: &Context,
) -> Result<(SessionId, String), Refusal> {
    let process = candidate.sighting.claude.id;
    if let Some(own) = sessions
        .revivals()
        .find(|revival| revival.has_process(process, context))
    {
        return Ok((own.file.id, own.file.name.clone()));
    }
    let Record {
        conversation, spec, ..
    } = &candidate.record;
    let serves = spec.is_server.then_some(spec.folder.as_path());
    if let Some(same) = sessions
        .revivals()
        .find(|it| it.file.record.is_same_as(conversation.as_ref(), serves))
    {
        let name = same.file.name.clone();
        return if same.holds_conversation() {
            Err(Refusal::KeptElsewhere { name })
        } else {
            Ok((same.file.id, name))
        };
    }
    let known = sessions.with_process(process);
    let terminal = known.and_then(|session| session.placement.terminal());
    let title = terminal.map_or(&candidate.sighting.name, |terminal| {
        &terminal.seen.tmux_session
    });
    let id = known.map_or_else(
        || sessions.id_for_process(process, context),
        |session| session.id,
    );
    let free_name = || sessions.free_name(title, home(process, sessions), context);
    Ok((id, changes.name.clone().unwrap_or_else(free_name)))
}

/// The server on which this process runs.
fn home(process: ProcessId, sessions: &Sessions) -> Option<&Socket> {
    let terminal = sessions.with_process(process)?.placement.terminal()?;
    Some(&terminal.address.socket)
}

/// Returns the session's name. The changes go into the first record, so that it cannot die without
/// them.
fn adopt(
    candidate: Candidate,
    changes: &Changes,
    sessions: &mut Sessions,
    context: &mut Context,
) -> Result<String, Refusal> {
    let (id, name) = identify(&candidate, changes, sessions, context)?;
    let Candidate {
        sighting,
        record,
        environment,
        ..
    } = candidate;
    let process = sighting.claude.id;
    let revival = sessions
        .get(id)
        .and_then(|session| session.revival.as_ref());
    if revival.is_some_and(|revival| revival.has_process(process, context)) {
        return Ok(name);
    }
    let server = sessions.other_server(&name, home(process, sessions), context);
    let (known, pause) = sessions
        .with_process(process)
        .map(|session| (session.id, session.pause))
        .unzip();
    if sessions.get(id).is_none() {
        sessions.insert(Session::new(id, name.clone()));
    }
    if known != Some(id) {
        let own = Placement::Outside(sighting.into());
        let placement = known.map_or(own, |known| {
            sessions.move_to(known, Placement::Nowhere, context)
        });
        sessions.move_to(id, placement, context);
    }
    context.memories.set_released(process, false);
    let mut record = Record {
        boot: context.config.boot.clone(),
        ..record
    };
    sessions.with(id, context, |session, context| {
        session.name.clone_from(&name);
        session.pause = session.pause.or(pause.flatten());
        let revival = match &mut session.revival {
            Some(revival) => {
                revival.take_over(record, context);
                // The order that follows renames it, since its caller goes by the name returned.
                revival.edit(&Changes {
                    name: None,
                    ..changes.clone()
                });
                revival
            }
            none => {
                changes.apply_to(&mut record);
                record.server = server;
                none.insert(Revival::new(id, name.clone(), record, false, context))
            }
        };
        revival.environment.offer(environment);
        // An earlier process's quit must not count against this one.
        context.emit(Effect::ForgetQuit(revival.file.server_name().into()));
        session
            .orders
            .push(Order::given(None, OrderKind::Keep).with_advice());
        session.step(false, context);
    });
    Ok(name)
}
