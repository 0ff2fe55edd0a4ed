//! Taking over from other watchdogs.

use serde_json::json;

use crate::keeping::{CONVERSATION, launches, sandbox};
use crate::support::eventually;

#[test]
fn cckeeps_settings_are_converted_and_never_replace_ours() {
    let sandbox = sandbox("max_attempts = 7");
    let theirs = json!({"interval": 10, "cooldown": 120, "missLimit": 9, "stuckLimit": 8, "maxRearms": 2, "settle": 1500, "tmuxSocket": "work", "tmuxBinary": null});
    sandbox.write("home/.cckeep/config.json", format!("\u{feff}{theirs:#}"));
    let before = sandbox.read("home/pk/config.toml");
    assert!(sandbox.succeeds(&["import", "--dry-run"]).contains("`stuckLimit` is left out"));
    assert_eq!(sandbox.read("home/pk/config.toml"), before);
    (0..2).for_each(|_| _ = sandbox.succeeds(&["import"]));
    let config = sandbox.panekeep(&["config", "--json"]).json();
    let values = ["rescan", "cooldown", "lost_after", "stuck_after", "max_attempts", "socket"].map(|key| &config[key]);
    assert_eq!(json!(values), json!(["10s", "2m", "1m 30s", "35m", 7, ["all", "work"]]));
    sandbox.write("home/.cckeep/config.json", r#"{"cooldown": "soon"}"#);
    let bad = sandbox.panekeep(&["import"]);
    assert!(bad.code == Some(1) && bad.stdout.contains("config.json: `cooldown` is not a number"), "{}", bad.stdout);
}

#[test]
fn imported_sessions_wait_for_the_other_tool_to_stop_and_no_conversation_is_guessed() {
    let sandbox = sandbox("");
    let (folder, agent) = (sandbox.path("home/proj"), "home/Library/LaunchAgents/com.me.claude-rc.bear.plist");
    let variables = json!({"CLAUDE_RC_NAME": "bear", "CLAUDE_RC_TITLE": "A <bear>", "CLAUDE_RC_DIR": folder, "CLAUDE_RC_RESUME": "1", "CLAUDE_RC_RESUME_WAKE": "go on"});
    let mut xml = Vec::new();
    plist::to_writer_xml(&mut xml, &json!({"EnvironmentVariables": variables})).unwrap();
    sandbox.write(agent, xml);
    sandbox.write("home/.claude/rc-session-bear", format!("{CONVERSATION}\n"));
    sandbox.write(
        "home/.claude-rc/registry/a.yaml",
        "tmux_session: 2024\r\ntopic: 'Fix: it'\r\npath: ~/proj\r\npermission_mode: plan\r\n",
    );
    sandbox.write("home/.claude-rc/registry/b.yaml", "topic: no session");

    assert_eq!(sandbox.panekeep(&["import", "--dry-run", "--json"]).json()["sessions"].as_array().unwrap().len(), 2);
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
    assert_eq!(unknown["detail"], "Stopped. `panekeep start 2024` begins a new conversation.");
    assert_eq!((sandbox.status()["sessions"].as_array().unwrap().len(), launches(&sandbox)), (2, 0));
    std::fs::remove_file(sandbox.path(agent)).unwrap();
    assert!(eventually(|| sandbox
        .read("home/launches")
        .contains(&format!("{CONVERSATION}\n--remote-control=A <bear>\n--\ngo on"))));
}

#[test]
fn a_dry_run_meets_the_duplicates_and_gives_the_names_that_the_real_one_does() {
    for has_watcher in [false, true] {
        let sandbox = sandbox("");
        for (file, folder) in [("a", "~/proj"), ("b", "~/proj"), ("c", "~/other")] {
            sandbox
                .write(&format!("home/.claude-rc/registry/{file}.yaml"), format!("tmux_session: api\npath: {folder}"));
        }
        let _watcher = has_watcher.then(|| sandbox.watch("auto"));
        let planned = sandbox.panekeep(&["import", "--json", "--dry-run"]).json()["sessions"].clone();
        assert_eq!(sandbox.status()["sessions"], json!([]));
        assert_eq!(json!([planned[1]["detail"], planned[2]["name"]]), json!(["It is kept already.", "api-2"]));
        assert_eq!(sandbox.panekeep(&["import", "--json"]).json()["sessions"], planned);
    }
}
