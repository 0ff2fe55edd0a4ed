use std::path::{Path, PathBuf};
use std::time::Duration;

use clap::{Parser, Subcommand};

use crate::claude::Mode;
use crate::core::Part;
use crate::host::login::PRINT_COMMAND;
use crate::remote::{Host, ssh};
use crate::report::RestartRule;
use crate::store::{Flags, Paths, Settings, parse_duration};
use crate::tmux::{exit_record, handover, tap};

/// Keeps Claude Code's Remote Control link alive in tmux, without typing at the wrong moment.
#[derive(Parser)]
#[command(version)]
pub(super) struct Args {
    #[command(subcommand)]
    pub command: Option<Command>,
    #[command(flatten)]
    pub options: Options,
}

#[derive(clap::Args)]
pub(super) struct Options {
    /// Show what would be done. Sends no key, and changes nothing in tmux or on disk
    #[arg(long, global = true)]
    pub dry_run: bool,
    /// Print JSON
    #[arg(long, global = true)]
    pub json: bool,
    /// Only this tmux server: a name as for `tmux -L`, or a path. Repeat it for more; `all` adds
    /// those found anyway
    #[arg(long, global = true, value_name = "NAME|PATH")]
    pub socket: Vec<PathBuf>,
    /// Run the command on this machine, over ssh. Folders and files are that machine's
    #[arg(long, global = true)]
    pub host: Option<Host>,
    /// How to follow panes. `auto` uses control mode where that cannot crash tmux (3.8 and later)
    #[arg(long, global = true, value_parser = ["auto", "control", "tap"])]
    pub feed: Option<String>,
    /// How often to look for sessions that no file event announced (the `rescan` setting)
    #[arg(long, global = true, value_name = "DURATION", value_parser = parse_duration)]
    pub interval: Option<Duration>,
    /// The language of the status [default: from the locale]
    #[arg(long, global = true, value_parser = ["en", "ja"])]
    pub lang: Option<String>,
}

impl Options {
    pub(super) fn flags(&self) -> Flags {
        let sockets: Vec<String> = self
            .socket
            .iter()
            .map(|socket| lasting_socket(socket))
            .collect();
        let flags = [
            ("feed", self.feed.as_deref().map(Into::into)),
            ("socket", (!sockets.is_empty()).then(|| sockets.into())),
            (
                "rescan",
                self.interval.map(|interval| interval.as_secs_f64().into()),
            ),
        ];
        flags
            .into_iter()
            .filter_map(|(key, value)| Some((key.to_owned(), value?)))
            .collect()
    }

    /// The same flags, for a watcher that we start.
    pub(super) fn words(&self) -> impl Iterator<Item = String> {
        let sockets = self
            .socket
            .iter()
            .map(|socket| format!("--socket={}", lasting_socket(socket)));
        let interval = self
            .interval
            .map(|interval| format!("--interval={}", interval.as_secs_f64()));
        self.feed
            .iter()
            .map(|feed| format!("--feed={feed}"))
            .chain(sockets)
            .chain(interval)
    }

    pub(super) fn is_japanese(&self) -> bool {
        let locale = || {
            ["LC_ALL", "LC_MESSAGES", "LANG"]
                .iter()
                .find_map(|name| std::env::var(name).ok().filter(|value| !value.is_empty()))
        };
        self.lang
            .clone()
            .or_else(locale)
            .is_some_and(|language| language.starts_with("ja"))
    }

    pub(super) fn settings(&self) -> anyhow::Result<Settings> {
        Settings::load(&Paths::find()?, &self.flags())
    }
}

/// A path that means the same from any folder.
fn lasting_socket(socket: &Path) -> String {
    let is_path = socket.to_string_lossy().contains('/');
    std::path::absolute(socket)
        .ok()
        .filter(|_| is_path)
        .unwrap_or_else(|| socket.into())
        .to_string_lossy()
        .into_owned()
}

