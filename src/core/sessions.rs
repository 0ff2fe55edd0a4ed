//! All sessions: which one a pane, a process or a name belongs to.

use std::collections::BTreeMap;
use std::fmt;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::PathBuf;

use super::Link;
use super::agenda::Agenda;
use super::context::Context;
use super::continuation::Continuation;
use super::revival::Revival;
use super::session::{Placement, Session};
use super::summarize::link_outside;
use super::terminal::Terminal;
use super::{
    Effect, Moment, Observation, Occurrence, PaneAddress, Record, Refusal, Reply, SessionId,
    Sighting, free_name, pane_names,
};
use crate::host::ProcessId;

#[derive(Default)]
pub(super) struct Sessions {
    all: BTreeMap<SessionId, Session>,
    by_pane: BTreeMap<PaneAddress, SessionId>,
    /// Whatever changes a session ends with `schedule`.
    agenda: Agenda,
    are_names_stale: bool,
}

impl Sessions {
    pub(super) fn iter(&self) -> impl Iterator<Item = &Session> {
        self.all.values()
    }

    pub(super) fn for_each(&mut self, mut work: impl FnMut(&mut Session)) {
        for session in self.all.values_mut() {
            work(session);
            schedule(session, &mut self.agenda);
        }
    }

    /// Pokes each session that this picks.
    pub(super) fn poke_where(&mut self, mut is_picked: impl FnMut(&mut Session) -> bool) {
        for session in self.all.values_mut() {
            if is_picked(session) {
                session.poke();
                schedule(session, &mut self.agenda);
            }
        }
    }

    pub(super) fn next_deadline(&self) -> Option<Moment> {
        let next = self.agenda.next_deadline();
        debug_assert_eq!(next, self.iter().filter_map(Session::next_deadline).min());
        next
    }

    pub(super) fn due(&self, now: Moment) -> Vec<SessionId> {
        self.agenda.due(now)
    }

    pub(super) fn troubled(&self) -> impl Iterator<Item = &Session> {
        self.agenda.troubled().filter_map(|id| self.get(id))
    }

    pub(super) fn revivals(&self) -> impl Iterator<Item = &Revival> {
        self.iter().filter_map(|session| session.revival.as_ref())
    }

    pub(super) fn terminals(&self) -> impl Iterator<Item = &Terminal> {
        self.iter()
            .filter_map(|session| session.placement.terminal())
    }

    pub(super) fn get(&self, id: SessionId) -> Option<&Session> {
        self.all.get(&id)
    }

    pub(super) fn in_pane(&self, address: &PaneAddress) -> Option<SessionId> {
        self.by_pane.get(address).copied()
    }

    pub(super) fn kept(&self, name: &str) -> Option<&Session> {
        self.iter()
            .find(|session| session.is_kept() && session.name == name)
    }

    pub(super) fn with_process(&self, process: ProcessId) -> Option<&Session> {
        self.iter().find(|session| {
            session
                .placement
                .claude()
                .is_some_and(|claude| claude.id == process)
        })
    }

    pub(super) fn poke(&mut self, id: SessionId) {
        if let Some(session) = self.all.get_mut(&id) {
            session.poke();
            schedule(session, &mut self.agenda);
        }
    }

    /// A session that is not kept, and has this one's conversation open.
    pub(super) fn duplicate_of(&self, revival: &Revival, context: &Context) -> Option<&Session> {
        self.iter()
            .find(|other| is_duplicate(other, revival, context))
    }

    /// Tells each running kept session which other process has its conversation open, if any.
    pub(super) fn pair_duplicates(&mut self, context: &mut Context) {
        let others: Vec<&Session> = self.iter().filter(|session| !session.is_kept()).collect();
        let pair = |revival: &Revival| {
            let other = others
                .iter()
                .find(|other| is_duplicate(other, revival, context));
            (
                revival.file.id,
                other.and_then(|other| other.placement.claude().cloned()),
            )
        };
        for (id, other) in self.revivals().map(pair).collect::<Vec<_>>() {
            if let Some(revival) = self
                .all
                .get_mut(&id)
                .and_then(|session| session.revival.as_mut())
                && revival.set_duplicate(other.as_ref(), context)
            {
                self.poke(id);
            }
        }
    }

