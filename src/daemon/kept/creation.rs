//! Makes the first record of a session that `new` starts.

use std::path::Path;

use anyhow::{Context, Result, bail, ensure};

use super::examination::launch_arguments;
use crate::claude::arguments::Arguments;
use crate::claude::environment::CONFIG_DIR;
use crate::claude::{Mode, Variables, path_arguments, process};
use crate::core::{Creation, ExitCause, Misfit, Phase, Record, Spec};
use crate::daemon::NewSession;

/// `program` and `mode` are the settings `claude` and `mode`.
pub(crate) fn creation(new: NewSession, program: &Path, mode: Option<Mode>) -> Creation {
    Creation {
        record: record(&new, program, mode).map_err(|error| format!("{error:#}")),
        reuses: new.reuses.then_some(new.folder),
        title: new.name,
        environment: Some(new.environment),
    }
}

fn record(new: &NewSession, program: &Path, mode: Option<Mode>) -> Result<Record> {
    let NewSession {
        launcher,
        folder,
        arguments,
        environment,
        wake,
        ..
    } = new;
    let is_server = Arguments::is_server(arguments);
    let parsed = if is_server {
        Arguments::of_server(arguments)
    } else {
        Arguments::parse(arguments)
    };
    ensure!(
        is_server || Arguments::is_interactive(arguments),
        "`-p` runs and subcommands other than `remote-control` end by themselves, and cannot be kept"
    );
    ensure!(
        !(is_server && (wake.is_some() || new.resume_wake.is_some())),
        Misfit::PromptForServer.message()
    );
    ensure!(
        !(parsed.has_prompt && wake.is_some()),
        "there are two first prompts; give either --wake or one after `--`"
    );
    ensure!(
        !(arguments.iter().any(|word| word == "--") && wake.is_some()),
        "--wake cannot follow a second `--`"
    );
    let files = folder.join(process::config_dir(environment).context("HOME is not set")?);
    let spec = Spec {
        is_server,
        title: parsed
            .title
            .or(new.title.clone())
            .unwrap_or_else(|| new.name.clone()),
        wants_link: true,
        mode: parsed
            .mode
            .or(new.mode)
            .or(mode.filter(|_| !Arguments::skips_permissions(arguments))),
        program: match process::find_program(program, environment, None) {
            Err(_) if launcher.command.is_some() => None,
            program => Some(program?),
        },
        command: launcher.command.clone(),
        env_file: launcher.env_file.clone(),
        auto_continue: launcher.auto_continue,
        arguments: path_arguments::anchor(&parsed.lasting, folder, None),
        config_dir: environment.get(CONFIG_DIR).map(|_| files.clone()),
        // The first record must know them, or a launch after a reboot could use another account.
        variables: Some(Variables::note(environment, None, folder)),
        files,
        folder: folder.clone(),
        first_arguments: Some(arguments.clone()),
        wake: wake.clone(),
        resume_wake: new.resume_wake.clone(),
        ..Spec::default()
    };
    if let Err(hindrance) = launch_arguments(&spec) {
        bail!("its arguments name {}, which is missing", hindrance.detail);
    }
    Ok(Record::new(
        spec,
        parsed.resumes,
        Phase::Due(ExitCause::Asked),
        new.restarts_always,
    ))
}
