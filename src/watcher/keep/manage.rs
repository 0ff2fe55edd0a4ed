//! The owner's commands for kept sessions.

use std::path::PathBuf;

use anyhow::{Context, Result, bail, ensure};

use super::kept::Kept;
use super::launch::find_claude;
use crate::claude::arguments::Arguments;
use crate::claude::{path_arguments, process};
use crate::code::Code;
use crate::core::{ExitCause, Lifecycle, Moment, Phase};
use crate::host::{self, Environment};
use crate::report::{Risk, Wording};
use crate::store::{Recipe, Record};
use crate::text::printable;
use crate::watcher::clients::Responder;
use crate::watcher::event_loop::Watcher;
use crate::watcher::{Launcher, Manage, NewSession, Response, clock};

enum Change {
    Start(Option<Environment>),
    Stop,
    Restart { at_once: bool },
}

pub struct Asker<'a> {
    pub responder: &'a Responder,
    pub sockets: &'a [PathBuf],
    pub pid: u32,
    pub dry_run: bool,
}

impl Watcher {
    pub(in crate::watcher) fn manage(&mut self, manage: Manage, asker: &Asker) -> Result<()> {
        let now = clock::now();
        match manage {
            Manage::New(new) => self.create(*new, asker),
            Manage::Import { entry, pretended, environment } => self.import(*entry, pretended, &environment, asker),
            Manage::Keep { target, launcher } => self.keep_session(target, &launcher, asker, now),
            Manage::Start { name, environment } => self.order(&name, Change::Start(environment), asker, now),
            Manage::Stop { name } => self.order(&name, Change::Stop, asker, now),
            Manage::Restart { name, at_once } => self.order(&name, Change::Restart { at_once }, asker, now),
            Manage::Remove { name } => {
                let name = self.kept_name(&name, asker)?;
                self.remove(&name, asker, now)
            }
            Manage::Collect => {
                let has_nothing = |kept: &Kept| {
                    matches!(kept.keeper.life.phase, Phase::Stopped(_) | Phase::Stuck(_))
                        && kept.record.resumable().is_none()
                        && kept.record.lost_conversation.is_none()
                        // A disk that is not mounted has lost nothing.
                        && kept.record.recipe.files.is_dir()
                };
                let names: Vec<String> = self
                    .keep
                    .sessions
                    .iter()
                    .filter(|(_, kept)| has_nothing(kept))
                    .map(|(name, _)| name.clone())
                    .collect();
                names.iter().try_for_each(|name| self.remove(name, asker, now))
            }
        }
    }

    /// Adopts a session, or gives one that is kept already its launcher, whether or not it runs.
    fn keep_session(&mut self, target: Option<String>, launcher: &Launcher, asker: &Asker, now: Moment) -> Result<()> {
        let has_launcher = launcher.command.is_some() || launcher.env_file.is_some();
        let name = match target {
            Some(name) if has_launcher && self.keep.sessions.contains_key(&name) => name,
            target => {
                let claude = self.find_to_keep(target.as_deref(), asker.sockets, asker.pid)?;
                self.adopt(&claude, Some(launcher), asker.dry_run)?
            }
        };
        let Some(kept) = self.keep.sessions.get_mut(&name).filter(|_| !asker.dry_run) else {
            self.tell(asker, &name, Wording::of_adoption(), now);
            return Ok(());
        };
        let mut record = kept.record.clone();
        launcher.apply_to(&mut record.recipe);
        if record != kept.record {
            self.keep.records.save(&name, &record)?;
            kept.record = record;
        }
        kept.advisees.push((asker.responder.clone(), true));
        _ = asker.responder.try_send(Response::Accepted);
        self.tend(&name, false, now);
        Ok(())
    }

