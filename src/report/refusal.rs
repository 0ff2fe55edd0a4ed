//! The error that a command prints when its request is refused.

use super::halt::cannot_continue;
use super::status::words;
use super::{Risk, Wording};
use crate::core::{LaunchError, Moment, Obstacle, Refusal, Summary};
use crate::text::{printable, suggestion};

impl Refusal {
    pub(crate) fn message(&self, now: Moment) -> String {
        let list = |names: &[String]| printable(&names.join(", "));
        match self {
            Self::NotFound {
                target,
                known,
                server_error,
            } => {
                let suggestion = suggestion(target, known);
                let known = match known.as_slice() {
                    [] => "no Claude Code session was found in tmux".into(),
                    names => format!("there is {}", list(names)),
                };
                let trouble = server_error
                    .as_ref()
                    .map(|(socket, error)| format!(" ({}: {error})", socket.display()));
                format!(
                    "nothing is called {target:?}; {known}{}{suggestion}",
                    trouble.unwrap_or_default()
                )
            }
            Self::Ambiguous { target, names } => {
                format!("{target:?} could be any of {}", list(names))
            }
            Self::NoPane(session) => format!(
                "{} has no pane. {}",
                session.name,
                Wording::of_session(session, now).detail
            ),
            Self::NotKept { target } => {
                format!("{target:?} is not kept; `panekeep keep` adopts it")
            }
            Self::NoSuchKept { known, .. } if known.is_empty() => {
                "no session is kept yet; `panekeep new` starts one".into()
            }
            Self::NoSuchKept { target, known } => format!(
                "no kept session is called {target:?}; there is {}{}",
                list(known), suggestion(target, known)
            ),
            Self::Server => "that is a server, and panekeep never types into one; `panekeep restart` makes its link anew".into(),
            Self::NotInSession => {
                "this is not run from inside Claude Code; name a session, a pane or a pid".into()
            }
            Self::Damaged { name, error } => format!("{error}; `panekeep rm {name}` removes it"),
            Self::Held(hold) => Wording::of_refusal(*hold).detail,
            Self::CannotContinue(session, halt) => cannot_continue(&session.name, *halt),
            Self::Failed(error) => error.clone(),
            Self::Superseded { name, by } => {
                format!("a later command has had {name} {} instead", words(*by).1)
            }
            Self::Launching { name } => format!("{name} is starting; try again in a moment"),
            Self::KeptElsewhere { name } => {
                format!("this conversation is kept already, as {name}, in another process")
            }
            Self::Misfit(misfit) => misfit.message().into(),
            Self::NameTaken { name } => format!("another kept session is called {name}"),
            Self::SocketTooLong(socket) => {
                format!(
                    "{} is too long for a socket; use a shorter name or PANEKEEP_HOME",
                    socket.display()
                )
            }
            Self::CannotReturn(session, error) => cannot_return(session, error),
            Self::Outdated(session) if session.needs_owner() => {
                format!(
                    "{} has changed since that was offered, so nothing was done",
                    session.name
                )
            }
            Self::Outdated(session) => {
                format!("{} no longer needs that, so nothing was done. {}", session.name, Wording::of_session(session, now).detail)
            }
            Self::Ended => "the session has ended".into(),
            Self::Fault => "panekeep has met a bug; see the watcher's log".into(),
        }
    }
}

pub(super) fn cannot_return(session: &Summary, error: &LaunchError) -> String {
    let Risk { problem, fix, .. } = cannot_launch(session, error);
    format!("{problem} It was left running. {fix}")
        .trim_end()
        .into()
}

pub(super) fn cannot_launch(session: &Summary, error: &LaunchError) -> Risk {
    let (name, detail) = (&session.name, error.detail.as_deref().unwrap_or_default());
    let (problem, fix) = match (error.obstacle, &session.record) {
        (Obstacle::Lasting(trouble), Some(record)) => {
            let Risk { problem, fix, .. } = Risk::of_trouble(trouble, detail, name, record);
            (problem, fix)
        }
        (Obstacle::Offline, _) => (
            format!("{name} could not come back while the network is down."),
            "Try again when it is back.".into(),
        ),
        (Obstacle::Rival, _) => (
            format!("The tool that {name} came from is still active."),
            format!("To stop that: {detail}"),
        ),
        _ => (
            format!("{name} could not be launched again: {detail}."),
            String::new(),
        ),
    };
    Risk {
        is_blocking: true,
        problem,
        fix,
    }
}
