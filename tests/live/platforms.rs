//! What panekeep and the lab take for granted about Claude Code.

use panekeep::claude::session_file::release;
use serde_json::{Value, json};

use crate::lab::{self, Lab};
use crate::support::{eventually, pause};

const REPOSITORIES: &str = "
    cd; git config --global user.name lab; git config --global user.email lab@example.com
    for repo in proj/repo trusted trusted/nested other; do
        mkdir -p $repo/sub; git -C $repo init -q; git -C $repo commit -q --allow-empty -m first
    done
    mkdir proj/plain; git clone -q --bare other bare.git
    git -C trusted worktree add -q ../tree; git -C other worktree add -q ../proj/tree
    git -C bare.git worktree add -q ../bare-tree
    git -C trusted -c protocol.file.allow=always submodule add -q ../other module";

#[test]
#[ignore = "needs the lab"]
fn new_warns_of_the_question_of_trust_exactly_where_claude_code_asks_it() {
    if release(&lab::release()) < vec![2, 1, 232] {
        return eprintln!("Skipped: this release lets a repository inherit trust.");
    }
    let lab = Lab::new();
    assert!(
        lab.launch("sh")
            .args(["-ec", REPOSITORIES])
            .status()
            .unwrap()
            .success()
    );
    let mut preferences: Value = serde_json::from_str(&lab.read("home/.claude.json")).unwrap();
    for folder in ["home/trusted", "home/bare.git"] {
        preferences["projects"][lab.path(folder).to_str().unwrap()] =
            json!({"hasTrustDialogAccepted": true});
    }
    lab.write("home/.claude.json", preferences.to_string());
    for (folder, asks) in [
        ("proj/plain", false),
        ("proj/repo/sub", true),
        ("proj/tree", true),
        ("trusted/sub", false),
        ("trusted/nested", true),
        ("trusted/module", true),
        ("tree", false),
        ("bare-tree", false),
    ] {
        let path = lab.path("home").join(folder).display().to_string();
        let warning = lab
            .panekeep_inside(&[], &["new", "--dry-run", "api", &path])
            .stderr;
        lab.new_session(folder, (120, 40), &format!("cd {path}; exec claude"));
        lab.await_text(folder, "❯");
        let seen = [
            lab.screen(folder).contains("No, exit"),
            warning.contains("told to trust"),
        ];
        assert_eq!(
            seen,
            [asks; 2],
            "{folder}: {warning}\n{}",
            lab.screen(folder)
        );
    }
}

#[test]
#[ignore = "needs the lab"]
fn a_message_from_the_phone_waits_out_a_deaf_link_and_runs_once() {
    let lab = Lab::new();
    lab.start("api", (100, 30), "");
    let mut curl = lab.launch("curl");
    assert!(
        curl.args(["--fail", "https://api.anthropic.com/v1/code/sessions/any"])
            .output()
            .unwrap()
            .status
            .success()
    );
    lab.order(&["link", "deaf"]);
    lab.order(&["phone", "say hello"]);
    pause(1500);
    assert_eq!(
        [
            lab.events_of("api", "phoned").len(),
            lab.events("delivered").len()
        ],
        [1, 0]
    );
    lab.order(&["link", "up"]);
    assert!(
        eventually(|| lab.prompts() == ["say hello"]),
        "{}",
        lab.screen("api")
    );
    assert_eq!(
        [lab.events("delivered").len(), lab.connections("api").len()],
        [1, 1]
    );
}
