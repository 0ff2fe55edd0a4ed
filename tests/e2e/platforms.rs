//! What other systems and desktops do, staged with stand-ins.

use std::os::fd::OwnedFd;
use std::os::unix::net::{UnixDatagram, UnixStream};
#[cfg(target_os = "linux")]
use std::os::unix::process::CommandExt;
use std::process::Stdio;
use std::time::{Duration, SystemTime};

use serde_json::{Value, json};

use crate::keeping::{CONVERSATION, sandbox};
use crate::setup::findings;
use crate::stand_in::Stage;
use crate::support::{PANEKEEP, Ran, Running, Sandbox, eventually, pause};

const DAY: Duration = Duration::from_hours(24);

#[test]
fn a_left_over_session_file_makes_no_session_of_the_process_that_has_its_pid() {
    let sandbox = Sandbox::new();
    let stranger = Running(sandbox.command("sleep").arg("600").spawn().unwrap());
    let pid = stranger.0.id().to_string();
    let printed = Ran::of(
        sandbox
            .command("ps")
            .env("TZ", "UTC")
            .args(["-o", "lstart=", "-p", &pid]),
    )
    .stdout;
    let now = SystemTime::UNIX_EPOCH.elapsed().unwrap();
    for (mut file, sessions) in [
        (
            json!({"procStart": printed.trim(), "startedAt": now.as_millis()}),
            1,
        ),
        (json!({"startedAt": now.as_millis()}), 1),
        (json!({"procStart": "Mon Oct 12 16:51:58 2020"}), 0),
        (json!({"startedAt": (now - DAY).as_millis()}), 0),
    ] {
        file["sessionId"] = CONVERSATION.into();
        sandbox.write(
            &format!("home/.claude/sessions/{pid}.json"),
            file.to_string(),
        );
        assert_eq!(
            sandbox.status()["sessions"].as_array().unwrap().len(),
            sessions,
            "{file}"
        );
    }
}

#[test]
fn the_tap_starts_its_helper_from_any_path() {
    let stage = Stage::new();
    let program = stage
        .path("it's #[a] ## #{b} %d ^\\ $c `d` é")
        .display()
        .to_string();
    assert!(
        stage
            .command("install")
            .args([PANEKEEP, &program])
            .status()
            .unwrap()
            .success()
    );
    stage.play("api", "draft");
    let mut watch = stage.command(&program);
    watch
        .args(["watch", "--feed", "tap"])
        .env("PANEKEEP_HOME", stage.path("home/pk"));
    let _watcher = Running(watch.stderr(Stdio::null()).spawn().unwrap());
    assert!(eventually(|| stage.format("api", "#{pane_pipe}") == "1"));
    // The pipe would close at once if the shell could not find the helper.
    pause(1000);
    assert_eq!(stage.format("api", "#{pane_pipe}"), "1");
}

#[test]
fn the_taps_helper_holds_the_pipe_until_the_watcher_has_it_or_has_gone() {
    let stage = Stage::new();
    let watcher = UnixDatagram::bind(stage.path("tap")).unwrap();
    let (_tmux, pipe) = UnixStream::pair().unwrap();
    let mut command =
        stage.panekeep_command(&["hand-over-pipe", stage.path("tap").to_str().unwrap(), "1"]);
    let mut helper = Running(command.stdin(OwnedFd::from(pipe)).spawn().unwrap());
    pause(1500);
    assert_eq!(helper.0.try_wait().unwrap(), None);
    drop(watcher);
    assert!(eventually(|| helper.0.try_wait().unwrap().is_some()));

    stage.failed("api");
    let _watcher = stage.watch("tap");
    let helpers = format!("hand-over-pipe {}", stage.path("").display());
    assert!(eventually(
        || stage.format("api", "#{pane_pipe}") == "1" && !stage.received("api").is_empty()
    ));
    assert!(eventually(|| !Ran::of(
        stage.command("ps").args(["-Aww", "-o", "args="])
    )
    .stdout
    .contains(&helpers)));
}

#[test]
#[cfg(target_os = "linux")]
fn keep_awake_holds_off_gnome_too_and_asks_again_after_each_login() {
    let sandbox = sandbox("");
    let is_in_the_way =
        "pgrep -u $(id -u) -x gsd-power || grep -q Discharging /sys/class/power_supply/*/status";
    if Ran::of(sandbox.command("sh").args(["-c", is_in_the_way])).code == Some(0) {
        return eprintln!("Skipped: this needs mains power, and no real GNOME session.");
    }
    sandbox.write(
        "home/pk/config.toml",
        "rescan = 1\nreachability_url = 'off'",
    );
    for program in ["systemd-inhibit", "gnome-session-inhibit"] {
        sandbox.script(
            &format!("bin/{program}"),
            &format!("echo \"$*\" >>~/{program}; cat; echo ended >>~/{program}"),
        );
    }
    let _watcher = sandbox.watch("auto");
    crate::keeping::start(&sandbox, "api", &["api"]);
    let count = |program: &str, text| {
        sandbox
            .read(&format!("home/{program}"))
            .matches(text)
            .count()
    };
    let gnome = |text| count("gnome-session-inhibit", text);
    assert!(eventually(
        || count("systemd-inhibit", "--what=idle") == 1 && gnome("--inhibit suspend") == 1
    ));
    let _login = Running(
        sandbox
            .command("sleep")
            .arg0("/usr/libexec/gsd-power")
            .arg("600")
            .spawn()
            .unwrap(),
    );
    assert!(eventually(
        || gnome("--inhibit suspend") == 2 && gnome("ended") == 1
    ));
    sandbox.succeeds(&["stop", "api"]);
    assert!(eventually(|| gnome("ended") == 2));
}

