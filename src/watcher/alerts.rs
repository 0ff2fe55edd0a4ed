//! Tells the owner what typing cannot fix. Delivery runs beside the loop, so a dead endpoint delays nothing.

use std::collections::{BTreeMap, VecDeque};
use std::time::Duration;

use serde::{Deserialize, Serialize};
use tokio::task::spawn_local;

use super::event_loop::{Input, Role, Watcher};
use crate::host::network;
use crate::policy::{Health, Incidents, Moment};
use crate::report::{Activity, Alert, Channel, LinkState, SessionView, Wording};
use crate::store::{Paths, read_state, replace_file};

/// A state that lasts less than this is on its way to another.
const REVIEW_DELAY: Duration = Duration::from_secs(1);
const FIRST_RETRY: Duration = Duration::from_secs(2);
const LONGEST_RETRY: Duration = Duration::from_secs(300);
/// The oldest go first.
const MAX_QUEUED: usize = 200;
/// For a channel on this machine, whose failure the network's return will not mend.
const MAX_LOCAL_TRIES: u32 = 3;

#[derive(Default)]
pub struct Alerts {
    stored: Stored,
    saved: Stored,
    review_at: Option<Moment>,
    couriers: BTreeMap<Channel, Courier>,
    heartbeat_at: Moment,
}

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
struct Stored {
    version: u32,
    incidents: Incidents,
    queues: BTreeMap<Channel, VecDeque<Alert>>,
}

#[derive(Default)]
struct Courier {
    is_out: bool,
    failures: u32,
    retry_at: Moment,
}

impl Alerts {
    /// A file that cannot be read costs one repeated alert at most.
    pub fn load(paths: &Paths) -> Self {
        let saved = read_state(&paths.alerts()).ok().and_then(|bytes| serde_json::from_slice(&bytes).ok());
        let saved = Stored { version: 1, ..saved.unwrap_or_default() };
        Self { stored: saved.clone(), saved, ..Self::default() }
    }

    /// How many alerts each channel has yet to deliver.
    pub fn backlog(&self, channel: Channel) -> usize {
        self.stored.queues.get(&channel).map_or(0, VecDeque::len)
    }

    /// Some session may have changed.
    pub fn review_soon(&mut self, now: Moment) {
        self.review_at.get_or_insert(now + REVIEW_DELAY);
    }

    pub fn rename(&mut self, old: &str, new: &str) {
        self.stored.incidents.rename(old, new);
    }

    pub fn retry_now(&mut self) {
        self.couriers.values_mut().for_each(|courier| courier.retry_at = Moment::ZERO);
    }
}

impl Watcher {
    pub fn next_alert_deadline(&self) -> Option<Moment> {
        let Alerts { stored, review_at, couriers, heartbeat_at, .. } = &self.alerts;
        let retries =
            couriers.iter().filter(|(channel, courier)| !courier.is_out && stored.queues.contains_key(channel));
        let heartbeat = self.settings.heartbeat_url.as_ref().map(|_| *heartbeat_at);
        let patience = review_at.or(stored.incidents.next_deadline(self.settings.alert_after));
        retries
            .map(|(_, courier)| courier.retry_at)
            .chain(heartbeat)
            .chain(patience)
            .min()
            .filter(|_| self.role == Role::Watch)
    }

    pub fn raise_alerts(&mut self, now: Moment) {
        if self.next_alert_deadline().is_none_or(|at| now < at) {
            return;
        }
        self.review(now);
        self.dispatch(now);
        if let Some(url) = self.settings.heartbeat_url.clone().filter(|_| now >= self.alerts.heartbeat_at) {
            self.alerts.heartbeat_at = now + self.settings.heartbeat_every;
            spawn_local(async move {
                network::request(&url, &[], None).await.inspect_err(|error| tracing::debug!("heartbeat: {error:#}"))
            });
        }
    }

