//! What lands, and when. All of it follows from the seed.

use fastrand::Rng;
use rustix::process::Signal;

#[derive(Debug)]
pub struct Plan {
    pub seed: u64,
    pub intruder: Intruder,
    pub moment: Moment,
}

#[derive(Debug)]
pub enum Intruder {
    /// Through an attached client.
    Person(Typing),
    SendKeys(Typing),
    /// A background shell ends, which starts a turn.
    Turn,
    /// The same, and the turn asks for a permission.
    Dialog,
    Resize(u16, u16),
    /// Claude Code ends, and leaves the terminal to a shell.
    Exit(Signal),
}

#[derive(Debug)]
pub struct Typing {
    pub text: String,
    pub gap_ms: u64,
}

/// In milliseconds. Counting from what the watcher does keeps the moments close to its keys under
/// any load.
#[derive(Clone, Copy, Debug)]
pub enum Moment {
    BeforeStart(u64),
    AfterStart(u64),
    AfterPaste(u64),
    AfterEnter(u64),
}

impl Plan {
    /// A person starts to type in the moment in which Claude Code drops keys.
    pub fn typing_after_enter(seed: u64) -> Self {
        let mut rng = Rng::with_seed(seed);
        let intruder = Intruder::Person(Typing {
            text: format!("q{seed}z"),
            gap_ms: rng.u64(5..20),
        });
        Self {
            seed,
            intruder,
            moment: Moment::AfterEnter(rng.u64(0..15)),
        }
    }

    pub fn of(seed: u64) -> Self {
        let mut rng = Rng::with_seed(seed);
        // After the command, a leading space would turn the rest into a prompt.
        let text = format!("{}q{seed}z", if rng.bool() { " " } else { "" });
        let typing = Typing {
            text,
            gap_ms: rng.u64(5..80),
        };
        let intruder = match seed % 6 {
            0 => Intruder::Person(typing),
            1 => Intruder::SendKeys(typing),
            2 => Intruder::Turn,
            3 => Intruder::Dialog,
            4 => Intruder::Resize(rng.u16(40..160), rng.u16(14..50)),
            _ => Intruder::Exit(if rng.bool() {
                Signal::TERM
            } else {
                Signal::KILL
            }),
        };
        // A turn takes a while to show, and its dialog longer, so they must set out earlier.
        let is_slow = matches!(intruder, Intruder::Turn | Intruder::Dialog);
        let moment = match rng.u8(0..10) {
            0..3 if is_slow => Moment::BeforeStart(rng.u64(0..150)),
            3..6 if is_slow => Moment::AfterStart(rng.u64(0..40)),
            0..3 => Moment::AfterStart(rng.u64(0..40)),
            9 => Moment::AfterEnter(rng.u64(0..20)),
            _ => Moment::AfterPaste(rng.u64(0..50)),
        };
        Self {
            seed,
            intruder,
            moment,
        }
    }
}
