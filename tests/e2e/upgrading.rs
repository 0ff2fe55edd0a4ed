//! The files that earlier versions wrote open whole. Only paths, addresses, the host and the boot
//! id were replaced.
//!
//! 0.1.0 wrote `format-1`, whose settings are its own template with every key set. `panes.json`
//! belongs with the records, and `panes-unkept.json` is that file as it was with two panes on the
//! user's own server.

use std::fs;
use std::net::TcpListener;
use std::path::Path;

use rustix::process::Signal;
use serde_json::{Value, json};

use crate::loopback::Endpoint;
use crate::stand_in::Stage;
use crate::support::{Ran, eventually};

/// The format that records are written in now.
const FORMAT: u32 = 2;

fn fixture(stage: &Stage, format: u32, file: &str) -> String {
    let path = Path::new(env!("CARGO_MANIFEST_DIR"))
        .join(format!("tests/fixtures/format-{format}/{file}"));
    let text = fs::read_to_string(path).unwrap();
    text.replace("@STATE@", "@ROOT@/home/pk/state")
        .replace("@ROOT@/", stage.path("").to_str().unwrap())
}

/// Puts a fixture in the state folder, and returns its text.
fn install(stage: &Stage, format: u32, file: &str) -> String {
    let text = fixture(stage, format, file);
    stage.write(&format!("home/pk/state/{file}"), &text);
    text
}

fn parse(text: &str) -> Value {
    serde_json::from_str(text).unwrap()
}

fn record(stage: &Stage, name: &str) -> Value {
    parse(&stage.read(&format!("home/pk/state/kept/{name}.json")))
}

#[track_caller]
fn assert_rewritten_whole(stage: &Stage, name: &str, old: &Value) {
    assert!(
        eventually(|| record(stage, name)["version"] == FORMAT && record(stage, name) != *old),
        "{name}"
    );
    let new = record(stage, name);
    assert_eq!(new["conversation"], old["conversation"]);
    // The stand-in's screen has a mode of its own.
    for (field, value) in old["recipe"]
        .as_object()
        .unwrap()
        .iter()
        .filter(|(field, _)| *field != "mode")
    {
        assert_eq!(&new["recipe"][field], value, "{name}: {field}");
    }
}

/// `sessions` has each record's name, and the reason that it must have after a reboot.
fn records_open_whole(format: u32, sessions: &[(&str, &str)]) {
    let stage = Stage::keeping("stagger = 0");
    install(&stage, format, "panes.json");
    let before: Vec<Value> = sessions
        .iter()
        .map(|(name, _)| parse(&install(&stage, format, &format!("kept/{name}.json"))))
        .collect();
    before
        .iter()
        .for_each(|old| stage.write_transcript(old["conversation"].as_str().unwrap()));

    let _watcher = stage.watch("auto");
    sessions
        .iter()
        .for_each(|(name, reason)| stage.await_reason(name, reason));
    assert_eq!(stage.launch_count(), 1);
    assert!(
        stage
            .read("home/launches")
            .ends_with("--model opus -- say back\n")
    );
    for ((name, reason), old) in sessions.iter().zip(before) {
        if ["stopped", "sandboxed"].contains(reason) {
            stage.succeeds(&["start", name]);
        }
        assert_rewritten_whole(&stage, name, &old);
    }
    assert!(!stage.path("home/pk/state/panes.json.damaged").exists());
}

#[test]
fn records_of_the_first_format_keep_every_field_and_come_back_as_they_may() {
    let sessions = [
        ("running", "connected"),
        ("stopped", "stopped"),
        ("paused", "paused"),
        ("unchecked", "sandboxed"),
    ];
    records_open_whole(1, &sessions);
}

#[test]
fn records_of_the_second_format_keep_every_field_and_come_back_as_they_may() {
    records_open_whole(2, &[("running", "connected"), ("paused", "paused")]);
}

/// A stage with the settings of 0.1.0. Also returns where its alerts go, and the page's port.
fn with_first_settings() -> (Stage, Endpoint, u16) {
    let (stage, webhook) = (Stage::new(), Endpoint::start(true));
    let port = TcpListener::bind("127.0.0.1:0")
        .unwrap()
        .local_addr()
        .unwrap()
        .port();
    let settings = fixture(&stage, 1, "config.toml");
    stage.write(
        "home/pk/config.toml",
        settings
            .replace("@WEBHOOK@", &webhook.url)
            .replace("@PORT@", &port.to_string()),
    );
    (stage, webhook, port)
}

