//! What a server says of itself and its panes.

use std::collections::BTreeMap;
use std::fmt;
use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;
use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};

use super::claim::HOLDER;
use super::hub::IS_HUB;
use super::script::{Record, Reply, Script, record_format};
use crate::core::SessionId;

/// A pane's id is unique only within one run of one server.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize,
)]
pub struct PaneId(pub u32);

impl fmt::Display for PaneId {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "%{}", self.0)
    }
}

/// One run of a server.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct ServerId {
    pub pid: u32,
    pub started: u64,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Pane {
    pub id: PaneId,
    /// The pid is zero if the pane has no process, and from tmux 3.8 on if the pane is dead.
    pub pid: u32,
    pub session: String,
    /// The window's index and the pane's, written as `window.pane`.
    pub place: String,
    pub size: (usize, usize),
    pub is_dead: bool,
    /// How a dead pane's process ended, if tmux knows.
    pub status: Option<ExitStatus>,
    /// True if we made the pane for a kept session.
    pub is_kept: bool,
    /// We made it for this session, in its owner's server.
    pub kept_for: Option<SessionId>,
    pub is_in_mode: bool,
    pub is_input_off: bool,
    /// True if another panekeep holds the right to type in the pane's server.
    pub has_other_typist: bool,
    /// The latest that a person can have pressed a key in any session that shows this pane.
    pub last_key: Option<SystemTime>,
    /// A person's client is attached to one of those sessions.
    pub is_attached: bool,
}

/// A pane's place in one session. A linked window has several.
#[derive(Clone, Copy, Debug)]
pub(super) struct Placement {
    pub pane: PaneId,
    pub window: usize,
    pub window_index: usize,
    pub session: usize,
    pub session_activity: usize,
    pub is_in_hub: bool,
}

#[derive(Clone, Debug)]
pub struct Listing {
    pub server: ServerId,
    pub version: String,
    /// The panes in the user's sessions. A pane that only the hub has is left out.
    pub panes: BTreeMap<PaneId, Pane>,
    pub(super) placements: Vec<Placement>,
    /// Each session's id, by its name.
    pub(super) sessions: BTreeMap<String, usize>,
    /// The claim of whoever holds the right to type in this server.
    pub(super) holder: String,
    /// tmux 3.7 makes control characters in a paste visible, unless it is given `-S`.
    pub(super) has_raw_paste_flag: bool,
}

const PANE_FIELDS: [&str; 19] = [
    "#{pane_id}",
    "#{pane_pid}",
    "#{window_id}",
    "#{session_id}",
    "#{pane_width}",
    "#{pane_height}",
    "#{pane_dead}",
    "#{pane_in_mode}",
    "#{pane_input_off}",
    "#{session_activity}",
    "#{session_created}",
    "#{session_attached}",
    "#{window_index}.#{pane_index}",
    // tmux escapes tabs and newlines in a session's name, but not in a window's.
    "#{session_name}",
    "#{pane_dead_status}",
    "#{pane_dead_signal}",
    "#{?@panekeep,1,0}",
    IS_HUB,
    // A pane that its owner has respawned with a command of theirs is no longer ours.
    "#{?#{m:*become-session*,#{pane_start_command}},#{@panekeep},}",
];

impl Listing {
    pub(super) fn ask(script: &mut Script) {
        script.push(&format!(
            "display-message -p {}",
            record_format("server", &["#{pid}", "#{start_time}", "#{version}", HOLDER])
        ));
        script.push(&format!(
            "list-commands -F {} paste-buffer",
            record_format("paste", &["#{command_list_usage}"])
        ));
        script.push(&format!(
            "list-panes -a -F {}",
            record_format("pane", &PANE_FIELDS)
        ));
    }

