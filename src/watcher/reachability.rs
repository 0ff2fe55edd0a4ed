//! Checks the network, but only while a session waits on it.

use std::time::Duration;

use super::event_loop::{Input, Role, Watcher};
use crate::host::network;
use crate::policy::{Link, Moment};

const CHECK_EVERY: Duration = Duration::from_secs(60);

#[derive(Default)]
pub struct Reachability {
    /// Every check since then has passed.
    online_since: Option<Moment>,
    next_check: Option<Moment>,
}

impl Reachability {
    pub fn next_check(&self) -> Option<Moment> {
        self.next_check
    }
}

impl Watcher {
    pub fn online_since(&self) -> Option<Moment> {
        if self.settings.reachability_url.is_some() { self.reachability.online_since } else { Some(Moment::ZERO) }
    }

    pub fn check_network(&mut self, now: Moment) {
        let is_awaited = || {
            self.all_panes()
                .any(|(.., pane)| matches!(pane.policy.link(), Link::Reconnecting { .. }) && pane.is_alive())
        };
        let Some(url) = self.settings.reachability_url.clone().filter(|_| self.role == Role::Watch && is_awaited())
        else {
            return self.reachability = Reachability::default();
        };
        if self.reachability.next_check.is_none_or(|at| now >= at) {
            let period = (self.settings.rules.stuck_after / 4).clamp(Duration::from_secs(1), CHECK_EVERY);
            self.reachability.next_check = Some(now + period);
            let inbox = self.inbox.clone();
            tokio::task::spawn_local(async move {
                _ = inbox.send(Input::Network { is_up: network::is_reachable(&url).await })
            });
        }
    }

    pub fn handle_network(&mut self, is_up: bool, now: Moment) {
        self.reachability.online_since = is_up.then(|| self.reachability.online_since.unwrap_or(now));
        for at in self.all_panes().map(|(at, ..)| at).collect::<Vec<_>>() {
            self.decide(at, None, now);
        }
    }
}
