//! Delivers alerts and the heartbeat beside the loop, so that a dead endpoint delays nothing.

use std::collections::{BTreeMap, VecDeque};

use tokio::task::spawn_local;

use super::inbox::Input;
use super::reporter::Reporter;
use super::setup::Setup;
use super::{AlertsFile, Role};
use crate::code::Code;
use crate::core::{Attempt, ChannelQueue, Incidents, Moment};
use crate::host::network::{self, BadStatus};
use crate::report::{Alert, Channel};
use crate::store::Entry;

pub(super) struct Alerts {
    /// This is the file as it was last written, with the incidents as they are now.
    file: AlertsFile,
    is_file_stale: bool,
    queues: BTreeMap<Channel, ChannelQueue<Alert>>,
    heartbeat_at: Moment,
}

impl Alerts {
    pub(super) fn new(file: AlertsFile) -> Self {
        let queues = file
            .queues
            .iter()
            .map(|(&channel, alerts)| (channel, ChannelQueue::new(alerts.clone())))
            .collect();
        Self {
            file,
            is_file_stale: false,
            queues,
            heartbeat_at: Moment::ZERO,
        }
    }

    pub(super) fn set_incidents(&mut self, incidents: Incidents) {
        self.file.incidents = incidents;
        self.is_file_stale = true;
    }

    pub(super) fn enqueue(&mut self, alert: &Alert, reporter: &mut Reporter, setup: &Setup) {
        for channel in Channel::all_in(&setup.settings.channels) {
            let queue = self
                .queues
                .entry(channel)
                .or_insert_with(|| ChannelQueue::new(VecDeque::new()));
            if let Some(dropped) = queue.push(alert.clone()) {
                report_drop(
                    channel,
                    &dropped,
                    "its queue is full".into(),
                    reporter,
                    setup,
                );
            }
            self.is_file_stale = true;
        }
    }

    pub(super) fn retry_now(&mut self) {
        self.queues.values_mut().for_each(ChannelQueue::retry_now);
    }

    pub(super) fn handle_delivery(
        &mut self,
        channel: Channel,
        result: anyhow::Result<()>,
        reporter: &mut Reporter,
        setup: &Setup,
        now: Moment,
    ) {
        // The channel may have been turned off meanwhile.
        let Some(queue) = self.queues.get_mut(&channel) else {
            return;
        };
        let attempt = match &result {
            Ok(()) => Attempt::Delivered,
            Err(_) if !channel.uses_network() => Attempt::FailedLocally,
            Err(error) if error.downcast_ref().is_some_and(BadStatus::is_final) => {
                Attempt::Rejected
            }
            Err(_) => Attempt::FailedOnNetwork,
        };
        let finished = queue.finish(attempt, now);
        self.is_file_stale |= finished.is_some();
        match (finished, result.map_err(|error| format!("{error:#}"))) {
            (Some(alert), Ok(())) => {
                let paths = setup.paths.clone();
                setup
                    .lanes
                    .state
                    .start(move || AlertsFile::forget_drop(&paths, channel));
                journal(channel, &alert, Code::Alerted, &alert.detail, reporter);
            }
            (Some(alert), Err(error)) => report_drop(channel, &alert, error, reporter, setup),
            (None, Err(error)) => {
                if let Some(alert) = queue.first_failure() {
                    tracing::warn!("cannot send an alert by {channel:?}: {error}");
                    journal(channel, alert, Code::AlertFailed, &error, reporter);
                }
            }
            (None, Ok(())) => {}
        }
    }

    pub(super) fn next_deadline(&self, setup: &Setup) -> Option<Moment> {
        let heartbeat = setup
            .settings
            .heartbeat_url
            .as_ref()
            .filter(|_| setup.role == Role::Watch);
        self.queues
            .values()
            .filter_map(ChannelQueue::next_deadline)
            .chain(heartbeat.map(|_| self.heartbeat_at))
            .min()
    }

    /// Sends what is due, and stores what has changed.
    pub(super) fn dispatch(&mut self, setup: &Setup, now: Moment) {
        if !self.is_file_stale && self.next_deadline(setup).is_none_or(|at| now < at) {
            return;
        }
        let (settings, count) = (&setup.settings, self.queues.len());
        self.queues
            .retain(|channel, _| Channel::all_in(&settings.channels).any(|on| on == *channel));
        if std::mem::take(&mut self.is_file_stale) || self.queues.len() != count {
            self.save(setup);
        }
        for (&channel, queue) in &mut self.queues {
            if let Some(alert) = queue.begin(now).cloned() {
                let channels = settings.channels.clone();
                setup.inbox.expect(async move {
                    Input::Alerted(channel, channel.deliver(&alert, &channels).await)
                });
            }
        }
        if let Some(url) = settings
            .heartbeat_url
            .clone()
            .filter(|_| now >= self.heartbeat_at)
        {
            self.heartbeat_at = now + settings.heartbeat_every;
            spawn_local(async move {
                network::request(&url, &[], None)
                    .await
                    .inspect_err(|error| tracing::debug!("heartbeat: {error:#}"))
            });
        }
    }

    fn save(&mut self, setup: &Setup) {
        let waiting = self
            .queues
            .iter()
            .filter(|(_, queue)| !queue.alerts().is_empty());
        self.file.queues = waiting
            .map(|(&channel, queue)| (channel, queue.alerts().clone()))
            .collect();
        let (file, paths) = (self.file.clone(), setup.paths.clone());
        setup.lanes.state.start(move || file.save(&paths));
    }
}

fn report_drop(
    channel: Channel,
    alert: &Alert,
    why: String,
    reporter: &mut Reporter,
    setup: &Setup,
) {
    tracing::warn!("dropped an alert by {channel:?}: {why}");
    journal(channel, alert, Code::AlertDropped, &why, reporter);
    let paths = setup.paths.clone();
    setup
        .lanes
        .state
        .start(move || AlertsFile::note_drop(&paths, channel, &why));
}

fn journal(channel: Channel, alert: &Alert, code: Code, detail: &str, reporter: &mut Reporter) {
    reporter.write(&Entry::new(
        &alert.session,
        code,
        &format!("By {channel:?}: {detail}"),
    ));
}
