//! The owner's commands, and the checks on what each client hears back.

use std::time::Duration;

use panekeep::Environment;
use panekeep::claude::Keys;
use panekeep::core::{
    self, Changes, ClientId, Content, Creation, Event, ExitCause, Losses, Occurrence, Offer, Phase,
    Record, Remedy, Reply, Request, Summary,
};

use super::history::Waiting;
use super::readings::MESSAGE;
use super::session::owner_of;
use super::{Ms, World, duration};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Command {
    Rearm,
    Pause(Option<Ms>),
    Unpause,
    Send,
    SendKey,
    Continue,
    Keep,
    /// This is `new --reuse` in the session's folder.
    New,
    Start,
    Stop,
    Restart {
        at_once: bool,
    },
    /// Only a button or the page asks for this.
    RestartLosing(Losses),
    Remove,
}

pub struct Client {
    pub session: usize,
    command: Command,
    pub is_waiting: bool,
    /// The supervisor has taken its order.
    is_taken: bool,
    /// A restart is to replace the process with this number.
    replaces: Option<u32>,
    pub final_reply: Option<Reply>,
}

impl Client {
    fn counter<'a>(&self, waiting: &'a mut Waiting) -> Option<&'a mut u32> {
        match self.command {
            Command::Rearm => Some(&mut waiting.rearms),
            Command::Send | Command::SendKey => Some(&mut waiting.sends),
            Command::Restart { at_once: true } => Some(&mut waiting.restarts_at_once),
            Command::Restart { at_once: false } => Some(&mut waiting.restarts),
            Command::RestartLosing(_) => Some(&mut waiting.restarts_losing),
            Command::Continue => Some(&mut waiting.continues),
            Command::Keep => Some(&mut waiting.keeps),
            Command::Remove => Some(&mut waiting.removals),
            _ => None,
        }
    }
}

impl World {
    /// A command starts a watcher if none runs. Returns the client's place, unless the model cannot
    /// follow the command.
    pub fn command(&mut self, index: usize, command: Command) -> Option<usize> {
        if !self.machine.has_watcher {
            self.start_watcher();
        }
        let kept_name = self.kept_name(index);
        let is_creation = command == Command::New && kept_name.is_none();
        let request = self.request(index, command, kept_name)?;
        Some(self.submit(index, command, request, is_creation))
    }

    /// The owner taps a button of the last alert, which can be long out of date.
    pub(super) fn press_button(&mut self, index: usize, place: usize) {
        let session = &self.sessions[index];
        let (Some(&Offer { remedy, loses }), Some(id), true) = (
            session.buttons.get(place),
            session.history.id,
            self.machine.has_watcher,
        ) else {
            return;
        };
        let command = match remedy {
            Remedy::Rearm => Command::Rearm,
            Remedy::Restart | Remedy::Reconnect => Command::RestartLosing(loses),
            Remedy::Continue => Command::Continue,
            Remedy::Start => Command::Start,
            Remedy::Pause => Command::Pause(Some(Remedy::PAUSE.as_millis() as Ms)),
        };
        let request = core::Command::Act {
            target: id.to_string(),
            remedy,
            loses: loses.iter().collect(),
        };
        let client = self.submit(index, command, request, false);
        let is_refused = matches!(self.clients[client].final_reply, Some(Reply::Refused(_)));
        self.machine.count(if is_refused {
            "buttons refused"
        } else {
            "buttons taken"
        });
    }

    fn submit(
        &mut self,
        index: usize,
        command: Command,
        request: core::Command,
        is_creation: bool,
    ) -> usize {
        let request = Request {
            command: request,
            sockets: Vec::new(),
            dry_run: false,
            ancestors: Vec::new(),
            waited: Duration::ZERO,
        };
        let client = self.clients.len();
        let (is_waiting, is_taken) = (true, false);
        self.clients.push(Client {
            session: index,
            command,
            is_waiting,
            is_taken,
            replaces: None,
            final_reply: None,
        });
        let effects = self.effects_of([Event::Request(ClientId(client as u64), request.into())]);
        let is_refusal = |effect: &core::Effect| matches!(effect, core::Effect::Reply(ClientId(to), Reply::Refused(_)) if *to == client as u64);
        if !effects.iter().any(is_refusal) {
            self.see_request(client, is_creation);
        }
        self.carry_out(effects);
        client
    }

    pub(super) fn leave(&mut self, index: usize) {
        if let Some(client) = self
            .clients
            .iter()
            .rposition(|client| client.session == index && client.is_waiting)
        {
            self.end_wait(client);
            self.machine.count("clients that left");
            self.tell([Event::ClientLeft(ClientId(client as u64))]);
        }
    }

