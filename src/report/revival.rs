//! The codes and sentences for a kept session's process.

use std::path::Path;

use super::{Fix, LinkState, Wording};
use crate::claude::environment::CONFIG_DIR;
use crate::claude::{StartupQuestion, Variables};
use crate::code::Code;
use crate::core::{
    ExitCause, Moment, Obstacle, Opening, Record, RevivalState, Summary, WORKER_GRACE,
};
use crate::text::{rounded, shell_word};

impl Wording {
    pub(super) fn of_revival(
        state: RevivalState,
        session: &Summary,
        record: &Record,
        now: Moment,
    ) -> Self {
        let name = &session.name;
        let command = |verb: &str| format!("`panekeep {verb} {}`", shell_word(name));
        let start = command("start");
        let cause = |why| match (why, &record.error) {
            (ExitCause::LaunchFailed, Some(error)) => format!("It could not be launched: {error}"),
            _ => story(why),
        };
        let way_back = || match record.had_message {
            _ if record.spec.is_server => format!("{start} starts it again."),
            true => format!("{start} resumes it."),
            false => format!("{start} begins a new conversation."),
        };
        match state {
            RevivalState::Running => Self::new(Code::Running, "It is running."),
            RevivalState::Starting => Self::new(Code::Starting, "Starting."),
            RevivalState::StartupDialog => {
                let of_server = if record.spec.is_server { " of a server's first run" } else { "" };
                let about = session.reading.startup_question.map_or(of_server, subject);
                Self::new(Code::StartupDialog, format!("It has stopped at a question{about}."))
                    .advising(format!("Answer it with {}.", command("attach")))
            }
            RevivalState::NoLink => {
    let account: Vec<&str> = record.spec.variables.iter().flat_map(Variables::account_names).collect();
    let cause = match account.as_slice() {
        [] => "It is probably not signed in to claude.ai, or its plan or settings bar Remote Control".into(),
        names => format!("The likely cause is {}, because Remote Control needs a claude.ai sign-in", names.join(", ")),
    };
    Self::new(Code::NoLink, format!("It is running, but never got a link. {cause}."))
                    .advising("Run /remote-control there to see.")
}
RevivalState::Duplicate if record.spec.is_server => Self::new(
    Code::Duplicate,
    format!("A second server started in this folder as this one came back. If a loop of yours starts it, end the loop, or end this one with {}.", command("stop")),
)
.fixed_by(Fix::Stop),
RevivalState::Duplicate => Self::new(
                Code::Duplicate,
                format!(
                    "Another process has this conversation open too. Quit that one, or end this one with {}.",
                    command("stop")
                ),
            )
            .fixed_by(Fix::Stop),
            RevivalState::RestartPending(None) => Self::new(Code::RestartPending, "Getting ready to restart it."),
            RevivalState::RestartPending(Some(hold)) => {
                Self::new(Code::RestartPending, format!("It will restart when it is free. {}", Self::of_hold(hold).detail))
            }
            RevivalState::Ending => Self::new(Code::Ending, "Ending its process."),
            RevivalState::Exited => Self::new(Code::Exited, "Claude Code has exited."),
            RevivalState::Waiting { cause: why, until } if until <= now => {
                Self::new(Code::Reviving, format!("{}. The watcher will start it.", cause(why)))
            }
            RevivalState::Waiting { cause: why, until } => {
                Self::new(Code::Reviving, format!("{}. Starting it in {}.", cause(why), rounded(until.since(now))))
            }
            RevivalState::Paused => {
                Self::new(Code::Paused, format!("It is down, and paused. {} or {start} brings it back.", command("unpause")))
            }
            RevivalState::Offline => Self::new(Code::Offline, "It will start when the network is back."),
            RevivalState::Blocked(Obstacle::OpenElsewhere) if record.spec.is_server => {
                Self::new(Code::OpenElsewhere, "Another server runs in its folder.")
                    .advising(format!("It will start when that ends, unless you run {}.", command("stop")))
            }
            RevivalState::Blocked(Obstacle::BusyWorker) => Self::new(
                Code::Workers,
                format!("A worker has outlived it, and gets up to {} to finish its turn. It starts after that.", rounded(WORKER_GRACE)),
            ),
            RevivalState::Blocked(Obstacle::EndingWorkers) => Self::new(Code::Workers, "Ending the workers that outlived it."),
            RevivalState::Blocked(Obstacle::OpenElsewhere) => Self::new(
                Code::OpenElsewhere,
                format!(
                    "Another process has this conversation. It will start when that ends, unless you run {}.",
                    command("stop")
                ),
            ),
            RevivalState::Blocked(Obstacle::Rival) => Self::new(
                Code::OtherWatchdog,
                format!(
                    "The tool that it came from is still active. To stop that: {}",
                    record.error.as_deref().unwrap_or_default()
                ),
            ),
            RevivalState::Blocked(_) => Self::new(Code::ShuttingDown, "The machine is shutting down."),
            RevivalState::Stopped(ExitCause::Asked) => Self::new(Code::Stopped, format!("Stopped. {}", way_back())),
            RevivalState::Stopped(why) => {
                Self::new(Code::Stopped, format!("{}, so it stays stopped. {}", story(why), way_back()))
            }
            RevivalState::Stuck(trouble) => Self::of_trouble(trouble, name, record),
        }
    }

