//! Finds the conversation that a `/clear` put in another's place, once the process and its session
//! file are gone.

use std::fs;
use std::path::Path;
use std::time::{Duration, SystemTime};

use super::history;
use super::transcript::{self, Transcript};

/// Hooks run between the command and its entry in the new transcript.
const CLEAR_TIME: Duration = Duration::from_secs(10);

/// With a time to pass as `since` when asking for the next. A `/clear` up to `since` was an earlier
/// process's.
pub fn of(
    config_dir: &Path,
    conversation: &str,
    since: Option<SystemTime>,
) -> Option<(String, SystemTime)> {
    let path = transcript::find(config_dir, conversation)?;
    let modified = |path: &Path| path.metadata().and_then(|file| file.modified()).ok();
    let read = |id: &str| Transcript::read(config_dir, id);
    let mut siblings: Vec<(SystemTime, String)> = fs::read_dir(path.parent()?)
        .ok()?
        .flatten()
        .filter_map(|file| {
            Some((
                modified(&file.path())?,
                file.file_name().to_str()?.strip_suffix(".jsonl")?.into(),
            ))
        })
        .collect();
    siblings.sort();
    let written_after = |time: SystemTime| siblings.iter().rev().filter(move |(at, _)| *at > time);

    // The history has the command under the old id, and the new transcript begins with it.
    let by_history = || {
        let at = history::cleared_at(config_dir, conversation)
            .filter(|&at| since.is_some_and(|since| at > since))?;
        let others = written_after(at).filter(|(_, id)| id != conversation);
        let delays = others
            .filter_map(|(_, id)| Some((read(id).cleared_into_at()?.duration_since(at).ok()?, id)));
        delays
            .min()
            .filter(|&(delay, _)| delay < CLEAR_TIME)
            .map(|(_, id)| (id.clone(), at))
    };
    // A `/clear` from the phone is not in the history, but the link outlasts it.
    let by_link = || {
        let own = read(conversation);
        let bridge = own.bridge()?;
        let after = modified(&path).max(since)?;
        let (_, id) = written_after(after).find(|(_, id)| read(id).bridge() == Some(bridge))?;
        Some((id.clone(), after))
    };
    by_history().or_else(by_link)
}
