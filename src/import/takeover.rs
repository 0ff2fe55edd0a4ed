//! Decides what becomes of each session that another tool kept.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::{Foreign, Rival};
use crate::claude::environment::CONFIG_DIR;
use crate::claude::process;
use crate::core::{Changes, Command, Creation, ExitCause, Phase, Record, Spec, free_name};
use crate::host::Environment;
use crate::report::SessionView;

/// The sessions that there were before the import, and those that it has added so far.
pub(crate) struct Takeover {
    kept: Vec<Kept>,
    sessions: Vec<SessionView>,
}

struct Kept {
    name: String,
    origin: Option<(Rival, String)>,
    folder: PathBuf,
    conversation: Option<String>,
}

pub(crate) enum Step {
    /// It is kept already, under this name.
    Nothing(String),
    /// The sentence says what the command does.
    Order(Box<Command>, &'static str),
}

impl Takeover {
    pub(crate) fn new(
        records: impl Iterator<Item = (String, Record)>,
        sessions: Vec<SessionView>,
    ) -> Self {
        let kept = records.map(|(name, record)| Kept {
            name,
            origin: record.imported_from,
            folder: record.spec.folder,
            conversation: record.conversation,
        });
        Self {
            kept: kept.collect(),
            sessions,
        }
    }

    /// `program` is the `claude` setting.
    pub(crate) fn plan(
        &self,
        foreign: &Foreign,
        environment: &Environment,
        program: &Path,
    ) -> Result<Step> {
        let (origin, folder) = (
            Some((foreign.from, foreign.name.clone())),
            real_folder(foreign),
        );
        let is_same = |kept: &&Kept| {
            (kept.origin == origin && kept.folder.starts_with(&folder))
                || (kept.conversation.is_some() && kept.conversation == foreign.conversation)
        };
        if let Some(kept) = self.kept.iter().find(is_same) {
            return Ok(Step::Nothing(kept.name.clone()));
        }
        let changes = Changes {
            title: Some(
                foreign
                    .title
                    .clone()
                    .unwrap_or_else(|| foreign.name.clone()),
            ),
            wake: foreign.wake.clone(),
            resume_wake: foreign.resume_wake.clone(),
            imported_from: origin,
            ..Changes::default()
        };
        if let Some(pid) = self.running(foreign).and_then(|session| session.pid) {
            let keep = Command::Keep {
                target: Some(pid.to_string()),
                changes: changes.into(),
            };
            return Ok(Step::Order(
                keep.into(),
                "Kept, in the conversation that it is running now.",
            ));
        }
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
        let files = process::config_dir(environment).context("HOME is not set")?;
        let spec = Spec {
            folder,
            wants_link: true,
            mode: foreign.mode,
            // A login shell's `PATH` may lack it.
            program: environment.find(program),
            config_dir: environment.get(CONFIG_DIR).map(|_| files.clone()),
            files,
            first_arguments: foreign.conversation.is_none().then(Vec::new),
            ..Spec::default()
        };
        let mut record = Record::new(spec, foreign.conversation.clone(), phase, false);
        changes.apply_to(&mut record);
        let creation = Creation {
            title: foreign.name.clone(),
            reuses: None,
            record: Ok(record),
            environment: None,
        };
        Ok(Step::Order(Command::Create(creation.into()).into(), detail))
    }

    /// Notes that the entry is now kept as this session, and returns its name.
    pub(crate) fn note(&mut self, foreign: &Foreign, session: SessionView) -> String {
        let is_taken = |name: &str| self.kept.iter().any(|kept| kept.name == name);
        let is_known =
            |kept: &Kept| kept.name == session.name && kept.conversation == session.conversation;
        // A dry run stores nothing, so the daemon can offer a name that an earlier entry would have
        // taken.
        let name = match is_taken(&session.name)
            && !(session.pid.is_some() && self.kept.iter().any(is_known))
        {
            true => free_name(&foreign.name, is_taken),
            false => session.name,
        };
        let origin = Some((foreign.from, foreign.name.clone()));
        self.kept.push(Kept {
            name: name.clone(),
            origin,
            folder: real_folder(foreign),
            conversation: session.conversation,
        });
        name
    }

    /// Only one session in both the entry's tmux session and its folder can be the one that it
    /// means.
    fn running(&self, foreign: &Foreign) -> Option<&SessionView> {
        let folder = real_folder(foreign);
        let mut found = self.sessions.iter().filter(|session| {
            session.tmux_session.as_ref() == Some(&foreign.name)
                && session.conversation.is_some()
                && session.cwd.as_deref() == folder.to_str()
        });
        found.next().filter(|_| found.next().is_none())
    }
}

fn real_folder(foreign: &Foreign) -> PathBuf {
    foreign
        .folder
        .canonicalize()
        .unwrap_or_else(|_| foreign.folder.clone())
}
