//! The completions and the `claude` function, typed into real shells.

use std::os::unix::fs::symlink;

use crate::stand_in::Stage;
use crate::support::{PANEKEEP, eventually};

/// Starts an interactive shell in the session `shell`, and waits until it has run these lines.
fn open(stage: &Stage, shell: &str, lines: &str) {
    symlink(PANEKEEP, stage.path("bin/panekeep")).unwrap();
    let (file, prompt) = match shell {
        "bash" => (".bashrc", "PS1='ready> '"),
        "zsh" => (".zshrc", "PS1='ready> '"),
        _ => (
            ".config/fish/config.fish",
            "set fish_autosuggestion_enabled 0; function fish_prompt; echo 'ready> '; end",
        ),
    };
    // Without this folder, fish reads every manual page in the background.
    stage.write("home/.local/share/fish/generated_completions/none", "");
    stage.write(&format!("home/{file}"), format!("{lines}\n{prompt}\n"));
    let home = stage.path("home/pk");
    stage.new_session(
        "shell",
        (120, 40),
        &format!(
            "unset TMUX; PANEKEEP_HOME={} exec {shell} -i",
            home.display()
        ),
    );
    stage.await_text("shell", "ready>");
}

fn completes_names(shell: &str) {
    let stage = Stage::new();
    for name in ["billing", "my $(touch hit) app", "web@home"] {
        stage.play(name, "draft");
        stage.await_reason(name, "draft");
    }
    for window in ["two", "other"] {
        stage.play(window, "draft");
        stage.await_reason(window, "draft");
    }
    stage.tmux(&["move-window", "-s", "=other:", "-t", "=two:1"]);
    stage.await_reason("two:1.0", "draft");
    open(
        &stage,
        shell,
        match shell {
            "bash" => "eval \"$(panekeep completions bash)\"",
            "zsh" => {
                "mkdir ~/f; panekeep completions zsh >~/f/_panekeep; fpath+=~/f; autoload compinit; compinit -u"
            }
            _ => "panekeep completions fish | source",
        },
    );
    for (typed, printed) in [
        ("pause bil", "billing: Paused"),
        ("pause my\\ ", "my $(touch hit) app: Paused"),
        ("pause web@h", "web@home: Paused"),
        ("pause two:1", "two:1.0: Paused"),
        ("unpause billing --dry", "(dry run) billing"),
        ("sche", "\"title\": \"Snapshot\""),
    ] {
        stage.keys(
            "shell",
            &[&format!("panekeep {typed}"), "Tab", " >>~/printed", "Enter"],
        );
        assert!(
            eventually(|| stage.read("home/printed").contains(printed)),
            "{printed}:\n{}",
            stage.screen("shell")
        );
    }
    assert!(!stage.path("home/proj/hit").exists());
}

/// `alias` must give Claude Code `--model m`.
fn keeps_an_alias_and_one_record(shell: &str, alias: &str) {
    let stage = Stage::keeping("");
    stage.configure("claude = 'claude'");
    std::fs::create_dir(stage.path("home/real")).unwrap();
    std::fs::rename(stage.path("bin/claude"), stage.path("home/real/claude")).unwrap();
    let program = if alias.starts_with('~') {
        "home/local/claude"
    } else {
        "bin/claude"
    };
    stage.script(
        program,
        &format!(
            "{}\nexec ~/real/claude ~/shown.cast ~/keys 5",
            crate::stand_in::PRELUDE
        ),
    );
    let ending = if shell == "fish" { "fish" } else { "sh" };
    let source = format!(
        "source {}/contrib/claude.{ending}",
        env!("CARGO_MANIFEST_DIR")
    );
    open(
        &stage,
        shell,
        &format!("alias claude='{alias}'\n{source}\n{source}"),
    );
    let visit = |line: &str, mark: &str| {
        stage.keys("shell", &[&format!("{line}; touch ~/{mark}"), "Enter"]);
        assert!(
            eventually(
                || stage.session("proj")["pid"].is_u64() && stage.people_at("proj").len() == 1
            ),
            "{}",
            stage.screen("shell")
        );
        stage.tmux_of(
            "proj",
            &["detach-client", "-t", &stage.people_at("proj")[0]],
        );
        assert!(eventually(|| stage.path("home").join(mark).exists()));
    };
    visit("claude", "first");
    assert_eq!(stage.read("home/launches").matches("--model m").count(), 1);
    visit("claude -c", "second");
    assert!(stage.launch_count() == 1 && stage.session("proj-2").is_null());
    stage.keys("shell", &["claude -p 'a  b'", "Enter"]);
    assert!(eventually(|| stage
        .read("home/launches")
        .ends_with("\n--model m -p a  b\n")));
}

/// A wrapper may be a sandbox.
fn leaves_a_wrapper_in_charge(shell: &str, wrapper: &str) {
    let stage = Stage::new();
    stage.script("bin/wrap", "echo \"$*\" >~/wrapped");
    let ending = if shell == "fish" { "fish" } else { "sh" };
    open(
        &stage,
        shell,
        &format!(
            "{wrapper}\nsource {}/contrib/claude.{ending}",
            env!("CARGO_MANIFEST_DIR")
        ),
    );
    stage.keys("shell", &["claude -c", "Enter"]);
    assert!(
        eventually(|| stage.read("home/wrapped") == "claude -c\n"),
        "{}",
        stage.screen("shell")
    );
}

macro_rules! in_shells {
    ($($shell:ident),+) => {$(
        mod $shell {
            const SHELL: &str = stringify!($shell);

            #[test]
            #[ignore = "needs the shell"]
            fn completes_names() {
                super::completes_names(SHELL);
            }

            #[test]
            #[ignore = "needs the shell"]
            fn keeps_an_alias_and_one_record() {
                super::keeps_an_alias_and_one_record(SHELL, "claude --model m");
                super::keeps_an_alias_and_one_record(SHELL, "~/local/claude --model m");
            }

            #[test]
            #[ignore = "needs the shell"]
            fn leaves_a_wrapper_in_charge() {
                super::leaves_a_wrapper_in_charge(SHELL, "alias claude='wrap claude'");
                let function = match SHELL {
                    "fish" => "function claude; wrap claude $argv; end",
                    _ => "claude() { wrap claude \"$@\"; }",
                };
                super::leaves_a_wrapper_in_charge(SHELL, function);
            }
        }
    )+};
}

in_shells!(bash, zsh, fish);
