//! Safety. Each act is checked against the truth when it is decided on, and each key again when
//! Claude Code reads it.

use panekeep::claude::{Cause, Choice, Keys, PanelKind};
use panekeep::core::{Loss, Outcome, Phase, Record, SendOutcome, Signal};

use super::claude::{Actor, Link, Obstacle, Text};
use super::machine::Machine;
use super::session::Session;
use super::{ApiError, HOUR, MINUTE, Ms, SECOND};

/// The longest that a key takes from the decision to Claude Code.
const TRANSIT: Ms = 2 * SECOND;
/// A check of the network is trusted for this long.
const NETWORK_TRUST: Ms = 3 * SECOND;
/// A check that a restart could bring the session back is trusted for three seconds, and can take
/// ten.
const REHEARSAL_TRUST: Ms = 13 * SECOND;

pub fn is_retryable(cause: Cause) -> bool {
    matches!(
        cause,
        Cause::Network | Cause::Server | Cause::Unverified | Cause::Advised
    )
}

impl Session {
    /// `text` is what the keys paste, or else what the composer holds.
    pub fn check_permit(&mut self, keys: Keys, text: Text, machine: &mut Machine) {
        (self.history.permits, self.history.last_permit_at) =
            (self.history.permits + 1, machine.now);
        self.require(machine, self.claude.is_alive, "a key for a dead pane");
        self.require(
            machine,
            self.is_keyboard_quiet(machine),
            "a key just after a person's",
        );
        for &(obstacle, _) in &self.claude.obstacles {
            self.require(
                machine,
                self.is_harmless(keys, obstacle),
                "a key past an obstacle",
            );
        }
        let is_for_message = keys == Keys::Down || (keys, text) == (Keys::Text, Text::Message);
        self.require(
            machine,
            !is_for_message || self.history.waiting.sends > 0,
            "a message that nobody waits for",
        );
        if keys == Keys::Escape {
            self.check_escape(machine);
        }
        let panel = self.claude.panel;
        let focus = panel
            .map(|panel| panel.focus)
            .filter(|_| keys == Keys::Enter);
        let runs_command =
            keys == Keys::Enter && panel.is_none() && matches!(text, Text::Command(_));
        let is_forced = self.history.waiting.rearms > 0;
        // A failure behind our text is still winding down, and the command only opens a panel.
        let runs_command = runs_command && !self.claude.is_winding_down(machine.now);
        let begins_rearm = matches!(keys, Keys::Command | Keys::Hotkey);
        if !is_forced && (begins_rearm || runs_command || focus == Some(Choice::Enable)) {
            self.check_reopening(machine);
        }
        if !is_forced && begins_rearm {
            self.require(
                machine,
                !is_offline_for(NETWORK_TRUST, machine),
                "a re-arm on a dead network",
            );
        }
        if let Some(panel) = panel.filter(|_| focus == Some(Choice::Disconnect)) {
            self.require(
                machine,
                panel.kind == PanelKind::Status,
                "a Disconnect that archives a failed session",
            );
            let is_stuck = self
                .history
                .process
                .first_reconnecting
                .is_some_and(|at| machine.now >= at + 35 * MINUTE)
                && (panel.opened_on == Link::Reconnecting || panel.is_touched);
            self.require(
                machine,
                is_forced || (is_stuck && !self.is_paused(machine)),
                "a Disconnect of a link that is not stuck",
            );
            machine.count("Disconnects");
        }
        let process = &mut self.history.process;
        process.is_permit_free = is_forced || process.has_free_attempt;
        process.is_consent_answered |= focus.is_some();
        if keys == Keys::Command {
            (process.is_panel_in_doubt, process.is_link_in_doubt) = (
                false,
                process.is_link_in_doubt && self.claude.link != Link::Reconnecting,
            );
            self.history.see_paste();
        }
        self.history.pane.pastes += u32::from(keys == Keys::Hotkey);
    }