    fn create(&mut self, new: NewSession, asker: &Asker) -> Result<()> {
        let NewSession {
            launcher,
            name,
            folder,
            title,
            mode,
            wake,
            resume_wake,
            restarts_always,
            reuses,
            arguments,
            environment,
        } = new;
        let in_folder = self.keep.sessions.iter().filter(|(_, kept)| reuses && kept.record.recipe.folder == folder);
        if let Some((name, _)) = in_folder.min_by_key(|(_, kept)| kept.record.run.is_none()) {
            return self.manage(Manage::Start { name: name.clone(), environment: None }, asker);
        }
        let parsed = Arguments::parse(&arguments);
        ensure!(
            Arguments::is_interactive(&arguments),
            "`-p` runs and subcommands end by themselves, and cannot be kept"
        );
        ensure!(
            !(parsed.has_prompt && wake.is_some()),
            "there are two first prompts; give either --wake or one after `--`"
        );
        ensure!(!(arguments.iter().any(|word| word == "--") && wake.is_some()), "--wake cannot follow a second `--`");
        let files = folder.join(process::config_dir(&environment).context("HOME is not set")?);
        let recipe = Recipe {
            title: parsed.title.or(title).unwrap_or_else(|| name.clone()),
            wants_link: true,
            mode: parsed.mode.or(mode).or(self.settings.mode.filter(|_| !Arguments::skips_permissions(&arguments))),
            program: match find_claude(&self.settings.claude, &environment, None) {
                Err(_) if launcher.command.is_some() => None,
                program => Some(program?),
            },
            command: launcher.command,
            env_file: launcher.env_file,
            arguments: path_arguments::anchor(&parsed.lasting, &folder, None),
            config_dir: environment.get("CLAUDE_CONFIG_DIR").map(|_| files.clone()),
            files,
            folder,
            first_arguments: Some(arguments),
            wake,
            resume_wake,
            ..Recipe::default()
        };
        let record = Record::new(
            recipe,
            parsed.resumes,
            Lifecycle::new(Phase::Due(ExitCause::Asked), restarts_always),
            &self.keep.boot,
        );
        let name = self.free_name(&name);
        self.paths.check_own_socket(&name)?;
        if let Err(hindrance) = record.recipe.launch_arguments() {
            bail!("its arguments name {}, which is missing", hindrance.detail);
        }
        let mut kept = Kept::new(record, None);
        kept.take_environment(environment);
        if asker.dry_run {
            let wording = Wording::of_intent(Code::Started);
            _ = asker.responder.try_send(Response::outcome(self.down_view(&name, &kept), true, wording));
            return Ok(());
        }
        self.keep.records.save(&name, &kept.record)?;
        kept.waiters.push(asker.responder.clone());
        kept.advisees.push((asker.responder.clone(), false));
        _ = asker.responder.try_send(Response::Accepted);
        self.keep.sessions.insert(name, kept);
        self.watch_folders();
        self.keep.needs_tending = true;
        Ok(())
    }

