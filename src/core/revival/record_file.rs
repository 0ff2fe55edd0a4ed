//! A kept session's record, and how far the copy on disk is behind it.

use std::sync::Arc;

use super::{Origin, Place, Record, StoredLife};
use crate::core::context::Context;
use crate::core::saver::{Saver, Saving};
use crate::core::{KeptPane, Query, Revision, SessionId, Socket};

pub(crate) struct RecordFile {
    pub id: SessionId,
    pub name: String,
    /// The file has this name until a write of that revision or a later one has moved it.
    former_name: Option<(String, Revision)>,
    /// The record's copy of this is lost whenever the record is replaced.
    server: Option<String>,
    pub own_socket: Socket,
    pub record: Record,
    /// This is the record as the last whole step left it. Nothing else is ever written.
    saved: Arc<Record>,
    pub saver: Saver,
    /// Some version of the record is on disk, or may be since a fault.
    pub exists: bool,
}

impl RecordFile {
    pub(crate) fn new(
        id: SessionId,
        name: String,
        record: Record,
        exists: bool,
        context: &Context,
    ) -> Self {
        let mut saver = Saver::default();
        if !exists {
            saver.touch();
        }
        let saved = Arc::new(record.clone());
        let record = Record {
            id: Some(id),
            ..record
        };
        Self {
            id,
            own_socket: context.config.own_socket(record.server_name(&name)),
            former_name: None,
            server: record.server.clone(),
            name,
            record,
            saved,
            saver,
            exists,
        }
    }

    pub(crate) fn saved(&self) -> &Arc<Record> {
        &self.saved
    }

    /// The name of its own tmux server and its quit file.
    pub(crate) fn server_name(&self) -> &str {
        self.server.as_deref().unwrap_or(&self.name)
    }

    /// The name that the file has on disk, as far as is known.
    pub(crate) fn stored_name(&self) -> &str {
        self.former_name
            .as_ref()
            .map_or(&self.name, |(name, _)| name)
    }

    /// Returns the name that it had, if that is another. Its server keeps its name, because a
    /// running server's socket and hooks cannot be moved.
    pub(super) fn rename(&mut self, name: &str) -> Option<String> {
        if self.name == name {
            return None;
        }
        self.server = Some(self.server_name().into());
        self.saver.touch();
        self.former_name = Some((self.stored_name().into(), self.saver.current()));
        Some(std::mem::replace(&mut self.name, name.into()))
    }

    /// The record as it stands, for a query.
    pub(crate) fn current(&self) -> Arc<Record> {
        if *self.saved == self.record {
            self.saved.clone()
        } else {
            Arc::new(self.record.clone())
        }
    }

    /// Whether we launched the process that it has.
    pub(crate) fn was_launched(&self) -> bool {
        let is_on_own_server =
            |place: &Place| place.socket.as_os_str() == self.own_socket.as_os_str();
        self.record
            .place()
            .is_some_and(|place| place.is_launched || is_on_own_server(place))
    }

    /// The place in its owner's tmux where the next launch goes, if it goes there.
    pub(crate) fn origin(&self, context: &Context) -> Option<&Origin> {
        self.record
            .origin
            .as_ref()
            .filter(|origin| origin.takes_launch(context))
    }

    /// The server on which it is launched.
    pub(crate) fn home(&self, context: &Context) -> Socket {
        self.origin(context).map_or_else(
            || self.own_socket.clone(),
            |origin| origin.socket.as_path().into(),
        )
    }

    /// The pane that we made for it there, alive or dead.
    pub(crate) fn kept_pane(&self, context: &Context) -> Option<KeptPane> {
        let panes = &context.servers.listing(&self.home(context))?.kept_panes;
        let owner = self.origin(context).map(|_| self.id);
        let own = panes.iter().filter(|pane| pane.session == owner);
        own.max_by_key(|pane| pane.process.is_some()).copied()
    }

    /// Whether the disk has the record's conversation and this lifecycle.
    pub(crate) fn has_stored(&self, lifecycle: &super::Lifecycle) -> bool {
        self.saver.state() == Saving::Done
            && self.saved.life.lifecycle == *lifecycle
            && self.saved.conversation == self.record.conversation
    }

    /// Ends a step, and has the record written if it has changed.
    pub(crate) fn save(&mut self, life: StoredLife, context: &mut Context) {
        self.record.life = life;
        self.record.server.clone_from(&self.server);
        if *self.saved != self.record {
            self.saved = Arc::new(self.record.clone());
            context.needs_review = true;
            if context.stores() {
                self.saver.touch();
            }
        }
        if let Some(revision) = self.saver.next_write(context.now) {
            context.send(
                self.id,
                Query::Store {
                    name: self.name.clone(),
                    former_name: self.former_name.clone().map(|(name, _)| name),
                    record: self.saved.clone(),
                    revision,
                },
            );
        }
    }

    pub(crate) fn handle_written(
        &mut self,
        revision: Revision,
        result: Result<(), String>,
        context: &mut Context,
    ) {
        context.has_news |= result.is_err() || self.saver.error().is_some();
        context.needs_review |= self.record.run.is_none();
        self.exists |= result.is_ok();
        self.former_name
            .take_if(|(_, since)| result.is_ok() && revision >= *since);
        self.saver.handle_written(revision, result, context.now);
    }

    /// Drops whatever an unfinished step has changed. The fault may have cut a write or a deletion
    /// short.
    pub(crate) fn roll_back(&mut self) {
        self.saver.write_again();
        self.exists = true;
        self.record = Record {
            id: Some(self.id),
            ..Record::clone(&self.saved)
        };
    }
}
