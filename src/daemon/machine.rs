//! The machine as a whole: its network, its sleep, and keeping it awake.

use std::cell::Cell;
use std::process::Stdio;
use std::rc::Rc;
use std::time::Duration;

use tokio::process::{Child, Command};
use tokio::sync::watch;
use tokio::task::spawn_local;
use tokio_util::task::AbortOnDropHandle;

use super::Role;
use super::inbox::{Inbox, Input};
use super::lanes::Lanes;
use super::setup::Setup;
use crate::core::{Check, Event};
use crate::host::{self, ProcessId, network};

/// The two clocks that tell sleep are not read at the same instant.
const SHORTEST_SLEEP: Duration = Duration::from_secs(2);

pub(super) struct Machine {
    asleep_time: Duration,
    was_offline: Rc<Cell<bool>>,
    stays_awake: watch::Sender<bool>,
    _interfaces: Option<AbortOnDropHandle<()>>,
}

impl Machine {
    pub(super) fn new(setup: &Setup) -> Self {
        let (stays_awake, wish) = watch::channel(false);
        spawn_local(stay_awake(wish, setup.lanes.clone()));
        let follow =
            || AbortOnDropHandle::new(spawn_local(report_interface_changes(setup.inbox.clone())));
        let _interfaces = (setup.role == Role::Watch).then(follow);
        Self {
            asleep_time: host::asleep_time(),
            was_offline: Rc::default(),
            stays_awake,
            _interfaces,
        }
    }

    /// How long the machine has slept since the last call, if it has.
    pub(super) fn take_sleep(&mut self) -> Option<Duration> {
        let slept = Some(host::asleep_time().saturating_sub(self.asleep_time))
            .filter(|&slept| slept >= SHORTEST_SLEEP)?;
        self.asleep_time += slept;
        Some(slept)
    }

    pub(super) fn check_network(&self, setup: &Setup) {
        let (url, was_offline) = (
            setup.settings.reachability_url.clone(),
            self.was_offline.clone(),
        );
        setup.inbox.expect(async move {
            let check = if let Some(url) = url {
                check(&url).await
            } else {
                Check::Up
            };
            let is_offline = check == Check::Unreachable;
            if was_offline.replace(is_offline) != is_offline {
                tracing::info!("the network is {}", if is_offline { "down" } else { "up" });
            }
            Input::Core(Event::NetworkChecked(check))
        });
    }

    pub(super) fn stay_awake(&self, is_wanted: bool) {
        self.stays_awake.send_replace(is_wanted);
    }

    /// A desktop forgets our request to stay awake at logout, and hears none before login.
    pub(super) fn renew_request(&self) {
        self.stays_awake.send_if_modified(|is_wanted| *is_wanted);
    }
}

async fn check(url: &str) -> Check {
    match network::status_of(url).await {
        Ok(None) => Check::Unreachable,
        // A plain server answers 501 to a request that it does not know, and is not failing.
        Ok(Some(500 | 502..)) => Check::Failing,
        Ok(Some(_)) => Check::Up,
        Err(error) => {
            tracing::warn!("cannot run curl, so the network is taken to be up: {error}");
            Check::Up
        }
    }
}

async fn report_interface_changes(inbox: Inbox) {
    let Ok(mut interfaces) =
        netwatcher::watch_interfaces_async::<netwatcher::async_adapter::Tokio>()
    else {
        return;
    };
    loop {
        if !interfaces.changed().await.is_initial {
            inbox.send(Input::Core(Event::NetworkChanged));
        }
    }
}

/// Each helper reads its input until that closes, so it ends with us however we end.
async fn stay_awake(mut wish: watch::Receiver<bool>, lanes: Rc<Lanes>) {
    // A helper that fails is not tried again until the need has passed, or a desktop has appeared.
    let mut helpers: Option<Vec<(&str, Child)>> = None;
    let mut power_manager: Option<ProcessId> = None;
    while wish.changed().await.is_ok() {
        let commands = if *wish.borrow_and_update() {
            host::stay_awake_commands()
        } else {
            &[]
        };
        if commands.is_empty() {
            helpers = None;
            continue;
        }
        if power_manager.and_then(ProcessId::look_up).is_none() {
            power_manager = lanes.reads.run(host::desktop_power_manager).await.flatten();
            helpers.take_if(|_| power_manager.is_some());
        }
        let helpers = helpers
            .get_or_insert_with(|| commands.iter().copied().filter_map(spawn_helper).collect());
        helpers.retain_mut(|(program, helper)| {
            let Ok(Some(status)) = helper.try_wait() else {
                return true;
            };
            tracing::info!("{program} ended ({status}), so the machine may sleep");
            false
        });
    }
}

fn spawn_helper(words: &[&'static str]) -> Option<(&'static str, Child)> {
    let mut command = Command::new(words[0]);
    command
        .args(&words[1..])
        .stdin(Stdio::piped())
        .stdout(Stdio::null())
        .stderr(Stdio::null());
    let helper = command
        .spawn()
        .inspect_err(|error| tracing::debug!("cannot run {}: {error}", words[0]))
        .ok()?;
    Some((words[0], helper))
}
