//! Panes that replay recordings, with this program in the place of Claude Code.

use std::io::Write;
use std::ops::Deref;
use std::process::Stdio;
use std::time::{Duration, Instant};

use panekeep::screen::cast::{Cast, Event};
use serde_json::json;

use crate::support::{Running, Sandbox, corpus, eventually, pause};

const STREAM_BYTES_PER_SECOND: f64 = 15_000.0;
pub const CONVERSATION: &str = "11111111-1111-4111-8111-111111111111";

fn recording(scene: &str) -> Cast {
    let name = if scene == "idle" { "quotes" } else { scene };
    Cast::parse(&std::fs::read_to_string(corpus().join(format!("2.1.358/{name}.cast"))).unwrap())
        .unwrap()
}

/// `idle` is a full 200x50 screen, `stream` a reply that never ends, and any other a recording's
/// last frame.
pub fn play(scene: &str) {
    let (cast, mut out) = (recording(scene), std::io::stdout());
    let mut show = |text: &str| {
        out.write_all(text.as_bytes())
            .and_then(|()| out.flush())
            .unwrap()
    };
    let drawn = |event: &Event| match event {
        Event::Output(text) => Some(text.clone()),
        Event::Resize(_) => Some("\x1b[m\x1b[H\x1b[2J".into()),
        _ => None,
    };
    let chunks: Vec<String> = cast
        .events
        .iter()
        .filter_map(|(_, event)| drawn(event))
        .collect();
    let conversation = std::env::args()
        .skip_while(|word| word != "--resume")
        .nth(1)
        .unwrap_or(CONVERSATION.into());
    let bridge = ["idle", "stream"].contains(&scene).then_some("session_1");
    let status = if scene == "stream" { "busy" } else { "idle" };
    let file =
        json!({"sessionId": conversation, "status": status, "bridgeSessionId": bridge, "cwd": "/"});
    let path = format!(
        "{}/.claude/sessions/{}.json",
        std::env::var("HOME").unwrap(),
        std::process::id()
    );
    show(&format!("\x1b[H\x1b[2J{}", chunks.concat()));
    if scene == "idle" {
        let screen = cast.play(|_, _| {});
        let spare = screen
            .rows()
            .iter()
            .rev()
            .take_while(|row| row.end() == 0)
            .count();
        let cursor = screen.cursor().unwrap();
        let filler = format!("  {}\r\n", "x".repeat(196)).repeat(spare);
        show(&format!(
            "\x1b[m\x1b[H\x1b[{spare}L{filler}\x1b[{};{}H",
            cursor.row + spare + 1,
            cursor.col + 1
        ));
    }
    std::fs::write(path, file.to_string()).unwrap();
    let (started, mut sent) = (Instant::now(), 0.0);
    for chunk in chunks
        .iter()
        .cycle()
        .take(if scene == "stream" { usize::MAX } else { 0 })
    {
        std::thread::sleep(
            Duration::from_secs_f64(sent / STREAM_BYTES_PER_SECOND)
                .saturating_sub(started.elapsed()),
        );
        // One write, as Claude Code makes it.
        rustix::io::write(std::io::stdout(), chunk.as_bytes()).unwrap();
        sent += chunk.len() as f64;
    }
    std::thread::sleep(Duration::from_secs(3600));
}

pub struct Scene(Sandbox);

impl Scene {
    pub fn empty() -> Self {
        let sandbox = Sandbox::new();
        std::os::unix::fs::symlink(std::env::current_exe().unwrap(), sandbox.path("bin/claude"))
            .unwrap();
        sandbox.write(
            &format!("home/.claude/projects/p/{CONVERSATION}.jsonl"),
            "{\"type\":\"user\"}\n",
        );
        std::fs::create_dir(sandbox.path("home/.claude/sessions")).unwrap();
        Self(sandbox)
    }

    pub fn of(count: usize, scene: &str) -> Self {
        let this = Self::empty();
        this.add(count, scene);
        this
    }

    /// The sessions are called `SCENE0` and so on.
    pub fn add(&self, count: usize, scene: &str) {
        let (size, before) = (recording(scene).size, self.announced());
        for number in 0..count {
            self.new_session(
                &format!("{scene}{number}"),
                (size.cols(), size.rows()),
                &format!("sleep 0.2; exec claude {scene}"),
            );
        }
        assert!(eventually(|| self.announced() == before + count));
    }

    fn announced(&self) -> usize {
        std::fs::read_dir(self.path("home/.claude/sessions"))
            .unwrap()
            .count()
    }

    pub fn server(&self) -> u32 {
        self.tmux(&["display-message", "-p", "#{pid}"])
            .parse()
            .unwrap()
    }

    /// With the time from its start until its status has every link.
    pub fn start_watcher(&self, feed: &str) -> (Running, Duration) {
        let started = Instant::now();
        let watcher = Running(
            self.panekeep_command(&["watch", "--feed", feed])
                .stderr(Stdio::null())
                .spawn()
                .unwrap(),
        );
        let socket = self.path("home/pk/state/watcher.sock");
        while std::os::unix::net::UnixStream::connect(&socket).is_err() {
            std::thread::sleep(Duration::from_millis(1));
        }
        let is_known = |session: &&serde_json::Value| {
            session["link"] != "unknown" && session["composer"] != "absent"
        };
        assert!(eventually(|| self.status()["sessions"]
            .as_array()
            .unwrap()
            .iter()
            .filter(is_known)
            .count()
            == self.announced()));
        (watcher, started.elapsed())
    }

    /// From a letter's appearing in the composer of `idle0`, or going, until `await_composer` has
    /// learnt of it.
    pub fn delays(&self, await_composer: impl Fn(&str)) -> Vec<f64> {
        let mut terminal = std::fs::File::options()
            .write(true)
            .open(self.format("idle0", "#{pane_tty}"))
            .unwrap();
        let changes = [("\x1b[mx\x1b[K", "draft"), ("\x08\x1b[K", "empty")]
            .into_iter()
            .cycle()
            .take(200);
        let time = |(index, (output, composer)): (usize, (&str, &str))| {
            pause(20 + index as u64 % 23);
            let started = Instant::now();
            terminal.write_all(output.as_bytes()).unwrap();
            await_composer(composer);
            millis(started.elapsed())
        };
        changes.enumerate().map(time).collect()
    }

    /// The median, in milliseconds.
    pub fn time(&self, runs: usize, arguments: &[&str]) -> f64 {
        let run = |_| {
            let (mut command, started) = (self.panekeep_command(arguments), Instant::now());
            let output = command.stdout(Stdio::null()).output().unwrap();
            // `doctor` finds problems here.
            assert!(
                output.status.success() || arguments[0] == "doctor",
                "{arguments:?}: {output:?}"
            );
            millis(started.elapsed())
        };
        percentile((0..runs).map(run).collect(), 50)
    }
}

impl Deref for Scene {
    type Target = Sandbox;

    fn deref(&self) -> &Sandbox {
        &self.0
    }
}

pub fn millis(duration: Duration) -> f64 {
    duration.as_secs_f64() * 1000.0
}

pub fn percentile(mut values: Vec<f64>, percent: usize) -> f64 {
    values.sort_by(f64::total_cmp);
    values[(values.len() * percent).div_ceil(100) - 1]
}
