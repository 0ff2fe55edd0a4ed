//! `doctor`: everything that could stop panekeep from doing its job, each with its fix.

use std::collections::BTreeMap;
use std::io::ErrorKind;
use std::path::Path;
use std::process::Command;

use anstyle::AnsiColor;
use anyhow::Result;
use serde::Serialize;

use super::args::Options;
use super::{output, status};
use crate::claude::session_file::release;
use crate::claude::{self, TESTED_RELEASES};
use crate::host;
use crate::host::program::{ANSWER_TIME, output_within};
use crate::policy::News;
use crate::report::{Alert, Channel, Snapshot};
use crate::rivals::Rival;
use crate::service;
use crate::store::{Paths, Records, Settings};
use crate::text::{printable, shell_word};
use crate::tmux::{Feed, Version};
use crate::watcher::Alerts;

const CANNOT_RUN: &str = "It cannot be run.";

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
enum Level {
    Ok,
    Note,
    Problem,
}

#[derive(Serialize)]
struct Finding {
    level: Level,
    check: &'static str,
    detail: String,
    fix: Option<String>,
}

#[derive(Default)]
struct Findings(Vec<Finding>);

pub async fn run(sends_alert: bool, options: &Options) -> Result<bool> {
    let (mut findings, paths) = (Findings::default(), Paths::find()?);
    match options.settings() {
        Err(error) => findings.problem(
            "settings",
            format!("{error:#}"),
            "Correct it. `panekeep config --template` lists every setting.",
        ),
        Ok(settings) => {
            findings.ok("settings", format!("{} changed from the defaults.", settings.sources.len()));
            let installed = findings.check_programs(&settings);
            match status::fetch(options).await {
                Ok(snapshot) => {
                    findings.check_service(&snapshot);
                    findings.check_servers(&snapshot, &paths);
                    findings.check_sessions(&snapshot, &installed);
                }
                Err(error) => {
                    findings.problem("watcher", format!("{error:#}"), "Run `panekeep enable`, which starts it afresh.")
                }
            }
            findings.check_alerts(&settings, &Alerts::load(&paths), sends_alert && !options.dry_run).await;
        }
    }
    findings.check_records(&paths);
    for (rival, stop) in Rival::active() {
        findings.problem(
            "other tools",
            format!("{rival} is still active, and two watchdogs on one pane garble each other."),
            stop,
        );
    }
    let is_well = findings.0.iter().all(|finding| finding.level != Level::Problem);
    if options.json {
        output::json(&serde_json::json!({"ok": is_well, "findings": findings.0}))?
    } else {
        output::line(findings.render())?
    }
    Ok(is_well)
}

fn can_run(command: &[String]) -> bool {
    command.first().is_some_and(|program| host::Environment::ours().find(Path::new(program)).is_some())
}

/// What it prints, or else a sentence on why it did not.
fn version_of(program: &Path, flag: &str) -> Result<String, String> {
    match output_within(Command::new(program).arg(flag), ANSWER_TIME) {
        Ok(output) if output.status.success() => Ok(String::from_utf8_lossy(&output.stdout).trim().into()),
        Err(error) if error.kind() == ErrorKind::TimedOut => {
            Err(format!("`{} {flag}` gave {error}.", program.display()))
        }
        _ => Err(CANNOT_RUN.into()),
    }
}

impl Findings {
    fn ok(&mut self, check: &'static str, detail: impl Into<String>) {
        self.0.push(Finding { level: Level::Ok, check, detail: detail.into(), fix: None });
    }

    fn note(&mut self, check: &'static str, detail: impl Into<String>, fix: impl Into<String>) {
        self.0.push(Finding { level: Level::Note, check, detail: detail.into(), fix: Some(fix.into()) });
    }

    fn problem(&mut self, check: &'static str, detail: impl Into<String>, fix: impl Into<String>) {
        self.0.push(Finding { level: Level::Problem, check, detail: detail.into(), fix: Some(fix.into()) });
    }

    /// Returns the release of Claude Code that is installed.
    fn check_programs(&mut self, settings: &Settings) -> Vec<u32> {
        match version_of(&settings.tmux, "-V") {
            Ok(version) if Version::parse(version.trim_start_matches("tmux ")).is_none_or(Version::is_supported) => {
                self.ok("tmux", version)
            }
            Ok(found) | Err(found) => {
                self.problem("tmux", found, "Install tmux 3.2 or later, or set `tmux` to its path.")
            }
        }
        if version_of(Path::new("curl"), "--version").is_err() {
            self.problem(
                "curl",
                "It is missing, so the network is not checked and no alert can leave this machine.",
                "Install curl.",
            );
        }
        let (installed, complaint) = match version_of(&settings.claude, "--version") {
            Ok(version) => (version, CANNOT_RUN.into()),
            Err(complaint) => (String::new(), complaint),
        };
        let (oldest, newest) = (TESTED_RELEASES[0], TESTED_RELEASES[TESTED_RELEASES.len() - 1]);
        match release(&installed) {
            found if found.is_empty() => self.problem("claude", complaint, "Install Claude Code, or set `claude` to its path."),
            found if (release(oldest)..=release(newest)).contains(&found) => self.ok("claude", &installed),
            _ => self.note(
                "claude",
                format!("{installed} is outside the releases tested, {oldest} to {newest}. A screen that cannot be read is left alone."),
                "Update whichever of the two is older. `panekeep explain NAME` shows how a screen is read.",
            ),
        }
        release(&installed)
    }

