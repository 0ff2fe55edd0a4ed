//! Follows a conversation's transcript for the entries about the link, which quoted text cannot
//! imitate.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use memchr::memmem;
use serde::Deserialize;

use super::{Cause, LastTurn, LastTurnReader, LinkEvent, Mode, RecordedMode};

/// A transcript holds whole request bodies, so no more than this much of its end is read at once.
const MAX_CATCH_UP: u64 = 32 << 20;
/// The entries that matter are under a kilobyte.
const MAX_ENTRY: u64 = 16 << 10;
const CLEAR_ENTRY: &[u8] = b"\"content\":\"<command-name>/clear<";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Entry {
    pub event: LinkEvent,
    pub at: Option<SystemTime>,
}

/// How a conversation stood when its process ended.
#[derive(Default)]
pub struct Ending {
    pub conversation: String,
    pub last_entry: Option<Entry>,
    pub mode: Option<RecordedMode>,
    pub prompted_at: Option<SystemTime>,
    /// Its last line was a command to quit, submitted then.
    pub quit_at: Option<SystemTime>,
    pub last_turn: LastTurn,
}

impl Entry {
    /// What an earlier process wrote says nothing of the one that started then, except that the
    /// owner wanted the link off.
    pub fn unless_inherited(self, started: Option<SystemTime>) -> Option<Self> {
        let is_inherited = self
            .at
            .zip(started)
            .is_some_and(|(at, started)| at < started);
        (self.event == LinkEvent::TurnedOff || !is_inherited).then_some(self)
    }
}

impl Ending {
    pub fn read(config_dir: &Path, conversation: String) -> Self {
        let transcript = Transcript::read(config_dir, &conversation);
        Self {
            last_turn: LastTurnReader::new(&conversation)
                .read(config_dir)
                .unwrap_or_default(),
            last_entry: transcript.last,
            mode: transcript.mode(),
            prompted_at: transcript.prompted_at,
            quit_at: super::history::quit_at(config_dir, &conversation),
            conversation,
        }
    }
}

pub struct Transcript {
    config_dir: PathBuf,
    conversation: String,
    path: Option<PathBuf>,
    /// The bytes before this have been read.
    offset: u64,
    last: Option<Entry>,
    /// With whether a prompt's entry gave it.
    mode: Option<(Mode, bool)>,
    prompted_at: Option<SystemTime>,
    messages: u64,
    bridge: Option<String>,
    cleared_into_at: Option<SystemTime>,
    follows_command: bool,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Line {
    r#type: String,
    subtype: Option<String>,
    content: Option<String>,
    timestamp: Option<String>,
    bridge_session_id: Option<String>,
    permission_mode: Option<String>,
    #[serde(default)]
    is_sidechain: bool,
    #[serde(default)]
    is_meta: bool,
}

/// A long folder name is cut and hashed, so the place cannot be derived from the working directory.
pub(super) fn find(config_dir: &Path, conversation: &str) -> Option<PathBuf> {
    let folders = fs::read_dir(config_dir.join("projects")).ok()?.flatten();
    folders
        .map(|folder| folder.path().join(format!("{conversation}.jsonl")))
        .find(|path| path.is_file())
}

/// Whether no other conversation of its folder was written to later, so that `--continue` opens it.
pub fn is_latest(config_dir: &Path, conversation: &str) -> bool {
    let written = |path: &Path| path.metadata().and_then(|file| file.modified()).ok();
    find(config_dir, conversation).is_some_and(|own| {
        let folder = own.parent().and_then(|folder| fs::read_dir(folder).ok());
        let others = folder
            .into_iter()
            .flatten()
            .flatten()
            .map(|file| file.path());
        others
            .filter(|other| other.extension() == own.extension())
            .all(|other| written(&other) <= written(&own))
    })
}

/// How a conversation began.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Opening {
    /// There is no transcript, or no message in it.
    Nothing,
    Message,
    ScheduledTask,
}

pub fn opening(config_dir: &Path, conversation: &str) -> Opening {
    let Some(path) = find(config_dir, conversation) else {
        return Opening::Nothing;
    };
    // A file that cannot be read may hold anything, and must not be taken for empty.
    let Ok(file) = File::open(path) else {
        return Opening::Message;
    };
    let mut lines = BufReader::new(file.take(MAX_CATCH_UP))
        .split(b'\n')
        .map_while(Result::ok);
    match lines.find(|line| memmem::find(line, b"\"type\":\"user\"").is_some()) {
        Some(line) if memmem::find(&line, b"\"<scheduled-task").is_some() => Opening::ScheduledTask,
        Some(_) => Opening::Message,
        None => Opening::Nothing,
    }
}

