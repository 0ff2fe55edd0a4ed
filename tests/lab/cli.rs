//! The lab's commands.

use std::fs::{self, File};
use std::io::{BufRead, BufReader, IsTerminal};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};
use clap::{Parser, Subcommand};
use panekeep::claude::TESTED_RELEASES;
use rustix::event::{PollFd, PollFlags, poll};
use rustix::io::retry_on_intr;
use rustix::process::{Pid, PidfdFlags, pidfd_open, setsid};

use crate::faults::{LinkFault, ModelFault};
use crate::folder::Folder;
use crate::install;
use crate::namespace::{self, Namespace};
use crate::service::{Listener, PHONE_PATH, PhoneMessage};

/// Runs real Claude Code with no account and no network, against a stand-in for its service.
#[derive(Parser)]
struct Arguments {
    /// The lab's folder. Keep the path short, because it holds sockets.
    folder: PathBuf,
    #[command(subcommand)]
    verb: Verb,
}

#[derive(Subcommand)]
enum Verb {
    /// Fill an empty folder and start the service
    Up {
        #[arg(long, value_name = "RELEASE", default_value = TESTED_RELEASES[TESTED_RELEASES.len() - 1])]
        claude: String,
        #[arg(long, value_name = "PROGRAM", default_value = "tmux")]
        tmux: PathBuf,
        /// Take the lab down when this process ends
        #[arg(long, value_name = "PID")]
        owner: Option<i32>,
    },
    /// Run a command inside, with none of your environment
    Run {
        #[arg(required = true, trailing_var_arg = true, allow_hyphen_values = true)]
        command: Vec<String>,
    },
    /// Choose how Remote Control is answered: up, drop, stall, offline, ineligible, stale,
    /// archived, silent, deaf or an HTTP status
    Link {
        state: LinkFault,
        /// Only for remote sessions with this title, until `up` is given for it
        #[arg(long)]
        title: Option<String>,
    },
    /// Choose how the model answers: up, limit, weekly or an HTTP status
    Model { state: ModelFault },
    /// Send a message from the phone to the newest remote session, and print that session's id
    Phone(PhoneMessage),
    /// End every process in the lab
    Down,
    #[command(hide = true)]
    Serve { owner: Option<i32> },
}

pub fn run() -> Result<()> {
    let Arguments { folder, verb } = Arguments::parse();
    if matches!(verb, Verb::Up { .. }) {
        fs::create_dir_all(&folder)?;
    }
    let folder = Folder::at(&folder)?;
    match verb {
        Verb::Up {
            claude,
            tmux,
            owner,
        } => up(&folder, &claude, &tmux, owner),
        Verb::Run { command } => run_inside(&folder, &command),
        Verb::Link { state, title } => state.store(&folder, title.as_deref()),
        Verb::Model { state } => state.store(&folder),
        Verb::Phone(message) => phone(&folder, &message),
        Verb::Down => Namespace::of(&folder)?.end_processes(),
        Verb::Serve { owner } => serve(folder, owner),
    }
}

fn up(folder: &Folder, release: &str, tmux: &Path, owner: Option<i32>) -> Result<()> {
    ensure!(
        fs::read_dir(folder.root())?.next().is_none(),
        "{} is not empty",
        folder.root().display()
    );
    folder.furnish(&install::claude(release)?, &install::on_path(tmux)?)?;
    let mut service = Command::new(std::env::current_exe()?);
    service
        .arg(folder.root())
        .arg("serve")
        .args(owner.map(|pid| pid.to_string()));
    service
        .env_clear()
        .current_dir("/")
        .stdin(Stdio::null())
        .stdout(Stdio::piped());
    let output = service
        .stderr(File::create(folder.path("service.log"))?)
        .spawn()?
        .stdout
        .context("no pipe")?;
    let is_ready = BufReader::new(output).lines().next().is_some();
    ensure!(
        is_ready,
        "the service did not start: {}",
        fs::read_to_string(folder.path("service.log"))?
    );
    Ok(())
}

fn run_inside(folder: &Folder, words: &[String]) -> Result<()> {
    Namespace::of(folder)?.enter()?;
    // Linux shares the processors out by session. Left in the tests' one, a watcher starves beside
    // thirty panes.
    if !std::io::stdin().is_terminal() {
        _ = setsid();
    }
    let mut command = Command::new(&words[0]);
    command
        .args(&words[1..])
        .env_clear()
        .envs(folder.environment())
        .current_dir(folder.path("home/proj"));
    Err(command.exec()).with_context(|| format!("cannot run {}", words[0]))
}

fn phone(folder: &Folder, message: &PhoneMessage) -> Result<()> {
    Namespace::of(folder)?.enter()?;
    let mut curl = Command::new("curl");
    curl.args([
        "--silent",
        "--show-error",
        "--max-time",
        "30",
        "--data-raw",
        &serde_json::to_string(message)?,
    ]);
    curl.arg(format!("https://api.anthropic.com{PHONE_PATH}"))
        .env_clear()
        .envs(folder.environment());
    let output = curl.output().context("the phone needs curl")?;
    ensure!(
        output.status.success(),
        "{}",
        String::from_utf8_lossy(&output.stderr)
    );
    let answer: serde_json::Value = serde_json::from_slice(&output.stdout)?;
    println!(
        "{}",
        answer["session"]
            .as_str()
            .context("there is no such remote session")?
    );
    Ok(())
}

fn serve(folder: Folder, owner: Option<i32>) -> Result<()> {
    setsid()?;
    // Before the runtime, because only a process with one thread can make a user namespace.
    namespace::create(&folder)?;
    if let Some(pid) = owner.and_then(Pid::from_raw) {
        let (owner, namespace) = (
            pidfd_open(pid, PidfdFlags::empty())?,
            Namespace::of(&folder)?,
        );
        std::thread::spawn(move || {
            _ = retry_on_intr(|| poll(&mut [PollFd::new(&owner, PollFlags::IN)], None));
            std::process::exit(namespace.end_processes().is_err().into())
        });
    }
    tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()?
        .block_on(async {
            let listener = Listener::bind(folder).await?;
            println!("ready");
            listener.serve().await
        })
}
