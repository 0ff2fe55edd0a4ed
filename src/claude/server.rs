//! Server mode: `claude remote-control`, which starts a worker for each of the phone's sessions.
//! It has no session file, so one is made up from its pointer file and its workers' files.

use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use rustix::process::{Pid, getpgid};
use serde::Deserialize;

use super::arguments::Arguments;
use super::process::{Claude, command_line};
use super::session_file::{self, Driver, Loaded, SessionFile, Status};
use super::{Mode, timing};
use crate::host::{self, ProcessId};
use crate::store::read_up_to;

const POINTER: &str = "bridge-pointer.json";
pub(super) const ADDRESS: &str = "https://claude.ai/code?environment=";

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Server {
    /// Its address is made from this.
    pub environment: Option<String>,
    pub workers: Vec<Worker>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Worker {
    pub process: ProcessId,
    pub status: Option<Status>,
}

/// Only the first server in a folder writes one, and only if it starts with a session.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Pointer {
    pid: u32,
    environment_id: String,
}

impl Worker {
    /// One that has yet to say is about to run the message that it was started for.
    pub fn is_busy(self) -> bool {
        self.status.is_none_or(Status::is_in_turn)
    }
}

/// Returns `None` unless the process is a server.
pub(super) fn describe(claude: &Claude) -> Option<SessionFile> {
    let pid = claude.id.pid;
    let children = Some(pid)
        .filter(|&pid| is_server(pid))
        .map(host::children)?;
    // A wrapper of Claude Code's name has the same arguments.
    if children.iter().any(|&child| is_server(child)) {
        return None;
    }
    let children = children.into_iter().filter_map(host::process);
    let workers: Vec<Worker> = children
        .filter_map(|child| worker(&claude.config_dir, child.id))
        .collect();
    let folder = host::cwd(pid)?;
    let pointer = read_pointer(&project(&claude.config_dir, &folder))
        .filter(|pointer| pointer.pid == pid || Some(pointer.pid) == host::inner_pid(pid));
    let status = match () {
        () if workers.iter().any(|worker| worker.is_busy()) => Status::Busy,
        () if workers
            .iter()
            .any(|worker| worker.status == Some(Status::Shell)) =>
        {
            Status::Shell
        }
        () => Status::Idle,
    };
    let environment = pointer
        .map(|pointer| pointer.environment_id)
        .filter(|id| session_file::is_id(id));
    Some(SessionFile {
        cwd: Some(folder.to_string_lossy().into_owned()),
        driver: Driver::Server,
        status: Some(status),
        server: Some(Server {
            environment,
            workers,
        }),
        ..SessionFile::default()
    })
}

/// The server that this process works for, if it is a worker.
pub fn above(process: ProcessId) -> Option<ProcessId> {
    let parent = host::process(process.look_up()?.parent)?.id;
    is_server(parent.pid).then_some(parent)
}

/// The live servers that a pointer file names. This lists every project, so it is slow.
pub fn with_pointers(config_dir: &Path) -> impl Iterator<Item = ProcessId> + use<> {
    let projects = std::fs::read_dir(config_dir.join("projects"))
        .into_iter()
        .flatten()
        .flatten();
    let named = projects.filter_map(|project| host::process(read_pointer(&project.path())?.pid));
    named
        .map(|process| process.id)
        .filter(|id| is_server(id.pid))
}

/// A server that runs in this folder with these files. This reads every process, so it is slow.
pub fn in_folder(config_dir: &Path, folder: &Path) -> Option<ProcessId> {
    let is_it = |claude: &Claude| {
        claude.config_dir == config_dir && host::cwd(claude.id.pid).as_deref() == Some(folder)
    };
    let servers = host::own_processes()
        .into_iter()
        .filter(|&pid| is_server(pid));
    servers
        .filter_map(|pid| Claude::assume(host::process(pid)?.id))
        .find(is_it)
        .map(|claude| claude.id)
}

