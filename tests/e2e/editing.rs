//! Changing a kept session while it runs, and looking at one in full.

use std::fs;

use rustix::process::Signal;
use serde_json::{Value, json};

use crate::keeping::CONVERSATION;
use crate::stand_in::{PRELUDE, Stage};
use crate::support::{PANEKEEP, Running, Sandbox, eventually, kill};

const KEPT: &str = "home/pk/state/kept";

/// A `--command` is checked by the arguments of the process that it starts.
const PLAYER: &str = r#"~/../bin/claude ~/shown.cast ~/keys 5 "$@""#;

/// A watcher, and the session `api` in a conversation that can be resumed.
fn running(options: &[&str]) -> (Stage, Running) {
    let stage = Stage::keeping("alert_command = 'cat >>~/told'");
    let watcher = stage.watch("auto");
    stage.write_transcript(CONVERSATION);
    stage.succeeds(
        &[
            &["new", "api"],
            options,
            &["--", "--resume", CONVERSATION, "--verbose"],
        ]
        .concat(),
    );
    (stage, watcher)
}

/// Kills the session's process, and returns the arguments that it comes back with.
fn revive(stage: &Stage, name: &str) -> String {
    let (count, pid) = (stage.launch_count(), stage.pid(name));
    kill(pid, Signal::KILL);
    let is_back = || {
        let session = stage.session(name);
        stage.launch_count() > count && session["pid"] != pid && session["reason"] == "connected"
    };
    assert!(eventually(is_back), "{}{}", stage.log(), stage.journal());
    stage.read("home/launches").lines().last().unwrap().into()
}

fn details(stage: &Stage, name: &str) -> Value {
    stage.panekeep(&["status", name, "--json"]).json()
}

fn records(stage: &Stage) -> Vec<String> {
    let files = fs::read_dir(stage.path(KEPT)).unwrap().flatten();
    let mut names: Vec<String> = files
        .filter_map(|file| Some(file.file_name().to_str()?.strip_suffix(".json")?.into()))
        .collect();
    names.sort();
    names
}

#[track_caller]
fn assert_has(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "no {part:?} in:\n{text}");
    }
}

#[track_caller]
fn refused(stage: &Sandbox, arguments: &[&str], complaint: &str) {
    let ran = stage.panekeep(arguments);
    assert_eq!(ran.code, Some(1), "{arguments:?}: {}", ran.stdout);
    assert_has(&ran.stderr, &[complaint]);
}

