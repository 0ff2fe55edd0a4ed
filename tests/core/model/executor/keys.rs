//! Sends keys through a tmux that compares the pane with the last look, and that can hang.

use panekeep::ProcessId;
use panekeep::claude::{Keys, prompt};
use panekeep::core::{Delivery, Event, PaneAddress, Permit};

use crate::model::machine::Timer;
use crate::model::readings::Checkpoint;
use crate::model::{Ms, Obstacle, SECOND, Text, World};

/// Keys that wait for the panes to be stored.
pub struct Press {
    address: PaneAddress,
    session: usize,
    process: ProcessId,
    /// The server had failed this often by the look.
    failures: u32,
    keys: Keys,
    text: Text,
    checkpoint: Option<Checkpoint>,
}

impl World {
    pub(super) fn plan_press(&mut self, address: PaneAddress, permit: &Permit) -> Press {
        let look = self
            .watched(address.pane)
            .and_then(|it| Some((it.session, it.process, it.failures, it.checkpoint?)));
        self.machine.require(look.is_some(), "a key without a look");
        let ((index, process, failures, checkpoint), keys) = (look.unwrap(), permit.keys());
        let (machine, session) = (&mut self.machine, &mut self.sessions[index]);
        let (text, panel) = (
            session.claude.text,
            session.claude.panel.map(|it| (it.kind, it.focus, it.owner)),
        );
        session.note(
            machine,
            format_args!("    permit: {keys:?} on {text:?}, {panel:?}"),
        );
        let text = match keys {
            Keys::Text if permit.text() == prompt::CONTINUE => Text::Prompt,
            Keys::Text => Text::Message,
            _ => text,
        };
        if text == Text::Prompt && matches!(keys, Keys::Text | Keys::Enter) {
            session.check_prompt(keys, self.config.continues_unasked, machine);
        }
        session.check_permit(keys, text, machine);
        Press {
            address,
            session: index,
            process,
            failures,
            keys,
            text,
            checkpoint,
        }
    }

    pub(super) fn press(&mut self, press: Press, is_stored: bool) {
        let history = &mut self.sessions[press.session].history;
        if is_stored {
            history.last_stored_permit_at = history.last_permit_at;
        }
        if !is_stored {
            self.machine.count("keys withheld by a full disk");
            self.report_delivery(press, Delivery::Withheld, 0);
        } else if !self.crashes(false) {
            let lag = self.machine.lag(&[5, 5, 50, SECOND]);
            self.after(lag, |world| world.send_keys(press));
        }
    }

    fn send_keys(&mut self, press: Press) {
        if self.has_ended(&press) {
            return;
        }
        let (machine, session) = (&mut self.machine, &mut self.sessions[press.session]);
        // A server that hangs may or may not have sent them.
        let hang = session
            .next_hang
            .take()
            .or_else(|| machine.is_unlucky(40).then(|| !machine.is_unlucky(2)));
        let is_sent = press.checkpoint.is_some()
            && press.checkpoint == session.checkpoint(machine)
            && (press.keys == Keys::Hotkey || !session.claude.has(Obstacle::CopyMode))
            && hang != Some(false);
        if is_sent {
            session.keys.push(press.keys);
            session.claude.unread.push(press.keys);
            if press.keys == Keys::Text {
                session.claude.unread_text = press.text;
            }
            let lag = session.reading_lag + machine.lag(&[10, 10, 10, 100, 700]);
            machine.schedule(Timer::KeysAreRead(session.index), lag);
        }
        let (delivery, what) = match (hang.is_some(), is_sent) {
            (true, _) => (Delivery::Unknown, "keys with no answer from tmux"),
            (_, true) => (Delivery::Sent, "keys sent"),
            (_, false) => (Delivery::Withheld, "keys withheld by tmux"),
        };
        machine.count(what);
        session.history.see_delivery(delivery);
        if !self.crashes(true) {
            let lag = if hang.is_some() {
                5 * SECOND
            } else {
                self.machine.lag(&[5, 50])
            };
            self.report_delivery(press, delivery, lag);
        }
    }

    /// A request ends with its server's failure, and a later process in the pane must not take its
    /// answer.
    fn has_ended(&self, press: &Press) -> bool {
        self.watched(press.address.pane)
            .is_none_or(|it| it.process != press.process || it.failures != press.failures)
    }

    fn report_delivery(&mut self, press: Press, delivery: Delivery, lag: Ms) {
        self.after(lag, move |world| {
            if !world.has_ended(&press) {
                world.sessions[press.session].note(
                    &mut world.machine,
                    format_args!("tmux answers {delivery:?}"),
                );
                world.tell([Event::Pressed(press.address, delivery)]);
            }
        });
    }
}
