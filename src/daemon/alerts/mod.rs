//! Delivers alerts and the heartbeat beside the loop, so that a dead endpoint delays nothing, and
//! takes what an alert's buttons send back.

mod buttons;
mod file;
mod press;
mod replies;

use std::collections::{BTreeMap, VecDeque};
use std::time::SystemTime;

use tokio::sync::mpsc;
use tokio::task::spawn_local;

use super::executor::Events;
use super::inbox::Input;
use super::reporter::Reporter;
use super::setup::Setup;
use super::{Response, Role};
use crate::code::Code;
use crate::core::{Attempt, ChannelQueue, Event, Incidents, Moment, News, Press, SessionId};
use crate::host::network::{self, BadStatus};
use crate::report::{Alert, Channel};
use crate::store::Entry;
use buttons::ButtonHost;

pub(crate) use file::AlertsFile;

pub(super) struct Alerts {
    /// This is the file as it was last written, with the incidents as they are now.
    file: AlertsFile,
    is_file_stale: bool,
    queues: BTreeMap<Channel, ChannelQueue<Alert>>,
    host: ButtonHost,
    /// ntfy answered the last delivery with its rate limit.
    is_rate_limited: bool,
    /// The last heartbeat went to this address then.
    last_heartbeat: Option<(String, Moment)>,
}

pub(super) enum AlertInput {
    /// The delivery of a channel's first alert has ended, with its buttons or without.
    Delivered(Channel, anyhow::Result<bool>),
    /// This token has been published to the reply topic.
    Replied(String),
    /// A button's action is taking a while.
    Waiting(Box<Alert>),
    /// The action of the button with this token has ended.
    Finished(String, Box<Alert>),
}

impl Alerts {
    pub(super) fn new(file: AlertsFile, setup: &Setup) -> Self {
        let queues = file
            .queues
            .iter()
            .map(|(&channel, alerts)| (channel, ChannelQueue::new(alerts.clone())))
            .collect();
        // An order ends with the watcher that took it, and the owner still waits for its outcome.
        for (token, order) in file.buttons.pressed() {
            let outcome = press::interruption(order).into();
            setup
                .inbox
                .send(Input::Alerts(AlertInput::Finished(token.clone(), outcome)));
        }
        Self {
            host: ButtonHost::new(file.buttons.clone()),
            file,
            is_file_stale: false,
            queues,
            is_rate_limited: false,
            last_heartbeat: None,
        }
    }

    pub(super) fn set_incidents(
        &mut self,
        incidents: Incidents,
        reporter: &mut Reporter,
        setup: &Setup,
    ) {
        // No alert of a recovery has come for these, and their buttons would do nothing in silence.
        for name in self.host.buttons.end_closed(&incidents) {
            let alert = Alert::outcome(
                &name,
                Code::Ended,
                "It was stopped or has ended, so its buttons no longer work.",
            );
            self.enqueue(Channel::Ntfy, alert, reporter, setup);
        }
        self.file.incidents = incidents;
        self.is_file_stale = true;
    }

    /// Tells every channel.
    pub(super) fn raise(
        &mut self,
        session: SessionId,
        alert: Alert,
        reporter: &mut Reporter,
        setup: &Setup,
    ) {
        for channel in Channel::all_in(&setup.settings.channels) {
            let mut phone = alert.phone.clone().filter(|_| channel == Channel::Ntfy);
            if let Some(phone) = phone
                .as_mut()
                .filter(|_| !alert.actions.is_empty() || alert.event == News::Recovered)
            {
                phone.buttons = self.host.make(session, &alert);
            }
            self.enqueue(
                channel,
                Alert {
                    phone,
                    ..alert.clone()
                },
                reporter,
                setup,
            );
        }
    }

    pub(super) fn make_test_button(&mut self, tester: mpsc::Sender<Response>, setup: &Setup) {
        self.host.make_test(tester, setup);
        self.is_file_stale = true;
    }

    pub(super) fn retry_now(&mut self) {
        self.queues.values_mut().for_each(ChannelQueue::retry_now);
        self.host.reconnect();
    }

    pub(super) fn follow_settings(&mut self) {
        self.host.check_at = self.host.check_at.and(Some(Moment::ZERO));
    }

    pub(super) fn handle(
        &mut self,
        input: AlertInput,
        reporter: &mut Reporter,
        setup: &Setup,
        events: &mut Events,
        now: Moment,
    ) {
        match input {
            AlertInput::Delivered(channel, result) => {
                self.handle_delivery(channel, result, reporter, setup, now)
            }
            AlertInput::Replied(token) => self.press(token, reporter, setup),
            AlertInput::Waiting(alert) => self.enqueue(Channel::Ntfy, *alert, reporter, setup),
            AlertInput::Finished(token, alert) => {
                events.extend(
                    self.host
                        .buttons
                        .finish(&token)
                        .map(|order| Event::ButtonUsed(order.session)),
                );
                self.enqueue(Channel::Ntfy, *alert, reporter, setup);
            }
        }
    }