    /// Works on one session. A panic puts that session back to what was last stored, and stops no
    /// other.
    pub(super) fn with(
        &mut self,
        id: SessionId,
        context: &mut Context,
        work: impl FnOnce(&mut Session, &mut Context),
    ) {
        self.refresh_names();
        let Some(session) = self.all.get_mut(&id) else {
            return;
        };
        let (was_kept, name) = (session.is_kept(), session.name.clone());
        if catch_unwind(AssertUnwindSafe(|| work(session, context))).is_err() {
            session.recover_from_fault(context);
        }
        schedule(session, &mut self.agenda);
        self.are_names_stale |= session.is_kept() != was_kept || session.name != name;
        self.drop_if_ended(id, context);
    }

    pub(super) fn keeps(&self, id: Option<SessionId>) -> bool {
        id.and_then(|id| self.get(id)).is_some_and(Session::is_kept)
    }

    /// An id that no session has. It depends only on the origin, unless that one is taken.
    pub(super) fn free_id(&self, origin: fmt::Arguments) -> SessionId {
        let mut id = SessionId::of(origin);
        while self.all.contains_key(&id) {
            id = SessionId::of(format_args!("{id}"));
        }
        id
    }

    pub(super) fn id_for_process(&self, process: ProcessId, context: &Context) -> SessionId {
        self.free_id(format_args!(
            "{} {} {}",
            context.config.boot, process.pid, process.start
        ))
    }

    /// `home` is the server on which the session runs already.
    pub(super) fn free_name(
        &self,
        title: &str,
        home: Option<&super::Socket>,
        context: &Context,
    ) -> String {
        // A session that was removed may still run on its server.
        free_name(title, |name| {
            self.is_name_taken(name, None)
                || (!self.is_server_kept(name) && is_server_running(name, home, context))
        })
    }

    /// The name for a new kept session's own server, if that cannot be the session's.
    pub(super) fn other_server(
        &self,
        name: &str,
        home: Option<&super::Socket>,
        context: &Context,
    ) -> Option<String> {
        let is_taken =
            |name: &str| self.is_server_kept(name) || is_server_running(name, home, context);
        is_taken(name).then(|| free_name(name, |name| is_taken(name) || self.kept(name).is_some()))
    }

    /// Whether a kept session other than `except` has this name, or is moving to it or from it.
    pub(super) fn is_name_taken(&self, name: &str, except: Option<SessionId>) -> bool {
        let mut others = self
            .iter()
            .filter(|it| it.is_kept() && Some(it.id) != except);
        others.any(|session| {
            session.name == name
                || session.orders.renames_to(name)
                || session
                    .revival
                    .as_ref()
                    .is_some_and(|it| it.file.stored_name() == name)
        })
    }

    fn is_server_kept(&self, name: &str) -> bool {
        self.revivals().any(|it| it.file.server_name() == name)
    }

    pub(super) fn insert(&mut self, session: Session) {
        schedule(&session, &mut self.agenda);
        self.all.insert(session.id, session);
        self.are_names_stale = true;
    }

    pub(super) fn load(&mut self, name: String, record: Result<Record, String>, context: &Context) {
        // A file that was copied by hand has the id of the original.
        let stored = record
            .as_ref()
            .ok()
            .and_then(|record| record.id)
            .filter(|id| !self.all.contains_key(id));
        let id = stored.unwrap_or_else(|| self.free_id(format_args!("kept {name}")));
        let mut session = Session::new(id, name.clone());
        match record {
            Ok(record) => {
                session.pause = record.pause_in(&context.config.boot);
                session.continuation = Continuation::new(record.continuation);
                session.revival = Some(Revival::new(id, name, record, true, context));
            }
            Err(error) => session.damage = Some(error),
        }
        self.insert(session);
    }

