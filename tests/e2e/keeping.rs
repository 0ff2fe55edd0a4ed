//! Our own servers and records. The program here only notes how it was started; `live/` has the
//! real one.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use rustix::process::Signal;
use serde_json::{Value, json};

use crate::support::{PANEKEEP, Sandbox, eventually, pause};

pub const CONVERSATION: &str = "11111111-1111-4111-8111-111111111111";

pub fn sandbox(settings: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.configure(settings);
    sandbox.write(
        "bin/claude",
        "#!/bin/sh\nprintf '%s\\n' \"$PWD\" \"$@\" >>~/launches\nexec sleep 600\n",
    );
    fs::set_permissions(
        sandbox.path("bin/claude"),
        fs::Permissions::from_mode(0o755),
    )
    .unwrap();
    sandbox.write(
        &format!("home/.claude/projects/p/{CONVERSATION}.jsonl"),
        "{\"type\":\"user\"}\n",
    );
    sandbox
}

/// That program never gets a link, so `new` is not waited for.
pub fn start(sandbox: &Sandbox, name: &str, arguments: &[&str]) {
    let _new = sandbox.spawn(&[&["new"], arguments].concat());
    assert!(
        eventually(
            || sandbox.session(name)["pid"].is_u64() && sandbox.path("home/launches").exists()
        ),
        "{}{}",
        sandbox.log(),
        sandbox.journal()
    );
}

pub fn launches(sandbox: &Sandbox) -> usize {
    sandbox
        .read("home/launches")
        .matches("--remote-control")
        .count()
}

#[test]
fn odd_text_reaches_the_program_as_text_and_the_users_keys_but_not_plugins_reach_tmux() {
    let sandbox = sandbox("");
    sandbox.write(
        "home/.tmux.conf",
        "set -g prefix C-a # mine\nsetw -g mode-keys 'vi'\nrun-shell 'touch ~/plugin'\n",
    );
    sandbox.write("home/pk/tmux.conf", "set -g status-position top");
    let odd = "-#{pid} #[x] %H $(touch hit) '\"; ~ ;";
    let folder = sandbox.path("home").join(odd);
    fs::create_dir(&folder).unwrap();
    start(
        &sandbox,
        "a-b",
        &[
            "A; b",
            folder.to_str().unwrap(),
            "--title",
            odd,
            "--wake",
            odd,
            "--",
            "--model",
            ";",
        ],
    );
    let lines: Vec<String> = sandbox
        .read("home/launches")
        .lines()
        .map(Into::into)
        .collect();
    assert_eq!(lines[0], folder.to_str().unwrap());
    assert_eq!(
        lines[3..],
        [
            &format!("--remote-control={odd}"),
            "--model",
            ";",
            "--",
            odd
        ]
    );
    assert_eq!(
        sandbox.tmux_of(
            "a-b",
            &[
                "display",
                "-p",
                "-t",
                "=a-b:",
                "#{prefix} #{mode-keys} #{status-position}"
            ]
        ),
        "C-a vi top"
    );
    assert!(!folder.join("hit").exists() && !sandbox.path("home/plugin").exists());
    assert_eq!(
        sandbox
            .path("home/pk/state/kept/a-b.json")
            .metadata()
            .unwrap()
            .permissions()
            .mode()
            & 0o777,
        0o600
    );
    start(&sandbox, "a-b-2", &["a b"]);
}

#[test]
fn a_record_of_format_1_is_revived_after_a_reboot_and_a_damaged_one_is_left_in_place() {
    let sandbox = sandbox("");
    let record = json!({
        "version": 1, "conversation": CONVERSATION, "had_message": true, "boot": "an earlier one", "error": null,
        "recipe": {
            "folder": sandbox.path("home/proj"), "title": "API", "wants_link": true, "mode": "plan", "program": sandbox.path("bin/claude"),
            "config_dir": null, "files": sandbox.path("home/.claude"), "arguments": ["--verbose"], "first_arguments": null,
            "wake": "once", "resume_wake": "again",
        },
        // After a reboot, that pid and start time can be anyone's.
        "run": {"process": {"pid": std::process::id(), "start": 0}, "place": null, "app": null},
        "life": {"phase": "running", "restarts_always": false, "is_paused": false, "paused_until": null, "quick_deaths": 0, "frozen_restarts": []},
    });
    sandbox.write("home/pk/state/kept/api.json", record.to_string());
    sandbox.write("home/pk/state/kept/torn.json", "{\"version\": 1, \"rec");
    sandbox.write("home/pk/state/kept/newer.json", "{\"version\": 2}");
    assert_eq!(sandbox.session("api")["activity"], "down");
    let _watcher = sandbox.watch("auto");
    assert!(
        eventually(|| launches(&sandbox) == 1),
        "{}{}",
        sandbox.log(),
        sandbox.journal()
    );
    let arguments = sandbox
        .read("home/launches")
        .lines()
        .skip(1)
        .collect::<Vec<_>>()
        .join(" ");
    assert_eq!(
        arguments,
        format!(
            "--resume {CONVERSATION} --permission-mode plan --remote-control=API --verbose -- again"
        )
    );
    assert!(sandbox.journal().contains("The machine restarted"));
    sandbox.succeeds(&["gc"]);
    for name in ["torn", "newer"] {
        assert_eq!(
            (
                sandbox.session(name)["reason"].as_str(),
                sandbox.session(name)["needs_you"].as_bool()
            ),
            (Some("damaged"), Some(true))
        );
    }
    assert_eq!(
        sandbox.read("home/pk/state/kept/torn.json"),
        "{\"version\": 1, \"rec"
    );
}

