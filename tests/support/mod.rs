//! A private home and tmux server for one test.

// Each test binary uses its own part of this.
#![allow(dead_code)]

use std::ffi::OsString;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus, Output, Stdio};
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value;

pub const PANEKEEP: &str = env!("CARGO_BIN_EXE_panekeep");
/// Only bounds a failing test. Nothing here measures speed.
const PATIENCE: Duration = Duration::from_secs(60);

pub struct Sandbox {
    dir: tempfile::TempDir,
    /// Put before a command that must run inside the lab.
    pub launcher: Vec<OsString>,
}

impl Sandbox {
    pub fn new() -> Self {
        let sandbox = Self::empty();
        for folder in ["home/proj", "run", "bin"] {
            fs::create_dir_all(sandbox.path(folder)).unwrap();
        }
        std::os::unix::fs::symlink(tmux_program(), sandbox.path("bin/tmux")).unwrap();
        sandbox.configure("");
        sandbox
    }

    pub fn empty() -> Self {
        // A socket's path must be short.
        let parent = fs::canonicalize("/tmp").unwrap();
        Self {
            dir: tempfile::Builder::new()
                .prefix("pk")
                .tempdir_in(parent)
                .unwrap(),
            launcher: Vec::new(),
        }
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.dir.path().join(name)
    }