impl Transcript {
    pub fn new(config_dir: &Path, conversation: &str) -> Self {
        let (config_dir, conversation) = (config_dir.into(), conversation.into());
        Self {
            config_dir,
            conversation,
            path: None,
            offset: 0,
            last: None,
            mode: None,
            prompted_at: None,
            messages: 0,
            bridge: None,
            cleared_into_at: None,
            follows_command: false,
        }
    }

    /// As it stands now, for a caller that does not follow it.
    pub fn read(config_dir: &Path, conversation: &str) -> Self {
        let mut transcript = Self::new(config_dir, conversation);
        transcript.last_entry();
        transcript
    }

    pub fn conversation(&self) -> &str {
        &self.conversation
    }

    /// As of the last read.
    pub fn mode(&self) -> Option<RecordedMode> {
        let ((mode, is_of_prompt), earliest) = (
            self.mode?,
            self.prompted_at.unwrap_or(SystemTime::UNIX_EPOCH),
        );
        let written_at = || self.path.as_ref()?.metadata().ok()?.modified().ok();
        let latest = if is_of_prompt {
            self.prompted_at
        } else {
            written_at()
        };
        Some(RecordedMode {
            mode,
            earliest,
            latest: latest.unwrap_or_else(SystemTime::now),
        })
    }

    /// When the last prompt was sent, from the terminal or the phone, as of the last read.
    pub fn prompted_at(&self) -> Option<SystemTime> {
        self.prompted_at
    }

    /// The last remote session that it was tied to, as of the last read.
    pub fn bridge(&self) -> Option<&str> {
        self.bridge.as_deref()
    }

    /// When a `/clear` began it, as of the last read.
    pub fn cleared_into_at(&self) -> Option<SystemTime> {
        self.cleared_into_at
    }

    /// How many messages and tool results have been read. Each retry of a request writes other
    /// entries.
    pub fn messages(&self) -> u64 {
        self.messages
    }

    /// The last entry about the link, after reading what was appended since the last call.
    pub fn last_entry(&mut self) -> Option<Entry> {
        if self.catch_up().is_err() {
            self.path = None;
        }
        self.last
    }

    fn catch_up(&mut self) -> io::Result<()> {
        if self.path.is_none() {
            self.path = find(&self.config_dir, &self.conversation);
        }
        let mut file = File::open(self.path.as_ref().ok_or(io::ErrorKind::NotFound)?)?;
        let len = file.metadata()?.len();
        if len < self.offset || len - self.offset > MAX_CATCH_UP {
            // What we knew may be overruled in the part that we skip.
            (self.offset, self.last) = (len.saturating_sub(MAX_CATCH_UP), None);
        }
        file.seek(SeekFrom::Start(self.offset))?;
        let mut reader = BufReader::with_capacity(64 << 10, file.take(len - self.offset));
        let mut line = Vec::new();
        loop {
            line.clear();
            let mut read = reader
                .by_ref()
                .take(MAX_ENTRY)
                .read_until(b'\n', &mut line)? as u64;
            // A prompt has its mode after its text, however long that is.
            if !line.ends_with(b"\n") && memmem::find(&line, b"\"type\":\"user\"").is_some() {
                read += reader.read_until(b'\n', &mut line)? as u64;
                if !line.ends_with(b"\n") {
                    return Ok(());
                }
            }
            if line.ends_with(b"\n") || read == MAX_ENTRY {
                let is_message = [&b"\"type\":\"user\""[..], b"\"type\":\"message\""]
                    .iter()
                    .any(|kind| memmem::find(&line, kind).is_some());
                self.messages += u64::from(is_message);
            }
            if line.ends_with(b"\n") {
                self.offset += read;
                self.note(&line);
            } else if read == MAX_ENTRY {
                // The rest of a long line, should it still be on its way, will not parse.
                self.offset += read + reader.skip_until(b'\n')? as u64;
            } else {
                return Ok(());
            }
        }
    }

