//! The history that a judgement needs: what the owner has said, and what has been done about it.

use panekeep::claude::{Choice, PanelKind};
use panekeep::core::{Delivery, Outcome};

use super::claude::{Actor, Link, Panel};
use super::process::Death;
use super::{Ms, SECOND};

#[derive(Default)]
pub struct Ledger {
    pub pane: OfPane,
    pub process: OfProcess,
    pub kept: OfKept,
    pub offline_since: Option<Ms>,
    pub has_unseen_step_back: bool,
    pub permits: u32,
    pub last_permit_at: Ms,
    /// When each connection began that the owner did not ask for.
    pub attempts: Vec<Ms>,
}

#[derive(Default)]
pub struct OfPane {
    pub last_key: Option<Ms>,
    pub paused_until: Option<Ms>,
    pub last_attempt: Option<Ms>,
    /// Since the link was last up.
    pub failed_attempts: u32,
    /// The network has been down, or the machine asleep, since some attempt. Each earns one more.
    pub fresh_starts: u32,
    pub pastes: u32,
}

#[derive(Default)]
pub struct OfProcess {
    pub is_insisting: bool,
    /// A recovery that the owner asked for may be finished by the next watcher.
    pub has_free_attempt: bool,
    pub is_permit_free: bool,
    /// From our paste until a stored outcome, nothing tells a person's bare command from ours.
    pub is_recovering: bool,
    has_outcome: bool,
    was_turned_off: bool,
    /// A link that was turned off counts as off until a watcher has seen it up.
    pub is_reopened_unseen: bool,
    /// Keys that tmux did not answer for, and watchers that died.
    pub mishaps: u32,
    pub first_reconnecting: Option<Ms>,
    /// The open confirmation has been on a watcher's screen, and has had no Enter aimed at it.
    pub is_consent_known: bool,
    pub is_consent_answered: bool,
    pub is_declined: bool,
    /// A confirmation has opened, and no watcher has seen the link come up since.
    pub is_consent_in_doubt: bool,
    /// Since our last key, a person has pressed one or a watcher has started two minutes later.
    pub is_panel_in_doubt: bool,
    /// The same since the link went down, or the clock has moved.
    pub is_link_in_doubt: bool,
    pub messages_waiting: u32,
    pub is_message_submitted: bool,
    pub is_message_in_doubt: bool,
    /// `send` has told its caller that it failed, or died, with the text still in the composer.
    pub is_message_orphaned: bool,
}

#[derive(Default)]
pub struct OfKept {
    pub restarts_always: bool,
    pub paused_until: Option<Ms>,
    /// By `stop`.
    pub is_stopped: bool,
    /// By quitting or closing it.
    pub has_left: bool,
    /// A `start` or a `restart` has yet to lead to a launch.
    pub is_start_owed: bool,
    pub may_restart: bool,
    pub may_end_at_once: bool,
    pub terminated_at: Option<Ms>,
    pub is_on_record: bool,
    /// Nothing that is left shows that the death was an accident.
    pub is_death_in_doubt: bool,
    needs_last_frame: bool,
    pub launched_at: Option<Ms>,
    /// In a row.
    pub quick_deaths: u32,
    /// Launches since the owner's last `start`.
    pub launches: u32,
    /// Its turn has frozen, so a restart may be on record.
    pub is_unfreezing: bool,
    pub unfrozen_at: Vec<Ms>,
}

impl Ledger {
    pub fn see_link(&mut self, link: Link, now: Ms, is_watched: bool) {
        let process = &mut self.process;
        if matches!(link, Link::Up | Link::Reconnecting | Link::Off(_)) {
            self.pane.failed_attempts = 0;
            process.is_consent_in_doubt &= !is_watched;
        }
        process.was_turned_off |= matches!(link, Link::Off(_));
        process.is_reopened_unseen |= process.was_turned_off && link == Link::Connecting && !is_watched;
        process.is_declined = false;
        process.first_reconnecting = process.first_reconnecting.or((link == Link::Reconnecting).then_some(now));
        process.is_link_in_doubt &= link == Link::Off(Actor::Panekeep);
    }

