//! Asks the keeper about a kept session, and carries out its answer.

use std::time::Duration;

use rustix::process::Signal;
use tokio::task::spawn_local;

use super::kept::{ExitWatch, Kept};
use crate::claude::PanelKind;
use crate::host::{self, ProcessId};
use crate::policy::{Content, Keeping, Link, Moment, Obstacle, Order, Phase, Vitals, Why};
use crate::report::Wording;
use crate::store::{Place, ResumeAnswer, Run};
use crate::tmux::{self, own};
use crate::watcher::Response;
use crate::watcher::event_loop::{Input, Role, Watcher};
use crate::watcher::servers::{PaneKey, Slot};

/// A pane that we have just made has no process yet, and no file announces one that stops at a dialog.
const START_POLL: Duration = Duration::from_millis(300);

impl Watcher {
    pub(in crate::watcher) fn tend_all(&mut self, now: Moment) {
        let is_all = std::mem::take(&mut self.keep.needs_tending);
        if self.role == Role::Record {
            return;
        }
        if is_all {
            self.adopt_all();
        }
        let due = self.keep.sessions.iter().filter(|(_, kept)| is_all || kept.wake_at.is_some_and(|at| now >= at));
        for name in due.map(|(name, _)| name.clone()).collect::<Vec<_>>() {
            self.tend(&name, false, now);
        }
        if is_all && self.role.holds_lock() {
            self.close_empty_servers();
        }
        if is_all && self.role == Role::Watch {
            let is_any_running = self.keep.sessions.values().any(|kept| kept.keeper.life.phase == Phase::Running);
            self.keep.awake.set(self.settings.keep_awake && is_any_running);
        }
    }

    /// `is_fresh`: its pane was looked at just now.
    pub(in crate::watcher) fn tend(&mut self, name: &str, is_fresh: bool, now: Moment) {
        // Out of the map for the while, so that it and the rest of the watcher can change together.
        let Some(mut kept) = self.keep.sessions.remove(name) else { return };
        let may_act = self.role == Role::Watch || (self.role == Role::Errand && !kept.waiters.is_empty());
        kept.wake_at = None;
        self.recover_launch(name, &mut kept);
        let mut process = kept.live_process(&self.keep.boot);
        self.locate(name, &mut kept);
        match process {
            Some(process) => self.follow_process(&mut kept, process, now),
            None if may_act && !kept.keeper.is_launching() => self.hold_inquest(name, &mut kept, now),
            None => {}
        }
        process = process.filter(|_| kept.record.run.is_some());
        // What to launch into depends on how its server stands.
        let is_server_changing =
            self.slot_at(&self.paths.own_socket(name)).is_some_and(|(_, slot)| slot.is_scanning || slot.is_closing);
        let is_due = matches!(kept.keeper.life.phase, Phase::Due(_));
        if is_due && (!may_act || is_server_changing || self.role == Role::Errand) {
            if let (Phase::Due(why), false) = (kept.keeper.life.phase, self.role == Role::Watch) {
                kept.keeping = Keeping::Waiting { why, until: now };
            }
        } else {
            let vitals = process.map(|_| self.vitals(name, &kept, is_fresh && may_act, now));
            let network = self.network(now);
            let ruling = kept.keeper.decide(vitals, &network, self.keep.next_turn, now);
            kept.keeping = ruling.keeping;
            kept.wake_at = kept.wake_at.into_iter().chain(ruling.wake_at).min();
            if let Some(order) = ruling.order.filter(|_| may_act) {
                self.carry_out(order, name, &mut kept, now);
            }
        }
        self.save(name, &mut kept);
        self.keep.sessions.insert(name.into(), kept);
        self.report_keeping(name, now);
    }

    /// An earlier watcher may have died between launching a session and storing its process.
    fn recover_launch(&self, name: &str, kept: &mut Kept) {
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
        let place = Place { socket: slot.socket.clone(), pane, server: None, is_last_pane: false };
        (kept.record.run, kept.record.boot) =
            (Some(Run { process, place: Some(place), app: None }), self.keep.boot.clone());
        kept.keeper.adopt();
    }

