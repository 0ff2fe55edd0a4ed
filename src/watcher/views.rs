//! Puts panes, kept sessions and sessions outside tmux into one snapshot.

use std::collections::BTreeSet;
use std::path::PathBuf;

use super::clock;
use super::event_loop::{Role, Watcher};
use super::keep::Kept;
use super::servers::PaneKey;
use super::watched::Watched;
use crate::claude::process::Claude;
use crate::claude::session_file::{self, Driver, SessionFile};
use crate::code::Code;
use crate::core::{Moment, RevivalState};
use crate::host;
use crate::report::{Action, Activity, ServerView, SessionView, Snapshot, WatcherView, Wording};
use crate::text::printable;

impl Watcher {
    pub fn snapshot(&mut self, sockets: &[PathBuf]) -> Snapshot {
        self.servers.values_mut().flat_map(|slot| slot.panes.values_mut()).for_each(|pane| pane.check_process());
        let is_shown = |socket: &PathBuf| sockets.is_empty() || sockets.contains(socket);
        let slots = self
            .servers
            .values()
            .filter(|slot| is_shown(&slot.socket) && (slot.listing.is_some() || slot.error.is_some()));
        let servers = slots.map(|slot| ServerView {
            socket: slot.socket_name(),
            tmux: slot.listing.as_ref().map(|(listing, _)| listing.version.clone()),
            feed: slot.listing.as_ref().map(|&(_, feed)| feed),
            error: slot.error.clone(),
        });
        let now = clock::now();
        let outside =
            self.outside_sessions().into_iter().map(|(name, claude, file)| outside_view(&name, claude.id.pid, &file));
        let mut sessions: Vec<SessionView> = self.watched_views(now).into_iter().chain(outside).collect();
        sessions
            .retain(|view| sockets.is_empty() || view.socket.as_ref().is_some_and(|socket| is_shown(&socket.into())));
        sessions.sort_by(|a, b| a.name.cmp(&b.name));
        let watcher = (self.role == Role::Watch).then(|| WatcherView {
            running: true,
            pid: Some(std::process::id()),
            version: Some(env!("CARGO_PKG_VERSION").into()),
            program: Some(self.program.to_string_lossy().into_owned()),
            build: self.build.clone(),
        });
        Snapshot { version: 1, watcher: watcher.unwrap_or_default(), servers: servers.collect(), sessions }
    }

    /// Every session that is in a pane, or kept.
    pub fn watched_views(&self, now: Moment) -> Vec<SessionView> {
        let unkept = self.all_panes().filter(|&(at, _, pane)| self.keeper_of(at, pane).is_none());
        let kept =
            self.keep.sessions.keys().chain(self.keep.damaged.keys()).filter_map(|name| self.kept_view(name, now));
        unkept.filter_map(|(at, ..)| self.pane_view(at, now)).chain(kept).collect()
    }

    pub fn view(&self, at: PaneKey, now: Moment) -> Option<SessionView> {
        let pane = self.servers.get(&at.0)?.panes.get(&at.1)?;
        self.keeper_of(at, pane).map_or_else(|| self.pane_view(at, now), |name| self.kept_view(name, now))
    }

