//! One pane that runs Claude Code: its screen, its files and its policy.

mod view;

use std::time::Duration;

use super::clock;
use super::containment::contain;
use super::witnesses::Witnesses;
use crate::claude::Mode;
use crate::claude::process::Claude;
use crate::claude::session_file::{Bridge, Driver, SessionFile, Status};
use crate::claude::{ExitScreen, Indicator, Reading, Work};
use crate::core::{
    Decision, Facts, Hold, Link, LinkPolicy, Memory, Moment, Network, PaneFacts, ReadThrottle, Reason, Rules,
};
use crate::host;
use crate::screen::Screen;
use crate::tmux::{Pane, Seed};

/// Doubts about the emulator are settled no more often than this.
const RESEED_EVERY: Duration = Duration::from_secs(2);
const JUST_STARTED: Duration = Duration::from_secs(30);
const TORN_POLL: Duration = Duration::from_millis(500);
const RESEED_DELAY: Duration = Duration::from_millis(100);

pub struct Watched {
    pub name: String,
    /// The kept session that this is.
    pub kept: Option<String>,
    pub pane: Pane,
    pub claude: Claude,
    /// The pid that its session file is named after.
    pub file_pid: u32,
    pub policy: LinkPolicy,
    pub reason: Reason,
    /// The reason that was last journalled.
    pub announced: Option<Reason>,
    /// Output arrives as it happens. Otherwise the screen is as of the last look.
    pub is_streamed: bool,
    /// A look has been asked for and not answered.
    pub is_looking: bool,
    /// Its handling panicked. It is left alone until a later look succeeds.
    pub has_fault: bool,
    pub is_restart_pending: bool,
    pub timers: Timers,
    /// `None` until the first look, and for a pane that is too large.
    screen: Option<Screen>,
    outline: Option<view::Outline>,
    seeded_at: Moment,
    reading: Reading,
    footer_watched_since: Option<Moment>,
    witnesses: Witnesses,
    process: Option<host::Process>,
}

#[derive(Default)]
pub struct Timers {
    pub read: ReadThrottle,
    pub decide: Option<Moment>,
    pub look: Option<Moment>,
    pub scan: Option<Moment>,
}

impl Timers {
    pub fn next(&self) -> Option<Moment> {
        [self.read.due(), self.decide, self.look, self.scan].into_iter().flatten().min()
    }
}

impl Watched {
    pub fn new(pane: Pane, claude: Claude, memory: Memory) -> Self {
        Self {
            name: String::new(),
            kept: None,
            pane,
            process: claude.id.look_up(),
            file_pid: host::inner_pid(claude.id.pid).unwrap_or(claude.id.pid),
            claude,
            policy: LinkPolicy::new(memory),
            reason: Reason::Held(Hold::Unreadable),
            announced: None,
            is_streamed: false,
            is_looking: false,
            has_fault: false,
            is_restart_pending: false,
            timers: Timers::default(),
            screen: None,
            outline: None,
            seeded_at: Moment::ZERO,
            reading: Reading::default(),
            footer_watched_since: None,
            witnesses: Witnesses::default(),
        }
    }

    pub fn has_screen(&self) -> bool {
        self.screen.is_some()
    }

    pub fn is_alive(&self) -> bool {
        self.process.is_some() && !self.pane.is_dead
    }

    pub fn check_process(&mut self) {
        self.process = self.claude.id.look_up();
    }

    /// For all work on what this pane or its files hold.
    fn guarded<T>(&mut self, work: impl FnOnce(&mut Self) -> T) -> Option<T> {
        let memory = self.policy.memory();
        let result = contain(|| work(self));
        if result.is_none() {
            let (name, kept) = (std::mem::take(&mut self.name), self.kept.take());
            let timers = Timers { decide: Some(Moment::ZERO), ..Timers::default() };
            *self = Self {
                name,
                kept,
                timers,
                has_fault: true,
                ..Self::new(self.pane.clone(), self.claude.clone(), memory)
            };
        }
        result
    }

