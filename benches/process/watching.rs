//! What watching costs, on both feeds, beside polling.

use std::time::{Duration, Instant};

use crate::scene::{Scene, millis, percentile};
use crate::support::{Running, pause, target};
use crate::usage;

const FEEDS: [&str; 2] = ["tap", "control"];
const COUNTS: [usize; 4] = [1, 10, 100, 200];

/// CPU time so far, of the watcher, of its children and of tmux's server.
pub struct Meter {
    watcher: Option<u32>,
    servers: Vec<u32>,
    since: (Instant, [Duration; 3]),
}

impl Meter {
    pub fn start(watcher: Option<&Running>, servers: Vec<u32>) -> Self {
        let mut meter = Self {
            watcher: watcher.map(|watcher| watcher.0.id()),
            servers,
            since: (Instant::now(), Default::default()),
        };
        meter.since.1 = meter.totals();
        meter
    }

    fn totals(&self) -> [Duration; 3] {
        let of_children = |pid| {
            usage::children(pid)
                .into_iter()
                .map(usage::cpu)
                .sum::<Duration>()
                + usage::cpu_of_ended_children(pid)
        };
        let servers = self.servers.iter().copied().map(usage::cpu).sum();
        [
            self.watcher.map(usage::cpu).unwrap_or_default(),
            self.watcher.map(of_children).unwrap_or_default(),
            servers,
        ]
    }

    /// As shares of one core.
    pub fn shares(&self) -> [f64; 3] {
        let (totals, (started, before)) = (self.totals(), self.since);
        std::array::from_fn(|index| {
            totals[index].saturating_sub(before[index]).as_secs_f64()
                / started.elapsed().as_secs_f64()
        })
    }

    pub fn over(self, seconds: u64) -> [f64; 3] {
        pause(seconds * 1000);
        self.shares()
    }
}

pub fn size() {
    for count in COUNTS {
        let scene = Scene::of(count, "idle");
        let (alone, server_kb) = (
            scene.time(21, &["status", "--json"]),
            usage::resident_kb(scene.server()),
        );
        println!(
            "{count} panes: status alone {alone:.1} ms; polling {:.0} ms of CPU a minute",
            polling(&scene, count)
        );
        for feed in FEEDS {
            let (watcher, start) = scene.start_watcher(feed);
            pause(1500);
            let (pid, status) = (watcher.0.id(), scene.time(51, &["status", "--json"]));
            let clients_kb: u64 = usage::children(pid)
                .into_iter()
                .map(usage::resident_kb)
                .sum();
            let grown_kb = usage::resident_kb(scene.server()).saturating_sub(server_kb);
            println!(
                "  {feed}: first status {:.0} ms; status {status:.1} ms; {} KB, with {clients_kb} in clients and {grown_kb} more in the server",
                millis(start),
                usage::resident_kb(pid)
            );
            watcher.end(rustix::process::Signal::TERM);
        }
    }
}

/// Every 15 s: `list-panes`, `ps`, and one `capture-pane` for each pane.
fn polling(scene: &Scene, count: usize) -> f64 {
    const PASSES_A_MINUTE: usize = 4;
    let server = scene.server();
    let total = || usage::cpu(server) + usage::cpu_of_our_children();
    let before = total();
    for _ in 0..PASSES_A_MINUTE {
        scene.tmux(&[
            "list-panes",
            "-a",
            "-F",
            "#{pane_id} #{pane_pid} #{pane_current_command}",
        ]);
        scene
            .command("ps")
            .args(["-eo", "pid,ppid,comm"])
            .output()
            .unwrap();
        (0..count).for_each(|number| _ = scene.screen(&format!("idle{number}")));
    }
    millis(total() - before)
}

pub fn idle() {
    let scenes: Vec<_> = FEEDS
        .iter()
        .flat_map(|feed| COUNTS.map(|count| (feed, count, Scene::of(count, "idle"))))
        .collect();
    let watchers: Vec<_> = scenes
        .iter()
        .map(|(feed, _, scene)| (scene.server(), scene.start_watcher(feed).0))
        .collect();
    // Past the first rescan, which still asks tmux.
    pause(35_000);
    let start = |(server, watcher): &(u32, Running)| {
        let pid = watcher.0.id();
        (
            Meter::start(Some(watcher), vec![*server]),
            pid,
            usage::wakes(pid),
            usage::faults_of_ended_children(pid),
        )
    };
    let meters: Vec<_> = watchers.iter().map(start).collect();
    pause(120_000);
    for ((feed, count, _), (meter, pid, wakes, faults)) in scenes.iter().zip(meters) {
        let [own, children, server] = meter.shares().map(|share| share * 60_000.0);
        let ran = if usage::faults_of_ended_children(pid) == faults {
            "no program"
        } else {
            "SOME PROGRAM"
        };
        let wakes = (usage::wakes(pid) - wakes) / 2;
        println!(
            "{count} panes, {feed}: {own:.2} + {children:.2} (children) + {server:.2} (tmux) ms and {wakes} wakes a minute; ran {ran}"
        );
    }
}

pub fn streaming() {
    for count in COUNTS {
        let scene = Scene::of(count, "stream");
        scene.add(1, "idle");
        let panes = usage::children(scene.server());
        let measure = |watcher: Option<&Running>| {
            let written = || panes.iter().copied().map(usage::written).sum::<u64>();
            let (before, shares) = (
                written(),
                Meter::start(watcher, vec![scene.server()]).over(6),
            );
            (shares, (written() - before) as f64 / 6000.0 / count as f64)
        };
        let ([.., unwatched], _) = measure(None);
        for feed in FEEDS {
            let (watcher, _) = scene.start_watcher(feed);
            pause(1000);
            let (shares, rate) = measure(Some(&watcher));
            let [own, children, server] = shares.map(|share| share * 100.0);
            let (extra, delays) = (
                server - unwatched * 100.0,
                (count == 100).then(|| {
                    scene.delays(|composer| while scene.session("idle0")["composer"] != composer {})
                }),
            );
            let delays = delays.map(|all| {
                format!(
                    "; change to status {:.0} ms, {:.0} at p99",
                    percentile(all.clone(), 50),
                    percentile(all, 99)
                )
            });
            println!(
                "{count} panes at {rate:.1} KB/s, {feed}: {own:.2} + {children:.2} (children) + {extra:.2} (tmux) % of a core{}",
                delays.unwrap_or_default()
            );
            watcher.end(rustix::process::Signal::TERM);
        }
    }
}

pub fn neighbour() {
    let scene = Scene::of(1, "idle");
    let yes = scene.tmux(&[
        "split-window",
        "-d",
        "-P",
        "-F",
        "#{pane_pid}",
        "-l",
        "5",
        "-t",
        &target("idle0"),
        "exec yes",
    ]);
    let measure = |watcher: Option<&Running>| {
        let before = usage::written(yes.parse().unwrap());
        let [own, children, _] = Meter::start(watcher, Vec::new()).over(8);
        let rate = (usage::written(yes.parse().unwrap()) - before) as f64 / 8e6;
        format!(
            "yes writes {rate:.1} MB/s; we use {:.3} % of a core",
            (own + children) * 100.0
        )
    };
    for feed in FEEDS {
        println!("unwatched: {}", measure(None));
        let watcher = scene.spawn(&["watch", "--feed", feed]);
        pause(2000);
        println!("{feed}: {}", measure(Some(&watcher)));
        watcher.end(rustix::process::Signal::TERM);
    }
}