    pub fn see_key(&mut self, now: Ms) {
        (self.pane.last_key, self.process.is_panel_in_doubt, self.process.is_link_in_doubt) = (Some(now), true, true);
    }

    pub fn see_panel_open(&mut self, kind: PanelKind) {
        (self.process.is_consent_known, self.process.is_consent_answered) = (false, false);
        self.process.is_consent_in_doubt |= kind == PanelKind::Consent;
    }

    pub fn see_panel_close(&mut self, panel: Panel, by: Actor) {
        let process = &mut self.process;
        let is_refusal = by == Actor::Person && panel.kind == PanelKind::Consent && panel.focus != Choice::Enable;
        process.is_declined |= is_refusal && process.is_consent_known && !process.is_consent_answered;
        if by == Actor::Panekeep && !process.is_panel_in_doubt {
            process.is_consent_in_doubt &= panel.kind != PanelKind::Consent;
        }
    }

    pub fn see_stored(&mut self, shows_consent: bool) {
        self.has_unseen_step_back = false;
        let process = &mut self.process;
        process.is_consent_known |= shows_consent;
        process.is_recovering &= !std::mem::take(&mut process.has_outcome);
    }

    pub fn see_paste(&mut self) {
        (self.process.is_recovering, self.process.has_outcome) = (true, false);
        self.pane.pastes += 1;
    }

    pub fn see_outcome(&mut self, outcome: Outcome) {
        let has_ended = !matches!(outcome, Outcome::Refused(_));
        (self.process.is_insisting, self.process.has_outcome) = (false, has_ended);
    }

    pub fn see_delivery(&mut self, delivery: Delivery) {
        self.process.is_message_in_doubt |= delivery == Delivery::Unknown;
        self.process.mishaps += u32::from(delivery == Delivery::Unknown);
    }

    pub fn see_watcher_die(&mut self, back_at: Ms) {
        let process = &mut self.process;
        (process.is_insisting, process.has_outcome, process.messages_waiting) = (false, false, 0);
        process.mishaps += 1;
        process.is_panel_in_doubt |= back_at > self.last_permit_at + 110 * SECOND;
        // The next watcher must look for itself.
        self.kept.terminated_at = None;
    }

    pub fn see_new_process(&mut self) {
        (self.process, self.pane.failed_attempts) = Default::default();
    }

    pub fn see_new_pane(&mut self) {
        self.pane = OfPane::default();
    }

    pub fn see_death(&mut self, death: Death, is_own_server: bool) {
        let kept = &mut self.kept;
        let is_meant = matches!(death, Death::Quit | Death::PaneClosed);
        // Whether a restart or a quit came first is not to be told, and nor is a quit before the launch is on record.
        let is_restarting = kept.may_restart || kept.may_end_at_once || kept.is_unfreezing;
        kept.has_left = is_meant && !kept.restarts_always && kept.is_on_record && !is_restarting;
        (kept.is_death_in_doubt, kept.needs_last_frame) =
            (is_meant && !kept.restarts_always, death == Death::Terminated && !is_own_server && !kept.restarts_always);
        (self.process.messages_waiting, self.process.is_insisting) = (0, false);
    }

    pub fn see_inquest(&mut self, seen_at: Ms, has_last_frame: bool, has_rebooted: bool) {
        let kept = &mut self.kept;
        kept.is_death_in_doubt |= kept.needs_last_frame && !has_last_frame;
        // A reboot takes the evidence of a quit with it.
        kept.has_left &= !has_rebooted;
        // A death can only be dated by when it was seen.
        let was_quick = kept.launched_at.take().is_some_and(|at| seen_at < at + 25 * SECOND);
        let was_ordered = kept.may_restart || kept.may_end_at_once;
        kept.is_unfreezing = false;
        kept.quick_deaths = if was_quick && !was_ordered { kept.quick_deaths + 1 } else { 0 };
        (kept.may_restart, kept.may_end_at_once, kept.terminated_at) = (false, false, None);
    }

    /// A pause with an end does not outlast the clock that it was set by.
    pub fn see_reboot(&mut self) {
        self.kept.paused_until.take_if(|until| *until < Ms::MAX);
        self.kept.unfrozen_at.clear();
        self.kept.launched_at = None;
    }
}
