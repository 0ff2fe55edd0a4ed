//! Everything that can disturb a session, and how likely each is.

use panekeep::claude::Cause;

use super::claude::{Link, Obstacle, Text};
use super::owner::{Command, Typing};
use super::process::Death;
use super::watcher::Crash;
use super::world::{Event, World};
use super::{Dice, HOUR, MINUTE, Ms, SECOND, moment};

#[derive(Clone, Copy, Debug)]
pub enum Happening {
    /// To a link that is up or reconnecting.
    Link(Link),
    Refuse(Option<Cause>),
    Obstruct(Obstacle, Ms),
    /// Later output pushes the last word on the link off the screen.
    ScrollAway,
    Twin(Ms),
    Type(Typing),
    Command(Command),
    Online(bool),
    Sleep(Ms),
    SetClock(Ms),
    FillDisk(Ms),
    KillWatcher(Ms),
    Crash(Crash),
    Die(Death),
    Reboot(Ms),
    DieAtLaunch(bool),
    /// By hand, in a session that is not kept.
    StartClaude,
}

impl Happening {
    /// How many kinds [`Self::draw`] knows.
    pub const KINDS: Ms = 24;

    pub fn draw(kind: Ms, dice: &mut Dice) -> Self {
        use {Cause::*, Obstacle::*};
        let cause =
            dice.pick(&[Server, Server, Server, Network, Network, Unverified, Advised, Unrecognised, Login, TakenOver]);
        let span = 1 + dice.span(&[SECOND, 5 * SECOND, 30 * SECOND, 3 * MINUTE, HOUR]);
        match kind {
            0..=2 => Self::Link(Link::Failed(cause)),
            3 => Self::Link(dice.pick(&[Link::Reconnecting, Link::Reconnecting, Link::Lost, Link::Up])),
            4 => Self::Refuse(dice.pick(&[None, Some(cause), Some(Server)])),
            5 => Self::Obstruct(dice.pick(&[Turn, Agent, BackgroundShell, Permission, Permission, Menu]), span),
            6 => {
                Self::Obstruct(dice.pick(&[ShellMode, FocusElsewhere, Stash, ScrolledBack, TooSmall, Unreadable]), span)
            }
            7 => Self::Obstruct(dice.pick(&[CopyMode, InputOff, Suspended]), span),
            8 if dice.one_in(2) => Self::Obstruct(Streaming, span.min(20 * SECOND)),
            8 => Self::Obstruct(Stalled, dice.below(2 * HOUR)),
            9 if dice.one_in(3) => Self::Twin(span.min(MINUTE)),
            9 => Self::ScrollAway,
            10 | 11 => {
                Self::Type(dice.pick(&[Typing::Elsewhere, Typing::Draft, Typing::Erase, Typing::Erase, Typing::Enter]))
            }
            12 => Self::Type(dice.pick(&[Typing::Enter, Typing::Up, Typing::Escape, Typing::Escape])),
            13 => Self::Type(dice.pick(&[Typing::Command, Typing::RunCommand, Typing::RunCommand, Typing::TurnOff])),
            14 => Self::Command(dice.pick(&[
                Command::Rearm,
                Command::Rearm,
                Command::Send,
                Command::Send,
                Command::SendKey,
            ])),
            15 => Self::Command(dice.pick(&[
                Command::Pause(None),
                Command::Pause(Some(span)),
                Command::Unpause,
                Command::Unpause,
            ])),
            16 => {
                let restart = Command::Restart { at_once: dice.one_in(3) };
                Self::Command(dice.pick(&[Command::Start, Command::Start, Command::Stop, restart, restart]))
            }
            17 => Self::Online(!dice.one_in(3)),
            18 => dice.pick(&[
                Self::Sleep(2 * SECOND + span),
                Self::SetClock(SECOND + span),
                Self::SetClock(-SECOND - span),
                Self::SetClock(-24 * HOUR),
            ]),
            19 if dice.one_in(4) => Self::FillDisk(span.min(MINUTE)),
            19 => Self::KillWatcher(span),
            20 | 21 => {
                let (acts, down_for) = (dice.pick(&[0, 0, 1, 1, 2, 3, 4]), span);
                Self::Crash(dice.pick(&[Crash::Before { acts, down_for }, Crash::After { acts, down_for }]))
            }
            22 if dice.one_in(8) => Self::Reboot(span),
            22 => Self::Die(dice.pick(&[
                Death::Quit,
                Death::PaneClosed,
                Death::Crashed,
                Death::Killed,
                Death::Terminated,
                Death::ServerKilled,
            ])),
            _ => dice.pick(&[Self::StartClaude, Self::StartClaude, Self::DieAtLaunch(true), Self::DieAtLaunch(false)]),
        }
    }
}

