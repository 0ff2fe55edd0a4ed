//! The self-test's checks on one feed. Each builds on the one before it.

use std::fs;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use rustix::process::Signal;
use tokio::time::{Instant, sleep, timeout_at};
use uuid::Uuid;

use super::scratch::{Scratch, read};
use crate::claude::COMMAND;
use crate::host::{self, Environment};
use crate::report::{LinkState, SessionView};
use crate::stand_in::claude::{self, EXIT_STATUS, TOKEN};
use crate::tmux::Feed;

const SESSION: &str = "stand-in";
const POLL: Duration = Duration::from_millis(150);

#[derive(Clone, Copy)]
pub(super) enum Check {
    Process,
    Environment,
    Rearm,
    Revival,
    Exit,
}

impl Check {
    pub(super) const ALL: [Self; 5] = [
        Self::Process,
        Self::Environment,
        Self::Rearm,
        Self::Revival,
        Self::Exit,
    ];

    pub(super) fn name(self) -> &'static str {
        match self {
            Self::Process => "process",
            Self::Environment => "environment",
            Self::Rearm => "re-arm",
            Self::Revival => "revival",
            Self::Exit => "exit status",
        }
    }
}

pub(super) struct Trial {
    pub scratch: Scratch,
    pub feed: Feed,
    conversation: String,
    token: String,
    /// This is the stand-in's latest process.
    pid: u32,
    /// If time runs out, this is what was still wrong.
    obstacle: Option<anyhow::Error>,
}

impl Trial {
    pub(super) fn new(feed: Feed, tmux: &std::path::Path) -> Result<Self> {
        // Between them, the two feeds try both places in which a session can come back.
        let place = if feed == Feed::Tap { "place" } else { "own" };
        let name = feed.to_string();
        let settings = toml::toml! {
            feed = name
            revive_in = place
            reachability_url = "off"
            alert_desktop = false
            keep_awake = false
            wind_down = "1s"
            settle = "300ms"
            stagger = 0
            quick_death = 0
            max_slow_deaths = 10
        };
        Ok(Self {
            scratch: Scratch::new(tmux, settings)?,
            feed,
            conversation: Uuid::new_v4().to_string(),
            token: Uuid::new_v4().simple().to_string(),
            pid: 0,
            obstacle: None,
        })
    }

    /// The outcome of each check, up to the first that fails.
    pub(super) async fn run(&mut self, deadline: Instant) -> Vec<Result<String>> {
        let mut outcomes = Vec::new();
        for check in Check::ALL {
            let outcome = timeout_at(deadline, self.check(check)).await;
            let outcome = outcome.unwrap_or_else(|_| match self.obstacle.take() {
                Some(obstacle) => Err(obstacle.context("time ran out")),
                None => bail!("time ran out"),
            });
            outcomes.push(outcome);
            if outcomes.iter().any(Result::is_err) {
                break;
            }
        }
        outcomes
    }

    async fn check(&mut self, check: Check) -> Result<String> {
        match check {
            Check::Process => self.find_process().await,
            Check::Environment => self.read_environment().await,
            Check::Rearm => self.rearm().await,
            Check::Revival => self.revive().await,
            Check::Exit => self.see_exit().await,
        }
    }

    async fn find_process(&mut self) -> Result<String> {
        let folder = self.scratch.folder().to_owned();
        let (files, program) = (folder.join("files"), folder.join(claude::NAME));
        let transcript = files.join(format!("projects/p/{}.jsonl", self.conversation));
        fs::create_dir_all(files.join("projects/p"))?;
        fs::write(transcript, "{\"type\":\"user\"}\n")?;
        // This pane keeps the server running while the stand-in is dead.
        let server = "start-server ; set -g status off ; new-session -d -s other sleep 60";
        let server: Vec<&str> = server.split(' ').collect();
        self.scratch.tmux(&server).await?;
        let (token, files, program) = (
            format!("{TOKEN}={}", self.token),
            format!("CLAUDE_CONFIG_DIR={}", files.display()),
            program.to_string_lossy(),
        );
        let session = ["new-session", "-d", "-s", SESSION, "-x", "80", "-y", "24"];
        let command = [
            "env",
            &token,
            &files,
            &program,
            "--resume",
            &self.conversation,
        ];
        let words = [&session[..], &["-P", "-F", "#{pane_pid}"], &command].concat();
        let pid = self.scratch.tmux(&words).await?;
        self.pid = pid.trim().parse().context("tmux gave no pid")?;
        self.scratch.start_watcher()?;
        self.until(async |trial| {
            let found = trial.session().await?.pid;
            ensure!(
                found == Some(trial.pid),
                "the watcher found another process"
            );
            Ok(())
        })
        .await;
        Ok("Found the stand-in in its pane.".into())
    }

