//! Starts keeping a session that is already running, without touching it.

use std::path::PathBuf;

use anyhow::{Context, Result, bail, ensure};

use super::kept::Kept;
use super::launch::find_claude;
use crate::claude::arguments::Arguments;
use crate::claude::process::{self, Claude};
use crate::claude::session_file::{self, Bridge, Driver, SessionFile};
use crate::claude::transcript::{self, Opening};
use crate::core::{Lifecycle, Phase};
use crate::host::{self, Environment, ProcessId};
use crate::report::Wording;
use crate::store::{Recipe, Record, Records, Run};
use crate::watcher::event_loop::{Role, Watcher};
use crate::watcher::{Launcher, clock};

impl Watcher {
    /// A name or a pane, a pid, or with neither the session that `caller` runs inside.
    pub(super) fn find_to_keep(&self, target: Option<&str>, sockets: &[PathBuf], caller: u32) -> Result<Claude> {
        let Some(target) = target else {
            return process::enclosing(caller)
                .context("this is not run from inside Claude Code; name a session, a pane or a pid");
        };
        let in_pane =
            self.resolve(target, sockets, false).map(|(key, id)| self.servers[&key].panes[&id].claude.clone());
        in_pane.or_else(|error| {
            let outside =
                || self.outside_sessions().into_iter().find(|(name, ..)| name == target).map(|(_, claude, _)| claude);
            let by_pid = || Claude::assume(host::process(target.parse().ok()?)?.id);
            outside().or_else(by_pid).ok_or(error)
        })
    }

    /// Returns its name. The launcher is stored with a new record, so that it cannot die without one.
    pub(super) fn adopt(&mut self, claude: &Claude, launcher: Option<&Launcher>, dry_run: bool) -> Result<String> {
        let pid = claude.id.pid;
        let file = claude
            .file()
            .with_context(|| format!("process {pid} has no session file, so its conversation is not known"))?;
        let conversation =
            file.conversation.clone().with_context(|| format!("process {pid} has no conversation yet"))?;
        let words = process::command_line(pid).map(|(words, _)| words).unwrap_or_default();
        check_keepable(claude, &file)?;
        let same = |kept: &Kept| kept.has_pid(pid) || kept.record.conversation.as_ref() == Some(&conversation);
        let known = self.keep.sessions.iter().find(|(_, kept)| same(kept));
        match known {
            Some((name, kept)) if kept.has_pid(pid) => return Ok(name.clone()),
            Some((name, kept)) if kept.record.run.is_some() || kept.keeper.is_launching() => {
                bail!("this conversation is kept already, as {name}, in another process")
            }
            _ => {}
        }
        let pane =
            self.all_panes().find(|(.., pane)| pane.claude.id == claude.id).map(|(.., pane)| pane.pane.session.clone());
        let title = pane.unwrap_or_else(|| claude.name(&file));
        let name = known.map_or_else(|| self.free_name(&title), |(name, _)| name.clone());
        let mut record = self.record_of(claude, &file, &words)?;
        if let Some((_, Kept { record: earlier, keeper, .. })) = known {
            let Recipe { resume_wake, command, command_may_sign_in, env_file, .. } = earlier.recipe.clone();
            record.recipe = Recipe { resume_wake, command, command_may_sign_in, env_file, ..record.recipe };
            record.life.restarts_always = keeper.life.restarts_always;
        }
        launcher.into_iter().for_each(|launcher| launcher.apply_to(&mut record.recipe));
        let mut kept = Kept::new(record, None);
        kept.inspect(claude.id);
        if !dry_run {
            self.forget_quit(&name)?;
            self.keep.records.save(&name, &kept.record)?;
            let wording = Wording::of_kept_record(&kept.record);
            self.keep.sessions.insert(name.clone(), kept);
            let now = clock::now();
            self.tend(&name, false, now);
            self.watch_folders();
            self.keep.needs_tending = true;
            self.kept_view(&name, now).iter().for_each(|view| self.write_journal(view, &wording));
        }
        Ok(name)
    }

    pub(super) fn free_name(&self, title: &str) -> String {
        // A session that was removed may still run on its server.
        let has_server =
            |name: &str| self.slot_at(&self.paths.own_socket(name)).is_some_and(|(_, slot)| slot.listing.is_some());
        Records::name_for(title, |name| self.keep.has_name(name) || has_server(name))
    }