impl World {
    pub fn apply(&mut self, happening: Happening) {
        self.note(format_args!("{happening:?}"));
        let is_alive = self.claude.is_alive;
        match happening {
            Happening::Link(link) if is_alive && matches!(self.claude.link, Link::Up | Link::Reconnecting) => {
                // With no files and no screen, a failure has no witness at all.
                let has_witness = self.traits.has_files || !self.claude.has(Obstacle::Unreadable);
                if link != self.claude.link && has_witness {
                    self.set_link(link);
                }
            }
            Happening::Refuse(cause) => self.refusal = cause,
            Happening::Obstruct(obstacle, span) if is_alive => self.try_to_obstruct(obstacle, span),
            Happening::ScrollAway if is_alive && self.now > self.claude.link_since + 5 * SECOND => {
                let has_been_shown = !self.claude.has_any(&[Obstacle::ScrolledBack, Obstacle::Unreadable]);
                if has_been_shown {
                    (self.claude.line, self.claude.turns) = (None, self.claude.turns + 1);
                    self.changed();
                }
            }
            Happening::Twin(span) => {
                self.has_duplicate = true;
                self.reschedule(Event::TwinEnds, Some(self.now + span));
                self.changed();
            }
            Happening::Type(typing) => self.type_in(typing),
            Happening::Command(command) => self.command(command),
            Happening::Online(is_online) if is_online != self.is_online => {
                (self.is_online, self.ledger.offline_since) = (is_online, (!is_online).then_some(self.now));
                self.ledger.pane.fresh_starts += 1;
                if is_online || !self.is_unlucky(2) {
                    self.poll_network();
                }
            }
            Happening::Sleep(span) => self.sleep(span),
            Happening::SetClock(by) => {
                (self.wall_offset, self.ledger.process.is_link_in_doubt) = (self.wall_offset + by, true);
                self.ledger.process.is_panel_in_doubt = true;
                self.ledger.has_unseen_step_back |= by < 0;
                // A person's earlier key can now look later than the paste, so the text could be theirs.
                self.ledger.process.is_message_orphaned |=
                    by < 0 && self.key_stamp.is_some() && self.claude.text == super::Text::Message;
                // A jump forwards is measured from the last look at the pane, and an unseen jump back cancels it out.
                if by > 0 && (!self.has_remembered_pane() || self.ledger.has_unseen_step_back) {
                    self.ledger.pane.last_key = None;
                }
                // A failure that no watcher saw then seems late enough to have ended the outage.
                if by < 0 && !self.watcher.is_running {
                    self.ledger.pane.failed_attempts = 0;
                }
                self.count("clock jumps");
            }
            Happening::FillDisk(span) => {
                self.is_disk_full = true;
                self.reschedule(Event::DiskFrees, Some(self.now + span));
            }
            Happening::KillWatcher(down_for) if self.watcher.is_running => self.kill_watcher(down_for),
            Happening::Crash(crash) => self.crash = Some(crash),
            Happening::Die(death) => self.end_claude(death),
            Happening::Reboot(down_for) => self.reboot(down_for),
            Happening::DieAtLaunch(dies) => self.dies_at_launch = dies,
            Happening::StartClaude if !is_alive && !self.is_kept() => {
                self.start_claude(Link::Connecting);
                self.count("sessions started by hand");
            }
            _ => {}
        }
    }

    fn try_to_obstruct(&mut self, obstacle: Obstacle, span: Ms) {
        use Obstacle::*;
        if matches!(obstacle, Menu | ShellMode | FocusElsewhere | Stash | Suspended) {
            self.press_key();
        }
        let claude = &self.claude;
        let is_possible = match obstacle {
            Menu | ShellMode | Stash => claude.shows_composer() && claude.text == Text::Empty,
            FocusElsewhere => claude.shows_composer(),
            Permission => claude.panel.is_none() && !claude.has(Menu) && claude.unread.is_empty(),
            _ => true,
        };
        if is_possible {
            self.obstruct(obstacle, span);
        }
    }

    fn sleep(&mut self, span: Ms) {
        self.wall_offset += span;
        let pane = &mut self.ledger.pane;
        (pane.last_key, pane.fresh_starts) = (pane.last_key.map(|at| at - span), pane.fresh_starts + 1);
        (self.ledger.process.is_link_in_doubt, self.ledger.process.is_panel_in_doubt) = (true, true);
        if self.watcher.is_running {
            self.watcher.network.handle_wake(moment(span).since(moment(0)), moment(self.now));
            self.check_network();
        }
        self.count("sleeps");
    }
}
