//! Tries a program that has replaced ours, and holds it ready for a quiet moment.

use std::fs::{File, Permissions};
use std::io::{self, Seek};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use tempfile::NamedTempFile;
use tokio_util::task::AbortOnDropHandle;

use super::Successor;
use crate::core::Moment;
use crate::daemon::inbox::Input;
use crate::daemon::setup::Setup;
use crate::host;

/// After this long, the files that the new program was tried on may have changed.
const TRIAL_LASTS: Duration = Duration::from_secs(5);

pub(crate) struct Upgrade {
    /// The running program stays readable through this after it is replaced.
    own_program: Option<Arc<Mutex<File>>>,
    stage: Stage,
}

enum Stage {
    UpToDate,
    Trying {
        _task: AbortOnDropHandle<()>,
    },
    Ready(Box<Successor>, Moment),
    /// It has passed, and is tried again when a quiet moment comes.
    Waiting,
    Failed,
}

pub(crate) struct Failure {
    pub error: anyhow::Error,
    /// This is a copy of the running program, for tmux to run in place of the broken one.
    pub spare: Option<PathBuf>,
}

impl Upgrade {
    pub(crate) fn new(setup: &Setup) -> Self {
        Self {
            own_program: File::open(&setup.program)
                .ok()
                .map(|file| Arc::new(file.into())),
            stage: Stage::UpToDate,
        }
    }

    /// Tries the installed program. Returns false if that is the one which is running.
    pub(crate) fn begin(&mut self, setup: &Setup) -> bool {
        if host::file_identity(&setup.installed) == setup.build {
            self.stage = Stage::UpToDate;
            return false;
        }
        self.await_trial(Successor::try_out(setup.installed.clone()), setup);
        true
    }

    /// Deals with a handover that has failed as with a trial that has.
    pub(crate) fn fail(&mut self, error: anyhow::Error, setup: &Setup) {
        self.await_trial(async { Err(error) }, setup);
    }

    pub(crate) fn handle_pass(&mut self, successor: Box<Successor>, now: Moment) {
        self.stage = Stage::Ready(successor, now + TRIAL_LASTS);
    }

    pub(crate) fn handle_failure(&mut self) {
        self.stage = Stage::Failed;
    }

    pub(crate) fn has_failed(&self) -> bool {
        matches!(self.stage, Stage::Failed)
    }

    pub(crate) fn next_deadline(&self) -> Option<Moment> {
        match self.stage {
            Stage::Ready(_, until) => Some(until),
            _ => None,
        }
    }

    /// The program to hand over to, if now is the time.
    pub(crate) fn take_due(
        &mut self,
        is_quiet: impl Fn() -> bool,
        setup: &Setup,
        now: Moment,
    ) -> Option<Box<Successor>> {
        if self.next_deadline().is_some_and(|until| now >= until) {
            self.stage = Stage::Waiting;
        }
        if !(matches!(self.stage, Stage::Ready(..) | Stage::Waiting) && is_quiet()) {
            return None;
        }
        if let Stage::Ready(successor, _) = std::mem::replace(&mut self.stage, Stage::Waiting) {
            return Some(successor);
        }
        self.begin(setup);
        None
    }

    fn await_trial(
        &mut self,
        trial: impl Future<Output = anyhow::Result<Successor>> + 'static,
        setup: &Setup,
    ) {
        let (own, lanes) = (self.own_program.clone(), setup.lanes.clone());
        let spare = setup.paths.spare_program();
        let has_spare = setup.program == spare;
        let task = setup.inbox.expect(async move {
            Input::Tried(match trial.await {
                Ok(successor) => Ok(successor.into()),
                Err(error) => {
                    let own = own.filter(|_| !has_spare);
                    let save = move || copy(&*own?.lock().ok()?, &spare).ok().map(|()| spare);
                    let spare = lanes.searches.run(save).await.flatten();
                    Err(Failure { error, spare })
                }
            })
        });
        self.stage = Stage::Trying {
            _task: AbortOnDropHandle::new(task),
        };
    }
}

fn copy(mut program: &File, to: &Path) -> io::Result<()> {
    let mut file = NamedTempFile::new_in(to.parent().unwrap_or(to))?;
    program.rewind()?;
    io::copy(&mut program, file.as_file_mut())?;
    file.as_file()
        .set_permissions(Permissions::from_mode(0o700))?;
    Ok(file.persist(to).map(drop)?)
}
