//! Drives a `Session` as `src/watcher` does, through a tmux and a file system that are late and lose things.

use panekeep::claude::session_file::{Bridge, Status};
use panekeep::claude::{Keys, LinkEvent, PanelKind, Reading};
use panekeep::core::{Act, Check, Delivery, Facts, LinkPolicy, Memory, Network, PaneFacts, Reason};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::claude::Obstacle;
use super::keeping::Kept;
use super::witnesses::Checkpoint;
use super::world::{Event, Input, World};
use super::{MINUTE, Ms, SECOND, moment, ms};

/// Where the watcher is killed in its next act, and how long the next one takes to come.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Crash {
    /// Between storing and acting, once this many acts have been done.
    Before { acts: u8, down_for: Ms },
    /// Between acting and hearing of it.
    After { acts: u8, down_for: Ms },
}

#[derive(Clone, Copy)]
pub struct Remembered {
    pane: u32,
    process: u32,
    memory: Memory,
}

#[derive(Default)]
pub struct Watcher {
    pub is_running: bool,
    pub network: Network,
    pub pane: Option<Watched>,
    pub kept: Option<Kept>,
    remembered: Option<Remembered>,
}

/// What was last heard of a pane, which may be out of date.
#[derive(Default)]
pub struct Watched {
    pub policy: LinkPolicy,
    pub reason: Option<Reason>,
    pub process: u32,
    reading: Reading,
    footer_watched_since: Option<Ms>,
    file: Option<(Status, Bridge)>,
    entry: Option<(LinkEvent, Ms)>,
    has_duplicate: bool,
    pane: PaneFacts,
    is_foreground: bool,
    key_stamp: Option<Ms>,
}

pub fn through_json<T: Serialize + DeserializeOwned>(value: &T) -> T {
    serde_json::from_slice(&serde_json::to_vec(value).unwrap()).unwrap()
}

impl World {
    pub fn policy(&mut self) -> &mut LinkPolicy {
        &mut self.watcher.pane.as_mut().unwrap().policy
    }

    pub fn reason(&self) -> Reason {
        self.watcher.pane.as_ref().and_then(|pane| pane.reason).unwrap()
    }

    pub(super) fn has_remembered_pane(&self) -> bool {
        self.stored_memory.is_some_and(|stored| stored.pane == self.pane)
    }

    pub(super) fn start_watcher(&mut self) {
        self.note(format_args!("a watcher starts"));
        self.reschedule(Event::WatcherStarts, None);
        // It takes longer to start than Claude Code takes to read the last watcher's keys.
        self.read_keys();
        let remembered = self.stored_memory.map(|stored| Remembered { memory: through_json(&stored.memory), ..stored });
        self.watcher = Watcher { is_running: true, remembered, kept: self.load_record(), ..Watcher::default() };
        self.scan(false);
    }

    pub fn kill_watcher(&mut self, down_for: Ms) {
        self.note(format_args!("the watcher is killed"));
        self.count("watcher restarts");
        self.watcher = Watcher::default();
        self.ledger.see_watcher_die(self.now + down_for);
        self.cancel(|event| matches!(event, Event::For(_)));
        self.reschedule(Event::WatcherStarts, Some(self.now + down_for));
    }

    /// Whether the watcher has died here.
    pub(super) fn crashes(&mut self, has_acted: bool) -> bool {
        let (acts, down_for) = match (&mut self.crash, has_acted) {
            (Some(Crash::Before { acts, down_for }), false) | (Some(Crash::After { acts, down_for }), true) => {
                (acts, *down_for)
            }
            _ => return false,
        };
        if let Some(fewer) = acts.checked_sub(1) {
            *acts = fewer;
            return false;
        }
        self.crash = None;
        self.count(if has_acted { "crashes just after acting" } else { "crashes between storing and acting" });
        self.kill_watcher(down_for);
        true
    }

    /// The truth has changed. Output is late, a file event can be lost, and only a rescan tells all.
    pub fn changed(&mut self) {
        if !self.watcher.is_running {
            return;
        }
        let (output, file, rescan) =
            (self.lag(&[20, 20, 20, SECOND]), self.lag(&[5, 50, SECOND]), self.lag(&[30 * SECOND]));
        self.expect(Input::Output, output);
        if !(self.misses_file_events || self.is_unlucky(4)) {
            self.expect(Input::File, file);
        }
        self.expect(Input::Rescan, if self.misses_file_events { 30 * SECOND } else { rescan });
    }

