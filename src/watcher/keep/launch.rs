//! Starts a kept session's process on a server of ours.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::kept::{self, Kept};
use crate::claude::arguments::{self, Arguments, Conversation};
use crate::claude::environment::remove_identity;
use crate::claude::session_file::{self, Loaded, SessionFile};
use crate::host::{self, Environment, ProcessId};
use crate::policy::{Moment, Obstacle, Phase, Trouble, Why};
use crate::rivals::Rival;
use crate::store::{Place, Record, Run};
use crate::tmux::{PaneId, own};
use crate::watcher::event_loop::{Input, Watcher};

pub enum Launched {
    Started {
        pane: PaneId,
        pid: u32,
        process: Option<ProcessId>,
        environment: Environment,
    },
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
    helper: PathBuf,
}

impl Watcher {
    pub(super) fn launch(&mut self, name: &str, kept: &mut Kept, now: Moment) {
        let why = if let Phase::Due(why) = kept.keeper.life.phase { why } else { Why::Asked };
        let (arguments, resumes, starts_over) = match plan(&mut kept.record) {
            Ok(plan) => plan,
            Err(trouble) => {
                kept.wake_at = Some(now);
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
        kept.launch =
            Some(kept::Launch { why, resumes, starts_over, has_answered: false, has_asked_owner: false, scan_at: now });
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
                session: name.into(),
                folder: kept.record.recipe.folder.clone(),
                program: PathBuf::new(),
                arguments,
            },
            record: kept.record.clone(),
            environment: kept.environment.clone(),
            claude: self.settings.claude.clone(),
            helper: self.program.clone(),
        };
        let (inbox, name, save_error) = (self.inbox.clone(), name.to_owned(), kept.save_error.clone());
        tokio::task::spawn_local(async move {
            let result = if let Some(error) = save_error { Err(anyhow::anyhow!(error)) } else { job.run().await };
            _ = inbox
                .send(Input::Launched(name, result.unwrap_or_else(|error| Launched::Failed(format!("{error:#}")))));
        });
    }

    pub(in crate::watcher) fn handle_launched(&mut self, name: &str, launched: Launched, now: Moment) {
        let (socket, boot) = (self.paths.own_socket(name), self.keep.boot.clone());
        let Some(kept) = self.keep.sessions.get_mut(name) else { return };
        let mut twin = None;
        let result = match launched {
            Launched::Started { pane, pid, process, environment } => {
                // One that has exited already still gets its inquest.
                let process = process.unwrap_or(ProcessId { pid, start: 0 });
                let place = Place { socket: socket.clone(), pane, server: None, is_last_pane: false };
                kept.record.run = Some(Run { process, place: Some(place), app: None, job: None });
                (kept.record.boot, kept.record.error, kept.environment) = (boot, None, Some(environment));
                Ok(())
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
fn plan(record: &mut Record) -> Result<(Vec<String>, Option<String>, bool), Trouble> {
    let recipe = &record.recipe;
    if !recipe.folder.is_dir() {
        return Err(Trouble::NoFolder);
    }
    let resumable = record.resumable().cloned();
    if resumable.is_none() && record.had_message {
        return Err(Trouble::NoTranscript);
    }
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
                command_line(Conversation::Resume(id), &recipe.arguments, recipe.resume_wake.as_deref()),
                resumable.clone(),
                false,
            ));
        }
        (Some(first), None) => (command_line(Conversation::New(&new_id), first, recipe.wake.as_deref()), false),
        (None, None) => (command_line(Conversation::New(&new_id), &recipe.arguments, None), true),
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
        let mut environment = match self.environment {
            Some(environment) => environment,
            None => Environment::after_login(&self.helper).await?,
        };
        let recipe = &self.record.recipe;
        remove_identity(&mut environment);
        environment.set("CLAUDE_CONFIG_DIR", recipe.config_dir.as_deref().map(Path::as_os_str));
        self.tmux.program = find_claude(&self.claude, &environment, recipe.program.as_deref())?;
        if host::is_shutting_down().await {
            return Ok(Launched::ShuttingDown);
        }
        // Last of all, so that little time is left for another process to open the conversation.
        if let Some(twin) = twin_of(&self.record) {
            return Ok(Launched::OpenElsewhere(twin));
        }
        let (pane, pid) = self.tmux.run(&environment).await?;
        Ok(Launched::Started { pane, pid, process: host::process(pid).map(|process| process.id), environment })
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
