//! What only a kept server has: its environment, the workers that can outlive it, and its own
//! signs of why it ended.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::{Evidence, ExitCause, Home, Obstacle};
use crate::claude::server::{Server, Worker};
use crate::claude::{ServerEnding, timing};
use crate::core::context::Context;
use crate::core::{Effect, Moment, Signal};
use crate::host::ProcessId;

/// A worker that has outlived its server gets this long to finish its turn.
pub const WORKER_GRACE: Duration = Duration::from_secs(300);

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct ServerMemory {
    pub environment: Option<String>,
    /// This is its latest process in this boot, and these are the workers that it had.
    pub process: Option<ProcessId>,
    pub workers: Vec<ProcessId>,
}

impl ServerMemory {
    /// Returns whether its environment, and so its address, has changed.
    pub(super) fn learn(&mut self, process: ProcessId, server: &Server) -> bool {
        self.process = Some(process);
        self.workers = server.workers.iter().map(|worker| worker.process).collect();
        let Some(new) = &server.environment else {
            return false;
        };
        self.environment
            .replace(new.clone())
            .is_some_and(|old| old != *new)
    }

    pub(super) fn forget_processes(&mut self) {
        (self.process, self.workers) = (None, Vec::new());
    }
}

/// Ends the workers that have outlived a server, so that no session gets a second one.
#[derive(Default)]
pub(super) struct Orphans {
    found_at: Option<Moment>,
    signalled_at: Option<Moment>,
}

impl Orphans {
    /// Returns why the launch must wait. They all go on answering for as long as one is busy.
    pub(super) fn end(&mut self, workers: &[Worker], context: &mut Context) -> Obstacle {
        let now = context.now;
        let has_time = now < *self.found_at.get_or_insert(now) + WORKER_GRACE;
        if has_time && self.signalled_at.is_none() && workers.iter().any(|worker| worker.is_busy())
        {
            return Obstacle::BusyWorker;
        }
        let signal = match self.signalled_at {
            None => Signal::Terminate,
            Some(at) if now >= at + timing::EXIT => Signal::Kill,
            Some(_) => return Obstacle::EndingWorkers,
        };
        self.signalled_at.get_or_insert(now);
        context.effects.extend(
            workers
                .iter()
                .map(|worker| Effect::Signal(worker.process, signal)),
        );
        Obstacle::EndingWorkers
    }
}

/// What its terminal showed at the moment that it ended.
#[derive(Clone, Copy, Debug, Default)]
pub struct TerminalSigns {
    /// It may have read Ctrl+C. `None` if that cannot be told.
    pub had_key: Option<bool>,
    pub is_closed: bool,
}

/// A server leaves no session file, and has the status of a quit after a SIGTERM too.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct ServerEvidence {
    pub terminal: TerminalSigns,
    pub ending: Option<ServerEnding>,
    pub has_orphans: bool,
    pub had_pane: bool,
    /// Its pane closed because it had ended, and not the other way round.
    pub ended_before_pane: bool,
}

impl ServerEvidence {
    pub(super) fn cause(self, common: Evidence) -> ExitCause {
        let had_key = self.terminal.had_key;
        let failure = common
            .status
            .filter(|&status| status != ExitCause::Status(0));
        let stated = self.ending.map(|ending| match ending {
            ServerEnding::Unreachable => ExitCause::Outage,
            ServerEnding::SignedOut => ExitCause::SignedOut,
        });
        let has_lost_home = match common.home {
            Home::PaneClosed | Home::ServerGone { .. } => !self.ended_before_pane,
            Home::Standing | Home::AppGone => !self.had_pane && self.terminal.is_closed,
        };
        match (failure, stated) {
            (None, _) if common.has_recorded_quit && had_key != Some(false) => ExitCause::Quit,
            _ if common.has_rebooted => ExitCause::Reboot,
            (Some(failure), stated) => stated.unwrap_or(failure),
            _ if common.home
                == (Home::ServerGone {
                    with_last_pane: false,
                }) =>
            {
                ExitCause::ServerLost
            }
            _ if has_lost_home && stated.is_none() => ExitCause::Closed,
            // It ends its workers on its way out.
            _ if self.has_orphans => ExitCause::Killed,
            _ if had_key == Some(true) => ExitCause::Quit,
            (_, Some(stated)) => stated,
            _ if had_key == Some(false) => ExitCause::Signalled,
            _ => ExitCause::Unexplained,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_server_comes_back_only_when_nothing_suggests_that_its_owner_ended_it() {
        use ExitCause::{
            Closed, Killed, Outage, Quit, Reboot, Signalled, SignedOut, Status, Unexplained,
        };
        let key = |had_key| ServerEvidence {
            terminal: TerminalSigns {
                had_key,
                is_closed: false,
            },
            had_pane: true,
            ..ServerEvidence::default()
        };
        let (pressed, untouched, unknown) = (key(Some(true)), key(Some(false)), key(None));
        let [clean, failed] = [0, 4].map(|status| Evidence {
            status: Some(Status(status)),
            ..Evidence::default()
        });
        let (in_shell, closed) = (
            Evidence::default(),
            Evidence {
                home: Home::PaneClosed,
                ..Evidence::default()
            },
        );
        let rebooted = Evidence {
            has_rebooted: true,
            ..in_shell
        };
        let saying = |ending, other| ServerEvidence {
            ending: Some(ending),
            ..other
        };
        let hung_up = TerminalSigns {
            had_key: Some(false),
            is_closed: true,
        };
        for (server, common, expected) in [
            (pressed, clean, Quit),
            (untouched, clean, Signalled),
            (
                untouched,
                Evidence {
                    has_recorded_quit: true,
                    ..clean
                },
                Signalled,
            ),
            (unknown, clean, Unexplained),
            (pressed, failed, Status(4)),
            (
                ServerEvidence {
                    has_orphans: true,
                    ..pressed
                },
                in_shell,
                Killed,
            ),
            (saying(ServerEnding::SignedOut, pressed), failed, SignedOut),
            (saying(ServerEnding::SignedOut, pressed), in_shell, Quit),
            (saying(ServerEnding::Unreachable, untouched), closed, Outage),
            (untouched, closed, Closed),
            (
                ServerEvidence {
                    ended_before_pane: true,
                    ..untouched
                },
                closed,
                Signalled,
            ),
            (
                ServerEvidence {
                    ended_before_pane: true,
                    ..pressed
                },
                closed,
                Quit,
            ),
            (
                ServerEvidence {
                    terminal: hung_up,
                    ..ServerEvidence::default()
                },
                in_shell,
                Closed,
            ),
            (unknown, rebooted, Reboot),
            (
                unknown,
                Evidence {
                    has_recorded_quit: true,
                    ..rebooted
                },
                Quit,
            ),
        ] {
            assert_eq!(server.cause(common), expected, "{server:?} {common:?}");
        }
    }
}