    pub(super) fn parse(reply: &Reply) -> Option<Self> {
        let server = reply.all("server").next()?;
        let paste_flags = reply
            .all("paste")
            .next()
            .and_then(|usage| usage.fields.first()?.split(' ').next());
        let mut listing = Self {
            server: ServerId {
                pid: server.number(0)? as u32,
                started: server.number(1)? as u64,
            },
            version: server.fields.get(2)?.clone(),
            panes: BTreeMap::new(),
            placements: Vec::new(),
            sessions: BTreeMap::new(),
            holder: server.fields.get(3).cloned().unwrap_or_default(),
            has_raw_paste_flag: paste_flags.is_some_and(|flags| flags.contains('S')),
        };
        let mut people = BTreeMap::<PaneId, (Option<SystemTime>, bool)>::new();
        for (pane, placement) in reply.all("pane").filter_map(parse_pane) {
            listing.placements.push(placement);
            let (last_key, is_attached) = people.entry(pane.id).or_default();
            *last_key = pane.last_key.max(*last_key);
            *is_attached |= pane.is_attached;
            if !placement.is_in_hub {
                listing
                    .sessions
                    .entry(pane.session.clone())
                    .or_insert(placement.session);
                listing.panes.entry(pane.id).or_insert(pane);
            }
        }
        for pane in listing.panes.values_mut() {
            (pane.last_key, pane.is_attached) = people[&pane.id];
        }
        Some(listing)
    }

    /// Whether closing one window or one session would end the server, which then looks the same as
    /// a crash.
    pub fn ends_with_one_close(&self) -> bool {
        let places = || self.placements.iter().filter(|place| !place.is_in_hub);
        places().next().is_some_and(|first| {
            places().all(|place| place.session == first.session)
                || places().all(|place| place.window == first.window)
        })
    }
}

/// Where the C library names signals, as on macOS, tmux prints `kill` in place of 9.
fn signal_number(text: &str) -> Option<i32> {
    let name = format!("SIG{}", text.to_uppercase());
    let named = || {
        (1..32).find(|&number| signal_hook::low_level::signal_name(number) == Some(name.as_str()))
    };
    // signal-hook cannot name a few signals, such as macOS's `emt`. They count as SIGKILL, being as
    // fatal.
    text.parse()
        .ok()
        .or_else(named)
        .or((!text.is_empty()).then_some(libc::SIGKILL))
}

fn parse_pane(record: &Record) -> Option<(Pane, Placement)> {
    let (activity, created, clients) = (record.number(9)?, record.number(10)?, record.number(11)?);
    let is_in_hub = record.flag(17);
    // Creating a session counts as its first activity, and one of a hub's clients is ours.
    let has_had_a_person = if is_in_hub {
        clients > 1
    } else {
        clients > 0 || activity > created
    };
    // tmux gives whole seconds, so the time is rounded up to make no key seem older than it is.
    let last_key =
        has_had_a_person.then(|| SystemTime::UNIX_EPOCH + Duration::from_secs(activity as u64 + 1));
    let pane = Pane {
        id: PaneId(record.number(0)? as u32),
        pid: record.number(1).unwrap_or(0) as u32,
        session: record.fields.get(13)?.clone(),
        place: record.fields.get(12)?.clone(),
        size: (record.number(4)?, record.number(5)?),
        is_dead: record.flag(6),
        status: record
            .number(14)
            .map(|code| (code as i32) << 8)
            .or_else(|| signal_number(record.fields.get(15)?))
            .map(ExitStatus::from_raw),
        is_kept: record.flag(16),
        kept_for: record
            .fields
            .get(18)
            .and_then(|id| id.clone().try_into().ok()),
        is_in_mode: record.flag(7),
        is_input_off: record.flag(8),
        has_other_typist: false,
        last_key,
        is_attached: clients > usize::from(is_in_hub),
    };
    let placement = Placement {
        pane: pane.id,
        window: record.number(2)?,
        window_index: pane.place.split('.').next()?.parse().ok()?,
        session: record.number(3)?,
        session_activity: activity,
        is_in_hub,
    };
    Some((pane, placement))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_dead_panes_signal_is_read_by_number_or_by_name() {
        let signal = |text: &str| {
            let fields = format!("%0,,@0,$0,80,24,1,0,0,5,5,0,0.0,api,,{text},1,0")
                .split(',')
                .map(Into::into)
                .collect();
            parse_pane(&Record {
                fields,
                ..Record::default()
            })
            .unwrap()
            .0
            .status
            .and_then(|status| status.signal())
        };
        assert_eq!(
            ["9", "kill", "segv", "TERM", ""].map(signal),
            [Some(9), Some(9), Some(11), Some(15), None]
        );
    }
}
