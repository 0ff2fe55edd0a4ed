//! What commands ask of the watcher, whether it runs in their process or in another.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use super::clients::Responder;
use super::clock;
use super::event_loop::{Role, Watcher};
use super::servers::PaneKey;
use crate::policy::{Hold, Reason};
use crate::report::{ServerView, SessionView, Snapshot, WatcherView, Wording};
use crate::screen::cast;
use crate::tmux;

#[derive(Debug, Serialize, Deserialize)]
pub struct Request {
    pub ask: Ask,
    /// Only these servers count. Empty for all.
    pub sockets: Vec<PathBuf>,
    pub dry_run: bool,
}

#[derive(Debug, Serialize, Deserialize)]
pub enum Ask {
    Status,
    /// The status once no recovery is under way or about to be, after an `Outcome` for each that ends.
    Settle,
    /// A `Decision` for each session, and another whenever one changes.
    Decisions,
    Rearm {
        target: String,
    },
    Pause {
        target: String,
        duration: Option<Duration>,
    },
    Unpause {
        target: String,
    },
    /// The session's `Decision` if the pane has one, then `Frame`s: of the screen as it is, and with `follow` as it changes.
    Screen {
        target: String,
        follow: bool,
    },
}

#[derive(Debug, Serialize, Deserialize)]
pub enum Response {
    Snapshot(Snapshot),
    Decision(Box<SessionView>),
    Outcome { session: Box<SessionView>, succeeded: bool, outcome: String, detail: String },
    Frame(cast::Event),
    Error(String),
}

impl Watcher {
    pub(super) fn handle_request(&mut self, request: Request, responder: Responder) {
        // The pane that someone names may be newer than our last scan.
        if !matches!(request.ask, Ask::Status | Ask::Settle | Ask::Decisions) && self.role == Role::Watch {
            self.scan_everything();
            self.servers.values_mut().for_each(|slot| slot.is_scanning |= slot.error.is_none());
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
            self.watched(at).into_iter().for_each(|pane| pane.policy.stop_insisting());
        }
        if self.clients.queue.is_empty() {
            return;
        }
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
        let is_imminent = |reason| matches!(reason, Reason::WindDown { .. } | Reason::Held(Hold::Streaming { .. }));
        let is_waiting = self.all_panes().any(|(_, slot, pane)| slot.error.is_none() && is_imminent(pane.reason));
        self.store_error.is_none() && (self.is_typing() || is_waiting)
    }

    fn answer(&mut self, request: Request, responder: &Responder) -> Result<()> {
        let Request { ask, sockets, dry_run } = request;
        let respond = |response| _ = responder.try_send(response);
        let now = clock::now();
        match ask {
            Ask::Status | Ask::Settle => respond(Response::Snapshot(self.snapshot(&sockets))),
            Ask::Decisions => {
                self.snapshot(&sockets).sessions.into_iter().for_each(|view| respond(Response::Decision(view.into())));
                self.clients.add_follower(responder.clone(), sockets);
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
                    pane.policy.insist(now);
                    // So that even an unchanged reason reaches the one who asked.
                    pane.announced = None;
                }
                self.decide(at, None, now);
            }
            Ask::Pause { target, duration } => {
                let at = self.resolve(&target, &sockets, false)?;
                let until = duration.map(|duration| now + duration);
                let said = |name: &str| Wording::of_reason(Reason::Paused { until }, name, now);
                respond(self.change_pause(at, dry_run, said, |policy| policy.pause(until))?);
            }
            Ask::Unpause { target } => {
                let at = self.resolve(&target, &sockets, false)?;
                let said = |_: &str| Wording { code: "unpaused", detail: "Not paused.".into() };
                respond(self.change_pause(at, dry_run, said, |policy| policy.unpause())?);
            }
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

    fn check_reachable(&self, at: PaneKey) -> Result<()> {
        let slot = &self.servers[&at.0];
        let has_no_screen = (!slot.panes[&at.1].has_screen()).then(|| Wording::of_hold(Hold::Unreadable).detail);
        slot.error
            .clone()
            .or(self.store_error.clone())
            .or(has_no_screen)
            .map_or(Ok(()), |error| Err(anyhow::anyhow!(error)))
    }

    fn preview_rearm(&mut self, at: PaneKey) -> Option<Response> {
        let (now, online_since, rules) = (clock::now(), self.online_since(), self.settings.rules);
        let session = self.view(at, now)?;
        let pane = self.watched(at)?;
        let mut policy = pane.policy.clone();
        policy.insist(now);
        let reason = policy.decide(&pane.facts(false, online_since), now, &rules).reason;
        let succeeded = !matches!(reason, Reason::Held(hold) if hold.until().is_none());
        Some(Response::outcome(session, succeeded, Wording::of_reason(reason, &pane.name, now)))
    }

    fn change_pause(
        &mut self,
        at: PaneKey,
        dry_run: bool,
        said: impl Fn(&str) -> Wording,
        change: impl Fn(&mut crate::policy::Session),
    ) -> Result<Response> {
        let now = clock::now();
        if !dry_run {
            self.watched(at).into_iter().for_each(|pane| change(&mut pane.policy));
            self.remember(at);
            self.decide(at, None, now);
            anyhow::ensure!(self.store(), "{}", self.store_error.clone().unwrap_or_default());
        }
        let session = self.view(at, now).context("the session has ended")?;
        let wording = said(&session.name);
        if !dry_run {
            self.write_journal(&session, &wording);
        }
        Ok(Response::outcome(session, true, wording))
    }

    fn snapshot(&mut self, sockets: &[PathBuf]) -> Snapshot {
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
        let panes = self.all_panes().filter(|(_, slot, _)| is_shown(&slot.socket));
        let mut sessions: Vec<SessionView> = panes.filter_map(|(at, ..)| self.view(at, now)).collect();
        sessions.sort_by(|a, b| a.name.cmp(&b.name));
        let pid = (self.role == Role::Watch).then(std::process::id);
        Snapshot {
            version: 1,
            watcher: WatcherView { running: pid.is_some(), pid },
            servers: servers.collect(),
            sessions,
        }
    }
}

impl Response {
    pub(super) fn outcome(session: SessionView, succeeded: bool, wording: Wording) -> Self {
        Self::Outcome { session: session.into(), succeeded, outcome: wording.code.into(), detail: wording.detail }
    }
}
