//! Liveness. Once nothing more goes wrong, all that can be recovered is, and in time, and every
//! client is answered.

use panekeep::claude::{Cause, LinkEvent};
use panekeep::core::{Action, Reason, Status};

use super::claude::{Actor, Link, Text};
use super::safety::is_retryable;
use super::session::Session;
use super::{Command, Disturbance, HOUR, MINUTE, Ms, SECOND, Typing, World};

/// A recovery that is under way can end, and a long outage's grace and a cooldown can follow.
const SOON: Ms = 9 * MINUTE;
/// This covers the wait after a login, a backoff and a check of the network.
const REVIVAL: Ms = 2 * MINUTE + 10 * SECOND;

impl World {
    pub fn calm_down(&mut self) {
        let all = 0..self.sessions.len();
        self.end_disturbances();
        for span in [30 * SECOND, REVIVAL] {
            for index in all.clone() {
                self.command(index, Command::Unpause);
            }
            self.run(span);
        }
        for index in all.clone() {
            self.check_revival(index);
        }
        self.run(MINUTE);
        for index in all.clone() {
            self.tidy_what_is_the_persons(index);
        }
        let unsettled = self.await_each(
            all.clone().map(|index| (index, SOON)).collect(),
            Self::is_settled,
        );
        for &index in &unsettled {
            self.check_unsettled(index);
        }
        let running =
            all.filter(|index| self.sessions[*index].claude.is_alive && !unsettled.contains(index));
        self.await_links(running.collect());
        for index in 0..self.sessions.len() {
            self.check_halt(index);
        }
    }

    /// A turn that has failed is carried on, or else the status says that something is amiss.
    fn check_halt(&mut self, index: usize) {
        let session = &self.sessions[index];
        let has_failed = session.work.halt.is_some_and(|halt| halt.error.is_some());
        if has_failed && session.claude.is_alive && session.traits.has_files {
            let is_told = self
                .summary(index)
                .is_some_and(|it| it.needs_owner() || it.status.action() != Action::None);
            session.require(&self.machine, is_told, "halted work passes for healthy");
            self.machine.count("ends: halted, and reported");
        }
    }

    fn end_disturbances(&mut self) {
        let machine = &mut self.machine;
        machine.note(format_args!("all is calm"));
        (machine.is_calm, machine.refusal, machine.is_disk_full) = (true, None, false);
        (self.crash, self.queries_before_fault) = (None, None);
        for server in 0..machine.tmux.servers.len() {
            machine.end_hang(server);
        }
        for session in &mut self.sessions {
            (session.dies_at_launch, session.folder_gone_since) = (false, None);
            (session.work.error, session.work.blocks_prompts) = (None, false);
            session.end_duplicate(machine);
            // A dead process neither finishes its turn nor begins another.
            if session.claude.is_alive {
                for (obstacle, _) in session.claude.obstacles.clone() {
                    session.clear(obstacle, machine);
                }
            }
        }
        self.set_online(true);
    }

    fn check_revival(&mut self, index: usize) {
        let is_kept = self.sessions[index].record.is_some();
        let is_shown_as_kept = self.summary(index).is_some_and(|summary| summary.is_kept());
        self.sessions[index].require(
            &self.machine,
            is_kept == is_shown_as_kept,
            "the status and the disk disagree",
        );
        if !is_kept {
            return;
        }
        // A restart can have ended it just now.
        if self.sessions[index]
            .history
            .kept
            .terminated_at
            .is_some_and(|at| self.machine.now < at + 30 * SECOND)
        {
            self.run_until(30 * SECOND, |world| {
                world.sessions[index].history.kept.terminated_at.is_none()
            });
        }
        let needs_owner = self.summary(index).is_some_and(|it| it.needs_owner());
        let (machine, session) = (&mut self.machine, &self.sessions[index]);
        let kept = &session.history.kept;
        if kept.is_stopped {
            session.require(
                machine,
                !session.claude.is_alive,
                "a session runs on after `stop`",
            );
            machine.count("ends: stopped");
        } else if session.claude.is_alive {
            machine.count(if session.claude.number > 1 {
                "ends: revived"
            } else {
                "ends: never down"
            });
        } else if kept.is_death_in_doubt {
            machine.count("ends: quit, or a death in doubt");
        } else {
            session.require(
                machine,
                (kept.launches >= 5 || kept.is_hindered) && needs_owner,
                "a kept session stays down",
            );
            machine.count(if kept.is_hindered {
                "ends: hindered, and reported"
            } else {
                "ends: crash loop"
            });
        }
    }

    /// panekeep must clear up after itself, unless it cannot know that the thing is its own.
    fn tidy_what_is_the_persons(&mut self, index: usize) {
        let Session {
            claude,
            history,
            key_stamp,
            ..
        } = &self.sessions[index];
        // After a step backwards of the clock, an old key cannot be told from one that was pressed
        // while nobody watched.
        let seems_touched = history.process.mishaps > 0
            && key_stamp.is_some_and(|at| at - self.machine.wall_offset > history.last_permit_at);
        let is_in_doubt = history.process.is_panel_in_doubt || seems_touched;
        if claude
            .panel
            .is_some_and(|panel| panel.owner == Actor::Person || is_in_doubt)
        {
            self.apply(index, Disturbance::Type(Typing::Escape));
        }
        let Session {
            claude, history, ..
        } = &self.sessions[index];
        let is_orphan = claude.text.is_message() && history.process.is_message_orphaned;
        if is_orphan || matches!(claude.text, Text::Draft | Text::Command(Actor::Person)) {
            self.apply(index, Disturbance::Type(Typing::Erase));
        }
    }

