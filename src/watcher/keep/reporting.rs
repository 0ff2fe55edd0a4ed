//! Tells the journal and waiting commands what has become of a kept session.

use super::Kept;
use crate::core::{ExitCause, Moment, Obstacle, RevivalState};
use crate::report::{Risk, Wording};
use crate::watcher::Response;
use crate::watcher::event_loop::{Role, Watcher};

impl Watcher {
    /// Tells those who have just asked for a session to be kept what would keep it from coming back as it is.
    fn advise(&mut self, name: &str, now: Moment) {
        let is_ready =
            |kept: &&mut Kept| !kept.advisees.is_empty() && (self.role != Role::Watch || !kept.awaits_login());
        let Some(kept) = self.keep.sessions.get_mut(name).filter(is_ready) else { return };
        let (advisees, risks) = (std::mem::take(&mut kept.advisees), Risk::all_of(name, &kept.record));
        let wording = Wording::of_kept_record(&kept.record);
        for (responder, is_keep) in advisees {
            for risk in &risks {
                _ = responder.try_send(Response::Note(format!("{} {}", risk.problem, risk.fix)));
            }
            if let Some(view) = self.kept_view(name, now).filter(|_| is_keep) {
                _ = responder.try_send(Response::outcome(view, true, wording.clone()));
            }
        }
    }

    /// Journals a change, confirms a launch, and answers the commands that wait for either.
    pub(super) fn report_keeping(&mut self, name: &str, now: Moment) {
        self.advise(name, now);
        let is_server_open = self.slot_at(&self.paths.own_socket(name)).is_some_and(|(_, slot)| slot.is_empty());
        let Some(kept) = self.keep.sessions.get_mut(name) else { return };
        let keeping = kept.keeping;
        let is_news = kept.announced.replace(keeping).is_none_or(|before| !before.is_like(keeping));
        if !is_news && kept.waiters.is_empty() {
            return;
        }
        self.alerts.review_soon(now);
        self.clients.has_news |= is_news;
        let launch = kept.launch.take_if(|_| keeping == RevivalState::Running);
        let is_other = launch
            .as_ref()
            .and_then(|launch| launch.resumes.clone())
            .filter(|id| Some(id) != kept.record.conversation.as_ref());
        let succeeded = match keeping {
            RevivalState::Running => Some(is_other.is_none()),
            RevivalState::Stopped(why) => (!is_server_open).then_some(why == ExitCause::Asked),
            RevivalState::Offline | RevivalState::Blocked(Obstacle::OpenElsewhere) => Some(true),
            RevivalState::Waiting { why, .. } if why != ExitCause::Asked => Some(false),
            _ => keeping.needs_owner().then_some(false),
        };
        // `new` leaves at its outcome, and must first hear the advice.
        let succeeded = succeeded.filter(|_| kept.advisees.is_empty());
        if keeping == RevivalState::Running && !kept.advisees.is_empty() && !kept.waiters.is_empty() {
            (kept.launch, kept.announced) = (launch, None);
            return;
        }
        let waiters = if succeeded.is_some() { std::mem::take(&mut kept.waiters) } else { kept.waiters.clone() };
        let Some(view) = self.kept_view(name, now) else { return };
        let wording = match &launch {
            Some(launch) => {
                Wording::of_launch(launch.why, launch.resumes.is_some(), launch.starts_over, is_other.as_deref(), &view)
            }
            None => Wording::of_keeping(keeping, name, &self.keep.sessions[name].record, now),
        };
        if is_news && (launch.is_some() || !matches!(keeping, RevivalState::Running | RevivalState::Exited)) {
            self.write_journal(&view, &wording);
            self.clients.report_decision(None, &view);
        }
        for waiter in
            waiters.iter().filter(|_| succeeded.is_some() || (is_news && !matches!(keeping, RevivalState::Stopped(_))))
        {
            _ = waiter.try_send(match succeeded {
                Some(succeeded) => Response::outcome(view.clone(), succeeded, wording.clone()),
                None => Response::Decision(view.clone().into()),
            });
        }
    }
}
