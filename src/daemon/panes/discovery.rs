//! Finds servers and sessions as they appear: from file events, with the rescan as the backstop.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::SystemTime;

use notify::EventKindMask;

use super::census::CensusJob;
use super::file_events::FileEvents;
use super::{CensusResult, Servers};
use crate::claude::{process, session_file, timing};
use crate::core::{Event, Moment, Sighting, Supervisor};
use crate::daemon::executor::Events;
use crate::daemon::inbox::Input;
use crate::daemon::setup::Setup;
use crate::host::Environment;
use crate::store::Settings;
use crate::tmux::discover;

/// What a census is for, beyond reading the files.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Need {
    Files,
    /// A tap carries no word of a session that was renamed or a pane that was moved, so old
    /// listings are renewed.
    Names,
    /// Every server that could have a new session is scanned.
    NewSessions,
    /// Everything is checked again, in case an event was lost.
    Rescan,
}

/// Counts the censuses, so that a request can wait for one that began after it came.
#[derive(Clone, Copy, Default, PartialEq, PartialOrd)]
pub(crate) struct Round(u64);

pub(crate) struct Discovery {
    /// A Claude Code that we started would keep its files here.
    own_config_dir: Option<PathBuf>,
    config_dirs: BTreeSet<PathBuf>,
    folders: BTreeSet<PathBuf>,
    /// A one-off look has none, because it ends before any event could matter.
    file_events: Option<Arc<Mutex<FileEvents>>>,
    /// These are the pids that we have looked for since the last rescan. One outside tmux rewrites
    /// its file all day.
    sought: BTreeSet<u32>,
    sightings: Vec<Sighting>,
    /// The latest census began then.
    began_at: SystemTime,
    /// By then the transcript has caught up with a session file that has just changed.
    pub caught_up_at: Option<Moment>,
    wanted: BTreeSet<Need>,
    under_way: BTreeSet<Need>,
    finished: Round,
}

impl Discovery {
    pub(crate) fn new(setup: &Setup) -> Self {
        let inbox = setup.inbox.clone();
        let report = move |path| inbox.send(Input::File(path));
        let file_events = setup
            .role
            .holds_lock()
            .then(|| FileEvents::new(EventKindMask::empty(), report))
            .flatten();
        Self {
            own_config_dir: process::config_dir(&Environment::ours()),
            config_dirs: BTreeSet::new(),
            folders: BTreeSet::new(),
            file_events: file_events.map(|events| Arc::new(Mutex::new(events))),
            sought: BTreeSet::new(),
            sightings: Vec::new(),
            began_at: SystemTime::UNIX_EPOCH,
            caught_up_at: None,
            wanted: BTreeSet::new(),
            under_way: BTreeSet::new(),
            finished: Round::default(),
        }
    }

    /// Returns the round that will meet the need.
    pub(crate) fn request(&mut self, need: Need) -> Round {
        self.wanted.insert(need);
        Round(self.finished.0 + if self.under_way.is_empty() { 1 } else { 2 })
    }

    pub(crate) fn has_finished(&self, round: Round) -> bool {
        self.finished >= round
    }

    pub(crate) fn handle_file(&mut self, path: &Path, servers: &mut Servers, setup: &Setup) {
        if !self
            .folders
            .iter()
            .any(|folder| path.parent() == Some(folder) || folder.starts_with(path))
        {
            return;
        }
        match session_file::pid_of(path) {
            Some(pid) if servers.handle_session_file(pid, setup) => {}
            Some(pid) => {
                let is_new =
                    !self.sought.contains(&pid) && path.exists() && self.sought.insert(pid);
                self.request(if is_new {
                    Need::NewSessions
                } else {
                    Need::Files
                });
            }
            // Of the other files in these folders, only a socket or a folder is news.
            None if servers.listing(path).is_some()
                || path.is_dir()
                || discover::identity(path).is_some() =>
            {
                self.request(Need::NewSessions);
            }
            None => {}
        }
    }

