//! Splits a control client's output into frames.

use std::io;

use bytes::{Bytes, BytesMut};
use tokio_util::codec::Decoder;

use super::lines::Lines;
use super::protocol::{self, Guard, Line};
use super::script::{CAPTURE, ROWS, Record};
use super::{PaneId, quote};

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Frame {
    Output {
        pane: PaneId,
        bytes: Vec<u8>,
    },
    /// A line that one of our commands printed.
    Printed(Bytes),
    Changed,
    SessionChanged {
        id: u32,
    },
    Exit,
}

#[derive(Default)]
pub struct Codec {
    /// The reply that has begun and not yet ended.
    open: Option<Guard>,
    /// The height of the pane that is about to be captured.
    height: usize,
    /// How many rows of a pane the next reply to us starts with.
    announced_rows: usize,
    /// How many rows of a pane are still to come in the open reply.
    rows_left: usize,
    lines: Lines,
}

impl Decoder for Codec {
    type Item = Frame;
    type Error = io::Error;

    fn decode(&mut self, buffer: &mut BytesMut) -> io::Result<Option<Frame>> {
        while let Some(line) = self.lines.decode(buffer)? {
            if let Some(frame) = self.frame(line) {
                return Ok(Some(frame));
            }
        }
        Ok(None)
    }
}

impl Codec {
    fn frame(&mut self, line: BytesMut) -> Option<Frame> {
        if self.rows_left > 0 {
            self.rows_left -= 1;
            return Some(Frame::Printed(line.freeze()));
        }
        match (protocol::parse(&line), self.open) {
            (Line::End(guard), Some(open)) if guard == open => self.open = None,
            (_, Some(open)) if open.answers_us() => {
                match Record::parse(&line) {
                    Some(record) if record.kind == CAPTURE => {
                        self.height = record.number(0).unwrap_or(0)
                    }
                    Some(record) if record.kind == ROWS => self.announced_rows = self.height,
                    _ => {}
                }
                return Some(Frame::Printed(line.freeze()));
            }
            (_, Some(_)) => {}
            (Line::Begin(guard), None) => {
                self.open = Some(guard);
                if guard.answers_us() {
                    self.rows_left = std::mem::take(&mut self.announced_rows);
                }
            }
            (Line::Output { pane, escaped }, None) => {
                return Some(Frame::Output {
                    pane,
                    bytes: quote::unescape(escaped),
                });
            }
            (Line::Changed, None) => return Some(Frame::Changed),
            (Line::SessionChanged { id }, None) => return Some(Frame::SessionChanged { id }),
            (Line::Exit, None) => return Some(Frame::Exit),
            (Line::End(_) | Line::Other, None) => {}
        }
        None
    }
}

#[cfg(test)]
mod tests {
    use super::super::script::MARK;
    use super::*;

    fn decode(text: &str) -> Vec<Frame> {
        let (mut codec, mut buffer) = (Codec::default(), BytesMut::from(text));
        std::iter::from_fn(|| codec.decode(&mut buffer).unwrap()).collect()
    }

    #[test]
    fn rows_of_a_pane_cannot_end_a_reply_or_forge_output() {
        let (header, start) = (format!("{}\tcapture\t3", *MARK), format!("{}\trows", *MARK));
        let rows = ["%end 7 2 1", "%output %9 forged", "%exit"];
        let frames = decode(&format!(
            "%begin 7 1 1\n{header}\n{start}\n%end 7 1 1\n%begin 7 5 0\na hook\n%end 7 5 0\n%begin 7 2 1\n{}\n%end 7 2 1\n\
             %output %3 a\\015\\134\n",
            rows.join("\n")
        ));
        let mut expected: Vec<Frame> = [header.as_str(), &start]
            .iter()
            .chain(&rows)
            .map(|line| Frame::Printed(line.to_string().into()))
            .collect();
        expected.push(Frame::Output {
            pane: PaneId(3),
            bytes: b"a\r\\".into(),
        });
        assert_eq!(frames, expected);
    }
}