    fn order(&mut self, target: &str, change: Change, asker: &Asker, now: Moment) -> Result<()> {
        let what = match change {
            Change::Start(_) => Code::Started,
            Change::Stop => Code::Stopped,
            Change::Restart { .. } => Code::Restarted,
        };
        let name = self.kept_name(target, asker)?;
        ensure!(
            self.keep.sessions.contains_key(&name),
            "{}; `panekeep rm {name}` removes it",
            self.keep.damaged.get(&name).map_or("", String::as_str)
        );
        if asker.dry_run {
            self.tell(asker, &name, Wording::of_intent(what), now);
            return Ok(());
        }
        let kept = self.keep.sessions.get_mut(&name).context("the session has gone")?;
        if matches!(change, Change::Restart { .. })
            && kept.record.run.is_some()
            && let Some(risk) =
                kept.record.hindrance(true).and_then(|_| Risk::all_of(&name, &kept.record).into_iter().next())
        {
            bail!("{} It was left running. {}", risk.problem, risk.fix);
        }
        // An order that the next watcher knew nothing of would be undone.
        self.keep.records.save(&name, &kept.record)?;
        if !matches!(change, Change::Stop) && kept.record.run.is_some() && kept.live_process(&self.keep.boot).is_none()
        {
            // It has exited, and the verdict that is still to come must not overrule this.
            kept.keeper.restart(ExitCause::Asked, true);
            kept.keeper.start();
        }
        // A session that waited for its own restart would never be idle.
        let is_own_turn = matches!(change, Change::Restart { .. })
            && host::ancestry(asker.pid).any(|process| kept.has_pid(process.id.pid));
        match change {
            Change::Start(environment) => {
                if let Some(environment) = environment {
                    kept.take_environment(environment);
                    kept.advisees.push((asker.responder.clone(), false));
                }
                kept.record.lost_conversation = None;
                kept.keeper.start();
            }
            Change::Stop => kept.keeper.stop(),
            Change::Restart { at_once } => kept.keeper.restart(ExitCause::Asked, at_once),
        }
        kept.waiters.iter().for_each(|waiter| {
            _ = waiter.try_send(Response::Error(format!("a later command has had {name} {what} instead")))
        });
        kept.waiters = Vec::from_iter((!is_own_turn).then(|| asker.responder.clone()));
        if is_own_turn {
            self.tell(asker, &name, Wording::of_queued(), now);
        }
        _ = asker.responder.try_send(Response::Accepted);
        self.keep.needs_tending = true;
        Ok(())
    }

    /// Forgets a session, and leaves its process alone.
    fn remove(&mut self, name: &str, asker: &Asker, now: Moment) -> Result<()> {
        let kept = self.keep.sessions.get(name);
        ensure!(kept.is_none_or(|kept| !kept.keeper.is_launching()), "{name} is starting; try again in a moment");
        let process = kept.and_then(|kept| kept.live_process(&self.keep.boot));
        let wording = Wording::of_removal(kept.map(|kept| &kept.record), process.is_some());
        // Into the journal first, so that the way back outlives a lost answer.
        if let Some(view) = self.kept_view(name, now).filter(|_| !asker.dry_run) {
            self.write_journal(&view, &wording);
        }
        let view = self.kept_view(name, now).context("the session has gone")?;
        if !asker.dry_run {
            self.keep.records.remove(name)?;
            _ = self.forget_quit(name);
            self.keep.damaged.remove(name);
            let claude = self.keep.sessions.remove(name).and_then(|kept| kept.claude);
            self.keep.passed_over.extend(claude.map(|claude| claude.id));
            let panes = self.servers.values_mut().flat_map(|slot| slot.panes.values_mut());
            panes.for_each(|pane| _ = pane.kept.take_if(|kept| kept == name));
            self.name_sessions();
            self.keep.needs_tending = true;
        }
        _ = asker.responder.try_send(Response::outcome(view, true, wording));
        Ok(())
    }

    fn kept_name(&self, target: &str, asker: &Asker) -> Result<String> {
        if self.keep.has_name(target) {
            return Ok(target.into());
        }
        match self.resolve(target, asker.sockets, false) {
            Ok((key, id)) => self.servers[&key].panes[&id]
                .kept
                .clone()
                .with_context(|| format!("{target:?} is not kept; `panekeep keep` adopts it")),
            Err(_) if self.keep.sessions.is_empty() => bail!("no session is kept yet; `panekeep new` starts one"),
            Err(_) => bail!(
                "no kept session is called {target:?}; there is {}",
                printable(&Vec::from_iter(self.keep.sessions.keys().cloned()).join(", "))
            ),
        }
    }

    fn tell(&self, asker: &Asker, name: &str, wording: Wording, now: Moment) {
        let view = self.kept_view(name, now).unwrap_or_else(|| crate::report::SessionView::named(name));
        _ = asker.responder.try_send(Response::outcome(view, true, wording));
    }
}