    fn keeper_of<'a>(&self, at: PaneKey, pane: &'a Watched) -> Option<&'a str> {
        pane.kept.as_deref().filter(|&name| self.keep.sessions.get(name).is_some_and(|kept| kept.at == Some(at)))
    }

    fn pane_view(&self, (server, pane): PaneKey, now: Moment) -> Option<SessionView> {
        let slot = self.servers.get(&server)?;
        let pane = slot.panes.get(&pane)?;
        let mut view = pane.view(&slot.socket_name(), now, &self.settings.rules);
        if pane.has_fault {
            view.say(Wording::of_fault(), Action::None, true);
        }
        // What stops every key matters more than what the policy would like to do.
        let cannot_store =
            self.store_error.as_ref().filter(|_| view.action != Action::None).map(|error| (Code::CannotStore, error));
        if let Some((code, error)) = slot.error.as_ref().map(|error| (Code::TmuxError, error)).or(cannot_store) {
            view.say(Wording::new(code, format!("Hands off: {error}.")), Action::None, false);
        }
        Some(view)
    }

    pub fn kept_view(&self, name: &str, now: Moment) -> Option<SessionView> {
        let Some(kept) = self.keep.sessions.get(name) else {
            let mut view = SessionView { kept: true, ..SessionView::named(name) };
            view.say(Wording::of_damage(self.keep.damaged.get(name)?, name), Action::None, true);
            return Some(view);
        };
        let run = kept.record.run.as_ref();
        let in_pane =
            kept.at.and_then(|at| self.pane_view(at, now)).filter(|view| view.activity != Some(Activity::Down));
        let outside = || {
            Some(outside_view(
                name,
                run?.process.pid,
                kept.witnesses.file.as_ref().filter(|_| run.is_some_and(|run| run.place.is_none()))?,
            ))
        };
        let down = self.down_view(name, kept);
        let live = in_pane.or_else(outside).filter(|_| kept.keeping != RevivalState::Exited);
        let is_live = live.is_some();
        let mut view = match live {
            Some(live) => SessionView {
                name: down.name,
                kept: true,
                title: down.title,
                conversation: live.conversation.clone().or(down.conversation),
                ..live
            },
            None => down,
        };
        if kept.keeping != RevivalState::Running || !is_live {
            let wording = Wording::of_keeping(kept.keeping, name, &kept.record, now);
            view.say(wording, Wording::action_of_keeping(kept.keeping), kept.keeping.needs_owner());
            let is_timed = matches!(kept.keeping, RevivalState::Waiting { .. } | RevivalState::Paused);
            view.next_in = kept.wake_at.filter(|_| is_timed).map(|at| at.seconds_since(now));
        }
        if kept.awaits_restart_for_link && kept.keeping == RevivalState::Running && !kept.keeper.life.is_paused {
            let hold = view.hold.as_ref().map(|hold| hold.detail.as_str()).unwrap_or_default();
            view.detail =
                format!("Claude Code will not connect again until it restarts, which it will once it is free. {hold}");
        }
        if let Some(id) = kept.record.lost_conversation.as_ref().filter(|_| !view.needs_you) {
            view.say(Wording::of_lost_conversation(id, name), Action::None, true);
        }
        if let Some(error) = &kept.save_error {
            view.say(
                Wording::new(Code::CannotStore, format!("It may not come back as it is now: {error}.")),
                Action::None,
                true,
            );
        }
        view.paused |= kept.keeper.life.is_paused;
        Some(view)
    }

    /// What its record alone says of a kept session.
    pub fn down_view(&self, name: &str, kept: &Kept) -> SessionView {
        let (record, own_socket) = (&kept.record, self.paths.own_socket(name));
        let running = record.run.as_ref().filter(|_| kept.keeping != RevivalState::Exited);
        let last_frame = self.slot_at(&own_socket).and_then(|(_, slot)| slot.kept_pane());
        let place = running.and_then(|run| run.place.as_ref()).map(|place| (&place.socket, place.pane));
        let (socket, pane) = place.or(last_frame.map(|pane| (&own_socket, pane))).unzip();
        SessionView {
            kept: true,
            title: Some(record.recipe.title.clone()).filter(|title| !title.is_empty()),
            socket: socket.map(|socket| socket.to_string_lossy().into_owned()),
            pane: pane.map(|pane| pane.to_string()),
            pid: running.map(|run| run.process.pid),
            cwd: Some(record.recipe.folder.to_string_lossy().into_owned()),
            conversation: record.conversation.clone(),
            activity: running.is_none().then_some(Activity::Down),
            ..SessionView::named(name)
        }
    }

    /// Sessions that only Claude Code's files tell us of, each with a name that no other session has.
    pub fn outside_sessions(&self) -> Vec<(String, Claude, SessionFile)> {
        let mut sessions: Vec<(String, Claude, SessionFile)> = Vec::new();
        let kept = self.keep.sessions.values().flat_map(Kept::pids);
        let known: BTreeSet<u32> = self.all_panes().map(|(.., pane)| pane.claude.id.pid).chain(kept).collect();
        for config_dir in self.config_dirs().into_iter().filter(|_| self.finds_all()) {
            let others = session_file::pids(&config_dir).filter(|pid| !known.contains(pid));
            for id in others.filter_map(|pid| Some(host::process(pid)?.id)) {
                let claude = Claude { id, config_dir: config_dir.clone() };
                let Some(file) = claude.file().filter(|file| file.driver != Driver::Program) else { continue };
                let name = printable(&claude.name(&file));
                let is_taken = self.keep.has_name(&name)
                    || self.all_panes().any(|(.., pane)| pane.name == name)
                    || sessions.iter().any(|(other, ..)| *other == name);
                sessions.push((if is_taken { format!("{name}-{}", id.pid) } else { name }, claude, file));
            }
        }
        sessions
    }
}

fn outside_view(name: &str, pid: u32, file: &SessionFile) -> SessionView {
    let mut view = SessionView {
        pid: Some(pid),
        link: (&file.bridge).into(),
        activity: file.status.map(|status| Activity::of(&Default::default(), Some(status))),
        ..SessionView::named(name).with_file(Some(file))
    };
    view.say(Wording::of_outside(file.driver), Action::None, false);
    view
}
