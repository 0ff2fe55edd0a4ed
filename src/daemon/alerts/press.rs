//! Carries out a pressed button as one more client of the daemon, and says how it went.

use std::time::Duration;

use tokio::time::{Instant, timeout_at};

use super::AlertInput;
use crate::code::Code;
use crate::core::{ButtonOrder, Command};
use crate::daemon::inbox::{Inbox, Input};
use crate::daemon::{Ask, Requester, Response};
use crate::report::{Alert, PhoneExtras, SessionView};
use crate::text::rounded;

/// An action that takes longer than this says what it waits for.
const QUIET_WAIT: Duration = Duration::from_secs(15);

/// Returns the message that tells its outcome. The order is withdrawn after `patience`.
pub(super) async fn carry_out(order: &ButtonOrder, patience: Duration, inbox: &Inbox) -> Alert {
    let mut responses = Requester::new(inbox).ask(Ask::Order(Command::Act {
        target: order.session.to_string(),
        remedy: order.remedy,
        loses: order.loses.clone(),
    }));
    let (began, mut has_spoken, mut state) = (Instant::now(), false, String::new());
    loop {
        let wait = if has_spoken {
            patience
        } else {
            QUIET_WAIT.min(patience)
        };
        match timeout_at(began + wait, responses.recv()).await {
            Ok(Some(Response::Outcome(it))) => {
                if it.succeeded {
                    return message(order, it.outcome, &it.detail, Some(&it.session));
                }
                // The status says what happens next.
                let next =
                    Some(it.session.problem.as_str()).filter(|next| !it.detail.contains(next));
                return failure(
                    order,
                    &format!("{} {}", it.detail, next.unwrap_or_default()),
                );
            }
            Ok(Some(Response::Error(error))) => {
                return failure(order, &format!("{}.", error.trim_end_matches('.')));
            }
            Ok(Some(Response::Decision(session))) => state = session.detail,
            Ok(Some(Response::Note(note))) => state = note,
            Ok(Some(Response::HandedBack) | None) => return interruption(order),
            Ok(Some(_)) => {}
            Err(_) if wait == patience => {
                return failure(
                    order,
                    &format!("Given up after {}. {state}", rounded(patience)),
                );
            }
            Err(_) => {
                has_spoken = true;
                let waiting = message(order, Code::Queued, &format!("Not done yet. {state}"), None);
                inbox.send(Input::Alerts(AlertInput::Waiting(waiting.into())));
            }
        }
    }
}

pub(super) fn interruption(order: &ButtonOrder) -> Alert {
    message(
        order,
        Code::Interrupted,
        "The watcher stopped before it had finished. You get a new alert if the session still needs you.",
        None,
    )
}

pub(super) fn failure(order: &ButtonOrder, detail: &str) -> Alert {
    message(order, Code::Failed, detail, None)
}

fn message(order: &ButtonOrder, code: Code, detail: &str, session: Option<&SessionView>) -> Alert {
    let detail = format!("{}: {}", order.label, detail.trim_end());
    Alert {
        phone: Some(PhoneExtras {
            url: session.and_then(SessionView::working_url),
            ..PhoneExtras::default()
        }),
        ..Alert::outcome(&order.name, code, &detail)
    }
}
