//! The turns of a conversation: how each begins and ends, and what the transcript says of that.

use panekeep::claude::{Failure, LastTurn};

use super::claude::{Link, Obstacle};
use super::machine::Machine;
use super::session::Session;
use super::{Ms, SECOND, wall_time};

/// How the model fails a turn.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum ApiError {
    Overloaded,
    /// It resets this long after the turn, if it says.
    UsageLimit(Option<Ms>),
    SignIn,
    Lasting,
}

/// Work has stopped, and no turn has begun since.
#[derive(Clone, Copy, Default)]
pub struct Halt {
    /// This is its place among the halts of the conversation.
    pub number: u32,
    /// `None` if the turn was cut off.
    pub error: Option<ApiError>,
    /// This is on the wall clock.
    pub resets_at: Option<Ms>,
    /// This counts the `continue` commands that were not withdrawn.
    pub asks: u32,
    pub is_continued: bool,
}

/// All of this outlasts a process.
#[derive(Default)]
pub struct Work {
    pub transcript: LastTurn,
    pub halt: Option<Halt>,
    halts: u32,
    /// The last Enter on our prompt was decided on during this halt, as it then stood.
    pub prompted_halt: Halt,
    /// Every turn ends in this.
    pub error: Option<ApiError>,
    /// The command of the last tool call runs until then, even if Claude Code dies.
    pub command_until: Option<Ms>,
    /// So many prompts of ours that nobody asked for have followed the model's last reply.
    pub unasked_tries: u32,
    /// A hook blocks our prompt, which then leaves no trace.
    pub blocks_prompts: bool,
    /// This counts our prompts to continue.
    pub continues: u32,
}

impl Work {
    /// What follows is another session to panekeep, which has its own tries.
    pub fn forget_tries(&mut self) {
        self.unasked_tries = 0;
        if let Some(halt) = &mut self.halt {
            halt.is_continued = false;
        }
    }
}

impl Session {
    pub fn begin_turn(&mut self, machine: &Machine) {
        let turn = &mut self.work.transcript;
        (turn.failure, turn.is_open) = (None, true);
        turn.moved_at = Some(wall_time(machine.wall()));
        (self.work.halt, self.work.command_until) = (None, None);
    }

    pub fn end_turn(&mut self, machine: &Machine) {
        (self.work.transcript.is_open, self.work.command_until) = (false, None);
        let Some(error) = self.work.error else {
            return self.reply(false, machine);
        };
        let mut resets_at = None;
        let failure = match error {
            ApiError::Overloaded => Failure::Passing,
            ApiError::UsageLimit(span) => {
                resets_at = span.map(|span| machine.wall() + span);
                Failure::UsageLimit {
                    resets_at: resets_at.map(wall_time),
                }
            }
            ApiError::SignIn => Failure::SignIn,
            ApiError::Lasting => Failure::Lasting,
        };
        self.work.transcript.failure = Some((failure, wall_time(machine.wall())));
        self.halt(Some(error), resets_at);
    }

    pub fn halt(&mut self, error: Option<ApiError>, resets_at: Option<Ms>) {
        let asks = self.history.waiting.continues;
        self.work.halts += 1;
        self.work.halt = Some(Halt {
            number: self.work.halts,
            error,
            resets_at,
            asks,
            is_continued: false,
        });
    }

    pub fn call_tool(&mut self, span: Ms, machine: &mut Machine) {
        if self.claude.is_alive && !self.claude.has(Obstacle::Stalled) {
            self.obstruct(Obstacle::Turn, span, machine);
            self.reply(true, machine);
            self.work.command_until = Some(machine.now + span);
        }
    }

    pub fn runs_tool(&self, machine: &Machine) -> bool {
        self.work
            .command_until
            .is_some_and(|until| machine.now < until)
    }

    /// A message from the phone leaves a draft alone, and waits behind a menu or a panel.
    pub fn hear_phone(&mut self, machine: &mut Machine) {
        if self.claude.is_alive && self.claude.link == Link::Up {
            self.claude.has_queued_message = true;
            self.run_queue(machine);
        }
    }

    pub fn run_queue(&mut self, machine: &mut Machine) {
        let claude = &mut self.claude;
        let is_free = claude.panel.is_none() && !claude.has(Obstacle::Menu) && !claude.is_working();
        if is_free && std::mem::take(&mut claude.has_queued_message) {
            machine.count("messages from the phone");
            self.obstruct(Obstacle::Turn, 20 * SECOND, machine);
        }
    }

    pub fn last_turn(&self) -> Option<LastTurn> {
        self.traits.has_files.then_some(self.work.transcript)
    }

    fn reply(&mut self, calls_tool: bool, machine: &Machine) {
        let (turn, at) = (&mut self.work.transcript, Some(wall_time(machine.wall())));
        (turn.moved_at, turn.replied_at, turn.has_called_tool) = (at, at, calls_tool);
        self.work.unasked_tries = 0;
    }
}
