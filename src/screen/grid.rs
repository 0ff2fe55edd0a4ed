//! What each terminal operation does to the cells. Where terminals differ, this follows tmux.

use std::ops::Range;

use super::clusters::{JOINER, added_width};
use super::rows::Rows;
use super::{Cell, Row, Size, Style};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Position {
    /// The column equals the screen's width while a wrap is pending.
    pub col: usize,
    pub row: usize,
}

pub(super) struct Grid {
    pub size: Size,
    /// There are always `size.rows` rows.
    pub rows: Rows,
    pub cursor: Position,
    pub style: Style,
    /// The rows that scroll, of which there is always at least one.
    pub region: Range<usize>,
    pub wraps: bool,
    pub inserts: bool,
    pub origin_mode: bool,
    pub doubt: bool,
    /// Where a zero-width joiner was the last character.
    joiner_at: Option<Position>,
    saved_cursor: (Position, Style),
    /// The main screen, while the alternate one is shown.
    main: Option<(Rows, Position)>,
}

impl Grid {
    pub(super) fn new(size: Size) -> Self {
        Self {
            size,
            rows: Rows::new(size.rows),
            cursor: Position::default(),
            style: Style::default(),
            region: 0..size.rows,
            wraps: true,
            inserts: false,
            origin_mode: false,
            doubt: false,
            joiner_at: None,
            saved_cursor: Default::default(),
            main: None,
        }
    }

    pub(super) fn follows_joiner(&self) -> bool {
        self.joiner_at.is_some()
    }

    #[inline]
    pub(super) fn row(&mut self) -> &mut Row {
        self.rows.at(self.cursor.row)
    }

    /// Has the same effect as writing each cell in turn. Every cell must take one column.
    pub(super) fn write_run(&mut self, run: &[Cell]) {
        let (col, cols) = (self.cursor.col, self.size.cols);
        if col + run.len() > cols || self.inserts {
            return run.iter().for_each(|&cell| self.write(cell));
        }
        self.row().put(col, run, cols);
        self.cursor.col = (col + run.len()).min(cols - usize::from(!self.wraps));
    }

    #[inline(never)]
    pub(super) fn write(&mut self, cell: Cell) {
        let width = added_width(cell.ch, self.joiner_at == Some(self.cursor));
        self.joiner_at = (cell.ch == JOINER).then_some(self.cursor);
        if width == 0 || (self.cursor.col + width > self.size.cols && !self.wrap(width)) {
            return;
        }
        let (col, cols) = (self.cursor.col, self.size.cols);
        if self.inserts {
            self.row().insert_blanks(col, width, cols);
        }
        self.row().put(
            col,
            &[
                cell,
                Cell {
                    ch: Cell::SPACER,
                    ..cell
                },
            ][..width],
            cols,
        );
        self.cursor.col = (col + width).min(cols - usize::from(!self.wraps));
    }

    #[cold]
    fn wrap(&mut self, width: usize) -> bool {
        if !self.wraps || width > self.size.cols {
            return false;
        }
        // A full-screen program breaks its own lines, so the pane may have grown.
        self.doubt = true;
        self.cursor.col = 0;
        self.line_feed();
        true
    }

    pub(super) fn line_feed(&mut self) {
        if self.cursor.row + 1 == self.region.end {
            self.rows.scroll_up(self.region.clone(), 1);
        } else {
            self.cursor.row = (self.cursor.row + 1).min(self.size.rows - 1);
        }
    }

    pub(super) fn reverse_line_feed(&mut self) {
        if self.cursor.row == self.region.start {
            self.rows.scroll_down(self.region.clone(), 1);
        } else {
            self.cursor.row = self.cursor.row.saturating_sub(1);
        }
    }

    /// The rows that inserting or deleting a line moves.
    pub(super) fn rows_from_cursor(&self) -> Range<usize> {
        self.cursor.row..if self.region.contains(&self.cursor.row) {
            self.region.end
        } else {
            self.size.rows
        }
    }

    pub(super) fn set_col(&mut self, col: usize) {
        self.cursor.col = col.min(self.size.cols - 1);
    }

    pub(super) fn set_row(&mut self, row: usize) {
        let rows = if self.origin_mode {
            self.region.clone()
        } else {
            0..self.size.rows
        };
        self.cursor.row = (rows.start + row).min(rows.end - 1);
    }

    pub(super) fn home(&mut self) {
        self.set_col(0);
        self.set_row(0);
    }

    pub(super) fn up(&mut self, count: usize) {
        let top = if self.cursor.row < self.region.start {
            0
        } else {
            self.region.start
        };
        self.cursor.row = self.cursor.row.saturating_sub(count).max(top);
        self.set_col(self.cursor.col);
    }

    pub(super) fn down(&mut self, count: usize) {
        let end = if self.cursor.row < self.region.end {
            self.region.end
        } else {
            self.size.rows
        };
        self.cursor.row = (self.cursor.row + count).min(end - 1);
        self.set_col(self.cursor.col);
    }

    pub(super) fn erase_in_line(&mut self, mode: usize) {
        let col = self.cursor.col;
        match mode {
            0 => self.row().erase(col..usize::MAX),
            1 => self.row().erase(0..col + 1),
            2 => self.row().clear(),
            _ => {}
        }
    }

    pub(super) fn erase_in_display(&mut self, mode: usize) {
        let rows = match mode {
            0 => self.cursor.row + 1..self.size.rows,
            1 => 0..self.cursor.row,
            2 => 0..self.size.rows,
            _ => return,
        };
        self.rows[rows].iter_mut().for_each(Row::clear);
        self.erase_in_line(mode);
    }

    pub(super) fn set_region(&mut self, rows: Range<usize>) {
        let rows = rows.start..rows.end.min(self.size.rows);
        if rows.len() > 1 {
            self.region = rows;
            self.cursor = Position::default();
        }
    }

    pub(super) fn save_cursor(&mut self) {
        self.saved_cursor = (self.cursor, self.style);
    }

    pub(super) fn restore_cursor(&mut self) {
        (self.cursor, self.style) = self.saved_cursor;
        self.set_col(self.cursor.col);
    }

    pub(super) fn enter_alternate(&mut self) {
        if self.main.is_none() {
            let blank = Rows::new(self.size.rows);
            self.main = Some((std::mem::replace(&mut self.rows, blank), self.cursor));
        }
    }

    pub(super) fn leave_alternate(&mut self, restores_cursor: bool) {
        if let Some((rows, cursor)) = self.main.take() {
            self.rows = rows;
            if restores_cursor {
                self.cursor = cursor;
            }
            // We may have begun to follow the pane after its main screen was drawn.
            self.doubt = true;
        }
    }
}
