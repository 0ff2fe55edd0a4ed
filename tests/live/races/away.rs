//! A dialog or a message from the phone arrives at a seeded moment around the hotkey, an Escape or
//! a `continue`.

use fastrand::Rng;

use super::number;
use crate::away::{SIZE, await_prompt, lab_with};
use crate::halts::{continuations, fail_turn};
use crate::lab::Lab;
use crate::support::{eventually, pause};

fn seeds() -> impl Iterator<Item = (String, Rng)> {
    let first = number("TEST_SEED", 0);
    (first..first + number("TEST_RACES", 6) / 2)
        .map(|seed| (format!("race{seed}"), Rng::with_seed(seed)))
}

/// Runs the command while the phone sends a message whose turn asks for a permission, which must
/// then stay open.
fn race_with_dialog(lab: &Lab, name: &str, rng: &mut Rng, command: &str) {
    let (lead, prompt) = (rng.u64(0..500), format!("run touch {name}.approved"));
    std::thread::scope(|scope| {
        scope.spawn(|| lab.order(&["phone", &prompt, "--title", name]));
        pause(lead);
        lab.panekeep(&[command, name]);
    });
    await_prompt(lab, &prompt);
    assert_still_asking(lab, name);
}

fn assert_still_asking(lab: &Lab, name: &str) {
    lab.await_text(name, "Do you want");
    pause(3000);
    let is_approved = lab.path(&format!("home/proj/{name}.approved")).exists();
    assert!(
        lab.screen(name).contains("Do you want") && !is_approved,
        "{}\n{}",
        lab.screen(name),
        lab.log()
    );
}

#[test]
#[ignore = "needs the lab"]
fn an_escape_never_reaches_the_turn_or_the_dialog_that_follows_its_menu() {
    let lab = lab_with("");
    let _watcher = lab.watch("tap");
    for (name, mut rng) in seeds() {
        lab.start(&name, SIZE, "--permission-mode default");
        lab.succeeds(&["pause", &name]);
        lab.submit(&name, if rng.bool() { "/config" } else { "/model" });
        assert!(eventually(|| lab.session(&name)["dialog"] == true));
        race_with_dialog(&lab, &name, &mut rng, "unpause");
        lab.tmux(&["kill-session", "-t", &name]);
    }
}

#[test]
#[ignore = "needs the lab"]
fn a_continue_approves_nothing_and_is_never_doubled() {
    let lab = lab_with("");
    let _watcher = lab.watch("tap");
    lab.new_session("keeps-the-server", (80, 24), "cat");
    lab.tmux(&["set-environment", "-g", "CLAUDE_CODE_MAX_RETRIES", "0"]);
    for (name, mut rng) in seeds() {
        lab.start(&name, SIZE, "--permission-mode default");
        fail_turn(&lab, &name, "500", "api_error");
        let before = continuations(&lab);
        race_with_dialog(&lab, &name, &mut rng, "continue");
        assert!(continuations(&lab) <= before + 1);
        lab.tmux(&["kill-session", "-t", &name]);
    }
}

#[test]
#[ignore = "needs the lab"]
fn the_hotkey_leaves_a_draft_and_a_dialog_as_they_are() {
    let lab = lab_with("");
    lab.succeeds(&["hotkey", "on"]);
    let _watcher = lab.watch("tap");
    for (name, mut rng) in seeds() {
        lab.start(
            &name,
            SIZE,
            "--permission-mode default --allowedTools 'Bash(cat:*)'",
        );
        lab.succeeds(&["pause", &name]);
        let pipe = lab.path(&format!("home/proj/{name}"));
        rustix::fs::mkfifoat(rustix::fs::CWD, &pipe, rustix::fs::Mode::RWXU).unwrap();
        let script = format!("[[run touch {name}.approved]]");
        lab.submit(&name, &format!(r#"tool Bash {{"command":"cat {name}","description":"{script}","run_in_background":true}}"#));
        lab.await_text(&name, "● Done.");
        lab.pane(&name).send(&["-l", "a draft"]);
        lab.drop_links(&[&name]);
        assert!(eventually(|| lab.session(&name)["url"].is_null()));
        std::fs::write(&pipe, "").unwrap();
        pause(rng.u64(0..300));
        lab.succeeds(&["unpause", &name]);
        pause(3000);
        // Claude Code keeps its question waiting for as long as there is a draft.
        let screen = lab.screen(&name);
        assert!(
            screen.contains("a draft") || screen.contains("Do you want"),
            "{screen}"
        );
        assert!(!lab.path(&format!("home/proj/{name}.approved")).exists());
        assert!(
            lab.prompts()
                .iter()
                .all(|prompt| !prompt.contains("a draft") && !prompt.contains("remote-control"))
        );
        lab.tmux(&["kill-session", "-t", &name]);
    }
}
