//! What the owner can change in a kept session without ending it.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::{Record, Rival};
use crate::claude::Mode;
use crate::claude::arguments::Arguments;

/// `None` leaves a part as it is.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Changes {
    /// It is a slug already.
    pub name: Option<String>,
    pub title: Option<String>,
    pub mode: Option<Mode>,
    /// These hold for every launch, and their paths are absolute.
    pub arguments: Option<Vec<String>>,
    pub wake: Option<String>,
    pub resume_wake: Option<String>,
    pub restarts_always: Option<bool>,
    pub command: Option<String>,
    /// The path is absolute.
    pub env_file: Option<PathBuf>,
    pub auto_continue: Option<bool>,
    /// These go back to their defaults.
    pub cleared: Vec<Part>,
    pub imported_from: Option<(Rival, String)>,
}

/// One thing about a kept session that its owner chooses.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, clap::ValueEnum)]
pub enum Part {
    Title,
    /// It follows the running session, and so has no default to go back to.
    #[value(skip)]
    Mode,
    Arguments,
    Wake,
    ResumeWake,
    Restart,
    Command,
    EnvFile,
    AutoContinue,
}

/// What some changes came to. A part that was given the value it had is left out.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Edit {
    pub former_name: Option<String>,
    pub parts: Vec<Part>,
}

impl Part {
    /// Whether a process that is running goes on without it.
    pub fn awaits_launch(self) -> bool {
        !matches!(self, Self::Restart | Self::AutoContinue)
    }
}

impl Changes {
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    /// The parts that are given a value.
    pub fn given(&self) -> impl Iterator<Item = Part> {
        [
            (Part::Title, self.title.is_some()),
            (Part::Mode, self.mode.is_some()),
            (Part::Arguments, self.arguments.is_some()),
            (Part::Wake, self.wake.is_some()),
            (Part::ResumeWake, self.resume_wake.is_some()),
            (Part::Restart, self.restarts_always.is_some()),
            (Part::Command, self.command.is_some()),
            (Part::EnvFile, self.env_file.is_some()),
            (Part::AutoContinue, self.auto_continue.is_some()),
        ]
        .into_iter()
        .filter_map(|(part, is_given)| is_given.then_some(part))
    }

    /// Whether a session of this kind can take them.
    pub(super) fn suit(&self, is_server: bool) -> bool {
        match is_server {
            true => self.wake.is_none() && self.resume_wake.is_none(),
            false => !self.arguments.as_deref().is_some_and(Arguments::is_server),
        }
    }

    /// Changes all but the name, which is not in the record. Returns the parts that now differ.
    pub fn apply_to(&self, record: &mut Record) -> Vec<Part> {
        let (new, spec) = (self.clone(), &mut record.spec);
        let mut setter = Setter {
            cleared: &self.cleared,
            changed: Vec::new(),
        };
        setter.set(Part::Title, &mut spec.title, new.title);
        let mut mode = spec.next_mode.or(spec.mode);
        if setter.set(Part::Mode, &mut mode, new.mode.map(Some)) {
            spec.next_mode = mode;
        }
        if setter.set(Part::Arguments, &mut spec.arguments, new.arguments)
            && let Some(first) = &mut spec.first_arguments
        {
            first.clone_from(&spec.arguments);
        }
        setter.set(Part::Wake, &mut spec.wake, new.wake.map(Some));
        setter.set(
            Part::ResumeWake,
            &mut spec.resume_wake,
            new.resume_wake.map(Some),
        );
        let restarts_always = &mut record.life.lifecycle.restarts_always;
        setter.set(Part::Restart, restarts_always, new.restarts_always);
        // The same command is given again once its script has been corrected.
        if setter.set(Part::Command, &mut spec.command, new.command.map(Some))
            || self.command.is_some()
        {
            spec.command_may_sign_in = spec.command.is_some();
            spec.command_drops_arguments = false;
        }
        setter.set(Part::EnvFile, &mut spec.env_file, new.env_file.map(Some));
        setter.set(
            Part::AutoContinue,
            &mut spec.auto_continue,
            new.auto_continue.map(Some),
        );
        record.imported_from = new.imported_from.or(record.imported_from.take());
        setter.changed
    }
}

struct Setter<'a> {
    cleared: &'a [Part],
    changed: Vec<Part>,
}

impl Setter<'_> {
    /// Returns whether the value has changed.
    fn set<T: Default + PartialEq>(&mut self, part: Part, value: &mut T, given: Option<T>) -> bool {
        let new = given.or_else(|| self.cleared.contains(&part).then(T::default));
        let Some(new) = new.filter(|new| new != value) else {
            return false;
        };
        *value = new;
        self.changed.push(part);
        true
    }
}
