use std::ops::Range;

use super::Cell;

/// A row up to this wide gets all its memory at its first character.
const USUAL_WIDTH: usize = 256;

/// One line of the grid. Cells past the stored ones are blank, so a short line costs little.
#[derive(Clone, Debug, Default)]
pub struct Row {
    cells: Vec<Cell>,
}

impl Row {
    pub fn cells(&self) -> &[Cell] {
        &self.cells
    }

    pub fn cell(&self, col: usize) -> Cell {
        self.cells.get(col).copied().unwrap_or(Cell::BLANK)
    }

    /// The first column that is not blank.
    pub fn indent(&self) -> Option<usize> {
        self.cells.iter().position(|cell| !cell.is_blank())
    }

    /// The column after the last one that is not blank.
    pub fn end(&self) -> usize {
        self.cells
            .iter()
            .rposition(|cell| !cell.is_blank())
            .map_or(0, |col| col + 1)
    }

    /// The characters from `col` on, without trailing blanks.
    pub fn chars_from(&self, col: usize) -> impl Iterator<Item = char> {
        self.cells[..self.end()]
            .iter()
            .skip(col)
            .map(|cell| cell.ch)
            .filter(|&ch| ch != Cell::SPACER)
    }

    pub fn text(&self) -> String {
        self.text_in(0..usize::MAX)
    }

    /// The text without leading blanks.
    pub fn trimmed(&self) -> String {
        self.text_in(self.indent().unwrap_or(0)..usize::MAX)
    }

    /// The text in these columns, without the row's trailing blanks.
    pub fn text_in(&self, cols: Range<usize>) -> String {
        let cells = self
            .cells
            .get(cols.start..cols.end.min(self.end()))
            .unwrap_or_default();
        let mut text = String::with_capacity(cells.len() * 3);
        cells
            .iter()
            .filter(|cell| cell.ch != Cell::SPACER)
            .for_each(|cell| text.push(cell.ch));
        text
    }

    /// This is much cheaper than searching the row's text, so callers use it to rule out most rows
    /// first.
    pub fn has(&self, ch: char) -> bool {
        self.cells
            .iter()
            .fold(false, |found, cell| found | (cell.ch == ch))
    }

    pub fn has_at(&self, col: usize, text: &str) -> bool {
        text.chars()
            .enumerate()
            .all(|(offset, ch)| self.cell(col + offset).ch == ch)
    }

    /// The first cell of `new` must not be a spacer.
    #[inline(always)]
    pub(super) fn put(&mut self, col: usize, new: &[Cell], width: usize) {
        let end = col + new.len();
        if col >= self.cells.len() {
            if self.cells.capacity() == 0 {
                self.cells = Vec::with_capacity(width.min(USUAL_WIDTH));
            }
            self.cells.resize(col, Cell::BLANK);
            return self.cells.extend_from_slice(new);
        }
        // Overwriting either half of a wide character removes the other half.
        if self.cells[col].ch == Cell::SPACER && col > 0 {
            self.cells[col - 1] = Cell::BLANK;
        }
        match self.cells.get_mut(end) {
            Some(next) if next.ch == Cell::SPACER => *next = Cell::BLANK,
            Some(_) => {}
            None => {
                self.cells.truncate(col);
                return self.cells.extend_from_slice(new);
            }
        }
        self.cells[col..end].copy_from_slice(new);
    }

    pub(super) fn clear(&mut self) {
        self.cells.clear();
    }

    pub(super) fn erase(&mut self, cols: Range<usize>) {
        if cols.end >= self.cells.len() {
            self.cells.truncate(cols.start);
        } else {
            self.cells[cols].fill(Cell::BLANK);
        }
    }

    pub(super) fn insert_blanks(&mut self, col: usize, count: usize, width: usize) {
        if col < self.cells.len() {
            self.cells
                .splice(col..col, std::iter::repeat_n(Cell::BLANK, count.min(width)));
            self.cells.truncate(width);
        }
    }

    pub(super) fn delete(&mut self, col: usize, count: usize) {
        let len = self.cells.len();
        self.cells.drain(col.min(len)..(col + count).min(len));
    }
}
