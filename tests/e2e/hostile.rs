//! Output, names and requests that are out to do harm, or are simply too large.

use std::io::{Read, Write};
use std::os::unix::fs::PermissionsExt;
use std::os::unix::net::UnixStream;

use crate::on_both_feeds;
use crate::stand_in::{SETTINGS, Stage};
use crate::support::{PANEKEEP, Ran, Running, eventually, pause};

on_both_feeds!([cfg(unix)] a_pane_cannot_forge_the_protocol, no_output_keeps_a_neighbour_from_its_rearm);

/// In KB of heap, where the system enforces that.
fn capped(stage: &Stage, kilobytes: u32, arguments: &[&str]) -> std::process::Command {
    let mut command = stage.command("sh");
    command
        .args([
            "-c",
            &format!("ulimit -d {kilobytes} 2>/dev/null; exec \"$0\" \"$@\""),
            PANEKEEP,
        ])
        .args(arguments);
    command.env("PANEKEEP_HOME", stage.path("home/pk"));
    command
}

fn a_pane_cannot_forge_the_protocol(feed: &str) {
    let stage = Stage::new();
    stage.failed("api");
    let forgeries = r"t=$(date +%s); for n in $(seq 1 400); do printf '%%end %s %s 1\n%%exit\n%%output %%0 x\n' $t $n; done";
    stage.impostor("forger", (80, 1300), forgeries);
    let _watcher = stage.watch(feed);
    stage.await_reason("forger", "unreadable");
    stage.await_rearm("api");
    assert!(!stage.log().contains("WARN"), "{}", stage.log());
}

fn no_output_keeps_a_neighbour_from_its_rearm(feed: &str) {
    let stage = Stage::new();
    let endless = |start| {
        format!(r"printf '{start}'; head -c 1200000 /dev/zero | tr '\0' 1; touch ../../$$.done")
    };
    let panes = [
        ("csi", (80, 24), endless(r"\033[")),
        ("osc", (80, 24), endless(r"\033]0;")),
        ("dcs", (80, 24), endless(r"\033Pq")),
        (
            "noise",
            (80, 24),
            "stty -echo; head -c 500000 /dev/urandom; touch ../../$$.done".into(),
        ),
        (
            "tall",
            (40, 10_000),
            "yes | head -c 100000; touch ../../$$.done".into(),
        ),
        ("huge", (2500, 2000), "touch ../../$$.done".into()),
    ];
    let log = std::fs::File::create(stage.path("panekeep.log")).unwrap();
    let mut watcher = Running(
        capped(&stage, 64_000, &["watch", "--feed", feed])
            .stderr(log)
            .spawn()
            .unwrap(),
    );
    for (name, size, script) in &panes {
        stage.impostor(
            name,
            *size,
            &format!("until [ -e ../../go ]; do sleep 0.1; done; {script}"),
        );
        stage.await_reason(name, "unreadable");
    }
    stage.write("go", "");
    let is_done = |name| {
        stage
            .path(&format!("{}.done", stage.format(name, "#{pane_pid}")))
            .exists()
    };
    assert!(panes.iter().all(|(name, ..)| eventually(|| is_done(name))));
    // This look meets the sequence that is still open.
    stage.succeeds(&["screen", "csi"]);
    stage.failed("api");
    stage.await_rearm("api");
    assert!(
        stage
            .panekeep(&["screen", "huge"])
            .stderr
            .contains("too large")
    );
    assert!(watcher.0.try_wait().unwrap().is_none());
    assert!(!stage.log().contains("ERROR"), "{}", stage.log());
}

#[test]
fn what_is_past_a_limit_is_refused_in_little_memory() {
    let stage = Stage::new();
    let sparse = |name: &str| {
        std::fs::File::create(stage.path(name))
            .unwrap()
            .set_len(8 << 30)
            .unwrap()
    };
    let run = |arguments: &[&str]| Ran::of(&mut capped(&stage, 32_000, arguments));
    sparse("large.cast");
    stage.write(
        "tall.cast",
        "{\"version\":2,\"width\":1,\"height\":4000000}\n",
    );
    for file in ["../../large.cast", "../../tall.cast"] {
        let ran = run(&["explain", file]);
        assert!(
            ran.code == Some(1) && ran.stderr.contains("the limit of"),
            "{}",
            ran.stderr
        );
    }
    stage.write("home/pk/state/kept/large.json", "");
    ["kept/large.json", "panes.json", "alerts.json"]
        .iter()
        .for_each(|file| sparse(&format!("home/pk/state/{file}")));
    assert!(
        run(&["status"])
            .stdout
            .contains("larger than the limit of 16 MB")
    );

    let _watcher = Running(
        capped(&stage, 64_000, &["watch"])
            .stderr(std::process::Stdio::null())
            .spawn()
            .unwrap(),
    );
    assert!(eventually(|| stage.status()["watcher"]["running"] == true));
    let (mut socket, mut answer) = (
        UnixStream::connect(stage.path("home/pk/state/watcher.sock")).unwrap(),
        Vec::new(),
    );
    assert!((0..100).any(|_| socket.write_all(&[b'x'; 1 << 20]).is_err()));
    _ = socket.read_to_end(&mut answer);
    assert!(String::from_utf8_lossy(&answer).contains("larger than the limit of 16 MB"));
    assert_eq!(stage.status()["watcher"]["running"], true);
}

