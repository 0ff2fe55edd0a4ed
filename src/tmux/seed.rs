//! Turns `capture-pane` into bytes that paint the same screen on a blank emulator.

use std::collections::BTreeMap;
use std::io::Write;

use anyhow::Result;

use super::script::{self, CAPTURE, ROWS, Record, Reply};
use super::{PaneId, quote};
use crate::screen::{MAX_CELLS, Size};

#[derive(Debug)]
pub struct Seed {
    pub size: Size,
    pub paint: Vec<u8>,
}

const FIELDS: [&str; 11] = [
    "#{pane_height}",
    "#{pane_width}",
    "#{pane_id}",
    "#{cursor_x}",
    "#{cursor_y}",
    "#{alternate_on}",
    "#{scroll_region_upper}",
    "#{scroll_region_lower}",
    "#{wrap_flag}",
    "#{insert_flag}",
    "#{origin_flag}",
];

impl Seed {
    /// A format that is true for a pane which an emulator can hold.
    pub(super) fn fits() -> String {
        format!("#{{e|<=:#{{e|*:#{{pane_width}},#{{pane_height}}}},{MAX_CELLS}}}")
    }

    /// These commands must run as one list, so that no output falls between them.
    pub(super) fn commands(pane: PaneId) -> [String; 5] {
        [
            script::print(pane, CAPTURE, &FIELDS),
            script::announce(ROWS),
            format!("capture-pane -p -e -N -t {pane}"),
            script::announce("unfinished"),
            format!("capture-pane -p -P -C -t {pane}"),
        ]
    }

    pub(super) fn pane_of(record: &Record) -> Option<PaneId> {
        Some(PaneId(
            record.number(2).filter(|_| record.kind == CAPTURE)? as u32
        ))
    }

    pub(super) fn parse_all(reply: &Reply) -> BTreeMap<PaneId, Self> {
        let parse = |three: &[Record]| {
            Some((
                Self::pane_of(&three[0])?,
                Self::paint(&three[0], &three[1], &three[2]).ok()?,
            ))
        };
        reply.records.windows(3).filter_map(parse).collect()
    }

    fn paint(capture: &Record, rows: &Record, unfinished: &Record) -> Result<Self> {
        let number = |field| capture.number(field).unwrap_or(0);
        let size = Size::new(number(1), number(0))?;
        let mut paint = Vec::from(if capture.flag(5) {
            "\x1b[?1049h\x1b[?7l"
        } else {
            "\x1b[?7l"
        });
        for (index, row) in rows.body.iter().take(size.rows()).enumerate() {
            // The style is not reset between rows, because tmux 3.3 carries colours from one to the
            // next.
            write!(paint, "\x1b[{};1H", index + 1)?;
            paint.extend_from_slice(row);
        }
        let mode = |field| if capture.flag(field) { 'h' } else { 'l' };
        let top = if capture.flag(10) { number(6) } else { 0 };
        write!(
            paint,
            "\x1b[m\x1b[{};{}r\x1b[?7{}\x1b[4{}\x1b[?6{}",
            number(6) + 1,
            number(7) + 1,
            mode(8),
            mode(9),
            mode(10)
        )?;
        write!(
            paint,
            "\x1b[{};{}H",
            number(4).saturating_sub(top) + 1,
            number(3) + 1
        )?;
        paint.extend(
            unfinished
                .body
                .first()
                .map(|line| quote::unescape(line))
                .unwrap_or_default(),
        );
        Ok(Self { size, paint })
    }
}
