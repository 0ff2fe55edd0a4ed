//! Waits for the next input or deadline, tells the core, and hands its effects to the executor.

use std::rc::Rc;
use std::time::Duration;

use anyhow::Result;
use sd_notify::NotifyState;
use tokio::sync::mpsc;

use super::clients::socket::Listener;
use super::executor::Executor;
use super::inbox::Input;
use super::page::OpenPage;
use super::setup::Setup;
use super::{AlertsFile, Ask, Role, clock};
use crate::code::Code;
use crate::core::{Event, Moment, Stored, Supervisor};
use crate::store::{self, Lock, Records, Settings};

/// Waking costs more than handling what woke us, so output that keeps coming is left this long to
/// pile up.
const GATHER: Duration = Duration::from_millis(8);
/// So many inputs at once may be only the first of a backlog, on which tmux would make the panes
/// wait.
const BACKLOG: usize = 64;
/// A watcher that is told to stop gets this long to finish typing, which is kinder than leaving
/// text in a composer.
const STOP_PATIENCE: Duration = Duration::from_secs(1);
/// A command gets this long to finish the orders that other commands have given it.
const ERRAND_PATIENCE: Duration = Duration::from_secs(60);

pub(super) struct EventLoop {
    supervisor: Supervisor,
    executor: Executor,
    /// The core is next due then. It is not asked in between, because most wakes bring only a
    /// pane's output.
    core_due: Option<Moment>,
    is_core_typing: bool,
    /// The service manager next wants a sign of life then, and that often.
    watchdog: Option<(Moment, Duration)>,
    stop_by: Option<Moment>,
    /// This is declared before the lock, so that the socket is removed while it is still ours.
    listener: Option<Listener>,
    _lock: Option<Lock>,
}

impl EventLoop {
    pub(super) fn new(setup: Setup, lock: Option<Lock>, open_page: OpenPage) -> Result<Self> {
        let (is_watcher, paths) = (setup.role == Role::Watch, &setup.paths);
        let listener = lock.as_ref().map(|_| Listener::open(&setup)).transpose()?;
        let alerts = if is_watcher {
            AlertsFile::load(paths)
        } else {
            AlertsFile::default()
        };
        let records = Records::new(paths);
        let stored = Stored {
            records: records
                .load_all()
                .into_iter()
                .map(|(name, record)| (name, record.map_err(|error| format!("{error:#}"))))
                .collect(),
            panes: store::load_panes(paths, lock.is_some())?,
            incidents: alerts.incidents.clone(),
        };
        let supervisor = Supervisor::new(setup.config(), stored, clock::now());
        let mut executor = Executor::new(setup, records, alerts, open_page);
        if is_watcher {
            executor
                .reporter
                .write_own(Code::WatcherStarted, "The watcher started.");
            _ = sd_notify::notify(&[NotifyState::Ready]);
        }
        let watchdog = sd_notify::watchdog_enabled()
            .filter(|_| is_watcher)
            .map(|limit| (Moment::ZERO, limit / 2));
        Ok(Self {
            supervisor,
            executor,
            core_due: Some(Moment::ZERO),
            is_core_typing: false,
            watchdog,
            stop_by: None,
            listener,
            _lock: lock,
        })
    }

    pub(super) async fn run(mut self, mut inputs: mpsc::UnboundedReceiver<Input>) {
        let (mut batch, mut output_at) = (Vec::new(), Moment::ZERO);
        while !self.is_finished() {
            _ = tokio::time::timeout(
                self.next_deadline().since(clock::now()),
                inputs.recv_many(&mut batch, 256),
            )
            .await;
            let now = clock::now();
            let has_output = batch
                .iter()
                .any(|input| matches!(input, Input::Server(_, input) if input.is_output()));
            let is_streaming =
                has_output && now < std::mem::replace(&mut output_at, now) + GATHER * 2;
            let may_gather = is_streaming && batch.len() < BACKLOG;
            self.take_turn(batch.drain(..), now);
            if may_gather && !self.executor.is_awaited() && !self.is_core_typing {
                // First let the answers out. Then the whole thread sleeps, or each write by tmux
                // would still wake it.
                tokio::task::yield_now().await;
                if inputs.is_empty() {
                    std::thread::sleep(GATHER);
                }
            }
        }
        self.finish().await;
    }

