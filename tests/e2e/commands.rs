//! What each command prints, and how it ends.

use std::os::unix::fs::PermissionsExt;

use rustix::process::Signal;
use serde_json::json;

use crate::stand_in::{LONG_ENOUGH, REARM, SETTINGS, Stage};
use crate::support::{PANEKEEP, Ran, corpus, eventually, pause};

#[test]
fn status_looks_for_itself_and_lines_up_its_table() {
    let stage = Stage::new();
    assert!(
        stage
            .panekeep(&[])
            .stdout
            .starts_with("No Claude Code session")
    );
    stage.play("日本語", "taken-over");
    stage.play("a", "draft");
    stage.await_reason("日本語", "taken_over");
    stage.await_reason("a", "draft");
    assert_eq!(
        stage.status()["watcher"],
        json!({"running": false, "pid": null, "version": null, "program": null, "build": null})
    );
    let table = stage.panekeep(&["ls"]).stdout;
    assert_eq!(
        table
            .lines()
            .take(3)
            .map(|line| line.split("~/proj").next().unwrap())
            .collect::<Vec<_>>(),
        [
            "NAME    KEPT  PANE  LINK    ACTIVITY  FOLDER  DETAIL",
            "a       no    %1    failed  idle      ",
            "日本語  no    %0    failed  idle      "
        ]
    );
    assert!(
        table.contains("Needs you") && table.contains("`panekeep rearm 日本語`"),
        "{table}"
    );
    assert!(
        Ran::of(stage.panekeep_command(&[]).env("CLICOLOR_FORCE", "1"))
            .stdout
            .contains("\x1b[31mfailed")
    );
}

#[test]
fn a_dry_run_changes_nothing() {
    let stage = Stage::new();
    stage.failed("api");
    let watcher = stage.spawn(&["watch", "--dry-run", "--feed", "control"]);
    assert!(
        eventually(|| stage.log().contains("api: rearming")),
        "{}",
        stage.log()
    );
    for command in [
        &["once"][..],
        &["rearm", "api"],
        &["pause", "api"],
        &["record", "api", "../../made"],
    ] {
        assert_eq!(
            stage.panekeep(&[command, &["--dry-run"]].concat()).code,
            Some(0),
            "{command:?}"
        );
    }
    assert_eq!(
        (stage.session_names(), stage.format("api", "#{pane_pipe}")),
        ("api".into(), "0".into())
    );
    assert!(watcher.end(Signal::INT).success());
    assert!(
        stage.received("api").is_empty()
            && !stage.path("home/pk/state").exists()
            && !stage.path("made").exists()
    );
    assert_eq!(stage.panekeep(&["once", "--dry-runn"]).code, Some(2));
}

