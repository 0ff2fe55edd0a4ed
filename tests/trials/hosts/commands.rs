//! `--host`.

use rustix::process::Signal;

use super::{await_withdrawal, machine_with_api};
use crate::sshd::Sshd;
use crate::stand_in::Stage;
use crate::support::{PANEKEEP, Ran, eventually};

const AWKWARD: &str = r#"it's "$HOME" `id` $(id) \\ \' !! ; & | * ~ {a,b} # 日本語 --host x"#;

#[test]
#[ignore = "needs sshd, fish and tcsh"]
fn text_arrives_unchanged_whatever_the_shell_is() {
    let (near, (far, _watcher)) = (Stage::new(), machine_with_api(""));
    let sshd = Sshd::start(&near);
    for shell in ["dash", "bash", "fish", "tcsh"] {
        sshd.add_with(shell, &far, &format!("/bin/{shell}"), "");
        let title = format!("{shell} {AWKWARD}");
        let ran = near.panekeep(&["edit", "api", "--title", &title, "--host", shell, "--json"]);
        assert_eq!(ran.json()["ok"], true, "{shell}");
        assert_eq!(far.session("api")["title"], title);
    }
    near.succeeds(&["edit", "api", "--title", "--host=dash", "--host=dash"]);
    assert_eq!(far.session("api")["title"], "--host=dash");

    // In hex, this is more than one argument of a program may have.
    let message = format!("{AWKWARD}\n{}", "y".repeat(65_450));
    let _send = near.spawn(&["--host", "tcsh", "send", "api", &message]);
    let has_arrived = eventually(|| far.read("home/keys").replace('\r', "\n").contains(&message));
    assert!(has_arrived, "{}{:.200}", near.log(), far.read("home/keys"));
}

#[test]
#[ignore = "needs sshd"]
fn a_new_session_has_the_other_machines_folder_and_login_environment() {
    let (near, far) = (Stage::new(), Stage::keeping(""));
    let sshd = Sshd::start(&near);
    sshd.add("desk", &far);
    let ran = near.panekeep(&["--host", "desk", "new", "api"]);
    assert!(ran.code == Some(1) && ran.stderr.contains("give the folder on desk"));

    let mut new = near.panekeep_command(&["--host", "desk", "new", "api", "proj"]);
    let ran = Ran::of(new.env("ONLY_HERE", "yes"));
    assert_eq!(ran.code, Some(0), "{}", ran.stderr);
    assert_eq!(
        far.session("api")["cwd"],
        far.path("home/proj").to_str().unwrap()
    );
    let environment = far.read(&format!("home/environment.{}", far.pid("api")));
    assert!(environment.contains("FROM_PROFILE=yes"), "{environment}");
    assert!(!environment.contains("ONLY_HERE"));
    assert!(!environment.contains(near.path("").to_str().unwrap()));
    assert_eq!(near.status()["watcher"]["running"], false);

    let ran = near.panekeep(&["--host", "desk", "stop", "nope"]);
    assert!(
        ran.code == Some(1) && ran.stderr.contains("nope"),
        "{}",
        ran.stderr
    );
}

#[test]
#[ignore = "needs sshd"]
fn a_host_is_never_an_option_and_one_that_fails_says_why() {
    let near = Stage::new();
    let sshd = Sshd::start(&near);
    for host in [
        "-oProxyCommand=touch ran",
        "-V",
        "me@-V",
        "a b",
        "$(id)",
        "",
    ] {
        let ran = near.panekeep(&[&format!("--host={host}"), "status"]);
        assert!(
            ran.code == Some(2) && ran.stderr.contains("not a host for ssh"),
            "{host}"
        );
    }
    sshd.add_script(
        "bare",
        "PATH=/usr/bin:/bin exec sh -c \"$SSH_ORIGINAL_COMMAND\"",
        "",
    );
    sshd.add_script("off", "", "Port 1");
    for (host, why) in [
        ("bare", "was not found there"),
        ("off", "Connection refused"),
    ] {
        let ran = near.panekeep(&["--host", host, "status"]);
        assert!(
            ran.code == Some(1) && ran.stderr.contains(why),
            "{}",
            ran.stderr
        );
    }
    let ran = near.panekeep(&["--host", "bare", "status", "--host", "off"]);
    assert!(ran.stderr.contains("only once"), "{}", ran.stderr);

    sshd.add_script(
        "rude",
        r"printf 'panekeep-output-follows\n\033]0;x\007hi\n'",
        "",
    );
    assert_eq!(
        near.succeeds(&["--host", "rude"]),
        "\u{fffd}]0;x\u{fffd}hi\n"
    );

    near.configure("hosts = ['-V']");
    let ran = near.panekeep(&["status", "--all-hosts"]);
    assert!(ran.code == Some(1) && ran.stderr.contains("not a host for ssh"));
}

#[test]
#[ignore = "needs sshd"]
fn ending_a_command_withdraws_its_order_there() {
    let (near, (far, _watcher)) = (Stage::new(), machine_with_api(""));
    let sshd = Sshd::start(&near);
    sshd.add("desk", &far);
    far.tmux_of("api", &["copy-mode", "-t", "=api:"]);
    let send = near.spawn(&["--host", "desk", "send", "api", "hello"]);
    assert!(
        eventually(|| near.log().contains("Not free yet")),
        "{}",
        near.log()
    );
    send.end(Signal::KILL);
    await_withdrawal(&far);
    assert!(eventually(|| sshd.open_connections("desk") == 0));
    assert_eq!(far.read("home/keys"), "");
}

#[test]
#[ignore = "needs sshd and tcsh"]
fn attach_gets_a_terminal_through_a_jump_host() {
    let (near, (far, _watcher)) = (Stage::new(), machine_with_api(""));
    let sshd = Sshd::start(&near);
    sshd.add_script("jump", "", "");
    sshd.add_with(
        "desk",
        &far,
        "/bin/tcsh",
        "ProxyJump jump\nRemoteCommand false",
    );
    let attach = format!("{PANEKEEP} --host desk attach api; echo ended $?; sleep 600");
    near.new_session("person", (80, 24), &attach);
    near.await_text("person", "[api]");
    near.keys("person", &["z"]);
    assert!(eventually(|| far.read("home/keys").contains('z')));
    far.tmux_of("api", &["detach-client", "-t", &far.people_at("api")[0]]);
    near.await_text("person", "ended 0");
}