    pub fn read(&self, name: &str) -> String {
        String::from_utf8_lossy(&fs::read(self.path(name)).unwrap_or_default()).into_owned()
    }

    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), contents).unwrap();
    }

    /// A shell script that anyone may run.
    pub fn script(&self, name: &str, lines: &str) {
        self.write(&format!("{name}.text"), format!("#!/bin/sh\n{lines}\n"));
        // Not by our own descriptor, which a parallel test's child could inherit and so keep the
        // file busy.
        let mut install = self.command("install");
        assert!(
            install
                .arg(self.path(&format!("{name}.text")))
                .arg(self.path(name))
                .status()
                .unwrap()
                .success()
        );
    }

    pub fn configure(&self, settings: &str) {
        // Only the lab has a stand-in for the service, and no test may reach the real one.
        let check = if self.launcher.is_empty() && !settings.contains("reachability_url") {
            "reachability_url = 'off'"
        } else {
            ""
        };
        // A Mac always has a desktop, which would get the alerts and put off revivals.
        let no_desktop: String = [("alert_desktop", "false"), ("login_grace", "0")]
            .iter()
            .filter(|(key, _)| cfg!(target_os = "macos") && !settings.contains(key))
            .map(|(key, value)| format!("{key} = {value}\n"))
            .collect();
        self.write(
            "home/pk/config.toml",
            format!("{settings}\nkeep_awake = false\n{check}\n{no_desktop}"),
        );
    }

    /// With nothing of the caller's environment.
    pub fn command(&self, program: &str) -> Command {
        let mut command = Command::new(program);
        command
            .env_clear()
            .current_dir(self.path("home/proj"))
            .stdin(Stdio::null());
        command.env(
            "PATH",
            format!("{}:/usr/bin:/bin", self.path("bin").display()),
        );
        command
            .env("HOME", self.path("home"))
            .env("TMUX_TMPDIR", self.path("run"));
        command
            .env("SHELL", "/bin/sh")
            .env("TERM", "xterm-256color")
            .env("LANG", "C.UTF-8");
        command
    }

    pub fn launch(&self, program: &str) -> Command {
        let Some((launcher, arguments)) = self.launcher.split_first() else {
            return self.command(program);
        };
        let mut command = Command::new(launcher);
        command.args(arguments).arg(program).stdin(Stdio::null());
        command
    }

    pub fn try_tmux(&self, arguments: &[&str]) -> Output {
        self.command("tmux")
            .arg("-u")
            .args(arguments)
            .output()
            .unwrap()
    }

    #[track_caller]
    pub fn tmux(&self, arguments: &[&str]) -> String {
        let output = self.try_tmux(arguments);
        assert!(
            output.status.success(),
            "tmux {arguments:?}: {}",
            String::from_utf8_lossy(&output.stderr)
        );
        String::from_utf8_lossy(&output.stdout)
            .trim_end_matches('\n')
            .into()
    }

    pub fn new_session(&self, name: &str, (cols, rows): (usize, usize), command: &str) {
        let (cols, rows) = (cols.to_string(), rows.to_string());
        let mut tmux = self.launch("tmux");
        // With a status line, some versions make the pane one row shorter.
        tmux.args([
            "-f",
            "/dev/null",
            "start-server",
            ";",
            "set",
            "-g",
            "status",
            "off",
            ";",
        ]);
        tmux.args([
            "new-session",
            "-d",
            "-s",
            name,
            "-x",
            &cols,
            "-y",
            &rows,
            command,
        ]);
        // A server whose last session has just been killed takes the command, and exits.
        let mut said = String::new();
        let is_answered = eventually(|| {
            let output = tmux.output().unwrap();
            said = String::from_utf8_lossy(&output.stderr).into_owned();
            output.status.success() || {
                assert!(said.contains("server exited"), "{said}");
                false
            }
        });
        assert!(is_answered, "{said}");
        self.tmux(&[
            "resize-window",
            "-t",
            &target(name),
            "-x",
            &cols,
            "-y",
            &rows,
        ]);
    }

    pub fn screen(&self, session: &str) -> String {
        self.tmux(&["capture-pane", "-p", "-t", &target(session)])
    }

    pub fn format(&self, session: &str, format: &str) -> String {
        self.tmux(&["display-message", "-p", "-t", &target(session), format])
    }

    pub fn keys(&self, session: &str, keys: &[&str]) {
        self.tmux(&[&["send-keys", "-t", &target(session)], keys].concat());
    }

    #[track_caller]
    pub fn await_text(&self, session: &str, text: &str) {
        let found = eventually(|| self.screen(session).contains(text));
        assert!(
            found,
            "{session} never showed {text:?}:\n{}\n{}",
            self.screen(session),
            self.log()
        );
    }

    /// A real client on `session`, in a pane of a second server. What is sent to that pane is a
    /// person's typing.
    pub fn attach_person(&self, session: &str) {
        let socket = self.format(session, "#{socket_path}");
        self.open_client(&socket, session);
        assert!(eventually(
            || self.format(session, "#{session_attached}") == "1"
        ));
    }

    /// The same for the session that panekeep calls `name`, on whichever server it is.
    pub fn attach_person_to(&self, name: &str) {
        let session = self.session(name);
        let [socket, home] =
            ["socket", "tmux_session"].map(|field| session[field].as_str().unwrap());
        self.open_client(socket, home);
        assert!(eventually(|| self.people_at(name).len() == 1));
    }

    /// The terminals that are attached to the server of the session that panekeep calls `name`.
    pub fn people_at(&self, name: &str) -> Vec<String> {
        let terminals = self.tmux_of(name, &["list-clients", "-F", "#{client_tty}"]);
        terminals.split_whitespace().map(Into::into).collect()
    }

    fn open_client(&self, socket: &str, session: &str) {
        let attach = format!("env -u TMUX tmux -S {socket} attach -t '={session}'");
        self.tmux(&[
            "-S",
            self.path("person").to_str().unwrap(),
            "-f",
            "/dev/null",
            "new-session",
            "-d",
            &attach,
        ]);
    }

    /// tmux's prefix and then a key that is bound to nothing: activity that reaches no pane.
    pub fn person_presses_a_key(&self) {
        self.tmux(&[
            "-S",
            self.path("person").to_str().unwrap(),
            "send-keys",
            "C-b",
            "F11",
        ]);
    }

    pub fn panekeep_command(&self, arguments: &[&str]) -> Command {
        let mut command = self.command(PANEKEEP);
        command
            .env("PANEKEEP_HOME", self.path("home/pk"))
            .args(arguments);
        command
    }

    pub fn panekeep(&self, arguments: &[&str]) -> Ran {
        Ran::of(&mut self.panekeep_command(arguments))
    }

    /// Its output goes to [`Self::log`].
    pub fn spawn(&self, arguments: &[&str]) -> Running {
        let log = File::options()
            .create(true)
            .append(true)
            .open(self.path("panekeep.log"))
            .unwrap();
        let mut command = self.launch("env");
        command
            .arg(format!("PANEKEEP_HOME={}", self.path("home/pk").display()))
            .arg("PANEKEEP_LOG=debug");
        Running(
            command
                .arg(PANEKEEP)
                .args(arguments)
                .stdout(log.try_clone().unwrap())
                .stderr(log)
                .spawn()
                .unwrap(),
        )
    }

    pub fn watch(&self, feed: &str) -> Running {
        let watcher = self.spawn(&["watch", "--feed", feed]);
        assert!(
            eventually(|| self.status()["watcher"]["pid"] == watcher.0.id()),
            "{}",
            self.log()
        );
        watcher
    }

    /// Runs it where a session's process would: inside the lab, if there is one.
    pub fn panekeep_inside(&self, variables: &[&str], arguments: &[&str]) -> Ran {
        let mut command = self.launch("env");
        command
            .arg(format!("PANEKEEP_HOME={}", self.path("home/pk").display()))
            .args(variables)
            .arg(PANEKEEP);
        Ran::of(command.args(arguments))
    }

    #[track_caller]
    pub fn succeeds(&self, arguments: &[&str]) -> String {
        let ran = self.panekeep_inside(&[], arguments);
        assert_eq!(
            ran.code,
            Some(0),
            "{arguments:?}: {}{}\n{}{}",
            ran.stdout,
            ran.stderr,
            self.log(),
            self.journal()
        );
        ran.stdout
    }

    pub fn pid(&self, name: &str) -> u64 {
        self.session(name)["pid"]
            .as_u64()
            .unwrap_or_else(|| panic!("{name} has no process: {:#}", self.session(name)))
    }

    /// A tmux command for the server that a session is on.
    pub fn tmux_of(&self, name: &str, arguments: &[&str]) -> String {
        self.tmux(
            &[
                &["-S", self.session(name)["socket"].as_str().unwrap()],
                arguments,
            ]
            .concat(),
        )
    }

    pub fn log(&self) -> String {
        self.read("panekeep.log")
    }

    pub fn journal(&self) -> String {
        self.read("home/pk/state/journal.jsonl")
    }

    pub fn journal_entries(&self) -> Vec<Value> {
        // The last line may be half written.
        self.journal()
            .lines()
            .filter_map(|line| serde_json::from_str(line).ok())
            .collect()
    }

    pub fn status(&self) -> Value {
        self.panekeep(&["status", "--json"]).json()
    }

    /// Null if there is none of that name.
    pub fn session(&self, name: &str) -> Value {
        let status = self.status();
        status["sessions"]
            .as_array()
            .unwrap()
            .iter()
            .find(|session| session["name"] == name)
            .cloned()
            .unwrap_or_default()
    }

    #[track_caller]
    pub fn await_reason(&self, name: &str, reason: &str) {
        let found = eventually(|| self.session(name)["reason"] == reason);
        assert!(
            found,
            "{name} never had the reason {reason}: {:#}\n{}\n{}",
            self.session(name),
            self.panekeep(&["screen", name]).stdout,
            self.log() + &self.journal()
        );
    }
}

