//! `enable`, `doctor`, `logs`, `config` and what is generated.

use rustix::process::Signal;
use serde_json::{Value, json};

use crate::stand_in::Stage;
use crate::support::{PANEKEEP, Ran, Running, Sandbox, eventually, kill};

#[test]
fn enable_refuses_a_temporary_binary_and_its_dry_run_gives_a_file_that_the_manager_accepts() {
    let stage = Stage::new();
    for folder in ["a b%c", "it's $x \"q\""] {
        let copy = stage.path(folder).join("panekeep");
        std::fs::create_dir(stage.path(folder)).unwrap();
        // Not by our own descriptor, which a parallel test's child could inherit and so keep the
        // file busy.
        assert!(
            stage
                .command("cp")
                .arg(PANEKEEP)
                .arg(&copy)
                .status()
                .unwrap()
                .success()
        );
        let run = |arguments: &[&str]| {
            Ran::of(
                stage
                    .command(copy.to_str().unwrap())
                    .env("PANEKEEP_QUIET", "20")
                    .env("SECRET", "x")
                    .args(arguments),
            )
        };
        assert!(run(&["install"]).stderr.contains("temporary folder"));
        let text = run(&["enable", "--dry-run", "--interval", "5", "--socket", "work"]).stdout;
        assert!(
            [
                "PANEKEEP_QUIET",
                "PATH",
                "TMUX_TMPDIR",
                "--interval=5",
                "--socket=work"
            ]
            .iter()
            .all(|word| text.contains(word))
                && !text.contains("SECRET"),
            "{text}"
        );
        stage.write("panekeep.service", &text);
        // Only where systemd is installed, as it is for `.ci/run`.
        if let Ok(verified) = stage
            .command("systemd-analyze")
            .arg("verify")
            .arg(stage.path("panekeep.service"))
            .output()
        {
            let complaints = String::from_utf8_lossy(&verified.stderr);
            assert!(
                verified.status.success() && !complaints.contains("panekeep"),
                "{complaints}\n{text}"
            );
        }
    }
    assert!(!stage.path("home/.config").exists() && !stage.path("home/Library").exists());
    assert_eq!(
        stage.succeeds(&["uninstall"]),
        "The service is not enabled.\n"
    );
}

#[test]
fn with_no_service_manager_the_lines_that_enable_prints_start_the_watcher() {
    // crontab refuses a long line.
    for padding in [0, 100] {
        let sandbox = Sandbox::new();
        ["bin/systemctl", "bin/launchctl"]
            .iter()
            .for_each(|program| sandbox.script(program, "exit 1"));
        sandbox.write(
            "home/pk/config.toml",
            "reachability_url = 'off'\nalert_desktop = false",
        );
        sandbox.tmux(&[
            "-L",
            "work",
            "-f",
            "/dev/null",
            "new-session",
            "-d",
            "sleep 600",
        ]);
        let path = format!(
            "{}:/usr/bin:/bin:/it's 100%{}",
            sandbox.path("bin").display(),
            ":/somewhere".repeat(padding)
        );
        let advice = Ran::of(
            sandbox
                .panekeep_command(&["--socket", "work", "enable"])
                .env("PATH", path),
        )
        .stderr;
        let quoted = |start| {
            advice
                .split('`')
                .find(|part| part.starts_with(start))
                .expect(&advice)
        };
        let entry = quoted("@reboot ").trim_start_matches("@reboot ");
        assert!(
            entry.len() < 1000 && !entry.replace("\\%", "").contains('%'),
            "{entry}"
        );
        for line in [
            quoted("nohup ").to_owned(),
            entry.replace("\\%", "%") + " &",
        ] {
            // With as few variables as cron gives.
            let mut shell = sandbox.command("/bin/sh");
            shell.env_remove("TMUX_TMPDIR").env("PATH", "/usr/bin:/bin");
            shell.args(["-c", &format!("exec >>~/../panekeep.log 2>&1; {line}")]);
            assert!(shell.status().unwrap().success());
            let is_watching = || {
                let status = sandbox.status();
                let socket = status["servers"][0]["socket"].as_str().unwrap_or_default();
                status["watcher"]["running"] == true && socket.ends_with("/work")
            };
            assert!(eventually(is_watching), "{line}\n{}", sandbox.log());
            let pid = sandbox.status()["watcher"]["pid"].as_u64().unwrap();
            kill(pid, Signal::TERM);
            let state = || {
                Ran::of(
                    sandbox
                        .command("ps")
                        .args(["-o", "stat=", "-p", &pid.to_string()]),
                )
                .stdout
            };
            assert!(eventually(
                || state().trim().is_empty() || state().trim().starts_with('Z')
            ));
        }
    }
}

