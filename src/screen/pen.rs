//! Gathers plain characters into runs, so that the grid does its checks once for each run.

use unicode_width::UnicodeWidthChar;
use vte::{Params, Perform};

use super::Cell;
use super::grid::Grid;

const MAX_RUN: usize = 128;

pub(super) struct Pen<'a> {
    grid: &'a mut Grid,
    /// The characters that have not reached the grid yet. Each takes one column.
    run: [Cell; MAX_RUN],
    len: usize,
}

impl<'a> Pen<'a> {
    pub(super) fn new(grid: &'a mut Grid) -> Self {
        Self {
            grid,
            run: [Cell {
                ch: Cell::SPACER,
                ..Cell::BLANK
            }; MAX_RUN],
            len: 0,
        }
    }

    /// The grid, with everything that has been printed so far.
    #[inline(always)]
    pub(super) fn flush(&mut self) -> &mut Grid {
        if self.len > 0 {
            self.grid
                .write_run(&self.run[..std::mem::take(&mut self.len)]);
        }
        self.grid
    }

    #[inline(never)]
    fn print_slowly(&mut self, cell: Cell) {
        match (cell.ch.width(), self.run.get_mut(self.len)) {
            (Some(1), Some(place)) if !self.grid.follows_joiner() => {
                (*place, self.len) = (cell, self.len + 1)
            }
            _ => self.flush().write(cell),
        }
    }
}

impl Perform for Pen<'_> {
    #[inline(always)]
    fn print(&mut self, ch: char) {
        let cell = Cell {
            ch,
            style: self.grid.style,
        };
        match self.run.get_mut(self.len) {
            // Nearly all that Claude Code writes is ASCII or a line, which need no table of widths.
            Some(place) if ch < '\x7f' || matches!(ch, '─'..='▟') => {
                (*place, self.len) = (cell, self.len + 1)
            }
            _ => self.print_slowly(cell),
        }
    }

    #[inline(never)]
    fn execute(&mut self, byte: u8) {
        self.flush().control(byte);
    }

    #[inline(never)]
    fn csi_dispatch(
        &mut self,
        params: &Params,
        intermediates: &[u8],
        overflowed: bool,
        action: char,
    ) {
        match (intermediates, action) {
            _ if overflowed => {}
            ([], 'm') => self.grid.style.apply_sgr(params),
            _ => self.flush().csi(params, intermediates, action),
        }
    }

    fn esc_dispatch(&mut self, intermediates: &[u8], _overflowed: bool, byte: u8) {
        self.flush().escape(intermediates, byte);
    }
}
