//! What a pane shows in the status.

use super::Watched;
use crate::claude::{Composer, Reading};
use crate::core::{Hold, Link, Moment, Network, Reason, Rules, screen_hold};
use crate::host;
use crate::report::{Activity, HoldView, LinkState, SessionView, Wording};

pub(super) type Outline = (Reason, Link, Option<Hold>, Option<Composer>, [bool; 5]);

impl Watched {
    /// Whether anything that its view shows may have changed since the last call.
    pub fn take_news(&mut self) -> bool {
        let Reading { composer, work, dialog, usage_limit, .. } = &self.reading;
        let shown = [composer.is_some(), work.is_some(), dialog.is_some(), usage_limit.is_some(), self.has_fault];
        let outline =
            Some((self.reason, self.policy.link(), screen_hold(&self.reading), self.reading.composer(), shown));
        std::mem::replace(&mut self.outline, outline) != outline
    }

    /// The policy's reason, unless there is something more basic to say.
    pub fn shown_reason(&self) -> Reason {
        match self.reason {
            _ if !self.is_alive() => Reason::Held(Hold::DeadPane),
            Reason::LinkUnknown if !self.reading.is_readable() => Reason::Held(Hold::Unreadable),
            reason => reason,
        }
    }

    pub fn view(&self, socket: &str, now: Moment, rules: &Rules) -> SessionView {
        let (file, reading, reason) = (self.witnesses.file.as_ref(), &self.reading, self.shown_reason());
        let status = file.and_then(|file| file.status);
        let Wording { code, mut detail, fix } = Wording::of_reason(reason, &self.name, now);
        if reading.usage_limit.is_some() {
            detail += " It is waiting out a usage limit.";
        }
        if reason == Reason::Connected && !reading.is_readable() {
            detail += " panekeep cannot read this screen, so it could not re-arm here.";
        }
        let cwd = || Some(host::cwd(self.claude.id.pid)?.to_string_lossy().into_owned());
        let base = SessionView::named(&self.name).with_file(file);
        SessionView {
            socket: Some(socket.into()),
            pane: Some(self.pane.id.to_string()),
            pid: Some(self.claude.id.pid),
            cwd: base.cwd.clone().or_else(cwd),
            // A dead pane keeps its last frame, indicator and all.
            link: if self.is_alive() { self.policy.link().into() } else { LinkState::Unknown },
            activity: match self.is_alive() {
                true => (reading.is_readable() || status.is_some()).then(|| Activity::of(reading, status)),
                false => Some(Activity::Down),
            },
            composer: reading.composer().filter(|_| self.is_alive()).into(),
            dialog: reading.dialog.is_some(),
            usage_limit: reading.usage_limit.is_some(),
            paused: self.policy.is_paused(),
            attempts: self.policy.attempts(),
            needs_you: reason.needs_owner(),
            action: Wording::action(reason),
            reason: code,
            fix,
            detail,
            next_in: reason.until().or(self.policy.paused_until()).map(|until| until.seconds_since(now)),
            hold: self.policy.would_hold(&self.facts(false, Network::default()), now, rules).map(|hold| {
                let Wording { code, detail, .. } = Wording::of_hold(hold);
                HoldView { reason: code, detail }
            }),
            ..base
        }
    }
}
