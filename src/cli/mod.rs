//! Thin views of the watcher's reports, and the few requests that change anything.

mod act;
mod all_hosts;
mod args;
mod attach;
mod background;
mod completions;
mod config;
mod connection;
mod details;
mod doctor;
mod edit;
mod explain;
mod failure;
mod generate;
mod hosts;
mod hotkey;
mod import;
mod japanese;
mod launcher;
mod logs;
mod manage;
mod output;
mod over_ssh;
mod record;
mod rejoin;
mod relay;
mod service;
mod several;
mod status;
mod table;
mod terminal;
mod ui;
mod watch;

use std::io;
use std::process::ExitCode;

use anyhow::Result;
use tracing::level_filters::LevelFilter;
use tracing_subscriber::fmt::writer::BoxMakeWriter;

use crate::claude::arguments::Arguments;
use crate::core::{Command as Order, Content};
use crate::daemon::{Ask, log_panics_without_their_text};
use crate::host::login;
use crate::tmux::{exit_record, handover, tap};
use args::{Args, Command, Internal, Options};
use several::Verb;

pub fn main() -> ExitCode {
    let args = failure::parse_args();
    let is_json = args.options.json;
    let level = std::env::var("PANEKEEP_LOG")
        .ok()
        .and_then(|level| level.parse().ok());
    let is_watcher = matches!(args.command, Some(Command::Watch));
    let (spool, flushes_on_drop) = is_watcher.then(|| output::spool(io::stderr())).unzip();
    tracing_subscriber::fmt()
        .with_writer(spool.map_or_else(|| BoxMakeWriter::new(io::stderr), BoxMakeWriter::new))
        .with_target(false)
        .log_internal_errors(false)
        .with_max_level(level.unwrap_or(if is_watcher {
            LevelFilter::INFO
        } else {
            LevelFilter::WARN
        }))
        .init();
    log_panics_without_their_text();
    let result = run(args);
    drop(flushes_on_drop);
    failure::exit_code(result, is_json)
}

/// `Ok(false)`: something failed or was refused, and has been reported.
fn run(Args { command, options }: Args) -> Result<bool> {
    match command.unwrap_or(Command::Status {
        name: None,
        check: false,
        all_hosts: false,
    }) {
        command if options.host.is_some() => hosts::run(&command, &options),
        Command::Internal(Internal::HandOverPipe { socket, ticket }) => {
            Ok(tap::hand_over(&socket, ticket).is_ok())
        }
        Command::Internal(Internal::BecomeSession { socket }) => {
            match handover::become_program(&socket)? {}
        }
        Command::Internal(Internal::GuardWatcher { pid }) => {
            crate::daemon::upkeep::watchdog::guard(pid).map(|()| true)
        }
        Command::Internal(Internal::PrintEnvironment) => Ok(login::print().is_ok()),
        Command::Internal(Internal::IsInteractive { arguments }) => {
            Ok(Arguments::is_interactive(&arguments))
        }
        command => {
            let runtime = tokio::runtime::Builder::new_current_thread()
                .enable_all()
                .build()?;
            tokio::task::LocalSet::new().block_on(&runtime, dispatch(command, &options))
        }
    }
}

async fn dispatch(command: Command, options: &Options) -> Result<bool> {
    if matches!(command, Command::New(_) | Command::Keep { .. }) {
        background::warn_of_reboot(options);
    }
    // Some orders are of no use without a watcher that stays.
    let (order, needs_watcher) = match command {
        Command::Internal(Internal::AwaitExit { pid }) => {
            exit_record::await_exit(pid).await;
            return Ok(true);
        }
        Command::Internal(Internal::SessionNames { words }) => {
            return completions::print_names(words).await;
        }
        Command::Internal(Internal::OverSsh(entry)) => return over_ssh::run(entry, options).await,
        Command::Status {
            all_hosts: true,
            check,
            ..
        } => return all_hosts::run(check, options).await,
        Command::Status {
            name: None,
            check: true,
            ..
        } => return status::check(&status::fetch(options).await?, options),
        Command::Status { name: None, .. } | Command::Internal(_) => {
            return status::run(options).await;
        }
        Command::Status {
            name: Some(name),
            check,
            ..
        } => return details::show(name, check, options).await,
        Command::Url { name } => return details::print_address(name, options).await,
        Command::Enable => return service::enable(options).await,
        Command::Disable => return service::disable(options).await,
        Command::Doctor {
            self_test: true, ..
        } => return doctor::self_test::run(options).await,
        Command::Doctor { alert, .. } => return doctor::run(alert, options).await,
        Command::Logs(logs) => return logs::run(&logs, options),
        Command::Config {
            change: None,
            template,
        } => return config::run(template, options),
        Command::Config {
            change: Some(change),
            template,
        } => return config::change(change, template, options),
        Command::Ui { no_open } => return ui::run(no_open, options).await,
        Command::Import => return import::run(options).await,
        Command::Generate(what) => return generate::run(what, options),
        Command::Watch => return watch::watch(options).await,
        Command::Once => return watch::once(options).await,
        Command::Explain { target } => return explain::run(&target, options).await,
        Command::Screen { name } => return explain::print_screen(name, options).await,
        Command::Record {
            pane,
            file,
            duration,
        } => return record::run(pane, &file, duration, options).await,
        Command::New(new) => return manage::new(new, options).await,
        Command::Attach { name } => return attach::run(name, options).await,
        Command::Hotkey { switch } => return hotkey::run(switch, options).await,
        Command::Continue { name } => (Order::Continue { target: name }, true),
        Command::Gc => return manage::collect(options).await,
        Command::Restart {
            name: None, now, ..
        } => return manage::restart_outdated(now, options).await,
        Command::Restart {
            name: Some(target),
            now,
            ..
        } => return manage::restart(target, now, options).await,
        Command::Keep { target, changes } => return edit::keep(target, changes, options).await,
        Command::Edit { target, changes } => return edit::edit(target, changes, options).await,
        Command::Start { targets, with_env } => {
            return several::run(Verb::Start { with_env }, targets, options).await;
        }
        Command::Stop { targets, now } => {
            return several::run(Verb::Stop { at_once: now }, targets, options).await;
        }
        Command::Rm { name } => (
            Order::Remove {
                target: name,
                only_if_empty: false,
            },
            false,
        ),
        Command::Rearm(targets) => return several::run(Verb::Rearm, targets, options).await,
        Command::Pause { names, all } => return several::pause(names, all, options).await,
        Command::Unpause(targets) => return several::run(Verb::Unpause, targets, options).await,
        Command::Send { name, text, keys } => {
            let content = text.map_or_else(|| Content::keys(&keys), |text| Content::text(&text))?;
            // From inside a session, the message may have to outlive this command.
            (
                Order::Send {
                    target: name,
                    content,
                },
                crate::claude::process::enclosing(std::process::id()).is_some(),
            )
        }
    };
    if needs_watcher {
        background::ensure_watcher(options).await?;
    }
    act::run(Ask::Order(order), options).await
}
