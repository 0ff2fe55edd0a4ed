//! Has a pane of ours write a file when its session is quit, so that this is known with no
//! watcher and after a reboot.

use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::time::Duration;

use super::guard::NOW;
use super::{PaneId, quote};
use crate::host;

/// The hidden subcommand that runs [`await_exit`].
pub const HELPER_COMMAND: &str = "await-exit";

pub struct ExitRecord {
    /// It is written when the session is quit.
    pub file: PathBuf,
    /// Our own binary.
    pub helper: PathBuf,
    /// The program has a quit's status after a signal too, so only an exit this soon after a
    /// person's key counts.
    pub needs_key_within: Option<Duration>,
}

impl ExitRecord {
    /// The commands that set this up for one pane. `then` runs after the file is written.
    pub(super) fn commands(&self, target: &str, then: Option<&str>) -> String {
        let in_format = |path: &[u8]| quote::in_bare_format(path);
        let file = quote::argument(in_format(self.file.as_os_str().as_bytes()));
        let write = format!(
            "set-buffer -b panekeep-quit quit ; save-buffer -b panekeep-quit {file} ; delete-buffer -b panekeep-quit"
        );
        let write = then.map_or(write.clone(), |then| format!("{write} ; {then}"));
        let follows_key = self.needs_key_within.map_or("1".into(), |span| {
            let since_key = format!("#{{e|-:{NOW},#{{session_activity}}}}");
            format!(
                "#{{&&:#{{session_attached}},#{{e|<:{since_key},{}}}}}",
                span.as_secs()
            )
        });
        let is_quit = quote::argument(format!(
            "#{{&&:#{{==:#{{pane_dead_status}},0}},{follows_key}}}"
        ));
        // Only a signal leaves focus reports on, and SIGTERM does not. Other ends leave last words.
        let was_cut_off = "#{?#{m/r:^(.|..|1[01].|12[0-7]|143)$,#{pane_dead_status}},0,1}";
        let hook = format!(
            "{} ; if-shell -F {is_quit} {}",
            end_focus_reports(None, was_cut_off),
            quote::argument(write)
        );
        let mut commands = format!(
            "set-hook -p -t {target} pane-died {}",
            quote::argument(hook)
        );
        // Before 3.6, tmux on Linux can miss an exit until another of its children ends. The helper
        // is that child.
        if let Some(helper) = shlex::bytes::try_quote(self.helper.as_os_str().as_bytes())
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
}

/// tmux 3.3 and 3.4 crash when they report a change of focus to a dead pane. This resets that
/// pane's modes if `condition` holds, which also clears its screen.
pub(super) fn end_focus_reports(pane: Option<PaneId>, condition: &str) -> String {
    // A hook has its own pane for a target.
    let target = pane.map_or(String::new(), |pane| format!(" -t {pane}"));
    let is_due = quote::argument(format!(
        "#{{&&:#{{m:3.[34]*,#{{version}}}},#{{&&:#{{pane_dead}},{condition}}}}}"
    ));
    format!(
        "if-shell -F{target} {is_due} {}",
        quote::argument(format!("send-keys -R{target}"))
    )
}

/// Runs in the helper, and returns a moment after the given process exits.
pub async fn await_exit(pid: u32) {
    if let Some(process) = host::process(pid) {
        process.id.exited().await;
    }
    tokio::time::sleep(Duration::from_millis(100)).await;
}
