//! A revived session is the one that died, with no more power, or it is not launched.

use std::fs;

use rustix::process::Signal;
use serde_json::Value;

use crate::keeping::{await_saved, await_screen, converse, proc_file, stop_watcher, survives};
use crate::lab::Lab;
use crate::on_both_feeds;
use crate::support::{eventually, kill, pause};

on_both_feeds!([ignore = "needs the lab"] closing_a_servers_only_window_stops_it);

const SIZE: (usize, usize) = (100, 30);
const SANDBOX: &str = "bwrap --dev-bind / / --tmpfs /srv";

fn lab() -> Lab {
    let lab = Lab::new();
    lab.give_consent();
    lab.configure("quick_death = 0\nalert_command = 'cat >>~/alerts'");
    lab.write(
        "home/.claude/settings.json",
        r#"{"skipDangerousModePermissionPrompt": true}"#,
    );
    lab
}

/// Runs this shell line in the owner's tmux, has one exchange in it, and keeps it. Returns what
/// `keep` warned of.
fn adopt(lab: &Lab, name: &str, line: &str) -> String {
    lab.new_session(name, SIZE, line);
    lab.await_connections(name, 1);
    lab.await_reason(name, "connected");
    let kept = lab.panekeep_inside(&[], &["keep", name]);
    assert_eq!(kept.code, Some(0), "{}", kept.stderr);
    converse(lab, name, name);
    kept.stderr
}

fn edit_record(lab: &Lab, name: &str, edit: impl FnOnce(&mut Value)) {
    let file = format!("home/pk/state/kept/{name}.json");
    let mut record: Value = serde_json::from_str(&lab.read(&file)).unwrap();
    edit(&mut record);
    lab.write(&file, record.to_string());
}

/// With no watcher running, ends these sessions' servers and makes their records an earlier boot's.
fn reboot(lab: &Lab, names: &[&str]) {
    let sessions: Vec<Value> = names.iter().map(|name| lab.session(name)).collect();
    for (name, session) in names.iter().zip(sessions) {
        lab.try_tmux(&[
            "-S",
            session["socket"].as_str().unwrap_or("/nowhere"),
            "kill-server",
        ]);
        assert!(eventually(|| !fs::exists(format!(
            "/proc/{}/cwd",
            session["pid"]
        ))
        .unwrap_or_default()));
        edit_record(lab, name, |record| {
            record["boot"] = "an earlier boot".into()
        });
    }
}

#[test]
#[ignore = "needs the lab"]
fn a_sandboxed_session_comes_back_only_through_its_command() {
    let lab = lab();
    let watcher = lab.watch("tap");
    let claude = "env IS_SANDBOX=1 claude --dangerously-skip-permissions --remote-control";
    let own_pids = format!("{SANDBOX} --unshare-pid --proc /proc");
    for (name, sandbox) in [
        ("mounts", SANDBOX),
        ("pids", &own_pids),
        ("stored", "setpriv --no-new-privs"),
    ] {
        let warning = adopt(&lab, name, &format!("{sandbox} {claude} {name}"));
        assert!(
            warning.contains("sandbox") && warning.contains("--command"),
            "{warning}"
        );
    }
    assert!(
        lab.panekeep(&["doctor"])
            .stdout
            .contains("mounts could not be revived")
    );
    assert!(
        lab.panekeep(&["restart", "mounts"])
            .stderr
            .contains("left running")
    );
    watcher.end(Signal::TERM);
    edit_record(&lab, "stored", |record| {
        record["version"] = 1.into();
        record["recipe"]
            .as_object_mut()
            .unwrap()
            .retain(|field, _| !["confinement", "variables"].contains(&field.as_str()));
    });

    let _watcher = lab.watch("tap");
    for name in ["mounts", "pids", "stored"] {
        lab.await_reason(name, "connected");
        kill(lab.pid(name), Signal::KILL);
        lab.await_reason(name, "sandboxed");
        assert_eq!(lab.panekeep(&["start", name]).code, Some(1));
    }
    for (name, sandbox) in [("mounts", SANDBOX), ("pids", &own_pids)] {
        lab.succeeds(&[
            "keep",
            name,
            "--command",
            &format!("{sandbox} env IS_SANDBOX=1 claude"),
        ]);
        lab.succeeds(&["start", name]);
        let session = survives(&lab, name, |pid| kill(pid, Signal::KILL));
        assert!(proc_file(&session, "mounts").contains(" /srv "));
        await_screen(&lab, name, &format!("● {name}"));
    }
}

