//! A code for programs and a sentence for people, for each thing that the policy can say.

use super::Action;
use crate::claude::Cause;
use crate::code::Code;
use crate::core::{Goal, Hold, Moment, Outcome, Reason};
use crate::text::{rounded, shell_word};

#[derive(Clone)]
pub struct Wording {
    pub code: Code,
    pub detail: String,
    pub fix: Fix,
}

/// The command that an alert offers.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Fix {
    #[default]
    Attach,
    Rearm,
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
            Self::Keep => "keep",
            Self::Start => "start",
            Self::Stop => "stop",
            Self::Remove => "rm",
        };
        format!("panekeep {verb} {}", shell_word(name))
    }
}

pub(super) fn say(code: Code, detail: impl Into<String>) -> Wording {
    Wording::new(code, detail)
}

impl Wording {
    pub fn new(code: Code, detail: impl Into<String>) -> Self {
        Self { code, detail: detail.into(), fix: Fix::Attach }
    }

    pub(super) fn fixed_by(self, fix: Fix) -> Self {
        Self { fix, ..self }
    }

    pub fn of_reason(reason: Reason, name: &str, now: Moment) -> Self {
        let fix = match reason {
            Reason::Owner(Cause::Login) => Fix::Attach,
            Reason::Owner(Cause::Disabled) => Fix::Keep,
            Reason::Owner(_) | Reason::Cooldown { .. } | Reason::GaveUp { .. } | Reason::Declined => Fix::Rearm,
            _ => Fix::Attach,
        };
        Self::describe(reason, name, now).fixed_by(fix)
    }

    fn describe(reason: Reason, name: &str, now: Moment) -> Self {
        let wait = reason.until().map(|until| rounded(until.since(now))).unwrap_or_default();
        let name = shell_word(name);
        let rearm = format!("`panekeep rearm {name}`");
        match reason {
            Reason::Connected => say(Code::Connected, "Reports connected."),
            Reason::Connecting => say(Code::Connecting, "Claude Code is connecting."),
            Reason::Reconnecting { .. } => say(
                Code::Reconnecting,
                format!("Claude Code is reconnecting by itself. If it cannot, panekeep cycles the link in {wait}."),
            ),
            Reason::Offline => {
                say(Code::Offline, "Waiting for the network. If it is up, check the `reachability_url` setting.")
            }
            Reason::ServiceDown { .. } => {
                say(Code::ServiceDown, "The service is answering with errors. Re-arming as soon as it is well.")
            }
            Reason::Settling { .. } => {
                say(Code::Settling, format!("After a long outage, Claude Code has {wait} more to come back by itself."))
            }
            Reason::Frozen => say(
                Code::Frozen,
                "Its turn has waited on the model for a long time. Press Esc in the pane, or restart it.",
            ),
            Reason::NeverOn => say(Code::NeverOn, "Remote Control is not on. Run /remote-control there to turn it on."),
            Reason::TurnedOff => say(Code::TurnedOff, "You turned Remote Control off, so it stays off."),
            Reason::LinkUnknown => say(Code::LinkUnknown, "Nothing shows whether Remote Control is on."),
            Reason::Paused { until: None } => say(Code::Paused, format!("Paused until `panekeep unpause {name}`.")),
            Reason::Paused { .. } => {
                say(Code::Paused, format!("Paused for {wait} more, or until `panekeep unpause {name}`."))
            }
            Reason::WindDown { .. } => {
                say(Code::WindDown, "Re-arming as soon as Claude Code has wound the old link down.")
            }
            Reason::Lost { .. } => say(Code::Lost, format!("The link went with no notice. Re-arming in {wait}.")),
            Reason::Cooldown { .. } => {
                say(Code::Cooldown, format!("Tried a short while ago. Next try in {wait}, or now with {rearm}."))
            }
            Reason::GaveUp { attempts, retry_at } => {
                let tries = if attempts == 1 { "1 try".into() } else { format!("{attempts} tries") };
                let next = retry_at.map_or(String::new(), |_| format!(" Next try in {wait}."));
                say(
                    Code::GaveUp,
                    format!("Still down after {tries}.{next} Read the notice in the pane, then run {rearm}."),
                )
            }
            Reason::Declined => {
                say(Code::Declined, format!("You declined to enable Remote Control. {rearm} enables it."))
            }
            Reason::Stranded => say(
                Code::Stranded,
                "A re-arm did not finish, and left its text or a dialog in the pane. Clear or close it.",
            ),
            Reason::Owner(cause) => Self::of_cause(cause, &name),
            Reason::Held(hold) => Self::of_hold(hold),
            Reason::Recovering(Goal::Rearm) => say(Code::Rearming, "Re-arming with /remote-control."),
            Reason::Recovering(Goal::Cycle) => {
                say(Code::Cycling, "Disconnecting through the panel, to connect afresh.")
            }
        }
    }

    /// What panekeep is doing about it.
    pub fn action(reason: Reason) -> Action {
        match reason {
            Reason::Recovering(Goal::Rearm) => Action::Rearm,
            Reason::Recovering(Goal::Cycle) => Action::Cycle,
            Reason::Reconnecting { .. }
            | Reason::Offline
            | Reason::ServiceDown { .. }
            | Reason::Settling { .. }
            | Reason::WindDown { .. }
            | Reason::Lost { .. }
            | Reason::Cooldown { .. } => Action::Wait,
            _ => Action::None,
        }
    }