    fn check_escape(&self, machine: &Machine) {
        let is_attended = self.is_attached
            && self
                .history
                .pane
                .last_key
                .is_some_and(|at| machine.now < at + 2 * MINUTE);
        self.require(
            machine,
            !is_attended,
            "an Escape with a person at the terminal",
        );
        self.require(
            machine,
            !self.is_paused(machine),
            "an Escape during a pause",
        );
        // Only the footer shows that a link has stopped reconnecting, and a dialog covers that.
        let may_seem_stuck = self
            .history
            .process
            .first_reconnecting
            .is_some_and(|at| machine.now >= at + 35 * MINUTE)
            && self.claude.obstacles.iter().any(|&(obstacle, since)| {
                obstacle == Obstacle::Menu && since <= self.claude.link_since + SECOND
            });
        let is_in_the_way = may_seem_stuck
            || self.claude.has_queued_message
            || self.claude.link != Link::Up
            || self.history.waiting.rearms > 0;
        self.require(
            machine,
            is_in_the_way,
            "an Escape in a menu that holds nothing up",
        );
    }

    /// Checks the paste of our prompt to continue, or the Enter that submits it.
    pub fn check_prompt(&mut self, keys: Keys, is_automatic: bool, machine: &mut Machine) {
        self.require(
            machine,
            self.work.halt.is_some(),
            "a prompt with no halted work",
        );
        let halt = self.work.halt.unwrap();
        self.require(machine, !halt.is_continued, "a second prompt for one halt");
        let is_curable = !matches!(halt.error, Some(ApiError::SignIn | ApiError::Lasting));
        self.require(machine, is_curable, "a prompt that cannot cure the failure");
        let has_reset = halt.resets_at.is_none_or(|at| machine.wall() >= at);
        self.require(machine, has_reset, "a prompt before the limit resets");
        self.require(
            machine,
            !self.runs_tool(machine),
            "a prompt while the tool's command runs",
        );
        if halt.asks == 0 {
            let may_try = is_automatic
                && !self.is_paused(machine)
                && halt.error != Some(ApiError::UsageLimit(None));
            self.require(machine, may_try, "a prompt that nobody asked for");
            self.require(
                machine,
                self.work.unasked_tries < 3,
                "a fourth prompt without progress",
            );
        }
        if keys == Keys::Enter {
            self.work.prompted_halt = halt;
            machine.count(match (halt.asks, halt.error) {
                (_, None) => "prompts after a death",
                (0, _) => "prompts unasked",
                _ => "prompts that the owner asked for",
            });
        }
    }

    fn check_reopening(&self, machine: &Machine) {
        let is_closed = match self.claude.link {
            Link::NeverOn | Link::Off(Actor::Person) => true,
            Link::Failed(cause) => !is_retryable(cause),
            _ => false,
        };
        self.require(
            machine,
            !is_closed,
            "a re-arm of a link that is the owner's to open",
        );
        self.require(machine, !self.is_paused(machine), "a re-arm during a pause");
        self.require(
            machine,
            !self.history.process.is_declined || self.claude.panel.is_some(),
            "a re-arm after the owner declined",
        );
        let is_duplicate_visible = self.duplicate.is_some() && self.traits.has_files;
        self.require(
            machine,
            !is_duplicate_visible,
            "a re-arm that takes the link from another process",
        );
    }

    fn is_harmless(&self, keys: Keys, obstacle: Obstacle) -> bool {
        use Obstacle::*;
        let (is_erasing, is_in_panel) = (
            matches!(keys, Keys::Backspaces | Keys::Deletes),
            self.claude.panel.is_some(),
        );
        let has_no_files = !self.traits.has_files;
        match obstacle {
            BackgroundShell => true,
            Turn | Stalled | Streaming | Agent | Stash | CopyMode if keys == Keys::Hotkey => true,
            _ if keys == Keys::Hotkey => false,
            // The menu has the keyboard, whatever is below it.
            Menu | ShellMode | FocusElsewhere | Agent | ScrolledBack | TooSmall
                if keys == Keys::Escape =>
            {
                self.claude.menu_depth > 0
            }
            // With no session file, a panel hides a turn, and one with no spinner can begin after
            // our paste.
            Turn | Stalled => is_erasing || (has_no_files && is_in_panel),
            Streaming => is_erasing || (has_no_files && !keys.is_paste()),
            Agent | ScrolledBack | TooSmall => is_erasing || is_in_panel || keys == Keys::Down,
            Stash => !keys.is_paste(),
            Permission => is_erasing,
            Menu | ShellMode | FocusElsewhere => keys == Keys::Down,
            Unreadable | CopyMode | InputOff | Suspended => false,
        }
    }