    fn enqueue(&mut self, channel: Channel, alert: Alert, reporter: &mut Reporter, setup: &Setup) {
        let queue = self
            .queues
            .entry(channel)
            .or_insert_with(|| ChannelQueue::new(VecDeque::new()));
        if let Some(dropped) = queue.push(alert) {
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

    fn press(&mut self, token: String, reporter: &mut Reporter, setup: &Setup) {
        let Some(press) = self.host.buttons.press(&token, SystemTime::now()) else {
            return;
        };
        self.is_file_stale = true;
        let Press::Order(order) = press else {
            if !self.host.tell_tester(&token) {
                let alert = Alert::outcome("panekeep", Code::Test, "The button works.");
                self.enqueue(Channel::Ntfy, alert, reporter, setup);
            }
            return;
        };
        let detail = format!("“{}” was pressed on an alert.", order.label);
        reporter.write(&Entry {
            id: Some(order.session.to_string()),
            ..Entry::new(&order.name, Code::Pressed, &detail)
        });
        let (saved, inbox) = (self.save(setup), setup.inbox.clone());
        let patience = setup.settings.rules.send_expires_after;
        setup.inbox.expect(async move {
            // The next watcher reads the same replies again, so it must know that this one is
            // spent.
            let outcome = match saved.await {
                Some(Ok(())) => press::carry_out(&order, patience, &inbox).await,
                _ => press::failure(
                    &order,
                    "Nothing was done, because alerts.json cannot be written.",
                ),
            };
            Input::Alerts(AlertInput::Finished(token, outcome.into()))
        });
    }

    fn handle_delivery(
        &mut self,
        channel: Channel,
        result: anyhow::Result<bool>,
        reporter: &mut Reporter,
        setup: &Setup,
        now: Moment,
    ) {
        // The channel may have been turned off meanwhile.
        let Some(queue) = self.queues.get_mut(&channel) else {
            return;
        };
        let attempt = match &result {
            Ok(_) => Attempt::Delivered,
            Err(_) if !channel.uses_network() => Attempt::FailedLocally,
            Err(error) if error.downcast_ref().is_some_and(BadStatus::is_final) => {
                Attempt::Rejected
            }
            Err(_) => Attempt::FailedOnNetwork,
        };
        if channel == Channel::Ntfy {
            self.is_rate_limited = result
                .as_ref()
                .is_err_and(|error| matches!(error.downcast_ref(), Some(BadStatus(429))));
        }
        let finished = queue.finish(attempt, now);
        self.is_file_stale |= finished.is_some();
        for button in finished
            .iter()
            .flat_map(|alert| &alert.phone)
            .flat_map(|phone| &phone.buttons)
        {
            self.host
                .buttons
                .handle_delivery(&button.token, matches!(result, Ok(true)));
        }
        match (finished, result.map_err(|error| format!("{error:#}"))) {
            (Some(alert), Ok(_)) => {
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
            (None, Ok(_)) => {}
        }
    }

    /// It follows from the settings as they are now, so that a reload counts at once.
    fn heartbeat_at(&self, setup: &Setup) -> Option<Moment> {
        let url = setup
            .settings
            .heartbeat_url
            .as_ref()
            .filter(|_| setup.role == Role::Watch)?;
        let last = self.last_heartbeat.as_ref().filter(|(last, _)| last == url);
        Some(last.map_or(Moment::ZERO, |&(_, at)| at + setup.settings.heartbeat_every))
    }

    pub(super) fn next_deadline(&self, setup: &Setup) -> Option<Moment> {
        self.queues
            .values()
            .filter_map(ChannelQueue::next_deadline)
            .chain(self.heartbeat_at(setup))
            .chain(self.host.check_at)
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
        self.host.follow(setup, now);
        let has_changed = self.queues.len() != count || self.host.buttons != self.file.buttons;
        if std::mem::take(&mut self.is_file_stale) || has_changed {
            // A failure costs one repeated or lost alert, and only if the watcher also ends before
            // the next save.
            drop(self.save(setup));
        }
        for (&channel, queue) in &mut self.queues {
            if let Some(mut alert) = queue.begin(now).cloned() {
                // An incident can end while its alert waits for the network.
                if let Some(phone) = &mut alert.phone {
                    phone.spares_requests = self.is_rate_limited;
                    phone
                        .buttons
                        .retain(|button| self.host.buttons.is_queued(&button.token));
                }
                let channels = settings.channels.clone();
                setup.inbox.expect(async move {
                    Input::Alerts(AlertInput::Delivered(
                        channel,
                        channel.deliver(&alert, &channels).await,
                    ))
                });
            }
        }
        if let Some(url) = settings
            .heartbeat_url
            .clone()
            .filter(|_| self.heartbeat_at(setup).is_some_and(|at| now >= at))
        {
            self.last_heartbeat = Some((url.clone(), now));
            spawn_local(async move {
                network::request(&url, &[], None)
                    .await
                    .inspect_err(|error| tracing::debug!("heartbeat: {error:#}"))
            });
        }
    }

    /// The write is queued at once, whether or not its result is awaited.
    fn save(&mut self, setup: &Setup) -> impl Future<Output = Option<std::io::Result<()>>> + use<> {
        self.file.buttons = self.host.buttons.clone();
        let waiting = self
            .queues
            .iter()
            .filter(|(_, queue)| !queue.alerts().is_empty());
        self.file.queues = waiting
            .map(|(&channel, queue)| (channel, queue.alerts().clone()))
            .collect();
        let (file, paths) = (self.file.clone(), setup.paths.clone());
        setup.lanes.state.run(move || file.save(&paths))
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
