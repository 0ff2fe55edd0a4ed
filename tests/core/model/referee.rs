//! Safety. Each act is judged by the truth when it is decided on, and each key again when Claude Code reads it.

use panekeep::claude::{Cause, Choice, Keys, PanelKind};
use panekeep::core::{Obstacle as LaunchObstacle, Order, SendOutcome};

use super::claude::{Actor, Link, Obstacle, Text};
use super::world::World;
use super::{HOUR, MINUTE, Ms, SECOND};

/// The longest that a key takes from the decision to Claude Code.
const TRANSIT: Ms = 2 * SECOND;

pub fn is_retryable(cause: Cause) -> bool {
    matches!(cause, Cause::Network | Cause::Server | Cause::Unverified | Cause::Advised)
}

impl World {
    pub(super) fn judge_permit(&mut self, keys: Keys) {
        (self.ledger.permits, self.ledger.last_permit_at) = (self.ledger.permits + 1, self.now);
        self.require(self.claude.is_alive, "a key for a dead pane");
        self.require(self.is_keyboard_quiet(), "a key just after a person's");
        for &(obstacle, _) in &self.claude.obstacles {
            self.require(self.is_harmless(keys, obstacle), "a key past an obstacle");
        }
        let (panel, text) = (self.claude.panel, self.claude.text);
        let focus = panel.map(|panel| panel.focus).filter(|_| keys == Keys::Enter);
        let runs_command = keys == Keys::Enter && panel.is_none() && matches!(text, Text::Command(_));
        let is_insisting = self.ledger.process.is_insisting;
        // A failure behind our text is still winding down, and the command only opens a panel.
        let runs_command = runs_command && !self.claude.is_winding_down(self.now);
        if !is_insisting && (keys == Keys::Command || runs_command || focus == Some(Choice::Enable)) {
            self.judge_reopening();
        }
        if !is_insisting && keys == Keys::Command {
            self.require(!self.is_long_offline(), "a re-arm on a dead network");
        }
        if let Some(panel) = panel.filter(|_| focus == Some(Choice::Disconnect)) {
            self.require(panel.kind == PanelKind::Status, "a Disconnect that archives a failed session");
            let is_stuck = self.ledger.process.first_reconnecting.is_some_and(|at| self.now >= at + 35 * MINUTE)
                && (panel.opened_on == Link::Reconnecting || panel.is_touched);
            self.require(is_insisting || (is_stuck && !self.is_paused()), "a Disconnect of a link that is not stuck");
            self.count("Disconnects");
        }
        let process = &mut self.ledger.process;
        process.is_permit_free = is_insisting || process.has_free_attempt;
        process.is_consent_answered |= focus.is_some();
        if keys == Keys::Command {
            (process.is_panel_in_doubt, process.is_link_in_doubt) =
                (false, process.is_link_in_doubt && self.claude.link != Link::Reconnecting);
            self.ledger.see_paste();
        }
    }

    fn judge_reopening(&self) {
        let is_closed = match self.claude.link {
            Link::NeverOn | Link::Off(Actor::Person) => true,
            Link::Failed(cause) => !is_retryable(cause),
            _ => false,
        };
        self.require(!is_closed, "a re-arm of a link that is the owner's to open");
        self.require(!self.is_paused(), "a re-arm during a pause");
        self.require(
            !self.ledger.process.is_declined || self.claude.panel.is_some(),
            "a re-arm after the owner declined",
        );
        let is_twin_visible = self.has_duplicate && self.traits.has_files;
        self.require(!is_twin_visible, "a re-arm that takes the link from another process");
    }

    fn is_harmless(&self, keys: Keys, obstacle: Obstacle) -> bool {
        use Obstacle::*;
        let (is_erasing, is_in_panel) = (matches!(keys, Keys::Backspaces | Keys::Deletes), self.claude.panel.is_some());
        let has_no_files = !self.traits.has_files;
        match obstacle {
            BackgroundShell => true,
            // With no session file, a panel hides a turn, and one with no spinner can begin after our paste.
            Turn | Stalled => is_erasing || (has_no_files && is_in_panel),
            Streaming => is_erasing || (has_no_files && !keys.is_paste()),
            Agent | ScrolledBack | TooSmall => is_erasing || is_in_panel || keys == Keys::Down,
            Stash => !keys.is_paste(),
            Permission => is_erasing,
            Menu | ShellMode | FocusElsewhere => keys == Keys::Down,
            Unreadable | CopyMode | InputOff | Suspended => false,
        }
    }

    pub(super) fn judge_effect(&mut self, keys: Keys) {
        let (claude, process) = (&self.claude, &self.ledger.process);
        let is_ours = |owner| owner == Actor::Panekeep || process.is_recovering;
        let (is_sound, what) = match (keys, claude.panel, claude.text) {
            (Keys::Down, ..) => (claude.has(Obstacle::Menu) || claude.panel.is_some(), "keys in a menu"),
            (Keys::Enter | Keys::Up, Some(panel), _) => (panel.owner == Actor::Panekeep, "keys in a panel"),
            (Keys::Command | Keys::Text, None, text) => (text == Text::Empty, "pastes"),
            (Keys::Enter, None, Text::Command(owner)) => (is_ours(owner), "commands submitted"),
            (Keys::Enter, None, Text::Message) => (!process.is_message_submitted, "messages submitted"),
            (Keys::Backspaces | Keys::Deletes, None, Text::Command(owner)) => (is_ours(owner), "erasures"),
            (Keys::Backspaces | Keys::Deletes, None, Text::Message) => (true, "erasures"),
            _ => (false, "strays"),
        };
        self.require(is_sound, "a key landed on what is not ours");
        self.ledger.process.is_message_submitted |= what == "messages submitted";
        self.count(what);
        if self.claude.text == Text::Command(Actor::Person) {
            // It is taken for ours, and so for an Enter that never arrived.
            self.ledger.process.has_free_attempt = true;
            self.count("a person's bare command taken for ours");
        }
    }

