//! One pane that runs Claude Code: its screen, its files and its policy.

use std::time::Duration;

use super::clock;
use super::witnesses::Witnesses;
use crate::claude::arguments::Mode;
use crate::claude::process::Claude;
use crate::claude::session_file::{Bridge, Driver, SessionFile};
use crate::claude::{Indicator, Parting, Reading, Work};
use crate::host;
use crate::policy::{Facts, Hold, Link, Memory, Moment, Network, PaneFacts, Reason, Rules, Session};
use crate::report::{Activity, HoldView, LinkState, SessionView, Wording};
use crate::screen::Screen;
use crate::tmux::{Pane, Seed};

/// Output is read this long after it starts, by when a frame is usually whole.
const READ_DELAY: Duration = Duration::from_millis(15);
/// Doubts about the emulator are settled no more often than this.
const RESEED_EVERY: Duration = Duration::from_secs(2);
const RESEED_DELAY: Duration = Duration::from_millis(100);

pub struct Watched {
    pub name: String,
    /// The kept session that this is.
    pub kept: Option<String>,
    pub pane: Pane,
    pub claude: Claude,
    pub policy: Session,
    pub reason: Reason,
    /// The reason that was last journalled.
    pub announced: Option<Reason>,
    /// Output arrives as it happens. Otherwise the screen is as of the last look.
    pub is_streamed: bool,
    /// A look has been asked for and not answered.
    pub is_looking: bool,
    pub timers: Timers,
    /// `None` until the first look, and for a pane that is too large.
    screen: Option<Screen>,
    seeded_at: Moment,
    reading: Reading,
    footer_watched_since: Option<Moment>,
    witnesses: Witnesses,
    process: Option<host::Process>,
}

#[derive(Default)]
pub struct Timers {
    pub read: Option<Moment>,
    pub decide: Option<Moment>,
    pub look: Option<Moment>,
    pub scan: Option<Moment>,
}

impl Timers {
    pub fn next(&self) -> Option<Moment> {
        [self.read, self.decide, self.look, self.scan].into_iter().flatten().min()
    }
}

impl Watched {
    pub fn new(pane: Pane, claude: Claude, memory: Memory) -> Self {
        Self {
            name: String::new(),
            kept: None,
            pane,
            process: claude.id.look_up(),
            claude,
            policy: Session::new(memory),
            reason: Reason::Held(Hold::Unreadable),
            announced: None,
            is_streamed: false,
            is_looking: false,
            timers: Timers::default(),
            screen: None,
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

    pub fn seed(&mut self, seed: Option<&Seed>, now: Moment) {
        self.screen = seed.map(|seed| {
            let mut screen = Screen::new(seed.size);
            screen.feed(&seed.paint);
            screen
        });
        self.set_reading(self.screen.as_ref().map(Reading::of).unwrap_or_default(), now);
        (self.seeded_at, self.timers.read, self.timers.look) = (now, None, None);
        self.check_process();
        self.reload_files();
    }

    pub fn feed(&mut self, bytes: &[u8], now: Moment) {
        if let Some(screen) = &mut self.screen {
            screen.feed(bytes);
            // A recovery is waiting for this very frame, and looks afresh before any key anyway.
            let is_awaited = matches!(self.reason, Reason::Recovering(_));
            self.timers.read.get_or_insert(now + if is_awaited { READ_DELAY / 5 } else { READ_DELAY });
        }
    }

    /// Whether the reading has changed.
    pub fn read_screen(&mut self, now: Moment) -> bool {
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
        self.witnesses.reload_session_file(&self.claude);
        self.read_transcript();
        let is_down = matches!(self.policy.link(), Link::Lost { .. } | Link::Failed { .. } | Link::Cycled);
        self.witnesses.has_twin = is_down && self.witnesses.finds_twin(&self.claude);
        if self.policy.is_stalled() {
            self.witnesses.measure_progress(&self.claude);
        }
    }

    pub fn file(&self) -> Option<&SessionFile> {
        self.witnesses.file.as_ref()
    }

    pub fn reading(&self) -> &Reading {
        &self.reading
    }

    /// From the cells as they stand, since a death can come before the next reading.
    pub fn last_mode(&self) -> Option<Mode> {
        Reading::of(self.screen.as_ref()?).mode
    }

    pub fn parting(&self) -> Option<Parting> {
        Parting::of(self.screen.as_ref()?)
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
                is_dead: !self.is_alive(),
                is_in_mode: self.pane.is_in_mode,
                is_input_off: self.pane.is_input_off,
                last_key: self.pane.last_key.map(clock::moment_of),
            },
            is_foreground: self.is_foreground(),
            is_fresh,
            status: file.and_then(|file| file.status),
            bridge: file.map(|file| file.bridge.clone()),
            entry: self.witnesses.entry(),
            records_failures: file.is_some_and(|file| file.records_failures()),
            footer_watched_since: self.footer_watched_since,
            has_twin: self.witnesses.has_twin,
            progress_hash: self.witnesses.progress_hash,
            network,
            epoch: clock::moment_of(std::time::UNIX_EPOCH),
        }
    }

    /// The policy's reason, unless there is something more basic to say.
    pub fn shown_reason(&self) -> Reason {
        match self.reason {
            _ if !self.is_alive() => Reason::Held(Hold::DeadPane),
            Reason::LinkUnknown if !self.reading.is_readable() => Reason::Held(Hold::Unreadable),
            reason => reason,
        }
    }

    pub fn view(&self, socket: &str, now: Moment, rules: &Rules) -> SessionView {
        let (file, reading, reason) = (self.witnesses.file.as_ref(), &self.reading, self.shown_reason());
        let status = file.and_then(|file| file.status);
        let Wording { code, mut detail } = Wording::of_reason(reason, &self.name, now);
        if reading.usage_limit.is_some() {
            detail += " It is waiting out a usage limit.";
        }
        if reason == Reason::Connected && !reading.is_readable() {
            detail += " panekeep cannot read this screen, so it could not re-arm here.";
        }
        let cwd = || Some(host::cwd(self.claude.id.pid)?.to_string_lossy().into_owned());
        let base = SessionView::named(&self.name).with_file(file);
        SessionView {
            socket: Some(socket.into()),
            pane: Some(self.pane.id.to_string()),
            pid: Some(self.claude.id.pid),
            cwd: base.cwd.clone().or_else(cwd),
            // A dead pane keeps its last frame, indicator and all.
            link: if self.is_alive() { self.policy.link().into() } else { LinkState::Unknown },
            activity: match self.is_alive() {
                true => (reading.is_readable() || status.is_some()).then(|| Activity::of(reading, status)),
                false => Some(Activity::Down),
            },
            composer: reading.composer().filter(|_| self.is_alive()).into(),
            dialog: reading.dialog.is_some(),
            usage_limit: reading.usage_limit.is_some(),
            paused: self.policy.is_paused(),
            attempts: self.policy.attempts(),
            needs_you: reason.needs_owner(),
            action: Wording::action(reason).into(),
            reason: code.into(),
            detail,
            hold: self.policy.would_hold(&self.facts(false, Network::default()), now, rules).map(|hold| {
                let Wording { code, detail } = Wording::of_hold(hold);
                HoldView { reason: code.into(), detail }
            }),
            ..base
        }
    }
}
