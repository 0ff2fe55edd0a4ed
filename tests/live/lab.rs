//! Drives the lab: real Claude Code, sealed off, with a stand-in for its service.

use std::ops::Deref;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use panekeep::claude::TESTED_RELEASES;
use serde_json::Value;

use crate::support::{PANEKEEP, Sandbox, eventually, tmux_program};

pub const NEWEST: &str = TESTED_RELEASES[TESTED_RELEASES.len() - 1];

/// `TEST_CLAUDE` picks another release.
pub fn release() -> String {
    std::env::var("TEST_CLAUDE").unwrap_or_else(|_| NEWEST.into())
}

pub struct Lab(Sandbox);

/// Built here, because `cargo test --test live` builds no example. Run without cargo, it takes them
/// as they are.
pub fn example(name: &str) -> PathBuf {
    static BUILT: LazyLock<bool> = LazyLock::new(|| {
        let Some(mut cargo) = std::env::var_os("CARGO").map(Command::new) else {
            return true;
        };
        // Build scripts watch the variables that cargo gives a test, and would run again.
        let given = std::env::vars_os().map(|(name, _)| name).filter(|name| {
            ["CARGO_PKG_", "CARGO_MANIFEST_"]
                .iter()
                .any(|prefix| name.to_string_lossy().starts_with(prefix))
        });
        given.for_each(|name| _ = cargo.env_remove(name));
        cargo
            .args(["build", "--quiet", "--examples"])
            .args((!cfg!(debug_assertions)).then_some("--release"));
        cargo.status().unwrap().success()
    });
    assert!(*BUILT, "the examples do not build");
    Path::new(PANEKEEP).with_file_name("examples").join(name)
}

impl Lab {
    pub fn new() -> Self {
        Self::up(&release())
    }

    pub fn up(version: &str) -> Self {
        let mut sandbox = Sandbox::empty();
        sandbox.launcher = vec![example("lab").into(), sandbox.path("").into(), "run".into()];
        let lab = Self(sandbox);
        let owner = std::process::id().to_string();
        lab.order(&[
            "up",
            "--claude",
            version,
            "--tmux",
            tmux_program().to_str().unwrap(),
            "--owner",
            &owner,
        ]);
        lab.configure("");
        lab
    }

    pub fn order(&self, arguments: &[&str]) {
        assert!(
            Command::new(example("lab"))
                .arg(self.path(""))
                .args(arguments)
                .status()
                .unwrap()
                .success()
        );
    }

    /// Skips the confirmation that the first `/remote-control` opens.
    pub fn give_consent(&self) {
        self.write(
            "home/.claude.json",
            self.read("home/.claude.json")
                .replacen('{', r#"{"remoteDialogSeen":true,"#, 1),
        );
    }

    /// Starts a session whose remote title is its name, and waits for its link.
    pub fn start(&self, name: &str, size: (usize, usize), arguments: &str) {
        self.new_session(
            name,
            size,
            &format!("exec claude --remote-control {name} {arguments}"),
        );
        self.await_connections(name, 1);
        self.pane(name).await_start();
    }

    /// Makes each of these links fail for good, and restores its service as soon as it has.
    pub fn drop_links(&self, titles: &[&str]) {
        let drops = |title: &str| self.events_of(title, "dropped").len();
        let mut standing: Vec<(&str, usize)> =
            titles.iter().map(|&title| (title, drops(title))).collect();
        titles
            .iter()
            .for_each(|title| self.order(&["link", "drop", "--title", title]));
        let have_failed = eventually(|| {
            for (title, _) in standing.extract_if(.., |(title, earlier)| drops(title) > *earlier) {
                self.order(&["link", "up", "--title", title]);
            }
            standing.is_empty()
        });
        assert!(
            have_failed,
            "these links did not fail: {standing:?}\n{}",
            self.screen(standing[0].0)
        );
    }

    /// Answers every link's requests with this status until `has_failed`.
    pub fn fail_links(&self, status: &str, has_failed: impl FnMut() -> bool) {
        self.order(&["link", status]);
        assert!(
            eventually(has_failed),
            "the links did not fail:\n{}",
            self.log()
        );
        self.order(&["link", "up"]);
    }

    pub fn events(&self, kind: &str) -> Vec<Value> {
        let text = self.read("events.jsonl");
        text.lines()
            .filter(|line| line.contains(kind))
            .filter_map(|line| serde_json::from_str::<Value>(line).ok())
            .filter(|event| event["event"] == kind)
            .collect()
    }

    pub fn prompts(&self) -> Vec<String> {
        let mut prompts: Vec<String> = self
            .events("prompt")
            .iter()
            .map(|event| event["text"].as_str().unwrap().into())
            .collect();
        // Claude Code asks by itself for a recap, and for a caption of an agent's work.
        let own = ["The user stepped away", "Describe your most recent action"];
        prompts.retain(|prompt| !own.iter().any(|start| prompt.starts_with(start)));
        // A retry repeats its prompt.
        prompts.sort();
        prompts.dedup();
        prompts
    }

    /// Those of the first remote session with this title.
    pub fn events_of(&self, title: &str, kind: &str) -> Vec<Value> {
        let created = self.events("created");
        let Some(session) = created.iter().find(|event| event["title"] == title) else {
            return Vec::new();
        };
        self.events(kind)
            .into_iter()
            .filter(|event| event["session"] == session["session"])
            .collect()
    }

    /// When the service saw each connection.
    pub fn connections(&self, title: &str) -> Vec<f64> {
        self.events_of(title, "connected")
            .iter()
            .map(|event| event["at"].as_f64().unwrap())
            .collect()
    }

    #[track_caller]
    pub fn await_connections(&self, title: &str, count: usize) {
        let connected = eventually(|| self.connections(title).len() >= count);
        assert!(
            connected,
            "{title} did not connect {count} times:\n{}\n{}",
            self.screen(title),
            self.log()
        );
    }

    /// The times of the journal's entries for this session and event.
    pub fn journalled(&self, name: &str, event: &str) -> Vec<f64> {
        let entries = self
            .journal()
            .lines()
            .filter_map(|line| serde_json::from_str(line).ok())
            .collect::<Vec<Value>>();
        let times = entries
            .iter()
            .filter(|entry| entry["session"] == name && entry["event"] == event);
        let seconds = |entry: &Value| {
            humantime::parse_rfc3339(entry["time"].as_str()?)
                .ok()?
                .duration_since(std::time::UNIX_EPOCH)
                .ok()
        };
        times
            .map(|entry| seconds(entry).unwrap().as_secs_f64())
            .collect()
    }
}

impl Deref for Lab {
    type Target = Sandbox;

    fn deref(&self) -> &Sandbox {
        &self.0
    }
}

impl Drop for Lab {
    fn drop(&mut self) {
        _ = Command::new(example("lab"))
            .arg(self.path(""))
            .arg("down")
            .status();
    }
}
