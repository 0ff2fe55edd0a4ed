//! Liveness. Once nothing more goes wrong, all that can be recovered is, and in time.

use panekeep::claude::{Cause, LinkEvent};
use panekeep::core::Reason;

use super::claude::{Actor, Link, Text};
use super::happenings::Happening;
use super::owner::{Command, Typing};
use super::referee::is_retryable;
use super::world::World;
use super::{HOUR, MINUTE, Ms, SECOND};

/// A recovery that is under way can end, and a long outage's grace and a cooldown can follow.
const SOON: Ms = 9 * MINUTE;
/// The wait after a login, a backoff and a check of the network.
const REVIVAL: Ms = 2 * MINUTE + 10 * SECOND;

impl World {
    pub fn calm_down(&mut self) {
        self.note(format_args!("all is calm"));
        (self.is_calm, self.refusal, self.crash, self.dies_at_launch, self.is_disk_full) =
            (true, None, None, false, false);
        self.has_duplicate = false;
        self.apply(Happening::Online(true));
        for (obstacle, _) in self.claude.obstacles.clone() {
            self.clear(obstacle);
        }
        self.command(Command::Unpause);
        self.changed();
        self.run(30 * SECOND);
        self.command(Command::Unpause);
        if self.is_kept() {
            self.await_revival();
        }
        self.run(MINUTE);
        self.tidy_what_is_the_persons();
        if self.claude.is_alive {
            self.await_link();
        }
    }

    fn await_revival(&mut self) {
        self.run(REVIVAL);
        let kept = &self.ledger.kept;
        if kept.is_stopped {
            self.require(!self.claude.is_alive, "a session runs on after `stop`");
            self.count("ends: stopped");
        } else if self.claude.is_alive {
            self.count(if kept.launches > 0 { "ends: revived" } else { "ends: never down" });
        } else if kept.is_death_in_doubt {
            self.count("ends: quit, or a death in doubt");
        } else {
            let needs_owner = self.watcher.kept.as_ref().is_some_and(|kept| kept.keeping.needs_owner());
            self.require(kept.launches >= 5 && needs_owner, "a kept session stays down");
            self.count("ends: crash loop");
        }
    }

    /// panekeep must clear up after itself, unless it cannot know that the thing is its own.
    fn tidy_what_is_the_persons(&mut self) {
        let process = &self.ledger.process;
        if self.claude.panel.is_some_and(|panel| panel.owner == Actor::Person || process.is_panel_in_doubt) {
            self.apply(Happening::Type(Typing::Escape));
        }
        let is_orphan = self.claude.text == Text::Message && self.ledger.process.is_message_orphaned;
        if is_orphan || matches!(self.claude.text, Text::Draft | Text::Command(Actor::Person)) {
            self.apply(Happening::Type(Typing::Erase));
        }
    }

    fn await_link(&mut self) {
        let is_clean = |world: &Self| world.claude.text == Text::Empty && world.claude.panel.is_none();
        let has_message = |world: &Self| world.ledger.process.messages_waiting > 0;
        let is_settled = self.run_until(SOON, |world| is_clean(world) && !has_message(world));
        if !is_settled && self.reason() == Reason::Stranded && self.ledger.process.mishaps >= 3 {
            return self.count("ends: three keys lost, and reported");
        }
        self.require(is_settled, "something of ours is left on screen, or a message is left waiting");
        let Some(patience) = self.patience() else {
            self.run(2 * HOUR);
            return self.count("ends: link up, or not ours to recover");
        };
        if self.run_until(patience, |world| world.claude.link == Link::Up) {
            return self.count("ends: link recovered");
        }
        let persists = matches!(self.claude.link, Link::Reconnecting | Link::Failed(Cause::Network | Cause::Server));
        let allowed = if self.claude.link == Link::Failed(Cause::Advised) { 1 } else { 3 };
        let is_spent = !persists && self.ledger.pane.pastes >= allowed;
        let is_excused = is_spent || self.ledger.process.is_consent_in_doubt;
        self.require(is_excused && self.reason().needs_owner(), "a link that could be recovered stays down");
        self.count("ends: budget spent or confirmation left, and reported");
    }

    /// How long a recovery may take, if the link is down, is ours to recover, and has a witness to say both.
    fn patience(&self) -> Option<Ms> {
        let (traits, claude) = (self.traits, &self.claude);
        let has_transcript = traits.has_files && traits.records_failures;
        // The third connect is saved for an hour.
        let budget = if self.ledger.pane.pastes >= 2 { HOUR } else { 0 };
        let process = &self.ledger.process;
        match claude.link {
            _ if process.is_reopened_unseen => None,
            Link::Failed(cause) if is_retryable(cause) && has_transcript => Some(SOON + budget),
            Link::Failed(cause)
                if is_retryable(cause) && traits.records_failures && claude.line == Some(LinkEvent::Failed(cause)) =>
            {
                Some(SOON + budget)
            }
            Link::Lost if has_transcript => Some(SOON + budget),
            Link::Reconnecting if traits.shows_indicator => Some(SOON + budget + 35 * MINUTE),
            Link::Off(Actor::Panekeep) if !process.is_link_in_doubt && (traits.has_files || process.mishaps == 0) => {
                Some(SOON + budget)
            }
            _ => None,
        }
    }
}
