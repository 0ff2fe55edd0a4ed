//! Shorthands for tests that tell one story, with nothing late or lost.

use panekeep::claude::{Cause, Keys};

use super::{Crash, HOUR, Happening, Link, Ms, SECOND, Traits, World};

impl Traits {
    pub const PLAIN: Self = Self {
        has_files: true,
        records_failures: true,
        shows_indicator: true,
        needs_consent: false,
        is_vim_normal: false,
    };
}

impl World {
    pub fn connected(traits: Traits) -> Self {
        let mut world = Self::new(Link::Up, traits, None, true);
        world.run(5 * SECOND);
        world
    }

    pub fn failed(traits: Traits, cause: Cause) -> Self {
        let mut world = Self::connected(traits);
        world.set_link(Link::Failed(cause));
        world
    }

    pub fn apply_for(&mut self, happening: Happening, span: Ms) {
        self.apply(happening);
        self.run(span);
    }

    /// Until Claude Code has read them.
    pub fn run_to_keys(&mut self, keys: Keys) {
        let before = self.keys.len();
        assert!(self.run_until(HOUR, |world| world.keys[before..].contains(&keys) && world.claude.unread.is_empty()));
    }

    /// Lets so many acts be done, and kills the watcher when it has stored the next.
    pub fn run_to_crash(&mut self, acts: u8, down_for: Ms) {
        self.apply(Happening::Crash(Crash::Before { acts, down_for }));
        assert!(self.run_until(HOUR, |world| !world.watcher.is_running));
    }
}
