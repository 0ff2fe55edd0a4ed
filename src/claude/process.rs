//! Finds the Claude Code process in a pane.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::SystemTime;

use anyhow::{Context, Result};

use super::arguments::Arguments;
use super::environment::CONFIG_DIR;
use super::path_arguments::outside_worktree;
use super::session_file::{self, Driver, Loaded, SessionFile};
use super::{server, timing};
use crate::host::{self, Environment, Process, ProcessId};

/// Bounds the walk through a pane that runs a large build.
const MAX_PROCESSES: usize = 512;
const RUNTIMES: [&str; 3] = ["node", "nodejs", "bun"];

#[derive(Clone, Debug, PartialEq)]
pub struct Claude {
    pub id: ProcessId,
    pub config_dir: PathBuf,
}

/// Where a process with these variables keeps its files.
pub fn config_dir(environment: &Environment) -> Option<PathBuf> {
    let set = |name| environment.get(name).map(PathBuf::from);
    set(CONFIG_DIR).or_else(|| Some(set("HOME")?.join(".claude")))
}

/// The one that keys would reach, if any; otherwise one that is suspended or in the background.
pub fn find(pane_pid: u32) -> Option<Claude> {
    let root = host::process(pane_pid)?;
    let mut queue = vec![root];
    let mut best: Option<((bool, bool), Claude)> = None;
    for index in 0..MAX_PROCESSES {
        let Some(&process) = queue.get(index) else {
            break;
        };
        if let Some((claude, has_file)) = identify(&process) {
            // A wrapper can have Claude Code's name; only the real one has a session file.
            let rank = (process.is_foreground, has_file);
            if best.as_ref().is_none_or(|(best, _)| rank > *best) {
                best = Some((rank, claude));
            }
            if has_file {
                // Whatever runs below it is one of its tools.
                continue;
            }
        }
        let children = host::children(process.id.pid)
            .into_iter()
            .filter_map(host::process);
        queue.extend(children.filter(|child| child.terminal == root.terminal));
    }
    best.map(|(_, claude)| claude)
}

/// The arguments that a process was given after the program, or after its script, and whether that
/// is named like Claude Code.
pub fn command_line(pid: u32) -> Option<(Vec<String>, bool)> {
    let words: Vec<String> = host::arguments(pid)
        .iter()
        .map(|word| word.to_string_lossy().into_owned())
        .collect();
    let (program, rest) = words.split_first()?;
    Some(
        match rest
            .iter()
            .position(|word| !word.starts_with('-'))
            .filter(|_| RUNTIMES.contains(&file_name(program)))
        {
            Some(script) => (
                rest[script + 1..].into(),
                is_claude_name(&rest[script]) || rest[script].contains("/claude-code/"),
            ),
            None => (rest.into(), is_claude_name(program)),
        },
    )
}

impl Claude {
    /// Takes a process to be Claude Code, and finds where it would keep its files.
    pub fn assume(id: ProcessId) -> Option<Self> {
        let environment = Environment::of(id.pid)?;
        let config_dir = config_dir(&environment)?;
        Some(Self {
            id,
            config_dir: if config_dir.is_relative() {
                host::cwd(id.pid)?.join(config_dir)
            } else {
                config_dir
            },
        })
    }

    /// What to call a session that has no tmux session to be named after. None of it comes from the
    /// conversation.
    pub fn name(file: &SessionFile, arguments: &[String]) -> String {
        // Any other kind gets its arguments from Claude Code itself.
        let typed = Some(arguments).filter(|_| file.driver == Driver::Terminal);
        let folder = || {
            outside_worktree(Path::new(file.cwd.as_ref()?))
                .file_name()?
                .to_str()
                .map(Into::into)
        };
        typed
            .and_then(|words| Arguments::parse(words).name)
            .or_else(folder)
            .unwrap_or_else(|| "claude".into())
    }

    /// It has none once the process has ended.
    pub fn arguments(&self) -> Vec<String> {
        command_line(self.id.pid)
            .map(|(words, _)| words)
            .unwrap_or_default()
    }

    /// Its session file, or what stands for one in a server.
    pub fn load(&self) -> Loaded {
        match session_file::load(&self.config_dir, self.id) {
            Loaded::Missing => server::describe(self).map_or(Loaded::Missing, Loaded::File),
            loaded => loaded,
        }
    }

    pub fn file(&self) -> Option<SessionFile> {
        if let Loaded::File(file) = self.load() {
            Some(file)
        } else {
            None
        }
    }
}

/// Finds a command that a tool call of this conversation started around then, and that has outlived
/// its session's process.
pub fn find_tool_command(conversation: &str, called_at: SystemTime) -> Option<u32> {
    // A tool can start while the reply that calls it is still being written.
    let earliest = called_at.checked_sub(timing::REACTION)?;
    host::own_processes().into_iter().find(|&pid| {
        let started = host::process(pid).and_then(|process| process.id.start_time());
        let variables = started
            .filter(|&at| at >= earliest)
            .and_then(|_| Environment::of(pid));
        variables.is_some_and(|variables| {
            // What the revived session starts has the same conversation, and a parent that lives.
            let parent = variables
                .get("CLAUDE_PID")
                .and_then(|pid| pid.to_str()?.parse().ok());
            variables.get("CLAUDE_CODE_SESSION_ID") == Some(conversation.as_ref())
                && parent.map_or_else(
                    || enclosing(pid).is_none(),
                    |parent| host::process(parent).is_none(),
                )
        })
    })
}

/// The command that ends a background session. Its service would undo a signal.
pub fn stop_job(program: &Path, job: &str, config_dir: Option<&Path>) -> Command {
    let mut command = Command::new(program);
    command
        .args(["stop", job])
        .envs(config_dir.map(|dir| (CONFIG_DIR, dir)));
    command
        .stdin(Stdio::null())
        .stdout(Stdio::null())
        .stderr(Stdio::null());
    command
}

/// Finds the program that the `claude` setting names, or else the one that the session was last
/// started as.
pub fn find_program(
    setting: &Path,
    environment: &Environment,
    last_known: Option<&Path>,
) -> Result<PathBuf> {
    let found = [Some(setting), last_known]
        .into_iter()
        .flatten()
        .find_map(|program| environment.find(program));
    found.with_context(|| {
        format!(
            "cannot find `{}`; install Claude Code, or give its path in the `claude` setting",
            setting.display()
        )
    })
}

/// The nearest session that this process runs inside, or is.
pub fn enclosing(pid: u32) -> Option<Claude> {
    host::ancestry(pid)
        .filter_map(|process| Claude::assume(process.id))
        .find(|claude| claude.file().is_some())
}

fn identify(process: &Process) -> Option<(Claude, bool)> {
    let (arguments, is_named) = command_line(process.id.pid)?;
    let claude = Claude::assume(process.id)?;
    let file = claude.file();
    let takes_keys = file
        .as_ref()
        .is_none_or(|file| file.driver == Driver::Terminal)
        && Arguments::is_interactive(&arguments);
    let is_server = file
        .as_ref()
        .is_some_and(|file| file.driver == Driver::Server);
    (is_server || ((is_named || file.is_some()) && takes_keys)).then_some((claude, file.is_some()))
}

fn file_name(path: &str) -> &str {
    Path::new(path)
        .file_name()
        .and_then(|name| name.to_str())
        .unwrap_or_default()
}

/// The native installer names the program after its version.
pub fn is_claude_name(path: &str) -> bool {
    let name = file_name(path);
    let is_version =
        name.split('.').count() == 3 && name.split('.').all(|part| part.parse::<u32>().is_ok());
    is_version || name == "claude" || name == "claude.exe"
}
