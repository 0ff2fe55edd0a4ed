//! The history that the checks need: what the owner has said, and what has been done about it.

use panekeep::claude::{Choice, PanelKind};
use panekeep::core::{Delivery, Outcome, SessionId};

use super::claude::{Actor, Link, Panel};
use super::kept_history::KeptHistory;
use super::{Ms, SECOND};

#[derive(Default)]
pub struct History {
    pub pane: OfPane,
    pub process: OfProcess,
    pub kept: KeptHistory,
    pub waiting: Waiting,
    /// The supervisor has called the session by this id.
    pub id: Option<SessionId>,
    pub paused_until: Option<Ms>,
    /// A watcher's death leaves at least this much of the pause, because the owner has been told
    /// that it is stored.
    pub stored_pause: Option<Ms>,
    /// Its record was deleted while the panes could not be stored, so only the watcher knows its id
    /// and its pause.
    pub is_removal_unstored: bool,
    pub has_unseen_step_back: bool,
    pub permits: u32,
    pub last_permit_at: Ms,
    /// The next watcher knows of no later one.
    pub last_stored_permit_at: Ms,
    /// The last recovery ended then.
    pub outcome_at: Ms,
    /// When each connection began that the owner did not ask for.
    pub attempts: Vec<Ms>,
}

#[derive(Default)]
pub struct OfPane {
    pub last_key: Option<Ms>,
    /// A watcher has stored what it saw of the pane.
    pub is_remembered: bool,
    pub last_attempt: Option<Ms>,
    /// Since the link was last up.
    pub failed_attempts: u32,
    /// The network has been down, or the machine asleep, since some attempt. Each earns one more.
    pub fresh_starts: u32,
    pub pastes: u32,
}

#[derive(Default)]
pub struct OfProcess {
    /// The watcher has the pane's screen, and acts on it.
    pub is_watched: bool,
    /// The owner has removed its session, so it is not to be kept again unasked.
    pub is_released: bool,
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
    pub has_message: bool,
    pub is_message_submitted: bool,
    pub is_message_in_doubt: bool,
    /// `send` has told its caller that it failed, or died, with the text still in the composer.
    pub is_message_orphaned: bool,
}

/// These count the clients that wait for an order which the supervisor has taken.
#[derive(Clone, Copy, Default)]
pub struct Waiting {
    pub rearms: u32,
    pub sends: u32,
    pub continues: u32,
    pub restarts: u32,
    pub restarts_at_once: u32,
    pub restarts_losing: u32,
    /// The owner was told that those restarts would lose these.
    pub accepted_losses: panekeep::core::Losses,
    pub keeps: u32,
    pub removals: u32,
}

impl History {
    pub fn see_link(&mut self, link: Link, now: Ms, is_watched: bool) {
        let process = &mut self.process;
        if matches!(link, Link::Up | Link::Reconnecting | Link::Off(_)) {
            self.pane.failed_attempts = 0;
            process.is_consent_in_doubt &= !is_watched;
        }
        process.was_turned_off |= matches!(link, Link::Off(_));
        process.is_reopened_unseen |=
            process.was_turned_off && link == Link::Connecting && !is_watched;
        process.is_declined = false;
        process.first_reconnecting = process
            .first_reconnecting
            .or((link == Link::Reconnecting).then_some(now));
        process.is_link_in_doubt &= link == Link::Off(Actor::Panekeep);
    }

    pub fn see_link_unwatched(&mut self, link: Link) {
        self.process.is_reopened_unseen |= self.process.was_turned_off && link == Link::Connecting;
    }

    pub fn see_key(&mut self, now: Ms) {
        (
            self.pane.last_key,
            self.process.is_panel_in_doubt,
            self.process.is_link_in_doubt,
        ) = (Some(now), true, true);
    }

    pub fn see_panel_open(&mut self, kind: PanelKind) {
        (
            self.process.is_consent_known,
            self.process.is_consent_answered,
        ) = (false, false);
        self.process.is_consent_in_doubt |= kind == PanelKind::Consent;
    }

    pub fn see_panel_close(&mut self, panel: Panel, by: Actor) {
        let process = &mut self.process;
        let is_refusal = by == Actor::Person
            && panel.kind == PanelKind::Consent
            && panel.focus != Choice::Enable;
        process.is_declined |=
            is_refusal && process.is_consent_known && !process.is_consent_answered;
        if by == Actor::Panekeep && !process.is_panel_in_doubt {
            process.is_consent_in_doubt &= panel.kind != PanelKind::Consent;
        }
    }

    pub fn see_stored(&mut self, shows_consent: bool) {
        (self.has_unseen_step_back, self.pane.is_remembered) = (false, true);
        let process = &mut self.process;
        process.is_consent_known |= shows_consent;
        process.is_recovering &= !std::mem::take(&mut process.has_outcome);
    }

    pub fn see_paste(&mut self) {
        (self.process.is_recovering, self.process.has_outcome) = (true, false);
        self.pane.pastes += 1;
    }

    pub fn see_outcome(&mut self, outcome: Outcome, now: Ms) {
        self.outcome_at = now;
        self.process.has_outcome = !matches!(outcome, Outcome::Refused(_));
    }

    pub fn see_delivery(&mut self, delivery: Delivery) {
        self.process.is_message_in_doubt |= delivery == Delivery::Unknown;
        self.process.mishaps += u32::from(delivery == Delivery::Unknown);
    }

    /// The watcher has died or has put the session back to what was stored, and takes it up again
    /// at `back_at`.
    pub fn see_memory_lost(&mut self, back_at: Ms) {
        (self.process.has_outcome, self.process.has_message) = (false, false);
        self.see_screen_lost(back_at);
    }

    pub fn see_screen_lost(&mut self, back_at: Ms) {
        let process = &mut self.process;
        process.is_watched = false;
        process.mishaps += 1;
        process.is_panel_in_doubt |= back_at > self.last_stored_permit_at + 110 * SECOND;
    }

    pub fn see_watcher_die(&mut self, back_at: Ms) {
        self.see_memory_lost(back_at);
        (self.waiting, self.paused_until) = (Waiting::default(), self.stored_pause);
        if std::mem::take(&mut self.is_removal_unstored) {
            self.forget_identity();
            self.process.is_released = false;
        }
    }

    pub fn see_pause(&mut self, until: Option<Ms>) {
        (self.paused_until, self.stored_pause) = (until, self.stored_pause.min(until));
    }

    /// What follows is another session to panekeep, though it has the same conversation.
    pub fn forget_identity(&mut self) {
        self.id = None;
        self.see_pause(None);
    }

    pub fn see_new_process(&mut self) {
        (self.process, self.pane.failed_attempts) = Default::default();
    }

    /// A pause with an end does not outlast the clock that it was set by.
    pub fn see_reboot(&mut self) {
        self.see_pause(self.paused_until.filter(|&until| until == Ms::MAX));
        self.kept.unfrozen_at.clear();
    }
}
