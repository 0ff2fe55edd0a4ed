//! One browser's server-sent events. Nothing is rendered until it has taken the last one, so it
//! cannot fall behind.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use axum::response::sse::Event;
use tokio::sync::{mpsc, watch};
use tokio::time::{Instant, sleep, sleep_until};

use super::Site;
use super::machines::{Interest, Known};
use super::orders::Order;
use super::page::Part;
use crate::daemon::{Ask, Response};

const SHORTEST_GAP: Duration = Duration::from_millis(25);
/// `page.js` takes a longer silence to mean that the watcher has gone.
const HEARTBEAT: Duration = Duration::from_secs(5);
const COUNTDOWN_STEP: Duration = Duration::from_secs(1);

pub(super) struct Updates {
    site: Arc<Site>,
    changes: mpsc::Receiver<Response>,
    orders: watch::Receiver<Vec<Order>>,
    machines: watch::Receiver<Known>,
    _interest: Interest,
    /// The markup that the browser has for each part, by the part's id.
    sent: BTreeMap<String, String>,
    sent_at: Instant,
    patience: Duration,
}

impl Updates {
    pub(super) fn new(site: Arc<Site>) -> Self {
        let changes = site.watcher.ask(Ask::Changes);
        Self {
            orders: site.orders.changes(),
            machines: site.machines.changes(),
            _interest: site.machines.interest(),
            site,
            changes,
            sent: BTreeMap::new(),
            sent_at: Instant::now() - SHORTEST_GAP,
            patience: HEARTBEAT,
        }
    }

    /// Every part's id in order, with its markup if that has changed. Returns `None` when the
    /// watcher stops.
    pub(super) async fn next(&mut self) -> Option<Event> {
        tokio::select! {
            change = self.changes.recv() => drop(change?),
            _ = self.orders.changed() => {}
            _ = self.machines.changed() => {}
            () = sleep(self.patience) => {}
        }
        sleep_until(self.sent_at + SHORTEST_GAP).await;
        _ = self.changes.try_recv();
        let snapshot = self.site.overview().await.ok()?;
        let is_counting = snapshot
            .sessions
            .iter()
            .any(|session| session.next_in.is_some());
        (self.sent_at, self.patience) = (
            Instant::now(),
            if is_counting {
                COUNTDOWN_STEP
            } else {
                HEARTBEAT
            },
        );
        let parts = self.site.parts(&snapshot).await.ok()?;
        let news = |part: &Part| {
            (
                part.id.clone(),
                Some(&part.html)
                    .filter(|&html| self.sent.get(&part.id) != Some(html))
                    .cloned(),
            )
        };
        let event = Event::default().json_data(parts.iter().map(news).collect::<Vec<_>>());
        self.sent = parts.into_iter().map(|part| (part.id, part.html)).collect();
        event.ok()
    }
}