    fn note(&mut self, line: &[u8]) {
        if [
            &b"\"system\""[..],
            b"\"bridge-session\"",
            b"\"permissionMode\"",
            CLEAR_ENTRY,
        ]
        .iter()
        .all(|kind| memmem::find(line, kind).is_none())
        {
            return;
        }
        let is_clear = memmem::find(line, CLEAR_ENTRY).is_some();
        let Ok(line) = serde_json::from_slice::<Line>(line) else {
            return;
        };
        self.bridge = line
            .bridge_session_id
            .clone()
            .filter(|id| !id.is_empty())
            .or(self.bridge.take());
        let at = line
            .timestamp
            .as_ref()
            .and_then(|time| humantime::parse_rfc3339(time).ok());
        self.cleared_into_at = self.cleared_into_at.or(at.filter(|_| is_clear));
        let is_prompt = line.r#type == "user";
        if line.permission_mode.is_some()
            && !line.is_sidechain
            && (is_prompt || line.r#type == "permission-mode")
        {
            // A mode that we do not know must not leave an earlier, stronger one in force.
            self.mode = Some((
                line.permission_mode
                    .as_deref()
                    .and_then(Mode::named)
                    .unwrap_or(Mode::Default),
                is_prompt,
            ));
            self.prompted_at = at
                .filter(|_| is_prompt && !line.is_meta)
                .or(self.prompted_at);
        }
        if let Some(event) = self.event(&line) {
            self.last = Some(Entry { event, at });
        }
    }

    fn event(&mut self, line: &Line) -> Option<LinkEvent> {
        let content = line.content.as_deref().unwrap_or_default();
        let last = self.last.map(|entry| entry.event);
        match (line.r#type.as_str(), line.subtype.as_deref()) {
            // This entry is written again at odd moments, a failure's wind-down among them. Only a
            // change is news.
            ("bridge-session", _) => match (line.bridge_session_id.as_deref()?, last) {
                ("", Some(LinkEvent::TurnedOff)) => None,
                ("", _) => Some(LinkEvent::TurnedOff),
                (_, None | Some(LinkEvent::TurnedOff)) => Some(LinkEvent::Connected),
                _ => None,
            },
            ("system", Some("bridge_status")) => Some(LinkEvent::Connected),
            ("system", Some("local_command")) => {
                let is_command = content.starts_with("<command-name>/remote-control<");
                let is_its_output = std::mem::replace(&mut self.follows_command, is_command);
                let turned_off = content.contains(">Remote Control disconnected.<");
                match (is_its_output, turned_off) {
                    (true, true) => Some(LinkEvent::TurnedOff),
                    // The command can be declined, so only a new link ends the owner's Disconnect.
                    (true, false) if last != Some(LinkEvent::TurnedOff) => {
                        Some(LinkEvent::after_command(content))
                    }
                    _ => None,
                }
            }
            ("system", _) => Cause::of_notice(content).map(LinkEvent::Failed),
            _ => None,
        }
    }
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use serde_json::json;

    use super::*;

    const NOTICE: &str = "Remote Control disconnected — session not found on server — run /remote-control to reconnect";

    fn transcript() -> (tempfile::TempDir, File, Transcript) {
        let dir = tempfile::tempdir().unwrap();
        fs::create_dir_all(dir.path().join("projects/p")).unwrap();
        let file = File::create(dir.path().join("projects/p/c.jsonl")).unwrap();
        let transcript = Transcript::new(dir.path(), "c");
        (dir, file, transcript)
    }

    #[test]
    fn follows_a_failure_a_rearm_and_the_owners_disconnect() {
        let (_dir, mut file, mut transcript) = transcript();
        let bridge = |id| json!({"type": "bridge-session", "bridgeSessionId": id});
        let system =
            |subtype, content| json!({"type": "system", "subtype": subtype, "content": content});
        let command = system(
            "local_command",
            "<command-name>/remote-control</command-name>",
        );
        let failed = LinkEvent::Failed(Cause::Server);
        for (line, expected) in [
            (bridge("cse_1"), LinkEvent::Connected),
            (system("informational", NOTICE), failed),
            (bridge("cse_1"), failed),
            (command.clone(), failed),
            (
                system(
                    "local_command",
                    "<local-command-stdout></local-command-stdout>",
                ),
                LinkEvent::Commanded,
            ),
            (command.clone(), LinkEvent::Commanded),
            (
                system(
                    "local_command",
                    "<o>You must be logged in to use Remote Control.</o>",
                ),
                LinkEvent::Failed(Cause::Login),
            ),
            (bridge(""), LinkEvent::TurnedOff),
            (command.clone(), LinkEvent::TurnedOff),
            (
                system("local_command", "<o>Remote Control disconnected.</o>"),
                LinkEvent::TurnedOff,
            ),
            (
                system("local_command", "<command-name>/cost</command-name>"),
                LinkEvent::TurnedOff,
            ),
            (system("local_command", "<o></o>"), LinkEvent::TurnedOff),
            (command, LinkEvent::TurnedOff),
            (system("local_command", "<o></o>"), LinkEvent::TurnedOff),
            (bridge("cse_2"), LinkEvent::Connected),
        ] {
            writeln!(file, "{line}").unwrap();
            assert_eq!(
                transcript.last_entry().map(|entry| entry.event),
                Some(expected),
                "after {line}"
            );
        }
    }

    /// Each file is a second newer than the one before.
    fn project(conversations: &[(&str, serde_json::Value)]) -> tempfile::TempDir {
        let dir = tempfile::tempdir().unwrap();
        let folder = dir.path().join("projects/-a-long-name-that-was-cut-1x2y3z");
        fs::create_dir_all(&folder).unwrap();
        for (second, (id, line)) in (1..).zip(conversations) {
            let mut file = File::create(folder.join(format!("{id}.jsonl"))).unwrap();
            writeln!(file, "{line}").unwrap();
            file.set_modified(SystemTime::UNIX_EPOCH + std::time::Duration::from_secs(second))
                .unwrap();
        }
        dir
    }

    #[test]
    fn only_a_later_conversation_on_the_same_link_is_a_successor() {
        let on = |id| json!({"type": "bridge-session", "bridgeSessionId": id});
        let dir = project(&[
            ("unlinked", json!({"type": "user"})),
            ("first", on("cse_1")),
            ("second", on("cse_1")),
            ("third", on("cse_1")),
            ("sibling", on("cse_2")),
            ("newest", json!({"type": "user"})),
        ]);
        let successors = ["first", "third", "unlinked"]
            .map(|id| Some(crate::claude::successor::of(dir.path(), id, None)?.0));
        assert_eq!(successors, [Some("third".into()), None, None]);
    }

    #[test]
    fn a_transcript_is_found_in_any_folder_and_only_a_message_opens_it() {
        let user = |text| json!({"type": "user", "message": {"content": text}});
        let dir = project(&[
            ("used", user("what is a <scheduled-task>?")),
            (
                "stub",
                json!({"type": "bridge-session", "bridgeSessionId": "cse_1"}),
            ),
            ("task", user("<scheduled-task name=\"nightly\">")),
        ]);
        assert_eq!(
            ["used", "stub", "missing", "task"].map(|id| opening(dir.path(), id)),
            [
                Opening::Message,
                Opening::Nothing,
                Opening::Nothing,
                Opening::ScheduledTask
            ]
        );
    }

    #[test]
    fn the_last_prompt_gives_the_mode_however_long_it_is() {
        let (_dir, mut file, mut transcript) = transcript();
        writeln!(
            file,
            "{}",
            json!({"type": "permission-mode", "permissionMode": "bypassPermissions"})
        )
        .unwrap();
        let (text, time) = ("x".repeat(100_000), "2027-01-02T10:00:00Z");
        writeln!(
            file,
            r#"{{"type":"user","message":"{text}","timestamp":"{time}","permissionMode":"plan"}}"#
        )
        .unwrap();
        writeln!(
            file,
            "{}",
            json!({"type": "assistant", "input": {"permissionMode": "bypassPermissions"}})
        )
        .unwrap();
        transcript.last_entry();
        let at = humantime::parse_rfc3339(time).unwrap();
        assert_eq!(
            transcript.mode(),
            Some(RecordedMode {
                mode: Mode::Plan,
                earliest: at,
                latest: at
            })
        );
    }

    #[test]
    fn passes_over_quotes_and_long_lines_and_waits_for_a_torn_one() {
        let (_dir, mut file, mut transcript) = transcript();
        let notice = json!({"type": "system", "subtype": "informational", "content": NOTICE});
        writeln!(
            file,
            "{}",
            json!({"type": "assistant", "content": NOTICE, "input": notice})
        )
        .unwrap();
        writeln!(
            file,
            "{}",
            json!({"type": "user", "content": "x".repeat(100_000)})
        )
        .unwrap();
        write!(file, "{notice}").unwrap();
        assert_eq!(transcript.last_entry(), None);
        writeln!(file).unwrap();
        assert_eq!(
            transcript.last_entry().unwrap().event,
            LinkEvent::Failed(Cause::Server)
        );
    }
}