#[test]
#[cfg(target_os = "linux")]
fn nothing_is_launched_during_a_shutdown() {
    let sandbox = sandbox("");
    start(&sandbox, "api", &["api"]);
    sandbox.write("bin/systemctl", "#!/bin/sh\necho stopping\n");
    fs::set_permissions(
        sandbox.path("bin/systemctl"),
        fs::Permissions::from_mode(0o755),
    )
    .unwrap();
    crate::support::kill(sandbox.pid("api"), Signal::TERM);
    pause(3000);
    assert!(
        launches(&sandbox) == 1
            && sandbox
                .read("home/pk/state/kept/api.json")
                .contains("\"phase\": \"running\"")
    );
    fs::remove_file(sandbox.path("bin/systemctl")).unwrap();
    assert!(
        eventually(|| launches(&sandbox) == 2),
        "{}",
        sandbox.journal()
    );
}

#[test]
fn a_launch_that_was_never_stored_is_taken_over_and_not_repeated() {
    let sandbox = sandbox("");
    let watcher = sandbox.watch("auto");
    start(&sandbox, "api", &["api"]);
    let pid = sandbox.pid("api");
    watcher.end(Signal::KILL);
    let mut record: Value =
        serde_json::from_str(&sandbox.read("home/pk/state/kept/api.json")).unwrap();
    (record["run"], record["life"]["phase"]) = (Value::Null, json!({"due": "asked"}));
    sandbox.write("home/pk/state/kept/api.json", record.to_string());
    let _watcher = sandbox.watch("auto");
    pause(2000);
    assert_eq!((sandbox.pid("api"), launches(&sandbox)), (pid, 1));
}

#[test]
fn stop_needs_no_watcher_and_dry_runs_change_nothing() {
    let sandbox = sandbox("");
    assert!(
        sandbox
            .succeeds(&["new", "api", "--dry-run"])
            .contains("Would be started")
            && !sandbox.path("home/pk/state").exists()
    );
    let watcher = sandbox.watch("auto");
    start(&sandbox, "api", &["api", "--", "--resume", CONVERSATION]);
    let pid = sandbox.pid("api");
    for command in [
        &["stop", "api"][..],
        &["restart", "api", "--now"],
        &["rm", "api"],
        &["attach", "api"],
        &["gc"],
    ] {
        sandbox.succeeds(&[command, &["--dry-run"]].concat());
    }
    assert!(watcher.end(Signal::TERM).success());
    assert_eq!(sandbox.pid("api"), pid);
    sandbox.succeeds(&["stop", "api"]);
    assert_eq!(
        (
            sandbox.session("api")["reason"].as_str(),
            sandbox.status()["servers"].clone()
        ),
        (Some("stopped"), json!([]))
    );
    assert!(
        sandbox
            .succeeds(&["rm", "api"])
            .contains(&format!("claude --resume {CONVERSATION}"))
    );
    for (command, complaint) in [
        (&["start", "api"][..], "no session is kept"),
        (&["new", "x", "/nowhere"], "/nowhere"),
        (&["new", "x", "--", "-p"], "cannot be kept"),
    ] {
        let ran = sandbox.panekeep(command);
        assert!(
            ran.code == Some(1) && ran.stderr.contains(complaint),
            "{}",
            ran.stderr
        );
    }
}

#[test]
fn attach_offers_a_picker_and_nests_inside_another_tmux() {
    let sandbox = sandbox("");
    ["one", "two"]
        .iter()
        .for_each(|name| start(&sandbox, name, &[name]));
    sandbox.new_session(
        "desk",
        (100, 20),
        &format!(
            "PANEKEEP_HOME={} {PANEKEEP} attach",
            sandbox.path("home/pk").display()
        ),
    );
    sandbox.await_text("desk", "Attach to");
    sandbox.keys("desk", &["2", "Enter"]);
    assert!(
        eventually(|| sandbox.tmux_of(
            "two",
            &["display", "-p", "-t", "=two:", "#{session_attached}"]
        ) == "1"),
        "{}",
        sandbox.screen("desk")
    );
}

#[test]
fn the_shell_function_lands_in_the_folders_session_and_passes_the_rest_through() {
    let sandbox = sandbox("");
    std::os::unix::fs::symlink(PANEKEEP, sandbox.path("bin/panekeep")).unwrap();
    let setup = format!(
        "export PANEKEEP_HOME={}; . {}/contrib/claude.sh",
        sandbox.path("home/pk").display(),
        env!("CARGO_MANIFEST_DIR")
    );
    let run = |name, line| sandbox.new_session(name, (100, 20), &format!("{setup}; {line}"));
    run("first", "unset TMUX; claude");
    assert!(eventually(
        || launches(&sandbox) == 1 && sandbox.session("proj")["kept"] == true
    ));
    run("second", "unset TMUX; claude");
    run("print", "unset TMUX; claude -p once");
    run("inside", "claude in-place");
    assert!(eventually(|| ["\n-p\nonce\n", "proj\nin-place\n"]
        .iter()
        .all(|words| sandbox.read("home/launches").contains(words))));
    pause(1000);
    assert!(launches(&sandbox) == 1 && sandbox.session("proj-2").is_null());
}
