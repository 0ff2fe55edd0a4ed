use std::ops::Range;

use super::Cell;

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
        self.cells.iter().rposition(|cell| !cell.is_blank()).map_or(0, |col| col + 1)
    }

    /// The characters from `col` on, without trailing blanks.
    pub fn chars_from(&self, col: usize) -> impl Iterator<Item = char> {
        self.cells[..self.end()].iter().skip(col).map(|cell| cell.ch).filter(|&ch| ch != Cell::SPACER)
    }

    pub fn text(&self) -> String {
        self.chars_from(0).collect()
    }

    /// The text without leading blanks.
    pub fn trimmed(&self) -> String {
        self.chars_from(self.indent().unwrap_or(0)).collect()
    }

    pub fn has_at(&self, col: usize, text: &str) -> bool {
        text.chars().enumerate().all(|(offset, ch)| self.cell(col + offset).ch == ch)
    }

    #[inline]
    pub(super) fn put(&mut self, col: usize, cell: Cell) {
        if col >= self.cells.len() {
            self.cells.resize(col, Cell::BLANK);
            self.cells.push(cell);
            return;
        }
        // Overwriting either half of a wide character removes the other half.
        if self.cells[col].ch == Cell::SPACER && cell.ch != Cell::SPACER && col > 0 {
            self.cells[col - 1] = Cell::BLANK;
        }
        self.cells[col] = cell;
        if let Some(next) = self.cells.get_mut(col + 1).filter(|next| next.ch == Cell::SPACER) {
            *next = Cell::BLANK;
        }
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
            self.cells.splice(col..col, std::iter::repeat_n(Cell::BLANK, count.min(width)));
            self.cells.truncate(width);
        }
    }

    pub(super) fn delete(&mut self, col: usize, count: usize) {
        let len = self.cells.len();
        self.cells.drain(col.min(len)..(col + count).min(len));
    }
}
