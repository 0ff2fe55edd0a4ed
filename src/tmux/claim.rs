//! The right to type in a server, which one process holds at a time.
//!
//! It is an option of the server, because that is the one place that every watcher shares, wherever
//! its files are.

use super::quote;
use crate::host::ProcessId;

const OPTION: &str = "@panekeep_typist";
/// This format expands to the claim that the server holds.
pub(super) const HOLDER: &str = "#{@panekeep_typist}";

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Claim {
    pub process: ProcessId,
    /// True if the server runs one of this watcher's kept sessions, which puts this watcher before
    /// any other.
    pub is_owner: bool,
    /// True if the claim is taken at the first look at a pane, and false if it is taken only to
    /// send a key.
    pub is_eager: bool,
}

impl Claim {
    fn value(self) -> String {
        format!(
            "{}-{}-{}",
            self.process.pid,
            self.process.start,
            u8::from(self.is_owner)
        )
    }

    pub(super) fn is_held(self, holder: &str) -> bool {
        holder == self.value()
    }

    /// Whether another live process holds the claim, and we must not take it from that process.
    pub(super) fn is_anothers(self, holder: &str) -> bool {
        let numbers: Vec<u64> = holder
            .split('-')
            .map_while(|number| number.parse().ok())
            .collect();
        let [pid, start, is_owner] = numbers[..] else {
            return false;
        };
        let process = ProcessId {
            pid: pid as u32,
            start,
        };
        process != self.process && process.look_up().is_some() && (is_owner == 1 || !self.is_owner)
    }

    /// A format that is true while we hold the claim.
    pub(super) fn condition(self) -> String {
        holder_is(&self.value())
    }

    /// The command that takes the claim, unless another watcher has taken it since `holder` was
    /// read.
    pub(super) fn take(self, holder: &str) -> Option<String> {
        let set = format!("set-option -s {OPTION} {}", self.value());
        (!self.is_held(holder) && !self.is_anothers(holder))
            .then(|| only_if(&holder_is(holder), &set))
    }

    pub(super) fn release(self) -> String {
        only_if(&self.condition(), &format!("set-option -su {OPTION}"))
    }
}

fn holder_is(value: &str) -> String {
    format!("#{{==:{HOLDER},{}}}", quote::in_format(value))
}

fn only_if(condition: &str, command: &str) -> String {
    format!(
        "if-shell -F {} {}",
        quote::argument(condition),
        quote::argument(command)
    )
}