    fn take_turn(&mut self, inputs: impl Iterator<Item = Input>, now: Moment) {
        // A wake comes before any decision, because it makes what was known of the network
        // worthless.
        self.executor.notice_sleep();
        self.deliver(now);
        for input in inputs {
            self.handle(input, now);
            self.deliver(now);
        }
        self.executor.handle_deadlines(now);
        self.wake_core(now);
        self.executor.serve_clients(&self.supervisor, now);
        self.wake_core(now);
        self.executor.end_turn(&self.supervisor, now);
        // The loop itself gives the sign of life, so that a loop which hangs is restarted.
        if let Some((at, period)) = self.watchdog.as_mut().filter(|(at, _)| now >= *at) {
            *at = now + *period;
            _ = sd_notify::notify(&[NotifyState::Watchdog]);
        }
    }

    fn handle(&mut self, input: Input, now: Moment) {
        match input {
            Input::Reload => self.reload(now),
            Input::Stop => self.begin_stopping(now),
            Input::Request(request, _) if matches!(request.ask, Ask::Yield) => {
                if self.executor.setup.role == Role::Errand {
                    self.begin_stopping(now);
                }
            }
            input => self.executor.handle(input, &self.supervisor, now),
        }
    }

    /// Effects are carried out after each event, so that a key goes with the look that allowed it.
    fn deliver(&mut self, now: Moment) {
        while let Some(event) = self.executor.events.pop_front() {
            self.supervisor.handle(event, now);
            self.core_due = Some(now);
            self.carry_out_effects(now);
        }
    }

    fn wake_core(&mut self, now: Moment) {
        self.deliver(now);
        let mut is_due = self.core_due.is_some_and(|at| now >= at);
        while is_due {
            self.supervisor.wake(now);
            self.carry_out_effects(now);
            // An effect that is answered at once leads to another wake.
            is_due = !self.executor.events.is_empty();
            self.deliver(now);
            self.core_due = self.supervisor.next_deadline();
            self.is_core_typing = self.supervisor.is_typing();
        }
    }

    fn carry_out_effects(&mut self, now: Moment) {
        for effect in self.supervisor.take_effects() {
            self.executor.carry_out(effect, now);
        }
    }

    fn next_deadline(&self) -> Moment {
        let others = [self.core_due, self.watchdog.map(|(at, _)| at), self.stop_by];
        others
            .into_iter()
            .flatten()
            .fold(self.executor.next_deadline(), Moment::min)
    }

    fn reload(&mut self, now: Moment) {
        let setup = &self.executor.setup;
        match Settings::load(&setup.paths, &setup.flags) {
            Ok(settings) => {
                tracing::info!("reloaded the settings");
                self.executor.replace_setup(
                    Rc::new(Setup {
                        settings,
                        ..Setup::clone(setup)
                    }),
                    now,
                );
            }
            Err(error) => {
                let detail = format!("Keeping the old settings: {error:#}");
                tracing::error!("{detail}");
                self.executor.reporter.write_own(Code::BadSettings, &detail);
            }
        }
    }

    fn begin_stopping(&mut self, now: Moment) {
        let is_errand = self.executor.setup.role == Role::Errand;
        self.stop_by.get_or_insert(
            now + if is_errand {
                ERRAND_PATIENCE
            } else {
                STOP_PATIENCE
            },
        );
        if let Some(listener) = &self.listener {
            listener.resign();
        }
        self.executor
            .clients
            .stop_accepting(&mut self.executor.events);
        if is_errand {
            self.executor.events.push_back(Event::HandOver);
        }
    }

    fn is_finished(&self) -> bool {
        let Some(deadline) = self.stop_by else {
            return false;
        };
        let has_orders = self.executor.setup.role == Role::Errand && self.supervisor.has_orders();
        clock::now() >= deadline
            || !(has_orders || self.supervisor.is_busy() || self.executor.is_busy())
    }

    async fn finish(mut self) {
        // An order ends with the process that took it, and the journal should say so.
        self.executor.clients.dismiss(&mut self.executor.events);
        self.deliver(clock::now());
        if self.executor.setup.role == Role::Watch {
            self.executor
                .reporter
                .write_own(Code::WatcherStopped, "The watcher stopped.");
        }
        // The last responses have yet to be written to their sockets.
        tokio::task::yield_now().await;
        self.executor.close().await;
    }
}