    /// Returns the session that the pane belongs to, which the caller must step or poke.
    pub(super) fn observe(
        &mut self,
        address: PaneAddress,
        seen: Box<Observation>,
        context: &mut Context,
    ) -> Option<SessionId> {
        if let Some(id) = self.in_pane(&address)
            && let Some(terminal) = self.all.get_mut(&id)?.placement.terminal_mut()
            && (terminal.seen.server, terminal.seen.claude.id) == (seen.server, seen.claude.id)
        {
            let old = std::mem::replace(&mut terminal.seen, seen);
            let new = &terminal.seen;
            let has_moved = (&old.tmux_session, &old.place) != (&new.tmux_session, &new.place);
            let has_changed =
                old.file != new.file || old.facts.pane.is_dead != new.facts.pane.is_dead;
            self.are_names_stale |= has_moved;
            context.needs_review |= has_changed;
            context.has_news |= old.facts.last_turn != new.facts.last_turn
                || has_moved
                || has_changed
                || old.visibility != new.visibility;
            return Some(id);
        }
        match self.in_pane(&address).filter(|_| seen.viewer.is_some()) {
            // The session has only moved to the background, and goes on under the pane's id.
            Some(id) => _ = self.move_to(id, Placement::Nowhere, context),
            None => self.vacate(&address, context),
        }
        if seen.facts.pane.is_dead {
            return None;
        }
        let id = self.owner_of(&address, &seen, context);
        self.move_to(
            id,
            Placement::Pane(Terminal::new(id, address, seen, context).into()),
            context,
        );
        Some(id)
    }

    /// Claude Code no longer runs in this pane.
    pub(super) fn vacate(&mut self, address: &PaneAddress, context: &mut Context) {
        let Some(id) = self.in_pane(address) else {
            return;
        };
        self.refresh_names();
        if let Some(session) = self
            .get(id)
            .filter(|session| !session.is_kept() && context.is_unattended())
        {
            context.emit(Effect::Journal(
                session.summary(context).into(),
                Occurrence::Ended,
            ));
        }
        self.move_to(id, Placement::Nowhere, context);
    }

    /// Brings the sessions that are in no pane up to date. Returns the kept ones among them.
    pub(super) fn sight(
        &mut self,
        sightings: Vec<Sighting>,
        context: &mut Context,
    ) -> Vec<SessionId> {
        let mut sightings: BTreeMap<ProcessId, Sighting> =
            sightings.into_iter().map(|it| (it.claude.id, it)).collect();
        for terminal in self.terminals() {
            sightings.remove(&terminal.seen.claude.id);
        }
        let (mut moves, mut kept) = (Vec::new(), Vec::new());
        for session in self
            .iter()
            .filter(|session| session.placement.live_terminal().is_none())
        {
            let process = match &session.revival {
                Some(revival) => revival.process(context),
                None => session.placement.claude().map(|claude| claude.id),
            };
            let sighting = process.and_then(|process| sightings.remove(&process));
            kept.extend(
                session
                    .revival
                    .as_ref()
                    .and(sighting.as_ref())
                    .map(|_| session.id),
            );
            match (&session.placement, sighting) {
                (Placement::Outside(old), Some(new)) if **old == new => {}
                (_, Some(new)) => moves.push((session.id, Placement::Outside(new.into()))),
                (Placement::Outside(_), None) => moves.push((session.id, Placement::Nowhere)),
                _ => {}
            }
        }
        for (process, sighting) in sightings {
            let id = self.id_for_process(process, context);
            self.insert(Session::new(id, String::new()));
            moves.push((id, Placement::Outside(sighting.into())));
        }
        for (id, placement) in moves {
            let old = self.move_to(id, placement, context);
            if let Some(session) = self.get(id).filter(|_| context.is_unattended())
                && let (Placement::Outside(old), Placement::Outside(new)) =
                    (&old, &session.placement)
                && !link_outside(old).is_down()
                && link_outside(new).is_down()
            {
                let cause = match link_outside(new) {
                    Link::Failed { cause, .. } => Some(cause),
                    _ => None,
                };
                self.refresh_names();
                context.effects.extend(self.get(id).map(|session| {
                    Effect::Journal(session.summary(context).into(), Occurrence::Dropped(cause))
                }));
            }
        }
        kept
    }

