//! Claude Code's process: how it starts and ends, and what each ending leaves behind.

use panekeep::claude::ExitScreen;
use panekeep::core::{ExitCause, Home};

use super::claude::{Claude, Link};
use super::world::{Event, Input, World};
use super::{HOUR, Ms};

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

#[derive(Clone, Copy, Default)]
pub struct Remains {
    pub status: Option<ExitCause>,
    pub left_its_file: bool,
    /// Only a watcher that was there has the last frame.
    pub exit_screen: Option<ExitScreen>,
    pub home: Home,
}

impl World {
    pub(super) fn start_claude(&mut self, link: Link) {
        self.claude = Claude { id: self.claude.id + 1, is_alive: true, ..Claude::default() };
        self.ledger.see_new_process();
        self.set_link(link);
    }

    pub(super) fn move_to_new_pane(&mut self) {
        (self.pane, self.key_stamp, self.watcher.pane) = (self.pane + 1, None, None);
        self.cancel(|event| matches!(event, Event::For(Input::Press(..) | Input::Pressed(_))));
        self.ledger.see_new_pane();
    }

    pub fn end_claude(&mut self, death: Death) {
        if !std::mem::take(&mut self.claude.is_alive) {
            return;
        }
        self.note(format_args!("Claude Code ends: {death:?}"));
        let (status, exit_screen, home) = match death {
            Death::Quit => (Some(ExitCause::Status(0)), Some(ExitScreen::Quit), Home::Standing),
            Death::Crashed => (Some(ExitCause::Status(1)), None, Home::Standing),
            Death::Killed => (Some(ExitCause::Signal(9)), None, Home::Standing),
            Death::Terminated => (Some(ExitCause::Status(143)), Some(ExitScreen::Signalled), Home::Standing),
            Death::PaneClosed => (None, None, Home::PaneClosed),
            Death::ServerKilled | Death::Reboot => (None, None, Home::ServerGone { with_last_pane: false }),
        };
        self.remains = Remains {
            status: status.filter(|_| self.is_own_server),
            left_its_file: matches!(death, Death::Crashed | Death::Killed),
            exit_screen,
            home,
        };
        self.claude.unread.clear();
        self.cancel(|event| matches!(event, Event::LinkSettles | Event::Clears(_)));
        self.ledger.see_death(death, self.is_own_server);
        if home != Home::Standing {
            self.move_to_new_pane();
        }
        if self.watcher.is_running {
            self.expect(Input::Rescan, 0);
        }
    }

    /// The clock that counts the time awake starts again, and here lands on either side of where it stood.
    pub(super) fn reboot(&mut self, down_for: Ms) {
        self.end_claude(Death::Reboot);
        self.kill_watcher(down_for);
        self.cancel(|_| true);
        self.move_to_new_pane();
        let now = self.lag(&[HOUR, 5 * HOUR]);
        (self.now, self.wall_offset, self.boot) = (now, self.wall() - now, self.boot + 1);
        (self.has_duplicate, self.is_disk_full, self.stored_memory) = (false, false, None);
        self.ledger.see_reboot();
        self.ledger.offline_since = (!self.is_online).then_some(now);
        self.schedule(Event::WatcherStarts, down_for);
    }
}
