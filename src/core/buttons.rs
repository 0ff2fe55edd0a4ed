//! The buttons on alerts that can still be pressed. Each works once, and ends with its incident or
//! after a day.

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};

use super::{Incidents, Loss, Remedy, SessionId};

/// The times are the wall clock's, because a button outlasts a reboot.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Buttons(BTreeMap<String, Button>);

#[derive(Clone, PartialEq, Serialize, Deserialize)]
struct Button {
    /// A test has none.
    order: Option<ButtonOrder>,
    made_at: SystemTime,
    state: State,
}

/// All that a press can ask for. Nothing of it comes from the reply.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct ButtonOrder {
    pub session: SessionId,
    pub name: String,
    pub label: String,
    pub remedy: Remedy,
    pub loses: Vec<Loss>,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum State {
    /// Its alert has yet to be delivered.
    Queued,
    Live,
    /// Its outcome has yet to be told.
    Pressed,
}

#[derive(Debug, PartialEq)]
pub(crate) enum Press {
    Test,
    Order(ButtonOrder),
}

impl Button {
    fn life(&self) -> Duration {
        Duration::from_secs(if self.order.is_some() { 24 * 3600 } else { 600 })
    }

    /// A clock that was set back must not lengthen its life without bound.
    fn age(&self, now: SystemTime) -> Duration {
        now.duration_since(self.made_at)
            .unwrap_or_else(|early| early.duration())
    }
}

impl Buttons {
    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The buttons of a session's new alert take the place of those that it had.
    pub(crate) fn replace(
        &mut self,
        session: SessionId,
        buttons: Vec<(String, ButtonOrder)>,
        now: SystemTime,
    ) {
        self.end_where(|button| {
            button
                .order
                .as_ref()
                .is_some_and(|order| order.session == session)
        });
        for (token, order) in buttons {
            self.0.insert(
                token,
                Button {
                    order: Some(order),
                    made_at: now,
                    state: State::Queued,
                },
            );
        }
    }

    pub(crate) fn add_test(&mut self, token: String, now: SystemTime) {
        self.0.insert(
            token,
            Button {
                order: None,
                made_at: now,
                state: State::Live,
            },
        );
    }

    pub(crate) fn is_queued(&self, token: &str) -> bool {
        self.0
            .get(token)
            .is_some_and(|button| button.state == State::Queued)
    }

    /// Its alert has left the queue, with it or without.
    pub(crate) fn handle_delivery(&mut self, token: &str, was_sent: bool) {
        match self
            .0
            .get_mut(token)
            .filter(|button| button.state == State::Queued)
        {
            Some(button) if was_sent => button.state = State::Live,
            Some(_) => _ = self.0.remove(token),
            None => {}
        }
    }

    /// Returns `None` unless the token is that of a live button.
    pub(crate) fn press(&mut self, token: &str, now: SystemTime) -> Option<Press> {
        self.end_expired(now);
        let button = self
            .0
            .get_mut(token)
            .filter(|button| button.state == State::Live)?;
        button.state = State::Pressed;
        let order = button.order.clone();
        Some(order.map_or_else(
            || {
                self.0.remove(token);
                Press::Test
            },
            Press::Order,
        ))
    }

    /// The orders of the pressed buttons whose outcomes have yet to be told.
    pub(crate) fn pressed(&self) -> impl Iterator<Item = (&String, &ButtonOrder)> {
        let pressed = self
            .0
            .iter()
            .filter(|(_, button)| button.state == State::Pressed);
        pressed.filter_map(|(token, button)| Some((token, button.order.as_ref()?)))
    }

    pub(crate) fn finish(&mut self, token: &str) -> Option<ButtonOrder> {
        self.0.remove(token)?.order
    }

    /// Each live token, with when it was made.
    pub(crate) fn live(&self) -> BTreeMap<String, SystemTime> {
        let live = self
            .0
            .iter()
            .filter(|(_, button)| button.state == State::Live);
        live.map(|(token, button)| (token.clone(), button.made_at))
            .collect()
    }

    /// How long it is until the next one expires.
    pub(crate) fn next_expiry(&self, now: SystemTime) -> Option<Duration> {
        let unpressed = self
            .0
            .values()
            .filter(|button| button.state != State::Pressed);
        unpressed
            .map(|button| button.life().saturating_sub(button.age(now)))
            .min()
    }

    pub(crate) fn end_expired(&mut self, now: SystemTime) {
        self.end_where(|button| button.age(now) >= button.life());
    }

    /// Returns the names of the sessions whose alert is on the phone, and has had no tap.
    pub(crate) fn end_closed(&mut self, incidents: &Incidents) -> BTreeSet<String> {
        let names = |state| -> BTreeSet<String> {
            let orders = self
                .0
                .values()
                .filter(|it| it.state == state)
                .filter_map(|it| it.order.as_ref());
            orders
                .filter(|order| !incidents.is_open(order.session))
                .map(|order| order.name.clone())
                .collect()
        };
        let untapped = &names(State::Live) - &names(State::Pressed);
        self.end_where(|button| {
            button
                .order
                .as_ref()
                .is_some_and(|order| !incidents.is_open(order.session))
        });
        untapped
    }

    pub(crate) fn end_all(&mut self) {
        self.end_where(|_| true);
    }

    /// A pressed button stays until its outcome is told.
    fn end_where(&mut self, has_ended: impl Fn(&Button) -> bool) {
        self.0
            .retain(|_, button| button.state == State::Pressed || !has_ended(button));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const HOUR: Duration = Duration::from_secs(3600);

    fn sent_at(now: SystemTime) -> (Buttons, ButtonOrder) {
        let (session, name, label) = (
            SessionId::of(format_args!("api")),
            "api".into(),
            "Start".into(),
        );
        let order = ButtonOrder {
            session,
            name,
            label,
            remedy: Remedy::Start,
            loses: Vec::new(),
        };
        let mut buttons = Buttons::default();
        buttons.replace(session, vec![("token".into(), order.clone())], now);
        buttons.handle_delivery("token", true);
        (buttons, order)
    }

    #[test]
    fn a_button_works_once_and_for_a_day_whichever_way_the_clock_goes() {
        let now = SystemTime::UNIX_EPOCH + 1000 * HOUR;
        for (at, works) in [
            (now + 23 * HOUR, true),
            (now + 24 * HOUR, false),
            (now - HOUR, true),
            (now - 24 * HOUR, false),
        ] {
            let (mut buttons, order) = sent_at(now);
            assert_eq!(buttons.press("other", at), None);
            assert_eq!(
                buttons.press("token", at),
                works.then_some(Press::Order(order))
            );
            assert_eq!(buttons.press("token", at), None);
        }
    }

    #[test]
    fn a_button_ends_with_its_incident_or_its_alert_but_its_outcome_is_still_told() {
        let now = SystemTime::UNIX_EPOCH;
        let ends: [fn(&mut Buttons, SessionId); 2] = [
            |buttons, _| _ = buttons.end_closed(&Incidents::default()),
            |buttons, session| buttons.replace(session, Vec::new(), SystemTime::UNIX_EPOCH),
        ];
        for end in ends {
            let (mut buttons, order) = sent_at(now);
            let mut pressed = buttons.clone();
            end(&mut buttons, order.session);
            assert_eq!(buttons.press("token", now), None);
            pressed.press("token", now);
            end(&mut pressed, order.session);
            assert_eq!(pressed.finish("token"), Some(order));
        }
    }
}
