//! Several machines, each a sandbox behind a real `sshd`.

mod commands;
mod page;
mod status;

use crate::stand_in::Stage;
use crate::support::{Running, eventually};

/// A machine with a watcher, and the kept session `api`.
fn machine_with_api(settings: &str) -> (Stage, Running) {
    let stage = Stage::keeping(settings);
    let watcher = stage.watch("auto");
    stage.succeeds(&["new", "api"]);
    assert!(eventually(|| stage.session("api")["composer"] == "empty"));
    (stage, watcher)
}

#[track_caller]
fn await_withdrawal(stage: &Stage) {
    let is_withdrawn = eventually(|| stage.journal().contains("\"withdrawn\""));
    assert!(is_withdrawn, "{}", stage.journal());
}

/// A script that greets as this version does, and then prints a file.
fn pretender(near: &Stage, name: &str, answer: &str) -> String {
    let greeting = near.panekeep(&["over-ssh", "serve"]).stdout;
    near.write(name, format!("{greeting}{answer}\n"));
    format!("cat {}; cat >/dev/null", near.path(name).display())
}

/// A status whose text would act on a terminal or a page.
fn hostile_status(real: &Stage) -> String {
    let mut status = real.status();
    let session = &mut status["sessions"][0];
    session["name"] = "<img src=x>\u{1b}[2J".into();
    session["host"] = "another".into();
    session["url"] = "javascript:alert(1)".into();
    session["next_in"] = u64::MAX.into();
    session["problem"] = "<script>alert(1)</script>".into();
    session["detail"] = format!(
        "Run `panekeep stop api`.\n\u{1b}]0;x\u{7}{}",
        "long ".repeat(20_000)
    )
    .into();
    serde_json::json!({ "Status": status }).to_string()
}
