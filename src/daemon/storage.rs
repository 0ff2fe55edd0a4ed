//! Writes `panes.json` and the records off the loop, each in the order that the core gave.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, PoisonError};
use std::{fs, io};

use anyhow::{Context, Result};

use super::inbox::Input;
use super::setup::Setup;
use crate::core::{Event, Record, Revision, StoredPanes};
use crate::store::{self, Paths, Records};

#[derive(Clone)]
pub(super) struct Storage {
    pub records: Records,
    /// These could not be written last time. The core tries every two seconds, and the log should
    /// hear of it once.
    failing: Arc<Mutex<BTreeSet<Option<String>>>>,
}

impl Storage {
    /// The core's records were loaded through `records`, which can therefore tell a later edit.
    pub(super) fn new(records: Records) -> Self {
        Self {
            records,
            failing: Arc::default(),
        }
    }

    pub(super) fn store_panes(&self, revision: Revision, panes: StoredPanes, setup: &Setup) {
        let (storage, paths) = (self.clone(), setup.paths.clone());
        let write = setup
            .lanes
            .state
            .run(move || storage.report(None, store::save_panes(&paths, &panes)));
        setup.inbox.expect(async move {
            Input::Core(Event::PanesStored(
                revision,
                write
                    .await
                    .unwrap_or_else(|| Err("panekeep has met a bug".into())),
            ))
        });
    }

    /// Also gives the files in which edits by hand were saved.
    pub(super) fn store_record(
        &self,
        name: String,
        former_name: Option<String>,
        record: Arc<Record>,
        setup: &Setup,
    ) -> impl Future<Output = (Vec<PathBuf>, Result<(), String>)> + use<> {
        let storage = self.clone();
        let write = setup.lanes.records.run(move || {
            let mut copies = Vec::new();
            let result = storage
                .records
                .save(&name, former_name.as_deref(), &record, &mut copies);
            (copies, storage.report(Some(name), result))
        });
        async {
            write
                .await
                .unwrap_or_else(|| (Vec::new(), Err("panekeep has met a bug".into())))
        }
    }

    /// `record` is the name of the record that was written, if it was one.
    fn report(&self, record: Option<String>, result: Result<()>) -> Result<(), String> {
        let mut failing = self.failing.lock().unwrap_or_else(PoisonError::into_inner);
        let consequence = if record.is_none() {
            "; no key will be sent until it can be written"
        } else {
            ""
        };
        match &result {
            Ok(()) => _ = failing.remove(&record),
            Err(error) if failing.insert(record) => tracing::error!("{error:#}{consequence}"),
            Err(_) => {}
        }
        result.map_err(|error| format!("{error:#}"))
    }
}

pub(super) fn delete_record(records: &Records, paths: &Paths, name: &str) -> Result<(), String> {
    if let Some(record) = records.remove(name).map_err(|error| format!("{error:#}"))? {
        _ = forget_quit(paths, record.server_name(name));
    }
    Ok(())
}

/// Removes the file in which a session's server records a quit, which must not count against the
/// next process.
pub(super) fn forget_quit(paths: &Paths, name: &str) -> Result<()> {
    let file = paths.quit_file(name);
    match fs::remove_file(&file) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
        result => result.with_context(|| format!("cannot remove {}", file.display())),
    }
}