#[test]
fn every_setting_of_the_first_release_is_still_read() {
    let (stage, ..) = with_first_settings();
    let values = stage.panekeep(&["config", "--json"]).json();
    let settings = stage
        .read("home/pk/config.toml")
        .replace("~/", stage.path("home/").to_str().unwrap());
    for (key, value) in settings.parse::<toml::Table>().unwrap() {
        // One that can also be `auto` is shown as text.
        assert!(
            values[&key] == json!(value) || values[&key].as_str() == Some(&value.to_string()),
            "{key}: {values}"
        );
    }
}

#[test]
fn a_queued_alert_is_delivered_once_and_its_incident_is_not_raised_again() {
    let (stage, webhook, _) = with_first_settings();
    let queued = parse(&install(&stage, 1, "alerts.json"))["queues"]["webhook"][0].clone();
    stage.play("web", "taken-over");
    stage.await_reason("web", "taken_over");
    // Alerts go out in order, so a repeat would come before that of a later session.
    for (later, count) in [("second", 2), ("third", 3)] {
        let watcher = stage.watch("auto");
        stage.await_reason("web", "taken_over");
        stage.play(later, "taken-over");
        let is_delivered = |entry: &Value| entry["event"] == "alerted" && entry["session"] == later;
        assert!(
            eventually(|| stage.journal_entries().iter().any(is_delivered)),
            "{}",
            stage.log()
        );
        watcher.end(Signal::TERM);
        let told: Vec<Value> = webhook
            .bodies("/")
            .iter()
            .map(|body| parse(body)["session"].clone())
            .collect();
        assert_eq!(told, ["web", "second", "third"][..count]);
    }
    let delivered = parse(&webhook.bodies("/")[0]);
    for (field, value) in queued.as_object().unwrap() {
        assert_eq!(&delivered[field], value, "{field}");
    }
}

#[test]
fn every_line_of_the_first_journal_is_shown() {
    let stage = Stage::new();
    let old = install(&stage, 1, "journal.jsonl");
    assert_eq!(stage.succeeds(&["logs", "--json"]), old);
    assert_eq!(
        stage.succeeds(&["logs"]).lines().count(),
        old.lines().count()
    );
    stage.watch("auto").end(Signal::TERM);
    let longer = stage.succeeds(&["logs", "--json"]);
    assert!(
        longer
            .strip_prefix(&old)
            .is_some_and(|new| new.contains("watcher_started")),
        "{longer}"
    );
}

#[test]
fn the_first_releases_key_still_opens_the_page() {
    let (stage, _webhook, port) = with_first_settings();
    let key = install(&stage, 1, "ui.key");
    let _watcher = stage.watch("auto");
    let address = stage.panekeep(&["ui", "--json"]).json();
    assert_eq!(json!([address["port"], address["key"]]), json!([port, key]));
    let page = Ran::of(
        stage
            .command("curl")
            .args(["-fsS", &format!("http://127.0.0.1:{port}/{key}/")]),
    );
    assert_eq!(page.code, Some(0), "{}", page.stderr);
    assert_eq!(stage.read("home/pk/state/ui.key"), key);
}

/// These put live processes in the fixtures, and take their start times from `/proc`.
#[cfg(target_os = "linux")]
mod still_running {
    use rustix::process::Signal;
    use serde_json::{Value, json};

    use super::{assert_rewritten_whole, fixture, parse};
    use crate::stand_in::{LONG_ENOUGH, Stage};
    use crate::support::{eventually, kill, pause};

    /// What tmux prints for this is a pane's ids.
    const IDS: &str = r##"{"server": {"pid": #{pid}, "started": #{start_time}}, "pane": "#{pane_id}", "pid": #{pane_pid}}"##;

    fn process(pid: &Value) -> Value {
        let stat = std::fs::read_to_string(format!("/proc/{pid}/stat")).unwrap();
        let start: u64 = stat
            .rsplit_once(") ")
            .unwrap()
            .1
            .split(' ')
            .nth(19)
            .unwrap()
            .parse()
            .unwrap();
        json!({"pid": pid, "start": start})
    }

    /// Installs this file as `panes.json`, with a live pane in the place of its first, and returns
    /// that entry.
    fn install_panes(stage: &Stage, format: u32, file: &str, ids: &str) -> Value {
        let (mut panes, ids) = (parse(&fixture(stage, format, file)), parse(ids));
        let entry = &mut panes["panes"][0];
        entry["server"] = ids["server"].clone();
        entry["pane"] = parse(&ids["pane"].as_str().unwrap()[1..]);
        entry["process"] = process(&ids["pid"]);
        stage.write("home/pk/state/panes.json", panes.to_string());
        panes["panes"][0].take()
    }

