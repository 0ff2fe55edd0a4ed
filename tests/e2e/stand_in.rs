//! Sessions that play a recording, and the keys that they received.

use std::ops::Deref;
use std::os::unix::fs::symlink;
use std::path::Path;

use panekeep::screen::cast::{Cast, Event, event_line, header_line};

use crate::support::{PANEKEEP, Sandbox, corpus, eventually, has_findings};

pub const PASTE: &str = "\x1b[200~/remote-control\x1b[201~";
pub const REARM: &str = "\x1b[200~/remote-control\x1b[201~\r";
/// Recordings play without their pauses, so the wind-down is short too.
pub const SETTINGS: &str = "wind_down = '1s'\nrescan = '500ms'\n";
/// Longer than any wait that a watcher with these settings makes before it types.
pub const LONG_ENOUGH: u64 = 4000;
/// The key with which a test moves a recording of its own on.
pub const CUE: &str = "~";

/// Notes how it was started, and describes itself with the conversation that it was given, or the
/// one in `~/lands-in`.
pub const PRELUDE: &str = r#"env >~/environment.$$; echo "$*" >>~/launches
id=$(cat ~/lands-in 2>/dev/null || echo "$*" | grep -oE '[0-9a-f-]{36}')
mkdir -p ~/.claude/sessions
echo "{\"sessionId\": \"$id\", \"bridgeSessionId\": \"session_$$\"}" >~/.claude/sessions/$$.json"#;

pub struct Stage(Sandbox);

impl Stage {
    pub fn new() -> Self {
        let (stage, player) = (
            Self(Sandbox::new()),
            Path::new(PANEKEEP).with_file_name("examples/stand-in"),
        );
        assert!(
            player.exists(),
            "build the stand-in first: `cargo build --examples`"
        );
        for name in ["claude", "2.1.220", "node"] {
            symlink(&player, stage.path("bin").join(name)).unwrap();
        }
        stage.configure(SETTINGS);
        stage
    }

    /// One that launches [`Self::claude_with_files`], and revives it without a backoff.
    pub fn keeping(settings: &str) -> Self {
        let stage = Self::new();
        stage.configure(&format!(
            "{SETTINGS}claude = '~/claude'\nquick_death = 0\n{settings}"
        ));
        stage.claude_with_files();
        stage
    }

    /// The command that plays a recording of the newest release, and its size.
    pub fn player(&self, name: &str, recording: &str) -> (String, (usize, usize)) {
        let text =
            std::fs::read_to_string(corpus().join(format!("2.1.358/{recording}.cast"))).unwrap();
        self.player_of(name, &text)
    }

    pub fn player_of(&self, name: &str, recording: &str) -> (String, (usize, usize)) {
        let (size, stem) = (Cast::parse(recording).unwrap().size, stem(name));
        self.write(&format!("{stem}.cast"), recording);
        // The pause lets the test size the pane before the first frame.
        let command = format!(
            "sleep 0.3; exec claude {0}.cast {0}.keys 5",
            self.path(&stem).display()
        );
        (command, (size.cols(), size.rows()))
    }

    pub fn play(&self, name: &str, recording: &str) {
        let (command, size) = self.player(name, recording);
        self.new_session(name, size, &command);
    }

    /// A session whose link has failed, and that will come back if it gets the right keys.
    pub fn failed(&self, name: &str) {
        self.play(name, "rearm");
        self.await_text(name, "/rc failed");
    }

    /// A shell script that passes for Claude Code.
    pub fn impostor(&self, name: &str, size: (usize, usize), script: &str) {
        self.write(name, format!("{script}\nsleep 600; true"));
        self.new_session(
            name,
            size,
            &format!("exec bash -c 'exec -a claude bash ../../{name}'"),
        );
    }

    /// Makes `~/claude`, which keeps a session file and shows an idle prompt with the link up.
    pub fn claude_with_files(&self) {
        let recording = std::fs::read_to_string(corpus().join("2.1.358/rearm.cast")).unwrap();
        let first_frame: Vec<&str> = recording
            .lines()
            .take_while(|line| !line.contains(r#","m","#))
            .collect();
        self.write("home/shown.cast", first_frame.join("\n"));
        self.script(
            "home/claude",
            &format!("{PRELUDE}\nexec ~/../bin/claude ~/shown.cast ~/keys 5"),
        );
    }

    /// Runs `~/claude` on the user's own server, in a conversation that can be resumed.
    pub fn by_hand(&self, name: &str, conversation: &str) {
        self.write_transcript(conversation);
        self.new_session(
            name,
            (80, 24),
            &format!("sleep 0.3; exec ~/claude --resume {conversation}"),
        );
        let is_up = |it: &serde_json::Value| {
            it["conversation"] == conversation && it["composer"] == "empty"
        };
        assert!(
            eventually(|| self.status()["sessions"]
                .as_array()
                .unwrap()
                .iter()
                .any(is_up)),
            "{}",
            self.log()
        );
    }

    pub fn write_transcript(&self, conversation: &str) {
        self.write(
            &format!("home/.claude/projects/p/{conversation}.jsonl"),
            "{\"type\":\"user\"}\n",
        );
    }

    /// How often `~/claude` has been run.
    pub fn launch_count(&self) -> usize {
        self.read("home/launches").lines().count()
    }

    pub fn received(&self, name: &str) -> String {
        self.read(&format!("{}.keys", stem(name)))
    }

    #[track_caller]
    pub fn await_keys(&self, name: &str, keys: &str) {
        _ = eventually(|| self.received(name).len() >= keys.len());
        assert_eq!(self.received(name), keys, "{}", self.log());
    }

    #[track_caller]
    pub fn await_rearm(&self, name: &str) {
        self.await_keys(name, REARM);
        self.await_reason(name, "connected");
    }

    pub fn session_names(&self) -> String {
        String::from_utf8(
            self.try_tmux(&["list-sessions", "-F", "#{session_name}"])
                .stdout,
        )
        .unwrap()
        .trim()
        .replace('\n', " ")
    }
}

/// What draws a recording of the newest release on a blank screen, as it is at the first marker
/// with these findings.
pub fn frame(recording: &str, findings: &str) -> Vec<Event> {
    let text = std::fs::read_to_string(corpus().join(format!("2.1.358/{recording}.cast"))).unwrap();
    let cast = Cast::parse(&text).unwrap();
    let events = cast.events.into_iter().map(|(_, event)| event);
    let before = events.take_while(
        |event| !matches!(event, Event::Marker(marker) if has_findings(marker, findings)),
    );
    [Event::Resize(cast.size)]
        .into_iter()
        .chain(before)
        .collect()
}

pub fn awaits(keys: &str) -> Vec<Event> {
    vec![Event::Input(keys.into())]
}

/// A recording made of these parts, of which the first is a [`frame`].
pub fn splice(parts: &[Vec<Event>]) -> String {
    let Event::Resize(size) = parts[0][0] else {
        panic!("the first part must be a frame")
    };
    let events = parts.iter().flatten().map(|event| event_line(0.0, event));
    [header_line(size)]
        .into_iter()
        .chain(events)
        .collect::<Vec<_>>()
        .join("\n")
}

fn stem(name: &str) -> String {
    name.replace(|ch: char| !ch.is_ascii_alphanumeric(), "_")
}

impl Deref for Stage {
    type Target = Sandbox;

    fn deref(&self) -> &Sandbox {
        &self.0
    }
}