impl Drop for Sandbox {
    fn drop(&mut self) {
        // First the watcher that a command may have started, or it would bring the sessions back.
        let status = self.panekeep_command(&["status", "--json"]).output().ok();
        let watcher = status.and_then(|output| {
            serde_json::from_slice::<Value>(&output.stdout).ok()?["watcher"]["pid"].as_i64()
        });
        // A test may itself have stood in for the watcher.
        let watcher = watcher.filter(|&pid| pid != i64::from(std::process::id()));
        if let Some(pid) = watcher.and_then(|pid| Pid::from_raw(pid.try_into().ok()?)) {
            _ = kill_process(pid, Signal::KILL);
        }
        let own = fs::read_dir(self.path("home/pk/state/tmux"))
            .into_iter()
            .flatten()
            .flatten();
        let folders = fs::read_dir(self.path("run"))
            .into_iter()
            .flatten()
            .flatten();
        let folders =
            folders.filter(|folder| folder.file_name().to_string_lossy().starts_with("tmux-"));
        let sockets =
            folders.flat_map(|folder| fs::read_dir(folder.path()).into_iter().flatten().flatten());
        for socket in sockets
            .chain(own)
            .map(|socket| socket.path())
            .chain([self.path("person"), self.path("elsewhere")])
        {
            _ = self
                .command("tmux")
                .arg("-S")
                .arg(socket)
                .arg("kill-server")
                .output();
        }
    }
}

