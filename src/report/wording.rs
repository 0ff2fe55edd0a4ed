//! A code for programs and a sentence for people, for each thing that the policy can say.

use crate::claude::Cause;
use crate::code::Code;
use crate::core::{Goal, Hold, Moment, Outcome, Reason, SendOutcome};
use crate::text::{rounded, shell_word};

#[derive(Clone)]
pub struct Wording {
    pub code: Code,
    pub detail: String,
    /// This is the detail without its advice.
    pub fact: String,
    pub fix: Fix,
}

/// The command that an alert offers.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Fix {
    #[default]
    Attach,
    Rearm,
    Continue,
    Restart,
    Keep,
    Start,
    Stop,
    Remove,
    Doctor,
}

impl Fix {
    pub fn command(self, name: &str) -> String {
        let verb = match self {
            Self::Doctor => return "panekeep doctor".into(),
            Self::Attach => "attach",
            Self::Rearm => "rearm",
            Self::Continue => "continue",
            Self::Restart => "restart",
            Self::Keep => "keep",
            Self::Start => "start",
            Self::Stop => "stop",
            Self::Remove => "rm",
        };
        format!("panekeep {verb} {}", shell_word(name))
    }
}

impl Wording {
    pub fn new(code: Code, detail: impl Into<String>) -> Self {
        let detail = detail.into();
        Self {
            code,
            fact: detail.clone(),
            detail,
            fix: Fix::Attach,
        }
    }

    /// Adds what the owner can do, or what happens next.
    pub(super) fn advising(self, advice: impl AsRef<str>) -> Self {
        let detail = format!("{} {}", self.detail, advice.as_ref())
            .trim_end()
            .into();
        Self { detail, ..self }
    }

    pub(super) fn fixed_by(self, fix: Fix) -> Self {
        Self { fix, ..self }
    }

    pub(super) fn of_reason(reason: Reason, name: &str, now: Moment) -> Self {
        let fix = match reason {
            Reason::Owner(Cause::Login) => Fix::Attach,
            Reason::Owner(Cause::Disabled) => Fix::Keep,
            Reason::Owner(_)
            | Reason::Cooldown { .. }
            | Reason::GaveUp { .. }
            | Reason::Declined => Fix::Rearm,
            _ => Fix::Attach,
        };
        Self::describe(reason, name, now).fixed_by(fix)
    }

    fn describe(reason: Reason, name: &str, now: Moment) -> Self {
        let wait = reason
            .until()
            .map(|until| rounded(until.since(now)))
            .unwrap_or_default();
        let name = shell_word(name);
        let rearm = format!("`panekeep rearm {name}`");
        match reason {
            Reason::Connected => Self::new(Code::Connected, "Reports connected."),
            Reason::Connecting => Self::new(Code::Connecting, "Claude Code is connecting."),
            Reason::Reconnecting { .. } => Self::new(
                Code::Reconnecting,
                format!(
                    "Claude Code is reconnecting by itself. If it cannot, panekeep cycles the link in {wait}."
                ),
            ),
            Reason::Offline => Self::new(
                Code::Offline,
                "Waiting for the network. If it is up, check the `reachability_url` setting.",
            ),
            Reason::ServiceDown { .. } => Self::new(
                Code::ServiceDown,
                "The service is answering with errors. Re-arming as soon as it is well.",
            ),
            Reason::Settling { .. } => Self::new(
                Code::Settling,
                format!("After a long outage, Claude Code has {wait} more to come back by itself."),
            ),
            Reason::Frozen => Self::new(Code::Frozen, "Its turn has got nowhere for a long time.")
                .advising("Press Esc in the pane, or restart it."),
            Reason::NeverOn => Self::new(
                Code::NeverOn,
                "Remote Control is not on. Run /remote-control there to turn it on.",
            ),
            Reason::TurnedOff => Self::new(
                Code::TurnedOff,
                "You turned Remote Control off, so it stays off.",
            ),
            Reason::LinkUnknown => Self::new(
                Code::LinkUnknown,
                "Nothing shows whether Remote Control is on.",
            ),
            Reason::Paused { until: None } => Self::new(
                Code::Paused,
                format!("Paused until `panekeep unpause {name}`."),
            ),
            Reason::Paused { .. } => Self::new(
                Code::Paused,
                format!("Paused for {wait} more, or until `panekeep unpause {name}`."),
            ),
            Reason::WindDown { .. } => Self::new(
                Code::WindDown,
                "Re-arming as soon as Claude Code has wound the old link down.",
            ),
            Reason::Lost { .. } => Self::new(
                Code::Lost,
                format!("The link went with no notice. Re-arming in {wait}."),
            ),
            Reason::Cooldown { .. } => Self::new(
                Code::Cooldown,
                format!("Tried a short while ago. Next try in {wait}, or now with {rearm}."),
            ),
            Reason::GaveUp { attempts, retry_at } => {
                let tries = if attempts == 1 {
                    "1 try".into()
                } else {
                    format!("{attempts} tries")
                };
                let next = retry_at.map_or(String::new(), |_| format!(" Next try in {wait}."));
                Self::new(Code::GaveUp, format!("Still down after {tries}.{next}"))
                    .advising(format!("Read the notice in the pane, then run {rearm}."))
            }
            Reason::Declined => Self::new(Code::Declined, "You declined to enable Remote Control.")
                .advising(format!("{rearm} enables it.")),
            Reason::Stranded => Self::new(
                Code::Stranded,
                "A re-arm did not finish, and left its text or a dialog in the pane.",
            )
            .advising("Clear or close it."),
            Reason::MessageBlocked => Self::new(
                Code::MessageBlocked,
                "A message is waiting behind an open menu.",
            )
            .advising("Close it."),
            Reason::ServerReconnecting => Self::new(
                Code::Reconnecting,
                "The server is reconnecting by itself. It exits if that takes 11 minutes.",
            ),
            Reason::ServerSuspended => Self::of_hold(Hold::NotForeground),
            Reason::ServerAsking => Self::new(
                Code::StartupDialog,
                "The server has stopped at a question of its first run.",
            )
            .advising(format!("Answer it with `panekeep attach {name}`.")),
            Reason::ClosingMenu => {
                Self::new(Code::ClosingMenu, "Closing a menu that was left open.")
            }
            Reason::Owner(cause) => Self::of_cause(cause, &name),
            Reason::Held(hold) => Self::of_hold(hold),
            Reason::Recovering(Goal::Rearm) => {
                Self::new(Code::Rearming, "Re-arming with /remote-control.")
            }
            Reason::Recovering(Goal::Cycle) => Self::new(
                Code::Cycling,
                "Disconnecting through the panel, to connect afresh.",
            ),
        }
    }

