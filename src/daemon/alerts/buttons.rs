//! Gives an alert its buttons, and follows their replies for as long as one is live.

use std::collections::BTreeMap;
use std::time::{Duration, SystemTime};

use tokio::sync::mpsc;

use super::replies::Replies;
use crate::core::{ButtonOrder, Buttons, Moment, SessionId};
use crate::daemon::Response;
use crate::daemon::setup::Setup;
use crate::report::{ActionView, Alert, Button, Topic};

/// ntfy shows no more.
const MAX_BUTTONS: usize = 3;
/// The wall clock can jump, as after a sleep, so an expiry is looked for this often.
const CLOCK_POLL: Duration = Duration::from_secs(600);

#[derive(Default)]
pub(super) struct ButtonHost {
    pub buttons: Buttons,
    replies: Option<Replies>,
    /// Each of these clients waits to hear that its test button was pressed.
    testers: BTreeMap<String, mpsc::Sender<Response>>,
    pub check_at: Option<Moment>,
}

impl ButtonHost {
    pub(super) fn new(buttons: Buttons) -> Self {
        Self {
            check_at: (!buttons.is_empty()).then_some(Moment::ZERO),
            buttons,
            ..Self::default()
        }
    }

    pub(super) fn make(&mut self, session: SessionId, alert: &Alert) -> Vec<Button> {
        let pair = |action: &ActionView| {
            let (token, label) = (new_token(), action.label.clone());
            let order = ButtonOrder {
                session,
                name: alert.session.clone(),
                label: label.clone(),
                remedy: action.action,
                loses: action.loses.clone(),
            };
            (
                Button {
                    label,
                    effect: action.effect.clone(),
                    token: token.clone(),
                },
                (token, order),
            )
        };
        let (buttons, orders) = alert.actions.iter().take(MAX_BUTTONS).map(pair).unzip();
        self.buttons.replace(session, orders, SystemTime::now());
        buttons
    }

    pub(super) fn make_test(&mut self, tester: mpsc::Sender<Response>, setup: &Setup) {
        let response = if topic(setup).is_some() {
            let token = new_token();
            self.buttons.add_test(token.clone(), SystemTime::now());
            self.testers.insert(token.clone(), tester.clone());
            Response::TestButton(token)
        } else {
            Response::Error("the running watcher's settings give it no buttons".into())
        };
        _ = tester.try_send(response);
    }

    /// Returns false if no client waits for this test, so that the phone should hear of it.
    pub(super) fn tell_tester(&mut self, token: &str) -> bool {
        self.testers
            .remove(token)
            .is_some_and(|tester| tester.try_send(Response::Accepted).is_ok())
    }

    pub(super) fn reconnect(&self) {
        self.replies.iter().for_each(Replies::reconnect);
    }

    /// Ends the buttons that are over, and follows the rest.
    pub(super) fn follow(&mut self, setup: &Setup, now: Moment) {
        let (topic, wall_time) = (topic(setup), SystemTime::now());
        self.buttons.end_expired(wall_time);
        if topic.is_none() {
            self.buttons.end_all();
        }
        self.check_at = self
            .buttons
            .next_expiry(wall_time)
            .map(|left| now + left.min(CLOCK_POLL));
        let live = self.buttons.live();
        self.testers.retain(|token, _| live.contains_key(token));
        let topic = topic.filter(|_| !live.is_empty());
        self.replies
            .take_if(|replies| Some(&replies.topic) != topic.as_ref());
        if let Some(topic) = topic {
            self.replies
                .get_or_insert_with(|| Replies::follow(topic, &setup.inbox))
                .look_for(live);
        }
    }
}

fn topic(setup: &Setup) -> Option<Topic> {
    Topic::of(&setup.settings.channels).filter(Topic::may_have_buttons)
}

fn new_token() -> String {
    uuid::Uuid::new_v4().simple().to_string()
}
