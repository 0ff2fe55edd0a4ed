//! Claude Code's process: how it starts and ends, and what each ending leaves behind.

use panekeep::claude::ExitScreen;
use panekeep::core::{ExitCause, SessionId, StoredPanes};

use super::claude::{Claude, Link};
use super::executor::Task;
use super::machine::{Machine, Timer};
use super::session::Session;
use super::tmux::USERS_SERVER;
use super::{HOUR, Ms, World};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Death {
    Quit,
    PaneClosed,
    Crashed,
    Killed,
    Terminated,
    ServerKilled,
    Reboot,
}

impl Death {
    pub(super) fn leaves_session_file(self) -> bool {
        matches!(self, Self::Crashed | Self::Killed)
    }

    pub(super) fn exit_screen(self) -> Option<ExitScreen> {
        match self {
            Self::Quit => Some(ExitScreen::Quit),
            Self::Terminated => Some(ExitScreen::Signalled),
            _ => None,
        }
    }

    fn status(self) -> Option<ExitCause> {
        match self {
            Self::Quit => Some(ExitCause::Status(0)),
            Self::Crashed => Some(ExitCause::Status(1)),
            Self::Killed => Some(ExitCause::Signal(9)),
            Self::Terminated => Some(ExitCause::Status(143)),
            Self::PaneClosed | Self::ServerKilled | Self::Reboot => None,
        }
    }
}

impl Session {
    pub fn start_claude(&mut self, link: Link, machine: &mut Machine) {
        self.processes += 1;
        let (number, started) = (self.processes, machine.wall());
        (self.claude, self.death) = (
            Claude {
                number,
                started,
                is_alive: true,
                ..Claude::default()
            },
            None,
        );
        machine
            .tmux
            .set_process(self.pane, Some(self.process()), None);
        self.history.see_new_process();
        self.set_link(link, machine);
    }

    pub fn move_to_new_pane(
        &mut self,
        server: usize,
        kept_for: Option<SessionId>,
        machine: &mut Machine,
    ) {
        (self.pane, self.server, self.key_stamp) = (
            machine.tmux.open_pane(server, self.index, kept_for),
            server,
            None,
        );
        self.history.pane = Default::default();
    }

    pub fn end_duplicate(&mut self, machine: &mut Machine) {
        if self.duplicate.take().is_some() {
            self.duplicate_ended_at = Some(machine.now);
            machine.expect(Task::ReportExits, 0);
            self.changed(machine);
        }
    }

    fn end_claude(&mut self, death: Death, machine: &mut Machine) {
        if !std::mem::take(&mut self.claude.is_alive) {
            return;
        }
        self.note(machine, format_args!("Claude Code ends: {death:?}"));
        self.death = Some(death);
        self.claude.unread.clear();
        machine.cancel(|timer| matches!(timer, Timer::LinkSettles(at) | Timer::Clears(at, _) if at == self.index));
        self.see_death(death, machine.has_watcher);
        if self.claude.is_working() {
            self.halt(None, None);
        }
        machine.tmux.set_process(
            self.pane,
            None,
            death.status().filter(|_| self.is_in_our_pane()),
        );
        if let Some(own) = self.launched_as {
            machine.tmux.servers[own].has_quit_file = death == Death::Quit;
        }
        // A pane of ours in the user's server closes itself after a quit.
        let is_in_place = self.is_in_our_pane() && self.server == USERS_SERVER;
        let closes = death == Death::PaneClosed || (death == Death::Quit && is_in_place);
        machine
            .tmux
            .panes
            .retain(|pane| pane.id != self.pane || !closes);
        machine.expect(Task::ReportExits, 0);
        let lag = machine.lag(&[5, 5, 500]);
        machine.expect(Task::Rescan(self.server), lag);
    }
}

impl World {
    /// The person starts Claude Code in their own tmux, unless the session runs or is kept.
    pub fn start_by_hand(&mut self, index: usize, link: Link) {
        if self.sessions[index].claude.is_alive || self.kept_name(index).is_some() {
            return;
        }
        let (machine, session) = (&mut self.machine, &mut self.sessions[index]);
        if session.is_in_our_pane() || machine.tmux.pane(session.pane).is_none() {
            session.move_to_new_pane(USERS_SERVER, None, machine);
            session.launched_as = None;
            session.history.see_pause(None);
        }
        (session.history.id, session.history.kept) = Default::default();
        session.work.forget_tries();
        session.start_claude(link, machine);
        if session.processes > 1 {
            machine.count("sessions started by hand");
        }
    }

    pub(super) fn end_claude(&mut self, index: usize, death: Death) {
        let session = &mut self.sessions[index];
        if death != Death::ServerKilled {
            session.end_claude(death, &mut self.machine);
        } else if session.claude.is_alive {
            let server = session.server;
            self.end_server(server, death);
        }
    }

    pub(super) fn end_server(&mut self, server: usize, death: Death) {
        let machine = &mut self.machine;
        for session in self
            .sessions
            .iter_mut()
            .filter(|session| session.server == server)
        {
            session.end_claude(death, machine);
            // Only a pane that was launched under the session's name records a quit for it.
            let own = session
                .record
                .as_ref()
                .map(|(name, _)| machine.tmux.own_server(name));
            let own = own.filter(|_| own == session.launched_as);
            session
                .see_evidence_lost(own.is_some_and(|own| machine.tmux.servers[own].has_quit_file));
        }
        machine.tmux.end_server(server);
    }

    /// The clock that counts the time awake starts again, and here lands on either side of where it
    /// stood.
    pub(super) fn reboot(&mut self, down_for: Ms) {
        self.kill_watcher(down_for);
        for server in 0..self.machine.tmux.servers.len() {
            self.end_server(server, Death::Reboot);
        }
        for session in &mut self.sessions {
            (
                session.duplicate,
                session.duplicate_ended_at,
                session.folder_gone_since,
            ) = (None, None, None);
            session.history.see_reboot();
            session.history.pane = Default::default();
            session.work.command_until = None;
            session.see_clock_restart();
        }
        let machine = &mut self.machine;
        machine.cancel(|_| true);
        let now = machine.lag(&[HOUR, 5 * HOUR]);
        (machine.now, machine.wall_offset, machine.boot) =
            (now, machine.wall() - now, machine.boot + 1);
        (machine.is_disk_full, machine.offline_since) =
            (false, machine.offline_since.and(Some(now)));
        self.stored_panes = StoredPanes::default();
        machine.schedule(Timer::WatcherStarts, down_for);
    }
}
