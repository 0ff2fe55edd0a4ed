//! Takes over a session that another tool kept.

use std::collections::BTreeMap;

use anyhow::{Context, Result};

use super::kept::Kept;
use super::manage::Asker;
use crate::claude::process;
use crate::code::Code;
use crate::core::{ExitCause, Lifecycle, Phase};
use crate::host::Environment;
use crate::import::Foreign;
use crate::report::{SessionView, Wording};
use crate::store::{Recipe, Record};
use crate::watcher::Response;
use crate::watcher::event_loop::Watcher;

impl Watcher {
    pub(super) fn import(
        &mut self,
        entry: Foreign,
        pretended: Vec<Foreign>,
        environment: &Environment,
        asker: &Asker,
    ) -> Result<()> {
        let (name, wording) = match asker.dry_run {
            true => self.rehearse(entry, pretended, environment)?,
            false => self.take_over(entry, environment, false)?,
        };
        _ = asker.responder.try_send(Response::outcome(SessionView::named(&name), true, wording));
        Ok(())
    }

    /// Takes all of them over in memory, so that the last meets the same duplicates and names as in a real run, and then undoes that.
    fn rehearse(
        &mut self,
        entry: Foreign,
        earlier: Vec<Foreign>,
        environment: &Environment,
    ) -> Result<(String, Wording)> {
        let mut before: BTreeMap<String, Record> =
            self.keep.sessions.iter().map(|(name, kept)| (name.clone(), kept.record.clone())).collect();
        earlier.into_iter().for_each(|entry| _ = self.take_over(entry, environment, true));
        let outcome = self.take_over(entry, environment, true);
        self.keep.sessions.retain(|name, kept| before.remove(name).map(|record| kept.record = record).is_some());
        outcome
    }

    /// Returns its name, and what was done. A dry run stores nothing, but does change the sessions in memory.
    fn take_over(&mut self, foreign: Foreign, environment: &Environment, dry_run: bool) -> Result<(String, Wording)> {
        let origin = Some((foreign.from, foreign.name.clone()));
        let folder = foreign.folder.canonicalize().unwrap_or(foreign.folder);
        let is_same = |record: &Record| {
            (record.imported_from == origin && record.recipe.folder.starts_with(&folder))
                || (record.conversation.is_some() && record.conversation == foreign.conversation)
        };
        if let Some((name, _)) = self.keep.sessions.iter().find(|(_, kept)| is_same(&kept.record)) {
            return Ok((name.clone(), Wording::new(Code::Kept, "It is kept already.")));
        }
        // Only one session in both the entry's tmux session and its folder can be the one that it means.
        let live: Vec<_> = self
            .all_panes()
            .filter(|(.., pane)| {
                pane.pane.session == foreign.name
                    && pane.file().is_some_and(|file| file.cwd.as_deref() == folder.to_str())
            })
            .map(|(.., pane)| pane.claude.clone())
            .collect();
        let (name, detail) = if let [claude] = live.as_slice() {
            let name = self.adopt(claude, None, dry_run)?;
            // A dry adoption leaves no record, and a later entry must find this one.
            self.keep.sessions.entry(name.clone()).or_insert_with(|| {
                let (recipe, life) = (Recipe { folder, ..Recipe::default() }, Lifecycle::new(Phase::Running, false));
                Kept::new(
                    Record::new(recipe, claude.file().and_then(|file| file.conversation), life, &self.keep.boot),
                    None,
                )
            });
            (name, "Kept, in the conversation that it is running now.")
        } else {
            let files = process::config_dir(environment).context("HOME is not set")?;
            let config_dir = environment.get("CLAUDE_CONFIG_DIR").map(|_| files.clone());
            let (phase, detail) = match foreign.conversation {
                Some(_) => (
                    Phase::Due(ExitCause::Asked),
                    "Kept, with its conversation. The watcher resumes it once the other tool has stopped.",
                ),
                None => (
                    Phase::Stopped(ExitCause::Asked),
                    "Kept as stopped, since nothing says which conversation it had. `panekeep start` begins a new one.",
                ),
            };
            let first_arguments = foreign.conversation.is_none().then(Vec::new);
            let recipe = Recipe {
                folder,
                wants_link: true,
                mode: foreign.mode,
                // In case a login shell's `PATH` lacks it.
                program: environment.find(&self.settings.claude),
                config_dir,
                files,
                first_arguments,
                ..Recipe::default()
            };
            let record = Record::new(recipe, foreign.conversation, Lifecycle::new(phase, false), &self.keep.boot);
            let name = self.free_name(&foreign.name);
            self.keep.sessions.insert(name.clone(), Kept::new(record, None));
            (name, detail)
        };
        if let Some(kept) = self.keep.sessions.get_mut(&name) {
            let recipe = &mut kept.record.recipe;
            (recipe.title, recipe.wake, recipe.resume_wake) =
                (foreign.title.unwrap_or(foreign.name), foreign.wake, foreign.resume_wake);
            kept.record.imported_from = origin;
            if !dry_run {
                self.keep.records.save(&name, &kept.record)?;
                self.keep.needs_tending = true;
            }
        }
        Ok((name, Wording::new(Code::Imported, detail)))
    }
}
