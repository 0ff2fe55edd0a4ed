//! Starts the work that each query needs, and sends its answer to the loop.

use std::collections::BTreeMap;
use std::rc::Rc;

use futures_util::FutureExt;
use futures_util::future::LocalBoxFuture;
use tokio_util::task::AbortOnDropHandle;

use super::launch::Destination;
use super::login::LoginShell;
use super::{description, examine, exit, launch, terminal};
use crate::claude::{Variables, process};
use crate::core::{Adoption, Answer, Event, Query, SessionId, Ticket};
use crate::daemon::executor::Events;
use crate::daemon::inbox::Input;
use crate::daemon::lanes::Lane;
use crate::daemon::panes::Servers;
use crate::daemon::setup::Setup;
use crate::daemon::storage::{self, Storage};
use crate::host::ProcessId;

/// It gives `None` after a panic.
type Work = LocalBoxFuture<'static, Option<Answer>>;

#[derive(Default)]
pub(crate) struct Queries {
    /// Each of these tasks waits for one process to end.
    followed: BTreeMap<(SessionId, ProcessId), AbortOnDropHandle<()>>,
    login: LoginShell,
    /// So many answers that can change a status are still to come.
    awaited: usize,
}

impl Queries {
    pub(crate) fn ask(
        &mut self,
        (session, ticket): (SessionId, Ticket),
        query: Query,
        servers: &Servers,
        storage: &Storage,
        setup: &Rc<Setup>,
        events: &mut Events,
    ) {
        let (lanes, is_awaited) = (
            &setup.lanes,
            matches!(query, Query::WeighDuplicate(_) | Query::Inspect { .. }),
        );
        let work = match query {
            Query::Follow(process) => {
                return self.follow((session, ticket), process, setup, events);
            }
            Query::FollowTerminal(server) => terminal::await_signs(server)
                .map(|signs| Some(Answer::Terminal(signs)))
                .boxed_local(),
            Query::Inspect {
                record,
                process,
                claude,
                looks_for_sandbox,
            } => on(&lanes.queries, move || {
                Answer::Inspected(
                    description::inspect(&record.spec, process, claude, looks_for_sandbox)
                        .map(Box::new),
                )
            }),
            Query::Examine(record) => {
                on(&lanes.queries, move || Answer::Examined(examine(&record)))
            }
            Query::NoteVariables {
                environment,
                folder,
                compares,
            } => {
                let (login, lanes) = (
                    compares.then(|| self.login.environment(setup.program.clone())),
                    lanes.clone(),
                );
                Box::pin(async move {
                    let login = if let Some(login) = login {
                        Some(login.await)
                    } else {
                        None
                    };
                    let login = login
                        .transpose()
                        .inspect_err(|error| tracing::warn!("{error}"));
                    let note = move || {
                        login
                            .ok()
                            .map(|login| Variables::note(&environment, login.as_ref(), &folder))
                    };
                    lanes.queries.run(note).await.map(Answer::Variables)
                })
            }
            Query::FindOwner(record) => on(&lanes.queries, move || {
                Answer::Owner(launch::find_owner(&record))
            }),
            Query::FindCommand {
                conversation,
                called_at,
            } => on(&lanes.searches, move || {
                Answer::Command(process::find_tool_command(&conversation, called_at))
            }),
            Query::WeighDuplicate(other) => on(&lanes.queries, move || {
                Answer::Duplicate(description::weigh_duplicate(&other))
            }),
            Query::ReadExitFiles {
                record,
                claude,
                follows_clears,
            } => {
                let (own, lanes) = (record.clone(), lanes.clone());
                let left_file = lanes
                    .reads
                    .run(move || exit::left_file(&own, claude.as_ref()));
                Box::pin(async move {
                    let left_file = left_file.await?;
                    let lane = if follows_clears && left_file.is_none() {
                        &lanes.searches
                    } else {
                        &lanes.queries
                    };
                    lane.run(move || {
                        Answer::ExitFiles(
                            exit::read_transcripts(&record, left_file, follows_clears).into(),
                        )
                    })
                    .await
                })
            }
            Query::Survey { name, record } => exit::survey(&name, record, servers, setup)
                .map(|it| it.map(Answer::Scene))
                .boxed_local(),
            Query::Prepare {
                record,
                is_asked,
                environment,
            } => {
                let login = self.login.environment(setup.program.clone());
                launch::prepare(record, is_asked, environment, login, setup.clone())
                    .map(|it| it.map(Answer::Prepared))
                    .boxed_local()
            }
            Query::Launch {
                origin,
                name,
                record,
                command,
            } => {
                let destination = match origin {
                    Some(origin) => Destination::Owners(origin, session),
                    None => Destination::Own(
                        servers
                            .listing(&setup.paths.own_socket(record.server_name(&name)))
                            .cloned(),
                    ),
                };
                launch::launch(name, record, command, destination, setup.clone())
                    .map(|it| it.map(Answer::Launched))
                    .boxed_local()
            }
            Query::Store {
                name,
                former_name,
                record,
                revision,
            } => {
                let write = storage.store_record(name, former_name, record, setup);
                let inbox = setup.inbox.clone();
                Box::pin(async move {
                    let (copies, result) = write.await;
                    for answer in copies.into_iter().map(Answer::SetAside) {
                        inbox.send(Input::Core(Event::Answer(session, ticket, answer)));
                    }
                    Some(Answer::Stored(revision, result))
                })
            }
            Query::Delete(name) => {
                let (records, paths) = (storage.records.clone(), setup.paths.clone());
                on(&lanes.records, move || {
                    Answer::Deleted(storage::delete_record(&records, &paths, &name))
                })
            }
        };
        self.awaited += usize::from(is_awaited);
        setup.inbox.expect(async move {
            let event = work.await.map_or(Event::Fault(session), |answer| {
                Event::Answer(session, ticket, answer)
            });
            if is_awaited {
                Input::Awaited(event)
            } else {
                Input::Core(event)
            }
        });
    }

    pub(crate) fn describe(&mut self, adoption: Box<Adoption>, setup: &Setup) {
        let (target, program) = (adoption.target.clone(), setup.settings.claude.clone());
        let description = setup
            .lanes
            .queries
            .run(move || description::describe(&target, &program));
        self.awaited += 1;
        setup.inbox.expect(async {
            let bug = || Some(Err("panekeep has met a bug; see the watcher's log".into()));
            Input::Awaited(Event::Described(
                adoption,
                description.await.unwrap_or_else(bug),
            ))
        });
    }

    pub(crate) fn handle_awaited(&mut self) {
        self.awaited -= 1;
    }

    pub(crate) fn are_settled(&self) -> bool {
        self.awaited == 0
    }

    /// The first answer comes at once, so that no status is ever given without it.
    fn follow(
        &mut self,
        (session, ticket): (SessionId, Ticket),
        process: ProcessId,
        setup: &Setup,
        events: &mut Events,
    ) {
        let answer = move |answer| Event::Answer(session, ticket, answer);
        if process.look_up().is_none() {
            return events.push_back(answer(Answer::Exited));
        }
        events.push_back(answer(Answer::Alive));
        let exit = setup.inbox.expect(
            process
                .exited()
                .map(move |()| Input::Core(answer(Answer::Exited))),
        );
        self.followed.retain(|_, task| !task.is_finished());
        self.followed
            .insert((session, process), AbortOnDropHandle::new(exit));
    }
}

fn on(lane: &Lane, job: impl FnOnce() -> Answer + Send + 'static) -> Work {
    Box::pin(lane.run(job))
}
