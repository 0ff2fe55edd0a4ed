//! Which conversation comes back, with what, and which never does. The program here keeps Claude
//! Code's files.

use std::ops::Deref;

use panekeep::screen::Size;
use panekeep::screen::cast::{Event, event_line, header_line};
use rustix::process::Signal;
use serde_json::json;

use crate::keeping::CONVERSATION;
use crate::stand_in::{PRELUDE, Stage};
use crate::support::{Ran, Running, eventually, kill, pause, tmux_program};

const OTHER: &str = "22222222-2222-4222-8222-222222222222";

struct Keeping {
    // First, so that it has ended before the servers do.
    watcher: Running,
    stage: Stage,
}

impl Deref for Keeping {
    type Target = Stage;

    fn deref(&self) -> &Stage {
        &self.stage
    }
}

impl Keeping {
    /// Its sessions show an idle prompt with the link up.
    fn new(settings: &str) -> Self {
        let stage = Stage::new();
        stage.configure(&format!(
            "claude = '~/claude'\nquick_death = 0\nrescan = '500ms'\n{settings}"
        ));
        stage.claude_with_files();
        let keeping = Self {
            watcher: stage.watch("auto"),
            stage,
        };
        keeping.converse(CONVERSATION);
        keeping
    }

    fn converse(&self, conversation: &str) {
        self.write(
            &format!("home/.claude/projects/p/{conversation}.jsonl"),
            "{\"type\":\"user\"}\n",
        );
    }

    fn resume(&self, name: &str, conversation: &str) {
        self.succeeds(&["new", name, "--", "--resume", conversation]);
    }

    fn launches(&self) -> Vec<String> {
        self.read("home/launches").lines().map(Into::into).collect()
    }

    /// Kills the session, and returns the command line of the launch that follows.
    #[track_caller]
    fn revive(&self, name: &str) -> String {
        let count = self.launches().len();
        kill(self.pid(name), Signal::KILL);
        assert!(
            eventually(|| self.launches().len() > count),
            "{}{}",
            self.log(),
            self.journal()
        );
        self.await_reason(name, "connected");
        self.launches().remove(count)
    }

    fn describe(&self, pid: u64, file: serde_json::Value) {
        self.write(
            &format!("home/.claude/sessions/{pid}.json"),
            file.to_string(),
        );
    }

    /// A process in one of the user's panes that says it has this conversation open.
    fn bystander(&self, name: &str, file: serde_json::Value) -> u64 {
        self.new_session(name, (80, 24), "exec sleep 600");
        let pid = self.format(name, "#{pane_pid}").parse().unwrap();
        self.describe(pid, file);
        pid
    }
}

#[test]
fn the_conversation_that_was_open_last_comes_back_and_never_a_newer_one_beside_it() {
    let keeping = Keeping::new("");
    keeping.resume("api", CONVERSATION);
    keeping.converse(OTHER);
    assert_eq!(
        keeping.revive("api"),
        format!("--resume {CONVERSATION} --permission-mode auto --remote-control=api")
    );
    // As `/clear`, `/resume` and an app's compaction do.
    keeping.describe(
        keeping.pid("api"),
        json!({"sessionId": OTHER, "bridgeSessionId": "session_1"}),
    );
    assert!(eventually(|| keeping
        .read("home/pk/state/kept/api.json")
        .contains(OTHER)));
    assert!(
        keeping
            .revive("api")
            .starts_with(&format!("--resume {OTHER} "))
    );
}

#[test]
fn an_unused_session_starts_over_under_a_new_id_and_a_used_one_is_resumed_without_its_first_prompt()
{
    let keeping = Keeping::new("");
    keeping.succeeds(&["new", "api", "--wake", "bootstrap"]);
    let id = |launch: &str| {
        launch.strip_prefix("--session-id ").unwrap()[..CONVERSATION.len()].to_owned()
    };
    let (first, second) = (keeping.launches().remove(0), keeping.revive("api"));
    assert!(
        first.ends_with("-- bootstrap") && id(&first) != id(&second),
        "{first}\n{second}"
    );
    keeping.converse(&id(&second));
    let third = keeping.revive("api");
    assert!(
        third.starts_with(&format!("--resume {} ", id(&second))),
        "{third}"
    );
    assert!(
        !second.contains("bootstrap")
            && !third.contains("bootstrap")
            && !third.contains("--session-id")
    );
}

