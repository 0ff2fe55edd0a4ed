//! With the owner away, the phone gets through again past a draft, a turn, a menu or a question.

use rustix::process::Signal;
use serde_json::Value;

use crate::keeping::{await_screen, converse, stop_watcher, survives};
use crate::lab::Lab;
use crate::on_both_feeds;
use crate::person::Person;
use crate::support::{eventually, kill, pause};

on_both_feeds!([ignore = "needs the lab"] the_hotkey_rearms_past_a_draft_a_turn_and_copy_mode, a_menu_is_closed_for_a_message_or_a_dropped_link);

pub const SIZE: (usize, usize) = (100, 30);

/// Alerts go to a file.
pub fn lab_with(settings: &str) -> Lab {
    let lab = Lab::new();
    lab.give_consent();
    let alert = format!(
        "alert_command = ['sh', '-c', 'cat >> {}']",
        lab.path("alerts").display()
    );
    lab.configure(&format!(
        "cooldown = 1\nquick_death = 0\n{alert}\n{settings}"
    ));
    lab
}

pub fn alerts(lab: &Lab, name: &str) -> Vec<String> {
    let text = lab.read("alerts");
    let alerts = text
        .lines()
        .filter_map(|line| serde_json::from_str::<Value>(line).ok());
    alerts
        .filter(|alert| alert["session"] == name)
        .map(|alert| alert["reason"].as_str().unwrap().into())
        .collect()
}

/// The status and an alert both say that it needs the owner, for this reason.
#[track_caller]
pub fn await_trouble(lab: &Lab, name: &str, reason: &str) {
    lab.await_reason(name, reason);
    assert!(
        eventually(|| alerts(lab, name).contains(&reason.into())),
        "{name}: {:?}\n{}",
        alerts(lab, name),
        lab.journal()
    );
    assert_eq!(lab.session(name)["needs_you"], true);
}

#[track_caller]
pub fn await_prompt(lab: &Lab, text: &str) {
    assert!(
        eventually(|| lab.prompts().contains(&text.into())),
        "{text:?} never ran:\n{}",
        lab.journal()
    );
}

#[track_caller]
pub fn answers_the_phone(lab: &Lab, title: &str) {
    let text = format!("say {title} is here");
    lab.order(&["phone", &text, "--title", title]);
    await_prompt(lab, &text);
}

fn the_hotkey_rearms_past_a_draft_a_turn_and_copy_mode(feed: &str) {
    let lab = lab_with("");
    let _watcher = lab.watch(feed);
    let names = ["draft", "turn", "copy", "shell", "asking"];
    for name in names {
        lab.start(name, SIZE, "--permission-mode default");
    }
    lab.pane("draft").send(&["-l", "half a line"]);
    lab.submit("turn", "think 600");
    lab.tmux(&["copy-mode", "-t", "=copy:"]);
    lab.pane("shell").send(&["!"]);
    lab.submit("asking", "run touch approved");
    lab.await_text("asking", "Do you want");
    assert_eq!(
        lab.session("draft")["hold"]["detail"],
        "The composer holds a draft."
    );
    lab.drop_links(&names);
    await_trouble(&lab, "draft", "draft");
    assert!(
        lab.session("draft")["detail"]
            .as_str()
            .unwrap()
            .contains("panekeep hotkey on")
    );

    lab.succeeds(&["hotkey", "on"]);
    for name in &names[..3] {
        lab.await_connections(name, 2);
        lab.await_reason(name, "connected");
        assert_eq!(lab.journalled(name, "dropped").len(), 1);
    }
    answers_the_phone(&lab, "draft");
    await_trouble(&lab, "shell", "shell_mode");
    await_trouble(&lab, "asking", "dialog");
    assert_eq!(lab.pane("draft").draft().as_deref(), Some("half a line"));
    assert_eq!(lab.session("turn")["activity"], "busy");
    assert_eq!(lab.format("copy", "#{pane_in_mode}"), "1");
    assert!(
        !lab.path("home/proj/approved").exists() && lab.screen("asking").contains("Do you want")
    );
    assert_eq!(
        lab.prompts(),
        ["run touch approved", "say draft is here", "think 600"]
    );
}

