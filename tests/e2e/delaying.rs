//! A person's keys wait while Claude Code takes our command, and then do what they always do.

use rustix::process::Signal;

use crate::on_both_feeds;
use crate::stand_in::{REARM, SETTINGS, Stage};
use crate::support::eventually;

on_both_feeds!([cfg(test)] keys_and_bindings_that_were_delayed_arrive_in_order);

fn keys_and_bindings_that_were_delayed_arrive_in_order(feed: &str) {
    // The first key is the one that the table takes: text, and then a key that the owner has bound.
    for (keys, received) in [
        (["é", "M-x", "b"], "éBOUND; #b"),
        (["M-x", "a", "b"], "BOUND; #ab"),
    ] {
        let stage = Stage::new();
        stage.configure(&format!("{SETTINGS}quiet = '1s'"));
        stage.failed("api");
        stage.tmux(&[
            "bind-key",
            "-n",
            "M-x",
            "send-keys -l BOUND ; send-keys -l '; #'",
        ]);
        stage.tmux(&["set-option", "-g", "assume-paste-time", "0"]);
        stage.attach_person("api");
        let bindings = stage.tmux(&["list-keys"]);
        let table = || stage.tmux(&["list-clients", "-t", "=api", "-F", "#{client_key_table}"]);
        // The hook holds the watcher at its Enter, so that the keys cannot come too late however
        // slowly this runs.
        let hook = "if-shell -F '#{@is_enter}' 'wait-for typed' 'set -g @is_enter 1'";
        stage.tmux(&["set-hook", "-g", "after-paste-buffer", hook]);
        let watcher = stage.watch(feed);
        stage.await_keys("api", REARM);
        // tmux 3.2 would lose the key that a table took, so there none is used.
        assert_eq!(
            table(),
            if stage.format("api", "#{version}").starts_with("3.2") {
                "root"
            } else {
                "panekeep"
            }
        );
        stage.tmux(
            &[
                &["-S", stage.path("person").to_str().unwrap(), "send-keys"],
                &keys[..],
            ]
            .concat(),
        );
        stage.tmux(&["wait-for", "-S", "typed"]);
        stage.await_keys("api", &format!("{REARM}{received}"));

        assert!(eventually(|| stage.tmux(&["list-keys"]) == bindings));
        watcher.end(Signal::TERM);
        assert_eq!(
            (table(), stage.format("api", "#{@panekeep_typist}")),
            ("root".into(), String::new())
        );
    }
}
