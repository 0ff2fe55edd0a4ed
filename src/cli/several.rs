//! The orders that take several names or `--all`.

use std::time::Duration;

use anyhow::{Result, bail};

use super::args::{Options, Targets};
use super::failure::{self, Usage};
use super::{act, background, details, output, status};
use crate::claude::process;
use crate::code::Code;
use crate::core::{Action, Command as Order};
use crate::daemon::Ask;
use crate::daemon::signals::Signals;
use crate::host::Environment;
use crate::report::{Kind, LinkState, SessionView};
use crate::store::parse_duration;
use crate::text::printable;

#[derive(Clone, Copy)]
pub(super) enum Verb {
    Rearm,
    Pause(Option<Duration>),
    Unpause,
    Start { with_env: bool },
    Stop { at_once: bool },
}

impl Verb {
    fn order(self, target: String) -> Order {
        match self {
            Self::Rearm => Order::Rearm { target },
            Self::Pause(duration) => Order::Pause { target, duration },
            Self::Unpause => Order::Unpause { target },
            Self::Start { with_env } => Order::Start {
                target,
                environment: with_env.then(Environment::ours),
            },
            Self::Stop { at_once } => Order::Stop { target, at_once },
        }
    }

    /// Whether the order has anything to do for this session.
    fn applies_to(self, session: &SessionView) -> bool {
        match self {
            // Cycling a link that works would archive its remote session.
            Self::Rearm => {
                session.link == LinkState::Failed
                    && session.pane.is_some()
                    && session.kind != Kind::Server
            }
            Self::Pause(_) => session.kept || session.pane.is_some(),
            Self::Unpause => session.paused,
            Self::Start { .. } => session.kept && session.pid.is_none(),
            Self::Stop { .. } => session.kept && session.reason != Code::Stopped,
        }
    }

    /// Whether the order would overrule someone's choice or a warning, for which `--all` is not
    /// enough.
    fn needs_name(self, session: &SessionView) -> bool {
        let is_chosen = matches!(
            session.reason,
            Code::TakenOver | Code::EndedElsewhere | Code::AccountChanged | Code::Declined
        );
        match self {
            Self::Rearm => session.paused || is_chosen,
            Self::Start { .. } => session.paused || session.needs_you,
            _ => false,
        }
    }
}

/// The last word is the duration if it reads as one.
pub(super) async fn pause(mut words: Vec<String>, all: bool, options: &Options) -> Result<bool> {
    let mut duration = None;
    if let Some(last) = words.last().filter(|_| all || words.len() > 1) {
        match parse_duration(last) {
            Ok(parsed) => duration = words.pop().map(|_| parsed),
            Err(error) if all => bail!(Usage(error.to_string())),
            // A mistyped duration must not pause the others for good.
            Err(error) => {
                if let Err(unknown) = details::find(last.clone(), options).await {
                    bail!(Usage(format!("{error}, and {unknown:#}")));
                }
            }
        }
    }
    if all && !words.is_empty() {
        bail!(Usage("--all takes a duration, and no names".into()));
    }
    let targets = Targets { names: words, all };
    run(Verb::Pause(duration), targets, options).await
}

/// Gives the orders one at a time. A failure does not stop the rest, and a signal does.
pub(super) async fn run(verb: Verb, targets: Targets, options: &Options) -> Result<bool> {
    let Targets { mut names, all } = targets;
    let is_one = names.len() == 1;
    if !is_one {
        let sessions = status::fetch(options).await?.sessions;
        if all {
            names = choose(verb, &sessions);
        }
        names = in_order(names, &sessions);
    }
    if names.is_empty() {
        output::note("There is no session to do that for.");
        return Ok(true);
    }
    if matches!(verb, Verb::Start { .. }) {
        background::ensure_watcher(options).await?;
    }
    let (mut signals, mut all_succeeded) = (Signals::catch()?, true);
    for name in names {
        if all && matches!(verb, Verb::Rearm) && is_coming_back(&name, options).await? {
            output::note(format!("{name}: Its link is back, or on its way."));
            continue;
        }
        let ask = Ask::Order(verb.order(name.clone()));
        match act::ask_until(ask, &mut signals, false, options).await {
            Ok(Some(outcome)) => all_succeeded &= outcome.succeeded,
            Ok(None) => return Ok(false),
            Err(error) if is_one => return Err(error),
            // The other orders count whether or not anyone reads their outcomes.
            Err(error) if error.is::<output::ReaderLeft>() => {}
            Err(error) => {
                failure::report(&error, Some(&name), options.json);
                all_succeeded = false;
            }
        }
    }
    Ok(all_succeeded)
}

/// The sessions that `--all` means. It says which others the order could be for.
fn choose(verb: Verb, sessions: &[SessionView]) -> Vec<String> {
    let (left, chosen): (Vec<_>, Vec<_>) = sessions
        .iter()
        .filter(|session| verb.applies_to(session))
        .partition(|session| verb.needs_name(session));
    for SessionView { name, detail, .. } in left {
        output::note(printable(&format!(
            "{name}: Left alone, as it was not named. {detail}"
        )));
    }
    chosen.iter().map(|session| session.name.clone()).collect()
}

/// Each name comes once. The session that this runs in is last, because stopping it ends us.
fn in_order(mut names: Vec<String>, sessions: &[SessionView]) -> Vec<String> {
    let mut seen = std::collections::HashSet::new();
    names.retain(|name| seen.insert(name.clone()));
    if let Some(own) = process::enclosing(std::process::id()) {
        let own = sessions.iter().find(|it| it.pid == Some(own.id.pid));
        names.sort_by_key(|name| own.is_some_and(|own| own.name == *name));
    }
    names
}

/// The watcher may have got to this link while the earlier ones were re-armed.
async fn is_coming_back(name: &str, options: &Options) -> Result<bool> {
    let snapshot = status::fetch(options).await?;
    let is_recovering = |session: &SessionView| {
        snapshot.watcher.running && matches!(session.action, Action::Rearm | Action::Cycle)
    };
    let mut named = snapshot.sessions.iter().filter(|it| it.name == name);
    Ok(named.any(|session| session.link.is_on() || is_recovering(session)))
}
