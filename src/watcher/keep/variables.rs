//! Works out what each session's environment has beyond a login shell's, and what a launch had to do without.

use super::kept::Kept;
use crate::core::{ExitCause, Moment};
use crate::host::{Environment, login};
use crate::report::Wording;
use crate::watcher::event_loop::{Input, Role, Watcher};

impl Kept {
    /// Whether its variables are still to be compared with a login shell's.
    pub(super) fn awaits_login(&self) -> bool {
        let is_compared = self.record.recipe.variables.as_ref().is_some_and(|variables| variables.is_compared);
        self.environment.is_some() && !is_compared && !self.has_login_failed
    }

    /// Until the comparison, the record counts every variable as beyond a login shell's.
    pub(super) fn take_environment(&mut self, environment: Environment) {
        self.record.recipe.note_variables(&environment, None);
        (self.environment, self.has_login_failed) = (Some(environment), false);
    }
}

impl Watcher {
    /// One shell serves every session that waits.
    pub(super) fn ask_login(&mut self) {
        if self.role == Role::Watch && !std::mem::replace(&mut self.keep.is_asking_login, true) {
            let (inbox, program) = (self.inbox.clone(), self.program.clone());
            tokio::task::spawn_local(async move {
                let login = login::environment(&program).await.inspect_err(|error| tracing::warn!("{error:#}"));
                _ = inbox.send(Input::Login(login.ok()));
            });
        }
    }

    pub(in crate::watcher) fn handle_login(&mut self, login: Option<Environment>) {
        self.keep.is_asking_login = false;
        for kept in self.keep.sessions.values_mut().filter(|kept| kept.awaits_login()) {
            match kept.environment.as_ref().zip(login.as_ref()) {
                Some((session, login)) => kept.record.recipe.note_variables(session, Some(login)),
                None => kept.has_login_failed = true,
            }
        }
    }

    /// Only the running process shows which of the missing variables its command has supplied.
    pub(super) fn check_missing_variables(&mut self, name: &str, kept: &mut Kept, now: Moment) {
        let claude =
            kept.claude.as_ref().filter(|_| kept.launch.as_ref().is_some_and(|launch| !launch.missing.is_empty()));
        let Some(actual) =
            claude.filter(|claude| claude.file().is_some()).and_then(|claude| Environment::of(claude.id.pid))
        else {
            return;
        };
        let mut missing = kept.launch.as_mut().map(|launch| std::mem::take(&mut launch.missing)).unwrap_or_default();
        missing.retain(|name| actual.get(name).is_none());
        let recipe = &mut kept.record.recipe;
        if recipe.variables.as_ref().is_some_and(|variables| !variables.of_account(&missing).is_empty()) {
            // The next launch is then refused, and says why.
            recipe.command_may_sign_in = false;
            kept.keeper.restart(ExitCause::LaunchFailed, true);
        } else if !missing.is_empty() && missing != kept.reported_missing {
            let (view, wording) = (self.down_view(name, kept), Wording::of_missing_variables(&missing, name));
            self.write_journal(&view, &wording);
            self.alert_once(name, &wording, now);
            kept.reported_missing = missing;
        }
    }
}
