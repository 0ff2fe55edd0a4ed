//! `history.jsonl`, which has each line that was submitted at a terminal. Only commands that leave
//! a conversation are looked for.

use std::fs::File;
use std::io::{BufRead, BufReader, Seek, SeekFrom};
use std::path::Path;
use std::time::{Duration, SystemTime};

use serde::Deserialize;

use super::exit_screen::QUIT_COMMANDS;

const CLEAR_COMMANDS: [&str; 3] = ["/clear", "/reset", "/new"];
/// The file holds every session's lines, and can be large.
const MAX_TAIL: u64 = 1 << 20;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Line {
    display: String,
    timestamp: u64,
    session_id: String,
}

/// When the conversation's last line was submitted, if that was a command to quit.
pub fn quit_at(config_dir: &Path, conversation: &str) -> Option<SystemTime> {
    let (line, at) = last_line(config_dir, conversation)?;
    QUIT_COMMANDS
        .contains(&line.trim().trim_start_matches('/'))
        .then_some(at)
}

/// The same for a command to clear.
pub fn cleared_at(config_dir: &Path, conversation: &str) -> Option<SystemTime> {
    let (line, at) = last_line(config_dir, conversation)?;
    CLEAR_COMMANDS
        .contains(&line.split_whitespace().next()?)
        .then_some(at)
}

fn last_line(config_dir: &Path, conversation: &str) -> Option<(String, SystemTime)> {
    let mut file = File::open(config_dir.join("history.jsonl")).ok()?;
    file.seek(SeekFrom::Start(
        file.metadata().ok()?.len().saturating_sub(MAX_TAIL),
    ))
    .ok()?;
    let lines = BufReader::new(file).split(b'\n').map_while(Result::ok);
    let last = lines
        .filter_map(|line| serde_json::from_slice::<Line>(&line).ok())
        .filter(|line| line.session_id == conversation)
        .last()?;
    Some((
        last.display,
        SystemTime::UNIX_EPOCH.checked_add(Duration::from_millis(last.timestamp))?,
    ))
}
