//! Asks the keeper about a kept session, and carries out its answer.

use std::process::Stdio;
use std::time::Duration;

use rustix::process::Signal;

use super::kept::Kept;
use super::launch::twin_of;
use crate::core::{ExitCause, Hold, Link, Moment, Obstacle, Order, Phase, RevivalState, Vitals};
use crate::watcher::containment::contain;
use crate::watcher::event_loop::{Role, Watcher};
use crate::watcher::servers::Slot;

const TWIN_POLL: Duration = Duration::from_secs(1);
const SAVE_RETRY: Duration = Duration::from_secs(2);

impl Watcher {
    pub(in crate::watcher) fn tend_all(&mut self, now: Moment) {
        let is_all = std::mem::take(&mut self.keep.needs_tending);
        if self.role == Role::Record {
            return;
        }
        let has_news = std::mem::take(&mut self.keep.has_server_news) || is_all;
        if has_news {
            self.adopt_all();
        }
        if is_all {
            self.find_duplicates();
        }
        let due = self.keep.sessions.iter().filter(|(_, kept)| is_all || kept.wake_at.is_some_and(|at| now >= at));
        for name in due.map(|(name, _)| name.clone()).collect::<Vec<_>>() {
            self.tend(&name, false, now);
        }
        if has_news && self.role.holds_lock() {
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
        kept.wake_at = None;
        contain(|| self.consult_keeper(name, &mut kept, is_fresh, now));
        self.save(name, &mut kept);
        kept.wake_at = kept.wake_at.into_iter().chain(kept.save_error.as_ref().map(|_| now + SAVE_RETRY)).min();
        if kept.awaits_login() {
            self.ask_login();
        }
        self.keep.sessions.insert(name.into(), kept);
        self.finish_yielding(name);
        self.report_keeping(name, now);
    }

    fn consult_keeper(&mut self, name: &str, kept: &mut Kept, is_fresh: bool, now: Moment) {
        let may_act = self.role == Role::Watch || (self.role == Role::Errand && !kept.waiters.is_empty());
        self.recover_launch(name, kept);
        let mut process = kept.live_process(&self.keep.boot);
        self.locate(name, kept);
        match process {
            Some(process) => self.follow_process(name, kept, process, now),
            None if may_act && !kept.keeper.is_launching() => self.hold_inquest(name, kept, now),
            None => {}
        }
        process = process.filter(|_| kept.record.run.is_some());
        // What to launch into depends on how its server stands.
        let is_server_changing =
            self.slot_at(&self.paths.own_socket(name)).is_some_and(|(_, slot)| slot.is_scanning || slot.is_closing);
        let is_due = matches!(kept.keeper.life.phase, Phase::Due(_));
        if kept.waiters.extract_if(.., |waiter| waiter.is_closed()).count() > 0 && kept.waiters.is_empty() {
            kept.keeper.cancel_restart();
        }
        if matches!(kept.keeper.life.phase, Phase::Ending { .. }) {
            self.save(name, kept);
        }
        if kept.keeper.life.phase == Phase::Due(ExitCause::Yielded) {
            // The other process is about to be adopted.
        } else if matches!(kept.keeper.life.phase, Phase::Ending { .. }) && kept.save_error.is_some() {
            // The next watcher would take this death for one to undo, so no signal is sent until the intent is stored.
            kept.wake_at = Some(now + SAVE_RETRY);
        } else if is_due
            && kept.keeping == RevivalState::Blocked(Obstacle::OpenElsewhere)
            && twin_of(&kept.record).is_some()
        {
            // Much cheaper than a launch that would only find the same.
            kept.wake_at = Some(now + TWIN_POLL);
        } else if is_due && kept.save_error.is_some() {
            // Claude Code could probably not write its transcript either, and failed launches would end in giving up.
            kept.wake_at = Some(now + SAVE_RETRY);
        } else if is_due && (!may_act || is_server_changing || self.role == Role::Errand) {
            if let (Phase::Due(why), false) = (kept.keeper.life.phase, self.role == Role::Watch) {
                kept.keeping = RevivalState::Waiting { why, until: now };
            }
        } else {
            let vitals = process.map(|_| self.vitals(name, kept, is_fresh && may_act, now));
            kept.awaits_restart_for_link =
                vitals.is_some_and(|vitals| vitals.is_link_disabled && !vitals.cannot_return);
            let network = self.network(now);
            let ruling = kept.keeper.decide(vitals, &network, self.keep.next_turn, now);
            kept.keeping = ruling.keeping;
            if let (Some(launch), RevivalState::StartupDialog) = (&mut kept.launch, kept.keeping) {
                launch.has_asked_owner = true;
            }
            kept.wake_at = kept.wake_at.into_iter().chain(ruling.wake_at).min();
            if let Some(order) = ruling.order.filter(|_| may_act) {
                self.carry_out(order, name, kept, now);
            }
        }
    }

    fn vitals(&self, name: &str, kept: &Kept, is_fresh: bool, now: Moment) -> Vitals {
        let place = kept.record.run.as_ref().and_then(|run| run.place.as_ref());
        let is_ours = self.runs_on_own_server(name, kept);
        let duplicate = kept.duplicate.as_ref().filter(|other| other.id.look_up().is_some());
        let (has_duplicate, may_yield) =
            (duplicate.is_some(), is_ours && duplicate.is_some_and(|other| kept.may_yield_to(other)));
        let pane = kept.at.and_then(|(key, id)| self.servers.get(&key)?.panes.get(&id)).filter(|pane| pane.is_alive());
        let Some(pane) = pane else {
            // A pane that we cannot see may hold a draft.
            let from_file = kept.vitals_from_file();
            return Vitals {
                is_ours,
                has_duplicate,
                may_yield,
                hold: from_file.hold.or(place.map(|_| Hold::Unreadable)),
                ..from_file
            };
        };
        let has_link = match pane.policy.link() {
            Link::Active => pane.file().is_none_or(|file| file.url().is_some()),
            Link::Failed { .. } => true,
            _ => !kept.record.recipe.wants_link,
        };
        let has_started = has_link && pane.file().is_some() && pane.reading().composer.is_some();
        let of_pane = pane.policy.vitals(&pane.facts(is_fresh, self.network(now)), now, &self.settings.rules);
        // This reads files, so it is asked only when a restart is in question.
        let cannot_return = (of_pane.is_frozen || of_pane.is_link_disabled) && !kept.can_return();
        Vitals { is_ours, has_started, has_duplicate, may_yield, cannot_return, ..of_pane }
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
                let (job, recipe) = (kept.record.run.as_ref().and_then(|run| run.job.as_ref()), &kept.record.recipe);
                if let (Some(job), Order::Terminate) = (job, order) {
                    // The background service would undo a signal.
                    let mut stop =
                        tokio::process::Command::new(recipe.program.as_ref().unwrap_or(&self.settings.claude));
                    stop.args(["stop", job]).envs(recipe.config_dir.iter().map(|dir| ("CLAUDE_CONFIG_DIR", dir)));
                    _ = stop.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null()).spawn();
                    return;
                }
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
}
