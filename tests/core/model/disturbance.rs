//! Everything that can disturb a session, and how likely each is.

use panekeep::claude::{Cause, Keys};
use panekeep::core::Event;

use super::claude::{Link, Obstacle, Text};
use super::executor::Task;
use super::machine::{Machine, Timer};
use super::session::Session;
use super::{
    ApiError, Command, Crash, Death, HOUR, MINUTE, Ms, Random, SECOND, Typing, World, duration,
};

#[derive(Clone, Copy, Debug)]
pub enum Disturbance {
    /// To a link that is up or reconnecting.
    Link(Link),
    Refuse(Option<Cause>),
    Obstruct(Obstacle, Ms),
    /// Later output pushes the last word on the link off the screen.
    ScrollAway,
    /// The person opens a menu that so many Escapes close, and leaves it open for so long.
    OpenMenu(u64, Ms),
    Detach,
    Phone,
    /// A turn runs, and it and all later ones end in this.
    FailTurns(Option<ApiError>),
    CallTool(Ms),
    BlockPrompts(bool),
    Duplicate(Ms),
    Type(Typing),
    Command(Command),
    /// The owner taps the button at this place.
    Press(usize),
    /// The latest client that waits on the session leaves.
    Leave,
    RemoveFolder(Ms),
    /// The session's tmux server does not answer for this long.
    HangServer(Ms),
    Online(bool),
    Sleep(Ms),
    SetClock(Ms),
    FillDisk(Ms),
    KillWatcher(Ms),
    Crash(Crash),
    /// The executor panics in a query, after this many others.
    Fault(u8),
    Die(Death),
    Reboot(Ms),
    DieAtLaunch(bool),
    /// By hand, in a session that is not kept.
    StartClaude,
}

impl Disturbance {
    /// How many kinds [`Self::draw`] knows.
    pub const KINDS: Ms = 35;

    pub fn draw(kind: Ms, random: &mut Random) -> Self {
        use {Cause::*, Obstacle::*};
        let cause = random.pick(&[
            Server,
            Server,
            Server,
            Network,
            Network,
            Unverified,
            Advised,
            Unrecognised,
            Login,
            TakenOver,
        ]);
        let span = 1 + random.span(&[SECOND, 5 * SECOND, 30 * SECOND, 3 * MINUTE, HOUR]);
        match kind {
            0..=2 => Self::Link(Link::Failed(cause)),
            3 => Self::Link(random.pick(&[
                Link::Reconnecting,
                Link::Reconnecting,
                Link::Lost,
                Link::Up,
            ])),
            4 => Self::Refuse(random.pick(&[None, Some(cause), Some(Server)])),
            5 => Self::Obstruct(
                random.pick(&[Turn, Agent, BackgroundShell, Permission, Permission, Menu]),
                span,
            ),
            6 => Self::Obstruct(
                random.pick(&[
                    ShellMode,
                    FocusElsewhere,
                    Stash,
                    ScrolledBack,
                    TooSmall,
                    Unreadable,
                ]),
                span,
            ),
            7 => Self::Obstruct(random.pick(&[CopyMode, InputOff, Suspended]), span),
            8 if random.one_in(2) => Self::Obstruct(Streaming, span.min(20 * SECOND)),
            8 => Self::Obstruct(Stalled, random.below(2 * HOUR)),
            9 if random.one_in(3) => Self::Duplicate(span.min(MINUTE)),
            9 => Self::ScrollAway,
            10 | 11 => Self::Type(random.pick(&[
                Typing::Elsewhere,
                Typing::Draft,
                Typing::Erase,
                Typing::Erase,
                Typing::Enter,
            ])),
            12 => Self::Type(random.pick(&[
                Typing::Enter,
                Typing::Up,
                Typing::Escape,
                Typing::Escape,
            ])),
            13 => Self::Type(random.pick(&[
                Typing::Command,
                Typing::RunCommand,
                Typing::RunCommand,
                Typing::TurnOff,
            ])),
            14 => Self::Command(random.pick(&[
                Command::Rearm,
                Command::Rearm,
                Command::Send,
                Command::Send,
                Command::SendKey,
            ])),
            15 => Self::Command(random.pick(&[
                Command::Pause(None),
                Command::Pause(Some(span)),
                Command::Unpause,
                Command::Unpause,
            ])),
            16 => {
                let restart = Command::Restart {
                    at_once: random.one_in(3),
                };
                Self::Command(random.pick(&[
                    Command::Start,
                    Command::Start,
                    Command::Stop,
                    restart,
                    restart,
                ]))
            }
            17 => Self::Online(!random.one_in(3)),
            18 => random.pick(&[
                Self::Sleep(2 * SECOND + span),
                Self::SetClock(SECOND + span),
                Self::SetClock(-SECOND - span),
                Self::SetClock(-24 * HOUR),
            ]),
            19 if random.one_in(4) => Self::FillDisk(span.min(MINUTE)),
            19 => Self::KillWatcher(span),
            20 | 21 => {
                let (acts, down_for) = (random.pick(&[0, 0, 1, 1, 2, 3, 4]), span);
                Self::Crash(random.pick(&[
                    Crash::Before { acts, down_for },
                    Crash::After { acts, down_for },
                ]))
            }
            22 if random.one_in(8) => Self::Reboot(span),
            22 => Self::Die(random.pick(&[
                Death::Quit,
                Death::PaneClosed,
                Death::Crashed,
                Death::Killed,
                Death::Terminated,
                Death::ServerKilled,
            ])),
            23 => Self::Command(random.pick(&[Command::Keep, Command::New, Command::Remove])),
            24 => random.pick(&[
                Self::Leave,
                Self::RemoveFolder(span),
                Self::HangServer(span.min(MINUTE)),
            ]),
            25 => Self::Fault(random.below(12) as u8),
            26 => Self::OpenMenu(random.pick(&[1, 2]), random.pick(&[span, HOUR])),
            27 => random.pick(&[Self::Phone, Self::Phone, Self::Detach]),
            28 | 29 => Self::FailTurns(random.pick(&[
                None,
                Some(ApiError::Overloaded),
                Some(ApiError::Overloaded),
                Some(ApiError::Overloaded),
                Some(ApiError::UsageLimit(Some(span))),
                Some(ApiError::UsageLimit(None)),
                Some(ApiError::SignIn),
                Some(ApiError::Lasting),
            ])),
            30 => Self::Command(Command::Continue),
            31 => random.pick(&[
                Self::CallTool(span),
                Self::CallTool(span),
                Self::BlockPrompts(true),
                Self::BlockPrompts(false),
            ]),
            32 | 33 => Self::Press(random.pick(&[0, 0, 1, 2])),
            _ => random.pick(&[
                Self::StartClaude,
                Self::StartClaude,
                Self::DieAtLaunch(true),
                Self::DieAtLaunch(false),
            ]),
        }
    }
}

