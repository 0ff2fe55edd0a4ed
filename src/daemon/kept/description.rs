//! Reads how a running process was started, so that it can be kept and later launched as it was.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use crate::claude::arguments::Arguments;
use crate::claude::environment::CONFIG_DIR;
use crate::claude::process::{self, Claude};
use crate::claude::session_file::{Bridge, Driver, SessionFile, Status};
use crate::claude::transcript::{self, Opening, Transcript};
use crate::claude::{Variables, path_arguments};
use crate::core::{
    Candidate, Confinement, DuplicateHistory, Inspection, Phase, Record, Run, Spec, Target,
};
use crate::daemon::panes::sighting;
use crate::host::{self, Environment, ProcessId};

/// Returns `None` if the target is no process of Claude Code's. `program` is the `claude` setting.
pub(super) fn describe(target: &Target, program: &Path) -> Option<Result<Box<Candidate>, String>> {
    let claude = match target {
        Target::Process(claude) => claude.clone(),
        Target::Pid(pid) => Claude::assume(host::process(*pid)?.id)?,
        Target::Enclosing(pids) => process::enclosing(*pids.first()?)?,
    };
    Some(
        candidate(claude, program)
            .map(Box::new)
            .map_err(|error| format!("{error:#}")),
    )
}

/// Returns `None` if the process has ended. `claude` is the session's own process, which can be
/// below it.
pub(super) fn inspect(
    spec: &Spec,
    process: ProcessId,
    claude: ProcessId,
    looks_for_sandbox: bool,
) -> Option<Inspection> {
    let environment = Environment::of(process.pid);
    let inspection = Inspection {
        is_confined: looks_for_sandbox.then(|| host::is_confined(process.pid)),
        inner_pid: looks_for_sandbox
            .then(|| host::inner_pid(process.pid))
            .flatten(),
        anchored_arguments: looks_for_sandbox.then(|| {
            (
                spec.arguments.clone(),
                anchor(&spec.arguments, &spec.folder, environment.as_ref()),
            )
        }),
        claude_arguments: process::command_line(claude.pid).map(|(words, _)| words),
        claude_environment: if claude == process {
            environment.clone()
        } else {
            Environment::of(claude.pid)
        },
        environment,
    };
    process.look_up().map(|_| inspection)
}

/// Returns `None` if the process can never be kept.
pub(super) fn weigh_duplicate(other: &Claude) -> Option<DuplicateHistory> {
    let file = other
        .file()
        .filter(|file| check_keepable(other, file, &other.arguments()).is_ok())?;
    let prompted_at =
        Transcript::read(&other.config_dir, file.conversation.as_ref()?).prompted_at();
    Some(DuplicateHistory {
        other_started: file.started,
        prompted_at,
    })
}

fn candidate(claude: Claude, program: &Path) -> Result<Candidate> {
    let (pid, words) = (claude.id.pid, claude.arguments());
    let file = claude.file().with_context(|| {
        format!("process {pid} has no session file, so its conversation is not known")
    })?;
    let conversation = file.conversation.clone();
    ensure!(
        conversation.is_some() || file.server.is_some(),
        "process {pid} has no conversation yet"
    );
    let opening = check_keepable(&claude, &file, &words)?;
    let environment = Environment::of(pid);
    let mut spec = spec(
        &claude,
        &file,
        &words,
        &environment.clone().unwrap_or_default(),
        program,
    )?;
    // An app's variables hold its own short-lived sign-in.
    let environment = environment.filter(|_| file.driver != Driver::App);
    spec.variables = environment
        .as_ref()
        .map(|environment| Variables::note(environment, None, &spec.folder));
    // A terminal host stands between a background session and its service.
    let generations = if file.driver == Driver::Background {
        2
    } else {
        1
    };
    let run = Run {
        inner_pid: host::inner_pid(pid),
        is_in_turn: file.status.is_some_and(Status::is_in_turn),
        app: host::ancestry(pid)
            .nth(generations)
            .filter(|_| !matches!(file.driver, Driver::Terminal | Driver::Server))
            .map(|parent| parent.id),
        job: file
            .job
            .clone()
            .filter(|_| file.driver == Driver::Background),
        ..Run::new(claude.id, file.started)
    };
    // What was read of a process that has ended since may be incomplete, and would then miss its
    // sandbox.
    ensure!(claude.id.look_up().is_some(), "process {pid} has ended");
    let had_message = opening != Opening::Nothing;
    let record = Record {
        run: Some(run),
        had_message,
        ..Record::new(spec, conversation, Phase::Running, false)
    };
    Ok(Candidate {
        hindrance: super::examine(&record).hindrance,
        sighting: sighting(&words, claude, file),
        record,
        environment,
    })
}

fn spec(
    claude: &Claude,
    file: &SessionFile,
    words: &[String],
    environment: &Environment,
    program: &Path,
) -> Result<Spec> {
    let pid = claude.id.pid;
    // An app's arguments are for its own pipes.
    let arguments = match file.driver {
        Driver::Terminal => Arguments::parse(words),
        Driver::Server => Arguments::of_server(words),
        _ => Arguments::default(),
    };
    let started_as = host::arguments(pid).into_iter().next().map(PathBuf::from);
    let started_as = started_as.filter(|path| process::is_claude_name(&path.to_string_lossy()));
    let folder = file
        .cwd
        .as_ref()
        .map(PathBuf::from)
        .or_else(|| host::cwd(pid))
        .context("its folder is not known")?;
    Ok(Spec {
        title: arguments.title.unwrap_or_default(),
        is_server: file.server.is_some(),
        wants_link: file.bridge != Bridge::Unstated || file.server.is_some(),
        mode: arguments.mode,
        program: process::find_program(program, environment, started_as.as_deref()).ok(),
        confinement: if host::is_confined(pid) {
            Confinement::Confined
        } else {
            Confinement::Free
        },
        config_dir: environment
            .get(CONFIG_DIR)
            .map(|_| claude.config_dir.clone()),
        files: claude.config_dir.clone(),
        arguments: anchor(&arguments.lasting, &folder, Some(environment)),
        folder,
        ..Spec::default()
    })
}

fn anchor(arguments: &[String], folder: &Path, environment: Option<&Environment>) -> Vec<String> {
    path_arguments::anchor(
        arguments,
        folder,
        environment.and_then(|it| it.get("PWD")).map(AsRef::as_ref),
    )
}

/// Returns how its conversation began.
fn check_keepable(claude: &Claude, file: &SessionFile, words: &[String]) -> Result<Opening> {
    let is_one_off = file.driver == Driver::Program
        || (file.driver == Driver::Terminal && !Arguments::is_interactive(words));
    ensure!(
        !is_one_off,
        "a `-p` or SDK run is never kept: it ends by itself"
    );
    let parent = host::ancestry(claude.id.pid)
        .nth(1)
        .filter(|_| file.driver != Driver::Background);
    ensure!(
        parent.is_none_or(|parent| process::enclosing(parent.id.pid).is_none()),
        "a run inside another session is never kept"
    );
    let opening = file.conversation.as_ref().map_or(Opening::Nothing, |id| {
        transcript::opening(&claude.config_dir, id)
    });
    ensure!(
        opening != Opening::ScheduledTask,
        "a scheduled task is never kept: reviving it would repeat its work"
    );
    Ok(opening)
}
