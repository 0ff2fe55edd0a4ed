use std::fs::{self, DirBuilder, Permissions};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering};

use anyhow::{Context, Result, ensure};
use directories::ProjectDirs;

#[derive(Clone, Debug)]
pub(crate) struct Paths {
    config: PathBuf,
    /// Also holds the lock and the sockets: a runtime folder can differ between a shell and a
    /// service.
    state: PathBuf,
}

impl Paths {
    pub(crate) fn find() -> Result<Self> {
        let paths = Self::from_environment()?;
        // Its records say what to run.
        let is_anothers = paths
            .state
            .metadata()
            .is_ok_and(|folder| folder.uid() != rustix::process::geteuid().as_raw());
        ensure!(
            !is_anothers,
            "{} belongs to another user; run panekeep as that user, or set PANEKEEP_HOME",
            paths.state.display()
        );
        Ok(paths)
    }

    fn from_environment() -> Result<Self> {
        if let Some(home) = std::env::var_os("PANEKEEP_HOME").filter(|home| !home.is_empty()) {
            let home = std::path::absolute(home)?;
            return Ok(Self {
                state: real_path(&home.join("state")),
                config: home,
            });
        }
        let dirs = ProjectDirs::from("", "", "panekeep")
            .context("cannot find your home folder; set HOME or PANEKEEP_HOME")?;
        let state = dirs
            .state_dir()
            .map_or_else(|| dirs.data_local_dir().join("state"), Into::into);
        Ok(Self {
            config: dirs.config_dir().into(),
            state: real_path(&state),
        })
    }

    pub(crate) fn create_state_folder(&self) -> Result<()> {
        let created = DirBuilder::new()
            .recursive(true)
            .mode(0o700)
            .create(self.own_folder());
        // The folder is what keeps other users from our sockets.
        let private =
            created.and_then(|()| fs::set_permissions(&self.state, Permissions::from_mode(0o700)));
        private.with_context(|| format!("cannot make {} a private folder", self.state.display()))
    }

    pub(crate) fn config_file(&self) -> PathBuf {
        self.config.join("config.toml")
    }

    pub(crate) fn tmux_config(&self) -> PathBuf {
        self.config.join("tmux.conf")
    }

    pub(crate) fn kept_folder(&self) -> PathBuf {
        self.state.join("kept")
    }

    /// Made by a session's tmux server when the owner quits that session.
    pub(crate) fn quit_file(&self, name: &str) -> PathBuf {
        self.kept_folder().join(format!("{name}.quit"))
    }

    /// Holds the sockets of our own tmux servers.
    pub(crate) fn own_folder(&self) -> PathBuf {
        self.state.join("tmux")
    }

    pub(crate) fn own_socket(&self, name: &str) -> PathBuf {
        self.own_folder().join(name)
    }

    /// The name of the session that a server of ours is for.
    pub(crate) fn owner_of<'a>(&self, socket: &'a Path) -> Option<&'a str> {
        socket.strip_prefix(self.own_folder()).ok()?.to_str()
    }

    pub(crate) fn background_log(&self) -> PathBuf {
        self.state.join("watcher.log")
    }

    pub(crate) fn spare_program(&self) -> PathBuf {
        self.state.join("panekeep.old")
    }

    pub(crate) fn lock(&self) -> PathBuf {
        self.state.join("watcher.lock")
    }

    pub(crate) fn socket(&self) -> PathBuf {
        self.state.join("watcher.sock")
    }

    /// Short, as a socket's whole path must fit in about 100 bytes.
    pub(crate) fn meeting_point(&self, server: usize) -> PathBuf {
        self.state.join(format!("t{}.{server}", std::process::id()))
    }

    /// A meeting point that no other launch has.
    pub(crate) fn launch_point(&self) -> PathBuf {
        static COUNT: AtomicUsize = AtomicUsize::new(0);
        self.meeting_point(0)
            .with_extension(format!("l{}", COUNT.fetch_add(1, Ordering::Relaxed)))
    }

    /// Removes the sockets and FIFOs that killed processes left behind.
    pub(crate) fn sweep_meeting_points(&self) {
        for file in fs::read_dir(&self.state).into_iter().flatten().flatten() {
            let owner = file
                .file_name()
                .to_str()
                .and_then(|name| name.strip_prefix('t')?.split_once('.')?.0.parse().ok());
            if owner.is_some_and(|pid| crate::host::process(pid).is_none()) {
                _ = fs::remove_file(file.path());
            }
        }
    }

    /// Removes the files that a killed watcher was writing. Only for the holder of the lock.
    pub(super) fn sweep_unfinished_files(&self) {
        let files = [self.state.clone(), self.kept_folder()]
            .into_iter()
            .flat_map(fs::read_dir)
            .flatten()
            .flatten();
        files
            .filter(|file| file.file_name().as_encoded_bytes().starts_with(b".tmp"))
            .for_each(|file| _ = fs::remove_file(file.path()));
    }

    pub(crate) fn memories(&self) -> PathBuf {
        self.state.join("panes.json")
    }

    pub(crate) fn page_key(&self) -> PathBuf {
        self.state.join("ui.key")
    }

    pub(crate) fn page_opener(&self) -> PathBuf {
        self.state.join("ui.html")
    }

    pub(crate) fn alerts(&self) -> PathBuf {
        self.state.join("alerts.json")
    }

    pub(crate) fn old_journal(&self) -> PathBuf {
        self.state.join("journal.jsonl.1")
    }

    pub(crate) fn journal(&self) -> PathBuf {
        self.state.join("journal.jsonl")
    }
}

/// Without links, as far as it exists, because a server is known by its socket's one true path.
pub(crate) fn real_path(path: &Path) -> PathBuf {
    let resolved = path
        .ancestors()
        .find_map(|base| Some((fs::canonicalize(base).ok()?, path.strip_prefix(base).ok()?)));
    resolved.map_or_else(
        || path.into(),
        |(base, rest)| base.components().chain(rest.components()).collect(),
    )
}