impl World {
    /// A disturbance of the whole machine ignores `index`.
    pub fn apply(&mut self, index: usize, disturbance: Disturbance) {
        let (machine, session) = (&mut self.machine, &mut self.sessions[index]);
        session.note(machine, format_args!("{disturbance:?}"));
        match disturbance {
            Disturbance::Link(link) => session.try_to_set_link(link, machine),
            Disturbance::Refuse(cause) => machine.refusal = cause,
            Disturbance::Obstruct(obstacle, span) => {
                session.try_to_obstruct(obstacle, span, machine)
            }
            Disturbance::ScrollAway => session.try_to_scroll_away(machine),
            Disturbance::OpenMenu(depth, span) => {
                session.press_key(machine);
                let was_open = session.claude.has(Obstacle::Menu);
                session.try_to_obstruct(Obstacle::Menu, span, machine);
                if session.claude.has(Obstacle::Menu) && !was_open {
                    session.claude.menu_depth = depth;
                }
            }
            Disturbance::Detach => session.is_attached = false,
            Disturbance::Phone => session.hear_phone(machine),
            Disturbance::FailTurns(error) => {
                session.work.error = error;
                session.try_to_obstruct(Obstacle::Turn, SECOND, machine);
            }
            Disturbance::CallTool(span) => session.call_tool(span, machine),
            Disturbance::BlockPrompts(blocks) => session.work.blocks_prompts = blocks,
            Disturbance::Duplicate(span) => {
                session.open_duplicate();
                machine.reschedule(Timer::DuplicateEnds(index), Some(span));
                session.changed(machine);
            }
            Disturbance::Type(typing) => self.type_in(index, typing),
            Disturbance::Command(command) => _ = self.command(index, command),
            Disturbance::Press(place) => self.press_button(index, place),
            Disturbance::Leave => self.leave(index),
            Disturbance::RemoveFolder(span) => {
                session.folder_gone_since.get_or_insert(machine.now);
                machine.reschedule(Timer::FolderReturns(index), Some(span));
            }
            Disturbance::HangServer(span) => {
                let server = session.server;
                self.hang_server(server, span);
            }
            Disturbance::Online(is_online) => self.set_online(is_online),
            Disturbance::Sleep(span) => self.sleep(span),
            Disturbance::SetClock(by) => self.set_clock(by),
            Disturbance::FillDisk(span) => {
                machine.is_disk_full = true;
                machine.reschedule(Timer::DiskFrees, Some(span));
            }
            Disturbance::KillWatcher(down_for) if machine.has_watcher => {
                self.kill_watcher(down_for)
            }
            Disturbance::KillWatcher(_) => {}
            Disturbance::Crash(crash) => self.crash = Some(crash),
            Disturbance::Fault(after) => self.queries_before_fault = Some(after),
            Disturbance::Die(death) => self.end_claude(index, death),
            Disturbance::Reboot(down_for) => self.reboot(down_for),
            Disturbance::DieAtLaunch(dies) => session.dies_at_launch = dies,
            Disturbance::StartClaude => self.start_by_hand(index, Link::Connecting),
        }
    }