    pub(super) fn handle_input(&mut self, input: Input) {
        match input {
            Input::Output => {
                self.read_screen();
                self.decide(false);
            }
            Input::File | Input::Deadline => {
                self.read_files();
                self.decide(false);
            }
            Input::Rescan => self.scan(false),
            Input::Look => self.scan(true),
            Input::Press(keys, checkpoint) => self.send_keys(keys, checkpoint),
            Input::Pressed(delivery) => {
                self.note(format_args!("tmux answers {delivery:?}"));
                self.watcher.pane.iter_mut().for_each(|pane| pane.policy.handle_delivery(delivery, moment(self.now)));
                self.decide(false);
            }
            Input::NetworkChecked => {
                let check = if self.is_online { Check::Up } else { Check::Unreachable };
                self.watcher.network.handle_check(check, moment(self.now), &self.rules);
                self.decide(false);
            }
            Input::Tend => self.tend(false),
            Input::Spawn => self.spawn(),
            Input::Launched(result) => self.handle_launched(result),
        }
    }

    pub(super) fn scan(&mut self, is_fresh: bool) {
        let (watcher, claude) = (&mut self.watcher, &self.claude);
        if watcher.pane.take_if(|pane| pane.process != claude.id).is_some() {
            self.cancel(|event| matches!(event, Event::For(Input::Press(..) | Input::Pressed(_))));
        }
        let (watcher, claude) = (&mut self.watcher, &self.claude);
        if watcher.pane.is_none() && claude.is_alive {
            let memory = match watcher.remembered.filter(|known| known.pane == self.pane) {
                Some(known) if known.process == claude.id => known.memory,
                known => known.map(|known| known.memory.for_new_process()).unwrap_or_default(),
            };
            watcher.pane = Some(Watched { policy: LinkPolicy::new(memory), process: claude.id, ..Watched::default() });
        }
        if let Some(pane) = &mut watcher.pane {
            (pane.pane.is_dead, pane.is_foreground) = (!claude.is_alive, !claude.has(Obstacle::Suspended));
            (pane.pane.is_in_mode, pane.pane.is_input_off) =
                (claude.has(Obstacle::CopyMode), claude.has(Obstacle::InputOff));
            pane.key_stamp = self.key_stamp;
        }
        self.read_screen();
        self.read_files();
        self.decide(is_fresh);
    }

    fn read_screen(&mut self) {
        let reading = self.screen();
        let Some(pane) = self.watcher.pane.as_mut().filter(|pane| pane.process == self.claude.id) else { return };
        pane.footer_watched_since = reading.shows_footer().then(|| pane.footer_watched_since.unwrap_or(self.now));
        pane.reading = reading;
        pane.entry = self.claude.entry;
    }

    fn read_files(&mut self) {
        let file = self.session_file();
        let Some(pane) = self.watcher.pane.as_mut().filter(|pane| pane.process == self.claude.id) else { return };
        (pane.file, pane.entry, pane.has_duplicate) = (file, self.claude.entry, self.has_duplicate);
    }

    pub(super) fn facts(&self, pane: &Watched, is_fresh: bool) -> Facts {
        let (of_wall, has_file) = (|stamp: Ms| moment(stamp - self.wall_offset), pane.file.is_some());
        Facts {
            reading: pane.reading,
            pane: PaneFacts { last_key: pane.key_stamp.map(of_wall), ..pane.pane },
            is_foreground: pane.is_foreground,
            is_fresh,
            status: pane.file.as_ref().map(|file| file.0),
            bridge: pane.file.as_ref().map(|file| file.1.clone()),
            entry: pane.entry.filter(|_| has_file).map(|(event, at)| (event, Some(of_wall(at)))),
            records_failures: has_file && self.traits.records_failures,
            footer_watched_since: pane.footer_watched_since.map(moment),
            has_duplicate: has_file && pane.has_duplicate,
            progress_hash: 0,
            network: self.watcher.network,
            epoch: of_wall(0),
            ..Facts::default()
        }
    }

    pub(super) fn decide(&mut self, is_fresh: bool) {
        if let Some(facts) = self.watcher.pane.as_ref().map(|pane| self.facts(pane, is_fresh)) {
            self.decide_for_pane(&facts);
        }
        self.tend(is_fresh);
    }