    fn is_settled(&self, index: usize) -> bool {
        self.sessions[index].is_clean()
            && !self
                .clients
                .iter()
                .any(|it| it.session == index && it.is_waiting)
    }

    fn check_unsettled(&mut self, index: usize) {
        let is_stranded = self.status(index) == Some(Status::Link(Reason::Stranded));
        let (machine, session) = (&mut self.machine, &self.sessions[index]);
        session.require(machine, !session.is_clean(), "a client is never answered");
        let is_excused = is_stranded && session.history.process.mishaps >= 3;
        session.require(
            machine,
            is_excused,
            "something of ours is left on screen, or a message is left waiting",
        );
        machine.count("ends: three keys lost, and reported");
    }

    fn await_links(&mut self, running: Vec<usize>) {
        let (start, count) = (self.machine.now, running.len());
        let due: Vec<_> = running
            .into_iter()
            .filter_map(|it| Some((it, self.sessions[it].patience()?)))
            .collect();
        let (due_count, mut down_count) = (due.len(), 0);
        for index in self.await_each(due, |world, index| {
            world.sessions[index].claude.link == Link::Up
        }) {
            self.check_link_down(index);
            down_count += 1;
        }
        (down_count..due_count).for_each(|_| self.machine.count("ends: link recovered"));
        (due_count..count)
            .for_each(|_| self.machine.count("ends: link up, or not ours to recover"));
        // The safety checks must also hold for a long time after.
        self.run((start + 2 * HOUR - self.machine.now).max(0));
    }

    fn check_link_down(&mut self, index: usize) {
        let needs_owner = self.summary(index).is_some_and(|it| it.needs_owner());
        let (machine, session) = (&mut self.machine, &self.sessions[index]);
        let link = session.claude.link;
        let persists = matches!(
            link,
            Link::Reconnecting | Link::Failed(Cause::Network | Cause::Server)
        );
        let allowed = if link == Link::Failed(Cause::Advised) {
            1
        } else {
            3
        };
        let is_spent = !persists && session.history.pane.pastes >= allowed;
        let is_excused = is_spent || session.history.process.is_consent_in_doubt;
        session.require(
            machine,
            is_excused && needs_owner,
            "a link that could be recovered stays down",
        );
        machine.count("ends: budget spent or confirmation left, and reported");
    }

    /// Gives each session its own span, all from now. Returns those that were not done within
    /// theirs.
    fn await_each(
        &mut self,
        mut spans: Vec<(usize, Ms)>,
        is_done: fn(&Self, usize) -> bool,
    ) -> Vec<usize> {
        let (start, mut late) = (self.machine.now, Vec::new());
        while let Some(shortest) = spans.iter().map(|&(_, span)| span).min() {
            let left = start + shortest - self.machine.now;
            if self.run_until(left, |world| {
                spans.iter().any(|&(index, _)| is_done(world, index))
            }) {
                spans.retain(|&(index, _)| !is_done(self, index));
            } else {
                late.extend(
                    spans
                        .extract_if(.., |(_, span)| *span == shortest)
                        .map(|(index, _)| index),
                );
            }
        }
        late
    }

    fn status(&self, index: usize) -> Option<Status> {
        self.summary(index).map(|summary| summary.status)
    }
}

impl Session {
    fn is_clean(&self) -> bool {
        let claude = &self.claude;
        !claude.is_alive
            || (claude.text == Text::Empty
                && claude.panel.is_none()
                && !self.history.process.has_message)
    }

    /// How long a recovery may take, if the link is down, is ours to recover, and something shows
    /// both.
    fn patience(&self) -> Option<Ms> {
        let (traits, claude) = (self.traits, &self.claude);
        let has_transcript = traits.has_files && traits.records_failures;
        // The third connect is saved for an hour.
        let budget = if self.history.pane.pastes >= 2 {
            HOUR
        } else {
            0
        };
        let process = &self.history.process;
        match claude.link {
            _ if process.is_reopened_unseen => None,
            Link::Failed(cause) if is_retryable(cause) && has_transcript => Some(SOON + budget),
            Link::Failed(cause)
                if is_retryable(cause)
                    && traits.records_failures
                    && claude.line == Some(LinkEvent::Failed(cause)) =>
            {
                Some(SOON + budget)
            }
            Link::Lost if has_transcript => Some(SOON + budget),
            Link::Reconnecting if traits.shows_indicator => Some(SOON + budget + 35 * MINUTE),
            Link::Off(Actor::Panekeep)
                if !process.is_link_in_doubt && (traits.has_files || process.mishaps == 0) =>
            {
                Some(SOON + budget)
            }
            _ => None,
        }
    }
}