    fn a_panes_pause_and_attempts_hold(format: u32) {
        let stage = Stage::new();
        stage.failed("held");
        install_panes(
            &stage,
            format,
            "panes-unkept.json",
            &stage.format("held", IDS),
        );
        let standing = || {
            json!(
                ["reason", "paused", "attempts"].map(|field| stage.session("held")[field].clone())
            )
        };
        assert_eq!(standing(), json!(["paused", true, 1]));
        let watcher = stage.watch("auto");
        // Its re-arm has the file written anew, and shows that the first pane has had its chance.
        stage.failed("free");
        stage.await_rearm("free");
        assert_eq!(standing(), json!(["paused", true, 1]));
        watcher.end(Signal::TERM);
        assert_eq!(standing(), json!(["paused", true, 1]));
        assert_eq!(stage.received("held"), "");
    }

    #[test]
    fn a_panes_pause_and_attempts_in_the_first_format_hold() {
        a_panes_pause_and_attempts_hold(1);
    }

    #[test]
    fn a_panes_pause_and_attempts_in_the_second_format_hold() {
        a_panes_pause_and_attempts_hold(2);
    }

    /// Starts the session `running` on a server that is set up as 0.1.0 did it, and returns its
    /// [`IDS`].
    fn launch_as_before(stage: &Stage, conversation: &str) -> String {
        let socket = stage.path("home/pk/state/tmux/running");
        std::fs::create_dir_all(socket.parent().unwrap()).unwrap();
        let tmux = |arguments: &[&str]| {
            stage.tmux(
                &[
                    &["-f", "/dev/null", "-S", socket.to_str().unwrap()],
                    arguments,
                ]
                .concat(),
            )
        };
        let script = format!(
            "set -s exit-empty off ; set -gq remain-on-exit-format '' ; \
             new-session -d -E -x 120 -y 40 -s running -- '{}' --resume {conversation} --remote-control=running ; \
             set -p -t =running: remain-on-exit on ; set -p -t =running: @panekeep 1",
            stage.path("home/claude").display()
        );
        stage.write("launch.conf", script);
        tmux(&[
            "start-server",
            ";",
            "source-file",
            stage.path("launch.conf").to_str().unwrap(),
        ]);
        assert!(eventually(|| tmux(&[
            "capture-pane",
            "-p",
            "-t",
            "=running:"
        ])
        .contains('❯')));
        tmux(&["display-message", "-p", "-t", "=running:", IDS])
    }

    fn a_running_session_is_taken_over_untouched(format: u32) {
        let stage = Stage::keeping("");
        let mut old = parse(&fixture(&stage, format, "kept/running.json"));
        let conversation = old["conversation"].as_str().unwrap().to_owned();
        stage.write_transcript(&conversation);
        let pane = install_panes(
            &stage,
            format,
            "panes.json",
            &launch_as_before(&stage, &conversation),
        );
        old["boot"] = std::fs::read_to_string("/proc/sys/kernel/random/boot_id")
            .unwrap()
            .trim()
            .into();
        old["run"]["process"] = pane["process"].clone();
        old["run"]["place"]["pane"] = pane["pane"].clone();
        old["run"]["place"]["server"] = process(&pane["server"]["pid"]);
        // Its launch was on this boot's clock, so it cannot lie ahead.
        old["life"]["launched_at"] = 0.into();
        stage.write("home/pk/state/kept/running.json", old.to_string());

        let _watcher = stage.watch("auto");
        stage.await_reason("running", "connected");
        pause(LONG_ENOUGH);
        let sessions = stage.status()["sessions"].take();
        let standing = json!([
            sessions[0]["kept"],
            sessions[0]["pid"],
            sessions[1],
            stage.launch_count()
        ]);
        assert_eq!(
            standing,
            json!([true, pane["process"]["pid"], null, 1]),
            "{}",
            stage.journal()
        );
        assert_eq!(stage.read("home/keys"), "");

        kill(stage.pid("running"), Signal::KILL);
        assert!(
            eventually(|| stage.launch_count() == 2),
            "{}",
            stage.journal()
        );
        stage.await_reason("running", "connected");
        assert_eq!(stage.session("running")["conversation"], conversation);
        assert_rewritten_whole(&stage, "running", &old);
    }

    #[test]
    fn a_session_that_the_first_release_left_running_is_taken_over_untouched() {
        a_running_session_is_taken_over_untouched(1);
    }

    #[test]
    fn a_running_session_in_the_second_format_is_taken_over_untouched() {
        a_running_session_is_taken_over_untouched(2);
    }
}
