//! How a conversation's last turn ended, from the flags and times at the end of its transcript.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use memchr::memmem;
use serde::Deserialize;
use serde::de::IgnoredAny;

use super::transcript;

/// Bookkeeping entries of some hundred kilobytes can follow the last turn, so a second and larger
/// read may be needed.
const WINDOWS: [u64; 2] = [64 << 10, 4 << 20];
const KINDS: [&[u8]; 3] = [
    b"\"type\":\"user\"",
    b"\"type\":\"assistant\"",
    b"\"type\":\"queue-operation\"",
];

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct LastTurn {
    /// The turn ended in this error then, and nothing has been asked since.
    pub failure: Option<(Failure, SystemTime)>,
    /// It has a prompt or a tool call that the model has yet to follow with its last word.
    pub is_open: bool,
    /// The last prompt or reply was written then.
    pub moved_at: Option<SystemTime>,
    /// The model last wrote something then.
    pub replied_at: Option<SystemTime>,
    /// That reply called a tool.
    pub has_called_tool: bool,
    /// A message was queued then, and has not been taken from the queue.
    pub queued_at: Option<SystemTime>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Failure {
    /// The same request may well succeed later.
    Passing,
    UsageLimit {
        resets_at: Option<SystemTime>,
    },
    SignIn,
    /// The same request would fail again.
    Lasting,
}

/// Reads one conversation's last turn again whenever its transcript has grown.
pub struct LastTurnReader {
    conversation: String,
    path: Option<PathBuf>,
    known: Option<(u64, LastTurn)>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Line {
    r#type: String,
    timestamp: String,
    operation: String,
    is_sidechain: bool,
    is_meta: bool,
    permission_mode: Option<IgnoredAny>,
    interrupted_message_id: Option<IgnoredAny>,
    is_api_error_message: bool,
    resend_cannot_cure: bool,
    error: serde_json::Value,
    api_error: serde_json::Value,
    quota_limits: serde_json::Value,
    message: Message,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Message {
    model: String,
    stop_reason: Option<String>,
}

impl LastTurnReader {
    pub fn new(conversation: &str) -> Self {
        Self {
            conversation: conversation.into(),
            path: None,
            known: None,
        }
    }

    pub fn conversation(&self) -> &str {
        &self.conversation
    }

    /// Returns `None` if there is no transcript to read.
    pub fn read(&mut self, config_dir: &Path) -> Option<LastTurn> {
        let path = self
            .path
            .take()
            .or_else(|| transcript::find(config_dir, &self.conversation))?;
        let len = path.metadata().ok()?.len();
        if self.known.is_none_or(|(known, _)| known != len) {
            self.known = Some((len, read_end(&path, len).ok()?));
        }
        self.path = Some(path);
        self.known.map(|(_, turn)| turn)
    }
}

fn read_end(path: &Path, len: u64) -> io::Result<LastTurn> {
    let (mut file, mut turn) = (File::open(path)?, LastTurn::default());
    for window in WINDOWS {
        let mut bytes = Vec::with_capacity(window.min(len) as usize);
        file.seek(SeekFrom::Start(len.saturating_sub(window)))?;
        (&file).take(window).read_to_end(&mut bytes)?;
        let is_whole;
        (turn, is_whole) = scan(&bytes);
        if is_whole || window >= len {
            break;
        }
    }
    Ok(turn)
}

/// Goes from the last line backwards, and returns whether earlier lines could add nothing. A line
/// that is cut off at either end does not parse.
fn scan(bytes: &[u8]) -> (LastTurn, bool) {
    let finders = KINDS.map(memmem::Finder::new);
    let ends = memchr::memrchr_iter(b'\n', bytes);
    let starts = memchr::memrchr_iter(b'\n', bytes)
        .skip(1)
        .map(|at| at + 1)
        .chain([0]);
    let lines = starts.zip(ends).map(|(start, end)| &bytes[start..end]);
    let lines = lines.filter(|line| finders.iter().any(|finder| finder.find(line).is_some()));
    let (mut turn, mut is_decided, mut has_seen_queue) = (LastTurn::default(), false, false);
    for line in lines.filter_map(|line| serde_json::from_slice::<Line>(line).ok()) {
        let Ok(at) = humantime::parse_rfc3339(&line.timestamp) else {
            continue;
        };
        let is_open = match line.r#type.as_str() {
            _ if line.is_sidechain => continue,
            // A message that was queued during the turn can still be waiting, so the search goes on
            // to the turn's prompt.
            "user" if turn.replied_at.is_some() && line.permission_mode.is_some() => {
                return (turn, true);
            }
            "user" | "assistant" if turn.replied_at.is_some() => continue,
            "queue-operation" => {
                let is_last = !std::mem::replace(&mut has_seen_queue, true);
                turn.queued_at = turn
                    .queued_at
                    .or((is_last && line.operation == "enqueue").then_some(at));
                if turn.replied_at.is_some() {
                    return (turn, true);
                }
                continue;
            }
            "assistant" if line.is_api_error_message => {
                turn.failure = turn.failure.or((!is_decided).then(|| (line.failure(), at)));
                false
            }
            // Claude Code makes up a reply of its own when it resumes a turn that was cut off.
            "assistant" if line.message.model != "<synthetic>" => {
                turn.moved_at.get_or_insert(at);
                turn.replied_at = Some(at);
                turn.has_called_tool = line.message.stop_reason.as_deref() == Some("tool_use");
                line.message.stop_reason.is_none() || turn.has_called_tool
            }
            "user" if line.interrupted_message_id.is_some() => false,
            "user" if line.permission_mode.is_some() && !line.is_meta => {
                turn.moved_at.get_or_insert(at);
                true
            }
            _ => continue,
        };
        turn.is_open |= is_open && !is_decided;
        is_decided = true;
        if turn.replied_at.is_some() && has_seen_queue {
            return (turn, true);
        }
    }
    (turn, false)
}

impl Line {
    fn failure(&self) -> Failure {
        let resets_at = self.quota_limits["resetsAt"].as_u64();
        match self.error.as_str() {
            _ if self.api_error == "usage_limit_reached" || resets_at.is_some() => {
                Failure::UsageLimit {
                    resets_at: resets_at
                        .and_then(|at| SystemTime::UNIX_EPOCH.checked_add(Duration::from_secs(at))),
                }
            }
            Some("rate_limit") => Failure::UsageLimit { resets_at: None },
            Some("authentication_failed") => Failure::SignIn,
            Some("invalid_request" | "billing_error") => Failure::Lasting,
            _ if self.resend_cannot_cure => Failure::Lasting,
            _ => Failure::Passing,
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn at(second: u64) -> SystemTime {
        SystemTime::UNIX_EPOCH + Duration::from_secs(second)
    }

    /// Each entry is a second later than the one before.
    fn turn(entries: &[Value]) -> LastTurn {
        let lines = entries.iter().zip(1..).map(|(entry, second)| {
            let mut entry = entry.clone();
            entry["timestamp"] = humantime::format_rfc3339(at(second)).to_string().into();
            format!("{entry}\n")
        });
        let dir = tempfile::tempdir().unwrap();
        std::fs::create_dir_all(dir.path().join("projects/p")).unwrap();
        std::fs::write(
            dir.path().join("projects/p/c.jsonl"),
            lines.collect::<String>(),
        )
        .unwrap();
        LastTurnReader::new("c").read(dir.path()).unwrap()
    }

    fn prompt() -> Value {
        json!({"type": "user", "permissionMode": "auto", "message": {"content": "hi"}})
    }

    fn reply(stop_reason: &str) -> Value {
        json!({"type": "assistant", "message": {"model": "m", "stop_reason": stop_reason}})
    }

    fn error(mut fields: Value) -> Value {
        fields["type"] = "assistant".into();
        fields["isApiErrorMessage"] = true.into();
        fields["message"] = json!({"model": "<synthetic>"});
        fields
    }

    #[test]
    fn an_error_stands_through_bookkeeping_and_commands_until_the_next_prompt() {
        let mut entries = vec![
            reply("end_turn"),
            prompt(),
            error(json!({"error": "server_error"})),
            json!({"type": "attachment", "text": "x".repeat(200_000)}),
            json!({"type": "user", "message": {"content": "<command-name>/usage</command-name>"}}),
            json!({"type": "assistant", "message": {"model": "<synthetic>"}}),
        ];
        let failed = turn(&entries);
        assert_eq!(
            (failed.failure, failed.replied_at),
            (Some((Failure::Passing, at(3))), Some(at(1)))
        );
        entries.push(prompt());
        let asked = turn(&entries);
        assert_eq!(
            (asked.failure, asked.is_open, asked.moved_at),
            (None, true, Some(at(7)))
        );
    }

    #[test]
    fn each_error_is_told_by_its_flags_and_never_by_text_or_from_an_agent() {
        for (fields, expected) in [
            (
                json!({"apiError": "usage_limit_reached", "quotaLimits": {"resetsAt": 9}}),
                Some(Failure::UsageLimit {
                    resets_at: Some(at(9)),
                }),
            ),
            (
                json!({"error": "authentication_failed", "resendCannotCure": true}),
                Some(Failure::SignIn),
            ),
            (
                json!({"error": "novel", "resendCannotCure": true}),
                Some(Failure::Lasting),
            ),
            (json!({"error": "server_error", "isSidechain": true}), None),
        ] {
            assert_eq!(
                turn(&[prompt(), error(fields)])
                    .failure
                    .map(|(failure, _)| failure),
                expected
            );
        }
        let mut quoting = reply("end_turn");
        quoting["message"]["content"] = error(json!({"error": "server_error"}));
        assert_eq!(turn(&[prompt(), quoting]).failure, None);
    }

    #[test]
    fn a_turn_is_open_until_its_last_word_or_a_persons_escape() {
        let escape = json!({"type": "user", "interruptedMessageId": "m"});
        let ends = [
            vec![reply("tool_use")],
            vec![reply("end_turn")],
            vec![reply("tool_use"), escape],
        ];
        assert_eq!(
            ends.map(|entries| turn(&entries).is_open),
            [true, false, false]
        );
    }

    #[test]
    fn a_message_waits_until_it_is_taken_from_the_queue() {
        let queue = |operation| json!({"type": "queue-operation", "operation": operation});
        assert_eq!(
            turn(&[reply("end_turn"), queue("enqueue")]).queued_at,
            Some(at(2))
        );
        assert_eq!(turn(&[queue("enqueue"), queue("dequeue")]).queued_at, None);
        let during_turn = [
            prompt(),
            queue("enqueue"),
            reply("tool_use"),
            reply("end_turn"),
        ];
        assert_eq!(turn(&during_turn).queued_at, Some(at(2)));
    }
}
