//! Which control sequence means which operation.

use vte::Params;

use super::grid::Grid;
use super::{Cell, Style};

const TAB_WIDTH: usize = 8;

impl Grid {
    pub(super) fn control(&mut self, byte: u8) {
        match byte {
            b'\r' => self.cursor.col = 0,
            b'\n' | 0x0b | 0x0c => self.line_feed(),
            0x08 => self.cursor.col = self.cursor.col.saturating_sub(1),
            b'\t' if self.cursor.col < self.size.cols => {
                self.set_col((self.cursor.col / TAB_WIDTH + 1) * TAB_WIDTH)
            }
            _ => {}
        }
    }

    /// Carries out any CSI sequence other than SGR.
    pub(super) fn csi(&mut self, params: &Params, intermediates: &[u8], action: char) {
        match (intermediates, action) {
            ([], _) => self.plain_csi(params, action),
            ([b'?'], 'h' | 'l') => params
                .iter()
                .for_each(|mode| self.set_private_mode(mode[0], action == 'h')),
            // `CSI > 4;2 m` and `CSI < u` set keyboard modes; they are not SGR or a cursor restore.
            _ => {}
        }
    }

    pub(super) fn escape(&mut self, intermediates: &[u8], byte: u8) {
        match (intermediates, byte) {
            ([], b'7') => self.save_cursor(),
            ([], b'8') => self.restore_cursor(),
            ([], b'D') => self.line_feed(),
            ([], b'E') => {
                self.cursor.col = 0;
                self.line_feed();
            }
            ([], b'M') => self.reverse_line_feed(),
            ([], b'c') => {
                (self.style, self.region) = (Style::default(), 0..self.size.rows);
                (self.wraps, self.inserts, self.origin_mode) = (true, false, false);
                self.erase_in_display(2);
                self.home();
            }
            _ => {}
        }
    }

    fn plain_csi(&mut self, params: &Params, action: char) {
        let mut values = params.iter().map(|param| usize::from(param[0]));
        let first = values.next().unwrap_or(0);
        let count = first.max(1);
        let (col, cols) = (self.cursor.col, self.size.cols());
        match action {
            'A' => self.up(count),
            'B' => self.down(count),
            'C' => self.set_col(col + count),
            'D' => self.cursor.col = col.saturating_sub(count),
            'E' => {
                self.down(count);
                self.set_col(0);
            }
            'F' => {
                self.up(count);
                self.set_col(0);
            }
            'G' | '`' => self.set_col(count - 1),
            'd' => self.set_row(count - 1),
            'H' | 'f' => {
                self.set_row(count - 1);
                self.set_col(values.next().unwrap_or(0).saturating_sub(1));
            }
            'J' => self.erase_in_display(first),
            'K' => self.erase_in_line(first),
            'X' => self.row().erase(col..col + count),
            '@' => self.row().insert_blanks(col, count, cols),
            'P' => self.row().delete(col, count),
            'L' => self.rows.scroll_down(self.rows_from_cursor(), count),
            'M' => self.rows.scroll_up(self.rows_from_cursor(), count),
            'S' => self.rows.scroll_up(self.region.clone(), count),
            'T' => self.rows.scroll_down(self.region.clone(), count),
            'b' if col > 0 => {
                let last = Cell {
                    ch: self.row().cell(col - 1).ch,
                    style: self.style,
                };
                (0..count.min(cols - col))
                    .filter(|_| last.ch != Cell::SPACER)
                    .for_each(|_| self.write(last));
            }
            'r' => self
                .set_region(count - 1..values.next().filter(|&end| end > 0).unwrap_or(usize::MAX)),
            's' => self.save_cursor(),
            'u' => self.restore_cursor(),
            'h' | 'l' if first == 4 => self.inserts = action == 'h',
            _ => {}
        }
    }

    fn set_private_mode(&mut self, mode: u16, on: bool) {
        match mode {
            6 => {
                self.origin_mode = on;
                self.home();
            }
            7 => self.wraps = on,
            47 | 1047 | 1049 if on => self.enter_alternate(),
            47 | 1047 | 1049 => self.leave_alternate(mode == 1049),
            _ => {}
        }
    }
}
