//! Waits for the next input or deadline, and hands it to the part whose job it is.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

use sd_notify::NotifyState;
use tokio::sync::mpsc;

use super::alerts::Alerts;
use super::clients::{Clients, Responder};
use super::discovery::Discovery;
use super::keep::{Keep, Launched};
use super::page::PageHost;
use super::reachability::Reachability;
use super::servers::{ServerKey, Slot};
use super::{Request, clock};
use crate::code::Code;
use crate::core::{Check, Moment};
use crate::host::Environment;
use crate::report::Channel;
use crate::store::{Entry, Flags, Journal, Lock, Memories, Paths, Settings};
use crate::tmux;

/// With no stream, only a rescan shows a change on screen.
const LOOKING_RESCAN: Duration = Duration::from_secs(2);
/// Waking costs more than handling what woke us, so output that keeps coming is left this long to pile up.
const GATHER: Duration = Duration::from_millis(8);
/// So many inputs at once may be only the first of a backlog, on which tmux would make the panes wait.
const BACKLOG: usize = 64;
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// Holds the lock, follows panes, stores its state and types.
    Watch,
    /// Holds the lock and stores its state, but follows no pane, and types only where the owner insists.
    Errand,
    /// Follows only the panes that it is asked to record.
    Record,
    /// Changes nothing, in tmux or on disk.
    Look,
}

pub(super) enum Input {
    Tmux(ServerKey, tmux::Event),
    File(PathBuf),
    Network(Check),
    NetworkChanged,
    /// With the error, if it did not arrive.
    Alerted(Channel, Option<anyhow::Error>),
    /// Some kept session's process has.
    Exited,
    /// Whether the machine is shutting down, as this session's inquest asked.
    Shutdown(String, bool),
    Launched(String, Launched),
    /// What a login shell has, unless it failed.
    Login(Option<Environment>),
    /// We have told the server on this socket to end.
    Closed(PathBuf),
    Request(Request, Responder),
    /// Only wakes the loop, which then notices who has gone.
    ClientLeft,
    Reload,
    Stop,
}

pub(super) type Inbox = mpsc::UnboundedSender<Input>;

pub(super) struct Watcher {
    pub role: Role,
    pub paths: Paths,
    pub flags: Flags,
    pub settings: Settings,
    /// Our binary, as it was named at the start: an upgrade replaces the file.
    pub program: PathBuf,
    pub build: Option<String>,
    pub alerts: Alerts,
    /// When the service manager next wants a sign of life, and how often.
    pub watchdog: Option<(Moment, Duration)>,
    pub inbox: Inbox,
    pub servers: BTreeMap<ServerKey, Slot>,
    pub discovery: Discovery,
    pub memories: Memories,
    pub journal: Journal,
    pub reachability: Reachability,
    pub keep: Keep,
    pub clients: Clients,
    pub page: PageHost,
    pub rescan_at: Moment,
    /// Why the state cannot be stored. No key is sent while it cannot.
    pub store_error: Option<String>,
    pub _lock: Option<Lock>,
}

impl Role {
    pub(super) fn holds_lock(self) -> bool {
        matches!(self, Self::Watch | Self::Errand)
    }
}