    fn type_in(&mut self, index: usize, typing: Typing) {
        if matches!(
            typing,
            Typing::Command | Typing::RunCommand | Typing::TurnOff
        ) {
            // Nobody types a command in no time.
            self.sessions[index].press_key(&mut self.machine);
            self.run(2 * SECOND);
        }
        self.sessions[index].type_in(typing, &mut self.machine);
    }

    pub(super) fn set_online(&mut self, is_online: bool) {
        let machine = &mut self.machine;
        if is_online == machine.is_online() {
            return;
        }
        machine.offline_since = (!is_online).then_some(machine.now);
        machine.first_outage = machine.first_outage.or(machine.offline_since);
        for session in &mut self.sessions {
            session.history.pane.fresh_starts += 1;
        }
        // A network can fail and return with no change to any interface.
        if !machine.is_unlucky(2) {
            self.tell([Event::NetworkChanged]);
        }
    }

    fn hang_server(&mut self, server: usize, span: Ms) {
        let machine = &mut self.machine;
        if machine.tmux.servers[server].id.is_some() {
            machine.tmux.servers[server].is_hung = true;
            machine.reschedule(Timer::ServerAnswers(server), Some(span));
            machine.expect(Task::Scan(server), 0);
            machine.count("servers that hang");
        }
    }

    fn sleep(&mut self, span: Ms) {
        let machine = &mut self.machine;
        machine.wall_offset += span;
        machine.first_outage = Some(machine.first_outage.unwrap_or(machine.now) - span);
        for history in self.sessions.iter_mut().map(|session| &mut session.history) {
            history.pane.last_key = history.pane.last_key.map(|at| at - span);
            history.pane.fresh_starts += 1;
            (
                history.process.is_link_in_doubt,
                history.process.is_panel_in_doubt,
            ) = (true, true);
        }
        machine.count("sleeps");
        self.tell([Event::Woke(duration(span))]);
    }

    fn set_clock(&mut self, by: Ms) {
        let wall = self.machine.wall();
        self.machine.wall_offset += by;
        for session in &mut self.sessions {
            // A limit that has reset stays so, whatever the clock says later.
            if let Some(halt) = &mut session.work.halt {
                halt.resets_at.take_if(|at| wall >= *at);
            }
            let history = &mut session.history;
            (
                history.process.is_link_in_doubt,
                history.process.is_panel_in_doubt,
            ) = (true, true);
            history.has_unseen_step_back |= by < 0;
            // A person's earlier key can now look later than the paste, so the text could be
            // theirs.
            history.process.is_message_orphaned |=
                by < 0 && session.key_stamp.is_some() && session.claude.text.is_message();
            // A jump forwards is measured from the last look at the pane, and an unseen jump back
            // cancels it out.
            if by > 0 && (!history.pane.is_remembered || history.has_unseen_step_back) {
                history.pane.last_key = None;
            }
            // A failure that no watcher saw then seems late enough to have ended the outage.
            if by < 0 && !history.process.is_watched {
                history.pane.failed_attempts = 0;
            }
        }
        self.machine.count("clock jumps");
    }
}

impl Session {
    fn try_to_set_link(&mut self, link: Link, machine: &mut Machine) {
        let claude = &self.claude;
        // With no files and no screen, nothing at all would show a failure.
        let can_show = self.traits.has_files || !claude.has(Obstacle::Unreadable);
        if claude.is_alive
            && matches!(claude.link, Link::Up | Link::Reconnecting)
            && link != claude.link
            && can_show
        {
            self.set_link(link, machine);
        }
    }

    fn try_to_scroll_away(&mut self, machine: &mut Machine) {
        let claude = &mut self.claude;
        let has_been_shown = machine.now > claude.link_since + 5 * SECOND
            && !claude.has_any(&[Obstacle::ScrolledBack, Obstacle::Unreadable]);
        if claude.is_alive && has_been_shown {
            (claude.line, claude.turns) = (None, claude.turns + 1);
            self.changed(machine);
        }
    }

    fn try_to_obstruct(&mut self, obstacle: Obstacle, span: Ms, machine: &mut Machine) {
        use Obstacle::*;
        if !self.claude.is_alive {
            return;
        }
        if matches!(
            obstacle,
            Menu | ShellMode | FocusElsewhere | Stash | Suspended
        ) {
            self.press_key(machine);
        }
        let claude = &self.claude;
        let is_possible = match obstacle {
            Menu | ShellMode | Stash => claude.shows_composer() && claude.text == Text::Empty,
            FocusElsewhere => claude.shows_composer(),
            Permission => {
                claude.panel.is_none()
                    && !claude.has(Menu)
                    && claude.unread.iter().all(|&keys| keys == Keys::Hotkey)
            }
            _ => true,
        };
        if is_possible {
            self.obstruct(obstacle, span, machine);
        }
    }
}