    fn decide_for_pane(&mut self, facts: &Facts) {
        let Some(pane) = &mut self.watcher.pane else { return };
        let decision = pane.policy.decide(facts, moment(self.now), &self.rules);
        let is_new = pane.reason.replace(decision.reason) != Some(decision.reason);
        let (link, is_stalled) = (pane.policy.link(), pane.policy.is_stalled());
        self.watcher.remembered =
            Some(Remembered { pane: self.pane, process: pane.process, memory: pane.policy.memory() });
        if !self.is_disk_full {
            self.stored_memory = self.watcher.remembered;
            self.ledger.see_stored(facts.reading.panel().is_some_and(|panel| panel.kind == PanelKind::Consent));
        }
        if is_new {
            self.note(format_args!("    policy: {:?}, link {link:?}", decision.reason));
        }
        self.reschedule(Event::For(Input::Deadline), decision.wake_at.map(ms));
        if let Some(outcome) = decision.outcome {
            self.note(format_args!("    outcome: {outcome:?}"));
            self.outcomes.push(outcome);
            self.ledger.see_outcome(outcome);
        }
        decision.sent.into_iter().for_each(|(_, fate)| self.judge_fate(fate));
        self.ledger.kept.is_unfreezing |= decision.reason == Reason::Frozen;
        if decision.reason == Reason::Offline || is_stalled {
            self.poll_network();
        }
        match decision.act {
            Some(Act::CheckNetwork) => self.check_network(),
            Some(Act::Look) => self.look(),
            Some(Act::Press(permit)) => self.press(permit.keys(), facts.is_fresh),
            None => {}
        }
    }

    pub(super) fn look(&mut self) {
        let lag = self.lag(&[5, 5, 50, 500]);
        self.expect(Input::Look, lag);
    }

    pub(super) fn check_network(&mut self) {
        let lag = self.lag(&[100, 100, 2 * SECOND]);
        self.expect(Input::NetworkChecked, lag);
    }

    /// Of the checks that the watcher repeats while it waits, only one that brings news is worth running.
    pub(super) fn poll_network(&mut self) {
        if self.watcher.is_running && self.is_online != self.watcher.network.online_since.is_some() {
            let lag = self.lag(&[2 * SECOND, MINUTE / 4]);
            self.expect(Input::NetworkChecked, lag);
        }
    }

    fn press(&mut self, keys: Keys, is_fresh: bool) {
        let (text, panel) = (self.claude.text, self.claude.panel.map(|panel| (panel.kind, panel.focus, panel.owner)));
        self.note(format_args!("    permit: {keys:?} on {text:?}, {panel:?}"));
        self.require(is_fresh, "a key without a look");
        self.judge_permit(keys);
        if self.is_disk_full {
            self.count("keys withheld by a full disk");
            self.schedule(Event::For(Input::Pressed(Delivery::Withheld)), 0);
        } else if !self.crashes(false) {
            let lag = self.lag(&[5, 5, 50, SECOND]);
            self.schedule(Event::For(Input::Press(keys, self.checkpoint())), lag);
        }
    }

    fn send_keys(&mut self, keys: Keys, checkpoint: Option<Checkpoint>) {
        // A server that hangs may or may not have sent them.
        let hang = self.next_hang.take().or_else(|| self.is_unlucky(40).then(|| !self.is_unlucky(2)));
        let is_sent = checkpoint.is_some() && checkpoint == self.checkpoint() && hang != Some(false);
        if is_sent {
            self.keys.push(keys);
            self.claude.unread.push(keys);
            let lag = self.reading_lag + self.lag(&[10, 10, 10, 100, 700]);
            self.schedule(Event::KeysAreRead, lag);
        }
        let (delivery, what) = match (hang.is_some(), is_sent) {
            (true, _) => (Delivery::Unknown, "keys with no answer from tmux"),
            (_, true) => (Delivery::Sent, "keys sent"),
            (_, false) => (Delivery::Withheld, "keys withheld by tmux"),
        };
        self.count(what);
        self.ledger.see_delivery(delivery);
        if !self.crashes(true) {
            let lag = if hang.is_some() { 5 * SECOND } else { self.lag(&[5, 50]) };
            self.schedule(Event::For(Input::Pressed(delivery)), lag);
        }
    }
}
