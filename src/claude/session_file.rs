//! `sessions/<pid>.json`, which Claude Code rewrites as its state changes. It is undocumented, so
//! every field is optional and read on its own. Its `name` is not read, because Claude Code can
//! make that from the conversation. The files beside it hold secrets and are never opened.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use jiff::civil::DateTime;
use jiff::tz::Offset;
use serde_json::Value;

use super::server::{ADDRESS, Server};
use crate::host::{self, ProcessId};

const MAX_BYTES: u64 = 1 << 20;
/// A file that still does not parse after this long is not being rewritten.
const REWRITE_TIME: Duration = Duration::from_secs(2);
/// `ps` gives a start time in whole seconds.
const START_TOLERANCE: Duration = Duration::from_secs(2);

#[derive(Clone, Debug, Default, PartialEq)]
pub struct SessionFile {
    pub conversation: Option<String>,
    pub cwd: Option<String>,
    pub version: Option<String>,
    pub started: Option<SystemTime>,
    /// What `claude stop` calls a background session.
    pub job: Option<String>,
    pub driver: Driver,
    /// It is a background session that no terminal shows now.
    pub is_unwatched: bool,
    pub status: Option<Status>,
    pub bridge: Bridge,
    /// Only the file that we make up for a server has this.
    pub server: Option<Server>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Driver {
    /// The only kind that takes keys.
    #[default]
    Terminal,
    Background,
    /// A desktop app or an editor.
    App,
    /// The SDK, or a spare process that waits for work.
    Program,
    /// It is `claude remote-control`, whose status is that of its busiest worker.
    Server,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Status {
    Idle,
    /// Idle, with a shell running in the background.
    Shell,
    Busy,
    Waiting {
        on_panel: bool,
    },
}

/// The remote session that this one is tied to. An association, not a health check.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Bridge {
    /// The link was never on, or the field has changed shape.
    #[default]
    Unstated,
    Set(String),
    /// Turned off, or failed and wound down.
    Cleared,
}

pub enum Loaded {
    File(SessionFile),
    /// Caught in the middle of a rewrite.
    Torn,
    Missing,
}

pub fn folder(config_dir: &Path) -> PathBuf {
    config_dir.join("sessions")
}

/// The process that a file in the folder belongs to.
pub fn pid_of(path: &Path) -> Option<u32> {
    path.file_name()?
        .to_str()?
        .strip_suffix(".json")?
        .parse()
        .ok()
}

/// Those that have a file in the folder, dead or alive.
pub fn pids(config_dir: &Path) -> impl Iterator<Item = u32> + use<> {
    std::fs::read_dir(folder(config_dir))
        .into_iter()
        .flatten()
        .flatten()
        .filter_map(|file| pid_of(&file.path()))
}

/// The live processes that have those pids. Only [`load`] can say whether a file is that process's.
pub fn owners(config_dir: &Path) -> impl Iterator<Item = ProcessId> + use<> {
    pids(config_dir).filter_map(|pid| Some(host::process(pid)?.id))
}

/// Each of them with its file.
pub fn all(config_dir: &Path) -> impl Iterator<Item = (ProcessId, SessionFile)> {
    owners(config_dir).filter_map(|id| {
        if let Loaded::File(file) = load(config_dir, id) {
            Some((id, file))
        } else {
            None
        }
    })
}

/// The background session that this process's conversation has moved to, through the agents view.
pub fn moved_to(config_dir: &Path, process: ProcessId) -> Option<ProcessId> {
    let json = read_json(&open(config_dir, process)?)?;
    let job = json["parkedJobId"].as_str()?;
    let is_it =
        |file: &SessionFile| file.driver == Driver::Background && file.job.as_deref() == Some(job);
    all(config_dir)
        .find(|(_, file)| is_it(file))
        .map(|(id, _)| id)
}

/// When the process's file was last written, which costs less to find out than what it says.
pub fn written_at(config_dir: &Path, pid: u32) -> Option<SystemTime> {
    path(config_dir, pid).metadata().ok()?.modified().ok()
}

fn path(config_dir: &Path, pid: u32) -> PathBuf {
    folder(config_dir).join(format!("{pid}.json"))
}

fn open(config_dir: &Path, process: ProcessId) -> Option<File> {
    let open = |pid| File::open(path(config_dir, pid)).ok();
    open(process.pid).or_else(|| open(host::inner_pid(process.pid)?))
}

pub fn load(config_dir: &Path, process: ProcessId) -> Loaded {
    let Some(file) = open(config_dir, process) else {
        return Loaded::Missing;
    };
    let age = || file.metadata().ok()?.modified().ok()?.elapsed().ok();
    match read_json(&file) {
        Some(json) => parse(&json, process).map_or(Loaded::Missing, Loaded::File),
        None if age().is_none_or(|age| age < REWRITE_TIME) => Loaded::Torn,
        None => Loaded::Missing,
    }
}

fn read_json(file: &File) -> Option<Value> {
    let mut bytes = Vec::new();
    file.take(MAX_BYTES).read_to_end(&mut bytes).ok()?;
    serde_json::from_slice(&bytes).ok()
}

/// A crash leaves the file behind, and pids are reused. `ticks` and `start` say when the pid's
/// present owner started.
fn is_left_over(
    json: &Value,
    ticks: Option<u64>,
    start: Option<SystemTime>,
    is_named_claude: impl FnOnce() -> bool,
) -> bool {
    let is_well_before =
        |a: SystemTime, b: SystemTime| b.duration_since(a).is_ok_and(|gap| gap > START_TOLERANCE);
    let is_older_than_process = started_at(json)
        .zip(start)
        .is_some_and(|(file, start)| is_well_before(file, start));
    let stated = &json["procStart"];
    match stated
        .as_u64()
        .or_else(|| stated.as_str()?.parse().ok())
        .zip(ticks)
    {
        Some((stated, ticks)) if stated != ticks => true,
        // Either another boot gave the same ticks, or the clock has been set forward under a live
        // session.
        Some(_) => is_older_than_process && !is_named_claude(),
        None => {
            let dates = stated.as_str().and_then(parse_ps_date).zip(start);
            is_older_than_process
                || dates.is_some_and(|(a, b)| is_well_before(a, b) || is_well_before(b, a))
        }
    }
}

/// A Mac's `procStart`, such as `Mon Oct 12 16:51:58 2026`, which is in UTC.
fn parse_ps_date(text: &str) -> Option<SystemTime> {
    let without_weekday = text
        .split_whitespace()
        .skip(1)
        .collect::<Vec<_>>()
        .join(" ");
    let time = Offset::UTC
        .to_timestamp(DateTime::strptime("%b %d %H:%M:%S %Y", without_weekday).ok()?)
        .ok()?;
    SystemTime::UNIX_EPOCH.checked_add(Duration::from_secs(time.as_second().try_into().ok()?))
}

fn started_at(json: &Value) -> Option<SystemTime> {
    SystemTime::UNIX_EPOCH.checked_add(Duration::from_millis(json["startedAt"].as_u64()?))
}

fn parse(json: &Value, process: ProcessId) -> Option<SessionFile> {
    let text = |key: &str| json.get(key).and_then(Value::as_str);
    // Once the session has moved to the background, this file stands still while the pane goes on
    // showing it.
    let is_parked = text("parkedJobId").is_some();
    let is_named_claude =
        || super::process::command_line(process.pid).is_some_and(|(_, is_named)| is_named);
    if !json.is_object()
        || is_parked
        || is_left_over(
            json,
            process.start_ticks(),
            process.start_time(),
            is_named_claude,
        )
    {
        return None;
    }
    Some(SessionFile {
        conversation: text("sessionId").filter(|id| is_id(id)).map(Into::into),
        cwd: text("cwd").map(Into::into),
        version: text("version").map(Into::into),
        started: started_at(json),
        job: text("jobId")
            .filter(|id| is_id(id) && !id.starts_with('-'))
            .map(Into::into),
        is_unwatched: json["unwatched"] == true,
        driver: match (
            text("kind").unwrap_or("interactive"),
            text("entrypoint").unwrap_or("cli"),
        ) {
            ("interactive", "cli") => Driver::Terminal,
            ("bg", _) if json["spare"] != true => Driver::Background,
            ("interactive", entrypoint) if entrypoint.starts_with("claude-") => Driver::App,
            _ => Driver::Program,
        },
        status: text("status").and_then(|status| match status {
            "idle" => Some(Status::Idle),
            "shell" => Some(Status::Shell),
            "busy" => Some(Status::Busy),
            "waiting" => Some(Status::Waiting {
                on_panel: text("waitingFor").is_none_or(|what| what == "dialog open"),
            }),
            _ => None,
        }),
        bridge: match json.get("bridgeSessionId") {
            Some(Value::Null) => Bridge::Cleared,
            Some(Value::String(id)) if is_id(id) => Bridge::Set(id.clone()),
            _ => Bridge::Unstated,
        },
        server: None,
    })
}

/// The numbers that a version starts with, in an order that compares.
pub fn release(version: &str) -> Vec<u32> {
    version
        .trim()
        .split(['.', ' '])
        .map_while(|part| part.parse().ok())
        .collect()
}

/// When the sign-in last changed, where it is kept in a file. That file is never opened.
pub fn signed_in_at(config_dir: &Path) -> Option<SystemTime> {
    config_dir
        .join(".credentials.json")
        .metadata()
        .ok()?
        .modified()
        .ok()
}

/// Ids go into paths and addresses.
pub(super) fn is_id(text: &str) -> bool {
    !text.is_empty()
        && text
            .bytes()
            .all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte))
}

