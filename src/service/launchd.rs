use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result};
use serde_json::json;

use super::{Job, Manager, run};

const LABEL: &str = "dev.panekeep.watch";

pub struct Launchd;

fn domain() -> String {
    format!("gui/{}", rustix::process::getuid().as_raw())
}

fn is_loaded() -> bool {
    run("launchctl", &["print", &format!("{}/{LABEL}", domain())]).is_ok()
}

impl Manager for Launchd {
    fn file(&self) -> Result<PathBuf> {
        Ok(std::env::home_dir()
            .context("cannot find your home folder")?
            .join(format!("Library/LaunchAgents/{LABEL}.plist")))
    }

    fn render(&self, job: &Job) -> Result<String> {
        let agent = json!({
            "Label": LABEL,
            "ProgramArguments": job.words,
            "EnvironmentVariables": job.variables.iter().cloned().collect::<std::collections::BTreeMap<_, _>>(),
            "RunAtLoad": true,
            "KeepAlive": {"SuccessfulExit": false},
            "AbandonProcessGroup": true,
            // Or launchd throttles every session that the watcher starts.
            "ProcessType": "Interactive",
            "StandardErrorPath": job.log,
        });
        let mut xml = Vec::new();
        plist::to_writer_xml(&mut xml, &agent)?;
        Ok(String::from_utf8(xml)? + "\n")
    }

    fn check(&self) -> Result<()> {
        run("launchctl", &["print", &domain()]).map(drop).context("nobody is logged in at this Mac's own screen")
    }

    /// `kickstart` would not read an edited file again.
    fn load(&self) -> Result<()> {
        self.unload()?;
        run("launchctl", &["enable", &format!("{}/{LABEL}", domain())])?;
        run("launchctl", &["bootstrap", &domain(), &self.file()?.to_string_lossy()]).map(drop)
    }

    fn unload(&self) -> Result<()> {
        if is_loaded() {
            run("launchctl", &["bootout", &format!("{}/{LABEL}", domain())])?;
        }
        // It returns before the job has gone, and a bootstrap fails until then.
        (0..50).take_while(|_| is_loaded()).for_each(|_| std::thread::sleep(Duration::from_millis(100)));
        Ok(())
    }

    fn is_enabled(&self) -> bool {
        self.file().is_ok_and(|file| file.exists())
    }

    fn log_hint(&self, job_log: &Path) -> String {
        format!("{}, and \"Allow in the Background\" under Login Items", job_log.display())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_path_stays_text_in_the_agent() {
        let odd = "/a b/<&>\"'</string>/panekeep";
        let job = Job {
            words: vec![odd.into(), "watch".into()],
            variables: vec![("PATH".into(), odd.into())],
            log: odd.into(),
        };
        let agent: serde_json::Value = plist::from_bytes(Launchd.render(&job).unwrap().as_bytes()).unwrap();
        assert_eq!(
            (&agent["ProgramArguments"], &agent["EnvironmentVariables"]),
            (&json!([odd, "watch"]), &json!({"PATH": odd}))
        );
    }
}
