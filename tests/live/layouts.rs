//! Every idle layout is re-armed, and every blocked one is left alone.

use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use crate::lab::{Lab, NEWEST, release};
use crate::on_both_feeds;
use crate::scenes::{
    BLOCKED_ON_SCREEN, BLOCKED_OTHERWISE, COLOURS, IDLE, IDLE_ODDLY, Scene, droppable, prepare,
};
use crate::support::{eventually, pause, target};

on_both_feeds!([ignore = "needs the lab"] idle_layouts_come_back, blocked_layouts_are_untouched, a_suggestion_is_no_draft_in_any_colours);

fn set_up(lab: &Lab, scenes: &[Scene]) {
    scenes.iter().for_each(|scene| scene.start(lab));
    prepare(lab, scenes);
}

/// tmux can report a pane dead before its process is missed, or after. In the second case the
/// session is dropped.
fn await_reason_of(lab: &Lab, scene: &Scene) {
    let has_reason = || match lab.session(scene.name)["reason"].as_str() {
        Some(reason) => reason == scene.reason,
        None => ["", "dead_pane"].contains(&scene.reason),
    };
    assert!(
        eventually(has_reason),
        "{}: {:#}\n{}",
        scene.name,
        lab.session(scene.name),
        lab.screen(scene.name)
    );
}

fn assert_no_stray_prompt(lab: &Lab, scenes: &[Scene]) {
    for prompt in lab.prompts() {
        assert!(
            scenes
                .iter()
                .flat_map(Scene::prompts)
                .any(|own| own == prompt),
            "{prompt:?} was submitted"
        );
    }
}

fn a_suggestion_is_no_draft_in_any_colours(feed: &str) {
    let lab = Lab::new();
    lab.give_consent();
    let _watcher = lab.watch(feed);
    set_up(&lab, COLOURS);
    lab.drop_links(&droppable(COLOURS));
    for scene in COLOURS.iter().filter(|scene| scene.reason == "connected") {
        lab.await_connections(scene.name, 2);
    }
    COLOURS
        .iter()
        .for_each(|scene| await_reason_of(&lab, scene));
    for Scene { name, .. } in COLOURS.iter().filter(|scene| scene.reason == "draft") {
        assert!(
            lab.screen(name).contains("❯\u{a0}run the tests\n"),
            "{}",
            lab.screen(name)
        );
        assert!(
            eventually(|| lab.format(name, "#{cursor_x}") == "2")
                && lab.connections(name).len() == 1
        );
    }
    assert_no_stray_prompt(&lab, COLOURS);
}

fn idle_layouts_come_back(feed: &str) {
    let (lab, scenes) = (Lab::new(), [IDLE, IDLE_ODDLY].concat());
    let _watcher = lab.watch(feed);
    set_up(&lab, &scenes);
    // On the releases that mark it so, a command would bring a stashed draft back.
    let has_restless_stash = lab.screen("stash").contains("› stashed");
    lab.tmux(&["set-buffer", "the user's"]);
    lab.drop_links(&droppable(&scenes));

    for Scene { name, .. } in &scenes {
        if *name == "stash" && has_restless_stash {
            lab.await_reason(name, "stash");
            assert_eq!(lab.connections(name).len(), 1);
            continue;
        }
        lab.await_connections(name, 2);
        assert!(
            eventually(|| lab.journalled(name, "recovered").len() == 1),
            "{name}:\n{}",
            lab.log()
        );
        let session = lab.session(name);
        assert_eq!(
            (&session["link"], &session["composer"]),
            (&"active".into(), &"empty".into()),
            "{session:#}"
        );
    }
    assert_no_stray_prompt(&lab, &scenes);
    assert_eq!(lab.events("archived").len(), 0);
    assert_eq!(lab.read("home/neighbour.log"), "");
    assert!(
        lab.read("home/own-pipe.log").contains("remote-control"),
        "the user's pipe was replaced"
    );
    assert_eq!(
        lab.tmux(&["list-buffers", "-F", "#{buffer_sample}"]),
        "the user's"
    );
    // Older releases give up at a limit, and do not wait it out.
    let is_waiting =
        release() == NEWEST || lab.screen("usage-limit").contains("Usage limit reached");
    assert_eq!(lab.session("usage-limit")["usage_limit"], is_waiting);
}

fn blocked_layouts_are_untouched(feed: &str) {
    let (lab, mut scenes) = (Lab::new(), [BLOCKED_ON_SCREEN, BLOCKED_OTHERWISE].concat());
    // With nobody at its terminal this menu is closed, which `away.rs` checks.
    scenes.retain(|scene| scene.name != "model-picker");
    let _watcher = lab.watch(feed);
    lab.start("person", (100, 30), "");
    lab.start("unblocked", (100, 30), "");
    set_up(&lab, &scenes);
    lab.attach_person("person");
    let server = lab.format("person", "#{pid}");

    std::thread::scope(|scope| {
        // The person stops when the sender is dropped, even by a panic.
        let (_typing, stop) = mpsc::channel::<()>();
        let lab = &lab;
        scope.spawn(move || {
            while stop.recv_timeout(Duration::from_millis(500)) == Err(RecvTimeoutError::Timeout) {
                lab.person_presses_a_key();
            }
        });
        lab.drop_links(&[droppable(&scenes), vec!["person"]].concat());
        // It fails last, so by the time that it is back, each of the others has had its chance.
        lab.drop_links(&["unblocked"]);
        assert!(
            eventually(|| !lab.journalled("unblocked", "recovered").is_empty()),
            "{}",
            lab.log()
        );
        pause(3000);
        scenes.iter().for_each(|scene| await_reason_of(lab, scene));
        lab.await_reason("person", "person_typing");
    });
    for scene in &scenes {
        assert_eq!(
            lab.connections(scene.name).len(),
            usize::from(scene.has_link()),
            "{}",
            scene.name
        );
    }
    assert_eq!(
        (
            lab.format("dead-pane", "#{pane_dead}"),
            lab.format("dead-pane", "#{pid}")
        ),
        ("1".into(), server)
    );
    let log = lab.log();
    assert!(
        log.lines()
            .filter(|line| line.contains(" Sent"))
            .all(|line| line.contains("unblocked:")),
        "{log}"
    );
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
        let stored = [
            lab.log(),
            lab.journal(),
            lab.read("home/pk/state/panes.json"),
            lab.status().to_string(),
        ];
        assert!(
            stored.iter().all(|text| !text.contains(secret)),
            "{secret:?} leaked"
        );
    }
}
