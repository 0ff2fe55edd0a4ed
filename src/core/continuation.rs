//! Carries halted work on with one message, when the owner has asked for that, and at most once for
//! each halt.

use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};

use super::context::Context;
use super::pending::Pending;
use super::terminal::Terminal;
use super::{
    Content, Halt, HaltCause, Hold, MessageId, Moment, Query, SendOutcome, SessionId, Ticket,
};
use crate::claude::{Failure, prompt, timing};

/// An automatic try waits this long for each of the tries before it that brought no progress.
const BACKOFF: [Duration; 3] = [
    Duration::from_secs(30),
    Duration::from_secs(120),
    Duration::from_secs(480),
];
/// Work that stopped longer ago than this is no longer carried on unasked.
const FORGOTTEN: Duration = Duration::from_secs(24 * 3600);
/// Our clock can be a little ahead of the service's.
const RESET_MARGIN: Duration = Duration::from_secs(5);
/// The wall clock can jump, as after a sleep, so a reset is looked for this often.
const CLOCK_POLL: Duration = Duration::from_secs(30);
const COMMAND_POLL: Duration = Duration::from_secs(3);
const MESSAGE_LIFE: Duration = Duration::from_secs(30);

/// What must survive the watcher. Each time is that of a halt, or of a reply.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ContinueMemory {
    /// The owner has been told that this halt will be carried on.
    promised: Option<SystemTime>,
    /// The message may have been submitted for this halt.
    spent: Option<SystemTime>,
    /// So many automatic tries have followed the reply that the model wrote then.
    tries: (usize, Option<SystemTime>),
    #[serde(default)]
    last_try: LastTry,
}

/// A turn can begin and reply while our Enter is on its way. The try then follows that reply,
/// though it was counted before it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum LastTry {
    /// There has been none, or the owner asked for it.
    #[default]
    Uncounted,
    UnderWay,
    OverBy(SystemTime),
}

/// Why a halt that is to be carried on has not been yet.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Delay {
    Backoff {
        until: Moment,
    },
    Reset {
        until: Moment,
    },
    /// The command of the turn's last tool call has this pid.
    Command(u32),
    Offline,
    Held(Hold),
    UnderWay,
}

#[derive(Default)]
pub(super) struct Continuation {
    pub(super) memory: ContinueMemory,
    /// It is `None` while there is no halt, or nobody wants it carried on.
    pub(super) delay: Option<Delay>,
    /// The pane is to be observed again by then.
    pub(super) due: Option<Moment>,
    current: Option<Current>,
}

/// This is dropped when the halt ends.
struct Current {
    halt: SystemTime,
    since: Moment,
    step: Step,
    /// The try that is under way was asked for, so it ends if that order is withdrawn.
    was_asked: bool,
    command: Pending<Option<u32>>,
    /// The command still ran at the last search, and the next is due then.
    running: Option<(u32, Moment)>,
}

#[derive(Clone, Copy, PartialEq)]
enum Step {
    Waiting,
    /// In this and the next, the memory is as it was before the try was counted.
    Storing(ContinueMemory),
    Typing(ContinueMemory),
}

#[derive(Clone, Copy)]
pub(super) struct Terms {
    pub(super) session: SessionId,
    pub(super) halt: Option<Halt>,
    /// A command waits for it.
    pub(super) is_asked: bool,
    pub(super) is_automatic: bool,
    /// The memory is on disk as the last step left it.
    pub(super) is_stored: bool,
}

impl ContinueMemory {
    /// How many automatic tries may have followed the model's last reply.
    fn tries_since(self, replied_at: Option<SystemTime>) -> usize {
        match self.last_try {
            _ if replied_at <= self.tries.1 => self.tries.0,
            LastTry::Uncounted => 0,
            LastTry::UnderWay => 1,
            LastTry::OverBy(at) => usize::from(replied_at <= Some(at)),
        }
    }
}

impl Delay {
    pub fn until(self) -> Option<Moment> {
        match self {
            Self::Backoff { until } | Self::Reset { until } => Some(until),
            _ => None,
        }
    }
}