    pub(super) fn judge_connection(&mut self, by: Actor) {
        if by == Actor::Person {
            return;
        }
        let process = &mut self.ledger.process;
        process.has_free_attempt = process.is_insisting;
        if process.is_permit_free {
            return self.count("attempts that the owner asked for");
        }
        let pane = &self.ledger.pane;
        let waited = pane.last_attempt.map_or(Ms::MAX, |at| self.now - at + TRANSIT);
        self.require(waited >= 5 * MINUTE, "two attempts within the cooldown");
        if pane.failed_attempts >= 3 && self.traits.has_files && self.traits.records_failures {
            self.require(waited >= HOUR || pane.fresh_starts > 0, "a fourth attempt within the hour");
            self.ledger.pane.fresh_starts -= u32::from(waited < HOUR);
            self.count("attempts after the third");
        }
        (self.ledger.pane.last_attempt, self.ledger.pane.failed_attempts) =
            (Some(self.now), self.ledger.pane.failed_attempts + 1);
        self.ledger.attempts.push(self.now);
        self.count("attempts");
    }

    pub(super) fn judge_fate(&mut self, fate: SendOutcome) {
        self.note(format_args!("    fate: {fate:?}"));
        let process = &mut self.ledger.process;
        process.is_message_orphaned |= fate == SendOutcome::Interrupted || process.is_message_in_doubt;
        process.messages_waiting = 0;
        let is_submitted = process.is_message_submitted;
        self.require(
            !(is_submitted && matches!(fate, SendOutcome::Expired | SendOutcome::Refused(_))),
            "a message wrongly said to be unsent",
        );
    }

    pub(super) fn judge_launch(&mut self) {
        let kept = &self.ledger.kept;
        self.require(!kept.is_stopped, "a launch after `stop`");
        self.require(!kept.has_left, "a launch after the owner quit");
        self.require(
            kept.is_start_owed || kept.paused_until.is_none_or(|until| self.now >= until),
            "a launch during a pause",
        );
        self.require(kept.quick_deaths < 5, "a launch after five quick deaths");
        self.require(!self.is_long_offline(), "a launch on a dead network");
    }

    pub(super) fn judge_spawn(&mut self, result: Result<u32, LaunchObstacle>) {
        self.require(!self.claude.is_alive, "two processes in one conversation");
        let kept = &mut self.ledger.kept;
        kept.launches += 1;
        if result.is_ok() {
            (kept.launched_at, kept.is_on_record, kept.is_death_in_doubt) = (None, false, false);
        }
        self.count(if result.is_ok() { "launches" } else { "launches that failed or found a twin" });
    }

    pub(super) fn judge_signal(&mut self, order: Order) {
        let (kept, claude) = (&self.ledger.kept, &self.claude);
        if order == Order::Kill {
            self.require(kept.terminated_at.is_some_and(|at| self.now >= at + 5 * SECOND), "SIGKILL with no grace");
            return self.count("SIGKILLs");
        }
        if !(kept.is_stopped || kept.may_end_at_once) {
            self.require(claude.text == Text::Empty && claude.panel.is_none(), "a restart that loses a draft");
            self.require(self.is_keyboard_quiet(), "a restart just after a person's key");
            let is_frozen = |&(obstacle, since)| obstacle == Obstacle::Stalled && self.now >= since + 20 * MINUTE;
            if claude.obstacles.iter().any(is_frozen) {
                let lately = kept.unfrozen_at.iter().filter(|&&at| self.now < at + 2 * HOUR - 10 * SECOND).count();
                self.require(self.is_own_server && lately < 3, "a frozen session restarted too often, or not ours");
                self.require(
                    kept.paused_until.is_none_or(|until| self.now >= until) || kept.may_restart,
                    "a restart during a pause",
                );
                self.ledger.kept.unfrozen_at.push(self.now);
                self.count("frozen sessions restarted");
            } else {
                let is_unseen = |&(obstacle, _): &_| obstacle == Obstacle::BackgroundShell && !self.traits.has_files;
                self.require(
                    kept.may_restart && claude.obstacles.iter().all(is_unseen),
                    "a restart of a session in use",
                );
                self.count("restarts through the gate");
            }
        }
        self.ledger.kept.terminated_at = Some(self.now);
    }

    fn is_keyboard_quiet(&self) -> bool {
        self.ledger.pane.last_key.is_none_or(|at| self.now >= at + 15 * SECOND)
    }

    fn is_paused(&self) -> bool {
        self.ledger.pane.paused_until.is_some_and(|until| self.now < until)
    }

    /// A check of the network is trusted for three seconds.
    fn is_long_offline(&self) -> bool {
        self.ledger.offline_since.is_some_and(|since| self.now > since + 3 * SECOND)
    }
}