#[test]
fn a_second_watcher_names_the_first_and_a_dry_run_shows_its_decisions() {
    let stage = Stage::new();
    let watcher = stage.watch("auto");
    for command in ["watch", "once"] {
        let second = stage.panekeep(&[command]);
        assert!(
            second.code == Some(1) && second.stderr.contains(&format!("pid {}", watcher.0.id())),
            "{}",
            second.stderr
        );
    }
    let _beside = stage.spawn(&["watch", "--dry-run", "--json"]);
    stage.failed("api");
    assert!(
        eventually(|| stage.log().contains(r#""action":"rearm""#)),
        "{}",
        stage.log()
    );
    stage.await_rearm("api");
    for (file, mode) in [
        ("", 0o700),
        ("panes.json", 0o600),
        ("journal.jsonl", 0o600),
        ("watcher.lock", 0o600),
    ] {
        assert_eq!(
            stage
                .path("home/pk/state")
                .join(file)
                .metadata()
                .unwrap()
                .permissions()
                .mode()
                & 0o777,
            mode,
            "{file}"
        );
    }
}

#[test]
fn the_watcher_ends_with_its_terminal() {
    let stage = Stage::new();
    stage.new_session("keeps-the-server", (80, 24), "cat");
    stage.new_session(
        "own",
        (80, 24),
        &format!(
            "PANEKEEP_HOME={} exec {PANEKEEP} watch",
            stage.path("home/pk").display()
        ),
    );
    assert!(eventually(|| stage.status()["watcher"]["running"] == true));
    stage.tmux(&["kill-session", "-t", "=own"]);
    assert!(eventually(|| stage.status()["watcher"]["running"] == false));
}

#[test]
fn once_rearms_and_leaves() {
    let stage = Stage::new();
    stage.failed("api");
    let once = stage.panekeep(&["once", "--json"]);
    assert_eq!(
        (once.code, &once.json()["sessions"][0]["link"]),
        (Some(0), &json!("active"))
    );
    assert_eq!(stage.received("api"), REARM);
}

#[test]
fn rearm_cycles_only_its_session_and_obeys_the_gate() {
    let stage = Stage::new();
    stage.play("api", "cycle");
    stage.play("drafting", "draft");
    stage.failed("other");
    stage.await_reason("drafting", "draft");
    let refused = stage.panekeep(&["rearm", "drafting", "--json"]);
    assert_eq!(
        (refused.code, &refused.json()["outcome"]),
        (Some(1), &json!("refused"))
    );
    let cycled = stage.panekeep(&["rearm", "api"]);
    assert_eq!(cycled.code, Some(0), "{}{}", cycled.stdout, cycled.stderr);
    assert_eq!(
        stage.received("api"),
        format!("{REARM}\x1b[A\x1b[A\r{REARM}")
    );
    assert_eq!(stage.received("drafting") + &stage.received("other"), "");
    let unknown = stage.panekeep(&["rearm", "apj"]);
    assert!(
        unknown.code == Some(1) && unknown.stderr.contains("api, drafting, other"),
        "{}",
        unknown.stderr
    );
}

#[test]
fn a_pause_is_kept_for_the_watcher_that_starts_later() {
    let stage = Stage::new();
    stage.failed("api");
    assert_eq!(stage.panekeep(&["pause", "api", "soon"]).code, Some(2));
    assert_eq!(stage.panekeep(&["pause", "api", "1h"]).code, Some(0));
    let _watcher = stage.watch("auto");
    pause(LONG_ENOUGH);
    assert_eq!(
        (
            stage.session("api")["reason"].as_str(),
            stage.received("api").as_str()
        ),
        (Some("paused"), "")
    );
    assert_eq!(stage.panekeep(&["unpause", "api"]).code, Some(0));
    stage.await_rearm("api");
}

#[test]
fn sighup_reloads_good_settings_and_keeps_them_over_bad_ones() {
    let stage = Stage::new();
    stage.configure("wind_down = '1h'");
    stage.failed("api");
    let watcher = stage.watch("auto");
    stage.configure("wind_dwon = 1");
    watcher.signal(Signal::HUP);
    assert!(
        eventually(|| stage.log().contains("did you mean `wind_down`")),
        "{}",
        stage.log()
    );
    stage.await_reason("api", "wind_down");
    stage.configure(SETTINGS);
    watcher.signal(Signal::HUP);
    stage.await_rearm("api");
}

#[test]
fn bad_settings_name_their_source_and_their_fix() {
    let stage = Stage::new();
    for (settings, complaint) in [
        (
            "cooldown = 'soon'",
            "config.toml: `cooldown`: \"soon\" is not a duration",
        ),
        ("cooldown = -1", "is not a duration"),
        ("max_attempts = 0", "from 1 up"),
        ("feed = 'poll'", "not one of"),
        ("cooldown = 5m", "line 1"),
    ] {
        stage.configure(settings);
        let ran = stage.panekeep(&["watch"]);
        assert!(
            ran.code == Some(1) && ran.stderr.contains(complaint),
            "{settings}: {}",
            ran.stderr
        );
    }
    stage.configure("\u{feff}cooldown = 300\r\n");
    assert_eq!(stage.panekeep(&[]).code, Some(0));
    assert!(
        Ran::of(stage.panekeep_command(&[]).env("PANEKEEP_QUIET", "x"))
            .stderr
            .contains("PANEKEEP_QUIET")
    );
    stage.play("api", "draft");
    assert!(
        Ran::of(stage.panekeep_command(&[]).env("PANEKEEP_TMUX", "nowhere"))
            .stdout
            .contains("cannot run nowhere")
    );
}

#[test]
fn stored_state_opens_or_is_set_aside() {
    let stage = Stage::new();
    stage.failed("api");
    stage.write("home/pk/state/panes.json", r#"{"version": 3}"#);
    assert!(stage.panekeep(&["once"]).stderr.contains("newer panekeep"));
    stage.write("home/pk/state/panes.json", "{\"vers");
    assert_eq!(stage.panekeep(&["once"]).code, Some(0));
    assert_eq!(
        (
            stage.read("home/pk/state/panes.json.damaged"),
            stage.received("api")
        ),
        ("{\"vers".into(), REARM.into())
    );
}

#[test]
fn explain_reads_a_pane_its_captures_and_its_recording_alike() {
    let stage = Stage::new();
    stage.play("api", "shell-mode");
    stage.await_reason("api", "shell_mode");
    stage.write("plain.txt", stage.screen("api"));
    stage.write(
        "coloured.txt",
        stage.tmux(&["capture-pane", "-p", "-e", "-t", "=api:"]),
    );
    assert_eq!(
        stage
            .panekeep(&["record", "%0", "../../own.cast", "--duration", "200ms"])
            .code,
        Some(0)
    );
    assert!(stage.read("own.cast").contains("reason=shell_mode"));
    assert!(
        stage
            .panekeep(&["record", "%0", "../../own.cast"])
            .stderr
            .contains("already exists")
    );
    let recorded = corpus().join("2.1.358/shell-mode.cast");
    for target in [
        "api",
        "%0",
        "../../plain.txt",
        "../../coloured.txt",
        "../../own.cast",
        recorded.to_str().unwrap(),
    ] {
        let report = stage.panekeep(&["explain", target, "--json"]).json();
        let findings = ["link", "activity", "composer", "dialog", "safe_to_type"]
            .map(|key| report[key].clone());
        // Without colours, the placeholder could be a draft.
        let composer = if target.ends_with("plain.txt") {
            "draft"
        } else {
            "empty"
        };
        assert_eq!(
            json!(findings),
            json!(["failed", "idle", composer, false, false]),
            "{target}"
        );
        assert!(
            report["rows"]["composer"]["text"]
                .as_str()
                .unwrap()
                .starts_with('!')
        );
    }
    stage.write("binary", [0xff, 0xfe, 0]);
    for (target, complaint) in [
        ("../../binary", "not UTF-8"),
        ("missing.txt", "no such file"),
    ] {
        let ran = stage.panekeep(&["explain", target]);
        assert!(
            ran.code == Some(1) && ran.stderr.contains(complaint),
            "{}",
            ran.stderr
        );
    }
}

#[test]
fn our_own_paths_stay_text_in_the_pipe_command() {
    let stage = Stage::new();
    stage.failed("api");
    let home = stage.path("o'h %H #{pid} #[x] $(y);");
    let mut once = stage.panekeep_command(&["once", "--feed", "tap"]);
    // Without its pipe, the pane would be looked at again only on a rescan.
    assert_eq!(
        Ran::of(
            once.env("PANEKEEP_HOME", home)
                .env("PANEKEEP_WIND_DOWN", "1")
                .env("PANEKEEP_REACHABILITY_URL", "off")
        )
        .code,
        Some(0)
    );
    assert_eq!(stage.received("api"), REARM);
}