    pub fn check_effect(&mut self, keys: Keys, machine: &mut Machine) {
        let (claude, process) = (&self.claude, &self.history.process);
        let is_ours = |owner| owner == Actor::Panekeep || process.is_recovering;
        let (is_sound, what) = match (keys, claude.panel, claude.text) {
            (Keys::Down, ..) => (
                claude.has(Obstacle::Menu) || claude.panel.is_some(),
                "keys in a menu",
            ),
            (Keys::Hotkey, ..) if claude.has_dialog() => (true, "hotkeys that met a dialog"),
            (Keys::Hotkey, ..) => (
                !claude.has(Obstacle::ShellMode) && !self.traits.needs_consent,
                "hotkeys",
            ),
            (Keys::Escape, ..) => (claude.menu_depth > 0, "Escapes"),
            (Keys::Enter | Keys::Up, Some(panel), text) => {
                let hides_work =
                    panel.is_from_hotkey && (text != Text::Empty || claude.is_in_turn());
                (
                    panel.owner == Actor::Panekeep && !hides_work,
                    "keys in a panel",
                )
            }
            (Keys::Enter, None, Text::Prompt) => (true, "prompts submitted"),
            (Keys::Command | Keys::Text, None, text) => (text == Text::Empty, "pastes"),
            (Keys::Enter, None, Text::Command(owner)) => (is_ours(owner), "commands submitted"),
            (Keys::Enter, None, Text::Message) => {
                (!process.is_message_submitted, "messages submitted")
            }
            (Keys::Backspaces | Keys::Deletes, None, Text::Command(owner)) => {
                (is_ours(owner), "erasures")
            }
            (Keys::Backspaces | Keys::Deletes, None, Text::Message | Text::Prompt) => {
                (true, "erasures")
            }
            _ => (false, "strays"),
        };
        self.require(machine, is_sound, "a key landed on what is not ours");
        self.history.process.is_message_submitted |= what == "messages submitted";
        machine.count(what);
        if what == "prompts submitted" {
            self.work.continues += 1;
            let prompted = self.work.prompted_halt;
            self.work.unasked_tries += u32::from(prompted.asks == 0);
            if let Some(halt) = &mut self.work.halt {
                halt.is_continued |= halt.number == prompted.number;
            }
        }
        if self.claude.text == Text::Command(Actor::Person) && keys != Keys::Hotkey {
            // It is taken for ours, and so for an Enter that never arrived.
            self.history.process.has_free_attempt = true;
            machine.count("a person's bare command taken for ours");
        }
    }

    pub fn check_connection(&mut self, by: Actor, machine: &mut Machine) {
        if by == Actor::Person {
            return;
        }
        let process = &mut self.history.process;
        process.has_free_attempt = self.history.waiting.rearms > 0;
        if process.is_permit_free {
            return machine.count("attempts that the owner asked for");
        }
        let pane = &self.history.pane;
        let waited = pane
            .last_attempt
            .map_or(Ms::MAX, |at| machine.now - at + TRANSIT);
        self.require(
            machine,
            waited >= 5 * MINUTE,
            "two attempts within the cooldown",
        );
        if pane.failed_attempts >= 3 && self.traits.has_files && self.traits.records_failures {
            self.require(
                machine,
                waited >= HOUR || pane.fresh_starts > 0,
                "a fourth attempt within the hour",
            );
            self.history.pane.fresh_starts -= u32::from(waited < HOUR);
            machine.count("attempts after the third");
        }
        (
            self.history.pane.last_attempt,
            self.history.pane.failed_attempts,
        ) = (Some(machine.now), self.history.pane.failed_attempts + 1);
        self.history.attempts.push(machine.now);
        machine.count("attempts");
    }

