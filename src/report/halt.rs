//! The codes and sentences for work that has stopped, and for carrying it on.

use jiff::Timestamp;
use jiff::tz::TimeZone;

use super::{Fix, Wording};
use crate::claude::Failure;
use crate::code::Code;
use crate::core::{Delay, Halt, HaltCause, Moment, SendOutcome};
use crate::text::rounded;

impl Wording {
    /// Without `has_pane`, `continue` cannot reach the session.
    pub(super) fn of_halt(
        halt: Halt,
        delay: Option<Delay>,
        name: &str,
        has_pane: bool,
        now: Moment,
    ) -> Self {
        let (code, what) = describe(halt);
        let command = Fix::Continue.command(name);
        let can_continue = has_pane && halt.is_curable();
        let next = match (delay, halt.cause) {
            (Some(Delay::Backoff { until }), _) => {
                format!("Continuing in {}.", rounded(until.since(now)))
            }
            (Some(Delay::Reset { .. }), _) => "It will be continued then.".into(),
            (Some(Delay::Command(pid)), _) => {
                format!("It will be continued once its command (pid {pid}) has ended.")
            }
            (Some(Delay::Offline), _) => "It will be continued when the network is back.".into(),
            (Some(Delay::Held(hold)), _) => format!(
                "It will be continued when it is free. {}",
                Self::of_hold(hold).detail
            ),
            (Some(Delay::UnderWay), _) => "Continuing it.".into(),
            (None, HaltCause::Failed(Failure::SignIn)) => "Run /login there.".into(),
            (None, HaltCause::Failed(Failure::Lasting)) => {
                "Read the error in the conversation.".into()
            }
            (None, _) if !can_continue => "Send it a message to carry on.".into(),
            (None, _) if halt.resets_at().is_some() => {
                format!("`{command}` carries it on after that.")
            }
            (None, _) => format!("Send it a message, or run `{command}`."),
        };
        Self::new(code, what)
            .advising(next)
            .fixed_by(if can_continue {
                Fix::Continue
            } else {
                Fix::Attach
            })
    }

    pub(super) fn of_continuation(outcome: SendOutcome) -> Self {
        match outcome {
            SendOutcome::Delivered => Self::new(Code::Continued, "Told it to continue."),
            outcome => Self::of_send(outcome),
        }
    }
}

/// Why `continue` is refused.
pub(super) fn cannot_continue(name: &str, halt: Option<Halt>) -> String {
    match halt {
        None => format!("{name} has no stopped work to continue; `panekeep send` submits any text"),
        Some(halt) if halt.is_curable() => {
            format!("{name} has been told to continue since it stopped; look at its pane")
        }
        Some(halt) => format!(
            "continuing {name} would fail the same way. {}",
            describe(halt).1
        ),
    }
}

fn describe(halt: Halt) -> (Code, String) {
    let (code, what) = match halt.cause {
        HaltCause::CutOff { .. } => (Code::CutOff, "Its turn was cut off when its process ended."),
        HaltCause::Failed(Failure::Passing) => (Code::ApiError, "Its turn ended in an API error."),
        HaltCause::Failed(Failure::Lasting) => (
            Code::ApiError,
            "Its turn ended in an API error that a retry cannot cure.",
        ),
        HaltCause::Failed(Failure::SignIn) => (
            Code::SignedOut,
            "Its sign-in was refused, so no message will be answered.",
        ),
        HaltCause::Failed(Failure::UsageLimit { resets_at }) => {
            let local = resets_at
                .and_then(|at| Timestamp::try_from(at).ok())
                .map(|at| TimeZone::system().to_datetime(at));
            let reset = local.map(|at| {
                format!(
                    ", which resets on {}, this machine's time",
                    at.strftime("%a at %H:%M")
                )
            });
            return (
                Code::UsageLimit,
                format!(
                    "Its turn ended at a usage limit{}.",
                    reset.unwrap_or_default()
                ),
            );
        }
    };
    (code, what.into())
}
