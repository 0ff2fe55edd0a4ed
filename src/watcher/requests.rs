//! Answers each request, once what it needs is known.

use anyhow::{Context, Result};

use super::clients::Responder;
use super::event_loop::{Role, Watcher};
use super::keep::Asker;
use super::servers::PaneKey;
use super::{Ask, Request, Response, clock};
use crate::core::{Hold, Reason, RevivalState};
use crate::tmux;

impl Watcher {
    pub(super) fn handle_request(&mut self, request: Request, responder: Responder) {
        match request.ask {
            _ if self.role != Role::Watch => {}
            Ask::Changes | Ask::Page => {}
            Ask::Glance => {
                self.refresh_names(false, clock::now());
                _ = responder.try_send(Response::Snapshot(self.snapshot(&request.sockets)));
                return;
            }
            Ask::Status | Ask::Settle | Ask::Decisions => self.refresh_names(true, clock::now()),
            // The pane that someone names may be newer than our last scan.
            _ => self.scan_everything(true),
        }
        self.clients.queue.push((request, responder));
    }

    pub(super) fn serve_clients(&mut self) {
        for server in self.clients.drop_departed(|at| self.servers.get(&at.0).is_some_and(|slot| slot.has_pane(at.1))) {
            self.follow(server);
        }
        let can_answer = |at: PaneKey| {
            self.servers.get(&at.0).is_some_and(|slot| slot.error.is_none() && slot.panes.contains_key(&at.1))
                && self.store_error.is_none()
        };
        for at in self.clients.drop_insisters(can_answer) {
            self.watched(at).into_iter().for_each(|pane| pane.policy.stop_forcing());
        }
        let abandoned = self.clients.drop_senders(|(key, id)| {
            self.servers.get(&key).and_then(|slot| slot.panes.get(&id)).is_some_and(|pane| pane.policy.has_messages())
        });
        for (id, at) in abandoned {
            self.watched(at)
                .into_iter()
                .for_each(|pane| _ = pane.policy.withdraw(crate::core::MessageId::Client(crate::core::ClientId(id))));
        }
        if self.clients.queue.is_empty() {
            return;
        }
        self.servers.values_mut().flat_map(|slot| slot.panes.values_mut()).for_each(|pane| pane.timers.read.hasten());
        self.fire_pane_timers(clock::now());
        let is_first_look = self.all_panes().any(|(.., pane)| pane.is_looking && !pane.has_screen());
        if is_first_look || self.servers.values().any(|slot| slot.is_scanning) {
            return;
        }
        for (request, responder) in std::mem::take(&mut self.clients.queue) {
            if matches!(request.ask, Ask::Settle) && self.is_recovering() {
                self.clients.queue.push((request, responder));
            } else if let Err(error) = self.answer(request, &responder) {
                _ = responder.try_send(Response::Error(format!("{error:#}")));
            }
        }
    }

    fn is_recovering(&self) -> bool {
        let is_imminent = |reason| {
            matches!(reason, Reason::WindDown { .. } | Reason::Held(Hold::Streaming { .. } | Hold::MaybeDraft))
        };
        let is_waiting = self.all_panes().any(|(_, slot, pane)| slot.error.is_none() && is_imminent(pane.reason));
        let is_reviving = |keeping| {
            matches!(
                keeping,
                RevivalState::Starting | RevivalState::Exited | RevivalState::Ending | RevivalState::Waiting { .. }
            )
        };
        self.store_error.is_none()
            && (self.is_typing() || is_waiting || self.keep.sessions.values().any(|kept| is_reviving(kept.keeping)))
    }

    fn answer(&mut self, request: Request, responder: &Responder) -> Result<()> {
        let Request { ask, sockets, dry_run, pid } = request;
        let respond = |response| _ = responder.try_send(response);
        let now = clock::now();
        match ask {
            Ask::Status | Ask::Glance | Ask::Settle => respond(Response::Snapshot(self.snapshot(&sockets))),
            Ask::Decisions => {
                self.snapshot(&sockets).sessions.into_iter().for_each(|view| respond(Response::Decision(view.into())));
                self.clients.add_follower(responder.clone(), sockets);
            }
            Ask::Changes => {
                respond(Response::Changed);
                self.clients.onlookers.push(responder.clone());
            }
            Ask::Page => respond(Response::Page(self.serve_page_now()?)),
            Ask::Manage(manage) => self.manage(manage, &Asker { responder, sockets: &sockets, pid, dry_run })?,
            Ask::Send { target, content } => {
                self.send(&target, content, &Asker { responder, sockets: &sockets, pid, dry_run })?
            }
            Ask::Rearm { target } if dry_run => {
                let at = self.resolve(&target, &sockets, false)?;
                respond(self.preview_rearm(at).context("the session has ended")?);
            }
            Ask::Rearm { target } => {
                let at = self.resolve(&target, &sockets, false)?;
                self.check_reachable(at)?;
                self.clients.add_insister(at, responder.clone());
                if let Some(pane) = self.watched(at) {
                    pane.policy.force(now);
                    // So that even an unchanged reason reaches the one who asked.
                    pane.announced = None;
                }
                self.decide(at, None, now);
            }
            Ask::Pause { target, duration } => {
                respond(self.change_pause(
                    &target,
                    &sockets,
                    dry_run,
                    Some(duration.map(|duration| now + duration)),
                )?);
            }
            Ask::Unpause { target } => respond(self.change_pause(&target, &sockets, dry_run, None)?),
            Ask::Screen { target, follow } => {
                let at = self.resolve(&target, &sockets, true)?;
                self.view(at, now).into_iter().for_each(|view| respond(Response::Decision(view.into())));
                self.clients.add_viewer(at, follow, responder.clone());
                self.follow(at.0);
                self.servers[&at.0].server.send(tmux::Request::Look { pane: at.1, for_keys: false });
            }
        }
        Ok(())
    }
}
