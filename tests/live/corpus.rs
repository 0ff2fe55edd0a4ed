//! Records `corpus/` afresh: `cargo test --test live corpus -- --ignored`

use std::fs;

use panekeep::claude::TESTED_RELEASES;
use rustix::process::Signal;

use crate::lab::{Lab, NEWEST};
use crate::scenes::{BLOCKED_ON_SCREEN, COLOURS, IDLE, IDLE_ODDLY, Scene, droppable, prepare};
use crate::support::{Running, corpus, eventually, pause};

const SIZE: (usize, usize) = (100, 30);

struct Recorder<'a> {
    lab: &'a Lab,
    version: &'a str,
}

impl Recorder<'_> {
    fn start(&self, session: &str, name: &str) -> Running {
        let file = corpus().join(self.version).join(format!("{name}.cast"));
        fs::create_dir_all(file.parent().unwrap()).unwrap();
        _ = fs::remove_file(&file);
        let recording = self.lab.spawn(&["record", session, file.to_str().unwrap()]);
        assert!(eventually(|| file.exists()), "{}", self.lab.log());
        recording
    }

    fn during(&self, session: &str, name: &str, action: impl FnOnce()) {
        let recording = self.start(session, name);
        action();
        pause(1000);
        assert!(recording.end(Signal::INT).success());
    }
}

fn with_recorder(version: &str, record: impl FnOnce(&Lab, &Recorder)) {
    let lab = Lab::up(version);
    lab.configure("cooldown = 1");
    let _watcher = lab.watch("tap");
    record(&lab, &Recorder { lab: &lab, version });
}

fn record_scenes(version: &str, scenes: &[Scene]) {
    with_recorder(version, |lab, recorder| {
        lab.start("probe", SIZE, "");
        scenes.iter().for_each(|scene| scene.start(lab));
        let recordings: Vec<Running> = scenes
            .iter()
            .map(|scene| recorder.start(scene.name, scene.name))
            .collect();
        prepare(lab, scenes);
        lab.drop_links(&droppable(scenes));
        lab.drop_links(&["probe"]);
        lab.await_connections("probe", 2);
        pause(3000);
        recordings
            .into_iter()
            .for_each(|recording| assert!(recording.end(Signal::INT).success(), "{}", lab.log()));
    });
}

/// One session, through each thing that can happen to a link.
fn record_link(version: &str) {
    with_recorder(version, |lab, recorder| {
        let is = |link: &str| lab.session("api")["link"] == link;
        let rearm = || {
            assert_eq!(
                lab.panekeep(&["rearm", "api"]).code,
                Some(0),
                "{}",
                lab.log()
            )
        };
        lab.start("api", (80, 24), "");
        for (name, count) in [("first-rearm", 2), ("rearm", 3)] {
            recorder.during("api", name, || {
                lab.drop_links(&["api"]);
                lab.await_connections("api", count);
            });
        }
        recorder.during("api", "cycle", rearm);
        recorder.during("api", "stream", || {
            lab.submit("api", "stream 6");
            pause(7000);
        });
        lab.panekeep(&["pause", "api"]);
        recorder.during("api", "not-connected", || {
            lab.fail_links("drop", || is("failed"));
            lab.submit("api", "/remote-control");
            lab.await_text("api", "❯ Continue");
        });
        lab.keys("api", &["Escape"]);
        for (name, status) in [("taken-over", "409"), ("needs-login", "401")] {
            rearm();
            recorder.during("api", name, || lab.fail_links(status, || is("failed")));
        }
    });
}

/// Claude Code puts up with this for three minutes.
fn record_refusal() {
    with_recorder(NEWEST, |lab, recorder| {
        lab.start("api", SIZE, "");
        recorder.during("api", "refused", || {
            lab.order(&["link", "403"]);
            pause(170_000);
            lab.fail_links("403", || lab.session("api")["link"] == "failed");
        });
    });
}

fn record_release(version: &str, lacks: &[&str]) {
    // The other odd ones look like `plain`.
    for scenes in [&[IDLE, &IDLE_ODDLY[..1]].concat(), BLOCKED_ON_SCREEN] {
        record_scenes(
            version,
            &scenes
                .iter()
                .copied()
                .filter(|scene| !lacks.contains(&scene.name))
                .collect::<Vec<_>>(),
        );
    }
    record_link(version);
}

#[test]
#[ignore = "rewrites corpus/"]
fn newest() {
    std::thread::scope(|scope| {
        scope.spawn(record_refusal);
        record_release(NEWEST, &[]);
    });
}

#[test]
#[ignore = "rewrites corpus/"]
fn colours() {
    record_scenes(NEWEST, COLOURS);
}

#[test]
#[ignore = "rewrites corpus/"]
fn older() {
    for version in TESTED_RELEASES
        .into_iter()
        .filter(|&version| version != NEWEST)
    {
        record_release(
            version,
            if version == "2.1.220" {
                &["ghost", "small"]
            } else {
                &[]
            },
        );
    }
}