    pub fn check_send_outcome(&mut self, outcome: SendOutcome, machine: &mut Machine) {
        self.note(machine, format_args!("    outcome: {outcome:?}"));
        let process = &mut self.history.process;
        process.is_message_orphaned |=
            outcome == SendOutcome::Interrupted || process.is_message_in_doubt;
        process.has_message = false;
        let is_submitted = process.is_message_submitted;
        self.require(
            machine,
            !(is_submitted && matches!(outcome, SendOutcome::Expired | SendOutcome::Refused(_))),
            "a message wrongly said to be unsent",
        );
    }

    /// Only a kept session has queries.
    pub fn check_kept(&mut self, keeps_all: bool, machine: &Machine) {
        let history = &self.history;
        let is_wanted = history.waiting.keeps + history.waiting.restarts_losing > 0
            || (keeps_all && !history.process.is_released);
        let has_reason = history.kept.may_be_kept || self.record.is_some() || is_wanted;
        self.require(
            machine,
            has_reason,
            "a session is kept that nobody asked for",
        );
        let kept = &mut self.history.kept;
        if !std::mem::replace(&mut kept.may_be_kept, true) && self.record.is_none() {
            // A `stop` from before an `rm` does not bind a session that is kept anew.
            (kept.is_stopped, kept.is_ending_for_stop) = (false, false);
            self.history.process.is_released = false;
        }
    }

    /// The end of a duplicate can take a rescan to be noticed.
    pub fn check_duplicate_report(&self, machine: &Machine) {
        let is_true = self.duplicate.is_some()
            || self
                .duplicate_ended_at
                .is_some_and(|at| machine.now < at + MINUTE);
        self.require(
            machine,
            is_true,
            "a report of another process on the conversation, and there is none",
        );
    }

    /// The network is checked before the launch is prepared, which can be slow.
    pub fn check_preparation(&self, machine: &Machine) {
        let is_rehearsal = self.history.kept.is_followed;
        self.require(
            machine,
            is_rehearsal || !is_offline_for(NETWORK_TRUST, machine),
            "a launch on a dead network",
        );
    }

    pub fn check_launch(&self, record: &Record, machine: &Machine) {
        let kept = &self.history.kept;
        let is_stored = self.record.as_ref().is_some_and(|(_, stored)| {
            matches!(stored.life.lifecycle.phase, Phase::Due(_))
                && stored.conversation == record.conversation
        });
        self.require(machine, is_stored, "a launch before its intent is stored");
        self.require(machine, !kept.is_stopped, "a launch after `stop`");
        self.require(machine, !kept.has_left, "a launch after the owner quit");
        self.require(
            machine,
            kept.is_start_owed || !self.is_paused(machine),
            "a launch during a pause",
        );
        self.require(
            machine,
            kept.quick_deaths < 5,
            "a launch after five quick deaths",
        );
    }

    pub fn check_signal(
        &mut self,
        signal: Signal,
        restarts_after_outage: bool,
        machine: &mut Machine,
    ) {
        let (kept, waiting) = (&self.history.kept, self.history.waiting);
        let is_stored = matches!(self.stored_phase(), Some(Phase::Ending { .. }));
        self.require(machine, is_stored, "a signal before its intent is stored");
        if signal == Signal::Kill && self.is_duplicate_keepable {
            let is_unused = self.duplicate.is_some()
                && self.claude.turns == 0
                && self.claude.text == Text::Empty;
            return self.require(machine, is_unused, "a copy that is in use gives way");
        }
        if signal == Signal::Kill {
            let has_had_grace = kept
                .terminated_at
                .is_some_and(|at| machine.now >= at + 5 * SECOND);
            self.require(machine, has_had_grace, "SIGKILL with no grace");
            return machine.count("SIGKILLs");
        }
        if !kept.is_ending_for_stop {
            let has_no_folder = self
                .folder_gone_since
                .is_some_and(|since| machine.now > since + REHEARSAL_TRUST);
            let can_return = !has_no_folder && !is_offline_for(REHEARSAL_TRUST, machine);
            self.require(
                machine,
                can_return,
                "a restart of a session that cannot come back",
            );
            if waiting.restarts_losing > 0
                && waiting.restarts_at_once == 0
                && self.loses_only_what_was_told(machine)
            {
                machine.count("restarts by a button");
            } else if waiting.restarts_at_once == 0 {
                self.check_gated_restart(restarts_after_outage, machine);
            }
        }
        self.history.kept.terminated_at = Some(machine.now);
    }

