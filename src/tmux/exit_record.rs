//! Has a server of ours write a file when its session is quit, so that this is known with no
//! watcher and after a reboot.

use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::time::Duration;

use super::quote;
use crate::host;

/// The hidden subcommand that runs [`await_exit`].
pub const HELPER_COMMAND: &str = "await-exit";

/// The commands that make one pane write `file` when it is quit. `helper` is our own binary.
pub(super) fn commands(target: &str, file: &Path, helper: &Path) -> String {
    let in_format = |path: &[u8]| quote::in_bare_format(path);
    let file = quote::argument(in_format(file.as_os_str().as_bytes()));
    let write = format!(
        "set-buffer -b panekeep-quit quit ; save-buffer -b panekeep-quit {file} ; delete-buffer -b panekeep-quit"
    );
    let hook = format!(
        "if-shell -F '#{{==:#{{pane_dead_status}},0}}' {}",
        quote::argument(write)
    );
    let mut commands = format!(
        "set-hook -p -t {target} pane-died {}",
        quote::argument(hook)
    );
    // Before 3.6, tmux on Linux can miss an exit until another of its children ends. The helper is
    // that child.
    if let Some(helper) = shlex::bytes::try_quote(helper.as_os_str().as_bytes())
        .ok()
        .filter(|_| cfg!(target_os = "linux"))
    {
        let line = [
            b"exec ",
            &in_format(&helper)[..],
            format!(" {HELPER_COMMAND} #{{pane_pid}}").as_bytes(),
        ]
        .concat();
        let start = quote::argument(format!(
            "if-shell -b -t {target} {} ''",
            quote::argument(line)
        ));
        commands += &format!(" ; if-shell -F '#{{m:3.[2-5]*,#{{version}}}}' {start}");
    }
    commands
}

/// Runs in the helper, and returns a moment after the given process exits.
pub async fn await_exit(pid: u32) {
    if let Some(process) = host::process(pid) {
        process.id.exited().await;
    }
    tokio::time::sleep(Duration::from_millis(100)).await;
}
