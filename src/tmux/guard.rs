//! Sends keys only if the pane is still as it was when the gate looked. tmux compares and sends in one step.

use std::time::{Duration, Instant};

use super::script::{self, MARK, Reply, Script};
use super::{PaneId, quote};
use crate::policy::Permit;

/// A guard cannot see everything, so a decision that has waited this long is made again.
const SHELF_LIFE: Duration = Duration::from_secs(1);

const WATCHED: &str = "#{pid} #{pane_pid} #{pane_width} #{pane_height} #{cursor_x} #{cursor_y} #{alternate_on} \
                       #{S:#{session_activity}.} #{q:pane_current_command}";
/// Required outright. A paste into a dead pane crashes tmux 3.2 and 3.3.
const TAKES_KEYS: &str = "#{==:#{pane_dead}#{pane_in_mode}#{pane_input_off},000}";

/// The state of a pane at a look: its process, size and cursor, where its landmarks are, and when people last typed.
#[derive(Debug)]
pub struct Checkpoint {
    pub(super) pane: PaneId,
    state: String,
    taken: Instant,
}

pub(super) struct Guard {
    state_format: String,
}

impl Guard {
    pub fn new(landmarks: &[&str]) -> Self {
        let searches: String = landmarks.iter().map(|pattern| format!("#{{C/r:{pattern}}} ")).collect();
        Self { state_format: searches + WATCHED }
    }

    pub fn ask_checkpoint(&self, pane: PaneId) -> String {
        script::print(pane, "checkpoint", &["#{pane_id}", &self.state_format])
    }

    pub fn checkpoint(pane: PaneId, reply: &Reply, taken: Instant) -> Option<Checkpoint> {
        Some(Checkpoint { pane, state: reply.about(pane, "checkpoint")?.fields.get(1)?.clone(), taken })
    }

    /// Every key goes by `paste-buffer`, because `send-keys` reaches synchronized panes and runs copy-mode bindings.
    pub fn press(&self, permit: &Permit, checkpoint: &Checkpoint, has_raw_paste_flag: bool, script: &mut Script) {
        if checkpoint.taken.elapsed() > SHELF_LIFE {
            return;
        }
        let (pane, keys, buffer) = (checkpoint.pane, permit.keys(), MARK.as_str());
        let flags = match (keys.is_paste(), has_raw_paste_flag) {
            (true, _) => "-dp",
            (false, true) => "-drS",
            (false, false) => "-dr",
        };
        let unchanged = format!("#{{==:{},{}}}", self.state_format, quote::in_format(&checkpoint.state));
        // A named buffer never becomes the user's top one, and `-d` deletes it.
        let commands = [
            format!("set-buffer -b {buffer} -- {}", quote::argument(permit.text())),
            format!("paste-buffer {flags} -b {buffer} -t {pane}"),
            script::print(pane, "sent", &["#{pane_id}"]),
        ];
        script.push(&script::only_if(pane, &format!("#{{&&:{TAKES_KEYS},{unchanged}}}"), &commands));
    }

    pub fn was_sent(pane: PaneId, reply: &Reply) -> bool {
        reply.about(pane, "sent").is_some()
    }
}
