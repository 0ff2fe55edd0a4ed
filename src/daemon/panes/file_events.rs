//! Reports changes in a set of folders, which need not exist yet.

use std::collections::{BTreeMap, BTreeSet};
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;

use notify::{Config, EventKindMask, RecommendedWatcher, RecursiveMode, Watcher};

pub(crate) struct FileEvents {
    watcher: RecommendedWatcher,
    /// Each folder is kept with its inode, because one that is made again needs a new watch.
    watched: BTreeMap<PathBuf, u64>,
}

impl FileEvents {
    /// Reports changes to names and contents, and those of the kinds in `also`.
    pub(crate) fn new(
        also: EventKindMask,
        report: impl Fn(PathBuf) + Send + 'static,
    ) -> Option<Self> {
        let forward = move |event: notify::Result<notify::Event>| {
            for path in event.into_iter().flat_map(|event| event.paths) {
                report(path);
            }
        };
        // This leaves out opening, which our own reads would cause, and the change of mode on every
        // `tmux attach`.
        let kinds = EventKindMask::CREATE
            | EventKindMask::REMOVE
            | EventKindMask::MODIFY_DATA
            | EventKindMask::MODIFY_NAME
            | also;
        let watcher = RecommendedWatcher::new(forward, Config::default().with_event_kinds(kinds));
        let watcher = watcher
            .inspect_err(|error| tracing::warn!("no file events ({error}); relying on the rescan"))
            .ok()?;
        Some(Self {
            watcher,
            watched: BTreeMap::new(),
        })
    }

    /// A missing folder is awaited in the nearest one above it. Returns false if a new watch has
    /// failed.
    pub(crate) fn watch(&mut self, folders: &BTreeSet<PathBuf>) -> bool {
        let mut is_complete = true;
        let nearest = |folder: &PathBuf| {
            folder
                .ancestors()
                .find_map(|path| Some((path.to_owned(), path.metadata().ok()?.ino())))
        };
        let existing: BTreeMap<PathBuf, u64> = folders.iter().filter_map(nearest).collect();
        for (folder, _) in self
            .watched
            .iter()
            .filter(|&(folder, inode)| existing.get(folder) != Some(inode))
        {
            _ = self.watcher.unwatch(folder);
        }
        for (folder, _) in existing
            .iter()
            .filter(|&(folder, inode)| self.watched.get(folder) != Some(inode))
        {
            if let Err(error) = self.watcher.watch(folder, RecursiveMode::NonRecursive) {
                is_complete = false;
                tracing::warn!(
                    "no file events from {} ({error}); relying on the rescan",
                    folder.display()
                );
            }
        }
        self.watched = existing;
        is_complete
    }
}