    /// The name that `status` shows for the session, if it is kept.
    pub(super) fn kept_name(&self, index: usize) -> Option<String> {
        let shown = || {
            self.summary(index)
                .filter(Summary::is_kept)
                .map(|summary| summary.name)
        };
        self.sessions[index]
            .record
            .as_ref()
            .map(|(name, _)| name.clone())
            .or_else(shown)
    }

    pub fn summary(&self, index: usize) -> Option<Summary> {
        let summaries = self.watcher.as_ref()?.supervisor.summaries();
        summaries
            .into_iter()
            .filter(|it| self.session_of(it) == Some(index))
            .max_by_key(Summary::is_kept)
    }

    /// `None` for a duplicate, and for a process that has ended and was not kept.
    pub(super) fn session_of(&self, summary: &Summary) -> Option<usize> {
        match &summary.record {
            Some(record) => Some(self.session_with(record)),
            None => {
                let session = &self.sessions[owner_of(summary.pid?)];
                (session.claude.is_alive && summary.pid == Some(session.process().pid))
                    .then_some(session.index)
            }
        }
    }

    pub(super) fn session_with(&self, record: &Record) -> usize {
        self.sessions
            .iter()
            .position(|session| session.name == record.spec.title)
            .unwrap()
    }

    pub(super) fn check_reply(&mut self, ClientId(client): ClientId, reply: Reply) {
        let client = client as usize;
        let Client {
            session: index,
            command,
            is_waiting,
            ..
        } = self.clients[client];
        let (machine, session) = (&mut self.machine, &self.sessions[index]);
        session.require(
            machine,
            is_waiting,
            "a reply to a client that has had its answer or has left",
        );
        match &reply {
            Reply::Accepted => {
                session.note(machine, format_args!("    {command:?} is accepted"));
                return self.see_acceptance(client);
            }
            Reply::Progress(_) | Reply::NotFree(_) | Reply::SendingKeys(_) | Reply::Advice(..) => {
                return;
            }
            Reply::Done {
                what, succeeded, ..
            } => {
                session.note(
                    machine,
                    format_args!("    {command:?} ends in {what:?}, success {succeeded}"),
                );
                if *succeeded {
                    self.check_success(client, what);
                }
            }
            Reply::Skipped | Reply::Refused(_) | Reply::HandedBack => {
                session.note(machine, format_args!("    {command:?} is refused"));
                if matches!(command, Command::Send | Command::SendKey) {
                    self.sessions[index].history.process.has_message = false;
                }
            }
        }
        self.machine.count("requests answered");
        self.end_wait(client);
        self.clients[client].final_reply = Some(reply);
    }

    fn request(
        &self,
        index: usize,
        command: Command,
        kept_name: Option<String>,
    ) -> Option<core::Command> {
        let session = &self.sessions[index];
        let (claude, is_kept) = (&session.claude, kept_name.is_some());
        let target = kept_name.unwrap_or_else(|| session.pane.to_string());
        let is_sending = session.history.process.has_message
            || session.history.waiting.sends > 0
            || claude.text.is_message()
            || !claude.unread.is_empty();
        Some(match command {
            Command::Rearm => core::Command::Rearm { target },
            Command::RestartLosing(_) => return None,
            Command::Pause(span) => core::Command::Pause {
                target,
                duration: span.map(duration),
            },
            Command::Unpause => core::Command::Unpause { target },
            // Messages go one at a time, so that each can be followed.
            Command::Send | Command::SendKey if is_sending => return None,
            Command::Send => core::Command::Send {
                target,
                content: Content::Text(MESSAGE.into()),
            },
            Command::SendKey => core::Command::Send {
                target,
                content: Content::Keys(vec![Keys::Down]),
            },
            Command::Continue => core::Command::Continue { target },
            Command::Keep => core::Command::Keep {
                target: Some(target),
                changes: Changes::default().into(),
            },
            // That would make a second session, and the model has one for each folder.
            Command::New if claude.is_alive && !is_kept => return None,
            Command::New => core::Command::Create(Box::new(Creation {
                title: session.name.clone(),
                reuses: Some(session.name.clone().into()),
                record: Ok(Record::new(
                    session.spec(true),
                    None,
                    Phase::Due(ExitCause::Asked),
                    session.restarts_always,
                )),
                environment: Some(Environment::default()),
            })),
            Command::Start => core::Command::Start {
                target,
                environment: None,
            },
            Command::Stop => core::Command::Stop {
                target,
                at_once: false,
            },
            Command::Restart { at_once } => core::Command::Restart { target, at_once },
            Command::Remove => core::Command::Remove {
                target,
                only_if_empty: false,
            },
        })
    }