#[derive(Subcommand)]
pub(super) enum Command {
    /// Show every session, and why panekeep is or is not acting (the default)
    #[command(visible_alias = "ls")]
    Status {
        /// Show this one in full, with what a revival would run and anything that would stop it
        name: Option<String>,
        /// Also ask every machine in the `hosts` setting
        #[arg(long, conflicts_with = "name")]
        all_hosts: bool,
        /// Exit with 1 if a session needs you
        #[arg(long)]
        check: bool,
    },
    /// Print a session's Remote Control address, and its QR code on a terminal
    Url {
        /// A name from `status`, or a pane such as %3
        name: String,
    },
    /// Watch every session, and re-arm links as they drop
    Watch,
    /// Re-arm whatever can be re-armed now, and exit
    Once,
    /// Show how a screen is read, with the rows behind each finding
    Explain {
        /// A session's name, a pane such as %3, a recording, or a file from `tmux capture-pane -p`
        #[arg(value_name = "PANE|NAME|FILE")]
        target: String,
    },
    /// Make a session's link anew, whatever its state. Skips the budget, never the safety gate
    #[command(mut_arg("all", |all| all.help("Every link that has failed, unless it is paused or someone ended it")))]
    Rearm(Targets),
    /// Carry on work that an error, a usage limit or a death has stopped. It spends your usage
    Continue {
        /// A name from `status`, or a pane such as %3
        name: String,
    },
    /// Add or remove the key binding that re-arms a link past a draft or a running turn
    Hotkey {
        /// Without it, show what is bound
        switch: Option<Switch>,
    },
    /// Leave a session alone
    #[command(override_usage = "panekeep pause [OPTIONS] <NAME...|--all> [DURATION]")]
    Pause {
        /// Names from `status`, or panes such as %3, and then a duration such as 30m or 2h. Without
        /// one, until `unpause`
        #[arg(value_name = "NAME", required_unless_present = "all")]
        names: Vec<String>,
        /// Every session that is kept or in tmux
        #[arg(long)]
        all: bool,
    },
    /// End a pause
    #[command(mut_arg("all", |all| all.help("Every session that is paused")))]
    Unpause(Targets),
    /// Record a pane as asciicast v2, with each reading as a marker, until Ctrl+C. The file holds
    /// the conversation
    Record {
        /// A name from `status`, or a pane such as %3
        pane: String,
        /// Must not exist yet
        file: PathBuf,
        /// Stop after this long
        #[arg(long, value_parser = parse_duration)]
        duration: Option<Duration>,
    },
    /// Start Claude Code with Remote Control on a tmux server of its own, and keep it alive
    New(New),
    /// Keep a session that is already running: if it dies, its conversation resumes
    Keep {
        /// A name from `status`, a pane or a pid. Without it, the session that this is run from
        #[arg(value_name = "PANE|PID")]
        target: Option<String>,
        #[command(flatten)]
        changes: ChangeOptions,
    },
    /// Change a kept session without ending it
    Edit {
        /// A kept session
        #[arg(value_name = "NAME")]
        target: String,
        #[command(flatten)]
        changes: ChangeOptions,
    },
    /// Put a session on this terminal
    Attach {
        /// Without it, pick from a list
        name: Option<String>,
    },
    /// Resume a kept session that is stopped
    #[command(mut_arg("all", |all| all.help("Every kept session that is down, unless it is paused or needs you")))]
    Start {
        #[command(flatten)]
        targets: Targets,
        /// Give it this shell's environment in place of its own
        #[arg(long, conflicts_with = "all")]
        with_env: bool,
    },
    /// End a kept session's process, and keep its conversation
    #[command(mut_arg("all", |all| all.help("Every kept session")))]
    Stop {
        #[command(flatten)]
        targets: Targets,
        /// Do not wait for a server's workers to finish their turns
        #[arg(long)]
        now: bool,
    },
    /// End a kept session's process once it is free, and resume it
    Restart {
        #[arg(required_unless_present = "outdated", conflicts_with = "outdated")]
        name: Option<String>,
        /// Do not wait for a turn, a draft or background work
        #[arg(long)]
        now: bool,
        /// Every kept session that runs an older Claude Code, one at a time
        #[arg(long)]
        outdated: bool,
    },
    /// Stop keeping a session, and print the way to resume it. Its process is left alone
    Rm { name: String },
    /// Drop the stopped sessions that have nothing left to resume
    Gc,
    /// Print a session's screen
    Screen { name: String },
    /// Submit text to a session when it is next idle, or press keys in its open menu
    Send {
        name: String,
        #[arg(required_unless_present = "keys", conflicts_with = "keys")]
        text: Option<String>,
        /// Up, Down, Left, Right, Tab, Space or Enter
        #[arg(long, num_args = 1.., value_name = "KEY")]
        keys: Vec<String>,
    },
    /// Run the watcher as a service, from now on and after each reboot
    #[command(visible_alias = "install")]
    Enable,
    /// Stop and remove the service. No session ends
    #[command(visible_alias = "uninstall")]
    Disable,
    /// Check everything that panekeep depends on, and say how to fix what is wrong
    Doctor {
        /// Also send a test alert on each channel
        #[arg(long)]
        alert: bool,
        /// Instead, try a re-arm and a revival on a stand-in, with no account and in a scratch
        /// folder
        #[arg(long, conflicts_with = "alert")]
        self_test: bool,
    },
    /// Open a live page for seeing and managing sessions
    Ui {
        /// Only print its address, which holds the key
        #[arg(long)]
        no_open: bool,
    },
    /// Show what was done or withheld, and why
    Logs(Logs),
    /// Show each setting and where it comes from, or change one
    Config {
        #[command(subcommand)]
        change: Option<ConfigChange>,
        /// Print a commented config.toml instead
        #[arg(long)]
        template: bool,
    },
    /// Take over the settings and sessions of cckeep, claude-rc and waterbear
    Import,
    #[command(flatten)]
    Generate(Generate),
    #[command(flatten)]
    Internal(Internal),
}

#[derive(clap::Args)]
pub(super) struct Targets {
    /// Names from `status`, or panes such as %3
    #[arg(value_name = "NAME", required_unless_present = "all")]
    pub names: Vec<String>,
    #[arg(long, conflicts_with = "names")]
    pub all: bool,
}