fn a_menu_is_closed_for_a_message_or_a_dropped_link(feed: &str) {
    let lab = lab_with("quiet = 1\naway_after = 12");
    let _watcher = lab.watch(feed);
    let menus = [
        ("model", "/model"),
        ("config", "/config"),
        ("dropped", "/usage"),
        ("left", "/help"),
        ("attended", "/model"),
    ];
    for (name, command) in menus {
        lab.start(name, SIZE, "");
        lab.submit(name, command);
        assert!(eventually(|| lab.session(name)["dialog"] == true));
    }
    answers_the_phone(&lab, "model");
    answers_the_phone(&lab, "config");
    lab.await_text("config", "● config is here");
    lab.drop_links(&["dropped"]);
    lab.await_connections("dropped", 2);

    let _person = Person::attach(&lab, "attended", (100, 30));
    lab.order(&["phone", "say late", "--title", "attended"]);
    lab.await_reason("attended", "message_blocked");
    pause(3000);
    assert_eq!(lab.session("attended")["dialog"], true);
    await_prompt(&lab, "say late");
    assert_eq!(lab.session("left")["dialog"], true);
    assert_eq!(
        lab.prompts(),
        ["say config is here", "say late", "say model is here"]
    );
    assert_eq!(lab.read("alerts"), "");
}

#[test]
#[ignore = "needs the lab"]
fn a_revival_declines_an_added_folder_and_tells_the_owner() {
    let lab = lab_with("");
    let folders = ["one", "two"].map(|name| lab.path(&format!("outside/{name}")));
    folders
        .iter()
        .for_each(|folder| std::fs::create_dir_all(folder).unwrap());
    let [one, two] = folders.each_ref().map(|folder| folder.to_str().unwrap());
    let new = lab.panekeep_inside(
        &[],
        &["new", "api", "--", "--add-dir", one, "--add-dir", two],
    );
    assert!(
        new.stderr.contains("would be revived without that folder"),
        "{}",
        new.stderr
    );
    lab.await_reason("api", "startup_dialog");
    for folder in [one, two] {
        await_screen(&lab, "api", folder);
        // This question ignores the first key, and any that closely follows another.
        for _ in 0..2 {
            pause(1200);
            lab.kept_pane("api").press("Enter");
        }
    }
    lab.await_reason("api", "connected");
    converse(&lab, "api", "one");
    // The next watcher takes the environment from a process that has started itself again.
    stop_watcher(&lab, Signal::TERM);
    let _watcher = lab.watch("auto");
    lab.await_reason("api", "connected");
    let questions = lab.journalled("api", "startup_dialog").len();
    survives(&lab, "api", |pid| kill(pid, Signal::KILL));
    assert_eq!(
        lab.journalled("api", "startup_dialog").len(),
        questions,
        "{}",
        lab.log()
    );
    answers_the_phone(&lab, "api");
    assert!(
        eventually(|| alerts(&lab, "api").contains(&"declined_folders".into())),
        "{}",
        lab.journal()
    );
    assert!(!lab.read("home/.claude.json").contains("outside/"));
    assert!(
        lab.panekeep(&["doctor"])
            .stdout
            .contains("would be revived without that folder")
    );
}

#[test]
#[ignore = "needs the lab"]
fn a_conversation_that_moves_to_the_background_is_followed() {
    let lab = lab_with("");
    lab.succeeds(&["new", "api"]);
    converse(&lab, "api", "one");
    let (pane, viewer) = (lab.kept_pane("api"), lab.pid("api"));
    pane.press("Left");
    let is_followed =
        || lab.session("api")["pid"] != viewer && lab.session("api")["link"] == "active";
    assert!(eventually(is_followed), "{:#}", lab.status());
    assert_eq!(
        lab.status()["sessions"].as_array().unwrap().len(),
        1,
        "{:#}",
        lab.status()
    );
    let (moved, count) = (lab.pid("api"), lab.events("connected").len());
    lab.fail_links("drop", || lab.session("api")["link"] == "failed");
    await_trouble(&lab, "api", "out_of_view");
    pane.press("Escape");
    assert!(
        eventually(|| lab.events("connected").len() > count),
        "{}\n{}",
        pane.screen(),
        lab.journal()
    );
    lab.await_reason("api", "connected");
    lab.order(&["phone", "say hello"]);
    await_prompt(&lab, "say hello");
    lab.succeeds(&["stop", "api"]);
    assert!(!std::path::Path::new(&format!("/proc/{moved}/cwd")).exists());
    lab.succeeds(&["start", "api"]);
    await_screen(&lab, "api", "● hello");
}

