//! The variables that tell Claude Code where its files are, and those that it puts into the
//! environment of its tools.

use crate::host::Environment;

/// This variable moves the folder in which Claude Code keeps its files.
pub const CONFIG_DIR: &str = "CLAUDE_CONFIG_DIR";

/// A session that inherits these takes itself for part of another, and some turn its transcript
/// off.
const IDENTITY: &[&str] = &[
    "AI_AGENT",
    "CLAUDECODE",
    "CLAUDE_BG_",
    "CLAUDE_CODE_BRIDGE_",
    "CLAUDE_CODE_CHILD_",
    "CLAUDE_CODE_ENTRYPOINT",
    "CLAUDE_CODE_EXECPATH",
    "CLAUDE_CODE_MESSAGING_",
    "CLAUDE_CODE_OWN_RESTART",
    "CLAUDE_CODE_PERSONS_",
    "CLAUDE_CODE_RELAUNCH_",
    "CLAUDE_CODE_SESSION_",
    "CLAUDE_CODE_SSE_PORT",
    "CLAUDE_CODE_STARTER_",
    "CLAUDE_EFFORT",
    "CLAUDE_JOB_",
    "CLAUDE_PID",
];

pub fn remove_identity(environment: &mut Environment) {
    let is_from_a_tool = environment.get("CLAUDECODE").is_some();
    environment.retain(|name, value| {
        // Claude Code sets this so that its tools never wait in an editor.
        let is_tool_default = is_from_a_tool && name == "GIT_EDITOR" && value == "true";
        !is_tool_default && !IDENTITY.iter().any(|start| name.starts_with(start))
    });
}
