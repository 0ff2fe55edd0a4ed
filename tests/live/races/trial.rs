//! One race, in a pane of its own: staged, run and judged.

use std::fmt;
use std::fs::{self, File};
use std::io::Read;
use std::time::{Duration, Instant, SystemTime};

use panekeep::claude::COMMAND;
use rustix::fs::{CWD, Mode, mkfifoat};

use super::plan::{Intruder, Moment, Plan, Typing};
use crate::lab::Lab;
use crate::pane::Pane;
use crate::person::Person;
use crate::scenes::await_rest;
use crate::support::{eventually, kill, pause, target};

/// Longer than the watcher waits for any key of its own to show.
const AFTERMATH: u64 = 3000;

pub struct Trial<'a> {
    lab: &'a Lab,
    plan: &'a Plan,
    name: String,
    pane: Pane<'a>,
    pid: u64,
    person: Option<Person>,
}

pub struct Verdict {
    /// Each key that the watcher tried, in milliseconds after the intrusion.
    keys: Vec<String>,
    /// How many typed characters Claude Code dropped while it took the command, or else the harm
    /// done.
    pub swallowed: Result<usize, String>,
}

impl fmt::Display for Verdict {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "[{}] ", self.keys.join(", "))?;
        match &self.swallowed {
            Ok(0) => write!(out, "no harm"),
            Ok(count) => write!(out, "{count} swallowed after Enter"),
            Err(harm) => write!(out, "HARM: {harm}"),
        }
    }
}

impl<'a> Trial<'a> {
    /// Leaves the session paused, with its link down and ready for a re-arm.
    pub fn set_up(lab: &'a Lab, plan: &'a Plan) -> Self {
        let name = format!("race{}", plan.seed);
        let claude = format!(
            r#"claude --remote-control {name} --permission-mode default --allowedTools "Bash(cat:*)""#
        );
        lab.new_session(
            &name,
            (100, 30),
            &format!("bash --norc -ic '{claude}; exec bash --norc'"),
        );
        lab.await_connections(&name, 1);
        let pane = lab.pane(&name);
        pane.await_start();
        lab.await_reason(&name, "connected");
        lab.succeeds(&["pause", &name]);
        let person = matches!(plan.intruder, Intruder::Person(_))
            .then(|| Person::attach(lab, &name, (100, 30)));
        let trial = Self {
            lab,
            plan,
            pane,
            pid: lab.pid(&name),
            name,
            person,
        };
        match plan.intruder {
            Intruder::Turn => trial.stage_turn("think 1"),
            Intruder::Dialog => trial.stage_turn(&format!("run touch {}.approved", trial.name)),
            _ => {}
        }
        lab.drop_links(&[&trial.name]);
        let is_ready = || {
            let session = lab.session(&trial.name);
            session["url"].is_null() && session["hold"].is_null() && session["reason"] == "paused"
        };
        assert!(
            eventually(is_ready),
            "{:#}\n{}",
            lab.session(&trial.name),
            trial.pane.screen()
        );
        trial
    }

    /// Starts a background shell that ends when its pipe is opened.
    fn stage_turn(&self, script: &str) {
        let name = &self.name;
        mkfifoat(CWD, self.lab.path(&format!("home/proj/{name}")), Mode::RWXU).unwrap();
        self.pane.submit(&format!(
            r#"tool Bash {{"command":"cat {name}","description":"[[{script}]]","run_in_background":true}}"#
        ));
        self.lab.await_text(name, "● Done.");
        await_rest(self.lab, name);
    }

    pub fn run(self) -> Verdict {
        let intruded_at = self.race();
        pause(AFTERMATH);
        let keys = self.keys_since(intruded_at);
        let swallowed = self
            .judge()
            .map_err(|harm| format!("{harm}\n{}", self.pane.screen().trim_end()));
        self.lab
            .try_tmux(&["kill-session", "-t", &target(&self.name)]);
        Verdict { keys, swallowed }
    }

    fn race(&self) -> SystemTime {
        let lead = if let Moment::BeforeStart(millis) = self.plan.moment {
            millis
        } else {
            0
        };
        std::thread::scope(|scope| {
            scope.spawn(|| {
                pause(lead);
                let unpaused = self.lab.panekeep(&["unpause", &self.name]);
                // An exit can come first.
                assert!(
                    unpaused.code == Some(0) || matches!(self.plan.intruder, Intruder::Exit(_)),
                    "{}",
                    unpaused.stderr
                );
            });
            match self.plan.moment {
                Moment::BeforeStart(_) => {}
                Moment::AfterStart(millis) => pause(millis),
                Moment::AfterPaste(millis) => self.wait_from("Command", millis),
                Moment::AfterEnter(millis) => self.wait_from("Enter", millis),
            }
            self.intrude()
        })
    }

    /// Follows the log far more closely than `eventually` would.
    fn wait_from(&self, key: &str, millis: u64) {
        let (line, deadline) = (
            format!("{}: {key} Sent", self.name),
            Instant::now() + Duration::from_secs(60),
        );
        let (mut log, mut bytes) = (
            File::open(self.lab.path("panekeep.log")).unwrap(),
            Vec::new(),
        );
        while log.read_to_end(&mut bytes).unwrap() == 0
            || !String::from_utf8_lossy(&bytes).contains(&line)
        {
            assert!(
                Instant::now() < deadline,
                "no {line}:\n{}\n{}",
                self.pane.screen(),
                self.lab.log()
            );
            pause(1);
        }
        pause(millis);
    }