#[test]
#[ignore = "needs the lab"]
fn a_mode_that_was_left_unseen_does_not_come_back() {
    let lab = lab();
    let watcher = lab.watch("tap");
    adopt(
        &lab,
        "api",
        "IS_SANDBOX=1 claude --dangerously-skip-permissions --remote-control api; sh",
    );
    let pid = lab.pid("api");
    watcher.end(Signal::TERM);
    assert!(eventually(|| {
        lab.pane("api").press("BTab");
        pause(300);
        lab.screen("api").contains("plan mode on")
    }));
    lab.submit("api", "say planned");
    await_saved(&lab, "api", "planned");
    kill(pid, Signal::KILL);

    lab.write(
        "home/.bash_profile",
        lab.read("home/.bash_profile") + "export IS_SANDBOX=1\n",
    );
    edit_record(&lab, "api", |record| {
        record["recipe"]["variables"] = Value::Null
    });
    let _watcher = lab.watch("tap");
    assert!(
        eventually(|| lab.journalled("api", "revived").len() == 1),
        "{}",
        lab.journal()
    );
    await_screen(&lab, "api", "plan mode on");
}

#[test]
#[ignore = "needs the lab"]
fn a_takeover_and_a_link_that_was_turned_off_outlast_a_death() {
    let lab = lab();
    lab.write(
        "home/.claude/settings.json",
        r#"{"remoteControlAtStartup": true}"#,
    );
    let _watcher = lab.watch("tap");
    for name in ["taken", "off"] {
        lab.succeeds(&[
            "new",
            name,
            "--",
            "--settings",
            r#"{"spinnerTipsEnabled":false}"#,
        ]);
        converse(&lab, name, name);
    }
    lab.order(&["link", "409", "--title", "taken"]);

    lab.succeeds(&["send", "off", "/remote-control"]);
    await_screen(&lab, "off", "❯ Continue");
    lab.succeeds(&["send", "off", "--keys", "Up", "Up", "Enter"]);
    lab.await_reason("off", "turned_off");
    let connections = lab.connections("off").len();
    let session = survives(&lab, "off", |pid| kill(pid, Signal::KILL));
    assert!(proc_file(&session, "cmdline").contains("spinnerTipsEnabled"));

    lab.await_reason("taken", "taken_over");
    lab.order(&["link", "up", "--title", "taken"]);
    kill(lab.pid("taken"), Signal::KILL);
    let waits =
        || lab.session("taken")["activity"] == "down" && lab.session("taken")["needs_you"] == true;
    assert!(eventually(waits), "{}", lab.log());
    assert_eq!(lab.session("taken")["reason"], "taken_over");
    lab.succeeds(&["start", "taken"]);
    lab.await_reason("taken", "connected");
    assert_eq!(
        (lab.connections("off").len(), lab.events("created").len()),
        (connections, 2)
    );
}

fn closing_a_servers_only_window_stops_it(feed: &str) {
    let lab = lab();
    let _watcher = lab.watch(feed);
    adopt(&lab, "api", "exec claude --remote-control api");
    lab.tmux(&["split-window", "-d", "-t", "=api:", "sh"]);
    // Any request that names a session makes the watcher look again.
    lab.succeeds(&["unpause", "api"]);
    lab.tmux(&["kill-window", "-t", "=api:"]);
    lab.await_reason("api", "stopped");
}