    fn check_service(&mut self, snapshot: &Snapshot) {
        let (manager, watcher, enable) = (service::manager(), &snapshot.watcher, "Run `panekeep enable`.");
        let ours = std::env::current_exe().ok().and_then(|program| host::file_identity(&program));
        match watcher.pid {
            None => self.problem("watcher", "None is running, so nothing is re-armed or revived.", enable),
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
        match (manager.is_enabled(), manager.missing_linger().filter(|_| !host::has_desktop())) {
            (false, _) => self.note("service", "Nothing starts the watcher after a reboot.", enable),
            (true, Some(command)) => self.problem("service", "It stops when you log out.", command),
            (true, None) => self.ok("service", "Enabled."),
        }
    }

    fn check_servers(&mut self, snapshot: &Snapshot, paths: &Paths) {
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
                    if !is_ours && !Version::parse(version).is_some_and(Version::survives_control_clients) =>
                {
                    self.note(
                        "server",
                        format!("{socket} has a control client, with which tmux {version} can crash."),
                        "Set `feed` to \"auto\".",
                    );
                }
                (_, feed) => self.ok(
                    "server",
                    format!("{socket}: tmux {version}, {} feed.", feed.map_or("no".into(), |feed| feed.to_string())),
                ),
            }
        }
    }

    fn check_sessions(&mut self, snapshot: &Snapshot, installed: &[u32]) {
        let mut by_conversation = BTreeMap::<&str, Vec<&str>>::new();
        for session in &snapshot.sessions {
            let (name, word) = (&session.name, shell_word(&session.name));
            if session.needs_you {
                self.problem("session", format!("{name} needs you ({}).", session.reason), &session.detail);
            } else if session.hold.as_ref().is_some_and(|hold| hold.reason == "unreadable") {
                let fix = format!(
                    "See `panekeep screen {word}`. If it is an ordinary prompt, report it with `panekeep record`."
                );
                self.problem(
                    "session",
                    format!("{name}'s screen cannot be read, so its link could not be re-armed."),
                    fix,
                );
            }
            if let Some(version) = session.claude.as_ref().filter(|version| release(version).as_slice() < installed) {
                let fix = if session.kept {
                    "Run `panekeep restart --outdated`."
                } else {
                    "Quit it, and run `claude --resume`."
                };
                self.note("session", format!("{name} still runs Claude Code {version}."), fix);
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

    fn check_records(&mut self, paths: &Paths) {
        for (name, record) in Records::new(paths).load_all() {
            // A damaged one is reported among the sessions.
            let Ok(record) = record else { continue };
            let fix = format!("Restore it, or run `panekeep rm {}`.", shell_word(&name));
            if !record.recipe.folder.is_dir() {
                self.problem("kept", format!("{name}'s folder, {}, is missing.", record.recipe.folder.display()), fix);
            } else if record.had_message && record.resumable().is_none() {
                self.problem(
                    "kept",
                    format!("{name}'s transcript is missing from {}.", record.recipe.files.display()),
                    fix,
                );
            } else if claude::trust::will_ask(&record.recipe.folder, &host::Environment::ours())
                && record.recipe.config_dir.is_none()
            {
                self.note(
                    "kept",
                    format!("{name} will stop at the question of trust when it is revived."),
                    "Run `claude` in its folder once, and answer it.",
                );
            } else {
                self.ok("kept", format!("{name} can be revived."));
            }
        }
    }

    async fn check_alerts(&mut self, settings: &Settings, stored: &Alerts, sends: bool) {
        let channels: Vec<Channel> = Channel::all_in(&settings.channels).collect();
        if channels.iter().all(|&channel| channel == Channel::Desktop) {
            let fix = "Set `ntfy_url`, `webhook_url` or `alert_command`. On a terminal, `panekeep enable` offers ntfy.";
            let report = if sends && channels.is_empty() { Self::problem } else { Self::note };
            report(self, "alerts", "No alert leaves this machine.", fix);
        }
        let alert = Alert::new(News::Test, "panekeep", "test", "Alerts reach you.");
        for channel in channels {
            match if sends { Some(channel.deliver(&alert, &settings.channels).await) } else { None } {
                Some(Err(error)) => self.problem(
                    "alerts",
                    format!("{channel:?}: {error:#}"),
                    "Check that channel's setting with `panekeep config`.",
                ),
                Some(Ok(())) => self.ok("alerts", format!("{channel:?}: a test was sent.")),
                None if stored.backlog(channel) > 0 => self.problem(
                    "alerts",
                    format!("{channel:?} has {} undelivered.", stored.backlog(channel)),
                    "`panekeep logs` says why, and `panekeep doctor --alert` tests it.",
                ),
                None if channel == Channel::Command && !can_run(&settings.channels.command) => {
                    self.problem("alerts", "The command cannot be found.", "Give its full path in `alert_command`.")
                }
                None => self.ok("alerts", format!("{channel:?} is on. `--alert` tests it.")),
            }
        }
    }

    fn render(&self) -> String {
        let line = |finding: &Finding| {
            let (label, colour) = match finding.level {
                Level::Ok => ("ok", AnsiColor::Green),
                Level::Note => ("note", AnsiColor::Yellow),
                Level::Problem => ("problem", AnsiColor::Red),
            };
            let (style, fix) =
                (colour.on_default(), finding.fix.as_ref().map(|fix| format!("\n{:21}{}", "", printable(fix))));
            format!(
                "{style}{label:<9}{style:#}{:<12}{}{}",
                finding.check,
                printable(&finding.detail.replace('\n', " ")),
                fix.unwrap_or_default()
            )
        };
        self.0.iter().map(line).collect::<Vec<_>>().join("\n")
    }
}
