//! Prepares a kept session's launch, and starts it.

use std::path::Path;
use std::rc::Rc;
use std::sync::Arc;
use std::time::SystemTime;

use super::{examination, exit};
use crate::claude::arguments::{self, Arguments, Conversation};
use crate::claude::environment::{CONFIG_DIR, remove_identity};
use crate::claude::session_file::{self, Loaded, SessionFile};
use crate::claude::{process, server, timing};
use crate::core::{
    Hindrance, LaunchCommand, LaunchError, Obstacle, Opening, Origin, Plan, Record, Rival,
    SessionId, Started, Trouble,
};
use crate::daemon::setup::Setup;
use crate::daemon::storage::forget_quit;
use crate::host::{self, Environment, ProcessId};
use crate::tmux::exit_record::ExitRecord;
use crate::tmux::handover::Program;
use crate::tmux::{Listing, own, owners};

/// These variables tie a process to the tmux server or the service that it came from.
const NOT_INHERITED: [&str; 8] = [
    "_PANEKEEP_HANDOVER",
    "TMUX",
    "TMUX_PANE",
    "NOTIFY_SOCKET",
    "INVOCATION_ID",
    "JOURNAL_STREAM",
    "WATCHDOG_PID",
    "WATCHDOG_USEC",
];

/// Where a launch goes.
pub(super) enum Destination {
    /// This is the session's own server as it stands, if that is running.
    Own(Option<Listing>),
    Owners(Origin, SessionId),
}

/// Without an environment of its own, the session gets the login shell's. Returns `None` after a
/// panic.
pub(super) async fn prepare(
    record: Arc<Record>,
    is_asked: bool,
    environment: Option<Environment>,
    login: impl Future<Output = Result<Environment, String>>,
    setup: Rc<Setup>,
) -> Option<Result<Box<Plan>, LaunchError>> {
    let to_check = record.clone();
    let (opening, arguments, supplied) = match setup
        .lanes
        .queries
        .run(move || check(&to_check, is_asked))
        .await?
    {
        Ok(checked) => checked,
        Err(error) => return Some(Err(error)),
    };
    let (is_from_login, mut environment) = match environment {
        Some(environment) => (false, environment),
        None => match login.await {
            Ok(environment) => (true, environment),
            Err(error) => return Some(Err(failure(error))),
        },
    };
    let program = setup.settings.claude.clone();
    let finish = move || {
        if let Some(variables) = record.spec.variables.as_ref().filter(|_| is_from_login) {
            variables.restore(&mut environment);
        }
        remove_identity(&mut environment);
        let (command, missing) = command(
            &record,
            &arguments,
            environment.clone(),
            &supplied,
            &program,
        )?;
        Ok(Box::new(Plan {
            opening,
            arguments,
            environment,
            missing,
            command,
            orphans: exit::orphans(&record),
        }))
    };
    setup.lanes.queries.run(finish).await
}

/// Returns `None` after a panic.
pub(super) async fn launch(
    name: String,
    record: Arc<Record>,
    command: LaunchCommand,
    destination: Destination,
    setup: Rc<Setup>,
) -> Option<Result<Started, LaunchError>> {
    let (paths, server_name) = (setup.paths.clone(), record.server_name(&name).to_owned());
    let socket = paths.own_socket(&server_name);
    let exit_record = ExitRecord {
        file: paths.quit_file(&server_name),
        helper: setup.program.clone(),
        needs_key_within: record.spec.is_server.then_some(timing::SERVER_EXIT),
    };
    let mut program = Program {
        path: command.program,
        arguments: command.arguments,
        folder: record.spec.folder.clone(),
        environment: command.environment,
    };
    program
        .environment
        .retain(|name, _| !NOT_INHERITED.contains(&name));
    if host::is_shutting_down().await {
        return Some(Err(Obstacle::ShuttingDown.into()));
    }
    // This comes last of all, so that little time is left for another process to open the
    // conversation.
    let clear_way = setup.lanes.queries.run(move || {
        forget_quit(&paths, &server_name).map_err(|error| failure(format!("{error:#}")))?;
        find_owner(&record).map_or(Ok(()), |_| Err(Obstacle::OpenElsewhere.into()))
    });
    if let Err(error) = clear_way.await? {
        return Some(Err(error));
    }
    let (at, tmux, paths) = (SystemTime::now(), setup.settings.tmux.clone(), &setup.paths);
    let started = match destination {
        Destination::Own(listing) => {
            let (session, extra_config) = (
                own::session_name(listing.as_ref(), &name),
                paths.tmux_config(),
            );
            own::Launch {
                tmux,
                socket,
                listing,
                extra_config,
                exit_record,
                session,
            }
            .run(&program)
            .await
        }
        Destination::Owners(origin, id) => {
            let meeting_point = paths.launch_point();
            owners::Launch {
                tmux,
                origin,
                id,
                name,
                exit_record,
                meeting_point,
            }
            .run(&program)
            .await
        }
    };
    Some(
        started
            .map_err(|error| failure(format!("{error:#}")))
            .map(|(pane, pid)| {
                // A process that has exited already still has its exit classified.
                Started {
                    pane,
                    process: host::process(pid)
                        .map_or(ProcessId { pid, start: 0 }, |process| process.id),
                    at,
                }
            }),
    )
}

