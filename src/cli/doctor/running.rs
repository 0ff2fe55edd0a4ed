//! What is running now: the watcher, the tmux servers and the sessions.

use std::collections::BTreeMap;
use std::path::Path;

use super::Findings;
use crate::claude::session_file::release;
use crate::cli::hotkey;
use crate::code::Code;
use crate::report::Snapshot;
use crate::store::Paths;
use crate::text::shell_word;
use crate::tmux::{Feed, Version};
use crate::{host, service};

impl Findings {
    pub(super) fn check_service(&mut self, snapshot: &Snapshot) {
        let (manager, watcher, enable) = (
            service::manager(),
            &snapshot.watcher,
            "Run `panekeep enable`.",
        );
        let ours = std::env::current_exe()
            .ok()
            .and_then(|program| host::file_identity(&program));
        match watcher.pid {
            None => self.problem(
                "watcher",
                "None is running, so nothing is re-armed or revived.",
                enable,
            ),
            Some(pid) if watcher.other_version => {
                self.problem(
                    "watcher",
                    format!("Pid {pid} runs another version of panekeep than this one."),
                    enable,
                );
            }
            Some(_) if watcher.handover.is_some() => self.problem(
                "watcher",
watcher.handover.clone().unwrap_or_default(),
                "Install panekeep again if it does not start, or run `panekeep enable` to restart the watcher now.",
            ),
            Some(pid) if watcher.build != ours => {
                let program = watcher.program.as_deref().unwrap_or_default();
                self.problem(
                    "watcher",
                    format!(
                        "Pid {pid} runs another build than this one ({program}, version {}).",
                        watcher.version.as_deref().unwrap_or("unknown")
                    ),
                    enable,
                );
            }
            Some(pid) => self.ok("watcher", format!("Running (pid {pid}).")),
        }
        match (
            manager.is_enabled(),
            manager.missing_linger().filter(|_| !host::has_desktop()),
        ) {
            (false, _) => self.note(
                "service",
                "Nothing starts the watcher after a reboot.",
                enable,
            ),
            (true, Some(command)) => self.problem("service", "It stops when you log out.", command),
            (true, None) => self.ok("service", "Enabled."),
        }
    }

    pub(super) fn check_hotkey(&mut self, snapshot: &Snapshot) -> anyhow::Result<()> {
        for binding in hotkey::apply(None, snapshot, true)? {
            let file = binding.file.display();
            match (&binding.error, &binding.key) {
                (Some(error), _) => self.note(
                    "hotkey",
                    format!("{file}: {error}."),
                    "Correct it, then run `panekeep hotkey on`.",
                ),
                (None, Some(key)) => self.ok("hotkey", format!("{key}, in {file}.")),
                (None, None) => self.note(
                    "hotkey",
                    format!("{file} has none, so a draft or a turn holds up a re-arm."),
                    "Run `panekeep hotkey on`.",
                ),
            }
        }
        Ok(())
    }

    pub(super) fn check_servers(&mut self, snapshot: &Snapshot, paths: &Paths) {
        for server in &snapshot.servers {
            let (socket, version) = (&server.socket, server.tmux.as_deref().unwrap_or("?"));
            let is_ours = paths.owner_of(Path::new(socket)).is_some();
            match (&server.error, server.feed) {
                (Some(error), _) => self.problem(
                    "server",
                    format!("{socket}: {error}"),
                    format!("See whether `tmux -S {} ls` answers.", shell_word(socket)),
                ),
                (_, Some(Feed::Control))
                    if !is_ours
                        && !Version::parse(version)
                            .is_some_and(Version::survives_control_clients) =>
                {
                    self.note(
                        "server",
                        format!(
                            "{socket} has a control client, with which tmux {version} can crash."
                        ),
                        "Set `feed` to \"auto\".",
                    );
                }
                (_, feed) => self.ok(
                    "server",
                    format!(
                        "{socket}: tmux {version}, {} feed.",
                        feed.map_or("no".into(), |feed| feed.to_string())
                    ),
                ),
            }
        }
    }

    pub(super) fn check_sessions(&mut self, snapshot: &Snapshot, installed: &[u32]) {
        let mut by_conversation = BTreeMap::<&str, Vec<&str>>::new();
        for session in &snapshot.sessions {
            let (name, word) = (&session.name, shell_word(&session.name));
            if session.needs_you && session.reason != Code::Unreadable {
                self.problem(
                    "session",
                    format!("{name} needs you ({}).", session.reason),
                    &session.detail,
                );
            } else if session
                .hold
                .as_ref()
                .is_some_and(|hold| hold.reason == Code::Unreadable)
            {
                let fix = format!(
                    "See `panekeep screen {word}`. If it is an ordinary prompt, report it with `panekeep record`."
                );
                self.problem(
                    "session",
                    format!("{name}'s screen cannot be read, so its link could not be re-armed."),
                    fix,
                );
            }
            if let Some(version) = session
                .claude
                .as_ref()
                .filter(|version| release(version).as_slice() < installed)
            {
                let fix = if session.kept {
                    "Run `panekeep restart --outdated`."
                } else {
                    "Quit it, and run `claude --resume`."
                };
                self.note(
                    "session",
                    format!("{name} still runs Claude Code {version}."),
                    fix,
                );
            }
            if let (Some(conversation), Some(_)) = (&session.conversation, session.pid) {
                by_conversation.entry(conversation).or_default().push(name);
            }
        }
        for names in by_conversation.values().filter(|names| names.len() > 1) {
            self.problem(
                "session",
                format!("{} have the same conversation open.", names.join(" and ")),
                "Quit all but one.",
            );
        }
    }
}