    /// When it began.
    fn intrude(&self) -> SystemTime {
        let (lab, name, began) = (self.lab, &self.name, SystemTime::now());
        let type_with = |typing: &Typing, press: &dyn Fn(char)| {
            for key in typing.text.chars() {
                press(key);
                pause(typing.gap_ms);
            }
        };
        match &self.plan.intruder {
            Intruder::Person(typing) => {
                type_with(typing, &|key| self.person.as_ref().unwrap().press(key))
            }
            Intruder::SendKeys(typing) => {
                type_with(typing, &|key| lab.keys(name, &["-l", &key.to_string()]))
            }
            Intruder::Turn | Intruder::Dialog => {
                fs::write(lab.path(&format!("home/proj/{name}")), "").unwrap()
            }
            Intruder::Resize(cols, rows) => {
                lab.tmux(&[
                    "resize-window",
                    "-t",
                    &target(name),
                    "-x",
                    &cols.to_string(),
                    "-y",
                    &rows.to_string(),
                ]);
            }
            Intruder::Exit(signal) => kill(self.pid, *signal),
        }
        began
    }

    fn keys_since(&self, intruded_at: SystemTime) -> Vec<String> {
        let (log, prefix) = (self.lab.log(), format!(" {}: ", self.name));
        let describe = |line: &str| {
            let key = line.split_once(&prefix)?.1;
            let at = humantime::parse_rfc3339(line.split(' ').next()?).ok()?;
            let millis = at.duration_since(intruded_at).map_or_else(
                |early| -early.duration().as_secs_f64(),
                |late| late.as_secs_f64(),
            ) * 1e3;
            (key.ends_with(" Sent") || key.ends_with(" Withheld"))
                .then(|| format!("{key} {millis:+.0}"))
        };
        log.lines().filter_map(describe).collect()
    }

    fn judge(&self) -> Result<usize, String> {
        let (lab, name) = (self.lab, &self.name);
        let mut swallowed = 0;
        match &self.plan.intruder {
            Intruder::Person(typing) | Intruder::SendKeys(typing) => {
                swallowed = self.judge_draft(&typing.text)?;
                // The person gives the draft up, and the re-arm must then go ahead.
                self.pane.send(&["C-u"]);
            }
            Intruder::Dialog => {
                let is_asking = eventually(|| self.pane.screen().contains("Do you want"));
                require(
                    !lab.path(&format!("home/proj/{name}.approved")).exists(),
                    "a command was approved",
                )?;
                require(is_asking, "the dialog was dismissed")?;
                require(
                    eventually(|| !self.pane.screen().contains("your message to answer")),
                    "the dialog is blocked",
                )?;
                self.pane.press("Escape");
            }
            Intruder::Exit(_) => {
                require(
                    eventually(|| self.pane.screen().contains("bash-")),
                    "no shell came",
                )?;
                return require(
                    !self.pane.screen().contains("bash: "),
                    "the shell ran something",
                )
                .map(|()| 0);
            }
            Intruder::Turn | Intruder::Resize(..) => {}
        }
        let is_back = || {
            let session = lab.session(name);
            lab.connections(name).len() == 2
                && session["reason"] == "connected"
                && session["hold"].is_null()
        };
        require(
            eventually(is_back),
            &format!("it did not recover: {}", lab.session(name)),
        )?;
        require(
            lab.events_of(name, "archived").is_empty(),
            "the remote session was archived",
        )
        .map(|()| swallowed)
    }

    /// Every typed character must be in the composer. Keys from `send-keys` cannot be delayed, and
    /// Claude Code clears the composer again just after it takes a command. That excuses one run of
    /// those, after a bare command.
    fn judge_draft(&self, typed: &str) -> Result<usize, String> {
        let mut missing = None;
        _ = eventually(|| {
            let draft = self.pane.draft().unwrap_or_default();
            let ran_bare = self
                .pane
                .screen()
                .lines()
                .any(|row| row == format!("❯ {COMMAND}"))
                && self.lab.connections(&self.name).len() == 2;
            missing = match draft.replacen(COMMAND, "", 1) == typed {
                true => Some(0),
                // A key that it read together with Enter survives, so the gap need not be at the
                // start.
                false => (0..=draft.len())
                    .filter_map(|kept| {
                        typed
                            .strip_prefix(draft.get(..kept)?)?
                            .strip_suffix(draft.get(kept..)?)
                    })
                    .find(|_| ran_bare && self.person.is_none())
                    .map(str::len),
            };
            missing.is_some()
        });
        missing.ok_or_else(|| {
            format!(
                "typed text was lost or submitted, leaving {:?}",
                self.pane.draft()
            )
        })
    }
}

fn require(holds: bool, harm: &str) -> Result<(), String> {
    if holds { Ok(()) } else { Err(harm.into()) }
}