#[derive(Subcommand)]
pub(super) enum ConfigChange {
    /// Write a setting to config.toml, keeping its comments
    Set {
        /// A setting from `config`
        key: String,
        /// Such as 10m or '["a", "b"]'. With -, it is read from standard input
        #[arg(allow_hyphen_values = true)]
        value: String,
        // clap's own complaint would repeat these words, which may be part of a secret.
        #[arg(hide = true)]
        surplus: Vec<String>,
    },
    /// Remove a setting from config.toml, so that it has its default
    Unset {
        /// A setting from `config`
        key: String,
    },
}

#[derive(clap::Args)]
pub(super) struct Logs {
    /// Only this session
    pub name: Option<String>,
    /// Go on printing new entries
    #[arg(short, long)]
    pub follow: bool,
    /// Only this recent, such as 2h
    #[arg(long, value_name = "DURATION", value_parser = parse_duration)]
    pub since: Option<Duration>,
}

#[derive(Subcommand)]
pub(super) enum Generate {
    /// Print a shell's completions
    Completions { shell: clap_complete::Shell },
    /// Print the manual page
    Man {
        /// Write it to this folder instead, with a page for each command
        #[arg(long, value_name = "DIR")]
        dir: Option<PathBuf>,
    },
    /// Print the JSON schema of `status --json`
    Schema,
}

#[derive(clap::Args)]
pub(super) struct LauncherOptions {
    /// What to run in place of `claude`, such as "bwrap … claude" or "op run -- claude". Claude
    /// Code's arguments follow it
    #[arg(long, value_name = "CMD")]
    pub command: Option<String>,
    /// A file of NAME=value lines, read at each launch
    #[arg(long, value_name = "FILE")]
    pub env_file: Option<PathBuf>,
    /// Carry on work that has stopped, without being asked. It spends your usage [default: the
    /// `auto_continue` setting]
    #[arg(long, value_name = "true|false", num_args = 0..=1, require_equals = true, default_missing_value = "true", hide_possible_values = true)]
    pub auto_continue: Option<bool>,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub(super) enum Switch {
    On,
    Off,
}

#[derive(clap::Args)]
pub(super) struct New {
    /// Any text. The session is called by its slug
    pub name: String,
    /// The folder to work in [default: this one]
    pub dir: Option<PathBuf>,
    /// Do not attach
    #[arg(long)]
    pub detach: bool,
    /// Use the folder's kept session if it has one
    #[arg(long, conflicts_with_all = ["claude_args", "command", "env_file", "auto_continue"])]
    pub reuse: bool,
    /// For `contrib/claude.sh`: use the kept session that has the conversation which the arguments
    /// choose
    #[arg(long, hide = true, conflicts_with = "reuse")]
    pub rejoin: bool,
    #[command(flatten)]
    pub session: SessionOptions,
}

/// What `new`, `keep` and `edit` all take.
#[derive(clap::Args)]
pub(super) struct SessionOptions {
    /// What the phone shows. For a new session it is NAME
    #[arg(long, allow_hyphen_values = true)]
    pub title: Option<String>,
    /// The permission mode to launch it in
    #[arg(long)]
    pub mode: Option<Mode>,
    /// The first prompt
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    pub wake: Option<String>,
    /// A prompt for each time that the conversation is resumed
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    pub resume_wake: Option<String>,
    /// With `always`, it also comes back after you quit it. At first it is `on-failure`
    #[arg(long)]
    pub restart: Option<RestartRule>,
    #[command(flatten)]
    pub launcher: LauncherOptions,
    /// Passed to Claude Code, in place of any that it had
    #[arg(last = true)]
    pub claude_args: Vec<String>,
}

#[derive(clap::Args)]
pub(super) struct ChangeOptions {
    /// What to call it. Any text, of which the slug is used
    #[arg(long, value_name = "NEW_NAME")]
    pub name: Option<String>,
    /// Put these back to their defaults
    #[arg(long, value_name = "OPTION,...", value_delimiter = ',')]
    pub clear: Vec<Part>,
    #[command(flatten)]
    pub session: SessionOptions,
}

/// For tmux, the login shell, completions and `contrib/claude.sh` to run.
#[derive(Subcommand)]
pub(super) enum Internal {
    #[command(name = exit_record::HELPER_COMMAND, hide = true)]
    AwaitExit { pid: u32 },
    #[command(name = tap::HELPER_COMMAND, hide = true)]
    HandOverPipe { socket: PathBuf, ticket: u64 },
    #[command(name = handover::HELPER_COMMAND, hide = true)]
    BecomeSession { socket: PathBuf },
    #[command(name = crate::daemon::upkeep::watchdog::HELPER_COMMAND, hide = true)]
    GuardWatcher { pid: u32 },
    #[command(name = ssh::ENTRY_COMMAND, hide = true, subcommand)]
    OverSsh(super::over_ssh::Entry),
    #[command(name = PRINT_COMMAND, hide = true)]
    PrintEnvironment,
    #[command(hide = true)]
    SessionNames {
        #[arg(last = true)]
        words: Vec<String>,
    },
    #[command(hide = true)]
    IsInteractive {
        #[arg(last = true)]
        arguments: Vec<String>,
    },
}
