//! A kept session is changed while it runs, and comes back as it was changed.

use rustix::process::Signal;

use crate::keeping::{await_screen, converse, proc_file, survives};
use crate::lab::Lab;
use crate::support::{eventually, kill};

#[test]
#[ignore = "needs the lab"]
fn an_edited_and_renamed_session_goes_on_and_comes_back_changed() {
    let lab = Lab::new();
    lab.configure("quick_death = 0");
    lab.succeeds(&["new", "api"]);
    converse(&lab, "api", "before");
    let before = lab.session("api");
    lab.succeeds(&[
        "edit",
        "api",
        "--name",
        "web",
        "--title",
        "The web",
        "--mode",
        "plan",
        "--resume-wake",
        "say back",
        "--",
        "--model",
        "sonnet",
    ]);
    for field in ["id", "pid", "conversation", "url"] {
        assert_eq!(lab.session("web")[field], before[field]);
    }
    assert_eq!(lab.succeeds(&["url", "web"]).trim_end(), before["url"]);

    // The default feed gives a server of ours a hub, which tmux picks when it has no target.
    lab.tmux_of("web", &["send-keys", "say untargeted"]);
    assert!(eventually(|| lab.session("web")["composer"] == "draft"));
    lab.tmux_of("web", &["send-keys", "Enter"]);
    await_screen(&lab, "web", "● untargeted");

    let shown = lab.panekeep(&["status", "web", "--json"]).json();
    let runs: Vec<String> = serde_json::from_value(shown["revival"]["runs"].clone()).unwrap();
    let after = survives(&lab, "web", |pid| kill(pid, Signal::KILL));
    let arguments = "--permission-mode plan --remote-control=The web --model sonnet -- say back";
    assert!(runs.join(" ").ends_with(arguments), "{runs:?}");
    assert!(proc_file(&after, "cmdline").contains(&runs[1..].join(" ")));
    assert_eq!(
        (&after["id"], &after["socket"]),
        (&before["id"], &before["socket"])
    );
    await_screen(&lab, "web", "● back");
    await_screen(&lab, "web", "plan mode on");
}
