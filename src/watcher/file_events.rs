//! Reports changes in a set of folders, which need not exist yet.

use std::collections::BTreeMap;
use std::collections::BTreeSet;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use notify::{Config, EventKindMask, RecommendedWatcher, RecursiveMode, Watcher};

use super::event_loop::{Inbox, Input};

pub struct FileEvents {
    watcher: Option<RecommendedWatcher>,
    wanted: BTreeSet<PathBuf>,
    /// With each one's inode, because a folder that is made again needs a new watch.
    watched: BTreeMap<PathBuf, u64>,
}

impl FileEvents {
    pub fn new(inbox: Inbox) -> Self {
        let forward = move |event: notify::Result<notify::Event>| {
            event.into_iter().flat_map(|event| event.paths).for_each(|path| _ = inbox.send(Input::File(path)));
        };
        // Not opening, which our own reads would cause, and not the change of mode on every `tmux attach`.
        let kinds =
            EventKindMask::CREATE | EventKindMask::REMOVE | EventKindMask::MODIFY_DATA | EventKindMask::MODIFY_NAME;
        let watcher = RecommendedWatcher::new(forward, Config::default().with_event_kinds(kinds));
        let watcher =
            watcher.inspect_err(|error| tracing::warn!("no file events ({error}); relying on the rescan")).ok();
        Self { watcher, wanted: BTreeSet::new(), watched: BTreeMap::new() }
    }

    /// A missing folder is awaited in the nearest one above it.
    pub fn watch(&mut self, folders: BTreeSet<PathBuf>) {
        let Some(watcher) = &mut self.watcher else { return };
        let nearest =
            |folder: &PathBuf| folder.ancestors().find_map(|path| Some((path.to_owned(), path.metadata().ok()?.ino())));
        let existing: BTreeMap<PathBuf, u64> = folders.iter().filter_map(nearest).collect();
        for (folder, _) in self.watched.iter().filter(|&(folder, inode)| existing.get(folder) != Some(inode)) {
            _ = watcher.unwatch(folder);
        }
        for (folder, _) in existing.iter().filter(|&(folder, inode)| self.watched.get(folder) != Some(inode)) {
            if let Err(error) = watcher.watch(folder, RecursiveMode::NonRecursive) {
                tracing::warn!("no file events from {} ({error}); relying on the rescan", folder.display());
            }
        }
        (self.wanted, self.watched) = (folders, existing);
    }

    /// Whether the path is in a wanted folder, or on the way to one.
    pub fn concerns(&self, path: &Path) -> bool {
        self.wanted.iter().any(|folder| path.parent() == Some(folder) || folder.starts_with(path))
    }
}