    pub(super) fn of_drop(cause: Option<Cause>) -> Self {
        let why = match cause.map(|cause| serde_json::json!(cause)) {
            Some(cause) => format!(
                "Cause: {}.",
                cause.as_str().unwrap_or_default().replace('_', " ")
            ),
            None => "It gave no notice.".into(),
        };
        Self::new(Code::Dropped, format!("The link dropped. {why}"))
    }

    fn of_cause(cause: Cause, name: &str) -> Self {
        let rearm = format!("`panekeep rearm {name}`");
        let look = || format!("Look at the pane, or run {rearm}.");
        let (code, fact, advice) = match cause {
            Cause::Disabled => (
                Code::LinkDisabled,
                "Claude Code will not connect again until it restarts.",
                format!(
                    "After `panekeep keep {name}`, panekeep restarts it in the same conversation."
                ),
            ),
            Cause::TakenOver => (
                Code::TakenOver,
                "Another connection took this session over.",
                format!("{rearm} takes it back."),
            ),
            Cause::EndedElsewhere => (
                Code::EndedElsewhere,
                "Ended or archived from another device, or moved.",
                format!("{rearm} reopens it."),
            ),
            Cause::AccountChanged => (
                Code::AccountChanged,
                "The signed-in account changed.",
                format!("{rearm} connects under the new one."),
            ),
            Cause::Login => (
                Code::NeedsLogin,
                "Run /login, and panekeep re-arms.",
                format!("If it does not, run {rearm}."),
            ),
            Cause::Barred => (
                Code::Barred,
                "Your plan, policy or setup bars Remote Control.",
                format!("Fix that, then run {rearm}."),
            ),
            Cause::NotStated => (
                Code::NoReason,
                "The link failed, and no notice says why.",
                look(),
            ),
            _ => (
                Code::UnknownReason,
                "The link failed for a reason that panekeep does not know.",
                look(),
            ),
        };
        Self::new(code, fact).advising(advice)
    }

    pub(super) fn of_send(outcome: SendOutcome) -> Self {
        match outcome {
            SendOutcome::Delivered => Self::new(Code::Delivered, "Delivered."),
            SendOutcome::Expired => {
                Self::new(Code::Expired, "Not sent: the session was not free in time.")
            }
            SendOutcome::Refused(hold) => Self::new(Code::Refused, Self::of_refusal(hold).detail),
            SendOutcome::Erased => Self::new(
                Code::Erased,
                "Erased the text of a message that was never submitted.",
            ),
            SendOutcome::Interrupted => Self::new(
                Code::Interrupted,
                "It may not have arrived, and will not be sent again. Look at the pane.",
            ),
        }
    }

    pub(super) fn of_recovery(outcome: Outcome) -> Self {
        match outcome {
            Outcome::Recovered => Self::new(Code::Recovered, "The link is back."),
            Outcome::Unconfirmed => Self::new(
                Code::Unconfirmed,
                "The command ran and no failure followed, but nothing shows the link.",
            ),
            Outcome::CommandReplaced => {
                Self::new(Code::Failed, Self::of_hold(Hold::CommandReplaced).detail)
            }
            Outcome::Failed => Self::new(Code::Failed, "The link did not come back."),
            Outcome::Abandoned => Self::new(
                Code::Abandoned,
                "Stopped: the re-arm was no longer needed, or someone took over.",
            ),
            Outcome::Refused(hold) => Self::new(Code::Refused, Self::of_refusal(hold).detail),
        }
    }
}