impl Watcher {
    pub async fn run(mut self, mut inputs: mpsc::UnboundedReceiver<Input>) {
        let (mut batch, mut stop_by, mut output_at, mut is_streaming) = (Vec::new(), None, Moment::ZERO, false);
        loop {
            self.handle_deadlines(clock::now());
            self.store();
            self.serve_clients();
            self.clients.report_news();
            // Finishing takes a moment, and is kinder than leaving our text in a composer.
            if stop_by.is_some_and(|deadline| {
                clock::now() >= deadline
                    || !(self.is_typing()
                        || self.all_panes().any(|(.., pane)| pane.policy.is_sending())
                        || self.keep.sessions.values().any(|kept| kept.keeper.is_launching()))
            }) {
                break;
            }
            if is_streaming && !self.is_typing() {
                // First let the answers out. Then the whole thread sleeps, or each write by tmux would still wake it.
                tokio::task::yield_now().await;
                if inputs.is_empty() {
                    std::thread::sleep(GATHER);
                }
            }
            let deadline = self.next_deadline().min(stop_by.unwrap_or(self.rescan_at));
            _ = tokio::time::timeout(deadline.since(clock::now()), inputs.recv_many(&mut batch, 256)).await;
            let now = clock::now();
            self.notice_sleep(now);
            let has_output = batch.iter().any(|input| matches!(input, Input::Tmux(_, tmux::Event::Output(..))));
            is_streaming = has_output && now < std::mem::replace(&mut output_at, now) + GATHER * 2;
            is_streaming &= batch.len() < BACKLOG;
            for input in batch.drain(..) {
                self.keep.needs_tending |= !matches!(input, Input::Tmux(..) | Input::File(_) | Input::Request(..));
                self.clients.has_news |= !matches!(input, Input::Tmux(_, tmux::Event::Output(..)) | Input::Request(..));
                match input {
                    Input::Tmux(server, event) => self.handle_tmux(server, event, now),
                    Input::File(path) => self.handle_file(&path, now),
                    Input::Network(check) => self.handle_network(check, now),
                    Input::Request(request, responder) => self.handle_request(request, responder),
                    Input::NetworkChanged => {
                        self.alerts.retry_now();
                        self.check_network();
                    }
                    Input::Alerted(channel, error) => self.handle_alerted(channel, error, now),
                    Input::Shutdown(name, is_shutting_down) => self.handle_shutdown(&name, is_shutting_down, now),
                    Input::Launched(name, launched) => self.handle_launched(&name, launched, now),
                    Input::Login(login) => self.handle_login(login),
                    Input::Closed(socket) => self.handle_closed(&socket),
                    Input::ClientLeft | Input::Exited => {}
                    Input::Reload => self.reload(now),
                    Input::Stop => stop_by = Some(now + Duration::from_secs(1)),
                }
            }
        }
        if self.role == Role::Watch {
            self.journal.append_quietly(&Entry::own(Code::WatcherStopped, "The watcher stopped."));
        }
        let partings: Vec<_> =
            std::mem::take(&mut self.servers).into_values().map(|slot| slot.server.close()).collect();
        // A hung server must not hold us up. Its client is killed when we exit.
        _ = tokio::time::timeout(Duration::from_secs(2), async {
            for exit_screen in partings {
                _ = exit_screen.await;
            }
        })
        .await;
    }

    fn next_deadline(&self) -> Moment {
        let panes = self.servers.values().flat_map(|slot| slot.panes.values()).filter_map(|pane| pane.timers.next());
        let others = [
            self.reachability.next_deadline(),
            self.keep.next_deadline(),
            self.next_alert_deadline(),
            self.watchdog.map(|(at, _)| at),
            self.keep.needs_tending.then(clock::now),
        ];
        panes.chain(others.into_iter().flatten()).fold(self.rescan_at, Moment::min)
    }

    fn handle_deadlines(&mut self, now: Moment) {
        if now >= self.rescan_at {
            let period = self.settings.rescan;
            self.rescan_at = now + if self.role == Role::Look { period.min(LOOKING_RESCAN) } else { period };
            self.rescan(now);
            self.follow_page_settings(now);
        }
        self.fire_pane_timers(now);
        self.tend_all(now);
        self.schedule_network_check(now);
        self.raise_alerts(now);
        // From the loop itself, so that a loop which hangs is restarted.
        if let Some((at, period)) = self.watchdog.as_mut().filter(|(at, _)| now >= *at) {
            *at = now + *period;
            _ = sd_notify::notify(&[NotifyState::Watchdog]);
        }
    }

    pub fn fire_pane_timers(&mut self, now: Moment) {
        let is_due = |timer: &mut Option<Moment>| timer.take_if(|at| now >= *at).is_some();
        let mut undecided = Vec::new();
        for (&key, slot) in &mut self.servers {
            for (&id, pane) in &mut slot.panes {
                let has_changed = pane.timers.read.due().is_some_and(|at| now >= at) && pane.read_screen(now);
                let is_woken = is_due(&mut pane.timers.decide);
                if is_woken {
                    pane.reload_files();
                }
                if has_changed || is_woken {
                    undecided.push((key, id));
                }
                if is_due(&mut pane.timers.look) {
                    Slot::look(&slot.server, pane, false);
                }
                if is_due(&mut pane.timers.scan) {
                    slot.server.send(tmux::Request::Scan);
                }
            }
        }
        for at in undecided {
            self.decide(at, None, now);
        }
    }

    /// Whether everything that the policy remembers is on disk.
    pub fn store(&mut self) -> bool {
        let error =
            self.role.holds_lock().then(|| self.memories.save().err()).flatten().map(|error| format!("{error:#}"));
        if let (Some(error), None) = (&error, &self.store_error) {
            tracing::error!("{error}; no key will be sent until it can be written");
        }
        self.store_error = error;
        self.store_error.is_none()
    }

    fn reload(&mut self, now: Moment) {
        match Settings::load(&self.paths, &self.flags) {
            Ok(settings) => {
                tracing::info!("reloaded the settings");
                if (settings.feed, &settings.tmux) != (self.settings.feed, &self.settings.tmux) {
                    self.servers.clear();
                }
                (self.settings, self.rescan_at) = (settings, now);
            }
            Err(error) => {
                let detail = format!("Keeping the old settings: {error:#}");
                tracing::error!("{detail}");
                self.journal.append_quietly(&Entry::own(Code::BadSettings, &detail));
            }
        }
    }
}
