//! Shorthands for tests that tell one story, with nothing late or lost.

use std::ops::{Deref, DerefMut};

use panekeep::claude::{Cause, Keys};
use panekeep::core::{Config, Event, Occurrence, Reason, Reply, Status, Summary};

use super::session::Session;
use super::{Command, Crash, Disturbance, HOUR, Link, MINUTE, Ms, SECOND, Traits, Typing, World};

impl Traits {
    pub const PLAIN: Self = Self {
        has_files: true,
        records_failures: true,
        shows_indicator: true,
        needs_consent: false,
        is_vim_normal: false,
        has_hotkey: false,
    };
}

/// It stands for the session that it is about.
pub struct Story {
    pub world: World,
    /// This is the place of that session.
    pub subject: usize,
}

impl Deref for Story {
    type Target = Session;

    fn deref(&self) -> &Session {
        &self.world.sessions[self.subject]
    }
}

impl DerefMut for Story {
    fn deref_mut(&mut self) -> &mut Session {
        &mut self.world.sessions[self.subject]
    }
}

impl Story {
    /// A watcher runs, and the session does not.
    pub fn empty(traits: Traits) -> Self {
        let mut world = World::new(None, true);
        let subject = world.add_session(traits);
        world.start_watcher();
        Self { world, subject }
    }

    /// The session runs in the user's tmux.
    pub fn connected(traits: Traits) -> Self {
        let mut story = Self::empty(traits);
        story.world.start_by_hand(story.subject, Link::Up);
        story.run(5 * SECOND);
        story
    }

    pub fn failed(traits: Traits, cause: Cause) -> Self {
        let mut story = Self::connected(traits);
        story.set_link(Link::Failed(cause));
        story
    }

    /// The session was made with `new`, long enough ago that a death is not a quick one.
    pub fn kept() -> Self {
        let mut story = Self::empty(Traits::PLAIN);
        story.succeeds(Command::New);
        story.run(MINUTE);
        story
    }

    /// The session runs in the user's tmux, and has been adopted with `keep`.
    pub fn adopted() -> Self {
        let mut story = Self::connected(Traits::PLAIN);
        story.succeeds(Command::Keep);
        story
    }

    /// Makes another session with `new`, and returns its place.
    pub fn add_kept(&mut self) -> usize {
        let index = self.world.add_session(Traits::PLAIN);
        self.world.command(index, Command::New);
        self.run(MINUTE);
        index
    }

    pub fn status(&self) -> Status {
        self.summary().status
    }

    /// Counts this in the session's journal.
    pub fn journalled(&self, what: &Occurrence) -> usize {
        self.journal.iter().filter(|entry| *entry == what).count()
    }

    pub fn now(&self) -> Ms {
        self.world.machine.now
    }

    pub fn configure(&mut self, change: impl FnOnce(&mut Config)) {
        change(&mut self.world.config);
        self.world
            .tell([Event::Configured(self.world.config.clone().into())]);
    }

    pub fn summary(&self) -> Summary {
        self.world.summary(self.subject).unwrap()
    }

    pub fn reason(&self) -> Reason {
        match self.summary().status {
            Status::Link(reason) => reason,
            status => panic!("{status:?} is not about the link"),
        }
    }

    pub fn set_link(&mut self, link: Link) {
        self.world.sessions[self.subject].set_link(link, &mut self.world.machine);
    }

    pub fn hide_indicator(&mut self) {
        self.traits.shows_indicator = false;
        self.world.sessions[self.subject].changed(&mut self.world.machine);
    }

    pub fn apply(&mut self, disturbance: Disturbance) {
        self.world.apply(self.subject, disturbance);
    }

    pub fn apply_for(&mut self, disturbance: Disturbance, span: Ms) {
        self.apply(disturbance);
        self.run(span);
    }

    pub fn type_in(&mut self, typing: Typing) {
        self.apply(Disturbance::Type(typing));
    }

    pub fn kill_watcher(&mut self, down_for: Ms) {
        self.world.kill_watcher(down_for);
    }

    /// Returns the client's place.
    pub fn command(&mut self, command: Command) -> usize {
        self.note(format_args!("{command:?}"));
        self.world.command(self.subject, command).unwrap()
    }

    pub fn reply_to(&self, client: usize) -> Option<&Reply> {
        self.world.clients[client].final_reply.as_ref()
    }

    /// Gives the command, and waits for its final reply.
    #[track_caller]
    pub fn ask(&mut self, command: Command) -> &Reply {
        let client = self.command(command);
        let is_answered = self
            .world
            .run_until(MINUTE, |world| world.clients[client].final_reply.is_some());
        self.world
            .machine
            .require(is_answered, "the command is not answered");
        self.reply_to(client).unwrap()
    }

    #[track_caller]
    pub fn succeeds(&mut self, command: Command) {
        let has_succeeded = matches!(
            self.ask(command),
            Reply::Done {
                succeeded: true,
                ..
            }
        );
        self.world
            .machine
            .require(has_succeeded, "the command fails");
    }

    pub fn run(&mut self, span: Ms) {
        self.world.run(span);
    }

    pub fn run_until(&mut self, span: Ms, is_done: impl Fn(&Session) -> bool) -> bool {
        self.world
            .run_until(span, |world| is_done(&world.sessions[self.subject]))
    }

    /// Runs until Claude Code has read them.
    pub fn run_to_keys(&mut self, keys: Keys) {
        let before = self.keys.len();
        assert!(self.run_until(HOUR, |it| it.keys[before..].contains(&keys)
            && it.claude.unread.is_empty()));
    }

    /// Lets so many acts be done, and kills the watcher when it has stored the next.
    pub fn run_to_crash(&mut self, acts: u8, down_for: Ms) {
        self.apply(Disturbance::Crash(Crash::Before { acts, down_for }));
        assert!(self.world.run_until(HOUR, |world| world.watcher.is_none()));
    }

    fn note(&mut self, what: std::fmt::Arguments) {
        self.world.sessions[self.subject].note(&mut self.world.machine, what);
    }
}

/// A failed assertion is of little use without the events that led to it.
impl Drop for Story {
    fn drop(&mut self) {
        if std::thread::panicking() {
            print!(
                "{}",
                self.world.machine.trace.as_deref().unwrap_or_default()
            );
        }
    }
}
