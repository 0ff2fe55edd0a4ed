//! The clients that wait on the core, and its replies put into words.

use std::collections::BTreeMap;

use super::responder::Responder;
use crate::core::{ClientId, Event, Moment, Question, Reply};
use crate::daemon::Response;
use crate::daemon::executor::Events;
use crate::report::{Risk, SessionView, Wording};
use crate::text::shell_word;

#[derive(Default)]
pub(crate) struct Orders {
    waiting: BTreeMap<ClientId, Responder>,
    last_id: u64,
}

impl Orders {
    pub(super) fn add(&mut self, responder: Responder) -> ClientId {
        self.last_id += 1;
        self.waiting.insert(ClientId(self.last_id), responder);
        ClientId(self.last_id)
    }

    pub(crate) fn has_any(&self) -> bool {
        !self.waiting.is_empty()
    }

    /// Tells the core that these clients have gone.
    pub(super) fn drop_where(
        &mut self,
        has_gone: impl Fn(&Responder) -> bool,
        events: &mut Events,
    ) {
        let gone = self
            .waiting
            .extract_if(.., |_, responder| has_gone(responder));
        events.extend(gone.map(|(client, _)| Event::ClientLeft(client)));
    }

    pub(crate) fn reply(&mut self, client: ClientId, reply: Reply, now: Moment) {
        let is_last = matches!(
            reply,
            Reply::Done { .. } | Reply::Skipped | Reply::Refused(_) | Reply::HandedBack
        );
        if let Some(responder) = self.waiting.get(&client) {
            for response in responses(reply, now) {
                responder.send(response);
            }
        }
        if is_last {
            self.waiting.remove(&client);
        }
    }
}

fn responses(reply: Reply, now: Moment) -> Vec<Response> {
    vec![match reply {
        Reply::Accepted => Response::Accepted,
        Reply::Progress(session) => Response::Decision(SessionView::of(&session, now).into()),
        Reply::NotFree(hold) => {
            Response::Note(format!("Not free yet. {}", Wording::of_hold(hold).detail))
        }
        Reply::SendingKeys(session) => Response::Note(format!(
            "To take over: panekeep attach {}",
            shell_word(&session.name)
        )),
        Reply::Advice(session, mut findings) => {
            // `new` has warned of this question already, and its owner is about to answer it.
            if session
                .record
                .as_ref()
                .is_some_and(|record| record.spec.first_arguments.is_some())
            {
                findings
                    .questions
                    .retain(|question| !matches!(question, Question::Trust));
            }
            let risks = session
                .record
                .iter()
                .flat_map(|record| Risk::all_of(&session.name, record, &findings));
            return risks.map(|risk| Response::Note(risk.to_string())).collect();
        }
        Reply::Done {
            session,
            what,
            succeeded,
        } => Response::outcome(
            SessionView::of(&session, now),
            succeeded,
            Wording::of_occurrence(&what, &session, now),
        ),
        Reply::Skipped => Response::Skipped,
        Reply::Refused(refusal) => Response::Error(refusal.message(now)),
        Reply::HandedBack => Response::HandedBack,
    }]
}
