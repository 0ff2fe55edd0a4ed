use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result};
use serde_json::json;

use super::{HANG_TIME, Job, Manager, ask, order};

const LABEL: &str = "dev.panekeep.watch";

pub(super) struct Launchd<'a> {
    pub launchctl: &'a str,
}

fn domain() -> String {
    format!("gui/{}", rustix::process::getuid().as_raw())
}

impl Launchd<'_> {
    fn is_loaded(&self) -> bool {
        ask(self.launchctl, &["print", &format!("{}/{LABEL}", domain())]).is_ok()
    }
}

impl Manager for Launchd<'_> {
    fn file(&self) -> Result<PathBuf> {
        Ok(std::env::home_dir()
            .context("cannot find your home folder")?
            .join(format!("Library/LaunchAgents/{LABEL}.plist")))
    }

    fn render(&self, job: &Job) -> Result<String> {
        // launchd notices no hang, so this has the watcher start a guard that does.
        let watchdog = ("WATCHDOG_USEC".into(), HANG_TIME.as_micros().to_string());
        let variables: BTreeMap<_, _> = job.variables.iter().cloned().chain([watchdog]).collect();
        let agent = json!({
            "Label": LABEL,
            "ProgramArguments": job.words,
            "EnvironmentVariables": variables,
            "RunAtLoad": true,
            "KeepAlive": {"SuccessfulExit": false},
            "AbandonProcessGroup": true,
            // With any other type, launchd throttles every session that the watcher starts.
            "ProcessType": "Interactive",
            "StandardErrorPath": job.log,
        });
        let mut xml = Vec::new();
        plist::to_writer_xml(&mut xml, &agent)?;
        Ok(String::from_utf8(xml)? + "\n")
    }

    fn check(&self) -> Result<()> {
        ask(self.launchctl, &["print", &domain()])
            .map(drop)
            .context("nobody is logged in at this Mac's own screen")
    }

    /// The job is unloaded first, because `kickstart` would not read an edited file again.
    fn load(&self) -> Result<()> {
        self.unload()?;
        order(
            self.launchctl,
            &["enable", &format!("{}/{LABEL}", domain())],
        )?;
        order(
            self.launchctl,
            &["bootstrap", &domain(), &self.file()?.to_string_lossy()],
        )
    }

    fn unload(&self) -> Result<()> {
        if self.is_loaded() {
            order(
                self.launchctl,
                &["bootout", &format!("{}/{LABEL}", domain())],
            )?;
        }
        // `bootout` returns before the job has gone, and a `bootstrap` fails until then.
        (0..50)
            .take_while(|_| self.is_loaded())
            .for_each(|_| std::thread::sleep(Duration::from_millis(100)));
        Ok(())
    }

    fn is_enabled(&self) -> bool {
        self.file().is_ok_and(|file| file.exists())
    }

    fn log_hint(&self, job_log: &Path) -> String {
        format!(
            "{}, and \"Allow in the Background\" under Login Items",
            job_log.display()
        )
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn agent(job: &Job) -> serde_json::Value {
        plist::from_bytes(Launchd { launchctl: "" }.render(job).unwrap().as_bytes()).unwrap()
    }

    /// A stand-in for `launchctl` that runs these lines, and the folder that it is in.
    fn launchctl(lines: &str) -> (String, tempfile::TempDir) {
        let dir = tempfile::tempdir().unwrap();
        let path = dir.path().join("launchctl").display().to_string();
        // A shell writes the file, because a parallel test's child could inherit our descriptor and
        // keep the file busy.
        order(
            "sh",
            &[
                "-c",
                r#"printf '#!/bin/sh\n%s\n' "$1" >"$0"; chmod +x "$0""#,
                &path,
                lines,
            ],
        )
        .unwrap();
        (path, dir)
    }

    #[test]
    fn the_agent_keeps_a_log_and_its_stop_ends_no_session() {
        let agent = agent(&Job {
            words: Vec::new(),
            variables: Vec::new(),
            log: "/state/watcher.log".into(),
        });
        assert_eq!(
            json!([agent["AbandonProcessGroup"], agent["StandardErrorPath"]]),
            json!([true, "/state/watcher.log"])
        );
    }

    #[test]
    fn a_loaded_agent_is_unloaded_first_so_that_its_new_file_is_read() {
        let (path, _dir) = launchctl(
            r#"case $1 in print) test ! -e "$0.orders";; *) echo "$1" >>"$0.orders";; esac"#,
        );
        Launchd { launchctl: &path }.load().unwrap();
        assert_eq!(
            std::fs::read_to_string(path + ".orders").unwrap(),
            "bootout\nenable\nbootstrap\n"
        );
    }

    #[test]
    fn a_mac_with_no_desktop_login_has_no_manager() {
        let (path, _dir) = launchctl("case $2 in gui/*) exit 125;; esac");
        assert!(
            Launchd { launchctl: &path }
                .check()
                .unwrap_err()
                .to_string()
                .contains("nobody is logged in")
        );
    }

    #[test]
    fn any_path_stays_text_in_the_agent() {
        let odd = "/a b/<&>\"'</string>/panekeep";
        let job = Job {
            words: vec![odd.into(), "watch".into()],
            variables: vec![("PATH".into(), odd.into())],
            log: odd.into(),
        };
        let agent = agent(&job);
        assert_eq!(
            (&agent["ProgramArguments"], &agent["EnvironmentVariables"]),
            (
                &json!([odd, "watch"]),
                &json!({"PATH": odd, "WATCHDOG_USEC": "120000000"})
            )
        );
    }
}
