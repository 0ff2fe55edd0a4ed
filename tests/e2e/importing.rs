//! Taking over from other watchdogs.

use std::os::unix::fs::{PermissionsExt, symlink};

use serde_json::json;

use crate::keeping::{CONVERSATION, launches, sandbox};
use crate::setup::findings;
use crate::support::eventually;

#[test]
fn cckeeps_settings_are_converted_and_never_replace_ours() {
    let sandbox = sandbox("max_attempts = 7");
    let theirs = json!({"interval": 10, "cooldown": 120, "missLimit": 9, "stuckLimit": 8, "maxRearms": 2, "settle": 1500, "tmuxSocket": "work", "tmuxBinary": null});
    sandbox.write("home/.cckeep/config.json", format!("\u{feff}{theirs:#}"));
    let before = sandbox.read("home/pk/config.toml");
    assert!(
        sandbox
            .succeeds(&["import", "--dry-run"])
            .contains("`stuckLimit` is left out")
    );
    assert_eq!(sandbox.read("home/pk/config.toml"), before);
    (0..2).for_each(|_| _ = sandbox.succeeds(&["import"]));
    let config = sandbox.panekeep(&["config", "--json"]).json();
    let values = [
        "rescan",
        "cooldown",
        "lost_after",
        "stuck_after",
        "max_attempts",
        "socket",
    ]
    .map(|key| &config[key]);
    assert_eq!(
        json!(values),
        json!(["10s", "2m", "1m 30s", "35m", 7, ["all", "work"]])
    );
    sandbox.write("home/.cckeep/config.json", r#"{"cooldown": "soon"}"#);
    let bad = sandbox.panekeep(&["import"]);
    assert!(
        bad.code == Some(1)
            && bad
                .stdout
                .contains("config.json: `cooldown` is not a number"),
        "{}",
        bad.stdout
    );
}

#[test]
fn an_import_keeps_the_settings_files_comments_its_link_and_its_mode() {
    let sandbox = sandbox("");
    sandbox.write("home/.cckeep/config.json", r#"{"cooldown": 120}"#);
    let (link, target) = (
        sandbox.path("home/pk/config.toml"),
        sandbox.path("home/dotfile"),
    );
    std::fs::remove_file(&link).unwrap();
    symlink(&target, &link).unwrap();
    sandbox.succeeds(&["import"]);
    let added = sandbox.read("home/dotfile");
    assert!(added.contains("cooldown = "), "{added}");

    let own = "# Mine.\nmax_attempts   = 7 # Enough.\n\n# quiet = '5s'\n";
    sandbox.write("home/dotfile", own);
    sandbox.succeeds(&["import"]);
    assert_eq!(sandbox.read("home/dotfile"), own.to_owned() + &added);
    assert!(link.is_symlink());
    assert_eq!(
        target.metadata().unwrap().permissions().mode() & 0o777,
        0o600
    );
}

fn plist(agent: serde_json::Value) -> Vec<u8> {
    let mut xml = Vec::new();
    plist::to_writer_xml(&mut xml, &agent).unwrap();
    xml
}

#[test]
fn the_variables_in_cckeeps_service_come_before_its_file() {
    let unit = "[Service]\nEnvironment=CCKEEP_HOME=%h/cc\nEnvironment=CCKEEP_COOLDOWN=60\n\
                Environment=CCKEEP_LIMIT_RESUME_PROMPT=don't stop\n#Environment=CCKEEP_MAX_REARMS=9\n";
    let systemd = [
        (".config/systemd/user/cckeep.service", unit.into()),
        (
            ".config/systemd/user/cckeep.service.d/a.conf",
            "[Service]\nEnvironment=\"CCKEEP_TMUX_SOCKET=a 1%%\"".into(),
        ),
        (
            ".config/systemd/user/cckeep.timer",
            "[Timer]\nOnUnitActiveSec=20s".into(),
        ),
    ];
    let variables = json!({
        "CCKEEP_HOME": "~/cc", "CCKEEP_COOLDOWN": "60", "CCKEEP_TMUX_SOCKET": "a 1%", "CCKEEP_LIMIT_RESUME_PROMPT": "go",
    });
    let agent = plist(json!({"StartInterval": 20, "EnvironmentVariables": variables}));
    let launchd = [(
        "Library/LaunchAgents/io.github.kamihork.cckeep.plist",
        agent.clone(),
    )];
    // As the command that `doctor` gives leaves it.
    let stopped = [(
        "Library/LaunchAgents/io.github.kamihork.cckeep.plist.off",
        agent,
    )];
    for files in [&systemd[..], &launchd, &stopped] {
        let sandbox = sandbox("");
        sandbox.write(
            "home/cc/config.json",
            r#"{"cooldown": 120, "maxRearms": 2}"#,
        );
        files
            .iter()
            .for_each(|(name, contents)| sandbox.write(&format!("home/{name}"), contents));
        let report = sandbox.panekeep(&["import", "--json"]).json();
        let settings = json!({"cooldown": "60s", "max_attempts": 2, "rescan": "20s", "socket": ["all", "a 1%"]});
        assert_eq!(report["settings"], settings, "{report}");
        assert_eq!(
            report["notes"][0],
            "`limitResumePrompt` is left out: panekeep has no such setting"
        );
    }
}

#[test]
fn a_service_is_another_tools_by_what_it_runs_and_not_by_its_name() {
    let sandbox = sandbox("");
    sandbox.script("bin/claude", "echo 2.1.358");
    let units = "home/.config/systemd/user";
    let enable = |name: &str, command: &str| {
        sandbox.write(
            &format!("{units}/default.target.wants/{name}"),
            format!("[Service]\nExecStart={command}"),
        )
    };
    let fixes = || {
        findings(&sandbox, "other tools")
            .iter()
            .map(|finding| finding["fix"].clone())
            .collect::<Vec<_>>()
    };
    enable(
        "claude-rc.service",
        "/usr/bin/tmux new-session -d -s claude-rc claude remote-control",
    );
    enable("backup-cckeep.service", "/usr/bin/rsync -a %h/cckeep /mnt");
    let own = plist(json!({"ProgramArguments": ["/usr/local/bin/claude", "remote-control"]}));
    sandbox.write("home/Library/LaunchAgents/com.me.claude-rc.api.plist", &own);
    sandbox.write("home/Library/LaunchAgents/local.claude-rc.plist", &own);
    // With no registry, this is somebody's own script.
    enable("sessions.service", "/bin/bash %h/bin/claude-rc watch");
    assert_eq!(json!(fixes()), json!([]));
    assert!(sandbox.succeeds(&["import"]).starts_with("Nothing of"));

    sandbox.write(
        "home/.claude-rc/registry/a.yaml",
        "tmux_session: api\npath: ~/proj",
    );
    sandbox.write(
        &format!("{units}/timers.target.wants/mine.timer"),
        "[Timer]\nOnUnitActiveSec=15",
    );
    sandbox.write(
        &format!("{units}/mine.service"),
        "[Service]\nExecStart=\"/opt/node\" \"/a b/cckeep.js\" once",
    );
    assert_eq!(
        fixes(),
        ["mine.timer", "sessions.service"]
            .map(|unit| format!("systemctl --user disable --now {unit}"))
    );
}

#[test]
fn imported_sessions_wait_for_the_other_tool_to_stop_and_no_conversation_is_guessed() {
    let sandbox = sandbox("");
    let (folder, agent) = (
        sandbox.path("home/proj"),
        "home/Library/LaunchAgents/com.me.claude-rc.bear.plist",
    );
    let variables = json!({"CLAUDE_RC_NAME": "bear", "CLAUDE_RC_TITLE": "A <bear>", "CLAUDE_RC_DIR": folder, "CLAUDE_RC_RESUME": "1", "CLAUDE_RC_RESUME_WAKE": "go on"});
    sandbox.write(agent, plist(json!({"EnvironmentVariables": variables})));
    sandbox.write("home/.claude/rc-session-bear", format!("{CONVERSATION}\n"));
    sandbox.write(
        "home/.claude-rc/registry/a.yaml",
        "tmux_session: 2024\r\ntopic: 'Fix: it'\r\npath: ~/proj\r\npermission_mode: plan\r\n",
    );
    sandbox.write("home/.claude-rc/registry/b.yaml", "topic: no session");

    assert_eq!(
        sandbox.panekeep(&["import", "--dry-run", "--json"]).json()["sessions"]
            .as_array()
            .unwrap()
            .len(),
        2
    );
    assert!(!sandbox.path("home/pk/state").exists());
    for _ in 0..2 {
        let ran = sandbox.panekeep(&["import"]);
        assert!(
            ran.code == Some(1)
                && ran.stdout.contains("b.yaml: it has no `tmux_session`")
                && ran.stdout.contains("waterbear is still active"),
            "{}",
            ran.stdout
        );
    }
    let _watcher = sandbox.watch("auto");
    sandbox.await_reason("bear", "other_watchdog");
    let unknown = sandbox.session("2024");
    assert_eq!(
        json!([unknown["reason"], unknown["conversation"], unknown["title"]]),
        json!(["stopped", null, "Fix: it"])
    );
    assert_eq!(
        unknown["detail"],
        "Stopped. `panekeep start 2024` begins a new conversation."
    );
    assert_eq!(
        (
            sandbox.status()["sessions"].as_array().unwrap().len(),
            launches(&sandbox)
        ),
        (2, 0)
    );
    std::fs::remove_file(sandbox.path(agent)).unwrap();
    assert!(eventually(|| sandbox.read("home/launches").contains(
        &format!("{CONVERSATION}\n--remote-control=A <bear>\n--\ngo on")
    )));
}

#[test]
fn a_dry_run_meets_the_duplicates_and_gives_the_names_that_the_real_one_does() {
    for has_watcher in [false, true] {
        let sandbox = sandbox("");
        for (file, folder) in [("a", "~/proj"), ("b", "~/proj"), ("c", "~/other")] {
            sandbox.write(
                &format!("home/.claude-rc/registry/{file}.yaml"),
                format!("tmux_session: api\npath: {folder}"),
            );
        }
        let _watcher = has_watcher.then(|| sandbox.watch("auto"));
        let planned =
            sandbox.panekeep(&["import", "--json", "--dry-run"]).json()["sessions"].clone();
        assert_eq!(sandbox.status()["sessions"], json!([]));
        assert_eq!(
            json!([planned[1]["detail"], planned[2]["name"]]),
            json!(["It is kept already.", "api-2"])
        );
        assert_eq!(
            sandbox.panekeep(&["import", "--json"]).json()["sessions"],
            planned
        );
    }
}
