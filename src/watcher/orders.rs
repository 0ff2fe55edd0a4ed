//! The owner's commands for one pane.

use std::path::PathBuf;

use anyhow::{Context, Result};

use super::event_loop::Watcher;
use super::keep::Asker;
use super::servers::PaneKey;
use super::{Response, clock};
use crate::code::Code;
use crate::core::{Content, Hold, Moment, Reason};
use crate::host;
use crate::report::Wording;
use crate::text::shell_word;

impl Watcher {
    pub(super) fn check_reachable(&self, at: PaneKey) -> Result<()> {
        let slot = &self.servers[&at.0];
        let has_no_screen = (!slot.panes[&at.1].has_screen()).then(|| Wording::of_hold(Hold::Unreadable).detail);
        self.check_typist(at)?;
        slot.error
            .clone()
            .or(self.store_error.clone())
            .or(has_no_screen)
            .map_or(Ok(()), |error| Err(anyhow::anyhow!(error)))
    }

    /// The other watcher would not hear of an order that this one took.
    fn check_typist(&self, (server, pane): PaneKey) -> Result<()> {
        let has_other = self.servers[&server].panes.get(&pane).is_some_and(|pane| pane.pane.has_other_typist);
        anyhow::ensure!(!has_other, Wording::of_hold(Hold::OtherTypist).detail);
        Ok(())
    }

    pub(super) fn preview_rearm(&mut self, at: PaneKey) -> Option<Response> {
        let (now, rules) = (clock::now(), self.settings.rules);
        let network = self.network(now);
        let session = self.view(at, now)?;
        let pane = self.watched(at)?;
        let mut policy = pane.policy.clone();
        policy.force(now);
        let reason = policy.decide(&pane.facts(false, network), now, &rules).reason;
        let succeeded = !matches!(reason, Reason::Held(hold) if hold.until().is_none());
        Some(Response::outcome(session, succeeded, Wording::of_reason(reason, &pane.name, now)))
    }

    /// `pause` is `None` to end one, and otherwise holds when it ends by itself.
    pub(super) fn change_pause(
        &mut self,
        target: &str,
        sockets: &[PathBuf],
        dry_run: bool,
        pause: Option<Option<Moment>>,
    ) -> Result<Response> {
        let now = clock::now();
        let at = match self.resolve(target, sockets, false) {
            Err(_) if self.keep.sessions.contains_key(target) => None,
            at => Some(at?),
        };
        at.filter(|_| pause.is_some()).map_or(Ok(()), |at| self.check_typist(at))?;
        let kept = at.map_or(Some(target.to_owned()), |at| self.watched(at)?.kept.clone());
        if !dry_run {
            if let Some(name) = &kept {
                self.keep
                    .sessions
                    .get_mut(name)
                    .into_iter()
                    .for_each(|kept| kept.keeper.pause(pause.is_some(), pause.flatten()));
                self.tend(name, false, now);
            }
            if let Some((at, pane)) = at.and_then(|at| Some((at, self.watched(at)?))) {
                match pause {
                    Some(until) => pane.policy.pause(until),
                    None => pane.policy.unpause(),
                }
                self.remember(at);
                self.decide(at, None, now);
            }
            anyhow::ensure!(self.store(), "{}", self.store_error.clone().unwrap_or_default());
        }
        let session =
            at.map_or_else(|| self.kept_view(target, now), |at| self.view(at, now)).context("the session has ended")?;
        let wording = match pause {
            Some(until) => Wording::of_reason(Reason::Paused { until }, &session.name, now),
            None => Wording::new(Code::Unpaused, "Not paused."),
        };
        if !dry_run {
            self.write_journal(&session, &wording);
        }
        Ok(Response::outcome(session, true, wording))
    }

    pub(super) fn send(&mut self, target: &str, content: Content, asker: &Asker) -> Result<()> {
        let (now, rules, at) = (clock::now(), self.settings.rules, self.resolve(target, asker.sockets, false)?);
        self.check_reachable(at)?;
        let respond = |response| _ = asker.responder.try_send(response);
        let session = self.view(at, now).context("the session has ended")?;
        match (&content, &session.hold) {
            (Content::Keys(_), _) => {
                respond(Response::Note(format!("To take over: panekeep attach {}", shell_word(&session.name))))
            }
            (_, Some(hold)) => respond(Response::Note(format!("Not free yet. {}", hold.detail))),
            _ => {}
        }
        if asker.dry_run {
            respond(Response::outcome(session, true, Wording::of_intent(Code::Sent)));
            return Ok(());
        }
        // A session that waited for its own message would never be idle.
        let is_own_turn = host::ancestry(asker.pid).any(|process| Some(process.id.pid) == session.pid);
        let id = self.clients.add_sender(at, (!is_own_turn).then(|| asker.responder.clone()));
        respond(if is_own_turn { Response::outcome(session, true, Wording::of_queued()) } else { Response::Accepted });
        self.watched(at).into_iter().for_each(|pane| {
            pane.policy.send(
                crate::core::MessageId::Client(crate::core::ClientId(id)),
                content.clone(),
                now + rules.send_expires_after,
                now,
            )
        });
        self.decide(at, None, now);
        Ok(())
    }
}
