//! Each command, on small and on large inputs.

use std::io::Write;
use std::time::Instant;

use serde_json::json;

use crate::scene::{CONVERSATION, Scene, millis};
use crate::support::{Running, corpus, eventually, pause};
use crate::usage;
use crate::watching::Meter;

fn report(scene: &Scene, input: &str, commands: &[&str]) {
    let time = |line: &&str| {
        format!(
            "{line} {:.1}",
            scene.time(7, &line.split(' ').collect::<Vec<_>>())
        )
    };
    println!(
        "{input} (ms): {}",
        commands.iter().map(time).collect::<Vec<_>>().join("; ")
    );
}

pub fn small_and_large() {
    let scene = Scene::of(10, "idle");
    scene.script("home/claude", "echo 2.1.358");
    scene.configure("claude = '~/claude'");
    let recording = std::fs::read_to_string(corpus().join("2.1.358/stream.cast")).unwrap();
    let (header, events) = recording.split_once('\n').unwrap();
    scene.write("home/proj/small.cast", &recording);
    scene.write(
        "home/proj/large.cast",
        format!("{header}\n{}", events.repeat((200 << 20) / events.len())),
    );
    let looking = [
        "status",
        "doctor",
        "explain idle0",
        "screen idle0",
        "pause idle0",
        "unpause idle0",
    ];
    report(
        &scene,
        "no input",
        &[
            "--version",
            "config",
            "completions zsh",
            "man",
            "schema",
            "enable --dry-run",
            "import",
            "logs",
        ],
    );
    report(
        &scene,
        "recordings of 80 KB and 200 MB",
        &["explain small.cast", "explain large.cast"],
    );
    report(
        &scene,
        "10 panes, alone",
        &[&looking[..], &["once", "gc", "attach idle0 --dry-run"]].concat(),
    );
    let crowd = scene
        .command("sh")
        .args(["-c", "for n in $(seq 3000); do cat <&3 & done 3<&0; wait"])
        .stdin(std::process::Stdio::piped())
        .spawn();
    let crowd = Running(crowd.unwrap());
    assert!(eventually(|| usage::children(crowd.0.id()).len() == 3000));
    report(
        &scene,
        "the same among 3,000 processes",
        &["status", "doctor"],
    );
    drop(crowd);
    pause(2000);
    let watcher = scene.start_watcher("auto");
    report(
        &scene,
        "10 panes, with a watcher",
        &[
            &looking[..],
            &[
                "rearm idle0 --dry-run",
                "send idle0 hi --dry-run",
                "keep idle0",
            ],
        ]
        .concat(),
    );
    drop(watcher);

    let entry = scene.journal().lines().last().unwrap().to_owned() + "\n";
    for file in ["journal.jsonl", "journal.jsonl.1"] {
        scene.write(
            &format!("home/pk/state/{file}"),
            entry.repeat((2 << 20) / entry.len()),
        );
    }
    report(
        &scene,
        "a full journal",
        &["logs", "logs --json", "logs other"],
    );

    // Only a link that is down has its transcript read.
    let scene = Scene::of(1, "taken-over");
    let path = scene.path(&format!("home/.claude/projects/p/{CONVERSATION}.jsonl"));
    let mut transcript = std::io::BufWriter::new(std::fs::File::create(path).unwrap());
    for length in [200, 900, 3000, 40_000].into_iter().cycle().take(46_000) {
        writeln!(
            transcript,
            "{}",
            json!({"type": "user", "message": {"content": "word ".repeat(length / 5)}})
        )
        .unwrap();
    }
    transcript.flush().unwrap();
    report(
        &scene,
        "a 500 MB transcript, alone",
        &["status", "keep taken-over0 --dry-run"],
    );
    let _watcher = scene.start_watcher("auto");
    report(&scene, "the same with a watcher", &["status"]);
}

pub fn kept() {
    for count in [10, 200] {
        let scene = Scene::empty();
        scene.script(
            "home/claude",
            "case $1 in --version) exec echo 2.1.358;; esac; exec claude idle \"$@\"",
        );
        scene.configure("claude = '~/claude'");
        // Each launch sizes its window, and the recording is readable only at its own size.
        scene.write(
            "home/pk/tmux.conf",
            "set -g status off\nset-hook -g after-resize-window 'resize-window -x 200 -y 50'",
        );
        let watcher = scene.start_watcher("auto").0;
        let mut last_new = 0.0;
        for number in 0..count {
            let id = format!("{number:08}{}", &CONVERSATION[8..]);
            scene.write(
                &format!("home/.claude/projects/p/{id}.jsonl"),
                "{\"type\":\"user\"}\n",
            );
            last_new = scene.time(1, &["new", &format!("k{number}"), "--", "--resume", &id]);
        }
        watcher.end(rustix::process::Signal::TERM);
        report(&scene, &format!("{count} kept, alone"), &["status"]);
        let (watcher, start) = scene.start_watcher("auto");
        report(
            &scene,
            &format!("{count} kept, with a watcher"),
            &["status", "doctor", "gc", "pause k1", "unpause k1"],
        );
        let once = |verb| scene.time(1, &[verb, "k0"]);
        println!(
            "  first status {:.0}; new {last_new:.0}; stop {:.0}; start {:.0}; restart {:.0}",
            millis(start),
            once("stop"),
            once("start"),
            once("restart")
        );
        let pid = watcher.0.id();
        let servers: Vec<u32> = (0..count)
            .map(|number| {
                scene
                    .tmux_of(&format!("k{number}"), &["display", "-p", "#{pid}"])
                    .parse()
                    .unwrap()
            })
            .collect();
        let each = |pids: &[u32]| {
            pids.iter()
                .copied()
                .map(usage::proportional_kb)
                .sum::<u64>()
                / count
        };
        println!(
            "  {} KB resident; PSS for each: server {} KB, client {} KB",
            usage::resident_kb(pid),
            each(&servers),
            each(&usage::children(pid))
        );
        // Past the first rescan, which still asks tmux.
        pause(31_000);
        let (meter, started) = (Meter::start(Some(&watcher), servers), Instant::now());
        pause(60_000);
        let [own, children, servers] = meter
            .shares()
            .map(|share| share * millis(started.elapsed()));
        println!(
            "  idle: {own:.1} + {children:.1} (children) + {servers:.1} (tmux) ms of CPU a minute"
        );
    }
}
