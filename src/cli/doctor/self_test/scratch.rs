//! A home folder, a tmux server and a watcher that belong to the self-test alone.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use tempfile::TempDir;
use tokio::process::{Child, Command};

use crate::host::program::output_within;
use crate::host::{self, Environment};
use crate::report::Snapshot;
use crate::stand_in::claude;
use crate::tmux::discover::sockets_in;

const CLOSING_TIME: Duration = Duration::from_secs(1);
const LOG_LINES: usize = 12;

/// Dropping it ends all that it has started, and removes its files.
pub(super) struct Scratch {
    folder: TempDir,
    tmux: PathBuf,
    environment: Environment,
    watcher: Option<Child>,
}

impl Scratch {
    pub(super) fn new(tmux: &Path, mut settings: toml::Table) -> Result<Self> {
        // A Mac's own temporary folder has too long a path for a socket.
        let parent = fs::canonicalize("/tmp").context("cannot use /tmp")?;
        let folder = tempfile::Builder::new()
            .prefix("panekeep-")
            .permissions(std::os::unix::fs::PermissionsExt::from_mode(0o700))
            .tempdir_in(parent)?;
        let (home, mut environment) = (folder.path(), Environment::ours());
        environment.retain(|name, _| host::is_listed(name, &["PATH", "LANG", "LC_"]));
        for name in ["HOME", "PANEKEEP_HOME", "TMUX_TMPDIR", claude::FOLDER] {
            environment.set(name, Some(home.as_os_str()));
        }
        environment.set("SHELL", Some("/bin/sh".as_ref()));
        environment.set("TERM", Some("xterm-256color".as_ref()));

        let stand_in = home.join(claude::NAME);
        std::os::unix::fs::symlink(std::env::current_exe()?, &stand_in)?;
        let socket = home.join("socket");
        for (key, path) in [("tmux", tmux), ("claude", &stand_in), ("socket", &socket)] {
            settings.insert(key.into(), path.to_string_lossy().as_ref().into());
        }
        fs::write(home.join("config.toml"), settings.to_string())?;
        Ok(Self {
            folder,
            tmux: tmux.into(),
            environment,
            watcher: None,
        })
    }

    pub(super) fn folder(&self) -> &Path {
        self.folder.path()
    }

    pub(super) fn start_watcher(&mut self) -> Result<()> {
        let mut command = Command::from(self.command(&std::env::current_exe()?));
        command
            .arg("watch")
            .stdout(Stdio::null())
            .stderr(File::create(self.folder().join("log"))?)
            .process_group(0);
        host::end_with_parent(&mut command);
        self.watcher = Some(command.spawn()?);
        Ok(())
    }

    pub(super) async fn tmux(&self, arguments: &[&str]) -> Result<String> {
        let mut command = self.command(&self.tmux);
        command.args(["-u", "-f", "/dev/null", "-S"]);
        command.arg(self.folder().join("socket")).args(arguments);
        output(command).await.context("tmux failed")
    }

    pub(super) async fn panekeep(&self, arguments: &[&str]) -> Result<String> {
        let mut command = self.command(&std::env::current_exe()?);
        command.args(arguments);
        (output(command).await).with_context(|| format!("`panekeep {}` failed", arguments[0]))
    }

    pub(super) async fn status(&self) -> Result<Snapshot> {
        let text = self.panekeep(&["status", "--json"]).await?;
        Ok(serde_json::from_str(&text)?)
    }

    pub(super) fn journal(&self) -> String {
        read(&self.folder().join("state/journal.jsonl"))
    }

    /// The last lines that the watcher has logged.
    pub(super) fn log(&self) -> Vec<String> {
        let log = read(&self.folder().join("log"));
        let earlier = log.lines().count().saturating_sub(LOG_LINES);
        log.lines().skip(earlier).map(Into::into).collect()
    }

    fn command(&self, program: &Path) -> std::process::Command {
        let mut command = std::process::Command::new(program);
        self.environment.give_to(&mut command);
        command.current_dir(self.folder()).stdin(Stdio::null());
        command
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        // The watcher goes first, or it would bring the session back.
        if let Some(watcher) = &mut self.watcher {
            _ = watcher.start_kill();
        }
        let own_servers = self.folder().join("state/tmux");
        for socket in sockets_in(&own_servers).chain([self.folder().join("socket")]) {
            let mut command = self.command(&self.tmux);
            command.arg("-S").arg(socket).arg("kill-server");
            _ = output_within(&mut command, CLOSING_TIME);
        }
        // A process that is on its way out can still make a file.
        for _ in 0..10 {
            if fs::remove_dir_all(self.folder()).is_ok() {
                break;
            }
            std::thread::sleep(Duration::from_millis(20));
        }
    }
}

/// A file that is not there yet counts as empty.
pub(super) fn read(file: &Path) -> String {
    String::from_utf8_lossy(&fs::read(file).unwrap_or_default()).into_owned()
}

async fn output(command: std::process::Command) -> Result<String> {
    let output = Command::from(command).kill_on_drop(true).output().await?;
    let [printed, complaint] =
        [&output.stdout, &output.stderr].map(|bytes| String::from_utf8_lossy(bytes));
    ensure!(
        output.status.success(),
        "{}",
        format!("{complaint}{printed}").trim()
    );
    Ok(printed.into_owned())
}