#[test]
#[ignore = "needs the lab"]
fn a_quit_that_no_watcher_saw_outlasts_a_reboot() {
    let lab = lab();
    let watcher = lab.watch("tap");
    for name in ["command", "key", "running"] {
        lab.succeeds(&["new", name, "--resume-wake", &format!("say {name} woke")]);
        converse(&lab, name, name);
    }
    adopt(&lab, "adopted", "claude --remote-control adopted; sh");
    let panes = [lab.kept_pane("command"), lab.kept_pane("key")];
    let pids = ["command", "key", "adopted"].map(|name| lab.pid(name));
    watcher.end(Signal::TERM);
    panes[0].submit("/exit");
    panes[1].quit_with("C-c");
    lab.submit("adopted", "/exit");
    assert!(eventually(|| pids
        .iter()
        .all(|pid| !fs::exists(format!("/proc/{pid}")).unwrap())));
    pause(500);
    reboot(&lab, &["command", "key", "running", "adopted"]);

    let _watcher = lab.watch("tap");
    ["command", "key", "adopted"]
        .iter()
        .for_each(|name| lab.await_reason(name, "stopped"));
    await_screen(&lab, "running", "● running woke");
    assert_eq!(
        lab.prompts()
            .iter()
            .filter(|prompt| prompt.ends_with("woke"))
            .count(),
        1
    );
    lab.succeeds(&["start", "key"]);
    survives(&lab, "key", |pid| kill(pid, Signal::KILL));
}

#[test]
#[ignore = "needs the lab"]
fn our_copy_yields_to_the_owners_loop_unless_it_has_worked() {
    let lab = lab();
    let _watcher = lab.watch("tap");
    lab.script(
        "loop",
        "claude --remote-control api; while read -r line; do claude --continue; done",
    );
    adopt(&lab, "api", "exec ../../loop");
    let (theirs, conversation) = (
        lab.session("api")["pane"].clone(),
        lab.session("api")["conversation"].clone(),
    );

    let ours = survives(&lab, "api", |pid| kill(pid, Signal::KILL))["pid"].clone();
    lab.keys("api", &["C-j"]);
    assert!(
        eventually(|| lab.session("api")["pane"] == theirs),
        "{:#}{}",
        lab.status(),
        lab.journal()
    );
    assert!(!fs::exists(format!("/proc/{ours}/cwd")).unwrap_or_default());
    lab.await_reason("api", "connected");
    assert!(
        eventually(|| lab.status()["sessions"].as_array().unwrap().len() == 1),
        "{:#}",
        lab.status()
    );
    assert_eq!(
        (
            &lab.session("api")["kept"],
            &lab.session("api")["conversation"]
        ),
        (&true.into(), &conversation)
    );
    lab.order(&["phone", "say hello"]);
    lab.await_text("api", "● hello");
    assert_eq!(lab.events("archived").len(), 0);

    let ours = survives(&lab, "api", |pid| kill(pid, Signal::KILL))["pid"].clone();
    converse(&lab, "api", "worked");
    lab.keys("api", &["C-j"]);
    lab.await_reason("api", "duplicate");
    assert_eq!(
        (&lab.session("api")["needs_you"], &lab.session("api")["pid"]),
        (&true.into(), &ours)
    );
}

