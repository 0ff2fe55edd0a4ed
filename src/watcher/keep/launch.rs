//! Starts a kept session's process on a server of ours.

use std::path::{Path, PathBuf};
use std::time::SystemTime;

use anyhow::{Context, Result};

use super::kept::{self, Kept};
use crate::claude::arguments::{self, Arguments, Conversation};
use crate::claude::environment::remove_identity;
use crate::claude::session_file::{self, Loaded, SessionFile};
use crate::core::{ExitCause, Moment, Obstacle, Phase, Trouble};
use crate::host::{self, Environment, ProcessId, login};
use crate::import::Rival;
use crate::store::{Hindrance, Record, Run};
use crate::tmux::{PaneId, own};
use crate::watcher::event_loop::{Input, Watcher};

pub enum Launched {
    Started {
        pane: PaneId,
        pid: u32,
        process: Option<ProcessId>,
        started: SystemTime,
        /// Without what its file of variables added.
        environment: Environment,
        /// The variables that it had, and was launched without.
        missing: Vec<String>,
    },
    Hindered(Hindrance),
    OpenElsewhere(ProcessId),
    ShuttingDown,
    /// The tool that it was imported from is still active, and these commands stop it.
    Rival(String),
    Failed(String),
}

/// All that the slow part of a launch needs.
struct Job {
    tmux: own::Launch,
    record: Record,
    environment: Option<Environment>,
    claude: PathBuf,
}

impl Watcher {
    pub(super) fn launch(&mut self, name: &str, kept: &mut Kept, now: Moment) {
        let why = if let Phase::Due(why) = kept.keeper.life.phase { why } else { ExitCause::Asked };
        let (arguments, resumes, starts_over) = match plan(&mut kept.record, why) {
            Ok(plan) => plan,
            Err(Hindrance { trouble, detail }) => {
                (kept.wake_at, kept.record.error) = (Some(now), Some(detail));
                return kept.keeper.handle_launch(Err(Obstacle::Lasting(trouble)), now, &self.settings.rules);
            }
        };
        // One that we are launching has no session file yet.
        let is_busy = |other: &Kept| other.record.run.is_some() || other.keeper.is_launching();
        let conversation = &kept.record.conversation;
        if conversation.is_some()
            && self.keep.sessions.values().any(|other| is_busy(other) && other.record.conversation == *conversation)
        {
            kept.wake_at = Some(now);
            return kept.keeper.handle_launch(Err(Obstacle::OpenElsewhere), now, &self.settings.rules);
        }
        // A wake prompt is work.
        kept.has_worked = Some(resumes.is_none() || kept.record.recipe.resume_wake.is_some());
        kept.record.recipe.command_drops_arguments = false;
        kept.launch = Some(kept::Launch {
            why,
            unchecked_arguments: kept.record.recipe.command.as_ref().map(|_| arguments.clone()),
            resumes,
            starts_over,
            missing: Vec::new(),
            has_answered: false,
            has_asked_owner: false,
            scan_at: now,
        });
        // Without the conversation's id on disk, a crash of ours would lose it.
        self.save(name, kept);
        let socket = self.paths.own_socket(name);
        let listing =
            self.slot_at(&socket).and_then(|(_, slot)| slot.listing.as_ref()).map(|(listing, _)| listing.clone());
        let job = Job {
            tmux: own::Launch {
                tmux: self.settings.tmux.clone(),
                socket,
                listing,
                extra_config: self.paths.tmux_config(),
                quit_file: self.paths.quit_file(name),
                helper: self.program.clone(),
                session: name.into(),
                folder: kept.record.recipe.folder.clone(),
                program: PathBuf::new(),
                arguments,
            },
            record: kept.record.clone(),
            environment: kept.environment.clone(),
            claude: self.settings.claude.clone(),
        };
        let save_error = kept.save_error.clone().or_else(|| Some(format!("{:#}", self.forget_quit(name).err()?)));
        let (inbox, name) = (self.inbox.clone(), name.to_owned());
        tokio::task::spawn_local(async move {
            let result = if let Some(error) = save_error { Err(anyhow::anyhow!(error)) } else { job.run().await };
            _ = inbox
                .send(Input::Launched(name, result.unwrap_or_else(|error| Launched::Failed(format!("{error:#}")))));
        });
    }

    /// An earlier process's quit must not count against the next.
    pub(super) fn forget_quit(&self, name: &str) -> Result<()> {
        let file = self.paths.quit_file(name);
        match std::fs::remove_file(&file) {
            Err(error) if error.kind() == std::io::ErrorKind::NotFound => Ok(()),
            result => result.with_context(|| format!("cannot remove {}", file.display())),
        }
    }

    pub(in crate::watcher) fn handle_launched(&mut self, name: &str, launched: Launched, now: Moment) {
        let (socket, boot) = (self.paths.own_socket(name), self.keep.boot.clone());
        let Some(kept) = self.keep.sessions.get_mut(name) else { return };
        let mut twin = None;
        let result = match launched {
            Launched::Started { pane, pid, process, started, environment, missing } => {
                // One that has exited already still gets its inquest.
                let process = process.unwrap_or(ProcessId { pid, start: 0 });
                kept.record.run = Some(Run::in_pane(process, socket.clone(), pane, Some(started)));
                (kept.record.boot, kept.record.error, kept.record.link_taken) = (boot, None, None);
                // `start --with-env` may have brought a later one.
                kept.environment.get_or_insert(environment);
                if let Some(launch) = &mut kept.launch {
                    launch.missing = missing;
                }
                Ok(())
            }
            Launched::Hindered(Hindrance { trouble, detail }) => {
                kept.record.error = Some(detail);
                Err(Obstacle::Lasting(trouble))
            }
            Launched::OpenElsewhere(process) => {
                twin = Some(process);
                Err(Obstacle::OpenElsewhere)
            }
            Launched::Rival(how_to_stop) => {
                kept.record.error = Some(how_to_stop);
                Err(Obstacle::Rival)
            }
            Launched::ShuttingDown => Err(Obstacle::ShuttingDown),
            Launched::Failed(error) => {
                kept.record.error = Some(error);
                Err(Obstacle::Failed)
            }
        };
        kept.launch.take_if(|_| result.is_err());
        kept.keeper.handle_launch(result, now, &self.settings.rules);
        match twin {
            Some(process) => self.follow_restored(name, process),
            None => self.scan_socket(socket),
        }
    }
}