    /// Finds its pane, which on a server of ours is the one that we made, and elsewhere the one that runs its process.
    fn locate(&mut self, name: &str, kept: &mut Kept) {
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

    fn follow_process(&mut self, kept: &mut Kept, process: ProcessId, now: Moment) {
        if self.role.holds_lock() && kept.exit_watch.as_ref().is_none_or(|watch| watch.0 != process) {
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
            let is_last_pane = listing.panes.len() == 1 && !pane.pane.is_kept;
            let server = host::process(listing.server.pid).map(|server| server.id);
            run.place = Some(Place { socket: socket.clone(), pane: pane.pane.id, server, is_last_pane });
        }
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

    fn answer_resume_question(&mut self, kept: &mut Kept, at: PaneKey, now: Moment) {
        let (answer, rules) = (self.settings.resume_dialog, self.settings.rules);
        let Some((pane, launch)) = self.watched(at).zip(kept.launch.as_mut()) else { return };
        let is_asked = pane.reading().panel().is_some_and(|panel| panel.kind == PanelKind::Resume);
        if is_asked && answer != ResumeAnswer::Ask && !std::mem::replace(&mut launch.has_answered, true) {
            pane.policy.send(0, Content::Resume { from_summary: answer == ResumeAnswer::Summary }, now, &rules);
            pane.timers.decide = Some(now);
        }
    }

    fn vitals(&self, name: &str, kept: &Kept, is_fresh: bool, now: Moment) -> Vitals {
        let place = kept.record.run.as_ref().and_then(|run| run.place.as_ref());
        let is_ours = place.is_some_and(|place| place.socket == self.paths.own_socket(name));
        let pane = kept.at.and_then(|(key, id)| self.servers.get(&key)?.panes.get(&id)).filter(|pane| pane.is_alive());
        let Some(pane) = pane else {
            // A pane that we cannot see may hold a draft.
            let from_file = kept.vitals_from_file();
            return Vitals {
                is_ours,
                hold: from_file.hold.or(place.map(|_| crate::policy::Hold::Unreadable)),
                ..from_file
            };
        };
        let has_link = match pane.policy.link() {
            Link::Active => pane.file().is_none_or(|file| file.url().is_some()),
            Link::Failed { .. } => true,
            _ => !kept.record.recipe.wants_link,
        };
        let has_started = has_link && pane.file().is_some() && pane.reading().composer.is_some();
        Vitals {
            is_ours,
            has_started,
            ..pane.policy.vitals(&pane.facts(is_fresh, self.network(now)), now, &self.settings.rules)
        }
    }

    fn carry_out(&mut self, order: Order, name: &str, kept: &mut Kept, now: Moment) {
        match order {
            Order::CheckNetwork => self.check_network(),
            Order::Look => {
                if let Some((key, id)) = kept.at
                    && let Some(Slot { server, panes, .. }) = self.servers.get_mut(&key)
                {
                    panes.get_mut(&id).into_iter().for_each(|pane| Slot::look(server, pane, true));
                }
            }
            Order::Launch => {
                self.keep.next_turn = now + self.settings.rules.stagger;
                self.launch(name, kept, now);
            }
            Order::Terminate | Order::Kill => {
                // So that the next watcher does not take this death for one to undo.
                self.save(name, kept);
                let processes = kept.claude.iter().map(|claude| claude.id).chain(kept.live_process(&self.keep.boot));
                for process in processes.collect::<std::collections::BTreeSet<_>>() {
                    process.signal(if order == Order::Kill { Signal::KILL } else { Signal::TERM });
                    // A stopped process acts on no signal but SIGKILL.
                    process.signal(Signal::CONT);
                }
            }
        }
    }

    pub(super) fn save(&self, name: &str, kept: &mut Kept) {
        kept.record.life.clone_from(&kept.keeper.life);
        if !self.role.holds_lock() || kept.saved.as_ref() == Some(&kept.record) {
            return;
        }
        let error = self.keep.records.save(name, &kept.record).err().map(|error| format!("{error:#}"));
        match (&error, &kept.save_error) {
            (None, _) => kept.saved = Some(kept.record.clone()),
            (Some(error), None) => tracing::error!("{error}"),
            (Some(_), Some(_)) => {}
        }
        kept.save_error = error;
    }

    /// Journals a change, confirms a launch, and answers the commands that wait for either.
    fn report_keeping(&mut self, name: &str, now: Moment) {
        let is_server_open = self.slot_at(&self.paths.own_socket(name)).is_some_and(|(_, slot)| slot.is_empty());
        let Some(kept) = self.keep.sessions.get_mut(name) else { return };
        let keeping = kept.keeping;
        let is_news = kept.announced.replace(keeping).is_none_or(|before| !before.is_like(keeping));
        if !is_news && kept.waiters.is_empty() {
            return;
        }
        let launch = kept.launch.take_if(|_| keeping == Keeping::Running);
        let is_other = launch
            .as_ref()
            .and_then(|launch| launch.resumes.clone())
            .filter(|id| Some(id) != kept.record.conversation.as_ref());
        let succeeded = match keeping {
            Keeping::Running => Some(is_other.is_none()),
            Keeping::Stopped(why) => (!is_server_open).then_some(why == Why::Asked),
            Keeping::Offline | Keeping::Blocked(Obstacle::OpenElsewhere) => Some(true),
            Keeping::Waiting { why, .. } if why != Why::Asked => Some(false),
            _ => keeping.needs_owner().then_some(false),
        };
        let waiters = if succeeded.is_some() { std::mem::take(&mut kept.waiters) } else { kept.waiters.clone() };
        let Some(view) = self.kept_view(name, now) else { return };
        let wording = match &launch {
            Some(launch) => {
                Wording::of_launch(launch.why, launch.resumes.is_some(), launch.starts_over, is_other.as_deref(), &view)
            }
            None => Wording::of_keeping(keeping, name, &self.keep.sessions[name].record, now),
        };
        if is_news && (launch.is_some() || !matches!(keeping, Keeping::Running | Keeping::Exited)) {
            self.write_journal(&view, &wording);
            self.clients.report_decision(None, &view);
        }
        for waiter in waiters.iter().filter(|_| is_news || succeeded.is_some()) {
            _ = waiter.try_send(match succeeded {
                Some(succeeded) => Response::outcome(view.clone(), succeeded, wording.clone()),
                None => Response::Decision(view.clone().into()),
            });
        }
    }

    /// Ends each server of ours in which nothing runs or will. That of a stuck session stays, to show its last screen.
    fn close_empty_servers(&mut self) {
        for slot in
            self.servers.values_mut().filter(|slot| !slot.is_scanning && !slot.is_closing && slot.error.is_none())
        {
            let Some(name) = self.paths.owner_of(&slot.socket) else { continue };
            if self.keep.sessions.get(name).is_some_and(|kept| !matches!(kept.keeper.life.phase, Phase::Stopped(_))) {
                continue;
            }
            if slot.listing.is_none() {
                _ = std::fs::remove_file(&slot.socket);
            } else if slot.is_empty() {
                slot.is_closing = true;
                let (tmux, socket, inbox) = (self.settings.tmux.clone(), slot.socket.clone(), self.inbox.clone());
                spawn_local(async move {
                    own::close(tmux, socket.clone()).await;
                    _ = inbox.send(Input::Closed(socket));
                });
            }
        }
    }

    pub(in crate::watcher) fn handle_closed(&mut self, socket: &std::path::Path) {
        for slot in self.servers.values_mut().filter(|slot| slot.socket == socket) {
            (slot.is_closing, slot.is_scanning) = (false, true);
            slot.server.send(tmux::Request::Scan);
        }
    }
}
