//! The codes and sentences for kept sessions and for messages.

use super::wording::say;
use super::{Action, Fix, SessionView, Wording};
use crate::claude::session_file::Driver;
use crate::code::Code;
use crate::core::{ExitCause, Moment, Obstacle, RevivalState, SendOutcome};
use crate::store::Record;
use crate::text::{rounded, shell_word};

impl Wording {
    pub fn of_keeping(keeping: RevivalState, name: &str, record: &Record, now: Moment) -> Self {
        let command = |verb: &str| format!("`panekeep {verb} {}`", shell_word(name));
        let start = command("start");
        let cause = |why| match (why, &record.error) {
            (ExitCause::LaunchFailed, Some(error)) => format!("It could not be launched: {error}"),
            _ => story(why),
        };
        let way_back = || match record.had_message || record.resumable().is_some() {
            true => format!("{start} resumes it."),
            false => format!("{start} begins a new conversation."),
        };
        match keeping {
            RevivalState::Running => say(Code::Running, "It is running."),
            RevivalState::Starting => say(Code::Starting, "Starting."),
            RevivalState::StartupDialog => {
                say(Code::StartupDialog, format!("It has stopped at a question. Answer it with {}.", command("attach")))
            }
            RevivalState::Duplicate => say(
                Code::Duplicate,
                format!(
                    "Another process has this conversation open too. Quit that one, or end this one with {}.",
                    command("stop")
                ),
            )
            .fixed_by(Fix::Stop),
            RevivalState::RestartPending(hold) => {
                let hold = hold.map(|hold| format!(" {}", Self::of_hold(hold).detail)).unwrap_or_default();
                say(Code::RestartPending, format!("It will restart when it is free.{hold}"))
            }
            RevivalState::Ending => say(Code::Ending, "Ending its process."),
            RevivalState::Exited => say(Code::Exited, "Claude Code has exited."),
            RevivalState::Waiting { why, until } if until <= now => {
                say(Code::Reviving, format!("{}. The watcher will start it.", cause(why)))
            }
            RevivalState::Waiting { why, until } => {
                say(Code::Reviving, format!("{}. Starting it in {}.", cause(why), rounded(until.since(now))))
            }
            RevivalState::Paused => {
                say(Code::Paused, format!("It is down, and paused. {} or {start} brings it back.", command("unpause")))
            }
            RevivalState::Offline => say(Code::Offline, "It will start when the network is back."),
            RevivalState::Blocked(Obstacle::OpenElsewhere) => say(
                Code::OpenElsewhere,
                format!(
                    "Another process has this conversation. It will start when that ends, unless you run {}.",
                    command("stop")
                ),
            ),
            RevivalState::Blocked(Obstacle::Rival) => say(
                Code::OtherWatchdog,
                format!(
                    "The tool that it came from is still active. To stop that: {}",
                    record.error.as_deref().unwrap_or_default()
                ),
            ),
            RevivalState::Blocked(_) => say(Code::ShuttingDown, "The machine is shutting down."),
            RevivalState::Stopped(ExitCause::Asked) => say(Code::Stopped, format!("Stopped. {}", way_back())),
            RevivalState::Stopped(why) => {
                say(Code::Stopped, format!("{}, so it stays stopped. {}", story(why), way_back()))
            }
            RevivalState::Stuck(trouble) => Self::of_trouble(trouble, name, record),
        }
    }

    pub fn action_of_keeping(keeping: RevivalState) -> Action {
        match keeping {
            RevivalState::Starting => Action::Start,
            RevivalState::Ending => Action::Stop,
            RevivalState::RestartPending(_)
            | RevivalState::Waiting { .. }
            | RevivalState::Offline
            | RevivalState::Blocked(_) => Action::Wait,
            _ => Action::None,
        }
    }

    pub fn of_death(why: ExitCause) -> Self {
        say(Code::Down, format!("{}.", story(why)))
    }

    /// `lost`: the conversation that it should have had, if it has another.
    pub fn of_launch(why: ExitCause, resumes: bool, starts_over: bool, lost: Option<&str>, view: &SessionView) -> Self {
        if let Some(id) = lost {
            return Self::of_lost_conversation(id, &view.name);
        }
        let what = match (resumes, starts_over) {
            (true, _) => "Resumed the same conversation",
            (_, true) => "Started fresh, as it never had a message",
            _ => "Started",
        };
        let before = if why == ExitCause::Asked { String::new() } else { format!("{}. ", story(why)) };
        say(
            if why == ExitCause::Asked { Code::Started } else { Code::Revived },
            format!("{before}{what}. The link is {}.", view.link),
        )
    }

