//! Checks `--command` and `--env-file`. A mistake would otherwise show only when the session dies,
//! with its owner away.

use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, anyhow, ensure};

use super::args::LauncherOptions;
use crate::core::Changes;
use crate::store::read_env_file;

const SHELLS: [&str; 5] = ["sh", "bash", "dash", "ksh", "zsh"];

pub(super) fn check(
    LauncherOptions {
        command,
        env_file,
        auto_continue,
    }: LauncherOptions,
) -> Result<Changes> {
    let command = command.map(|command| command.trim().to_owned());
    command.as_deref().map(check_command).transpose()?;
    let env_file = env_file.map(std::path::absolute).transpose()?;
    env_file
        .as_deref()
        .map(read_env_file)
        .transpose()
        .map_err(|error| anyhow!("--env-file {error:#}"))?;
    Ok(Changes {
        command,
        env_file,
        auto_continue,
        ..Changes::default()
    })
}

fn check_command(command: &str) -> Result<()> {
    // A comment or a last `;` would cut Claude Code's arguments off, and a new conversation would
    // start.
    let mut words =
        shlex::split(&format!("{command} arguments")).context("--command has an unclosed quote")?;
    let takes_arguments =
        words.pop().is_some_and(|word| word == "arguments") && !command.ends_with([';', '&', '|']);
    ensure!(
        !words.is_empty() && takes_arguments,
        "--command must end with the program that takes Claude Code's arguments"
    );
    ensure!(
        !shell_drops_arguments(&words),
        "--command: that shell would not pass Claude Code's arguments on; end it like this: -c 'claude \"$@\"' sh"
    );
    let program = words
        .iter()
        .find(|word| !word.contains('='))
        .filter(|word| !word.contains(['$', '/', '(', '`']));
    if let Some(program) = program {
        let lookup = Command::new("/bin/sh")
            .args(["-c", "command -v -- \"$0\"", program])
            .output()?;
        ensure!(
            lookup.status.success(),
            "--command: sh cannot find `{program}`; an alias or a function will not do"
        );
    }
    Ok(())
}

/// The word after a `-c` script becomes `$0`, and the rest reach only a script that uses `$@`.
fn shell_drops_arguments(words: &[String]) -> bool {
    let is_shell = |word: &String| {
        Path::new(word)
            .file_name()
            .is_some_and(|name| SHELLS.iter().any(|&shell| name == shell))
    };
    // Only the last command of a list gets the arguments.
    let words = words
        .rsplit(|word| word.ends_with([';', '&', '|']))
        .next()
        .unwrap_or_default();
    let Some(at) = words.iter().position(is_shell) else {
        return false;
    };
    let options = words[at + 1..]
        .iter()
        .take_while(|word| word.starts_with('-'));
    let runs_script = options
        .clone()
        .any(|option| !option.starts_with("--") && option.contains('c'));
    runs_script
        && match &words[at + 1 + options.count()..] {
            [script, _name, ..] => !script.contains("$@") && !script.contains("${@"),
            _ => true,
        }
}
