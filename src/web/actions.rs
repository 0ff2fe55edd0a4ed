//! Turns a button into the requests that the same commands would send. None can carry text or
//! arguments for Claude Code.

use anyhow::{Context, Result, bail, ensure};
use serde::{Deserialize, Serialize};
use tokio::sync::mpsc;

use super::Site;
use super::machines::Remote;
use super::orders::{Button, Purpose, Wait};
use crate::code::Code;
use crate::core::{Activity, Changes, Command, Loss, Remedy, free_name};
use crate::daemon::{Ask, NewSession, Requester, Response};
use crate::host;
use crate::report::{ActionView, OutcomeView, SessionView};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Fields {
    action: Action,
    name: String,
    /// It is one of `hosts`, or this machine if there is none.
    host: Option<String>,
    #[serde(default)]
    folder: String,
    #[serde(default)]
    confirmed: bool,
}

/// A press of one of the actions that a session's status offers.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Offer {
    id: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    host: Option<String>,
    remedy: Remedy,
    /// These are the losses that the card showed, and the watcher refuses to lose more.
    loses: Vec<Loss>,
}

impl Offer {
    /// The form in which a button holds it and sends it back.
    pub(super) fn text(session: &SessionView, action: &ActionView) -> String {
        let offer = Self {
            id: session.id.clone(),
            host: session.host.clone(),
            remedy: action.action,
            loses: action.loses.clone(),
        };
        serde_json::json!(offer).to_string()
    }
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Action {
    Rearm,
    Pause,
    Unpause,
    Keep,
    Start,
    Stop,
    Restart,
    Remove,
    New,
}

impl Action {
    pub(super) fn label(self) -> &'static str {
        match self {
            Self::Rearm => "Re-arm",
            Self::Pause => "Pause",
            Self::Unpause => "Unpause",
            Self::Keep => "Keep",
            Self::Start | Self::New => "Start",
            Self::Stop => "Stop",
            Self::Restart => "Restart",
            Self::Remove => "Remove",
        }
    }
}

impl std::fmt::Display for Action {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        self.serialize(out)
    }
}

/// The watcher that an action is for.
enum Watcher {
    Here(Requester),
    There(Remote),
}

impl Watcher {
    /// Also returns its sessions.
    async fn of(site: &Site, host: Option<&str>) -> Result<(Self, Vec<SessionView>)> {
        let Some(host) = host else {
            return Ok((
                Self::Here(site.watcher.clone()),
                site.snapshot().await?.sessions,
            ));
        };
        let (remote, sessions) = site.machines.reach(host).await?;
        Ok((Self::There(remote), sessions))
    }

    fn ended_first(&self) -> &'static str {
        match self {
            Self::Here(_) => "the session or the watcher ended first",
            Self::There(_) => "the connection ended first, so this may or may not have been done",
        }
    }

    fn ask(&self, ask: Ask) -> Result<mpsc::Receiver<Response>> {
        match (self, ask) {
            (Self::Here(watcher), ask) => Ok(watcher.ask(ask)),
            (Self::There(remote), Ask::Order(command)) => Ok(remote.order(command)),
            // Its folder and its environment would be this machine's.
            (Self::There(_), _) => bail!("The page starts new sessions only on its own machine."),
        }
    }
}

/// The requests that carry an action out.
pub(super) struct Plan {
    pub purpose: Purpose,
    watcher: Watcher,
    /// This has to succeed before the other is sent.
    first: Option<Ask>,
    ask: Ask,
}

impl Plan {
    pub(super) async fn of_offer(site: &Site, offer: &str) -> Result<Self> {
        let Offer {
            id,
            host,
            remedy,
            loses,
        } = serde_json::from_str(offer)?;
        let (watcher, sessions) = Watcher::of(site, host.as_deref()).await?;
        let session = sessions.iter().find(|session| session.id == id);
        let session = session.context("That session has ended.")?;
        let offered = session.actions.iter().find(|it| it.action == remedy);
        let purpose = Purpose {
            id: Some(id.clone()),
            host,
            name: session.full_name(),
            button: Button::Offer(remedy),
            label: offered.map_or("The action", |it| &it.label).into(),
            wait: match remedy {
                Remedy::Start | Remedy::Pause => Wait::Brief,
                Remedy::Continue => Wait::Unattended,
                Remedy::Rearm | Remedy::Restart | Remedy::Reconnect => Wait::Attended,
            },
        };
        Ok(Self {
            purpose,
            watcher,
            first: None,
            ask: Ask::Order(Command::Act {
                target: id,
                remedy,
                loses,
            }),
        })
    }