    /// With `has_news`, a session may have appeared whose folder is not watched yet.
    pub(crate) fn start_census(
        &mut self,
        has_news: bool,
        servers: &Servers,
        supervisor: &Supervisor,
        setup: &Setup,
    ) {
        if self.wanted.is_empty() && !has_news {
            return;
        }
        let mut list = supervisor.census_list();
        list.config_dirs.extend(self.own_config_dir.clone());
        if !list.config_dirs.is_subset(&self.config_dirs) {
            self.wanted.insert(Need::Files);
        }
        if self.wanted.is_empty() || !self.under_way.is_empty() {
            return;
        }
        self.under_way = std::mem::take(&mut self.wanted);
        let socket_folder = setup.finds_all().then(discover::socket_folder);
        let watch = self.choose_folders(&list.config_dirs, socket_folder.as_deref(), setup);
        let job = CensusJob {
            list,
            in_panes: servers.processes(),
            last_sightings: self.sightings.clone(),
            last_at: std::mem::replace(&mut self.began_at, SystemTime::now()),
            servers: servers.for_census(self.under_way.contains(&Need::Rescan)),
            socket_folder,
            own_folder: setup.paths.own_folder(),
            restores_sockets: setup.role.holds_lock(),
            // A status asks only for names, and streams and file events keep the rest up to date.
            is_thorough: self.under_way.iter().any(|&need| need != Need::Names),
        };
        let census = setup.lanes.reads.run(move || {
            // The watch comes first, so that nothing can appear between the two.
            if let Some((events, folders)) = watch {
                events
                    .lock()
                    .unwrap_or_else(PoisonError::into_inner)
                    .watch(&folders);
            }
            Box::new(job.run())
        });
        setup.inbox.expect(async { Input::Census(census.await) });
    }

    pub(crate) fn handle_census(
        &mut self,
        result: Option<Box<CensusResult>>,
        servers: &mut Servers,
        supervisor: &Supervisor,
        setup: &Setup,
        events: &mut Events,
        now: Moment,
    ) {
        let mut needs = std::mem::take(&mut self.under_way);
        self.finished.0 += 1;
        let Some(mut result) = result else { return };
        if needs.contains(&Need::Rescan) {
            self.sought.clear();
        }
        // A session that no pane of ours has may be in one that we have yet to find.
        let is_new = |sighting: &Sighting| {
            self.sightings
                .iter()
                .all(|known| known.claude != sighting.claude)
        };
        needs.extend(
            result
                .census
                .sightings
                .iter()
                .any(is_new)
                .then_some(Need::NewSessions),
        );
        let has_changed = |new: &Sighting| {
            self.sightings
                .iter()
                .any(|old| old.claude == new.claude && old.file != new.file)
        };
        if result.census.sightings.iter().any(has_changed) {
            self.caught_up_at = Some(now + timing::TRANSCRIPT_LAG);
        }
        self.sightings.clone_from(&result.census.sightings);
        result.sockets.extend(
            supervisor
                .kept_sockets()
                .map(Path::to_owned)
                .chain(named_sockets(setup)),
        );
        servers.handle_census(&mut result, &needs, setup, events, now);
        events.push_back(Event::Census(result.census));
    }

    /// Returns what to watch, unless the watches are known to be in place.
    fn choose_folders(
        &mut self,
        config_dirs: &BTreeSet<PathBuf>,
        socket_folder: Option<&Path>,
        setup: &Setup,
    ) -> Option<(Arc<Mutex<FileEvents>>, BTreeSet<PathBuf>)> {
        if self.config_dirs == *config_dirs && self.under_way.last() < Some(&Need::NewSessions) {
            return None;
        }
        self.config_dirs.clone_from(config_dirs);
        self.folders = config_dirs
            .iter()
            .map(|dir| session_file::folder(dir))
            .collect();
        self.folders.extend(socket_folder.map(Path::to_owned));
        self.folders
            .extend(named_sockets(setup).filter_map(|socket| Some(socket.parent()?.into())));
        Some((self.file_events.clone()?, self.folders.clone()))
    }
}

fn named_sockets(setup: &Setup) -> impl Iterator<Item = PathBuf> {
    let named = setup
        .settings
        .sockets
        .iter()
        .filter(|&socket| socket != Path::new(Settings::ALL_SOCKETS));
    named.map(|socket| discover::named(socket))
}
