//! `hotkey` changes only its own binding in the owner's file.

use std::fs;

use crate::support::Sandbox;

const FILE: &str = "home/.claude/keybindings.json";

#[test]
fn it_writes_through_a_link_and_off_restores_the_text() {
    let sandbox = Sandbox::new();
    let own = "{\r\n  \"bindings\": [\r\n    { \"context\": \"Chat\", \"bindings\": { \"ctrl+alt+shift+r\": null } }\r\n  ]\r\n}\r\n";
    sandbox.write("home/dotfiles/keys.json", own);
    fs::create_dir_all(sandbox.path("home/.claude")).unwrap();
    std::os::unix::fs::symlink("../dotfiles/keys.json", sandbox.path(FILE)).unwrap();
    sandbox.succeeds(&["hotkey", "on", "--dry-run"]);
    assert_eq!(sandbox.read(FILE), own);
    assert!(
        sandbox
            .panekeep(&["doctor"])
            .stdout
            .contains("panekeep hotkey on")
    );

    let on = sandbox.panekeep(&["hotkey", "on", "--json"]).json();
    assert_eq!(on["files"][0]["key"], "ctrl+alt+shift+k");
    assert_eq!(on["files"][0]["awaits_confirmation"], true);
    assert!(
        sandbox.path(FILE).is_symlink() && sandbox.read(FILE).contains("command:remote-control")
    );
    sandbox.succeeds(&["hotkey", "off"]);
    assert_eq!(sandbox.read(FILE), own);
}

#[test]
fn it_refuses_a_file_that_does_not_parse_and_makes_none_to_remove_nothing() {
    let sandbox = Sandbox::new();
    sandbox.succeeds(&["hotkey", "off"]);
    assert!(!sandbox.path(FILE).exists());
    sandbox.write(FILE, "{ \"bindings\": [ }");
    let on = sandbox.panekeep(&["hotkey", "on"]);
    assert!(
        on.code == Some(1) && on.stderr.contains("line 1"),
        "{}",
        on.stderr
    );
    assert_eq!(sandbox.read(FILE), "{ \"bindings\": [ }");
}