#[test]
#[ignore = "needs the lab"]
fn after_a_reboot_it_has_its_own_variables_or_the_owner_is_told() {
    let lab = lab();
    lab.write(
        "home/.bash_profile",
        lab.read("home/.bash_profile") + ". ~/.bashrc\n",
    );
    let exports = "export FROM_RC=yes AWS_PROFILE=admin NPM_TOKEN=admin";
    lab.write(
        "home/.bashrc",
        format!("case $- in *i*) ;; *) return ;; esac\n{exports}\n"),
    );
    let new = |name, variables: &[&str]| lab.panekeep_inside(variables, &["new", name]).stderr;
    let warning = new(
        "tools",
        &[
            "AWS_PROFILE=readonly",
            "KUBECONFIG=/etc:/gone",
            "GH_TOKEN=hunter2",
        ],
    );
    assert!(
        warning.contains("only those paths in KUBECONFIG"),
        "{warning}"
    );
    assert!(
        warning.contains("would come back without GH_TOKEN."),
        "{warning}"
    );
    let warning = new("account", &["ANTHROPIC_CUSTOM_HEADERS=X-Team: hunter2"]);
    assert!(
        warning.contains("would not be revived without ANTHROPIC_CUSTOM_HEADERS."),
        "{warning}"
    );
    ["tools", "account"]
        .iter()
        .for_each(|name| converse(&lab, name, name));
    stop_watcher(&lab, Signal::TERM);
    reboot(&lab, &["tools", "account"]);

    let _watcher = lab.watch("tap");
    let has = |name, variable: &str| {
        proc_file(&lab.session(name), "environ").contains(&format!("{variable} "))
    };
    lab.await_reason("account", "no_account");
    lab.await_reason("tools", "connected");
    assert!(
        ["AWS_PROFILE=readonly", "KUBECONFIG=/etc", "FROM_RC=yes"]
            .iter()
            .all(|variable| has("tools", variable))
    );
    assert!(
        eventually(|| lab.read("home/alerts").contains("without GH_TOKEN")),
        "{}",
        lab.journal()
    );
    assert!(lab.journal().contains("missing_variables"));
    assert!(
        !has("tools", "NPM_TOKEN=admin"),
        "it got a key that it was started without"
    );

    lab.succeeds(&["keep", "account", "--command", "env claude"]);
    lab.panekeep(&["start", "account"]);
    lab.await_reason("account", "no_account");
    lab.write(
        "home/api.env",
        "\u{feff}# Saved on Windows\r\nexport ANTHROPIC_CUSTOM_HEADERS='X-Team: hunter3'\r\n",
    );
    lab.succeeds(&["keep", "account", "--env-file", "../api.env"]);
    lab.succeeds(&["start", "account"]);
    assert!(has("account", "X-Team: hunter3"));

    // Both restarts use the server that is there, with the variables that it started with.
    assert_eq!(
        lab.panekeep_inside(&["AWS_PROFILE=other"], &["start", "tools"])
            .code,
        Some(0)
    );
    assert!(
        survives(&lab, "tools", |pid| kill(pid, Signal::KILL)).is_object()
            && has("tools", "AWS_PROFILE=readonly")
    );
    assert_eq!(
        lab.panekeep_inside(&["AWS_PROFILE=other"], &["start", "tools", "--with-env"])
            .code,
        Some(0)
    );
    lab.succeeds(&["restart", "tools"]);
    assert!(has("tools", "AWS_PROFILE=other") && !has("tools", "KUBECONFIG=/etc"));
    let stored = ["kept/tools.json", "kept/account.json", "journal.jsonl"]
        .map(|file| lab.read(&format!("home/pk/state/{file}")));
    assert!(!stored.concat().contains("hunter"));
}

