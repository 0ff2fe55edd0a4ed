//! How a command that fails says so, to people and to programs.

use std::process::ExitCode;

use anyhow::{Error, Result};
use clap::Parser;
use serde_json::json;

use super::args::Args;
use super::output;
use crate::text::printable;

const BAD_USAGE: u8 = 2;

/// Bad usage that only shows once the command runs.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub(super) struct Usage(pub String);

/// Exits after help, the version or bad usage.
pub(super) fn parse_args() -> Args {
    Args::try_parse().unwrap_or_else(|error| {
        let mut own_words = std::env::args_os().take_while(|word| word != "--");
        if error.use_stderr() && own_words.any(|word| word == "--json") {
            let text = error.to_string();
            let complaint = text.split("\n\n").next().unwrap_or_default();
            let words = complaint.trim_start_matches("error:").split_whitespace();
            _ = print_json(&Vec::from_iter(words).join(" "), None);
        }
        error.exit()
    })
}

pub(super) fn exit_code(result: Result<bool>, is_json: bool) -> ExitCode {
    match result {
        Ok(true) => ExitCode::SUCCESS,
        Ok(false) => {
            if is_json && !output::has_printed() {
                _ = print_json("it was interrupted before it had an outcome", None);
            }
            ExitCode::FAILURE
        }
        Err(error) if error.is::<output::ReaderLeft>() => ExitCode::SUCCESS,
        Err(error) => {
            report(&error, None, is_json);
            match error.is::<Usage>() {
                true => BAD_USAGE.into(),
                false => ExitCode::FAILURE,
            }
        }
    }
}

/// `name` says which session it is about, when a command is for several.
pub(super) fn report(error: &Error, name: Option<&str>, is_json: bool) {
    let (text, subject) = (format!("{error:#}"), name.map(|name| format!("{name}: ")));
    for line in format!("panekeep: {}{text}", subject.unwrap_or_default()).lines() {
        output::note(printable(line));
    }
    if is_json {
        _ = print_json(&text, name);
    }
}

fn print_json(error: &str, name: Option<&str>) -> Result<()> {
    let mut failure = json!({"ok": false, "error": error});
    if let Some(name) = name {
        failure["name"] = name.into();
    }
    output::json(&failure)
}
