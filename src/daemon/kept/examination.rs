//! What the files that a record names say now.

use std::path::{Path, PathBuf};

use crate::claude::arguments::Arguments;
use crate::claude::transcript::{self, Opening};
use crate::claude::{path_arguments, startup_link, trust};
use crate::core::{Findings, Hindrance, Question, Record, Spec, Trouble};
use crate::host::Environment;
use crate::store;

pub(crate) fn examine(record: &Record) -> Findings {
    let is_resumable = is_resumable(record);
    Findings {
        is_resumable,
        has_config_folder: record.spec.files.is_dir(),
        hindrance: check(record, is_resumable, true).err(),
        supplied: read_env_file(&record.spec).unwrap_or_default(),
        questions: questions(&record.spec),
    }
}

fn questions(spec: &Spec) -> Vec<Question> {
    let will_ask =
        |folder: &Path| folder.is_dir() && trust::will_ask(folder, spec.preferences_folder());
    let trust = will_ask(&spec.folder).then_some(Question::Trust);
    let mut added = path_arguments::added_folders(&spec.arguments);
    added.retain(|folder| !folder.starts_with(&spec.folder) && will_ask(folder));
    let flag = Arguments::asking_flag(&spec.arguments).map(Question::Flag);
    trust
        .into_iter()
        .chain(added.into_iter().map(Question::AddedFolder))
        .chain(flag)
        .collect()
}

/// The program that `--command` gives by its path, if that has gone. Only the shell could find any
/// other.
fn missing_program(spec: &Spec) -> Option<PathBuf> {
    let program = shlex::split(spec.command.as_ref()?)?
        .into_iter()
        .find(|word| !word.contains('='))?;
    let is_path = program.starts_with(['/', '.'])
        && program.contains('/')
        && !program.contains(|ch| "$`*?[{;&|<>".contains(ch));
    Some(spec.folder.join(program)).filter(|path| is_path && !path.exists())
}

/// Whether its transcript has a message to resume from.
pub(super) fn is_resumable(record: &Record) -> bool {
    record
        .conversation
        .as_ref()
        .is_some_and(|id| transcript::opening(&record.spec.files, id) != Opening::Nothing)
}

/// Returns the arguments for any launch but the first, and what the session's `--env-file`
/// supplies.
pub(super) fn check(
    record: &Record,
    is_resumable: bool,
    is_asked: bool,
) -> Result<(Vec<String>, Environment), Hindrance> {
    let trouble = match record.trouble(is_asked) {
        _ if !record.spec.folder.is_dir() => Trouble::NoFolder,
        _ if record.had_message && !is_resumable => Trouble::NoTranscript,
        Some(trouble) => trouble,
        None => {
            let supplied = read_env_file(&record.spec)?;
            return Ok((launch_arguments(&record.spec)?, supplied));
        }
    };
    Err(Hindrance {
        trouble,
        detail: String::new(),
    })
}

pub(super) fn launch_arguments(spec: &Spec) -> Result<Vec<String>, Hindrance> {
    let hindrance = |trouble, path: PathBuf| Hindrance {
        trouble,
        detail: path.display().to_string(),
    };
    let arguments = path_arguments::anchor(&spec.arguments, &spec.folder, None);
    match path_arguments::first_missing(&arguments).or_else(|| missing_program(spec)) {
        Some(path) => Err(hindrance(Trouble::NoPath, path)),
        None if spec.wants_link => Ok(arguments),
        None => startup_link::turned_off(&arguments, &spec.files, &spec.folder)
            .map_err(|file| hindrance(Trouble::LinkWouldOpen, file)),
    }
}

fn read_env_file(spec: &Spec) -> Result<Environment, Hindrance> {
    let supplied = spec
        .env_file
        .as_deref()
        .map(store::read_env_file)
        .transpose();
    supplied
        .map(Option::unwrap_or_default)
        .map_err(|error| Hindrance {
            trouble: Trouble::BadEnvFile,
            detail: format!("{error:#}"),
        })
}
