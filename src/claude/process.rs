//! Finds the Claude Code process in a pane.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use super::session_file::{self, Loaded};
use crate::host::{self, Process, ProcessId};

/// Bounds the walk through a pane that runs a large build.
const MAX_PROCESSES: usize = 512;
const RUNTIMES: [&str; 3] = ["node", "nodejs", "bun"];
/// These have no composer. `remote-control` is a server with hotkeys of its own.
const SUBCOMMANDS: [&str; 13] = [
    "agents",
    "auth",
    "daemon",
    "doctor",
    "install",
    "mcp",
    "plugin",
    "plugins",
    "rc",
    "remote-control",
    "setup-token",
    "update",
    "upgrade",
];

#[derive(Clone, Debug, PartialEq)]
pub struct Claude {
    pub id: ProcessId,
    pub config_dir: PathBuf,
}

/// Where a process with these variables keeps its files.
pub fn config_dir(variable: impl Fn(&str) -> Option<OsString>) -> Option<PathBuf> {
    let set = |name| variable(name).filter(|value| !value.is_empty()).map(PathBuf::from);
    set("CLAUDE_CONFIG_DIR").or_else(|| Some(set("HOME")?.join(".claude")))
}

/// The one that keys would reach, if any; otherwise one that is suspended or in the background.
pub fn find(pane_pid: u32) -> Option<Claude> {
    let root = host::process(pane_pid)?;
    let mut queue = vec![root];
    let mut best: Option<((bool, bool), Claude)> = None;
    for index in 0..MAX_PROCESSES {
        let Some(&process) = queue.get(index) else { break };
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
        let children = host::children(process.id.pid).into_iter().filter_map(host::process);
        queue.extend(children.filter(|child| child.terminal == root.terminal));
    }
    best.map(|(_, claude)| claude)
}

fn identify(process: &Process) -> Option<(Claude, bool)> {
    let pid = process.id.pid;
    let arguments: Vec<String> = host::arguments(pid).iter().map(|arg| arg.to_string_lossy().into_owned()).collect();
    let (program, mut rest) = arguments.split_first()?;
    let is_runtime = RUNTIMES.contains(&file_name(program));
    let mut is_named = is_claude_name(program);
    if is_runtime && let Some(script) = rest.iter().position(|arg| !arg.starts_with('-')) {
        is_named = is_claude_name(&rest[script]) || rest[script].contains("/claude-code/");
        rest = &rest[script + 1..];
    }
    let config_dir = config_dir(|name| host::variable(pid, name))?;
    let config_dir = if config_dir.is_relative() { host::cwd(pid)?.join(config_dir) } else { config_dir };
    let has_file = match session_file::load(&config_dir, process.id) {
        Loaded::File(file) if !file.takes_keys => return None,
        Loaded::File(_) => true,
        Loaded::Torn | Loaded::Missing => false,
    };
    ((is_named || has_file) && has_composer(rest)).then_some((Claude { id: process.id, config_dir }, has_file))
}

fn file_name(path: &str) -> &str {
    Path::new(path).file_name().and_then(|name| name.to_str()).unwrap_or_default()
}

/// The native installer names the program after its version.
fn is_claude_name(path: &str) -> bool {
    let name = file_name(path);
    let is_version = name.split('.').count() == 3 && name.split('.').all(|part| part.parse::<u32>().is_ok());
    is_version || name == "claude" || name == "claude.exe"
}

fn has_composer(arguments: &[String]) -> bool {
    let mut options = arguments.iter().take_while(|arg| *arg != "--");
    !arguments.first().is_some_and(|first| SUBCOMMANDS.contains(&first.as_str()))
        && !options.any(|arg| arg == "-p" || arg == "--print")
}
