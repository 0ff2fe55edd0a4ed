//! The person: keys in the pane, and commands to panekeep.

use panekeep::claude::{Choice, Keys};
use panekeep::core::{Content, ExitCause, RevivalPolicy};

use super::claude::{Actor, Obstacle, Panel, Text};
use super::witnesses::MESSAGE;
use super::world::World;
use super::{Ms, SECOND, moment};

#[derive(Clone, Copy, Debug)]
pub enum Typing {
    /// In another pane of the same tmux session.
    Elsewhere,
    Draft,
    Erase,
    /// Leaves `/remote-control` in the composer.
    Command,
    Enter,
    Up,
    Escape,
    /// The command and Enter.
    RunCommand,
    /// The command, and then Disconnect.
    TurnOff,
}

#[derive(Clone, Copy, Debug)]
pub enum Command {
    Rearm,
    Pause(Option<Ms>),
    Unpause,
    Send,
    SendKey,
    Start,
    Stop,
    Restart { at_once: bool },
}

impl World {
    pub fn press_key(&mut self) {
        // Whatever was written to the terminal before is read before.
        self.read_keys();
        self.stamp_key();
        self.ledger.see_key(self.now);
        self.changed();
    }

    pub fn type_in(&mut self, typing: Typing) {
        use Obstacle::*;
        self.press_key();
        if matches!(typing, Typing::Command | Typing::RunCommand | Typing::TurnOff) {
            // Nobody types a command in no time.
            self.run(2 * SECOND);
            self.press_key();
        }
        let claude = &mut self.claude;
        // What is done behind a screen that cannot be read, by a person who cannot see it either, is out of this model.
        if !claude.is_alive
            || claude.has_any(&[Unreadable, CopyMode, InputOff, Suspended, ShellMode, FocusElsewhere, ScrolledBack])
        {
            return;
        }
        let is_free = claude.shows_composer() && claude.text == Text::Empty;
        match (typing, claude.panel) {
            (Typing::Enter, _) => {
                self.ledger.process.is_message_in_doubt = true;
                self.react(Keys::Enter, Actor::Person);
            }
            (Typing::Up, Some(_)) => self.react(Keys::Up, Actor::Person),
            (Typing::Escape, Some(panel)) => self.choose(Panel { focus: Choice::Continue, ..panel }, Actor::Person),
            (Typing::Draft, _) if claude.shows_composer() => claude.text = Text::Draft,
            (Typing::Erase, _) => claude.text = Text::Empty,
            (Typing::Command, _) if is_free => self.react(Keys::Command, Actor::Person),
            (Typing::RunCommand | Typing::TurnOff, _) if is_free => {
                let turns_off = matches!(typing, Typing::TurnOff) && claude.has_link();
                self.react(Keys::Command, Actor::Person);
                self.react(Keys::Enter, Actor::Person);
                if let Some(panel) = self.claude.panel.filter(|_| turns_off) {
                    self.choose(Panel { focus: Choice::Disconnect, ..panel }, Actor::Person);
                }
            }
            _ => {}
        }
    }

    /// A command starts a watcher if none runs, and fails on a full disk.
    pub fn command(&mut self, command: Command) {
        if self.is_disk_full {
            return;
        }
        if !self.watcher.is_running {
            self.start_watcher();
        }
        self.command_pane(command);
        if let Some(mut kept) = self.watcher.kept.take() {
            self.command_keeper(command, &mut kept.keeper, kept.process.is_some() && !self.claude.is_alive);
            self.watcher.kept = Some(kept);
        }
        self.decide(false);
    }

    fn command_pane(&mut self, command: Command) {
        let (now, claude, ledger) = (self.now, &self.claude, &mut self.ledger);
        let Some(pane) = self.watcher.pane.as_mut().filter(|pane| claude.is_alive && pane.process == claude.id) else {
            return;
        };
        match command {
            Command::Rearm => {
                pane.policy.force(moment(now));
                let process = &mut ledger.process;
                (process.is_insisting, process.has_free_attempt, process.is_declined) = (true, true, false);
                process.is_consent_known = false;
            }
            Command::Pause(span) => {
                pane.policy.pause(span.map(|span| moment(now + span)));
                ledger.pane.paused_until = Some(span.map_or(Ms::MAX, |span| now + span));
            }
            Command::Unpause => {
                pane.policy.unpause();
                ledger.pane.paused_until = None;
            }
            // One at a time, so that each can be followed.
            Command::Send | Command::SendKey
                if ledger.process.messages_waiting == 0 && claude.text != Text::Message && claude.unread.is_empty() =>
            {
                let is_text = matches!(command, Command::Send);
                let content = if is_text { Content::Text(MESSAGE.into()) } else { Content::Keys(vec![Keys::Down]) };
                pane.policy.send(
                    panekeep::core::MessageId::Client(panekeep::core::ClientId(1)),
                    content,
                    moment(now + 600_000),
                    moment(now),
                );
                let process = &mut ledger.process;
                (process.messages_waiting, process.is_message_submitted) = (1, false);
                (process.is_message_in_doubt, process.is_message_orphaned) = (false, false);
            }
            _ => {}
        }
    }

    fn command_keeper(&mut self, command: Command, keeper: &mut RevivalPolicy, awaits_verdict: bool) {
        let (now, kept) = (self.now, &mut self.ledger.kept);
        if matches!(command, Command::Start | Command::Restart { .. }) {
            if awaits_verdict {
                keeper.restart(ExitCause::Asked, true);
                keeper.start();
            }
            // A `stop` that is under way is finished first.
            kept.may_end_at_once |= kept.is_stopped || awaits_verdict;
            (kept.is_stopped, kept.has_left, kept.is_death_in_doubt) = (false, false, false);
            (kept.is_start_owed, kept.paused_until) = (true, None);
            if !self.claude.is_alive {
                (kept.quick_deaths, kept.launches) = (0, keeper.is_launching().into());
            }
        }
        match command {
            Command::Pause(span) => {
                keeper.pause(true, span.map(|span| moment(now + span)));
                kept.paused_until = Some(span.map_or(Ms::MAX, |span| now + span));
                kept.is_start_owed &=
                    !self.claude.is_alive || kept.may_restart || kept.may_end_at_once || keeper.is_launching();
            }
            Command::Unpause => {
                keeper.pause(false, None);
                kept.paused_until = None;
            }
            Command::Start => keeper.start(),
            Command::Stop => {
                keeper.stop();
                kept.is_stopped = true;
            }
            Command::Restart { at_once } => {
                keeper.restart(ExitCause::Asked, at_once);
                (kept.may_restart, kept.may_end_at_once) = (true, kept.may_end_at_once || at_once);
            }
            _ => {}
        }
    }
}