    pub fn of_lost_conversation(id: &str, name: &str) -> Self {
        let accept = format!("`panekeep start {}` settles for the new one", shell_word(name));
        say(
            Code::WrongConversation,
            format!("It came up in another conversation. `claude --resume {id}` opens the old one, and {accept}."),
        )
        .fixed_by(Fix::Start)
    }

    pub fn of_adoption() -> Self {
        say(Code::Kept, "Kept. If it dies, its conversation resumes on a tmux server of panekeep's.")
    }

    /// The same, unless this record could not be launched.
    pub fn of_kept_record(record: &Record) -> Self {
        match record.hindrance(true) {
            Some(_) => say(Code::Kept, "Kept, but it cannot be revived as it stands. `panekeep doctor` says why."),
            None => Self::of_adoption(),
        }
    }

    pub fn of_intent(what: Code) -> Self {
        let detail = format!("Would be {what}.");
        say(what, detail)
    }

    pub fn of_queued() -> Self {
        say(Code::Queued, "Queued until this turn has ended. The journal will have the outcome.")
    }

    pub fn of_removal(record: Option<&Record>, is_running: bool) -> Self {
        let ways_back = record.into_iter().flat_map(|record| {
            let word = |path: &std::path::Path| shell_word(&path.to_string_lossy());
            let config_dir = record.recipe.config_dir.as_deref().map(|dir| format!("CLAUDE_CONFIG_DIR={} ", word(dir)));
            let resume =
                format!("cd {} && {}claude --resume", word(&record.recipe.folder), config_dir.unwrap_or_default());
            [("the conversation that it lost", record.lost_conversation.as_ref()), ("it", record.resumable())]
                .into_iter()
                .filter_map(move |(what, id)| Some(format!("To resume {what}: {resume} {}", id?)))
        });
        let way_back = ways_back.reduce(|lost, last| format!("{lost} . {last}"));
        let state = if is_running { "No longer kept, and still running." } else { "No longer kept." };
        say(Code::Removed, format!("{state} {}", way_back.as_deref().unwrap_or("It has nothing to resume.")))
    }

    pub fn of_damage(error: &str, name: &str) -> Self {
        say(
            Code::Damaged,
            format!("{error}. Repair it and restart the watcher, or run `panekeep rm {}`.", shell_word(name)),
        )
        .fixed_by(Fix::Remove)
    }

    pub fn of_outside(driver: Driver) -> Self {
        let place = match driver {
            Driver::Background => "in the background",
            Driver::App => "in an app",
            _ => "outside tmux",
        };
        say(Code::OutsideTmux, format!("It runs {place}, where its link cannot be re-armed."))
    }

    pub fn of_fate(fate: SendOutcome) -> Self {
        match fate {
            SendOutcome::Delivered => say(Code::Delivered, "Delivered."),
            SendOutcome::Expired => say(Code::Expired, "Not sent: the session was not free in time."),
            SendOutcome::Refused(hold) => say(Code::Refused, Self::of_hold(hold).detail),
            SendOutcome::Erased => say(Code::Erased, "Erased the text of a message that was never submitted."),
            SendOutcome::Interrupted => {
                say(Code::Interrupted, "It may not have arrived, and will not be sent again. Look at the pane.")
            }
        }
    }
}

pub(super) fn story(why: ExitCause) -> String {
    match why {
        ExitCause::Status(status) => return format!("It exited with status {status}"),
        ExitCause::Signal(signal) => return format!("It was killed by signal {signal}"),
        ExitCause::Asked => "You asked for it",
        ExitCause::Quit => "You quit it",
        ExitCause::Closed => "Its pane was closed",
        ExitCause::Unexplained => "It ended, and you may have meant it to",
        ExitCause::Killed => "It crashed or was killed",
        ExitCause::Signalled => "A signal ended it",
        ExitCause::ServerLost => "Its tmux server went away",
        ExitCause::AppGone => "Its app went away",
        ExitCause::Reboot => "The machine restarted",
        ExitCause::Frozen => "Its turn was frozen",
        ExitCause::Outage => "There was a long outage",
        ExitCause::LinkDisabled => "Claude Code had stopped trying to connect",
        ExitCause::Yielded => "Another process opened its conversation",
        ExitCause::LaunchFailed => "It could not be launched",
    }
    .into()
}