#[test]
fn doctor_gives_each_problem_a_fix() {
    let stage = Stage::new();
    stage.script("home/claude", "echo '2.1.358 (Claude Code)'");
    stage.configure("claude = '~/claude'");
    let problems = || {
        let ran = stage.panekeep(&["doctor", "--json"]);
        let findings = ran.json()["findings"].as_array().unwrap().clone();
        let problems: Vec<Value> = findings
            .into_iter()
            .filter(|finding| finding["level"] == "problem")
            .collect();
        assert!(
            problems.iter().all(|problem| problem["fix"].is_string())
                && ran.code == Some((!problems.is_empty()).into())
        );
        json!(
            problems
                .iter()
                .map(|problem| &problem["check"])
                .collect::<Vec<_>>()
        )
    };
    assert_eq!(problems(), json!(["watcher"]));
    let _watcher = stage.watch("auto");
    assert_eq!(problems(), json!([]));
    assert!(
        stage
            .panekeep(&["doctor"])
            .stdout
            .contains("No alert leaves this machine")
    );
    stage.play("api", "screen-reader");
    stage.write(
        "home/.config/systemd/user/default.target.wants/cckeep.service",
        "",
    );
    stage.panekeep(&["explain", "%0"]);
    assert!(
        eventually(|| stage.panekeep(&["screen", "api"]).code == Some(0)
            && problems() == json!(["session", "other tools"])),
        "{}",
        problems()
    );
    stage.configure("quite = 1");
    assert_eq!(problems(), json!(["settings", "other tools"]));
}

/// Doctor's findings from one check.
pub fn findings(sandbox: &Sandbox, check: &str) -> Vec<Value> {
    let report = sandbox.panekeep(&["doctor", "--json"]).json();
    report["findings"]
        .as_array()
        .unwrap()
        .iter()
        .filter(|finding| finding["check"] == check)
        .cloned()
        .collect()
}

#[test]
fn doctor_reports_a_program_that_hangs_and_leaves_nothing_of_it_running() {
    let sandbox = Sandbox::new();
    sandbox.script("bin/claude", "sleep 600 & echo $! >~/child; wait");
    let finding = &findings(&sandbox, "claude")[0];
    assert_eq!(
        [&finding["level"], &finding["detail"]],
        ["problem", "`claude --version` gave no answer within 10s."]
    );
    let child = sandbox.read("home/child");
    let state = || {
        Ran::of(
            sandbox
                .command("ps")
                .args(["-o", "stat=", "-p", child.trim()]),
        )
        .stdout
    };
    assert!(
        !child.is_empty()
            && eventually(|| state().trim().is_empty() || state().trim().starts_with('Z'))
    );
}

#[test]
#[cfg(target_os = "linux")]
fn doctor_warns_of_a_service_that_would_stop_at_logout() {
    let sandbox = Sandbox::new();
    sandbox.script("bin/claude", "echo 2.1.358");
    sandbox.script("bin/loginctl", "cat ~/lingers");
    sandbox.write(
        "home/.config/systemd/user/default.target.wants/panekeep.service",
        "",
    );
    for (lingers, fix) in [
        ("no", json!("sudo loginctl enable-linger \"$USER\"")),
        ("yes", Value::Null),
    ] {
        sandbox.write("home/lingers", lingers);
        assert_eq!(findings(&sandbox, "service")[0]["fix"], fix);
    }
}

#[test]
fn doctor_names_a_session_that_an_update_has_left_behind() {
    let sandbox = Sandbox::new();
    let session = Running(sandbox.command("sleep").arg("600").spawn().unwrap());
    let file = json!({"sessionId": "c", "cwd": "/srv/api", "version": "2.1.290"});
    sandbox.write(
        &format!("home/.claude/sessions/{}.json", session.0.id()),
        file.to_string(),
    );
    for (installed, notes) in [
        ("2.1.358", &["api still runs Claude Code 2.1.290."][..]),
        ("2.1.290", &[]),
    ] {
        sandbox.script("bin/claude", &format!("echo '{installed} (Claude Code)'"));
        let details: Vec<Value> = findings(&sandbox, "session")
            .iter()
            .map(|it| it["detail"].clone())
            .collect();
        assert_eq!(details, notes);
    }
}

#[test]
fn asking_for_help_or_mistyping_a_flag_does_nothing() {
    let stage = Stage::new();
    stage.failed("api");
    for command in [
        &["enable"][..],
        &["watch"],
        &["once"],
        &["rearm", "api"],
        &["new", "x"],
        &["import"],
    ] {
        let [help, typo] =
            ["--help", "--dry-runn"].map(|flag| stage.panekeep(&[command, &[flag]].concat()));
        assert!(
            help.code == Some(0) && help.stdout.contains("Usage:") && typo.code == Some(2),
            "{command:?}"
        );
    }
    assert!(stage.received("api").is_empty() && !stage.path("home/pk/state").exists());
}

