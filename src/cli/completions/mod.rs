//! Shell completions. clap writes those for commands and options, and a few lines for each shell
//! ask `session-names` for the rest.

use std::time::Duration;

use anyhow::Result;
use clap::{CommandFactory, FromArgMatches};
use clap_complete::Shell;

use super::args::{Args, Options};
use super::{output, status};

/// This is the line that opens clap's function in bash and in zsh.
const FUNCTION_START: &str = "_panekeep() {\n";
/// The shell takes no key while it waits.
const PATIENCE: Duration = Duration::from_secs(5);
/// No real word can hold a NUL.
const CURSOR: &str = "\0";
/// These are the ids of the arguments that name a session.
const SESSION_ARGUMENTS: [&str; 4] = ["name", "names", "target", "pane"];
const FOR_KEPT_ONLY: [&str; 5] = ["edit", "start", "stop", "restart", "rm"];

pub(super) fn script(shell: Shell) -> String {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Args::command(), "panekeep", &mut script);
    let script = String::from_utf8_lossy(&script).into_owned();
    let starting_with =
        |lines: &str| script.replacen(FUNCTION_START, &format!("{FUNCTION_START}{lines}"), 1);
    match shell {
        Shell::Bash => starting_with(include_str!("names.bash")),
        // With `*::`, zsh would offer no option after the first name.
        Shell::Zsh => starting_with(include_str!("names.zsh")).replace("'*::names ", "'*:names "),
        Shell::Fish => script + include_str!("names.fish"),
        _ => script,
    }
}

/// Prints the names that the last of these words could become, and fails if there are none.
pub(super) async fn print_names(mut words: Vec<String>) -> Result<bool> {
    let begun = words.pop().unwrap_or_default();
    let Some((verb, options)) = awaiting_name(words).filter(|_| !begun.starts_with('-')) else {
        return Ok(false);
    };
    let mut sessions = tokio::time::timeout(PATIENCE, status::fetch(&options))
        .await??
        .sessions;
    sessions.retain(|session| {
        session.name.starts_with(&begun)
            && !session.name.starts_with('-')
            && (session.kept || !FOR_KEPT_ONLY.contains(&verb.as_str()))
    });
    for session in &sessions {
        output::line(&session.name)?;
    }
    Ok(!sessions.is_empty())
}

/// The command and its options, if the word after these is a session's name.
fn awaiting_name(mut words: Vec<String>) -> Option<(String, Options)> {
    words.push(CURSOR.into());
    let command = Args::command().ignore_errors(true);
    let matches = command.clone().try_get_matches_from(words).ok()?;
    let (verb, own) = matches.subcommand().filter(|&(verb, _)| verb != "new")?;
    let id = command
        .find_subcommand(verb)?
        .get_positionals()
        .next()?
        .get_id();
    let is_name = SESSION_ARGUMENTS.contains(&id.as_str())
        && own.get_raw(id.as_str())?.any(|word| word == CURSOR);
    let options = Options::from_arg_matches(&matches).ok()?;
    is_name.then(|| (verb.into(), options))
}
