use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use directories::BaseDirs;

use super::{HANG_TIME, Job, Manager, ask, order};

const UNIT: &str = "panekeep.service";

pub(super) struct Systemd;

fn systemctl(arguments: &[&str]) -> Result<()> {
    order("systemctl", &[&["--user"], arguments].concat())
}

impl Manager for Systemd {
    fn file(&self) -> Result<PathBuf> {
        Ok(BaseDirs::new()
            .context("cannot find your home folder")?
            .config_dir()
            .join("systemd/user")
            .join(UNIT))
    }

    fn render(&self, job: &Job) -> Result<String> {
        // systemd refuses these characters in a program's path, however they are quoted, but not in
        // an argument.
        let is_odd = job.words[0].contains(|ch: char| ch.is_control() || "\"'\\$".contains(ch));
        let launcher = ["/bin/sh", "-c", "exec \"$0\" \"$@\""]
            .into_iter()
            .filter(|_| is_odd);
        let words: Vec<String> = launcher
            .chain(job.words.iter().map(String::as_str))
            .map(|word| quote(word).replace('$', "$$"))
            .collect();
        let variables: String = job
            .variables
            .iter()
            .map(|(name, value)| format!("Environment={}\n", quote(&format!("{name}={value}"))))
            .collect();
        Ok(format!(
            "# Written by `panekeep enable`.\n\
             [Unit]\nDescription=Keeps Claude Code sessions reachable\nStartLimitIntervalSec=0\n\n\
             [Service]\nType=notify\nExecStart={}\nExecReload=/bin/sh -c 'kill -HUP $MAINPID'\n{variables}\
             Restart=on-failure\nRestartSec=3\nWatchdogSec={}\n\
             # Sessions run in scopes of their own. This spares any for which a scope could not be made.\nKillMode=process\n\n\
             [Install]\nWantedBy=default.target\n",
            words.join(" "),
            HANG_TIME.as_secs()
        ))
    }

    fn check(&self) -> Result<()> {
        ask("systemctl", &["--user", "show-environment"]).map(drop)
    }

    fn load(&self) -> Result<()> {
        systemctl(&["daemon-reload"])?;
        systemctl(&["enable", UNIT])?;
        if !crate::host::has_desktop() && self.missing_linger().is_some() {
            // A failure is ignored, because the caller then tells the user what to run.
            _ = order("loginctl", &["--no-ask-password", "enable-linger"]);
        }
        systemctl(&["restart", UNIT])
    }

    fn unload(&self) -> Result<()> {
        systemctl(&["disable", "--now", UNIT])
    }

    fn forget(&self) {
        _ = systemctl(&["daemon-reload"]);
    }

    fn is_enabled(&self) -> bool {
        self.file().is_ok_and(|file| {
            file.with_file_name("default.target.wants")
                .join(UNIT)
                .exists()
        })
    }

    fn missing_linger(&self) -> Option<&'static str> {
        let user = rustix::process::getuid().as_raw().to_string();
        let lingers = ask(
            "loginctl",
            &["show-user", &user, "--property=Linger", "--value"],
        )
        .is_ok_and(|value| value == "yes");
        (!lingers).then_some("sudo loginctl enable-linger \"$USER\"")
    }

    fn log_hint(&self, _job_log: &Path) -> String {
        format!("`journalctl --user -u {UNIT}`")
    }
}

fn quote(text: &str) -> String {
    let escaped = text.chars().map(|ch| match ch {
        '%' => "%%".into(),
        '"' | '\\' => format!("\\{ch}"),
        _ if ch.is_ascii_control() => format!("\\x{:02x}", u32::from(ch)),
        _ => ch.to_string(),
    });
    format!("\"{}\"", escaped.collect::<String>())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_unit_brings_the_watcher_back_and_its_stop_ends_no_session() {
        let job = Job {
            words: vec!["/bin/panekeep".into()],
            variables: Vec::new(),
            log: PathBuf::new(),
        };
        let unit = Systemd.render(&job).unwrap();
        for line in [
            "KillMode=process",
            "Restart=on-failure",
            "StartLimitIntervalSec=0",
        ] {
            assert!(
                unit.lines().any(|written| written == line),
                "{line} is not in {unit}"
            );
        }
    }

    #[test]
    fn nothing_in_a_word_or_a_value_is_expanded_or_starts_a_new_line() {
        let job = Job {
            words: vec!["/a b%h/panekeep".into(), "--socket=$HOME".into()],
            variables: vec![("PATH".into(), "/%u \"q\"\nUser=root".into())],
            log: PathBuf::new(),
        };
        let unit = Systemd.render(&job).unwrap();
        let lines = [
            r#"ExecStart="/a b%%h/panekeep" "--socket=$$HOME""#,
            r#"Environment="PATH=/%%u \"q\"\x0aUser=root""#,
        ];
        assert!(
            lines
                .iter()
                .all(|line| unit.lines().any(|written| written == *line)),
            "{unit}"
        );
    }
}
