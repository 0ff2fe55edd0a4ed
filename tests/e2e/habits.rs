//! What a person or a script expects of any command-line tool.

use std::fs;
use std::os::unix::fs::symlink;

use serde_json::{Value, json};

use crate::keeping::CONVERSATION;
use crate::stand_in::{Stage, frame, splice};
use crate::support::{PANEKEEP, eventually};

/// Runs a command in a terminal, which stays open afterwards.
fn run_on_terminal(stage: &Stage, name: &str, size: (usize, usize), arguments: &str) {
    let home = stage.path("home/pk");
    stage.new_session(
        name,
        size,
        &format!(
            "read go; unset TMUX; PANEKEEP_HOME={} {PANEKEEP} {arguments}; echo ended; exec cat",
            home.display()
        ),
    );
    stage.keys(name, &["Enter"]);
}

#[test]
fn a_failure_prints_json_too() {
    let stage = Stage::new();
    for (words, code, complaint) in [
        (&["stop", "nope", "--json"][..], 1, "no session is kept"),
        (&["--json", "status", "nope"], 1, "nothing is called"),
        (&["stop", "--json"], 2, "<NAME>"),
        (&["stopp", "--json"], 2, "stopp"),
        (&["pause", "a", "soon", "--json"], 2, "not a duration"),
    ] {
        let ran = stage.panekeep(words);
        assert_eq!((ran.code, &ran.json()["ok"]), (Some(code), &json!(false)));
        assert!(
            ran.json()["error"].as_str().unwrap().contains(complaint),
            "{}",
            ran.stdout
        );
        assert!(ran.stderr.contains(complaint), "{}", ran.stderr);
    }
    assert_eq!(stage.panekeep(&["stop", "nope"]).stdout, "");
    assert_eq!(
        stage.panekeep(&["new", "--wrong", "--", "--json"]).stdout,
        ""
    );
    assert!(stage.succeeds(&["--json", "--help"]).starts_with("Keeps"));
}