    fn review(&mut self, now: Moment) {
        self.alerts.review_at = None;
        let views = self.watched_views(now);
        // A session that we have yet to see again has not ended.
        let is_whole = self.servers.values().all(|slot| !slot.is_scanning);
        let stored = &mut self.alerts.stored;
        if is_whole {
            stored
                .incidents
                .forget_unless(|name| views.iter().any(|view| view.name == name && view.reason != "stopped"));
        } else {
            self.alerts.review_at = Some(now + REVIEW_DELAY);
        }
        for view in &views {
            let Some(news) = stored.incidents.observe(&view.name, &health(view), now, self.settings.alert_after) else {
                continue;
            };
            for channel in Channel::all_in(&self.settings.channels) {
                let queue = stored.queues.entry(channel).or_default();
                if queue.len() >= MAX_QUEUED {
                    // Not the first, which may be on its way.
                    queue.remove(1);
                }
                queue.push_back(Alert::about(news, view));
            }
        }
    }

    fn dispatch(&mut self, now: Moment) {
        let alerts = &mut self.alerts;
        alerts.stored.queues.retain(|channel, queue| {
            !queue.is_empty() && Channel::all_in(&self.settings.channels).any(|on| on == *channel)
        });
        for (&channel, queue) in &alerts.stored.queues {
            let courier = alerts.couriers.entry(channel).or_default();
            if now >= courier.retry_at && !std::mem::replace(&mut courier.is_out, true) {
                let (alert, channels, inbox) = (queue[0].clone(), self.settings.channels.clone(), self.inbox.clone());
                spawn_local(async move {
                    _ = inbox.send(Input::Alerted(channel, channel.deliver(&alert, &channels).await.err()))
                });
            }
        }
        if alerts.stored != alerts.saved
            && serde_json::to_vec(&alerts.stored).is_ok_and(|json| replace_file(&self.paths.alerts(), &json).is_ok())
        {
            alerts.saved = alerts.stored.clone();
        }
    }

    pub fn handle_alerted(&mut self, channel: Channel, error: Option<anyhow::Error>, now: Moment) {
        let earlier = self.alerts.couriers.get(&channel).map_or(0, |courier| courier.failures);
        let failures = if error.is_some() { earlier + 1 } else { 0 };
        if let Some(alert) = self.alerts.stored.queues.get(&channel).and_then(VecDeque::front).filter(|_| failures < 2)
        {
            let what = match error {
                Some(error) => {
                    tracing::warn!("cannot send an alert by {channel:?}: {error:#}");
                    Wording { code: "alert_failed", detail: format!("By {channel:?}: {error:#}") }
                }
                None => Wording { code: "alerted", detail: format!("By {channel:?}: {}", alert.detail) },
            };
            self.write_journal(&SessionView::named(&alert.session), &what);
        }
        let courier = self.alerts.couriers.entry(channel).or_default();
        if failures == 0 || (failures >= MAX_LOCAL_TRIES && !channel.uses_network()) {
            *courier = Courier::default();
            self.alerts.stored.queues.get_mut(&channel).map(VecDeque::pop_front);
        } else {
            let pause = (FIRST_RETRY * 2_u32.pow((failures - 1).min(10))).min(LONGEST_RETRY);
            *courier = Courier { is_out: false, failures, retry_at: now + pause };
        }
        self.dispatch(now);
    }
}

fn health(view: &SessionView) -> Health {
    let is_unreachable = matches!(view.link, LinkState::Failed);
    // A turn or an agent ends by itself.
    let is_held = view.hold.as_ref().is_some_and(|hold| {
        hold.reason == view.reason && !["busy", "background_agent"].contains(&hold.reason.as_str())
    });
    match view.activity {
        _ if view.paused => Health::Unsettled,
        // Whoever has just started it is usually about to answer.
        _ if view.reason == "startup_dialog" => Health::Blocked,
        _ if view.needs_you => Health::NeedsOwner,
        _ if ["tmux_error", "cannot_store"].contains(&view.reason.as_str()) => Health::Blocked,
        Some(Activity::Waiting) => Health::Blocked,
        _ if is_unreachable && is_held => Health::Blocked,
        Some(Activity::Idle | Activity::Busy)
            if matches!(view.link, LinkState::Active | LinkState::Off) && view.action == "none" =>
        {
            Health::Well
        }
        _ => Health::Unsettled,
    }
}
