//! What only WSL or macOS gets in the way of.

use std::path::Path;
use std::process::Command;

use super::Findings;
use crate::cli::service::{WSL_FIX, WSL_WARNING};
use crate::host;
use crate::host::program::{ANSWER_TIME, output_within};
use crate::report::{SessionView, Snapshot};

/// macOS asks the user before it lets a program into these.
const GUARDED_FOLDERS: [&str; 4] = [
    "Desktop",
    "Documents",
    "Downloads",
    "Library/Mobile Documents",
];
/// It fails if the keychain is locked or out of reach, and reads nothing that is in it.
const KEYCHAIN_TEST: &str = "security show-keychain-info";

impl Findings {
    pub(super) fn check_platform(&mut self, snapshot: &Snapshot, tmux: &Path) {
        if host::is_wsl() {
            self.note("wsl", WSL_WARNING, WSL_FIX);
        }
        if !host::can_see_shutdown() {
            self.note(
                "macos",
                "This Mac does not say when it shuts down, so a session that ends then can be taken for closed.",
                "After a restart, run `panekeep start NAME` for any that stays stopped.",
            );
        }
        if cfg!(target_os = "macos") {
            self.check_mac_access(
                &snapshot.sessions,
                tmux,
                &std::env::home_dir().unwrap_or_default(),
            );
        }
    }

    /// A session has the rights of its tmux server, which depend on who started that and whether
    /// they have logged out.
    fn check_mac_access(&mut self, sessions: &[SessionView], tmux: &Path, home: &Path) {
        let mut sockets: Vec<&String> = sessions
            .iter()
            .filter_map(|session| session.socket.as_ref())
            .collect();
        sockets.sort();
        sockets.dedup();
        for socket in sockets {
            if succeeds_on(tmux, socket, KEYCHAIN_TEST) == Some(false) {
                self.note(
                    "macos",
                    format!("Sessions on {socket} cannot open the keychain, so they may say \"Not logged in\"."),
                    "Run `security unlock-keychain` in a pane there, or start that server again from this Mac's own screen.",
                );
            }
        }
        for session in sessions.iter().filter(|session| session.kept) {
            let is_guarded = |cwd: &&String| {
                GUARDED_FOLDERS
                    .iter()
                    .any(|it| Path::new(cwd).starts_with(home.join(it)))
            };
            let Some(folder) = session.cwd.as_ref().filter(is_guarded) else {
                continue;
            };
            let can_read = session.socket.as_ref().and_then(|socket| {
                succeeds_on(
                    tmux,
                    socket,
                    &format!("ls {}", shlex::try_quote(folder).ok()?),
                )
            });
            let (name, fix) = (
                &session.name,
                "Move the folder, or give panekeep, tmux and claude Full Disk Access under Privacy & Security.",
            );
            match can_read {
                Some(false) => self.problem(
                    "macos",
                    format!("{name} is not allowed to read {folder}."),
                    fix,
                ),
                _ => self.note(
                    "macos",
                    format!("macOS may keep {name} out of {folder} when it is revived."),
                    fix,
                ),
            }
        }
    }
}

/// Has the server run a shell command, outside any pane. `None` if it does not answer.
fn succeeds_on(tmux: &Path, socket: &str, command: &str) -> Option<bool> {
    // tmux expands formats in the command.
    let command = format!("{} >/dev/null 2>&1", command.replace('#', "##"));
    let mut client = Command::new(tmux);
    client.args([
        "-S",
        socket,
        "if-shell",
        &command,
        "display-message -p true",
        "display-message -p false",
    ]);
    String::from_utf8_lossy(&output_within(&mut client, ANSWER_TIME).ok()?.stdout)
        .trim()
        .parse()
        .ok()
}

#[cfg(test)]
mod tests {
    use super::super::Level;
    use super::*;

    #[test]
    fn the_keychain_and_a_guarded_folder_are_tried_from_inside_the_sessions_server() {
        let dir = tempfile::tempdir_in("/tmp").unwrap();
        let (home, socket) = (dir.path(), dir.path().join("tmux").display().to_string());
        let folder = home.join("Documents/it's #{a}");
        let run = |line: &str| {
            let mut shell = Command::new("sh");
            shell
                .args(["-c", line])
                .current_dir(home)
                .env("HOME", home)
                .env("TMUX_TMPDIR", home)
                .env_remove("TMUX");
            assert!(shell.status().unwrap().success(), "{line}");
        };
        run(
            r#"printf '#!/bin/sh\ntest -e ~/unlocked\n' >security; chmod +x security
               PATH=$HOME:$PATH tmux -S "$HOME/tmux" -f /dev/null new-session -d 'sleep 60'"#,
        );
        let session = |cwd: &Path| SessionView {
            kept: true,
            socket: Some(socket.clone()),
            cwd: Some(cwd.display().to_string()),
            name: "api".into(),
            ..SessionView::default()
        };
        let found = || {
            let mut findings = Findings::default();
            findings.check_mac_access(
                &[session(&folder), session(&home.join("src"))],
                Path::new("tmux"),
                home,
            );
            findings
                .0
                .into_iter()
                .map(|it| (it.level, it.detail.contains("keychain")))
                .collect::<Vec<_>>()
        };
        let denied = found();
        std::fs::create_dir_all(&folder).unwrap();
        run("touch unlocked");
        let allowed = found();
        run(r#"tmux -S "$HOME/tmux" kill-server"#);
        assert_eq!(denied, [(Level::Note, true), (Level::Problem, false)]);
        assert_eq!(allowed, [(Level::Note, false)]);
    }
}
