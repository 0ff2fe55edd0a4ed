//! One conversation, and all that is true of it, whether or not it runs or is kept.

use std::sync::Arc;

use panekeep::ProcessId;
use panekeep::claude::Keys;
use panekeep::core::{Config, News, Occurrence, Offer, Outcome, Phase, Query, Record};
use panekeep::tmux::PaneId;

use super::Ms;
use super::SECOND;
use super::claude::{Claude, Link, Traits};
use super::executor::Task;
use super::history::History;
use super::machine::Machine;
use super::process::Death;
use super::tmux::{Tmux, USERS_SERVER};
use super::work::Work;

/// A pid is a process's number times this, plus its session's place in the world.
const PIDS_PER_NUMBER: u32 = 100;

/// It picks the queries whose answers are late, and says by how much.
pub type SlowQuery = (fn(&Query) -> bool, Ms);

#[derive(Default)]
pub struct Session {
    /// This is its place in the world.
    pub index: usize,
    /// It is also its conversation's id and its folder.
    pub name: String,
    pub traits: Traits,
    pub restarts_always: bool,
    /// This is its latest process, alive or not.
    pub claude: Claude,
    pub death: Option<Death>,
    pub pane: PaneId,
    pub server: usize,
    /// panekeep has made its pane, which records a quit beside the server at this place.
    pub launched_as: Option<usize>,
    /// tmux dates a person's last key by this.
    pub key_stamp: Option<Ms>,
    /// A person's client is attached to its tmux session.
    pub is_attached: bool,
    /// Another process, outside tmux, has the conversation open.
    pub duplicate: Option<ProcessId>,
    /// The last duplicate ended then.
    pub duplicate_ended_at: Option<Ms>,
    /// In a story, the duplicate can be kept, and becomes the session's process when it is.
    pub is_duplicate_keepable: bool,
    /// This counts its processes, duplicates among them.
    pub processes: u32,
    pub folder_gone_since: Option<Ms>,
    /// Claude Code exits as soon as it is launched.
    pub dies_at_launch: bool,
    /// The disk has this record, under this name.
    pub record: Option<(String, Arc<Record>)>,
    pub work: Work,
    pub history: History,
    /// These keys have reached the pane.
    pub keys: Vec<Keys>,
    pub outcomes: Vec<Outcome>,
    pub journal: Vec<Occurrence>,
    /// In a story, tmux does not answer for the next key, and sends it or not.
    pub next_hang: Option<bool>,
    /// In a story, only a rescan finds a change in the session file.
    pub misses_file_events: bool,
    /// In a story, Claude Code takes this long to read a key.
    pub reading_lag: Ms,
    pub alerts: Vec<News>,
    /// The last alert that had buttons had these.
    pub buttons: Vec<Offer>,
    pub slow_query: Option<SlowQuery>,
}

pub fn owner_of(pid: u32) -> usize {
    (pid % PIDS_PER_NUMBER) as usize
}

impl Session {
    pub fn new(index: usize, traits: Traits) -> Self {
        Self {
            index,
            name: format!("s{index}"),
            traits,
            ..Self::default()
        }
    }

    pub fn process(&self) -> ProcessId {
        self.process_with(self.claude.number)
    }

    fn process_with(&self, number: u32) -> ProcessId {
        ProcessId {
            pid: number * PIDS_PER_NUMBER + self.index as u32,
            start: 0,
        }
    }

    pub fn runs_as(&self, process: ProcessId) -> bool {
        self.claude.is_alive && self.process() == process
    }

    pub fn open_duplicate(&mut self) {
        if self.duplicate.is_none() {
            self.processes += 1;
            self.duplicate = Some(self.process_with(self.processes));
        }
    }

    /// From now on the duplicate is the session's process, which is then in no pane.
    pub fn become_duplicate(&mut self) {
        if let Some(process) = self.duplicate.take() {
            let number = process.pid / PIDS_PER_NUMBER;
            self.claude = Claude {
                number,
                is_alive: true,
                link: Link::Up,
                ..Claude::default()
            };
            (self.death, self.pane, self.server) = (None, PaneId::default(), USERS_SERVER);
            self.launched_as = None;
        }
    }

    pub fn is_in_our_pane(&self) -> bool {
        self.launched_as.is_some()
    }

    /// Whether its record lets the next launch go to this server.
    pub fn is_launched_on(&self, server: usize, config: &Config, tmux: &mut Tmux) -> bool {
        self.record.as_ref().is_some_and(|(name, record)| {
            let has_place = record.origin.as_ref().is_some_and(|origin| !origin.is_lost);
            tmux.own_server(name) == server
                || (server == USERS_SERVER && has_place && config.revives_in_place)
        })
    }

    pub fn stored_phase(&self) -> Option<Phase> {
        self.record
            .as_ref()
            .map(|(_, record)| record.life.lifecycle.phase)
    }

    /// The truth has changed. Output is late, a file event can be lost, and only a rescan tells
    /// all.
    pub fn changed(&self, machine: &mut Machine) {
        let (output, file) = (
            machine.lag(&[20, 20, 20, SECOND]),
            machine.lag(&[5, 50, SECOND]),
        );
        machine.expect(Task::Output(self.pane), output);
        if !(self.misses_file_events || machine.is_unlucky(4)) {
            machine.expect(Task::FileEvent(self.index), file);
        }
        // Of the rescans that come every 30 s, only one that can bring news is worth running.
        let rescan = if self.misses_file_events {
            30 * SECOND
        } else {
            machine.lag(&[30 * SECOND])
        };
        machine.expect(Task::Rescan(self.server), rescan);
    }

    pub fn note(&self, machine: &mut Machine, what: std::fmt::Arguments) {
        machine.note(format_args!("{} {what}", self.name));
    }

    #[track_caller]
    pub fn require(&self, machine: &Machine, holds: bool, or_else: &str) {
        machine.require(holds, format_args!("{}: {or_else}", self.name));
    }
}
