//! Prints the figures in `docs/performance.md`. It asserts on what happened, never on how long it
//! took.

mod window;

use std::fs;
use std::time::{Duration, Instant, SystemTime};

use rustix::process::Signal;

use crate::keeping::converse;
use crate::lab::Lab;
use crate::on_both_feeds;
use crate::support::{kill, pause};

on_both_feeds!([ignore = "a benchmark"] twelve_sessions, one_session);

fn twelve_sessions(feed: &str) {
    measure(feed, 12);
}

fn one_session(feed: &str) {
    measure(feed, 1);
}

fn measure(feed: &str, sessions: usize) {
    let lab = Lab::new();
    lab.configure("cooldown = 1");
    let names: Vec<String> = (0..sessions).map(|number| format!("s{number}")).collect();
    names.iter().for_each(|name| lab.start(name, (120, 40), ""));
    pause(5000);
    println!(
        "{feed}, {sessions}: status alone takes {:.1?}",
        median_status_time(&lab)
    );
    let watcher = lab.watch(feed);
    println!(
        "{feed}, {sessions}: status with a watcher takes {:.1?}",
        median_status_time(&lab)
    );
    for (round, label) in ["first use", "later"].iter().enumerate() {
        lab.drop_links(&names.iter().map(String::as_str).collect::<Vec<_>>());
        names
            .iter()
            .for_each(|name| lab.await_connections(name, round + 2));
        let slowest = |time: &dyn Fn(&str) -> f64| {
            names
                .iter()
                .map(|name| time(name) - lab.journalled(name, "wind_down")[round])
                .fold(0.0, f64::max)
        };
        let (typing, back) = (
            slowest(&|name| lab.journalled(name, "rearming")[round]),
            slowest(&|name| lab.connections(name)[round + 1]),
        );
        println!(
            "{feed}, {sessions}, {label}: the last starts typing {typing:.2} s and is back {back:.2} s after its failure"
        );
        pause(3000);
    }
    let status = fs::read_to_string(format!("/proc/{}/status", watcher.0.id())).unwrap();
    println!(
        "{feed}, {sessions}: {}",
        status
            .lines()
            .find(|line| line.starts_with("VmRSS"))
            .unwrap()
    );
}

fn median_status_time(lab: &Lab) -> Duration {
    let time = |_| {
        let started = Instant::now();
        assert_eq!(lab.panekeep(&["status", "--json"]).code, Some(0));
        started.elapsed()
    };
    let mut times: Vec<Duration> = (0..51).map(time).collect();
    times.sort();
    times[25]
}

#[test]
#[ignore = "a benchmark"]
fn revival() {
    let (lab, mut times) = (Lab::new(), Vec::new());
    lab.configure("quick_death = 0");
    let started = Instant::now();
    lab.succeeds(&["new", "api"]);
    println!("new, with no watcher yet, takes {:.1?}", started.elapsed());
    converse(&lab, "api", "hi");
    for round in 2..7 {
        let (pid, killed_at) = (
            lab.pid("api"),
            SystemTime::now()
                .duration_since(SystemTime::UNIX_EPOCH)
                .unwrap(),
        );
        kill(pid, Signal::KILL);
        lab.await_connections("api", round);
        times.push(lab.connections("api")[round - 1] - killed_at.as_secs_f64());
        pause(2000);
    }
    println!("the link is back {times:.2?} s after SIGKILL");
}
