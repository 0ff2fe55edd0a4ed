//! How long each gap is in which something can still come between panekeep's check and its key.

use panekeep::claude::COMMAND;
use rustix::process::Signal;

use crate::lab::Lab;
use crate::on_both_feeds;
use crate::person::Person;
use crate::support::{kill, pause, target};

on_both_feeds!([ignore = "a benchmark"] before_a_key);

/// Read from tmux's own log, whose writing makes each gap longer.
fn before_a_key(feed: &str) {
    let lab = Lab::new();
    lab.configure("quiet = 0");
    lab.start("api", (100, 30), "");
    let _watcher = lab.watch(feed);
    let server: u64 = lab.format("api", "#{pid}").parse().unwrap();
    kill(server, Signal::USR2);
    (0..8).for_each(|_| _ = lab.succeeds(&["rearm", "api"]));
    for _ in 0..30 {
        pause(300);
        lab.keys("api", &["q"]);
    }
    pause(300);
    let log = lab.read(&format!("home/proj/tmux-server-{server}.log"));
    for (label, from, to) in [
        ("capture to key", "[capture-pane/", "[paste-buffer/"),
        ("typed key to its echo", "[send-keys/", "input_parse_buffer"),
    ] {
        let gaps = gaps(&log, from, to);
        let (count, median, most) = (gaps.len(), gaps[gaps.len() / 2], gaps[gaps.len() - 1]);
        println!("{feed}: {label} takes {median:.1} ms, at most {most:.1} ms in {count}");
    }
}

/// From the last line with `from` to the first after it with `to`, in milliseconds and in order of
/// size.
fn gaps(log: &str, from: &str, to: &str) -> Vec<f64> {
    let (mut gaps, mut began) = (Vec::new(), None);
    for (time, text) in log.lines().filter_map(|line| line.split_once(' ')) {
        let Ok(time) = time.parse::<f64>() else {
            continue;
        };
        // A command is also logged when it is only queued.
        if text.starts_with("cmdq_") && !text.starts_with("cmdq_next") {
            continue;
        }
        if text.contains(from) {
            began = Some(time);
        } else if text.contains(to) {
            gaps.extend(began.take().map(|began| (time - began) * 1e3));
        }
    }
    gaps.sort_by(f64::total_cmp);
    gaps
}

/// With no watcher: Claude Code does this to a command from anyone.
#[test]
#[ignore = "a benchmark"]
fn after_enter() {
    let lab = Lab::new();
    lab.give_consent();
    lab.new_session("keeps-the-server", (80, 24), "cat");
    for delay in [2, 5, 10, 15, 20, 30, 50, 100] {
        let name = format!("after{delay}");
        lab.new_session(&name, (100, 30), "exec claude");
        let (pane, person) = (lab.pane(&name), Person::attach(&lab, &name, (100, 30)));
        pane.await_start();
        pause(1500);
        pane.send(&["-l", COMMAND]);
        pause(300);
        person.press('\r');
        pause(delay);
        person.press('q');
        lab.await_text(&name, "is active");
        pause(500);
        let fate = if pane.draft().unwrap() == "q" {
            "kept"
        } else {
            "swallowed"
        };
        println!("a key {delay} ms after Enter is {fate}");
        lab.tmux(&["kill-session", "-t", &target(&name)]);
    }
}