#[test]
fn an_interrupted_command_prints_json_too() {
    let stage = Stage::new();
    stage.play("api", "draft");
    stage.await_reason("api", "draft");
    let mut send = stage.spawn(&["send", "api", "hello", "--json"]);
    assert!(eventually(|| stage.log().contains("Not free yet")));
    send.signal(rustix::process::Signal::INT);
    assert_eq!(send.code(), Some(1));
    assert!(stage.log().contains(r#""ok":false"#), "{}", stage.log());
}

#[test]
fn check_fails_while_a_session_needs_its_owner() {
    let stage = Stage::keeping("");
    stage.by_hand("well", CONVERSATION);
    stage.await_reason("well", "connected");
    stage.succeeds(&["status", "--check"]);
    stage.play("taken", "taken-over");
    stage.await_reason("taken", "taken_over");
    let codes = [
        &["--check"][..],
        &["--check", "--json"],
        &["--check", "taken"],
        &["--check", "well"],
        &[],
    ]
    .map(|words| stage.panekeep(&[&["status"], words].concat()).code.unwrap());
    assert_eq!(codes, [1, 1, 1, 0, 0]);
    assert_eq!(
        stage.panekeep(&["status", "--check", "--json"]).json()["version"],
        1
    );
}

#[test]
fn check_fails_for_a_dropped_link_that_no_watcher_will_mend() {
    let stage = Stage::new();
    stage.failed("api");
    assert_eq!(stage.session("api")["needs_you"], false);
    for words in [&["status", "--check"][..], &["status", "--check", "api"]] {
        assert_eq!(stage.panekeep(words).code, Some(1));
    }
}

#[test]
fn a_mistyped_name_gets_a_suggestion() {
    let stage = Stage::keeping("");
    stage.succeeds(&["new", "billing"]);
    stage.succeeds(&["stop", "billing"]);
    for verb in ["start", "pause", "status", "attach", "logs"] {
        let said = stage.panekeep(&[verb, "biling"]).stderr;
        assert!(said.contains("Did you mean \"billing\"?"), "{verb}: {said}");
        assert!(!stage.panekeep(&[verb, "web"]).stderr.contains("Did you"));
    }
}

#[test]
fn completion_offers_names_only_where_one_can_stand() {
    let stage = Stage::keeping("");
    stage.by_hand("apt", CONVERSATION);
    stage.succeeds(&["new", "api"]);
    for (line, names) in [
        ("rearm ", "api\napt\n"),
        ("--json ls apt", "apt\n"),
        ("stop --now api a", "api\n"),
        ("send a", "api\napt\n"),
        ("send api a", ""),
        ("record api ", ""),
        ("edit api --title ", ""),
        ("rearm --socket ", ""),
        ("rearm --socket other apt", ""),
        ("new ", ""),
        ("", ""),
    ] {
        let words = ["session-names", "--", "panekeep"]
            .into_iter()
            .chain(line.split(' '));
        let ran = stage.panekeep(&Vec::from_iter(words));
        assert_eq!(
            (ran.stdout.as_str(), ran.code),
            (names, Some(names.is_empty().into())),
            "{line}: {}",
            ran.stderr
        );
    }
}

#[test]
fn man_writes_each_page_that_it_refers_to() {
    let stage = Stage::new();
    stage.succeeds(&["man", "--dir", "../man1", "--dry-run"]);
    assert!(!stage.path("home/man1").exists());
    stage.succeeds(&["man", "--dir", "../man1"]);
    let text = stage.succeeds(&["man"])
        + &stage.read("home/man1/panekeep.1")
        + &stage.read("home/man1/panekeep-config.1");
    let text = text.replace("\\-", "-");
    let pages: Vec<&str> = text
        .lines()
        .filter_map(|line| line.strip_suffix("(1)"))
        .collect();
    assert!(pages.contains(&"panekeep-config-set") && pages.contains(&"panekeep-new"));
    for page in pages {
        assert!(
            stage
                .read(&format!("home/man1/{page}.1"))
                .contains(".SH NAME"),
            "{page}"
        );
    }
}

#[test]
fn the_table_fits_its_terminal_and_breaks_no_word() {
    let stage = Stage::new();
    stage.play("web", "taken-over");
    stage.await_reason("web", "taken_over");
    let show = |name: &str, columns, arguments| {
        run_on_terminal(&stage, name, (columns, 40), arguments);
        stage.await_text(name, "ended");
        let joined = stage.tmux(&["capture-pane", "-p", "-J", "-t", &format!("={name}:")]);
        let screen = stage.screen(name);
        assert_eq!(
            joined.trim().lines().count(),
            screen.trim().lines().count(),
            "a line is too long:\n{screen}"
        );
        screen
    };
    let words = |text: &str| Vec::from_iter(text.split_whitespace()).join(" ");
    let screen = show("beside", 80, "");
    assert!(
        screen.contains("NAME  KEPT  LINK    ACTIVITY  FOLDER  DETAIL\n")
            && screen.contains("`panekeep rearm web`"),
        "{screen}"
    );
    assert_eq!(words(&screen), words(&stage.succeeds(&[])) + " ended");
    assert!(show("japanese", 80, "--lang ja").contains("要対応"));

    let folder = stage.path("home/a-long-way/down/from-the-home-folder/in/the/billing-service");
    fs::create_dir_all(&folder).unwrap();
    let (command, size) = stage.player("long", "never-on");
    stage.new_session(
        "a-name-that-is-rather-long",
        size,
        &format!("cd {}; {command}", folder.display()),
    );
    stage.await_reason("a-name-that-is-rather-long", "link_unknown");
    let screen = show("below", 80, "");
    let rows: Vec<&str> = screen
        .trim()
        .lines()
        .filter(|row| !row.starts_with(' '))
        .collect();
    assert!(
        rows[0].contains("PANE")
            && rows[1].starts_with("web")
            && rows[2].ends_with("…/the/billing-service"),
        "{screen}"
    );
    assert!(
        words(&screen).contains(stage.session("web")["detail"].as_str().unwrap()),
        "{screen}"
    );
}

#[test]
fn the_status_line_shows_its_count_beside_a_long_title() {
    let stage = Stage::new();
    stage.play("api", "taken-over");
    stage.await_reason("api", "taken_over");
    symlink(PANEKEEP, stage.path("bin/panekeep")).unwrap();
    stage.new_session("desk", (80, 20), "cat");
    stage.tmux(&[
        "select-pane",
        "-t",
        "=desk:",
        "-T",
        &"long title ".repeat(9),
    ]);
    stage.tmux(&[
        "set",
        "-g",
        "status",
        "on",
        ";",
        "set",
        "-g",
        "status-interval",
        "1",
    ]);
    stage.tmux(&["set", "-ag", "status-right", "!"]);
    let own = stage.tmux(&["show", "-gv", "status-right"]);
    for _ in 0..2 {
        stage.tmux(&[
            "source-file",
            concat!(env!("CARGO_MANIFEST_DIR"), "/contrib/tmux.conf"),
        ]);
    }
    assert!(stage.tmux(&["show", "-gv", "status-right"]).ends_with(&own));
    stage.attach_person("desk");
    let person = stage.path("person");
    let screen = || stage.tmux(&["-S", person.to_str().unwrap(), "capture-pane", "-p"]);
    assert!(
        eventually(|| screen().contains("panekeep: 1 \"long title")),
        "{}",
        screen()
    );
    assert!(
        screen().matches("panekeep:").count() == 1 && screen().ends_with('!'),
        "{}",
        screen()
    );
}

#[test]
fn new_says_to_attach_only_if_it_does_not_attach() {
    let stage = Stage::keeping("");
    stage.write("home/shown.cast", splice(&[frame("trust", "dialog=true")]));
    stage.script("home/claude", "exec ~/../bin/claude ~/shown.cast ~/keys 5");
    assert!(
        stage
            .panekeep(&["new", "web"])
            .stdout
            .contains("`panekeep attach web`")
    );
    run_on_terminal(&stage, "desk", (120, 40), "new api ~/proj");
    stage.await_reason("api", "startup_dialog");
    assert!(eventually(|| stage.people_at("api").len() == 1));
    stage.tmux_of("api", &["detach-client", "-t", &stage.people_at("api")[0]]);
    stage.await_text("desk", "ended");
    let screen = stage.screen("desk");
    assert!(
        screen.contains("api: It has a question for you. Attaching.")
            && !screen.contains("panekeep attach"),
        "{screen}"
    );
}

#[test]
fn a_dry_run_promises_no_restart_that_would_be_refused() {
    let stage = Stage::keeping("");
    let folder = stage.path("home/api");
    fs::create_dir(&folder).unwrap();
    stage.succeeds(&["new", "api", "../api"]);
    assert!(
        stage
            .succeeds(&["--dry-run", "restart", "api"])
            .contains("Would be restarted")
    );
    fs::remove_dir(&folder).unwrap();
    for words in [
        &["--dry-run", "restart", "api"][..],
        &["restart", "api", "--now"],
    ] {
        let ran = stage.panekeep(words);
        assert!(
            ran.code == Some(1) && ran.stderr.contains("home/api"),
            "{words:?}: {}{}",
            ran.stdout,
            ran.stderr
        );
    }
}

#[test]
fn a_dry_run_of_restart_heeds_a_sandbox_but_not_what_only_stops_a_revival() {
    let stage = Stage::keeping("");
    let watcher = stage.watch("auto");
    stage.succeeds(&["new", "api"]);
    watcher.end(rustix::process::Signal::TERM);
    let dry_run_with = |field: &str, value: Value| {
        let file = "home/pk/state/kept/api.json";
        let mut record: Value = serde_json::from_str(&stage.read(file)).unwrap();
        record["recipe"][field] = value;
        stage.write(file, record.to_string());
        assert!(stage.succeeds(&["status", "api"]).contains("Would stop it"));
        stage.panekeep(&["--dry-run", "restart", "api"])
    };
    assert_eq!(
        dry_run_with("command_drops_arguments", true.into()).code,
        Some(0)
    );
    let ran = dry_run_with("confinement", "confined".into());
    assert!(
        ran.code == Some(1) && ran.stderr.contains("sandbox"),
        "{}",
        ran.stderr
    );
}

#[test]
fn restart_now_does_not_speak_of_waiting() {
    let stage = Stage::keeping("");
    stage.succeeds(&["new", "api"]);
    let said = stage.succeeds(&["restart", "api", "--now"]);
    assert!(
        !said.contains("when it is free") && stage.launch_count() == 2,
        "{said}"
    );
}

#[test]
fn a_conversation_that_is_kept_gets_no_second_record() {
    let stage = Stage::keeping("");
    stage.succeeds(&["new", "proj"]);
    let id = stage.session("proj")["conversation"]
        .as_str()
        .unwrap()
        .to_owned();
    stage.write_transcript(&id);
    let rejoin =
        |words: &[&str]| stage.panekeep(&[&["new", "--rejoin", "proj", "--"], words].concat());
    assert_eq!(
        [rejoin(&["-c"]).code, rejoin(&["-r", &id]).code],
        [Some(0); 2]
    );
    for words in [
        &["-c", "a prompt"][..],
        &["-c", "--model", "m"],
        &["-c", "--permission-mode", "plan"],
    ] {
        assert!(rejoin(words).stderr.contains("kept as proj"), "{words:?}");
    }
    stage.succeeds(&["stop", "proj"]);
    assert_eq!(rejoin(&["-c"]).code, Some(0));
    assert!(
        stage
            .read("home/launches")
            .contains(&format!("--resume {id}"))
    );
    assert!(stage.launch_count() == 2 && stage.session("proj-2").is_null());

    // A later conversation in the folder is the one that `-c` means.
    stage.succeeds(&["stop", "proj"]);
    let older = fs::File::open(stage.path(&format!("home/.claude/projects/p/{id}.jsonl")));
    older.unwrap().set_modified(std::time::UNIX_EPOCH).unwrap();
    stage.write_transcript(CONVERSATION);
    stage.write("home/lands-in", CONVERSATION);
    assert_eq!(rejoin(&["-c"]).code, Some(0));
    assert_eq!(stage.session("proj-2")["conversation"], CONVERSATION);
    stage.succeeds(&["rm", "proj-2"]);
    assert!(eventually(|| rejoin(&["-c", "a prompt"])
        .stderr
        .contains("is running with that conversation")));
}