#[test]
#[ignore = "needs the lab"]
fn a_path_argument_means_what_it_did_and_one_that_is_gone_is_named() {
    let lab = lab();
    let git = "git init -q && git -c user.name=lab -c user.email=lab@example.com commit -q --allow-empty -m first";
    assert!(
        lab.command("sh")
            .args(["-c", git])
            .status()
            .unwrap()
            .success()
    );
    lab.write("home/proj/mcp.json", r#"{"mcpServers": {}}"#);
    let _watcher = lab.watch("tap");
    adopt(
        &lab,
        "api",
        "exec claude --remote-control api --worktree x --mcp-config mcp.json",
    );
    assert!(
        survives(&lab, "api", |pid| kill(pid, Signal::KILL))["cwd"]
            .as_str()
            .unwrap()
            .ends_with("worktrees/x")
    );

    fs::remove_file(lab.path("home/proj/mcp.json")).unwrap();
    assert!(lab.panekeep(&["doctor"]).stdout.contains("proj/mcp.json"));
    kill(lab.pid("api"), Signal::KILL);
    lab.await_reason("api", "no_path");
    assert!(
        lab.session("api")["detail"]
            .as_str()
            .unwrap()
            .contains("proj/mcp.json")
    );
}

#[test]
#[ignore = "needs the lab"]
fn no_name_is_made_from_a_prompt() {
    let lab = lab();
    lab.configure("keep = 'all'");
    let _watcher = lab.watch("tap");
    let mut claude = lab.launch("claude");
    assert!(
        claude
            .args(["--bg", "--remote-control", "t", "say password is hunter2"])
            .output()
            .unwrap()
            .status
            .success()
    );
    assert!(
        eventually(|| lab.status()["sessions"][0]["kept"] == true),
        "{:#}",
        lab.status()
    );
    let name = lab.status()["sessions"][0]["name"]
        .as_str()
        .unwrap()
        .to_owned();
    let stored = lab.read(&format!("home/pk/state/kept/{name}.json"))
        + &lab.journal()
        + &lab.status().to_string();
    assert!(name == "proj" && !stored.contains("hunter2"), "{stored}");
}

#[test]
#[ignore = "needs the lab"]
fn a_command_that_drops_the_arguments_is_refused_or_its_process_is_ended() {
    let lab = lab();
    let watcher = lab.watch("tap");
    lab.succeeds(&["new", "api", "--mode", "plan"]);
    converse(&lab, "api", "one");
    let conversation = lab.session("api")["conversation"].clone();
    for command in [
        "bash -lc claude",
        "env A=1 /bin/sh -e -c 'claude \"$@\"'",
        "sh -c claude sh",
    ] {
        let refusal = lab.panekeep(&["keep", "api", "--command", command]).stderr;
        assert!(refusal.contains("would not pass"), "{command}: {refusal}");
    }
    lab.script("wrapper", "exec claude");
    lab.succeeds(&["keep", "api", "--command", "../../wrapper"]);
    kill(lab.pid("api"), Signal::KILL);
    lab.await_reason("api", "bad_command");
    assert_eq!(
        (
            &lab.session("api")["pid"],
            &lab.session("api")["conversation"]
        ),
        (&Value::Null, &conversation)
    );

    lab.succeeds(&["keep", "api", "--command", "bash -lc 'claude \"$@\"' sh"]);
    lab.succeeds(&["start", "api"]);
    await_screen(&lab, "api", "● one");
    await_screen(&lab, "api", "plan mode on");

    watcher.end(Signal::TERM);
    edit_record(&lab, "api", |record| {
        record["lost_conversation"] = "lost-id".into()
    });
    assert!(lab.succeeds(&["rm", "api"]).contains("--resume lost-id"));
}

#[test]
#[ignore = "needs the lab"]
fn clears_that_no_watcher_saw_are_followed_with_the_link_off() {
    let lab = lab();
    let watcher = lab.watch("tap");
    adopt(&lab, "api", "claude --remote-control api; sh");
    let pid = lab.pid("api");
    watcher.end(Signal::TERM);
    lab.submit("api", "/remote-control");
    lab.await_text("api", "❯ Continue");
    for key in ["Up", "Up", "Enter"] {
        pause(500);
        lab.pane("api").press(key);
    }
    lab.await_text("api", "Remote Control disconnected");
    for word in ["second", "third"] {
        lab.submit("api", "/clear");
        pause(1500);
        lab.submit("api", &format!("say {word}"));
        await_saved(&lab, "api", word);
    }
    kill(pid, Signal::KILL);
    pause(500);
    // After a reboot, the first Claude Code to start removes it.
    fs::remove_file(lab.path(&format!("home/.claude/sessions/{pid}.json"))).unwrap();
    edit_record(&lab, "api", |record| {
        record["boot"] = "an earlier boot".into()
    });

    let _watcher = lab.watch("tap");
    assert!(
        eventually(|| lab.journalled("api", "revived").len() == 1),
        "{}",
        lab.journal()
    );
    await_screen(&lab, "api", "● third");
    assert_eq!(lab.connections("api").len(), 1);
}

#[test]
#[ignore = "needs the lab"]
fn our_copy_yields_to_one_that_started_first_and_the_phone_is_answered() {
    let lab = lab();
    let _watcher = lab.watch("tap");
    lab.succeeds(&["new", "api"]);
    converse(&lab, "api", "one");
    lab.new_session("theirs", SIZE, "exec claude --remote-control theirs");
    lab.await_reason("theirs", "connected");
    let theirs = lab.pid("theirs");
    let session = survives(&lab, "api", |pid| kill(pid, Signal::KILL));
    lab.submit(
        "theirs",
        &format!("/resume {}", session["conversation"].as_str().unwrap()),
    );
    assert!(
        eventually(|| lab.session("api")["pid"] == theirs),
        "{:#}{}",
        lab.status(),
        lab.journal()
    );
    assert!(!fs::exists(format!("/proc/{}/cwd", session["pid"])).unwrap_or_default());
    lab.await_reason("api", "connected");
    let remote = lab
        .events("created")
        .into_iter()
        .find(|event| event["title"] == "api")
        .unwrap();
    lab.order(&[
        "phone",
        "say hello",
        "--to",
        remote["session"].as_str().unwrap(),
    ]);
    lab.await_text("theirs", "● hello");
}

#[test]
#[ignore = "needs the lab"]
fn the_link_passes_to_a_process_that_had_left_it_with_our_copy() {
    let lab = lab();
    let _watcher = lab.watch("tap");
    lab.script(
        "loop",
        "claude --remote-control api; read -r line; exec claude --continue",
    );
    adopt(&lab, "api", "exec ../../loop");
    let theirs = lab.session("api")["pane"].clone();
    let ours = survives(&lab, "api", |pid| kill(pid, Signal::KILL));
    let press = |key| lab.tmux(&["send-keys", "-t", ours["pane"].as_str().unwrap(), key]);
    // A draft keeps ours from yielding until theirs has seen who has the link.
    press("x");
    assert!(eventually(|| lab.session("api")["composer"] == "draft"));
    lab.keys("api", &["C-j"]);
    lab.await_text("api", "Remote Control not started here");
    press("BSpace");
    assert!(
        eventually(|| lab.session("api")["pane"] == theirs),
        "{}",
        lab.journal()
    );
    lab.await_reason("api", "connected");
    lab.order(&["phone", "say hello"]);
    lab.await_text("api", "● hello");
}

#[test]
#[ignore = "needs the lab"]
fn a_command_that_fails_at_once_shows_its_last_words_and_starts_again_on_the_same_server() {
    let lab = Lab::new();
    lab.configure("max_quick_deaths = 2");
    // tmux can lose the output of a program that ends while it is still setting the pane up.
    lab.script(
        "home/wrap",
        r#"if [ -e ~/bad ]; then sleep 0.2; echo boom >&2; exit 3; fi; exec claude "$@""#,
    );
    let wrap = lab.path("home/wrap");
    lab.succeeds(&["new", "api", "--command", wrap.to_str().unwrap()]);
    converse(&lab, "api", "one");
    let server = || lab.tmux_of("api", &["display-message", "-p", "#{pid}"]);
    let before = server();
    lab.write("home/bad", "");
    kill(lab.pid("api"), Signal::KILL);
    for round in 0..8 {
        lab.await_reason("api", "crash_loop");
        assert!(
            lab.panekeep(&["screen", "api"]).stdout.contains("boom"),
            "round {round}"
        );
        lab.panekeep(&["start", "api"]);
    }
    lab.await_reason("api", "crash_loop");
    fs::remove_file(lab.path("home/bad")).unwrap();
    lab.succeeds(&["start", "api"]);
    converse(&lab, "api", "two");
    assert_eq!(server(), before);

    fs::remove_file(&wrap).unwrap();
    let (pid, restart) = (lab.pid("api"), lab.panekeep(&["restart", "api"]));
    assert!(
        restart.stderr.contains("which is missing"),
        "{}{}",
        restart.stdout,
        restart.stderr
    );
    lab.succeeds(&["rm", "api"]);
    lab.succeeds(&["keep", "api"]);
    assert_eq!(
        (lab.pid("api"), &lab.session("api")["kept"]),
        (pid, &true.into())
    );
}