#[test]
fn records_are_kept_under_the_home_folder_where_a_reboot_leaves_them() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "home/.claude-rc/registry/a.yaml",
        "tmux_session: api\npath: ~/proj",
    );
    let mut import = sandbox.command(PANEKEEP);
    import
        .env("TMPDIR", sandbox.path("run"))
        .env("XDG_RUNTIME_DIR", sandbox.path("run"))
        .arg("import");
    assert_eq!(Ran::of(&mut import).code, Some(0));
    let folder = if cfg!(target_os = "macos") {
        "Library/Application Support/panekeep/state"
    } else {
        ".local/state/panekeep"
    };
    assert!(
        sandbox
            .path(&format!("home/{folder}/kept/api.json"))
            .is_file()
    );
}

#[test]
fn logs_filters_shows_local_time_and_follows_across_a_rotation() {
    let stage = Stage::new();
    let line = |time: &str, session: &str| {
        json!({"version": 1, "time": time, "session": session, "event": "draft", "detail": "d"})
            .to_string()
            + "\n"
    };
    let now = humantime::format_rfc3339(std::time::SystemTime::now()).to_string();
    stage.write(
        "home/pk/state/journal.jsonl.1",
        line("2020-01-01T00:00:00.000Z", "api") + "{\"torn\n",
    );
    stage.write(
        "home/pk/state/journal.jsonl",
        line(&now, "api") + &line(&now, "web"),
    );
    assert!(
        Ran::of(stage.panekeep_command(&["logs"]).env("TZ", "JST-9"))
            .stdout
            .starts_with("2020-01-01 09:00:00  api  draft: d\n")
    );
    assert_eq!(
        stage.succeeds(&["logs", "api", "--since", "2h", "--json"]),
        line(&now, "api")
    );
    let _follower = stage.spawn(&["logs", "-f", "web"]);
    assert!(eventually(|| stage.log().lines().count() == 1));
    std::fs::rename(
        stage.path("home/pk/state/journal.jsonl"),
        stage.path("home/pk/state/journal.jsonl.1"),
    )
    .unwrap();
    stage.write("home/pk/state/journal.jsonl", line(&now, "web"));
    assert!(eventually(|| stage.log().lines().count() == 2));
}

#[test]
fn config_names_each_source_and_its_template_and_the_manual_hold_every_default() {
    let stage = Stage::new();
    stage.configure("cooldown = 90\nquiet = 1");
    let shown = Ran::of(
        stage
            .panekeep_command(&["config", "--interval", "5"])
            .env("PANEKEEP_QUIET", "2"),
    )
    .stdout;
    let line = |key: &str| {
        shown
            .lines()
            .find(|line| line.starts_with(key))
            .unwrap()
            .split_whitespace()
            .collect::<Vec<_>>()
            .join(" ")
    };
    assert_eq!(
        [line("quiet"), line("rescan"), line("settle")],
        [
            r#"quiet = "2s" # PANEKEEP_QUIET"#,
            r#"rescan = "5s" # a flag"#,
            r#"settle = "1s" # default"#
        ]
    );
    assert!(
        line("cooldown").starts_with(r#"cooldown = "1m 30s""#)
            && line("cooldown").ends_with("config.toml")
    );

    stage.write("home/pk/config.toml", "");
    let (defaults, template) = (
        stage.panekeep(&["config", "--json"]).json(),
        stage.panekeep(&["config", "--template"]).stdout,
    );
    let settings: Vec<&str> = template
        .lines()
        .filter(|line| line.contains(" = "))
        .map(|line| &line[2..])
        .collect();
    stage.write("home/pk/config.toml", settings.join("\n"));
    assert_eq!(
        (stage.panekeep(&["config", "--json"]).json(), settings.len()),
        (defaults.clone(), defaults.as_object().unwrap().len())
    );
    let manual = include_str!("../../docs/settings.md");
    defaults
        .as_object()
        .unwrap()
        .iter()
        .for_each(|(key, value)| {
            assert!(
                manual.contains(&format!("| `{key}` | `{value}` |")),
                "{key} = {value}"
            )
        });
}

#[test]
fn the_status_speaks_japanese() {
    let stage = Stage::new();
    stage.play("api", "taken-over");
    stage.await_reason("api", "taken_over");
    let in_japanese = |arguments| {
        Ran::of(stage.panekeep_command(arguments).env("LANG", "ja_JP.UTF-8"))
            .stdout
            .contains("引き継がれました")
    };
    assert_eq!(
        [&[][..], &["--lang", "en"], &["--json"]].map(in_japanese),
        [true, false, false]
    );
}

#[test]
fn completions_the_manual_page_and_the_schema_come_from_the_source() {
    let stage = Stage::new();
    assert!(
        stage
            .succeeds(&["completions", "zsh"])
            .contains("--resume-wake")
    );
    assert!(stage.succeeds(&["man"]).contains(r"resume\-wake"));
    stage.play("api", "draft");
    stage.await_reason("api", "draft");
    let fields = |object: &Value| {
        object
            .as_object()
            .unwrap()
            .keys()
            .cloned()
            .collect::<Vec<_>>()
    };
    assert_eq!(
        fields(&stage.panekeep(&["schema"]).json()["$defs"]["SessionView"]["properties"]),
        fields(&stage.session("api"))
    );
}
