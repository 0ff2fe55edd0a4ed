//! Ties a kept session to its process and its pane while it runs.

use std::time::Duration;

use tokio::task::spawn_local;

use super::kept::{ExitWatch, Kept};
use crate::claude::PanelKind;
use crate::core::{Content, Moment, Phase};
use crate::host::{self, ProcessId};
use crate::store::{Place, ResumeAnswer, Run};
use crate::watcher::event_loop::{Input, Role, Watcher};
use crate::watcher::servers::{PaneKey, Slot};

/// A pane that we have just made has no process yet, and no file announces one that stops at a dialog.
const START_POLL: Duration = Duration::from_millis(300);

impl Watcher {
    /// An earlier watcher may have died between launching a session and storing its process.
    pub(super) fn recover_launch(&self, name: &str, kept: &mut Kept) {
        let Some((_, slot)) = self
            .slot_at(&self.paths.own_socket(name))
            .filter(|_| kept.record.run.is_none() && !kept.keeper.is_launching())
        else {
            return;
        };
        let panes = slot.listing.iter().flat_map(|(listing, _)| listing.panes.values());
        let Some((pane, process)) =
            panes.filter(|pane| pane.is_kept).find_map(|pane| Some((pane.id, host::process(pane.pid)?.id)))
        else {
            return;
        };
        kept.record.run = Some(Run::in_pane(process, slot.socket.clone(), pane, None));
        kept.record.boot.clone_from(&self.keep.boot);
        // A `stop` may have come during that launch.
        if !matches!(kept.keeper.life.phase, Phase::Ending { .. }) {
            kept.keeper.adopt();
        }
    }

    /// Finds its pane, which on a server of ours is the one that we made, and elsewhere the one that runs its process.
    pub(super) fn locate(&mut self, name: &str, kept: &mut Kept) {
        let own_socket = self.paths.own_socket(name);
        let found = match kept.record.run.as_ref().filter(|_| kept.record.boot == self.keep.boot) {
            Some(Run { place: Some(place), process, .. }) => self.slot_at(&place.socket).and_then(|(key, slot)| {
                let pane =
                    slot.panes.get(&place.pane).filter(|pane| place.socket == own_socket || pane.claude.id == *process);
                pane.map(|_| (key, place.pane))
            }),
            Some(_) => None,
            // The last frame of a session that is down still has its name.
            None => self
                .slot_at(&own_socket)
                .and_then(|(key, slot)| Some((key, slot.panes.values().find(|pane| pane.pane.is_kept)?.pane.id))),
        };
        let by_process = || {
            self.all_panes()
                .find(|(.., pane)| kept.record.run.as_ref().is_some_and(|run| run.process == pane.claude.id))
        };
        kept.at = found.or_else(|| by_process().map(|(at, ..)| at));
        if let Some(pane) = kept.at.and_then(|at| self.watched(at)).filter(|pane| pane.kept.as_deref() != Some(name)) {
            pane.kept = Some(name.into());
            self.name_sessions();
        }
    }

    /// Whether we launched the process that it has, or last had.
    pub(super) fn runs_on_own_server(&self, name: &str, kept: &Kept) -> bool {
        let place = kept.record.run.as_ref().and_then(|run| run.place.as_ref());
        place.is_some_and(|place| place.socket == self.paths.own_socket(name))
    }

    pub(super) fn follow_process(&mut self, name: &str, kept: &mut Kept, process: ProcessId, now: Moment) {
        if self.role.holds_lock() && kept.exit_watch.as_ref().is_none_or(|watch| watch.0 != process) {
            if !self.runs_on_own_server(name, kept) {
                kept.inspect(process);
            }
            let inbox = self.inbox.clone();
            let watch = spawn_local(async move {
                process.exited().await;
                _ = inbox.send(Input::Exited);
            });
            kept.exit_watch = Some(ExitWatch(process, watch));
        }
        let watched =
            kept.at.and_then(|(key, id)| self.servers.get(&key).and_then(|slot| Some((slot, slot.panes.get(&id)?))));
        kept.learn(process, watched.map(|(_, pane)| pane).filter(|pane| pane.is_alive()));
        if let (Some((Slot { socket, listing: Some((listing, _)), .. }, pane)), Some(run)) =
            (watched, &mut kept.record.run)
        {
            let is_last_pane = listing.ends_with_one_close() && !pane.pane.is_kept;
            let known =
                run.place.as_ref().and_then(|place| place.server).filter(|server| server.pid == listing.server.pid);
            let server = known.or_else(|| Some(host::process(listing.server.pid)?.id));
            run.place = Some(Place { socket: socket.clone(), pane: pane.pane.id, server, is_last_pane });
        }
        if let Some((_, pane)) =
            watched.filter(|(_, pane)| self.role == Role::Watch && pane.pane.is_kept && pane.reading().is_suspended)
        {
            // On a server of ours there is no shell to type `fg` into.
            pane.claude.id.signal(rustix::process::Signal::CONT);
        }
        self.check_missing_variables(name, kept, now);
        self.hand_over_link(kept, now);
        if kept.launch.is_some() {
            match kept.at.filter(|&at| self.watched(at).is_some_and(|pane| pane.is_alive())) {
                Some(at) => self.answer_resume_question(kept, at, now),
                None => {
                    let place = kept.record.run.as_ref().and_then(|run| run.place.as_ref());
                    let timer =
                        kept.launch.as_mut().map(|launch| &mut launch.scan_at).filter(|scan_at| now >= **scan_at);
                    if let Some((place, scan_at)) = place.zip(timer) {
                        *scan_at = now + START_POLL;
                        self.scan_socket(place.socket.clone());
                    }
                    kept.wake_at = kept.launch.as_ref().map(|launch| launch.scan_at);
                }
            }
        }
    }

    pub(super) fn answer_resume_question(&mut self, kept: &mut Kept, at: PaneKey, now: Moment) {
        let (answer, rules) = (self.settings.resume_dialog, self.settings.rules);
        let Some((pane, launch)) = self.watched(at).zip(kept.launch.as_mut()) else { return };
        let is_asked = pane.reading().panel().is_some_and(|panel| panel.kind == PanelKind::Resume);
        if is_asked && answer != ResumeAnswer::Ask && !std::mem::replace(&mut launch.has_answered, true) {
            pane.policy.send(
                crate::core::MessageId::ResumeAnswer,
                Content::Resume { from_summary: answer == ResumeAnswer::Summary },
                now + rules.send_expires_after,
                now,
            );
            pane.timers.decide = Some(now);
        }
    }
}