impl Status {
    /// A question to the owner is part of its turn, and a menu is not.
    pub fn is_in_turn(self) -> bool {
        matches!(self, Self::Busy | Self::Waiting { on_panel: false })
    }
}

impl SessionFile {
    /// 2.1.220 shows a failure in the footer for some seconds, and nowhere else. 2.1.232 writes it
    /// to the transcript.
    pub fn records_failures(&self) -> bool {
        self.version
            .as_deref()
            .is_some_and(|version| release(version) >= vec![2, 1, 232])
    }

    pub fn url(&self) -> Option<String> {
        match &self.bridge {
            Bridge::Set(id) => Some(format!("https://claude.ai/code/{id}")),
            _ => Some(format!(
                "{ADDRESS}{}",
                self.server.as_ref()?.environment.as_ref()?
            )),
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    const PROCESS: ProcessId = ProcessId { pid: 7, start: 500 };

    fn read(json: Value) -> SessionFile {
        parse(&json, PROCESS).unwrap()
    }

    /// Only Linux counts ticks.
    #[test]
    #[cfg(target_os = "linux")]
    fn a_reused_pid_does_not_own_the_file_of_a_dead_session() {
        let (dir, us) = (
            tempfile::tempdir().unwrap(),
            host::process(std::process::id()).unwrap().id,
        );
        std::fs::create_dir(folder(dir.path())).unwrap();
        let owners_with = |contents: String| {
            std::fs::write(
                folder(dir.path()).join(format!("{}.json", us.pid)),
                contents,
            )
            .unwrap();
            all(dir.path()).map(|(id, _)| id).collect::<Vec<_>>()
        };
        assert_eq!(
            owners_with(format!(r#"{{"procStart":"{}"}}"#, us.start - 1)),
            []
        );
        assert_eq!(
            owners_with(format!(r#"{{"procStart":"{}"}}"#, us.start)),
            [us]
        );
    }

    #[test]
    #[cfg(target_os = "linux")]
    fn a_file_that_an_earlier_process_with_this_pid_left_is_not_this_ones() {
        let is_its = |start| parse(&json!({"procStart": start}), PROCESS).is_some();
        assert_eq!(
            [json!(500), json!("500"), json!(499), json!("499")].map(is_its),
            [true, true, false, false]
        );
    }

    #[test]
    fn a_macs_file_belongs_only_to_the_process_that_started_when_it_says() {
        let is_its = |file: &Value, start| {
            !is_left_over(file, None, humantime::parse_rfc3339(start).ok(), || true)
        };
        let dated = json!({"procStart": "Mon Oct  5 16:51:58 2026"});
        let starts = [
            "2026-10-05T16:51:58.9Z",
            "2026-10-05T16:52:30Z",
            "2026-10-05T16:51:30Z",
        ];
        assert_eq!(
            starts.map(|start| is_its(&dated, start)),
            [true, false, false]
        );
        // One second after that start. A process can be older than its session, and never younger.
        for start in [
            Value::Null,
            json!("lun.  5 oct. 16:51:58 2026"),
            json!("500"),
        ] {
            let file = json!({"procStart": start, "startedAt": 1_791_219_119_000_u64});
            assert_eq!(
                starts.map(|start| is_its(&file, start)),
                [true, false, true],
                "{file}"
            );
        }
    }

    #[test]
    fn the_same_ticks_at_an_earlier_time_pass_only_for_claude_code_itself() {
        let (file, now) = (
            json!({"procStart": "500", "startedAt": 1000}),
            Some(SystemTime::now()),
        );
        assert_eq!(
            [true, false].map(|is_claude| is_left_over(&file, Some(500), now, || is_claude)),
            [false, true]
        );
    }

    #[test]
    fn only_an_interactive_session_in_a_terminal_takes_keys() {
        for (kind, entrypoint, driver) in [
            ("interactive", "cli", Driver::Terminal),
            ("interactive", "claude-desktop", Driver::App),
            ("interactive", "claude-vscode", Driver::App),
            ("interactive", "sdk-ts", Driver::Program),
            ("bg", "cli", Driver::Background),
            ("novel", "cli", Driver::Program),
        ] {
            assert_eq!(
                read(json!({"kind": kind, "entrypoint": entrypoint})).driver,
                driver
            );
        }
    }

    #[test]
    fn only_a_plain_dialog_counts_as_a_panel() {
        let status = |status, what| read(json!({"status": status, "waitingFor": what})).status;
        assert_eq!(
            status("waiting", "dialog open"),
            Some(Status::Waiting { on_panel: true })
        );
        for what in [
            "permission prompt",
            "input needed",
            "sandbox request",
            "worker request",
        ] {
            assert_eq!(
                status("waiting", what),
                Some(Status::Waiting { on_panel: false })
            );
        }
        assert_eq!(
            ["idle", "shell", "busy", "novel"].map(|name| status(name, "")),
            [
                Some(Status::Idle),
                Some(Status::Shell),
                Some(Status::Busy),
                None
            ]
        );
    }

    #[test]
    fn a_field_that_is_absent_or_has_changed_shape_says_nothing() {
        let odd = json!({"sessionId": "../x", "status": 1, "bridgeSessionId": {}, "startedAt": "now", "cwd": []});
        assert_eq!(
            [read(json!({})), read(odd)],
            [SessionFile::default(), SessionFile::default()]
        );
        let bridge = |id| read(json!({"bridgeSessionId": id})).bridge;
        assert_eq!(
            [bridge(Value::Null), bridge(json!("session_1"))],
            [Bridge::Cleared, Bridge::Set("session_1".into())]
        );
    }

    #[test]
    fn half_a_file_is_a_rewrite_only_while_it_is_new() {
        let dir = tempfile::tempdir().unwrap();
        let path = folder(dir.path()).join("7.json");
        std::fs::create_dir(folder(dir.path())).unwrap();
        std::fs::write(&path, r#"{"status": "id"#).unwrap();
        let (minute, file) = (Duration::from_secs(60), File::open(path).unwrap());
        // A time that is still to come stays new however slowly this runs.
        for (modified, is_torn) in [
            (SystemTime::now() + minute, true),
            (SystemTime::now() - minute, false),
        ] {
            file.set_modified(modified).unwrap();
            assert_eq!(matches!(load(dir.path(), PROCESS), Loaded::Torn), is_torn);
        }
    }
}