    /// Returns where it was. A session that is not kept ends when it is nowhere.
    pub(super) fn move_to(
        &mut self,
        id: SessionId,
        placement: Placement,
        context: &mut Context,
    ) -> Placement {
        let Some(session) = self.all.get_mut(&id) else {
            return Placement::Nowhere;
        };
        let address = placement
            .terminal()
            .map(|terminal| terminal.address.clone());
        let old = session.place(placement, context);
        schedule(session, &mut self.agenda);
        if let Some(terminal) = old.terminal() {
            self.by_pane.remove(&terminal.address);
        }
        self.by_pane.extend(address.map(|address| (address, id)));
        self.are_names_stale = true;
        self.drop_if_ended(id, context);
        old
    }

    /// A kept session's name, any name of a pane in these servers, or a pane's id.
    pub(super) fn resolve(
        &self,
        target: &str,
        sockets: &[PathBuf],
        context: &Context,
    ) -> Result<&Session, Refusal> {
        if let Some(session) = self.kept(target) {
            return Ok(session);
        }
        let is_shown = |socket: &super::Socket| {
            sockets.is_empty() || sockets.iter().any(|it| **socket == **it)
        };
        let in_panes = self
            .iter()
            .filter_map(|session| Some((session, session.placement.terminal()?)));
        let shown: Vec<_> = in_panes
            .filter(|(_, terminal)| is_shown(&terminal.address.socket))
            .collect();
        let mut matches = shown.iter().filter(|(_, terminal)| {
            names_of(terminal).iter().any(|name| name == target)
                || terminal.address.pane.to_string() == target
        });
        let sorted = |mut names: Vec<String>| {
            names.sort();
            names
        };
        match (matches.clone().count(), matches.clone().next()) {
            (1, Some((session, _))) => Ok(session),
            (0, _) => Err(Refusal::NotFound {
                target: target.into(),
                known: sorted(
                    self.iter()
                        .filter(|it| {
                            it.is_kept() || shown.iter().any(|(shown, _)| shown.id == it.id)
                        })
                        .map(|session| session.name.clone())
                        .collect(),
                ),
                server_error: context
                    .servers
                    .iter()
                    .filter(|(socket, _)| is_shown(socket))
                    .find_map(|(socket, server)| Some((socket.clone(), server.error.clone()?))),
            }),
            _ => Err(Refusal::Ambiguous {
                target: target.into(),
                names: sorted(
                    matches
                        .by_ref()
                        .map(|(_, terminal)| names_of(terminal)[3].clone())
                        .collect(),
                ),
            }),
        }
    }

    /// The same, or the name of a session that is in no pane.
    pub(super) fn resolve_anywhere(
        &self,
        target: &str,
        sockets: &[PathBuf],
        context: &Context,
    ) -> Result<&Session, Refusal> {
        self.resolve(target, sockets, context).or_else(|error| {
            self.iter()
                .find(|session| session.name == target)
                .ok_or(error)
        })
    }

    /// Gives each session that is not kept the shortest of its names that no other has.
    pub(super) fn refresh_names(&mut self) {
        if !std::mem::take(&mut self.are_names_stale) || self.iter().all(Session::is_kept) {
            return;
        }
        let mut uses = BTreeMap::<String, usize>::new();
        let kept = self
            .iter()
            .filter(|session| session.is_kept())
            .map(|session| session.name.clone());
        for name in self.terminals().flat_map(names_of).chain(kept) {
            *uses.entry(name).or_default() += 1;
        }
        for session in self.all.values_mut().filter(|session| !session.is_kept()) {
            if let Some([names @ .., longest]) = session.placement.terminal().map(names_of) {
                session.name = names
                    .into_iter()
                    .find(|name| uses[name] == 1)
                    .unwrap_or(longest);
            }
        }
        let is_outside =
            |session: &Session| !session.is_kept() && session.placement.terminal().is_none();
        let mut taken: Vec<String> = self
            .iter()
            .filter(|it| !is_outside(it))
            .map(|it| it.name.clone())
            .collect();
        let mut outside: Vec<&mut Session> = self
            .all
            .values_mut()
            .filter(|session| is_outside(session))
            .collect();
        outside.sort_by_key(|session| session.placement.claude().map(|claude| claude.id.start));
        for session in outside {
            if let Placement::Outside(sighting) = &session.placement {
                let (name, pid) = (&sighting.name, sighting.claude.id.pid);
                session.name = if taken.contains(name) {
                    format!("{name}-{pid}")
                } else {
                    name.clone()
                };
                taken.push(session.name.clone());
            }
        }
    }