#[test]
fn a_message_that_was_written_unannounced_still_counts_when_its_transcript_goes() {
    let keeping = Keeping::new("");
    keeping.succeeds(&["new", "api"]);
    keeping.converse(keeping.session("api")["conversation"].as_str().unwrap());
    keeping.succeeds(&["stop", "api"]);
    std::fs::remove_dir_all(keeping.path("home/.claude/projects")).unwrap();
    assert!(
        keeping
            .panekeep(&["start", "api"])
            .stdout
            .contains("Restore it")
            && keeping.launches().len() == 1
    );
}

#[test]
fn a_missing_transcript_is_never_replaced_by_a_fresh_conversation() {
    let keeping = Keeping::new("");
    keeping.resume("api", CONVERSATION);
    std::fs::remove_dir_all(keeping.path("home/.claude/projects")).unwrap();
    kill(keeping.pid("api"), Signal::KILL);
    keeping.await_reason("api", "no_transcript");
    assert_eq!(
        (
            keeping.launches().len(),
            &keeping.session("api")["conversation"]
        ),
        (1, &json!(CONVERSATION))
    );
}

#[test]
fn a_resume_that_lands_in_another_conversation_is_reported_with_the_way_back() {
    let keeping = Keeping::new("");
    keeping.resume("api", CONVERSATION);
    keeping.write("home/lands-in", OTHER);
    kill(keeping.pid("api"), Signal::KILL);
    let way_back = format!("another conversation. `claude --resume {CONVERSATION}`");
    assert!(
        eventually(|| keeping.journal().contains(&way_back)),
        "{}",
        keeping.journal()
    );
    assert!(
        keeping.session("api")["needs_you"] == true
            && keeping
                .read("home/pk/state/kept/api.json")
                .contains(CONVERSATION)
    );
    keeping.succeeds(&["start", "api"]);
    keeping.await_reason("api", "connected");
}

#[test]
fn a_conversation_that_is_open_elsewhere_waits_for_that_process_to_end() {
    let keeping = Keeping::new("");
    keeping.resume("api", CONVERSATION);
    let (own, twin) = (
        keeping.pid("api"),
        keeping.bystander("twin", json!({"sessionId": CONVERSATION})),
    );
    kill(own, Signal::KILL);
    keeping.await_reason("api", "open_elsewhere");
    assert_eq!(keeping.launches().len(), 1);
    kill(twin, Signal::KILL);
    keeping.await_reason("api", "connected");
    assert_eq!(keeping.launches().len(), 2);
}

#[test]
fn a_launch_that_meets_a_server_on_its_way_out_is_tried_again() {
    let keeping = Keeping::new("");
    keeping.write("home/exiting", "");
    std::fs::remove_file(keeping.path("bin/tmux")).unwrap();
    let fails_once = "case $* in *start-server*) rm ~/exiting 2>/dev/null && echo server exited unexpectedly >&2 && exit 1;; esac";
    keeping.script(
        "bin/tmux",
        &format!("{fails_once}\nexec '{}' \"$@\"", tmux_program().display()),
    );
    let _new = keeping.spawn(&["new", "api"]);
    keeping.await_reason("api", "connected");
    assert!(!keeping.path("home/exiting").exists() && keeping.launches().len() == 1);
}

#[test]
fn a_quit_stays_stopped_and_clean_up_keeps_its_conversation() {
    let keeping = Keeping::new("");
    let quits = "until [ -e ~/quit ]; do sleep 0.1; done; rm ~/.claude/sessions/$$.json";
    keeping.script("home/claude", &format!("{PRELUDE}\n{quits}"));
    let _new = keeping.spawn(&["new", "api", "--", "--resume", CONVERSATION]);
    assert!(eventually(|| keeping.launches().len() == 1));
    keeping.write("home/quit", "");
    keeping.await_reason("api", "stopped");
    keeping.succeeds(&["gc"]);
    let session = keeping.session("api");
    assert!(
        session["detail"].as_str().unwrap().ends_with("resumes it."),
        "{session:#}"
    );
    assert_eq!(
        (keeping.launches().len(), &session["conversation"]),
        (1, &json!(CONVERSATION))
    );
}

