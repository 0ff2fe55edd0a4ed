//! Claude Code in its pane, as it really is, and what keys do to it.

use panekeep::claude::{Cause, Choice, Keys, LinkEvent, PanelKind};

use super::machine::{Machine, Timer};
use super::session::Session;
use super::{Ms, SECOND};

pub const WIND_DOWN: Ms = 10 * SECOND;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Actor {
    Person,
    Panekeep,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Link {
    #[default]
    NeverOn,
    Connecting,
    Up,
    Reconnecting,
    Failed(Cause),
    /// Gone, with no notice.
    Lost,
    Off(Actor),
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Text {
    #[default]
    Empty,
    Draft,
    Command(Actor),
    /// What `send` pasted.
    Message,
    /// Our prompt to continue.
    Prompt,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Obstacle {
    Turn,
    /// A turn with no spinner.
    Streaming,
    /// A turn that gets no answer.
    Stalled,
    Agent,
    BackgroundShell,
    Permission,
    Menu,
    ShellMode,
    FocusElsewhere,
    Stash,
    ScrolledBack,
    TooSmall,
    Unreadable,
    CopyMode,
    InputOff,
    Suspended,
}

#[derive(Clone, Copy, Debug)]
pub struct Panel {
    pub kind: PanelKind,
    pub focus: Choice,
    /// A person's if they both wrote the command and pressed Enter.
    pub owner: Actor,
    pub opened_on: Link,
    /// A person has moved its focus.
    pub is_touched: bool,
    pub is_from_hotkey: bool,
}

/// What differs between releases, layouts and people, and lasts from one process to the next.
#[derive(Clone, Copy, Debug, Default)]
pub struct Traits {
    pub has_files: bool,
    /// Otherwise a failure shows only in the footer, for a while.
    pub records_failures: bool,
    pub shows_indicator: bool,
    pub needs_consent: bool,
    pub is_vim_normal: bool,
    pub has_hotkey: bool,
}

#[derive(Default)]
pub struct Claude {
    /// This is its place among the session's processes, from one.
    pub number: u32,
    /// It started then, on the wall clock.
    pub started: Ms,
    pub is_alive: bool,
    pub link: Link,
    pub link_since: Ms,
    pub text: Text,
    pub is_cursor_at_start: bool,
    pub panel: Option<Panel>,
    /// Each with when it began.
    pub obstacles: Vec<(Obstacle, Ms)>,
    /// The last word on the link that is still on screen.
    pub line: Option<LinkEvent>,
    /// The last in the transcript, with its time on the wall clock.
    pub entry: Option<(LinkEvent, Ms)>,
    pub turns: u64,
    /// So many stalls have ended, each with new tokens.
    pub answers: u64,
    /// Keys that tmux has written, and that it has yet to read.
    pub unread: Vec<Keys>,
    /// The last text that tmux has written is this.
    pub unread_text: Text,
    /// So many Escapes close the open menu. It is zero for one that we do not know.
    pub menu_depth: u64,
    pub has_queued_message: bool,
}

impl Text {
    pub fn is_message(self) -> bool {
        matches!(self, Self::Message | Self::Prompt)
    }
}

impl Claude {
    pub fn has(&self, obstacle: Obstacle) -> bool {
        self.obstacles
            .iter()
            .any(|&(present, _)| present == obstacle)
    }

    pub fn has_any(&self, obstacles: &[Obstacle]) -> bool {
        obstacles.iter().any(|&obstacle| self.has(obstacle))
    }

    pub fn is_in_turn(&self) -> bool {
        self.has_any(&[Obstacle::Turn, Obstacle::Streaming, Obstacle::Stalled])
    }

    /// Only a turn asks for permission.
    pub fn is_working(&self) -> bool {
        self.is_in_turn() || self.has(Obstacle::Permission)
    }

    pub fn has_dialog(&self) -> bool {
        self.panel.is_some() || self.has_any(&[Obstacle::Menu, Obstacle::Permission])
    }

    pub fn has_link(&self) -> bool {
        matches!(self.link, Link::Connecting | Link::Up | Link::Reconnecting)
    }

    pub fn is_winding_down(&self, now: Ms) -> bool {
        matches!(self.link, Link::Failed(_)) && now < self.link_since + WIND_DOWN
    }

    /// A permission dialog waits above a composer that has text, and replaces one that has none.
    pub fn shows_composer(&self) -> bool {
        self.panel.is_none()
            && !self.has(Obstacle::Menu)
            && !(self.has(Obstacle::Permission) && self.text == Text::Empty)
    }
}

impl Session {
    pub fn set_link(&mut self, link: Link, machine: &mut Machine) {
        self.note(machine, format_args!("the link is {link:?}"));
        let event = match link {
            Link::Failed(cause) if self.traits.records_failures => Some(LinkEvent::Failed(cause)),
            Link::Off(_) => Some(LinkEvent::TurnedOff),
            Link::Up | Link::Connecting => Some(LinkEvent::Connected),
            _ => None,
        };
        (self.claude.link, self.claude.link_since) = (link, machine.now);
        self.claude.entry = event
            .map(|event| (event, machine.wall()))
            .or(self.claude.entry);
        self.claude.line = event
            .filter(|&event| event != LinkEvent::Connected)
            .or(self.claude.line);
        let settles_in = match link {
            Link::Failed(_) => Some(WIND_DOWN),
            Link::Connecting => Some(machine.lag(&[300, 5 * SECOND])),
            _ => None,
        };
        machine.reschedule(Timer::LinkSettles(self.index), settles_in);
        let is_watched = self.history.process.is_watched
            && (self.traits.has_files || self.traits.shows_indicator);
        self.history.see_link(link, machine.now, is_watched);
        self.changed(machine);
    }

    pub fn settle_link(&mut self, machine: &mut Machine) {
        if self.claude.link == Link::Connecting {
            let failure = if machine.is_online() {
                machine.refusal
            } else {
                Some(Cause::Network)
            };
            self.set_link(failure.map_or(Link::Up, Link::Failed), machine);
        }
        self.changed(machine);
    }

    pub fn read_keys(&mut self, machine: &mut Machine) {
        for keys in std::mem::take(&mut self.claude.unread) {
            self.check_effect(keys, machine);
            self.react(keys, Actor::Panekeep, machine);
        }
    }

    pub fn react(&mut self, keys: Keys, by: Actor, machine: &mut Machine) {
        let claude = &mut self.claude;
        match (keys, claude.panel, claude.text) {
            (Keys::Hotkey, ..) if claude.has_dialog() => {}
            (Keys::Hotkey, _, text) => {
                self.run_command(by, by, machine);
                self.claude.text = text;
                if let Some(panel) = &mut self.claude.panel {
                    panel.is_from_hotkey = true;
                    machine.count("panels that the hotkey opened");
                }
            }
            (Keys::Escape, ..) if claude.menu_depth > 1 => claude.menu_depth -= 1,
            (Keys::Escape, ..) => {
                if claude.has_queued_message {
                    machine.count("menus closed for the phone");
                }
                self.clear(Obstacle::Menu, machine);
            }
            (Keys::Enter, Some(panel), _) => self.choose(panel, by, machine),
            (_, Some(panel), _) => {
                let focus = match panel.focus {
                    Choice::Enable => Choice::NeverMind,
                    Choice::NeverMind => Choice::Enable,
                    Choice::Continue if panel.opened_on == Link::Up => Choice::QrCode,
                    Choice::Continue | Choice::QrCode => Choice::Disconnect,
                    _ => Choice::Continue,
                };
                claude.panel = Some(Panel {
                    focus,
                    is_touched: panel.is_touched || by == Actor::Person,
                    ..panel
                });
            }
            (Keys::Command, ..) => {
                (claude.text, claude.is_cursor_at_start) = (Text::Command(by), false)
            }
            (Keys::Text, ..) => {
                (claude.text, claude.is_cursor_at_start) = (claude.unread_text, false)
            }
            (Keys::Backspaces, ..) if self.traits.is_vim_normal => claude.is_cursor_at_start = true,
            (Keys::Backspaces | Keys::Deletes, ..) => claude.text = Text::Empty,
            (Keys::Enter, None, Text::Command(owner)) => {
                self.run_command(if by == Actor::Panekeep { by } else { owner }, by, machine)
            }
            (Keys::Enter, None, Text::Prompt) if self.work.blocks_prompts => {
                claude.text = Text::Empty
            }
            (Keys::Enter, None, Text::Draft | Text::Message | Text::Prompt) => {
                claude.text = Text::Empty;
                self.obstruct(Obstacle::Turn, 20 * SECOND, machine);
            }
            _ => {}
        }
        self.changed(machine);
    }

    fn run_command(&mut self, owner: Actor, by: Actor, machine: &mut Machine) {
        self.claude.text = Text::Empty;
        let (kind, focus) = match self.claude.link {
            _ if self.claude.has_link() => (PanelKind::Status, Choice::Continue),
            _ if self.claude.is_winding_down(machine.now) => {
                (PanelKind::NotConnected, Choice::Continue)
            }
            _ if self.traits.needs_consent => (PanelKind::Consent, Choice::Enable),
            _ => return self.connect(by, machine),
        };
        self.claude.panel = Some(Panel {
            kind,
            focus,
            owner,
            opened_on: self.claude.link,
            is_touched: false,
            is_from_hotkey: false,
        });
        self.history.see_panel_open(kind);
        self.history.process.is_panel_in_doubt |= self.claude.has(Obstacle::Permission);
    }

    pub fn choose(&mut self, panel: Panel, by: Actor, machine: &mut Machine) {
        self.claude.panel = None;
        self.history.see_panel_close(panel, by);
        match panel.focus {
            Choice::Enable => {
                self.traits.needs_consent = false;
                self.connect(by, machine);
            }
            Choice::Disconnect => self.set_link(Link::Off(by), machine),
            _ => self.claude.line = Some(LinkEvent::Commanded),
        }
        self.run_queue(machine);
        self.changed(machine);
    }

    fn connect(&mut self, by: Actor, machine: &mut Machine) {
        self.check_connection(by, machine);
        self.claude.line = Some(LinkEvent::Commanded);
        self.set_link(Link::Connecting, machine);
    }

    pub fn obstruct(&mut self, obstacle: Obstacle, span: Ms, machine: &mut Machine) {
        if !self.claude.has(obstacle) {
            let was_working = self.claude.is_working();
            self.claude.obstacles.push((obstacle, machine.now));
            if self.claude.is_working() && !was_working {
                self.begin_turn(machine);
            }
            machine.schedule(Timer::Clears(self.index, obstacle), span);
            self.claude.turns += u64::from(self.claude.is_in_turn());
            self.changed(machine);
        }
    }

    pub fn clear(&mut self, obstacle: Obstacle, machine: &mut Machine) {
        if obstacle == Obstacle::Menu {
            // A person's key closes it, and whatever was written to the terminal before is read
            // before.
            self.read_keys(machine);
            self.claude.menu_depth = 0;
        }
        self.note(machine, format_args!("{obstacle:?} ends"));
        let was_working = self.claude.is_working();
        self.claude
            .obstacles
            .retain(|&(present, _)| present != obstacle);
        self.claude.turns += u64::from(obstacle == Obstacle::Stalled);
        self.claude.answers += u64::from(obstacle == Obstacle::Stalled);
        if obstacle == Obstacle::Unreadable {
            (
                self.history.process.is_panel_in_doubt,
                self.history.process.is_link_in_doubt,
            ) = (true, true);
        }
        // With no files, only the conversation on screen dates a Disconnect, and it has been out of
        // sight.
        self.history.process.is_link_in_doubt |=
            obstacle == Obstacle::ScrolledBack && !self.traits.has_files;
        machine.reschedule(Timer::Clears(self.index, obstacle), None);
        if was_working && !self.claude.is_working() {
            self.end_turn(machine);
        }
        self.run_queue(machine);
        self.changed(machine);
    }
}
