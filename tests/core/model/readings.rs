//! What the screen, the files and tmux show of the truth.

use std::sync::LazyLock;

use panekeep::claude::session_file::{Bridge, SessionFile, Status};
use panekeep::claude::{
    Completion, Composer, Dialog, Found, Hotkey, Indicator, Menu as MenuStep, Panel, Reading, Work,
    prompt,
};
use panekeep::screen::{Screen, Size};

use super::claude::{Link, Obstacle, Text};
use super::machine::Machine;
use super::session::Session;
use super::{Ms, wall_time};

/// The text of every `send`.
pub const MESSAGE: &str = "hello";

pub fn reading_of_message() -> Reading {
    static READING: LazyLock<Reading> = LazyLock::new(|| reading_of(MESSAGE));
    *READING
}

fn reading_of_prompt() -> Reading {
    static READING: LazyLock<Reading> = LazyLock::new(|| reading_of(prompt::CONTINUE));
    *READING
}

/// From the real reader, since nothing else can say what a composer holds.
fn reading_of(text: &str) -> Reading {
    let (mut screen, rule) = (Screen::new(Size::new(60, 12).unwrap()), "─".repeat(60));
    let column = 3 + text.len();
    screen.feed(format!("\r\n{rule}\r\n❯\u{a0}{text}\r\n{rule}\r\n\x1b[3;{column}H").as_bytes());
    Reading::of(&screen)
}

/// All that tmux compares before it sends a key.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Checkpoint {
    process: u32,
    composer: Option<Composer>,
    panel: Option<Panel>,
    has_spinner: bool,
    is_too_small: bool,
    last_key: Option<Ms>,
}

fn found<T>(value: T) -> Found<T> {
    Found { value, row: 0 }
}

impl Session {
    pub fn screen(&self, machine: &Machine) -> Reading {
        use Obstacle::*;
        let claude = &self.claude;
        if claude.has(Unreadable) {
            return Reading::default();
        }
        let empty = claude.text == Text::Empty;
        let composer = claude.shows_composer().then(|| match claude.text {
            _ if claude.has(ShellMode) => Composer::Shell { empty },
            _ if claude.has(FocusElsewhere) => Composer::Unfocused { empty },
            Text::Empty => Composer::Empty,
            Text::Command(_) => Composer::Command {
                cursor_at_end: !claude.is_cursor_at_start,
            },
            Text::Draft | Text::Message | Text::Prompt => Composer::Draft,
        });
        // The list of commands covers the footer.
        let shows_footer = composer.is_some() && !matches!(claude.text, Text::Command(_));
        let indicator = match claude.link {
            Link::Connecting => Some(Indicator::Connecting),
            Link::Up => Some(Indicator::Active),
            Link::Reconnecting => Some(Indicator::Reconnecting),
            Link::Failed(_) if self.traits.records_failures => Some(Indicator::Failed),
            _ => None,
        };
        let notice = if let Link::Failed(cause) = claude.link {
            Some(cause)
        } else {
            None
        };
        let work = [
            (Stalled, Work::Stalled),
            (Turn, Work::Turn),
            (Agent, Work::BackgroundAgent),
        ]
        .into_iter()
        .find_map(|(obstacle, work)| claude.has(obstacle).then_some(work));
        let panel = claude.panel.map(|panel| {
            Dialog::Panel(Panel {
                kind: panel.kind,
                focus: panel.focus,
            })
        });
        let is_scrolled_back = claude.has(ScrolledBack) && composer.is_some();
        let streamed = if claude.has(Streaming) {
            1 + machine.now as u64
        } else {
            0
        };
        Reading {
            composer: composer.map(found),
            work: work
                .filter(|_| composer.is_some() && !is_scrolled_back)
                .map(found),
            dialog: claude
                .has_any(&[Permission, Menu])
                .then_some(Dialog::Other)
                .or(panel)
                .map(found),
            asks_approval: claude.has(Permission) && composer.is_none(),
            indicator: indicator
                .filter(|_| shows_footer && self.traits.shows_indicator)
                .map(found),
            notice: notice
                .filter(|_| shows_footer && claude.is_winding_down(machine.now))
                .map(found),
            last_link_event: claude.line.filter(|_| !is_scrolled_back).map(found),
            scrolled_back: is_scrolled_back.then_some(0),
            has_restless_stash: claude.has(Stash) && composer.is_some(),
            is_suspended: claude.has(Suspended),
            is_too_small: claude.has(TooSmall) && composer.is_some(),
            written: match claude.text {
                Text::Message => reading_of_message().written,
                Text::Prompt => reading_of_prompt().written,
                _ => None,
            }
            .filter(|_| composer == Some(Composer::Draft)),
            menu: (claude.menu_depth > 0).then_some(MenuStep(claude.menu_depth)),
            completion: if matches!(claude.text, Text::Command(_)) {
                Completion::BuiltIn
            } else {
                Completion::Absent
            },
            conversation_hash: (streamed << 16) + claude.turns,
            token_hash: Some(claude.answers),
            ..Reading::default()
        }
    }

    /// The file as the process last wrote it.
    pub fn session_file(&self, machine: &Machine) -> Option<SessionFile> {
        let claude = &self.claude;
        let status = match claude.panel {
            _ if claude.has(Obstacle::Permission) => Status::Waiting { on_panel: false },
            _ if claude.is_in_turn() => Status::Busy,
            Some(_) => Status::Waiting { on_panel: true },
            None if claude.has(Obstacle::Menu) => Status::Waiting { on_panel: true },
            None if claude.has(Obstacle::BackgroundShell) => Status::Shell,
            None => Status::Idle,
        };
        let bridge = match claude.link {
            Link::NeverOn => Bridge::Unstated,
            _ if claude.has_link() || claude.is_winding_down(machine.now) => {
                Bridge::Set(String::new())
            }
            _ => Bridge::Cleared,
        };
        self.traits.has_files.then(|| SessionFile {
            conversation: Some(self.name.clone()),
            started: Some(wall_time(claude.started)),
            status: Some(status),
            bridge,
            ..SessionFile::default()
        })
    }

    pub fn hotkey(&self) -> Hotkey {
        match (self.traits.has_hotkey, self.traits.needs_consent) {
            (false, _) => Hotkey::Unbound,
            (true, true) => Hotkey::AwaitsConsent,
            (true, false) => Hotkey::Ready("\x1b[114;8u".into()),
        }
    }

    /// `None` if the pane takes no keys, not even the hotkey.
    pub fn checkpoint(&self, machine: &Machine) -> Option<Checkpoint> {
        let (screen, claude) = (self.screen(machine), &self.claude);
        let takes_keys =
            claude.is_alive && !claude.has_any(&[Obstacle::InputOff, Obstacle::Suspended]);
        takes_keys.then_some(Checkpoint {
            process: claude.number,
            composer: screen.composer(),
            panel: screen.panel(),
            has_spinner: screen.work.is_some(),
            is_too_small: screen.is_too_small,
            last_key: self.key_stamp,
        })
    }
}