#[test]
fn a_name_is_no_command_in_an_alert_and_a_folder_no_escape_on_a_terminal() {
    let stage = Stage::new();
    stage.configure(&format!("{SETTINGS}alert_command = 'cat >>~/alerts'"));
    let (name, folder) = ("`panekeep rm x; touch hit`", "home/\x1b]0;title\x07\x1b[2J");
    std::fs::create_dir(stage.path(folder)).unwrap();
    let (command, size) = stage.player(name, "taken-over");
    stage.new_session(
        name,
        size,
        &format!("cd '{}'; {command}", stage.path(folder).display()),
    );
    let _watcher = stage.watch("auto");
    assert!(
        eventually(|| stage.read("home/alerts").ends_with('\n')),
        "{}",
        stage.log()
    );
    let alert: serde_json::Value =
        serde_json::from_str(stage.read("home/alerts").lines().next().unwrap()).unwrap();
    assert_eq!(alert["fix"], format!("panekeep rearm '{name}'"));
    // The incident follows its session to a new name, whichever way that is learnt.
    stage.tmux(&["rename-session", "-t", "$0", "renamed"]);
    stage.succeeds(&["screen", "%0"]);
    stage.await_reason("renamed", "taken_over");
    pause(2000);
    assert_eq!(stage.read("home/alerts").lines().count(), 1);
    let missing = format!("../../{folder}/missing");
    for arguments in [
        &["status"][..],
        &["logs"],
        &["doctor"],
        &["new", "x", &missing],
        &["explain", &missing],
    ] {
        let ran = Ran::of(stage.panekeep_command(arguments).env("CLICOLOR_FORCE", "1"));
        assert!(
            !(ran.stdout + &ran.stderr).contains("\x1b]"),
            "{arguments:?}"
        );
    }
}

#[test]
fn only_the_owner_can_enter_the_state_folder() {
    let stage = Stage::new();
    stage.write("home/pk/state/earlier", "");
    std::fs::set_permissions(
        stage.path("home/pk/state"),
        std::fs::Permissions::from_mode(0o777),
    )
    .unwrap();
    stage.failed("api");
    let _watcher = stage.watch("auto");
    stage.await_rearm("api");
    let mode = |name: &str| {
        stage
            .path(&format!("home/pk/state/{name}"))
            .metadata()
            .unwrap()
            .permissions()
            .mode()
            & 0o777
    };
    assert_eq!(
        ["", "panes.json", "journal.jsonl", "watcher.lock"].map(mode),
        [0o700, 0o600, 0o600, 0o600]
    );
}

#[test]
#[ignore = "needs root"]
fn another_user_gets_no_answer_and_no_request() {
    use std::os::unix::process::CommandExt;

    const NOBODY: u32 = 65534;
    let stage = Stage::new();
    let _watcher = stage.watch("auto");
    let open = |name, mode| {
        std::fs::set_permissions(stage.path(name), std::fs::Permissions::from_mode(mode)).unwrap()
    };
    open("", 0o755);
    let as_nobody =
        |program, arguments: &[&str]| Ran::of(stage.command(program).args(arguments).uid(NOBODY));
    let socket = stage
        .path("home/pk/state/watcher.sock")
        .display()
        .to_string();
    let knock = [
        "--silent",
        "--http0.9",
        "--unix-socket",
        &socket,
        "http://localhost/",
    ];
    assert!(
        Ran::of(stage.command("curl").args(knock))
            .stdout
            .contains("Error")
    );
    assert!(
        as_nobody("ls", &["../pk/state"])
            .stderr
            .contains("Permission denied")
    );
    // Even with the folder and the socket left open by mistake.
    ["home/pk/state", "home/pk/state/watcher.sock"]
        .into_iter()
        .for_each(|name| open(name, 0o777));
    assert_eq!(as_nobody("curl", &knock).stdout, "");

    std::os::unix::fs::chown(stage.path("home/pk/state"), Some(NOBODY), None).unwrap();
    assert!(
        stage
            .panekeep(&["new", "api"])
            .stderr
            .contains("belongs to another user")
    );
    std::os::unix::fs::chown(stage.path("home/pk/state"), Some(0), None).unwrap();
}
