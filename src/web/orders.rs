//! The actions that a page has begun. They wait here, because a browser has only six connections to
//! us and a request that waited would hold one.

use std::future::pending;
use std::time::Duration;

use anyhow::{Result, anyhow};
use serde::Serialize;
use tokio::sync::watch;
use tokio::time::{Instant, sleep, sleep_until};
use tokio_util::sync::CancellationToken;

use super::actions::Action;
use super::markup::sentence;
use crate::code::Code;
use crate::core::Remedy;
use crate::report::OutcomeView;
use crate::text::rounded;

pub(super) const LIMITS: Limits = Limits {
    unseen: Duration::from_secs(15),
    total: Duration::from_secs(600),
};
/// This many outcomes are kept for pages that have yet to ask for them.
const KEPT_OUTCOMES: usize = 64;

#[derive(Clone, Copy)]
pub(super) struct Limits {
    /// How long an attended order outlives the page's last check on it.
    pub unseen: Duration,
    pub total: Duration,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Wait {
    /// It takes effect at once, so there is nothing to cancel.
    Brief,
    /// It would surprise an owner who had stopped looking.
    Attended,
    /// It loses nothing, and may have to wait a long time.
    Unattended,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Button {
    Command(Action),
    Offer(Remedy),
}

/// What an order is for. Equal purposes for one session share one order.
#[derive(Clone, PartialEq)]
pub(super) struct Purpose {
    /// A session that is yet to be made has no id.
    pub id: Option<String>,
    pub host: Option<String>,
    pub name: String,
    pub button: Button,
    pub label: String,
    pub wait: Wait,
}

#[derive(Clone, Serialize)]
#[serde(tag = "stage", rename_all = "lowercase")]
pub(super) enum Progress {
    Sent,
    Accepted,
    Ended { ok: bool, html: String },
}

#[derive(Clone)]
pub(super) struct Order {
    pub ticket: String,
    pub purpose: Purpose,
    progress: Progress,
    checked_at: Instant,
    cancelled: CancellationToken,
}

#[derive(Clone)]
pub(super) struct Orders {
    all: watch::Sender<Vec<Order>>,
    limits: Limits,
}

impl Orders {
    pub(super) fn new(limits: Limits) -> Self {
        Self {
            all: watch::Sender::default(),
            limits,
        }
    }

    /// Returns the order's ticket. `work` gets a function to call once the watcher has accepted the
    /// order, and dropping its future must withdraw the order.
    pub(super) fn begin<Work>(
        &self,
        purpose: Purpose,
        work: impl FnOnce(Box<dyn Fn() + Send + Sync>) -> Work,
    ) -> String
    where
        Work: Future<Output = Result<OutcomeView>> + Send + 'static,
    {
        let is_same = |order: &Order| purpose.id.is_some() && order.purpose == purpose;
        if let Some(same) = self.waiting().into_iter().find(is_same) {
            return same.ticket;
        }
        let order = Order {
            ticket: uuid::Uuid::new_v4().simple().to_string(),
            purpose,
            progress: Progress::Sent,
            checked_at: Instant::now(),
            cancelled: CancellationToken::new(),
        };
        self.all.send_modify(|all| {
            let excess = all.len().saturating_sub(KEPT_OUTCOMES);
            all.extract_if(..excess, |it| it.has_ended()).for_each(drop);
            all.push(order.clone());
        });
        let (orders, ticket) = (self.clone(), order.ticket.clone());
        let work = work(Box::new(move || {
            orders.advance(&ticket, Progress::Accepted)
        }));
        let ticket = order.ticket.clone();
        tokio::spawn(self.clone().follow(order, work));
        ticket
    }

    /// A check also shows that the page is still in view.
    pub(super) fn check(&self, ticket: &str) -> Option<Progress> {
        let mut progress = None;
        self.all.send_if_modified(|all| {
            if let Some(order) = all.iter_mut().find(|order| order.ticket == ticket) {
                order.checked_at = Instant::now();
                progress = Some(order.progress.clone());
            }
            false
        });
        progress
    }

    pub(super) fn cancel(&self, is_meant: impl Fn(&Order) -> bool) {
        for order in self.all.borrow().iter().filter(|order| is_meant(order)) {
            order.cancelled.cancel();
        }
    }

    pub(super) fn waiting(&self) -> Vec<Order> {
        let all = self.all.borrow();
        all.iter().filter(|it| !it.has_ended()).cloned().collect()
    }

    pub(super) fn changes(&self) -> watch::Receiver<Vec<Order>> {
        self.all.subscribe()
    }

    fn advance(&self, ticket: &str, progress: Progress) {
        self.all.send_modify(|all| {
            if let Some(order) = all.iter_mut().find(|order| order.ticket == ticket) {
                order.progress = progress;
            }
        });
    }

    async fn follow(self, order: Order, work: impl Future<Output = Result<OutcomeView>>) {
        let Purpose {
            name, label, wait, ..
        } = &order.purpose;
        let ended = |why: &str| format!("{label} no longer waits, because {why}.");
        let result = tokio::select! {
            biased;
            result = work => result,
            () = order.cancelled.cancelled() => {
                let html = sentence(&format!("{name}: {}", ended("you cancelled it"))).into_string();
                return self.advance(&order.ticket, Progress::Ended { ok: true, html });
            }
            () = self.until_unseen(&order.ticket), if *wait == Wait::Attended => {
                Err(anyhow!(ended("the page was out of view")))
            }
            () = sleep(self.limits.total), if *wait != Wait::Unattended => {
                Err(anyhow!(ended(&format!("{} have passed", rounded(self.limits.total)))))
            }
        };
        let (ok, text) = match result {
            Ok(outcome) => (outcome.succeeded, describe(&outcome)),
            Err(error) => (false, format!("{name}: {error:#}")),
        };
        let html = sentence(&text).into_string();
        self.advance(&order.ticket, Progress::Ended { ok, html });
    }

    async fn until_unseen(&self, ticket: &str) {
        loop {
            let order = self.waiting().into_iter().find(|it| it.ticket == ticket);
            match order.map(|order| order.checked_at + self.limits.unseen) {
                Some(deadline) if deadline <= Instant::now() => return,
                Some(deadline) => sleep_until(deadline).await,
                None => pending().await,
            }
        }
    }
}

impl Order {
    fn has_ended(&self) -> bool {
        matches!(self.progress, Progress::Ended { .. })
    }
}

fn describe(outcome: &OutcomeView) -> String {
    let OutcomeView {
        session, detail, ..
    } = outcome;
    let name = session.full_name();
    match &outcome.outcome {
        Code::Refused => format!("{name}: Refused. {detail}"),
        // The card has a button in place of the advice.
        code if *code == session.reason && !session.actions.is_empty() => {
            format!("{name}: {}", session.problem)
        }
        _ => format!("{name}: {detail}"),
    }
}

#[cfg(test)]
mod tests {
    use tokio::sync::oneshot;

    use super::*;

    const SHORT: Duration = Duration::from_millis(20);

    /// Begins an order that has no outcome. The receiver ends when the order is withdrawn.
    fn begin(orders: &Orders, wait: Wait) -> (String, oneshot::Receiver<()>) {
        let purpose = Purpose {
            id: Some("1".into()),
            host: None,
            name: "api".into(),
            button: Button::Command(Action::Restart),
            label: "Restart".into(),
            wait,
        };
        let (held, withdrawn) = oneshot::channel();
        let work = |_| async move {
            let _held = held;
            pending().await
        };
        (orders.begin(purpose, work), withdrawn)
    }

    #[tokio::test]
    async fn each_limit_withdraws_an_attended_order_and_not_an_unattended_one() {
        for (unseen, total, why) in [
            (SHORT, LIMITS.total, "out of view"),
            (LIMITS.total, SHORT, "have passed"),
        ] {
            let orders = Orders::new(Limits { unseen, total });
            let (unattended, _) = begin(&orders, Wait::Unattended);
            let (attended, withdrawn) = begin(&orders, Wait::Attended);
            withdrawn.await.unwrap_err();
            sleep(SHORT).await;
            assert!(matches!(
                orders.check(&attended),
                Some(Progress::Ended { ok: false, html }) if html.contains(why)
            ));
            assert!(matches!(orders.check(&unattended), Some(Progress::Sent)));
        }
    }

    #[tokio::test]
    async fn a_second_tap_joins_the_order_that_waits() {
        let orders = Orders::new(LIMITS);
        let (first, withdrawn) = begin(&orders, Wait::Attended);
        assert_eq!(begin(&orders, Wait::Attended).0, first);
        orders.cancel(|order| order.ticket == first);
        withdrawn.await.unwrap_err();
        assert_ne!(begin(&orders, Wait::Attended).0, first);
    }
}