impl Continuation {
    pub(super) fn new(memory: ContinueMemory) -> Self {
        Self {
            memory,
            ..Self::default()
        }
    }

    pub(super) fn is_storing(&self) -> bool {
        self.current
            .as_ref()
            .is_some_and(|current| matches!(current.step, Step::Storing(_)))
    }

    /// Whether the one try for this halt is over.
    pub(super) fn has_spent(&self, halt: Halt) -> bool {
        self.memory.spent == Some(halt.at)
            && self
                .current
                .as_ref()
                .is_none_or(|it| it.step == Step::Waiting)
    }

    /// From now on it needs nobody to wait for it.
    pub(super) fn promise(&mut self) {
        self.memory.promised = self.current.as_ref().map(|current| current.halt);
    }

    pub(super) fn handle_command(&mut self, ticket: Ticket, pid: Option<u32>) {
        if let Some(current) = &mut self.current {
            current.command.accept(ticket, pid);
        }
    }

    /// Returns false if nothing was submitted, so that the try has not been used.
    pub(super) fn handle_outcome(&mut self, outcome: SendOutcome) -> bool {
        let is_used = matches!(outcome, SendOutcome::Delivered | SendOutcome::Interrupted);
        if let Some(current) = &mut self.current
            && let Step::Typing(before) = std::mem::replace(&mut current.step, Step::Waiting)
            && !is_used
        {
            self.memory = before;
        }
        is_used
    }

    /// Call this after each decision on the pane, because that is where a message ends.
    pub(super) fn note_end_of_try(&mut self, terminal: &Terminal, now: Moment) {
        if self.memory.last_try == LastTry::UnderWay
            && !self.is_storing()
            && !terminal.policy.has_messages()
        {
            self.memory.last_try = LastTry::OverBy(terminal.seen.facts.wall_time(now));
        }
    }

    /// The pane has gone, and any message with it.
    pub(super) fn leave_pane(&mut self) {
        *self = Self::new(self.memory);
    }

    pub(super) fn advance(&mut self, terms: Terms, terminal: &mut Terminal, context: &mut Context) {
        (self.delay, self.due) = (None, None);
        if self
            .current
            .take_if(|current| terms.halt.is_none_or(|halt| halt.at != current.halt))
            .is_some()
        {
            terminal.policy.cancel(MessageId::Continue);
        }
        let Some(halt) = terms.halt.filter(|halt| halt.is_curable()) else {
            return;
        };
        let (now, is_asked) = (
            context.now,
            terms.is_asked || self.memory.promised == Some(halt.at),
        );
        let current = self.current.get_or_insert(Current {
            halt: halt.at,
            since: now,
            step: Step::Waiting,
            was_asked: false,
            command: Pending::Unasked,
            running: None,
        });
        // The look before the first key can show that the clock has been set back.
        if let Step::Typing(before) = current.step
            && time_to_reset(halt, terminal, now).is_some()
            && terminal.policy.withdraw(MessageId::Continue)
        {
            (self.memory, current.step) = (before, Step::Waiting);
        }
        let is_wanted = is_asked || (terms.is_automatic && !current.was_asked);
        self.delay = match current.step {
            Step::Storing(before) if !is_wanted => {
                (self.memory, current.step) = (before, Step::Waiting);
                None
            }
            Step::Typing(before) if !is_wanted => {
                if terminal.policy.cancel(MessageId::Continue) {
                    (self.memory, current.step) = (before, Step::Waiting);
                }
                None
            }
            Step::Storing(before) if terms.is_stored => {
                current.step = Step::Typing(before);
                let text = Content::Text(prompt::CONTINUE.into());
                terminal
                    .policy
                    .send(MessageId::Continue, text, now + MESSAGE_LIFE, now);
                Some(Delay::UnderWay)
            }
            Step::Storing(_) | Step::Typing(_) => Some(Delay::UnderWay),
            Step::Waiting if self.memory.spent == Some(halt.at) => None,
            Step::Waiting => self.wait_or_begin(halt, is_asked, terms, terminal, context),
        };
    }