/// The command line, the conversation that it resumes, and whether it replaces a session that was never used.
fn plan(record: &mut Record, why: ExitCause) -> Result<(Vec<String>, Option<String>, bool), Hindrance> {
    record.hindrance(why == ExitCause::Asked).map_or(Ok(()), Err)?;
    let (recipe, resumable) = (&record.recipe, record.resumable().cloned());
    let arguments = &recipe.launch_arguments()?;
    let title = recipe.wants_link.then_some(recipe.title.as_str());
    let command_line = |conversation, arguments, prompt| {
        arguments::Launch { conversation, title, mode: recipe.mode, arguments, prompt }.command_line()
    };
    // A new id each time, because Claude Code refuses one that has any transcript at all.
    let new_id = uuid::Uuid::new_v4().to_string();
    let (line, starts_over) = match (&recipe.first_arguments, &resumable) {
        (Some(first), _) if Arguments::parse(first).picks_conversation => {
            return Ok((command_line(Conversation::Theirs, first, recipe.wake.as_deref()), None, false));
        }
        (_, Some(id)) => {
            return Ok((
                command_line(Conversation::Resume(id), arguments, recipe.resume_wake.as_deref()),
                resumable.clone(),
                false,
            ));
        }
        (Some(first), None) => (command_line(Conversation::New(&new_id), first, recipe.wake.as_deref()), false),
        (None, None) => (command_line(Conversation::New(&new_id), arguments, None), true),
    };
    record.conversation = Some(new_id);
    Ok((line, None, starts_over))
}

impl Job {
    async fn run(mut self) -> Result<Launched> {
        if let Some((rival, _)) = self.record.imported_from
            && let Some((_, how_to_stop)) =
                tokio::task::spawn_blocking(move || Rival::active().find(|&(active, _)| active == rival)).await?
        {
            return Ok(Launched::Rival(how_to_stop));
        }
        let recipe = &self.record.recipe;
        let variables = recipe.variables.clone().unwrap_or_default();
        let mut environment = match self.environment {
            Some(environment) => environment,
            None => {
                let mut environment = login::environment(&self.tmux.helper).await?;
                recipe.variables.iter().for_each(|variables| variables.restore(&mut environment));
                environment
            }
        };
        remove_identity(&mut environment);
        let own = environment.clone();
        match recipe.read_env_file() {
            Ok(supplied) => environment.overlay(&supplied),
            Err(hindrance) => return Ok(Launched::Hindered(hindrance)),
        }
        let missing = variables.missing_from(&environment);
        let account = variables.of_account(&missing);
        if !account.is_empty() && !recipe.command_may_sign_in {
            return Ok(Launched::Hindered(Hindrance { trouble: Trouble::NoAccount, detail: account.join(", ") }));
        }
        environment.set("CLAUDE_CONFIG_DIR", recipe.config_dir.as_deref().map(Path::as_os_str));
        self.tmux.program = match &recipe.command {
            Some(command) => {
                // Claude Code's arguments are the shell's parameters, so they stay text.
                self.tmux.arguments.splice(..0, ["-c".into(), format!("{command} \"$@\""), "sh".into()]);
                "/bin/sh".into()
            }
            None => find_claude(&self.claude, &environment, recipe.program.as_deref())?,
        };
        if host::is_shutting_down().await {
            return Ok(Launched::ShuttingDown);
        }
        // Last of all, so that little time is left for another process to open the conversation.
        if let Some(twin) = twin_of(&self.record) {
            return Ok(Launched::OpenElsewhere(twin));
        }
        let started = SystemTime::now();
        let (pane, pid) = self.tmux.run(&environment).await?;
        let process = host::process(pid).map(|process| process.id);
        Ok(Launched::Started { pane, pid, process, started, environment: own, missing })
    }
}

/// A process that has this session's conversation open, or that `--continue` may be about to join.
pub(super) fn twin_of(record: &Record) -> Option<ProcessId> {
    let recipe = &record.recipe;
    let continues = recipe.first_arguments.as_ref().is_some_and(|first| Arguments::parse(first).continues);
    let is_twin = |file: &SessionFile| {
        (file.conversation.is_some() && file.conversation == record.conversation)
            || (continues && file.cwd.as_deref() == recipe.folder.to_str())
    };
    session_file::owners(&recipe.files).find(|&process| match session_file::load(&recipe.files, process) {
        Loaded::File(file) => is_twin(&file),
        // It may be about to name any conversation.
        Loaded::Torn => true,
        Loaded::Missing => false,
    })
}

pub(super) fn find_claude(setting: &Path, environment: &Environment, last_known: Option<&Path>) -> Result<PathBuf> {
    let found = [Some(setting), last_known].into_iter().flatten().find_map(|program| environment.find(program));
    found.with_context(|| {
        format!("cannot find `{}`; install Claude Code, or give its path in the `claude` setting", setting.display())
    })
}
