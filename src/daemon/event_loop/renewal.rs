//! Takes on new settings, and hands over to a new program.

use std::rc::Rc;
use std::time::Duration;

use tokio::sync::mpsc;
use tokio::task::spawn_local;
use tokio::time::{Instant, timeout_at};
use tokio_util::task::AbortOnDropHandle;

use super::EventLoop;
use crate::code::Code;
use crate::core::Moment;
use crate::daemon::inbox::Input;
use crate::daemon::setup::Setup;
use crate::daemon::upkeep::{self, Failure, Inheritance, OwnFile, Successor, Upgrade};
use crate::daemon::{Response, clock};
use crate::store::Settings;

/// A client that connected just before a handover gets this long to send its request, and again to
/// hear that it should ask the new program.
const LAST_CALL: Duration = Duration::from_millis(50);
const WAITING: &str = "The watcher's program was replaced. It hands over to the new one when no order waits and nothing is under way.";

impl EventLoop {
    pub(super) fn follow_own_files(&mut self) {
        let setup = &self.executor.setup;
        self.upgrade = Some(Upgrade::new(setup));
        self.own_files = Some(AbortOnDropHandle::new(spawn_local(upkeep::follow(
            setup.clone(),
        ))));
    }

    pub(super) fn handle_change(&mut self, file: OwnFile, now: Moment) {
        match file {
            OwnFile::Settings => self.reload(false, now),
            OwnFile::Program => self.try_installed_program(now),
        }
    }

    pub(super) fn reload(&mut self, is_asked: bool, now: Moment) {
        let setup = self.executor.setup.clone();
        match Settings::load(&setup.paths, &setup.flags) {
            // A save that SIGHUP follows is reported twice.
            Ok(settings)
                if !is_asked && settings == setup.settings && setup.settings_error.is_none() => {}
            Ok(settings) => {
                tracing::info!("reloaded the settings");
                let setup = Setup {
                    settings,
                    settings_error: None,
                    ..Setup::clone(&setup)
                };
                self.executor.replace_setup(Rc::new(setup), now);
                // The settings may be what kept a new program from starting.
                if self.upgrade.as_ref().is_some_and(Upgrade::has_failed) {
                    self.try_installed_program(now);
                }
            }
            Err(error) => {
                let detail = format!("Keeping the old settings: {error:#}");
                tracing::error!("{detail}");
                self.executor.reporter.write_own(Code::BadSettings, &detail);
                self.amend_setup(now, |setup| {
                    setup.settings_error = Some(format!("{error:#}"))
                });
            }
        }
    }

    fn try_installed_program(&mut self, now: Moment) {
        let setup = &self.executor.setup;
        if self.upgrade.as_mut().is_some_and(|it| !it.begin(setup)) {
            self.amend_setup(now, |setup| setup.handover = None);
        }
    }

    pub(super) fn handle_trial(&mut self, result: Result<Box<Successor>, Failure>, now: Moment) {
        let Some(upgrade) = &mut self.upgrade else {
            return;
        };
        match result {
            Ok(successor) => {
                upgrade.handle_pass(successor, now);
                self.amend_setup(now, |setup| setup.handover = Some(WAITING.into()));
            }
            Err(Failure { error, spare }) => {
                upgrade.handle_failure();
                let detail = format!(
                    "The watcher carries on with its old program, because {} does not start: {error:#}",
                    self.executor.setup.installed.display()
                );
                tracing::error!("{detail}");
                self.executor.reporter.write_own(Code::BadProgram, &detail);
                self.amend_setup(now, |setup| {
                    setup.handover = Some(detail);
                    if let Some(spare) = spare {
                        setup.program = spare;
                    }
                });
            }
        }
    }

    /// The loop stands still from here on, so the moment stays quiet. This returns only if there
    /// has been no handover.
    pub(super) async fn hand_over_if_due(&mut self, inputs: &mut mpsc::UnboundedReceiver<Input>) {
        let Self {
            upgrade: Some(upgrade),
            listener: Some(listener),
            lock: Some(lock),
            stop_by: None,
            supervisor,
            executor,
            ..
        } = self
        else {
            return;
        };
        let is_quiet = || supervisor.is_quiet() && executor.is_quiet();
        let Some(mut successor) = upgrade.take_due(is_quiet, &executor.setup, clock::now()) else {
            return;
        };
        let inheritance = Inheritance {
            environments: supervisor.environments(),
        };
        listener.pause();
        if let Err(error) = successor.entrust(&inheritance).await {
            listener.resume(&executor.setup);
            return upgrade.fail(error, &executor.setup);
        }
        tracing::info!("handing over to {}", executor.setup.installed.display());
        executor.close().await;
        let others = hand_back_requests(inputs).await;
        if !others.iter().any(|input| matches!(input, Input::Stop)) {
            let error = successor.take_over(lock, listener.descriptor());
            upgrade.fail(error, &executor.setup);
        }
        listener.resume(&executor.setup);
        executor.reconnect();
        self.take_turn(others.into_iter(), clock::now());
    }

    fn amend_setup(&mut self, now: Moment, change: impl FnOnce(&mut Setup)) {
        let mut setup = Setup::clone(&self.executor.setup);
        change(&mut setup);
        if setup.program == self.executor.setup.program {
            self.executor.setup = Rc::new(setup);
        } else {
            self.executor.replace_setup(Rc::new(setup), now);
        }
    }
}

/// Returns the inputs that are not requests.
async fn hand_back_requests(inputs: &mut mpsc::UnboundedReceiver<Input>) -> Vec<Input> {
    let (mut others, began) = (Vec::new(), Instant::now());
    let mut deadline = began + LAST_CALL;
    while let Ok(Some(input)) = timeout_at(deadline, inputs.recv()).await {
        match input {
            Input::Request(_, sender) => {
                _ = sender.try_send(Response::HandedBack);
                // The page can go on asking, and must not put the handover off for ever.
                deadline = Instant::now().min(began + LAST_CALL * 20) + LAST_CALL;
            }
            other => others.push(other),
        }
    }
    others
}
