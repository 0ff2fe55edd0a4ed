//! `edit` and `keep`, which take the same changes.

use anyhow::{Context, Result, bail, ensure};
use clap::ValueEnum;

use super::args::{ChangeOptions, Options};
use super::{act, background, launcher, output};
use crate::claude::arguments::Arguments;
use crate::claude::path_arguments;
use crate::core::{Changes, Command, free_name};
use crate::daemon::Ask;
use crate::report::{RestartRule, Risk};
use crate::store::{Paths, Records};
use crate::text::printable;

pub(super) async fn edit(
    target: String,
    changes: ChangeOptions,
    options: &Options,
) -> Result<bool> {
    let changes = check(changes)?;
    ensure!(
        !changes.is_empty(),
        "say what to change; `panekeep edit --help` lists the options"
    );
    order(Command::Edit { target, changes }, options).await
}

pub(super) async fn keep(
    mut target: Option<String>,
    mut changes: ChangeOptions,
    options: &Options,
) -> Result<bool> {
    // `keep -- NAME` is the only way to give a name that starts with a dash.
    if target.is_none() && changes.session.claude_args.len() == 1 {
        target = changes.session.claude_args.pop();
    }
    let changes = check(changes)?;
    background::ensure_watcher(options).await?;
    order(Command::Keep { target, changes }, options).await
}

/// The order's write may have set an edit by hand aside, which its owner should hear at once.
async fn order(command: Command, options: &Options) -> Result<bool> {
    let Some(outcome) = act::ask(Ask::Order(command), options).await? else {
        return Ok(false);
    };
    let name = &outcome.session.name;
    for copy in Records::new(&Paths::find()?).copies_of(name) {
        output::note(printable(&Risk::of_edit_by_hand(name, &copy).to_string()));
    }
    Ok(outcome.succeeded)
}

fn check(
    ChangeOptions {
        name,
        session,
        clear,
    }: ChangeOptions,
) -> Result<Box<Changes>> {
    let words = &session.claude_args;
    let parsed = if Arguments::is_server(words) {
        Arguments::of_server(words)
    } else {
        Arguments::parse(words)
    };
    let changes = Changes {
        name: name.as_deref().map(slug).transpose()?,
        arguments: (!words.is_empty())
            .then(|| lasting_arguments(words, &parsed))
            .transpose()?,
        title: parsed.title.or(session.title),
        mode: parsed.mode.or(session.mode),
        wake: session.wake,
        resume_wake: session.resume_wake,
        restarts_always: session.restart.map(|rule| rule == RestartRule::Always),
        cleared: clear,
        ..launcher::check(session.launcher)?
    };
    let both = changes.given().find(|part| changes.cleared.contains(part));
    if let Some(part) = both.and_then(|part| part.to_possible_value()) {
        bail!("{} is both given and cleared", part.get_name());
    }
    Ok(changes.into())
}

fn slug(name: &str) -> Result<String> {
    ensure!(
        name.contains(char::is_alphanumeric),
        "--name needs a letter or a digit"
    );
    Ok(free_name(name, |_| false))
}

/// Refuses the words that a revival would drop, since the owner would believe that they count.
fn lasting_arguments(words: &[String], parsed: &Arguments) -> Result<Vec<String>> {
    ensure!(
        Arguments::is_interactive(words) || Arguments::is_server(words),
        "`-p` runs and subcommands other than `remote-control` end by themselves, and cannot be kept"
    );
    ensure!(
        !parsed.has_prompt,
        "a prompt is no argument for every launch; give it with --resume-wake"
    );
    if let Some(flag) = &parsed.one_time_flag {
        bail!("{flag} is only for a first launch, and a kept session resumes its own conversation");
    }
    let here = std::env::current_dir().context("cannot tell which folder this is")?;
    let arguments = path_arguments::anchor(&parsed.lasting, &here, Some(&here));
    if let Some(path) = path_arguments::first_missing(&arguments) {
        bail!("its arguments name {}, which is missing", path.display());
    }
    Ok(arguments)
}
