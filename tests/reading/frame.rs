//! One screen from the corpus, to be drawn over.

use panekeep::claude::Reading;
use panekeep::report::Explanation;
use panekeep::screen::cast::{Cast, Event};
use panekeep::screen::{Screen, Size};

use crate::support::{corpus, has_findings};

/// Blank rows below the recording, for what is inserted.
const ROOM: usize = 150;
pub const DESCRIPTION: &str = "Control this session from your phone or claude.ai/code";
pub const PROMPT: &str = "❯\u{a0}";
pub const CURSOR: &str = "\x1b[7m \x1b[27m";
/// On the footer's row of hints.
pub const MODE: &str = "auto mode on";
pub const SAFE: &str = "activity=idle composer=empty dialog=false safe_to_type=true";

pub struct Frame(pub Screen);

impl Frame {
    /// `scene` is of the newest release, unless it names another.
    pub fn last(scene: &str) -> Self {
        Self::play(scene, |_| false)
    }

    /// At the first marker that has these findings.
    pub fn first(scene: &str, findings: &str) -> Self {
        Self::play(scene, |marker| has_findings(marker, findings)).shows(findings)
    }

    /// Idle, with the link up.
    pub fn idle() -> Self {
        Self::last("ghost").shows(SAFE).shows("link=active")
    }

    /// Idle, with a link that a re-arm would bring back.
    pub fn failed() -> Self {
        Self::last("draft")
            .typed("")
            .shows(SAFE)
            .shows("link=failed cause=server")
    }

    /// The same with the command in the composer, and its row in the list.
    pub fn echoed() -> Self {
        Self::listing(
            "/remote-control",
            &format!("  ❯ /remote-control   {DESCRIPTION}"),
        )
    }

    pub fn listing(typed: &str, list: &str) -> Self {
        Self::failed().typed(typed).with_dialog(list)
    }

    fn play(scene: &str, stops_at: impl Fn(&str) -> bool) -> Self {
        let folder = if scene.contains('/') {
            corpus()
        } else {
            corpus().join("2.1.358")
        };
        let cast =
            Cast::parse(&std::fs::read_to_string(folder.join(format!("{scene}.cast"))).unwrap())
                .unwrap();
        let blank = |size: Size| Screen::new(Size::new(size.cols(), size.rows() + ROOM).unwrap());
        let mut screen = blank(cast.size);
        for (_, event) in &cast.events {
            match event {
                Event::Marker(marker) if stops_at(marker) => break,
                Event::Resize(size) => screen = blank(*size),
                event => event.apply(&mut screen),
            }
        }
        // The recording has set a scrolling region of its own height.
        Self(screen).draw(0, 0, "\x1b[r")
    }

    /// The last row that holds the text.
    #[track_caller]
    pub fn row_of(&self, text: &str) -> usize {
        let row = self.0.rows().iter().rposition(|row| {
            row.cells()
                .iter()
                .map(|it| it.ch)
                .collect::<String>()
                .contains(text)
        });
        row.unwrap_or_else(|| panic!("no {text:?} in\n{}", self.text()))
    }

    /// Writes over the cells from there on, and leaves the cursor where it was.
    pub fn draw(mut self, row: usize, col: usize, text: &str) -> Self {
        self.0
            .feed(format!("\x1b7\x1b[m\x1b[{};{}H{text}\x1b8", row + 1, col + 1).as_bytes());
        self
    }

    #[track_caller]
    pub fn replace(self, row_with: &str, line: &str) -> Self {
        let row = self.row_of(row_with);
        self.draw(row, 0, &format!("\x1b[K{line}"))
    }

    /// Pushes that row and those below it down.
    pub fn insert(mut self, row: usize, lines: &str) -> Self {
        let count = lines.split('\n').count();
        if self.0.cursor().is_some_and(|cursor| cursor.row >= row) {
            self.0.feed(format!("\x1b[{count}B").as_bytes());
        }
        self.draw(
            row,
            0,
            &format!("\x1b[{count}L{}", lines.replace('\n', "\r\n")),
        )
    }

    /// At the end of the conversation.
    pub fn said(self, lines: &str) -> Self {
        let top_rule = self.row_of(PROMPT) - 1;
        self.insert(top_rule, &format!("{lines}\n"))
    }

    pub fn typed(self, text: &str) -> Self {
        self.replace(PROMPT, &format!("{PROMPT}{text}{CURSOR}"))
    }

    /// With these lines in place of all that is below the last rule.
    pub fn with_dialog(self, lines: &str) -> Self {
        let body = self.row_of("──────────") + 1;
        self.draw(body, 0, &format!("\x1b[J{}", lines.replace('\n', "\r\n")))
    }

    /// A footer row that ends where Claude Code's own notices do.
    pub fn right_aligned(&self, left: &str, right: &str) -> String {
        format!(
            "  {left}\x1b[{}G{right}",
            self.0.size().cols() - 1 - right.chars().count()
        )
    }

    pub fn reading(&self) -> Reading {
        Reading::of(&self.0)
    }

    #[track_caller]
    pub fn shows(self, findings: &str) -> Self {
        let marker = Explanation::of(&self.0).marker();
        assert!(
            has_findings(&marker, findings),
            "wanted {findings}, read {marker} in\n{}",
            self.text()
        );
        self
    }

    pub fn text(&self) -> String {
        self.0
            .rows()
            .iter()
            .map(|row| row.text() + "\n")
            .collect::<String>()
            .trim_end()
            .into()
    }
}
