//! `config set` and `config unset`.

use std::fs::File;
use std::os::unix::fs::PermissionsExt;

use serde_json::json;

use crate::support::{Ran, Sandbox};

const FILE: &str = "home/pk/config.toml";

#[test]
fn a_change_keeps_every_comment() {
    let sandbox = Sandbox::new();
    sandbox.write(
        FILE,
        "# Mine.\ncooldown  = '1m' # short\n# Why.\nquiet = 3 # three\ncooldwon = 1\n# End.\n",
    );
    assert!(
        sandbox
            .panekeep(&["config", "set", "cooldown", "10m"])
            .stderr
            .contains("Another setting is wrong")
    );
    sandbox.succeeds(&["config", "unset", "cooldwon"]);
    sandbox.succeeds(&["config", "unset", "quiet"]);
    sandbox.succeeds(&["config", "set", "max_attempts", "5"]);
    assert_eq!(
        sandbox.read(FILE),
        "# Mine.\ncooldown  = \"10m\" # short\n# Why.\n# three\n# End.\n\nmax_attempts = 5\n"
    );
    let line = "[ -f \"x\" ] && echo 'it'";
    sandbox.succeeds(&["config", "set", "alert_command", line]);
    sandbox.succeeds(&["config", "set", "socket", r#"["a", "b"]"#]);
    let shown = sandbox.panekeep(&["config", "--json"]).json();
    assert_eq!(
        json!([
            shown["cooldown"],
            shown["quiet"],
            shown["socket"],
            shown["alert_command"][2]
        ]),
        json!(["10m", "15s", ["a", "b"], line])
    );
    assert_eq!(
        sandbox
            .panekeep(&["config", "unset", "quiet", "--json"])
            .json()["changed"],
        false
    );
    let overridden = Ran::of(
        sandbox
            .panekeep_command(&["config", "set", "quiet", "1"])
            .env("PANEKEEP_QUIET", "2"),
    );
    assert!(overridden.stderr.contains("PANEKEEP_QUIET"));
}

#[test]
fn a_wrong_value_or_a_dry_run_writes_nothing() {
    let sandbox = Sandbox::new();
    let before = sandbox.read(FILE);
    for (words, complaint) in [
        (&["set", "cooldown", "soon"][..], "is not a duration"),
        (&["set", "max_attempts", "-1"], "from 1 up"),
        (&["set", "cooldwon", "1m"], "did you mean `cooldown`"),
        (&["unset", "cooldwon"], "did you mean `cooldown`"),
        (&["set", "ntfy_token", "-"], "no value"),
    ] {
        let ran = sandbox.panekeep(&[&["config"], words].concat());
        assert!(
            ran.code == Some(1) && ran.stderr.contains(complaint),
            "{words:?}: {}",
            ran.stderr
        );
    }
    assert!(
        sandbox
            .succeeds(&["config", "set", "quiet", "1", "--dry-run"])
            .contains("Would set")
    );
    assert_eq!(sandbox.read(FILE), before);
}

#[test]
fn a_secret_is_stored_privately_and_never_printed() {
    let sandbox = Sandbox::new();
    let set = |words: &[&str]| {
        let ran = sandbox.panekeep(&[&["config", "set"], words].concat());
        let printed = ran.stdout + &ran.stderr;
        assert!(!printed.contains("hush"), "{printed}");
        ran.code.unwrap()
    };
    sandbox.write(FILE, "ntfy_token = tk_hush\n");
    assert_eq!(set(&["quiet", "1"]), 1);
    std::fs::remove_file(sandbox.path(FILE)).unwrap();
    assert_eq!(set(&["ntfy_token", "tk hush"]), 1);
    assert_eq!(set(&["ntfy_token", "tk", "hush"]), 2);
    assert_eq!(set(&["ntfy_tokn", "tk_hush"]), 1);
    assert_eq!(set(&["ntfy_token", "tk_hush", "--json"]), 0);
    assert_eq!(set(&["ntfy_token", "tk_hush2"]), 0);
    sandbox.write("token", "tk_piped\n");
    let input = File::open(sandbox.path("token")).unwrap();
    Ran::of(
        sandbox
            .panekeep_command(&["config", "set", "ntfy_token", "-"])
            .stdin(input),
    );
    assert_eq!(sandbox.read(FILE).trim(), "ntfy_token = \"tk_piped\"");
    assert_eq!(
        sandbox.path(FILE).metadata().unwrap().permissions().mode() & 0o777,
        0o600
    );
}

#[test]
fn changes_at_the_same_time_are_all_kept() {
    let sandbox = Sandbox::new();
    let keys = [
        "quiet",
        "cooldown",
        "settle",
        "stagger",
        "lost_after",
        "wind_down",
    ];
    for mut running in keys.map(|key| sandbox.spawn(&["config", "set", key, "77s"])) {
        assert_eq!(running.code(), Some(0), "{}", sandbox.log());
    }
    assert_eq!(sandbox.read(FILE).matches("77s").count(), keys.len());
}
