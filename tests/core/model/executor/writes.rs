//! Writes the panes and the records. Writes to one file finish in the order that they were asked
//! for.

use std::collections::BTreeMap;
use std::sync::Arc;

use panekeep::claude::PanelKind;
use panekeep::core::{Event, Record, Revision, StoredPanes};

use super::keys::Press;
use crate::model::session::Session;
use crate::model::{Ms, SECOND, World};

#[derive(Default)]
pub struct Writes {
    panes_done_at: Ms,
    panes_under_way: u32,
    have_panes_failed: bool,
    records_done_at: BTreeMap<usize, Ms>,
}

impl World {
    pub(super) fn write_panes(
        &mut self,
        revision: Revision,
        panes: StoredPanes,
        press: Option<Press>,
    ) {
        let (now, lag) = (self.machine.now, self.machine.lag(&[5, 5, 50]));
        let writes = &mut self.watcher().writes;
        (writes.panes_done_at, writes.panes_under_way) = (
            writes.panes_done_at.max(now + lag),
            writes.panes_under_way + 1,
        );
        let lag = writes.panes_done_at - now;
        self.after(lag, move |world| {
            let result = world.disk_result();
            let writes = &mut world.watcher().writes;
            (writes.panes_under_way, writes.have_panes_failed) =
                (writes.panes_under_way - 1, result.is_err());
            if result.is_ok() {
                world.stored_panes = panes;
            }
            let is_stored = result.is_ok();
            world.tell([Event::PanesStored(revision, result)]);
            if let Some(press) = press.filter(|_| world.machine.has_watcher) {
                world.press(press, is_stored);
            }
        });
    }

    /// While no write is under way or has failed, the disk has all that the supervisor has seen of
    /// the panes.
    pub(super) fn note_stored_panes(&mut self) {
        let Some(watcher) = &self.watcher else { return };
        let is_stored = watcher.writes.panes_under_way == 0 && !watcher.writes.have_panes_failed;
        for watched in watcher
            .panes
            .iter()
            .filter(|watched| watched.is_read && !watched.is_cut_off)
        {
            let session = &mut self.sessions[watched.session];
            let is_resting = watcher
                .rests_until
                .get(&watched.session)
                .is_some_and(|&at| self.machine.now <= at);
            if session.process() != watched.process || is_resting {
                continue;
            }
            session.history.process.is_watched = true;
            session.history.is_removal_unstored &= !is_stored;
            if is_stored && watched.wall_offset == self.machine.wall_offset {
                session.history.see_stored(
                    watched
                        .reading
                        .panel()
                        .is_some_and(|it| it.kind == PanelKind::Consent),
                );
            }
        }
    }

    /// How long the next write of this session's record takes.
    pub(super) fn record_lag(&mut self, index: usize) -> Ms {
        let (now, lag) = (self.machine.now, self.machine.lag(&[5, 5, 50, SECOND]));
        let done_at = self
            .watcher()
            .writes
            .records_done_at
            .entry(index)
            .or_default();
        *done_at = (now + lag).max(*done_at);
        *done_at - now
    }

    pub(super) fn write_record(
        &mut self,
        index: usize,
        name: String,
        record: Arc<Record>,
        orders: u32,
    ) -> Result<(), String> {
        self.disk_result()?;
        let (machine, session) = (&mut self.machine, &mut self.sessions[index]);
        let (phase, pause) = (record.life.lifecycle.phase, record.life.pause());
        session.note(
            machine,
            format_args!("    stored as {name}: {phase:?}, {pause:?}"),
        );
        let is_second = session
            .record
            .as_ref()
            .is_some_and(|(known, _)| *known != name);
        session.require(machine, !is_second, "two records of one conversation");
        session.see_record_stored(&record, orders);
        session.record = Some((name, record));
        Ok(())
    }

    /// A full disk does not stop this.
    pub(super) fn delete_record(&mut self, index: usize) {
        let is_removal_unstored = self.watcher().writes.have_panes_failed;
        // A fault has had the `rm` refused meanwhile.
        let is_undone = self.watcher().rests_until.get(&index).copied() > Some(self.machine.now)
            && self.sessions[index].history.waiting.removals == 0;
        let Session { pane, server, .. } = self.sessions[index];
        let is_out_of_sight =
            self.watched(pane).is_none() && self.watcher().failed_servers.contains(&server);
        let session = &mut self.sessions[index];
        session.note(&mut self.machine, format_args!("    the record is deleted"));
        session.record = None;
        let history = &mut session.history;
        (history.process.is_released, history.is_removal_unstored) = (true, is_removal_unstored);
        history.kept.may_be_kept = is_undone;
        // Only a pane that the watcher has found can take over the id and the pause.
        if !session.claude.is_alive || is_out_of_sight {
            history.forget_identity();
        }
        self.machine.count("records deleted");
    }

    fn disk_result(&self) -> Result<(), String> {
        if self.machine.is_disk_full {
            Err("the disk is full".into())
        } else {
            Ok(())
        }
    }
}