    fn wait_or_begin(
        &mut self,
        halt: Halt,
        is_asked: bool,
        terms: Terms,
        terminal: &Terminal,
        context: &mut Context,
    ) -> Option<Delay> {
        let (now, facts, current) = (context.now, &terminal.seen.facts, self.current.as_mut()?);
        let replied_at = facts.last_turn.and_then(|turn| turn.replied_at);
        let tries = self.memory.tries_since(replied_at);
        let age = facts
            .wall_time(now)
            .duration_since(halt.resets_at().unwrap_or(halt.at));
        // With no time for its reset, a try at a usage limit would be a guess.
        let may_try = terms.is_automatic
            && halt.cause != HaltCause::Failed(Failure::UsageLimit { resets_at: None })
            && !age.as_ref().is_ok_and(|&age| age > FORGOTTEN);
        // The transcript can be a moment behind a turn that has just ended well.
        let patience = if is_asked {
            timing::SETTLE
        } else {
            *BACKOFF.get(tries).filter(|_| may_try)?
        };
        let (delay, due) = if let Some(left) = time_to_reset(halt, terminal, now) {
            (
                Delay::Reset { until: now + left },
                Some(now + left.clamp(timing::SETTLE, CLOCK_POLL)),
            )
        } else if now < current.since + patience {
            let until = current.since + patience;
            (
                if is_asked {
                    Delay::UnderWay
                } else {
                    Delay::Backoff { until }
                },
                Some(until),
            )
        } else if let Some(waiting) = current.await_command(halt, terms.session, terminal, context)
        {
            waiting
        } else if let Some(hold) = terminal.message_hold(context) {
            (Delay::Held(hold), hold.until().or(Some(now + COMMAND_POLL)))
        } else if context.network().is_up(now) == Some(false) {
            (Delay::Offline, None)
        } else if context.network().is_up(now).is_none() {
            context.check_network();
            (Delay::UnderWay, None)
        } else {
            (current.step, current.was_asked) = (Step::Storing(self.memory), is_asked);
            self.memory.spent = Some(halt.at);
            self.memory.tries = (tries + usize::from(!is_asked), replied_at);
            self.memory.last_try = if is_asked {
                LastTry::Uncounted
            } else {
                LastTry::UnderWay
            };
            (Delay::UnderWay, None)
        };
        self.due = due;
        Some(delay)
    }
}

impl Current {
    /// The model would be told that the call was interrupted, and might run the command a second
    /// time beside the first.
    fn await_command(
        &mut self,
        halt: Halt,
        session: SessionId,
        terminal: &Terminal,
        context: &mut Context,
    ) -> Option<(Delay, Option<Moment>)> {
        let HaltCause::CutOff {
            tool_called_at: Some(called_at),
        } = halt.cause
        else {
            return None;
        };
        match self.command.get().copied() {
            Some(None) => return None,
            Some(Some(pid)) => {
                self.command = Pending::Unasked;
                self.running = Some((pid, context.now + COMMAND_POLL));
            }
            None if self.command.is_unasked()
                && self.running.is_none_or(|(_, at)| context.now >= at) =>
            {
                let conversation = terminal.file()?.conversation.clone()?;
                self.command = context.ask(
                    session,
                    Query::FindCommand {
                        conversation,
                        called_at,
                    },
                );
            }
            None => {}
        }
        let due = self
            .running
            .filter(|_| self.command.is_unasked())
            .map(|(_, at)| at);
        Some((
            self.running
                .map_or(Delay::UnderWay, |(pid, _)| Delay::Command(pid)),
            due,
        ))
    }
}

/// `None` unless a usage limit has yet to reset.
fn time_to_reset(halt: Halt, terminal: &Terminal, now: Moment) -> Option<Duration> {
    let reset = halt.resets_at()?.checked_add(RESET_MARGIN)?;
    reset
        .duration_since(terminal.seen.facts.wall_time(now))
        .ok()
}
