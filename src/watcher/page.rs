//! Serves the page when it is asked for, or when the settings keep it on.

use anyhow::{Result, ensure};

use super::event_loop::{Requester, Role, Watcher};
use crate::web::{Address, Server};

impl Watcher {
    pub fn serve_page(&mut self) -> Result<Address> {
        ensure!(self.role == Role::Watch, "no watcher is running");
        if let Some(server) = &self.page {
            return Ok(server.address.clone());
        }
        let server =
            Server::open(&self.settings.page, &self.paths, self.program.clone(), Requester(self.inbox.clone()))?;
        Ok(self.page.insert(server).address.clone())
    }

    /// Called at each rescan, so that a port which was taken is tried again.
    pub fn follow_page_settings(&mut self, now: crate::policy::Moment) {
        if self.page.take_if(|server| server.settings != self.settings.page).is_some() {
            // Its port is free only once its task has ended.
            self.rescan_at = now + std::time::Duration::from_millis(100);
        } else if self.role == Role::Watch && self.settings.page.port.is_some() {
            let error = self.serve_page().err().map(|error| format!("{error:#}"));
            if let Some(error) = error.as_ref().filter(|_| error != self.page_error) {
                tracing::warn!("{error}");
            }
            self.page_error = error;
        }
    }
}
