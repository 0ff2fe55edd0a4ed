//! Answers another machine's link on standard input and output, as this machine's commands would.

use std::collections::BTreeMap;
use std::io::{self, BufRead, Write};
use std::time::Duration;

use anyhow::{Context, Result};
use futures_util::StreamExt;
use futures_util::future::{FutureExt, LocalBoxFuture};
use futures_util::stream::FuturesUnordered;
use serde::Serialize;
use tokio::sync::mpsc;
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;

use super::args::Options;
use super::connection::{Connection, WatcherStopped};
use super::{background, status};
use crate::core::{Command, Remedy};
use crate::daemon::{Ask, Response, Role, socket};
use crate::remote::wire::{Answer, Call, Greeting, HEARTBEAT};
use crate::store::Paths;

const SHORTEST_GAP: Duration = Duration::from_millis(100);
const COUNTDOWN_STEP: Duration = Duration::from_secs(1);

/// Ends with its input, once every order has been withdrawn.
pub(super) async fn serve(options: &Options) -> Result<bool> {
    // The shell's start-up files may have left a line unfinished.
    writeln!(io::stdout())?;
    say(&Greeting::ours());
    let (mut calls, ended) = (calls(), CancellationToken::new());
    let mut work = FuturesUnordered::<LocalBoxFuture<Option<u64>>>::new();
    let mut waiting = BTreeMap::new();
    loop {
        tokio::select! {
            Some(finished) = work.next() => waiting.retain(|&number, _| Some(number) != finished),
            call = calls.recv() => match call {
                Some(Call::Status { follow }) => {
                    let report = ended.run_until_cancelled(report_status(follow, options));
                    work.push(report.map(|_| None).boxed_local());
                }
                Some(Call::Order(number, command)) => {
                    let withdrawn = ended.child_token();
                    waiting.insert(number, withdrawn.clone());
                    work.push(order(number, command, withdrawn, options).map(Some).boxed_local());
                }
                Some(Call::Withdraw(number)) => waiting.get(&number).into_iter().for_each(CancellationToken::cancel),
                None => break,
            },
        }
    }
    ended.cancel();
    while work.next().await.is_some() {}
    Ok(true)
}

fn calls() -> mpsc::Receiver<Call> {
    let (sender, calls) = mpsc::channel(16);
    std::thread::spawn(move || {
        let lines = io::stdin().lock().lines().map_while(Result::ok);
        lines
            .map_while(|line| serde_json::from_str(&line).ok())
            .try_for_each(|call| sender.blocking_send(call).ok())
    });
    calls
}

/// A reader that has left also closes our input, which ends the relay.
fn say(value: &impl Serialize) {
    _ = socket::line(value).and_then(|line| io::stdout().write_all(&line));
}

async fn report_status(follow: bool, options: &Options) {
    let mut changes: Option<mpsc::Receiver<Response>> = None;
    loop {
        let snapshot = match status::fetch(options).await {
            Ok(snapshot) => snapshot,
            Err(error) => return say(&Answer::Failed(format!("{error:#}"))),
        };
        let is_counting = snapshot.sessions.iter().any(|it| it.next_in.is_some());
        let has_watcher = snapshot.watcher.running && !snapshot.watcher.other_version;
        say(&Answer::Status(snapshot.into()));
        if !follow {
            return;
        }
        sleep(SHORTEST_GAP).await;
        if changes.is_none() && has_watcher {
            changes = timeout(HEARTBEAT, subscribe()).await.ok().flatten();
        }
        // With no watcher to tell of changes, the heartbeat is a new look.
        let Some(receiver) = &mut changes else {
            sleep(HEARTBEAT).await;
            continue;
        };
        let patience = if is_counting {
            COUNTDOWN_STEP
        } else {
            HEARTBEAT
        };
        match timeout(patience, receiver.recv()).await {
            Ok(None) => changes = None,
            _ => while receiver.try_recv().is_ok() {},
        }
    }
}

async fn subscribe() -> Option<mpsc::Receiver<Response>> {
    let request = crate::daemon::Request::new(Ask::Changes);
    let (_, changes) = socket::send(&Paths::find().ok()?, Some(&request)).await?;
    Some(changes)
}

async fn order(
    number: u64,
    command: Command,
    withdrawn: CancellationToken,
    options: &Options,
) -> u64 {
    let carry_out = async {
        if needs_watcher(&command) {
            background::ensure_watcher(options).await?;
        }
        if withdrawn.is_cancelled() {
            return Ok(None);
        }
        let mut connection = Connection::open(Ask::Order(command), Role::Errand, options).await?;
        let responses = withdrawn.run_until_cancelled(pass_on(number, &mut connection));
        let result = responses.await.transpose();
        connection.close(result).await
    };
    if let Err(error) = carry_out.await {
        say(&Answer::Order(
            number,
            Response::Error(format!("{error:#}")),
        ));
    }
    number
}

/// Only a watcher launches anything, or carries on work later.
fn needs_watcher(command: &Command) -> bool {
    match command {
        Command::Act { remedy, .. } => !matches!(remedy, Remedy::Rearm | Remedy::Pause),
        Command::Start { .. } | Command::Restart { .. } | Command::Keep { .. } => true,
        _ => false,
    }
}

async fn pass_on(number: u64, connection: &mut Connection) -> Result<()> {
    let mut response = connection.prompt().await?;
    loop {
        let is_last = matches!(response, Response::Outcome(_));
        say(&Answer::Order(number, response));
        if is_last {
            return Ok(());
        }
        response = connection.next().await?.context(WatcherStopped)?;
    }
}
