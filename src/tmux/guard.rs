//! Sends keys only if the pane is still as it was when the gate looked. tmux compares and sends in
//! one step.

use std::collections::BTreeMap;

use super::script::{self, MARK, Record, Reply, Script};
use super::send_keys_hook::SendKeysHook;
use super::{Claim, Listing, PaneId, quote};
use crate::claude::Keys;
use crate::core::Permit;

/// A guard cannot see everything, so a decision lapses once tmux's clock has moved on by more whole
/// seconds than this. Only tmux can judge that, since either of us may have been stopped or asleep
/// in between.
const SHELF_LIFE: usize = 1;
pub(super) const NOW: &str = "#{T;l:%s}";

/// The kind of record that says that a pane has had its keys.
pub(super) const SENT: &str = "sent";

const WATCHED: &str = "#{pid} #{pane_pid} #{pane_width} #{pane_height} #{cursor_x} #{cursor_y} #{alternate_on} \
                       #{S:#{?session_attached,#{session_activity}.,}} #{q:pane_current_command}";
/// This must hold whatever the checkpoint says, because a paste into a dead pane crashes tmux 3.2
/// and 3.3.
const TAKES_KEYS: &str = "#{==:#{pane_dead}#{pane_in_mode}#{pane_input_off},000}";

/// A paste reaches the program past copy mode, and the hotkey needs no reading back.
const TAKES_HOTKEY: &str = "#{==:#{pane_dead}#{pane_input_off},00}";

/// The state of a pane at a look: its process, size and cursor, where its landmarks are, and when
/// people last typed.
#[derive(Debug)]
pub struct Checkpoint {
    pub(super) pane: PaneId,
    state: String,
    /// When tmux took the checkpoint, in seconds by the wall clock.
    taken: usize,
}

pub(super) struct Guard {
    state_format: String,
    claim: Option<Claim>,
}

impl Guard {
    pub(super) fn new(landmarks: &[&str], claim: Option<Claim>) -> Self {
        let searches: String = landmarks
            .iter()
            .map(|pattern| format!("#{{C/r:{pattern}}} "))
            .collect();
        Self {
            state_format: searches + WATCHED,
            claim,
        }
    }

    pub(super) fn ask_checkpoint(&self, pane: PaneId) -> String {
        script::print(
            pane,
            "checkpoint",
            &["#{pane_id}", "%s", &self.state_format],
        )
    }

    pub(super) fn checkpoints(reply: &Reply) -> BTreeMap<PaneId, Checkpoint> {
        let parse = |(pane, record): (PaneId, &Record)| {
            Some((
                pane,
                Checkpoint {
                    pane,
                    taken: record.number(1)?,
                    state: record.fields.get(2..)?.join("\t"),
                },
            ))
        };
        reply
            .by_pane("checkpoint")
            .into_iter()
            .filter_map(parse)
            .collect()
    }

    /// Every key goes by `paste-buffer`, because `send-keys` reaches synchronized panes and runs
    /// copy-mode bindings.
    pub(super) fn press(
        &self,
        permit: &Permit,
        checkpoint: &Checkpoint,
        listing: &Listing,
        script: &mut Script,
    ) {
        let home = listing
            .placements
            .iter()
            .find(|place| place.pane == checkpoint.pane && !place.is_in_hub);
        let Some((home, claim)) = home.zip(self.claim) else {
            return;
        };
        let (pane, keys, buffer) = (checkpoint.pane, permit.keys(), MARK.as_str());
        let flags = match (keys.is_paste(), listing.has_raw_paste_flag) {
            (true, _) => "-p",
            (false, true) => "-rS",
            (false, false) => "-r",
        };
        let unchanged = format!(
            "#{{==:{},{}}}",
            self.state_format,
            quote::in_format(&checkpoint.state)
        );
        let is_recent = format!("#{{e|<=:{NOW},{}}}", checkpoint.taken + SHELF_LIFE);
        let takes_keys = if keys == Keys::Hotkey {
            TAKES_HOTKEY
        } else {
            TAKES_KEYS
        };
        let may_type = format!("#{{&&:{takes_keys},{}}}", claim.condition());
        let condition = format!("#{{&&:{may_type},#{{&&:{is_recent},{unchanged}}}}}");
        // The buffer is set first, because a hook on `set-buffer` would open a gap between
        // comparing and pasting. A named buffer never becomes the user's top one.
        script.push(&format!(
            "set-buffer -b {buffer} -- {}",
            quote::argument(permit.text())
        ));
        let mut commands = vec![
            format!("paste-buffer {flags} -b {buffer} -t {pane}"),
            script::print(pane, SENT, &["#{pane_id}"]),
        ];
        let hook = SendKeysHook::new(pane, home.session, checkpoint.taken);
        if keys.is_paste() {
            script.push(&hook.set());
        } else {
            commands.push(hook.remove());
        }
        script.push(&match keys.is_enter() {
            // If a `send-keys` has removed the hook, Enter is withheld and the hook is set again.
            // The next look comes late enough to see what was typed.
            true => {
                let guarded = script::only_if(
                    pane,
                    &format!("#{{&&:{},{condition}}}", hook.is_set()),
                    &commands,
                );
                format!("{guarded} {}", quote::argument(hook.set()))
            }
            false => script::only_if(pane, &condition, &commands),
        });
        script.push(&format!("delete-buffer -b {buffer}"));
    }
}
