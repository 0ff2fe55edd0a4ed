//! A cell grid driven by `vte`. It knows nothing of Claude Code or tmux.

pub mod cast;
mod cell;
pub mod clusters;
mod escapes;
mod grid;
mod pen;
mod row;
mod rows;
mod utf8;

use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};

pub use cell::{Cell, Style};
use grid::Grid;
pub use grid::Position;
use pen::Pen;
pub use row::Row;

/// A screen of this many cells takes about 32 MB when every one is written.
pub const MAX_CELLS: usize = 4_000_000;
/// tmux has the same limit on a window's width and height.
const MAX_SIDE: usize = 10_000;

/// A size is never zero in either direction, and never has more than [`MAX_CELLS`] cells.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Size {
    cols: usize,
    rows: usize,
}

impl Size {
    pub fn new(cols: usize, rows: usize) -> Result<Self> {
        let fits = cols.max(rows) <= MAX_SIDE && (1..=MAX_CELLS).contains(&(cols * rows));
        ensure!(
            fits,
            "a screen of {cols}x{rows} is outside the limit of 1 to {MAX_CELLS} cells, and {MAX_SIDE} a side"
        );
        Ok(Self { cols, rows })
    }

    pub fn cols(self) -> usize {
        self.cols
    }

    pub fn rows(self) -> usize {
        self.rows
    }
}

pub struct Screen {
    parser: vte::Parser,
    joiner: utf8::Joiner,
    grid: Grid,
    /// True if the screen was made from captured text, which says nothing of the cursor.
    still: bool,
}

impl Screen {
    pub fn new(size: Size) -> Self {
        Self {
            parser: vte::Parser::new(),
            joiner: utf8::Joiner::default(),
            grid: Grid::new(size),
            still: false,
        }
    }

    /// A screen from lines of text, with or without colour escapes.
    pub fn from_capture(text: &str) -> Result<Self> {
        let lines = || text.trim_start_matches('\u{feff}').lines();
        // No line is wider than its bytes, short of tabs, and no real pane is wider than this.
        let cols = lines().map(str::len).max().unwrap_or(0).clamp(200, 1000);
        let mut screen = Self::new(Size::new(cols, lines().count())?);
        screen.still = true;
        for (index, line) in lines().enumerate() {
            screen.feed(format!("\x1b[?7l\x1b[{};1H", index + 1).as_bytes());
            screen.feed(line.as_bytes());
        }
        Ok(screen)
    }

    /// Any split of the same bytes gives the same screen.
    pub fn feed(&mut self, bytes: &[u8]) {
        // vte 0.15 searches the rest of its input again after each invalid byte, and can drop a
        // byte after a character that is split between calls.
        let mut pen = Pen::new(&mut self.grid);
        for piece in bytes.chunks(2048) {
            self.joiner
                .push(piece, |whole| self.parser.advance(&mut pen, whole));
        }
        pen.flush();
    }

    pub fn size(&self) -> Size {
        self.grid.size
    }

    pub fn rows(&self) -> &[Row] {
        &self.grid.rows
    }

    /// A screen made from captured text has no cursor.
    pub fn cursor(&self) -> Option<Position> {
        (!self.still).then_some(self.grid.cursor)
    }

    /// Whether, since the last call, the output suggested that our size or our saved screen is not
    /// the real one.
    pub fn take_doubt(&mut self) -> bool {
        std::mem::take(&mut self.grid.doubt)
    }
}
