//! The clocks, and the events that wait on them. Time jumps from each event to the next.

use std::collections::BTreeMap;
use std::fmt::{self, Write};

use panekeep::claude::{Cause, Keys};
use panekeep::core::{Delivery, Obstacle as LaunchObstacle, Outcome, Rules};

use super::claude::{Claude, Link, Obstacle, Traits};
use super::keeping::Record;
use super::ledger::Ledger;
use super::process::Remains;
use super::watcher::{Crash, Remembered, Watcher};
use super::witnesses::Checkpoint;
use super::{Dice, HOUR, Ms};

/// How often each thing has happened, to show that the checks had something to check.
pub type Tally = BTreeMap<&'static str, u64>;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Event {
    LinkSettles,
    Clears(Obstacle),
    TwinEnds,
    DiskFrees,
    KeysAreRead,
    WatcherStarts,
    /// These end with the watcher that waits for them.
    For(Input),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Input {
    Output,
    File,
    Rescan,
    Deadline,
    Look,
    Press(Keys, Option<Checkpoint>),
    Pressed(Delivery),
    NetworkChecked,
    Tend,
    Spawn,
    Launched(Result<u32, LaunchObstacle>),
}

#[derive(Default)]
pub struct World {
    pub now: Ms,
    /// How far the wall clock is ahead of `now`.
    pub wall_offset: Ms,
    pub boot: u32,
    pub rules: Rules,
    /// Without dice, nothing is late and nothing is lost.
    pub dice: Option<Dice>,
    /// The disturbances are over: things are still late, but no longer fail.
    pub is_calm: bool,
    pub is_online: bool,
    /// What the service fails each connection with, if it does.
    pub refusal: Option<Cause>,
    pub traits: Traits,
    pub claude: Claude,
    pub has_duplicate: bool,
    /// Stands for the server and the pane's id in it.
    pub pane: u32,
    pub is_own_server: bool,
    pub key_stamp: Option<Ms>,
    pub(super) remains: Remains,
    /// Claude Code exits as soon as it is launched.
    pub dies_at_launch: bool,
    pub watcher: Watcher,
    /// For a story with no dice: tmux does not answer for the next key, and sends it or not.
    pub next_hang: Option<bool>,
    /// For the same: only a rescan finds a change in the session file.
    pub misses_file_events: bool,
    /// For the same: how long Claude Code takes to read a key.
    pub reading_lag: Ms,
    pub crash: Option<Crash>,
    pub is_disk_full: bool,
    pub(super) stored_memory: Option<Remembered>,
    pub(super) stored_record: Option<Record>,
    pub ledger: Ledger,
    /// Those that reached the pane.
    pub keys: Vec<Keys>,
    pub outcomes: Vec<Outcome>,
    pub tally: Tally,
    pub trace: Option<String>,
    agenda: Vec<(Ms, Event)>,
}

impl World {
    /// A session in the user's tmux, and a watcher that has just started.
    pub fn new(link: Link, traits: Traits, dice: Option<Dice>, is_traced: bool) -> Self {
        let trace = is_traced.then(String::new);
        let mut world =
            Self { now: HOUR, wall_offset: 480_000 * HOUR, is_online: true, traits, dice, trace, ..Self::default() };
        world.note(format_args!("{traits:?}"));
        world.start_claude(link);
        world.start_watcher();
        world
    }

    pub fn wall(&self) -> Ms {
        self.now + self.wall_offset
    }

    pub fn run(&mut self, span: Ms) {
        self.run_until(span, |_| false);
    }

    /// Stops early, and says so, as soon as `is_done`.
    pub fn run_until(&mut self, span: Ms, is_done: impl Fn(&Self) -> bool) -> bool {
        let (end, mut at_this_instant) = (self.now + span, 0);
        while !is_done(self) {
            let next = self.agenda.iter().enumerate().min_by_key(|(_, (at, _))| *at);
            let Some((index, &(at, event))) = next.filter(|(_, (at, _))| *at <= end) else {
                self.now = end;
                return false;
            };
            self.agenda.remove(index);
            at_this_instant = if at > self.now { 0 } else { at_this_instant + 1 };
            self.require(at_this_instant < 200, "the policy spins");
            self.now = self.now.max(at);
            self.handle(event);
        }
        true
    }

    fn handle(&mut self, event: Event) {
        match event {
            Event::LinkSettles => self.settle_link(),
            Event::Clears(obstacle) => self.clear(obstacle),
            Event::TwinEnds => {
                self.has_duplicate = false;
                self.changed();
            }
            Event::DiskFrees => self.is_disk_full = false,
            Event::KeysAreRead => self.read_keys(),
            Event::WatcherStarts => self.start_watcher(),
            Event::For(input) => self.handle_input(input),
        }
    }

    pub(super) fn schedule(&mut self, event: Event, after: Ms) {
        self.agenda.push((self.now + after, event));
    }

    /// Unless it is on its way already, in which case the sooner stands.
    pub(super) fn expect(&mut self, input: Input, after: Ms) {
        match self.agenda.iter_mut().find(|(_, event)| *event == Event::For(input)) {
            Some((at, _)) => *at = (*at).min(self.now + after),
            None => self.schedule(Event::For(input), after),
        }
    }

    pub(super) fn reschedule(&mut self, event: Event, at: Option<Ms>) {
        self.cancel(|other| other == event);
        self.agenda.extend(at.map(|at| (at, event)));
    }

    pub(super) fn cancel(&mut self, is_cancelled: impl Fn(Event) -> bool) {
        self.agenda.retain(|&(_, event)| !is_cancelled(event));
    }

    pub(super) fn lag(&mut self, limits: &[Ms]) -> Ms {
        self.dice.as_mut().map_or(0, |dice| dice.span(limits))
    }

    pub(super) fn is_unlucky(&mut self, one_in: Ms) -> bool {
        !self.is_calm && self.dice.as_mut().is_some_and(|dice| dice.one_in(one_in))
    }

    pub(super) fn count(&mut self, what: &'static str) {
        *self.tally.entry(what).or_default() += 1;
    }

    pub(super) fn note(&mut self, what: fmt::Arguments) {
        if let Some(trace) = &mut self.trace {
            let (minutes, millis) = (self.now / 60_000, self.now % 60_000);
            writeln!(trace, "{minutes:>4}:{:02}.{:03} {what}", millis / 1000, millis % 1000).unwrap();
        }
    }

    #[track_caller]
    pub(super) fn require(&self, holds: bool, or_else: &str) {
        assert!(holds, "{}{or_else}", self.trace.as_deref().unwrap_or_default());
    }
}
