//! What all sessions share, and the list that their effects go into.

use std::collections::BTreeMap;

use super::memories::Memories;
use super::pending::Pending;
use super::reachability::Reachability;
use super::servers::Servers;
use super::{
    ClientId, Config, Effect, Initiative, Moment, Network, Query, Refusal, Reply, SessionId,
    Socket, Ticket,
};

pub(super) struct Context {
    pub now: Moment,
    pub config: Config,
    pub servers: Servers,
    pub memories: Memories,
    pub reachability: Reachability,
    /// No session is revived before then, because many launches at once would race to refresh one
    /// sign-in.
    pub next_turn: Moment,
    /// Something has changed that can matter to another session, or to a server of ours.
    pub needs_review: bool,
    /// Something that a summary shows may have changed.
    pub has_news: bool,
    /// A session has just made a link, which shows the others that the service and the sign-in
    /// work.
    pub has_made_link: bool,
    pub effects: Vec<Effect>,
    /// These kept sessions have a process on this conversation, or are launching one.
    conversations: BTreeMap<SessionId, String>,
    last_ticket: Ticket,
}

impl Context {
    pub(super) fn new(config: Config, memories: Memories, now: Moment) -> Self {
        Self {
            now,
            config,
            servers: Servers::default(),
            memories,
            reachability: Reachability::default(),
            next_turn: Moment::ZERO,
            needs_review: true,
            has_news: false,
            has_made_link: false,
            effects: Vec::new(),
            conversations: BTreeMap::new(),
            last_ticket: Ticket::default(),
        }
    }

    pub(super) fn is_unattended(&self) -> bool {
        self.config.initiative == Initiative::Always
    }

    pub(super) fn stores(&self) -> bool {
        self.config.initiative != Initiative::Never
    }

    pub(super) fn network(&self) -> Network {
        self.reachability.current(&self.config, self.now)
    }

    pub(super) fn emit(&mut self, effect: Effect) {
        self.effects.push(effect);
    }

    pub(super) fn reply(&mut self, client: ClientId, reply: Reply) {
        self.emit(Effect::Reply(client, reply));
    }

    pub(super) fn refuse(&mut self, client: ClientId, refusal: Refusal) {
        self.reply(client, Reply::Refused(refusal));
    }

    pub(super) fn send(&mut self, session: SessionId, query: Query) -> Ticket {
        self.last_ticket.0 += 1;
        self.emit(Effect::Query(session, self.last_ticket, query));
        self.last_ticket
    }

    pub(super) fn ask<T>(&mut self, session: SessionId, query: Query) -> Pending<T> {
        Pending::Asked(self.send(session, query))
    }

    pub(super) fn hold_conversation(&mut self, session: SessionId, conversation: Option<&String>) {
        match conversation {
            Some(id) => self
                .conversations
                .entry(session)
                .or_default()
                .clone_from(id),
            None => _ = self.conversations.remove(&session),
        }
    }

    /// A session's own entry is as of its last step, and so can outlast its process.
    pub(super) fn is_conversation_held_by_other(
        &self,
        session: SessionId,
        conversation: &str,
    ) -> bool {
        self.conversations
            .iter()
            .any(|(&holder, held)| holder != session && held == conversation)
    }

    /// The server is not acted on until it has answered.
    pub(super) fn scan(&mut self, socket: &Socket) {
        self.servers.expect_change(socket);
        self.emit(Effect::Scan(socket.clone()));
    }

    pub(super) fn check_network(&mut self) {
        if self.config.checks_network && self.reachability.begin_check() {
            self.emit(Effect::CheckNetwork);
        }
    }
}
