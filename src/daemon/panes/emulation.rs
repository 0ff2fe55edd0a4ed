//! A pane's screen as the emulator has it, and its last reading.

use std::time::Duration;

use crate::claude::{ExitScreen, Mode, Reading};
use crate::core::{Moment, ReadThrottle};
use crate::screen::Screen;
use crate::tmux::Seed;

/// Doubts about the emulator are settled no more often than this.
const RESEED_EVERY: Duration = Duration::from_secs(2);
const RESEED_DELAY: Duration = Duration::from_millis(100);

pub(super) struct Emulation {
    screen: Screen,
    seeded_at: Moment,
    pub reading: Reading,
    pub throttle: ReadThrottle,
    /// The emulator may differ from the pane, so a look is due then.
    pub reseed_at: Option<Moment>,
}

impl Emulation {
    pub(super) fn new(seed: &Seed, now: Moment) -> Self {
        let mut screen = Screen::new(seed.size);
        screen.feed(&seed.paint);
        Self {
            reading: Reading::of(&screen),
            screen,
            seeded_at: now,
            throttle: ReadThrottle::default(),
            reseed_at: None,
        }
    }

    pub(super) fn feed(&mut self, bytes: &[u8], is_awaited: bool, now: Moment) {
        self.screen.feed(bytes);
        self.throttle.handle_output(is_awaited, now);
    }

    /// Reads the screen again, and returns the reading that it had before.
    pub(super) fn read(&mut self, now: Moment) -> Reading {
        self.throttle.handle_read(now);
        let (old, new) = (self.reading, Reading::of(&self.screen));
        // A tap carries no word of a resize, and the old frame stays behind when Claude Code exits
        // to a shell.
        let misfits = new.width != old.width
            && new
                .width
                .is_some_and(|width| width != self.screen.size().cols());
        if self.screen.take_doubt() || misfits || (old.is_readable() && !new.is_readable()) {
            self.reseed_at
                .get_or_insert((now + RESEED_DELAY).max(self.seeded_at + RESEED_EVERY));
        }
        self.reading = new;
        old
    }

    /// This goes by the cells as they stand, because a death can come before the next reading.
    pub(super) fn mode(&self) -> Option<Mode> {
        Reading::of(&self.screen).mode
    }

    pub(super) fn screen(&self) -> &Screen {
        &self.screen
    }

    pub(super) fn exit_screen(&self) -> Option<ExitScreen> {
        ExitScreen::of(&self.screen)
    }
}
