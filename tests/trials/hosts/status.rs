//! `status --all-hosts`.

use serde_json::{Value, json};

use super::{hostile_status, machine_with_api, pretender};
use crate::sshd::Sshd;
use crate::stand_in::Stage;
use crate::support::{Ran, eventually};

/// On a busy machine any host can be too slow once, so this asks until the answer fits.
#[track_caller]
fn await_status(near: &Stage, options: &[&str], fits: impl Fn(&Ran) -> bool) -> Ran {
    let ask = || near.panekeep(&[&["status", "--all-hosts"], options].concat());
    let mut ran = ask();
    let has_fitted = eventually(|| {
        fits(&ran) || {
            ran = ask();
            false
        }
    });
    assert!(has_fitted, "{:.5000}{}", ran.stdout, ran.stderr);
    ran
}

fn field(list: &Value, name: &str) -> Value {
    let items = list.as_array().unwrap().iter();
    items.map(|item| item[name].clone()).collect()
}

fn has_row(ran: &Ran, host: &str, text: &str) -> bool {
    let is_it = |row: &str| row.starts_with(&format!("{host} ")) && row.contains(text);
    ran.stdout.lines().any(is_it)
}

#[test]
#[ignore = "needs sshd"]
fn every_machine_has_its_sessions_or_a_row_that_says_why_not() {
    let ((far, _watcher), idle) = (machine_with_api(""), Stage::new());
    let rows = [
        ("mute", "slow", "did not answer"),
        ("off", "unreachable", "Unreachable"),
        ("locked", "needs_login", "wants a password"),
        ("stranger", "needs_login", "host key"),
        (
            "newer",
            "other_version",
            "another version of panekeep, 9.0.0",
        ),
        ("older", "other_version", "another version"),
        ("bare", "not_installed", "was not found"),
        ("idle", "ok", "No watcher is running"),
        ("desk", "ok", "api"),
    ];
    let (near, _own) = machine_with_api(&format!("hosts = {:?}", rows.map(|row| row.0)));
    let sshd = Sshd::start(&near);
    sshd.add_script("mute", "cat >/dev/null", "");
    sshd.add_script("off", "", "Port 1");
    sshd.add_script("locked", "", "PubkeyAuthentication no");
    sshd.add_script("stranger", "", "HostKeyAlias unknown");
    sshd.add_script("newer", r#"echo '{"panekeep":"9.0.0","protocol":99}'"#, "");
    sshd.add_script(
        "older",
        "echo \"error: unrecognized subcommand 'over-ssh'\" >&2; exit 2",
        "",
    );
    sshd.add_script(
        "bare",
        "PATH=/usr/bin:/bin exec sh -c \"$SSH_ORIGINAL_COMMAND\"",
        "",
    );
    sshd.add("idle", &idle);
    sshd.add("desk", &far);

    let states = json!(rows.map(|row| row.1));
    let ran = await_status(&near, &["--json"], |ran| {
        field(&ran.json()["hosts"], "state") == states
    });
    let sessions = &ran.json()["sessions"];
    assert_eq!(field(sessions, "host"), json!([null, "desk"]));
    assert_eq!(
        field(sessions, "pid"),
        json!([near.pid("api"), far.pid("api")])
    );

    let ran = await_status(&near, &[], |ran| {
        rows.iter().all(|(host, _, text)| has_row(ran, host, text))
    });
    assert!(has_row(&ran, "HOST", "NAME") && has_row(&ran, "(local)", "api"));
    assert_eq!(ran.code, Some(0));
    assert!(eventually(|| rows
        .iter()
        .all(|row| sshd.open_connections(row.0) == 0)));
    assert!(!near.succeeds(&["status"]).contains("HOST"));
    assert_eq!(idle.status()["watcher"]["running"], false);
}

#[test]
#[ignore = "needs sshd"]
fn what_a_machine_sends_is_bounded_and_escaped() {
    let (near, (real, _watcher)) = (Stage::new(), machine_with_api(""));
    near.configure("hosts = ['rude', 'endless', 'chatty', 'garbled']");
    let sshd = Sshd::start(&near);
    sshd.add_script(
        "rude",
        &pretender(&near, "rude", &hostile_status(&real)),
        "",
    );
    sshd.add_script("endless", "exec cat /dev/zero", "");
    sshd.add_script("chatty", "exec yes", "");
    sshd.add_script(
        "garbled",
        &pretender(&near, "garbled", "{\"Status\": 1}"),
        "",
    );

    let states = json!(["ok", "failed", "failed", "failed"]);
    let ran = await_status(&near, &["--json"], |ran| {
        field(&ran.json()["hosts"], "state") == states
    });
    assert!(ran.stdout.contains("limit of 1 MB") && ran.stdout.len() < 5000);
    let session = &ran.json()["sessions"][0];
    assert_eq!(session["name"], "<img src=x>\u{fffd}[2J");
    assert_eq!(
        [&session["host"], &session["url"]],
        [&json!("rude"), &Value::Null]
    );
    let detail = session["detail"].as_str().unwrap();
    assert!(detail.starts_with("Run `panekeep --host rude stop api`.\u{fffd}\u{fffd}]0;x"));

    let ran = await_status(&near, &[], |ran| has_row(ran, "rude", "<img"));
    assert!(
        !ran.stdout
            .contains(|ch: char| ch.is_control() && ch != '\n')
    );
}