#[test]
fn each_session_has_its_own_variables_without_a_parents_identity_and_stops_alone() {
    let keeping = Keeping::new("");
    let variables = [
        "TOKEN=hunter2",
        "CLAUDE_CODE_CHILD_SESSION=1",
        "CLAUDE_CODE_BRIDGE_SESSION_ID=s",
        "CLAUDECODE=1",
    ];
    assert_eq!(
        keeping.panekeep_inside(&variables, &["new", "first"]).code,
        Some(0)
    );
    keeping.succeeds(&["new", "second"]);
    keeping.revive("first");
    let inherited = |name| {
        let environment = keeping.read(&format!("home/environment.{}", keeping.pid(name)));
        variables.map(|variable| environment.lines().any(|line| line == variable))
    };
    assert_eq!(
        [inherited("first"), inherited("second")],
        [[true, false, false, false], [false; 4]]
    );

    let server = keeping.tmux_of("first", &["display-message", "-p", "#{pid}"]);
    let command_line = Ran::of(
        keeping
            .command("ps")
            .args(["-ww", "-o", "args=", "-p", &server]),
    )
    .stdout;
    assert!(
        command_line.contains("tmux") && !command_line.contains("hunter2"),
        "{command_line}"
    );

    let second = keeping.pid("second");
    keeping.succeeds(&["stop", "first"]);
    assert_eq!(keeping.pid("second"), second);
}

#[test]
fn a_search_for_a_cleared_conversation_holds_up_no_other_session() {
    let mut keeping = Keeping::new("wind_down = 0");
    keeping.resume("api", CONVERSATION);
    let pid = keeping.pid("api");
    keeping.watcher.signal(Signal::TERM);
    keeping.watcher.0.wait().unwrap();
    kill(pid, Signal::KILL);
    std::fs::remove_file(keeping.path(&format!("home/.claude/sessions/{pid}.json"))).unwrap();
    // The search opens this file, and a FIFO with no writer makes that last for ever.
    assert!(
        keeping
            .command("mkfifo")
            .arg(keeping.path("home/.claude/history.jsonl"))
            .status()
            .unwrap()
            .success()
    );
    keeping.watcher = keeping.spawn(&["watch"]);
    pause(2000);
    keeping.failed("web");
    keeping.await_rearm("web");
    assert_eq!(
        (&keeping.session("api")["reason"], keeping.launches().len()),
        (&json!("exited"), 1)
    );
}

#[test]
fn the_question_on_resuming_does_not_get_the_enter_that_would_compact() {
    let question = "──────────────────────────────\r\n  This session is 1d old and 112k tokens.\r\n\r\n  \
                    ❯ 1. Resume from summary (recommended)\r\n    2. Resume full session as-is\r\n    3. Don't ask me again";
    for (settings, first_key) in [("", "\x1b[A"), ("resume_dialog = 'summary'", "\r")] {
        let keeping = Keeping::new(settings);
        let lines = [
            header_line(Size::new(120, 40).unwrap()),
            event_line(0.0, &Event::Output(question.into())),
        ];
        keeping.write("home/shown.cast", lines.join("\n"));
        let _new = keeping.spawn(&["new", "api", "--", "--resume", CONVERSATION]);
        assert!(
            eventually(|| keeping.read("home/keys").starts_with(first_key)),
            "{}",
            keeping.log()
        );
    }
}

#[test]
fn a_scheduled_task_an_sdk_run_and_a_run_inside_another_session_are_never_kept() {
    let keeping = Keeping::new("");
    keeping.write(
        "home/.claude/projects/p/task.jsonl",
        "{\"type\":\"user\",\"content\":\"<scheduled-task>\"}\n",
    );
    let task = keeping.bystander("task", json!({"sessionId": "task"}));
    let sdk = keeping.bystander("sdk", json!({"sessionId": "sdk", "entrypoint": "sdk-ts"}));
    keeping.new_session("outer", (80, 24), "sleep 600 & echo $! >~/inner; wait");
    assert!(eventually(|| keeping.read("home/inner").ends_with('\n')));
    let [outer, inner] = [
        keeping.format("outer", "#{pane_pid}"),
        keeping.read("home/inner"),
    ]
    .map(|pid| pid.trim().parse().unwrap());
    keeping.describe(outer, json!({"sessionId": CONVERSATION}));
    keeping.describe(inner, json!({"sessionId": OTHER}));
    for (pid, complaint) in [
        (task, "a scheduled task"),
        (sdk, "SDK run"),
        (inner, "inside another session"),
    ] {
        let ran = keeping.panekeep(&["keep", &pid.to_string()]);
        assert!(
            ran.code == Some(1) && ran.stderr.contains(complaint),
            "{}{}",
            ran.stdout,
            ran.stderr
        );
    }
    assert!(eventually(|| keeping.session("outer")["pid"] == outer));
    keeping.succeeds(&["keep", "outer"]);
    assert_eq!(keeping.session("outer")["conversation"], CONVERSATION);
}
