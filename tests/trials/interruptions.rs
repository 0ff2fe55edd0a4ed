//! SIGKILL and SIGSTOP at each step of a re-arm and of a revival. A step is a system call that acts
//! on the world, and strace delivers the signal.

use std::fs::File;

use rustix::process::Signal;

use crate::on_both_feeds;
use crate::stand_in::{PASTE, REARM, Stage};
use crate::support::{PANEKEEP, Running, eventually, kill, pause};

on_both_feeds!([ignore = "needs strace"] a_rearm_is_finished_once);

const CONVERSATION: &str = "11111111-1111-4111-8111-111111111111";
/// Writing to a file, tmux or a socket; putting a file in place; flushing it; and starting a
/// program.
const STEPS: [&str; 6] = ["write", "/^rename", "fdatasync", "fsync", "clone", "clone3"];
/// Longer than a decision stays good for.
const STOP_MILLIS: u64 = 2200;

#[derive(Clone, Copy, Debug)]
struct Interruption {
    call: &'static str,
    nth: usize,
    signal: &'static str,
}

/// Runs the trial at each step in turn, until it says that the work ended before that step.
/// `TEST_STRIDE` skips steps.
fn sweep(trial: impl Fn(Interruption) -> bool + Sync) {
    let stride = std::env::var("TEST_STRIDE").map_or(1, |stride| stride.parse().unwrap());
    let count = |call, signal| {
        (1..)
            .step_by(stride)
            .take_while(|&nth| trial(Interruption { call, nth, signal }))
            .count()
    };
    std::thread::scope(|scope| {
        for signal in ["KILL", "STOP"] {
            scope.spawn(move || {
                let counts = STEPS.map(|call| count(call, signal));
                println!("SIG{signal} at {counts:?} of {STEPS:?}");
                assert!(counts[0] > 0 && counts[1] > 0);
            });
        }
    });
}

/// Whether the signal came before the work was done. Afterwards, some watcher is running freely.
fn interrupt(
    stage: &Stage,
    feed: &str,
    at: Interruption,
    is_done: impl Fn() -> bool,
) -> (bool, Running) {
    let Interruption { call, nth, signal } = at;
    let mut strace = stage.command("strace");
    strace.args([
        "-D",
        "-q",
        // Files are written by other threads, each with a count of its own. The programs that we
        // run are left alone.
        "-f",
        "--detach-on=execve",
        "-o",
        "../../trace",
        &format!("-etrace={call}"),
        &format!("-einject={call}:signal={signal}:when={nth}"),
    ]);
    strace
        .args([PANEKEEP, "watch", "--feed", feed])
        .env("PANEKEEP_HOME", stage.path("home/pk"));
    let watcher = Running(
        strace
            .stderr(File::create(stage.path("panekeep.log")).unwrap())
            .spawn()
            .unwrap(),
    );
    let has_struck = || stage.read("trace").contains(&format!(" by SIG{signal}"));
    assert!(
        eventually(|| has_struck() || is_done()),
        "{at:?}\n{}",
        stage.log()
    );
    let was_in_time = has_struck();
    if was_in_time && signal == "STOP" {
        pause(STOP_MILLIS);
        // Each further thread that reached its count would stop the watcher again.
        end_tracer(watcher.0.id());
        watcher.signal(Signal::CONT);
        return (true, watcher);
    }
    drop(watcher);
    (was_in_time, stage.watch(feed))
}

fn end_tracer(pid: u32) {
    let tracer = || {
        let status = std::fs::read_to_string(format!("/proc/{pid}/status")).unwrap();
        status
            .lines()
            .find_map(|line| line.strip_prefix("TracerPid:")?.trim().parse::<u64>().ok())
            .filter(|&tracer| tracer != 0)
    };
    tracer()
        .into_iter()
        .for_each(|tracer| crate::support::kill(tracer, Signal::KILL));
    assert!(eventually(|| tracer().is_none()));
}

fn a_rearm_is_finished_once(feed: &str) {
    sweep(|at| {
        let stage = Stage::new();
        stage.configure("wind_down = 0\nrescan = '1h'");
        stage.failed("api");
        // With a file that says idle, the watcher need not wait for the screen to stand still.
        let file = format!(
            "home/.claude/sessions/{}.json",
            stage.format("api", "#{pane_pid}")
        );
        stage.write(&file, r#"{"status": "idle", "bridgeSessionId": null}"#);
        let (was_in_time, _watcher) =
            interrupt(&stage, feed, at, || stage.journal().contains("recovered"));
        let is_back = eventually(|| stage.session("api")["reason"] == "connected");
        // A command whose Enter may have been sent is erased, never submitted a second time.
        let keys = stage
            .received("api")
            .replace(&format!("{PASTE}{}", "\x7f".repeat(15)), "");
        assert!(
            is_back && keys == REARM,
            "{at:?}: {:?}\n{}",
            stage.received("api"),
            stage.log()
        );
        assert!(
            eventually(|| stage.tmux(&["list-buffers"]).is_empty()),
            "{at:?}"
        );
        was_in_time
    });
}

#[test]
#[ignore = "needs strace"]
fn a_revival_is_finished_once() {
    sweep(|at| {
        let stage = Stage::new();
        stage.configure("claude = '~/claude'\nsettle = 0\nquick_death = 0\nrescan = '1h'");
        stage.claude_with_files();
        stage.write(
            &format!("home/.claude/projects/p/{CONVERSATION}.jsonl"),
            "{\"type\":\"user\"}\n",
        );
        let first = stage.watch("auto");
        stage.succeeds(&["new", "api", "--", "--resume", CONVERSATION]);
        let pid = stage.pid("api");
        first.end(Signal::TERM);
        kill(pid, Signal::KILL);

        let (was_in_time, _watcher) =
            interrupt(&stage, "auto", at, || stage.journal().contains("revived"));
        let is_back =
            eventually(|| stage.session("api")["reason"] == "connected" && stage.pid("api") != pid);
        // A second launch would follow the first within the longest retry.
        pause(1200);
        let launches = stage.read("home/launches");
        assert!(
            is_back && launches.lines().count() == 2,
            "{at:?}: {launches}{}{}",
            stage.log(),
            stage.journal()
        );
        assert_eq!(
            launches
                .matches(&format!("--resume {CONVERSATION}"))
                .count(),
            2
        );
        assert_eq!(
            std::fs::read_dir(stage.path("home/pk/state/kept"))
                .unwrap()
                .count(),
            1,
            "{at:?}"
        );
        was_in_time
    });
}