    /// Orders to start and stop take effect when they are accepted, and the rest as they arrive.
    fn see_request(&mut self, client: usize, is_creation: bool) {
        let Client {
            session: index,
            command,
            ..
        } = self.clients[client];
        let (history, now) = (&mut self.sessions[index].history, self.machine.now);
        let process = &mut history.process;
        match command {
            Command::Rearm => {
                (
                    process.has_free_attempt,
                    process.is_declined,
                    process.is_consent_known,
                ) = (true, false, false);
            }
            Command::Pause(span) => {
                history.see_pause(Some(span.map_or(Ms::MAX, |span| now + span)))
            }
            Command::Unpause => history.see_pause(None),
            Command::Send | Command::SendKey => {
                (process.has_message, process.is_message_submitted) = (true, false);
                (process.is_message_in_doubt, process.is_message_orphaned) = (false, false);
            }
            Command::New if is_creation => {
                history.forget_identity();
                (history.kept, history.pane) = Default::default();
                history.kept.may_be_kept = true;
                return self.sessions[index].work.forget_tries();
            }
            Command::Continue => {
                if let Some(halt) = &mut self.sessions[index].work.halt {
                    halt.asks += 1;
                }
            }
            Command::RestartLosing(loses) => {
                let waiting = &mut history.waiting;
                let earlier = waiting
                    .accepted_losses
                    .iter()
                    .filter(|_| waiting.restarts_losing > 0);
                waiting.accepted_losses = earlier.chain(loses.iter()).collect();
            }
            Command::Keep | Command::Remove => {}
            Command::New | Command::Start | Command::Stop | Command::Restart { .. } => return,
        }
        self.begin_wait(client);
    }

    fn see_acceptance(&mut self, client: usize) {
        let session = &mut self.sessions[self.clients[client].session];
        let mut failed = self.watcher.iter().flat_map(|it| &it.failed_servers);
        let has_server_failed = failed
            .any(|&server| session.is_launched_on(server, &self.config, &mut self.machine.tmux));
        let history = &mut session.history;
        match self.clients[client].command {
            Command::Stop => history.kept.see_stop(),
            Command::Start | Command::New => {
                if !history.kept.is_followed {
                    history.see_pause(None);
                }
                history.kept.see_start(has_server_failed);
            }
            Command::Restart { .. } | Command::RestartLosing(_) => {
                self.clients[client].replaces =
                    history.kept.is_followed.then_some(session.claude.number);
                history.kept.see_start(has_server_failed);
                if !self.clients[client].is_taken {
                    self.begin_wait(client);
                }
            }
            _ => {}
        }
    }

    fn check_success(&mut self, client: usize, what: &Occurrence) {
        let Client {
            session: index,
            command,
            replaces,
            ..
        } = self.clients[client];
        let is_pause = |command| matches!(command, Command::Pause(_) | Command::Unpause);
        let is_last_pause = !self.clients[client + 1..]
            .iter()
            .any(|it| it.session == index && is_pause(it.command));
        let (machine, session) = (&mut self.machine, &mut self.sessions[index]);
        match command {
            _ if is_pause(command) && is_last_pause => {
                session.history.stored_pause = session.history.paused_until
            }
            Command::Stop => {
                let is_stopped = !session.claude.is_alive
                    && matches!(session.stored_phase(), Some(Phase::Stopped(_)));
                let is_overruled = !session.history.kept.is_stopped;
                session.require(
                    machine,
                    is_stopped || is_overruled,
                    "`stop` succeeds, and has not stopped it",
                );
            }
            Command::Restart { .. } | Command::RestartLosing(_) => {
                let is_same = session.claude.is_alive && replaces == Some(session.claude.number);
                session.require(
                    machine,
                    !is_same,
                    "`restart` succeeds, and the same process runs",
                );
            }
            Command::Keep if matches!(what, Occurrence::Kept { .. }) => {
                session.require(
                    machine,
                    session.record.is_some(),
                    "`keep` succeeds, and there is no record",
                );
            }
            Command::Remove => session.require(
                machine,
                session.record.is_none(),
                "`rm` succeeds, and the record stays",
            ),
            _ => {}
        }
    }

    fn begin_wait(&mut self, client: usize) {
        let client = &mut self.clients[client];
        client.is_taken = true;
        if let Some(count) = client.counter(&mut self.sessions[client.session].history.waiting) {
            *count += 1;
        }
    }

    fn end_wait(&mut self, client: usize) {
        let client = &mut self.clients[client];
        client.is_waiting = false;
        let waiting = &mut self.sessions[client.session].history.waiting;
        if let Some(count) = client.counter(waiting).filter(|_| client.is_taken) {
            *count -= 1;
        }
    }
}