    pub fn seed(&mut self, seed: Option<&Seed>, now: Moment) {
        self.has_fault = false;
        self.guarded(|pane| {
            pane.screen = seed.map(|seed| {
                let mut screen = Screen::new(seed.size);
                screen.feed(&seed.paint);
                screen
            });
            pane.set_reading(pane.screen.as_ref().map(Reading::of).unwrap_or_default(), now);
            (pane.seeded_at, pane.timers.read, pane.timers.look) = (now, ReadThrottle::default(), None);
            pane.check_process();
            pane.consult_files(true);
        });
    }

    pub fn feed(&mut self, bytes: &[u8], now: Moment) {
        if self.guarded(|pane| pane.screen.as_mut().map(|screen| screen.feed(bytes))).flatten().is_some() {
            let is_awaited = matches!(self.reason, Reason::Recovering(_)) || self.policy.has_messages();
            self.timers.read.handle_output(is_awaited, now);
        }
    }

    /// `None` without a screen.
    pub fn decide(&mut self, is_fresh: bool, network: Network, now: Moment, rules: &Rules) -> Option<Decision> {
        self.screen.as_ref()?;
        let decision = self.guarded(|pane| pane.policy.decide(&pane.facts(is_fresh, network), now, rules))?;
        // A rewrite that is never finished brings no further event.
        let retry_at = self.witnesses.is_torn.then(|| now + TORN_POLL);
        (self.reason, self.timers.decide) = (decision.reason, decision.wake_at.into_iter().chain(retry_at).min());
        Some(decision)
    }

    /// Whether the reading has changed.
    pub fn read_screen(&mut self, now: Moment) -> bool {
        self.timers.read.handle_read(now);
        self.guarded(|pane| pane.update_reading(now)).unwrap_or_default()
    }

    fn update_reading(&mut self, now: Moment) -> bool {
        let Some(screen) = &mut self.screen else { return false };
        let (old, new) = (self.reading, Reading::of(screen));
        // A tap carries no word of a resize, and the old frame stays behind when Claude Code exits to a shell.
        let misfits = new.width != old.width && new.width.is_some_and(|width| width != screen.size().cols());
        if screen.take_doubt() || misfits || (old.is_readable() && !new.is_readable()) {
            self.timers.look.get_or_insert((now + RESEED_DELAY).max(self.seeded_at + RESEED_EVERY));
        }
        self.set_reading(new, now);
        let of_link = |reading: Reading| {
            (reading.indicator(), reading.notice.is_some(), reading.last_link_event.map(|found| found.value))
        };
        if new.work() == Some(Work::Stalled) && !self.policy.is_stalled() {
            self.witnesses.measure_progress(&self.claude);
        }
        if of_link(new) != of_link(old) {
            self.read_transcript();
        }
        new != old
    }

    fn set_reading(&mut self, reading: Reading, now: Moment) {
        let is_watched = self.is_streamed && reading.shows_footer();
        self.footer_watched_since = is_watched.then(|| self.footer_watched_since.unwrap_or(now));
        self.reading = reading;
    }

    pub fn lose_stream(&mut self) {
        (self.is_streamed, self.footer_watched_since) = (false, None);
    }

    pub fn reload_files(&mut self) {
        if !self.has_fault {
            self.guarded(|pane| pane.consult_files(false));
        }
    }

    /// Every key follows a look, so between looks the owner's setup is read only while something is wrong.
    fn consult_files(&mut self, is_look: bool) {
        self.witnesses.reload_session_file(&self.claude);
        self.read_transcript();
        let is_down = matches!(self.policy.link(), Link::Lost { .. } | Link::Failed { .. } | Link::Cycled);
        self.witnesses.has_duplicate = is_down && self.witnesses.finds_twin(&self.claude);
        if is_look || is_down || self.witnesses.is_command_replaced {
            self.witnesses.read_setup(&self.claude);
        }
        if self.policy.is_stalled() {
            self.witnesses.measure_progress(&self.claude);
        }
    }

