//! Every idle layout is re-armed, and every blocked one is left alone.

use crate::lab::{Lab, NEWEST};
use crate::on_both_feeds;
use crate::scenes::{BLOCKED_ON_SCREEN, BLOCKED_OTHERWISE, IDLE, IDLE_ODDLY, Scene};
use crate::support::{eventually, pause, target};

on_both_feeds!([ignore = "needs the lab"] idle_layouts_come_back, blocked_layouts_are_untouched);

pub fn set_up(lab: &Lab, scenes: &[Scene]) {
    scenes.iter().for_each(|scene| scene.start(lab));
    scenes.iter().for_each(|scene| scene.prepare(lab));
}

/// Drops every link, and restores the service once all that can notice have given up.
pub fn drop_links(lab: &Lab, probe: &str) {
    let mut failed_at = None;
    lab.fail_links("404", || {
        failed_at = failed_at.or((lab.session(probe)["link"] == "failed").then(std::time::Instant::now));
        failed_at.is_some_and(|at| at.elapsed().as_secs() >= 4)
    });
}

fn assert_no_stray_prompt(lab: &Lab, scenes: &[Scene]) {
    for prompt in lab.prompts() {
        assert!(scenes.iter().flat_map(Scene::prompts).any(|own| own == prompt), "{prompt:?} was submitted");
    }
}

fn idle_layouts_come_back(feed: &str) {
    let (lab, scenes) = (Lab::up(NEWEST), [IDLE, IDLE_ODDLY].concat());
    let _watcher = lab.watch(feed);
    set_up(&lab, &scenes);
    lab.tmux(&["set-buffer", "the user's"]);
    drop_links(&lab, "plain");

    scenes.iter().for_each(|scene| lab.await_connections(scene.name, 2));
    for Scene { name, .. } in &scenes {
        assert!(eventually(|| lab.journalled(name, "recovered").len() == 1), "{name}:\n{}", lab.log());
        let session = lab.session(name);
        assert_eq!((&session["link"], &session["composer"]), (&"active".into(), &"empty".into()), "{session:#}");
    }
    assert_no_stray_prompt(&lab, &scenes);
    assert_eq!(lab.events("archived").len(), 0);
    assert_eq!(lab.read("home/neighbour.log"), "");
    assert!(lab.read("home/own-pipe.log").contains("remote-control"), "the user's pipe was replaced");
    assert_eq!(lab.tmux(&["list-buffers", "-F", "#{buffer_sample}"]), "the user's");
    assert_eq!(lab.session("usage-limit")["usage_limit"], true);
}

fn blocked_layouts_are_untouched(feed: &str) {
    let (lab, scenes) = (Lab::up(NEWEST), [BLOCKED_ON_SCREEN, BLOCKED_OTHERWISE].concat());
    let _watcher = lab.watch(feed);
    lab.start("person", (100, 30), "");
    lab.start("unblocked", (100, 30), "");
    set_up(&lab, &scenes);
    lab.attach_person("person");
    drop_links(&lab, "unblocked");

    // By the time that this one is back, each of the others has had its chance.
    assert!(eventually(|| {
        lab.person_presses_a_key();
        !lab.journalled("unblocked", "recovered").is_empty()
    }));
    pause(3000);
    for scene in &scenes {
        let session = lab.session(scene.name);
        assert_eq!(session["reason"].as_str().unwrap_or(""), scene.reason, "{session:#}\n{}", lab.screen(scene.name));
        assert_eq!(lab.connections(scene.name).len(), usize::from(scene.has_link()), "{}", scene.name);
    }
    assert_eq!(lab.session("person")["reason"], "person_typing");
    let log = lab.log();
    assert!(log.lines().filter(|line| line.contains(" Sent")).all(|line| line.contains("unblocked:")), "{log}");
    assert!(!lab.path("home/proj/approved").exists());

    // A hold keeps its progress.
    lab.keys("draft", &["C-u"]);
    lab.keys("copy-mode", &["-X", "cancel"]);
    lab.tmux(&["select-pane", "-e", "-t", &target("input-off")]);
    lab.keys("own-panel", &["Escape"]);
    for name in ["draft", "copy-mode", "input-off", "own-panel", "person"] {
        lab.await_connections(name, 2);
    }
    assert_no_stray_prompt(&lab, &scenes);
    for secret in ["half a thought", "Which?", "quick brown"] {
        let stored = [lab.log(), lab.journal(), lab.read("home/pk/state/panes.json"), lab.status().to_string()];
        assert!(stored.iter().all(|text| !text.contains(secret)), "{secret:?} leaked");
    }
}