#[test]
fn an_edit_leaves_the_process_alone_and_the_next_launch_has_it_until_it_is_cleared() {
    let (stage, _watcher) = running(&[]);
    let pid = stage.pid("api");
    stage.script("home/other", &format!("{PRELUDE}\nexec {PLAYER}"));
    stage.write("home/proj/vars", "FROM_FILE=1\n");
    stage.write("home/proj/own.json", "{}");
    let said = stage.succeeds(&[
        "edit",
        "api",
        "--title",
        "$(odd); #{pid}",
        "--mode",
        "plan",
        "--wake",
        "first",
        "--resume-wake",
        "again",
        "--restart",
        "always",
        "--auto-continue",
        "--env-file",
        "vars",
        "--command",
        "exec env FROM_COMMAND=1 ~/other",
        "--",
        "--settings",
        "own.json",
    ]);
    assert_has(
        &said,
        &[
            "Changed now: restart rule, auto-continue.",
            "next launch, as by `panekeep restart api`: title, permission mode, arguments, resume prompt, command, env file.",
            "only a first launch uses that",
            "unless you run `panekeep send api '/rename TITLE'`",
        ],
    );
    assert_eq!((stage.pid("api"), stage.launch_count()), (pid, 1));
    assert_has(&stage.journal(), &[r#""event":"edited""#]);
    let revival = &details(&stage, "api")["revival"];
    assert_eq!(
        json!([
            revival["wake"],
            revival["restart"],
            revival["auto_continue"]
        ]),
        json!(["first", "always", true])
    );

    let settings = stage.path("home/proj/own.json");
    assert_eq!(
        revive(&stage, "api"),
        format!(
            "--resume {CONVERSATION} --permission-mode plan --remote-control=$(odd); #{{pid}} --settings {} -- again",
            settings.display()
        )
    );
    let environment = || stage.read(&format!("home/environment.{}", stage.pid("api")));
    assert_has(&environment(), &["FROM_FILE=1", "FROM_COMMAND=1"]);
    assert_has(
        &stage.succeeds(&["edit", "api", "--resume-wake", "again"]),
        &["Nothing was changed"],
    );

    stage.succeeds(&[
        "edit",
        "api",
        "--clear",
        "title,arguments,wake,resume-wake,restart,command,env-file,auto-continue",
    ]);
    let revival = &details(&stage, "api")["revival"];
    assert_eq!(
        json!([
            revival["wake"],
            revival["restart"],
            revival["auto_continue"]
        ]),
        json!([null, "on-failure", null])
    );
    // The stand-in's screen shows auto mode, which the session follows again after a launch.
    assert_eq!(
        revive(&stage, "api"),
        format!("--resume {CONVERSATION} --permission-mode auto --remote-control")
    );
    assert!(!environment().contains("FROM_"));
}

#[test]
fn a_bad_edit_and_a_dry_run_change_nothing() {
    let (stage, _watcher) = running(&[]);
    stage.succeeds(&["new", "web"]);
    let before = details(&stage, "api")["revival"].clone();
    for (options, complaint) in [
        (&[][..], "say what to change"),
        (
            &["--title", "x", "--name", "Web"],
            "another kept session is called web",
        ),
        (&["--name", "../"], "needs a letter"),
        (
            &["--title", "x", "--clear", "title"],
            "title is both given and cleared",
        ),
        (&["--env-file", "missing"], "missing"),
        (&["--command", "claude;"], "--command must end"),
        (&["--", "do it"], "--resume-wake"),
        (
            &["--", "--continue"],
            "--continue is only for a first launch",
        ),
        (&["--", "-p"], "cannot be kept"),
        (&["--", "--add-dir", "missing"], "which is missing"),
    ] {
        refused(&stage, &[&["edit", "api"], options].concat(), complaint);
    }
    refused(
        &stage,
        &["edit", "nope", "--title", "x"],
        "no kept session is called",
    );
    assert_has(
        &stage.succeeds(&["edit", "api", "--name", "x", "--title", "x", "--dry-run"]),
        &["Would be edited"],
    );
    assert_eq!(details(&stage, "api")["revival"], before);
    assert_eq!(records(&stage), ["api", "web"]);
}

#[test]
fn a_server_stays_a_server_and_a_session_a_session() {
    let sandbox = crate::keeping::sandbox("");
    crate::keeping::start(
        &sandbox,
        "srv",
        &["srv", "--", "remote-control", "--name", "Own"],
    );
    crate::keeping::start(&sandbox, "api", &["api"]);
    for (arguments, complaint) in [
        (
            &["api", "--", "remote-control"][..],
            "cannot become a server",
        ),
        (
            &["srv", "--", "--verbose"],
            "must start with `remote-control`",
        ),
        (
            &["srv", "--clear", "arguments"],
            "must start with `remote-control`",
        ),
        (&["srv", "--resume-wake", "go"], "takes no prompt"),
        (&["srv", "--title", "New"], "its own arguments set that"),
    ] {
        refused(&sandbox, &[&["edit"], arguments].concat(), complaint);
    }
    let said = sandbox.succeeds(&[
        "edit",
        "srv",
        "--title",
        "New",
        "--mode",
        "plan",
        "--",
        "remote-control",
        "--capacity",
        "2",
    ]);
    assert!(!said.contains("/rename"), "{said}");
    let shown = sandbox.panekeep(&["status", "srv", "--json"]).json();
    assert_eq!(
        shown["revival"]["runs"].as_array().unwrap()[1..],
        [
            "remote-control",
            "--capacity",
            "2",
            "--name=New",
            "--permission-mode",
            "plan"
        ]
    );
}

#[test]
fn a_rename_keeps_the_id_the_history_the_process_and_the_server() {
    let (stage, watcher) = running(&[]);
    let before = stage.session("api");
    assert_has(
        &stage.succeeds(&["edit", "api", "--name", "My Web"]),
        &["my-web: Renamed from api."],
    );
    assert_eq!(records(&stage), ["my-web"]);
    assert_has(
        &stage.succeeds(&["logs", "my-web"]),
        &["api  started", "my-web  edited"],
    );
    watcher.end(Signal::KILL);
    let _watcher = stage.watch("auto");
    for field in ["id", "pid", "socket", "conversation"] {
        assert_eq!(stage.session("my-web")[field], before[field]);
    }

    // The old name is free, and its next owner shares nothing with this session.
    stage.succeeds(&["new", "api"]);
    let other = stage.session("api");
    assert!(
        other["pid"].is_u64() && other["socket"] != before["socket"],
        "{other:#}"
    );
    stage.attach_person_to("my-web");
    assert_has(&revive(&stage, "my-web"), &[CONVERSATION]);
    assert_eq!(stage.session("my-web")["socket"], before["socket"]);
    assert_eq!(stage.people_at("my-web").len(), 1);
    assert_eq!(stage.session("api")["pid"], other["pid"]);
    stage.succeeds(&["stop", "my-web"]);
    stage.succeeds(&["start", "my-web"]);
    assert_eq!(stage.session("my-web")["conversation"], CONVERSATION);
}

#[test]
fn a_quit_after_a_rename_counts_after_a_reboot_and_only_for_that_session() {
    let stage = Stage::keeping("");
    stage.script("home/other", &format!("{PRELUDE}\nexec {PLAYER}"));
    stage.script("home/quits", r#"~/other "$@"; exit 0"#);
    let watcher = stage.watch("auto");
    stage.succeeds(&["new", "api", "--command", "exec ~/quits"]);
    stage.succeeds(&["edit", "api", "--name", "web"]);
    stage.succeeds(&["new", "api"]);
    let web = stage.session("web");
    watcher.end(Signal::KILL);
    let stored = stage.read("home/pk/state/kept/web.json");
    let files = fs::read_dir(stage.path("home/.claude/sessions"))
        .unwrap()
        .flatten();
    let own = files.map(|file| file.path()).find(|file| {
        fs::read_to_string(file)
            .unwrap()
            .contains(web["conversation"].as_str().unwrap())
    });
    let own = own.unwrap();
    fs::remove_file(&own).unwrap();
    kill(
        own.file_stem().unwrap().to_str().unwrap().parse().unwrap(),
        Signal::KILL,
    );
    let quit_file = stage.path(KEPT).join("api.quit");
    assert!(eventually(|| quit_file.exists()));
    stage.tmux(&["-S", web["socket"].as_str().unwrap(), "kill-server"]);
    let mut record: Value = serde_json::from_str(&stored).unwrap();
    record["boot"] = "an earlier one".into();
    stage.write("home/pk/state/kept/web.json", record.to_string());

    stage.succeeds(&["rm", "api"]);
    assert!(quit_file.exists());
    let _watcher = stage.watch("auto");
    stage.await_reason("web", "stopped");
    assert_eq!(stage.launch_count(), 2);
    stage.succeeds(&["rm", "web"]);
    assert!(!quit_file.exists());
}

#[test]
fn a_rename_that_stops_half_way_leaves_one_record_with_the_conversation() {
    let (stage, watcher) = running(&[]);
    let before = stage.session("api");
    // The record is written under its old name, and then cannot be moved.
    fs::create_dir(stage.path(KEPT).join("web.json")).unwrap();
    refused(
        &stage,
        &["edit", "api", "--name", "web", "--title", "New"],
        "cannot write",
    );
    watcher.end(Signal::KILL);
    fs::remove_dir(stage.path(KEPT).join("web.json")).unwrap();
    assert_eq!(records(&stage), ["api"]);
    assert_eq!(stage.session("api")["title"], "New");

    // No watcher is needed to finish it.
    stage.succeeds(&["edit", "api", "--name", "web"]);
    assert_eq!(records(&stage), ["web"]);
    assert_eq!(stage.status()["watcher"]["running"], false);
    let _watcher = stage.watch("auto");
    for field in ["id", "pid"] {
        assert_eq!(stage.session("web")[field], before[field]);
    }
    assert_has(&revive(&stage, "web"), &[CONVERSATION]);
}

#[test]
fn keep_takes_a_name_and_the_same_options() {
    let (stage, _watcher) = running(&[]);
    let conversation = CONVERSATION.replace('1', "2");
    stage.by_hand("-desk", &conversation);
    let before = stage.session("-desk");
    let pane = before["pane"].as_str().unwrap();
    let socket = before["socket"].as_str().unwrap();
    refused(
        &stage,
        &["keep", "--socket", socket, pane, "--name", "api"],
        "another kept session",
    );
    assert_eq!(records(&stage), ["api"]);
    stage.succeeds(&[
        "keep",
        "--name",
        "Docs",
        "--title",
        "The docs",
        "--restart",
        "always",
        "--",
        "-desk",
    ]);
    assert_eq!(records(&stage), ["api", "docs"]);
    stage.succeeds(&[
        "keep",
        "docs",
        "--name",
        "manual",
        "--resume-wake",
        "go",
        "--",
        "--model",
        "opus",
    ]);
    assert_eq!(records(&stage), ["api", "manual"]);
    let after = details(&stage, "manual");
    assert_eq!(
        (&after["id"], &after["pid"], &after["revival"]["restart"]),
        (&before["id"], &before["pid"], &json!("always"))
    );
    assert_has(
        &revive(&stage, "manual"),
        &[
            &conversation,
            "--remote-control=The docs --model opus -- go",
        ],
    );
}

#[test]
fn the_status_of_one_session_says_what_a_revival_runs_and_what_would_stop_it() {
    let (stage, watcher) = running(&["--resume-wake", "carry on"]);
    stage.await_reason("api", "connected");
    let shown = details(&stage, "api");
    assert_eq!(shown["id"], stage.session("api")["id"]);
    let runs: Vec<String> = serde_json::from_value(shown["revival"]["runs"].clone()).unwrap();
    assert_eq!(runs[0], stage.path("home/claude").to_str().unwrap());
    assert_eq!(runs[1..].join(" "), revive(&stage, "api"));
    assert_has(
        &stage.succeeds(&["status", "api"]),
        &["Would run", "--verbose -- 'carry on'", CONVERSATION],
    );

    stage.write("home/proj/vars", "A=1\n");
    stage.succeeds(&["edit", "api", "--env-file", "vars"]);
    stage.succeeds(&["pause", "api"]);
    fs::remove_file(stage.path("home/proj/vars")).unwrap();
    watcher.end(Signal::TERM);
    let revival = &details(&stage, "api")["revival"];
    let blocking = revival["risks"]
        .as_array()
        .unwrap()
        .iter()
        .filter(|risk| risk["blocks"] == true);
    assert_eq!((&revival["runs"], blocking.count()), (&Value::Null, 2));
    assert_has(
        &stage.succeeds(&["status", "api"]),
        &[
            "Would stop it",
            "--env-file cannot be used",
            "while it is paused",
        ],
    );

    stage.by_hand("desk", &CONVERSATION.replace('1', "2"));
    let unkept = details(&stage, "desk");
    assert_eq!(
        (&unkept["kept"], &unkept["revival"]),
        (&json!(false), &Value::Null)
    );
    refused(&stage, &["status", "nope"], "nothing is called");
}

#[test]
fn url_prints_the_address_and_on_a_terminal_its_qr_code() {
    let (stage, _watcher) = running(&[]);
    let url = format!("https://claude.ai/code/session_{}", stage.pid("api"));
    assert_eq!(stage.succeeds(&["url", "api"]), format!("{url}\n"));
    assert_eq!(
        stage.panekeep(&["url", "api", "--json"]).json(),
        json!({"name": "api", "url": url})
    );
    let home = stage.path("home/pk");
    stage.new_session(
        "desk",
        (100, 40),
        &format!(
            "PANEKEEP_HOME={} {PANEKEEP} url api; sleep 600",
            home.display()
        ),
    );
    stage.await_text("desk", "█ ▄▄▄▄▄ █");
    assert_has(&stage.screen("desk"), &[&url]);
    stage.succeeds(&["stop", "api"]);
    refused(&stage, &["url", "api"], "api has no address now");
}

#[test]
fn a_record_edited_by_hand_is_saved_and_reported_or_else_read_by_the_next_watcher() {
    let (stage, watcher) = running(&[]);
    stage.await_reason("api", "connected");
    let edit = |title: &str| {
        let mut record: Value =
            serde_json::from_str(&stage.read("home/pk/state/kept/api.json")).unwrap();
        record["recipe"]["title"] = title.into();
        stage.write("home/pk/state/kept/api.json", record.to_string());
        record.to_string()
    };
    // An order is answered only once the record is written.
    stage.succeeds(&["keep", "api"]);
    assert!(!stage.journal().contains("edited_by_hand"));
    let first = edit("First");
    assert_has(&stage.succeeds(&["status", "api"]), &["edited by hand"]);
    assert_has(&revive(&stage, "api"), &["--remote-control=api"]);
    assert_eq!(stage.read("home/pk/state/kept/api.json.edited-1"), first);
    assert_has(
        &stage.journal(),
        &[r#""event":"edited_by_hand""#, "api.json.edited-1"],
    );
    assert!(eventually(|| stage
        .read("home/told")
        .contains("edited_by_hand")));
    for command in [&["status", "api"][..], &["doctor"]] {
        assert_has(&stage.panekeep(command).stdout, &["api.json.edited-1"]);
    }

    // A file that is put where a rename is about to move the record is saved too.
    stage.write("home/pk/state/kept/web.json", "{half");
    assert_has(
        &stage.panekeep(&["edit", "api", "--name", "web"]).stderr,
        &["web.json.edited-1"],
    );
    assert_eq!(stage.read("home/pk/state/kept/web.json.edited-1"), "{half");
    assert_eq!(stage.read("home/pk/state/kept/web.json.edited-2"), first);
    stage.succeeds(&["edit", "web", "--name", "api"]);

    watcher.end(Signal::TERM);
    edit("Second");
    let _watcher = stage.watch("auto");
    assert_has(&revive(&stage, "api"), &["--remote-control=Second"]);
    assert!(!stage.path(KEPT).join("api.json.edited-3").exists());
}
