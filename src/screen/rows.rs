//! The rows of one screen. Scrolling all of them takes the same time however many there are.

use std::ops::{Deref, DerefMut, Range};

use super::Row;

/// The screen's rows are a range within a store twice as long. Rows outside the range are empty,
/// and hold no memory.
pub(super) struct Rows {
    store: Vec<Row>,
    window: Range<usize>,
}

impl Rows {
    pub(super) fn new(count: usize) -> Self {
        Self {
            store: vec![Row::default(); 2 * count],
            window: 0..count,
        }
    }

    pub(super) fn scroll_up(&mut self, rows: Range<usize>, count: usize) {
        let count = count.min(rows.len());
        self[rows.start..][..count].iter_mut().for_each(Row::clear);
        if rows.len() < self.window.len() {
            return self[rows].rotate_left(count);
        }
        for _ in 0..count {
            if self.window.end == self.store.len() {
                self.store.rotate_left(self.window.start);
                self.window = 0..self.window.len();
            }
            self.store.swap(self.window.start, self.window.end);
            self.window = self.window.start + 1..self.window.end + 1;
        }
    }

    pub(super) fn scroll_down(&mut self, rows: Range<usize>, count: usize) {
        let rows = &mut self[rows];
        let count = count.min(rows.len());
        rows.rotate_right(count);
        rows[..count].iter_mut().for_each(Row::clear);
    }

    /// Gives the same row as indexing does, in fewer steps.
    #[inline]
    pub(super) fn at(&mut self, row: usize) -> &mut Row {
        &mut self.store[self.window.start + row]
    }
}

impl Deref for Rows {
    type Target = [Row];

    fn deref(&self) -> &[Row] {
        &self.store[self.window.clone()]
    }
}

impl DerefMut for Rows {
    fn deref_mut(&mut self) -> &mut [Row] {
        &mut self.store[self.window.clone()]
    }
}