    pub(super) fn of_launch(cause: ExitCause, opening: &Opening, link: LinkState) -> Self {
        let what = match opening {
            Opening::Resume(_) => "Resumed the same conversation",
            Opening::Afresh(_) => "Started fresh, as it never had a message",
            Opening::First(_) | Opening::Theirs => "Started",
        };
        let (code, before) = match cause {
            ExitCause::Asked => (Code::Started, String::new()),
            cause => (Code::Revived, format!("{}. ", story(cause))),
        };
        Self::new(code, format!("{before}{what}. The link is {link}."))
    }

    pub(super) fn of_lost_conversation(id: &str, name: &str) -> Self {
        let accept = format!(
            "`panekeep start {}` settles for the new one",
            shell_word(name)
        );
        Self::new(
            Code::WrongConversation,
            format!("It came up in another conversation. `claude --resume {id}` opens the old one, and {accept}."),
        )
        .fixed_by(Fix::Start)
    }

    pub(super) fn of_removal(
        record: Option<&Record>,
        is_running: bool,
        is_resumable: bool,
    ) -> Self {
        let ways_back = record.into_iter().flat_map(|record| {
            let word = |path: &Path| shell_word(&path.to_string_lossy());
            let config_dir = record
                .spec
                .config_dir
                .as_deref()
                .map(|dir| format!("{CONFIG_DIR}={} ", word(dir)));
            let resume = format!(
                "cd {} && {}claude --resume",
                word(&record.spec.folder),
                config_dir.unwrap_or_default()
            );
            let own = record.conversation.as_ref().filter(|_| is_resumable);
            [
                (
                    "the conversation that it lost",
                    record.lost_conversation.as_ref(),
                ),
                ("it", own),
            ]
            .into_iter()
            .filter_map(move |(what, id)| Some(format!("To resume {what}: {resume} {}", id?)))
        });
        let way_back = ways_back.reduce(|lost, last| format!("{lost} . {last}"));
        let state = if is_running {
            "No longer kept, and still running."
        } else {
            "No longer kept."
        };
        Self::new(
            Code::Removed,
            format!(
                "{state} {}",
                way_back.as_deref().unwrap_or("It has nothing to resume.")
            ),
        )
    }
}

/// Where we have launched a session that used to run in its owner's tmux.
pub(super) fn whereabouts(session: &Summary) -> Option<String> {
    let record = session.record.as_ref()?;
    let (origin, place) = (
        record.origin.as_ref()?,
        record.place().filter(|place| place.is_launched)?,
    );
    Some(if place.socket == origin.socket {
        format!(
            "It came back in your tmux, at {}:{}.",
            origin.tmux_session, origin.window_index
        )
    } else {
        format!(
            "It came back on a tmux server of panekeep's, which `{}` reaches.",
            Fix::Attach.command(&session.name)
        )
    })
}

fn subject(question: StartupQuestion) -> &'static str {
    match question {
        StartupQuestion::Trust => " on whether you trust its folder",
        StartupQuestion::AddedFolder => " on whether to add a folder that --add-dir names",
        StartupQuestion::Resume => " on whether to resume from a summary",
        StartupQuestion::BypassPermissions => " on running without permission checks",
        StartupQuestion::McpServers => " on whether to use the project's MCP servers",
        StartupQuestion::Imports => " on files that CLAUDE.md imports from outside the project",
        StartupQuestion::DevelopmentChannels => " on loading development channels",
        StartupQuestion::ApiKey => " on whether to use an API key from its environment",
        StartupQuestion::SignIn => " on how to sign in",
        StartupQuestion::Theme => " on which theme to use",
        StartupQuestion::BadSettings => " on an error in its settings",
        StartupQuestion::ManagedSettings => " on your organisation's managed settings",
        StartupQuestion::Terms => " on new terms of use",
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
        ExitCause::LinkOutOfReach => "Its link was down where panekeep could not type",
        ExitCause::Yielded => "Another process opened its conversation",
        ExitCause::LaunchFailed => "It could not be launched",
        ExitCause::SignedOut => "Its sign-in was refused",
    }
    .into()
}
