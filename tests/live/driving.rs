//! `send`, `restart` and frozen turns.

use crate::keeping::{await_screen, converse, survives};
use crate::lab::{Lab, NEWEST};
use crate::support::{PANEKEEP, eventually, pause};

#[test]
#[ignore = "needs the lab"]
fn only_a_frozen_turn_is_restarted() {
    let lab = Lab::new();
    lab.configure("frozen_after = 10");
    let turns = [
        ("stream", "stream 300"),
        ("tool", "run tail -f /dev/null"),
        ("think", "think 300"),
        ("draft", "hang"),
        ("hang", "hang"),
    ];
    for (name, prompt) in turns {
        lab.succeeds(&[
            "new",
            name,
            "--wake",
            prompt,
            "--mode",
            "default",
            "--",
            "--allowedTools=Bash",
        ]);
    }
    lab.tmux_of("draft", &["send-keys", "-t", "=draft:", "a draft"]);
    let pids = turns.map(|(name, _)| lab.pid(name));
    survives(&lab, "hang", |_| {
        await_screen(&lab, "hang", "Waiting for API")
    });
    lab.await_reason("draft", "frozen");
    for ((name, _), pid) in turns.iter().zip(pids).take(4) {
        assert_eq!(
            (lab.pid(name), lab.session(name)["activity"].as_str()),
            (pid, Some("busy")),
            "{name}"
        );
    }
}

#[test]
#[ignore = "needs the lab"]
fn send_delivers_once_when_idle_and_approves_nothing() {
    let lab = Lab::new();
    lab.succeeds(&[
        "new",
        "api",
        "--mode",
        "default",
        "--",
        "--allowedTools",
        &format!("Bash({PANEKEEP}:*)"),
    ]);
    let long = format!("say {}", "a line of it\n".repeat(40))
        .trim()
        .to_owned();
    let texts = [
        "think 3",
        "say #{pid} $(x); 'é' 日本 ✅ \\",
        "say mail @me",
        &long,
    ];
    texts
        .iter()
        .for_each(|text| _ = lab.succeeds(&["send", "api", text]));
    assert!(
        eventually(|| lab.events("prompt").len() == texts.len()),
        "{:?}",
        lab.events("prompt")
    );
    for (event, text) in lab.events("prompt").iter().zip(texts) {
        assert!(event["text"].as_str().unwrap().contains(text), "{event}");
    }

    lab.succeeds(&["send", "api", &format!("run {PANEKEEP} send api /hooks")]);
    assert!(eventually(|| lab.session("api")["dialog"] == true));
    await_screen(&lab, "api", "Hooks");
    let moved = lab.panekeep(&["send", "api", "--keys", "Down"]);
    assert!(
        moved.code == Some(0) && moved.stderr.contains("panekeep attach api"),
        "{}{}",
        moved.stdout,
        lab.panekeep(&["screen", "api"]).stdout
    );
    lab.tmux_of("api", &["send-keys", "-t", "=api:", "Escape"]);

    lab.succeeds(&["send", "api", "run touch approved"]);
    await_screen(&lab, "api", "Do you want");
    for refused in [
        &["--keys", "Enter"][..],
        &["--keys", "Escape"],
        &["--keys", "C-c"],
        &[" !touch approved"],
    ] {
        assert_eq!(
            lab.panekeep(&[&["send", "api"], refused].concat()).code,
            Some(1),
            "{refused:?}"
        );
    }
    pause(1000);
    assert!(lab.session("api")["dialog"] == true && !lab.path("home/proj/approved").exists());
}

#[test]
#[ignore = "needs the lab"]
fn restart_waits_until_the_session_is_free_and_rolls_outdated_ones() {
    let (lab, older) = (Lab::up(NEWEST), Lab::up("2.1.290"));
    let path = format!("PATH={}:/usr/bin:/bin", older.path("bin").display());
    assert_eq!(lab.panekeep_inside(&[&path], &["new", "old"]).code, Some(0));
    lab.succeeds(&[
        "new",
        "api",
        "--mode",
        "default",
        "--",
        "--allowedTools=Bash",
    ]);
    converse(&lab, "old", "hi");
    lab.succeeds(&[
        "send",
        "api",
        r#"tool Bash {"command":"sleep 8; touch finished","run_in_background":true}"#,
    ]);
    await_screen(&lab, "api", "1 shell");
    let before = lab.session("api");
    lab.succeeds(&["restart", "api"]);
    assert!(lab.path("home/proj/finished").exists());
    assert!(
        lab.session("api")["conversation"] == before["conversation"]
            && lab.session("api")["pid"] != before["pid"]
    );

    // An update repoints the link that the session was started through.
    std::fs::remove_file(older.path("bin/claude")).unwrap();
    std::os::unix::fs::symlink(lab.path("bin/claude"), older.path("bin/claude")).unwrap();
    let pid = lab.pid("api");
    lab.succeeds(&["restart", "--outdated"]);
    assert_eq!(
        (lab.session("old")["claude"].as_str(), lab.pid("api")),
        (Some(NEWEST), pid)
    );
}
