//! Has the page served when it is asked for, or when the settings keep it on.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Result, ensure};

use super::Requester;
use super::event_loop::{Role, Watcher};
use crate::core::Moment;
use crate::report::PageAddress;
use crate::store::{PageSettings, Paths, Settings};

/// Serves until it is dropped. The page is a client of the watcher, which therefore knows no more of it than this.
pub trait Page {
    /// Lets in these proxies from now on.
    fn admit(&self, hosts: &[String]) -> PageAddress;
}

/// The path is that of our own binary.
pub type OpenPage = fn(&PageSettings, &Paths, PathBuf, Requester) -> Result<Box<dyn Page>>;

pub struct PageHost {
    open: OpenPage,
    /// With the `ui_port` that it was opened for.
    current: Option<(Box<dyn Page>, Option<u16>)>,
    error: Option<String>,
}

impl PageHost {
    pub fn new(open: OpenPage) -> Self {
        Self { open, current: None, error: None }
    }
}

impl Watcher {
    /// People edit the page's settings and then run `ui`.
    pub fn serve_page_now(&mut self) -> Result<PageAddress> {
        ensure!(self.role == Role::Watch, "no watcher is running");
        self.settings.page = Settings::load(&self.paths, &self.flags)?.page;
        self.close_outdated_page();
        self.serve_page()
    }

    /// Called at each rescan, so that a port which was taken is tried again.
    pub fn follow_page_settings(&mut self, now: Moment) {
        if self.close_outdated_page() {
            // Its port is free only once its task has ended.
            self.rescan_at = now + Duration::from_millis(100);
        } else if self.role == Role::Watch && (self.settings.page.port.is_some() || self.page.current.is_some()) {
            let error = self.serve_page().err().map(|error| format!("{error:#}"));
            if let Some(error) = error.as_ref().filter(|_| error != self.page.error) {
                tracing::warn!("{error}");
            }
            self.page.error = error;
        }
    }

    fn close_outdated_page(&mut self) -> bool {
        self.page.current.take_if(|(_, port)| *port != self.settings.page.port).is_some()
    }

    fn serve_page(&mut self) -> Result<PageAddress> {
        let settings = &self.settings.page;
        let (page, _) = match &mut self.page.current {
            Some(current) => current,
            none => none.insert((
                (self.page.open)(settings, &self.paths, self.program.clone(), Requester(self.inbox.clone()))?,
                settings.port,
            )),
        };
        Ok(page.admit(&settings.hosts))
    }
}
