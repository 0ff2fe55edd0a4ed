//! The person at the keyboard, and what their keys do in the pane.

use panekeep::claude::{Choice, Keys};

use super::SECOND;
use super::claude::{Actor, Obstacle, Panel, Text};
use super::machine::Machine;
use super::session::Session;

#[derive(Clone, Copy, Debug)]
pub enum Typing {
    /// In another pane of the same tmux session.
    Elsewhere,
    Draft,
    Erase,
    /// Leaves `/remote-control` in the composer.
    Command,
    Enter,
    Up,
    Escape,
    /// The command and Enter.
    RunCommand,
    /// The command, and then Disconnect.
    TurnOff,
}

impl Session {
    pub fn press_key(&mut self, machine: &mut Machine) {
        // Whatever was written to the terminal before is read before.
        self.read_keys(machine);
        // After a person's key, text that may have been submitted could be what they recalled.
        self.history.process.is_message_orphaned |= self.claude.text.is_message();
        // tmux gives the time on the wall clock, which is rounded up to a whole second.
        self.key_stamp = Some((machine.wall().div_euclid(SECOND) + 1) * SECOND);
        self.is_attached = true;
        self.history.see_key(machine.now);
        self.changed(machine);
    }

    pub fn type_in(&mut self, typing: Typing, machine: &mut Machine) {
        use Obstacle::*;
        self.press_key(machine);
        let claude = &mut self.claude;
        // What is done behind a screen that cannot be read, by a person who cannot see it either,
        // is out of this model.
        if !claude.is_alive
            || claude.has_any(&[
                Unreadable,
                CopyMode,
                InputOff,
                Suspended,
                ShellMode,
                FocusElsewhere,
                ScrolledBack,
            ])
        {
            return;
        }
        let is_free = claude.shows_composer() && claude.text == Text::Empty;
        match (typing, claude.panel) {
            (Typing::Enter, _) => {
                self.history.process.is_message_in_doubt = true;
                self.react(Keys::Enter, Actor::Person, machine);
            }
            (Typing::Up, Some(_)) => self.react(Keys::Up, Actor::Person, machine),
            (Typing::Escape, Some(panel)) => self.choose(
                Panel {
                    focus: Choice::Continue,
                    ..panel
                },
                Actor::Person,
                machine,
            ),
            (Typing::Draft, _) if claude.shows_composer() => claude.text = Text::Draft,
            (Typing::Erase, _) => claude.text = Text::Empty,
            (Typing::Command, _) if is_free => self.react(Keys::Command, Actor::Person, machine),
            (Typing::RunCommand | Typing::TurnOff, _) if is_free => {
                let turns_off = matches!(typing, Typing::TurnOff) && claude.has_link();
                self.react(Keys::Command, Actor::Person, machine);
                self.react(Keys::Enter, Actor::Person, machine);
                if let Some(panel) = self.claude.panel.filter(|_| turns_off) {
                    self.choose(
                        Panel {
                            focus: Choice::Disconnect,
                            ..panel
                        },
                        Actor::Person,
                        machine,
                    );
                }
            }
            _ => {}
        }
    }
}
