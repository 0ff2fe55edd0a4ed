//! Has the page served when it is asked for, or when the settings keep it on.

use std::path::PathBuf;

use anyhow::{Result, ensure};

use super::setup::Setup;
use super::{Requester, Role};
use crate::report::PageAddress;
use crate::store::{PageSettings, Paths, Settings};

/// It serves until it is dropped. The page is a client of the daemon, which therefore knows no more
/// of it than this.
pub(crate) trait Page {
    /// Lets in these settings' proxies, and shows their machines, from now on.
    fn admit(&self, settings: &PageSettings) -> PageAddress;
}

/// The path is that of our own binary.
pub(super) type OpenPage = fn(&PageSettings, &Paths, PathBuf, Requester) -> Result<Box<dyn Page>>;

pub(super) struct PageHost {
    open: OpenPage,
    pub settings: PageSettings,
    /// The page is kept with the `ui_port` that it was opened for.
    current: Option<(Box<dyn Page>, Option<u16>)>,
    error: Option<String>,
}

impl PageHost {
    pub(super) fn new(open: OpenPage, setup: &Setup) -> Self {
        Self {
            open,
            settings: setup.settings.page.clone(),
            current: None,
            error: None,
        }
    }

    /// The settings are read again, because people edit them and then run `ui`.
    pub(super) fn serve_now(&mut self, setup: &Setup) -> Result<PageAddress> {
        ensure!(setup.role == Role::Watch, "no watcher is running");
        self.settings = Settings::load(&setup.paths, &setup.flags)?.page;
        self.close_outdated();
        self.serve(setup)
    }

    /// Tries again a port that was taken. Returns true if it has closed a page, whose port is not
    /// free at once.
    pub(super) fn follow_settings(&mut self, setup: &Setup) -> bool {
        if self.close_outdated() {
            return true;
        }
        if setup.role == Role::Watch && (self.settings.port.is_some() || self.current.is_some()) {
            let error = self.serve(setup).err().map(|error| format!("{error:#}"));
            if let Some(error) = error.as_ref().filter(|_| error != self.error) {
                tracing::warn!("{error}");
            }
            self.error = error;
        }
        false
    }

    fn close_outdated(&mut self) -> bool {
        self.current
            .take_if(|(_, port)| *port != self.settings.port)
            .is_some()
    }

    fn serve(&mut self, setup: &Setup) -> Result<PageAddress> {
        let (page, _) = match &mut self.current {
            Some(current) => current,
            none => {
                let page = (self.open)(
                    &self.settings,
                    &setup.paths,
                    setup.program.clone(),
                    Requester::new(&setup.inbox),
                )?;
                none.insert((page, self.settings.port))
            }
        };
        Ok(page.admit(&self.settings))
    }
}