/// Finds a process that has this session's conversation open, or that `--continue` may be about to
/// join. For a server, that is another one in its folder.
pub(super) fn find_owner(record: &Record) -> Option<ProcessId> {
    let spec = &record.spec;
    if spec.is_server {
        return server::in_folder(&spec.files, &spec.folder);
    }
    let continues = spec
        .first_arguments
        .as_ref()
        .is_some_and(|first| Arguments::parse(first).continues);
    let is_owner = |file: &SessionFile| {
        (file.conversation.is_some() && file.conversation == record.conversation)
            || (continues && file.cwd.as_deref() == spec.folder.to_str())
    };
    session_file::owners(&spec.files).find(|&process| {
        match session_file::load(&spec.files, process) {
            Loaded::File(file) => is_owner(&file),
            // It may be about to name any conversation.
            Loaded::Torn => true,
            Loaded::Missing => false,
        }
    })
}

/// Returns the conversation to open, Claude Code's arguments, and what the session's `--env-file`
/// supplies.
fn check(
    record: &Record,
    is_asked: bool,
) -> Result<(Opening, Vec<String>, Environment), LaunchError> {
    let is_resumable = examination::is_resumable(record);
    let (lasting, supplied) = examination::check(record, is_resumable, is_asked)?;
    if let Some((rival, _)) = record.imported_from
        && let Some((_, how_to_stop)) = Rival::active().find(|&(active, _)| active == rival)
    {
        return Err(LaunchError {
            obstacle: Obstacle::Rival,
            detail: Some(how_to_stop),
        });
    }
    let spec = &record.spec;
    if spec.is_server {
        let arguments = spec.first_arguments.as_ref().unwrap_or(&lasting);
        return Ok((
            Opening::Theirs,
            server::command_line_of(arguments, &spec.title, spec.next_mode.or(spec.mode)),
            supplied,
        ));
    }
    // The id is new each time, because Claude Code refuses one that has any transcript at all.
    let new_id = || uuid::Uuid::new_v4().to_string();
    let (opening, arguments, prompt) = match (
        &spec.first_arguments,
        record.conversation.clone().filter(|_| is_resumable),
    ) {
        (Some(first), _) if Arguments::parse(first).picks_conversation => {
            (Opening::Theirs, first, spec.wake.as_deref())
        }
        (_, Some(id)) => (Opening::Resume(id), &lasting, spec.resume_wake.as_deref()),
        (Some(first), None) => (Opening::First(new_id()), first, spec.wake.as_deref()),
        (None, None) => (Opening::Afresh(new_id()), &lasting, None),
    };
    let conversation = match &opening {
        Opening::Resume(id) => Conversation::Resume(id),
        Opening::First(id) | Opening::Afresh(id) => Conversation::New(id),
        Opening::Theirs => Conversation::Theirs,
    };
    let title = spec.wants_link.then_some(spec.title.as_str());
    let line = arguments::Launch {
        conversation,
        title,
        mode: spec.next_mode.or(spec.mode),
        arguments,
        prompt,
    }
    .command_line();
    Ok((opening, line, supplied))
}

/// Also returns the variables that the session once had, and is launched without.
fn command(
    record: &Record,
    arguments: &[String],
    mut environment: Environment,
    supplied: &Environment,
    program: &Path,
) -> Result<(LaunchCommand, Vec<String>), LaunchError> {
    let (spec, variables) = (
        &record.spec,
        record.spec.variables.clone().unwrap_or_default(),
    );
    environment.overlay(supplied);
    let missing = variables.missing_from(&environment);
    let account = variables.of_account(&missing);
    if !account.is_empty() && !spec.command_may_sign_in {
        return Err(Hindrance {
            trouble: Trouble::NoAccount,
            detail: account.join(", "),
        }
        .into());
    }
    environment.set(CONFIG_DIR, spec.config_dir.as_deref().map(Path::as_os_str));
    let (program, first) = match &spec.command {
        // Claude Code's arguments are the shell's parameters, so they stay text.
        Some(command) => (
            "/bin/sh".into(),
            vec!["-c".into(), format!("{command} \"$@\""), "sh".into()],
        ),
        None => {
            let found = process::find_program(program, &environment, spec.program.as_deref());
            (
                found.map_err(|error| failure(format!("{error:#}")))?,
                Vec::new(),
            )
        }
    };
    Ok((
        LaunchCommand {
            program,
            arguments: [&first, arguments].concat(),
            environment,
        },
        missing,
    ))
}

fn failure(error: String) -> LaunchError {
    LaunchError {
        obstacle: Obstacle::Failed,
        detail: Some(error),
    }
}
