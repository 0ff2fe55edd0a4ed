//! Thin views of the watcher's reports, and the few requests that change anything.

mod act;
mod args;
mod connection;
mod explain;
mod output;
mod record;
mod status;
mod watch;

use std::io::{self, Write};
use std::process::ExitCode;

use anyhow::Result;
use clap::Parser;
use tracing::level_filters::LevelFilter;

use crate::tmux::tap;
use crate::watcher::Ask;
use args::{Args, Command};

pub fn main() -> ExitCode {
    let args = Args::parse();
    let level = std::env::var("PANEKEEP_LOG").ok().and_then(|level| level.parse().ok());
    let default = if matches!(args.command, Some(Command::Watch)) { LevelFilter::INFO } else { LevelFilter::WARN };
    tracing_subscriber::fmt()
        .with_writer(io::stderr)
        .with_target(false)
        .log_internal_errors(false)
        .with_max_level(level.unwrap_or(default))
        .init();
    match run(args) {
        Ok(true) => ExitCode::SUCCESS,
        Ok(false) => ExitCode::FAILURE,
        Err(error) if error.is::<output::ReaderLeft>() => ExitCode::SUCCESS,
        Err(error) => {
            _ = writeln!(io::stderr(), "panekeep: {error:#}");
            ExitCode::FAILURE
        }
    }
}

/// `Ok(false)`: something failed or was refused, and has been reported.
fn run(Args { command, options }: Args) -> Result<bool> {
    if let Some(Command::HandOverPipe { socket, ticket }) = command {
        return Ok(tap::hand_over(&socket, ticket).is_ok());
    }
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    tokio::task::LocalSet::new().block_on(&runtime, async {
        match command {
            Some(Command::Watch) => watch::watch(&options).await,
            Some(Command::Once) => watch::once(&options).await,
            Some(Command::Explain { target }) => explain::run(&target, &options).await,
            Some(Command::Rearm { name }) => act::run(Ask::Rearm { target: name }, &options).await,
            Some(Command::Pause { name, duration }) => act::run(Ask::Pause { target: name, duration }, &options).await,
            Some(Command::Unpause { name }) => act::run(Ask::Unpause { target: name }, &options).await,
            Some(Command::Record { pane, file, duration }) => record::run(pane, &file, duration, &options).await,
            Some(Command::Status | Command::HandOverPipe { .. }) | None => status::run(&options).await,
        }
    })
}
