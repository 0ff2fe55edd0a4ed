use std::path::PathBuf;
use std::time::Duration;

use clap::{Parser, Subcommand};

use crate::store::Settings;
use crate::tmux::tap::HELPER_COMMAND;

/// Keeps Claude Code's Remote Control link alive in tmux, without typing at the wrong moment.
#[derive(Parser)]
#[command(version)]
pub struct Args {
    #[command(subcommand)]
    pub command: Option<Command>,
    #[command(flatten)]
    pub options: Options,
}

#[derive(clap::Args)]
pub struct Options {
    /// Show what would be done. Sends no key, and changes nothing in tmux or on disk
    #[arg(long, global = true)]
    pub dry_run: bool,
    /// Print JSON
    #[arg(long, global = true)]
    pub json: bool,
    /// Only this tmux server: a name as for `tmux -L`, or a path. Repeat it for more; `all` adds those found anyway
    #[arg(long, global = true, value_name = "NAME|PATH")]
    pub socket: Vec<PathBuf>,
    /// How to follow panes. `auto` uses control mode where that cannot crash tmux (3.8 and later)
    #[arg(long, global = true, value_parser = ["auto", "control", "tap"])]
    pub feed: Option<String>,
}

#[derive(Subcommand)]
pub enum Command {
    /// Show every session, and why panekeep is or is not acting (the default)
    #[command(visible_alias = "ls")]
    Status,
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
    Rearm {
        /// A name from `status`, or a pane such as %3
        name: String,
    },
    /// Leave a session alone
    Pause {
        /// A name from `status`, or a pane such as %3
        name: String,
        /// Such as 30m or 2h. Without it, until `unpause`
        #[arg(value_parser = Settings::parse_duration)]
        duration: Option<Duration>,
    },
    /// End a pause
    Unpause {
        /// A name from `status`, or a pane such as %3
        name: String,
    },
    /// Record a pane as asciicast v2, with each reading as a marker, until Ctrl+C. The file holds the conversation
    Record {
        /// A name from `status`, or a pane such as %3
        pane: String,
        /// Must not exist yet
        file: PathBuf,
        /// Stop after this long
        #[arg(long, value_parser = Settings::parse_duration)]
        duration: Option<Duration>,
    },
    #[command(name = HELPER_COMMAND, hide = true)]
    HandOverPipe { socket: PathBuf, ticket: u64 },
}