/// The workers that have outlived this server. Each was seen as its child, or is a worker with no
/// server in the process group that it led.
pub fn orphans(config_dir: &Path, server: ProcessId, seen: &[ProcessId]) -> Vec<Worker> {
    let group = |id: ProcessId| {
        getpgid(Pid::from_raw(id.pid.try_into().ok()?))
            .ok()?
            .as_raw_pid()
            .try_into()
            .ok()
    };
    let was_unseen = |id: &ProcessId| {
        !seen.contains(id) && group(*id) == Some(server.pid) && id.start >= server.start
    };
    if server.look_up().is_some() {
        return Vec::new();
    }
    let alive = seen.iter().copied().filter(|id| id.look_up().is_some());
    let candidates = alive.chain(session_file::owners(config_dir).filter(was_unseen));
    candidates
        .filter(|&id| above(id).is_none())
        .filter_map(|id| worker(config_dir, id))
        .collect()
}

/// Ctrl+C and SIGTERM end a server alike, but only the key is read from its terminal. `read_at` is
/// that terminal's access time.
pub fn may_have_read_ctrl_c(
    read_at: SystemTime,
    started_at: SystemTime,
    ended_at: SystemTime,
) -> bool {
    // Linux moves that time only when 8 s have begun since, and a new terminal has its own start.
    const COARSENESS: Duration = Duration::from_secs(8);
    let may_be_later =
        read_at > started_at + timing::LANDED || ended_at < read_at + COARSENESS + timing::LANDED;
    may_be_later && ended_at < read_at + timing::SERVER_EXIT
}

/// Its arguments without those that would have it serve one session and then exit.
pub fn lasting_arguments(words: &[String]) -> Vec<String> {
    let (mut words, mut lasting) = (words.iter(), Vec::new());
    while let Some(word) = words.next() {
        match word.as_str() {
            "--session-id" => _ = words.next(),
            "--continue" | "-c" => {}
            _ if word.starts_with("--session-id=") => {}
            _ => lasting.push(word.clone()),
        }
    }
    lasting
}

/// The owner's own arguments come before the title and the mode.
pub fn command_line_of(arguments: &[String], title: &str, mode: Option<Mode>) -> Vec<String> {
    let own = Arguments::parse(arguments);
    let name = (own.name.is_none() && !title.is_empty()).then(|| format!("--name={title}"));
    let mode = mode
        .filter(|_| own.mode.is_none())
        .into_iter()
        .flat_map(Mode::flag);
    arguments.iter().cloned().chain(name).chain(mode).collect()
}

fn is_server(pid: u32) -> bool {
    command_line(pid).is_some_and(|(words, is_named)| is_named && Arguments::is_server(&words))
}

fn worker(config_dir: &Path, process: ProcessId) -> Option<Worker> {
    command_line(process.pid)?
        .0
        .iter()
        .find(|word| *word == "--sdk-url")?;
    let status = match session_file::load(config_dir, process) {
        Loaded::File(file) => file.status,
        Loaded::Torn | Loaded::Missing => None,
    };
    Some(Worker { process, status })
}

fn project(config_dir: &Path, folder: &Path) -> PathBuf {
    let name = folder
        .to_string_lossy()
        .replace(|ch: char| !ch.is_ascii_alphanumeric(), "-");
    config_dir.join("projects").join(name)
}

fn read_pointer(project: &Path) -> Option<Pointer> {
    serde_json::from_slice(&read_up_to(&project.join(POINTER), 1).ok()?).ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn words(line: &str) -> Vec<String> {
        line.split(' ').map(Into::into).collect()
    }

    #[test]
    fn a_relaunch_is_plain_and_keeps_the_owners_name_and_mode() {
        let lasting = lasting_arguments(&words(
            "rc -c --session-id x --name a --session-id=y --permission-mode plan",
        ));
        assert_eq!(
            command_line_of(&lasting, "b", Some(Mode::Auto)),
            words("rc --name a --permission-mode plan")
        );
        assert_eq!(
            command_line_of(&words("rc"), "-b", Some(Mode::Plan)),
            words("rc --name=-b --permission-mode plan")
        );
    }

    #[test]
    fn only_a_terminal_that_was_read_near_the_end_can_have_carried_ctrl_c() {
        let at = |seconds| SystemTime::UNIX_EPOCH + Duration::from_secs(seconds);
        for (read, ended, expected) in [
            (100, 105, true),
            (100, 120, false),
            (500, 501, true),
            (500, 530, true),
            (500, 600, false),
        ] {
            assert_eq!(
                may_have_read_ctrl_c(at(read), at(100), at(ended)),
                expected,
                "{read} {ended}"
            );
        }
    }
}