    pub(super) async fn of(site: &Site, fields: Fields) -> Result<Self> {
        let Fields { action, name, .. } = &fields;
        let (watcher, sessions) = Watcher::of(site, fields.host.as_deref()).await?;
        let session = sessions
            .iter()
            .find(|session| session.name == *name && *action != Action::New);
        let target = name.clone();
        let ask = match action {
            Action::Rearm => {
                // The card may be out of date, and a re-arm would disconnect a link that has come
                // back.
                ensure!(
                    fields.confirmed || !session.is_some_and(|session| session.link.is_on()),
                    "The link of {name} is on again, so nothing was done."
                );
                Ask::Order(Command::Rearm { target })
            }
            Action::Pause => Ask::Order(Command::Pause {
                target,
                duration: None,
            }),
            Action::Unpause => Ask::Order(Command::Unpause { target }),
            Action::Keep => Ask::Order(Command::Keep {
                target: Some(target),
                changes: Changes::default().into(),
            }),
            Action::Start => Ask::Order(Command::Start {
                target,
                environment: None,
            }),
            Action::Stop => Ask::Order(Command::Stop {
                target,
                at_once: true,
            }),
            Action::Restart => Ask::Order(Command::Restart {
                target,
                at_once: false,
            }),
            Action::Remove => Ask::Order(Command::Remove {
                target,
                only_if_empty: false,
            }),
            Action::New => Ask::New(new_session(site, name, &fields.folder).await?.into()),
        };
        // `rm` alone would leave the process running, and so its card, with no button to stop it.
        let first = (*action == Action::Remove && session.is_some_and(can_be_stopped)).then(|| {
            Ask::Order(Command::Stop {
                target: name.clone(),
                at_once: true,
            })
        });
        let purpose = Purpose {
            id: session.map(|session| session.id.clone()),
            host: fields.host.clone(),
            name: session.map_or_else(|| name.clone(), SessionView::full_name),
            button: Button::Command(*action),
            label: action.label().into(),
            wait: match action {
                Action::Rearm | Action::Restart => Wait::Attended,
                _ => Wait::Brief,
            },
        };
        Ok(Self {
            purpose,
            watcher,
            first,
            ask,
        })
    }

    /// Waits for the outcome. Dropping the future withdraws what still waits, as Ctrl+C does.
    pub(super) async fn run(self, on_accepted: impl Fn() + Sync) -> Result<OutcomeView> {
        if let Some(first) = self.first {
            let outcome = outcome_of(first, &self.watcher, &on_accepted).await?;
            if !outcome.succeeded {
                return Ok(outcome);
            }
        }
        outcome_of(self.ask, &self.watcher, &on_accepted).await
    }
}

pub(super) fn can_be_stopped(session: &SessionView) -> bool {
    session.kept && !matches!(session.reason, Code::Stopped | Code::Damaged)
}

pub(super) fn is_down(session: &SessionView) -> bool {
    session.activity == Some(Activity::Down)
}

async fn new_session(site: &Site, name: &str, typed_folder: &str) -> Result<NewSession> {
    ensure!(
        name.contains(char::is_alphanumeric),
        "Give it a name with a letter or a digit in it."
    );
    let folder = host::expand_home(typed_folder.trim());
    ensure!(
        folder.is_absolute(),
        "Give the folder's whole path, starting with / or ~."
    );
    ensure!(
        !matches!(folder.try_exists(), Ok(false)),
        "There is no folder {}.",
        typed_folder.trim()
    );
    // The name becomes the title, which is an argument, so only its slug is used.
    let slug = free_name(name, |_| false);
    let environment = host::login::environment(&site.program).await?;
    NewSession::plain(slug, &folder, environment)
}

async fn outcome_of(ask: Ask, watcher: &Watcher, on_accepted: impl Fn()) -> Result<OutcomeView> {
    let mut responses = watcher.ask(ask)?;
    loop {
        match responses.recv().await.context(watcher.ended_first())? {
            Response::Outcome(outcome) => return Ok(*outcome),
            Response::Error(error) => bail!(error),
            Response::Accepted => on_accepted(),
            _ => {}
        }
    }
}