#[test]
#[ignore = "needs the lab"]
fn a_kept_session_out_of_view_is_restarted_for_its_link_and_a_stash_holds_a_restart() {
    let lab = lab_with("lost_after = 2");
    lab.succeeds(&["new", "api"]);
    converse(&lab, "api", "one");
    let viewer = lab.pid("api");
    lab.kept_pane("api").press("Left");
    assert!(eventually(
        || lab.session("api")["pid"] != viewer && lab.session("api")["link"] == "active"
    ));
    lab.fail_links("drop", || lab.session("api")["link"] == "failed");
    assert!(
        eventually(|| lab.journalled("api", "revived").len() == 1),
        "{}",
        lab.journal()
    );
    await_screen(&lab, "api", "● one");
    lab.order(&["phone", "say hello"]);
    await_screen(&lab, "api", "● hello");
    assert!(!lab.journal().contains("api:"), "{}", lab.journal());

    let (pane, pid) = (lab.kept_pane("api"), lab.pid("api"));
    pane.send(&["-l", "a draft"]);
    pane.press("C-s");
    await_screen(&lab, "api", "stashed");
    let _restart = lab.spawn(&["restart", "api"]);
    pause(12_000);
    assert_eq!(lab.pid("api"), pid);
    assert!(
        lab.session("api")["detail"]
            .as_str()
            .unwrap()
            .contains("stashed")
    );
}

#[test]
#[ignore = "needs the lab"]
fn a_message_that_came_during_a_turn_still_gets_past_a_menu() {
    let lab = lab_with("");
    let _watcher = lab.watch("tap");
    lab.start("api", SIZE, "");
    lab.submit("api", "stream 8");
    lab.await_text("api", "A quick");
    lab.submit("api", "/config");
    assert!(eventually(|| lab.session("api")["dialog"] == true));
    answers_the_phone(&lab, "api");
}

#[test]
#[ignore = "needs the lab"]
fn a_link_out_of_reach_needs_the_owner_and_a_kept_session_is_restarted() {
    let lab = lab_with("lost_after = 2");
    let _watcher = lab.watch("tap");
    // `script` gives it a terminal that is not the pane's.
    lab.new_session(
        "host",
        SIZE,
        "exec script -qc 'exec claude --remote-control far --name far' /dev/null",
    );
    lab.await_connections("far", 1);
    answers_the_phone(&lab, "far");
    lab.await_reason("far", "outside_tmux");
    lab.drop_links(&["far"]);
    await_trouble(&lab, "far", "out_of_reach");
    let conversation = lab.session("far")["conversation"].clone();
    lab.succeeds(&["keep", "far"]);
    lab.await_reason("far", "connected");
    assert_eq!(lab.session("far")["conversation"], conversation);
    lab.order(&["phone", "say again"]);
    await_prompt(&lab, "say again");
}

#[test]
#[ignore = "needs the lab"]
fn a_launch_that_gets_no_link_fails_and_names_the_likely_cause() {
    let lab = lab_with("");
    let new = lab.panekeep_inside(&["CLAUDE_CODE_USE_BEDROCK=1"], &["new", "api"]);
    assert_eq!(new.code, Some(1), "{}", new.stdout);
    assert!(
        new.stdout.contains("CLAUDE_CODE_USE_BEDROCK"),
        "{}",
        new.stdout
    );
    await_trouble(&lab, "api", "no_link");
}

#[test]
#[ignore = "needs the lab"]
fn a_failed_link_stays_failed_while_an_editor_has_the_terminal() {
    let lab = lab_with("");
    let _watcher = lab.watch("tap");
    lab.script("home/editor", "printf '\\033[2J\\033[HEditing'; read line");
    lab.new_session(
        "api",
        SIZE,
        "EDITOR=~/editor exec claude --remote-control api",
    );
    lab.await_connections("api", 1);
    lab.pane("api").await_start();
    lab.drop_links(&["api"]);
    assert!(eventually(|| lab.session("api")["link"] == "failed"));
    lab.pane("api").send(&["C-g"]);
    lab.await_text("api", "Editing");
    pause(13_000);
    let session = lab.session("api");
    assert!(
        session["link"] == "failed" && session["needs_you"] == true,
        "{session:#}"
    );
    lab.pane("api").send(&["Enter"]);
    lab.await_connections("api", 2);
}
