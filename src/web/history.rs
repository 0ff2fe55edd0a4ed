//! The last day, from the journal.

use std::collections::{BTreeMap, VecDeque};
use std::ops::Range;

use jiff::Timestamp;

use super::metrics::Tally;
use crate::code::Code;
use crate::report::SessionView;
use crate::store::{Entry, Paths, Standing, Tail};

pub(super) const DAY: i64 = 24 * 3600;
const RECENT: usize = 60;
/// An exit that is this many seconds before a stop is a part of that stop.
const STOPPING: i64 = 30;
/// The events in which panekeep does something.
pub(super) const ACTIONS: [Code; 6] = [
    Code::Rearming,
    Code::Cycling,
    Code::Starting,
    Code::Ending,
    Code::Delivered,
    Code::Alerted,
];

/// Times are in seconds by the wall clock, and in the order that they were written.
pub(super) struct History {
    tail: Tail,
    opened_at: Timestamp,
    /// The key is a session's id, or its name while no entry has given its id.
    sessions: BTreeMap<String, Timeline>,
    /// This is the id that last had each name.
    ids: BTreeMap<String, String>,
    pub asleep: Vec<Range<i64>>,
    pub unwatched: Vec<Range<i64>>,
    /// Commands also write entries, so the last entry does not show when a watcher stopped.
    stopped_at: Option<i64>,
    pub recent: VecDeque<(Timestamp, Entry)>,
    /// The counts start when the page is opened, so that rotating the journal takes nothing from
    /// them.
    pub tally: Tally,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum State {
    Connected,
    Dropped,
    Down,
    /// It has no process because the owner wants none.
    Stopped,
    Off,
    /// It had ended, or a watcher that started had yet to find it.
    Absent,
    Asleep,
    Unwatched,
}

#[derive(Default)]
pub(super) struct Timeline {
    pub changes: Vec<(i64, State)>,
    pub actions: Vec<(i64, Code)>,
    broken_since: Option<Timestamp>,
}

impl History {
    pub(super) fn new(paths: &Paths) -> Self {
        let (sessions, ids, asleep, unwatched, recent, tally) = Default::default();
        Self {
            tail: Tail::new(paths),
            opened_at: Timestamp::now(),
            sessions,
            ids,
            asleep,
            unwatched,
            stopped_at: None,
            recent,
            tally,
        }
    }

    pub(super) fn timeline(&self, session: &SessionView) -> Option<&Timeline> {
        self.sessions
            .get(&session.id)
            .or_else(|| self.sessions.get(&session.name))
    }

    pub(super) fn catch_up(&mut self) {
        while let Ok(Some((time, entry))) = self.tail.next_entry() {
            self.note(time, entry);
        }
        let start = Timestamp::now().as_second() - DAY;
        [&mut self.asleep, &mut self.unwatched]
            .into_iter()
            .for_each(|spans| spans.retain(|span| span.end > start));
        self.sessions.retain(|_, timeline| {
            // The last change before the day began is kept, because it gives the state at the day's
            // start.
            let over = timeline
                .changes
                .iter()
                .take_while(|&&(at, _)| at <= start)
                .count()
                .saturating_sub(1);
            timeline.changes.drain(..over);
            timeline.actions.retain(|&(at, _)| at > start);
            !matches!(timeline.changes[..], [(at, State::Absent)] if at <= start)
        });
        self.ids.retain(|_, id| self.sessions.contains_key(id));
    }

    fn note(&mut self, time: Timestamp, entry: Entry) {
        let (at, is_new) = (time.as_second(), time >= self.opened_at);
        match &entry.event {
            Code::Woke => self
                .asleep
                .push(at.saturating_sub_unsigned(entry.seconds.unwrap_or(0))..at),
            Code::WatcherStopped => self.stopped_at = Some(at),
            Code::WatcherStarted => {
                // A watcher that was killed is known to have run only until its last entry.
                let last_entry = self.recent.front().map(|(time, _)| time.as_second());
                let since = self.stopped_at.take().or(last_entry);
                self.unwatched.extend(since.map(|since| since..at));
                // A session that ended meanwhile gets no entry, and one that runs gets a new one.
                for timeline in self.sessions.values_mut() {
                    if let Some(State::Connected | State::Dropped | State::Off) = timeline.state() {
                        timeline.change(at, State::Absent);
                    }
                }
            }
            event => {
                let key = self.key_of(&entry);
                let timeline = self.sessions.entry(key).or_default();
                timeline.actions.extend(
                    ACTIONS
                        .into_iter()
                        .find(|action| action == event)
                        .map(|action| (at, action)),
                );
                timeline.follow_state(at, &entry);
                let outage = timeline.follow_outage(time, &entry);
                if is_new {
                    self.tally.count(event, outage);
                }
            }
        }
        if self.recent.len() == RECENT {
            self.recent.pop_back();
        }
        self.recent.push_front((time, entry));
    }

    fn key_of(&mut self, entry: &Entry) -> String {
        let Some(id) = &entry.id else {
            return self
                .ids
                .get(&entry.session)
                .unwrap_or(&entry.session)
                .clone();
        };
        // What was written under its name alone is the start of its history.
        if let Some(earlier) = self.sessions.remove(&entry.session) {
            self.sessions.entry(id.clone()).or_insert(earlier);
        }
        self.ids.insert(entry.session.clone(), id.clone());
        id.clone()
    }
}

impl Timeline {
    fn state(&self) -> Option<State> {
        self.changes.last().map(|&(_, state)| state)
    }

    /// Each change gets a second of its own, so that they stay in order if the clock is set back,
    /// and the briefest drop still has a length.
    fn change(&mut self, at: i64, state: State) {
        match self.changes.last() {
            Some(&(_, old)) if old == state => {}
            Some(&(since, _)) => self.changes.push((at.max(since + 1), state)),
            None => self.changes.push((at, state)),
        }
    }

    fn follow_state(&mut self, at: i64, entry: &Entry) {
        let Some(standing) = entry.state else { return };
        let state = match (standing, &entry.event) {
            (_, Code::Ended) | (Standing::Down, Code::Removed) => State::Absent,
            (Standing::Down, Code::Stopped) => {
                // The journal has the exit a moment before it has the reason.
                self.changes
                    .pop_if(|(since, state)| *state == State::Down && at - *since < STOPPING);
                State::Stopped
            }
            // A session that was not meant to run is not down while it is paused or being started.
            (
                Standing::Down,
                Code::Reviving | Code::Starting | Code::Paused | Code::Unpaused | Code::Kept,
            ) if matches!(self.state(), None | Some(State::Stopped | State::Absent)) => return,
            (Standing::Down, _) => State::Down,
            (Standing::Connected, _) => State::Connected,
            (Standing::Dropped, _) => State::Dropped,
            (Standing::Off, _) => State::Off,
        };
        self.change(at, state);
    }

    /// The length in seconds of an outage that this entry ends. Time that the owner chose does not
    /// count.
    fn follow_outage(&mut self, time: Timestamp, entry: &Entry) -> Option<f64> {
        match (entry.state?, &entry.event) {
            (Standing::Connected, _) => {
                return Some(time.duration_since(self.broken_since.take()?).as_secs_f64());
            }
            (Standing::Off, _) | (_, Code::Stopped) => self.broken_since = None,
            (Standing::Dropped, _) | (Standing::Down, Code::Down) => {
                _ = self.broken_since.get_or_insert(time)
            }
            (Standing::Down, _) => {}
        }
        None
    }
}