/// A stopped session in `home/proj`, with a conversation to resume.
fn with_a_kept_session() -> Sandbox {
    let sandbox = sandbox("");
    sandbox.script("bin/claude", "echo 2.1.358");
    sandbox.write(
        "home/.claude-rc/registry/a.yaml",
        "tmux_session: api\npath: ~/proj",
    );
    sandbox.succeeds(&["import"]);
    edit_record(&sandbox, |record| {
        record["conversation"] = CONVERSATION.into()
    });
    sandbox
}

fn edit_record(sandbox: &Sandbox, edit: impl FnOnce(&mut Value)) {
    let mut record = serde_json::from_str(&sandbox.read("home/pk/state/kept/api.json")).unwrap();
    edit(&mut record);
    sandbox.write("home/pk/state/kept/api.json", record.to_string());
}

fn kept_details(sandbox: &Sandbox) -> Vec<Value> {
    findings(sandbox, "kept")
        .iter()
        .map(|finding| finding["detail"].clone())
        .collect()
}

#[test]
fn doctor_knows_that_a_repository_needs_its_own_trust_in_the_sessions_own_settings() {
    let sandbox = with_a_kept_session();
    let trust = |folder| json!({"projects": {sandbox.path(folder).to_str().unwrap(): {"hasTrustDialogAccepted": true}}});
    let (well, asks) = (
        ["api can be revived."],
        ["api will stop at the question of trust when it is revived."],
    );
    sandbox.write("home/.claude.json", trust("home").to_string());
    assert_eq!(kept_details(&sandbox), well);
    sandbox.write("home/proj/.git/HEAD", "");
    assert_eq!(kept_details(&sandbox), asks);
    edit_record(&sandbox, |record| {
        record["recipe"]["config_dir"] = json!(sandbox.path("home/work"))
    });
    for (trusted, details) in [("home/proj", well), ("home/other", asks)] {
        sandbox.write("home/work/.claude.json", trust(trusted).to_string());
        assert_eq!(kept_details(&sandbox), details);
    }
}

#[test]
fn doctor_warns_before_claude_code_deletes_a_kept_transcript() {
    let sandbox = with_a_kept_session();
    let transcript = sandbox.path(&format!("home/.claude/projects/p/{CONVERSATION}.jsonl"));
    for (age, settings, detail) in [
        (10, "{}", "api can be revived."),
        (
            27,
            "{}",
            "Claude Code can delete api's transcript in 3 days, and then it cannot be resumed.",
        ),
        (27, r#"{"cleanupPeriodDays": 3650}"#, "api can be revived."),
        (
            10,
            r#"{"cleanupPeriodDays": 7}"#,
            "Claude Code can delete api's transcript now, and then it cannot be resumed.",
        ),
    ] {
        std::fs::File::open(&transcript)
            .unwrap()
            .set_modified(SystemTime::now() - DAY * age)
            .unwrap();
        sandbox.write("home/.claude/settings.json", settings);
        assert_eq!(
            kept_details(&sandbox),
            [detail],
            "{age} days with {settings}"
        );
    }
    let fix = format!(
        "Set \"cleanupPeriodDays\": 3650 in {}.",
        sandbox.path("home/.claude/settings.json").display()
    );
    assert_eq!(findings(&sandbox, "kept")[0]["fix"], fix);
}

#[test]
#[cfg(target_os = "linux")]
fn doctor_and_enable_say_that_wsl_stops_with_its_last_terminal() {
    let sandbox = Sandbox::new();
    sandbox.script("bin/claude", "echo 2.1.358");
    sandbox.script("bin/systemctl", "exit 1");
    for arguments in [&["doctor"][..], &["enable"], &["enable", "--dry-run"]] {
        let gives_fix = |distribution| {
            let ran = Ran::of(
                sandbox
                    .panekeep_command(arguments)
                    .env("WSL_DISTRO_NAME", distribution),
            );
            (ran.stdout + &ran.stderr).contains("instanceIdleTimeout=-1")
        };
        let is_really_wsl = std::path::Path::new("/run/WSL").exists();
        assert_eq!(
            ["Ubuntu", ""].map(gives_fix),
            [true, is_really_wsl],
            "{arguments:?}"
        );
    }
}
