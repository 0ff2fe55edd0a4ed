use std::fs::{self, DirBuilder, OpenOptions, Permissions};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt, PermissionsExt};
use std::path::PathBuf;

use anyhow::{Context, Result};
use directories::ProjectDirs;

#[derive(Clone, Debug)]
pub struct Paths {
    config: PathBuf,
    /// Also holds the lock and the sockets: a runtime folder can differ between a shell and a service.
    state: PathBuf,
}

impl Paths {
    pub fn find() -> Result<Self> {
        if let Some(home) = std::env::var_os("PANEKEEP_HOME").filter(|home| !home.is_empty()) {
            let home = std::path::absolute(home)?;
            return Ok(Self { state: home.join("state"), config: home });
        }
        let dirs =
            ProjectDirs::from("", "", "panekeep").context("cannot find your home folder; set HOME or PANEKEEP_HOME")?;
        let state = dirs.state_dir().map_or_else(|| dirs.data_local_dir().join("state"), Into::into);
        Ok(Self { config: dirs.config_dir().into(), state })
    }

    pub fn create_state_folder(&self) -> Result<()> {
        let created = DirBuilder::new().recursive(true).mode(0o700).create(&self.state);
        // The folder is what keeps other users from our sockets.
        let private = created.and_then(|()| fs::set_permissions(&self.state, Permissions::from_mode(0o700)));
        private.with_context(|| format!("cannot make {} a private folder", self.state.display()))
    }

    pub fn config_file(&self) -> PathBuf {
        self.config.join("config.toml")
    }

    pub fn lock(&self) -> PathBuf {
        self.state.join("watcher.lock")
    }

    pub fn socket(&self) -> PathBuf {
        self.state.join("watcher.sock")
    }

    /// Short, as a socket's whole path must fit in about 100 bytes.
    pub fn tap_socket(&self, server: usize) -> PathBuf {
        self.state.join(format!("t{}.{server}", std::process::id()))
    }

    /// Removes the tap sockets that killed processes left behind.
    pub fn sweep_tap_sockets(&self) {
        for file in fs::read_dir(&self.state).into_iter().flatten().flatten() {
            let owner =
                file.file_name().to_str().and_then(|name| name.strip_prefix('t')?.split_once('.')?.0.parse().ok());
            if owner.is_some_and(|pid| crate::host::process(pid).is_none()) {
                _ = fs::remove_file(file.path());
            }
        }
    }

    pub fn memories(&self) -> PathBuf {
        self.state.join("panes.json")
    }

    pub fn journal(&self) -> PathBuf {
        self.state.join("journal.jsonl")
    }
}

/// Options that create a file which only this user can read.
pub fn private_file() -> OpenOptions {
    let mut options = OpenOptions::new();
    options.create(true).mode(0o600);
    options
}