    /// Whether it has just connected. A link that was up when we first looked may be hours old.
    pub fn has_made_link(&self, before: Link) -> bool {
        let is_new = || self.file().and_then(|file| file.started?.elapsed().ok()).is_some_and(|age| age < JUST_STARTED);
        self.policy.link() == Link::Active && before != Link::Active && (before != Link::Unknown || is_new())
    }

    pub fn file(&self) -> Option<&SessionFile> {
        self.witnesses.file.as_ref()
    }

    pub fn reading(&self) -> &Reading {
        &self.reading
    }

    /// From the cells as they stand, since a death can come before the next reading. Without a stream they may be old.
    pub fn last_mode(&self) -> Option<Mode> {
        contain(|| Reading::of(self.screen.as_ref().filter(|_| self.is_streamed || self.pane.is_dead)?).mode)?
    }

    pub fn exit_screen(&self) -> Option<ExitScreen> {
        contain(|| ExitScreen::of(self.screen.as_ref()?))?
    }

    pub fn is_foreground(&self) -> bool {
        self.process.is_some_and(|process| process.is_foreground)
            && self.file().is_none_or(|file| file.driver == Driver::Terminal)
    }

    fn read_transcript(&mut self) {
        // The transcript can be huge, and has nothing to add while the other two witnesses agree that all is well.
        let has_bridge = self.witnesses.file.as_ref().is_some_and(|file| matches!(file.bridge, Bridge::Set(_)));
        if !(has_bridge && self.reading.indicator() == Some(Indicator::Active)) {
            self.witnesses.read_transcript(&self.claude);
        }
    }

    pub fn facts(&self, is_fresh: bool, network: Network) -> Facts {
        let file = self.witnesses.file.as_ref();
        Facts {
            reading: self.reading,
            pane: PaneFacts {
                has_other_typist: self.pane.has_other_typist,
                is_dead: !self.is_alive(),
                is_in_mode: self.pane.is_in_mode,
                is_input_off: self.pane.is_input_off,
                last_key: self.pane.last_key.map(clock::moment_of),
            },
            is_foreground: self.is_foreground(),
            is_fresh,
            // The rewrite may be the start of a turn.
            status: if self.witnesses.is_torn { Some(Status::Busy) } else { file.and_then(|file| file.status) },
            bridge: file.map(|file| file.bridge.clone()),
            entry: self.witnesses.entry(),
            records_failures: file.is_some_and(|file| file.records_failures()),
            footer_watched_since: self.footer_watched_since,
            has_duplicate: self.witnesses.has_duplicate,
            progress_hash: self.witnesses.progress_hash,
            keys: self.witnesses.keys.clone(),
            is_command_replaced: self.witnesses.is_command_replaced,
            sign_in: self.witnesses.sign_in,
            is_restart_pending: self.is_restart_pending,
            network,
            epoch: clock::moment_of(std::time::UNIX_EPOCH),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::screen::Size;
    use crate::tmux::PaneId;

    #[test]
    fn a_panic_leaves_the_pane_alone_with_its_pause_until_the_next_look() {
        let id = host::process(std::process::id()).unwrap().id;
        let pane = Pane { id: PaneId(0), pid: id.pid, ..Pane::default() };
        let mut pane = Watched::new(pane, Claude { id, config_dir: "/nowhere".into() }, Memory::default());
        let seed = Seed { size: Size::new(80, 24).unwrap(), paint: Vec::new() };
        let decides =
            |pane: &mut Watched| pane.decide(true, Network::default(), Moment::ZERO, &Rules::default()).is_some();
        pane.seed(Some(&seed), Moment::ZERO);
        pane.policy.pause(None);
        pane.guarded(|pane| {
            pane.policy.unpause();
            panic!("half way");
        });
        pane.feed(b"more", Moment::ZERO);
        assert!(pane.has_fault && !decides(&mut pane) && pane.policy.is_paused());
        pane.seed(Some(&seed), Moment::ZERO);
        assert!(!pane.has_fault && decides(&mut pane));
    }
}
