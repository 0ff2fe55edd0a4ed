//! The policy, with a screen as its only witness and a clock that jumps.

use std::time::Duration;

use panekeep::claude::Keys;
use panekeep::claude::session_file::Status;
use panekeep::core::{
    Act, Check, ClientId, Content, Delivery, Facts, LinkPolicy, MessageId, Moment, Outcome, Reason,
    Rules, SendOutcome,
};

use crate::frame::Frame;

const TICK: Duration = Duration::from_millis(10);

#[derive(Default)]
pub struct Onlooker {
    pub now: Moment,
    /// What a session file would add.
    pub status: Option<Status>,
    pub reason: Option<Reason>,
    pub outcome: Option<Outcome>,
    pub sent: Option<SendOutcome>,
    session: LinkPolicy,
}

impl Onlooker {
    pub fn send(&mut self, content: Content) {
        self.session.send(
            MessageId::Client(ClientId(1)),
            content,
            self.now + Rules::default().send_expires_after,
            self.now,
        );
    }

    /// The first keys that are sent while this screen stays up, for at most so many milliseconds.
    pub fn watch(&mut self, frame: &Frame, millis: u64) -> Option<Keys> {
        let (end, rules) = (self.now + Duration::from_millis(millis), Rules::default());
        let mut facts = Facts {
            reading: frame.reading(),
            is_foreground: true,
            is_fresh: true,
            status: self.status,
            ..Facts::default()
        };
        while self.now < end {
            facts.network.handle_check(Check::Up, self.now, &rules);
            let decision = self.session.decide(&facts, self.now, &rules);
            self.reason = Some(decision.reason);
            self.outcome = decision.outcome.or(self.outcome);
            self.sent = decision.sent.map(|(_, sent)| sent).or(self.sent);
            if let Some(Act::Press(permit)) = decision.act {
                self.session.handle_delivery(Delivery::Sent, self.now);
                return Some(permit.keys());
            }
            self.now = self.now + TICK;
        }
        None
    }

    /// Long enough for any wait but the cooldown.
    pub fn next_keys(&mut self, frame: &Frame) -> Option<Keys> {
        self.watch(frame, 120_000)
    }

    pub fn needs_owner(&self) -> bool {
        self.reason.is_some_and(Reason::needs_owner)
    }
}
