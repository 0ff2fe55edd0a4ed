//! Reports a change to `config.toml` or to our program, once the file has been left alone for a
//! while. Nothing here wakes until a file event comes.

use std::collections::BTreeSet;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use notify::EventKindMask;
use tokio::sync::Notify;
use tokio::time::{Instant, timeout_at};

use crate::daemon::inbox::Input;
use crate::daemon::panes::FileEvents;
use crate::daemon::setup::Setup;

/// An empty or missing file is most likely in the middle of being saved, and as settings it would
/// mean every default.
const ABSENCE: Duration = Duration::from_secs(5);
/// Linux gives up on a path after this many links too.
const MAX_LINKS: usize = 40;

#[derive(Clone, Copy)]
pub(crate) enum OwnFile {
    Settings,
    Program,
}

/// It differs after any change to the file that a path leads to.
#[derive(Clone, Copy, Default, PartialEq)]
pub(crate) struct Stamp {
    inode: u64,
    length: u64,
    changed_at: (i64, i64),
}

impl Stamp {
    pub(crate) fn of(path: &Path) -> Self {
        path.metadata().map_or_else(
            |_| Self::default(),
            |file| Self {
                inode: file.ino(),
                length: file.len(),
                changed_at: (file.ctime(), file.ctime_nsec()),
            },
        )
    }
}

struct Followed {
    file: OwnFile,
    stamp: Option<Stamp>,
    report_at: Option<Instant>,
}

impl Followed {
    /// Returns true when a change is to be reported.
    fn observe(&mut self, stamp: Stamp, now: Instant) -> bool {
        if self.stamp.replace(stamp) != Some(stamp) {
            let wait = match self.file {
                _ if stamp.length == 0 => ABSENCE,
                OwnFile::Settings => Duration::from_millis(300),
                OwnFile::Program => Duration::from_secs(1),
            };
            self.report_at = Some(now + wait);
        }
        self.report_at.take_if(|at| now >= *at).is_some()
    }
}

pub(crate) async fn follow(setup: Rc<Setup>) {
    let paths = [setup.paths.config_file(), setup.installed.clone()];
    // The program is reported once at first, in case it was replaced while we started.
    let mut files = [
        (OwnFile::Settings, Some(setup.settings_stamp)),
        (OwnFile::Program, None),
    ]
    .map(|(file, stamp)| Followed {
        file,
        stamp,
        report_at: None,
    });
    let changed = Arc::new(Notify::new());
    let mut watch = Watch::new(paths, changed.clone());
    loop {
        let look = setup.lanes.reads.run(move || (watch.renew(), watch));
        let Some(((stamps, is_watched), returned)) = look.await else {
            return;
        };
        watch = returned;
        let now = Instant::now();
        for (followed, stamp) in files.iter_mut().zip(stamps) {
            if followed.observe(stamp, now) {
                setup.inbox.send(Input::Changed(followed.file));
            }
        }
        let rescan = (!is_watched).then(|| now + setup.settings.rescan);
        let reports = files.iter().filter_map(|followed| followed.report_at);
        match reports.min() {
            // A file that is being copied causes thousands of events, so they wait too.
            Some(at) if at < now + Duration::from_secs(1) => tokio::time::sleep_until(at).await,
            at => match at.or(rescan) {
                Some(at) => _ = timeout_at(at, changed.notified()).await,
                None => changed.notified().await,
            },
        }
    }
}

/// Watches folders and not files, because editors and installers rename a new file into place.
struct Watch {
    paths: [PathBuf; 2],
    names: Arc<Mutex<Vec<PathBuf>>>,
    events: Option<FileEvents>,
}

impl Watch {
    fn new(paths: [PathBuf; 2], changed: Arc<Notify>) -> Self {
        let names = Arc::new(Mutex::new(Vec::<PathBuf>::new()));
        let wanted = names.clone();
        let events = FileEvents::new(EventKindMask::MODIFY_META, move |path| {
            let wanted = wanted.lock().unwrap_or_else(PoisonError::into_inner);
            if wanted.iter().any(|name| name.starts_with(&path)) {
                changed.notify_one();
            }
        });
        Self {
            paths,
            names,
            events,
        }
    }

    /// Returns how the files stand, and whether every later change will cause an event.
    fn renew(&mut self) -> ([Stamp; 2], bool) {
        let all_names = || -> Vec<PathBuf> { self.paths.iter().flat_map(|it| names(it)).collect() };
        let mut is_watched = false;
        if let Some(events) = &mut self.events {
            loop {
                let names = all_names();
                let folders = names.iter().filter_map(|name| name.parent());
                let folders: BTreeSet<PathBuf> = folders.map(Into::into).collect();
                (self.names.lock())
                    .unwrap_or_else(PoisonError::into_inner)
                    .clone_from(&names);
                let existing = || folders.iter().map(|it| nearest(it)).collect::<Vec<_>>();
                let before = existing();
                // A folder that is made again can get its old inode, so no watch is kept.
                events.watch(&BTreeSet::new());
                is_watched = events.watch(&folders);
                // A link or a folder that was made in the meantime has caused no event.
                if names == all_names() && before == existing() {
                    break;
                }
            }
        }
        (self.paths.each_ref().map(|it| Stamp::of(it)), is_watched)
    }
}

fn nearest(folder: &Path) -> Option<&Path> {
    folder.ancestors().find(|path| path.exists())
}

/// Each link that a path passes through, and then the place that it leads to, which need not exist.
fn names(path: &Path) -> Vec<PathBuf> {
    let (mut names, mut path) = (Vec::new(), path.to_owned());
    loop {
        let ancestors: Vec<&Path> = path.ancestors().collect();
        let first_link = ancestors.iter().rev().find_map(|link| {
            let target = link.read_link().ok()?;
            let folder = link.parent()?.canonicalize().ok()?;
            let rest = path.strip_prefix(link).ok()?.components();
            let next = folder.join(target).components().chain(rest).collect();
            Some((folder.join(link.file_name()?), next))
        });
        match first_link.filter(|_| names.len() < MAX_LINKS) {
            Some((link, next)) => {
                names.push(link);
                path = next;
            }
            None => break,
        }
    }
    names.push(crate::store::real_path(&path));
    names
}
