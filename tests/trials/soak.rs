//! A hundred panes that come, fail, are re-armed and go, for as long as `TEST_SOAK` says.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use crate::stand_in::{REARM, Stage};
use crate::support::{eventually, pause};
use crate::{on_both_feeds, usage};

on_both_feeds!([ignore = "takes half an hour"] memory_descriptors_and_children_stay_flat);

const PANES: usize = 100;
const SCENES: [&str; 5] = ["rearm", "stream", "rearm", "permission", "taken-over"];
const SAMPLES: u32 = 10;

fn memory_descriptors_and_children_stay_flat(feed: &str) {
    let length = std::env::var("TEST_SOAK").map_or(Duration::from_secs(1800), |text| {
        humantime::parse_duration(&text).unwrap()
    });
    let stage = Stage::new();
    stage.configure("wind_down = '1s'");
    let mut open = VecDeque::new();
    let mut scenes = SCENES.into_iter().cycle().enumerate();
    let mut open_one = |open: &mut VecDeque<(String, &str)>| {
        let (number, scene) = scenes.next().unwrap();
        let name = format!("s{number}");
        stage.play(&name, scene);
        // As Claude Code announces itself.
        stage.write(
            &format!(
                "home/.claude/sessions/{}.json",
                stage.format(&name, "#{pane_pid}")
            ),
            "[]",
        );
        open.push_back((name, scene));
    };
    (0..PANES).for_each(|_| open_one(&mut open));
    let watcher = stage.watch(feed);
    let (pid, started, mut samples, mut closed) = (watcher.0.id(), Instant::now(), Vec::new(), 0);
    for sample in 1..=SAMPLES {
        while started.elapsed() < length * sample / SAMPLES {
            let (name, scene) = open.pop_front().unwrap();
            let expected = if scene == "rearm" { REARM } else { "" };
            assert!(
                eventually(|| stage.received(&name).ends_with(expected)),
                "{name} was not re-armed"
            );
            assert!(
                scene == "rearm" || stage.received(&name).is_empty(),
                "{name} got keys"
            );
            std::fs::remove_file(stage.path(&format!(
                "home/.claude/sessions/{}.json",
                stage.format(&name, "#{pane_pid}")
            )))
            .unwrap();
            stage.tmux(&["kill-session", "-t", &format!("={name}")]);
            open_one(&mut open);
            closed += 1;
            pause(1000);
        }
        assert!(
            eventually(|| stage.status()["sessions"].as_array().unwrap().len() == PANES),
            "{}",
            stage.log()
        );
        // The least of several, since a command that is under way has a child and its pipes.
        let least =
            |count: &dyn Fn() -> u64| (0..20).map(|_| (pause(100), count()).1).min().unwrap();
        let children = least(&|| usage::children(pid).len() as u64);
        samples.push([
            usage::resident_kb(pid),
            least(&|| usage::descriptors(pid)),
            children,
        ]);
    }
    println!("{feed}: {closed} panes replaced; KB, descriptors and children: {samples:?}");
    let (early, late) = samples.split_at(samples.len() / 2);
    for (measure, slack) in [500, 5, 0].into_iter().enumerate() {
        let most =
            |samples: &[[u64; 3]]| samples.iter().map(|sample| sample[measure]).max().unwrap();
        assert!(most(late) <= most(early) + slack);
    }
}