    fn record_of(&self, claude: &Claude, file: &SessionFile, words: &[String]) -> Result<Record> {
        let environment = Environment::of(claude.id.pid).unwrap_or_default();
        let is_in_terminal = file.driver == Driver::Terminal;
        // An app's arguments are for its own pipes.
        let arguments = if is_in_terminal { Arguments::parse(words) } else { Arguments::default() };
        let started_as = host::arguments(claude.id.pid).into_iter().next().map(PathBuf::from);
        let recipe = Recipe {
            folder: file
                .cwd
                .as_ref()
                .map(PathBuf::from)
                .or_else(|| host::cwd(claude.id.pid))
                .context("its folder is not known")?,
            title: arguments.title.unwrap_or_default(),
            wants_link: file.bridge != Bridge::Unstated,
            mode: arguments.mode,
            program: find_claude(
                &self.settings.claude,
                &environment,
                started_as.as_deref().filter(|path| process::is_claude_name(&path.to_string_lossy())),
            )
            .ok(),
            config_dir: environment.get("CLAUDE_CONFIG_DIR").map(|_| claude.config_dir.clone()),
            files: claude.config_dir.clone(),
            arguments: arguments.lasting,
            ..Recipe::default()
        };
        // A terminal host stands between a background session and its service.
        let generations = if file.driver == Driver::Background { 2 } else { 1 };
        let app = host::ancestry(claude.id.pid).nth(generations).filter(|_| !is_in_terminal).map(|parent| parent.id);
        let run = Run {
            process: claude.id,
            started: file.started,
            inner_pid: None,
            place: None,
            app,
            job: file.job.clone().filter(|_| file.driver == Driver::Background),
        };
        let life = Lifecycle::new(Phase::Running, false);
        Ok(Record { run: Some(run), ..Record::new(recipe, None, life, &self.keep.boot) })
    }

    /// With `keep = "all"`, every session that has a link.
    pub(super) fn adopt_all(&mut self) {
        if !self.settings.keeps_all || self.role != Role::Watch {
            return;
        }
        self.keep.passed_over.retain(|process| process.look_up().is_some());
        for config_dir in self.config_dirs() {
            for id in session_file::owners(&config_dir) {
                let claude = Claude { id, config_dir: config_dir.clone() };
                let is_known =
                    self.keep.passed_over.contains(&id) || self.keep.sessions.values().any(|kept| kept.has_pid(id.pid));
                let is_ours = || self.all_panes().any(|(.., pane)| pane.claude.id == id && pane.pane.is_kept);
                if is_known || is_ours() || !claude.file().is_some_and(|file| matches!(file.bridge, Bridge::Set(_))) {
                    continue;
                }
                if let Err(error) = self.adopt(&claude, None, false) {
                    tracing::debug!("not keeping process {}: {error:#}", id.pid);
                    self.keep.passed_over.push(id);
                }
            }
        }
    }

    /// An app that has restored the conversation by itself has done our job, so keep that process from now on.
    pub(super) fn follow_restored(&mut self, name: &str, process: ProcessId) {
        let config_dir = self.keep.sessions[name].record.recipe.files.clone();
        let claude = Claude { id: process, config_dir };
        if self.keep.sessions[name].waiters.is_empty()
            && claude.file().is_some_and(|file| file.driver != Driver::Terminal)
        {
            _ = self.adopt(&claude, None, false);
        }
    }
}

impl Launcher {
    pub(super) fn apply_to(&self, recipe: &mut Recipe) {
        if self.command.is_some() {
            (recipe.command, recipe.command_may_sign_in) = (self.command.clone(), true);
            recipe.command_drops_arguments = false;
        }
        recipe.env_file = self.env_file.clone().or(recipe.env_file.take());
    }
}

pub(super) fn check_keepable(claude: &Claude, file: &SessionFile) -> Result<()> {
    let words = &process::command_line(claude.id.pid).map(|(words, _)| words).unwrap_or_default();
    let is_one_off =
        file.driver == Driver::Program || (file.driver == Driver::Terminal && !Arguments::is_interactive(words));
    ensure!(!is_one_off, "a `-p` or SDK run is never kept: it ends by itself");
    let parent = host::ancestry(claude.id.pid).nth(1).filter(|_| file.driver != Driver::Background);
    ensure!(
        parent.is_none_or(|parent| process::enclosing(parent.id.pid).is_none()),
        "a run inside another session is never kept"
    );
    let is_scheduled = file
        .conversation
        .as_ref()
        .is_some_and(|id| transcript::opening(&claude.config_dir, id) == Opening::ScheduledTask);
    ensure!(!is_scheduled, "a scheduled task is never kept: reviving it would repeat its work");
    Ok(())
}
