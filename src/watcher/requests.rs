//! What commands ask of the watcher, whether it runs in their process or in another.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use super::clients::Responder;
use super::clock;
use super::event_loop::{Role, Watcher};
use super::keep::{Asker, Manage};
use super::servers::PaneKey;
use crate::policy::{Content, Hold, Keeping, Reason};
use crate::report::{OutcomeView, SessionView, Snapshot, Wording};
use crate::screen::cast;
use crate::tmux;

#[derive(Serialize, Deserialize)]
pub struct Request {
    pub ask: Ask,
    /// Only these servers count. Empty for all.
    pub sockets: Vec<PathBuf>,
    pub dry_run: bool,
    /// The process that asks, which may be running inside a session.
    pub pid: u32,
}

#[derive(Serialize, Deserialize)]
pub enum Ask {
    Status,
    /// The status once no recovery is under way or about to be, after an `Outcome` for each that ends.
    Settle,
    /// A `Decision` for each session, and another whenever one changes.
    Decisions,
    /// A `Changed` now, and whenever the status or the journal may have.
    Changes,
    Page,
    Manage(Manage),
    Send {
        target: String,
        content: Content,
    },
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

#[derive(Serialize, Deserialize)]
pub enum Response {
    Changed,
    Page(crate::web::Address),
    Snapshot(Snapshot),
    Decision(Box<SessionView>),
    Outcome(Box<OutcomeView>),
    Note(String),
    /// The outcome may be a long time coming.
    Accepted,
    Frame(cast::Event),
    Error(String),
}

impl Watcher {
    pub(super) fn handle_request(&mut self, request: Request, responder: Responder) {
        match request.ask {
            _ if self.role != Role::Watch => {}
            Ask::Status | Ask::Settle | Ask::Decisions | Ask::Changes | Ask::Page => self.refresh_names(clock::now()),
            // The pane that someone names may be newer than our last scan.
            _ => {
                self.scan_everything();
                self.servers.values_mut().for_each(|slot| slot.is_scanning |= slot.error.is_none());
            }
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
        self.clients.drop_senders(|(key, id)| {
            self.servers.get(&key).and_then(|slot| slot.panes.get(&id)).is_some_and(|pane| pane.policy.has_messages())
        });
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
        let is_imminent = |reason| matches!(reason, Reason::WindDown { .. } | Reason::Held(Hold::Streaming { .. }));
        let is_waiting = self.all_panes().any(|(_, slot, pane)| slot.error.is_none() && is_imminent(pane.reason));
        let is_reviving = |keeping| {
            matches!(keeping, Keeping::Starting | Keeping::Exited | Keeping::Ending | Keeping::Waiting { .. })
        };
        self.store_error.is_none()
            && (self.is_typing() || is_waiting || self.keep.sessions.values().any(|kept| is_reviving(kept.keeping)))
    }

    fn answer(&mut self, request: Request, responder: &Responder) -> Result<()> {
        let Request { ask, sockets, dry_run, pid } = request;
        let respond = |response| _ = responder.try_send(response);
        let now = clock::now();
        match ask {
            Ask::Status | Ask::Settle => respond(Response::Snapshot(self.snapshot(&sockets))),
            Ask::Decisions => {
                self.snapshot(&sockets).sessions.into_iter().for_each(|view| respond(Response::Decision(view.into())));
                self.clients.add_follower(responder.clone(), sockets);
            }
            Ask::Changes => {
                respond(Response::Changed);
                self.clients.onlookers.push(responder.clone());
            }
            Ask::Page => respond(Response::Page(self.serve_page()?)),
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
                    pane.policy.insist(now);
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

impl Response {
    pub(super) fn outcome(session: SessionView, succeeded: bool, wording: Wording) -> Self {
        Self::Outcome(
            OutcomeView { succeeded, dry_run: false, outcome: wording.code.into(), detail: wording.detail, session }
                .into(),
        )
    }
}