    async fn read_environment(&mut self) -> Result<String> {
        let environment = Environment::of(self.pid).context("it cannot be read")?;
        ensure!(
            environment.get(TOKEN) == Some(self.token.as_ref()),
            "it lacks a variable that the stand-in was given"
        );
        self.until(async |trial| {
            ensure!(
                trial.session().await?.conversation.as_ref() == Some(&trial.conversation),
                "the watcher did not find the session file in CLAUDE_CONFIG_DIR"
            );
            Ok(())
        })
        .await;
        Ok("Read its variables, and through them its session file.".into())
    }

    async fn rearm(&mut self) -> Result<String> {
        self.until(async |trial| {
            trial.connected().await?;
            let servers = trial.scratch.status().await?.servers;
            let is_used = servers.iter().any(|server| server.feed == Some(trial.feed));
            ensure!(is_used, "the watcher could not use this feed");
            Ok(())
        })
        .await;
        let keys = claude::key_log(self.scratch.folder(), self.pid);
        ensure!(read(&keys).is_empty(), "it got keys while its link was up");
        fs::write(self.scratch.folder().join(claude::DROP_CUE), "")?;
        self.until(async |trial| {
            let session = trial.session().await?;
            ensure!(
                read(&keys).ends_with('\r'),
                "no command came: {}",
                session.detail
            );
            Ok(())
        })
        .await;
        self.until(async |trial| trial.connected().await).await;
        let keys = read(&keys);
        ensure!(
            keys == format!("\x1b[200~{COMMAND}\x1b[201~\r"),
            "it got the keys {keys:?}"
        );
        Ok(format!(
            "Its link dropped, it got only {COMMAND} and Enter, and the link came back."
        ))
    }

    async fn revive(&mut self) -> Result<String> {
        self.scratch.panekeep(&["keep", SESSION]).await?;
        self.end_and_await_return(Signal::KILL).await?;
        Ok("Killed, it came back with its conversation and its environment.".into())
    }

    /// Only a pane that panekeep has made keeps a status, so this follows a revival.
    async fn see_exit(&mut self) -> Result<String> {
        for (signal, story) in [
            (Signal::USR1, format!("exited with status {EXIT_STATUS}")),
            (Signal::KILL, format!("killed by signal {}", libc::SIGKILL)),
        ] {
            let earlier = self.scratch.journal().len();
            self.end_and_await_return(signal).await?;
            let journal = self.scratch.journal();
            let is_told = journal.get(earlier..).is_some_and(|it| it.contains(&story));
            ensure!(is_told, "the journal does not say \"{story}\"");
        }
        Ok(format!(
            "Saw status {EXIT_STATUS}, then signal {}, and revived it after each.",
            libc::SIGKILL
        ))
    }

    async fn end_and_await_return(&mut self, signal: Signal) -> Result<()> {
        let process = host::process(self.pid).context("the stand-in ended too soon")?;
        process.id.signal(signal);
        self.pid = self
            .until(async |trial| {
                let session = trial.session().await?;
                let pid = session.pid.filter(|&pid| pid != trial.pid);
                let is_back = session.reason == crate::code::Code::Connected
                    && session.conversation.as_ref() == Some(&trial.conversation);
                pid.filter(|_| is_back)
                    .with_context(|| format!("it has not come back: {}", session.detail))
            })
            .await;
        ensure!(
            read(&claude::token_log(self.scratch.folder(), self.pid)) == self.token,
            "it came back without its environment"
        );
        Ok(())
    }

    async fn connected(&self) -> Result<()> {
        let session = self.session().await?;
        ensure!(
            session.link == LinkState::Active,
            "its link is not up: {}",
            session.detail
        );
        Ok(())
    }

    /// The stand-in as the watcher sees it.
    async fn session(&self) -> Result<SessionView> {
        let status = self.scratch.status().await?;
        ensure!(status.watcher.running, "the watcher is not running");
        let mut sessions = status.sessions.into_iter();
        (sessions.find(|session| session.name == SESSION))
            .context("the watcher does not list the stand-in")
    }

    async fn until<T>(&mut self, attempt: impl AsyncFn(&Self) -> Result<T>) -> T {
        loop {
            match attempt(self).await {
                Ok(value) => {
                    self.obstacle = None;
                    return value;
                }
                Err(error) => self.obstacle = Some(error),
            }
            sleep(POLL).await;
        }
    }
}