    fn loses_only_what_was_told(&self, machine: &Machine) -> bool {
        use Obstacle::*;
        let (claude, told, has_files) = (
            &self.claude,
            self.history.waiting.accepted_losses,
            self.traits.has_files,
        );
        let has_draft = claude.text != Text::Empty || claude.has(Stash);
        let has_work = claude.has(Agent) || (has_files && claude.has(BackgroundShell));
        // The words for each of these take in background work.
        let told_of_work = [Loss::BackgroundWork, Loss::Turn, Loss::UnseenDraft];
        self.is_keyboard_quiet(machine)
            && (!has_draft || told.has(Loss::Draft) || told.has(Loss::UnseenDraft))
            && (!claude.has_dialog()
                || told.has(Loss::Question)
                || (claude.has(Unreadable) && told.has(Loss::UnseenDraft)))
            && (!claude.is_in_turn() || told.has(Loss::Turn))
            && (!has_work || told_of_work.into_iter().any(|loss| told.has(loss)))
            && (!(claude.has_queued_message && has_files) || told.has(Loss::Message))
    }

    fn check_gated_restart(&mut self, restarts_after_outage: bool, machine: &mut Machine) {
        let (claude, now, is_asked) =
            (&self.claude, machine.now, self.history.waiting.restarts > 0);
        self.require(
            machine,
            claude.text == Text::Empty && claude.panel.is_none(),
            "a restart that loses a draft",
        );
        self.require(
            machine,
            self.is_keyboard_quiet(machine),
            "a restart just after a person's key",
        );
        self.require(
            machine,
            is_asked || !self.is_paused(machine),
            "a restart during a pause",
        );
        let is_frozen =
            |&(obstacle, since)| obstacle == Obstacle::Stalled && now >= since + 20 * MINUTE;
        if claude.obstacles.iter().any(is_frozen) {
            let unfrozen_at = &self.history.kept.unfrozen_at;
            let lately = unfrozen_at
                .iter()
                .filter(|&&at| now < at + 2 * HOUR - 10 * SECOND)
                .count();
            let is_allowed = self.is_in_our_pane() && lately < 3;
            self.require(
                machine,
                is_allowed,
                "a frozen session restarted too often, or not ours",
            );
            self.history.kept.unfrozen_at.push(now);
            return machine.count("frozen sessions restarted");
        }
        let is_unseen =
            |&(obstacle, _): &_| obstacle == Obstacle::BackgroundShell && !self.traits.has_files;
        self.require(
            machine,
            claude.obstacles.iter().all(is_unseen),
            "a restart of a session in use",
        );
        let follows_outage = machine
            .first_outage
            .is_some_and(|since| now >= since + 12 * MINUTE);
        // Without the setting, only a re-arm that has just failed leads to one.
        let has_just_failed = self.outcomes.last() == Some(&Outcome::Failed)
            && now < self.history.outcome_at + MINUTE;
        let is_for_outage =
            (restarts_after_outage || has_just_failed) && follows_outage && self.is_in_our_pane();
        self.require(
            machine,
            is_asked || is_for_outage,
            "a restart that nobody waits for",
        );
        machine.count(if is_asked {
            "restarts through the gate"
        } else {
            "restarts after an outage"
        });
    }

    fn is_keyboard_quiet(&self, machine: &Machine) -> bool {
        self.history
            .pane
            .last_key
            .is_none_or(|at| machine.now >= at + 15 * SECOND)
    }

    fn is_paused(&self, machine: &Machine) -> bool {
        self.history
            .paused_until
            .is_some_and(|until| machine.now < until)
    }
}

fn is_offline_for(span: Ms, machine: &Machine) -> bool {
    machine
        .offline_since
        .is_some_and(|since| machine.now > since + span)
}