    /// Finds or makes the session for a process that has just been seen in a pane.
    fn owner_of(
        &mut self,
        address: &PaneAddress,
        seen: &Observation,
        context: &mut Context,
    ) -> SessionId {
        let (process, remembered) = (
            seen.claude.id,
            context.memories.recall(seen.server, address.pane),
        );
        let is_outside = |session: &&Session| {
            !session.is_kept() && matches!(session.placement, Placement::Outside(_))
        };
        if let Some(id) = self
            .with_process(process)
            .filter(is_outside)
            .map(|session| session.id)
        {
            self.move_to(id, Placement::Nowhere, context);
        }
        let claims = |session: &&mut Session| {
            let has_it = session
                .placement
                .terminal()
                .is_some_and(|terminal| terminal.seen.claude.id == process);
            !has_it
                && session
                    .revival
                    .as_ref()
                    .is_some_and(|revival| revival.claims(address, seen, context))
        };
        // A process that was kept before its pane was found takes the pause of the session that
        // ended there. And before sessions had ids, a kept session's pane had a pause of its own,
        // and the status showed either.
        let old = remembered.filter(|known| {
            known
                .session
                .map_or(known.process == process, |id| !self.all.contains_key(&id))
        });
        if let Some(session) = self.all.values_mut().find(claims) {
            session.pause = session.pause.or(old.and_then(|known| known.memory.pause));
            return session.id;
        }
        // A new process goes on with the pane's session, unless that one is kept and so goes on
        // elsewhere.
        let remembered =
            remembered.filter(|known| known.session.is_none_or(|id| !self.all.contains_key(&id)));
        let id = remembered
            .and_then(|known| known.session)
            .unwrap_or_else(|| self.id_for_process(process, context));
        let mut session = Session::new(id, String::new());
        session.pause = remembered.and_then(|known| known.memory.pause);
        session.continuation = Continuation::new(
            remembered
                .map(|known| known.memory.continuation)
                .unwrap_or_default(),
        );
        self.insert(session);
        id
    }

    fn drop_if_ended(&mut self, id: SessionId, context: &mut Context) {
        if self.get(id).is_some_and(|session| {
            !session.is_kept() && matches!(session.placement, Placement::Nowhere)
        }) && let Some(mut session) = self.all.remove(&id)
        {
            self.agenda.remove(id);
            session
                .orders
                .end(|_| true, || Reply::Refused(Refusal::Ended), context);
        }
    }
}

/// Whether a server of ours with this name is running, other than `home`.
fn is_server_running(name: &str, home: Option<&super::Socket>, context: &Context) -> bool {
    let socket = context.config.own_socket(name);
    home != Some(&socket) && context.servers.listing(&socket).is_some()
}

fn schedule(session: &Session, agenda: &mut Agenda) {
    agenda.set(session.id, session.next_deadline(), session.is_troubled());
}

fn is_duplicate(other: &Session, of: &Revival, context: &Context) -> bool {
    let Some(file) = other.placement.file() else {
        return false;
    };
    let may_replace = |claude| of.may_be_replaced_by(claude, context.now);
    let serves = file
        .cwd
        .as_ref()
        .filter(|_| file.server.is_some() && other.placement.claude().is_some_and(may_replace));
    // The session's own process can be below the one that we launched.
    let is_own = || matches!(&other.placement, Placement::Outside(it) if of.has_process_among(&it.ancestors));
    !other.is_kept()
        && of
            .file
            .record
            .is_same_as(file.conversation.as_ref(), serves.map(AsRef::as_ref))
        && !is_own()
}

fn names_of(terminal: &Terminal) -> [String; 5] {
    pane_names(
        &terminal.seen.tmux_session,
        &terminal.seen.place,
        &terminal.address.socket,
    )
}
