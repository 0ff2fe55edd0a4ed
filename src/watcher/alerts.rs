//! Tells the owner what typing cannot fix. Delivery runs beside the loop, so a dead endpoint delays nothing.

use std::collections::{BTreeMap, VecDeque};
use std::path::PathBuf;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use tokio::task::spawn_local;

use super::event_loop::{Input, Role, Watcher};
use crate::code::Code;
use crate::core::{Health, Incidents, Moment, News};
use crate::host::network::{self, BadStatus};
use crate::report::{Action, Activity, Alert, Channel, LinkState, SessionView, Wording};
use crate::store::{Paths, read_state, read_text, replace_file};

const VERSION: u32 = 1;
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
    /// The file is a newer panekeep's, so it is left as it is and the queues are only in memory.
    is_file_newer: bool,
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
        let json = read_state(&paths.alerts()).ok().and_then(|bytes| serde_json::from_slice(&bytes).ok());
        let json: serde_json::Value = json.unwrap_or_default();
        if json["version"].as_u64().is_some_and(|version| version > VERSION.into()) {
            return Self { is_file_newer: true, ..Self::default() };
        }
        let saved = Stored { version: VERSION, ..serde_json::from_value(json).unwrap_or_default() };
        Self { stored: saved.clone(), saved, ..Self::default() }
    }

    pub fn is_file_newer(&self) -> bool {
        self.is_file_newer
    }

    /// Why the channel dropped an alert, if it has delivered none since.
    pub fn last_drop(paths: &Paths, channel: Channel) -> Option<String> {
        read_text(&drop_file(paths, channel)).ok()
    }

    pub fn forget_drop(paths: &Paths, channel: Channel) {
        _ = std::fs::remove_file(drop_file(paths, channel));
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
                .forget_unless(|name| views.iter().any(|view| view.name == name && view.reason != Code::Stopped));
        } else {
            self.alerts.review_at = Some(now + REVIEW_DELAY);
        }
        for view in &views {
            let incidents = &mut self.alerts.stored.incidents;
            if let Some(news) = incidents.observe(&view.name, &health(view), now, self.settings.alert_after) {
                self.enqueue(&Alert::about(news, view));
            }
        }
    }

    /// For something that the owner should know, and that has no end to report.
    pub fn alert_once(&mut self, name: &str, what: &Wording, now: Moment) {
        self.enqueue(&Alert::saying(News::Trouble, name, what));
        self.alerts.review_soon(now);
    }

    fn enqueue(&mut self, alert: &Alert) {
        for channel in Channel::all_in(&self.settings.channels) {
            let queue = self.alerts.stored.queues.entry(channel).or_default();
            // Not the first, which may be on its way.
            let overflow = (queue.len() >= MAX_QUEUED).then(|| queue.remove(1)).flatten();
            queue.push_back(alert.clone());
            if let Some(dropped) = overflow {
                self.report_drop(channel, &dropped, "its queue is full");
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
            && !alerts.is_file_newer
            && serde_json::to_vec(&alerts.stored).is_ok_and(|json| replace_file(&self.paths.alerts(), &json).is_ok())
        {
            alerts.saved = alerts.stored.clone();
        }
    }

    pub fn handle_alerted(&mut self, channel: Channel, error: Option<anyhow::Error>, now: Moment) {
        let failures = self.alerts.couriers.remove(&channel).map_or(0, |courier| courier.failures);
        let queue = self.alerts.stored.queues.entry(channel).or_default();
        match (queue.pop_front(), error) {
            // The channel was turned off meanwhile.
            (None, _) => {}
            (Some(alert), None) => {
                Alerts::forget_drop(&self.paths, channel);
                self.journal_alert(channel, &alert, Code::Alerted, &alert.detail);
            }
            (Some(alert), Some(error)) if is_hopeless(channel, &error, failures + 1) => {
                self.report_drop(channel, &alert, &format!("{error:#}"));
            }
            (Some(alert), Some(error)) => {
                queue.push_front(alert.clone());
                let pause = (FIRST_RETRY * 2_u32.pow(failures.min(10))).min(LONGEST_RETRY);
                let courier = Courier { is_out: false, failures: failures + 1, retry_at: now + pause };
                self.alerts.couriers.insert(channel, courier);
                if failures == 0 {
                    tracing::warn!("cannot send an alert by {channel:?}: {error:#}");
                    self.journal_alert(channel, &alert, Code::AlertFailed, &format!("{error:#}"));
                }
            }
        }
        self.dispatch(now);
    }

    fn report_drop(&mut self, channel: Channel, alert: &Alert, why: &str) {
        tracing::warn!("dropped an alert by {channel:?}: {why}");
        // The journal has it too, should this fail.
        _ = replace_file(&drop_file(&self.paths, channel), why.as_bytes());
        self.journal_alert(channel, alert, Code::AlertDropped, why);
    }

    fn journal_alert(&mut self, channel: Channel, alert: &Alert, code: Code, detail: &str) {
        let what = Wording::new(code, format!("By {channel:?}: {detail}"));
        self.write_journal(&SessionView::named(&alert.session), &what);
    }
}

/// Whether trying again would only hold up the alerts behind this one.
fn is_hopeless(channel: Channel, error: &anyhow::Error, tries: u32) -> bool {
    if channel.uses_network() {
        error.downcast_ref().is_some_and(BadStatus::is_final)
    } else {
        tries >= MAX_LOCAL_TRIES
    }
}

/// A file of its own, so that `doctor` can remove it after a test while the watcher holds the queues.
fn drop_file(paths: &Paths, channel: Channel) -> PathBuf {
    paths.alerts().with_extension(format!("{channel:?}.dropped").to_lowercase())
}

fn health(view: &SessionView) -> Health {
    let is_unreachable = matches!(view.link, LinkState::Failed);
    // A turn or an agent ends by itself.
    let is_held = view
        .hold
        .as_ref()
        .is_some_and(|hold| hold.reason == view.reason && !matches!(hold.reason, Code::Busy | Code::BackgroundAgent));
    match view.activity {
        _ if view.paused => Health::Unsettled,
        // Whoever has just started it is usually about to answer.
        _ if view.reason == Code::StartupDialog => Health::Blocked,
        _ if view.needs_you => Health::NeedsOwner,
        _ if matches!(view.reason, Code::TmuxError | Code::CannotStore) => Health::Blocked,
        Some(Activity::Waiting) => Health::Blocked,
        _ if is_unreachable && is_held => Health::Blocked,
        Some(Activity::Idle | Activity::Busy)
            if matches!(view.link, LinkState::Active | LinkState::Off) && view.action == Action::None =>
        {
            Health::Well
        }
        _ => Health::Unsettled,
    }
}