pub struct Ran {
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Ran {
    pub fn of(command: &mut Command) -> Self {
        let output = command.output().unwrap();
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Self {
            code: output.status.code(),
            stdout: text(output.stdout),
            stderr: text(output.stderr),
        }
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout)
            .unwrap_or_else(|error| panic!("{error}: {}{}", self.stdout, self.stderr))
    }
}

pub struct Running(pub Child);

impl Running {
    pub fn signal(&self, signal: Signal) {
        kill(self.0.id().into(), signal);
    }

    pub fn is_running(&mut self) -> bool {
        self.0.try_wait().unwrap().is_none()
    }

    /// Waits for it to end by itself.
    #[track_caller]
    pub fn code(&mut self) -> Option<i32> {
        assert!(eventually(|| !self.is_running()), "the command never ended");
        self.0.wait().unwrap().code()
    }

    pub fn end(mut self, signal: Signal) -> ExitStatus {
        self.signal(signal);
        self.0.wait().unwrap()
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        _ = self.0.kill();
        _ = self.0.wait();
    }
}

pub fn kill(pid: u64, signal: Signal) {
    kill_process(Pid::from_raw(pid.try_into().unwrap()).unwrap(), signal).unwrap();
}

pub fn target(session: &str) -> String {
    format!("={session}:")
}

#[must_use]
pub fn eventually(mut condition: impl FnMut() -> bool) -> bool {
    let deadline = Instant::now() + PATIENCE;
    while !condition() {
        if Instant::now() > deadline {
            return false;
        }
        pause(50);
    }
    true
}

pub fn pause(millis: u64) {
    std::thread::sleep(Duration::from_millis(millis));
}

/// `TEST_TMUX` picks another version.
pub fn tmux_program() -> PathBuf {
    let on_path = || {
        std::env::split_paths(&std::env::var_os("PATH")?)
            .map(|dir| dir.join("tmux"))
            .find(|path| path.is_file())
    };
    let program = std::env::var_os("TEST_TMUX")
        .map(PathBuf::from)
        .or_else(on_path);
    program
        .expect("these tests need tmux 3.2 or later: run `apt install tmux` or `brew install tmux`")
}

pub fn corpus() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("corpus")
}

/// Whether a recording's marker has each of these findings.
pub fn has_findings(marker: &str, wanted: &str) -> bool {
    wanted
        .split(' ')
        .all(|finding| marker.split(' ').any(|part| part == finding))
}

/// Makes a module that runs each of these functions once on each feed.
#[macro_export]
macro_rules! on_both_feeds {
    ($attributes:tt $($test:ident),+ $(,)?) => {$(
        mod $test {
            #[test]
            #$attributes
            fn control() {
                super::$test("control");
            }

            #[test]
            #$attributes
            fn tap() {
                super::$test("tap");
            }
        }
    )+};
}

/// The same cases on every run. `PROPTEST_CASES` asks for more.
pub fn seeded(cases: u32) -> proptest::test_runner::Config {
    proptest::test_runner::Config {
        cases: std::env::var("PROPTEST_CASES").map_or(cases, |cases| cases.parse().unwrap()),
        rng_seed: proptest::test_runner::RngSeed::Fixed(1),
        failure_persistence: None,
        ..Default::default()
    }
}