    fn of_cause(cause: Cause, name: &str) -> Self {
        let rearm = format!("`panekeep rearm {name}`");
        match cause {
            Cause::Disabled => say(
                Code::LinkDisabled,
                format!(
                    "Claude Code will not connect again until it restarts. After `panekeep keep {name}`, panekeep restarts it in the same conversation."
                ),
            ),
            Cause::TakenOver => {
                say(Code::TakenOver, format!("Another connection took this session over. {rearm} takes it back."))
            }
            Cause::EndedElsewhere => say(
                Code::EndedElsewhere,
                format!("Ended or archived from another device, or moved. {rearm} reopens it."),
            ),
            Cause::AccountChanged => {
                say(Code::AccountChanged, format!("The signed-in account changed. {rearm} connects under the new one."))
            }
            Cause::Login => {
                say(Code::NeedsLogin, format!("Run /login, and panekeep re-arms. If it does not, run {rearm}."))
            }
            Cause::Barred => say(
                Code::Barred,
                format!("Your plan, policy or setup bars Remote Control. Fix that, then run {rearm}."),
            ),
            Cause::NotStated => say(
                Code::NoReason,
                format!("The link failed, and no notice says why. Look at the pane, or run {rearm}."),
            ),
            _ => say(
                Code::UnknownReason,
                format!("The link failed for a reason that panekeep does not know. Look at the pane, or run {rearm}."),
            ),
        }
    }

    pub fn of_hold(hold: Hold) -> Self {
        match hold {
            Hold::DeadPane => say(Code::DeadPane, "Claude Code has exited. Start it again with `claude --resume`."),
            Hold::NotForeground => {
                say(Code::NotForeground, "Claude Code is suspended or in the background. Run `fg` in its pane.")
            }
            Hold::CopyMode => {
                say(Code::CopyMode, "The pane is in copy mode or a tmux menu. Press q there to leave it.")
            }
            Hold::InputOff => say(Code::InputOff, "The pane's input is off. `tmux select-pane -e` turns it on."),
            Hold::PersonTyping { .. } => say(
                Code::PersonTyping,
                "Someone has just pressed a key in this tmux session. Waiting for them to stop.",
            ),
            Hold::Unreadable => say(
                Code::Unreadable,
                "panekeep cannot find a composer on this screen, so it keeps its hands off. Look at the pane.",
            ),
            Hold::TooSmall => say(Code::TooSmall, "The pane is too small to read the command back. Enlarge it."),
            Hold::ScrolledBack => say(Code::ScrolledBack, "The conversation is scrolled back. Jump to the bottom."),
            Hold::Dialog => say(Code::Dialog, "A dialog is open. Answer or close it."),
            Hold::Busy | Hold::Streaming { .. } => say(Code::Busy, "A turn is running. Waiting for it to end."),
            Hold::BackgroundAgent => {
                say(Code::BackgroundAgent, "A background agent is running. Waiting for it to end.")
            }
            Hold::ShellMode => say(Code::ShellMode, "The composer is in shell mode (!). Leave it with Backspace."),
            Hold::FocusElsewhere => say(
                Code::FocusElsewhere,
                "History search, the footer or an agent has the keyboard. Go back to the composer.",
            ),
            Hold::Stash => say(
                Code::Stash,
                "A draft is stashed, and a command would bring it back. Restore it with Ctrl+S, then send or clear it.",
            ),
            Hold::BackgroundShell => {
                say(Code::BackgroundShell, "A background shell is running. Waiting for it to end.")
            }
            Hold::NoMenu => say(Code::NoMenu, "No menu is open."),
            Hold::NeedsPerson => {
                say(Code::NeedsPerson, "This dialog may approve something, so only a person may answer it.")
            }
            Hold::MaybeDraft => say(
                Code::MaybeDraft,
                "In these colours a suggestion looks like a draft. panekeep tells them apart with Ctrl+E before it types.",
            ),
            Hold::OtherTypist => say(
                Code::OtherWatcher,
                "Another panekeep, with another state folder, types in this tmux server. Use that one, or stop it.",
            ),
            Hold::KeyBindings => say(
                Code::KeyBindings,
                "Your keybindings.json gives Enter, Up, Backspace or, with NO_COLOR, Ctrl+E or Ctrl+A another job in the Global, Chat, Autocomplete or Select context. Remove that binding, or bind spare keys to chat:submit, select:accept and select:previous.",
            ),
            Hold::CommandReplaced => say(
                Code::CommandReplaced,
                "/remote-control would not run Claude Code's own command here. Rename the command or skill of that name, in .claude or a plugin.",
            ),
            Hold::OtherCompletion => say(
                Code::OtherCompletion,
                "Claude Code would have completed that to something else. Send its full name.",
            ),
            Hold::Draft => say(Code::Draft, "The composer holds a draft. Send or clear it."),
        }
    }

    pub fn of_fault() -> Self {
        say(Code::InternalError, "Hands off: this session has met a bug in panekeep. The watcher's log says where.")
    }

    pub fn of_outcome(outcome: Outcome) -> Self {
        match outcome {
            Outcome::Recovered => say(Code::Recovered, "The link is back."),
            Outcome::Unconfirmed => {
                say(Code::Unconfirmed, "The command ran and no failure followed, but nothing shows the link.")
            }
            Outcome::CommandReplaced => say(Code::Failed, Self::of_hold(Hold::CommandReplaced).detail),
            Outcome::Failed => say(Code::Failed, "The link did not come back."),
            Outcome::Abandoned => {
                say(Code::Abandoned, "Stopped: the re-arm was no longer needed, or someone took over.")
            }
            Outcome::Refused(hold) => say(Code::Refused, Self::of_hold(hold).detail),
        }
    }
}
